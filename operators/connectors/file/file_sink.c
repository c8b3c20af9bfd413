/* Each batch becomes text in the worker that it comes from. It is written before the callback
 * returns, so a tuple that is acked is in the file; but a flood of untracked rows is gathered
 * briefly into larger writes. Only a stream can refuse bytes; the sink then takes no input until
 * they are out. */
#include "operators/connectors/place.h"
#include "row_text.h"
#include "takeover.h"

#include <strings.h>

enum { LAYOUT = 1 };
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
    bool restored;
    output_mark mark; /* what was restored */
} file_sink;

/* Settings */

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static sleet_file_sink_config with_defaults(const sleet_file_sink_config *config) {
    sleet_file_sink_config style = *config;
    const bool named_json = has_extension(style.path, ".jsonl") ||
                            has_extension(style.path, ".ndjson") ||
                            has_extension(style.path, ".json");
    if (!style.format) style.format = named_json ? SLEET_WRITE_JSON_LINES : SLEET_WRITE_CSV;
    if (!style.delimiter) style.delimiter = has_extension(style.path, ".tsv") ? '\t' : ',';
    return style;
}

static sleet_status check_config(sleet_context *ctx, const sleet_file_sink_config *config) {
    if (!config || !config->path || !*config->path)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "it needs a path: a file, or \"-\" for standard output");
    if ((unsigned)config->format > SLEET_WRITE_INFLUX)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "format %d is none of SLEET_WRITE_CSV, _JSON_LINES and _INFLUX",
                          (int)config->format);
    if ((unsigned)config->time_unit > SLEET_UNIT_NS)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "time_unit %d is none of SLEET_UNIT_S, _MS, _US and _NS",
                          (int)config->time_unit);
    if (config->format == SLEET_WRITE_INFLUX && config->time_unit &&
        config->time_unit != SLEET_UNIT_NS)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the line protocol's times are in nanoseconds, and take no other unit");
    if (config->delimiter && !strchr(",;|\t", config->delimiter))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the delimiter '%c' is none of ',', ';', '|' and a tab",
                          config->delimiter);
    return SLEET_OK;
}

static sleet_status check_inputs(sleet_context *ctx) {
    const sleet_schema *first = sleet_input_schema(ctx, 0);
    if (!sleet_fields_count(first->fields))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "its input \"%s\" has no fields to write",
                          first->component);
    for (size_t i = 1; i < sleet_input_count(ctx); i++) {
        const sleet_schema *other = sleet_input_schema(ctx, i);
        if (sleet_fields_equal(first->fields, other->fields)) continue;
        char first_names[400], other_names[400];
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "its inputs need equal fields, but \"%s\" has %s and \"%s\" has %s", first->component,
            sleet_fields_format(first->fields, first_names, sizeof first_names), other->component,
            sleet_fields_format(other->fields, other_names, sizeof other_names));
    }
    return SLEET_OK;
}

static sleet_status declare_point_settings(sleet_context *ctx,
                                           const sleet_file_sink_config *style) {
    char tags[4096];
    return sleet_declare_setting(
        ctx, "format", "points of \"%s\" with the tags %s",
        style->measurement ? style->measurement : sleet_component_name(ctx),
        style->tags ? sleet_fields_format(style->tags, tags, sizeof tags) : "of its stream");
}

static bool takes_rejects(const sleet_context *ctx) {
    return sleet_fields_contains(SLEET_FIELDS("rejects", "replayable_rejects", "replayable_losses"),
                                 sleet_input_schema(ctx, 0)->stream);
}

/* Whether a job resumes although the file is not as it left it. A live job's rejects are there to
 * be dealt with and deleted, and that must not keep the job down. */
static bool may_be_removed(const sleet_context *ctx) {
    const sleet_file_sink_config *config = sleet_config(ctx);
    return config->bytes_max ||
           (takes_rejects(ctx) && sleet_job_traits(ctx) & (SLEET_LIVE | SLEET_PIPED));
}

static sleet_status init_rows(sleet_context *ctx, const sleet_file_sink_config *style,
                              row_text *rows) {
    SLEET_TRY(row_text_init_for(rows, style, ctx));
    if (takes_rejects(ctx)) rows->optional_from = SLEET_REJECT_FIELDS;
    return SLEET_OK;
}

/* A resumed job must go on in the same file and write its rows the same way. The folder is left out
 * so that a job can be moved. */
static sleet_status declare_settings(sleet_context *ctx, const row_text *rows) {
    const sleet_file_sink_config *style = &rows->style;
    static const char *const time_names[] = {"iso", "s", "ms", "us", "ns"};
    char columns[4096];
    sleet_fields_format(&(sleet_fields){rows->fields->names, rows->optional_from}, columns,
                        sizeof columns);
    SLEET_TRY(sleet_declare_setting(ctx, "file", "%s", basename(style->path)));
    SLEET_TRY(sleet_declare_setting(ctx, "columns", "%s", columns));
    SLEET_TRY(sleet_declare_setting(ctx, "times", "%s", time_names[style->time_unit]));
    if (style->format == SLEET_WRITE_INFLUX) return declare_point_settings(ctx, style);
    if (style->format != SLEET_WRITE_CSV) return sleet_declare_setting(ctx, "format", "JSON Lines");
    return sleet_declare_setting(ctx, "format", "%sCSV with '%c'", style->raw ? "raw " : "",
                                 style->delimiter);
}

static sleet_status sink_declare(sleet_context *ctx) {
    SLEET_TRY(check_config(ctx, sleet_config(ctx)));
    SLEET_TRY(check_inputs(ctx));
    const sleet_file_sink_config style = with_defaults(sleet_config(ctx));
    sleet_declare_traits(ctx, SLEET_ONE_TASK | SLEET_REPLAY_SAFE);

    row_text *rows = sleet_arena_alloc(sleet_context_arena(ctx), 1, sizeof *rows);
    if (!rows) return SLEET_ERR_MEMORY;
    SLEET_TRY(init_rows(ctx, &style, rows));
    sleet_declare_encoder(ctx, row_text_encode, rows);

    if (output_is_stream(style.path))
        SLEET_TRY(sleet_declare_caveat(
            ctx,
            "at least once: rows since the last checkpoint are written again after a restart"));
    else if (!takes_rejects(ctx))
        SLEET_TRY(sleet_declare_place(ctx, place_of_file(ctx, style.path)));
    if (!takes_rejects(ctx) || !may_be_removed(ctx)) return declare_settings(ctx, rows);
    sleet_declare_traits(ctx, SLEET_OPTIONAL);
    return SLEET_OK;
}

static void sink_keep_config(void *config, sleet_arena *arena) {
    sleet_file_sink_config *kept = config;
    kept->path = sleet_arena_text(arena, kept->path);
    kept->measurement = sleet_arena_text(arena, kept->measurement);
    kept->tags = sleet_arena_fields(arena, kept->tags);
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

static sleet_status write_text(sleet_context *ctx, file_sink *sink) {
    sink->unwritten = (sleet_str){sink->text.data, sink->text.size};
    return write_unwritten(ctx);
}

/* For a job that begins its file anew, which makes any earlier note untrue. */
static sleet_status note_new_file(sleet_context *ctx, const file_sink *sink) {
    if (sleet_job_traits(ctx) & SLEET_PIPED && sleet_state_id(ctx))
        return takeover_write(&sink->out, ctx);
    takeover_remove(&sink->out);
    return SLEET_OK;
}

/* This waits for the first row or flush, so that a job which fails at once spares an old file. */
static sleet_status replace_old_rows(sleet_context *ctx, file_sink *sink) {
    sink->holds_old_rows = false;
    SLEET_TRY(output_empty(&sink->out, sleet_context_error(ctx)));
    SLEET_TRY(note_new_file(ctx, sink));
    SLEET_TRY(row_text_header(&sink->rows, &sink->text));
    return write_text(ctx, sink);
}

static sleet_status roll_if_full(sleet_context *ctx, file_sink *sink) {
    const uint64_t limit = sink->rows.style.bytes_max;
    if (!limit || sink->out.is_stream || sink->out.size < limit) return SLEET_OK;
    SLEET_TRY(output_roll(&sink->out, ctx));
    SLEET_TRY(takeover_write(&sink->out, ctx));
    return row_text_header(&sink->rows, &sink->text);
}

static sleet_status sink_process(sleet_context *ctx, sleet_batch *in) {
    file_sink *sink = sleet_state(ctx);
    if (sink->holds_old_rows) SLEET_TRY(replace_old_rows(ctx, sink));
    const bool is_first = sink->text.size == 0;
    if (is_first) SLEET_TRY(roll_if_full(ctx, sink));
    SLEET_TRY(in->encoded ? sleet_buffer_append(&sink->text, in->text.data, in->text.size)
                          : row_text_encode(&sink->rows, in, &sink->text));
    if (in->count >= FLOOD_ROWS && !sink->out.is_stream && sink->text.size < GATHERED_BYTES) {
        if (is_first) sleet_timer_set(ctx, GATHER_FOR);
        return SLEET_OK;
    }
    SLEET_TRY(write_text(ctx, sink));
    if (!sink->stalled || in->encoded) return SLEET_OK;
    const sleet_tuple *first = sleet_input_tuple(ctx, in, 0); /* a tracked tuple comes alone */
    return first->id ? sleet_hold_take(ctx, first, &sink->hold) : SLEET_OK;
}

static sleet_status write_rest(sleet_context *ctx) {
    file_sink *sink = sleet_state(ctx);
    if (sink->stalled) return write_unwritten(ctx);
    return sink->text.size ? write_text(ctx, sink) : SLEET_OK;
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
    const sleet_file_sink_config style = with_defaults(sleet_config(ctx));
    sink->out = output_at(style.path);
    sink->has_begun = sleet_run_flag(ctx);
    return init_rows(ctx, &style, &sink->rows);
}

/* Refuses a file in which this job's rows would not belong. */
static sleet_status check_old_rows(sleet_context *ctx, file_sink *sink) {
    const unsigned traits = sleet_job_traits(ctx);
    if (traits & SLEET_REWINDS && !(traits & SLEET_REPLAYING) && !sink->restored &&
        !takes_rejects(ctx))
        return sleet_fail(ctx, SLEET_ERR_STATE,
                          "%s has rows, and this job would read its files from the top and write "
                          "them again: give the state folder that they were written with, or move "
                          "the file away",
                          sink->out.name);

    if (sink->rows.points) return SLEET_OK; /* each of its lines names its own columns */
    SLEET_TRY(row_text_header(&sink->rows, &sink->text));
    const sleet_str start = sink->text.size ? (sleet_str){sink->text.data, sink->text.size - 1}
                                            : sink->rows.member_names[0];
    bool fits, ends_there = true, ends_by_return;
    sleet_error *err = sleet_context_error(ctx);
    SLEET_TRY(output_has_at(&sink->out, 0, start, &fits, err));
    if (sink->text.size && sink->out.size > start.size) {
        SLEET_TRY(output_has_at(&sink->out, start.size, (sleet_str){"\n", 1}, &ends_there, err));
        SLEET_TRY(
            output_has_at(&sink->out, start.size, (sleet_str){"\r", 1}, &ends_by_return, err));
        ends_there |= ends_by_return;
    }
    sink->text.size = 0;
    if (fits && ends_there) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_STATE,
                      "%s has other columns than this job's (%.*s), and a live job replaces no "
                      "file: move it away, or name another",
                      sink->out.name, (int)start.size, start.data);
}

/* Keeps all that is in the file, even a last line that has no end. */
static sleet_status take_over(sleet_context *ctx, file_sink *sink) {
    output *out = &sink->out;
    if (out->size) {
        SLEET_TRY(check_old_rows(ctx, sink));
        sleet_str line_end = {"\n", 1};
        bool has_end;
        SLEET_TRY(output_has_at(out, out->size - 1, line_end, &has_end, sleet_context_error(ctx)));
        if (!has_end) SLEET_TRY(output_write(out, &line_end, sleet_context_error(ctx)));
        sleet_log(ctx, SLEET_LOG_INFO, "appending to what is in %s", out->name);
    }
    return takeover_write(out, ctx);
}

/* The mark of an empty file fits every file. Where a job may resume with another, as when --rejects
 * is changed, such a mark has this for its hash. */
static uint64_t hash_of_path(const file_sink *sink) {
    return sleet_values_hash(SLEET_VALUES(sleet_text(sink->out.path)));
}

/* Cuts off what this job wrote after its checkpoint, unless another has written since. */
static sleet_status begin_shared_file(sleet_context *ctx, file_sink *sink) {
    sleet_error *err = sleet_context_error(ctx);
    if (!sink->restored && sleet_checkpoint_number(ctx)) return take_over(ctx, sink);
    if (sink->restored && sink->mark.hash != hash_of_path(sink)) {
        const sleet_status status = output_check_mark(&sink->out, sink->mark, err);
        if (status == SLEET_ERR_STATE && may_be_removed(ctx)) return take_over(ctx, sink);
        SLEET_TRY(status);
    }
    const takeover last = takeover_read(&sink->out, ctx);
    if (sink->restored && (!last.is_noted || last.mark.size < sink->mark.size))
        return output_return_to(&sink->out, sink->mark, err);
    if (last.is_ours) return output_return_to(&sink->out, last.mark, err);
    const bool concerns_nobody = !sink->out.size && !last.is_noted && !sleet_state_id(ctx);
    return concerns_nobody ? SLEET_OK : take_over(ctx, sink);
}

/* A pipe may bring a file or live readings. It is taken for live once a job with a state folder has
 * written this output. */
static bool keeps_old_rows(const sleet_context *ctx, const file_sink *sink) {
    const unsigned traits = sleet_job_traits(ctx);
    if (traits & (SLEET_LIVE | SLEET_REPLAYING) || sink->rows.style.bytes_max) return true;
    return traits & SLEET_PIPED && (sleet_checkpoint_number(ctx) ||
                                    (sink->out.size && takeover_read(&sink->out, ctx).is_noted));
}

static sleet_status begin_file(sleet_context *ctx, file_sink *sink) {
    sleet_error *err = sleet_context_error(ctx);
    SLEET_TRY(output_open(&sink->out, ctx, may_be_removed(ctx) ? 0 : sink->mark.size));
    if (sleet_job_mode(ctx) == SLEET_ACKED && *sink->has_begun)
        return output_continue(&sink->out, sink->rows.style.format == SLEET_WRITE_CSV, err);
    if (keeps_old_rows(ctx, sink)) return begin_shared_file(ctx, sink);
    sink->holds_old_rows = !sink->restored && sink->out.size > 0;
    if (!sink->restored) return sink->holds_old_rows ? SLEET_OK : note_new_file(ctx, sink);
    SLEET_TRY(output_check_mark(&sink->out, sink->mark, err));
    return output_return_to(&sink->out, sink->mark, err);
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
    if (!mark.size && may_be_removed(ctx)) mark.hash = hash_of_path(sink);
    SLEET_TRY(sleet_save_file(ctx, sink->out.fd, sink->out.name));
    return sleet_save(ctx, sleet_home_group(ctx),
                      SLEET_VALUES(sleet_u64(LAYOUT), sleet_u64(mark.size), sleet_u64(mark.hash)));
}

static sleet_status sink_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    file_sink *sink = sleet_state(ctx);
    uint64_t layout = 0;
    sink->restored = record.count == 3 && sleet_get_u64(&record.items[0], &layout) == SLEET_OK &&
                     layout == LAYOUT &&
                     sleet_get_u64(&record.items[1], &sink->mark.size) == SLEET_OK &&
                     sleet_get_u64(&record.items[2], &sink->mark.hash) == SLEET_OK;
    if (sink->restored) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_STATE, "its saved position is not in layout %d", LAYOUT);
}

const sleet_operator sleet_file_sink_operator = {
    .name = "file_sink",
    .config_size = sizeof(sleet_file_sink_config),
    .keep_config = sink_keep_config,
    .declare = sink_declare,
    .state_size = sizeof(file_sink),
    .open = sink_open,
    .start = sink_start,
    .close = sink_close,
    .process_columns = sink_process,
    .flush = sink_flush,
    .timer = write_rest,
    .wake = write_rest,
    .save = sink_save,
    .restore = sink_restore,
};
