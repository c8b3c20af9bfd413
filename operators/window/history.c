#include "chunks.h"

#define TIDY_EVERY SLEET_MINUTES(10)

/* A task also tidies each time that it has grown by this share of its limit. */
enum { TIDY_SHARE = 16 };

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static window_range windows_with(const window_plan *plan, int64_t pane) {
    return (window_range){window_first_with(plan, pane),
                          window_first_with(plan, pane + plan->size) - plan->slide};
}

/* Sealed windows */

void history_init(const window_store *store, window_history *history) {
    history->series.due = WINDOW_NONE;
    history->latest = history->before_latest = SLEET_TIME_MIN;
    history->sealed[0] = (window_range){INT64_MIN, store->closed};
    history->sealed_count = store->closed != INT64_MIN;
}

bool history_refuses(const window_store *store, const window_history *history, int64_t pane) {
    if (!history->sealed_count) return false;
    const window_range windows = windows_with(&store->plan, pane);
    for (size_t i = 0; i < history->sealed_count; i++)
        if (windows.first <= history->sealed[i].last && windows.last >= history->sealed[i].first)
            return true;
    return false;
}

static void join_with_next(window_history *history, size_t index) {
    window_range *range = &history->sealed[index];
    if (range[1].last > range->last) range->last = range[1].last;
    history->sealed_count--;
    memmove(range + 1, range + 2, (history->sealed_count - index - 1) * sizeof *range);
}

/* Picks two neighbouring sealed ranges to join, when there are too many: those with the fewest
 * windows between them, unless the key's present window is one of those. */
static size_t narrowest_gap(const window_plan *plan, const window_history *history) {
    const int64_t present = window_first_with(plan, window_pane_at(plan, history->latest));
    size_t narrowest = 0;
    int64_t least_width = INT64_MAX;
    for (size_t i = 0; i + 1 < history->sealed_count; i++) {
        const int64_t from = history->sealed[i].last, to = history->sealed[i + 1].first;
        if ((from < present && present < to) || sleet_time_sub(to, from) > least_width) continue;
        narrowest = i;
        least_width = sleet_time_sub(to, from);
    }
    return narrowest;
}

static void seal(const window_plan *plan, window_history *history, window_range windows) {
    window_range *sealed = history->sealed;
    size_t at = history->sealed_count++;
    for (; at && sealed[at - 1].first > windows.first; at--) sealed[at] = sealed[at - 1];
    sealed[at] = windows;
    for (size_t i = 0; i + 1 < history->sealed_count;) {
        if (sealed[i + 1].first <= sleet_time_add(sealed[i].last, plan->slide))
            join_with_next(history, i);
        else
            i++;
    }
    if (history->sealed_count > WINDOW_SEALED_MAX)
        join_with_next(history, narrowest_gap(plan, history));
}

/* Forgetting */

/* Forgets the panes that owe nothing, but for the `kept` that had a tuple most recently. */
static void forget(window_store *store, window_history *history, int64_t kept) {
    const window_plan *plan = &store->plan;
    window_series *series = &history->series;
    size_t count = 0;
    for (size_t i = 0; i < window_pane_count(series); i++) {
        window_pane *pane = window_pane_of(store, series, i);
        const window_range windows = {window_first_with(plan, pane->number),
                                      windows_with(plan, pane->last).last};
        /* Sliding windows share their panes, so another pane may owe one that needs this. */
        const bool is_needed = plan->size == 1 || plan->by_gap ? pane->owed != WINDOW_NONE
                                                               : windows.last >= series->due;
        if (is_needed || series->seen - pane->touched < kept) {
            memmove(window_pane_of(store, series, count++), pane, store->pane_size);
        } else {
            seal(plan, history, windows);
            window_pane_release(store, pane);
        }
    }
    if (count < window_pane_count(series)) sleet_keyed_mark_changed(store->keyed, history);
    window_series_shrink(store, series, count);
}

/* Removes a key that has no panes. Its sealed windows are then sealed for every key that is new to
 * the task. So a key with a sealed window in the present or the future stays, or one device's fast
 * clock would make the others late. */
static void remove_if_bare(window_store *store, window_history *history, int64_t present) {
    if (window_pane_count(&history->series)) return;
    const size_t count = history->sealed_count;
    const int64_t last = count ? history->sealed[count - 1].last : INT64_MIN;
    if (last >= present && !store->plan.descending) return;
    if (last > store->closed) store->closed = last;
    chunks_remove(store, history);
    sleet_keyed_remove(store->keyed, history);
}

static void forget_in_all(sleet_context *ctx, window_store *store, int64_t kept) {
    const sleet_time past = sleet_time_sub(sleet_wall_time(ctx), TIDY_EVERY);
    size_t cursor = 0;
    for (window_history *history; (history = sleet_keyed_next(store->keyed, &cursor));) {
        if (window_is_chunk(store, history)) continue;
        forget(store, history, kept);
        if (!kept) remove_if_bare(store, history, window_pane_at(&store->plan, past));
    }
}

/* Tidying is rare, so that it seldom falls in the middle of a backlog. One that comes newest first
 * reaches the window in which the device fell silent only at its end. */
void history_tidy(sleet_context *ctx, window_store *store) {
    const sleet_time now = sleet_keyed_now(store->keyed);
    const bool is_full = sleet_keyed_is_over_limit(store->keyed);
    const size_t limit = store->plan.bytes_max;
    if (!is_full && now - store->tidied_at < TIDY_EVERY &&
        sleet_keyed_bytes(store->keyed) <= store->tidied_bytes + limit / TIDY_SHARE)
        return;
    int64_t kept = store->plan.history;
    forget_in_all(ctx, store, kept);
    while (is_full && kept && sleet_keyed_bytes(store->keyed) > limit - limit / 4)
        forget_in_all(ctx, store, kept /= 2);
    store->tidied_at = now;
    store->tidied_bytes = sleet_keyed_bytes(store->keyed);
}

/* Waiting */

/* How long after a pane's end one of its windows leaves, if its key is silent. */
static sleet_duration wait_for(const window_plan *plan, const window_pane *pane, int64_t window) {
    return sleet_time_add(sleet_time_sub(window, pane->number) * plan->pane_width, plan->lateness);
}

static sleet_time deadline_of(const window_plan *plan, const window_pane *pane) {
    if (!plan->waits || pane->owed == WINDOW_NONE) return SLEET_TIME_MAX;
    return sleet_time_add(pane->ends_at, wait_for(plan, pane, pane->owed));
}

sleet_status history_await(window_store *store, window_history *history, const window_pane *pane) {
    window_series *series = &history->series;
    if (pane->owed < series->due) SLEET_TRY(window_series_await(store, series, pane->owed));
    if (!store->plan.waits) return SLEET_OK;
    return sleet_keyed_wake_by(store->keyed, series, SLEET_WALL_TIMER,
                               deadline_of(&store->plan, pane));
}

sleet_status history_admit(sleet_context *ctx, window_output *output, window_store *store,
                           window_history *history, sleet_time time, window_pane **out) {
    const window_plan *plan = &store->plan;
    window_series *series = &history->series;
    const size_t count = window_pane_count(series);
    if (plan->by_gap)
        SLEET_TRY(session_admit(ctx, output, store, series, time, out));
    else
        *out = window_pane_get(store, series, window_pane_at(plan, time));
    window_pane *pane = *out;
    if (!pane) return SLEET_ERR_MEMORY;
    const bool is_new = window_pane_count(series) > count;
    series->seen += is_new;
    pane->touched = series->seen;
    pane->chunk = 0;
    pane->owed = window_first_of(plan, pane);
    history->before_latest = history->latest;
    history->latest = time;

    /* The device's clock may be wrong by any amount, but it runs as fast as ours. So a tuple tells
     * when its own pane will end, and says nothing of the others. A pane that is over stays so. */
    const sleet_time now = sleet_keyed_now(store->keyed);
    if (plan->by_gap) /* which lasts for the gap from now, however old the tuple is */
        pane->ends_at = sleet_time_sub(now + 1, sleet_time_sub(pane->last, pane->number));
    else if (is_new || deadline_of(plan, pane) > now)
        pane->ends_at = now + (plan->pane_width - window_floor_mod(time, plan->pane_width));
    return history_await(store, history, pane);
}

/* It takes two tuples in a row to move the clock, so one glitched time closes nothing. */
sleet_time history_key_clock(const window_store *store, window_history *history) {
    const sleet_time confirmed = least(history->latest, history->before_latest);
    return least(sleet_keyed_watermark(store->keyed, history),
                 sleet_time_sub(confirmed, store->plan.lateness));
}

/* Reporting */

/* This window, or an earlier one that one of its panes owes, and that must leave first. */
static int64_t first_owed_in(const window_store *store, const window_series *series,
                             int64_t window) {
    const window_panes panes = window_panes_in(store, series, window);
    for (size_t i = panes.first; i < panes.end; i++)
        window = least(window, window_pane_of(store, series, i)->owed);
    return window;
}

static void mark_reported(window_store *store, window_history *history, int64_t window) {
    const window_plan *plan = &store->plan;
    const sleet_time now = sleet_keyed_now(store->keyed);
    const window_panes panes = window_panes_in(store, &history->series, window);
    for (size_t i = panes.first; i < panes.end; i++) {
        window_pane *pane = window_pane_of(store, &history->series, i);
        if (pane->owed != window) continue;
        pane->ends_at = least(pane->ends_at, sleet_time_sub(now, wait_for(plan, pane, window)));
        const int64_t next = window + plan->slide;
        pane->owed = window_first_pane(plan, next) <= pane->number ? next : WINDOW_NONE;
    }
    if (!plan->keeps_late) seal(plan, history, (window_range){window, window});
}

sleet_status history_report(sleet_context *ctx, window_output *output, window_store *store,
                            window_history *history, int64_t last) {
    window_series *series = &history->series;
    if (series->due == WINDOW_NONE) return SLEET_OK;
    const sleet_time now = sleet_keyed_now(store->keyed);
    const size_t first = window_panes_in(store, series, series->due).first;
    for (size_t i = first; i < window_pane_count(series); i++) {
        const window_pane *pane = window_pane_of(store, series, i);
        while (pane->owed <= last || deadline_of(&store->plan, pane) <= now) {
            const int64_t window = first_owed_in(store, series, pane->owed);
            SLEET_TRY(window_output_add(ctx, output, store, series, window));
            mark_reported(store, history, window);
        }
    }
    series->due = WINDOW_NONE;
    for (size_t i = first; i < window_pane_count(series); i++)
        SLEET_TRY(history_await(store, history, window_pane_of(store, series, i)));
    if (!store->plan.keeps_late) forget(store, history, 0);
    return SLEET_OK;
}
