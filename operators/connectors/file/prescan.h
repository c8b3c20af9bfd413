/* What a first pass over the times of whole files has found. The files count as one, end to end in
 * order of path, which is cut into blocks of rows. The least time in a block and in all after it is
 * an exact watermark for a second pass. Times are mirrored if the input is descending. */
#ifndef FILE_PRESCAN_H
#define FILE_PRESCAN_H

#include <sleet/buffer.h>
#include <sleet/time.h>
#include <stdbool.h>

typedef struct prescan_position {
    size_t file;
    uint64_t offset;
} prescan_position;

typedef struct prescan_block {
    prescan_position end;
    sleet_time least, greatest;
} prescan_block;

typedef struct prescan {
    sleet_buffer blocks;
    prescan_block open; /* the block that is being filled */
    size_t open_rows, block_rows;

    /* The greatest time of each block so far, from the greatest down, for as many blocks as may
     * wait for the watermark in the bolts. */
    sleet_buffer maxima;
    size_t waiting_blocks_max;
    sleet_time greatest_least;

    bool needs_sort; /* once this is set, the rest of the input cannot change it */
    size_t current;  /* the block that the second pass is in */
} prescan;

/* `memory_bytes` is what the rows that wait for a watermark may take in the bolts. */
void prescan_init(prescan *scan, size_t memory_bytes);
void prescan_release(prescan *scan);

static inline void prescan_add(prescan *scan, sleet_time time) {
    if (time < scan->open.least) scan->open.least = time;
    if (time > scan->open.greatest) scan->open.greatest = time;
    scan->open_rows++;
}

/* All rows before `position` have been added. After prescan_finish there are no others. */
sleet_status prescan_reach(prescan *scan, prescan_position position);
sleet_status prescan_finish(prescan *scan, prescan_position end);

/* The least time from `position` on, which must not lie before the last one asked about. */
sleet_time prescan_watermark(prescan *scan, prescan_position position);

#endif
