/* A task is one running instance of a component. The worker gives each a turn in every round.
 *
 * A task has a clock of its own, its *free time*, which stands still while the task is held up by a
 * full output or a pause. Silence and timeouts are measured on it, so a slow sink causes neither.
 *
 * A function on a task leaves the reason for an error in its context, and the worker adds the
 * component's name. */
#ifndef RUNTIME_TASK_H
#define RUNTIME_TASK_H

#include "runtime/clock.h"
#include "runtime/metrics/account.h"
#include "runtime/plan/context.h"
#include "runtime/worker/bolt.h"
#include "runtime/worker/route.h"
#include "runtime/worker/spout.h"
#include "runtime/worker/stall.h"
#include "runtime/worker/watch.h"
#include <stdatomic.h>

typedef struct worker worker;

/* The wait of a callback that returned SLEET_AGAIN. */
typedef struct backoff {
    sleet_time until;
    sleet_duration length;
} backoff;

typedef enum task_phase {
    TASK_CLOSED,  /* also before it opens */
    TASK_OPEN,    /* and perhaps being restored */
    TASK_RUNNING, /* the one phase in which it may emit */
    TASK_SAVING,
    TASK_COMMITTING,
    TASK_FROZEN, /* it has passed the run's last barrier */
} task_phase;

/* What it sends, and what its subscribers are told of it. */
typedef struct task_output {
    route **routes; /* by stream */
    sender *senders;
    size_t sender_count, full_senders;
    sleet_value *row; /* room for a tuple of the default stream */
    sleet_time watermark;
    bool idle, ended;
    bool drained;         /* it has ended for this run only */
    sleet_status mistake; /* of a misused call: it fails the job, even if it was ignored */
    uint64_t activity;    /* goes up with all that it emits or sets aside */
    uint64_t edge_seed;
} task_output;

/* What new tuples descend from. It is all zeros outside a call that processes input. */
typedef struct current_input {
    const sleet_tuple *tuple;   /* in `process` alone: only there is lateness inherited */
    const sleet_message_id *id; /* if the input is tracked */
    tree_node *node;            /* likewise, until a hold that has taken it over ends */
} current_input;

/* When it needs a turn. */
typedef struct task_schedule {
    atomic_bool woken;
    bool wake_due;
    sleet_time timer_at, tick_at;
    backoff backoff, commit_backoff;
    sleet_time last_turn;
    bool held_up;             /* by a full output or a pause, since the last turn */
    sleet_duration free_time; /* the total time for which it has not been held up */
} task_schedule;

/* The metrics that every task has, in its account. */
typedef struct task_counts {
    uint64_t *received, *emitted, *set_aside[SLEET_REASON_COUNT];
    const char **first_reject[SLEET_REASON_COUNT];
} task_counts;

struct task {
    sleet_context context;
    worker *worker;
    const plan_node *node;
    uint32_t index, id; /* within its component, and within the plan */
    void *state;
    sleet_arena arena;
    task_phase phase;
    uint64_t checkpoint, committed; /* the last that it saved, and the last that it committed */

    task_output out;
    current_input current;
    task_schedule schedule;
    task_stall stall;
    account account;
    task_counts counts;
    task_watch watch;
    spout_state spout; /* one of these two stays as it was initialized */
    bolt_state bolt;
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
    return t->out.full_senders > 0;
}

static inline bool task_may_emit(const task *t) {
    return t->phase == TASK_RUNNING && !t->out.ended;
}

bool task_is_backing_off(const task *t);

/* Calls a resumable callback. After a SLEET_AGAIN with nothing emitted, the task backs off. */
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
