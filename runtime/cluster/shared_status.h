/* Memory that a supervisor shares with its workers, and that outlasts them. */
#ifndef RUNTIME_SHARED_STATUS_H
#define RUNTIME_SHARED_STATUS_H

#include "runtime/worker/quarantine.h"

typedef struct status_page {
    /* By worker: the node that it is running, from 1. With this the supervisor can name the
     * component whatever a worker died of. */
    volatile uint32_t sites[PLAN_WORKERS_MAX];
    quarantine quarantine;
    bool run_flags[]; /* by task */
} status_page;

typedef struct shared_status {
    int fd;
    size_t bytes;
    status_page *memory;
} shared_status;

/* For the supervisor, and for a worker that inherited `fd`. Release it even after a failure. */
sleet_status shared_status_create(shared_status *s, const plan *p, sleet_error *err);
sleet_status shared_status_map(shared_status *s, int fd, sleet_error *err);
void shared_status_release(shared_status *s);

#endif
