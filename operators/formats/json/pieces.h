/* Cuts JSON text that arrives block by block into pieces: values, and the brackets of the arrays
 * that hold them. A value may span lines. Where one is broken, its end is found by its brackets and
 * its indentation, so that it costs no other. No result but PIECE_PARTIAL depends on how many bytes
 * have arrived. */
#ifndef FORMAT_JSON_PIECES_H
#define FORMAT_JSON_PIECES_H

#include "operators/formats/csv/csv.h"
#include "scanner.h"

typedef enum piece_kind {
    PIECE_PARTIAL, /* it takes more bytes to tell */
    PIECE_BLANK,
    PIECE_VALUE,
    PIECE_BROKEN, /* or a line that is no object or array */
    PIECE_LONG,   /* only the beginning of something that is past the limit */
    PIECE_OPEN,   /* the bracket before a list of records that are to be taken one by one */
    PIECE_CLOSE,
} piece_kind;

typedef struct piece {
    piece_kind kind;
    sleet_str text; /* without the blanks and commas around it */
    size_t size;    /* from the front of the bytes to the next piece */
    size_t lines;   /* the line ends among those */
    bool spans_lines;
} piece;

typedef struct piece_rules {
    size_t bytes_max;
    bool in_array;
    bool opens_lists;
} piece_rules;

/* Finds the first piece. The tape is left with as much of it as could be parsed. */
sleet_status piece_find(tape *t, const csv_text *text, piece_rules rules, piece *out);

/* Counts brackets through text of any length, without parsing it. */
typedef struct bracket_count {
    uint8_t depth;
    uint8_t in_string, is_escaped;
} bracket_count;

/* Returns how many of the bytes it takes to close all `depth` brackets, or all of them. */
size_t brackets_pass(bracket_count *count, sleet_str bytes);

#endif
