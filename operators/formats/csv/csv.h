/* The CSV scanner: cuts the records at the front of some bytes into cells. A line ends with LF,
 * CRLF or CR. Blanks around a cell are dropped, unless they are inside its quotes. A space as the
 * delimiter stands for any run of blanks. */
#ifndef FORMAT_CSV_H
#define FORMAT_CSV_H

#include <sleet/batch.h>

enum {
    CSV_CELLS_MAX = SLEET_FIELDS_MAX,
    CSV_CELLS_ROOM = CSV_CELLS_MAX + 32, /* the scanner finds that many at a time */
    CSV_PADDING = 64,

    /* No row is begun past any of these, so that the rows' cells and text stay in the cache. */
    CSV_ROWS_MAX = SLEET_BATCH_ROWS,
    CSV_ROWS_CELLS = 4096,
    CSV_ROWS_BYTES = 32 << 10,
};

/* Bytes to scan. CSV_PADDING more can be read after them, of which the first is a line feed. */
typedef struct csv_text {
    sleet_str bytes;
    bool last; /* no more will come, so the last line needs no end */
    bool cut; /* the input did not end of itself, so a last line with no end may be a part of one */
} csv_text;

typedef enum csv_result {
    CSV_RECORD,
    CSV_PARTIAL,   /* it takes more bytes to tell */
    CSV_TOO_LONG,  /* the first line alone is past the limit */
    CSV_BAD_QUOTE, /* a quote is not closed within the limits, or text follows the closing one */
    CSV_TOO_WIDE,  /* more than CSV_CELLS_MAX cells */
} csv_result;

/* Of one record. */
typedef struct csv_limits {
    size_t bytes_max, lines_max;
} csv_limits;

static inline bool csv_can_delimit(char c) {
    return (signed char)c > 0 && c != '"' && c != '\n' && c != '\r';
}

/* One record at a time, for headers and for what is wrong with a line */

typedef struct csv_scanner {
    csv_limits limits;
    char *unquoted; /* room for `bytes_max` bytes */

    /* The record that was last found. Its cells are lent until the next scan. */
    size_t text_size, size; /* without and with its line end */
    size_t lines;
    size_t count;
    sleet_str cells[CSV_CELLS_ROOM];
} csv_scanner;

/* No result but CSV_PARTIAL depends on how many bytes have arrived. */
csv_result csv_scan(csv_scanner *scanner, const csv_text *text, char delimiter);

/* Finds only the end of the first line, whatever its quotes, and leaves the cells alone. */
csv_result csv_scan_line(csv_scanner *scanner, const csv_text *text);

/* How many bytes come before the first line end; all of them if there is none. */
size_t csv_line_size(sleet_str bytes);

/* The number of line ends. One more byte can be read. */
size_t csv_count_lines(sleet_str bytes);

/* The number of cells up to the last that is not empty. */
size_t csv_filled(const sleet_str *cells, size_t count);

/* Many rows at a time */

typedef struct csv_header csv_header;

/* What a file's header has settled. */
typedef struct csv_layout {
    char delimiter;
    size_t width;             /* the header's cells; 0 until it is found */
    size_t named;             /* the cells that a row must have */
    uint16_t *cells;          /* where each wanted column stands */
    const csv_header *header; /* NULL if the layout is from a checkpoint that did not keep it */

    bool takes_all;  /* the cells past `named` are wanted too, if they are there */
    bool open_ended; /* a row may have any cells past the width */
    bool ragged;     /* rows are often short, so a short last line was not cut off */
} csv_layout;

/* Whether a record has the cells that a row must have, and only empty ones past the width. A short
 * one that spans lines is more likely a stray quote that has swallowed other rows. */
static inline bool csv_fits(const csv_layout *layout, const sleet_str *cells, size_t count,
                            size_t lines) {
    if (count < layout->width) return count >= layout->named && lines == 1;
    return count == layout->width || layout->open_ended ||
           csv_filled(cells, count) <= layout->width;
}

static inline bool csv_is_line_end(char c) {
    return c == '\n' || c == '\r';
}

/* For a record with no line end: whether it may lack a part of its last wanted cell. */
static inline bool csv_may_be_cut(const csv_layout *layout, const csv_text *text, size_t count) {
    const bool ends_in_wanted = count == layout->named || layout->takes_all;
    return text->cut || (ends_in_wanted && count < layout->width && !layout->ragged);
}

typedef struct csv_rows {
    csv_limits limits;
    char *unquoted; /* room for `bytes_max`, CSV_ROWS_BYTES and CSV_PADDING together */

    /* The rows that were last found. Each begins `width` cells after the one before, and
     * CSV_PADDING bytes can be read after any of its cells. */
    size_t count;
    size_t records;     /* the rows, and the empty records that were passed over */
    size_t size, lines; /* of all those records */
    bool ascii;         /* no cell holds anything else, or a NUL */
    const char *starts[CSV_ROWS_MAX];
    sleet_str cells[CSV_ROWS_CELLS + CSV_CELLS_ROOM];
} csv_rows;

/* Scans at most `records_max` records that begin in the first `bytes_max` bytes. It stops before
 * one that is faulty, partial or cut, or does not fit the layout. csv_scan then tells which. */
void csv_scan_rows(csv_rows *rows, const csv_text *text, const csv_layout *layout,
                   size_t records_max, size_t bytes_max);

#endif
