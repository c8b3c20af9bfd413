/* A reorder buffer: tuples wait here for the watermark, and leave by time and then by arrival.
 * Their cells are copied a batch at a time into chunks, and a binary heap orders the rows. */
#ifndef BOLTS_REORDER_H
#define BOLTS_REORDER_H

#include <sleet/batch.h>

typedef struct reorder_chunk {
    sleet_batch rows;
    size_t waiting, bytes;
    struct reorder_chunk *next_spare, *next; /* `next` links all of them */
} reorder_chunk;

typedef struct waiting_row {
    sleet_time time; /* mirrored on a descending stream */
    uint64_t arrival;
    void *block; /* its key's */
    reorder_chunk *chunk;
    uint32_t row, input;
} waiting_row;

/* Set the first three members, and zero the rest. */
typedef struct reorder_buffer {
    size_t width, time_at;
    bool descending;

    sleet_buffer heap; /* of waiting_row */
    reorder_chunk *chunks, *spare, *filling;
    uint64_t arrivals;
    size_t chunk_bytes;
} reorder_buffer;

void reorder_release(reorder_buffer *buffer);

/* Copies the rows, each of which has its block in `blocks`. */
sleet_status reorder_add(reorder_buffer *buffer, const sleet_batch *rows, size_t input,
                         void *const *blocks);

static inline size_t reorder_count(const reorder_buffer *buffer) {
    return buffer->heap.size / sizeof(waiting_row);
}

/* The earliest row is at 0. All are lent until the buffer changes. */
static inline const waiting_row *reorder_rows(const reorder_buffer *buffer) {
    return (const waiting_row *)buffer->heap.data;
}

void reorder_remove_first(reorder_buffer *buffer);

/* Puts all of reorder_rows in order. */
void reorder_sort(reorder_buffer *buffer);

static inline size_t reorder_bytes(const reorder_buffer *buffer) {
    return buffer->chunk_bytes + buffer->heap.size;
}

#endif
