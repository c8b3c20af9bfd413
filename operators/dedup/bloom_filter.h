/* The inside of sleet_bloom, for Dedup: it makes thousands of small filters at a few rates, embeds
 * them and saves their blocks. */
#ifndef DEDUP_BLOOM_FILTER_H
#define DEDUP_BLOOM_FILTER_H

#include "probe.h"

#include <sleet/bloom.h>

#define BLOOM_BLOCKS_MAX (UINT32_C(1) << 31)

struct sleet_bloom {
    bloom_block *blocks;
    bloom_probe *probe;
    uint32_t block_count;
    unsigned probes; /* 8 or 16 */
    uint64_t keys;   /* those that were new when they were added */
};

/* The most compact way to meet one false-positive rate. */
typedef struct bloom_density {
    double keys_per_block;
    unsigned probes;
} bloom_density;

sleet_status bloom_check_rate(double rate, sleet_error *err);

/* Takes some tens of microseconds. */
bloom_density bloom_density_for(double rate);

/* Makes an empty filter. Freeing `blocks` ends it. */
sleet_status bloom_init(sleet_bloom *bloom, uint32_t block_count, unsigned probes);

/* The product draws on all bits of the hash. Taking the block from some of them would leave the
 * keys of one block too few bits to differ in. */
static inline bloom_block *bloom_block_of(const sleet_bloom *bloom, uint64_t hash) {
    const uint64_t spread = hash * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    return &bloom->blocks[spread * bloom->block_count >> 32];
}

static inline bool bloom_contains(const sleet_bloom *bloom, uint64_t hash) {
    return bloom->probe(bloom_block_of(bloom, hash), hash, bloom->probes, false);
}

static inline bool bloom_add(sleet_bloom *bloom, uint64_t hash) {
    const bool found = bloom->probe(bloom_block_of(bloom, hash), hash, bloom->probes, true);
    bloom->keys += !found;
    return found;
}

#endif
