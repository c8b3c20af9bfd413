/* The file spout. Whole files with no stated lateness are left to whole.c. Any others are read in
 * one pass: they take turns, and the one that is furthest behind goes next. A turn ends at a fixed
 * offset, so the order of the tuples is the same in every run, restarts included. */
#include "inputs.h"
#include "whole.h"

#include <sys/stat.h>

enum {
    /* A round of turns reads about this much, which bounds how far files run ahead of each other.
     */
    ROUND_BYTES = 2 << 20,
    TURN_BYTES_MIN = 4 << 10,
    TURN_OVERRUN_BYTES = 512, /* usually enough for the line that crosses the end of a turn */
    RECORD_BYTES_MAX = SLEET_TUPLE_BYTES_MAX / 2,
};

#define LIVE_IDLE_AFTER SLEET_SECONDS(10)
#define LIVE_REPEATS_KEPT SLEET_HOURS(24)

typedef struct file_spout {
    input_list inputs;
    cursor *cursor;
    input_file *files; /* this task's, in order of path */
    size_t file_count;
    input_file **waiting; /* a heap of those with more to read; the first has its turn */
    size_t waiting_count;
    uint64_t turn_bytes;
    whole_reader *whole;             /* NULL for one pass */
    double *read_bytes, *size_bytes; /* gauges; NULL for a live input */
} file_spout;

/* Planning */

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_file_spout_config *config = copy;
    config->path = sleet_arena_text(arena, config->path);
    config->encoding = sleet_arena_text(arena, config->encoding);
    sleet_record_keep(&config->rules, arena);
}

static sleet_status check_config(sleet_context *ctx, const sleet_file_spout_config *config) {
    if (!config->path || !config->path[0])
        return sleet_fail(ctx, SLEET_ERR_INVALID, "give a path: a file, a glob or \"-\"");
    if (config->lateness < SLEET_NO_TIME)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "lateness must not be negative");
    if (config->descending && !config->time)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "descending needs a time field");
    if (config->format == &sleet_msgpack_format)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "msgpack has no lines; files are CSV or JSON");
    if (config->delimiter && !csv_can_delimit(config->delimiter))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the delimiter must be ASCII, and neither a quote nor a line end");
    if (config->record_bytes_max > RECORD_BYTES_MAX)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "record_bytes_max must be at most %d",
                          RECORD_BYTES_MAX);
    return SLEET_OK;
}

static bool takes_any_order(const sleet_file_spout_config *config, input_kind kind) {
    return kind == INPUT_FILES && config->time && !config->lateness;
}

static sleet_status declare_settings(sleet_context *ctx, const sleet_file_spout_config *config) {
    char lateness[SLEET_TIME_TEXT_MAX] = "none";
    if (config->lateness != SLEET_FOREVER)
        sleet_duration_format(sleet_duration_or(config->lateness, 0), lateness);
    /* With none stated, a job can go on from a checkpoint that was made with any. */
    if (config->lateness) SLEET_TRY(sleet_declare_setting(ctx, "lateness", "%s", lateness));
    SLEET_TRY(sleet_declare_setting(ctx, "path", "%s", config->path));
    SLEET_TRY(
        sleet_declare_setting(ctx, "format", "%s", config->format ? config->format->name : "CSV"));
    return sleet_declare_setting(ctx, "encoding", "%s",
                                 config->encoding ? config->encoding : "UTF-8");
}

static sleet_status declare_spout(sleet_context *ctx) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    SLEET_TRY(check_config(ctx, config));
    input_list inputs;
    SLEET_TRY(inputs_find(ctx, &inputs));
    SLEET_TRY(inputs_find_fields(ctx, &inputs));
    const bool is_live = inputs.kind != INPUT_FILES;
    SLEET_TRY(reader_declare(ctx, &inputs.rules,
                             (sleet_stream){.descending = config->descending,
                                            .live = is_live,
                                            .whole = takes_any_order(config, inputs.kind),
                                            .any_order = !config->lateness}));
    SLEET_TRY(inputs_check_headers(ctx, &inputs));
    SLEET_TRY(declare_settings(ctx, config));
    sleet_declare_traits(ctx, inputs.kind == INPUT_PIPE ? SLEET_PIPED : SLEET_REWINDS);
    if (inputs.kind == INPUT_FILES) return SLEET_OK;

    sleet_declare_traits(ctx, SLEET_ONE_TASK);
    sleet_declare_idle_after(ctx, LIVE_IDLE_AFTER);
    if (inputs.kind != INPUT_PIPE) return SLEET_OK;
    return sleet_declare_caveat(ctx,
                                "exactly once from the journal on: a kill loses the block that "
                                "was just read from the pipe, and a new run takes all that "
                                "its pipe gives as new");
}

/* Turns */

static bool is_behind(const input_file *a, const input_file *b) {
    return a->rank != b->rank ? a->rank < b->rank : a < b;
}

static void sift_down(file_spout *spout, size_t at) {
    input_file **heap = spout->waiting;
    for (size_t child; (child = 2 * at + 1) < spout->waiting_count; at = child) {
        if (child + 1 < spout->waiting_count && is_behind(heap[child + 1], heap[child])) child++;
        if (!is_behind(heap[child], heap[at])) return;
        input_file *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

/* The first turn only finds the file's first time. */
static uint64_t turn_end(const file_spout *spout, const input_file *file) {
    if (file->rank == SLEET_TIME_MIN) return 0;
    return (spout->cursor->buffer.position.offset / spout->turn_bytes + 1) * spout->turn_bytes;
}

/* The least watermark is that of the file in turn or of the next, which is a child of it. */
static void advance_watermark(sleet_context *ctx, const file_spout *spout) {
    if (spout->waiting_count == 0) return;
    sleet_event_clock clock = spout->waiting[0]->source.clock;
    sleet_time least = clock.watermark;
    for (size_t child = 1; child <= 2 && child < spout->waiting_count; child++) {
        clock.watermark = SLEET_TIME_MIN;
        sleet_event_clock_observe(&clock, spout->waiting[child]->rank);
        if (clock.watermark < least) least = clock.watermark;
    }
    sleet_watermark_advance(ctx, least);
}

static sleet_status read_next(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    if (spout->waiting_count == 0) return SLEET_END;
    if (spout->whole) return whole_step(spout->whole);
    cursor *c = spout->cursor;
    input_file *file = spout->waiting[0];
    if (c->file != file) SLEET_TRY(cursor_move(c, file));
    if (!file->sniffed) return cursor_sniff(c);

    const uint64_t until = turn_end(spout, file);
    const uint64_t read_before = file->fingerprint.size;
    const sleet_status status = cursor_read(c, until);
    if (spout->read_bytes) {
        *spout->read_bytes += (double)(file->fingerprint.size - read_before);
        sleet_progress_set(ctx, *spout->read_bytes / (*spout->size_bytes + 1));
    }
    if (status == SLEET_END && c->kind == INPUT_FOLLOWED) return cursor_rewind(c);
    if (status != SLEET_OK && status != SLEET_END) return status;

    file->ended = status == SLEET_END;
    if (file->ended)
        spout->waiting[0] = spout->waiting[--spout->waiting_count];
    else if (c->buffer.position.offset >= until)
        file->rank = file->source.newest;
    sift_down(spout, 0);
    advance_watermark(ctx, spout);
    return SLEET_OK;
}

/* The task */

static sleet_status list_files(sleet_context *ctx, file_spout *spout) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    const input_list *inputs = &spout->inputs;
    sleet_arena *arena = sleet_context_arena(ctx);
    const size_t count = inputs->paths.count, width = spout->cursor->records->column_count;
    spout->files = sleet_arena_alloc(arena, count, sizeof *spout->files);
    spout->waiting = sleet_arena_alloc(arena, count, sizeof *spout->waiting);
    uint16_t *cells = sleet_arena_alloc(arena, count, width * sizeof *cells);
    if (arena->exhausted) return SLEET_ERR_MEMORY;

    /* Whole files get their watermarks from the first pass, and not from a clock. */
    const sleet_duration lateness = takes_any_order(config, inputs->kind)
                                        ? SLEET_FOREVER
                                        : sleet_duration_or(config->lateness, SLEET_LIVE_WAIT);
    for (size_t i = 0; i < count; i++) {
        const char *path = inputs->paths.names[i];
        const input_file file = {
            .path = path,
            .source = {.name = strcmp(path, "-") == 0 ? "standard input" : path,
                       .dialect.previous = SLEET_TIME_MIN,
                       .clock = {lateness, SLEET_TIME_MIN},
                       .newest = SLEET_TIME_MIN,
                       .is_file = true},
            .layout.cells = cells + i * width,
            .rank = SLEET_TIME_MIN,
            /* What a live input holds at some moment is a matter of timing. */
            .sniffed = inputs->kind != INPUT_FILES,
        };
        if (sleet_owns_group(ctx, saved_group(&file))) spout->files[spout->file_count++] = file;
    }
    return SLEET_OK;
}

static sleet_status open_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    const input_list *inputs = &spout->inputs;
    SLEET_TRY(inputs_find(ctx, &spout->inputs));
    spout->inputs.rules.fields = sleet_output_schema(ctx, 0)->fields;
    SLEET_TRY(cursor_new(ctx, inputs->kind, &spout->cursor));

    cursor *c = spout->cursor;
    const size_t share = ROUND_BYTES / inputs->paths.count;
    spout->turn_bytes = share > TURN_BYTES_MIN ? share : TURN_BYTES_MIN;
    if (spout->turn_bytes + TURN_OVERRUN_BYTES < c->block_bytes &&
        !takes_any_order(c->config, c->kind))
        c->block_bytes = (size_t)spout->turn_bytes + TURN_OVERRUN_BYTES;
    c->search.columns = reader_columns(ctx, &inputs->rules);
    if (!c->search.columns) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_record_reader_new(ctx, &inputs->rules, c->config->format, &c->records));
    SLEET_TRY(columns_open(&c->columns, c->records));
    return list_files(ctx, spout);
}

/* Two gauges tell how far the job has come. */
static sleet_status measure_files(sleet_context *ctx, file_spout *spout) {
    SLEET_TRY(sleet_gauge(ctx, "input_size_bytes", SLEET_GAUGE_SUM, &spout->size_bytes));
    SLEET_TRY(sleet_gauge(ctx, "input_read_bytes", SLEET_GAUGE_SUM, &spout->read_bytes));
    *spout->size_bytes = *spout->read_bytes = 0;
    for (size_t i = 0; i < spout->file_count; i++) {
        struct stat info;
        if (stat(spout->files[i].path, &info) == 0) *spout->size_bytes += (double)info.st_size;
        *spout->read_bytes += (double)spout->files[i].fingerprint.size;
    }
    return SLEET_OK;
}

static sleet_status refuse_unfinished_sort(sleet_context *ctx, const file_spout *spout) {
    for (size_t i = 0; i < spout->file_count; i++)
        if (spout->files[i].sort.begun)
            return sleet_fail(ctx, SLEET_ERR_STATE,
                              "%s was being sorted; to finish that, run the job as it was, with no "
                              "`lateness` and no `follow`",
                              spout->files[i].path);
    return SLEET_OK;
}

/* A file that had ended waits with the rest, since it may have grown. */
static sleet_status start_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    cursor *c = spout->cursor;
    for (size_t i = 0; i < spout->file_count; i++) {
        spout->waiting[spout->waiting_count++] = &spout->files[i];
        SLEET_TRY(cursor_move(c, &spout->files[i]));
        SLEET_TRY(c->kind == INPUT_PIPE ? pipe_open(c) : disk_open(c));
    }
    for (size_t i = spout->waiting_count / 2; i-- > 0;) sift_down(spout, i);
    if (c->kind == INPUT_FILES) SLEET_TRY(measure_files(ctx, spout));
    if (!takes_any_order(c->config, c->kind)) return refuse_unfinished_sort(ctx, spout);
    return whole_new(c, spout->files, spout->file_count, spout->read_bytes, *spout->size_bytes,
                     &spout->whole);
}

/* What was taken from a pipe cannot be read again, so it is seen through. */
static void drain_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    cursor *c = spout->cursor;
    c->buffer.text.cut = true;
    if (c->journal)
        sleet_journal_stop(c->journal);
    else
        spout->waiting_count = 0;
}

static sleet_status replay_line(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    file_spout *spout = sleet_state(ctx);
    if (!spout->cursor) SLEET_TRY(open_spout(ctx));
    input_file *file = NULL;
    for (size_t i = 0; i < spout->file_count; i++)
        if (strcmp(spout->files[i].source.name, rejects->source) == 0) file = &spout->files[i];
    if (file && !file->sniffed) SLEET_TRY(cursor_move(spout->cursor, file));
    while (file && !file->sniffed) SLEET_TRY(cursor_sniff(spout->cursor));
    return cursor_replay(spout->cursor, file, rejects, count);
}

static void close_spout(sleet_context *ctx) {
    const file_spout *spout = sleet_state(ctx);
    whole_free(spout->whole);
    cursor_free(spout->cursor);
    for (size_t i = 0; i < spout->file_count; i++) repeats_release(&spout->files[i].source.repeats);
}

/* Checkpoints */

static sleet_status save_spout(sleet_context *ctx) {
    const file_spout *spout = sleet_state(ctx);
    cursor *c = spout->cursor;
    cursor_note(c);
    if (spout->whole) whole_note(spout->whole);
    if (c->kind != INPUT_FILES && !c->config->descending)
        repeats_forget_before(&c->file->source.repeats,
                              sleet_time_sub(c->file->source.newest, LIVE_REPEATS_KEPT));
    if (c->journal && c->file) sleet_journal_keep(c->journal, c->file->position.mark.place);
    for (size_t i = 0; i < spout->file_count; i++)
        if (spout->files[i].sniffed)
            SLEET_TRY(saved_write(ctx, &spout->files[i], c->records->column_count));
    return SLEET_OK;
}

static sleet_status restore_spout(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    const file_spout *spout = sleet_state(ctx);
    return saved_read(ctx, record, spout->files, spout->file_count,
                      spout->cursor->records->column_count);
}

static sleet_status commit_spout(sleet_context *ctx, uint64_t checkpoint) {
    const file_spout *spout = sleet_state(ctx);
    sleet_journal *journal = spout->cursor->journal;
    return journal ? sleet_journal_trim(journal, checkpoint) : SLEET_OK;
}

const sleet_operator sleet_file_spout_operator = {
    .name = "file_spout",
    .config_size = sizeof(sleet_file_spout_config),
    .keep_config = keep_config,
    .declare = declare_spout,
    .state_size = sizeof(file_spout),
    .open = open_spout,
    .start = start_spout,
    .close = close_spout,
    .next = read_next,
    .drain = drain_spout,
    .save = save_spout,
    .restore = restore_spout,
    .commit = commit_spout,
    .replay = replay_line,
};
