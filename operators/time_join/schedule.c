/* What a key does next, and when. */
#include "join.h"

typedef enum join_action {
    JOIN_WAIT,
    JOIN_CLOSE_ROW,
    JOIN_RELEASE_ROW,
    JOIN_RELEASE_LATE_ROW
} join_action;

typedef struct join_step {
    join_action action;
    sleet_time due; /* the time that the watermark has passed, or must pass */
} join_step;

bool join_is_busy(const join_task *join, const join_key *key) {
    return join_has_readings(key) || join_has_waiting_rows(join, key) || join_late_of(join, key) ||
           join_has_late_rows(join, key);
}

/* Whether a row at `time` need wait no longer for the watermark to pass `due`. */
static inline bool is_ready(const join_task *join, const join_key *key, sleet_time time,
                            sleet_time due) {
    return due < join_closed(join, key) || join->flushing ||
           (join->tick && time < join_wait_of(join, key)->overdue);
}

/* A row gives up on linear fill only after every row that could end its gap has closed. */
static inline join_step next_step_in_order(const join_task *join, join_key *key) {
    const bool has_waiting = join_has_waiting_rows(join, key);
    const sleet_time fill_due = has_waiting ? join_fill_due(join, key) : SLEET_TIME_MAX;
    if (fill_due == SLEET_TIME_MIN) return (join_step){JOIN_RELEASE_ROW, fill_due};

    const sleet_time close_due = sleet_time_add(key->earliest, join->plan.horizon);
    if (is_ready(join, key, key->earliest, close_due) && join_has_readings(key))
        return (join_step){JOIN_CLOSE_ROW, close_due};
    if (has_waiting && is_ready(join, key, join_first_waiting(join, key)->time, fill_due))
        return (join_step){JOIN_RELEASE_ROW, fill_due};
    return (join_step){JOIN_WAIT, join_earlier(close_due, fill_due)};
}

static inline join_step next_step(const join_task *join, join_key *key) {
    join_step step = next_step_in_order(join, key);
    if (!join_has_late_rows(join, key)) return step;
    const sleet_time time = join_fill_first_late(join, key);
    if (!join_fill_may_follow(join, key, time)) return (join_step){JOIN_RELEASE_LATE_ROW, time};
    if (time >= join_closed(join, key)) step.due = join_earlier(step.due, time);
    return step;
}

static inline sleet_status take_step(join_task *join, join_key *key, join_action action) {
    if (action == JOIN_CLOSE_ROW) return join_close_row(join, key, key);
    return action == JOIN_RELEASE_ROW ? join_fill_release(join, key)
                                      : join_fill_release_late(join, key);
}

static void prefetch_fronts(const join_task *join, const join_key *key) {
    for (size_t i = 0; key && i < key->run_count; i++) {
        const join_run *run = &key->runs[i];
        const size_t size = join_entry_size(join_series_of(join, run)->width);
        const uintptr_t front = (uintptr_t)run->entries + run->first * size;
        join_prefetch(front);
        join_prefetch(front + size + sizeof(sleet_time) - 1);
    }
}

/* Times on different keys' clocks do not compare, so only a key that is ready has its timer set.
 * Its rows then close as soon as the batch has been taken in. */
static inline sleet_status arm_on_key_clock(join_task *join, join_key *key, join_step step) {
    if (join->tick) {
        /* Readings that come from now on have waits of their own, whatever their times. */
        if (step.action == JOIN_WAIT) join_wait_of(join, key)->overdue = SLEET_TIME_MIN;
        SLEET_TRY(join_start_waiting(join, key));
    }
    if (step.action == JOIN_WAIT) return SLEET_OK;
    prefetch_fronts(join, key);
    return sleet_keyed_wake_by(join->keyed, key, JOIN_ROW_TIMER, SLEET_TIME_MIN);
}

static inline sleet_status arm_on_stream_clock(join_task *join, join_key *key, join_step step) {
    if (join_has_waiting_rows(join, key))
        SLEET_TRY(sleet_keyed_wake_by(join->keyed, key, JOIN_WAITING_TIMER,
                                      join_first_waiting(join, key)->time));
    if (step.action != JOIN_WAIT) /* SLEET_TIME_MAX would be never */
        step.due = join_earlier(step.due, SLEET_TIME_MAX - 1);

    if (!join_is_busy(join, key)) {
        step.due = join_fill_horizon(join, key);
        if (step.due < join->closed || step.due == SLEET_TIME_MIN) {
            if (join->plan.config.kind == SLEET_JOIN_ASOF)
                SLEET_TRY(join_asof_retire_all(join, key));
            sleet_keyed_remove(join->keyed, key);
            return SLEET_OK;
        }
        return sleet_keyed_wake_by(join->keyed, key, JOIN_MEMORY_TIMER, step.due);
    }
    return sleet_keyed_wake_by(join->keyed, key, JOIN_ROW_TIMER, step.due);
}

static inline sleet_status arm_for(join_task *join, join_key *key, join_step step) {
    return join->clock_offset ? arm_on_key_clock(join, key, step)
                              : arm_on_stream_clock(join, key, step);
}

/* Returns whether it moved. Once all inputs have ended it stays, for the job may go on later. */
static inline bool move_clock(join_task *join, join_key *key) {
    if (!join->clock_offset) return false;
    join_clock *clock = join_clock_of(join, key);
    const sleet_time watermark = sleet_keyed_watermark(join->keyed, key);
    const bool moves = watermark > clock->closed && watermark != SLEET_TIME_MAX;
    if (moves) clock->closed = watermark;
    return moves;
}

sleet_status join_arm(join_task *join, join_key *key) {
    move_clock(join, key);
    return arm_for(join, key, next_step(join, key));
}

sleet_status join_arm_all(join_task *join) {
    size_t cursor = 0;
    for (join_key *key; (key = sleet_keyed_next(join->keyed, &cursor));) {
        if (move_clock(join, key)) sleet_keyed_mark_changed(join->keyed, key);
        SLEET_TRY(arm_for(join, key, next_step(join, key)));
    }
    return SLEET_OK;
}

/* Running */

/* Gives back the room that a backlog took, which a key that falls silent would keep for ever. */
static sleet_status shrink_runs(join_task *join, join_key *key) {
    for (size_t i = 0; i < key->run_count; i++) {
        join_run *run = &key->runs[i];
        SLEET_TRY(join_run_shrink(join->keyed, run, join_series_of(join, run)->width));
    }
    if (!join->fill_offset) return SLEET_OK;
    return join_run_shrink(join->keyed, &join_fill_of(join, key)->waiting, join->plan.column_count);
}

/* On the stream's clock a key closes one row at a time, since other keys' rows may come between. */
static sleet_status run_key(join_task *join, join_key *key) {
    join_step step = next_step(join, key);
    while (step.action != JOIN_WAIT) {
        SLEET_TRY(take_step(join, key, step.action));
        step = next_step(join, key);
        if (step.action == JOIN_CLOSE_ROW && !join->clock_offset) break;
        if (sleet_output_full(join->ctx)) break;
    }
    if (join->clock_offset || key->earliest == SLEET_TIME_MAX) SLEET_TRY(shrink_runs(join, key));
    return arm_for(join, key, step);
}

sleet_status join_write_out(join_task *join, join_key *key) {
    const bool was_flushing = join->flushing;
    join->flushing = true;
    for (join_step step; (step = next_step(join, key)).action != JOIN_WAIT;)
        SLEET_TRY(take_step(join, key, step.action));
    if (join->clock_offset) SLEET_TRY(join_write_late(join, key, &join_clock_of(join, key)->late));
    join->flushing = was_flushing;
    return join->plan.config.kind == SLEET_JOIN_ASOF ? join_asof_retire_all(join, key) : SLEET_OK;
}

/* A key that is busy gets this timer again once its rows have left. */
static sleet_status expire_memories(join_task *join) {
    if (join->closed == SLEET_TIME_MIN) return SLEET_OK;
    for (join_key *key;
         (key = sleet_keyed_take_due(join->keyed, JOIN_MEMORY_TIMER, join->closed - 1));)
        if (!join_is_busy(join, key)) SLEET_TRY(join_arm(join, key));
    return SLEET_OK;
}

sleet_status join_run_due(join_task *join) {
    const bool takes_all = join->flushing || join->clock_offset;
    const sleet_time through = takes_all ? SLEET_TIME_MAX : sleet_time_sub(join->closed, 1);
    bool full = false;
    while ((takes_all || through < join->closed) && !(full = sleet_output_full(join->ctx))) {
        join_key *key = sleet_keyed_take_due(join->keyed, JOIN_ROW_TIMER, through);
        if (!key) break;
        if (!join->clock_offset)
            prefetch_fronts(join, sleet_keyed_upcoming(join->keyed, JOIN_ROW_TIMER));
        SLEET_TRY(run_key(join, key));
    }
    SLEET_TRY(expire_memories(join));
    SLEET_TRY(sleet_emit_columns(join->ctx, &join->out));
    return full ? SLEET_AGAIN : SLEET_OK;
}

sleet_status join_earliest_to_come(join_task *join, sleet_time *out) {
    *out = sleet_time_sub(join->closed, join->plan.horizon);
    /* A timer may be that of a row which has left. It then moves on to its key's next. */
    for (sleet_time time; (time = sleet_keyed_first_due(join->keyed, JOIN_WAITING_TIMER)) < *out;) {
        join_key *key = sleet_keyed_take_due(join->keyed, JOIN_WAITING_TIMER, time);
        if (!join_has_waiting_rows(join, key)) continue;
        const sleet_time waiting = join_first_waiting(join, key)->time;
        SLEET_TRY(sleet_keyed_wake_by(join->keyed, key, JOIN_WAITING_TIMER, waiting));
        *out = join_earlier(*out, waiting);
    }
    return SLEET_OK;
}
