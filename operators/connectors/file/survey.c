#include "survey.h"

#include <sleet/batch.h>

enum {
    WAITING_ROW_BYTES = 48, /* about what Dedup and TimeJoin together hold for a reading */
    BLOCK_ROWS_MAX = 4096,
    FEW_BLOCKS = 4,
};

static const survey_block empty_block = {.least = SLEET_TIME_MAX, .greatest = SLEET_TIME_MIN};

void survey_init(survey *s, size_t memory_bytes) {
    const size_t waiting_rows = memory_bytes / WAITING_ROW_BYTES;
    const size_t block_rows =
        waiting_rows / FEW_BLOCKS < BLOCK_ROWS_MAX ? SLEET_BATCH_ROWS : BLOCK_ROWS_MAX;
    *s = (survey){.open = empty_block,
                  .block_rows = block_rows,
                  .peaks_max = waiting_rows / block_rows + 1,
                  .greatest_least = SLEET_TIME_MIN};
}

void survey_release(survey *s) {
    sleet_buffer_release(&s->blocks);
    sleet_buffer_release(&s->peaks);
}

static survey_block *blocks_of(const survey *s, size_t *count) {
    *count = s->blocks.size / sizeof(survey_block);
    return (survey_block *)s->blocks.data;
}

/* An earlier block waits for this one if it has a greater time than this one's least. */
static bool keeps_too_many_waiting(const survey *s, const survey_block *block) {
    const sleet_time *peaks = (const sleet_time *)s->peaks.data;
    return s->peaks.size / sizeof *peaks == s->peaks_max && block->least < peaks[s->peaks_max - 1];
}

static sleet_status note_peak(survey *s, sleet_time peak) {
    SLEET_TRY(sleet_buffer_reserve(&s->peaks, sizeof peak));
    sleet_time *peaks = (sleet_time *)s->peaks.data;
    size_t at = s->peaks.size / sizeof peak;
    if (at < s->peaks_max) s->peaks.size += sizeof peak;
    for (; at > 0 && peaks[at - 1] < peak; at--) peaks[at] = peaks[at - 1];
    peaks[at] = peak;
    return SLEET_OK;
}

/* Bolts put each reading in its place as it comes, which suits stragglers. It takes quadratic time
 * where whole blocks are in the wrong order, so those are sorted even if they would fit. */
static sleet_status close_block(survey *s, survey_place end) {
    survey_block *block = &s->open;
    block->end = end;
    s->needs_sort |= keeps_too_many_waiting(s, block) ||
                     (s->open_rows >= s->block_rows && block->greatest < s->greatest_least);
    if (block->least > s->greatest_least) s->greatest_least = block->least;
    SLEET_TRY(note_peak(s, block->greatest));
    SLEET_TRY(sleet_buffer_append(&s->blocks, block, sizeof *block));
    *block = empty_block;
    s->open_rows = 0;
    return SLEET_OK;
}

sleet_status survey_reach(survey *s, survey_place place) {
    return s->open_rows >= s->block_rows ? close_block(s, place) : SLEET_OK;
}

sleet_status survey_finish(survey *s, survey_place end) {
    if (s->open_rows) SLEET_TRY(close_block(s, end));
    size_t count;
    survey_block *blocks = blocks_of(s, &count);
    for (size_t i = count; i-- > 1;)
        if (blocks[i].least < blocks[i - 1].least) blocks[i - 1].least = blocks[i].least;

    /* A shuffled input is as slow to put in order. Its beginning waits until its end. */
    s->needs_sort |= count > FEW_BLOCKS && blocks[count - 2].least < blocks[0].greatest;
    return SLEET_OK;
}

static bool is_before(survey_place a, survey_place b) {
    return a.file != b.file ? a.file < b.file : a.offset < b.offset;
}

/* Rows that were appended since the first pass stay under the watermark of the last block. */
sleet_time survey_watermark(survey *s, survey_place place) {
    size_t count;
    const survey_block *blocks = blocks_of(s, &count);
    while (s->current + 1 < count && !is_before(place, blocks[s->current].end)) s->current++;
    return count ? blocks[s->current].least : SLEET_TIME_MIN;
}
