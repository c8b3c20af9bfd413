/* The keyed bolt: when each tuple reaches the function, and when timers fire. */
#include "keyed_bolt.h"

#define DEFAULT_BYTES_MAX ((size_t)256 << 20)

static void init_key(sleet_context *ctx, void *block) {
    const keyed_task *self = sleet_state(ctx);
    key_timers_clear(self, block);
    if (self->expires) *last_seen_at(self, block) = sleet_keyed_now(self->keyed);
}

static sleet_status open_state(sleet_context *ctx, keyed_task *self) {
    const sleet_keyed_bolt_config *config = self->config;
    const size_t align = _Alignof(key_timers);
    self->head_offset = (config->state_size + align - 1) / align * align;
    self->last_seen_offset =
        self->head_offset + sizeof(key_head) + (self->has_timers ? sizeof(key_timers) : 0);
    self->bytes_max = config->state_bytes_max ? config->state_bytes_max : DEFAULT_BYTES_MAX;
    const sleet_keyed_config state = {
        .key = config->key,
        .block_size = self->last_seen_offset + (self->expires ? sizeof(sleet_time) : 0),
        .bytes_max = self->bytes_max,
        .timers = config->event_timer ? 1 : 0,
        .wall_timer = config->wall_timer || self->key_clocks || self->expires,
        .init = init_key,
        .save = keyed_save_key,
    };
    SLEET_TRY(sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &self->state_bytes));
    return sleet_keyed_open(ctx, &state, &self->keyed);
}

static sleet_status keyed_bolt_open(sleet_context *ctx) {
    const sleet_keyed_bolt_config *config = sleet_config(ctx);
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    sleet_arena *arena = sleet_context_arena(ctx);
    keyed_task *self = sleet_state(ctx);
    self->config = config;
    self->has_timers = config->event_timer || config->wall_timer;
    self->expires = config->expire_after && config->expire_after != SLEET_FOREVER;
    self->reorders = keyed_bolt_reorders(ctx);
    self->probed = self->reorders && sleet_probe_take_over(ctx);
    self->key_clocks = config->event_timer && !self->reorders;
    self->reached = SLEET_TIME_MIN;
    self->waiting = (reorder_buffer){.width = input->fields->count,
                                     .time_at = input->time_field,
                                     .descending = input->descending};
    self->emitted =
        sleet_arena_alloc(arena, sleet_output_schema(ctx, 0)->fields->count, sizeof(sleet_value));
    self->origins = sleet_arena_alloc(arena, sleet_input_count(ctx), sizeof *self->origins);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < sleet_input_count(ctx); i++)
        self->origins[i] = (sleet_origin){.schema = sleet_input_schema(ctx, i), .input = i};

    self->runner.function = config->process;
    self->runner.passes_none = config->emits != NULL;
    self->runner.call.keyed = self;
    SLEET_TRY(runner_open(ctx, &self->runner, config->reads, config->writes, config->config));
    SLEET_TRY(keyed_saved_open(ctx, self));
    return open_state(ctx, self);
}

static void keyed_bolt_close(sleet_context *ctx) {
    keyed_task *self = sleet_state(ctx);
    call_release(&self->runner.call);
    reorder_release(&self->waiting);
    sleet_batch_release(&self->released.batch);
    sleet_buffer_release(&self->forgotten_keys);
}

/* Ends a callback that may have changed the state, and passes its status on. */
static sleet_status tidy(sleet_context *ctx, keyed_task *self, sleet_status status) {
    if (status != SLEET_OK && status != SLEET_AGAIN) return status;
    keyed_remove_forgotten(self);
    sleet_keyed_account(self->keyed, (ptrdiff_t)(self->waiting.bytes - self->waiting_bytes));
    self->waiting_bytes = self->waiting.bytes;
    *self->state_bytes = (double)sleet_keyed_bytes(self->keyed);
    if (!sleet_keyed_is_over_limit(self->keyed)) return status;
    return sleet_fail(ctx, SLEET_ERR_LIMIT,
                      "%zu keys, and %zu tuples that wait for the watermark, exceed its "
                      "`state_bytes_max` of %zu bytes; raise that, or set `expire_after`",
                      sleet_keyed_count(self->keyed), self->waiting.count, self->bytes_max);
}

/* Tuples */

/* Calls the function for a row of the batch in hand, after any event timer that is before it. */
static sleet_status process_row(keyed_task *self, size_t row, void *block) {
    row_runner *runner = &self->runner;
    const sleet_time time = runner_time(runner, row);
    if (self->config->event_timer) SLEET_TRY(key_fire_through(self, block, time));
    set_current_key(self, block);
    self->late_by = runner->batch->late_by[row];
    SLEET_TRY(self->probed ? runner_probe(runner, row) : runner_call(runner, row));
    return self->key_clocks ? key_note_time(self, block, time) : SLEET_OK;
}

static sleet_status process_at_once(keyed_task *self, sleet_batch *in, void *const *blocks) {
    SLEET_TRY(runner_begin(&self->runner, in));
    if (self->config->event_timer || self->config->emits || !self->config->state_size) {
        for (size_t row = 0; row < in->count; row++) {
            sleet_keyed_prefetch(self->keyed, blocks, row, in->count);
            SLEET_TRY(process_row(self, row, blocks[row]));
        }
    } else {
        SLEET_TRY(runner_call_all(&self->runner, self->keyed, blocks));
    }
    return runner_finish(&self->runner);
}

static sleet_status process_released(keyed_task *self) {
    row_runner *runner = &self->runner;
    ordered_rows *rows = &self->released;
    SLEET_TRY(runner_begin(runner, &rows->batch));
    for (size_t row = 0; row < rows->batch.count; row++) {
        void *block = rows->blocks[row];
        head_of(self, block)->waiting--;
        sleet_keyed_mark_changed(self->keyed, block);
        runner->origin = &self->origins[rows->inputs[row]];
        SLEET_TRY(process_row(self, row, block));
    }
    return runner_finish(runner);
}

static sleet_status release_through(sleet_context *ctx, keyed_task *self, sleet_time through) {
    while (self->waiting.count && reorder_first_time(&self->waiting) <= through) {
        if (sleet_output_full(ctx)) return SLEET_AGAIN;
        SLEET_TRY(reorder_take(&self->waiting, through, &self->released));
        SLEET_TRY(process_released(self));
    }
    return SLEET_OK;
}

/* Processes the tuples up to this (mirrored) time, and then fires the event timers up to it. */
static sleet_status advance_to(sleet_context *ctx, keyed_task *self, sleet_time time) {
    if (time > self->reached) self->reached = time;
    SLEET_TRY(release_through(ctx, self, self->reached));
    return keyed_fire_event_timers(self, self->reached);
}

/* Time */

/* The event time that idle inputs are taken to have reached. Silence before a stall proves nothing,
 * so the count starts again after one. */
static sleet_time idle_time(const sleet_context *ctx, const keyed_task *self) {
    const sleet_duration idle_for = sleet_monotonic_time(ctx) - self->idle_since;
    const sleet_duration flowing_for = sleet_inputs_flowing_for(ctx);
    return sleet_time_add(self->idle_from, idle_for < flowing_for ? idle_for : flowing_for);
}

/* Processes what is due, and sets the task's timer for the rest. It is needed while the inputs are
 * idle, and after the output was too full to finish. */
static sleet_status catch_up(sleet_context *ctx, keyed_task *self) {
    const sleet_time now = self->idle ? idle_time(ctx, self) : self->reached;
    const sleet_status status = advance_to(ctx, self, now);
    if (status == SLEET_AGAIN) sleet_timer_set(ctx, 0);
    if (status != SLEET_OK || !self->idle) return status == SLEET_AGAIN ? SLEET_OK : status;

    sleet_time next = sleet_keyed_first_due(self->keyed, EVENT_TIMER);
    if (reorder_first_time(&self->waiting) < next) next = reorder_first_time(&self->waiting);
    if (next != SLEET_TIME_MAX) sleet_timer_set(ctx, sleet_time_sub(next, now));
    return SLEET_OK;
}

static sleet_status note_seen(const keyed_task *self, void *const *blocks, size_t count) {
    const sleet_time now = sleet_keyed_now(self->keyed);
    const sleet_time expiry = sleet_time_add(now, self->config->expire_after);
    for (size_t row = 0; row < count; row++) {
        *last_seen_at(self, blocks[row]) = now;
        SLEET_TRY(sleet_keyed_wake_by(self->keyed, blocks[row], SLEET_WALL_TIMER, expiry));
    }
    return SLEET_OK;
}

static sleet_status keyed_bolt_process_columns(sleet_context *ctx, sleet_batch *in) {
    keyed_task *self = sleet_state(ctx);
    void *blocks[SLEET_BATCH_ROWS_MAX];
    self->idle = false;
    SLEET_TRY(sleet_keyed_blocks(self->keyed, in, blocks));
    if (self->expires) SLEET_TRY(note_seen(self, blocks, in->count));
    if (!self->reorders) return tidy(ctx, self, process_at_once(self, in, blocks));

    for (size_t row = 0; row < in->count; row++) head_of(self, blocks[row])->waiting++;
    SLEET_TRY(reorder_add(&self->waiting, in, in->origin->input, blocks));
    return tidy(ctx, self, catch_up(ctx, self));
}

static sleet_status keyed_bolt_watermark(sleet_context *ctx, sleet_time watermark) {
    keyed_task *self = sleet_state(ctx);
    self->idle = false; /* the inputs are speaking, if only to other tasks */
    return self->reorders ? tidy(ctx, self, advance_to(ctx, self, watermark)) : SLEET_OK;
}

static sleet_status keyed_bolt_idle(sleet_context *ctx) {
    keyed_task *self = sleet_state(ctx);
    if (self->idle || !self->reorders) return SLEET_OK;
    self->idle = true;
    self->idle_from = sleet_watermark(ctx);
    self->idle_since = sleet_monotonic_time(ctx);
    return tidy(ctx, self, catch_up(ctx, self));
}

static sleet_status keyed_bolt_timer(sleet_context *ctx) {
    keyed_task *self = sleet_state(ctx);
    const sleet_status status = keyed_fire_wall_timers(self);
    if (status != SLEET_OK && status != SLEET_AGAIN) return status;
    return tidy(ctx, self, self->reorders ? catch_up(ctx, self) : SLEET_OK);
}

/* A job that drains into its state folder will go on, so the time of its timers has not come. */
static sleet_status keyed_bolt_end(sleet_context *ctx) {
    keyed_task *self = sleet_state(ctx);
    const bool goes_on = sleet_is_draining(ctx) && sleet_job_mode(ctx) == SLEET_CHECKPOINTED;
    sleet_status status = release_through(ctx, self, SLEET_TIME_MAX);
    if (status == SLEET_OK && !goes_on) status = keyed_fire_event_timers(self, SLEET_TIME_MAX);
    if (status == SLEET_OK && !sleet_is_draining(ctx)) keyed_remove_expired(self);
    return tidy(ctx, self, status);
}

const sleet_operator sleet_keyed_operator = {
    .name = "keyed",
    .config_size = sizeof(sleet_keyed_bolt_config),
    .keep_config = keyed_bolt_keep_config,
    .declare = keyed_bolt_declare,
    .state_size = sizeof(keyed_task),
    .open = keyed_bolt_open,
    .close = keyed_bolt_close,
    .process_columns = keyed_bolt_process_columns,
    .watermark = keyed_bolt_watermark,
    .idle = keyed_bolt_idle,
    .timer = keyed_bolt_timer,
    .end = keyed_bolt_end,
    .save = keyed_save_waiting,
    .restore = keyed_restore,
};
