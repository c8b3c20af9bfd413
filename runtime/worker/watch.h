/* What a worker notes about its tasks for the monitor. None of it is done for each tuple. */
#ifndef RUNTIME_WATCH_H
#define RUNTIME_WATCH_H

#include "runtime/metrics/worker_metrics.h"
#include <pthread.h>
#include <sleet/emit.h>

struct task;

enum { TROUBLE_TEXT_MAX = 256, REJECT_SHOWN_MAX = 400 };

typedef struct task_watch {
    task_condition condition;
    sleet_time turn_ended; /* 0 before the first */
    sleet_duration busy;   /* in its turns */
    sleet_duration time_in[TASK_CONDITION_COUNT];

    /* Putting a reject into words is slow, so after each report only one of a reason is. */
    bool wants_reject[SLEET_REASON_COUNT];
    sleet_time loss_lasts_until[SLEET_REASON_COUNT]; /* before then, no reject begins a new one */

    pthread_mutex_t trouble_lock;
    char trouble[TROUBLE_TEXT_MAX];
    sleet_time troubled_since;

    struct roster *roster; /* the worker's; NULL if nothing watches the job, or it has no devices */
} task_watch;

#define TASK_WATCH_START \
    { .trouble_lock = PTHREAD_MUTEX_INITIALIZER }

typedef struct shown_reject {
    sleet_time at; /* on the wall clock */
    uint32_t task;
    sleet_reason reason;
    char text[REJECT_SHOWN_MAX];
} shown_reject;

typedef struct reject_ring {
    shown_reject items[LATEST_REJECTS_MAX];
    uint64_t added;
} reject_ring;

/* After each turn: charges the task with the time since the worker's `turn_began`, and moves that.
 */
void watch_turn(struct task *t);

/* Before a bolt is given the first row of a batch. */
sleet_status watch_batch(struct task *t, sleet_batch *in);

/* For each reject but a duplicate. */
sleet_status watch_loss(struct task *t, const sleet_reject *reject);

void watch_reject(struct task *t, sleet_reason reason, const char *text);

#endif
