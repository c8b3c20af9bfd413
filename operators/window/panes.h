/* What one Window task holds: each key's panes, and an agenda of the windows to close. */
#ifndef WINDOW_PANES_H
#define WINDOW_PANES_H

#include "partial.h"
#include "plan.h"

#include <sleet/table.h>
#include <sleet/time_heap.h>
#include <sys/queue.h>

/* It has at least one tuple. */
typedef struct window_pane {
    int64_t number;
    sleet_buffer tuples; /* for an apply function: encoded, as they arrived */
    partial partials[];  /* one for each aggregate */
} window_pane;

/* One key's state. */
typedef struct window_series {
    sleet_buffer panes; /* by number; the first `spent` are no longer in use */
    size_t spent;
    int64_t due;  /* its next window to close */
    int64_t seen; /* by count: how many tuples it has had */
    uint32_t group;
    bool on_agenda;
    LIST_ENTRY(window_series) same_due;
} window_series;

typedef struct window_store {
    window_plan plan;
    size_t pane_size;
    sleet_table *series;

    /* By time: the windows that series wait for, and for each a list of those series. */
    sleet_time_heap *dues;
    sleet_table *agenda;

    size_t pane_bytes;
    int64_t closed;    /* by time: no window up to this one takes more tuples */
    sleet_time newest; /* by time: the greatest (mirrored) time or watermark so far */
} window_store;

/* `store` must be zeroed but for its plan. Release it even if this fails. */
sleet_status window_store_open(window_store *store);
void window_store_release(window_store *store);
size_t window_store_bytes(const window_store *store);

size_t window_pane_count(const window_store *store, const window_series *series);
window_pane *window_pane_of(const window_store *store, const window_series *series, size_t index);

/* The pane with this number, made if need be; NULL when memory is out. Other panes may move. */
window_pane *window_pane_get(window_store *store, window_series *series, int64_t number);

/* Appends to the pane's tuples. */
sleet_status window_pane_keep(window_store *store, window_pane *pane, sleet_values values);

/* Sets the series' next window and, by time, puts it on the agenda. */
sleet_status window_series_await(window_store *store, window_series *series, int64_t due);

/* Its due window has been emitted: drops the panes that no later one has, and awaits the next. By
 * time, a series that has no pane left is removed. */
sleet_status window_series_advance(window_store *store, window_series *series);
void window_series_remove(window_store *store, window_series *series);

/* By time: a series whose due window is the earliest, or NULL. */
window_series *window_store_earliest(window_store *store);

#endif
