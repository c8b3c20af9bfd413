#include "cell.h"

#include "spelling.h"

#include <math.h>
#include <sleet/text.h>

enum { LOCAL_NUMBER_MAX = 64 };

/* "none" is not among them: it is a state that an alarm may be in. */
static const char *const missing_words[] = {
    "",     "-",       "--",      "?",     "NA",     "N/A",   "n/a",   "<NA>", "NaN",
    "nan",  "NAN",     "-nan",    "null",  "NULL",   "Null",  "None",  "nil",  "\\N",
    "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};

static bool is_among(sleet_str text, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (str_is(text, words[i])) return true;
    return false;
}

static bool is_listed_missing(sleet_str text, const sleet_record_rules *rules) {
    return rules->missing && is_among(text, rules->missing->names, rules->missing->count);
}

static bool read_infinity(sleet_str text, sleet_value *out) {
    static const char *const words[] = {"inf", "Inf", "INF", "Infinity"};
    const bool negative = str_take(&text, "-");
    if (!is_among(text, words, sizeof words / sizeof *words)) return false;
    *out = sleet_f64(negative ? -INFINITY : INFINITY);
    return true;
}

/* A number as people write it, such as 12,5 or 1 234.5, cut into its sign, digits and exponent. */
typedef struct local_number {
    bool negative;
    char digits[LOCAL_NUMBER_MAX]; /* with points and commas, and ' for any other separator */
    size_t size;
    size_t separators, last; /* how many there are, and where the last one stands */
    sleet_str exponent;
} local_number;

/* Accounts write (1.5) and 1.5-. Without a mark, (1) and 1- are more likely labels. */
static bool take_minus(sleet_str *text) {
    if (str_take(text, "-") || str_take(text, "\u2212") || str_take(text, "\uff0d")) return true;
    if (str_take(text, "+")) return false;
    if (!memchr(text->data, '.', text->size) && !memchr(text->data, ',', text->size)) return false;
    const char last = text->data[text->size - 1];
    const bool negative = last == '-' || (last == ')' && str_take(text, "("));
    text->size -= negative;
    return negative;
}

/* The next digit or separator, in ASCII; 0 for anything else. */
static char take_number_char(sleet_str *text) {
    if (str_take(text, " ") || str_take(text, "\u00a0") || str_take(text, "\u202f") ||
        str_take(text, "\u2019"))
        return '\'';
    /* The full-width forms have the order of ASCII, and differ in their last byte. */
    const bool wide = text->size >= 3 && str_take(text, "\xef\xbc");
    const char c = (char)((uint8_t)text->data[0] - (wide ? 0x60 : 0));
    *text = str_after(*text, 1);
    return (char)(is_digit(c) || c == '.' || c == ',' || c == '\'' ? c : '\0');
}

static bool split_number(sleet_str text, local_number *out) {
    if (text.size >= LOCAL_NUMBER_MAX) return false;
    out->negative = take_minus(&text);
    while (text.size && to_lower(text.data[0]) != 'e') {
        const char c = take_number_char(&text);
        if (!c) return false;
        if (!is_digit(c)) {
            out->separators++;
            out->last = out->size;
        }
        out->digits[out->size++] = c;
    }
    out->exponent = text;
    return out->size > out->separators;
}

/* Whether the digits before `end` stand in threes, with one kind of separator between them. */
static bool is_grouped(const local_number *number, size_t end) {
    if (end < 5 || end % 4 == 0 || number->digits[0] == '0') return false;
    const char separator = number->digits[end - 4];
    for (size_t i = 0; i < end; i++) {
        const char c = number->digits[i];
        if ((end - i) % 4 == 0 ? c != separator || is_digit(c) : !is_digit(c)) return false;
    }
    return true;
}

typedef enum separator_role { NO_NUMBER, DECIMAL_MARK, THOUSANDS, EITHER } separator_role;

/* Decides what the separator in 1,234 or 1.234 is, by the setting or else by the dialect. */
static separator_role settle_role(char mark, char setting, unsigned shown) {
    if (setting) return mark == setting ? DECIMAL_MARK : THOUSANDS;
    const unsigned marks = shown & (DIALECT_POINTS | DIALECT_COMMAS);
    if (mark == '.' && marks != DIALECT_COMMAS) return DECIMAL_MARK;
    if (mark == '.') return shown & DIALECT_POINT_GROUPS ? THOUSANDS : EITHER;
    if (marks == DIALECT_POINTS) return THOUSANDS;
    return marks == DIALECT_COMMAS || (!marks && shown & DIALECT_SEMICOLONS) ? DECIMAL_MARK
                                                                             : EITHER;
}

static separator_role role_of_last(const local_number *number, char setting, dialect *seen) {
    const char mark = number->digits[number->last];
    if (number->exponent.size == 0 && is_grouped(number, number->size)) {
        if (mark == '\'') return THOUSANDS;
        if (number->separators == 1) return settle_role(mark, setting, seen->shown);
        /* 192.168.100.200 is a number only where points are known to stand between thousands. */
        return mark == ',' || setting == ',' || seen->shown & DIALECT_COMMAS ? THOUSANDS
                                                                             : NO_NUMBER;
    }
    if (mark == '\'' || (number->separators > 1 && (!is_grouped(number, number->last) ||
                                                    number->digits[number->last - 4] == mark)))
        return NO_NUMBER;
    return DECIMAL_MARK;
}

static const char *read_local_number(sleet_str text, char setting, dialect *seen,
                                     sleet_value *out) {
    local_number number = {0};
    if (!split_number(text, &number)) return NULL;
    const separator_role role =
        number.separators ? role_of_last(&number, setting, seen) : THOUSANDS;
    if (role == NO_NUMBER) return NULL;
    if (role == EITHER) return "is ambiguous: set `decimal` to point or comma";

    char plain[LOCAL_NUMBER_MAX] = "-";
    size_t size = number.negative;
    for (size_t i = 0; i < number.size; i++) {
        if (is_digit(number.digits[i])) plain[size++] = number.digits[i];
        if (i == number.last && role == DECIMAL_MARK) plain[size++] = '.';
    }
    memcpy(plain + size, number.exponent.data, number.exponent.size);
    sleet_value value;
    if (sleet_number_parse((sleet_str){plain, size + number.exponent.size}, &value) != SLEET_OK)
        return NULL;
    if (role == DECIMAL_MARK && !is_grouped(&number, number.size))
        seen->shown |= number.digits[number.last] == ',' ? DIALECT_COMMAS : DIALECT_POINTS;
    if (role == DECIMAL_MARK && memchr(number.digits, '.', number.last))
        seen->shown |= DIALECT_POINT_GROUPS;
    *out = value;
    return NULL;
}

/* The numbers that can mean only what they mean in C. */
static bool read_plain_number(sleet_str text, char setting, dialect *seen, sleet_value *out) {
    const bool three_places = text.size > 4 && text.data[text.size - 4] == '.';
    if (three_places && settle_role('.', setting, seen->shown) != DECIMAL_MARK) return false;
    if (sleet_number_parse(text, out) != SLEET_OK) return false;
    if (out->type == SLEET_F64 && !three_places) seen->shown |= DIALECT_POINTS;
    return true;
}

const char *cell_parse(sleet_value *cell, const sleet_record_rules *rules, dialect *seen) {
    sleet_str text = {cell->data, cell->size};
    if (!rules->missing && read_plain_number(text, rules->decimal, seen, cell)) return NULL;
    text = str_trim(text);
    if (is_listed_missing(text, rules)) {
        *cell = sleet_null();
        return NULL;
    }
    if (read_plain_number(text, rules->decimal, seen, cell)) return NULL;
    if (is_among(text, missing_words, sizeof missing_words / sizeof *missing_words)) {
        *cell = sleet_null();
        return NULL;
    }
    return read_infinity(text, cell) ? NULL : read_local_number(text, rules->decimal, seen, cell);
}

/* The quick cases */

void cell_plan_quick(const sleet_record_rules *rules, const dialect *seen, quick_numbers *out) {
    /* A word for a missing value that has a comma matches by its text, not by its value. */
    const bool commas = seen->shown & DIALECT_COMMAS && !rules->missing &&
                        settle_role(',', rules->decimal, seen->shown) == DECIMAL_MARK;
    const bool three_places =
        commas || settle_role('.', rules->decimal, seen->shown) == DECIMAL_MARK;
    const bool other_places = commas || seen->shown & DIALECT_POINTS;
    out->mark = commas ? ',' : '.';
    out->settled = three_places && other_places;

    double scale = 1;
    for (unsigned places = 0; places < 8; places++) {
        const uint64_t byte = UINT64_C(1) << 8 * (7 - places);
        const bool allowed = places == 3 ? three_places : other_places;
        out->places[7 - places] =
            (mark_place){.mark = allowed ? byte * (uint8_t)(out->mark ^ '0') : 0,
                         .margin = EACH_BYTE(6) + byte * 9,
                         .before = byte - 1,
                         .scale = scale};
        scale *= 10;
    }
}

bool cell_parse_long(sleet_str text, const quick_numbers *quick, sleet_value *out) {
    if (!quick->settled) return false;
    if (quick->mark == '.') return sleet_number_parse(text, out) == SLEET_OK;
    char plain[LOCAL_NUMBER_MAX];
    char *comma = text.size < sizeof plain
                      ? memchr(memcpy(plain, text.data, text.size), ',', text.size)
                      : NULL;
    if (!comma) return false;
    *comma = '.';
    return sleet_number_parse((sleet_str){plain, text.size}, out) == SLEET_OK;
}
