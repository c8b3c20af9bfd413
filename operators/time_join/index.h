/* Finds the records of a pool by a hash, with linear probing. It keeps no keys, so the caller
 * checks each record that it is offered. All zeros is an index that still needs a reserve. */
#ifndef JOIN_INDEX_H
#define JOIN_INDEX_H

#include "pool.h"

typedef struct join_entry {
    uint32_t hash;
    join_id id; /* 0 in a vacant entry */
} join_entry;

typedef struct join_index {
    join_entry *entries;
    size_t count, capacity; /* a power of two, of which at most half is used */
} join_index;

static inline uint32_t join_hash(uint64_t word) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    word *= golden;
    return (uint32_t)((word ^ word >> 32) * golden >> 32);
}

sleet_status join_index_grow(join_index *index, size_t count);

/* Makes room for `more` entries. It alone moves the entries to another address. */
static inline sleet_status join_index_reserve(join_index *index, size_t more) {
    const size_t count = index->count + more;
    return 2 * count <= index->capacity ? SLEET_OK : join_index_grow(index, count);
}

static inline void join_index_prefetch(const join_index *index, uint32_t hash) {
    __builtin_prefetch(&index->entries[hash & (index->capacity - 1)]);
}

static inline join_entry *join_index_probe(const join_index *index, size_t at, uint32_t hash) {
    for (;; at++) {
        join_entry *entry = &index->entries[at & (index->capacity - 1)];
        if (entry->hash == hash || !entry->id) return entry;
    }
}

/* The first, or the next, entry with this hash. After the last comes a vacant one to put it in. */
static inline join_entry *join_index_first(const join_index *index, uint32_t hash) {
    return join_index_probe(index, hash, hash);
}

static inline join_entry *join_index_next(const join_index *index, const join_entry *entry) {
    return join_index_probe(index, (size_t)(entry - index->entries) + 1, entry->hash);
}

static inline void join_index_put(join_index *index, join_entry *vacant, uint32_t hash,
                                  join_id id) {
    *vacant = (join_entry){hash, id};
    index->count++;
}

/* Later entries close the gap, so that removals leave nothing behind to slow a search. */
static inline void join_index_remove(join_index *index, const join_entry *entry) {
    join_entry *entries = index->entries;
    const size_t mask = index->capacity - 1;
    size_t gap = (size_t)(entry - entries);
    for (size_t at = (gap + 1) & mask; entries[at].id; at = (at + 1) & mask) {
        entries[gap] = entries[at];
        gap = ((at - entries[at].hash) & mask) >= ((at - gap) & mask) ? at : gap;
    }
    entries[gap] = (join_entry){0};
    index->count--;
}

static inline size_t join_index_bytes(const join_index *index) {
    return index->capacity * sizeof(join_entry);
}

void join_index_release(join_index *index);

#endif
