/* Each batch becomes text in the worker that it comes from. It is written before the callback
 * returns, so a tuple that is acked is in the file; but a flood of untracked rows is gathered
 * briefly into larger writes. Only a stream can refuse bytes; the sink then takes no input until
 * they are out. */
#include "operators/connectors/path.h"
#include "period.h"
#include "rotation.h"
#include "sink_config.h"
#include "takeover.h"

#include <unistd.h>

enum { LAYOUT = 3, OLDEST_LAYOUT = 1 };
enum { FLOOD_ROWS = 64, GATHERED_BYTES = 128 << 10 };
#define GATHER_FOR SLEET_MILLIS(20)
#define RETRY_EVERY SLEET_MILLIS(100)

typedef struct file_sink {
    row_text rows;
    output out;
    sleet_buffer text;
    sleet_str unwritten; /* the end of `text` */
    sleet_hold *hold;    /* on the tracked tuple whose line is unwritten */
    bool stalled;
    bool *has_begun; /* in this run: an old file's contents are gone, and the header is out */
    bool holds_old_rows;
    bool is_terminal;
    bool has_ended; /* no row has come since the end of the input, in this run or an earlier one */

    /* What was restored. What an older layout lacks is 0. */
    bool restored;
    output_mark mark;
    uint64_t style;
    uint64_t identity; /* of a file that had no rows, by which to know it again */
} file_sink;

/* Settings */

static sleet_status sink_choose(sleet_component *component, sleet_arena *arena, sleet_error *err) {
    (void)arena, (void)err;
    const sleet_file_sink_config *config = component->config;
    if (config->path && period_has_fields(config->path)) component->type = &period_sink_operator;
    return SLEET_OK;
}

static sleet_status sink_declare(sleet_context *ctx) {
    SLEET_TRY(sink_check(ctx));
    row_text *rows = sleet_arena_alloc(sleet_context_arena(ctx), 1, sizeof *rows);
    if (!rows) return SLEET_ERR_MEMORY;
    SLEET_TRY(sink_init_rows(ctx, rows));
    sleet_declare_encoder(ctx, row_text_encode, rows);

    const char *path = rows->style.path;
    if (output_is_stream(path))
        SLEET_TRY(sleet_declare_caveat(
            ctx,
            "at least once: rows since the last checkpoint are written again after a restart"));
    else
        SLEET_TRY(sleet_declare_file_written(ctx, path));
    if (sink_takes_rejects(ctx)) return SLEET_OK;
    if (!output_is_stream(path)) SLEET_TRY(sleet_declare_place(ctx, path_canonical(ctx, path)));
    /* The folder is left out so that a job can be moved. */
    return sleet_declare_setting(ctx, "file", "%s", basename(path));
}

/* Writing */

static sleet_status stall(sleet_context *ctx, file_sink *sink) {
    sink->stalled = true;
    sleet_input_pause(ctx, true);
    sleet_timer_set(ctx, RETRY_EVERY);
    /* Waiting for a slow reader is no reason to replay. */
    if (sink->hold) sleet_hold_reset_timeout(ctx, sink->hold);
    return sink->out.fd < 0 ? SLEET_OK : sleet_wake_when(ctx, sink->out.fd, SLEET_WRITABLE);
}

static sleet_status end_stall(sleet_context *ctx, file_sink *sink) {
    sleet_hold *hold = sink->hold;
    sink->hold = NULL;
    sink->stalled = false;
    sleet_input_pause(ctx, false);
    sleet_timer_set(ctx, SLEET_FOREVER);
    return hold ? sleet_hold_ack(ctx, hold) : SLEET_OK;
}

static sleet_status write_unwritten(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    const sleet_status status =
        output_write(&sink->out, &sink->unwritten, sleet_context_error(ctx));
    if (status == SLEET_AGAIN) return stall(ctx, sink);
    SLEET_TRY(status);
    sink->text.size = 0;
    *sink->has_begun = true;
    return sink->stalled ? end_stall(ctx, sink) : SLEET_OK;
}

/* Replaces control characters, C1 (U+0080 to U+009F) included, so that a reading cannot send escape
 * sequences to the terminal. */
static void replace_controls(sleet_buffer *text) {
    unsigned char *const bytes = (unsigned char *)text->data;
    for (size_t i = 0; i < text->size; i++) {
        if (i && bytes[i - 1] == 0xc2 && bytes[i] < 0xa0) bytes[i - 1] = bytes[i] = '?';
        if ((bytes[i] < ' ' && bytes[i] != '\n' && bytes[i] != '\t') || bytes[i] == 0x7f)
            bytes[i] = '?';
    }
}

/* Notes that the file is this job's from here on, and gives it a header if it is empty. */
static sleet_status claim_rest(sleet_context *ctx, file_sink *sink) {
    SLEET_TRY(takeover_write(&sink->out, ctx));
    return rotation_write_header(&sink->out, &sink->rows, sleet_context_error(ctx));
}

/* Goes on in a new file if this one was moved away or emptied, or is full. */
static sleet_status rotate(sleet_context *ctx, file_sink *sink) {
    if (sink->out.is_stream || sink->holds_old_rows) return SLEET_OK;
    bool is_new;
    SLEET_TRY(rotation_follow(&sink->out, &sink->rows, ctx, &is_new));
    const uint64_t limit = sink->rows.style.bytes_max;
    const bool is_full = limit && sink->out.size >= limit && sink->text.size;
    if (is_full) SLEET_TRY(output_roll(&sink->out, ctx));
    return is_new || is_full ? claim_rest(ctx, sink) : SLEET_OK;
}

static sleet_status write_text(sleet_context *ctx, file_sink *sink) {
    if (sink->is_terminal) replace_controls(&sink->text);
    sink->unwritten = (sleet_str){sink->text.data, sink->text.size};
    return write_unwritten(ctx);
}

/* Renews or removes the takeover note, since beginning the file anew makes an earlier one
 * untrue. */
static sleet_status note_new_file(sleet_context *ctx, const file_sink *sink) {
    if (sleet_job_traits(ctx) & SLEET_PIPED && sleet_state_id(ctx))
        return takeover_write(&sink->out, ctx);
    takeover_remove(&sink->out);
    return SLEET_OK;
}

/* Empties the file. That is put off until the first row or flush, so that a job which fails at once
 * spares the old rows. */
static sleet_status replace_old_rows(sleet_context *ctx, file_sink *sink) {
    sink->holds_old_rows = false;
    SLEET_TRY(output_empty(&sink->out, sleet_context_error(ctx)));
    SLEET_TRY(note_new_file(ctx, sink));
    SLEET_TRY(row_text_header(&sink->rows, &sink->text));
    return write_text(ctx, sink);
}

static sleet_status sink_process(sleet_context *ctx, sleet_batch *in) {
    file_sink *sink = sleet_state(ctx);
    if (sink->holds_old_rows) SLEET_TRY(replace_old_rows(ctx, sink));
    const bool is_first = sink->text.size == 0;
    sink->has_ended = false;
    SLEET_TRY(in->encoded ? sleet_buffer_append(&sink->text, in->text.data, in->text.size)
                          : row_text_encode(&sink->rows, in, &sink->text));
    if (in->count >= FLOOD_ROWS && !sink->out.is_stream && sink->text.size < GATHERED_BYTES) {
        if (is_first) sleet_timer_set(ctx, GATHER_FOR);
        return SLEET_OK;
    }
    SLEET_TRY(rotate(ctx, sink));
    SLEET_TRY(write_text(ctx, sink));
    if (!sink->stalled || in->encoded) return SLEET_OK;
    const sleet_tuple *first = sleet_input_tuple(ctx, in, 0); /* a tracked tuple comes alone */
    return first->id ? sleet_hold_take(ctx, first, &sink->hold) : SLEET_OK;
}

static sleet_status write_rest(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    if (sink->stalled) return write_unwritten(ctx);
    SLEET_TRY(rotate(ctx, sink));
    return sink->text.size ? write_text(ctx, sink) : SLEET_OK;
}

static sleet_status sink_end(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    sink->has_ended = true;
    return SLEET_OK;
}

static sleet_status sink_flush(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    if (sink->holds_old_rows) return replace_old_rows(ctx, sink);
    SLEET_TRY(write_rest(ctx));
    return sink->stalled ? SLEET_AGAIN : SLEET_OK;
}

/* Beginning and resuming */

static sleet_status sink_open(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    SLEET_TRY(sink_init_rows(ctx, &sink->rows));
    sink->out = output_at(sink->rows.style.path);
    sink->is_terminal = strcmp(sink->out.path, "-") == 0 && isatty(STDOUT_FILENO);
    sink->has_begun = sleet_run_flag(ctx);
    return SLEET_OK;
}

/* Whether the job may resume although the file is not as it left it. A job that is halfway through
 * whole files may not, since it would report success with half of its rows missing. */
static bool may_be_rotated(const sleet_context *ctx, const file_sink *sink) {
    return sink->has_ended || sink->rows.style.bytes_max || sink_takes_rejects(ctx) ||
           sleet_job_traits(ctx) & (SLEET_LIVE | SLEET_PIPED);
}

/* Refuses a file in which the rows of a new job would not belong. */
static sleet_status check_old_rows(sleet_context *ctx, file_sink *sink) {
    const unsigned traits = sleet_job_traits(ctx);
    if (traits & SLEET_REWINDS && !(traits & SLEET_REPLAYING) && !sink_takes_rejects(ctx))
        return sleet_fail(ctx, SLEET_ERR_STATE,
                          "%s has rows, and this job would read its files from the top and write "
                          "them again: give the state folder that they were written with, or move "
                          "the file away",
                          sink->out.name);
    bool fits;
    SLEET_TRY(rotation_fits(&sink->out, &sink->rows, &fits, sleet_context_error(ctx)));
    if (fits) return SLEET_OK;
    char names[400];
    return sleet_fail(ctx, SLEET_ERR_STATE,
                      "%s has other columns than this job's (%s), and a live job replaces no "
                      "file: move it away, or name another",
                      sink->out.name, sleet_fields_format(sink->rows.fields, names, sizeof names));
}

/* Appends to whatever is in the file, and notes that the rest is this job's. */
static sleet_status take_over(sleet_context *ctx, file_sink *sink) {
    if (sink->out.size && !sleet_checkpoint_number(ctx)) SLEET_TRY(check_old_rows(ctx, sink));
    SLEET_TRY(rotation_adopt(&sink->out, &sink->rows, ctx));
    if (sink->out.size)
        sleet_log(ctx, SLEET_LOG_INFO, "appending to what is in %s", sink->out.name);
    return takeover_write(&sink->out, ctx);
}

/* The hash that is saved in the mark of an empty file. A true one would fit every file, and a job
 * may resume with another, as when --rejects is changed. */
static uint64_t hash_of_path(const file_sink *sink) {
    return sleet_values_hash(SLEET_VALUES(sleet_text(sink->out.path)));
}

/* If this job took the file over after its checkpoint, cuts off all that it has written since.
 * Otherwise it takes the file over now. */
static sleet_status undo_takeover(sleet_context *ctx, file_sink *sink, takeover last) {
    if (!last.is_ours || last.checkpoint < sleet_checkpoint_number(ctx))
        return take_over(ctx, sink);
    SLEET_TRY(output_return_to(&sink->out, last.mark, sleet_context_error(ctx)));
    return takeover_write(&sink->out, ctx);
}

/* Cuts off what this job wrote after its checkpoint, unless another has written since. If the file
 * was rotated meanwhile, that is at the end of the old one, wherever it went, and in this one if
 * the job had already begun it. */
static sleet_status begin_shared_file(sleet_context *ctx, file_sink *sink) {
    sleet_error *err = sleet_context_error(ctx);
    const takeover last = takeover_read(&sink->out, ctx);
    const bool is_only_writer = sink->restored && !last.may_follow_another;
    if (is_only_writer && sink->identity && sink->identity != output_identity(sink->out.fd))
        rotation_cut_renamed(sink->out.path, sink->identity, sink->mark.size);
    if (sink->restored && sink->mark.hash != hash_of_path(sink)) {
        const sleet_status status = output_check_mark(&sink->out, sink->mark, err);
        const bool began_anew = last.is_ours && last.checkpoint >= sleet_checkpoint_number(ctx);
        if (status == SLEET_ERR_STATE && (began_anew || may_be_rotated(ctx, sink))) {
            sink->style = 0;
            if (is_only_writer) rotation_cut_moved(sink->out.path, &sink->rows, sink->mark);
            return undo_takeover(ctx, sink, last);
        }
        SLEET_TRY(status);
    }
    if (sink->restored && (!last.is_noted || last.mark.size < sink->mark.size))
        return output_return_to(&sink->out, sink->mark, err);
    if (sink->restored && last.is_ours) return output_return_to(&sink->out, last.mark, err);
    const bool concerns_nobody = !sink->out.size && !last.is_noted && !sleet_state_id(ctx);
    return concerns_nobody ? SLEET_OK : undo_takeover(ctx, sink, last);
}

/* A pipe may bring a file or live readings. It is taken for live once a job with a state folder has
 * written this output. */
static bool keeps_old_rows(const sleet_context *ctx, const file_sink *sink) {
    const unsigned traits = sleet_job_traits(ctx);
    if (traits & (SLEET_LIVE | SLEET_REPLAYING) || sink->rows.style.bytes_max) return true;
    return sleet_checkpoint_number(ctx) ||
           (traits & SLEET_PIPED && sink->out.size && takeover_read(&sink->out, ctx).is_noted);
}

/* The job may have been changed since it wrote the file. */
static sleet_status follow_change(sleet_context *ctx, file_sink *sink) {
    if (!sink->out.size || !sleet_checkpoint_number(ctx)) return SLEET_OK;
    bool fits;
    SLEET_TRY(rotation_fits(&sink->out, &sink->rows, &fits, sleet_context_error(ctx)));
    if (fits && (!sink->style || sink->style == rotation_style(&sink->rows))) return SLEET_OK;
    SLEET_TRY(rotation_set_aside(&sink->out, ctx));
    return takeover_write(&sink->out, ctx);
}

static sleet_status begin_file(sleet_context *ctx, file_sink *sink) {
    SLEET_TRY(output_open(&sink->out, ctx, may_be_rotated(ctx, sink) ? 0 : sink->mark.size));
    if (sleet_job_mode(ctx) == SLEET_ACKED && *sink->has_begun)
        return output_continue(&sink->out, sink->rows.style.format == SLEET_WRITE_CSV,
                               sleet_context_error(ctx));
    if (keeps_old_rows(ctx, sink)) {
        SLEET_TRY(begin_shared_file(ctx, sink));
        return follow_change(ctx, sink);
    }
    sink->holds_old_rows = sink->out.size > 0;
    return sink->holds_old_rows ? SLEET_OK : note_new_file(ctx, sink);
}

static sleet_status sink_start(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    if (!sink->out.is_stream) SLEET_TRY(begin_file(ctx, sink));
    if (sink->holds_old_rows) return SLEET_OK;
    /* A stream's reader outlasts a restart of the workers, but each run has a new one. */
    const bool at_top = sink->out.is_stream ? !*sink->has_begun : !sink->out.size;
    if (at_top) SLEET_TRY(row_text_header(&sink->rows, &sink->text));
    return write_text(ctx, sink);
}

static void sink_close(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    output_close(&sink->out);
    sleet_buffer_release(&sink->text);
}

static sleet_status sink_save(sleet_context *ctx) {
    const file_sink *sink = sleet_state(ctx);
    if (sink->out.is_stream) return SLEET_OK;
    output_mark mark;
    SLEET_TRY(output_get_mark(&sink->out, &mark, sleet_context_error(ctx)));
    if (!mark.size && may_be_rotated(ctx, sink)) mark.hash = hash_of_path(sink);
    const bool has_rows = rotation_covers_rows(&sink->rows, mark);
    const uint64_t identity = has_rows ? 0 : output_identity(sink->out.fd);
    SLEET_TRY(sleet_save_file(ctx, sink->out.fd, sink->out.name));
    return sleet_save(ctx, sleet_home_group(ctx),
                      SLEET_VALUES(sleet_u64(LAYOUT), sleet_u64(mark.size), sleet_u64(mark.hash),
                                   sleet_u64(rotation_style(&sink->rows)),
                                   sleet_u64(sink->has_ended), sleet_u64(identity)));
}

static sleet_status sink_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    file_sink *sink = sleet_state(ctx);
    static const size_t counts[LAYOUT + 1] = {[1] = 3, [2] = 5, [3] = 6};
    uint64_t numbers[6] = {0};
    bool is_sound = record.count > 0 && record.count <= counts[LAYOUT];
    for (size_t i = 0; is_sound && i < record.count; i++)
        is_sound = sleet_get_u64(&record.items[i], &numbers[i]) == SLEET_OK;
    if (!is_sound || numbers[0] > LAYOUT || record.count != counts[numbers[0]])
        return sleet_fail(ctx, SLEET_ERR_STATE, "its saved position is not in layout %d to %d",
                          OLDEST_LAYOUT, LAYOUT);
    sink->restored = true;
    sink->mark = (output_mark){numbers[1], numbers[2]};
    sink->style = numbers[3];
    sink->has_ended = numbers[4];
    sink->identity = numbers[5];
    return SLEET_OK;
}

const sleet_operator sleet_file_sink_operator = {
    .name = "file_sink",
    .config_size = sizeof(sleet_file_sink_config),
    .keep_config = file_sink_keep_config,
    .declare = sink_declare,
    .state_size = sizeof(file_sink),
    .open = sink_open,
    .start = sink_start,
    .close = sink_close,
    .process_columns = sink_process,
    .end = sink_end,
    .flush = sink_flush,
    .timer = write_rest,
    .wake = write_rest,
    .save = sink_save,
    .restore = sink_restore,
    .choose = sink_choose,
};
