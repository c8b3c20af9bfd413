#include "runtime/worker/acker.h"

typedef struct tree {
    uint64_t edges, message_id;
} tree;

sleet_status acker_add(acker *a, uint64_t root, uint64_t edges, uint64_t message_id) {
    if (!a->trees) SLEET_TRY(sleet_table_new(sizeof(tree), &a->trees));
    const sleet_values key = SLEET_VALUES(sleet_u64(root));
    tree *added = sleet_table_insert(a->trees, key, sleet_values_hash(key));
    if (!added) return SLEET_ERR_MEMORY;
    *added = (tree){edges, message_id};
    return SLEET_OK;
}

static tree *find(const acker *a, uint64_t root) {
    const sleet_values key = SLEET_VALUES(sleet_u64(root));
    return a->trees ? sleet_table_find(a->trees, key, sleet_values_hash(key)) : NULL;
}

static uint64_t conclude(acker *a, tree *done) {
    const uint64_t message_id = done->message_id;
    sleet_table_remove(a->trees, done);
    return message_id;
}

uint64_t acker_ack(acker *a, uint64_t root, uint64_t edges) {
    tree *found = find(a, root);
    if (!found) return 0;
    found->edges ^= edges;
    return found->edges ? 0 : conclude(a, found);
}

uint64_t acker_fail(acker *a, uint64_t root) {
    tree *found = find(a, root);
    return found ? conclude(a, found) : 0;
}

void acker_release(acker *a) {
    sleet_table_free(a->trees);
    a->trees = NULL;
}
