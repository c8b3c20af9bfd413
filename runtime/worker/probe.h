/* A bolt's part in the search for poison records, which quarantine.h describes. */
#ifndef RUNTIME_PROBE_H
#define RUNTIME_PROBE_H

#include "runtime/worker/channel.h"
#include "runtime/worker/quarantine.h"

typedef struct bolt_probe {
    quarantine *quarantine; /* NULL unless a supervisor restarts the worker */
    bool is_on;
    bool taken_over;      /* see sleet_probe_take_over */
    sleet_duration until; /* in the task's free time: it ends at the first barrier after this */
    uint64_t last_poison; /* its fingerprint */
    uint32_t streak;      /* of poison rows, with no good one between them */
} bolt_probe;

/* Before the task opens. */
void bolt_join_quarantine(task *t, quarantine *q);

/* Keeps the probe on for longer, since a row has been set aside. */
void probe_prolong(task *t);

/* Asks for a probe, when a batch has failed with `status` and nothing tells at which row. Returns
 * the error with which the job goes back to its checkpoint, or `status` if it cannot restart. */
sleet_status probe_ask(const task *t, sleet_status status);

#endif
