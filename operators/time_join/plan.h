/* A TimeJoin's config, checked against its inputs, with defaults filled in and names as indices. */
#ifndef JOIN_PLAN_H
#define JOIN_PLAN_H

#include <sleet/time_join.h>

typedef struct join_input {
    size_t time_field;
    const size_t *value_fields;
    size_t first_column, column_count; /* where its values stand among those of all inputs */
    sleet_schema kept;                 /* what is kept of a tuple: key, time and values */
} join_input;

typedef struct join_plan {
    sleet_time_join_config config; /* a duration without a limit is SLEET_FOREVER */
    size_t key_count, input_count, column_count;
    join_input *inputs;
    sleet_fill *fills;   /* one for each column */
    sleet_fields fields; /* of the rows */
    bool descending;
    bool fills_any, fills_linearly;
    bool keeps_late;
    bool states_key_clocks; /* and does not just have them from its inputs */
    sleet_duration horizon; /* a row depends on the readings up to this far past its time */
} join_plan;

/* It lives in the context's arena. */
sleet_status join_plan_make(sleet_context *ctx, join_plan *plan);

/* The operator's callbacks of these names. */
sleet_status join_declare(sleet_context *ctx);
void join_keep_config(void *config, sleet_arena *arena);

#endif
