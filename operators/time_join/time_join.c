/* TimeJoin's callbacks. join.h tells how the parts fit together. */
#include "join.h"

/* A key's block */

static void init_key(sleet_context *ctx, void *block) {
    const join_task *join = sleet_state(ctx);
    join_key *key = block;
    join_init_readings(join, key);
    if (!join->clock_offset) return;
    join_clock_of(join, key)->closed = join->closed;
    if (!join->tick) return;
    join_wait *wait = join_wait_of(join, key);
    wait->overdue = wait->doubted = wait->watermark_at_tick = SLEET_TIME_MIN;
    for (size_t i = 0; i < JOIN_WAIT_TICKS; i++) wait->reached[i] = SLEET_TIME_MIN;
}

/* The key is about to be forgotten, so readings that only a later row could use are unmatched. */
static bool key_is_busy(sleet_context *ctx, void *block) {
    join_task *join = sleet_state(ctx);
    if (join_is_busy(join, block)) return true;
    return join->plan.config.kind == SLEET_JOIN_ASOF &&
           join_asof_retire_all(join, block) != SLEET_OK;
}

static void release_key(sleet_context *ctx, void *block) {
    const join_task *join = sleet_state(ctx);
    join_key *key = block;
    join_release_readings(join, key);
    if (join->clock_offset) join_free_late(join, &join_clock_of(join, key)->late);
    if (!join->fill_offset) return;
    join_fill_state *state = join_fill_of(join, key);
    join_run_release(join->keyed, &state->waiting, join->plan.column_count);
    join_run_release(join->keyed, &state->late_rows, join->plan.column_count);
    for (size_t i = 0; i < join->plan.column_count; i++)
        join_cell_clear(join->keyed, &state->memories[i].cell);
}

/* Returns the size of a block. */
static size_t lay_out_keys(join_task *join) {
    const join_plan *plan = &join->plan;
    size_t size = join_readings_size(join);
    if (plan->config.key_clocks) {
        join->clock_offset = size;
        size += sizeof(join_clock);
    }
    if (join->tick) {
        join->wait_offset = size;
        size += sizeof(join_wait);
    }
    if (plan->fills_any || plan->config.kind == SLEET_JOIN_ASOF) {
        join->fill_offset = size;
        size += sizeof(join_fill_state) + plan->column_count * sizeof(join_memory);
    }
    return size;
}

/* Lifetime */

static sleet_status open_keys(join_task *join) {
    const sleet_time_join_config *config = &join->plan.config;
    if (config->max_wait != SLEET_FOREVER)
        join->tick = join_later(config->max_wait / JOIN_WAIT_TICKS, SLEET_MILLIS(1));
    const size_t block_size = lay_out_keys(join);
    const sleet_keyed_config keys = {
        .key = config->key,
        .block_size = block_size,
        .bytes_max = config->state_bytes_max,
        .timers = join->fill_offset && !config->key_clocks ? JOIN_TIMER_COUNT : 1,
        .wall_timer = join->tick != 0,
        .key_clocks = config->key_clocks,
        .lateness = config->lateness,
        .expire_after = config->forget_after ? config->forget_after : SLEET_NO_TIME,
        .is_busy = key_is_busy,
        .init = init_key,
        .release = release_key,
        .save = join_save_key,
    };
    return sleet_keyed_open(join->ctx, &keys, &join->keyed);
}

static sleet_status join_open(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    join->ctx = ctx;
    join->closed = join->newest = SLEET_TIME_MIN;
    join->now = SLEET_TIME_MAX;
    join->is_live = sleet_inputs_live(ctx);
    SLEET_TRY(join_plan_make(ctx, &join->plan));
    const size_t columns = join->plan.column_count;
    sleet_arena *arena = sleet_context_arena(ctx);
    join->row = sleet_arena_alloc(arena, 1, join_entry_size(columns));
    join->spare = sleet_arena_alloc(arena, 1, join_entry_size(columns));
    join->no_reading = sleet_arena_alloc(arena, 1, join_entry_size(columns));
    join->values =
        sleet_arena_alloc(arena, join_record_values_max(&join->plan), sizeof *join->values);
    join->parked = sleet_arena_alloc(arena, columns, sizeof *join->parked);
    join->covered = sleet_arena_alloc(arena, columns, sizeof *join->covered);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    join->no_reading->time = SLEET_TIME_MAX;
    SLEET_TRY(open_keys(join));
    SLEET_TRY(sleet_counter(ctx, "used", &join->used));
    SLEET_TRY(sleet_counter(ctx, "late_rows", &join->late_rows));
    SLEET_TRY(sleet_counter(ctx, "forgotten_early", &join->forgotten_early));
    SLEET_TRY(sleet_gauge(ctx, "late_by_seconds", SLEET_GAUGE_MAX, &join->late_by_seconds));
    return sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &join->state_bytes);
}

static void join_close(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    for (size_t i = 0; join->keyed && i < join->plan.column_count; i++) { /* left by an error */
        join_cell_clear(join->keyed, &join->row->cells[i]);
        join_cell_clear(join->keyed, &join->parked[i].cell);
    }
    sleet_batch_release(&join->out);
    sleet_buffer_release(&join->deferred);
}

/* Moving rows on */

static void read_wall_clock(join_task *join) {
    if (join->is_live && !join->plan.descending) join->now = sleet_wall_time(join->ctx);
}

/* For the callbacks that can be resumed. */
static sleet_status run(join_task *join) {
    const join_plan *plan = &join->plan;
    read_wall_clock(join);
    SLEET_TRY(join_run_due(join));
    sleet_time earliest = SLEET_TIME_MIN;
    if (!plan->config.key_clocks) SLEET_TRY(join_earliest_to_come(join, &earliest));

    /* Where key clocks are only the default, bolts further down may still go by watermarks. The
     * inputs' are passed on, held back by about the time for which rows wait. */
    if (plan->config.key_clocks && !plan->states_key_clocks)
        earliest = sleet_time_sub(sleet_watermark(join->ctx),
                                  sleet_time_add(plan->horizon, 2 * join->tick));
    sleet_watermark_limit(join->ctx, earliest);
    return join_keep_to_limit(join);
}

/* For those that cannot: a wake goes on where this stops. */
static sleet_status run_or_wake(sleet_context *ctx) {
    const sleet_status status = run(sleet_state(ctx));
    if (status != SLEET_AGAIN) return status;
    sleet_wake(ctx);
    return join_keep_to_limit(sleet_state(ctx));
}

/* Callbacks */

static sleet_status join_start(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    sleet_watermark_limit(ctx, SLEET_TIME_MIN);
    SLEET_TRY(join_finish_restoring(join));
    SLEET_TRY(sleet_emit_columns(ctx, &join->out));
    SLEET_TRY(join_arm_all(join));
    if (sleet_keyed_count(join->keyed)) sleet_wake(ctx);
    return join_keep_to_limit(join);
}

static sleet_status join_process(sleet_context *ctx, sleet_batch *in) {
    SLEET_TRY(join_take_batch(sleet_state(ctx), in));
    return run_or_wake(ctx);
}

static sleet_status join_watermark(sleet_context *ctx, sleet_time watermark) {
    join_task *join = sleet_state(ctx);
    if (!join->plan.config.key_clocks) join->closed = join_later(join->closed, watermark);
    return run(join);
}

/* Like a watermark, a flush closes no time that is still to come by the wall clock, so that one
 * fast clock makes no other key late. */
static sleet_status join_flush_rows(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    if (!join->flushing) {
        join->flushing = true;
        read_wall_clock(join);
        const sleet_time through = join_earlier(join->newest, join->now);
        if (sleet_keyed_count(join->keyed) && !join->plan.config.key_clocks)
            join->closed = join_later(join->closed, sleet_time_add(through, 1));
        SLEET_TRY(join_arm_all(join));
    }
    SLEET_TRY(run(join));
    join->flushing = false;
    return join_arm_all(join);
}

/* A job whose files have all been read may be run again for new ones, which can be of any time. */
static void reopen(join_task *join, join_key *key) {
    sleet_keyed_mark_changed(join->keyed, key);
    join_clock_of(join, key)->closed = SLEET_TIME_MIN;
    for (size_t i = 0; i < join->plan.input_count; i++)
        sleet_keyed_watermarks(join->keyed, key)[i] = SLEET_TIME_MIN;
}

static sleet_status join_end(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    SLEET_TRY(join_flush_rows(ctx));
    const bool reopens = !join->is_live && !sleet_is_draining(ctx);
    join->flushing = true;
    size_t cursor = 0;
    for (join_key *key; (key = sleet_keyed_next(join->keyed, &cursor));) {
        if (join_late_of(join, key)) {
            sleet_keyed_mark_changed(join->keyed, key);
            SLEET_TRY(join_write_late(join, key, &join_clock_of(join, key)->late));
        }
        if (join->plan.config.kind == SLEET_JOIN_ASOF)
            SLEET_TRY(join_asof_retire_unused(join, key));
        if (reopens && join->clock_offset) reopen(join, key);
    }
    join->flushing = false;
    if (reopens) join->closed = SLEET_TIME_MIN;
    return sleet_emit_columns(ctx, &join->out);
}

/* Sorting can set readings aside, which `save` may not. */
static sleet_status join_sort_all(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    size_t cursor = 0;
    for (join_key *key; join->has_unsorted && (key = sleet_keyed_next(join->keyed, &cursor));) {
        join_readings *late = join_late_of(join, key);
        SLEET_TRY(join_sort_runs(join, key, key));
        if (late) SLEET_TRY(join_sort_runs(join, key, late));
    }
    join->has_unsorted = false;
    return SLEET_OK;
}

static sleet_status join_input_end(sleet_context *ctx, size_t input) {
    (void)input;
    join_task *join = sleet_state(ctx);
    if (!join->plan.config.key_clocks) return SLEET_OK;
    SLEET_TRY(join_arm_all(join));
    return run_or_wake(ctx);
}

static sleet_status join_timer(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    if (join->tick) SLEET_TRY(join_count_ticks(join));
    return run_or_wake(ctx);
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
    .process_columns = join_process,
    .watermark = join_watermark,
    .idle = join_flush_rows,
    .input_end = join_input_end,
    .end = join_end,
    .flush = join_sort_all,
    .timer = join_timer,
    .wake = run_or_wake,
    .save = join_save,
    .restore = join_restore,
};
