/* Converts a table of text cells into a batch, a column at a time, for any format that can cut many
 * records into cells at once.
 *
 * A cell's meaning may depend on the cells before it, through the source's dialect. So the columns
 * are converted on the assumption that the dialect stays as it is, and a row is put in doubt if one
 * of its cells is faulty or would change the dialect, or if its time is in a repeated hour. Those
 * few rows, and any for which the assumption has turned out wrong, then go through reader_convert
 * in order. The result is what reader_convert would give for every row.
 *
 * Under the rules' `values` a row makes any number of tuples, so all rows are taken one by one. */
#ifndef FORMAT_COLUMNS_H
#define FORMAT_COLUMNS_H

#include "cell.h"
#include "reader.h"

#include <sleet/batch.h>

enum { TABLE_PADDING = 32 }; /* the bytes that can be read after any cell */

typedef struct cell_table {
    const sleet_str *cells;
    size_t rows;            /* at most the capacity of the converter's batch */
    size_t width;           /* the cells from one row to the next */
    const uint16_t *places; /* the cell in each row of each of the reader's columns */
    size_t bytes;           /* no column has more in all */
    bool ascii;             /* no cell holds anything else, or a NUL */

    /* The cells of each row that the rules' `values` stand for. */
    size_t value_count;
    const uint16_t *value_places;
    const sleet_str *value_names;
} cell_table;

typedef struct column_converter {
    sleet_record_reader *reader;
    cell_table table;
    sleet_batch batch;   /* its count is that of the rows that have been checked */
    unsigned assumed;    /* the dialect's `shown` when the columns were converted */
    quick_numbers quick; /* under that dialect */
    bool on_track;       /* the dialect is now what the next row was converted with */
    size_t faults;
    size_t spread_rows;  /* under `values`, the rows that have been taken */
    bool is_partly_read; /* the last malformed row has made tuples of its other values */
    bool doubtful[SLEET_BATCH_ROWS]; /* for a row that has been checked: it is malformed */
} column_converter;

/* Release the converter whether or not this succeeds. */
sleet_status columns_open(column_converter *c, sleet_record_reader *reader);
void columns_release(column_converter *c);

/* Begins on a table, which is borrowed until columns_emit. */
sleet_status columns_convert(column_converter *c, cell_table table);

/* Checks rows up to the next that is malformed, which is left out of the batch and is the caller's
 * to set aside. `*fault` is NULL if no such row is left. */
sleet_status columns_find_fault(column_converter *c, size_t *row, const char **fault);

/* Emits the good rows among those that have been checked, and forgets the rest. */
sleet_status columns_emit(column_converter *c);

#endif
