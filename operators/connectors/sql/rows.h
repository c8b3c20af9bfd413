/* A batch of rows as it waits in memory or in the spool: each row is a byte that marks what is
 * known of it, and then its values as msgpack. */
#ifndef SQL_ROWS_H
#define SQL_ROWS_H

#include <sleet/buffer.h>
#include <sleet/value.h>

/* A row is `distinct` if it has the key and time of the row before, yet is no version of that one.
 * On failure the batch stays as it was. */
sleet_status rows_append(sleet_buffer *batch, sleet_values row, bool distinct);

typedef struct row_notes {
    char *mark;       /* in the batch */
    uint32_t version; /* how many earlier rows of the batch have its key in the table */
    bool is_distinct; /* merging it would lose it, or an earlier row */
    bool was_partial; /* an earlier try has set aside those of its cells that do not fit */
} row_notes;

/* One after another, each with a value for every field. */
typedef struct sink_rows {
    sleet_value *cells;
    row_notes *notes;
    size_t width, count;
} sink_rows;

static inline sleet_value *rows_at(sink_rows rows, size_t index) {
    return rows.cells + index * rows.width;
}

static inline sink_rows rows_slice(sink_rows rows, size_t first, size_t count) {
    return (sink_rows){rows_at(rows, first), rows.notes + first, rows.width, count};
}

/* The memory of unpacked rows. All zeros is empty. */
typedef struct rows_storage {
    sleet_buffer cells, notes;
} rows_storage;

/* Gives the rows of a batch that are not refused. They borrow from it, and from `storage`. */
sleet_status rows_unpack(sleet_buffer *batch, size_t width, rows_storage *storage, sink_rows *out);

/* Reads a row again as it was appended, whatever has become of its cells. */
sleet_status rows_reread(const sleet_buffer *batch, const row_notes *row, size_t width,
                         sleet_value *out);

/* These mark the row in the batch itself, for later unpackings. */
void rows_mark_refused(const row_notes *row);
void rows_mark_partial(const row_notes *row);

void rows_release(rows_storage *storage);

#endif
