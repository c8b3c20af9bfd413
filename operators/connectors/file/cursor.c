#include "cursor.h"

#include "inputs.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    RECORD_BYTES_DEFAULT = 1 << 20,
    /* Small enough that a block is parsed while it is in the cache. */
    DISK_BLOCK_BYTES = UNPACK_READ_BYTES_MAX,
    RECORDS_PER_READ = SLEET_BATCH_ROWS,
    /* After an unclosed quote, a slow source would take hours to reach the size limit. */
    LIVE_RECORD_LINES_MAX = 32,
    SNIFF_LINES = 500,
};

static sleet_status prepare(cursor *c) {
    const size_t limit = c->config->record_bytes_max;
    const size_t bytes_max = limit ? limit : RECORD_BYTES_DEFAULT;
    c->scanner.limits = c->rows.limits =
        (csv_limits){bytes_max, c->kind == INPUT_FILES ? SIZE_MAX : LIVE_RECORD_LINES_MAX};
    c->scanner.unquoted = malloc(bytes_max);
    c->rows.unquoted = malloc(bytes_max + CSV_ROWS_BYTES + CSV_PADDING);
    if (!c->scanner.unquoted || !c->rows.unquoted) return SLEET_ERR_MEMORY;
    const sleet_status status = read_buffer_open(&c->buffer, bytes_max, c->config->encoding);
    if (status != SLEET_ERR_INVALID) return status;
    return sleet_fail(c->ctx, status, "no encoding \"%s\"; `iconv --list` names them",
                      c->config->encoding);
}

sleet_status cursor_new(sleet_context *ctx, input_kind kind, cursor **out) {
    cursor *c = calloc(1, sizeof *c);
    if (!c) return SLEET_ERR_MEMORY;
    c->ctx = ctx;
    c->config = sleet_config(ctx);
    c->kind = kind;
    c->content.fd = c->pipe_fd = -1;
    c->block_bytes = DISK_BLOCK_BYTES;
    c->search.delimiter = c->config->delimiter;
    const sleet_status status = prepare(c);
    if (status == SLEET_OK)
        *out = c;
    else
        cursor_free(c);
    return status;
}

sleet_status cursor_take_reader(cursor *c, const input_list *inputs, sleet_record_reader *reader) {
    c->records = reader;
    c->search.columns = inputs->columns;
    return columns_open(&c->columns, reader);
}

void cursor_free(cursor *c) {
    if (!c) return;
    sleet_journal_free(c->journal);
    if (c->pipe_fd >= 0) close(c->pipe_fd);
    content_release(&c->content);
    header_search_release(&c->search);
    documents_free(c->documents);
    sleet_record_reader_free(c->records);
    read_buffer_release(&c->buffer);
    columns_release(&c->columns);
    free(c->rows.unquoted);
    free(c->scanner.unquoted);
    free(c);
}

void cursor_note(cursor *c) {
    if (!c->file) return;
    read_position position = read_buffer_tell(&c->buffer);
    if (c->kind != INPUT_PIPE && !c->config->encoding)
        position.mark = (read_mark){position.offset, position.offset};
    c->file->position = position;
}

static sleet_status go_to(cursor *c, read_position position) {
    content_close(&c->content);
    c->place = position.mark.place;
    c->search.closest = 0;
    return read_buffer_move(&c->buffer, position);
}

sleet_status cursor_move(cursor *c, input_file *file) {
    cursor_note(c);
    c->file = file;
    return go_to(c, file ? file->position : (read_position){0});
}

sleet_status cursor_rewind(cursor *c) {
    c->file->line = 0;
    c->file->skipping = c->file->ended = false;
    c->file->wrapper.size = 0;
    c->file->fingerprint = (file_fingerprint){0};
    c->file->position = (read_position){0}; /* a checkpoint may have noted another */
    return go_to(c, (read_position){0});
}

sleet_status cursor_fork(cursor *c, cursor **fork) {
    if (!*fork) SLEET_TRY(cursor_new(c->ctx, c->kind, fork));
    cursor_note(c);
    (*fork)->file = NULL;
    (*fork)->borrowed = *c->file;
    return cursor_move(*fork, &(*fork)->borrowed);
}

sleet_status cursor_fill(cursor *c) {
    return c->kind == INPUT_PIPE ? pipe_fill(c) : disk_fill(c);
}

static void begin_records(cursor *c) {
    if (!c->records) return;
    const sleet_time now = c->kind == INPUT_PIPE ? c->arrived : sleet_wall_time(c->ctx);
    reader_begin(c->records, &c->file->source, now, c->kind != INPUT_FILES);
    c->records->sniffing = !c->file->sniffed;
    if (c->file->sort.begun) c->records->horizon = c->file->sort.horizon;
}

/* Matches a restored header with today's columns. That is put off until the file has another row,
 * since one that was read to its end need not have a column that was added since. A header that the
 * file only inherited gives way to one of its own. */
static sleet_status recall_header(cursor *c) {
    input_file *file = c->file;
    const sleet_str text = file->saved.header;
    file->saved.header = (sleet_str){0};
    file->layout.width = 0;
    const sleet_status status = lines_recall_header(c, file, text);
    return status == SLEET_ERR_NOT_FOUND && file->line == 0 ? SLEET_OK : status;
}

static sleet_status end_input(cursor *c) {
    if (c->kind != INPUT_PIPE) content_leave(&c->content);
    const bool only_titles = !c->config->format && !c->file->layout.width && c->search.closest;
    return only_titles ? lines_lack_header(c) : SLEET_END;
}

/* How many bytes can be read before it is time to ask again whether the read is over. */
static size_t reach(const cursor *c, uint64_t until) {
    const uint64_t offset = c->buffer.position.offset;
    if (!c->config->time) return SIZE_MAX;
    if (offset >= until) return 1;
    return until - offset < SIZE_MAX ? (size_t)(until - offset) : SIZE_MAX;
}

sleet_status cursor_read(cursor *c, uint64_t until) {
    const read_buffer *b = &c->buffer;
    if (c->file->saved.header.size && b->text.bytes.size) SLEET_TRY(recall_header(c));
    begin_records(c);
    for (size_t budget = RECORDS_PER_READ; budget;) {
        const sleet_status status =
            b->text.bytes.size ? lines_take(c, reach(c, until), &budget) : SLEET_AGAIN;
        if (status == SLEET_AGAIN) {
            if (b->text.last) return end_input(c);
            /* What was emitted leaves with its watermark before any wait for more. */
            if (budget < RECORDS_PER_READ) break;
            return cursor_fill(c);
        }
        SLEET_TRY(status);
        if (b->position.offset >= until && c->file->source.newest != SLEET_TIME_MIN) break;
    }
    return SLEET_OK;
}

sleet_status cursor_sniff(cursor *c) {
    input_file *file = c->file;
    dialect *seen = &file->source.dialect;
    const sleet_status status = cursor_read(c, UINT64_MAX);
    const bool more = file->line < SNIFF_LINES || seen->shown & DIALECT_ORDER_OPEN;
    if (status != SLEET_END && (status != SLEET_OK || more)) return status;
    file->sniffed = true;
    file->layout.width = 0;
    seen->previous = SLEET_TIME_MIN;
    return cursor_rewind(c);
}
