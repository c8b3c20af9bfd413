/* Values for property tests. */
#ifndef TESTS_TUPLE_SAMPLES_H
#define TESTS_TUPLE_SAMPLES_H

#include <sleet/value.h>

/* Of any type, and often equal to another sample of another type. Its data is static. */
sleet_value sample_value(void);

#endif
