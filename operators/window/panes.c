#include "panes.h"

#include <sleet/codec.h>

typedef LIST_HEAD(series_list, window_series) series_list;

sleet_status window_store_open(window_store *store) {
    store->pane_size = sizeof(window_pane) + store->plan.aggregate_count * sizeof(partial);
    store->closed = INT64_MIN;
    store->newest = SLEET_TIME_MIN;
    SLEET_TRY(sleet_table_new(sizeof(window_series), &store->series));
    SLEET_TRY(sleet_table_new(sizeof(series_list), &store->agenda));
    return sleet_time_heap_new(false, &store->dues);
}

void window_store_release(window_store *store) {
    window_series *series = store->series ? sleet_table_next(store->series, NULL) : NULL;
    for (; series; series = sleet_table_next(store->series, series))
        window_series_remove(store, series);
    sleet_table_free(store->series);
    sleet_table_free(store->agenda);
    sleet_time_heap_free(store->dues);
}

size_t window_store_bytes(const window_store *store) {
    return store->pane_bytes + sleet_table_bytes(store->series) + sleet_table_bytes(store->agenda) +
           sleet_time_heap_bytes(store->dues);
}

/* Panes */

size_t window_pane_count(const window_store *store, const window_series *series) {
    return series->panes.size / store->pane_size - series->spent;
}

window_pane *window_pane_of(const window_store *store, const window_series *series, size_t index) {
    return (window_pane *)(series->panes.data + (series->spent + index) * store->pane_size);
}

static window_pane *insert_pane(window_store *store, window_series *series, size_t index,
                                int64_t number) {
    const size_t before = series->panes.capacity, count = window_pane_count(store, series);
    if (sleet_buffer_reserve(&series->panes, store->pane_size) != SLEET_OK) return NULL;
    store->pane_bytes += series->panes.capacity - before;
    series->panes.size += store->pane_size;
    window_pane *pane = window_pane_of(store, series, index);
    memmove(window_pane_of(store, series, index + 1), pane, (count - index) * store->pane_size);
    memset(pane, 0, store->pane_size);
    pane->number = number;
    return pane;
}

window_pane *window_pane_get(window_store *store, window_series *series, int64_t number) {
    size_t low = 0, high = window_pane_count(store, series);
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

sleet_status window_pane_keep(window_store *store, window_pane *pane, sleet_values values) {
    const size_t before = pane->tuples.capacity;
    const sleet_status status = sleet_values_encode(values, &pane->tuples);
    store->pane_bytes += pane->tuples.capacity - before;
    return status;
}

static void release_pane(window_store *store, window_pane *pane) {
    store->pane_bytes -= pane->tuples.capacity;
    sleet_buffer_release(&pane->tuples);
    for (size_t i = 0; i < store->plan.aggregate_count; i++)
        store->pane_bytes -= partial_release(&pane->partials[i], store->plan.aggregates[i].kind);
}

/* Returns how many are left. They move up only once most are spent, so a drop costs O(1). */
static size_t drop_panes_before(window_store *store, window_series *series, int64_t number) {
    size_t count = window_pane_count(store, series);
    for (; count && window_pane_of(store, series, 0)->number < number; count--, series->spent++)
        release_pane(store, window_pane_of(store, series, 0));
    if (series->spent > count) {
        series->panes.size = count * store->pane_size;
        memcpy(series->panes.data, window_pane_of(store, series, 0), series->panes.size);
        series->spent = 0;
    }
    return count;
}

/* The agenda */

static void leave_agenda(window_series *series) {
    if (series->on_agenda) LIST_REMOVE(series, same_due);
    series->on_agenda = false;
}

sleet_status window_series_await(window_store *store, window_series *series, int64_t due) {
    series->due = due;
    if (store->plan.by_count) return SLEET_OK;
    const sleet_values key = SLEET_VALUES(sleet_i64(due));
    series_list *list = sleet_table_insert(store->agenda, key, sleet_values_hash(key));
    if (!list) return SLEET_ERR_MEMORY;
    if (LIST_EMPTY(list)) SLEET_TRY(sleet_time_heap_push(store->dues, due));
    leave_agenda(series);
    LIST_INSERT_HEAD(list, series, same_due);
    series->on_agenda = true;
    return SLEET_OK;
}

void window_series_remove(window_store *store, window_series *series) {
    leave_agenda(series);
    for (size_t i = 0; i < window_pane_count(store, series); i++)
        release_pane(store, window_pane_of(store, series, i));
    store->pane_bytes -= series->panes.capacity;
    sleet_buffer_release(&series->panes);
    sleet_table_remove(store->series, series);
}

sleet_status window_series_advance(window_store *store, window_series *series) {
    const window_plan *plan = &store->plan;
    const int64_t next = series->due + plan->slide;
    const size_t left = drop_panes_before(store, series, window_first_pane(plan, next));
    if (plan->by_count) return window_series_await(store, series, next);
    if (!left) {
        window_series_remove(store, series);
        return SLEET_OK;
    }
    const int64_t next_with_tuples =
        window_first_with(plan, window_pane_of(store, series, 0)->number);
    return window_series_await(store, series, next_with_tuples > next ? next_with_tuples : next);
}

window_series *window_store_earliest(window_store *store) {
    for (int64_t due; sleet_time_heap_peek(store->dues, &due);) {
        const sleet_values key = SLEET_VALUES(sleet_i64(due));
        series_list *list = sleet_table_find(store->agenda, key, sleet_values_hash(key));
        if (!LIST_EMPTY(list)) return LIST_FIRST(list);
        sleet_table_remove(store->agenda, list);
        sleet_time_heap_pop(store->dues, &due);
    }
    return NULL;
}
