/* Running a function over the rows of a batch, in place: only the fields that it reads are made
 * into values, and only those that it writes are stored. */
#ifndef BOLTS_ROWS_H
#define BOLTS_ROWS_H

#include "call.h"

/* For `declare`: checks the inputs, and declares the fields that are read. */
sleet_status rows_declare_reads(sleet_context *ctx, const sleet_fields *reads);

/* Declares the default stream: the input's fields, and then those of `writes` that it lacks. */
sleet_status rows_declare_writes(sleet_context *ctx, const sleet_fields *writes);

/* Where a bolt's fields are, in its input and its output. */
typedef struct row_layout {
    const sleet_fields *reads;
    const size_t *read_at;
    size_t *write_at;
    size_t read_count, write_count;
    size_t in_width, out_width;
    size_t time_at; /* or SLEET_NO_FIELD */
} row_layout;

sleet_status row_layout_make(sleet_context *ctx, const sleet_fields *reads,
                             const sleet_fields *writes, row_layout *out);

typedef struct row_runner {
    row_call call;
    row_layout layout;
    sleet_row_function *function;
    bool passes_none; /* the bolt emits tuples of its own instead */
    uint64_t *filtered;
    sleet_value *scratch; /* for one input */

    /* The batch in hand */
    sleet_batch *batch;
    const sleet_origin *origin; /* of the row in hand */
    sleet_column *read_columns, *write_columns;
    const sleet_time *times; /* NULL without event time */
    uint16_t kept[SLEET_BATCH_ROWS_MAX];
    size_t kept_count, failed_count;
} row_runner;

/* `runner` is zeroed but for `function` and `passes_none`. Release its call even if this fails. */
sleet_status runner_open(sleet_context *ctx, row_runner *runner, const sleet_fields *reads,
                         const sleet_fields *writes, const void *config);

/* Takes a batch as wide as the input, and widens it for the output. */
sleet_status runner_begin(row_runner *runner, sleet_batch *batch);

static inline sleet_time runner_time(const row_runner *runner, size_t row) {
    return runner->times ? runner->times[row] : runner->origin->created;
}

/* Calls the function for one row, after those before it. */
sleet_status runner_call(row_runner *runner, size_t row);

/* The same, in a bolt that is searched for a poison record; see sleet_probe_take_over. */
sleet_status runner_probe(row_runner *runner, size_t row);

/* Calls it for every row. `states` has each row's block in `keyed`, or both are NULL. */
sleet_status runner_call_all(row_runner *runner, const sleet_keyed *keyed, void *const *states);

/* Emits the rows that were kept. */
sleet_status runner_finish(row_runner *runner);

#endif
