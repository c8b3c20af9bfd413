/* The file sink: a bolt that writes its inputs as CSV, JSON Lines or InfluxDB's line protocol.
 *
 * A job over finished input writes its file anew. A live job or a replay appends to it, and refuses
 * one with other columns. A file is exactly once under checkpoints. Standard output, a pipe or a
 * device cannot be taken back, so there it is at least once. Several inputs may feed one sink if
 * their fields are equal. */
#ifndef SLEET_FILE_SINK_H
#define SLEET_FILE_SINK_H

#include <sleet/operator.h>

SLEET_BEGIN_API

typedef enum sleet_write_format {
    SLEET_WRITE_BY_EXTENSION = 0, /* JSON Lines for .jsonl, .ndjson and .json; else CSV */
    SLEET_WRITE_CSV,
    SLEET_WRITE_JSON_LINES,
    SLEET_WRITE_INFLUX,
} sleet_write_format;

typedef struct sleet_file_sink_config {
    const char *path; /* "-" is standard output */
    sleet_write_format format;

    /* Writes times as numbers of this unit, with as many decimals as it takes to be exact. By
     * default they are ISO 8601 in UTC. */
    sleet_time_unit time_unit;

    /* CSV only. */
    char delimiter; /* ',', ';', '|' or a tab: a tab for .tsv, and else a comma */
    bool raw;       /* put no apostrophe before text that a spreadsheet would run as a formula */

    /* The line protocol only, whose times are always nanoseconds; see <sleet/line_protocol.h>. */
    const char *measurement;
    const sleet_fields *tags;

    /* A file that has reached this size is renamed PATH.1, in place of any older one, and begun
     * anew. Around that moment a crash may write rows twice. 0 sets no limit. */
    uint64_t bytes_max;

    /* Where the path has strftime fields: a period's file is removed this long after the period's
     * end. By default all are kept. */
    sleet_duration keep;
} sleet_file_sink_config;

extern const sleet_operator sleet_file_sink_operator;
#define SLEET_FILE_SINK(...) \
    SLEET_USE(sleet_file_sink_operator, sleet_file_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
