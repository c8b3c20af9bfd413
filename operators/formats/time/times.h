/* Reads times: numbers since 1970 in any unit, and dates. */
#ifndef FORMAT_TIMES_H
#define FORMAT_TIMES_H

#include "operators/formats/dialect.h"
#include "operators/formats/digits.h"
#include "zone.h"

#include <sleet/record.h>

typedef struct time_rules {
    sleet_time_unit unit;
    sleet_date_order order;
    zone zone;
    bool descending; /* the source is newest first */
} time_rules;

/* How many decimal places a unit from seconds to nanoseconds has above a nanosecond. */
static inline int times_unit_places(sleet_time_unit unit, int whole_digits) {
    if (unit != SLEET_UNIT_DEFAULT) return 3 * (SLEET_UNIT_NS - (int)unit);
    return whole_digits <= 11 ? 9 : whole_digits <= 14 ? 6 : whole_digits <= 17 ? 3 : 0;
}

/* The quick case of times_parse: an integer of 9 to 19 digits that can be no date. */
static inline bool times_read_epoch(sleet_str text, sleet_time_unit unit, sleet_time *out) {
    static const int64_t nanos[] = {[0] = 1, [3] = 1000, [6] = 1000000, [9] = 1000000000};
    if (text.size < 9 || text.size > 19 || unit == SLEET_UNIT_DAYS) return false;
    /* Zeros in front do not count towards its size, and 202403151405 is a date. */
    if (text.data[0] == '0' || (text.data[0] == '2' && (text.size == 12 || text.size == 14)))
        return false;
    uint64_t count;
    return digits_parse_long(text, &count) && count <= INT64_MAX &&
           !__builtin_mul_overflow((int64_t)count, nanos[times_unit_places(unit, (int)text.size)],
                                   out);
}

/* The rest of times_parse. */
const char *times_read_written(sleet_str text, const time_rules *rules, dialect *seen,
                               sleet_time *out);

/* Returns NULL, or what is wrong as the rest of a sentence that begins with the text. */
static inline const char *times_parse(sleet_str text, const time_rules *rules, dialect *seen,
                                      sleet_time *out) {
    if (!times_read_epoch(text, rules->unit, out)) {
        const char *fault = times_read_written(text, rules, seen, out);
        if (fault) return fault;
    }
    seen->previous = *out;
    return NULL;
}

#endif
