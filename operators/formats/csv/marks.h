/* Finds the bytes that the CSV scanner must look at, 32 at a time: the delimiter, and any byte that
 * is not ordinary printing ASCII. Line ends, blanks and the quote all lie below '#'. */
#ifndef FORMAT_MARKS_H
#define FORMAT_MARKS_H

#include "operators/formats/spelling.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { MARKS_WIDTH = 32 };

/* Bit i is set if bytes[i] is marked. The delimiter is ASCII. */
typedef uint32_t marks_finder(const char *bytes, char delimiter);

static inline uint32_t marks_by_words(const char *bytes, char delimiter) {
    uint32_t marks = 0;
    for (size_t i = 0; i < MARKS_WIDTH; i += 8) {
        /* With the top bits cleared, no sum carries from one byte into the next. */
        const uint64_t word = load_word(bytes + i), low = word & EACH_BYTE(0x7f);
        const uint64_t printing = low + EACH_BYTE(0x80 - '#');
        const uint64_t other = (low ^ EACH_BYTE(delimiter)) + EACH_BYTE(0x7f);
        const uint64_t tops = (word | ~(printing & other)) & EACH_BYTE(0x80);
        marks |= (uint32_t)(tops * UINT64_C(0x0002040810204081) >> 56) << i;
    }
    return marks;
}

/* As fast as every processor of this kind can. */
static inline uint32_t marks_find(const char *bytes, char delimiter) {
#ifdef __x86_64__
    uint32_t marks = 0;
    for (size_t i = 0; i < MARKS_WIDTH; i += 16) {
        /* The comparison is signed, so bytes past ASCII count as small. */
        const __m128i vector = _mm_loadu_si128((const __m128i *)(const void *)(bytes + i));
        const __m128i marked = _mm_or_si128(_mm_cmpeq_epi8(vector, _mm_set1_epi8(delimiter)),
                                            _mm_cmplt_epi8(vector, _mm_set1_epi8('#')));
        marks |= (uint32_t)_mm_movemask_epi8(marked) << i;
    }
    return marks;
#else
    return marks_by_words(bytes, delimiter);
#endif
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static inline uint32_t marks_by_avx2(const char *bytes,
                                                                     char delimiter) {
    const __m256i vector = _mm256_loadu_si256((const __m256i *)(const void *)bytes);
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_or_si256(_mm256_cmpeq_epi8(vector, _mm256_set1_epi8(delimiter)),
                        _mm256_cmpgt_epi8(_mm256_set1_epi8('#'), vector)));
}
#endif

#endif
