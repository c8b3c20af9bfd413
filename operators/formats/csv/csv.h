/* The CSV scanner: cuts the record at the front of some bytes into cells. A line ends with LF, CRLF
 * or CR. Blanks around a cell are dropped, unless they are inside its quotes. */
#ifndef FORMAT_CSV_H
#define FORMAT_CSV_H

#include <sleet/fields.h>

enum { CSV_CELLS_MAX = SLEET_FIELDS_MAX, CSV_PADDING = 64 };

/* Bytes to scan. CSV_PADDING more can be read after them, of which the first is a line feed. */
typedef struct csv_text {
    sleet_str bytes;
    bool last; /* no more will come, so the last line needs no end */
} csv_text;

typedef enum csv_result {
    CSV_RECORD,
    CSV_PARTIAL,   /* it takes more bytes to tell */
    CSV_TOO_LONG,  /* the first line alone is past the limit */
    CSV_BAD_QUOTE, /* a quote is not closed within the limits, or text follows the closing one */
    CSV_TOO_WIDE,  /* more than CSV_CELLS_MAX cells */
} csv_result;

typedef struct csv_scanner {
    size_t bytes_max, lines_max; /* of one record */
    char *unquoted;              /* room for `bytes_max` bytes */

    /* The record that was last found. Its cells are lent until the next scan. */
    size_t text_size, size; /* without and with its line end */
    size_t lines;
    bool ascii; /* it is known to hold nothing else */
    size_t count;
    sleet_str cells[CSV_CELLS_MAX];
} csv_scanner;

static inline bool csv_can_delimit(char c) {
    return (signed char)c > 0 && c != '"' && c != '\n' && c != '\r';
}

/* No result but CSV_PARTIAL depends on how many bytes have arrived. */
csv_result csv_scan(csv_scanner *scanner, const csv_text *text, char delimiter);

/* The same a byte at a time, which is how records with quotes are read. */
csv_result csv_scan_bytewise(csv_scanner *scanner, const csv_text *text, char delimiter);

/* Finds only the end of the first line, whatever its quotes, and leaves the cells alone. */
csv_result csv_scan_line(csv_scanner *scanner, const csv_text *text);

/* How many bytes come before the first line end; all of them if there is none. */
size_t csv_line_size(sleet_str bytes);

/* The number of cells up to the last that is not empty. */
size_t csv_filled(const csv_scanner *scanner);

#endif
