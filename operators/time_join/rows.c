/* Closing a row from the fronts of a key's runs, and writing it. */
#include "join.h"

static bool has_reading_through(const join_run *run, size_t width, sleet_time through) {
    return !join_run_is_empty(run) && join_run_at(run, width, run->first)->time <= through;
}

/* The last time that joins the row. A reading past the midpoint between the row and the next
 * reading of an input that opens it is nearer to that one, and is left for it. */
static sleet_time row_end(const join_task *join, const join_readings *from) {
    const sleet_time time = from->earliest;
    uint64_t length = (uint64_t)join->plan.config.tolerance;
    for (size_t i = 0; i < join->plan.input_count; i++) {
        const size_t width = join->plan.inputs[i].column_count;
        join_run rest = from->runs[i];
        if (!has_reading_through(&rest, width, time)) continue;
        do rest.first++;
        while (join->plan.config.ties == SLEET_TIES_LAST &&
               has_reading_through(&rest, width, time));
        if (join_run_is_empty(&rest)) continue;
        const uint64_t gap = (uint64_t)join_run_at(&rest, width, rest.first)->time - (uint64_t)time;
        if (gap && gap / 2 < length) length = gap / 2;
    }
    return sleet_time_add(time, (sleet_duration)length);
}

static bool is_kept(const join_task *join, const join_readings *from, sleet_time through) {
    const join_plan *plan = &join->plan;
    const size_t needed = plan->config.kind == SLEET_JOIN_INNER ? plan->input_count : 1;
    for (size_t i = 0; i < needed; i++)
        if (!has_reading_through(&from->runs[i], plan->inputs[i].column_count, through))
            return false;
    return true;
}

/* Sets aside the readings of a row that is not kept. Their cells are then null. */
static sleet_status set_unmatched(join_task *join, const join_key *key, const join_readings *from,
                                  sleet_time through) {
    for (size_t i = 0; i < join->plan.input_count; i++) {
        const join_input *input = &join->plan.inputs[i];
        join_run rest = from->runs[i];
        for (sleet_time until = through; has_reading_through(&rest, input->column_count, until);) {
            join_entry *reading = join_run_at(&rest, input->column_count, rest.first++);
            until = reading->time; /* only its ties follow it */
            SLEET_TRY(join_set_aside(join, SLEET_UNMATCHED, key, input, reading));
            if (join->plan.config.ties == SLEET_TIES_ALL) break;
        }
    }
    return SLEET_OK;
}

/* Takes the readings that tie with the one whose cells these are, and returns their number. */
static size_t take_ties(join_task *join, join_run *run, size_t width, sleet_time time,
                        join_cell *cells) {
    const uint32_t first = run->first;
    for (; join->plan.config.ties == SLEET_TIES_LAST && has_reading_through(run, width, time);
         run->first++) {
        join_cell *later = join_run_at(run, width, run->first)->cells;
        for (size_t i = 0; i < width; i++)
            if (later[i].type != SLEET_NULL) join_cell_move(join->keyed, &cells[i], &later[i]);
    }
    return run->first - first;
}

/* Moves the front readings through this time to join->row, and returns their number.
 * `latest` gets the greatest of their times. Which inputs
 * have one cannot be predicted, so the others give `no_reading`, and that takes no branch. With
 * `narrow`, each input has one value, and so no ties to merge. */
JOIN_FOR_EACH_WIDTH size_t take_fronts(join_task *join, join_readings *from, sleet_time through,
                                       sleet_time *latest_taken, bool narrow) {
    const join_entry *const none = join->no_reading;
    const size_t input_count = join->plan.input_count;
    join_cell *cells = join->row->cells;
    sleet_time earliest = SLEET_TIME_MAX, latest = join->row->time = from->earliest;
    size_t count = 0;
    for (size_t i = 0; i < input_count; i++) {
        const size_t width = narrow ? 1 : join->plan.inputs[i].column_count;
        join_run run = from->runs[i];
        const join_entry *front =
            join_run_is_empty(&run) ? none : join_run_at(&run, width, run.first);
        const bool takes = (front->time <= through) & (front != none);
        const join_entry *const choices[] = {none, front};
        memcpy(cells, choices[takes]->cells, width * sizeof *cells);
        latest = join_later(latest, takes ? front->time : latest);
        run.first += takes;
        count += takes;
        if (!narrow && takes) count += take_ties(join, &run, width, front->time, cells);
        from->runs[i].first = run.first;
        front = join_run_is_empty(&run) ? none : join_run_at(&run, width, run.first);
        earliest = join_earlier(earliest, front->time);
        cells += width;
    }
    from->earliest = earliest;
    *latest_taken = latest;
    return count;
}

static inline size_t take_row(join_task *join, join_readings *from, sleet_time through,
                              sleet_time *latest) {
    return join->plan.column_count == join->plan.input_count
               ? take_fronts(join, from, through, latest, true)
               : take_fronts(join, from, through, latest, false);
}

/* A row that closes before its key's watermark has passed still ends the wait for its times.
 * Returns whether it is in order among the key's rows. */
static bool move_clock(join_task *join, join_key *key, sleet_time latest) {
    join_clock *clock = join_clock_of(join, key);
    const sleet_time time = join->row->time;
    bool is_in_order = true;
    join->is_glitch = false;
    if (join->tick) {
        join_wait *wait = join_wait_of(join, key);
        is_in_order = time >= wait->ahead;
        if (is_in_order && time > join->now_at_most) {
            join->is_glitch = wait->ahead == SLEET_TIME_MIN;
            latest = wait->ahead;
        }
        if (is_in_order) wait->ahead = time > join->now_at_most ? time : SLEET_TIME_MIN;
    }
    if (latest != SLEET_TIME_MIN || !join->tick)
        clock->closed = join_later(clock->closed, sleet_time_add(latest, 1));
    return is_in_order;
}

/* With SLEET_TIES_ALL the other inputs' ties come first, so that the row has the last of them. */
static sleet_status close_asof(join_task *join, join_key *key) {
    const join_plan *plan = &join->plan;
    const sleet_time time = join->row->time = key->earliest;
    for (size_t i = 1; i < plan->input_count; i++) {
        const size_t width = plan->inputs[i].column_count;
        join_cell *cells = &join->row->cells[plan->inputs[i].first_column];
        for (join_run *run = &key->runs[i]; has_reading_through(run, width, time);) {
            memcpy(cells, join_run_at(run, width, run->first++)->cells, width * sizeof *cells);
            *join->used += take_ties(join, run, width, time, cells);
            SLEET_TRY(join_asof_take(join, key, i));
        }
    }
    sleet_time latest;
    const size_t count = take_row(join, key, time, &latest);
    if (join->clock_offset) move_clock(join, key, latest);
    if (!count) return SLEET_OK;
    *join->used += count;
    for (size_t i = 1; i < plan->input_count; i++) SLEET_TRY(join_asof_lend(join, key, i));
    return join_write_row(join, key, join->row, JOIN_AS_IT_IS);
}

sleet_status join_close_row(join_task *join, join_key *key, join_readings *from) {
    const join_plan *plan = &join->plan;
    const bool is_late = from != key;
    if (join->has_unsorted) SLEET_TRY(join_sort_runs(join, key, from));
    if (plan->config.kind == SLEET_JOIN_ASOF && !is_late) return close_asof(join, key);

    const sleet_time through = plan->config.tolerance ? row_end(join, from) : from->earliest;
    const bool kept = plan->config.kind == SLEET_JOIN_OUTER || is_kept(join, from, through);
    if (!kept) SLEET_TRY(set_unmatched(join, key, from, through));
    sleet_time latest;
    const size_t count = take_row(join, from, through, &latest);
    const bool is_in_order = is_late || !join->clock_offset || move_clock(join, key, latest);
    if (!kept) return SLEET_OK;
    *join->used += count;
    if (is_late) return join_write_row(join, key, join->row, JOIN_AS_LATE);
    if (!plan->fills_linearly) return join_write_row(join, key, join->row, JOIN_FILLED);
    return is_in_order && !join->is_glitch ? join_fill_hold_row(join, key)
                                           : join_write_row(join, key, join->row, JOIN_AS_IT_IS);
}

/* Writing */

static sleet_status write_cell(sleet_batch *out, size_t column, sleet_value value) {
    return sleet_batch_set(out, sleet_batch_column(out, column), out->count, value);
}

/* Goes over a row that was written cell for cell: fills its nulls, and moves its text into the
 * batch. Its cells are left null. */
static sleet_status finish_row(join_task *join, join_key *key, join_entry *row, bool may_fill) {
    const join_plan *plan = &join->plan;
    const size_t first_column = plan->key_count + 1;
    for (size_t i = 0, mark = first_column + plan->column_count; i < plan->column_count; i++) {
        join_cell *cell = &row->cells[i];
        const bool fills = plan->fills[i].method != SLEET_FILL_NONE;
        const bool is_gap = fills && may_fill && cell->type == SLEET_NULL;
        const sleet_value value =
            is_gap ? join_fill_value(join, key, i, row->time) : join_cell_value(cell);
        SLEET_TRY(write_cell(&join->out, first_column + i, value));
        if (fills && plan->config.mark_filled)
            SLEET_TRY(
                write_cell(&join->out, mark++, sleet_bool(is_gap && value.type != SLEET_NULL)));
        if (fills && may_fill && !is_gap) join_fill_remember(join, key, i, row->time, cell);
        join_cell_clear(join->keyed, cell);
    }
    return SLEET_OK;
}

sleet_status join_write_row(join_task *join, join_key *key, join_entry *row, join_manner manner) {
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
    if (has_text || plan->fills_any) SLEET_TRY(finish_row(join, key, row, manner == JOIN_FILLED));
    if (manner == JOIN_AS_LATE) {
        const sleet_time closed =
            join->clock_offset ? join_clock_of(join, key)->closed : join->closed;
        batch.late_by[batch.count] = join_later(sleet_time_sub(closed, row->time), 1);
        ++*join->late_rows;
    }
    out->count++;
    return sleet_batch_is_full(out) ? sleet_emit_columns(join->ctx, out) : SLEET_OK;
}
