/* Values as text. Numbers read and print exactly, whatever the locale. */
#ifndef SLEET_TEXT_H
#define SLEET_TEXT_H

#include <sleet/buffer.h>
#include <sleet/fields.h>

SLEET_BEGIN_API

enum { SLEET_NUMBER_TEXT_MAX = 32 };

/* Reads all of `text` as a decimal number: an integer as SLEET_I64 or, above that, SLEET_U64; with
 * a point or an exponent as the nearest SLEET_F64. SLEET_ERR_RANGE for an integer past 64 bits or
 * a decimal past the doubles; SLEET_ERR_MALFORMED for all else, spaces, nan and hex included. */
sleet_status sleet_number_parse(sleet_str text, sleet_value *out);

/* Writes an integer, or the fewest digits that read back as the same double (nan, inf and -inf
 * as those words): 3, -0.0, 0.000001, 1.5e-7, 1e16. Returns the length without the final NUL, which
 * is 0 for a value that is no number. */
size_t sleet_number_format(const sleet_value *number, char text[SLEET_NUMBER_TEXT_MAX]);

/* The length of the longest prefix that is valid UTF-8. */
size_t sleet_utf8_prefix(sleet_str text);

/* Appends valid JSON: a time as an ISO 8601 string, a binary as a hex string, nan and infinities as
 * null, and U+FFFD for each byte of a string that is not UTF-8. After a failure `out` may end in
 * a part of it. */
sleet_status sleet_value_to_json(const sleet_value *value, sleet_buffer *out);

/* Appends an object with one member for each field. */
sleet_status sleet_values_to_json(const sleet_fields *fields, const sleet_value *values,
                                  sleet_buffer *out);

SLEET_END_API
#endif
