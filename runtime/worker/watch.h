/* What a worker notes about its tasks for the monitor. */
#ifndef RUNTIME_WATCH_H
#define RUNTIME_WATCH_H

#include "runtime/metrics/worker_metrics.h"
#include <pthread.h>
#include <sleet/emit.h>
#include <stdatomic.h>

struct task;

enum { TROUBLE_TEXT_MAX = 256 };

typedef struct task_watch {
    task_condition condition;
    sleet_time turn_ended; /* 0 before the first */
    sleet_duration busy;   /* in its turns */
    sleet_duration time_in[TASK_CONDITION_COUNT];

    /* Formatting a reject is slow, so between two reports only one of each reason is sampled. */
    bool wants_reject[SLEET_REASON_COUNT];
    sleet_time loss_lasts_until[SLEET_REASON_COUNT]; /* a reject before then is not logged */

    /* For a sink: how many tuples it had kept, and not set aside, by its last checkpoint and by the
     * last that it has committed. Only the latter are sure to be in its output. */
    uint64_t kept_when_saved, kept_when_committed;
    uint64_t checkpoint, saved_in; /* the last that it passed, and the last that had new tuples */
    uint64_t restored; /* the tuples that it had received when this run gave it the first */
    bool has_had_batch;

    /* What any thread may tell it. */
    pthread_mutex_t lock;
    char trouble[TROUBLE_TEXT_MAX], loss[TROUBLE_TEXT_MAX];
    sleet_time troubled_since;
    atomic_uint new_losses; /* not yet in its account */

    struct roster *roster; /* the worker's; NULL if nothing watches the job, or it has no devices */
} task_watch;

#define TASK_WATCH_START \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

/* After each turn: charges the task with the time since the worker's `turn_began`, and sets that to
 * now. */
void watch_turn(struct task *t);

/* Before a bolt is given the first row of a batch. */
sleet_status watch_batch(struct task *t, sleet_batch *in);

/* For each reject but a duplicate. */
sleet_status watch_loss(struct task *t, const sleet_reject *reject);

/* Keeps it as the latest of its reason. */
void watch_reject(struct task *t, sleet_reason reason, const char *text);

/* The tuples that it has set aside, for any reason. */
uint64_t watch_set_aside(const struct task *t);

/* Of those that it has kept, the ones that it holds or has yet to commit. */
uint64_t watch_unwritten(const struct task *t);

#endif
