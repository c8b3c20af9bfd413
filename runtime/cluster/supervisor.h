/* The supervisor launches the workers, steps the coordinator, and when a worker is lost replaces
 * them all. Fresh processes that restore are the whole of a rollback. */
#ifndef RUNTIME_SUPERVISOR_H
#define RUNTIME_SUPERVISOR_H

#include "runtime/cluster/signals.h"
#include "runtime/plan/plan.h"
#include <sleet/report.h>

/* How this process was started, and how it is asked to stop. */
typedef struct invocation {
    char *const *argv;
    const sleet_fields *to_drain; /* NULL unless a changed job started it, to drain these */
    signals signals;
    bool was_stopped; /* set by supervisor_run: on request, whatever came of it */
} invocation;

/* Runs the job, after any drain that a change to it needs. It gives a report, if `report` is not
 * NULL, only for a job that it saw to its end. */
sleet_status supervisor_run(const plan *p, invocation *process, sleet_report **report,
                            sleet_error *err);

#endif
