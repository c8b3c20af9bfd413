/* The as-of join. A reading of any series but the leader makes no row. It becomes its series'
 * latest, in the memories of that series' columns, and the leader's rows borrow from it. */
#include "join.h"

static join_memory *latest_of(const join_task *join, const join_key *key, size_t index) {
    return &join_fill_of(join, key)->memories[join->plan.series[index].first_column];
}

/* Empties the series' latest. If no row had it, it is set aside. */
static sleet_status retire(join_task *join, join_key *key, size_t index) {
    const join_series *series = &join->plan.series[index];
    join_memory *latest = latest_of(join, key, index);
    if (latest->use == JOIN_NO_READING) return SLEET_OK;
    const bool is_unused = latest->use == JOIN_UNUSED;
    join_entry *reading = join->spare;
    latest->use = JOIN_NO_READING;
    reading->time = latest->time;
    for (size_t i = 0; i < series->width; i++) {
        reading->cells[i] = latest[i].cell;
        latest[i].cell = (join_cell){0};
    }
    const sleet_status status =
        is_unused ? join_set_aside(join, SLEET_UNMATCHED, key, series, reading) : SLEET_OK;
    for (size_t i = 0; i < series->width; i++) join_cell_clear(join->keyed, &reading->cells[i]);
    return status;
}

sleet_status join_asof_retire_all(join_task *join, join_key *key) {
    for (size_t i = 0; i < join->plan.series_count; i++) SLEET_TRY(retire(join, key, i));
    return SLEET_OK;
}

sleet_status join_asof_retire_unused(join_task *join, join_key *key) {
    for (size_t i = 0; i < join->plan.series_count; i++) {
        if (latest_of(join, key, i)->use != JOIN_UNUSED) continue;
        sleet_keyed_mark_changed(join->keyed, key);
        SLEET_TRY(retire(join, key, i));
    }
    return SLEET_OK;
}

sleet_status join_asof_take(join_task *join, join_key *key, size_t index) {
    const join_series *series = &join->plan.series[index];
    join_memory *latest = latest_of(join, key, index);
    SLEET_TRY(retire(join, key, index));
    latest->use = JOIN_UNUSED;
    latest->time = join->row->time;
    for (size_t i = 0; i < series->width; i++)
        join_cell_move(join->keyed, &latest[i].cell, &join->row->cells[series->first_column + i]);
    return SLEET_OK;
}

static sleet_time reach_of(const join_task *join, const join_memory *latest) {
    if (latest->use == JOIN_NO_READING) return SLEET_TIME_MIN;
    const sleet_duration max_gap = join->plan.config.max_gap;
    return max_gap == SLEET_FOREVER ? SLEET_TIME_MAX : sleet_time_add(latest->time, max_gap);
}

sleet_status join_asof_lend(join_task *join, join_key *key, size_t index) {
    const join_series *series = &join->plan.series[index];
    join_memory *latest = latest_of(join, key, index);
    const sleet_time time = join->row->time;
    if (latest->use == JOIN_NO_READING || time < latest->time || time > reach_of(join, latest))
        return SLEET_OK;
    *join->used += latest->use == JOIN_UNUSED;
    latest->use = JOIN_USED;
    for (size_t i = 0; i < series->width; i++)
        SLEET_TRY(join_cell_store(join->keyed, &join->row->cells[series->first_column + i],
                                  join_cell_value(&latest[i].cell)));
    return SLEET_OK;
}

sleet_time join_asof_horizon(const join_task *join, const join_key *key) {
    sleet_time horizon = SLEET_TIME_MIN;
    for (size_t i = 0; i < join->plan.series_count; i++)
        horizon = join_later(horizon, reach_of(join, latest_of(join, key, i)));
    return horizon;
}

void join_asof_park(join_task *join, join_key *key) {
    const size_t size = join->plan.column_count * sizeof(join_memory);
    memcpy(join->parked, join_fill_of(join, key)->memories, size);
    memset(join_fill_of(join, key)->memories, 0, size);
}

sleet_status join_asof_unpark(join_task *join, join_key *key, sleet_time through) {
    for (size_t i = 0; i < join->plan.series_count; i++) {
        join_memory *parked = &join->parked[join->plan.series[i].first_column];
        const size_t size = join->plan.series[i].width * sizeof *parked;
        if (parked->use == JOIN_NO_READING || parked->time > through) continue;
        SLEET_TRY(retire(join, key, i));
        memcpy(latest_of(join, key, i), parked, size);
        memset(parked, 0, size);
    }
    return SLEET_OK;
}
