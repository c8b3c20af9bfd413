#include "prescan.h"

#include <sleet/batch.h>

enum {
    WAITING_ROW_BYTES = 48, /* about what Dedup and TimeJoin together hold for a reading */
    BLOCK_ROWS_MAX = 4096,
    FEW_BLOCKS = 4,
};

static const prescan_block empty_block = {.least = SLEET_TIME_MAX, .greatest = SLEET_TIME_MIN};

void prescan_init(prescan *scan, size_t memory_bytes) {
    const size_t waiting_rows = memory_bytes / WAITING_ROW_BYTES;
    const size_t block_rows =
        waiting_rows / FEW_BLOCKS < BLOCK_ROWS_MAX ? SLEET_BATCH_ROWS : BLOCK_ROWS_MAX;
    *scan = (prescan){.open = empty_block,
                      .block_rows = block_rows,
                      .waiting_blocks_max = waiting_rows / block_rows + 1,
                      .greatest_least = SLEET_TIME_MIN};
}

void prescan_release(prescan *scan) {
    sleet_buffer_release(&scan->blocks);
    sleet_buffer_release(&scan->maxima);
}

static prescan_block *blocks_of(const prescan *scan, size_t *count) {
    *count = scan->blocks.size / sizeof(prescan_block);
    return (prescan_block *)scan->blocks.data;
}

/* Whether too many blocks would wait in the bolts. An earlier block waits for this one if it has a
 * greater time than this one's least. */
static bool keeps_too_many_waiting(const prescan *scan, const prescan_block *block) {
    const sleet_time *maxima = (const sleet_time *)scan->maxima.data;
    return scan->maxima.size / sizeof *maxima == scan->waiting_blocks_max &&
           block->least < maxima[scan->waiting_blocks_max - 1];
}

static sleet_status note_maximum(prescan *scan, sleet_time maximum) {
    SLEET_TRY(sleet_buffer_reserve(&scan->maxima, sizeof maximum));
    sleet_time *maxima = (sleet_time *)scan->maxima.data;
    size_t at = scan->maxima.size / sizeof maximum;
    if (at < scan->waiting_blocks_max) scan->maxima.size += sizeof maximum;
    for (; at > 0 && maxima[at - 1] < maximum; at--) maxima[at] = maxima[at - 1];
    maxima[at] = maximum;
    return SLEET_OK;
}

/* Bolts put each reading in its place as it comes, which suits stragglers. It takes quadratic time
 * where whole blocks are in the wrong order, so those are sorted even if they would fit. */
static sleet_status close_block(prescan *scan, prescan_position end) {
    prescan_block *block = &scan->open;
    block->end = end;
    scan->needs_sort |=
        keeps_too_many_waiting(scan, block) ||
        (scan->open_rows >= scan->block_rows && block->greatest < scan->greatest_least);
    if (block->least > scan->greatest_least) scan->greatest_least = block->least;
    SLEET_TRY(note_maximum(scan, block->greatest));
    SLEET_TRY(sleet_buffer_append(&scan->blocks, block, sizeof *block));
    *block = empty_block;
    scan->open_rows = 0;
    return SLEET_OK;
}

sleet_status prescan_reach(prescan *scan, prescan_position position) {
    return scan->open_rows >= scan->block_rows ? close_block(scan, position) : SLEET_OK;
}

sleet_status prescan_finish(prescan *scan, prescan_position end) {
    if (scan->open_rows) SLEET_TRY(close_block(scan, end));
    size_t count;
    prescan_block *blocks = blocks_of(scan, &count);
    for (size_t i = count; i-- > 1;)
        if (blocks[i].least < blocks[i - 1].least) blocks[i - 1].least = blocks[i].least;

    /* A shuffled input is also sorted. It shows by a first block that waits almost to the end. */
    scan->needs_sort |= count > FEW_BLOCKS && blocks[count - 2].least < blocks[0].greatest;
    return SLEET_OK;
}

static bool is_before(prescan_position a, prescan_position b) {
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

/* Rows that were appended since the first pass stay under the watermark of the last block. */
sleet_time prescan_watermark(prescan *scan, prescan_position position) {
    size_t count;
    const prescan_block *blocks = blocks_of(scan, &count);
    while (scan->current + 1 < count && !is_before(position, blocks[scan->current].end))
        scan->current++;
    return count ? blocks[scan->current].least : SLEET_TIME_MIN;
}
