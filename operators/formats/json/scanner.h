/* The JSON scanner. It is strict about structure and lenient about single values, since firmware
 * prints its JSON by hand: any bare word, such as nan, +3 or 00.0, is left for the reader to take
 * as it would a cell, and a string with a wrong escape spoils only its own member. */
#ifndef FORMAT_JSON_SCANNER_H
#define FORMAT_JSON_SCANNER_H

#include "operators/formats/tape.h"

#include <sleet/buffer.h>
#include <sleet/status.h>

enum { JSON_PADDING = 16 };

/* JSON_PADDING bytes can be read from `end` on, of which the first is a line feed. */
typedef struct json_scanner {
    tape *tape;
    const char *at, *end;
    bool crossed_line; /* there was a line end among the blanks */
    const char *cause; /* after SLEET_ERR_MALFORMED */
} json_scanner;

/* Adds the value at `at` to the tape, and moves past it. SLEET_AGAIN if it runs into the end. After
 * any failure `at` is where the scanner stopped. */
sleet_status json_scan_value(json_scanner *s);

/* Copies the bytes into `padded`, and puts all their values on the tape. Objects and arrays may
 * follow one another, but a plain value must stand alone. */
sleet_status json_scan_text(tape *t, sleet_str bytes, sleet_buffer *padded, sleet_error *err);

static inline bool json_is_space(char c) {
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

static inline bool json_opens(char c) {
    return c == '{' || c == '[';
}

#endif
