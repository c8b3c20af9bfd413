/* The operator that both database sinks are. Each brings its driver, and may add checks. */
#ifndef SQL_SINK_H
#define SQL_SINK_H

#include "../holds.h"
#include "writer.h"

/* A batch that is being filled or written, in the form of rows.h. */
typedef struct sink_batch {
    sleet_buffer rows;
    size_t count;
} sink_batch;

/* A row's hash in two parts: of the fields that were added to its stream, and of the others. */
typedef struct row_hashes {
    uint64_t added, others;
} row_hashes;

typedef struct database_sink {
    sleet_database_sink_config config; /* with the defaults filled in */
    sleet_mode mode;
    const sleet_schema *schema;
    sink_target target;
    sleet_value *row;      /* scratch */
    row_hashes *last_rows; /* from each of the input's tasks, if the target has added fields */

    const sink_driver *driver;
    sink_writer *writer;
    bool busy;
    sink_command command; /* the last that the writer was given */

    sink_batch filling, writing;
    batch_holds holds;
    sleet_time due;   /* when `filling` is written even if it is not full */
    bool has_written; /* or is about to: there will be a table */
    bool owes_table;  /* the input has ended without a row */

    /* Rows gather in the open spool. A checkpoint seals it, and once that is complete it is
     * committed. Only then may the next spool be tried and sealed. */
    spool open, sealed;
    const row_shape *sealed_shape; /* the target's, or after a restart `restored_shape` */
    row_shape restored_shape;
    uint64_t tried;     /* the size that the open spool had at its last try */
    uint64_t sealed_at; /* the checkpoint */
    enum { SPOOL_COMMITTED, SPOOL_SEALED, SPOOL_DUE } progress;

    /* The checkpoint at which the sink joined its job, or 0. One that starts empty under an old
     * name numbers its spools from 1 again, so the database counts them apart. */
    uint64_t generation;
    bool is_restored;

    /* The database that the sink writes to, and the one that counts the sealed spool. They differ
     * from a restart with another address until the new database has taken over the count. */
    const char *database, *sealed_for;
    uint64_t sealed_fingerprint;

    uint64_t *retries, *failed_cells;
    double *down, *unwritten;
} database_sink;

void sink_keep_config(void *config, sleet_arena *arena);
sleet_status sink_declare(sleet_context *ctx);

/* Each takes words for the sink's database that hold no password, or NULL if memory is out. */
sleet_status sink_declare_place(sleet_context *ctx, const char *database);
sleet_status sink_open(sleet_context *ctx, const sink_driver *driver, const char *database);

sleet_status sink_start(sleet_context *ctx);
void sink_close(sleet_context *ctx);
sleet_status sink_save(sleet_context *ctx);

/* saved.c */
sleet_status saved_write_sink(sleet_context *ctx, const database_sink *self);
sleet_status sink_restore(sleet_context *ctx, uint32_t key_group, sleet_values record);

sleet_status sink_process(sleet_context *ctx, const sleet_tuple *in, size_t count);
sleet_status sink_advance(sleet_context *ctx);
sleet_status sink_end(sleet_context *ctx);
sleet_status sink_flush(sleet_context *ctx);
sleet_status sink_commit(sleet_context *ctx, uint64_t checkpoint);

#define SINK_OPERATOR(operator_name, declare_function, open_function) \
    { \
        .name = (operator_name), .config_size = sizeof(sleet_database_sink_config), \
        .keep_config = sink_keep_config, .declare = (declare_function), \
        .state_size = sizeof(database_sink), .open = (open_function), .start = sink_start, \
        .close = sink_close, .process_batch = sink_process, .end = sink_end, .flush = sink_flush, \
        .timer = sink_advance, .wake = sink_advance, .save = sink_save, .restore = sink_restore, \
        .commit = sink_commit, \
    }

#endif
