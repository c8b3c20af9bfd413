/* Finds the records of a pool by a hash. It keeps a byte of each hash and no keys, so its owner
 * checks the records that it is offered. The six bytes of a bucket are compared at once, which
 * spares the mispredicted branches of probing one by one. All zeros still needs a reserve. */
#ifndef JOIN_INDEX_H
#define JOIN_INDEX_H

#include "pool.h"

#include <stdbool.h>

enum { JOIN_BUCKET_IDS = 6, JOIN_BUCKET_LOAD = 2 };

typedef struct join_bucket {
    /* A byte for each id, 0 where there is none. The top 16 bits count the ids that found this
     * bucket full and went on to the next; at their maximum they stay. */
    uint64_t tags;
    join_id ids[JOIN_BUCKET_IDS]; /* 0 where there is none */
} join_bucket;

#define JOIN_EACH_TAG UINT64_C(0x010101010101)
#define JOIN_ONE_PASSED (UINT64_C(1) << 48)

typedef struct join_index {
    join_bucket *buckets;
    size_t count, bucket_count; /* the latter is a power of two */
} join_index;

typedef uint32_t join_hasher(const void *owner, join_id id);
typedef bool join_matcher(const void *wanted, join_id id);

static inline uint32_t join_hash(uint64_t word) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    word *= golden;
    return (uint32_t)((word ^ word >> 32) * golden >> 32);
}

static inline uint64_t join_tag(uint32_t hash) {
    return hash >> 24 | 1;
}

static inline join_bucket *join_bucket_at(const join_index *index, size_t at) {
    return &index->buckets[at & (index->bucket_count - 1)];
}

/* The top bit of each byte that equals `tag`. */
static inline uint64_t join_bucket_match(const join_bucket *bucket, uint64_t tag) {
    const uint64_t low = JOIN_EACH_TAG * 0x7f, differs = bucket->tags ^ tag * JOIN_EACH_TAG;
    return ~(((differs & low) + low) | differs) & JOIN_EACH_TAG << 7;
}

static inline unsigned join_first_match(uint64_t matches) {
    return (unsigned)__builtin_ctzll(matches) / 8;
}

static inline void join_index_prefetch(const join_index *index, uint32_t hash) {
    __builtin_prefetch(join_bucket_at(index, hash));
}

/* Without a branch: the id that a search would try first, or 0. Either may be wrong. */
static inline join_id join_index_guess(const join_index *index, uint32_t hash) {
    const join_bucket *bucket = join_bucket_at(index, hash);
    const uint64_t matches = join_bucket_match(bucket, join_tag(hash));
    const uint64_t last = UINT64_C(1) << (8 * JOIN_BUCKET_IDS - 1);
    return bucket->ids[join_first_match(matches | last)] & -(join_id)(matches != 0);
}

/* True only if no id with this hash is there. */
static inline bool join_index_lacks(const join_index *index, uint32_t hash) {
    const join_bucket *bucket = join_bucket_at(index, hash);
    return !join_bucket_match(bucket, join_tag(hash)) && bucket->tags < JOIN_ONE_PASSED;
}

/* Where the wanted id is kept, or NULL. Another id with the same hash may be put in its place. */
static inline join_id *join_index_find(const join_index *index, uint32_t hash,
                                       join_matcher *is_wanted, const void *wanted) {
    for (size_t step = 0; step < index->bucket_count; step++) {
        join_bucket *bucket = join_bucket_at(index, hash + step);
        for (uint64_t left = join_bucket_match(bucket, join_tag(hash)); left; left &= left - 1)
            if (is_wanted(wanted, bucket->ids[join_first_match(left)]))
                return &bucket->ids[join_first_match(left)];
        if (bucket->tags < JOIN_ONE_PASSED) break;
    }
    return NULL;
}

sleet_status join_index_grow(join_index *index, size_t count, join_hasher *hash, const void *owner);

/* Makes room to add `more` ids. `hash` gives that of an id that is there. */
static inline sleet_status join_index_reserve(join_index *index, size_t more, join_hasher *hash,
                                              const void *owner) {
    if (index->count + more <= JOIN_BUCKET_LOAD * index->bucket_count) return SLEET_OK;
    return join_index_grow(index, index->count + more, hash, owner);
}

static inline void join_index_add(join_index *index, uint32_t hash, join_id id) {
    index->count++;
    for (size_t at = hash;; at++) {
        join_bucket *bucket = join_bucket_at(index, at);
        const uint64_t vacant = join_bucket_match(bucket, 0);
        if (vacant) {
            bucket->tags |= join_tag(hash) << 8 * join_first_match(vacant);
            bucket->ids[join_first_match(vacant)] = id;
            return;
        }
        if (bucket->tags < -JOIN_ONE_PASSED) bucket->tags += JOIN_ONE_PASSED;
    }
}

/* The id must be there. */
static inline void join_index_remove(join_index *index, uint32_t hash, join_id id) {
    index->count--;
    for (size_t at = hash;; at++) {
        join_bucket *bucket = join_bucket_at(index, at);
        for (uint64_t left = join_bucket_match(bucket, join_tag(hash)); left; left &= left - 1) {
            const unsigned place = join_first_match(left);
            if (bucket->ids[place] != id) continue;
            bucket->tags &= ~(UINT64_C(0xff) << 8 * place);
            bucket->ids[place] = 0;
            return;
        }
        if (bucket->tags < -JOIN_ONE_PASSED) bucket->tags -= JOIN_ONE_PASSED;
    }
}

static inline size_t join_index_bytes(const join_index *index) {
    return index->bucket_count * sizeof(join_bucket);
}

void join_index_release(join_index *index);

#endif
