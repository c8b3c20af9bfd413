/* Closing a row from the fronts of a key's runs, and writing it. */
#include "join.h"

static bool has_reading_through(const join_run *run, size_t width, sleet_time through) {
    return !join_run_is_empty(run) && join_run_at(run, width, run->first)->time <= through;
}

static bool is_kept(const join_task *join, const join_key *key, sleet_time through) {
    const join_plan *plan = &join->plan;
    const size_t needed = plan->config.kind == SLEET_JOIN_LEFT ? 1 : plan->input_count;
    for (size_t i = 0; i < needed; i++)
        if (!has_reading_through(&key->runs[i], plan->inputs[i].column_count, through))
            return false;
    return true;
}

/* Sets aside the readings of a row that the inner or left test drops. Their cells are then null. */
static sleet_status set_unmatched(join_task *join, join_key *key, sleet_time through) {
    for (size_t i = 0; i < join->plan.input_count; i++) {
        const join_input *input = &join->plan.inputs[i];
        join_run rest = key->runs[i];
        for (sleet_time until = through; has_reading_through(&rest, input->column_count, until);) {
            join_entry *reading = join_run_at(&rest, input->column_count, rest.first++);
            until = reading->time; /* only its ties follow it */
            SLEET_TRY(join_set_aside(join, SLEET_UNMATCHED, key, input, reading));
        }
    }
    return SLEET_OK;
}

/* Takes the readings that tie with the one whose cells these are, and returns their number. */
static size_t take_ties(join_task *join, join_run *run, size_t width, sleet_time time,
                        join_cell *cells) {
    const uint32_t first = run->first;
    for (; has_reading_through(run, width, time); run->first++) {
        join_cell *later = join_run_at(run, width, run->first)->cells;
        for (size_t i = 0; i < width; i++)
            if (later[i].type != SLEET_NULL) join_cell_move(join->keyed, &cells[i], &later[i]);
    }
    return run->first - first;
}

/* Moves the front readings through this time to join->row, and returns their number. Which inputs
 * have one cannot be predicted, so the others give `no_reading`, and that takes no branch. With
 * `narrow`, each input has one value, and so no ties. */
JOIN_FOR_EACH_WIDTH size_t take_fronts(join_task *join, join_key *key, sleet_time through,
                                       bool narrow) {
    const join_entry *const none = join->no_reading;
    const size_t input_count = join->plan.input_count;
    join_cell *cells = join->row->cells;
    sleet_time earliest = SLEET_TIME_MAX, latest = join->row->time = key->earliest;
    size_t count = 0;
    for (size_t i = 0; i < input_count; i++) {
        const size_t width = narrow ? 1 : join->plan.inputs[i].column_count;
        join_run run = key->runs[i];
        const join_entry *front =
            join_run_is_empty(&run) ? none : join_run_at(&run, width, run.first);
        const bool takes = (front->time <= through) & (front != none);
        const join_entry *const choices[] = {none, front};
        memcpy(cells, choices[takes]->cells, width * sizeof *cells);
        latest = join_later(latest, takes ? front->time : latest);
        run.first += takes;
        count += takes;
        if (!narrow && takes) count += take_ties(join, &run, width, front->time, cells);
        key->runs[i].first = run.first;
        front = join_run_is_empty(&run) ? none : join_run_at(&run, width, run.first);
        earliest = join_earlier(earliest, front->time);
        cells += width;
    }
    key->earliest = earliest;

    /* A row that closes before its key's watermark has passed still ends the wait for its times. */
    if (join->clock_offset) {
        join_clock *clock = join_clock_of(join, key);
        clock->closed = join_later(clock->closed, sleet_time_add(latest, 1));
    }
    return count;
}

sleet_status join_close_row(join_task *join, join_key *key) {
    const join_plan *plan = &join->plan;
    if (join->has_unsorted) SLEET_TRY(join_sort_runs(join, key));
    const sleet_time through = sleet_time_add(key->earliest, plan->config.tolerance);
    const bool kept = plan->config.kind == SLEET_JOIN_OUTER || is_kept(join, key, through);
    if (!kept) SLEET_TRY(set_unmatched(join, key, through));
    const size_t count = plan->column_count == plan->input_count
                             ? take_fronts(join, key, through, true)
                             : take_fronts(join, key, through, false);
    if (!kept) return SLEET_OK;
    *join->used += count;
    return plan->fills_linearly ? join_fill_hold_row(join, key)
                                : join_write_row(join, key, join->row);
}

/* Writing */

static sleet_status write_cell(sleet_batch *out, size_t column, sleet_value value) {
    return sleet_batch_set(out, sleet_batch_column(out, column), out->count, value);
}

/* Goes over a row that was written cell for cell: fills its nulls, and moves its text into the
 * batch. Its cells are left null. */
static sleet_status finish_row(join_task *join, join_key *key, join_entry *row) {
    const join_plan *plan = &join->plan;
    const size_t first_column = plan->key_count + 1;
    for (size_t i = 0, mark = first_column + plan->column_count; i < plan->column_count; i++) {
        join_cell *cell = &row->cells[i];
        const bool fills = plan->fills[i].method != SLEET_FILL_NONE;
        const bool is_gap = fills && cell->type == SLEET_NULL;
        const sleet_value value =
            is_gap ? join_fill_value(join, key, i, row->time) : join_cell_value(cell);
        SLEET_TRY(write_cell(&join->out, first_column + i, value));
        if (fills && plan->config.mark_filled)
            SLEET_TRY(
                write_cell(&join->out, mark++, sleet_bool(is_gap && value.type != SLEET_NULL)));
        if (fills && !is_gap) join_fill_remember(join, key, i, row->time, cell);
        join_cell_clear(join->keyed, cell);
    }
    return SLEET_OK;
}

sleet_status join_write_row(join_task *join, join_key *key, join_entry *row) {
    const join_plan *plan = &join->plan;
    sleet_batch *out = &join->out;
    if (!out->count) SLEET_TRY(sleet_batch_start(out, plan->fields.count, SLEET_BATCH_ROWS));
    SLEET_TRY(sleet_keyed_write_key(join->keyed, key, out));

    const sleet_batch batch = {.count = out->count,
                               .capacity = out->capacity,
                               .late_by = out->late_by}; /* which no store can alias */
    const size_t time_column = plan->key_count, width = plan->column_count;
    const sleet_column times = sleet_batch_column(&batch, time_column);
    times.words[batch.count] = (uint64_t)sleet_time_mirror(row->time, plan->descending);
    times.types[batch.count] = SLEET_TIME;
    bool has_text = false;
    for (size_t i = 0; i < width; i++) {
        const sleet_column column = sleet_batch_column(&batch, time_column + 1 + i);
        const join_cell cell = row->cells[i];
        column.words[batch.count] = cell.word;
        column.types[batch.count] = cell.type;
        has_text |= cell.type >= SLEET_STRING;
    }
    if (has_text || plan->fills_any) SLEET_TRY(finish_row(join, key, row));
    out->count++;
    return sleet_batch_is_full(out) ? sleet_emit_columns(join->ctx, out) : SLEET_OK;
}
