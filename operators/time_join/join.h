/* One task of a TimeJoin. A reading goes through up to three stages:
 *
 * 1. Intake puts it in the slot for its key and time, where it is pending until the watermark has
 *    passed. The agenda, or the key's own clock, then releases the slots in time order. In an exact
 *    join without fill each is a finished row, and nothing is kept for a key.
 * 2. Otherwise a slot joins its key's track. There the earliest slot takes what it lacks from those
 *    within the tolerance, and so closes as a row.
 * 3. A closed row waits for what linear fill needs, is filled, and leaves. */
#ifndef JOIN_JOIN_H
#define JOIN_JOIN_H

#include "agenda.h"
#include "alarms.h"
#include "slots.h"

#include <sleet/table.h>

/* How many slots are prefetched together. */
enum { JOIN_STRIDE = 128 };

typedef struct join_input_state {
    bool grouped;   /* its tuples' key_hash gives their key group */
    bool whole_key; /* that hash is the one of the whole key */
    bool ended;
} join_input_state;

/* The wall clock of max_wait and forget_after. */
typedef struct join_ticker {
    sleet_duration period; /* 0 if neither is set */
    sleet_time last;       /* monotonic */
    bool blocked;          /* the output was full since then */
} join_ticker;

typedef struct join_task {
    sleet_context *ctx;
    join_plan plan;
    join_input_state *inputs;

    join_slots slots;
    join_index pending; /* the slots that are not released yet, by key and time */
    join_agenda agenda; /* the same by time, unless clocks are per key */
    sleet_time closed;  /* earlier readings are late, unless clocks are per key */
    bool flushing;      /* rows leave without waiting */

    sleet_table *tracks;
    size_t prune_at;    /* the number of tracks at which those with nothing to keep are removed */
    join_alarms due;    /* for each track, the time that the watermark must pass to move it on */
    join_alarms oldest; /* for each track, the time of its first closed row */
    size_t clock_bytes;
    join_ticker ticker;

    /* Scratch */
    sleet_value *key;
    sleet_value *tuple;  /* one of any input */
    sleet_value *record; /* a row with its marks, or a record of a checkpoint */
    sleet_value *rows;   /* JOIN_STRIDE of them */
    join_slot **sources; /* for each input */
    bool *covered;       /* for each column */

    uint64_t *used, *late_after_wait;
    double *late_by_seconds, *state_bytes;
} join_task;

/* A reading on its way in. Its key and values are those of `values` that `input` points out. */
typedef struct join_reading {
    const join_input *input;
    const sleet_value *values;
    sleet_time time;
    join_key_hash hash;
} join_reading;

static inline join_key_hash join_key_hash_make(uint32_t group, uint64_t whole_key_hash) {
    return (uint32_t)whole_key_hash * SLEET_KEY_GROUPS + group;
}

static inline uint32_t join_key_group(join_key_hash hash) {
    return hash % SLEET_KEY_GROUPS;
}

static inline uint32_t join_pending_hash(join_key_hash key, sleet_time time) {
    return join_hash((uint64_t)time + key * UINT64_C(0xd6e8feb86659fd93));
}

/* intake.c */

typedef struct join_key_clock join_key_clock;

join_key_hash join_key_hash_of(const join_task *join, const sleet_tuple *tuple);

/* Makes room for `more` calls of join_admit. */
sleet_status join_pending_reserve(join_task *join, size_t more);

/* Puts a reading that is not late in its slot. `clock` is its key's, or NULL. */
sleet_status join_admit(join_task *join, const join_reading *reading, join_key_clock *clock);

/* Sets aside a reading that is `late_by` behind `watermark`. With 0 it is in order, but its rows
 * were closed while its input was silent, and no lateness would have kept it. */
sleet_status join_set_late(join_task *join, const sleet_tuple *tuple, sleet_duration late_by,
                           const char *watermark);

/* Takes in at most JOIN_STRIDE tuples of one input, where clocks are per key. */
sleet_status join_take_by_key_clocks(join_task *join, const sleet_tuple *in, size_t count);

/* Takes in a reading from a checkpoint, which is never late. */
sleet_status join_take_back(join_task *join, const join_reading *reading);

/* Takes this key and time's slot, which must be there, out of `pending`. */
join_id join_pending_take(join_task *join, const sleet_value *key, join_key_hash hash,
                          sleet_time time);

/* stride.c: takes in at most JOIN_STRIDE tuples of one input, where the clock is the stream's. */
sleet_status join_take_stride(join_task *join, const sleet_tuple *in, size_t count);

/* rows.c */

/* Puts a reading in a slot that already has one of its input. */
sleet_status join_overwrite(join_task *join, join_id id, const join_reading *reading);

/* Makes a row of `row` and the readings in join->sources, or sets them aside as unmatched. Either
 * way they leave their slots. */
sleet_status join_row_close(join_task *join, join_slot *row, bool *kept);

/* Writes the key, the time and the columns, and returns where the columns start. */
sleet_value *join_row_values(const join_task *join, join_slot *row, sleet_value *values);

/* Closes, emits and frees at most JOIN_STRIDE released slots that need no track. */
sleet_status join_rows_finish(join_task *join, const join_id *ids, size_t count);

/* checkpoint.c */

enum { JOIN_RECORD_HEAD = 3 }; /* the values before a record's key */

sleet_status join_save(sleet_context *ctx);
sleet_status join_restore(sleet_context *ctx, uint32_t key_group, sleet_values record);

#endif
