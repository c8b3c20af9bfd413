/* Reads CSV, or one record a line in another format, from files, pipes and standard input.
 * Each file has its own watermark. A bad line goes to `malformed`, and the counter "read" takes in
 * every record: read = emitted + malformed. See docs/files.md. */
#ifndef SLEET_FILE_SPOUT_H
#define SLEET_FILE_SPOUT_H

#include <sleet/record.h>

SLEET_BEGIN_API

typedef struct sleet_file_spout_config {
    const char *path;           /* a file, a glob, a pipe, or "-" for standard input */
    const sleet_format *format; /* CSV; &sleet_json_format reads JSON Lines */

    /* `fields`, `time` and the other members in <sleet/record.h>. For CSV files that exist when the
     * job is planned `fields` may be left out: the first file's header then gives them. */
    SLEET_RECORD_RULES;

    sleet_duration lateness; /* 0; with SLEET_FOREVER nothing is late */
    bool descending;         /* the input is newest first */
    bool follow;             /* wait at the end of one file for more, and follow its rotation */

    char delimiter;          /* whichever of comma, semicolon, tab and | the header has */
    const char *encoding;    /* a name that iconv knows, such as "windows-1252": UTF-8 */
    size_t record_bytes_max; /* a longer record is malformed: 1 MiB, and at most 8 MiB */
} sleet_file_spout_config;

extern const sleet_operator sleet_file_spout_operator;
#define SLEET_FILE_SPOUT(...) \
    SLEET_USE(sleet_file_spout_operator, sleet_file_spout_config, __VA_ARGS__)

SLEET_END_API
#endif
