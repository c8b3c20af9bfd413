#include "jobs.h"

#include "check.h"

static void free_builder(void *builder) {
    sleet_builder_free(builder);
}

const sleet_topology *lasting_topology(const sleet_topology *topology) {
    sleet_builder *copy;
    CHECK_OK(sleet_builder_new(topology, &copy));
    test_defer(free_builder, copy);
    return sleet_builder_topology(copy);
}

uint64_t job_count(const sleet_job *job, const char *component, const char *name) {
    sleet_report *report;
    CHECK_OK(sleet_job_report(job, &report));
    const uint64_t count = sleet_report_counter(report, component, name);
    sleet_report_free(report);
    return count;
}
