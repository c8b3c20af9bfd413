/* An 8-ary heap in which a node's children fill one cache line. Descending times are stored
 * mirrored. Unused places of the last line hold SLEET_TIME_MAX, so every line is read whole; they
 * are never chosen, because a child moves up only if it is less than some time. */
#include <sleet/time_heap.h>

#include "pool.h"

#include <sleet/emit.h>
#include <stdlib.h>

enum { ARITY = JOIN_CACHE_LINE / sizeof(sleet_time), ROOT = ARITY - 1 };

struct sleet_time_heap {
    sleet_time *times; /* the nodes are those from ROOT up to `end` */
    size_t end, capacity;
    bool descending;
};

static size_t first_child(size_t node) {
    return (node - ROOT + 1) * ARITY;
}

static size_t parent(size_t node) {
    return node / ARITY + ROOT - 1;
}

static sleet_status grow(sleet_time_heap *heap) {
    const size_t kept = heap->capacity * sizeof(sleet_time);
    const size_t size = kept ? 2 * kept : (size_t)2 * JOIN_CACHE_LINE;
    sleet_time *times = size > kept ? join_block_resize(heap->times, kept, size) : NULL;
    if (!times) return SLEET_ERR_MEMORY;
    heap->times = times;
    heap->capacity = size / sizeof(sleet_time);
    return SLEET_OK;
}

sleet_status sleet_time_heap_new(bool descending, sleet_time_heap **out) {
    *out = malloc(sizeof **out);
    if (!*out) return SLEET_ERR_MEMORY;
    **out = (sleet_time_heap){.end = ROOT, .descending = descending};
    return SLEET_OK;
}

void sleet_time_heap_free(sleet_time_heap *heap) {
    if (heap) free(heap->times);
    free(heap);
}

sleet_status sleet_time_heap_push(sleet_time_heap *heap, sleet_time time) {
    if (heap->end >= heap->capacity) SLEET_TRY(grow(heap));
    sleet_time *times = heap->times;
    time = sleet_time_mirror(time, heap->descending);

    size_t place = heap->end;
    while (place > ROOT && time < times[parent(place)]) place = parent(place);
    if (place > ROOT && time == times[parent(place)]) return SLEET_OK;

    size_t hole = heap->end++;
    if (hole % ARITY == 0)
        for (size_t i = 1; i < ARITY; i++) times[hole + i] = SLEET_TIME_MAX;
    for (; hole != place; hole = parent(hole)) times[hole] = times[parent(hole)];
    times[place] = time;
    return SLEET_OK;
}

typedef struct child {
    sleet_time time;
    size_t offset;
} child;

/* Which one wins cannot be predicted, so this is written to compile without a branch. */
static inline child lesser(child a, child b) {
    const size_t b_wins = -(size_t)(b.time < a.time);
    return (child){b.time < a.time ? b.time : a.time, a.offset ^ ((a.offset ^ b.offset) & b_wins)};
}

static inline child lesser_of_pair(const sleet_time *line, size_t offset) {
    const sleet_time a = line[offset], b = line[offset + 1];
    return (child){b < a ? b : a, offset + (b < a)};
}

static inline child least_child(const sleet_time *line) {
    return lesser(lesser(lesser_of_pair(line, 0), lesser_of_pair(line, 2)),
                  lesser(lesser_of_pair(line, 4), lesser_of_pair(line, 6)));
}

static void remove_root(sleet_time_heap *heap) {
    sleet_time *times = heap->times;
    const size_t end = --heap->end;
    const sleet_time last = times[end];
    times[end] = SLEET_TIME_MAX;

    size_t hole = ROOT;
    for (size_t line = first_child(hole); line < end; line = first_child(hole)) {
        /* One of the eight lines below is read next: load them all while this one is searched. */
        const size_t below = first_child(line);
        if (below + (size_t)ARITY * ARITY <= heap->capacity) {
#pragma GCC unroll 8
            for (size_t i = 0; i < ARITY; i++) __builtin_prefetch(&times[below + i * ARITY]);
        }
        const child least = least_child(&times[line]);
        if (least.time >= last) break;
        times[hole] = least.time;
        hole = line + least.offset;
    }
    times[hole] = last;
}

bool sleet_time_heap_peek(const sleet_time_heap *heap, sleet_time *out) {
    if (heap->end == ROOT) return false;
    *out = sleet_time_mirror(heap->times[ROOT], heap->descending);
    return true;
}

bool sleet_time_heap_pop(sleet_time_heap *heap, sleet_time *out) {
    if (!sleet_time_heap_peek(heap, out)) return false;
    const sleet_time first = heap->times[ROOT];
    do remove_root(heap);
    while (heap->end > ROOT && heap->times[ROOT] == first);
    return true;
}

size_t sleet_time_heap_bytes(const sleet_time_heap *heap) {
    return sizeof *heap + heap->capacity * sizeof(sleet_time);
}
