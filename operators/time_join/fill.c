/* Fill. Closed rows keep their nulls, and a cell is worked out as its row leaves. */
#include "tracks.h"

#include <math.h>

static bool is_number(const sleet_value *value) {
    return value->type == SLEET_I64 || value->type == SLEET_U64 || value->type == SLEET_F64;
}

static sleet_time gap_end(const join_memory *memory, const sleet_fill *fill) {
    if (fill->max_gap == SLEET_FOREVER) return SLEET_TIME_MAX;
    return sleet_time_add(memory->time, fill->max_gap);
}

/* Whether the column has a last real value, at most max_gap before `time`. */
static bool reaches(const join_memory *memory, const sleet_fill *fill, sleet_time time) {
    return memory->tag && time <= gap_end(memory, fill);
}

/* The first closed row with a real value in this column, or NULL. */
static join_slot *next_real(const join_slots *slots, join_track *track, size_t column) {
    join_id *ahead = &track->memories[column].ahead;
    for (join_id id = *ahead ? *ahead : track->closed.head; id;) {
        join_slot *row = join_slot_at(slots, id);
        *ahead = id;
        if (!join_cell_is_null(join_value_cell(slots, row, column))) return row;
        id = row->next;
    }
    return NULL;
}

sleet_time join_fill_due(const join_task *join, join_track *track) {
    const sleet_time time = join_slot_at(&join->slots, track->closed.head)->time;
    sleet_time due = SLEET_TIME_MIN;
    for (size_t i = 0; i < join->plan.column_count; i++) {
        const sleet_fill *fill = &join->plan.fills[i];
        const join_memory *memory = &track->memories[i];
        if (fill->method != SLEET_FILL_LINEAR || !reaches(memory, fill, time)) continue;
        if (next_real(&join->slots, track, i)) continue;
        const sleet_time given_up =
            sleet_time_add(gap_end(memory, fill), join->plan.config.tolerance);
        if (given_up > due) due = given_up;
    }
    return due;
}

static double distance(sleet_time from, sleet_time to) {
    return (double)((uint64_t)to - (uint64_t)from);
}

static double interpolate(double from, double to, double elapsed, double span) {
    /* Dividing last keeps whole results whole; the other form cannot overflow. */
    const double value = from + (to - from) * elapsed / span;
    return isfinite(value) ? value : from * (1 - elapsed / span) + to * (elapsed / span);
}

static sleet_value linear_value(const join_task *join, join_track *track, size_t column,
                                sleet_time time) {
    const join_slots *slots = &join->slots;
    join_memory *memory = &track->memories[column];
    join_slot *next = next_real(slots, track, column);
    if (!next || !reaches(memory, &join->plan.fills[column], next->time)) return sleet_null();

    const sleet_value before = join_cell_value(slots, join_memory_cell(memory));
    const sleet_value after = join_cell_value(slots, join_value_cell(slots, next, column));
    double from, to;
    if (sleet_get_f64(&before, &from) != SLEET_OK || sleet_get_f64(&after, &to) != SLEET_OK)
        return sleet_null();
    return sleet_f64(
        interpolate(from, to, distance(memory->time, time), distance(memory->time, next->time)));
}

static sleet_value filled_value(const join_task *join, join_track *track, size_t column,
                                sleet_time time) {
    const sleet_fill *fill = &join->plan.fills[column];
    join_memory *memory = &track->memories[column];
    if (fill->method == SLEET_FILL_CONSTANT && fill->max_gap == SLEET_FOREVER)
        return fill->constant;
    if (!reaches(memory, fill, time)) return sleet_null();
    if (fill->method == SLEET_FILL_LINEAR) return linear_value(join, track, column, time);
    if (fill->method == SLEET_FILL_CONSTANT) return fill->constant;
    return join_cell_value(&join->slots, join_memory_cell(memory));
}

/* Takes over the real values of a row that has left, where later rows can use them. */
static void remember(join_task *join, join_track *track, join_id id) {
    join_slots *slots = &join->slots;
    join_slot *row = join_slot_at(slots, id);
    for (size_t i = 0; i < join->plan.column_count; i++) {
        const sleet_fill *fill = &join->plan.fills[i];
        join_memory *memory = &track->memories[i];
        if (memory->ahead == id) memory->ahead = 0;

        const join_cell cell = join_value_cell(slots, row, i);
        if (fill->method == SLEET_FILL_NONE || join_cell_is_null(cell)) continue;
        if (fill->method == SLEET_FILL_CONSTANT && fill->max_gap == SLEET_FOREVER) continue;
        const sleet_value value = join_cell_value(slots, cell);
        memory->time = row->time;
        if (fill->method == SLEET_FILL_LINEAR && !is_number(&value))
            join_cell_clear(slots, join_memory_cell(memory));
        else
            join_cell_move(slots, join_memory_cell(memory), cell);
    }
}

sleet_status join_fill_emit(join_task *join, join_track *track) {
    const join_plan *plan = &join->plan;
    join_slot *row = join_slot_at(&join->slots, track->closed.head);
    sleet_value *columns = join_row_values(join, row, join->record);
    sleet_value *marks = columns + plan->column_count; /* emitted only with mark_filled */
    for (size_t i = 0; i < plan->column_count; i++) {
        if (plan->fills[i].method == SLEET_FILL_NONE) continue;
        const bool missing = columns[i].type == SLEET_NULL;
        if (missing) columns[i] = filled_value(join, track, i, row->time);
        *marks++ = sleet_bool(missing && columns[i].type != SLEET_NULL);
    }
    SLEET_TRY(sleet_emit(join->ctx, (sleet_values){join->record, plan->fields.count}));

    const join_id id = join_queue_pop(&join->slots, &track->closed);
    remember(join, track, id);
    join_slot_free(&join->slots, id);
    return SLEET_OK;
}

bool join_fill_remembers(const join_task *join, const join_track *track, sleet_time time) {
    for (size_t i = 0; i < join->plan.column_count; i++)
        if (reaches(&track->memories[i], &join->plan.fills[i], time)) return true;
    return false;
}
