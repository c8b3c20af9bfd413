#include "session.h"

static sleet_status withdraw_unless_at(sleet_context *ctx, window_output *output,
                                       const window_store *store, const window_series *series,
                                       window_pane *session, sleet_time start) {
    const sleet_time own = window_session_start(&store->plan, session);
    if (!session->has_left || own == start) return SLEET_OK;
    session->has_left = false;
    return window_output_withdraw(ctx, output, store, series, own);
}

/* Grows the session at `index` to have the time, and takes in the next if that then touches it. */
static sleet_status grow(sleet_context *ctx, window_output *output, window_store *store,
                         window_series *series, size_t index, sleet_time time) {
    const window_plan *plan = &store->plan;
    window_pane *session = window_pane_of(store, series, index), *next = NULL;
    if (index + 1 < window_pane_count(series)) next = window_pane_of(store, series, index + 1);
    if (next && next->number >= time + plan->size) next = NULL;

    const sleet_time first = time < session->number ? time : session->number;
    const sleet_time last = next ? next->last : time > session->last ? time : session->last;
    const sleet_time start = plan->descending ? ~last : first;
    SLEET_TRY(withdraw_unless_at(ctx, output, store, series, session, start));
    if (next) {
        SLEET_TRY(withdraw_unless_at(ctx, output, store, series, next, start));
        session->has_left |= next->has_left;
        SLEET_TRY(window_pane_absorb_next(store, series, index));
    }
    session->number = first;
    session->last = last;
    return SLEET_OK;
}

/* It may emit a row, so inlining it into the loop over the rows would bring the runtime with it. */
__attribute__((noinline)) sleet_status session_admit(sleet_context *ctx, window_output *output,
                                                     window_store *store, window_series *series,
                                                     sleet_time time, window_pane **out) {
    const size_t index = window_panes_in(store, series, time).first;
    *out = index < window_pane_count(series) ? window_pane_of(store, series, index) : NULL;
    if (*out && (*out)->number < time + store->plan.size)
        SLEET_TRY(grow(ctx, output, store, series, index, time));
    else if (!(*out = window_pane_get(store, series, time)))
        return SLEET_ERR_MEMORY;
    return window_session_note_start(store, series, *out);
}

static sleet_time earliest_of(const window_store *store, const window_series *series) {
    for (size_t i = 0; i < window_pane_count(series); i++) {
        const window_pane *session = window_pane_of(store, series, i);
        if (session->owed != WINDOW_NONE) return session->number;
    }
    return SLEET_TIME_MAX;
}

/* A timer may be that of a session which has left. It then moves on to its key's next. */
sleet_status session_earliest(window_store *store, sleet_time limit, sleet_time *out) {
    *out = limit;
    for (sleet_time time;
         (time = sleet_keyed_first_due(store->keyed, WINDOW_START_TIMER)) < *out;) {
        window_series *series = sleet_keyed_take_due(store->keyed, WINDOW_START_TIMER, time);
        const sleet_time earliest = earliest_of(store, series);
        SLEET_TRY(sleet_keyed_wake_by(store->keyed, series, WINDOW_START_TIMER, earliest));
        if (earliest < *out) *out = earliest;
    }
    return SLEET_OK;
}
