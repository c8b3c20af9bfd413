/* Fill. Closed rows keep their nulls, and a cell is worked out as its row leaves. */
#include "join.h"

#include <math.h>

enum { DEAD_AFTER_ROWS = 1000 };
static const sleet_duration dead_after = SLEET_HOURS(1);

static sleet_time gap_end(const join_memory *memory, const sleet_fill *fill) {
    if (fill->max_gap == SLEET_FOREVER) return SLEET_TIME_MAX;
    return sleet_time_add(memory->time, fill->max_gap);
}

/* Whether the column has a last real value, at most max_gap before `time`. */
static bool reaches(const join_memory *memory, const sleet_fill *fill, sleet_time time) {
    return memory->cell.type != SLEET_NULL && time >= memory->time && time <= gap_end(memory, fill);
}

/* Rows that wait */

/* The first waiting row with a real value in this column, or NULL. */
static const join_entry *next_real(const join_task *join, join_fill_state *state, size_t column) {
    const join_run *waiting = &state->waiting;
    for (uint32_t *nulls = &state->memories[column].nulls_ahead;
         waiting->first + *nulls < waiting->end; ++*nulls) {
        const join_entry *row =
            join_run_at(waiting, join->plan.column_count, waiting->first + *nulls);
        if (row->cells[column].type != SLEET_NULL) return row;
    }
    return NULL;
}

/* On a live input the next value of a dead series never comes. A column that has no max_gap is
 * given up once its gap is both long and costly. */
static void give_up_on_dead_series(join_task *join, join_fill_state *state, sleet_time time) {
    if (!join->is_live || state->waiting.end - state->waiting.first < DEAD_AFTER_ROWS) return;
    for (size_t i = 0; i < join->plan.column_count; i++) {
        const sleet_fill *fill = &join->plan.fills[i];
        join_memory *memory = &state->memories[i];
        if (fill->method == SLEET_FILL_LINEAR && fill->max_gap == SLEET_FOREVER &&
            sleet_time_sub(time, memory->time) > dead_after && !next_real(join, state, i))
            join_cell_clear(join->keyed, &memory->cell);
    }
}

sleet_status join_fill_hold_row(join_task *join, join_key *key, join_manner manner) {
    const size_t width = join->plan.column_count, size = join_entry_size(width);
    const sleet_time time = join->row->time;
    join_fill_state *state = join_fill_of(join, key);
    join_run *rows = manner == JOIN_LATE ? &state->late_rows : &state->waiting;
    if (rows->end == rows->capacity) SLEET_TRY(join_run_make_room(join->keyed, rows, width));
    const uint32_t place = manner == JOIN_LATE ? join_run_place_for(rows, width, time) : rows->end;
    join_entry *row = join_run_at(rows, width, place);
    memmove(join_run_at(rows, width, place + 1), row, (rows->end++ - place) * size);
    memcpy(row, join->row, size);
    memset(join->row, 0, size);
    if (manner != JOIN_LATE) give_up_on_dead_series(join, state, time);
    return SLEET_OK;
}

sleet_time join_fill_due(const join_task *join, join_key *key) {
    join_fill_state *state = join_fill_of(join, key);
    const sleet_time time = join_first_waiting(join, key)->time;
    sleet_time due = SLEET_TIME_MIN;
    for (size_t i = 0; i < join->plan.column_count; i++) {
        const sleet_fill *fill = &join->plan.fills[i];
        const join_memory *memory = &state->memories[i];
        if (fill->method == SLEET_FILL_LINEAR && reaches(memory, fill, time) &&
            !next_real(join, state, i))
            due = join_later(due, sleet_time_add(gap_end(memory, fill), join->plan.horizon));
    }
    return due;
}

sleet_status join_fill_release(join_task *join, join_key *key) {
    join_fill_state *state = join_fill_of(join, key);
    SLEET_TRY(join_write_row(join, key, join_first_waiting(join, key), JOIN_IN_ORDER));
    state->waiting.first++;
    for (size_t i = 0; i < join->plan.column_count; i++)
        state->memories[i].nulls_ahead -= state->memories[i].nulls_ahead > 0;
    return SLEET_OK;
}

/* Late rows that wait */

/* With max_wait, a late row at a time that is still open is the partner of one in doubt, which no
 * fill reaches. */
bool join_fill_may_follow(const join_task *join, const join_key *key, sleet_time time) {
    if (time >= join_closed(join, key) && !join->flushing) return !join->tick;
    if (join_has_waiting_rows(join, key)) return time >= join_first_waiting(join, key)->time;
    return time >= key->earliest && join_has_readings(key);
}

static join_entry *first_late(const join_task *join, const join_key *key) {
    const join_run *rows = &join_fill_of(join, key)->late_rows;
    return join_run_at(rows, join->plan.column_count, rows->first);
}

sleet_time join_fill_first_late(const join_task *join, const join_key *key) {
    return first_late(join, key)->time;
}

/* After a flush its time is closed, so that no filled row can follow it. */
sleet_status join_fill_release_late(join_task *join, join_key *key) {
    join_entry *row = first_late(join, key);
    if (join->clock_offset) {
        join_clock *clock = join_clock_of(join, key);
        clock->closed = join_later(clock->closed, sleet_time_add(row->time, 1));
    }
    SLEET_TRY(join_write_row(join, key, row, JOIN_LATE));
    join_fill_of(join, key)->late_rows.first++;
    return SLEET_OK;
}

/* Values */

static double distance(sleet_time from, sleet_time to) {
    return (double)((uint64_t)to - (uint64_t)from);
}

static double interpolate(double from, double to, double elapsed, double span) {
    if (span == 0) return from; /* between two ties */

    /* Dividing last keeps whole results whole; the other form cannot overflow. */
    const double value = from + (to - from) * elapsed / span;
    return isfinite(value) ? value : from * (1 - elapsed / span) + to * (elapsed / span);
}

static sleet_value linear_value(const join_task *join, join_fill_state *state, size_t column,
                                sleet_time time) {
    const join_memory *memory = &state->memories[column];
    const join_entry *next = next_real(join, state, column);
    if (!next || !reaches(memory, &join->plan.fills[column], next->time)) return sleet_null();

    const sleet_value before = join_cell_value(&memory->cell);
    const sleet_value after = join_cell_value(&next->cells[column]);
    double from, to;
    if (sleet_get_f64(&before, &from) != SLEET_OK || sleet_get_f64(&after, &to) != SLEET_OK)
        return sleet_null();
    return sleet_f64(
        interpolate(from, to, distance(memory->time, time), distance(memory->time, next->time)));
}

bool join_fill_needs_memory(const sleet_fill *fill) {
    if (fill->method == SLEET_FILL_CONSTANT) return fill->max_gap != SLEET_FOREVER;
    return fill->method != SLEET_FILL_NONE;
}

sleet_value join_fill_value(const join_task *join, join_key *key, size_t column, sleet_time time) {
    const sleet_fill *fill = &join->plan.fills[column];
    join_fill_state *state = join_fill_of(join, key);
    if (!join_fill_needs_memory(fill)) return fill->constant;
    if (!reaches(&state->memories[column], fill, time)) return sleet_null();
    if (fill->method == SLEET_FILL_LINEAR) return linear_value(join, state, column, time);
    if (fill->method == SLEET_FILL_CONSTANT) return fill->constant;
    return join_cell_value(&state->memories[column].cell);
}

/* A value whose time is in doubt is better than none, but replaces no other. A late one serves the
 * rows to come, but not from files, where that would depend on timing. */
static bool replaces(const join_task *join, const join_key *key, const join_memory *memory,
                     sleet_time time, join_manner manner) {
    const bool is_empty = memory->cell.type == SLEET_NULL;
    if (manner != JOIN_LATE) return manner == JOIN_IN_ORDER || is_empty;
    return join->is_live && (is_empty || time >= memory->time) && time < join_closed(join, key) &&
           (!join_has_waiting_rows(join, key) || time <= join_first_waiting(join, key)->time);
}

void join_fill_remember(join_task *join, join_key *key, size_t column, join_entry *row,
                        join_manner manner) {
    const sleet_fill *fill = &join->plan.fills[column];
    join_memory *memory = &join_fill_of(join, key)->memories[column];
    join_cell *cell = &row->cells[column];
    if (!join_fill_needs_memory(fill) || !replaces(join, key, memory, row->time, manner)) return;
    const bool is_number =
        cell->type == SLEET_I64 || cell->type == SLEET_U64 || cell->type == SLEET_F64;
    memory->time = row->time;
    if (fill->method == SLEET_FILL_LINEAR && !is_number)
        join_cell_clear(join->keyed, &memory->cell);
    else
        join_cell_move(join->keyed, &memory->cell, cell);
}

sleet_time join_fill_horizon(const join_task *join, const join_key *key) {
    if (join->plan.config.kind == SLEET_JOIN_ASOF) return join_asof_horizon(join, key);
    sleet_time horizon = SLEET_TIME_MIN;
    for (size_t i = 0; join->fill_offset && i < join->plan.column_count; i++) {
        const join_memory *memory = &join_fill_of(join, key)->memories[i];
        if (memory->cell.type != SLEET_NULL)
            horizon = join_later(horizon, gap_end(memory, &join->plan.fills[i]));
    }
    return horizon;
}
