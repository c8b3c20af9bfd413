/* Waiting by the wall clock, and readings whose rows have left.
 *
 * max_wait is counted in ticks. At each, the times that a key had reached move along by one, and
 * the rows before the one that falls off the end are overdue.
 *
 * A reading that is kept though its row has left goes to a second set of runs, where it holds up no
 * row that is in order. It waits there only for partners that come with it. */
#include "join.h"

/* Late readings */

void join_free_late(const join_task *join, join_readings **late) {
    if (!*late) return;
    join_release_readings(join, *late);
    *late = sleet_keyed_resize(join->keyed, *late, join_readings_size(join), 0);
}

/* On a live input the key's latest readings serve the late rows after them, and a later reading
 * takes their place. From files, what was latest when a late reading came would depend on timing.
 */
static sleet_status write_late_asof(join_task *join, join_key *key, join_readings *late) {
    join_asof_park(join, key);
    while (join_has_readings(late)) {
        if (join->is_live) SLEET_TRY(join_asof_unpark(join, key, late->earliest));
        SLEET_TRY(join_close_row(join, key, late));
    }
    if (!join->is_live) SLEET_TRY(join_asof_retire_all(join, key));
    return join_asof_unpark(join, key, SLEET_TIME_MAX);
}

sleet_status join_write_late(join_task *join, join_key *key, join_readings **late) {
    if (!*late) return SLEET_OK;
    if (join->plan.config.kind == SLEET_JOIN_ASOF) SLEET_TRY(write_late_asof(join, key, *late));
    while (join_has_readings(*late)) SLEET_TRY(join_close_row(join, key, *late));
    join_free_late(join, late);
    return SLEET_OK;
}

static sleet_status hold_late(join_task *join, join_key *key, join_readings **late, size_t series,
                              sleet_time time, const sleet_value *values) {
    if (!*late) {
        *late = sleet_keyed_resize(join->keyed, NULL, 0, join_readings_size(join));
        if (!*late) return SLEET_ERR_MEMORY;
        join_init_readings(join, *late);
    }
    return join_admit(join, key, *late, series, time, values);
}

sleet_status join_keep_late(join_task *join, join_key *key, size_t series, sleet_time time,
                            const sleet_value *values) {
    if (join->tick) {
        join_wait_of(join, key)->late_is_fresh = true;
        SLEET_TRY(hold_late(join, key, &join_clock_of(join, key)->late, series, time, values));
        return join_start_waiting(join, key);
    }
    /* Which partners came with it would depend on timing, which rows from files must not. */
    join_readings *alone = NULL;
    sleet_status status = hold_late(join, key, &alone, series, time, values);
    if (status == SLEET_OK) status = join_write_late(join, key, &alone);
    join_free_late(join, &alone);
    return status;
}

/* Ticks */

sleet_status join_start_waiting(join_task *join, join_key *key) {
    join_wait *wait = join_wait_of(join, key);
    if (wait->next_tick || !join_is_busy(join, key)) return SLEET_OK;
    wait->next_tick = sleet_time_add(sleet_keyed_now(join->keyed), join->tick);
    return sleet_keyed_wake_by(join->keyed, key, SLEET_WALL_TIMER, wait->next_tick);
}

/* Whether even the key's slowest input has run four times as fast as the wall clock for two ticks.
 * It is then working through a backlog, in which the waiting rows' partners are still to come. */
static bool is_catching_up(const join_task *join, join_key *key) {
    join_wait *wait = join_wait_of(join, key);
    const sleet_time watermark = sleet_keyed_watermark(join->keyed, key);
    const bool was = wait->was_catching_up;
    wait->was_catching_up = sleet_time_sub(watermark, wait->watermark_at_tick) / 4 > join->tick;
    wait->watermark_at_tick = watermark;
    return was && wait->was_catching_up;
}

static void age(join_wait *wait) {
    wait->overdue = join_later(wait->overdue, wait->reached[JOIN_WAIT_TICKS - 1]);
    memmove(&wait->reached[1], wait->reached, sizeof wait->reached - sizeof *wait->reached);
    wait->reached[0] = SLEET_TIME_MIN;
}

static sleet_status count_ticks(join_task *join, join_key *key, sleet_time now) {
    join_wait *wait = join_wait_of(join, key);
    join_readings **late = &join_clock_of(join, key)->late;
    const bool ages = !is_catching_up(join, key);
    bool late_is_due = false;
    for (int tick = 0; tick < JOIN_WAIT_TICKS && wait->next_tick <= now; tick++) {
        if (ages) age(wait);
        late_is_due |= *late && (!wait->late_is_fresh || ++wait->late_ticks == JOIN_WAIT_TICKS);
        wait->late_is_fresh = false;
        wait->next_tick = sleet_time_add(wait->next_tick, join->tick);
    }
    if (late_is_due) {
        wait->late_ticks = 0;
        SLEET_TRY(join_write_late(join, key, late));
    }
    if (wait->next_tick <= now || !join_is_busy(join, key))
        wait->next_tick = 0;
    else
        SLEET_TRY(sleet_keyed_wake_by(join->keyed, key, SLEET_WALL_TIMER, wait->next_tick));
    return join_arm(join, key);
}

sleet_status join_count_ticks(join_task *join) {
    const sleet_time now = sleet_keyed_now(join->keyed);
    for (join_key *key; (key = sleet_keyed_take_due(join->keyed, SLEET_WALL_TIMER, now));)
        SLEET_TRY(count_ticks(join, key, now));
    return SLEET_OK;
}
