/* The Window bolt: which pane takes a tuple, and when windows close. */
#include "saved.h"

#include <stdio.h>

/* The (mirrored) times of one pane. Most tuples fall in the same pane as the one before. */
typedef struct pane_span {
    sleet_time start, end;
    int64_t number, first_window;
} pane_span;

typedef struct window_task {
    window_store store;
    window_output output;
    window_restorer restorer;
    pane_span span;        /* of the last tuple */
    sleet_column *columns; /* of the input, for each aggregate; all zeros to count tuples */
    sleet_time reached;    /* the (mirrored) time up to which all keys' windows have closed */
    double *state_bytes;
    sleet_value *record; /* room for one of a checkpoint */
    size_t end_cursor;   /* of the series that the end of input has written out */

    /* While all inputs are idle, event time is taken to go on from `idle_from` with the clock. */
    bool idle;
    sleet_time idle_from, idle_since;
} window_task;

static void release_block(sleet_context *ctx, void *block) {
    window_task *self = sleet_state(ctx);
    if (!window_is_shelf(&self->store, block)) window_series_release(&self->store, block);
}

static void init_history(sleet_context *ctx, void *block) {
    const window_task *self = sleet_state(ctx);
    if (!window_is_shelf(&self->store, block)) history_init(&self->store, block);
}

static sleet_status save_block(sleet_context *ctx, void *block) {
    const window_task *self = sleet_state(ctx);
    return window_save_block(ctx, &self->store, block, self->record);
}

static uint32_t group_of_block(sleet_context *ctx, const void *block) {
    const window_store *store = &((const window_task *)sleet_state(ctx))->store;
    if (!window_is_shelf(store, block)) return SLEET_KEY_GROUPS;
    return sleet_keyed_group(store->keyed, ((const window_shelf *)block)->owner);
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

/* Ends a callback that may have changed the state or added rows. */
static sleet_status publish(sleet_context *ctx, window_task *self) {
    *self->state_bytes = (double)sleet_keyed_bytes(self->store.keyed);
    return window_output_flush(ctx, &self->output);
}

/* Closing windows */

/* Without a history: adds the window's row, unless the end of an earlier run has written it. */
static sleet_status write_window(sleet_context *ctx, window_task *self, const window_series *series,
                                 int64_t window) {
    const window_store *store = &self->store;
    const window_panes panes = window_panes_in(store, series, window);
    for (size_t i = panes.first; i < panes.end; i++)
        if (!window_pane_of(store, series, i)->is_written)
            return window_output_add(ctx, &self->output, store, series, window);
    return SLEET_OK;
}

static sleet_status close_due(sleet_context *ctx, window_task *self, window_series *series) {
    SLEET_TRY(write_window(ctx, self, series, series->due));
    return window_series_advance(&self->store, series);
}

static int64_t last_closed_at(const window_plan *plan, sleet_time time) {
    return sleet_time_sub(window_pane_at(plan, time), 1);
}

/* Closes the windows that end at or before this (mirrored) time. */
static sleet_status close_until(sleet_context *ctx, window_task *self, sleet_time time) {
    window_store *store = &self->store;
    const int64_t last = last_closed_at(&store->plan, time);
    if (time > self->reached) self->reached = time;
    while (!sleet_output_full(ctx)) {
        window_series *series = sleet_keyed_take_due(store->keyed, WINDOW_DUE_TIMER, last);
        if (!series) break;
        if (window_has_history(&store->plan)) {
            SLEET_TRY(history_report(ctx, &self->output, store, (window_history *)series, last));
            continue;
        }
        const int64_t first = window_pane_count(series)
                                  ? window_first_of(&store->plan, window_pane_of(store, series, 0))
                                  : INT64_MIN;
        if (first > series->due) { /* a session has grown since its timer was set */
            SLEET_TRY(window_series_await(store, series, first));
            continue;
        }
        if (series->due > store->closed) store->closed = series->due;
        SLEET_TRY(close_due(ctx, self, series));
    }
    SLEET_TRY(publish(ctx, self));
    return sleet_keyed_first_due(store->keyed, WINDOW_DUE_TIMER) <= last ? SLEET_AGAIN : SLEET_OK;
}

/* The least (mirrored) time in any window that is open at this watermark. */
static sleet_time earliest_open(const window_plan *plan, sleet_time watermark) {
    const int64_t window = window_first_with(plan, window_pane_at(plan, watermark));
    sleet_time time;
    return __builtin_mul_overflow(window_first_pane(plan, window), plan->pane_width, &time)
               ? SLEET_TIME_MIN
               : time;
}

static sleet_status window_watermark(sleet_context *ctx, sleet_time watermark) {
    window_task *self = sleet_state(ctx);
    if (self->store.plan.by_count) return SLEET_OK;
    self->idle = false; /* the inputs are speaking, if only to other tasks */
    if (watermark > self->store.newest) self->store.newest = watermark;
    if (!self->store.plan.key_clocks) SLEET_TRY(close_until(ctx, self, watermark));
    sleet_time earliest = earliest_open(&self->store.plan, watermark);
    if (self->store.plan.by_gap) SLEET_TRY(session_earliest(&self->store, earliest, &earliest));
    sleet_watermark_limit(ctx, earliest);
    return SLEET_OK;
}

static sleet_status close_for_silent_keys(sleet_context *ctx, window_task *self) {
    window_store *store = &self->store;
    while (!sleet_output_full(ctx)) {
        window_history *history =
            sleet_keyed_take_due(store->keyed, SLEET_WALL_TIMER, sleet_keyed_now(store->keyed));
        if (!history) break;
        SLEET_TRY(history_report(ctx, &self->output, store, history, INT64_MIN));
    }
    return publish(ctx, self);
}

/* Flushing at once would cut an hour's window short at the first quiet minute, and leave the rest
 * of that hour late. So a window closes when the clock says that it is over. */
static sleet_status window_timer(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    if (self->store.plan.waits) return close_for_silent_keys(ctx, self);
    if (!self->idle) return SLEET_OK;
    const sleet_time now =
        sleet_time_add(self->idle_from, sleet_monotonic_time(ctx) - self->idle_since);
    const sleet_status status = close_until(ctx, self, now);
    if (status != SLEET_OK && status != SLEET_AGAIN) return status;
    const int64_t next = sleet_keyed_first_due(self->store.keyed, WINDOW_DUE_TIMER);
    if (next == SLEET_TIME_MAX) return SLEET_OK;
    const sleet_time end = (next + 1) * self->store.plan.pane_width;
    sleet_timer_set(ctx, end > now ? sleet_time_sub(end, now) : 0);
    return SLEET_OK;
}

static sleet_status window_idle(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    if (self->idle || self->store.plan.by_count || self->store.plan.key_clocks) return SLEET_OK;
    self->idle = true;
    /* A live watermark allows for the stated lateness, and no fast clock has moved it. */
    self->idle_from = sleet_inputs_live(ctx) ? sleet_watermark(ctx) : self->store.newest;
    self->idle_since = sleet_monotonic_time(ctx);
    return window_timer(ctx);
}

/* By count: whether the series has tuples that were in no window so far. */
static bool has_unreported(const window_plan *plan, const window_series *series) {
    const bool none_closed = series->due == plan->size - 1;
    return none_closed || series->seen > (series->due - plan->slide + 1) * plan->pane_width;
}

static sleet_status write_open_windows(sleet_context *ctx, window_task *self,
                                       window_series *series) {
    window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    int64_t window = series->due;
    for (size_t i = 0; i < window_pane_count(series); i++) {
        window_pane *pane = window_pane_of(store, series, i);
        if (window < window_first_of(plan, pane)) window = window_first_of(plan, pane);
        for (; window_first_pane(plan, window) <= pane->last; window += plan->slide)
            SLEET_TRY(write_window(ctx, self, series, window));
        pane->is_written = true;
    }
    sleet_keyed_mark_changed(store->keyed, series);
    return SLEET_OK;
}

/* A job with checkpoints may go on after a drain, or with new files. So its open windows are
 * written but stay open, and one that gets more tuples leaves again, whole. */
static sleet_status end_for_now(sleet_context *ctx, window_task *self) {
    window_store *store = &self->store;
    for (window_series *series; (series = sleet_keyed_next(store->keyed, &self->end_cursor));) {
        SLEET_TRY(write_open_windows(ctx, self, series));
        if (sleet_output_full(ctx)) return SLEET_AGAIN;
    }
    if (!sleet_is_draining(ctx)) { /* new files may be of any time */
        store->closed = INT64_MIN;
        store->newest = SLEET_TIME_MIN;
    }
    return publish(ctx, self);
}

static sleet_status window_end(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    window_store *store = &self->store;
    if (!store->plan.by_count) {
        const bool stays_open =
            sleet_job_mode(ctx) == SLEET_CHECKPOINTED && !window_has_history(&store->plan);
        return stays_open ? end_for_now(ctx, self) : close_until(ctx, self, SLEET_TIME_MAX);
    }
    size_t cursor = 0;
    while (!sleet_output_full(ctx)) {
        window_series *series = sleet_keyed_next(store->keyed, &cursor);
        if (!series) break;
        if (has_unreported(&store->plan, series))
            SLEET_TRY(window_output_add(ctx, &self->output, store, series, series->due));
        sleet_keyed_remove(store->keyed, series);
    }
    SLEET_TRY(publish(ctx, self));
    return sleet_keyed_count(store->keyed) ? SLEET_AGAIN : SLEET_OK;
}

/* Tuples that fit no window */

static const pane_span *span_of(window_task *self, sleet_time time) {
    pane_span *span = &self->span;
    if (time >= span->start && time < span->end) return span;
    const window_plan *plan = &self->store.plan;
    span->number = window_pane_at(plan, time);
    span->first_window = window_first_with(plan, span->number);
    span->start = span->number * plan->pane_width;
    span->end = span->start + plan->pane_width;
    return span;
}

static const sleet_time *times_of(const window_plan *plan, const sleet_batch *in) {
    return (const sleet_time *)sleet_batch_column(in, plan->schema->time_field).words;
}

static sleet_status set_aside(sleet_context *ctx, const sleet_batch *in, size_t row,
                              sleet_reason reason, const char *detail) {
    const sleet_value *values = sleet_input_tuple(ctx, in, row)->values;
    return sleet_set_aside(
        ctx, &(sleet_reject){reason, detail, .schema = in->origin->schema, .values = values});
}

/* Each of the next two leaves the input without the rows that it has set aside. */

static sleet_status check_numbers(sleet_context *ctx, const sleet_aggregate *aggregate,
                                  const uint8_t *types, sleet_batch *in) {
    const sleet_aggregate_kind kind = aggregate->kind;
    if (!in->count || (partial_accepts(kind, types[0]) && !memcmp(types, types + 1, in->count - 1)))
        return SLEET_OK; /* as a rule a column has one type */
    uint16_t kept[SLEET_BATCH_ROWS_MAX];
    size_t count = 0;
    for (size_t row = 0; row < in->count; row++) {
        if (partial_accepts(kind, types[row])) {
            kept[count++] = (uint16_t)row;
            continue;
        }
        char detail[160];
        snprintf(detail, sizeof detail, "\"%.100s\" is not a number", aggregate->field);
        SLEET_TRY(set_aside(ctx, in, row, SLEET_MALFORMED, detail));
    }
    sleet_batch_keep(in, kept, count);
    return SLEET_OK;
}

static sleet_status check_times(sleet_context *ctx, window_task *self, sleet_batch *in) {
    const window_plan *plan = &self->store.plan;
    const sleet_duration margin = 2 * plan->size * plan->pane_width;
    const sleet_time *times = times_of(plan, in);
    const bool has_history = window_has_history(plan);
    uint16_t kept[SLEET_BATCH_ROWS_MAX];
    size_t count = 0;
    for (size_t row = 0; row < in->count; row++) {
        const sleet_time time = sleet_time_mirror(times[row], plan->descending);
        if (time < SLEET_TIME_MIN + margin || time > SLEET_TIME_MAX - margin)
            SLEET_TRY(set_aside(ctx, in, row, SLEET_MALFORMED,
                                "its time is too near 1678 or 2262 for a window"));
        else if (!has_history && in->late_by[row])
            SLEET_TRY(set_aside(ctx, in, row, SLEET_LATE, "it is behind its source's watermark"));
        else if (!has_history && span_of(self, time)->first_window <= self->store.closed)
            SLEET_TRY(
                set_aside(ctx, in, row, SLEET_LATE, "its window closed while its input was idle"));
        else
            kept[count++] = (uint16_t)row;
    }
    sleet_batch_keep(in, kept, count);
    return SLEET_OK;
}

/* Tuples that fit */

static sleet_status add_to_pane(sleet_context *ctx, window_task *self, window_pane *pane,
                                const sleet_batch *in, size_t row, int64_t place) {
    window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    if (!pane) return SLEET_ERR_MEMORY;
    pane->is_written = false;
    if (plan->keeps_tuples)
        return window_pane_keep(store, pane, sleet_tuple_values(sleet_input_tuple(ctx, in, row)));
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sleet_column cells = self->columns[i];
        const sleet_value value = cells.words ? sleet_batch_get(in, cells, row) : sleet_bool(true);
        SLEET_TRY(
            partial_add(&pane->partials[i], plan->aggregates[i].kind, &value, place, store->keyed));
    }
    return SLEET_OK;
}

/* Each of the next three takes all rows. `blocks` has the series of each. */

static sleet_status take_by_count(sleet_context *ctx, window_task *self, const sleet_batch *in,
                                  void *const *blocks) {
    window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    for (size_t row = 0; row < in->count; row++) {
        window_prefetch(store, blocks, row, in->count);
        window_series *series = blocks[row];
        if (!series->seen) series->due = window_first_with(plan, 0);
        const int64_t place = series->seen++;
        window_pane *pane = window_pane_get(store, series, window_pane_at(plan, place));
        SLEET_TRY(add_to_pane(ctx, self, pane, in, row, place));
        if (window_pane_at(plan, series->seen) > series->due)
            SLEET_TRY(close_due(ctx, self, series));
    }
    return SLEET_OK;
}

/* Flattened, since the calls for a row would cost more than its arithmetic. */
__attribute__((flatten)) static sleet_status
take_by_time(sleet_context *ctx, window_task *self, const sleet_batch *in, void *const *blocks) {
    window_store *store = &self->store;
    const sleet_time *times = times_of(&store->plan, in);
    for (size_t row = 0; row < in->count; row++) {
        window_prefetch(store, blocks, row, in->count);
        window_series *series = blocks[row];
        const sleet_time time = sleet_time_mirror(times[row], store->plan.descending);
        const pane_span *span = span_of(self, time);
        if (!window_pane_count(series) || span->first_window < series->due)
            SLEET_TRY(window_series_await(store, series, span->first_window));
        if (time > store->newest) store->newest = time;
        window_pane *pane = NULL;
        if (store->plan.by_gap)
            SLEET_TRY(session_admit(ctx, &self->output, store, series, time, &pane));
        else
            pane = window_pane_get(store, series, span->number);
        SLEET_TRY(add_to_pane(ctx, self, pane, in, row, times[row]));
    }
    return SLEET_OK;
}

static sleet_status report_what_is_due(sleet_context *ctx, window_task *self,
                                       window_history *history) {
    window_store *store = &self->store;
    const sleet_time clock =
        store->plan.key_clocks ? history_key_clock(store, history) : self->reached;
    const int64_t last = last_closed_at(&store->plan, clock);
    return history->series.due <= last ? history_report(ctx, &self->output, store, history, last)
                                       : SLEET_OK;
}

static sleet_status take_into_history(sleet_context *ctx, window_task *self, const sleet_batch *in,
                                      void *const *blocks) {
    window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    const sleet_time *times = times_of(plan, in);
    for (size_t row = 0; row < in->count; row++) {
        window_prefetch(store, blocks, row, in->count);
        const sleet_time time = sleet_time_mirror(times[row], plan->descending);
        if (history_refuses(store, blocks[row], span_of(self, time)->number)) {
            SLEET_TRY(set_aside(ctx, in, row, SLEET_LATE,
                                plan->keeps_late ? "its window is no longer kept: raise `history`"
                                                 : "its window has closed"));
            continue;
        }
        window_pane *pane;
        SLEET_TRY(history_admit(ctx, &self->output, store, blocks[row], time, &pane));
        SLEET_TRY(add_to_pane(ctx, self, pane, in, row, times[row]));
        if (time > store->newest) store->newest = time;
        if (plan->key_clocks)
            sleet_keyed_observe(store->keyed, blocks[row], in->origin->input, time);
        /* What is set aside must not depend on where a batch ends. */
        if (!plan->keeps_late) SLEET_TRY(report_what_is_due(ctx, self, blocks[row]));
    }
    /* However many late tuples a batch has for a window, it leaves once. */
    for (size_t row = 0; row < in->count; row++)
        SLEET_TRY(report_what_is_due(ctx, self, blocks[row]));
    SLEET_TRY(window_output_flush(ctx, &self->output));
    history_tidy(ctx, store);
    return SLEET_OK;
}

static sleet_status window_process_columns(sleet_context *ctx, sleet_batch *in) {
    window_task *self = sleet_state(ctx);
    const window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    self->idle = false;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        if (plan->aggregate_fields[i] == SLEET_NO_FIELD) continue;
        self->columns[i] = sleet_batch_column(in, plan->aggregate_fields[i]);
        SLEET_TRY(check_numbers(ctx, &plan->aggregates[i], self->columns[i].types, in));
    }
    if (!plan->by_count) SLEET_TRY(check_times(ctx, self, in));

    void *blocks[SLEET_BATCH_ROWS_MAX];
    SLEET_TRY(sleet_keyed_blocks(store->keyed, in, blocks));
    SLEET_TRY((plan->by_count             ? take_by_count
               : window_has_history(plan) ? take_into_history
                                          : take_by_time)(ctx, self, in, blocks));
    SLEET_TRY(publish(ctx, self));
    if (!sleet_keyed_is_over_limit(store->keyed)) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_LIMIT,
                      "the open windows of %zu keys exceed its state_bytes_max of %zu bytes",
                      sleet_keyed_count(store->keyed), plan->bytes_max);
}

/* Checkpoints */

static sleet_status save(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    SLEET_TRY(shelves_update(&self->store, self->record));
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
