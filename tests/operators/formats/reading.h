/* Runs a spout in an embedded job, and writes down what it emits. It all lasts until the test ends.
 */
#ifndef TESTS_READING_H
#define TESTS_READING_H

#include "support/check.h"
#include "support/files.h"

#include <sleet/sleet.h>

typedef struct reading {
    sleet_job *job;

    /* A line for each tuple: its values as JSON with a space between, times in seconds, and then
     * "late N" if it is. */
    sleet_buffer rows;
    sleet_buffer rejects; /* a line for each: "LINE: detail: text" */
    const char *fields;   /* of the last tuple */
    const char *source;   /* of the last reject */
    sleet_time watermark;
    size_t row_count, reject_count;

    sleet_component components[3];
    sleet_topology topology;
    sleet_options options;
} reading;

/* Appends a line of `rows`. */
void reading_write_row(sleet_buffer *rows, sleet_values row, sleet_duration late_by);

/* The usual columns, with the device as a key. */
#define READINGS \
    .fields = &reading_fields, .time = "ts", .text = &reading_key, .required = &reading_key
extern const sleet_fields reading_fields, reading_key;

/* `spout` needs no name. `state` is a state folder, or NULL. Failures show in test_error. */
reading *reading_new(const sleet_component *spout, const char *state);
sleet_status reading_open(reading *r);
sleet_status reading_finish(reading *r);

/* Frees the job and keeps what it emitted, so that the next call starts another run. */
void reading_close(reading *r);

/* Steps until that many rows and rejects together have come, and fails after some seconds. */
void reading_await(reading *r, size_t records);

/* Takes a checkpoint, goes a little further, and crashes. What came after the checkpoint is
 * forgotten, as a sink would. */
void reading_crash(reading *r);

/* Reads to the end, and checks that every record is accounted for. */
reading *reading_run(const sleet_component *spout);
#define SPOUT(...) (&(const sleet_component){SLEET_FILE_SPOUT(__VA_ARGS__)})
#define READ(...) reading_run(SPOUT(__VA_ARGS__))

/* The message with which the job is refused, or fails. */
const char *reading_failure(reading *r);
#define REFUSAL(...) reading_failure(reading_new(SPOUT(__VA_ARGS__), NULL))

/* Writes to a scratch file with fopen's `mode`, and returns its path. */
const char *write_bytes(const char *name, const char *mode, const char *data, size_t size);
const char *append_text(const char *name, const char *text);

#endif
