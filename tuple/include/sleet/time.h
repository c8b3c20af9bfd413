/* Times and durations, both in nanoseconds. */
#ifndef SLEET_TIME_H
#define SLEET_TIME_H

#include <sleet/status.h>
#include <stddef.h>
#include <stdint.h>

SLEET_BEGIN_API

typedef int64_t sleet_time; /* since 1970 UTC: the years 1678 to 2261 */
typedef int64_t sleet_duration;

#define SLEET_TIME_MIN INT64_MIN
#define SLEET_TIME_MAX INT64_MAX

#define SLEET_MICROS(n) ((sleet_duration)((n)*INT64_C(1000)))
#define SLEET_MILLIS(n) ((sleet_duration)((n)*INT64_C(1000000)))
#define SLEET_SECONDS(n) ((sleet_duration)((n)*INT64_C(1000000000)))
#define SLEET_MINUTES(n) SLEET_SECONDS((n)*INT64_C(60))
#define SLEET_HOURS(n) SLEET_MINUTES((n)*INT64_C(60))
#define SLEET_FOREVER INT64_MAX

/* A duration of zero, in a setting where 0 selects a default. */
#define SLEET_NO_TIME INT64_C(-1)

/* The duration that a setting stands for: `fallback` for 0, and 0 for SLEET_NO_TIME. */
static inline sleet_duration sleet_duration_or(sleet_duration setting, sleet_duration fallback) {
    if (setting == SLEET_NO_TIME) return 0;
    return setting ? setting : fallback;
}

/* Sums and differences that stop at SLEET_TIME_MIN and SLEET_TIME_MAX. */
static inline sleet_time sleet_time_add(sleet_time time, sleet_duration duration) {
    sleet_time sum;
    if (!__builtin_add_overflow(time, duration, &sum)) return sum;
    return duration < 0 ? SLEET_TIME_MIN : SLEET_TIME_MAX;
}

static inline sleet_time sleet_time_sub(sleet_time time, sleet_duration duration) {
    sleet_time difference;
    if (!__builtin_sub_overflow(time, duration, &difference)) return difference;
    return duration < 0 ? SLEET_TIME_MAX : SLEET_TIME_MIN;
}

/* What a time counts, since 1970, where it is read or written as a number. */
typedef enum sleet_time_unit {
    SLEET_UNIT_DEFAULT = 0, /* a reader goes by the number's size, and a writer writes no number */
    SLEET_UNIT_S,
    SLEET_UNIT_MS,
    SLEET_UNIT_US,
    SLEET_UNIT_NS,
    SLEET_UNIT_DAYS, /* for reading only: a spreadsheet's serial number, in the time zone */
} sleet_time_unit;

/* The length of a unit from seconds to nanoseconds; 0 for any other. */
sleet_duration sleet_time_unit_length(sleet_time_unit unit);

enum { SLEET_TIME_TEXT_MAX = 32 };

/* Writes ISO 8601 in UTC, with 0, 3, 6 or 9 decimals as needed: 2024-01-01T00:00:00.250Z.
 * Returns the length, which leaves out the final NUL. */
size_t sleet_time_format(sleet_time time, char text[SLEET_TIME_TEXT_MAX]);

/* Writes the largest unit that keeps it whole, such as 55m or 1500ms. Returns as above. */
size_t sleet_duration_format(sleet_duration duration, char text[SLEET_TIME_TEXT_MAX]);

/* Reads a number and a unit (ns, us, ms, s, m, h, d), such as 1.5s or 1h30m. Only 0 needs no
 * unit. SLEET_ERR_RANGE if it is negative or past 292 years, and else SLEET_ERR_MALFORMED. */
sleet_status sleet_duration_parse(const char *text, sleet_duration *out, sleet_error *err);

SLEET_END_API
#endif
