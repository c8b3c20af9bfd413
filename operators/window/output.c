#include "output.h"

#include <sleet/codec.h>
#include <stdlib.h>

sleet_status window_output_open(sleet_context *ctx, window_output *output,
                                const window_plan *plan) {
    output->origin =
        (sleet_origin){plan->schema, .target_task = sleet_task_index(ctx), .batched = true};
    return sleet_counter(ctx, "rounded_sums", &output->rounded_sums);
}

void window_output_release(window_output *output) {
    sleet_batch_release(&output->rows);
    sleet_buffer_release(&output->cells);
    sleet_buffer_release(&output->tuples);
}

/* Aggregates */

static void note_rounded_sum(sleet_context *ctx, window_output *output, const char *field) {
    ++*output->rounded_sums;
    if (!output->warned)
        sleet_log(ctx, SLEET_LOG_WARNING,
                  "a sum of \"%s\" exceeds 64 bits and is given as a double; rounded_sums counts "
                  "them",
                  field);
    output->warned = true;
}

sleet_status window_output_flush(sleet_context *ctx, window_output *output) {
    return sleet_emit_columns(ctx, &output->rows);
}

static sleet_status put(sleet_batch *rows, size_t column, sleet_value value) {
    return sleet_batch_set(rows, sleet_batch_column(rows, column), rows->count, value);
}

static sleet_status add_row(sleet_context *ctx, window_output *output, const window_store *store,
                            const window_series *series, window_panes panes,
                            const sleet_window *window) {
    const window_plan *plan = &store->plan;
    sleet_batch *rows = &output->rows;
    if (!rows->count) SLEET_TRY(sleet_batch_start(rows, window_row_width(plan), SLEET_BATCH_ROWS));
    SLEET_TRY(sleet_keyed_write_key(store->keyed, series, rows));
    size_t column = plan->key_count;
    if (!plan->by_count) {
        SLEET_TRY(put(rows, column++, sleet_timestamp(window->start)));
        SLEET_TRY(put(rows, column++, sleet_timestamp(window->end)));
    }
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sleet_aggregate *aggregate = &plan->aggregates[i];
        partial total = {0};
        bool rounded = false;
        for (size_t pane = panes.first; pane < panes.end; pane++)
            partial_combine(&total, aggregate->kind,
                            &window_pane_of(store, series, pane)->partials[i]);
        SLEET_TRY(put(rows, column++, partial_result(&total, aggregate->kind, &rounded)));
        if (rounded) note_rounded_sum(ctx, output, aggregate->field);
    }
    rows->count++;
    return sleet_batch_is_full(rows) ? window_output_flush(ctx, output) : SLEET_OK;
}

/* The apply function */

static sleet_status decode_pane(window_output *output, const window_pane *pane, size_t width) {
    sleet_buffer *cells = &output->cells;
    for (sleet_str bytes = {pane->tuples.data, pane->tuples.size}; bytes.size;) {
        size_t count;
        SLEET_TRY(sleet_buffer_reserve(cells, width * sizeof(sleet_value)));
        SLEET_TRY(
            sleet_values_decode(&bytes, (sleet_value *)(cells->data + cells->size), width, &count));
        cells->size += width * sizeof(sleet_value);
    }
    return SLEET_OK;
}

/* Tuples of one time are in one pane, where their values lie in the order of arrival. */
static int by_time_and_arrival(const void *left, const void *right) {
    const sleet_tuple *a = left, *b = right;
    const sleet_time a_time = sleet_tuple_time(a), b_time = sleet_tuple_time(b);
    if (a_time != b_time) return a_time < b_time ? -1 : 1;
    return (a->values > b->values) - (a->values < b->values);
}

static sleet_status apply(sleet_context *ctx, window_output *output, const window_store *store,
                          const window_series *series, window_panes panes, sleet_window *window) {
    const window_plan *plan = &store->plan;
    const size_t width = plan->schema->fields->count;
    output->cells.size = 0;
    for (size_t pane = panes.first; pane < panes.end; pane++)
        SLEET_TRY(decode_pane(output, window_pane_of(store, series, pane), width));

    window->count = output->cells.size / (width * sizeof(sleet_value));
    SLEET_TRY(sleet_buffer_reserve(&output->tuples, window->count * sizeof(sleet_tuple)));
    sleet_tuple *tuples = (sleet_tuple *)output->tuples.data;
    const sleet_value *cells = (const sleet_value *)output->cells.data;
    const uint64_t key_hash = sleet_values_hash(window->key);
    for (size_t i = 0; i < window->count; i++)
        tuples[i] = (sleet_tuple){cells + i * width, &output->origin, .key_hash = key_hash};
    if (!plan->by_count) qsort(tuples, window->count, sizeof *tuples, by_time_and_arrival);
    window->tuples = tuples;

    /* These three are no errors to the runtime, which would take them for this bolt's own. */
    const sleet_status status = plan->config->apply(ctx, window, plan->config->apply_config);
    if (status != SLEET_AGAIN && status != SLEET_END && status != SLEET_NACK) return status;
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "its apply function returned \"%s\"; it must return SLEET_OK or an error",
                      sleet_status_text(status));
}

sleet_status window_output_add(sleet_context *ctx, window_output *output, const window_store *store,
                               const window_series *series, int64_t number) {
    const window_plan *plan = &store->plan;
    sleet_window window = {sleet_keyed_key(store->keyed, series),
                           .start = window_start(plan, number)};
    window.end = plan->by_count ? series->seen : window.start + plan->size * plan->pane_width;
    const window_panes panes = window_panes_in(store, series, number);
    return plan->config->apply ? apply(ctx, output, store, series, panes, &window)
                               : add_row(ctx, output, store, series, panes, &window);
}
