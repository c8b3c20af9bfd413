/* What reading and writing decimal digits have in common. */
#ifndef TUPLE_DECIMAL_H
#define TUPLE_DECIMAL_H

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool decimal_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline void decimal_write_pair(char *at, uint64_t below_100) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    memcpy(at, pairs + 2 * below_100, 2);
}

/* Writes a number of at most `width` digits, with zeros in front. Returns the end. */
static inline char *decimal_write_padded(char *at, uint64_t number, unsigned width) {
    unsigned left = width;
    for (; left >= 4; left -= 4, number /= 10000) {
        const uint32_t four = (uint32_t)(number % 10000);
        decimal_write_pair(at + left - 4, four / 100);
        decimal_write_pair(at + left - 2, four % 100);
    }
    if (left >= 2) {
        decimal_write_pair(at + left - 2, (uint32_t)number % 100);
        number = (uint32_t)number / 100;
    }
    if (left % 2) *at = (char)('0' + number);
    return at + width;
}

/* Eight digits, each a byte from 0 to 9, with the first in the lowest byte. */
typedef uint64_t digit_word;
enum { DIGIT_WORD_BASE = 100000000 };

/* Turns a number into its eight digits by SWAR: it is split into halves, quarters and then digits,
 * each time in all lanes of the word at once. Each multiply and shift divides, by 100 and then by
 * 10. */
static inline digit_word decimal_word(uint32_t below_base) {
    const uint64_t fours = below_base / 10000 | (uint64_t)(below_base % 10000) << 32;
    const uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    const uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - 10 * tens) << 8;
}

/* Writes the word from its digit `first` on, and returns the end. It stores all of 8 bytes. */
static inline char *decimal_write_word(char *at, digit_word word, unsigned first) {
    const uint64_t text = htole64((word | UINT64_C(0x3030303030303030)) >> 8 * first);
    memcpy(at, &text, sizeof text);
    return at + 8 - first;
}

/* How many zeros lead the word, short of its last digit. */
static inline unsigned decimal_leading_zeros(digit_word word) {
    return (unsigned)__builtin_ctzll(word | UINT64_C(1) << 56) / 8;
}

/* Returns the end. It needs room for 8 bytes, however short the number. */
static inline char *decimal_write(char *at, uint64_t number) {
    uint32_t lower[2];
    unsigned count = 0;
    for (; number >= DIGIT_WORD_BASE; number /= DIGIT_WORD_BASE)
        lower[count++] = (uint32_t)(number % DIGIT_WORD_BASE);
    const digit_word top = decimal_word((uint32_t)number);
    at = decimal_write_word(at, top, decimal_leading_zeros(top));
    while (count) at = decimal_write_word(at, decimal_word(lower[--count]), 0);
    return at;
}

static inline char *decimal_write_signed(char *at, int64_t number) {
    if (number >= 0) return decimal_write(at, (uint64_t)number);
    *at = '-';
    return decimal_write(at + 1, -(uint64_t)number);
}

#endif
