/* Closing a row from the fronts of a key's runs, and writing it. */
#include "join.h"

static bool has_reading_through(const join_run *run, size_t width, sleet_time through) {
    return !join_run_is_empty(run) && join_run_at(run, width, run->first)->time <= through;
}

static bool is_kept(const join_task *join, const join_key *key, sleet_time through) {
    const join_plan *plan = &join->plan;
    if (plan->config.kind == SLEET_JOIN_OUTER) return true;
    const size_t needed = plan->config.kind == SLEET_JOIN_LEFT ? 1 : plan->input_count;
    for (size_t i = 0; i < needed; i++)
        if (!has_reading_through(&key->runs[i], plan->inputs[i].column_count, through))
            return false;
    return true;
}

/* Takes the run's front reading, and any that tie with it, into the row or else aside. */
static sleet_status take_front(join_task *join, join_key *key, size_t input, bool kept) {
    const join_input *series = &join->plan.inputs[input];
    const size_t width = series->column_count;
    join_run *run = &key->runs[input];
    join_cell *cells = &join->row->cells[series->first_column];
    const sleet_time time = join_run_at(run, width, run->first)->time;
    do {
        join_entry *reading = join_run_at(run, width, run->first);
        if (!kept) SLEET_TRY(join_set_aside(join, SLEET_UNMATCHED, key, series, reading));
        for (size_t i = 0; i < width; i++) {
            if (reading->cells[i].type == SLEET_NULL) continue;
            join_cell_clear(join->keyed, &cells[i]);
            cells[i] = reading->cells[i];
        }
        *join->used += kept;
        run->first++;
    } while (has_reading_through(run, width, time));

    /* A row that closes before its key's watermark has passed still ends the wait for its times. */
    if (join->clock_offset) {
        join_clock *clock = join_clock_of(join, key);
        clock->closed = join_later(clock->closed, sleet_time_add(time, 1));
    }
    return SLEET_OK;
}

sleet_status join_close_row(join_task *join, join_key *key) {
    const join_plan *plan = &join->plan;
    if (join->has_unsorted) SLEET_TRY(join_sort_runs(join, key));
    const sleet_time through = sleet_time_add(key->earliest, plan->config.tolerance);
    const bool kept = is_kept(join, key, through);
    join->row->time = key->earliest;
    sleet_time earliest = SLEET_TIME_MAX;
    for (size_t i = 0; i < plan->input_count; i++) {
        const join_run *run = &key->runs[i];
        const size_t width = plan->inputs[i].column_count;
        if (has_reading_through(run, width, through)) SLEET_TRY(take_front(join, key, i, kept));
        if (!join_run_is_empty(run))
            earliest = join_earlier(earliest, join_run_at(run, width, run->first)->time);
    }
    key->earliest = earliest;
    if (!kept) return SLEET_OK;
    return plan->fills_linearly ? join_fill_hold_row(join, key)
                                : join_write_row(join, key, join->row);
}

static sleet_status write_cell(sleet_batch *out, size_t column, sleet_value value) {
    return sleet_batch_set(out, sleet_batch_column(out, column), out->count, value);
}

sleet_status join_write_row(join_task *join, join_key *key, join_entry *row) {
    const join_plan *plan = &join->plan;
    sleet_batch *out = &join->out;
    if (!out->count) SLEET_TRY(sleet_batch_start(out, plan->fields.count, SLEET_BATCH_ROWS));
    SLEET_TRY(sleet_keyed_write_key(join->keyed, key, out));
    const size_t first_column = plan->key_count + 1;
    SLEET_TRY(write_cell(out, plan->key_count,
                         sleet_timestamp(sleet_time_mirror(row->time, plan->descending))));

    for (size_t i = 0, mark = first_column + plan->column_count; i < plan->column_count; i++) {
        join_cell *cell = &row->cells[i];
        sleet_value value = join_cell_value(cell);
        if (plan->fills[i].method != SLEET_FILL_NONE) {
            const bool missing = value.type == SLEET_NULL;
            if (missing)
                value = join_fill_value(join, key, i, row->time);
            else
                join_fill_remember(join, key, i, row->time, cell);
            if (plan->config.mark_filled)
                SLEET_TRY(write_cell(out, mark++, sleet_bool(missing && value.type != SLEET_NULL)));
        }
        SLEET_TRY(write_cell(out, first_column + i, value));
        join_cell_clear(join->keyed, cell);
    }
    out->count++;
    return sleet_batch_is_full(out) ? sleet_emit_columns(join->ctx, out) : SLEET_OK;
}
