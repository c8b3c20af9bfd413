/* Where a sink's rows go, and what its config and its input say about them. */
#ifndef SQL_TARGET_H
#define SQL_TARGET_H

#include "sql.h"

typedef struct field_rules {
    sleet_column_type type;
    bool in_key;   /* it identifies a row: a field of the key, or the event time */
    bool is_time;  /* the event time */
    bool is_added; /* see `added` in sleet_schema */
} field_rules;

/* What rows are like. It may differ from one run of a job to the next. */
typedef struct row_shape {
    const sleet_fields *fields;
    const field_rules *rules; /* one for each field */
    bool has_key, key_is_stated, has_added;
} row_shape;

typedef struct sink_target {
    const sleet_context *task; /* for the log */
    const char *address;       /* a path or a URL */
    const char *table;
    row_shape shape;
    size_t split_field; /* its text goes in a last column that the input lacks; or SLEET_NO_FIELD */
    sleet_on_conflict on_conflict;
    bool times_are_numbers;

    sleet_deadline deadline; /* for the call that is under way */
    sleet_error err;
} sink_target;

/* Checks `key` and `types` against the sink's input. `config` has its defaults filled in. */
sleet_status target_plan(sleet_context *ctx, const sleet_database_sink_config *config,
                         sink_target *out);

#endif
