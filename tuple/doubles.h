/* Conversions between doubles and decimal text that round correctly and ignore the locale. C has
 * none, so they come from the C++ library, which ZeroMQ loads in any case. */
#ifndef TUPLE_DOUBLES_H
#define TUPLE_DOUBLES_H

#include <sleet/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each writes the fewest digits that read back as `number`, and returns their end: the first as
 * 0.00015, and the second as 1.5e-04. They must fit before `end`. */
char *double_write_fixed(char *at, char *end, double number);
char *double_write_scientific(char *at, char *end, double number);

/* Reads all of the text as strtod would, but for blanks, a plus sign and hex. SLEET_ERR_RANGE if
 * the number is too large for a double or so small that it rounds to zero. */
sleet_status double_read(const char *at, const char *end, double *out);

#ifdef __cplusplus
}
#endif

#endif
