/* The keys that one Dedup task remembers: a set for each slice of time and key group that has any.
 * Times are mirrored on a descending stream, so slices always count up.
 *
 * A slice is a whole generation, unless the time is part of the key. Then a key can match only at
 * its own time, and a generation is cut into four if the window allows: the sets in use fit the
 * cache better, and a new generation takes its memory bit by bit while the oldest is still waiting
 * to expire. */
#ifndef DEDUP_MEMORY_H
#define DEDUP_MEMORY_H

#include "exact.h"
#include "stages.h"

#include <sleet/state.h>
#include <sys/queue.h>

typedef struct dedup_key {
    uint64_t hash;
    sleet_str bytes; /* only set in exact mode */
    sleet_time time;
    int64_t slice;
    uint32_t group;
} dedup_key;

/* What a probe reads comes first, in one cache line. */
typedef struct dedup_set {
    _Alignas(64) int64_t slice;
    uint64_t keys, capacity;
    union {
        bloom_stage stages;
        exact_set exact;
    };
    struct dedup_set *before, *after; /* the group's sets of the adjacent generations, or NULL */
    uint32_t group;
    unsigned growths; /* how often it was given room: in Bloom mode, its stages */
    sleet_time began; /* the time of its first key */
    uint64_t bytes;
    TAILQ_ENTRY(dedup_set) by_age;
} dedup_set;

/* How many keys a set had, and in exact mode their bytes. */
typedef struct dedup_load {
    uint64_t keys, key_bytes;
} dedup_load;

typedef struct dedup_settings {
    bool exact;
    bool time_in_key;
    size_t key_width;
    sleet_duration window;
    double rate;
    uint64_t expected_keys, limit;
} dedup_settings;

/* More than the slices that are live at once, as a rule. */
enum { DEDUP_RECENT = 16 };

typedef struct dedup_memory {
    dedup_settings settings;
    int64_t slices_per_window; /* a power of two */
    sleet_duration slice_length;
    int64_t oldest_kept; /* the slices before it have expired */
    uint64_t keys, capacity, bytes;
    uint64_t *forgotten; /* counts the keys that the limit cost */

    dedup_set *recent[DEDUP_RECENT][SLEET_KEY_GROUPS]; /* last looked up, by slice */
    void *tree;                                        /* tsearch's, by slice and then group */
    TAILQ_HEAD(, dedup_set) by_age;                    /* in the order they were made */

    /* What a group's next set is sized from: its latest set, or once that is gone, its load. */
    dedup_set *latest[SLEET_KEY_GROUPS];
    dedup_load last_load[SLEET_KEY_GROUPS];
    stages_budget budget;

    /* Sets lie together, since every tuple reads one. Dropped ones wait here, linked by `after`. */
    sleet_arena sets;
    dedup_set *spare_sets;
} dedup_memory;

static inline int64_t dedup_slice(const dedup_memory *memory, sleet_time time) {
    return time / memory->slice_length - (time % memory->slice_length < 0);
}

/* How far the time lies into its slice. */
static inline sleet_duration dedup_time_into(const dedup_memory *memory, sleet_time time) {
    const sleet_duration rest = time % memory->slice_length;
    return rest < 0 ? rest + memory->slice_length : rest;
}

/* The first slice of the oldest generation that has not expired at this watermark. */
static inline int64_t dedup_oldest_kept(const dedup_memory *memory, sleet_time watermark) {
    const int64_t slices = memory->slices_per_window;
    return sleet_time_sub(dedup_slice(memory, watermark) & -slices, slices);
}

/* `memory` must be zeroed. The caller then sets `forgotten`. */
void dedup_memory_init(dedup_memory *memory, const dedup_settings *settings);
void dedup_memory_release(dedup_memory *memory);

/* Starts loading what dedup_memory_add will read for these keys. */
void dedup_memory_prefetch(const dedup_memory *memory, const dedup_key *keys, size_t count);

/* Adds the key unless it is `seen` in its own slice or an adjacent generation, leaving out those
 * before `oldest_kept`. At the memory limit it forgets the oldest sets to make room. */
sleet_status dedup_memory_add(dedup_memory *memory, const dedup_key *key, int64_t oldest_kept,
                              bool *seen);

void dedup_memory_expire(dedup_memory *memory, sleet_time watermark);

/* The chance that a new key of the latest slice is taken for a repeat. */
double dedup_memory_rate(const dedup_memory *memory);

/* For restoring. A new set has no room until one of the two calls after it gives it some. */
dedup_set *dedup_memory_find(dedup_memory *memory, int64_t slice, uint32_t group);
dedup_set *dedup_memory_new_set(dedup_memory *memory, int64_t slice, uint32_t group,
                                sleet_time began);
sleet_status dedup_memory_add_stage(dedup_memory *memory, dedup_set *set, uint32_t block_count);
sleet_status dedup_memory_resize(dedup_memory *memory, dedup_set *set, uint32_t keys,
                                 uint32_t bytes);

/* Forgets the oldest sets until the rest are within the limit. */
void dedup_memory_trim(dedup_memory *memory);

#endif
