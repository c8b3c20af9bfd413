/* The reporter sends a worker's metrics to the coordinator, and turns totals into rates. */
#ifndef RUNTIME_REPORTER_H
#define RUNTIME_REPORTER_H

#include "runtime/metrics/worker_metrics.h"
#include <sleet/buffer.h>
#include <sleet/time.h>
#include <stdbool.h>

struct worker;

/* All zeros is a new one. */
typedef struct reporter {
    sleet_time due_at;
    struct roster *roster; /* or NULL */
    sleet_buffer groups[METRICS_GROUP_COUNT], account;

    /* Two earlier readings of each total that has a rate, in the order of the report. */
    sleet_buffer meters;
    size_t next_meter;
    sleet_time now, older_at, recent_at;
    bool shifts; /* this report's readings become the recent ones */
} reporter;

/* Before the worker's first step. */
sleet_status reporter_open(reporter *r, struct worker *w, sleet_error *err);

/* Between a worker's steps: sends its metrics if they are due. */
sleet_status reporter_step(reporter *r, struct worker *w, sleet_error *err);
void reporter_release(reporter *r);

#endif
