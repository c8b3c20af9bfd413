/* The file spout. Whole files with no stated lateness are left to whole.c. Any others are read in
 * one pass: they take turns, and the one that is furthest behind goes next. A turn ends at a fixed
 * offset, so the order of the tuples is the same in every run, restarts included. */
#include "file_set.h"
#include "whole.h"

#include <stdlib.h>

enum {
    /* A round of turns reads about this much, which bounds how far one file runs ahead. */
    ROUND_BYTES = 2 << 20,
    TURN_BYTES_MIN = 4 << 10,
    TURN_OVERRUN_BYTES = 512, /* usually enough for the line that crosses the end of a turn */
    RECORD_BYTES_MAX = SLEET_TUPLE_BYTES_MAX / 2,
};

#define LIVE_IDLE_AFTER SLEET_SECONDS(10)
#define LIVE_FOLDS_KEPT SLEET_HOURS(24)

/* Looking for followed files takes about a fiftieth of the time, however many there are. */
#define LOOK_PAUSE_PER_FILE SLEET_MICROS(200)
#define LOOK_PAUSE_WHILE_BUSY SLEET_SECONDS(1)

typedef struct file_spout {
    input_list inputs;
    cursor *cursor;
    file_set set;
    input_file **waiting; /* a heap of those with more to read; the first has its turn */
    size_t waiting_count;
    uint64_t turn_bytes;
    whole_reader *whole;     /* NULL for one pass */
    input_progress progress; /* all zeros for a live input */
    bool stopped;

    /* For `follow`. */
    sleet_time look_at;
    sleet_time watermark;
    bool lacks_file;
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
    if (config->records && !config->format)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "CSV has no arrays for `records`; if %s is JSON, set `format`",
                          config->path);
    if (config->delimiter && !csv_can_delimit(config->delimiter))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the delimiter must be ASCII, and neither a quote nor a line end");
    if ((unsigned)config->header > SLEET_HEADER_NONE)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "header must be a sleet_header");
    if (config->record_bytes_max > RECORD_BYTES_MAX)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "record_bytes_max must be at most %d",
                          RECORD_BYTES_MAX);
    return SLEET_OK;
}

/* The spout declares no setting that can differ, so its positions outlast any change of the job. */
static sleet_status declare_spout(sleet_context *ctx) {
    const sleet_file_spout_config *config = sleet_config(ctx);
    SLEET_TRY(check_config(ctx, config));
    input_list inputs;
    SLEET_TRY(inputs_find(ctx, &inputs));
    SLEET_TRY(reader_check(ctx, &inputs.rules, inputs.kind != INPUT_FILES));
    SLEET_TRY(inputs_check(ctx, &inputs));
    SLEET_TRY(sleet_declare_files_read(ctx, &inputs.paths));
    if (inputs_need_metrics(&inputs)) SLEET_TRY(inputs_find_metrics(ctx, &inputs));
    SLEET_TRY(reader_declare(ctx, &inputs.rules,
                             (sleet_stream){.descending = config->descending,
                                            .live = inputs.kind != INPUT_FILES,
                                            .whole = takes_any_order(config, inputs.kind),
                                            .any_order = !config->lateness}));
    sleet_declare_agreed(ctx, SLEET_VALUES(sleet_text(config->path), sleet_i64(config->lateness),
                                           sleet_text(config->format ? config->format->name : ""),
                                           sleet_text(config->encoding ? config->encoding : "")));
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
    return a->rank != b->rank ? a->rank < b->rank : path_compare(a->path, b->path) < 0;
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

static void make_heap(file_spout *spout) {
    for (size_t i = spout->waiting_count / 2; i-- > 0;) sift_down(spout, i);
}

/* The first turn only finds the file's first time. Where there may be more archives than the cursor
 * keeps its place in, each turn of one unpacks it from the start. Its turns then double in length,
 * so that all of them together cost no more than reading it a few times. */
static uint64_t turn_end(const file_spout *spout, const input_file *file) {
    const cursor *c = spout->cursor;
    const uint64_t offset = c->buffer.position.offset;
    if (file->rank == SLEET_TIME_MIN) return 0;
    uint64_t length = spout->turn_bytes;
    if (c->content.unpacker && spout->set.count > CONTENT_UNPACKERS_MAX)
        while (length <= offset) length *= 2;
    return (offset / length + 1) * length;
}

/* The least watermark is that of the heap's root or of one of its two children. */
static sleet_time least_watermark(const file_spout *spout) {
    sleet_event_clock clock = spout->waiting[0]->source.clock;
    sleet_time least = clock.watermark;
    for (size_t child = 1; child <= 2 && child < spout->waiting_count; child++) {
        clock.watermark = SLEET_TIME_MIN;
        sleet_event_clock_observe(&clock, spout->waiting[child]->rank);
        if (clock.watermark < least) least = clock.watermark;
    }
    return least;
}

static void advance_watermark(sleet_context *ctx, file_spout *spout, sleet_time watermark) {
    if (watermark > spout->watermark) spout->watermark = watermark;
    sleet_watermark_advance(ctx, watermark);
}

/* Following. A log's files are read one after another, so only the oldest that has more waits for
 * a turn. A file that has been caught up with holds no watermark back. */

static bool has_more(const file_spout *spout, const input_file *file) {
    const cursor *c = spout->cursor;
    if (file->lost) return !file->ended && c->file == file && c->content.fd >= 0;
    return !file->caught_up && (file->head.size || file->fingerprint.size);
}

/* Puts the files that have more to read in the heap. Each first takes the spout's watermark, so its
 * next rows are late if that passed them while it was silent. */
static sleet_status queue_followed(file_spout *spout) {
    const file_set *set = &spout->set;
    input_file **waiting = realloc(spout->waiting, (set->count + 1) * sizeof *waiting);
    if (!waiting) return SLEET_ERR_MEMORY;
    spout->waiting = waiting;
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        input_file *file = set->files[i];
        if (!has_more(spout, file)) continue;
        if (count && str_equal(waiting[count - 1]->stem, file->stem)) continue;
        if (spout->watermark > file->source.clock.watermark)
            file->source.clock.watermark = spout->watermark;
        waiting[count++] = file;
    }
    spout->waiting_count = count;
    make_heap(spout);
    return SLEET_OK;
}

static sleet_status look_for_more(sleet_context *ctx, file_spout *spout) {
    const sleet_time now = sleet_monotonic_time(ctx);
    if (now < spout->look_at + (spout->waiting_count ? LOOK_PAUSE_WHILE_BUSY : 0)) return SLEET_OK;
    spout->waiting_count = 0;
    SLEET_TRY(file_set_update(&spout->set));
    spout->look_at = now + (int64_t)spout->set.present * LOOK_PAUSE_PER_FILE;

    /* A folder may well be empty, but one file that is named is meant to be there. */
    const path_pattern *pattern = &spout->inputs.pattern;
    const bool lacks_file = !spout->set.present && !pattern->glob;
    if (lacks_file && !spout->lacks_file) {
        sleet_log(ctx, SLEET_LOG_WARNING, "there is no %s; waiting for it", pattern->text);
        sleet_trouble_set(ctx, "there is no %s", pattern->text);
    }
    if (!lacks_file && spout->lacks_file) sleet_trouble_clear(ctx);
    spout->lacks_file = lacks_file;
    return queue_followed(spout);
}

/* The next file of the same log that has more, which goes on from this one; or NULL. */
static sleet_status find_successor(const file_spout *spout, const input_file *file,
                                   input_file **out) {
    const file_set *set = &spout->set;
    size_t at = 0;
    while (set->files[at] != file) at++;
    while (++at < set->count && str_equal(set->files[at]->stem, file->stem)) {
        input_file *next = set->files[at];
        if (next->fingerprint.size == 0 && file->line)
            SLEET_TRY(input_file_inherit(next, file, spout->inputs.columns->count));
        if (!*out && has_more(spout, next)) *out = next;
    }
    return SLEET_OK;
}

static sleet_status end_followed_turn(sleet_context *ctx, file_spout *spout, input_file *file) {
    input_file *next = NULL;
    file->caught_up |= file->ended;
    if (file->ended) SLEET_TRY(cursor_move(spout->cursor, NULL));
    if (file->caught_up && file->superseded) SLEET_TRY(find_successor(spout, file, &next));
    spout->waiting[0] = next ? next : spout->waiting[--spout->waiting_count];
    if (spout->waiting_count) return SLEET_OK;
    for (size_t i = 0; i < spout->set.count; i++)
        advance_watermark(ctx, spout, spout->set.files[i]->source.clock.watermark);
    return SLEET_AGAIN;
}

/* Reading */

static sleet_status take_turn(sleet_context *ctx, file_spout *spout) {
    cursor *c = spout->cursor;
    input_file *file = spout->waiting[0];
    if (c->file != file) SLEET_TRY(cursor_move(c, file));
    if (!file->sniffed) return cursor_sniff(c);

    const uint64_t until = turn_end(spout, file);
    const sleet_status status = cursor_read(c, until);
    const bool follows = c->kind == INPUT_FOLLOWED;
    if (status != SLEET_OK && status != SLEET_END && !(follows && status == SLEET_AGAIN))
        return status;
    if (spout->progress.read_bytes) {
        progress_note(&spout->progress, file, c);
        progress_share(ctx, &spout->progress);
    }

    file->ended = status == SLEET_END;
    if (status == SLEET_OK && c->buffer.position.offset >= until) file->rank = file->source.newest;
    if (status != SLEET_OK && follows) SLEET_TRY(end_followed_turn(ctx, spout, file));
    if (status != SLEET_OK && !follows) spout->waiting[0] = spout->waiting[--spout->waiting_count];
    sift_down(spout, 0);
    if (spout->waiting_count) advance_watermark(ctx, spout, least_watermark(spout));
    return SLEET_OK;
}

static sleet_status read_next(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    if (spout->stopped) return SLEET_END;
    if (spout->whole) return whole_step(spout->whole);
    const bool follows = spout->inputs.kind == INPUT_FOLLOWED;
    if (follows) SLEET_TRY(look_for_more(ctx, spout));
    if (spout->waiting_count == 0) return follows ? SLEET_AGAIN : SLEET_END;
    return take_turn(ctx, spout);
}

/* The task */

static sleet_status open_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    const input_list *inputs = &spout->inputs;
    SLEET_TRY(inputs_recall(ctx, &spout->inputs));
    SLEET_TRY(cursor_new(ctx, inputs->kind, &spout->cursor));
    spout->set = (file_set){.inputs = inputs, .cursor = spout->cursor};
    spout->watermark = SLEET_TIME_MIN;
    sleet_record_reader *reader;
    SLEET_TRY(sleet_record_reader_new(ctx, &inputs->rules, spout->cursor->config->format, &reader));
    return cursor_take_reader(spout->cursor, inputs, reader);
}

/* A pipe keeps its place in the journal under any name. */
static sleet_status find_files(file_spout *spout) {
    const char *path = spout->inputs.pattern.text;
    if (spout->inputs.kind != INPUT_PIPE) return file_set_update(&spout->set);
    if (spout->set.count) return input_file_rename(spout->set.files[0], path, path);
    return file_set_add(&spout->set, path, path, &(input_file *){NULL});
}

/* Once a job has finished its bolts begin anew, and nothing that is added to its files is late. */
static void forget_watermarks(const file_set *set) {
    for (size_t i = 0; i < set->count; i++) set->files[i]->source.clock.watermark = SLEET_TIME_MIN;
}

/* A file that had ended waits with the rest, since it may have grown. */
static sleet_status queue_all(file_spout *spout) {
    const file_set *set = &spout->set;
    spout->waiting = calloc(set->count + 1, sizeof *spout->waiting);
    if (!spout->waiting) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < set->count; i++) spout->waiting[spout->waiting_count++] = set->files[i];
    make_heap(spout);
    return SLEET_OK;
}

static void size_turns(file_spout *spout) {
    cursor *c = spout->cursor;
    const size_t share = ROUND_BYTES / (spout->set.present ? spout->set.present : 1);
    spout->turn_bytes = share > TURN_BYTES_MIN ? share : TURN_BYTES_MIN;
    if (spout->turn_bytes + TURN_OVERRUN_BYTES < c->block_bytes)
        c->block_bytes = (size_t)spout->turn_bytes + TURN_OVERRUN_BYTES;
}

static sleet_status start_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    const file_set *set = &spout->set;
    cursor *c = spout->cursor;
    spout->stopped = sleet_is_draining(ctx) && c->kind != INPUT_PIPE;
    if (spout->stopped) return SLEET_OK;

    bool had_finished = true;
    for (size_t i = 0; i < set->count; i++) had_finished &= set->files[i]->ended;
    if (had_finished && takes_any_order(c->config, c->kind)) forget_watermarks(set);
    SLEET_TRY(find_files(spout));
    SLEET_TRY(saved_settle(set));
    if (c->kind == INPUT_FILES)
        SLEET_TRY(progress_open(ctx, set->files, set->count, &spout->progress));
    if (takes_any_order(c->config, c->kind))
        return whole_new(c, set->files, set->count, &spout->progress, &spout->whole);

    size_turns(spout);
    if (c->kind == INPUT_FOLLOWED) return SLEET_OK;
    SLEET_TRY(queue_all(spout));
    if (c->kind == INPUT_FILES) return SLEET_OK;
    SLEET_TRY(cursor_move(c, set->files[0]));
    return pipe_open(c);
}

/* What was taken from a pipe cannot be read again, so its journal is read to the end. */
static void drain_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    cursor *c = spout->cursor;
    c->buffer.text.cut = true;
    if (c->journal)
        sleet_journal_stop(c->journal);
    else
        spout->stopped = true;
}

static sleet_status replay_line(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    file_spout *spout = sleet_state(ctx);
    if (!spout->cursor) {
        SLEET_TRY(open_spout(ctx));
        SLEET_TRY(find_files(spout));
    }
    input_file *file = NULL;
    for (size_t i = 0; i < spout->set.count; i++)
        if (strcmp(spout->set.files[i]->source.name, rejects->source) == 0)
            file = spout->set.files[i];
    /* A line that needs no header is read though its file is gone, with what its name gave. */
    const sleet_file_spout_config *config = sleet_config(ctx);
    if (!file && config->format) {
        SLEET_TRY(file_set_add(&spout->set, rejects->source, rejects->source, &file));
        file->sniffed = true;
    }
    if (file && !file->sniffed) SLEET_TRY(cursor_move(spout->cursor, file));
    while (file && !file->sniffed) SLEET_TRY(cursor_sniff(spout->cursor));
    return cursor_replay(spout->cursor, file, rejects, count);
}

static void close_spout(sleet_context *ctx) {
    file_spout *spout = sleet_state(ctx);
    whole_free(spout->whole);
    cursor_free(spout->cursor);
    file_set_release(&spout->set);
    free(spout->waiting);
}

/* Checkpoints */

static sleet_status save_spout(sleet_context *ctx) {
    const file_spout *spout = sleet_state(ctx);
    cursor *c = spout->cursor;
    cursor_note(c);
    if (spout->whole) whole_note(spout->whole);
    for (size_t i = 0; i < spout->set.count && c->kind != INPUT_FILES; i++) {
        record_source *source = &spout->set.files[i]->source;
        if (!c->config->descending)
            folds_forget_before(&source->folds, sleet_time_sub(source->newest, LIVE_FOLDS_KEPT));
    }
    if (c->journal && c->file) sleet_journal_keep(c->journal, c->file->position.mark.place);
    return saved_write(&spout->set);
}

static sleet_status restore_spout(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    file_spout *spout = sleet_state(ctx);
    return saved_read(&spout->set, record);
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
