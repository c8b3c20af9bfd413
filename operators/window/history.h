/* Windows of time that are not all closed by one watermark: those that a late tuple may update, and
 * those on key clocks.
 *
 * A pane stays after its windows have left. Each pane knows the next window that it owes, and a
 * tuple makes it owe them all again, so a window always leaves with all of its tuples.
 *
 * Old panes are forgotten in time. That seals their windows: a row made from later tuples alone
 * would replace the whole one in a database. A window that never had a tuple is not sealed, so a
 * device's backlog finds room however old it is. */
#ifndef WINDOW_HISTORY_H
#define WINDOW_HISTORY_H

#include "session.h"

enum { WINDOW_SEALED_MAX = 8 };

typedef struct window_range {
    int64_t first, last;
} window_range;

/* One key's block. The series' `due` is at most the least window that is owed, and its `seen`
 * counts the panes that it has had. */
typedef struct window_history {
    window_series series;
    sleet_time latest, before_latest; /* the (mirrored) times of its last two tuples */
    struct window_chunk *chunks;
    size_t sealed_count;
    window_range sealed[WINDOW_SEALED_MAX + 1]; /* in order; the last is room to insert */
} window_history;

void history_init(const window_store *store, window_history *history);

/* Whether any window that has this pane is sealed. */
bool history_refuses(const window_store *store, const window_history *history, int64_t pane);

/* Gives the pane for a tuple with this (mirrored) time, whose windows are then owed. */
sleet_status history_admit(sleet_context *ctx, window_output *output, window_store *store,
                           window_history *history, sleet_time time, window_pane **out);

/* Sets the key's timers for the window that the pane owes. */
sleet_status history_await(window_store *store, window_history *history, const window_pane *pane);

/* How far the key's own clock has come, less the lateness. */
sleet_time history_key_clock(const window_store *store, window_history *history);

/* Emits the owed windows up to `last`, and those whose wait on the wall clock is over. */
sleet_status history_report(sleet_context *ctx, window_output *output, window_store *store,
                            window_history *history, int64_t last);

/* Forgets old panes, if that is due by the time or by the memory in use. */
void history_tidy(sleet_context *ctx, window_store *store);

#endif
