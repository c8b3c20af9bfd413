#include "probe.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

/* Each lane multiplies one half of the hash by its own odd number. The product's top five bits pick
 * a bit of the low word and the next five one of the high word; with 8 probes the sixth picks the
 * word instead. */
static const uint32_t multipliers[BLOOM_LANES] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef373, 0xa54ff53b, 0x510e527f, 0x9b05688d, 0x1f83d9ab, 0x5be0cd19,
};

bool bloom_probe_portable(bloom_block *block, uint64_t hash, unsigned probes, bool add) {
    bloom_block bits;
    for (unsigned lane = 0; lane < BLOOM_LANES; lane++) {
        const uint32_t product = (uint32_t)(lane % 2 ? hash >> 32 : hash) * multipliers[lane];
        const uint32_t first = UINT32_C(1) << (product >> 27);
        const uint32_t second = UINT32_C(1) << (product >> 22 & 31);
        const uint32_t in_high = 0 - (product >> 26 & 1);
        bits.low[lane] = probes == 16 ? first : first & ~in_high;
        bits.high[lane] = probes == 16 ? second : first & in_high;
    }
    uint32_t missing = 0;
    for (unsigned lane = 0; lane < BLOOM_LANES; lane++)
        missing |= (bits.low[lane] & ~block->low[lane]) | (bits.high[lane] & ~block->high[lane]);
    for (unsigned lane = 0; add && lane < BLOOM_LANES; lane++) {
        block->low[lane] |= bits.low[lane];
        block->high[lane] |= bits.high[lane];
    }
    return missing == 0;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static bool probe_avx2(bloom_block *block, uint64_t hash,
                                                       unsigned probes, bool add) {
    const __m256i one = _mm256_set1_epi32(1);
    const __m256i product = _mm256_mullo_epi32(_mm256_set1_epi64x((long long)hash),
                                               _mm256_loadu_si256((const __m256i *)multipliers));
    const __m256i rest = _mm256_slli_epi32(product, 5);
    __m256i low = _mm256_sllv_epi32(one, _mm256_srli_epi32(product, 27));
    __m256i high;
    if (probes == 16) {
        high = _mm256_sllv_epi32(one, _mm256_srli_epi32(rest, 27));
    } else {
        high = _mm256_and_si256(low, _mm256_srai_epi32(rest, 31));
        low = _mm256_xor_si256(low, high);
    }
    __m256i *const words = (__m256i *)block;
    const bool found = _mm256_testc_si256(words[0], low) & _mm256_testc_si256(words[1], high);
    if (add) {
        words[0] = _mm256_or_si256(words[0], low);
        words[1] = _mm256_or_si256(words[1], high);
    }
    return found;
}
#endif

bloom_probe *bloom_probe_fastest(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return probe_avx2;
#endif
    return bloom_probe_portable;
}
