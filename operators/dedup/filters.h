/* How Dedup remembers keys at a stated false-positive rate: in Bloom filters alone, one for each
 * slice of time and key group that has any. Times are mirrored on a descending stream, so slices
 * always count up.
 *
 * A slice is a whole generation, unless the time is part of the key. Then a key can match only at
 * its own time, and a generation is cut into four if the window allows: the sets in use fit the
 * cache better, and a new generation takes its memory bit by bit while the oldest is still waiting
 * to expire. */
#ifndef DEDUP_FILTERS_H
#define DEDUP_FILTERS_H

#include "settings.h"
#include "stages.h"

#include <sleet/state.h>
#include <sys/queue.h>

typedef struct dedup_key {
    uint64_t hash;
    sleet_time time;
    sleet_duration late_by;
    uint32_t group;
    int64_t slice; /* dedup_filters_check works this out */
} dedup_key;

/* What a probe reads comes first, in one cache line. */
typedef struct dedup_set {
    _Alignas(64) int64_t slice;
    uint64_t keys, capacity;
    bloom_stage stages;
    struct dedup_set *before, *after; /* the group's sets of the adjacent generations, or NULL */
    uint32_t group;
    unsigned growths; /* the number of its stages */
    sleet_time began; /* the time of its first key */
    uint64_t bytes;
    TAILQ_ENTRY(dedup_set) by_age;
} dedup_set;

/* More than the slices that are live at once, as a rule. */
enum { DEDUP_RECENT = 16 };

typedef struct dedup_filters {
    dedup_settings settings;
    int64_t slices_per_window; /* a power of two */
    sleet_duration slice_length;
    int64_t oldest_kept; /* the slices before it have expired */
    int64_t last_slice;  /* the slice of the last key */
    uint64_t keys, capacity, bytes;
    uint64_t *forgotten; /* counts the keys that the limit cost */

    dedup_set *recent[DEDUP_RECENT][SLEET_KEY_GROUPS]; /* last looked up, by slice */
    void *tree;                                        /* tsearch's, by slice and then group */
    TAILQ_HEAD(, dedup_set) by_age;                    /* in the order they were made */

    /* What a group's next set is sized from: its latest set, or once that is gone, its keys. */
    dedup_set *latest[SLEET_KEY_GROUPS];
    uint64_t last_load[SLEET_KEY_GROUPS];
    stages_budget budget;

    /* Sets lie together, since every tuple reads one. Dropped ones wait here, linked by `after`. */
    sleet_arena sets;
    dedup_set *spare_sets;
} dedup_filters;

/* `filters` must be zeroed. The caller then sets `forgotten`. */
void dedup_filters_init(dedup_filters *filters, const dedup_settings *settings);
void dedup_filters_release(dedup_filters *filters);

/* Writes each key's outcome, and adds those that are new, unless the settings give them to the
 * history. At the memory limit it forgets the oldest sets to make room. */
sleet_status dedup_filters_check(dedup_filters *filters, dedup_key *keys, size_t count,
                                 uint8_t *outcomes);

void dedup_filters_expire(dedup_filters *filters, sleet_time watermark);

/* The chance that a new key of the latest slice is taken for a repeat. */
double dedup_filters_rate(const dedup_filters *filters);

/* For restoring. A new set has no room until it is given a stage. */
dedup_set *dedup_filters_find(dedup_filters *filters, int64_t slice, uint32_t group);
dedup_set *dedup_filters_new_set(dedup_filters *filters, int64_t slice, uint32_t group,
                                 sleet_time began);
sleet_status dedup_filters_add_stage(dedup_filters *filters, dedup_set *set, uint32_t block_count);

/* Forgets the oldest sets until the rest are within the limit. */
void dedup_filters_trim(dedup_filters *filters);

#endif
