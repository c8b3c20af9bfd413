#include <sleet/time.h>

#include "decimal.h"

/* Times */

enum {
    SECONDS_PER_DAY = 86400,
    DAYS_PER_4_YEARS = 4 * 365 + 1,
    DAYS_PER_400_YEARS = 400 * 365 + 97,

    /* Days are counted from 1600-03-01. That precedes every time and starts a cycle of 400 years,
     * and from March on a leap day comes last in its year. */
    BASE_YEAR = 1600,
    DAYS_FROM_BASE_TO_1970 = 135080,
};

typedef struct date {
    uint32_t year, month, day;
} date;

/* The Gregorian date of a day that is counted from the base. */
static date date_of(uint32_t days) {
    const uint32_t century = (4 * days + 3) / DAYS_PER_400_YEARS;
    days -= century * DAYS_PER_400_YEARS / 4;
    const uint32_t year = (4 * days + 3) / DAYS_PER_4_YEARS;
    days -= year * DAYS_PER_4_YEARS / 4;
    const uint32_t month = (5 * days + 2) / 153; /* from March, each five months have 153 days */
    days -= (153 * month + 2) / 5;
    const bool next_year = month >= 10;
    return (date){.year = BASE_YEAR + 100 * century + year + next_year,
                  .month = next_year ? month - 9 : month + 3,
                  .day = days + 1};
}

static inline char *write_part(char *at, char separator, uint32_t number, unsigned width) {
    *at = separator;
    return decimal_write_padded(at + 1, number, width);
}

static char *write_fraction(char *at, uint32_t nanos) {
    if (nanos == 0) return at;
    if (nanos % 1000000 == 0) return write_part(at, '.', nanos / 1000000, 3);
    if (nanos % 1000 == 0) return write_part(at, '.', nanos / 1000, 6);
    return write_part(at, '.', nanos, 9);
}

size_t sleet_time_format(sleet_time time, char text[SLEET_TIME_TEXT_MAX]) {
    int64_t seconds = time / SLEET_SECONDS(1), nanos = time % SLEET_SECONDS(1);
    if (nanos < 0) {
        nanos += SLEET_SECONDS(1);
        seconds--;
    }
    const uint64_t since_base =
        (uint64_t)(seconds + (int64_t)DAYS_FROM_BASE_TO_1970 * SECONDS_PER_DAY);
    const date day = date_of((uint32_t)(since_base / SECONDS_PER_DAY));
    const uint32_t second = (uint32_t)(since_base % SECONDS_PER_DAY);

    char *at = decimal_write_padded(text, day.year, 4);
    at = write_part(at, '-', day.month, 2);
    at = write_part(at, '-', day.day, 2);
    at = write_part(at, 'T', second / 3600, 2);
    at = write_part(at, ':', second / 60 % 60, 2);
    at = write_part(at, ':', second % 60, 2);
    at = write_fraction(at, (uint32_t)nanos);
    return (size_t)(stpcpy(at, "Z") - text);
}

/* Durations */

typedef struct named_unit {
    const char *name;
    sleet_duration length;
} named_unit;

static const named_unit units[] = {
    {"d", SLEET_HOURS(24)},
    {"h", SLEET_HOURS(1)},
    {"m", SLEET_MINUTES(1)},
    {"s", SLEET_SECONDS(1)},
    {"ms", SLEET_MILLIS(1)},
    {"us", SLEET_MICROS(1)},
    {"ns", 1},
};

size_t sleet_duration_format(sleet_duration duration, char text[SLEET_TIME_TEXT_MAX]) {
    if (duration == 0) return (size_t)(stpcpy(text, "0s") - text);
    const named_unit *largest = units;
    while (duration % largest->length != 0) largest++;
    char *at = decimal_write_signed(text, duration / largest->length);
    return (size_t)(stpcpy(at, largest->name) - text);
}

static const named_unit *read_unit(const char **at) {
    const size_t size = strcspn(*at, "0123456789.");
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strlen(units[i].name) != size || memcmp(units[i].name, *at, size) != 0) continue;
        *at += size;
        return &units[i];
    }
    return NULL;
}

/* Adds one number with its unit to `total`, rounded down to nanoseconds. */
static sleet_status add_term(const char **at, sleet_duration *total) {
    static const char digits[] = "0123456789";
    const char *const whole = *at;
    const size_t whole_size = strspn(whole, digits);
    const char *const fraction = whole + whole_size + (whole[whole_size] == '.');
    const size_t fraction_size = strspn(fraction, digits);
    *at = fraction + fraction_size;
    const named_unit *of = read_unit(at);
    if (!of || whole_size + fraction_size == 0) return SLEET_ERR_MALFORMED;

    sleet_duration sum = 0, part = 0;
    for (size_t i = 0; i < whole_size; i++)
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, (whole[i] - '0') * of->length, &sum))
            return SLEET_ERR_RANGE;
    for (size_t i = fraction_size; i-- > 0;) part = (part + (fraction[i] - '0') * of->length) / 10;
    if (__builtin_add_overflow(sum, part, &sum) || __builtin_add_overflow(*total, sum, total))
        return SLEET_ERR_RANGE;
    return SLEET_OK;
}

sleet_status sleet_duration_parse(const char *text, sleet_duration *out, sleet_error *err) {
    if (text[0] == '-' && decimal_is_digit(text[1]))
        return sleet_error_set(err, SLEET_ERR_RANGE, "the duration \"%s\" is negative", text);
    sleet_duration total = 0;
    sleet_status status = SLEET_OK;
    if (strcmp(text, "0") != 0) {
        const char *at = text;
        do status = add_term(&at, &total);
        while (status == SLEET_OK && *at);
    }
    if (status == SLEET_ERR_RANGE)
        return sleet_error_set(err, status, "the duration \"%s\" is longer than 292 years", text);
    if (status != SLEET_OK)
        return sleet_error_set(err, status,
                               "\"%s\" is not a duration; write a number and a unit (ns, us, ms, "
                               "s, m, h, d), such as 5s or 1h30m",
                               text);
    *out = total;
    return SLEET_OK;
}

sleet_duration sleet_time_unit_length(sleet_time_unit unit) {
    static const sleet_duration lengths[] = {
        [SLEET_UNIT_S] = SLEET_SECONDS(1),
        [SLEET_UNIT_MS] = SLEET_MILLIS(1),
        [SLEET_UNIT_US] = SLEET_MICROS(1),
        [SLEET_UNIT_NS] = 1,
    };
    return (unsigned)unit <= SLEET_UNIT_NS ? lengths[unit] : 0;
}
