/* Reads times: numbers since 1970 in any unit, and dates. */
#ifndef FORMAT_TIMES_H
#define FORMAT_TIMES_H

#include "operators/formats/dialect.h"
#include "operators/formats/spelling.h"
#include "zone.h"

#include <sleet/record.h>

typedef struct time_rules {
    sleet_time_unit unit;
    sleet_date_order order;
    zone zone;
    bool descending; /* the source is newest first */
} time_rules;

/* Returns NULL, or what is wrong as the rest of a sentence that begins with the text. */
const char *times_parse(sleet_str text, const time_rules *rules, dialect *seen, sleet_time *out);

/* Its first try is an epoch time of 9 to 16 digits that can be no date. This reads the digits of
 * one before its last EPOCH_LOW_DIGITS, or gives none. */
epoch_prefix times_read_prefix(sleet_str text, sleet_time_unit unit);

static inline bool epoch_prefix_begins(const epoch_prefix *prefix, sleet_str text) {
    return text.size == prefix->size && text.size &&
           (load_word(text.data) & prefix->mask) == prefix->digits;
}

#endif
