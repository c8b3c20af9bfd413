/* A checkpoint writes each block that has changed, whole. So that a tuple does not cost its key's
 * whole history, closed panes are saved a few at a time as blocks of their own, called shelves. The
 * panes stay where they are, and only bear their shelf's number. A restore needs no shelves.
 *
 * A shelf's key is that of its series and then its number. */
#ifndef WINDOW_SHELF_H
#define WINDOW_SHELF_H

#include "history.h"

typedef struct window_shelf {
    const window_history *owner;
    struct window_shelf *next;
    uint32_t number;
    size_t pane_count; /* when it was last looked at. Panes only ever leave it. */
} window_shelf;
_Static_assert(sizeof(window_shelf) <= sizeof(window_history), "it fits a block");

static inline bool window_is_shelf(const window_store *store, const void *block) {
    return sleet_keyed_key(store->keyed, block).count > store->plan.key_count;
}

/* Before the blocks are saved: makes, marks and removes the shelves of the series that changed.
 * `key` is room for a shelf's. */
sleet_status shelves_update(window_store *store, sleet_value *key);

/* Before the series itself is removed. */
void shelves_remove(window_store *store, window_history *history);

#endif
