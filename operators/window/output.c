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

/* Writes the cells that precede the aggregates. */
static sleet_status begin_row(window_output *output, const window_store *store,
                              const window_series *series, int64_t start, int64_t end) {
    const window_plan *plan = &store->plan;
    sleet_batch *rows = &output->rows;
    if (!rows->count) SLEET_TRY(sleet_batch_start(rows, window_row_width(plan), SLEET_BATCH_ROWS));
    SLEET_TRY(sleet_keyed_write_key(store->keyed, series, rows));
    if (plan->by_count) return SLEET_OK;
    SLEET_TRY(put(rows, plan->key_count, sleet_timestamp(start)));
    return put(rows, plan->key_count + 1, sleet_timestamp(end));
}

static sleet_status end_row(sleet_context *ctx, window_output *output) {
    output->rows.count++;
    return sleet_batch_is_full(&output->rows) ? window_output_flush(ctx, output) : SLEET_OK;
}

/* The window has tuples only if they may be revised, and so were not added to their panes. */
static sleet_status add_row(sleet_context *ctx, window_output *output, const window_store *store,
                            const window_series *series, window_panes panes,
                            const sleet_window *window) {
    const window_plan *plan = &store->plan;
    SLEET_TRY(begin_row(output, store, series, window->start, window->end));
    size_t column = window_row_width(plan) - plan->aggregate_count;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sleet_aggregate *aggregate = &plan->aggregates[i];
        partial total = {0};
        bool rounded = false;
        for (size_t pane = panes.first; pane < panes.end; pane++)
            partial_combine(&total, aggregate->kind,
                            &window_pane_of(store, series, pane)->partials[i]);
        for (size_t t = 0; t < window->count; t++) {
            const sleet_tuple *tuple = &window->tuples[t];
            const size_t field =
                aggregate->field ? plan->aggregate_fields[i] : plan->schema->time_field;
            partial_add_borrowed(&total, aggregate->kind, &tuple->values[field],
                                 sleet_tuple_time(tuple));
        }
        SLEET_TRY(put(&output->rows, column++, partial_result(&total, aggregate->kind, &rounded)));
        if (rounded) note_rounded_sum(ctx, output, aggregate->field);
    }
    return end_row(ctx, output);
}

/* Counts and sums are written as 0, since a table that merges a null would keep the old value. */
sleet_status window_output_withdraw(sleet_context *ctx, window_output *output,
                                    const window_store *store, const window_series *series,
                                    sleet_time start) {
    const window_plan *plan = &store->plan;
    if (plan->config->apply) return SLEET_OK;
    SLEET_TRY(begin_row(output, store, series, start, start));
    size_t column = window_row_width(plan) - plan->aggregate_count;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sleet_aggregate_kind kind = plan->aggregates[i].kind;
        const bool adds_up = kind == SLEET_COUNT || kind == SLEET_SUM;
        SLEET_TRY(put(&output->rows, column++, adds_up ? sleet_i64(0) : sleet_null()));
    }
    return end_row(ctx, output);
}

/* Kept tuples */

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

static int compare_inputs_keys(const window_plan *plan, const sleet_tuple *a,
                               const sleet_tuple *b) {
    int order = 0;
    for (size_t i = 0; !order && i < plan->input_key.count; i++)
        order = sleet_value_compare(&a->values[plan->input_key.items[i]],
                                    &b->values[plan->input_key.items[i]]);
    return order;
}

static int by_key_time_and_arrival(const void *left, const void *right, void *plan) {
    const int order = compare_inputs_keys(plan, left, right);
    return order ? order : by_time_and_arrival(left, right);
}

/* Keeps the last row of each of the input's windows, unless that withdraws it. Returns how many. */
static size_t drop_revised(const window_plan *plan, sleet_tuple *tuples, size_t count) {
    qsort_r(tuples, count, sizeof *tuples, by_key_time_and_arrival, (void *)plan);
    size_t kept = 0;
    for (const sleet_tuple *row = tuples, *end = tuples + count; row < end; row++) {
        const sleet_value start = sleet_timestamp(sleet_tuple_time(row));
        const bool is_revised = row + 1 < end && sleet_tuple_time(row + 1) == start.time &&
                                !compare_inputs_keys(plan, row, row + 1);
        if (!is_revised && !sleet_value_equal(&row->values[plan->input_end], &start))
            tuples[kept++] = *row;
    }
    return kept;
}

static sleet_status gather_tuples(window_output *output, const window_store *store,
                                  const window_series *series, window_panes panes,
                                  sleet_window *window) {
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
    if (plan->has_revisions) window->count = drop_revised(plan, tuples, window->count);
    if (!plan->by_count) qsort(tuples, window->count, sizeof *tuples, by_time_and_arrival);
    window->tuples = tuples;
    return SLEET_OK;
}

static sleet_status apply(sleet_context *ctx, const window_plan *plan, const sleet_window *window) {
    if (!window->count) return SLEET_OK; /* all its rows were withdrawn */

    /* The runtime takes these three statuses for the bolt's own signals, and not for errors. */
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
    if (plan->by_gap) {
        window_pane *session = window_pane_of(store, series, panes.first);
        session->has_left = true;
        window.start = window_session_start(plan, session);
        window.end = (plan->descending ? ~session->number : session->last) + plan->size;
    }
    if (plan->keeps_tuples) SLEET_TRY(gather_tuples(output, store, series, panes, &window));
    return plan->config->apply ? apply(ctx, plan, &window)
                               : add_row(ctx, output, store, series, panes, &window);
}
