#include "panes.h"

#include <sleet/codec.h>

/* Panes */

static bool make_room(window_store *store, window_series *series) {
    if (series->end < series->capacity) return true;
    const size_t capacity = series->capacity ? 2 * series->capacity : 1;
    char *panes =
        sleet_keyed_resize(store->keyed, series->panes, series->capacity * store->pane_size,
                           capacity * store->pane_size);
    if (!panes) return false;
    series->panes = panes;
    series->capacity = capacity;
    return true;
}

__attribute__((noinline)) static window_pane *
insert_pane(window_store *store, window_series *series, size_t index, int64_t number) {
    if (!make_room(store, series)) return NULL;
    window_pane *pane = window_pane_of(store, series, index);
    memmove(window_pane_of(store, series, index + 1), pane,
            (window_pane_count(series) - index) * store->pane_size);
    series->end++;
    memset(pane, 0, store->pane_size);
    pane->number = pane->last = number;
    return pane;
}

window_pane *window_pane_get(window_store *store, window_series *series, int64_t number) {
    size_t low = 0, high = window_pane_count(series);
    /* The first look is at the latest pane, where most tuples belong. */
    for (size_t at = high - 1; low < high; at = (low + high) / 2) {
        window_pane *pane = window_pane_of(store, series, at);
        if (pane->number == number) return pane;
        if (pane->number < number)
            low = at + 1;
        else
            high = at;
    }
    return insert_pane(store, series, low, number);
}

static size_t count_through(const window_store *store, const window_series *series,
                            int64_t number) {
    size_t low = 0, high = window_pane_count(series);
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (window_pane_of(store, series, middle)->number <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

window_panes window_panes_in(const window_store *store, const window_series *series,
                             int64_t window) {
    const window_plan *plan = &store->plan;
    const size_t end = count_through(store, series, window);
    if (!plan->by_gap)
        return (window_panes){count_through(store, series, sleet_time_sub(window, plan->size)),
                              end};
    const bool covers =
        end && window_session_end(plan, window_pane_of(store, series, end - 1)) >= window;
    return (window_panes){end - covers, end};
}

__attribute__((noinline)) sleet_status window_pane_keep(window_store *store, window_pane *pane,
                                                        sleet_values values) {
    const size_t before = pane->tuples.capacity;
    const sleet_status status = sleet_values_encode(values, &pane->tuples);
    sleet_keyed_account(store->keyed, (ptrdiff_t)(pane->tuples.capacity - before));
    return status;
}

void window_pane_release(window_store *store, window_pane *pane) {
    sleet_keyed_account(store->keyed, -(ptrdiff_t)pane->tuples.capacity);
    sleet_buffer_release(&pane->tuples);
    for (size_t i = 0; i < store->plan.aggregate_count; i++)
        partial_release(&pane->partials[i], store->plan.aggregates[i].kind, store->keyed);
}

sleet_status window_pane_absorb_next(window_store *store, window_series *series, size_t index) {
    window_pane *pane = window_pane_of(store, series, index);
    window_pane *next = window_pane_of(store, series, index + 1);
    const size_t before = pane->tuples.capacity;
    if (next->tuples.size)
        SLEET_TRY(sleet_buffer_append(&pane->tuples, next->tuples.data, next->tuples.size));
    sleet_keyed_account(store->keyed, (ptrdiff_t)(pane->tuples.capacity - before));
    for (size_t i = 0; i < store->plan.aggregate_count; i++)
        partial_absorb(&pane->partials[i], store->plan.aggregates[i].kind, &next->partials[i]);
    window_pane_release(store, next);
    series->end--;
    memmove(next, window_pane_of(store, series, index + 2),
            (window_pane_count(series) - index - 1) * store->pane_size);
    return SLEET_OK;
}

sleet_status window_session_note_start(window_store *store, window_series *series,
                                       const window_pane *session) {
    if (!store->plan.by_gap || store->plan.key_clocks) return SLEET_OK;
    return sleet_keyed_wake_by(store->keyed, series, WINDOW_START_TIMER, session->number);
}

/* Returns how many are left. They move up only once most are dropped, so a drop costs O(1). */
static size_t drop_panes_before(window_store *store, window_series *series, int64_t number) {
    size_t count = window_pane_count(series);
    for (; count && window_pane_of(store, series, 0)->number < number; count--, series->first++)
        window_pane_release(store, window_pane_of(store, series, 0));
    if (series->first > count) {
        memcpy(series->panes, window_pane_of(store, series, 0), count * store->pane_size);
        series->first = 0;
        series->end = count;
    }
    return count;
}

/* Series */

sleet_status window_series_await(window_store *store, window_series *series, int64_t due) {
    series->due = due;
    if (store->plan.by_count) return SLEET_OK;
    return sleet_keyed_wake_by(store->keyed, series, WINDOW_DUE_TIMER, due);
}

sleet_status window_series_advance(window_store *store, window_series *series) {
    const window_plan *plan = &store->plan;
    const int64_t next = series->due + plan->slide;
    const size_t left = drop_panes_before(store, series, window_first_pane(plan, next));
    if (plan->by_count) return window_series_await(store, series, next);
    if (!left) {
        sleet_keyed_remove(store->keyed, series);
        return SLEET_OK;
    }
    const int64_t next_with_tuples = window_first_of(plan, window_pane_of(store, series, 0));
    return window_series_await(store, series, next_with_tuples > next ? next_with_tuples : next);
}

void window_series_shrink(window_store *store, window_series *series, size_t count) {
    series->end = series->first + count;
    if (series->end + 1 >= series->capacity) return;
    char *panes =
        sleet_keyed_resize(store->keyed, series->panes, series->capacity * store->pane_size,
                           series->end * store->pane_size);
    if (!panes && series->end) return;
    series->panes = panes;
    series->capacity = series->end;
}

void window_series_release(window_store *store, window_series *series) {
    for (size_t i = 0; i < window_pane_count(series); i++)
        window_pane_release(store, window_pane_of(store, series, i));
    sleet_keyed_resize(store->keyed, series->panes, series->capacity * store->pane_size, 0);
}
