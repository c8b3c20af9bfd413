/* Reads times: numbers since 1970 in any unit, and dates. */
#ifndef FORMAT_TIMES_H
#define FORMAT_TIMES_H

#include "format.h"
#include "operators/formats/dialect.h"
#include "operators/formats/digits.h"
#include "zone.h"

#include <sleet/record.h>

typedef struct time_rules {
    sleet_time_unit unit;
    sleet_date_order order;
    zone zone;
    bool descending;    /* the source is newest first */
    const char *format; /* the rules' `time_format` */

    /* The present, or 0 if it is not known. A count of seconds that lies over a day past it, and
     * that also spells a date and an hour, is refused. */
    sleet_time now;
} time_rules;

/* Returns NULL, or what is wrong as the rest of a sentence that begins with the text. */
const char *times_parse(sleet_str text, const time_rules *rules, dialect *seen, sleet_time *out);

/* Epoch times that are near each other differ only in their last eight digits. This is what stands
 * before those, and what it is worth. */
typedef struct epoch_prefix {
    size_t size;           /* of the whole time */
    uint64_t digits, mask; /* in its first word */
    uint64_t nanos, step;  /* of the prefix, and of the last digit */
} epoch_prefix;

enum { EPOCH_PREFIXED_MAX = 16 };

/* False unless the text is an epoch time of 9 to EPOCH_PREFIXED_MAX digits. */
bool times_find_prefix(sleet_str text, sleet_time_unit unit, epoch_prefix *out);

/* The quick case of times_parse, for a time with this prefix. The result may be past the range of a
 * sleet_time. */
static inline bool times_parse_after(const epoch_prefix *prefix, sleet_str text, uint64_t *out) {
    if (text.size != prefix->size || (load_word(text.data) & prefix->mask) != prefix->digits)
        return false;
    const digit_word low = digits_load(text.data + text.size - 8, 8);
    *out = prefix->nanos + (uint64_t)digits_value(low) * prefix->step;
    return !digits_strays(low);
}

#endif
