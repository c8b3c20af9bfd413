/* A batch of rows as it waits in memory or in the spool: each row is a byte that says whether the
 * database has refused it, and then its values as msgpack. */
#ifndef DATABASE_ROWS_H
#define DATABASE_ROWS_H

#include "driver.h"

/* On failure the batch stays as it was. */
sleet_status rows_append(sleet_buffer *batch, sleet_values row);

/* The rows of a batch that are not refused. They borrow from it. All zeros is empty. */
typedef struct unpacked_rows {
    sleet_buffer cells, marks;
    size_t width, count;
} unpacked_rows;

sleet_status rows_unpack(sleet_buffer *batch, size_t width, unpacked_rows *out);
sink_rows rows_slice(const unpacked_rows *rows, size_t first, size_t count);

/* Marks the row in the batch itself, so that no later unpacking has it. */
void rows_refuse(const unpacked_rows *rows, size_t index);

void rows_release(unpacked_rows *rows);

#endif
