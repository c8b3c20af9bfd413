/* A CSV file's header is the first line that has all the wanted columns. That passes over titles
 * and settles the delimiter too. */
#ifndef FORMAT_HEADER_H
#define FORMAT_HEADER_H

#include "csv.h"

#include <sleet/arena.h>
#include <sleet/table.h>

/* A header that was found. The search keeps each once, however many files have it. */
struct csv_header {
    sleet_str text;    /* CSV_PADDING bytes can be read after it */
    size_t name_count; /* its cells up to the last that has a name */
    bool is_quoted;    /* it begins with a quote */
    bool is_comment;   /* it begins with a # that stands alone, and was not taken for a column */

    /* The columns that the search's `values` stand for. */
    size_t value_count;
    const uint16_t *value_cells;
    const sleet_str *value_names;
};

/* All zeros, but for the first members, is a new search. */
typedef struct header_search {
    const sleet_fields *columns; /* one with an empty name is not looked for */
    const sleet_value *given;    /* nor is one that has a value here, among the first so many: */
    size_t given_count;
    const sleet_fields *values; /* as in the rules for records */
    char delimiter;             /* 0 tries the usual ones */
    size_t names_min;           /* a line with fewer names is a title */
    bool numbered;              /* there is no header, and a row's cells are called 1, 2, 3 */

    /* Why the line that came closest is no header. */
    size_t closest;
    sleet_error miss;

    sleet_arena arena;
    sleet_table *known; /* of csv_headers, by their text */
    size_t known_bytes;
    const sleet_str *numbers;
} header_search;

void header_search_release(header_search *search);

/* Looks at the first record of `text`. If that is the header, its names are left in the scanner.
 * SLEET_ERR_NOT_FOUND if it is not, and SLEET_AGAIN if it takes more bytes to tell.
 * SLEET_ERR_INVALID has its cause in `miss`. */
sleet_status header_match(header_search *search, csv_scanner *scanner, const csv_text *text,
                          csv_layout *out);

/* Whether the text begins with a line that stands above a table's header and describes the table:
 * an annotation of InfluxDB's, or the first line of Campbell's TOA5. */
bool header_is_announced(sleet_str text);

/* The name of a cell in the header that the scanner holds. */
sleet_str header_name(const csv_scanner *scanner, size_t cell);

/* All of its names. Those among `search->columns` are spelled as they are there. NULL if memory is
 * out. */
const sleet_fields *header_names(const header_search *search, const csv_scanner *scanner,
                                 sleet_arena *arena);

#endif
