#include "bloom_filter.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PREFETCH_DISTANCE = 24, HUGE_PAGE = 2 << 20 };

/* Filters are sized for this share of the stated rate, so that one filter's luck, and the keys that
 * went uncounted as false positives, stay within it. */
static const double rate_margin = 0.92;

/* The blocked formula. A block's keys follow a Poisson distribution, and the crowded blocks give
 * most false positives, which the textbook formula overlooks. */
static double rate_at(double keys_per_block, unsigned probes) {
    if (keys_per_block > BLOOM_BLOCK_BITS) return 1;
    const unsigned most_keys = (unsigned)(keys_per_block + 10 * sqrt(keys_per_block)) + 30;
    double rate = 0, share = exp(-keys_per_block), clear = 1;
    for (unsigned keys = 1; keys <= most_keys; keys++) {
        share *= keys_per_block / keys;
        clear *= 1 - (double)probes / BLOOM_BLOCK_BITS;
        double all_set = 1 - clear;
        for (unsigned power = 1; power < probes; power *= 2) all_set *= all_set;
        rate += share * all_set;
    }
    return rate;
}

static bloom_density densest_with(unsigned probes, double rate) {
    double fits = 0, too_many = BLOOM_BLOCK_BITS;
    for (int halvings = 0; halvings < 32; halvings++) {
        const double middle = (fits + too_many) / 2;
        *(rate_at(middle, probes) <= rate * rate_margin ? &fits : &too_many) = middle;
    }
    return (bloom_density){fits, probes};
}

bloom_density bloom_density_for(double rate) {
    const bloom_density few = densest_with(8, rate), many = densest_with(16, rate);
    return few.keys_per_block >= many.keys_per_block ? few : many;
}

sleet_status bloom_check_rate(double rate, sleet_error *err) {
    if (rate >= 1e-12 && rate <= 0.5) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "the false-positive rate is %g; it must be from 1e-12 to 0.5", rate);
}

sleet_status bloom_init(sleet_bloom *bloom, uint32_t block_count, unsigned probes) {
    size_t size;
    if (__builtin_mul_overflow(block_count, sizeof(bloom_block), &size)) return SLEET_ERR_MEMORY;
    /* On small pages nearly every probe of a large filter would miss the TLB as well as the cache.
     */
    const bool huge = size >= HUGE_PAGE;
    void *blocks;
    if (posix_memalign(&blocks, huge ? HUGE_PAGE : sizeof(bloom_block), size))
        return SLEET_ERR_MEMORY;
    if (huge) madvise(blocks, size, MADV_HUGEPAGE);
    memset(blocks, 0, size);
    *bloom = (sleet_bloom){blocks, bloom_probe_fastest(), block_count, probes, 0};
    return SLEET_OK;
}

sleet_status sleet_bloom_new(uint64_t expected_keys, double false_positive_rate, sleet_bloom **out,
                             sleet_error *err) {
    *out = NULL;
    SLEET_TRY(bloom_check_rate(false_positive_rate, err));
    const bloom_density density = bloom_density_for(false_positive_rate);
    const double blocks = floor((double)expected_keys / density.keys_per_block) + 1;
    if (blocks > BLOOM_BLOCKS_MAX)
        return sleet_error_set(err, SLEET_ERR_LIMIT,
                               "a filter for %" PRIu64 " keys at a rate of %g exceeds 128 GiB",
                               expected_keys, false_positive_rate);
    sleet_bloom *bloom = malloc(sizeof *bloom);
    if (!bloom || bloom_init(bloom, (uint32_t)blocks, density.probes) != SLEET_OK) {
        free(bloom);
        return sleet_error_set(err, SLEET_ERR_MEMORY, "no memory for a filter of %.0f bytes",
                               blocks * sizeof(bloom_block));
    }
    *out = bloom;
    return SLEET_OK;
}

void sleet_bloom_free(sleet_bloom *bloom) {
    if (!bloom) return;
    free(bloom->blocks);
    free(bloom);
}

bool sleet_bloom_add(sleet_bloom *bloom, uint64_t hash) {
    return bloom_add(bloom, hash);
}

bool sleet_bloom_contains(const sleet_bloom *bloom, uint64_t hash) {
    return bloom_contains(bloom, hash);
}

static size_t probe_batch(const sleet_bloom *bloom, const uint64_t *hashes, size_t count, bool add,
                          bool *found) {
    size_t found_count = 0, fetched = 0;
    for (size_t i = 0; i < count; i++) {
        for (; fetched < count && fetched < i + PREFETCH_DISTANCE; fetched++)
            __builtin_prefetch(bloom_block_of(bloom, hashes[fetched]));
        const bool there =
            bloom->probe(bloom_block_of(bloom, hashes[i]), hashes[i], bloom->probes, add);
        if (found) found[i] = there;
        found_count += there;
    }
    return found_count;
}

size_t sleet_bloom_add_batch(sleet_bloom *bloom, const uint64_t *hashes, size_t count,
                             bool *found) {
    const size_t found_count = probe_batch(bloom, hashes, count, true, found);
    bloom->keys += count - found_count;
    return found_count;
}

size_t sleet_bloom_contains_batch(const sleet_bloom *bloom, const uint64_t *hashes, size_t count,
                                  bool *found) {
    return probe_batch(bloom, hashes, count, false, found);
}

double sleet_bloom_rate(const sleet_bloom *bloom) {
    return rate_at((double)bloom->keys / bloom->block_count, bloom->probes);
}

size_t sleet_bloom_bytes(const sleet_bloom *bloom) {
    return sizeof *bloom + bloom->block_count * sizeof(bloom_block);
}
