/* Decides when windows close: at a watermark, by the wall clock while an input or a key is silent,
 * and at the end of input. */
#include "task.h"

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

sleet_status window_close_due(sleet_context *ctx, window_task *self, window_series *series) {
    SLEET_TRY(write_window(ctx, self, series, series->due));
    return window_series_advance(&self->store, series);
}

/* Closes the windows that end at or before this (mirrored) time. */
static sleet_status close_until(sleet_context *ctx, window_task *self, sleet_time time) {
    window_store *store = &self->store;
    const int64_t last = window_last_closed_at(&store->plan, time);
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
        SLEET_TRY(window_close_due(ctx, self, series));
    }
    SLEET_TRY(window_publish(ctx, self));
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

sleet_status window_watermark(sleet_context *ctx, sleet_time watermark) {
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
    return window_publish(ctx, self);
}

/* Closes windows by the wall clock while the inputs or a key are silent. Closing them all at once
 * would cut an hour's window short at the first quiet minute, and leave the rest of that hour
 * late. */
sleet_status window_timer(sleet_context *ctx) {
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

sleet_status window_idle(sleet_context *ctx) {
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
    return window_publish(ctx, self);
}

sleet_status window_end(sleet_context *ctx) {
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
    SLEET_TRY(window_publish(ctx, self));
    return sleet_keyed_count(store->keyed) ? SLEET_AGAIN : SLEET_OK;
}
