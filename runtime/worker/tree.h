/* Tuple trees as the tasks see them: anchoring, and getting acks to the right spout's acker. */
#ifndef RUNTIME_TREE_H
#define RUNTIME_TREE_H

#include <sleet/tuple.h>

struct task;
struct worker;

/* A tracked tuple that a task is working on. */
typedef struct tree_node {
    const sleet_message_id *id;
    uint64_t children; /* the XOR of the edge ids of all that was anchored to it */
} tree_node;

/* A root that names the spout task, so that any worker knows where its acks go. */
uint64_t tree_new_root(struct task *spout);

/* Starts to track a spout's tuple, once its copies are anchored to `root`. */
sleet_status tree_plant(struct task *spout, const tree_node *root, uint64_t message_id);

/* Makes the id of one new tuple that is anchored to the parents. It lasts until the next call. */
sleet_status tree_add_child(struct task *t, tree_node *const *parents, size_t count,
                            sleet_message_id *out);

/* Neither does anything for a node whose id is NULL. */
sleet_status tree_ack(struct task *t, const tree_node *node);
sleet_status tree_fail(struct task *t, const tree_node *node);

/* Acks for the spouts of other workers travel in batches. */
sleet_status tree_flush_acks(struct worker *w, sleet_error *err);
sleet_status tree_take_acks(struct worker *w, sleet_str acks);

#endif
