/* Dates in their usual spellings, with a clock time and an offset if they have them. */
#ifndef FORMAT_DATE_H
#define FORMAT_DATE_H

#include "operators/formats/dialect.h"

#include <sleet/record.h>

enum { OFFSET_HOURS_MAX = 18 };

typedef struct date {
    int64_t seconds; /* since 1970, on the clock that it was written by */
    int64_t nanos;
    bool has_offset;
    int offset; /* seconds east of Greenwich */
} date;

/* Returns NULL, or what is wrong as the rest of a sentence that begins with the text. */
const char *date_parse(sleet_str text, sleet_date_order order, dialect *seen, date *out);

/* Reads all of `text` as Z, UTC, GMT, +01, +0100, +01:00 or UTC+1. */
bool date_parse_offset(sleet_str text, int *out);

#endif
