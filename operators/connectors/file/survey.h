/* What a first pass over the times of whole files has found. The files count as one, end to end in
 * order of path, which is cut into blocks of rows. The least time in a block and in all after it is
 * an exact watermark for a second pass. Times are mirrored if the input is descending. */
#ifndef FILE_SURVEY_H
#define FILE_SURVEY_H

#include <sleet/buffer.h>
#include <sleet/time.h>
#include <stdbool.h>

typedef struct survey_place {
    size_t file;
    uint64_t offset;
} survey_place;

typedef struct survey_block {
    survey_place end;
    sleet_time least, greatest;
} survey_block;

typedef struct survey {
    sleet_buffer blocks;
    survey_block open; /* the block that is being filled */
    size_t open_rows, block_rows;

    /* The greatest times of as many blocks as may wait downstream, from the greatest down. */
    sleet_buffer peaks;
    size_t peaks_max;
    sleet_time greatest_least;

    bool needs_sort; /* once this is set, the rest of the input cannot change it */
    size_t current;  /* the block that the second pass is in */
} survey;

/* `memory_bytes` is what the rows that wait for a watermark may take in the bolts. */
void survey_init(survey *s, size_t memory_bytes);
void survey_release(survey *s);

static inline void survey_add(survey *s, sleet_time time) {
    if (time < s->open.least) s->open.least = time;
    if (time > s->open.greatest) s->open.greatest = time;
    s->open_rows++;
}

/* All rows before `place` have been added. After survey_finish there are no others. */
sleet_status survey_reach(survey *s, survey_place place);
sleet_status survey_finish(survey *s, survey_place end);

/* The least time from `place` on, which must not lie before the last one asked about. */
sleet_time survey_watermark(survey *s, survey_place place);

#endif
