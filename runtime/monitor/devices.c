/* Puts the workers' lists of devices together. */
#include "runtime/monitor/view.h"

#include "runtime/record.h"
#include <stdlib.h>

static size_t room_of(const view *v, device_list list) {
    const size_t each = list == DEVICES_REJECTED ? DEVICES_BLAMED_MAX : DEVICES_SHOWN_MAX;
    return v->plan->worker_count * each;
}

sleet_status view_take_device(view *v, const sleet_value *record, bool is_current) {
    if (record[DEVICE_LIST].u64 >= DEVICE_LIST_COUNT) return SLEET_ERR_MALFORMED;
    const device_list which = (device_list)record[DEVICE_LIST].u64;
    device_ranking *list = &v->devices[which];
    if (which == DEVICES_SILENT && !is_current) return SLEET_OK;
    if (!record[DEVICE_NAME].size) {
        list->total += record[DEVICE_MEASURE].u64;
        return SLEET_OK;
    }
    if (list->count == room_of(v, which)) return SLEET_ERR_MALFORMED;
    if (!list->items)
        list->items = sleet_arena_alloc(&v->arena, room_of(v, which), sizeof *list->items);
    const char *name = value_keep_text(&record[DEVICE_NAME], &v->arena);
    if (!list->items || !name) return SLEET_ERR_MEMORY;
    list->items[list->count++] =
        (device_view){name, record[DEVICE_MEASURE].i64, record[DEVICE_USUAL_PAUSE].i64};
    return SLEET_OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const device_view *)a)->name, ((const device_view *)b)->name);
}

static uint64_t size_of(const device_view *d) {
    return d->measure < 0 ? -(uint64_t)d->measure : (uint64_t)d->measure;
}

static int greatest_first(const void *a, const void *b) {
    const uint64_t first = size_of(a), second = size_of(b);
    return first == second ? by_name(a, b) : (first < second) - (first > second);
}

static int least_first(const void *a, const void *b) {
    return size_of(a) == size_of(b) ? by_name(a, b) : greatest_first(b, a);
}

static void add_up_namesakes(device_ranking *list) {
    qsort(list->items, list->count, sizeof *list->items, by_name);
    size_t kept = 1;
    for (const device_view *d = list->items + 1; d < list->items + list->count; d++)
        if (by_name(d, &list->items[kept - 1]) == 0)
            list->items[kept - 1].measure += d->measure;
        else
            list->items[kept++] = *d;
    list->total = list->count = kept;
}

void view_rank_devices(view *v) {
    for (device_list which = 0; which < DEVICE_LIST_COUNT; which++) {
        device_ranking *list = &v->devices[which];
        if (!list->count) continue;
        if (which == DEVICES_REJECTED) add_up_namesakes(list);
        qsort(list->items, list->count, sizeof *list->items,
              which == DEVICES_SILENT ? least_first : greatest_first);
        if (list->count > DEVICES_SHOWN_MAX) list->count = DEVICES_SHOWN_MAX;
    }
}
