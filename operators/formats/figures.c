/* Written with the compiler's vectors, which every processor runs in its own way. */
#include "figures.h"

#define VECTOR __attribute__((vector_size(8 * FIGURES_STEP)))
typedef uint64_t u64s VECTOR;
typedef uint32_t u32s VECTOR;
typedef uint16_t u16s VECTOR;
typedef double f64s VECTOR;

/* The helpers are macros or take pointers, since how a vector is passed depends on the copy. */

/* Zero where all bytes are digits. Elsewhere its lowest bit lies in the first that is not. */
#define NON_DIGITS(words) (((words) | ((words) + EACH_BYTE(6))) & EACH_BYTE(0xf0))

/* Joins neighbours: digits into pairs, pairs into fours, and fours into the whole. */
static inline void join_digits(u64s *words) {
    const u32s pairs = (u32s)((u16s)*words * (10 << 8 | 1) >> 8);
    const u32s fours = pairs * (100 << 16 | 1) >> 16;
    const u64s halves = (u64s)(fours * (u32s){10000, 1, 10000, 1, 10000, 1, 10000, 1});
    *words = (halves & UINT32_MAX) + (halves >> 32);
}

/* Exact below 2^52: such an integer is the mantissa of itself plus 2^52. */
#define TO_DOUBLES(integers) ((f64s)((integers) | UINT64_C(0x4330000000000000)) - 0x1p52)

static inline void to_integers(uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i += FIGURES_STEP) {
        u64s digits;
        memcpy(&digits, words + i, sizeof digits);
        const u64s faulty = (u64s)(NON_DIGITS(digits) != 0);
        join_digits(&digits);
        digits |= faulty;
        memcpy(words + i, &digits, sizeof digits);
    }
}

static inline void to_numbers(uint64_t *words, uint64_t *kinds, size_t count) {
    for (size_t i = 0; i < count; i += FIGURES_STEP) {
        u64s digits, negative;
        memcpy(&digits, words + i, sizeof digits);
        memcpy(&negative, kinds + i, sizeof negative);

        /* A 1 in the place of the point is, as a word, the power of ten to divide by. */
        const u64s others = NON_DIGITS(digits), whole = (u64s)(others == 0);
        u64s scale = (others & -others) >> 4;
        digits ^= (scale << 5) - (scale << 1); /* '.' ^ '0' is 30, so a point becomes 0 */
        const u64s sound = (u64s)(((digits & ((scale << 8) - scale)) | NON_DIGITS(digits)) == 0);
        const u64s before = digits & (scale - 1) & ~whole;
        digits += (before << 8) - before;
        join_digits(&digits);
        join_digits(&scale);

        /* Both are exact as doubles, so one division rounds right. */
        const u64s decimals = (u64s)(TO_DOUBLES(digits) / TO_DOUBLES(scale - whole));
        const u64s integers = (digits ^ -negative) + negative;
        const u64s values = (integers & whole) | ((decimals | negative << 63) & ~whole);
        const u64s types = ((whole & SLEET_I64) | (~whole & SLEET_F64)) & sound;
        memcpy(words + i, &values, sizeof values);
        memcpy(kinds + i, &types, sizeof types);
    }
}

/* A copy of each for AVX2. With target_clones, the shared library would export their names. */
#ifdef __x86_64__
__attribute__((target("avx2"), flatten)) static void to_integers_avx2(uint64_t *words,
                                                                      size_t count) {
    to_integers(words, count);
}

__attribute__((target("avx2"), flatten)) static void
to_numbers_avx2(uint64_t *words, uint64_t *kinds, size_t count) {
    to_numbers(words, kinds, count);
}
#define WIDEST(function) (__builtin_cpu_supports("avx2") ? function##_avx2 : (function))
#else
#define WIDEST(function) function
#endif

void figures_to_integers(uint64_t *words, size_t count) {
    WIDEST(to_integers)(words, count);
}

void figures_to_numbers(uint64_t *words, uint64_t *kinds, size_t count) {
    WIDEST(to_numbers)(words, kinds, count);
}
