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
    sleet_time now, due_at, devices_due_at;
    bool has_told_end;
    sleet_buffer groups[METRICS_GROUP_COUNT], account;
    struct roster *roster;     /* or NULL */
    struct task_meters *tasks; /* in the worker's order */
    sleet_buffer route_meters; /* in the order of the report */
    size_t next_route;
} reporter;

/* Before the worker's first step. */
sleet_status reporter_open(reporter *r, struct worker *w, sleet_error *err);

/* Between a worker's steps: sends its metrics if they are due. */
sleet_status reporter_step(reporter *r, struct worker *w, sleet_error *err);
void reporter_release(reporter *r);

#endif
