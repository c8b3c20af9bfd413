/* A stall: tuples are queued upstream, so their absence does not mean that their devices are
 * silent.
 *
 * A task is stalled while it waits for a server, when its output has been full for some seconds, or
 * while one of its inputs is stalled. It tells its subscribers of each change with a signal, which
 * keeps its place among the batches. Idleness is the opposite: there is nothing to read. */
#ifndef RUNTIME_STALL_H
#define RUNTIME_STALL_H

#include "runtime/worker/channel.h"
#include <stdatomic.h>

typedef struct task_stall {
    atomic_bool stated;           /* by sleet_stall_set */
    sleet_time held_up_since;     /* its last turn, if it is not held up */
    size_t receiver_count;        /* those that are stalled */
    sleet_duration flowing_since; /* when the last of them went on, in the task's free time */
} task_stall;

/* At the start of each turn. */
void stall_note_turn(task *t);

/* For each message that a bolt has read. */
void stall_take_message(task *t, receiver *in, message_kind kind);

bool stall_is_passed_on(const task *t);

/* When a task whose output is full will count as stalled; SLEET_TIME_MAX if it already does. */
sleet_time stall_deadline(const task *t);

#endif
