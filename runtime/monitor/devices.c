/* Puts the workers' lists of devices together. */
#include "runtime/monitor/view.h"

#include "runtime/record.h"
#include <stdlib.h>

sleet_status view_take_device(view *v, const sleet_value *record, bool is_current) {
    if (record[DEVICE_LIST].u64 >= DEVICE_LIST_COUNT) return SLEET_ERR_MALFORMED;
    const device_list which = (device_list)record[DEVICE_LIST].u64;
    device_ranking *list = &v->devices[which];
    if (which == DEVICES_SILENT && !is_current) return SLEET_OK;
    if (!record[DEVICE_NAME].size) {
        list->total += record[DEVICE_MEASURE].u64;
        return SLEET_OK;
    }
    const size_t room = v->plan->worker_count * (size_t)(DEVICES_SHOWN_MAX + DEVICES_BLAMED_MAX);
    if (list->count == room) return SLEET_ERR_MALFORMED;
    if (!list->items) list->items = sleet_arena_alloc(&v->arena, room, sizeof *list->items);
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

/* A device that several workers list counts once, with all its rejects or its greatest measure. */
static void merge_namesakes(device_ranking *list, device_list which) {
    qsort(list->items, list->count, sizeof *list->items, by_name);
    device_view *last = list->items;
    for (const device_view *d = last + 1; d < list->items + list->count; d++)
        if (by_name(d, last) != 0)
            *++last = *d;
        else if (which == DEVICES_REJECTED)
            last->measure += d->measure;
        else if (size_of(d) > size_of(last))
            *last = *d;
    const size_t kept = (size_t)(last + 1 - list->items);
    list->total -= list->count - kept;
    list->count = kept;
}

void view_rank_devices(view *v) {
    for (device_list which = 0; which < DEVICE_LIST_COUNT; which++) {
        device_ranking *list = &v->devices[which];
        if (!list->count) continue;
        if (which != DEVICES_SILENT) merge_namesakes(list, which);
        qsort(list->items, list->count, sizeof *list->items,
              which == DEVICES_SILENT ? least_first : greatest_first);
        if (list->count > DEVICES_SHOWN_MAX) list->count = DEVICES_SHOWN_MAX;
    }
}
