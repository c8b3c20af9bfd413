/* The Window bolt as an operator: its keyed state, and its table of callbacks. */
#include "task.h"

static void release_block(sleet_context *ctx, void *block) {
    window_task *self = sleet_state(ctx);
    if (!window_is_chunk(&self->store, block)) window_series_release(&self->store, block);
}

static void init_history(sleet_context *ctx, void *block) {
    const window_task *self = sleet_state(ctx);
    if (!window_is_chunk(&self->store, block)) history_init(&self->store, block);
}

static sleet_status save_block(sleet_context *ctx, void *block) {
    const window_task *self = sleet_state(ctx);
    return window_save_block(ctx, &self->store, block, self->record);
}

static uint32_t group_of_block(sleet_context *ctx, const void *block) {
    const window_store *store = &((const window_task *)sleet_state(ctx))->store;
    if (!window_is_chunk(store, block)) return SLEET_KEY_GROUPS;
    return sleet_keyed_group(store->keyed, ((const window_chunk *)block)->owner);
}

static sleet_status window_open(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    SLEET_TRY(window_plan_make(ctx, &store->plan));
    store->pane_size = sizeof(window_pane) + plan->aggregate_count * sizeof(partial);
    store->closed = INT64_MIN;
    store->newest = self->reached = SLEET_TIME_MIN;
    self->columns =
        sleet_arena_alloc(sleet_context_arena(ctx), plan->aggregate_count, sizeof *self->columns);
    self->record =
        sleet_arena_alloc(sleet_context_arena(ctx), window_record_room(plan), sizeof *self->record);
    if (!self->columns || !self->record) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &self->state_bytes));
    SLEET_TRY(window_output_open(ctx, &self->output, plan));
    const sleet_keyed_config keyed = {
        .key = plan->key,
        .block_size = window_has_history(plan) ? sizeof(window_history) : sizeof(window_series),
        .bytes_max = plan->bytes_max,
        .timers = plan->by_count                      ? 0
                  : plan->by_gap && !plan->key_clocks ? 2
                                                      : 1,
        .wall_timer = plan->waits,
        .key_clocks = plan->key_clocks,
        .lateness = plan->lateness,
        .init = window_has_history(plan) ? init_history : NULL,
        .release = release_block,
        .save = save_block,
        .group = group_of_block,
    };
    return sleet_keyed_open(ctx, &keyed, &store->keyed);
}

static void window_close(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    window_output_release(&self->output);
}

/* Checkpoints */

static sleet_status save(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    SLEET_TRY(chunks_update(&self->store, self->record));
    return window_save(ctx, &self->store);
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    window_task *self = sleet_state(ctx);
    (void)key_group;
    const sleet_status status = window_restore(&self->restorer, &self->store, record);
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status, "a window in the checkpoint is damaged");
}

const sleet_operator sleet_window_operator = {
    .name = "window",
    .config_size = sizeof(sleet_window_config),
    .keep_config = window_keep_config,
    .declare = window_declare,
    .state_size = sizeof(window_task),
    .open = window_open,
    .close = window_close,
    .process_columns = window_process_columns,
    .watermark = window_watermark,
    .idle = window_idle,
    .timer = window_timer,
    .end = window_end,
    .save = save,
    .restore = restore,
};
