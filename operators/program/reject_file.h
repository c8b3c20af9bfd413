/* Reads back the JSON Lines that a file sink made of a side stream. */
#ifndef PROGRAM_REJECT_FILE_H
#define PROGRAM_REJECT_FILE_H

#include <sleet/operator.h>

typedef struct kept_reject {
    uint64_t file_line;
    const char *component; /* the one that set it aside */
    const char *stream;    /* of a tuple, which `reject.source` emitted */
    const char *types;     /* a tuple's letter for each field, or "" */
    sleet_reject reject;   /* a tuple's values are still JSON, in `text` */
} kept_reject;

typedef struct reject_file {
    const char *path;
    kept_reject *items;
    size_t count;
} reject_file;

/* All memory is the arena's. SLEET_ERR_INVALID names the first line that is no reject. A last line
 * without its end is left out if it does not parse: a job may be writing it. */
sleet_status reject_file_read(const char *path, sleet_arena *arena, reject_file *out,
                              sleet_error *err);

/* Gives a value for each of the schema's fields, by name; one that the reject lacks is null.
 * Returns NULL, or why it is no tuple of that stream. */
const char *kept_reject_values(const kept_reject *kept, const sleet_schema *schema,
                               sleet_arena *arena, sleet_value *values);

#endif
