/* The record reader from inside: a format fills in one raw value for each field, and the reader
 * converts them and emits the tuple, or sets the record aside. */
#ifndef FORMAT_READER_H
#define FORMAT_READER_H

#include "dialect.h"
#include "operators/formats/time/repeats.h"
#include "operators/formats/time/times.h"

#include <sleet/batch.h>
#include <sleet/text.h>

enum { READER_DEPTH_MAX = 32, READER_EXCERPT_BYTES = 256 };

/* A file, or one message. Times are mirrored if the input is descending. */
typedef struct record_source {
    const char *name;
    dialect dialect;
    sleet_event_clock clock;
    sleet_time newest;
    sleet_time latest; /* what `newest` cannot pass; set by reader_begin */
    bool is_file;
    repeats repeats;          /* of a file */
    uint64_t rejects;         /* the malformed records that have been met */
    uint64_t rejects_to_skip; /* the first so many were set aside when it was read before */
} record_source;

/* Moves the source's clock for a record with this time, and returns how late the record is. */
static inline sleet_duration source_observe(record_source *source, sleet_time time,
                                            bool descending) {
    time = sleet_time_mirror(time, descending);
    const sleet_time believed = time < source->latest ? time : source->latest;
    if (believed > source->newest)
        sleet_event_clock_observe(&source->clock, source->newest = believed);
    return sleet_time_sub(time < source->clock.watermark ? source->clock.watermark : time, time);
}

typedef enum field_kind { FIELD_ANY, FIELD_TEXT, FIELD_TIME } field_kind;

/* How well the name of the member that gave a field its value fits. A better one replaces it. */
typedef enum field_match { MATCH_NONE, MATCH_ALIKE, MATCH_EXACT, MATCH_GIVEN } field_match;

typedef struct reader_field {
    sleet_str column;
    field_kind kind;
    bool required;
    field_match match;
    double *has_values;                 /* a gauge; NULL once it is set */
    sleet_buffer held;                  /* a copy of a payload's string */
    char digits[SLEET_NUMBER_TEXT_MAX]; /* a payload's number, as text */
} reader_field;

/* A map or an array that a format has begun and not ended. */
typedef struct payload_level {
    bool array;
    size_t count;     /* its values so far */
    size_t path_size; /* of its own path */
} payload_level;

typedef struct payload_walk {
    const sleet_payload *payload;
    payload_level levels[READER_DEPTH_MAX];
    size_t depth;
    size_t record_depth;    /* 1, or 2 in an array of records */
    size_t records;         /* begun so far */
    size_t record_at_fault; /* in an array of records, while it is set aside; else 0 */
    size_t again_taken;     /* of the payload's `again` */
    bool complete;          /* a record waits to see that no garbage follows it */
    const char *fault;      /* of the record in hand */
    sleet_status failure;
    sleet_buffer path; /* of the next value, dotted */
} payload_walk;

/* Takes the good rows, which are then neither emitted nor counted. All zeros is none. */
typedef struct row_diversion {
    sleet_status (*take)(void *state, const sleet_batch *rows);
    void *state;
    bool times_only; /* other cells may be left unconverted, and their faults unnoticed */
} row_diversion;

struct sleet_record_reader {
    sleet_context *ctx;
    const sleet_record_rules *rules;
    time_rules times;
    size_t count, time_field;
    size_t column_count; /* `count`, and one more if the date has a column of its own */
    size_t empty_count;  /* the fields that have been null in every tuple */
    reader_field *fields;
    sleet_value *values;
    sleet_value *missing_numbers; /* the numbers among the rules' words for a missing value */
    size_t missing_count;
    uint64_t *read, *restamped;
    row_diversion diversion;
    sleet_batch diverted; /* one row, of a format that gives them one by one */

    /* Where the record in hand comes from. */
    record_source *source;
    uint64_t line;
    sleet_str text;
    bool is_cut;        /* for the next reject: the text is only the beginning of a line */
    sleet_time horizon; /* later times are too far in the future */
    bool sniffing;      /* records only teach the dialect: none is emitted, set aside or counted */
    sleet_error detail;
    char joined[128]; /* its date and its time of day, if they came apart */

    const sleet_format *format;
    void *format_state;
    payload_walk walk;
};

/* What the input calls each field, and then any date column. NULL if memory is out. */
const sleet_fields *reader_columns(sleet_context *ctx, const sleet_record_rules *rules);

/* sleet_record_declare, for a stream that has all but its fields and its time filled in. */
sleet_status reader_declare(sleet_context *ctx, const sleet_record_rules *rules,
                            sleet_stream stream);

/* The latest time that a record may have if it arrives at `now`. */
sleet_time reader_horizon(const sleet_record_reader *reader, sleet_time now, bool live);

/* The records that follow come from `source`, and arrived at `now`. */
void reader_begin(sleet_record_reader *reader, record_source *source, sleet_time now, bool live);

/* Converts the raw values in place. Returns NULL, or why the record is malformed. */
const char *reader_convert(sleet_record_reader *reader);

/* Its two steps, which return NULL unless they find a fault. The first puts a date that has a
 * column of its own before the time of day, and the second converts one value. */
const char *reader_join_date(sleet_record_reader *reader);
const char *reader_convert_cell(sleet_record_reader *reader, size_t index);

/* After reader_convert: moves a file's time in the hour that daylight saving repeats to the other
 * pass, if its device has had a reading in this one. */
sleet_status reader_settle_pass(sleet_record_reader *reader);

/* Whether a number is among the rules' words for a missing value. */
bool reader_is_missing(const sleet_record_reader *reader, sleet_value number);

/* Sets the gauge of a field that has had its first value. */
void reader_note_value(sleet_record_reader *reader, size_t index);

sleet_status reader_emit(sleet_record_reader *reader);
sleet_status reader_reject(sleet_record_reader *reader, const char *detail);

/* Words a fault. The text is lent until the next one. */
#define READER_FAULT(reader, ...) \
    (sleet_error_set(&(reader)->detail, SLEET_ERR_MALFORMED, __VA_ARGS__), (reader)->detail.message)

/* Reads the records in the payload's bytes with the reader's format, after reader_begin. */
sleet_status payload_read(sleet_record_reader *reader, const sleet_payload *payload);

#endif
