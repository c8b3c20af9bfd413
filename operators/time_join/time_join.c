/* TimeJoin's callbacks. join.h tells how the parts fit together. */
#include "tracks.h"

/* Lifetime */

static sleet_status allocate_scratch(join_task *join) {
    const join_plan *plan = &join->plan;
    sleet_arena *arena = sleet_context_arena(join->ctx);
    size_t widest = 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        const size_t width = sleet_input_schema(join->ctx, i)->fields->count;
        if (width > widest) widest = width;
    }
    const size_t record = 2 * (JOIN_RECORD_HEAD + plan->key_count + plan->column_count);
    join->inputs = sleet_arena_alloc(arena, plan->input_count, sizeof *join->inputs);
    join->key = sleet_arena_alloc(arena, plan->key_count, sizeof *join->key);
    join->tuple = sleet_arena_alloc(arena, widest, sizeof *join->tuple);
    join->record = sleet_arena_alloc(arena, record, sizeof *join->record);
    join->rows = sleet_arena_alloc(arena, JOIN_STRIDE * plan->fields.count, sizeof *join->rows);
    join->sources = sleet_arena_alloc(arena, plan->input_count, sizeof *join->sources);
    join->covered = sleet_arena_alloc(arena, plan->column_count, sizeof *join->covered);
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status join_open(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    join->ctx = ctx;
    join->closed = SLEET_TIME_MIN;
    SLEET_TRY(join_plan_make(ctx, &join->plan));
    SLEET_TRY(allocate_scratch(join));
    for (size_t i = 0; i < join->plan.input_count; i++) {
        const sleet_fields *partition = sleet_input_partition(ctx, i);
        join->inputs[i].grouped = partition != NULL;
        join->inputs[i].whole_key =
            partition && sleet_fields_equal(partition, join->plan.config.key);
    }
    join_slots_init(&join->slots, &join->plan);
    SLEET_TRY(join_agenda_init(&join->agenda));
    SLEET_TRY(join_tracks_init(join));
    SLEET_TRY(sleet_counter(ctx, "used", &join->used));
    SLEET_TRY(sleet_counter(ctx, "late_after_wait", &join->late_after_wait));
    SLEET_TRY(sleet_gauge(ctx, "late_by_seconds", SLEET_GAUGE_MAX, &join->late_by_seconds));
    return sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &join->state_bytes);
}

static void join_close(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    join_tracks_release(join);
    join_agenda_release(&join->agenda);
    join_index_release(&join->pending);
    join_slots_release(&join->slots);
}

/* The state limit */

static const char *advice(const join_task *join) {
    if (join->plan.config.key_clocks)
        return "with key clocks, rows also wait for a series that lacks their key, and keys are "
               "kept; max_wait and forget_after end that";
    if (join->plan.config.fills.count)
        return "fill keeps keys and rows for max_gap, and readings wait out the spouts' lateness "
               "and a silent input's idle_after";
    return "readings wait out the spouts' lateness, and a silent input's idle_after";
}

static sleet_status measure_state(join_task *join) {
    const size_t bytes = join_pool_bytes(&join->slots.pool) + join->slots.spill_bytes +
                         join_index_bytes(&join->pending) + join_agenda_bytes(&join->agenda) +
                         sleet_table_bytes(join->tracks) + join->due.heap.capacity +
                         join->oldest.heap.capacity + join->clock_bytes;
    *join->state_bytes = (double)bytes;
    if (bytes <= join->plan.config.state_bytes_max) return SLEET_OK;
    return sleet_fail(join->ctx, SLEET_ERR_LIMIT,
                      "its state has outgrown state_bytes_max (%zu bytes); raise that, or hold "
                      "less: %s",
                      join->plan.config.state_bytes_max, advice(join));
}

/* Moving rows on */

static void leave_pending(join_task *join, const join_id *ids, size_t count) {
    uint32_t hashes[JOIN_STRIDE];
    for (size_t i = 0; i < count; i++) join_slot_prefetch(&join->slots, ids[i]);
    for (size_t i = 0; i < count; i++) {
        const join_slot *slot = join_slot_at(&join->slots, ids[i]);
        hashes[i] = join_pending_hash(slot->hash, slot->time);
        if (join->plan.tracks_keys) sleet_table_prefetch(join->tracks, join_track_hash(slot->hash));
    }
    for (size_t i = 0; i < count; i++) join_index_prefetch(&join->pending, hashes[i]);
    for (size_t i = 0; i < count; i++) join_index_remove(&join->pending, hashes[i], ids[i]);
}

/* Releases the slots that the watermark has passed, or in a flush all. */
static sleet_status release(join_task *join) {
    if (join->closed == SLEET_TIME_MIN && !join->flushing) return SLEET_OK;
    const sleet_time through = join->flushing ? SLEET_TIME_MAX : join->closed - 1;
    const bool tracks_keys = join->plan.tracks_keys;
    while (tracks_keys || !sleet_output_full(join->ctx)) {
        join_id ids[JOIN_STRIDE];
        const size_t count = join_agenda_take(&join->agenda, through, ids, JOIN_STRIDE);
        if (!count) return SLEET_OK;
        leave_pending(join, ids, count);
        const sleet_time last = join_slot_at(&join->slots, ids[count - 1])->time;
        if (last >= join->closed) join->closed = sleet_time_add(last, 1);
        if (tracks_keys)
            for (size_t i = 0; i < count; i++) SLEET_TRY(join_tracks_accept(join, ids[i]));
        else
            SLEET_TRY(join_rows_finish(join, ids, count));
    }
    return SLEET_AGAIN;
}

/* Once all that is due has left, no row to come is earlier than this. */
static sleet_time earliest_to_come(const join_task *join) {
    const sleet_time open = sleet_time_sub(join->closed, join->plan.config.tolerance);
    const join_ring *oldest = join_alarms_first(&join->oldest);
    return oldest && oldest->time < open ? oldest->time : open;
}

static sleet_status run_stream_clock(join_task *join) {
    SLEET_TRY(release(join));
    if (!join->plan.tracks_keys) return SLEET_OK;
    SLEET_TRY(measure_state(join));
    SLEET_TRY(join_tracks_run(join));
    sleet_watermark_limit(join->ctx, earliest_to_come(join));
    return SLEET_OK;
}

/* The callbacks that move key clocks cannot be resumed, so a wake goes on where this stops. */
static sleet_status run_key_clocks(join_task *join) {
    const sleet_status status = join_tracks_run(join);
    if (sleet_output_full(join->ctx)) join->ticker.blocked = true;
    if (status != SLEET_AGAIN) return status;
    sleet_wake(join->ctx);
    return SLEET_OK;
}

/* After a change that bears on every key. */
static sleet_status review_tracks(join_task *join) {
    for (join_track *track = NULL; (track = sleet_table_next(join->tracks, track));)
        SLEET_TRY(track->clock ? join_clock_advance(join, track) : join_track_arm(join, track));
    return SLEET_OK;
}

static sleet_status set_flushing(join_task *join, bool flushing) {
    if (join->flushing == flushing) return SLEET_OK;
    join->flushing = flushing;
    return join->plan.config.key_clocks ? review_tracks(join) : SLEET_OK;
}

/* Callbacks */

static sleet_status join_start(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    if (join->plan.tracks_keys) sleet_watermark_limit(ctx, SLEET_TIME_MIN);
    SLEET_TRY(review_tracks(join));
    if (join->plan.config.key_clocks && join_alarms_first(&join->due)) sleet_wake(ctx);
    join_ticker_start(join);
    return measure_state(join);
}

static sleet_status join_process(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    join_task *join = sleet_state(ctx);
    SLEET_TRY(set_flushing(join, false));
    SLEET_TRY(join_ticker_catch_up(join));
    for (size_t done = 0; done < count; done += JOIN_STRIDE) {
        const size_t stride = count - done < JOIN_STRIDE ? count - done : JOIN_STRIDE;
        if (join->plan.config.key_clocks) {
            SLEET_TRY(join_take_by_key_clocks(join, in + done, stride));
            SLEET_TRY(run_key_clocks(join));
        } else {
            SLEET_TRY(join_take_stride(join, in + done, stride));
        }
    }
    return measure_state(join);
}

static sleet_status join_watermark(sleet_context *ctx, sleet_time watermark) {
    join_task *join = sleet_state(ctx);
    if (join->plan.config.key_clocks) return SLEET_OK;
    join->flushing = false;
    if (watermark > join->closed) join->closed = watermark;
    return run_stream_clock(join);
}

static sleet_status join_flush_rows(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    SLEET_TRY(set_flushing(join, true));
    SLEET_TRY(join->plan.config.key_clocks ? join_tracks_run(join) : run_stream_clock(join));
    join->flushing = false;
    return SLEET_OK;
}

static sleet_status join_input_end(sleet_context *ctx, size_t input) {
    join_task *join = sleet_state(ctx);
    join->inputs[input].ended = true;
    if (!join->plan.config.key_clocks) return SLEET_OK;
    SLEET_TRY(review_tracks(join));
    return run_key_clocks(join);
}

static sleet_status join_wake(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    return join->plan.config.key_clocks ? run_key_clocks(join) : SLEET_OK;
}

static sleet_status join_timer(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    if (!join->ticker.period) return SLEET_OK;
    SLEET_TRY(join_ticker_catch_up(join));
    join_ticker_set_timer(join);
    SLEET_TRY(run_key_clocks(join));
    return measure_state(join);
}

const sleet_operator sleet_time_join_operator = {
    .name = "time_join",
    .config_size = sizeof(sleet_time_join_config),
    .keep_config = join_keep_config,
    .declare = join_declare,
    .state_size = sizeof(join_task),
    .open = join_open,
    .start = join_start,
    .close = join_close,
    .process_batch = join_process,
    .watermark = join_watermark,
    .idle = join_flush_rows,
    .input_end = join_input_end,
    .end = join_flush_rows,
    .timer = join_timer,
    .wake = join_wake,
    .save = join_save,
    .restore = join_restore,
};
