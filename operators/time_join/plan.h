/* A TimeJoin's config, checked against its inputs, with defaults filled in and names as indices. */
#ifndef JOIN_PLAN_H
#define JOIN_PLAN_H

#include <sleet/time_join.h>

/* An input is split into one series for each name of its metric. A plain input is one series. */
typedef struct join_input {
    const char *name;
    uint64_t id;                     /* a hash of that, for checkpoints */
    size_t time_field, metric_field; /* the second is SLEET_NO_FIELD in a plain input */
    const size_t *value_fields;
    size_t width; /* the number of those */
    size_t first_series, series_count;
    sleet_schema kept; /* what is kept of a tuple: key, time, any metric, and values */
} join_input;

typedef struct join_series {
    size_t first_column, width; /* where its values stand among those of all series */
    const join_input *input;
    sleet_value metric; /* null in a plain input. Its text ends with a NUL. */
} join_series;

typedef struct join_plan {
    sleet_time_join_config config; /* a duration without a limit is SLEET_FOREVER */
    size_t key_count, input_count, series_count, column_count;
    join_input *inputs;
    join_series *series;  /* in the order of their columns */
    size_t leader;        /* the series that a left or an as-of join follows */
    sleet_fields sources; /* for each column: its series, any metric, and its field, in words */
    uint64_t *column_ids; /* hashes of those. A column's name may change when another is added. */
    sleet_fill *fills;    /* one for each column */
    sleet_fields fields;  /* of the rows */
    bool descending;
    bool fills_any, fills_linearly;
    bool keeps_late;
    bool forgets_clocks;    /* a silent key holds nothing else, and no `forget_after` is stated */
    bool states_key_clocks; /* and does not just have them from its inputs */
    sleet_duration horizon; /* a row depends on the readings up to this far past its time */
} join_plan;

/* series.c: checks the inputs and splits them into series. */
sleet_status join_plan_series(sleet_context *ctx, join_plan *plan);

/* Writes the columns' names behind those of the key and the time, which `names` has. */
sleet_status join_name_columns(sleet_context *ctx, const join_plan *plan, const char **names);

/* It lives in the context's arena. */
sleet_status join_plan_make(sleet_context *ctx, join_plan *plan);

/* The operator's callbacks of these names. */
sleet_status join_declare(sleet_context *ctx);
void join_keep_config(void *config, sleet_arena *arena);

#endif
