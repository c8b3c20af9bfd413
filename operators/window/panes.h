/* What one Window task holds: each key's panes, in keyed state. */
#ifndef WINDOW_PANES_H
#define WINDOW_PANES_H

#include "partial.h"
#include "plan.h"

/* By time, a key's one timer is set to the number of its next window. */
enum { WINDOW_DUE_TIMER };

/* It has at least one tuple. */
typedef struct window_pane {
    int64_t number;
    sleet_buffer tuples; /* for an apply function: encoded, as they arrived */

    /* In a window_history only. */
    int64_t owed;       /* the next of its windows to leave */
    int64_t touched;    /* the series' `seen` at its last tuple */
    sleet_time ends_at; /* on the clock of sleet_keyed_now */

    partial partials[]; /* one for each aggregate */
} window_pane;

/* One key's block. */
typedef struct window_series {
    char *panes; /* by number; those from `first` to `end` are in use */
    size_t first, end, capacity;
    int64_t due;  /* its next window to close */
    int64_t seen; /* by count: how many tuples it has had */
} window_series;

typedef struct window_store {
    window_plan plan;
    size_t pane_size;
    sleet_keyed *keyed;

    /* By time: no window up to this one takes more tuples; with a history, of a key that is new. */
    int64_t closed;
    sleet_time newest; /* by time: the greatest (mirrored) time or watermark so far */

    /* When history_tidy last did its work, and what it left. */
    sleet_time tidied_at;
    size_t tidied_bytes;
} window_store;

/* Indices of a series' panes. */
typedef struct window_panes {
    size_t first, end;
} window_panes;

static inline size_t window_pane_count(const window_series *series) {
    return series->end - series->first;
}

static inline window_pane *window_pane_of(const window_store *store, const window_series *series,
                                          size_t index) {
    return (window_pane *)(series->panes + (series->first + index) * store->pane_size);
}

/* Starts loading the latest pane. */
static inline void window_series_prefetch(const window_store *store, const window_series *series) {
    if (!series->end) return;
    const char *pane = series->panes + (series->end - 1) * store->pane_size;
    __builtin_prefetch(pane);
    __builtin_prefetch(pane + store->pane_size - 1);
}

/* The pane with this number, made if need be; NULL when memory is out. Other panes may move. */
window_pane *window_pane_get(window_store *store, window_series *series, int64_t number);

window_panes window_panes_in(const window_store *store, const window_series *series,
                             int64_t window);

void window_pane_release(window_store *store, window_pane *pane);

/* Appends to the pane's tuples. */
sleet_status window_pane_keep(window_store *store, window_pane *pane, sleet_values values);

/* Sets the series' next window and, by time, its timer. */
sleet_status window_series_await(window_store *store, window_series *series, int64_t due);

/* Its due window has been emitted: drops the panes that no later one has, and awaits the next. By
 * time, a series that has no pane left is removed. */
sleet_status window_series_advance(window_store *store, window_series *series);

/* Gives back the room behind its first `count` panes. The others must have been released. */
void window_series_shrink(window_store *store, window_series *series, size_t count);

/* Frees the series' panes. */
void window_series_release(window_store *store, window_series *series);

#endif
