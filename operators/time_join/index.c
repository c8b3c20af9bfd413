#include "index.h"

#include <stdlib.h>

sleet_status join_index_grow(join_index *index, size_t count) {
    if (count > SIZE_MAX / 4 / sizeof(join_entry)) return SLEET_ERR_MEMORY;
    join_index grown = {.capacity = 16};
    while (grown.capacity < 2 * count) grown.capacity *= 2;
    grown.entries = join_block_resize(NULL, 0, join_index_bytes(&grown));
    if (!grown.entries) return SLEET_ERR_MEMORY;
    memset(grown.entries, 0, join_index_bytes(&grown));

    for (size_t i = 0; i < index->capacity; i++) {
        const join_entry old = index->entries[i];
        if (!old.id) continue;
        join_entry *entry = join_index_first(&grown, old.hash);
        while (entry->id) entry = join_index_next(&grown, entry);
        join_index_put(&grown, entry, old.hash, old.id);
    }
    join_index_release(index);
    *index = grown;
    return SLEET_OK;
}

void join_index_release(join_index *index) {
    free(index->entries);
}
