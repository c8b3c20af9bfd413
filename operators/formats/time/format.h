/* Times in a format that the user states: strptime's, with fractions of a second. */
#ifndef FORMAT_TIME_FORMAT_H
#define FORMAT_TIME_FORMAT_H

#include "date.h"

enum { TIME_FORMAT_BYTES_MAX = 127 }; /* of a format, and of a time in one */

/* Refuses a format that would leave a part of the time unknown, or ignore one. NULL is fine. */
sleet_status time_format_check(const char *format, sleet_error *err);

/* Returns NULL, or what is wrong as the rest of a sentence that begins with the text. */
const char *time_format_parse(sleet_str text, const char *format, date *out);

#endif
