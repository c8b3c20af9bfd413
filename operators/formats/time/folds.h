/* A fold is the hour that the clocks pass through twice when daylight saving ends. The time of the
 * row before usually tells which pass a reading is in. This table knows better in two cases: the
 * device's own last reading may be nearer, as in a backlog, and a device's second reading at one
 * local time is in the other pass. */
#ifndef FORMAT_FOLDS_H
#define FORMAT_FOLDS_H

#include "zone.h"

#include <sleet/table.h>

/* What one device has read at one local time of a fold. A device has one more entry for each fold,
 * under the complement of its hash and the time of the change, which holds its `latest`. */
typedef struct fold_entry {
    uint64_t device;  /* a hash of its name */
    sleet_time first; /* the time in the first pass */
    union {
        uint64_t readings[2]; /* a hash of the values in each pass; 0 for none yet */
        int64_t latest;       /* its last reading in or near the fold, in seconds; 0 for none */
    };
} fold_entry;

/* All zeros is empty. The table's entries are of type `fold_entry`. */
typedef struct fold_table {
    sleet_table *table;
} fold_table;

void folds_release(fold_table *seen);
sleet_status folds_copy(fold_table *to, const fold_table *from);
sleet_status folds_add(fold_table *seen, const fold_entry *entry);

/* The entry after `entry`, the first after NULL, and NULL after the last. */
const fold_entry *folds_next(const fold_table *seen, const fold_entry *entry);

void folds_forget_before(fold_table *seen, sleet_time time);

/* For each reading in or near a fold. `*time` is in the pass that the row before suggests, and may
 * be moved to the other. */
sleet_status folds_settle(fold_table *seen, uint64_t device, uint64_t reading,
                          const fold_place *fold, sleet_time *time);

#endif
