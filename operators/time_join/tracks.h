/* A track is what a join with tolerance, fill or key clocks keeps for one key. */
#ifndef JOIN_TRACKS_H
#define JOIN_TRACKS_H

#include "join.h"

/* A column's last real value among the rows that have left. */
typedef struct join_memory {
    sleet_time time;
    char room[JOIN_VALUE_ROOM];
    uint8_t tag;
    join_id ahead; /* no closed row before this one has a real value; 0 for the first */
} join_memory;

/* max_wait is counted in this many ticks. */
enum { JOIN_WAIT_TICKS = 4 };

struct join_key_clock {
    sleet_time_heap *times; /* of its pending slots */
    sleet_time closed;      /* earlier readings are late */
    sleet_time overdue;     /* earlier rows have waited for max_wait */

    /* One past the greatest time that it had taken in: now, a tick ago, and so on. */
    sleet_time reached[JOIN_WAIT_TICKS];
    sleet_duration silence;
    sleet_time watermarks[]; /* for each input */
};

typedef struct join_track {
    join_alarm due; /* first, so that the alarm's address is the track's */
    join_alarm oldest;
    join_key_hash hash;
    join_queue open;   /* released slots with unused readings */
    join_queue closed; /* rows that have not left */

    /* These point into the same entry of the table. */
    join_key_clock *clock; /* NULL unless clocks are per key */
    join_memory *memories; /* for each column */
    join_id *cursors;      /* for each input: no open slot before this has its reading; 0: first */
} join_track;

static inline join_cell join_memory_cell(join_memory *memory) {
    return (join_cell){&memory->tag, memory->room};
}

/* tracks.c */

sleet_status join_tracks_init(join_task *join);
void join_tracks_release(join_task *join);

/* The table needs all 64 bits mixed. */
static inline uint64_t join_track_hash(join_key_hash hash) {
    return (uint64_t)join_hash(hash) << 32 | hash / SLEET_KEY_GROUPS;
}

/* The key's track, which may be new. */
sleet_status join_track_get(join_task *join, const sleet_value *key, join_key_hash hash,
                            join_track **out);

static inline bool join_track_has_rows(const join_track *track) {
    return track->open.head || track->closed.head;
}

void join_track_remove(join_task *join, join_track *track);

/* Sets its alarms, after a change to its queues or its clock. */
sleet_status join_track_arm(join_task *join, join_track *track);

/* Hands a slot that the agenda released to its track. */
sleet_status join_tracks_accept(join_task *join, join_id id);

/* Closes and emits all that is due. SLEET_AGAIN if the output filled up first. */
sleet_status join_tracks_run(join_task *join);

/* fill.c */

/* The watermark must pass this time before the first closed row can be filled. */
sleet_time join_fill_due(const join_task *join, join_track *track);

/* Fills the first closed row, emits it and frees it. */
sleet_status join_fill_emit(join_task *join, join_track *track);

/* Whether a row at `time` or later could be filled from the track's memories. */
bool join_fill_remembers(const join_task *join, const join_track *track, sleet_time time);

/* key_clock.c */

sleet_status join_clock_init(join_task *join, join_key_clock *clock);
void join_clock_release(join_task *join, join_key_clock *clock);

/* Moves the clock for a reading, and returns how far that lies behind its own input's watermark. */
sleet_duration join_clock_observe(const join_task *join, join_key_clock *clock, size_t input,
                                  sleet_time time);

/* Notes a new pending slot. */
sleet_status join_clock_add(join_task *join, join_key_clock *clock, sleet_time time);

/* Releases the slots that need wait no longer into the track, and arms it. */
sleet_status join_clock_advance(join_task *join, join_track *track);

void join_ticker_start(join_task *join);

/* Counts the ticks that have passed: it ends waits and forgets keys. */
sleet_status join_ticker_catch_up(join_task *join);
void join_ticker_set_timer(join_task *join);

#endif
