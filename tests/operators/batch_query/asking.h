/* Short ways to ask a store in a test. */
#ifndef TESTS_ASKING_H
#define TESTS_ASKING_H

#include "support/bolt.h"
#include "support/jobs.h"
#include <sleet/lookup.h>

/* Each is freed when the test ends, before the servers that were started earlier. */
sleet_lookup *lookup_for_test(const sleet_lookup_config *config);
sleet_job *job_for_test(const sleet_topology *topology, const sleet_options *options);

/* Steps a job that must not end meanwhile. */
void job_run_for(sleet_job *job, sleet_duration duration);

/* Cuts `values` into keys of `width`, runs them, and gives each answer followed by a space: its
 * rows as JSON values in single quotes, with | between rows, or else "missing". */
const char *ask_keys(sleet_lookup *lookup, size_t width, sleet_values values);
#define ASK(lookup, ...) ask_keys(lookup, 1, SLEET_VALUES(__VA_ARGS__))

/* The message with which making the lookup, or else asking for `key`, fails with `status`. */
const char *lookup_error(const sleet_lookup_config *config, sleet_value key, sleet_status status);

#endif
