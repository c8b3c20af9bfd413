#include "shelf.h"

enum { SHELF_PANES = 8 };

static size_t count_on(const window_store *store, const window_series *series, uint32_t shelf) {
    size_t count = 0;
    for (size_t i = 0; i < window_pane_count(series); i++) {
        const window_pane *pane = window_pane_of(store, series, i);
        count += pane->shelf == shelf && pane->owed == WINDOW_NONE;
    }
    return count;
}

static void note_losses(window_store *store, window_history *history) {
    for (window_shelf **link = &history->shelves, *shelf; (shelf = *link);) {
        const size_t count = count_on(store, &history->series, shelf->number);
        if (count < shelf->pane_count) sleet_keyed_mark_changed(store->keyed, shelf);
        shelf->pane_count = count;
        if (count) {
            link = &shelf->next;
        } else {
            *link = shelf->next;
            sleet_keyed_remove(store->keyed, shelf);
        }
    }
}

/* The list has the greatest number first. */
static sleet_status add_shelf(window_store *store, window_history *history, sleet_value *key) {
    const uint32_t number = history->shelves ? history->shelves->number + 1 : 1;
    const sleet_values own = sleet_keyed_key(store->keyed, history);
    for (size_t i = 0; i < own.count; i++) key[i] = own.items[i];
    key[own.count] = sleet_u64(number);
    window_shelf *shelf = sleet_keyed_block(store->keyed, (sleet_values){key, own.count + 1});
    if (!shelf) return SLEET_ERR_MEMORY;
    *shelf = (window_shelf){.owner = history, .next = history->shelves, .number = number};
    history->shelves = shelf;
    for (size_t i = 0; shelf->pane_count < SHELF_PANES; i++) {
        window_pane *pane = window_pane_of(store, &history->series, i);
        if (pane->shelf || pane->owed != WINDOW_NONE) continue;
        pane->shelf = number;
        shelf->pane_count++;
    }
    return SLEET_OK;
}

sleet_status shelves_update(window_store *store, sleet_value *key) {
    if (!window_has_history(&store->plan) || !sleet_keyed_changed(store->keyed)) return SLEET_OK;
    size_t cursor = 0;
    for (window_history *history; (history = sleet_keyed_next(store->keyed, &cursor));) {
        if (!sleet_keyed_block_changed(store->keyed, history) || window_is_shelf(store, history))
            continue;
        note_losses(store, history);
        for (size_t full = count_on(store, &history->series, 0) / SHELF_PANES; full; full--)
            SLEET_TRY(add_shelf(store, history, key));
    }
    return SLEET_OK;
}

void shelves_remove(window_store *store, window_history *history) {
    for (window_shelf *shelf; (shelf = history->shelves);) {
        history->shelves = shelf->next;
        sleet_keyed_remove(store->keyed, shelf);
    }
}
