/* Assigns each tuple to its pane, or sets it aside if no window can take it. */
#include "task.h"

#include <stdio.h>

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
            SLEET_TRY(window_close_due(ctx, self, series));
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
    const int64_t last = window_last_closed_at(&store->plan, clock);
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

sleet_status window_process_columns(sleet_context *ctx, sleet_batch *in) {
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
    SLEET_TRY(window_publish(ctx, self));
    if (!sleet_keyed_is_over_limit(store->keyed)) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_LIMIT,
                      "the open windows of %zu keys exceed its state_bytes_max of %zu bytes",
                      sleet_keyed_count(store->keyed), plan->bytes_max);
}
