/* A reorder buffer: tuples wait here for the watermark, and leave by time and then by arrival.
 *
 * It is a k-way merge. Each batch is copied as a sorted run, and a binary heap orders the runs by
 * their first rows. Input that is in order therefore moves a batch at a time. */
#ifndef BOLTS_REORDER_H
#define BOLTS_REORDER_H

#include <sleet/emit.h>

typedef struct sorted_run {
    sleet_batch rows;
    size_t first; /* the rows before it have left */
    sleet_time first_time;
    sleet_buffer blocks; /* of each row's key */
    size_t input, bytes;
    uint64_t arrival;
    struct sorted_run *next_spare;
} sorted_run;

/* Set the first three members, and zero the rest. */
typedef struct reorder_buffer {
    size_t width, time_at;
    bool descending; /* times are then mirrored in the calls below */

    sleet_buffer heap; /* of pointers to runs */
    sorted_run *newest, *spare;
    uint64_t arrivals;
    size_t count, bytes; /* of the rows that wait */
} reorder_buffer;

/* Rows that have left it. */
typedef struct ordered_rows {
    sleet_batch batch;
    void *blocks[SLEET_BATCH_ROWS_MAX];
    size_t inputs[SLEET_BATCH_ROWS_MAX];
} ordered_rows;

void reorder_release(reorder_buffer *buffer);

/* Copies the rows, each of which has its key's block in `blocks`. */
sleet_status reorder_add(reorder_buffer *buffer, const sleet_batch *rows, size_t input,
                         void *const *blocks);

/* The earliest time; SLEET_TIME_MAX if no row waits. */
sleet_time reorder_first_time(const reorder_buffer *buffer);

/* Moves up to a batch of the earliest rows to `out`, as far as the time `through`. */
sleet_status reorder_take(reorder_buffer *buffer, sleet_time through, ordered_rows *out);

/* Calls `visit` for each row, in an order in which adding them again gives the same buffer. */
typedef sleet_status reorder_visitor(sleet_context *ctx, const sorted_run *run, size_t row);
sleet_status reorder_walk(reorder_buffer *buffer, sleet_context *ctx, reorder_visitor *visit);

static inline void *run_block(const sorted_run *run, size_t row) {
    return ((void *const *)run->blocks.data)[row];
}

#endif
