/* A task is one running instance of a component. The worker gives each a turn in every round.
 *
 * Functions on a task leave the reason for an error in its context, and the worker adds the name.
 */
#ifndef RUNTIME_TASK_H
#define RUNTIME_TASK_H

#include "runtime/clock.h"
#include "runtime/metrics/account.h"
#include "runtime/plan/context.h"
#include "runtime/worker/bolt.h"
#include "runtime/worker/lane.h"
#include "runtime/worker/spout.h"
#include "runtime/worker/watch.h"
#include <stdatomic.h>

typedef struct worker worker;

/* The wait of a callback that returned SLEET_AGAIN. */
typedef struct backoff {
    sleet_time until;
    sleet_duration length;
} backoff;

struct task {
    sleet_context context;
    worker *worker;
    const plan_node *node;
    uint32_t index, id; /* within its component, and within the plan */
    void *state;
    sleet_arena arena;
    bool opened;

    /* Output. */
    route **routes; /* by stream */
    lane lane;
    sender *senders;
    size_t sender_count, full_senders;
    sleet_time watermark; /* the one that it passes on */
    bool idle, ended;
    bool muted;                /* it may not emit now */
    sleet_status schema_error; /* of a tuple that did not fit its stream: it fails the job */
    uint64_t activity;         /* goes up with all that it emits or sets aside */

    /* The input that is being processed. */
    message *forwardable;       /* its batch, if the lane can pass its tuples on */
    const sleet_tuple *current; /* if it is just one tuple */
    tree_node *current_node;    /* if that is tracked */
    uint64_t edge_seed;

    /* Scheduling. */
    atomic_bool woken;
    bool wake_due;
    sleet_time timer_at, tick_at;
    backoff backoff, commit_backoff;
    sleet_time last_turn;
    bool held_up;             /* by a full output or a pause, since the last turn */
    sleet_duration free_time; /* how long it has not been: the clock of silence and of timeouts */

    /* Checkpoints. */
    uint64_t checkpoint, committed;
    bool saving;
    bool frozen; /* it has passed the run's last barrier */

    account account;
    uint64_t *received, *emitted, *set_aside[SLEET_REASON_COUNT];
    const char **first_reject[SLEET_REASON_COUNT];

    spout_state spout;
    bolt_state bolt;
    task_watch watch;
};

/* The life of a task, in order. task_release is due after task_init, however far the rest got. */
sleet_status task_init(task *t, worker *w, const plan_node *node, uint32_t index);
sleet_status task_open(task *t);
sleet_status task_start(task *t);
sleet_status task_turn(task *t);
void task_close(task *t);
void task_release(task *t);

/* The monotonic time by which it needs a turn, even if nothing arrives. */
sleet_time task_deadline(const task *t);

/* Whether it has done all that the complete checkpoints ask of it. */
bool task_is_settled(const task *t);

/* For spouts and bolts */

static inline bool task_is_full(const task *t) {
    return t->full_senders > 0;
}

bool task_is_backing_off(const task *t);

/* Calls a resumable callback. If it returns SLEET_AGAIN having emitted nothing, the task backs off.
 */
sleet_status task_resume(task *t, sleet_status (*callback)(sleet_context *));

/* Passes on the status of a callback that is not resumable, with SLEET_AGAIN made an error. */
sleet_status task_refuse_again(task *t, const char *callback, sleet_status status);

/* Calls `wake` and `timer`, if they are due. */
sleet_status task_run_timers(task *t);

/* Whether a turn that has made this many calls has lasted long enough. */
bool task_turn_is_over(const task *t, size_t calls);

sleet_status task_pass_barrier(task *t);
sleet_status task_end(task *t);

/* Emits on any stream, side streams too. */
sleet_status task_emit(task *t, size_t stream, emission *e);

#endif
