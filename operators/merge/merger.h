/* The inside of sleet_merger, for the bolt: it saves all this, and when it merges by time it lets
 * the watermark say what may leave. */
#ifndef MERGE_MERGER_H
#define MERGE_MERGER_H

#include "runs.h"

typedef struct merger_input {
    merge_entry *last; /* the row that it pushed last, or NULL */
    size_t waiting;

    /* With compaction, how many of those tie with `last`. They cannot leave yet, because a delete
     * marker of the same version may follow them. */
    size_t unsettled;
    bool ended, needed;
    LIST_ENTRY(merger_input) needs;
} merger_input;

struct sleet_merger {
    sleet_merger_config config;
    merge_runs runs;
    LIST_HEAD(, merger_input) needed; /* the inputs whose next row might be the first to leave */

    merge_entry *popped; /* the row that left last, or NULL */
    size_t kept;         /* the versions of its key that were not hidden */
    bool deleted;        /* a marker hides the rest of them */

    merger_input inputs[];
};

/* As sleet_merger_push, for a row in any order. */
sleet_status merger_take(sleet_merger *merger, const sleet_merger_row *row);

/* As sleet_merger_pop, whatever the inputs may yet push. A row must be waiting. */
sleet_merger_row merger_give(sleet_merger *merger);

#endif
