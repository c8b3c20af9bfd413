/* A fold is the hour that the clocks pass through twice when daylight saving ends. The time of the
 * row before usually tells which pass a reading is in. Where it cannot, this table does: a device's
 * second reading at one local time is in the other pass. */
#ifndef FORMAT_FOLDS_H
#define FORMAT_FOLDS_H

#include <sleet/table.h>
#include <sleet/time.h>

/* What one device has read at one local time of a fold. */
typedef struct fold_entry {
    uint64_t device;      /* a hash of its name */
    sleet_time first;     /* the time in the first pass */
    uint64_t readings[2]; /* a hash of the values in each pass; 0 for none yet */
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

/* Settles `*time`, which is the likelier pass, or moves it to `other`. */
sleet_status folds_settle(fold_table *seen, uint64_t device, uint64_t reading, sleet_time other,
                          sleet_time *time);

#endif
