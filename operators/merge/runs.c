#include "runs.h"

#include <stdlib.h>

void merge_runs_init(merge_runs *runs, bool descending, bool versioned) {
    *runs = (merge_runs){.descending = descending, .versioned = versioned};
    TAILQ_INIT(&runs->waiting);
}

void merge_runs_release(merge_runs *runs) {
    for (merge_entry *entry = TAILQ_FIRST(&runs->waiting), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_arrival);
        free(entry);
    }
    for (merge_entry *entry = runs->spares, *next; entry; entry = next) {
        next = entry->next;
        free(entry);
    }
    sleet_buffer_release(&runs->heap);
}

/* Order */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_keys(sleet_values a, sleet_values b) {
    for (size_t i = 0; i < a.count && i < b.count; i++) {
        const int order = sleet_value_compare(&a.items[i], &b.items[i]);
        if (order) return order;
    }
    return COMPARE(a.count, b.count);
}

int merge_runs_compare(const merge_runs *runs, const sleet_merger_row *a,
                       const sleet_merger_row *b) {
    const int order =
        runs->descending ? compare_keys(b->key, a->key) : compare_keys(a->key, b->key);
    return order || !runs->versioned ? order : COMPARE(b->version, a->version);
}

static bool leaves_before(const merge_runs *runs, const merge_entry *a, const merge_entry *b) {
    const int order = merge_runs_compare(runs, &a->row, &b->row);
    if (order) return order < 0;
    if (runs->versioned && a->row.marker != b->row.marker) return a->row.marker;
    return a->row.input != b->row.input ? a->row.input < b->row.input : a->arrival < b->arrival;
}

/* Entries */

/* A spare that is too small is dropped, and so is one much too large, lest a few long rows leave
 * every entry as large as they were. */
static merge_entry *take_entry(merge_runs *runs, size_t size) {
    merge_entry *entry = runs->spares;
    if (entry) {
        runs->spares = entry->next;
        if (entry->capacity >= size && entry->capacity / 4 <= size + 32) return entry;
        free(entry);
    }
    const size_t capacity = size + size / 8;
    entry = malloc(sizeof *entry + capacity);
    if (entry) entry->capacity = capacity;
    return entry;
}

merge_entry *merge_runs_copy(merge_runs *runs, const sleet_merger_row *row) {
    const size_t key_cells =
        (sleet_values_footprint(row->key) + sizeof(sleet_value) - 1) / sizeof(sleet_value);
    merge_entry *entry =
        take_entry(runs, key_cells * sizeof(sleet_value) + sleet_values_footprint(row->values));
    if (!entry) return NULL;
    *entry = (merge_entry){.row = *row, .capacity = entry->capacity, .users = 1};
    entry->row.key = sleet_values_copy_to(row->key, entry->cells);
    entry->row.values = sleet_values_copy_to(row->values, entry->cells + key_cells);
    runs->bytes += sizeof *entry + entry->capacity;
    return entry;
}

void merge_runs_replace(merge_runs *runs, merge_entry **slot, merge_entry *entry) {
    merge_entry *old = *slot;
    *slot = entry;
    if (!old || --old->users) return;
    runs->bytes -= sizeof *old + old->capacity;
    old->next = runs->spares;
    runs->spares = old;
}

/* The heap */

static merge_entry **heads_of(const merge_runs *runs) {
    return (merge_entry **)runs->heap.data;
}

static void start_run(merge_runs *runs, merge_entry *entry) {
    merge_entry **heads = heads_of(runs);
    size_t at = runs->heap.size / sizeof entry;
    runs->heap.size += sizeof entry;
    for (; at > 0 && leaves_before(runs, entry, heads[(at - 1) / 2]); at = (at - 1) / 2)
        heads[at] = heads[(at - 1) / 2];
    heads[at] = entry;
}

static void replace_first(merge_runs *runs, merge_entry *entry) {
    merge_entry **heads = heads_of(runs);
    const size_t count = runs->heap.size / sizeof entry;
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && leaves_before(runs, heads[child + 1], heads[child]);
        if (!leaves_before(runs, heads[child], entry)) break;
        heads[at] = heads[child];
    }
    heads[at] = entry;
}

sleet_status merge_runs_push(merge_runs *runs, const sleet_merger_row *row, merge_entry **last) {
    SLEET_TRY(sleet_buffer_reserve(&runs->heap, sizeof *last));
    merge_entry *entry = merge_runs_copy(runs, row);
    if (!entry) return SLEET_ERR_MEMORY;
    entry->arrival = runs->arrivals++;
    entry->waiting = true;
    entry->users++;
    TAILQ_INSERT_TAIL(&runs->waiting, entry, by_arrival);
    if (*last && (*last)->waiting && leaves_before(runs, *last, entry))
        (*last)->next = entry;
    else
        start_run(runs, entry);
    merge_runs_replace(runs, last, entry);
    return SLEET_OK;
}

const merge_entry *merge_runs_first(const merge_runs *runs) {
    return runs->heap.size ? heads_of(runs)[0] : NULL;
}

merge_entry *merge_runs_pop(merge_runs *runs) {
    merge_entry *first = heads_of(runs)[0], *successor = first->next;
    if (!successor) {
        runs->heap.size -= sizeof first;
        successor = heads_of(runs)[runs->heap.size / sizeof first];
    }
    replace_first(runs, successor);
    first->waiting = false;
    TAILQ_REMOVE(&runs->waiting, first, by_arrival);
    return first;
}
