#include "kinds.h"

#include <strings.h>

#define EXACT_IN_DOUBLE (INT64_C(1) << 53)

static const value_kinds families[KIND_FAMILY_COUNT] = {NUMBERS, BOOLS, TIMES, BINARIES, STRINGS};

static bool is_small_and_whole(double number) {
    return number >= -0x1p53 && number <= 0x1p53 && number == (double)(int64_t)number;
}

static value_kinds kind_of(const sleet_value *value) {
    switch (value->type) {
    case SLEET_NULL: return 0;
    case SLEET_BOOL: return BOOLS;
    case SLEET_F64: return is_small_and_whole(value->f64) ? SMALL_INTEGERS : REALS;
    case SLEET_TIME: return TIMES;
    case SLEET_STRING: return STRINGS;
    case SLEET_BINARY: return BINARIES;
    default:
        if (value->type == SLEET_U64 && value->u64 > INT64_MAX) return HUGE_INTEGERS;
        return value->i64 < -EXACT_IN_DOUBLE || value->i64 > EXACT_IN_DOUBLE ? LARGE_INTEGERS
                                                                             : SMALL_INTEGERS;
    }
}

value_kinds kinds_of_type(sleet_column_type type) {
    return type == SLEET_COLUMN_NUMBER ? NUMBERS : type == SLEET_COLUMN_BOOL ? BOOLS : ANYTHING;
}

const char *kinds_in_words(value_kinds holds) {
    if (holds & REALS) return holds & HUGE_INTEGERS ? "numbers" : "doubles";
    if (holds & NUMBERS) return "whole numbers";
    return holds & BOOLS ? "bools" : holds & TIMES ? "times" : "binaries";
}

void kind_tally_add(kind_tally *tally, const sleet_value *value) {
    const value_kinds kind = kind_of(value);
    tally->seen |= kind;
    for (size_t i = 0; i < KIND_FAMILY_COUNT; i++) tally->counts[i] += (kind & families[i]) != 0;
}

value_kinds kind_tally_prevailing(const kind_tally *tally) {
    size_t most = 0;
    for (size_t i = 1; i < KIND_FAMILY_COUNT; i++)
        if (tally->counts[i] > tally->counts[most]) most = i;
    const bool as_numbers = families[most] == BOOLS && (tally->seen & NUMBERS);
    return tally->seen & (as_numbers ? NUMBERS : families[most]);
}

static sleet_value as_number(const sleet_value *value, number_spelling spelling) {
    if (value->type == SLEET_BOOL) return sleet_i64(value->i64);
    if (value->type != SLEET_STRING) return sleet_null();
    const sleet_str text = {value->data, value->size};
    sleet_value number;
    const bool is_number = spelling == ANY_SPELLING ? sleet_number_parse(text, &number) == SLEET_OK
                                                    : sql_spells_number(text, &number);
    return is_number ? number : sleet_null();
}

static sleet_value as_bool(const sleet_value *value) {
    static const char *const words[] = {"false", "true", "0", "1", "off", "on",
                                        "no",    "yes",  "f", "t", "n",   "y"};
    char scratch[SLEET_NUMBER_TEXT_MAX];
    const sleet_str text = sleet_store_spell(value, scratch);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (text.size == strlen(words[i]) && strncasecmp(text.data, words[i], text.size) == 0)
            return sleet_bool(i % 2);
    return sleet_null();
}

bool kind_convert(sleet_value *value, value_kinds holds, number_spelling spelling) {
    if (!(kind_of(value) & ~holds)) return true;
    const sleet_value converted = holds & NUMBERS ? as_number(value, spelling) : as_bool(value);
    if (!(kind_of(&converted) & holds)) return false;
    *value = converted;
    return true;
}
