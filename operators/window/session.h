/* Session windows. A session is one pane, which grows with its tuples, and joins its neighbour when
 * a tuple fills the gap between them.
 *
 * The plan has panes of one nanosecond and windows as long as the gap. So a session's number is its
 * first (mirrored) time, and like any window it goes by the last pane that it covers. */
#ifndef WINDOW_SESSION_H
#define WINDOW_SESSION_H

#include "output.h"

/* Gives the session of a tuple with this (mirrored) time. Other panes may move. If that changes the
 * start of a session that has left, its row is withdrawn. */
sleet_status session_admit(sleet_context *ctx, window_output *output, window_store *store,
                           window_series *series, sleet_time time, window_pane **out);

/* The least (mirrored) time of any session that is open, or `limit` if that is less. */
sleet_status session_earliest(window_store *store, sleet_time limit, sleet_time *out);

#endif
