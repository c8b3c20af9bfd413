/* One timer for each of many keys, in order of time.
 *
 * Many keys are due at the same time, so a time index does the ordering: the de-duplicating time
 * heap has each time once, and a table has that time's list of timers. A timer is a sleet_time in
 * its key's block. When it moves or is cleared, its old entry stays in the index, and is skipped
 * when its turn comes, since the two times then differ.
 *
 * The earliest entries wait in a short queue, while their blocks are loaded into the cache. */
#ifndef RUNTIME_TIMERS_H
#define RUNTIME_TIMERS_H

#include <sleet/time_heap.h>

enum { TIMERS_QUEUED_MAX = 32 };

typedef struct timer_entry {
    sleet_time time;
    sleet_time *timer;
} timer_entry;

typedef struct timers {
    sleet_time_heap *times;
    struct timer_list *lists;    /* a hash table by time */
    struct timer_list *earliest; /* in that table; NULL if it is not known */
    size_t list_count, list_mask;
    struct timer_node *nodes;
    uint32_t node_capacity;
    uint32_t last_node; /* the one that was taken last */
    size_t count;       /* of entries in the lists */

    timer_entry queue[TIMERS_QUEUED_MAX]; /* a ring, in order of time */
    size_t queue_front, queue_end;
    size_t block_offset, block_bytes; /* where a timer is in its block, and how much to load */
} timers;

/* `all` must be zeroed. Release it even if this fails. */
sleet_status timers_init(timers *all, size_t block_offset, size_t block_bytes);
void timers_release(timers *all);

/* Sets the timer, which must stay readable until timers_release. Writing SLEET_TIME_MAX to it
 * clears it. */
sleet_status timers_set(timers *all, sleet_time *timer, sleet_time time);

/* The earliest time that a timer is set to, or SLEET_TIME_MAX. */
sleet_time timers_first(timers *all);

/* Clears and returns the earliest timer if it is at most `through`, or returns NULL. */
sleet_time *timers_take(timers *all, sleet_time through);

/* Drops the entries of timers that have moved or been cleared. */
sleet_status timers_compact(timers *all);

/* A timer from the middle of the queue, or NULL. */
const sleet_time *timers_upcoming(const timers *all);

size_t timers_bytes(const timers *all); /* of the entries in use */

#endif
