/* Puts a batch into the table, within the caller's transaction, and finds the rows and the cells
 * that cannot go in. */
#ifndef SQL_LOADER_H
#define SQL_LOADER_H

#include "driver.h"

#include <sleet/fault.h>

typedef struct load_refusal {
    sleet_values row; /* as it came */
    const row_notes *notes;
    const char *reason;
    bool is_cell; /* only one cell is refused, and the row goes in with a null there */
} load_refusal;

typedef sleet_status refusal_handler(void *owner, const load_refusal *refusal);

/* The owner fills in the first group of members. */
typedef struct sink_loader {
    sink_table table;
    sleet_refusals refusals;
    refusal_handler *refused;
    void *owner;
    sleet_duration timeout; /* for each statement that takes rows */

    const sleet_buffer *batch;
    sink_rows rows;
    rows_storage storage;
    sleet_buffer two_rows;
    sleet_value *original, *trial; /* those rows */
    sleet_error reason;            /* of the last refusal */
    refusal_cause cause;
} sink_loader;

sleet_status loader_load(sink_loader *loader, sleet_buffer *batch);
void loader_release(sink_loader *loader);

#endif
