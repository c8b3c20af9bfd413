/* Tells apart the two passes through the hour that daylight saving repeats, where the time before a
 * reading in its file cannot: a device's second reading at one local time is the other pass. */
#ifndef FORMAT_REPEATS_H
#define FORMAT_REPEATS_H

#include <sleet/table.h>
#include <sleet/time.h>

/* What one device has read at one local time of such an hour. */
typedef struct repeat {
    uint64_t device;      /* a hash of its name */
    sleet_time first;     /* the time in the first pass */
    uint64_t readings[2]; /* a hash of the values in each pass; 0 for none yet */
} repeat;

/* All zeros is empty. The table's entries are of type `repeat`. */
typedef struct repeats {
    sleet_table *table;
} repeats;

void repeats_release(repeats *seen);
sleet_status repeats_copy(repeats *to, const repeats *from);
sleet_status repeats_add(repeats *seen, const repeat *entry);

/* The entry after `entry`, the first after NULL, and NULL after the last. */
const repeat *repeats_next(const repeats *seen, const repeat *entry);

void repeats_forget_before(repeats *seen, sleet_time time);

/* Settles `*time`, which is the likelier pass, or moves it to `other`. */
sleet_status repeats_settle(repeats *seen, uint64_t device, uint64_t reading, sleet_time other,
                            sleet_time *time);

#endif
