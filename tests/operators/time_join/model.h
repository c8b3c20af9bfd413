/* TimeJoin's rules, written as plainly as possible over all readings at once. */
#ifndef TESTS_JOIN_MODEL_H
#define TESTS_JOIN_MODEL_H

#include <sleet/time_join.h>

enum {
    MODEL_INPUTS = 3,
    MODEL_WIDTH = 3,
    MODEL_COLUMNS = MODEL_INPUTS * MODEL_WIDTH,
    MODEL_READINGS = 400,
};

/* Times are mirrored. */
typedef struct model_reading {
    size_t input, key;
    sleet_time time;
    sleet_value values[MODEL_WIDTH];
    sleet_time source_watermark; /* when it was sent */
    const char *fate;            /* the counter that it ends in */
} model_reading;

typedef struct model_row {
    size_t key;
    sleet_time time;
    sleet_value real[MODEL_COLUMNS], filled[MODEL_COLUMNS];
} model_row;

typedef struct model {
    size_t input_count, key_count, width; /* each input has `width` columns */
    sleet_time_join_config join;          /* with a fill for each column, in order, or as-of none */
    model_reading readings[MODEL_READINGS];
    size_t reading_count;
    model_row rows[MODEL_READINGS]; /* by key, then time */
    model_row late_rows[MODEL_READINGS];
    size_t row_count, late_row_count;
} model;

/* Works out the rows and the fates. */
void model_run(model *world);

#endif
