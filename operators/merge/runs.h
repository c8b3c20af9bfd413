/* Rows that wait to leave in order. A row that sorts after the last one from its input joins that
 * one's run, and only the first row of each run is in the heap. So k sorted inputs cost O(log k) a
 * row however many wait, and unsorted ones are still put in order. */
#ifndef MERGE_RUNS_H
#define MERGE_RUNS_H

#include <sleet/buffer.h>
#include <sleet/merge.h>
#include <sys/queue.h>

/* A reference-counted copy of a row. */
typedef struct merge_entry {
    sleet_merger_row row;
    uint64_t arrival;
    struct merge_entry *next; /* in its run, or among the spares */
    TAILQ_ENTRY(merge_entry) by_arrival;
    size_t capacity; /* the bytes at `cells` */
    unsigned users;
    bool waiting;
    sleet_value cells[];
} merge_entry;

typedef struct merge_runs {
    bool descending, versioned;
    sleet_buffer heap; /* of pointers to the runs' first entries */
    TAILQ_HEAD(, merge_entry) waiting;
    uint64_t arrivals;
    merge_entry *spares;
    size_t bytes; /* of the entries in use */
} merge_runs;

void merge_runs_init(merge_runs *runs, bool descending, bool versioned);

/* Entries that the caller still uses must be given back first. */
void merge_runs_release(merge_runs *runs);

/* By key, and if `versioned` then newest first. */
int merge_runs_compare(const merge_runs *runs, const sleet_merger_row *a,
                       const sleet_merger_row *b);

/* A copy that does not wait, with the caller as its one user; NULL when memory is out. */
merge_entry *merge_runs_copy(merge_runs *runs, const sleet_merger_row *row);

/* Gives back the entry in `slot`, and puts `entry` there. Either may be NULL. */
void merge_runs_replace(merge_runs *runs, merge_entry **slot, merge_entry *entry);

/* Queues a copy. `last` holds the row that its input pushed before, and then this one. */
sleet_status merge_runs_push(merge_runs *runs, const sleet_merger_row *row, merge_entry **last);

/* The entry to leave next, or NULL. Among equals that is a delete marker, then the first input's,
 * then the first to arrive. */
const merge_entry *merge_runs_first(const merge_runs *runs);

/* Takes that entry out, and makes the caller a user of it. */
merge_entry *merge_runs_pop(merge_runs *runs);

#endif
