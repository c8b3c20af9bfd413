/* Reads regular files a block at a time, and gives no byte of one that was replaced or truncated.
 * For whole files that is an error. A followed one is left to file_set.c, which looks for it. */
#include "cursor.h"

enum { UNFINISHED_LINE_MAX = 4096 };

static sleet_status failure(cursor *c, sleet_status status) {
    return sleet_fail(c->ctx, status, "%s %s", c->file->path, c->content.fault.message);
}

sleet_status disk_refuse_changed(sleet_context *ctx, const input_file *file, bool is_shorter) {
    return sleet_fail(ctx, SLEET_ERR_STATE,
                      "%s was %s after %llu bytes of it were read; put it back, or start afresh%s",
                      file->path, is_shorter ? "truncated or replaced" : "replaced",
                      (unsigned long long)file->fingerprint.size,
                      sleet_job_mode(ctx) == SLEET_CHECKPOINTED ? " with a new state folder" : "");
}

static sleet_status finish(cursor *c) {
    read_buffer_finish(&c->buffer);
    return SLEET_OK;
}

static sleet_status catch_up(cursor *c) {
    c->file->caught_up = true;
    return SLEET_AGAIN;
}

/* A followed archive may still be being written. */
static sleet_status refuse_cut(cursor *c) {
    if (c->kind != INPUT_FOLLOWED)
        return sleet_fail(c->ctx, SLEET_ERR_MALFORMED,
                          "%s is cut short: the archive ends in the middle; put the whole file in "
                          "its place",
                          c->file->path);
    sleet_log(c->ctx, SLEET_LOG_WARNING, "the archive %s ends in the middle; waiting for the rest",
              c->file->path);
    return catch_up(c);
}

static sleet_status meet_end(cursor *c) {
    const unpacker *archive = c->content.unpacker;
    if (archive && unpacker_is_cut(archive)) return refuse_cut(c);
    return c->kind != INPUT_FOLLOWED || archive || c->file->superseded ? finish(c) : catch_up(c);
}

/* Handles a content_check that has not passed: the file no longer holds what was read from it. */
static sleet_status meet_change(cursor *c, sleet_status status) {
    const unpacker *archive = c->content.unpacker;
    if (status == SLEET_AGAIN) return SLEET_OK;
    if (status != SLEET_END && status != SLEET_ERR_STATE) return failure(c, status);
    if (status == SLEET_END && archive && unpacker_is_cut(archive)) return refuse_cut(c);
    if (c->kind != INPUT_FOLLOWED) return disk_refuse_changed(c->ctx, c->file, status == SLEET_END);

    /* The archive was matched to this file by its head alone, and has turned out to differ. */
    if (archive) return status == SLEET_END ? finish(c) : cursor_rewind(c);
    if (!c->file->lost) return SLEET_AGAIN;
    c->buffer.text.cut = true;
    return finish(c);
}

static sleet_status open_file(cursor *c) {
    const input_file *file = c->file;
    const sleet_status status = content_open(&c->content, file->path);
    c->is_checked = false;
    if (c->kind == INPUT_FOLLOWED &&
        (status == SLEET_ERR_NOT_FOUND ||
         (status == SLEET_OK && c->content.stamp.inode != file->stamp.inode))) {
        content_close(&c->content);
        return SLEET_AGAIN;
    }
    return status == SLEET_OK ? SLEET_OK : failure(c, status);
}

/* A followed file may have been emptied and written again since it was found, and before much of it
 * has been read. Only its head shows that. */
static sleet_status check_plain(cursor *c) {
    const input_file *file = c->file;
    if (c->kind == INPUT_FOLLOWED && file->fingerprint.size < file->head.size)
        SLEET_TRY(content_check_head(&c->content, &file->head));
    return content_check(&c->content, &file->fingerprint);
}

static sleet_status read_block(cursor *c) {
    file_content *content = &c->content;
    file_fingerprint *fingerprint = &c->file->fingerprint;
    const uint64_t left = c->file->sort.end ? c->file->sort.end - c->place : UINT64_MAX;
    size_t size = left < c->block_bytes ? (size_t)left : c->block_bytes;
    if (size == 0) return finish(c);
    sleet_status status =
        content_read(content, c->place, read_buffer_reserve(&c->buffer, c->place), &size);
    if (status != SLEET_OK && status != SLEET_AGAIN) return failure(c, status);

    /* A plain file is checked after each read, so no byte comes from one that has changed. */
    if (!content->unpacker) status = check_plain(c);
    read_buffer_add(&c->buffer, status == SLEET_OK ? size : 0);
    if (status != SLEET_OK) return meet_change(c, status);
    if (size == 0) return meet_end(c);

    c->place += size;
    if (c->place > fingerprint->size) {
        /* If the file shrank just now, the stale hash has the next call find that out. */
        fingerprint->size = c->place;
        content_fingerprint(content, c->place, fingerprint);
    }
    return SLEET_OK;
}

/* A last line with no line end is read as it stands, but its writer may have been in the middle of
 * it. If the line has gone on since, the cursor goes back to read it whole. Only in UTF-8 is a
 * position an offset in the file. */
static sleet_status return_to_unfinished_line(cursor *c) {
    input_file *file = c->file;
    if (!file->line || file->skipping || file->sort.end == c->place || c->config->encoding ||
        cursor_reads_json(c) || c->buffer.text.bytes.size)
        return SLEET_OK;
    char bytes[UNFINISHED_LINE_MAX + 1];
    const size_t before = c->place < UNFINISHED_LINE_MAX ? (size_t)c->place : UNFINISHED_LINE_MAX;
    size_t size = before + 1, taken = 0;
    SLEET_TRY(content_read(&c->content, c->place - before, bytes, &size));
    if (size <= before || csv_is_line_end(bytes[before])) return SLEET_OK;
    while (taken < before && !csv_is_line_end(bytes[before - taken - 1])) taken++;
    if (!taken || taken == UNFINISHED_LINE_MAX) return SLEET_OK;
    SLEET_TRY(content_check(&c->content, &file->fingerprint));
    c->place -= taken;
    file->line--;
    return read_buffer_move(&c->buffer, (read_position){c->place, .mark = {c->place, c->place}});
}

sleet_status disk_fill(cursor *c) {
    if (c->content.fd < 0) {
        SLEET_TRY(open_file(c));
        if (c->file->ended && stamps_equal(c->content.stamp, c->file->stamp)) return finish(c);
    }
    if (!c->is_checked) {
        sleet_status status =
            c->content.unpacker ? content_check(&c->content, &c->file->fingerprint) : SLEET_OK;
        if (status == SLEET_OK) status = return_to_unfinished_line(c);
        if (status != SLEET_OK) return meet_change(c, status);
        c->is_checked = true;
    }
    return read_block(c);
}
