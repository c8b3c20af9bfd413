/* New times go into a binary heap. Popping from a large one misses the cache at every level, so
 * once it has outgrown the sorted run beside it, the next pop radix-sorts the two into a new run.
 * The pushes since the last sort pay for that, at a constant cost each. Descending times are stored
 * mirrored. */
#include <sleet/time_heap.h>

#include <stdlib.h>
#include <string.h>

enum { SORT_FROM = 1024, BUCKET_BITS = 8, BUCKETS = 1 << BUCKET_BITS, SMALL_BUCKET = 24 };

typedef struct time_list {
    sleet_time *times;
    size_t count, capacity;
} time_list;

struct sleet_time_heap {
    time_list recent; /* the heap */
    time_list sorted; /* without repeats, and with the first time last */
    bool descending;
};

static bool reserve(time_list *list, size_t count) {
    if (count <= list->capacity) return true;
    if (count > SIZE_MAX / 2 / sizeof(sleet_time)) return false;
    size_t capacity = 8;
    while (capacity < count) capacity *= 2;
    sleet_time *times = realloc(list->times, capacity * sizeof *times);
    if (!times) return false;
    list->times = times;
    list->capacity = capacity;
    return true;
}

sleet_status sleet_time_heap_new(bool descending, sleet_time_heap **out) {
    *out = calloc(1, sizeof **out);
    if (!*out) return SLEET_ERR_MEMORY;
    (*out)->descending = descending;
    return SLEET_OK;
}

void sleet_time_heap_free(sleet_time_heap *heap) {
    if (!heap) return;
    free(heap->recent.times);
    free(heap->sorted.times);
    free(heap);
}

size_t sleet_time_heap_bytes(const sleet_time_heap *heap) {
    return sizeof *heap + (heap->recent.capacity + heap->sorted.capacity) * sizeof(sleet_time);
}

/* The binary heap */

static size_t parent(size_t node) {
    return (node - 1) / 2;
}

sleet_status sleet_time_heap_push(sleet_time_heap *heap, sleet_time time) {
    time_list *recent = &heap->recent;
    if (!reserve(recent, recent->count + 1)) return SLEET_ERR_MEMORY;
    sleet_time *times = recent->times;
    time = heap->descending ? ~time : time;

    size_t place = recent->count;
    while (place && time < times[parent(place)]) place = parent(place);
    if (place && time == times[parent(place)]) return SLEET_OK;
    for (size_t hole = recent->count++; hole != place; hole = parent(hole))
        times[hole] = times[parent(hole)];
    times[place] = time;
    return SLEET_OK;
}

static void remove_root(time_list *recent) {
    sleet_time *times = recent->times;
    const size_t count = --recent->count;
    const sleet_time last = times[count];
    size_t hole = 0;
    for (size_t child = 1; child < count; child = 2 * hole + 1) {
        child += times[child + 1] < times[child]; /* at worst that is `last`, still in its place */
        if (times[child] >= last) break;
        times[hole] = times[child];
        hole = child;
    }
    times[hole] = last;
}

/* The sorted run */

static void insertion_sort(const sleet_time *from, sleet_time *to, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const sleet_time time = from[i];
        size_t hole = i;
        for (; hole && to[hole - 1] < time; hole--) to[hole] = to[hole - 1];
        to[hole] = time;
    }
}

static size_t bucket_of(sleet_time time, sleet_time latest, unsigned shift) {
    return (size_t)(((uint64_t)latest - (uint64_t)time) >> shift);
}

/* Sorts the latest first. Each level cuts the span of its times into BUCKETS parts, so there are at
 * most eight. Small buckets are left to one insertion sort over them all. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void radix_sort(sleet_time *times, sleet_time *scratch, size_t count) {
    sleet_time earliest = times[0], latest = times[0];
    for (size_t i = 0; i < count; i++) {
        earliest = times[i] < earliest ? times[i] : earliest;
        latest = times[i] > latest ? times[i] : latest;
    }
    if (earliest == latest) return;
    const uint64_t span = (uint64_t)latest - (uint64_t)earliest;
    const unsigned shift = span < BUCKETS ? 0 : 64 - BUCKET_BITS - (unsigned)__builtin_clzll(span);

    size_t ends[BUCKETS + 1] = {0};
    for (size_t i = 0; i < count; i++) ends[bucket_of(times[i], latest, shift) + 1]++;
    for (size_t i = 1; i < BUCKETS; i++) ends[i] += ends[i - 1];
    for (size_t i = 0; i < count; i++)
        scratch[ends[bucket_of(times[i], latest, shift)]++] = times[i];

    for (size_t i = 0, start = 0; i < BUCKETS; start = ends[i++])
        if (ends[i] - start > SMALL_BUCKET) radix_sort(scratch + start, times, ends[i] - start);
    insertion_sort(scratch, times, count);
}

/* Without the memory for it, the heap goes on as it is. */
static void sort_all(sleet_time_heap *heap) {
    time_list *recent = &heap->recent, *sorted = &heap->sorted;
    const size_t count = recent->count + sorted->count;
    if (!reserve(recent, count) || !reserve(sorted, count)) return;
    sleet_time *times = recent->times;
    memcpy(times + recent->count, sorted->times, sorted->count * sizeof *times);
    radix_sort(times, sorted->times, count);

    recent->count = sorted->count = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || times[i] != times[i - 1]) sorted->times[sorted->count++] = times[i];
}

/* Both together */

static sleet_time first_time(const sleet_time_heap *heap) {
    const time_list *recent = &heap->recent, *sorted = &heap->sorted;
    const sleet_time of_heap = recent->count ? recent->times[0] : SLEET_TIME_MAX;
    const sleet_time of_run = sorted->count ? sorted->times[sorted->count - 1] : SLEET_TIME_MAX;
    return of_heap < of_run ? of_heap : of_run;
}

bool sleet_time_heap_peek(const sleet_time_heap *heap, sleet_time *out) {
    if (!heap->recent.count && !heap->sorted.count) return false;
    *out = heap->descending ? ~first_time(heap) : first_time(heap);
    return true;
}

bool sleet_time_heap_pop(sleet_time_heap *heap, sleet_time *out) {
    if (!sleet_time_heap_peek(heap, out)) return false;
    time_list *recent = &heap->recent, *sorted = &heap->sorted;
    if (recent->count >= SORT_FROM && recent->count >= sorted->count) sort_all(heap);

    const sleet_time first = first_time(heap);
    if (sorted->count && sorted->times[sorted->count - 1] == first) sorted->count--;
    while (recent->count && recent->times[0] == first) remove_root(recent);
    return true;
}
