/* What reading and writing decimal digits have in common. */
#ifndef TUPLE_DECIMAL_H
#define TUPLE_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { DECIMAL_POWER_MAX = 19 };

static inline uint64_t decimal_power(unsigned exponent) {
    static const uint64_t powers[DECIMAL_POWER_MAX + 1] = {1U,
                                                           10U,
                                                           100U,
                                                           1000U,
                                                           10000U,
                                                           100000U,
                                                           1000000U,
                                                           10000000U,
                                                           100000000U,
                                                           1000000000U,
                                                           10000000000U,
                                                           100000000000U,
                                                           1000000000000U,
                                                           10000000000000U,
                                                           100000000000000U,
                                                           1000000000000000U,
                                                           10000000000000000U,
                                                           100000000000000000U,
                                                           1000000000000000000U,
                                                           10000000000000000000U};
    return powers[exponent];
}

static inline bool decimal_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* How many digits `number` has. 1233 / 4096 is about log10(2). */
static inline unsigned decimal_width(uint64_t number) {
    const unsigned guess = (unsigned)(64 - __builtin_clzll(number | 1)) * 1233 >> 12;
    return guess + ((number | 1) >= decimal_power(guess));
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

static inline char *decimal_write(char *at, uint64_t number) {
    return decimal_write_padded(at, number, decimal_width(number));
}

static inline char *decimal_write_signed(char *at, int64_t number) {
    if (number >= 0) return decimal_write(at, (uint64_t)number);
    *at = '-';
    return decimal_write(at + 1, -(uint64_t)number);
}

#endif
