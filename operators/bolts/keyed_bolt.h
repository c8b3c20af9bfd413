/* The keyed bolt's task, which its files share. A key's block is the user's state, then a key_head,
 * then key_timers if the bolt has a timer function, and then, if keys expire, the time at which
 * the key last had a tuple. */
#ifndef BOLTS_KEYED_BOLT_H
#define BOLTS_KEYED_BOLT_H

#include "reorder.h"
#include "rows.h"

enum { EVENT_TIMER = 0 }; /* its number in the keyed state */

typedef struct key_head {
    uint32_t waiting; /* its tuples in the reorder buffer */
    bool forgotten;   /* it is in the task's list of those to remove */
} key_head;

/* A wait by the wall clock, which ends at `due` on the clock of sleet_keyed_now. */
typedef struct countdown {
    sleet_time due; /* SLEET_TIME_MAX if it is not running */
    sleet_duration length;
} countdown;

/* A timer of the keyed state can only be moved earlier. So the real times are kept here, and a
 * timer that has been postponed is set again when the runtime finds it due. */
typedef struct key_timers {
    sleet_time event_at; /* SLEET_TIME_MAX if it is not set */
    countdown silence;   /* on key clocks: until the event timer fires without another tuple */
    countdown wall;
    sleet_time wall_at; /* the `time` that the wall timer's row gets */
} key_timers;

typedef struct keyed_task {
    const sleet_keyed_bolt_config *config;
    sleet_keyed *keyed;
    row_runner runner;
    size_t head_offset, last_seen_offset;
    bool has_timers, expires;
    bool key_clocks; /* event timers go by each key's own times, and not by the watermark */
    bool reorders;   /* tuples wait for the watermark */
    bool probed;     /* it is searched for a poison record; see sleet_probe_take_over */
    double *state_bytes;
    size_t bytes_max;

    void *block;                 /* of the key in hand, if the bolt has no state */
    sleet_value *emitted;        /* room for one tuple of `emits` */
    sleet_duration late_by;      /* of the tuple in hand */
    sleet_buffer forgotten_keys; /* their blocks */

    reorder_buffer waiting;
    size_t waiting_bytes;  /* as the keyed state last counted them */
    ordered_rows released; /* rows on their way from there to the function */
    sleet_origin *origins; /* for those, by input */
    sleet_time reached;    /* the (mirrored) time up to which tuples may go and timers fire */

    /* While all inputs are idle, event time is taken to go on from `idle_from` with the clock. */
    bool idle;
    sleet_time idle_from, idle_since;

    sleet_value *record;             /* room for one that is saved */
    uint32_t key_names, input_names; /* their hashes */
} keyed_task;

static inline key_head *head_of(const keyed_task *self, void *block) {
    return (key_head *)((char *)block + self->head_offset);
}

static inline key_timers *timers_of(const keyed_task *self, void *block) {
    return (key_timers *)(head_of(self, block) + 1);
}

/* On the clock of sleet_keyed_now, so it is negative if that was in an earlier run. */
static inline sleet_time *last_seen_at(const keyed_task *self, void *block) {
    return (sleet_time *)((char *)block + self->last_seen_offset);
}

/* With no `state_size`, the function gets no state: one that writes to it all the same would
 * otherwise overwrite the key's timers. */
static inline void set_current_key(keyed_task *self, void *block) {
    self->block = block;
    self->runner.call.row.state = self->config->state_size ? block : NULL;
}

static inline void *current_key(const keyed_task *self) {
    return self->config->state_size ? self->runner.call.row.state : self->block;
}

/* keyed_plan.c */

void keyed_bolt_keep_config(void *config, sleet_arena *arena);
sleet_status keyed_bolt_declare(sleet_context *ctx);
bool keyed_bolt_reorders(const sleet_context *ctx);

/* keyed_row.c: the calls on a row, and the timers that they set */

void key_timers_clear(const keyed_task *self, void *block);
bool key_has_timer(const keyed_task *self, void *block);

/* Has the runtime wake the task for each of the key's timers, and for its expiry. */
sleet_status key_timers_arm(const keyed_task *self, void *block);

/* Fires the key's event timer for as long as it is at or before `time`, up to a limit. */
sleet_status key_fire_through(keyed_task *self, void *block, sleet_time time);

/* On key clocks: the key's own time is now `time`, and goes on from there with the wall clock. */
sleet_status key_note_time(const keyed_task *self, void *block, sleet_time time);

/* Each fires all keys' timers that are due, and gives SLEET_AGAIN if the output is full first. */
sleet_status keyed_fire_event_timers(keyed_task *self, sleet_time through);
sleet_status keyed_fire_wall_timers(keyed_task *self);

/* At the end of input, when no backlog is left to wait for. */
void keyed_remove_expired(keyed_task *self);

/* Removes the keys that were forgotten and not used again. No row may be in hand. */
void keyed_remove_forgotten(keyed_task *self);

/* keyed_saved.c */

sleet_status keyed_saved_open(sleet_context *ctx, keyed_task *self);
sleet_status keyed_save_key(sleet_context *ctx, void *block);
sleet_status keyed_save_waiting(sleet_context *ctx);
sleet_status keyed_restore(sleet_context *ctx, uint32_t key_group, sleet_values record);

#endif
