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

/* The quick cases of cell_parse, for many cells under one dialect. They take integers, and the
 * decimals that have one meaning and would teach the dialect nothing. */

/* SWAR constants for reading eight digits in a word that has the decimal mark in one byte. */
typedef struct mark_place {
    uint64_t mark;   /* what clears that byte */
    uint64_t margin; /* what takes any byte past 0x0f if it is too large: past 9, or past 0 there */
    uint64_t before; /* the bytes before it */
    double scale;
} mark_place;

typedef struct quick_numbers {
    char mark;
    bool settled; /* a decimal with this mark may have any number of places */
    mark_place places[8];
} quick_numbers;

void cell_plan_quick(const sleet_record_rules *rules, const dialect *seen, quick_numbers *out);

enum { CELL_SHORT_MAX = 9 };

/* Up to eight characters besides a minus sign. Nine bytes can be read after the text. */
static inline bool cell_parse_short(sleet_str text, const quick_numbers *quick, sleet_value *out) {
    const uint64_t negative = text.data[0] == '-';
    text = str_after(text, (size_t)negative);
    if (text.size < 1 || text.size > 8 || !is_digit(text.data[0])) return false;
    digit_word word = digits_load(text.data, text.size);
    if (!digits_strays(word)) {
        *out = sleet_i64(negative ? -digits_value(word) : digits_value(word));
        return true;
    }
    const mark_place *place = &quick->places[(unsigned)__builtin_ctzll(digits_strays(word)) / 8];
    word ^= place->mark;
    if (FLT_EVAL_METHOD != 0 || (word | (word + place->margin)) & EACH_BYTE(0xf0)) return false;
    word += (word & place->before) * 0xff; /* the digits before the mark move up into its place */

    /* Both are exact as doubles, so the one division rounds correctly. */
    *out = sleet_f64((double)digits_value(word) / place->scale);
    out->u64 |= negative << 63;
    return true;
}

/* Any number of digits, and any exponent. */
bool cell_parse_long(sleet_str text, const quick_numbers *quick, sleet_value *out);

#endif
