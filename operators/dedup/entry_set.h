/* A set of entries: a blocked Bloom filter in which each block keeps the entries that set its bits.
 *
 * The filter answers "new" by itself, from one cache line. A hit is confirmed in the block's
 * entries, newest first, so a false positive costs time and never a tuple. That lets the filter be
 * small: a block serves up to 64 entries, and past that the set doubles its blocks. */
#ifndef DEDUP_ENTRY_SET_H
#define DEDUP_ENTRY_SET_H

#include "entry.h"
#include "probe.h"

#include <sleet/keyed.h>

enum { SET_BUCKET_ENTRIES = 64, SET_DROPPED_MAX = 32 };

/* Filters and chunks of entries take a cache line each, and are numbered from 1. */
typedef uint32_t line_number;

/* What the sets of a task share. Lines that are given back are used again, and never freed. */
typedef struct set_store {
    sleet_keyed *keyed; /* which counts the memory in use */
    bloom_probe *probe;
    sleet_duration repeat_within; /* if it is not 0, the entries are stamped */
    sleet_buffer slabs;
    sleet_buffer free_bits; /* a bit for each line */
    size_t free_count;
    size_t cursor;                        /* the word of the bitmap that is searched next */
    line_number dropped[SET_DROPPED_MAX]; /* chains of chunks that have yet to be given back */
    size_t dropped_count;
    uint64_t entries, capacity;
} set_store;

typedef struct set_bucket {
    line_number filter; /* 0 if it has no entries, or if the filter was shed */
    line_number chunk;  /* the newest */
} set_bucket;

/* All zeros is an empty set. */
typedef struct entry_set {
    uint32_t count;
    uint32_t mask; /* one less than the buckets */
    union {
        set_bucket only;
        set_bucket *buckets;
    };
} entry_set;

/* Entries lie end to end, each padded with zeros to the width of the widest. */
typedef struct set_chunk {
    char entries[58];
    uint8_t width, count;
    line_number older;
} set_chunk;

void set_store_init(set_store *store, sleet_keyed *keyed, sleet_duration repeat_within);
void set_store_release(set_store *store);

/* Gives back the chunks of sets that were cleared, some of which count as in use until then. */
void set_store_collect(set_store *store);

/* Stamped entries are hashed by spans of time as long as repeat_within, so that those which one may
 * repeat are found under three hashes. */
static inline uint64_t entry_set_hash(const set_store *store, dedup_entry entry) {
    if (store->repeat_within)
        entry.high = (uint64_t)((sleet_time)entry.high / store->repeat_within);
    return entry_hash(entry);
}

/* Whether the set has a stamped entry with these values, at most repeat_within from this time. */
bool entry_set_has_near(const set_store *store, const entry_set *set, dedup_entry stamped);

/* `hash` is the entry's entry_set_hash. */

/* Starts loading what the next two will read first. */
void entry_set_prefetch(const set_store *store, const entry_set *set, uint64_t hash);

bool entry_set_contains(const set_store *store, const entry_set *set, dedup_entry entry,
                        uint64_t hash);

/* Adds the entry, unless it was `seen` there already. */
sleet_status entry_set_add(set_store *store, entry_set *set, dedup_entry entry, uint64_t hash,
                           bool *seen);

/* For a set that is seldom asked any more. It then answers from its entries alone. */
void entry_set_shed_filters(set_store *store, entry_set *set);

void entry_set_clear(set_store *store, entry_set *set);

/* Walks the chunks: start with a zeroed cursor. NULL after the last. */
typedef struct set_cursor {
    uint64_t next_bucket;
    line_number next_chunk;
} set_cursor;
const set_chunk *entry_set_next_chunk(const set_store *store, const entry_set *set,
                                      set_cursor *cursor);

#endif
