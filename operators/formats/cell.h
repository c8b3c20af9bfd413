/* Reads a cell as what it looks like: an integer, a double, null or text. */
#ifndef FORMAT_CELL_H
#define FORMAT_CELL_H

#include "dialect.h"
#include "digits.h"

#include <float.h>
#include <sleet/record.h>

/* Turns a string into a number or null, or leaves it as text. Returns NULL, or what is wrong as the
 * rest of a sentence that begins with the text. */
const char *cell_parse(sleet_value *cell, const sleet_record_rules *rules, dialect *seen);

/* Which short decimals have one meaning under a dialect, and would teach it nothing. */
typedef struct short_decimals {
    char mark;
    unsigned places; /* bit N is set if they may have N digits after the mark */
} short_decimals;

short_decimals cell_short_decimals(const sleet_record_rules *rules, const dialect *seen);

/* The quick case of cell_parse: an integer or one of those decimals, in up to eight characters
 * besides a minus sign. The text is not empty, and eight bytes can be read after it. */
static inline bool cell_parse_short(sleet_str text, short_decimals form, sleet_value *out) {
    static const double scales[2][8] = {{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7},
                                        {-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7}};
    const bool negative = text.data[0] == '-';
    text = str_after(text, negative);
    if (text.size < 1 || text.size > 8 || !is_digit(text.data[0])) return false;
    digit_word word = digits_load(text.data, text.size);
    if (!digits_strays(word)) {
        *out = sleet_i64(negative ? -digits_value(word) : digits_value(word));
        return true;
    }

    const unsigned shift = (unsigned)__builtin_ctzll(digits_strays(word)) & ~7U;
    const unsigned places = 7 - shift / 8;
    const digit_word whole = word & ((UINT64_C(1) << shift) - 1), rest = word >> shift;
    if ((rest & 0xff) != (uint8_t)(form.mark ^ '0') || !(form.places >> places & 1)) return false;
    word = whole << 8 | rest >> 8 << 8 << shift; /* the whole part moves up over the mark */
    if (FLT_EVAL_METHOD != 0 || digits_strays(word)) return false;
    /* Both are exact as doubles, so the one division rounds correctly. */
    *out = sleet_f64((double)digits_value(word) / scales[negative][places]);
    return true;
}

#endif
