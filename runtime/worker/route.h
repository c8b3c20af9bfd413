/* A route is one task's side of one edge: it picks the senders that get a tuple. */
#ifndef RUNTIME_ROUTE_H
#define RUNTIME_ROUTE_H

#include "runtime/worker/channel.h"
#include "runtime/worker/tree.h"

typedef struct route {
    const plan_edge *edge;
    sender *senders; /* one for each task of the subscriber */
    uint32_t sender_count;
    bool keeps_hash; /* a forwarded tuple's key hash holds here too */

    uint32_t *rotation; /* the tasks that a shuffle deals to, or room for a custom choice */
    uint32_t rotation_size, turn;
    struct route *next; /* of the same stream */
} route;

/* A tuple on its way out. */
typedef struct emission {
    sleet_values values;
    size_t data_bytes; /* of its strings and binaries, aligned */
    sleet_duration late_by;
    const sleet_tuple *forwarded; /* the input that it repeats, if it does */
    uint32_t direct_task;
    tree_node *const *parents; /* the tracked tuples that it is anchored to */
    size_t parent_count;
} emission;

/* Fills in the rest, given the edge and the senders. */
sleet_status route_prepare(route *r, task *t);

sleet_status route_send(route *r, const emission *e);

#endif
