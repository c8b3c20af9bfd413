#include "runtime/worker/worker.h"

#include <stdlib.h>

enum { ROOT_SERIAL_BITS = 44 };

/* An ack is a sleet_anchor whose edge holds the bits to XOR. Those are never all zero, so zero
 * stands for a failure. */
enum { EDGES_OF_FAILURE = 0 };

uint64_t tree_new_root(task *spout) {
    const uint64_t serial = spout->spout.acker.roots_made++ % (UINT64_C(1) << ROOT_SERIAL_BITS);
    return (uint64_t)spout->id << ROOT_SERIAL_BITS | serial;
}

sleet_status tree_plant(task *spout, const tree_node *root, uint64_t message_id) {
    if (!root->children) return spout_add_ack_result(spout, message_id, true); /* no subscribers */
    return acker_add(&spout->spout.acker, root->id->anchors->root, root->children, message_id);
}

static uint64_t new_edge(task *t) {
    const sleet_value serial = sleet_u64(++t->out.edge_seed);
    return sleet_value_hash(&serial, 0);
}

static int compare_roots(const void *a, const void *b) {
    const uint64_t first = ((const sleet_anchor *)a)->root,
                   second = ((const sleet_anchor *)b)->root;
    return (first > second) - (first < second);
}

/* Leaves one anchor for each root. With two, a later ack would count its children twice. */
static size_t merge_roots(sleet_anchor *anchors, size_t count) {
    qsort(anchors, count, sizeof *anchors, compare_roots);
    size_t kept = 1;
    for (size_t i = 1; i < count; i++) {
        if (anchors[i].root == anchors[kept - 1].root)
            anchors[kept - 1].edge ^= anchors[i].edge;
        else
            anchors[kept++] = anchors[i];
    }
    return kept;
}

sleet_status tree_add_child(task *t, tree_node *const *parents, size_t count,
                            sleet_message_id *out) {
    sleet_buffer *anchors = &t->worker->anchors;
    anchors->size = 0;
    for (size_t i = 0; i < count; i++) {
        const sleet_message_id *id = parents[i]->id;
        const uint64_t edge = new_edge(t);
        parents[i]->children ^= edge;
        for (size_t j = 0; j < id->count; j++) {
            const sleet_anchor anchor = {id->anchors[j].root, edge};
            SLEET_TRY(sleet_buffer_append(anchors, &anchor, sizeof anchor));
        }
    }
    sleet_anchor *made = (sleet_anchor *)anchors->data;
    const size_t total = anchors->size / sizeof *made;
    *out = (sleet_message_id){made, count > 1 ? merge_roots(made, total) : total};
    return SLEET_OK;
}

/* Tells the root's acker, now if it is in this worker and otherwise at the next flush. */
static sleet_status deliver(worker *w, sleet_anchor ack) {
    const uint64_t id = ack.root >> ROOT_SERIAL_BITS;
    if (id >= w->plan->task_count) return SLEET_ERR_MALFORMED;
    task *spout = w->task_by_id[id];
    if (!spout) return sleet_buffer_append(&w->acks[w->plan->worker_of_task[id]], &ack, sizeof ack);

    const bool failed = ack.edge == EDGES_OF_FAILURE;
    acker *a = &spout->spout.acker;
    const uint64_t message_id = failed ? acker_fail(a, ack.root) : acker_ack(a, ack.root, ack.edge);
    return message_id ? spout_add_ack_result(spout, message_id, !failed) : SLEET_OK;
}

sleet_status tree_ack(task *t, const tree_node *node) {
    for (size_t i = 0; node->id && i < node->id->count; i++) {
        const sleet_anchor *anchor = &node->id->anchors[i];
        SLEET_TRY(deliver(t->worker, (sleet_anchor){anchor->root, anchor->edge ^ node->children}));
    }
    return SLEET_OK;
}

sleet_status tree_fail(task *t, const tree_node *node) {
    for (size_t i = 0; node->id && i < node->id->count; i++)
        SLEET_TRY(deliver(t->worker, (sleet_anchor){node->id->anchors[i].root, EDGES_OF_FAILURE}));
    return SLEET_OK;
}

sleet_status tree_flush_acks(worker *w, sleet_error *err) {
    for (uint32_t peer = 0; peer < w->plan->worker_count; peer++) {
        sleet_buffer *acks = &w->acks[peer];
        if (!acks->size) continue;
        SLEET_TRY(peer_links_send(w->peers, peer, FRAME_ACKS,
                                  SLEET_VALUES(sleet_binary(acks->data, acks->size)), err));
        acks->size = 0;
    }
    return SLEET_OK;
}

sleet_status tree_take_acks(worker *w, sleet_str acks) {
    if (acks.size % sizeof(sleet_anchor)) return SLEET_ERR_MALFORMED;
    for (size_t at = 0; at < acks.size; at += sizeof(sleet_anchor)) {
        sleet_anchor ack;
        memcpy(&ack, acks.data + at, sizeof ack);
        SLEET_TRY(deliver(w, ack));
    }
    return SLEET_OK;
}
