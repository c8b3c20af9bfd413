/* The acker tracks a whole tuple tree in one word. Each tuple has a random edge id, which is XORed
 * into its root's word once when it is emitted and once when it is acked. So the word is zero when
 * the tree is complete, in whatever order the acks arrive.
 *
 * Each spout task has its own acker; all zeros is an empty one. A root is added in the call that
 * emits it, so no ack can come first, and an ack for an unknown root belongs to a tree that has
 * already failed. */
#ifndef RUNTIME_ACKER_H
#define RUNTIME_ACKER_H

#include <sleet/table.h>

typedef struct acker {
    sleet_table *trees;
    uint64_t roots_made;
} acker;

/* `edges` is the XOR of the edge ids of the tuples that the spout sent, and is not 0. */
sleet_status acker_add(acker *a, uint64_t root, uint64_t edges, uint64_t message_id);

/* Each returns the message id if it has just completed or failed the tree, and otherwise 0. */
uint64_t acker_ack(acker *a, uint64_t root, uint64_t edges);
uint64_t acker_fail(acker *a, uint64_t root);

static inline size_t acker_count(const acker *a) {
    return a->trees ? sleet_table_count(a->trees) : 0;
}

void acker_release(acker *a);

#endif
