/* What one Window task holds: each key's panes, in keyed state. */
#ifndef WINDOW_PANES_H
#define WINDOW_PANES_H

#include "partial.h"
#include "plan.h"

/* By time, a key's timer is set to the number of its next window. Sessions on the stream's clock
 * have another, at the first time of the first that is open. */
enum { WINDOW_DUE_TIMER, WINDOW_START_TIMER };

/* As a pane's `owed` or a series' `due`: there is no such window. */
#define WINDOW_NONE INT64_MAX

/* It has at least one tuple. */
typedef struct window_pane {
    sleet_buffer tuples; /* if the plan keeps them: encoded, as they arrived */
    int64_t last;        /* its number, but in a session its last (mirrored) time */

    /* In a window_history only. */
    int64_t owed;       /* the next of its windows to leave */
    int64_t touched;    /* the series' `seen` at its last tuple */
    sleet_time ends_at; /* on the clock of sleet_keyed_now */

    /* What each tuple reads or writes lies together from here on, for window_prefetch. */
    int64_t number;
    uint32_t chunk;     /* with which it is saved, or 0; see chunks.h */
    bool has_left;      /* a session: under its present start */
    bool is_written;    /* the end of input wrote its open windows, and no tuple has come since */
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

static inline int64_t window_session_end(const window_plan *plan, const window_pane *session) {
    return session->last + plan->size - 1;
}

/* Not mirrored. */
static inline sleet_time window_session_start(const window_plan *plan, const window_pane *session) {
    return plan->descending ? ~session->last : session->number;
}

/* The first window that has this pane. */
static inline int64_t window_first_of(const window_plan *plan, const window_pane *pane) {
    return plan->by_gap ? window_session_end(plan, pane) : window_first_with(plan, pane->number);
}

/* For a loop over the rows: starts loading a later row's series, and a nearer one's latest pane. */
static inline void window_prefetch(const window_store *store, void *const *blocks, size_t row,
                                   size_t count) {
    enum { PANE_AHEAD = SLEET_KEYED_AHEAD / 2, CACHE_LINE = 64 };
    sleet_keyed_prefetch(store->keyed, blocks, row, count);
    if (row + PANE_AHEAD >= count) return;
    const window_series *series = blocks[row + PANE_AHEAD];
    if (!series->end) return;
    const char *end = series->panes + series->end * store->pane_size;
    const char *line = end - store->pane_size + offsetof(window_pane, number);
    for (; line < end; line += CACHE_LINE) __builtin_prefetch(line);
    __builtin_prefetch(end - 1);
}

/* The pane with this number, made if need be; NULL when memory is out. Other panes may move. */
window_pane *window_pane_get(window_store *store, window_series *series, int64_t number);

/* Of sessions: the one that covers this number, or else none, at the place of the next. */
window_panes window_panes_in(const window_store *store, const window_series *series,
                             int64_t window);

void window_pane_release(window_store *store, window_pane *pane);

/* Merges the pane after the one at `index` into that, and removes it. */
sleet_status window_pane_absorb_next(window_store *store, window_series *series, size_t index);

/* Sets WINDOW_START_TIMER no later than the session's start, if the plan has that timer. */
sleet_status window_session_note_start(window_store *store, window_series *series,
                                       const window_pane *session);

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
