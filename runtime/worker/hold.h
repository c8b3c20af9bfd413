/* A hold keeps a bolt's input after its callback has returned; see <sleet/emit.h>. It is the only
 * place where a tuple can time out. Anywhere else the tuple is in a queue, which is no fault, or
 * was lost with a worker or a frame, which restarts the job. */
#ifndef RUNTIME_HOLD_H
#define RUNTIME_HOLD_H

#include "runtime/worker/tree.h"
#include <sleet/emit.h>

struct sleet_hold {
    sleet_hold *previous, *next;
    sleet_time watermark;  /* the task's, when it was taken */
    tree_node node;        /* its id is NULL if the tuple is not tracked, or has timed out */
    sleet_duration expiry; /* in the task's free time */
    uint32_t streak;       /* of the probe, when it was taken */
    sleet_tuple tuple;
    sleet_origin origin;
    sleet_message_id id;
    size_t room_bytes;
    sleet_value room[];
};

typedef struct hold_list {
    sleet_hold *first, *last; /* oldest first */
    sleet_hold *spare;
    size_t spare_count;
    sleet_duration check_at; /* none expires before this */

    /* While holds keep a barrier or the end waiting: when that will have lasted too long, in the
     * task's free time. Ending a hold or resetting its timeout sets this back to 0. */
    sleet_duration overdue_at;
} hold_list;

#define HOLD_LIST_EMPTY ((hold_list){.check_at = SLEET_FOREVER})

static inline sleet_time hold_list_watermark(const hold_list *holds) {
    return holds->first ? holds->first->watermark : SLEET_TIME_MAX;
}

/* Fails, at their spouts, the tuples that the task has held too long. */
sleet_status hold_list_expire(struct task *t);

void hold_list_release(hold_list *holds);

#endif
