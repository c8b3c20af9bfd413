/* Closing a row from the fronts of a key's runs, and writing it. */
#include "join.h"

static bool has_reading_through(const join_run *run, size_t width, sleet_time through) {
    return !join_run_is_empty(run) && join_run_at(run, width, run->first)->time <= through;
}

/* The last time that joins the row. A reading past the midpoint between the row and the next
 * reading of a series that opens it is nearer to that one, and is left for it. */
static sleet_time row_end(const join_task *join, const join_readings *from) {
    const sleet_time time = from->earliest;
    uint64_t length = (uint64_t)join->plan.config.tolerance;
    for (size_t i = 0; i < from->run_count; i++) {
        join_run rest = from->runs[i];
        const size_t width = join_series_of(join, &rest)->width;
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
    const bool is_inner = plan->config.kind == SLEET_JOIN_INNER;
    size_t found = 0;
    for (size_t i = 0; i < from->run_count; i++) {
        const join_run *run = &from->runs[i];
        found += (is_inner || run->series == plan->leader) &&
                 has_reading_through(run, join_series_of(join, run)->width, through);
    }
    return found == (is_inner ? plan->series_count : 1);
}

/* Sets aside the readings of a row that is not kept. Their cells are then null. */
static sleet_status set_unmatched(join_task *join, const join_key *key, const join_readings *from,
                                  sleet_time through) {
    for (size_t i = 0; i < from->run_count; i++) {
        join_run rest = from->runs[i];
        const join_series *series = join_series_of(join, &rest);
        for (sleet_time until = through; has_reading_through(&rest, series->width, until);) {
            join_entry *reading = join_run_at(&rest, series->width, rest.first++);
            until = reading->time; /* only its ties follow it */
            SLEET_TRY(join_set_aside(join, SLEET_UNMATCHED, key, series, reading));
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

/* Moves the front readings through this time to join->row, and returns their number and the
 * greatest of their times. Which series have one cannot be predicted, so the others give
 * `no_reading`, which takes no branch. With `narrow`, each series has one value, so no ties. */
JOIN_FOR_EACH_WIDTH size_t take_fronts(join_task *join, join_readings *from, sleet_time through,
                                       sleet_time *latest_taken, bool narrow) {
    const join_entry *const none = join->no_reading;
    const size_t run_count = from->run_count;
    join_run *const runs = from->runs;
    join_cell *const row = join->row->cells;
    if (run_count < join->plan.series_count) memset(row, 0, join->plan.column_count * sizeof *row);
    sleet_time earliest = SLEET_TIME_MAX, latest = join->row->time = from->earliest;
    size_t count = 0;
    for (size_t i = 0; i < run_count; i++) {
        join_run run = runs[i];
        const size_t width = narrow ? 1 : join_series_of(join, &run)->width;
        join_cell *cells = row + (narrow ? run.series : join_series_of(join, &run)->first_column);
        const join_entry *front =
            join_run_is_empty(&run) ? none : join_run_at(&run, width, run.first);
        const bool takes = (front->time <= through) & (front != none);
        const join_entry *const choices[] = {none, front};
        memcpy(cells, choices[takes]->cells, width * sizeof *cells);
        latest = join_later(latest, takes ? front->time : latest);
        run.first += takes;
        count += takes;
        if (!narrow && takes) count += take_ties(join, &run, width, front->time, cells);
        runs[i].first = run.first;
        front = join_run_is_empty(&run) ? none : join_run_at(&run, width, run.first);
        earliest = join_earlier(earliest, front->time);
    }
    from->earliest = earliest;
    *latest_taken = latest;
    return count;
}

static inline size_t take_row(join_task *join, join_readings *from, sleet_time through,
                              sleet_time *latest) {
    return join->plan.column_count == join->plan.series_count
               ? take_fronts(join, from, through, latest, true)
               : take_fronts(join, from, through, latest, false);
}

/* One time that jumps ahead of the wall clock may be a glitch. A second, later one shows that the
 * key's clock runs that far ahead. */
static bool is_in_doubt(const join_task *join, join_wait *wait, sleet_time time) {
    const sleet_duration lead = sleet_time_sub(time, join->now);
    const bool jumps = sleet_time_sub(lead, wait->lead) > SLEET_LIVE_WAIT;
    const bool is_confirmed = wait->doubted != SLEET_TIME_MIN && time > wait->doubted;
    if (jumps && !is_confirmed) {
        wait->doubted = time;
        return true;
    }
    wait->doubted = SLEET_TIME_MIN;
    wait->lead = join_later(wait->lead, lead);
    return false;
}

/* A row can close before its key's watermark has passed it, as when max_wait is up. Readings
 * through its `latest` are late from then on, unless its time is in doubt. */
static join_manner note_closed(join_task *join, join_key *key, const join_readings *from,
                               sleet_time latest) {
    if (from != key) return JOIN_LATE;
    if (!join->clock_offset) return JOIN_IN_ORDER;
    if (join->tick && is_in_doubt(join, join_wait_of(join, key), join->row->time))
        return JOIN_IN_DOUBT;
    join_clock *clock = join_clock_of(join, key);
    clock->closed = join_later(clock->closed, sleet_time_add(latest, 1));
    return JOIN_IN_ORDER;
}

/* Makes each of the run's readings at the earliest time its latest, in turn. */
static sleet_status take_latest(join_task *join, join_key *key, join_run *run, sleet_time time) {
    const size_t width = join_series_of(join, run)->width;
    join_cell *cells = &join->row->cells[join_series_of(join, run)->first_column];
    join->row->time = time;
    while (has_reading_through(run, width, time)) {
        memcpy(cells, join_run_at(run, width, run->first++)->cells, width * sizeof *cells);
        *join->used += take_ties(join, run, width, time, cells);
        SLEET_TRY(join_asof_take(join, key, run->series));
    }
    return SLEET_OK;
}

/* Deals with the earliest time. It has a row only if the leader has a reading there. */
static sleet_status close_asof(join_task *join, join_key *key, join_readings *from) {
    for (size_t i = 0; i < from->run_count; i++)
        if (from->runs[i].series != join->plan.leader)
            SLEET_TRY(take_latest(join, key, &from->runs[i], from->earliest));
    sleet_time latest;
    const size_t count = take_row(join, from, from->earliest, &latest);
    const join_manner manner = note_closed(join, key, from, latest);
    if (!count) return SLEET_OK;
    *join->used += count;
    for (size_t i = 0; i < join->plan.series_count; i++) SLEET_TRY(join_asof_lend(join, key, i));
    return join_write_row(join, key, join->row, manner);
}

sleet_status join_close_row(join_task *join, join_key *key, join_readings *from) {
    const join_plan *plan = &join->plan;
    if (join->has_unsorted) SLEET_TRY(join_sort_runs(join, key, from));
    if (plan->config.kind == SLEET_JOIN_ASOF) return close_asof(join, key, from);

    const sleet_time through = plan->config.tolerance ? row_end(join, from) : from->earliest;
    const bool kept = plan->config.kind == SLEET_JOIN_OUTER || is_kept(join, from, through);
    if (!kept) SLEET_TRY(set_unmatched(join, key, from, through));
    sleet_time latest;
    const size_t count = take_row(join, from, through, &latest);
    const join_manner manner = note_closed(join, key, from, latest);
    if (!kept) return SLEET_OK;
    *join->used += count;
    const bool waits = manner == JOIN_LATE
                           ? plan->fills_any && join_fill_may_follow(join, key, join->row->time)
                           : plan->fills_linearly && manner == JOIN_IN_ORDER;
    return waits ? join_fill_hold_row(join, key, manner)
                 : join_write_row(join, key, join->row, manner);
}

/* Writing */

static sleet_status write_cell(sleet_batch *out, size_t column, sleet_value value) {
    return sleet_batch_set(out, sleet_batch_column(out, column), out->count, value);
}

/* Goes over a row that was written cell for cell: fills its nulls, and moves its text into the
 * batch. Its cells are left null. */
static sleet_status finish_row(join_task *join, join_key *key, join_entry *row,
                               join_manner manner) {
    const join_plan *plan = &join->plan;
    const size_t first_column = plan->key_count + 1;
    for (size_t i = 0, mark = first_column + plan->column_count; i < plan->column_count; i++) {
        join_cell *cell = &row->cells[i];
        const bool fills = plan->fills[i].method != SLEET_FILL_NONE;
        const bool is_gap = fills && manner == JOIN_IN_ORDER && cell->type == SLEET_NULL;
        const sleet_value value =
            is_gap ? join_fill_value(join, key, i, row->time) : join_cell_value(cell);
        SLEET_TRY(write_cell(&join->out, first_column + i, value));
        if (fills && plan->config.mark_filled)
            SLEET_TRY(
                write_cell(&join->out, mark++, sleet_bool(is_gap && value.type != SLEET_NULL)));
        if (fills && cell->type != SLEET_NULL) join_fill_remember(join, key, i, row, manner);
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
    if (has_text || plan->fills_any) SLEET_TRY(finish_row(join, key, row, manner));
    if (manner == JOIN_LATE) {
        batch.late_by[batch.count] =
            join_later(sleet_time_sub(join_closed(join, key), row->time), 1);
        ++*join->late_rows;
    }
    out->count++;
    return sleet_batch_is_full(out) ? sleet_emit_columns(join->ctx, out) : SLEET_OK;
}
