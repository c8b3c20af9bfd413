/* Embedded jobs in tests. */
#ifndef TESTS_JOBS_H
#define TESTS_JOBS_H

#include <sleet/job.h>

/* A copy that lasts until the test ends, when the test's own stack is gone. */
const sleet_topology *lasting_topology(const sleet_topology *topology);

uint64_t job_count(const sleet_job *job, const char *component, const char *name);

#endif
