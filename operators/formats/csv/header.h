/* A CSV file's header is the first line that has all the wanted columns. That passes over titles
 * and settles the delimiter too. */
#ifndef FORMAT_HEADER_H
#define FORMAT_HEADER_H

#include "csv.h"

#include <sleet/arena.h>

typedef struct header_search {
    const sleet_fields *columns;
    char delimiter;   /* 0 tries the usual ones */
    size_t names_min; /* a line with fewer names is a title */

    /* Why the line that came closest is no header. */
    size_t closest;
    sleet_error miss;
} header_search;

typedef enum header_result { HEADER_FOUND, HEADER_ELSEWHERE, HEADER_PARTIAL } header_result;

/* Looks at the first record of `text`. If that is the header, it is left in the scanner. */
header_result header_match(header_search *search, csv_scanner *scanner, const csv_text *text,
                           csv_layout *out);

/* The names in the header that the scanner holds. Those among `search->columns` are spelled as they
 * are there. NULL if memory is out. */
const sleet_fields *header_names(const header_search *search, const csv_scanner *scanner,
                                 sleet_arena *arena);

#endif
