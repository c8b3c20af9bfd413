#include "chunks.h"

enum { CHUNK_PANES = 8 };

static size_t count_in(const window_store *store, const window_series *series, uint32_t chunk) {
    size_t count = 0;
    for (size_t i = 0; i < window_pane_count(series); i++) {
        const window_pane *pane = window_pane_of(store, series, i);
        count += pane->chunk == chunk && pane->owed == WINDOW_NONE;
    }
    return count;
}

static void update_existing(window_store *store, window_history *history) {
    for (window_chunk **link = &history->chunks, *chunk; (chunk = *link);) {
        const size_t count = count_in(store, &history->series, chunk->number);
        if (count < chunk->pane_count) sleet_keyed_mark_changed(store->keyed, chunk);
        chunk->pane_count = count;
        if (count) {
            link = &chunk->next;
        } else {
            *link = chunk->next;
            sleet_keyed_remove(store->keyed, chunk);
        }
    }
}

/* The list has the greatest number first. */
static sleet_status add_chunk(window_store *store, window_history *history, sleet_value *key) {
    const uint32_t number = history->chunks ? history->chunks->number + 1 : 1;
    const sleet_values own = sleet_keyed_key(store->keyed, history);
    for (size_t i = 0; i < own.count; i++) key[i] = own.items[i];
    key[own.count] = sleet_u64(number);
    window_chunk *chunk = sleet_keyed_block(store->keyed, (sleet_values){key, own.count + 1});
    if (!chunk) return SLEET_ERR_MEMORY;
    *chunk = (window_chunk){.owner = history, .next = history->chunks, .number = number};
    history->chunks = chunk;
    for (size_t i = 0; chunk->pane_count < CHUNK_PANES; i++) {
        window_pane *pane = window_pane_of(store, &history->series, i);
        if (pane->chunk || pane->owed != WINDOW_NONE) continue;
        pane->chunk = number;
        chunk->pane_count++;
    }
    return SLEET_OK;
}

sleet_status chunks_update(window_store *store, sleet_value *key) {
    if (!window_has_history(&store->plan) || !sleet_keyed_changed(store->keyed)) return SLEET_OK;
    size_t cursor = 0;
    for (window_history *history; (history = sleet_keyed_next(store->keyed, &cursor));) {
        if (!sleet_keyed_block_changed(store->keyed, history) || window_is_chunk(store, history))
            continue;
        update_existing(store, history);
        for (size_t full = count_in(store, &history->series, 0) / CHUNK_PANES; full; full--)
            SLEET_TRY(add_chunk(store, history, key));
    }
    return SLEET_OK;
}

void chunks_remove(window_store *store, window_history *history) {
    for (window_chunk *chunk; (chunk = history->chunks);) {
        history->chunks = chunk->next;
        sleet_keyed_remove(store->keyed, chunk);
    }
}
