/* The kinds of value that columns tell apart, and the conversions that lose nothing. */
#ifndef SQL_KINDS_H
#define SQL_KINDS_H

#include "sql.h"

/* A set of these describes some values, or what a column holds. A null is the empty set. */
typedef unsigned value_kinds;
enum {
    BOOLS = 1 << 0,
    SMALL_INTEGERS = 1 << 1, /* a double holds them exactly */
    LARGE_INTEGERS = 1 << 2,
    HUGE_INTEGERS = 1 << 3, /* past a signed 64 bits */
    REALS = 1 << 4,
    TIMES = 1 << 5,
    BINARIES = 1 << 6,
    STRINGS = 1 << 7,

    NUMBERS = SMALL_INTEGERS | LARGE_INTEGERS | HUGE_INTEGERS | REALS,
    ANYTHING = BOOLS | NUMBERS | TIMES | BINARIES | STRINGS,
};

/* What a column of this type holds. One whose type is left to Sleet holds anything. */
value_kinds kinds_of_type(sleet_column_type type);

/* For a message: "numbers", "whole numbers" and so on. */
const char *kinds_in_words(value_kinds holds);

/* Counts a column's values by family: numbers, bools, times, binaries and text. */
enum { KIND_FAMILY_COUNT = 5 };
typedef struct kind_tally {
    size_t counts[KIND_FAMILY_COUNT];
    value_kinds seen;
} kind_tally;

void kind_tally_add(kind_tally *tally, const sleet_value *value);

/* The kinds that were seen of the most frequent family, so that one ERR among numbers does not make
 * a column text. Numbers win a tie, and bools among them count as numbers. */
value_kinds kind_tally_prevailing(const kind_tally *tally);

/* Which strings count as numbers: those that are spelt as Sleet would spell one, or any that
 * parses, such as 007. */
typedef enum number_spelling { USUAL_SPELLING, ANY_SPELLING } number_spelling;

/* Makes the value one of `holds` if it means the same there: "7.5" or true as a number, and 1 or
 * "on" as a bool. Returns whether it is one now. */
bool kind_convert(sleet_value *value, value_kinds holds, number_spelling spelling);

#endif
