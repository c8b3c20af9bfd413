/* A blocked Bloom filter: all bits of a key lie in one cache line. It never misses a key that was
 * added, and takes a key that was not for one that was at no more than the stated rate.
 *
 * A key is given as a well-mixed 64-bit hash, such as sleet_values_hash returns. */
#ifndef SLEET_BLOOM_H
#define SLEET_BLOOM_H

#include <sleet/value.h>

SLEET_BEGIN_API

typedef struct sleet_bloom sleet_bloom;

/* The rate, from 1e-12 to 0.5, holds up to `expected_keys`; past that it rises, for the filter does
 * not grow. SLEET_ERR_INVALID for another rate, SLEET_ERR_LIMIT past 128 GiB. */
sleet_status sleet_bloom_new(uint64_t expected_keys, double false_positive_rate, sleet_bloom **out,
                             sleet_error *err);
void sleet_bloom_free(sleet_bloom *bloom);

/* Adds the key, and returns whether it seemed to be there already. */
bool sleet_bloom_add(sleet_bloom *bloom, uint64_t hash);
bool sleet_bloom_contains(const sleet_bloom *bloom, uint64_t hash);

/* The same for each hash in turn, with prefetch: several times faster once the filter outgrows the
 * cache. They return how many seemed to be there, and write each answer unless `found` is NULL. */
size_t sleet_bloom_add_batch(sleet_bloom *bloom, const uint64_t *hashes, size_t count, bool *found);
size_t sleet_bloom_contains_batch(const sleet_bloom *bloom, const uint64_t *hashes, size_t count,
                                  bool *found);

/* The false-positive rate to expect with the keys added so far. */
double sleet_bloom_rate(const sleet_bloom *bloom);

size_t sleet_bloom_bytes(const sleet_bloom *bloom); /* the memory that it holds */

SLEET_END_API
#endif
