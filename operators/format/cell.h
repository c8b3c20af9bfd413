/* Reads a cell as what it looks like: an integer, a double, null or text. */
#ifndef FORMAT_CELL_H
#define FORMAT_CELL_H

#include "notation.h"

#include <sleet/record.h>

/* Turns a string into a number or null, or leaves it as text. Returns NULL, or what is wrong as the
 * rest of a sentence that begins with the text. */
const char *cell_parse(sleet_value *cell, const sleet_record_rules *rules, notation *seen);

/* Whether the rules add this word to those for a missing value. */
bool cell_is_listed_missing(sleet_str text, const sleet_record_rules *rules);

#endif
