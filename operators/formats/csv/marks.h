/* Finds the bytes that the CSV scanner must look at, 32 at a time: the delimiter, and any byte that
 * is not ordinary printing ASCII. Line ends, blanks and the quote all lie below '#'. */
#ifndef FORMAT_MARKS_H
#define FORMAT_MARKS_H

#include "operators/formats/spelling.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { MARKS_WIDTH = 32 };

/* Bit i stands for bytes[i]. No byte is in both sets. */
typedef struct marks {
    uint32_t delimiters, others;
} marks;

/* Gathers the top bit of each byte. */
static inline uint32_t marks_of_word(uint64_t word) {
    return (uint32_t)((word & EACH_BYTE(0x80)) * UINT64_C(0x0002040810204081) >> 56);
}

/* The delimiter is ASCII. */
static inline marks marks_by_words(const char *bytes, char delimiter) {
    uint32_t delimiters = 0, unusual = 0;
    for (size_t i = 0; i < MARKS_WIDTH; i += 8) {
        /* With the top bits cleared, no sum carries from one byte into the next. */
        const uint64_t word = load_word(bytes + i), low = word & EACH_BYTE(0x7f);
        delimiters |= marks_of_word(~(word | ((low ^ EACH_BYTE(delimiter)) + EACH_BYTE(0x7f))))
                      << i;
        unusual |= marks_of_word(word | ~(low + EACH_BYTE(0x80 - '#'))) << i;
    }
    return (marks){delimiters, unusual & ~delimiters};
}

/* The same, with the vectors that every x86-64 processor has. */
static inline marks marks_find(const char *bytes, char delimiter) {
#ifdef __x86_64__
    uint32_t delimiters = 0, unusual = 0;
    for (size_t i = 0; i < MARKS_WIDTH; i += 16) {
        const __m128i vector = _mm_loadu_si128((const __m128i *)(const void *)(bytes + i));
        delimiters |= (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(vector, _mm_set1_epi8(delimiter)))
                      << i;
        /* The difference is signed and saturates, so it is negative past ASCII too. */
        unusual |= (uint32_t)_mm_movemask_epi8(_mm_subs_epi8(vector, _mm_set1_epi8('#'))) << i;
    }
    return (marks){delimiters, unusual & ~delimiters};
#else
    return marks_by_words(bytes, delimiter);
#endif
}

#endif
