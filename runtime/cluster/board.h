/* Memory that a supervisor shares with its workers, and that outlasts them. */
#ifndef RUNTIME_BOARD_H
#define RUNTIME_BOARD_H

#include "runtime/plan/plan.h"

typedef struct board_memory {
    /* By worker: the node that it is running, from 1. With this the supervisor can name the
     * component whatever a worker died of. */
    volatile uint32_t sites[PLAN_WORKERS_MAX];
    bool run_flags[]; /* by task */
} board_memory;

typedef struct board {
    int fd;
    size_t bytes;
    board_memory *memory;
} board;

/* For the supervisor, and for a worker that has inherited `fd`. board_release is due either way. */
sleet_status board_create(board *b, const plan *p, sleet_error *err);
sleet_status board_map(board *b, int fd, sleet_error *err);
void board_release(board *b);

#endif
