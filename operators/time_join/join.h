/* One task of a TimeJoin. Each key has a run of unused readings for each series, in order of time.
 * That one structure serves exact times, tolerance, fill and both kinds of clock:
 *
 * 1. Intake puts a reading in its run, unless it is late; see wait.c for those.
 * 2. The key's timer is set to when its next row can close. On the stream's clock that is a time
 *    which the watermark must pass, so rows leave in order of time across keys. On a key's own
 *    clock the timer is only set once the row is ready.
 * 3. Closing a row takes the front reading of each run that belongs to it.
 * 4. The row is filled and leaves, or first waits for the values that linear fill needs. */
#ifndef JOIN_JOIN_H
#define JOIN_JOIN_H

#include "plan.h"
#include "run.h"

/* Most inputs have one value. A function so marked is compiled once for a width of 1 and once for
 * any, from the same source. */
#define JOIN_FOR_EACH_WIDTH __attribute__((always_inline)) static inline

/* A key's timers in event time. The second is at the time of its first row that waits for fill,
 * and the third at the last time that its memories can fill. */
enum { JOIN_ROW_TIMER, JOIN_WAITING_TIMER, JOIN_MEMORY_TIMER, JOIN_TIMER_COUNT };

/* Where a join has at most this many series, a run for each lies right behind the readings. */
enum { JOIN_INLINE_RUNS_MAX = 8 };

/* The unused readings of one key. Of many series a key has few as a rule, so it then gets a run
 * with its first reading of each. */
typedef struct join_readings {
    sleet_time earliest; /* SLEET_TIME_MAX if there are none */
    join_run *runs;      /* in the order of their series */
    uint32_t run_count;
    uint32_t heard_in; /* on a live input: the number of the last batch that had the key */
    join_run inline_runs[];
} join_readings;

/* A key's block starts with its readings. What the config calls for of the parts below follows. */
typedef join_readings join_key;

/* With key clocks. */
typedef struct join_clock {
    sleet_time closed;   /* the rows of earlier readings have left */
    join_readings *late; /* those that wait for their partners, or NULL */
} join_clock;

/* max_wait is counted in this many ticks. */
enum { JOIN_WAIT_TICKS = 4 };

/* With max_wait. */
typedef struct join_wait {
    sleet_time overdue; /* earlier rows have waited for max_wait, and are about to leave */

    /* One past the greatest time that was taken in since the last tick, in the one before, and so
     * on. */
    sleet_time reached[JOIN_WAIT_TICKS];
    sleet_time next_tick; /* on the clock of wall timers; 0 while nothing waits */
    sleet_time watermark_at_tick;

    sleet_duration lead; /* how far ahead of the wall clock the key's clock is known to run */
    sleet_time doubted;  /* the time of the last row, if it was JOIN_IN_DOUBT */

    uint8_t late_ticks; /* since the first of the late readings came */
    bool late_is_fresh; /* one came since the last tick */
    bool was_catching_up;
} join_wait;

enum { JOIN_NO_READING, JOIN_UNUSED, JOIN_USED };

/* A column's last real value among the rows that have left. */
typedef struct join_memory {
    sleet_time time;
    uint32_t nulls_ahead; /* so many waiting rows, from the first on, are null in this column */
    join_cell cell;
    uint8_t use; /* as-of, in a series' first column: what has become of its latest reading */
} join_memory;

/* With any fill, and in an as-of join. */
typedef struct join_fill_state {
    join_run waiting;   /* rows that are closed, with their nulls, and have not left */
    join_run late_rows; /* they follow the rows in order that could be filled at their times */
    join_memory memories[];
} join_fill_state;

enum { JOIN_GUESSES = 256 };

typedef struct join_task {
    sleet_context *ctx;
    join_plan plan;
    sleet_keyed *keyed;

    /* Within a join_key; 0 for a part that is not there. */
    size_t clock_offset, wait_offset, fill_offset;

    sleet_duration tick; /* of max_wait; 0 without */
    sleet_time closed;   /* on the stream's clock: earlier readings are late */
    sleet_time newest;   /* the greatest time that was taken in */
    sleet_time now;      /* the wall clock if times should follow it, or else SLEET_TIME_MAX */
    bool is_live;
    bool flushing;     /* rows leave without waiting */
    bool has_unsorted; /* some run may have an unsorted tail */

    uint32_t batch_number; /* of the last; it wraps around */
    size_t keys_after_sweep;
    bool has_evicted;

    bool has_started;
    sleet_buffer deferred; /* records of a checkpoint that wait for that, encoded */

    sleet_batch out;
    join_entry *row;        /* the row that is closing; its cells own nothing in between */
    join_entry *spare;      /* room for a reading */
    join_entry *no_reading; /* all nulls, at the greatest time */
    sleet_value *values;    /* room for a record of a checkpoint, or a reject */
    join_memory *parked;    /* room for a key's memories; see join_asof_park */
    bool *covered;          /* room for each column */

    const join_series *guesses[JOIN_GUESSES];     /* for the names of metrics */
    uint16_t series_by_row[SLEET_BATCH_ROWS_MAX]; /* of a long input's batch */

    uint64_t *used, *late_rows, *forgotten_early;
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

static inline join_wait *join_wait_of(const join_task *join, const join_key *key) {
    return (join_wait *)((const char *)key + join->wait_offset);
}

/* The rows of the key's earlier readings have left. */
static inline sleet_time join_closed(const join_task *join, const join_key *key) {
    return join->clock_offset ? join_clock_of(join, key)->closed : join->closed;
}

static inline join_readings *join_late_of(const join_task *join, const join_key *key) {
    return join->clock_offset ? join_clock_of(join, key)->late : NULL;
}

static inline bool join_has_readings(const join_readings *readings) {
    bool any = readings->earliest != SLEET_TIME_MAX; /* but a reading may have that very time */
    for (size_t i = 0; !any && i < readings->run_count; i++)
        any = !join_run_is_empty(&readings->runs[i]);
    return any;
}

static inline const join_series *join_series_of(const join_task *join, const join_run *run) {
    return &join->plan.series[run->series];
}

static inline join_fill_state *join_fill_of(const join_task *join, const join_key *key) {
    return (join_fill_state *)((const char *)key + join->fill_offset);
}

static inline bool join_has_waiting_rows(const join_task *join, const join_key *key) {
    return join->fill_offset && !join_run_is_empty(&join_fill_of(join, key)->waiting);
}

static inline bool join_has_late_rows(const join_task *join, const join_key *key) {
    return join->fill_offset && !join_run_is_empty(&join_fill_of(join, key)->late_rows);
}

static inline join_entry *join_first_waiting(const join_task *join, const join_key *key) {
    const join_run *waiting = &join_fill_of(join, key)->waiting;
    return join_run_at(waiting, join->plan.column_count, waiting->first);
}

/* readings.c */

/* With its inline runs. */
size_t join_readings_size(const join_task *join);
void join_init_readings(const join_task *join, join_readings *readings);
void join_release_readings(const join_task *join, join_readings *readings);

/* The run of a series, or NULL. */
join_run *join_find_run(const join_readings *readings, size_t series);

/* The same, but it is made if need be, which moves the others. NULL when memory is out. */
join_run *join_add_run(const join_task *join, join_readings *readings, size_t series);

/* intake.c */

sleet_status join_take_batch(join_task *join, sleet_batch *in);

/* Puts a reading in its run among `to`: the key's own readings, or its late ones. */
sleet_status join_admit(join_task *join, const join_key *key, join_readings *to, size_t series,
                        sleet_time time, const sleet_value *values);

/* Brings the unsorted tails of those runs into order. */
sleet_status join_sort_runs(join_task *join, const join_key *key, join_readings *readings);

/* Sets a reading aside as overwritten or unmatched, and leaves its cells null. */
sleet_status join_set_aside(join_task *join, sleet_reason reason, const join_key *key,
                            const join_series *series, join_entry *reading);

/* schedule.c */

/* Whether the key has readings or rows that have yet to leave. */
bool join_is_busy(const join_task *join, const join_key *key);

/* After a change to a key: moves its own clock as far as its watermark, and sets its timers. On the
 * stream's clock a key that has nothing to keep is removed. */
sleet_status join_arm(join_task *join, join_key *key);

/* After a change that bears on every key. */
sleet_status join_arm_all(join_task *join);

/* Has all of the key's readings and rows leave at once, and forgets its as-of readings. */
sleet_status join_write_out(join_task *join, join_key *key);

/* Closes and emits all rows that are due. SLEET_AGAIN if the output filled up first. */
sleet_status join_run_due(join_task *join);

/* Once all that is due has left, no row to come is earlier than this. */
sleet_status join_earliest_to_come(join_task *join, sleet_time *out);

/* rows.c */

/* Closes the next row of the key's own readings, or of its late ones. The row leaves, waits for
 * linear fill, or is set aside as unmatched. */
sleet_status join_close_row(join_task *join, join_key *key, join_readings *from);

/* A row whose partners may have left in another is never filled, since a table would merge the
 * filled cells over the real ones. */
typedef enum join_manner {
    JOIN_IN_ORDER,
    JOIN_LATE,
    JOIN_IN_DOUBT, /* its time jumps ahead of the wall clock, and may be a glitch */
} join_manner;

/* Writes the row to `out`. Its cells own nothing afterwards. */
sleet_status join_write_row(join_task *join, join_key *key, join_entry *row, join_manner manner);

/* fill.c */

/* Whether it draws on its column's last real value. */
bool join_fill_needs_memory(const sleet_fill *fill);

/* Moves join->row to the key's rows that wait, or to its late ones. */
sleet_status join_fill_hold_row(join_task *join, join_key *key, join_manner manner);

/* Whether a row at this time may yet leave filled, which a table would merge over a late one. */
bool join_fill_may_follow(const join_task *join, const join_key *key, sleet_time time);

/* The time of the first late row that waits, and writing that row. */
sleet_time join_fill_first_late(const join_task *join, const join_key *key);
sleet_status join_fill_release_late(join_task *join, join_key *key);

/* The watermark must pass this time before the first waiting row can be filled. SLEET_TIME_MIN if
 * it has all that it needs. */
sleet_time join_fill_due(const join_task *join, join_key *key);

/* Writes the first waiting row. */
sleet_status join_fill_release(join_task *join, join_key *key);

/* What stands for a null in this column of a row that is leaving. It borrows from the key. */
sleet_value join_fill_value(const join_task *join, join_key *key, size_t column, sleet_time time);

/* Takes over a real value of a row that has left, if later rows can use it. */
void join_fill_remember(join_task *join, join_key *key, size_t column, join_entry *row,
                        join_manner manner);

/* The last time at which a row could be filled from the key's memories, or SLEET_TIME_MIN. */
sleet_time join_fill_horizon(const join_task *join, const join_key *key);

/* wait.c */

/* Takes in a reading whose row has left. */
sleet_status join_keep_late(join_task *join, join_key *key, size_t series, sleet_time time,
                            const sleet_value *values);

/* These two write the rows of a set of late readings, and free it. NULL is an empty set. */
sleet_status join_write_late(join_task *join, join_key *key, join_readings **late);
void join_free_late(const join_task *join, join_readings **late);

/* Starts the key's ticks, if it is busy and they are not running. */
sleet_status join_start_waiting(join_task *join, join_key *key);

/* Counts the ticks that have passed, for all keys. */
sleet_status join_count_ticks(join_task *join);

/* asof.c */

/* Moves a series' cells of join->row to its latest reading, and copies that back for a row. */
sleet_status join_asof_take(join_task *join, join_key *key, size_t index);
sleet_status join_asof_lend(join_task *join, join_key *key, size_t index);

/* Forgets the latest readings, and sets aside those that no row had. The second does only that. */
sleet_status join_asof_retire_all(join_task *join, join_key *key);
sleet_status join_asof_retire_unused(join_task *join, join_key *key);

/* Late readings are joined among themselves, while the key's latest readings are parked. Unparking
 * makes those through this time the latest again. */
void join_asof_park(join_task *join, join_key *key);
sleet_status join_asof_unpark(join_task *join, join_key *key, sleet_time through);

sleet_time join_asof_horizon(const join_task *join, const join_key *key); /* as for fill */

/* limit.c */

/* Sets the gauge of memory. Past the limit it makes room, or fails the job. */
sleet_status join_keep_to_limit(join_task *join);

/* checkpoint.c */

size_t join_record_values_max(const join_plan *plan);

sleet_status join_save(sleet_context *ctx);
sleet_status join_save_key(sleet_context *ctx, void *block);
sleet_status join_restore(sleet_context *ctx, uint32_t key_group, sleet_values record);

/* For `start`: takes the records that may make rows. */
sleet_status join_finish_restoring(join_task *join);

#endif
