/* A set of whole keys. They lie end to end in one run of bytes, which is all that a checkpoint
 * needs; the index beside it takes about five bytes a key and is rebuilt from them. */
#ifndef DEDUP_EXACT_H
#define DEDUP_EXACT_H

#include <sleet/value.h>

#define EXACT_BYTES_MAX (UINT32_C(1) << 30)

/* The most that a value's encoding adds to its own string or binary. */
enum { EXACT_VALUE_OVERHEAD = 9 };

/* All zeros is an empty set without room. */
typedef struct exact_set {
    char *keys;
    uint32_t *slots; /* 0, or a key's offset + 1 under `offset_mask` and hash bits above it */
    uint32_t used, room;
    uint32_t slot_count, offset_mask;
} exact_set;

/* Writes a value of a key, and returns the end. Equal values give equal bytes, whatever their type,
 * and no value's bytes begin another's. */
char *exact_encode(char *out, const sleet_value *value);
uint64_t exact_hash(sleet_str key);

/* The memory that a set with this much room holds. */
uint64_t exact_cost(uint64_t keys, uint64_t bytes);

/* Makes the room `keys` keys in `bytes` bytes, neither more than EXACT_BYTES_MAX. The index is then
 * empty until exact_index. */
sleet_status exact_resize(exact_set *set, uint32_t keys, uint32_t bytes);

/* Indexes the bytes in use. False unless they are `count` keys of `width` values each. */
bool exact_index(exact_set *set, uint64_t count, size_t width);

void exact_release(exact_set *set);

static inline uint32_t *exact_first_slot(const exact_set *set, uint64_t hash) {
    return &set->slots[(hash >> 32) * set->slot_count >> 32];
}

bool exact_contains(const exact_set *set, sleet_str key, uint64_t hash);

/* Returns whether the key was there already. There must be room for it. */
bool exact_add(exact_set *set, sleet_str key, uint64_t hash);

#endif
