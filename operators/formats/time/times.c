#include "times.h"

#include "iso.h"

enum {
    DIGITS_MAX = 40,
    /* Spreadsheets count days from 1899-12-30. These are 1970, 2000 and 2100. */
    SERIAL_1970 = 25569,
    SERIAL_2000 = 36526,
    SERIAL_2100 = 73051,
};

static const char out_of_range[] = "is outside the years 1678 to 2261";
static const char wrong_unit[] = "is outside the years 1678 to 2261: check `time_unit`";

/* How many decimal places a unit has above a nanosecond. */
static int places_of(sleet_time_unit unit, int whole_digits) {
    if (unit != SLEET_UNIT_DEFAULT) return 3 * (SLEET_UNIT_NS - (int)unit);
    return whole_digits <= 11 ? 9 : whole_digits <= 14 ? 6 : whole_digits <= 17 ? 3 : 0;
}

/* The usual epoch times */

static int64_t step_of(sleet_time_unit unit, size_t whole_digits) {
    static const int64_t nanos[] = {[0] = 1, [3] = 1000, [6] = 1000000, [9] = 1000000000};
    return nanos[places_of(unit, (int)whole_digits)];
}

/* An integer of 9 to 19 digits that can be no date. */
static bool read_epoch(sleet_str text, sleet_time_unit unit, sleet_time *out) {
    if (text.size < 9 || text.size > 19 || unit == SLEET_UNIT_DAYS) return false;
    /* Zeros in front do not count towards its size, and 202403151405 is a date. */
    if (text.data[0] == '0' || (text.data[0] == '2' && (text.size == 12 || text.size == 14)))
        return false;
    uint64_t count;
    return digits_parse_long(text, &count) && count <= INT64_MAX &&
           !__builtin_mul_overflow((int64_t)count, step_of(unit, text.size), out);
}

/* Seconds of ten digits and a fraction, as Python's time.time() gives them. */
static bool read_fractional_epoch(sleet_str text, sleet_time_unit unit, sleet_time *out) {
    enum { WHOLE = 10 };
    if (text.size <= WHOLE || text.size > DIGITS_MAX || text.data[WHOLE] != '.' ||
        !read_epoch(str_cut(text, WHOLE), unit, out) || step_of(unit, WHOLE) != SLEET_SECONDS(1))
        return false;
    text = str_after(text, WHOLE);
    return !__builtin_add_overflow(*out, digits_take_fraction(&text), out) && text.size == 0;
}

bool times_find_prefix(sleet_str text, sleet_time_unit unit, epoch_prefix *out) {
    sleet_time time;
    if (text.size > EPOCH_PREFIXED_MAX || !read_epoch(text, unit, &time)) return false;
    const int64_t step = step_of(unit, text.size);
    const int64_t low = digits_value(digits_load(text.data + text.size - 8, 8));
    const uint64_t mask = UINT64_MAX >> 8 * (EPOCH_PREFIXED_MAX - text.size);
    *out = (epoch_prefix){text.size, load_word(text.data) & mask, mask,
                          (uint64_t)(time - low * step), (uint64_t)step};
    return true;
}

/* Any other number is kept as digits, since a double cannot hold nanoseconds since 1970. */

typedef struct decimal {
    char digits[DIGITS_MAX]; /* from the first that is not 0 */
    int count;
    int point; /* how many places stand before the point */
    bool negative, plain;
} decimal;

static bool read_exponent(sleet_str text, int *out) {
    const bool negative = str_take(&text, "-");
    if (!negative) str_take(&text, "+");
    if (text.size == 0 || text.size > 3) return false;
    int exponent = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i])) return false;
        exponent = exponent * 10 + (text.data[i] - '0');
    }
    *out += negative ? -exponent : exponent;
    return true;
}

static bool read_decimal(sleet_str text, decimal *out) {
    out->count = out->point = 0;
    out->negative = str_take(&text, "-");
    out->plain = !out->negative;
    if (text.size == 0 || text.size > DIGITS_MAX || !is_digit(text.data[0])) return false;
    bool fraction = false;
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        out->plain &= is_digit(c);
        if (to_lower(c) == 'e') return read_exponent(str_after(text, i + 1), &out->point);
        if (!is_digit(c)) {
            if (fraction || (c != '.' && c != ',')) return false;
            fraction = true;
        } else if (c == '0' && out->count == 0) {
            out->point -= fraction;
        } else {
            out->digits[out->count++] = c;
            out->point += !fraction;
        }
    }
    return true;
}

/* The number times 10 to the `places`, less its fraction. */
static bool scale(const decimal *number, int places, int64_t *out) {
    int64_t sum = 0;
    for (int i = 0; i < number->point + places; i++) {
        const int digit = i < number->count ? number->digits[i] - '0' : 0;
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, number->negative ? -digit : digit, &sum))
            return false;
    }
    *out = sum;
    return true;
}

static inline int64_t utc_seconds(const date *when, const time_rules *rules, dialect *seen) {
    if (when->has_offset) return when->seconds - when->offset;
    if (seen->shown & DIALECT_OFFSET) return when->seconds - dialect_offset(seen);
    return zone_to_utc(&rules->zone, when->seconds, seen->previous, rules->descending, &seen->fold);
}

static inline const char *from_date(const date *when, const time_rules *rules, dialect *seen,
                                    sleet_time *out) {
    const int64_t seconds = utc_seconds(when, rules, seen);
    const bool overflow = __builtin_mul_overflow(seconds, SLEET_SECONDS(1), out) ||
                          __builtin_add_overflow(*out, when->nanos, out);
    return overflow ? out_of_range : NULL;
}

/* A serial number is a rounded binary fraction, good to the millisecond. One that was written with
 * too few decimals for that is rounded to the second. */
static const char *from_serial(const decimal *number, const time_rules *rules, dialect *seen,
                               sleet_time *out) {
    enum { PLACES = 10, MILLIS_PER_DAY = SECONDS_PER_DAY * 1000 };
    const int64_t one = INT64_C(10000000000);
    int64_t serial;
    if (number->negative || number->point > 6 || !scale(number, PLACES, &serial)) return wrong_unit;
    const int64_t step = number->count - number->point >= 8 ? 1 : 1000;
    const int64_t millis = (serial % one * (MILLIS_PER_DAY / step) + one / 2) / one * step;
    const date when = {.seconds = (serial / one - SERIAL_1970) * SECONDS_PER_DAY + millis / 1000,
                       .nanos = SLEET_MILLIS(millis % 1000)};
    return from_date(&when, rules, seen, out);
}

static bool looks_like_serial(const decimal *number) {
    int64_t whole;
    return number->count > number->point && scale(number, 0, &whole) && whole >= SERIAL_2000 &&
           whole < SERIAL_2100;
}

/* 20240304, 202403041005 or 20240304100509. As an epoch time, each is before 1977 or after 2261. */
static bool looks_like_date(const decimal *number) {
    return number->plain && (number->point == 8 || number->point == 12 || number->point == 14) &&
           number->digits[0] == '2' && number->digits[1] == '0';
}

/* Whether the source is a counter that began near 0 and has run up to this number, which then only
 * looks like a date. A single 0 from an unset clock does not make it one. */
static bool goes_on_counting(const decimal *number, const dialect *seen) {
    sleet_time time;
    return (seen->shown & DIALECT_SMALL_EPOCHS) &&
           scale(number, places_of(SLEET_UNIT_DEFAULT, number->point), &time) &&
           seen->previous >= time / 2 && seen->previous / 2 <= time;
}

static const char *from_number(sleet_str text, const decimal *number, const time_rules *rules,
                               dialect *seen, sleet_time *out) {
    if (rules->unit == SLEET_UNIT_DAYS) return from_serial(number, rules, seen, out);
    if (rules->unit == SLEET_UNIT_DEFAULT) {
        date when;
        if (looks_like_date(number) && !goes_on_counting(number, seen))
            return date_parse(text, rules->order, seen, &when)
                       ? "is no such date: for another spelling set `time_format`, and for a "
                         "count `time_unit`"
                       : from_date(&when, rules, seen, out);
        if (!(seen->shown & DIALECT_SMALL_EPOCHS) && looks_like_serial(number))
            return "may be a spreadsheet's date: set `time_unit` to days or s";
        if (number->point < 5) seen->shown |= DIALECT_SMALL_EPOCHS;
    }
    return scale(number, places_of(rules->unit, number->point), out) ? NULL : wrong_unit;
}

/* 2020081322 is an hour in 2020, or as an epoch time a second in 2034. It is refused as ambiguous
 * for as long as that second lies in the future. */
static const char *doubt_epoch(sleet_str text, const time_rules *rules, sleet_time time) {
    date when;
    if (text.size != strlen("2020081322") || !rules->now || rules->unit != SLEET_UNIT_DEFAULT ||
        time - SLEET_HOURS(24) <= rules->now || time_format_parse(text, "%Y%m%d%H", &when))
        return NULL;
    return "may be a date and an hour: if so, set `time_format` to %Y%m%d%H";
}

__attribute__((noinline)) static const char *read_any_time(sleet_str text, const time_rules *rules,
                                                           dialect *seen, sleet_time *out) {
    if (!rules->format && read_epoch(text, rules->unit, out)) return doubt_epoch(text, rules, *out);
    if (!rules->format && read_fractional_epoch(text, rules->unit, out)) return NULL;
    text = str_trim(text);
    if (text.size == 0) return "is empty";
    decimal number;
    if (!rules->format && read_decimal(text, &number))
        return from_number(text, &number, rules, seen, out);
    date when;
    const char *fault = rules->format ? time_format_parse(text, rules->format, &when)
                                      : date_parse(text, rules->order, seen, &when);
    if (!fault) fault = from_date(&when, rules, seen, out);
    return fault;
}

const char *times_parse(sleet_str text, const time_rules *rules, dialect *seen, sleet_time *out) {
    seen->fold = (fold_place){0};
    date when;
    const char *fault = !rules->format && iso_parse(text, &seen->day, &when)
                            ? from_date(&when, rules, seen, out)
                            : read_any_time(text, rules, seen, out);
    if (!fault) seen->previous = *out;
    return fault;
}
