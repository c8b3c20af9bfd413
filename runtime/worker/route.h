/* A route is one task's side of one edge: it picks the senders that get a tuple. */
#ifndef RUNTIME_ROUTE_H
#define RUNTIME_ROUTE_H

#include "runtime/worker/channel.h"
#include "runtime/worker/tree.h"

typedef struct route {
    const plan_edge *edge;
    sender *senders; /* one for each task of the subscriber */
    uint32_t sender_count;
    sender *only; /* the one that gets every tuple, if the grouping leaves no choice */

    uint32_t *rotation; /* the tasks that a shuffle deals to, or room for a custom choice */
    uint32_t rotation_size, turn;
    struct route *next; /* of the same stream */
} route;

/* A tuple on its way out. */
typedef struct emission {
    sleet_values values;
    sleet_duration late_by;
    uint32_t direct_task;
    const char *subscriber;    /* NULL for all */
    tree_node *const *parents; /* the tracked tuples that it is anchored to */
    size_t parent_count;
} emission;

/* Fills in the rest, given the edge and the senders. */
sleet_status route_prepare(route *r, task *source);

sleet_status route_send(route *r, const emission *e);

/* Sends rows that are not tracked. The stream's last route may take the batch's memory. */
sleet_status route_send_batch(route *r, sleet_batch *batch);

#endif
