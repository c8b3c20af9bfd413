/* Reads a cell as what it looks like: an integer, a double, null or text. */
#ifndef FORMAT_CELL_H
#define FORMAT_CELL_H

#include "dialect.h"

#include <sleet/record.h>

/* Turns a string into a number or null, or leaves it as text. Returns NULL, or what is wrong as the
 * rest of a sentence that begins with the text. */
const char *cell_parse(sleet_value *cell, const sleet_record_rules *rules, dialect *seen);

/* Its first try: the numbers that can mean only what they mean in C. */
bool cell_parse_plain_number(sleet_str text, char setting, dialect *seen, sleet_value *out);

/* Whether cell_parse_plain_number has come to be just sleet_number_parse. */
bool cell_points_are_settled(char setting, const dialect *seen);

#endif
