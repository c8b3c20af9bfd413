/* Parses decimal digits eight at a time, in the bytes of one integer (SWAR), so that their number
 * costs no branch. */
#ifndef FORMAT_DIGITS_H
#define FORMAT_DIGITS_H

#include "spelling.h"

/* Eight characters with '0' taken off each, and the first in the lowest byte. */
typedef uint64_t digit_word;

/* The word for 1 to 8 characters, behind enough zeros. It reads eight, whatever their number. */
static inline digit_word digits_load(const char *text, size_t size) {
    return (load_word(text) ^ EACH_BYTE('0')) << (64 - 8 * size);
}

/* Zero if all are digits. Otherwise its lowest bit lies in the first byte that is not one. */
static inline uint64_t digits_strays(digit_word word) {
    return (word | (word + EACH_BYTE(6))) & EACH_BYTE(0xf0);
}

/* Joins neighbours: digits into pairs, pairs into fours, and fours into the whole. */
static inline int64_t digits_value(digit_word word) {
    word = (word * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return (int64_t)(word * (UINT64_C(10000) << 32 | 1) >> 32);
}

/* Reads text of 8 to 19 characters, if all are digits. It reads no byte outside the text. */
static inline bool digits_parse_long(sleet_str text, uint64_t *out) {
    const char *const end = text.data + text.size;
    const size_t rest = text.size - 8;
    const digit_word low = digits_load(end - 8, 8);
    const digit_word middle = rest > 8 ? digits_load(end - 16, 8)
                              : rest   ? digits_load(text.data, rest)
                                       : 0;
    uint64_t strays = digits_strays(low) | digits_strays(middle);
    *out = (uint64_t)(digits_value(middle) * 100000000 + digits_value(low));
    if (rest > 8) {
        const digit_word high = digits_load(text.data, rest - 8);
        strays |= digits_strays(high);
        *out += (uint64_t)digits_value(high) * UINT64_C(10000000000000000);
    }
    return !strays;
}

/* Takes any fraction of a second in front, such as .25 or ,25, and returns its nanoseconds. */
static inline int64_t digits_take_fraction(sleet_str *text) {
    static const int32_t units[] = {0,     100000000, 10000000, 1000000, 100000,
                                    10000, 1000,      100,      10,      1};
    if (text->size < 2 || (text->data[0] != '.' && text->data[0] != ',')) return 0;
    const sleet_str digits = str_cut(str_after(*text, 1), 9);
    int64_t number = 0;
    size_t count = 0;
    for (; count < digits.size && is_digit(digits.data[count]); count++)
        number = number * 10 + (digits.data[count] - '0');
    if (count) *text = str_after(*text, 1 + count);
    while (count == 9 && text->size && is_digit(text->data[0])) *text = str_after(*text, 1);
    return number * units[count];
}

#endif
