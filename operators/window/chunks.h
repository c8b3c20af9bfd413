/* A checkpoint writes each block that has changed, whole. So that one tuple does not cause its
 * key's whole history to be written, closed panes are saved in chunks of a few, and each chunk is a
 * block of the keyed state. The panes stay in their series, and only bear their chunk's number. A
 * restore needs no chunks.
 *
 * A chunk's key is that of its series and then its number. */
#ifndef WINDOW_CHUNKS_H
#define WINDOW_CHUNKS_H

#include "history.h"

typedef struct window_chunk {
    const window_history *owner;
    struct window_chunk *next;
    uint32_t number;
    size_t pane_count; /* when it was last looked at. Panes only ever leave it. */
} window_chunk;
_Static_assert(sizeof(window_chunk) <= sizeof(window_history), "it fits a block");

static inline bool window_is_chunk(const window_store *store, const void *block) {
    return sleet_keyed_key(store->keyed, block).count > store->plan.key_count;
}

/* Before the blocks are saved: makes, marks and removes the chunks of the series that changed.
 * `key` is room for a chunk's. */
sleet_status chunks_update(window_store *store, sleet_value *key);

/* Before the series itself is removed. */
void chunks_remove(window_store *store, window_history *history);

#endif
