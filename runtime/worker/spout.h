#ifndef RUNTIME_SPOUT_H
#define RUNTIME_SPOUT_H

#include "runtime/worker/acker.h"
#include "runtime/worker/pace.h"
#include <sleet/buffer.h>

typedef struct spout_state {
    bool exhausted; /* `next` has returned SLEET_END, or the job is draining */
    bool draining;
    bool paused; /* by its pace or by its pending messages */
    pace pace;

    bool spoke; /* since the last look, other than by emitting */
    uint64_t activity_seen;
    sleet_duration silent_since; /* in the task's free time */

    acker acker;
    sleet_buffer ack_results; /* those that the operator has yet to hear, oldest first */
    size_t ack_results_saved; /* how many of them the last checkpoint covers */
} spout_state;

void spout_init(spout_state *s);
void spout_release(spout_state *s);
sleet_status spout_turn(struct task *t);
sleet_time spout_deadline(const struct task *t);

/* Queues a call of `ack` or `fail`. Under checkpoints it waits for one that covers it. */
sleet_status spout_add_ack_result(struct task *t, uint64_t message_id, bool acked);

#endif
