/* Reads CSV or another format from files, gzip and zstd archives, pipes and standard input.
 * Regular files may be in any order, and nothing in them is late, unless a lateness is stated. A
 * bad line goes to `malformed`, and the counter "read" takes in every record: read = emitted +
 * malformed. See docs/files.md. */
#ifndef SLEET_FILE_SPOUT_H
#define SLEET_FILE_SPOUT_H

#include <sleet/record.h>

SLEET_BEGIN_API

typedef enum sleet_header {
    SLEET_HEADER_FIND = 0, /* the first line that has the wanted columns' names */
    SLEET_HEADER_NONE,     /* the columns are called 1, 2, 3 and so on */
} sleet_header;

typedef struct sleet_file_spout_config {
    /* A file, a glob, a pipe, or "-" for standard input. In a glob, {name} gives that column. */
    const char *path;
    const sleet_format *format; /* CSV; &sleet_json_format reads JSON Lines */

    /* `fields`, `time` and the other members in <sleet/record.h>. For CSV files that exist when the
     * job is planned `fields` may be left out: the first file's header then gives them. */
    SLEET_RECORD_RULES;

    /* Stating one asks for a single pass, in which a record is late if it lies further behind its
     * file's newest. SLEET_NO_TIME states zero, and SLEET_FOREVER holds the watermark still. */
    sleet_duration lateness;

    bool descending; /* event time runs from the newest to the oldest */
    bool follow;     /* wait for more lines and new files, and follow logs through rotation */

    char delimiter;          /* whichever of comma, semicolon, tab and | the header has */
    const char *encoding;    /* a name that iconv knows, such as "windows-1252": UTF-8 */
    size_t record_bytes_max; /* a longer record is malformed: 1 MiB, and at most 8 MiB */

    /* The memory that a task's disorder may take, in the bolts or in a sort: 32 MiB. Past it,
     * sorted runs go to the state folder, or without one to $TMPDIR. */
    size_t sort_bytes_max;

    sleet_header header;
} sleet_file_spout_config;

extern const sleet_operator sleet_file_spout_operator;
#define SLEET_FILE_SPOUT(...) \
    SLEET_USE(sleet_file_spout_operator, sleet_file_spout_config, __VA_ARGS__)

SLEET_END_API
#endif
