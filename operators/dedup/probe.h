/* Setting and testing one key's bits in one block of a Bloom filter.
 *
 * A block is eight lanes of two 32-bit words. With 16 probes a key has one bit in every word, and
 * with 8 one bit in every lane. Checkpoints hold blocks, so which bits those are never changes. */
#ifndef DEDUP_PROBE_H
#define DEDUP_PROBE_H

#include <stdbool.h>
#include <stdint.h>

enum { BLOOM_LANES = 8, BLOOM_BLOCK_BITS = 512 };

typedef struct bloom_block {
    _Alignas(64) uint32_t low[BLOOM_LANES];
    uint32_t high[BLOOM_LANES];
} bloom_block;

/* Returns whether all the key's bits were set, and with `add` sets them. */
typedef bool bloom_probe(bloom_block *block, uint64_t hash, unsigned probes, bool add);

bloom_probe bloom_probe_portable;

/* The fastest that this processor runs. All give the same bits. */
bloom_probe *bloom_probe_fastest(void);

#endif
