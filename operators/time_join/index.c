#include "index.h"

#include <stdlib.h>

sleet_status join_index_grow(join_index *index, size_t count, join_hasher *hash,
                             const void *owner) {
    if (count > SIZE_MAX / sizeof(join_bucket)) return SLEET_ERR_MEMORY;
    join_index grown = {.bucket_count = 2};
    while (JOIN_BUCKET_LOAD * grown.bucket_count < count) grown.bucket_count *= 2;
    grown.buckets = join_block_resize(NULL, 0, join_index_bytes(&grown));
    if (!grown.buckets) return SLEET_ERR_MEMORY;
    memset(grown.buckets, 0, join_index_bytes(&grown));

    for (size_t at = 0; at < index->bucket_count; at++)
        for (size_t i = 0; i < JOIN_BUCKET_IDS; i++) {
            const join_id id = index->buckets[at].ids[i];
            if (id) join_index_add(&grown, hash(owner, id), id);
        }
    join_index_release(index);
    *index = grown;
    return SLEET_OK;
}

void join_index_release(join_index *index) {
    free(index->buckets);
}
