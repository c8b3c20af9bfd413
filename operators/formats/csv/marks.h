/* Finds the bytes that the CSV scanner must look at, 32 at a time: the delimiter, and any byte that
 * is not ordinary printing ASCII. Line ends, blanks and the quote all lie below '#'. */
#ifndef FORMAT_MARKS_H
#define FORMAT_MARKS_H

#include "operators/formats/spelling.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { MARKS_WIDTH = 32 };

/* Bit i is set if bytes[i] is marked. The delimiter is ASCII. */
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

/* The same, with the vectors that every x86-64 processor has. */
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

#endif
