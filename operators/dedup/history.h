/* The history is how Dedup remembers keys when it must lose nothing. It is keyed state: each series
 * has a set of entries for each generation that has not expired.
 *
 * A series is the part of the key that names a device, so that entries can leave it out. It is the
 * clock key, or else the fields that the input is grouped by, and any metric. Where those are the
 * whole key or take in the time, hardly two tuples would share them, and a series is a key group
 * instead.
 *
 * Times are mirrored on a descending stream, so generations always count up. */
#ifndef DEDUP_HISTORY_H
#define DEDUP_HISTORY_H

#include "entry_set.h"
#include "settings.h"

typedef struct generation {
    int64_t number;
    entry_set set;
} generation;

/* A series' block. Nearly every tuple belongs to the newest generation, so that one is at hand. */
typedef struct dedup_series {
    generation newest; /* its set is empty only in a series that has none */
    generation *older; /* oldest first */
    uint32_t older_count, older_capacity;
} dedup_series;

/* Follows a series on a live input's key clock. A backlog moves that clock by hours in a moment, or
 * lies far behind it, and its readings may come again. So a generation is dropped only once it has
 * been expired, and has had no tuple, for a while by the wall clock too. */
typedef struct live_expiry {
    sleet_time due;     /* on the clock of keyed state */
    int64_t first_kept; /* from then on */
} live_expiry;

typedef struct dedup_history {
    dedup_settings *settings;
    sleet_keyed *keyed;
    set_store store;
    bool by_group, is_live;
    sleet_key_columns series_columns; /* the partition's, if `by_group` */
    sleet_key_columns entry_columns;  /* the rest of the key, without the time */
    uint64_t form;      /* a hash of all that gives its entries their meaning, but for the window */
    sleet_buffer bytes; /* room for a long key, or for a record */
    int64_t oldest_kept; /* the generations before it have expired for all series */
    uint64_t *forgotten; /* counts the keys that the limit cost */
} dedup_history;

/* Turns on the settings' key clocks where the input calls for them and names a device. `keys` has
 * only its callbacks, of which `is_busy` and `release` call the next two functions. */
sleet_status history_open(sleet_context *ctx, dedup_history *history, dedup_settings *settings,
                          sleet_keyed_config keys);

/* Whether a live series that has been silent for two windows is kept longer. It is for an hour,
 * unless there are so many that they are probably ever-new names. */
bool history_keeps_silent(const dedup_history *history, const dedup_series *series);

void history_release_series(dedup_history *history, dedup_series *series);
void history_close(dedup_history *history);

/* Checks each row whose outcome is still DEDUP_NEW, and remembers those that remain so. */
sleet_status history_check(dedup_history *history, sleet_batch *in, const sleet_time *times,
                           uint8_t *outcomes);

/* Drops the generations that have expired at the task's watermark. */
sleet_status history_expire(dedup_history *history, sleet_time watermark);

/* Has a series that may have no entries removed by the next history_trim. */
sleet_status history_doubt(dedup_history *history, dedup_series *series);

/* Forgets the oldest generations until the rest are within the limit. */
sleet_status history_trim(dedup_history *history);

/* With `by_group`; NULL when memory is out. The series' key is the group, as a one-byte binary. */
dedup_series *history_series_of_group(const dedup_history *history, uint32_t group);

/* For restoring: adds an entry to a generation of a series. */
sleet_status history_add(dedup_history *history, dedup_series *series, int64_t number,
                         dedup_entry entry);

/* The same for an entry that was made with another window. One that cannot be taken over, as the
 * fingerprint of a time cannot, is left out. */
sleet_status history_inherit(dedup_history *history, dedup_series *series, sleet_duration window,
                             int64_t number, dedup_entry entry);

/* As history_add, for whole keys, given as rows that have at least the key's cells. */
sleet_status history_add_keys(dedup_history *history, sleet_batch *keys, const sleet_time *times);

#endif
