/* One task of a TimeJoin. Each key has a run of unused readings for each input, in order of time.
 * That one structure serves exact times, tolerance, fill and both kinds of clock:
 *
 * 1. Intake puts a reading in its run, unless it is late.
 * 2. The key's timer is set to when its next row can close. On the stream's clock that is a time
 *    which the watermark must pass, so rows leave in order of time across keys. On a key's own
 *    clock the timer is only set once the row is ready.
 * 3. Closing a row takes the front reading of each run that is within the tolerance.
 * 4. The row is filled and leaves, or first waits for the values that linear fill needs. */
#ifndef JOIN_JOIN_H
#define JOIN_JOIN_H

#include "plan.h"
#include "run.h"

/* Most inputs have one value. A function so marked is compiled once for a width of 1 and once for
 * any, from the same source. */
#define JOIN_FOR_EACH_WIDTH __attribute__((always_inline)) static inline

/* A key's timers in event time. The second is at the time of its first row that waits for fill. */
enum { JOIN_ROW_TIMER, JOIN_WAITING_TIMER };

/* A key's block. What the config calls for of join_clock and join_fill_state follows the runs. */
typedef struct join_key {
    sleet_time earliest; /* of its readings, if it has any; otherwise SLEET_TIME_MAX */
    join_run runs[];
} join_key;

/* max_wait is counted in this many ticks. */
enum { JOIN_WAIT_TICKS = 4 };

/* With key clocks. Without max_wait only the first member is there. */
typedef struct join_clock {
    sleet_time closed;  /* earlier readings are late */
    sleet_time overdue; /* earlier rows have waited for max_wait */

    /* One past the greatest time that it had taken in: now, a tick ago, and so on. */
    sleet_time reached[JOIN_WAIT_TICKS];
    sleet_time next_tick; /* on the clock of wall timers; 0 while nothing waits */
} join_clock;

/* A column's last real value among the rows that have left. */
typedef struct join_memory {
    sleet_time time;
    uint32_t nulls_ahead; /* so many waiting rows, from the first on, are null in this column */
    join_cell cell;
} join_memory;

/* With any fill. */
typedef struct join_fill_state {
    join_run waiting; /* rows that are closed, with their nulls, and have not left */
    join_memory memories[];
} join_fill_state;

typedef struct join_task {
    sleet_context *ctx;
    join_plan plan;
    sleet_keyed *keyed;
    size_t clock_offset, fill_offset; /* within a join_key; 0 for a part that is not there */
    sleet_duration tick;              /* of max_wait; 0 without */

    sleet_time closed; /* on the stream's clock: earlier readings are late */
    sleet_time newest; /* the greatest time that was taken in */
    bool flushing;     /* rows leave without waiting */
    bool has_unsorted; /* some run may have an unsorted tail */

    sleet_batch out;
    join_entry *row;        /* the row that is closing; its cells own nothing in between */
    join_entry *no_reading; /* all nulls, at the greatest time */
    sleet_value *values;    /* room for a record of a checkpoint, or a reject */
    bool *covered;          /* room for each column */

    uint64_t *used, *late_after_wait;
    double *late_by_seconds, *state_bytes;
} join_task;

static inline sleet_time join_later(sleet_time a, sleet_time b) {
    return a > b ? a : b;
}

static inline sleet_time join_earlier(sleet_time a, sleet_time b) {
    return a < b ? a : b;
}

static inline join_clock *join_clock_of(const join_task *join, const join_key *key) {
    return (join_clock *)((const char *)key + join->clock_offset);
}

static inline join_fill_state *join_fill_of(const join_task *join, const join_key *key) {
    return (join_fill_state *)((const char *)key + join->fill_offset);
}

static inline bool join_has_waiting_rows(const join_task *join, const join_key *key) {
    return join->fill_offset && !join_run_is_empty(&join_fill_of(join, key)->waiting);
}

static inline join_entry *join_first_waiting(const join_task *join, const join_key *key) {
    const join_run *waiting = &join_fill_of(join, key)->waiting;
    return join_run_at(waiting, join->plan.column_count, waiting->first);
}

/* intake.c */

sleet_status join_take_batch(join_task *join, sleet_batch *in);

/* Puts a reading that is not late in its run. */
sleet_status join_admit(join_task *join, join_key *key, size_t input, sleet_time time,
                        const sleet_value *values);

/* Brings the unsorted tails of the key's runs into order. */
sleet_status join_sort_runs(join_task *join, join_key *key);

/* Sets a reading aside as overwritten or unmatched, and leaves its cells null. */
sleet_status join_set_aside(join_task *join, sleet_reason reason, const join_key *key,
                            const join_input *input, join_entry *reading);

/* schedule.c */

bool join_has_rows(const join_task *join, const join_key *key);

/* After a change to a key: moves its own clock as far as its watermark, and sets its timers. On the
 * stream's clock a key that has nothing to keep is removed. */
sleet_status join_arm(join_task *join, join_key *key);

/* After a change that bears on every key. */
sleet_status join_arm_all(join_task *join);

/* Closes and emits all rows that are due. SLEET_AGAIN if the output filled up first. */
sleet_status join_run_due(join_task *join);

/* Counts the ticks of max_wait that have passed. */
sleet_status join_count_ticks(join_task *join);

/* Once all that is due has left, no row to come is earlier than this. */
sleet_status join_earliest_to_come(join_task *join, sleet_time *out);

/* rows.c */

/* Closes the key's next row. It leaves, waits for linear fill, or is set aside as unmatched. */
sleet_status join_close_row(join_task *join, join_key *key);

/* Fills the row and writes it to `out`. Its cells own nothing afterwards. */
sleet_status join_write_row(join_task *join, join_key *key, join_entry *row);

/* fill.c */

/* Moves join->row to the key's rows that wait. */
sleet_status join_fill_hold_row(join_task *join, join_key *key);

/* The watermark must pass this time before the first waiting row can be filled. SLEET_TIME_MIN if
 * it has all that it needs. */
sleet_time join_fill_due(const join_task *join, join_key *key);

/* Writes the first waiting row. */
sleet_status join_fill_release(join_task *join, join_key *key);

/* What stands for a null in this column of a row that is leaving. It borrows from the key. */
sleet_value join_fill_value(const join_task *join, join_key *key, size_t column, sleet_time time);

/* Takes over a real value of a row that has left, if later rows can use it. */
void join_fill_remember(join_task *join, join_key *key, size_t column, sleet_time time,
                        join_cell *cell);

/* The last time at which a row could be filled from the key's memories, or SLEET_TIME_MIN. */
sleet_time join_fill_horizon(const join_task *join, const join_key *key);

/* checkpoint.c */

enum { JOIN_RECORD_EXTRA = 6 }; /* the most values of a record, besides a key and the columns */

sleet_status join_save(sleet_context *ctx);
sleet_status join_restore(sleet_context *ctx, uint32_t key_group, sleet_values record);

#endif
