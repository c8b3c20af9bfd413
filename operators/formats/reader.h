/* The record reader from inside: a format fills in one raw value for each field, and the reader
 * converts them and emits the tuple, or sets the record aside. */
#ifndef FORMAT_READER_H
#define FORMAT_READER_H

#include "dialect.h"
#include "operators/formats/time/folds.h"
#include "operators/formats/time/times.h"
#include "tape.h"

#include <sleet/batch.h>
#include <sleet/text.h>

enum {
    READER_EXCERPT_BYTES = 256,
    /* Of a name, and of text that one record gives to many tuples. */
    READER_SHARED_BYTES_MAX = 1024,
    READER_METRIC_SLOTS = 512,
};

/* A file, or one message. Times are mirrored if the input is descending. */
typedef struct record_source {
    const char *name;
    dialect dialect;
    sleet_event_clock clock;
    sleet_time newest;
    sleet_time latest; /* what `newest` cannot pass; set by reader_begin */
    bool is_file;
    const sleet_value *given; /* NULL, or as in sleet_payload */
    fold_table folds;         /* of a file */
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

typedef struct reader_field {
    sleet_str column;
    field_kind kind;
    bool required;
    bool spread;        /* it is made from `values`, and has no column in the input */
    double *has_values; /* a gauge; NULL once it is set */
    char digits[SLEET_NUMBER_TEXT_MAX]; /* a payload's number, as text */
} reader_field;

/* The cells of the record in hand that each make a tuple, under `values`. */
typedef struct spread_cells {
    sleet_buffer cells, names;
} spread_cells;

/* Diverts the good rows to a callback, as for a prescan or a sort. They are then neither emitted
 * nor counted. All zeros is no diversion. */
typedef struct row_diversion {
    sleet_status (*take)(void *state, const sleet_batch *rows);
    void *state;
    bool times_only; /* other cells may be left unconverted, and their faults unnoticed */
} row_diversion;

struct sleet_record_reader {
    sleet_context *ctx;
    const sleet_record_rules *rules;
    time_rules times;
    size_t count, time_field, metric_field;
    size_t column_count; /* `count`, and the earlier parts of a time that is in several columns */
    size_t empty_count;  /* the fields that have been null in every tuple */
    reader_field *fields;
    sleet_value *values;
    sleet_value *missing_numbers; /* the numbers among the rules' words for a missing value */
    size_t missing_count;
    uint64_t *read, *restamped;
    row_diversion diversion;
    sleet_batch rows; /* those that wait for reader_flush */

    /* The names that the metric may have, if they are listed: a hash set with linear probing. */
    size_t metric_count;
    sleet_str *metrics;

    bool spreads, spreads_all; /* `values` is set; it is "*" */
    spread_cells spread;

    /* Where the record in hand comes from. */
    record_source *source;
    uint64_t line;
    sleet_str text;
    bool is_cut;        /* for the next reject: the text is only the beginning of a line */
    sleet_time horizon; /* later times are too far in the future */
    bool sniffing;      /* records only teach the dialect: none is emitted, set aside or counted */
    bool plans;         /* see reader_new_for_plan */
    bool is_at_fault;   /* for the next reject: `values` are its own, and so tell its device */
    sleet_error detail;
    sleet_error first_fault; /* of a reader that plans, with its place */
    char joined[128];        /* the parts of its time, if it has several */

    const sleet_format *format;
    void *format_state;
    tape tape;                    /* what the format has found in the payload */
    struct payload_walk *walk;    /* payload.c */
    const sleet_payload *payload; /* while it is being read */
    uint64_t record_at_fault;     /* for the next reject: which of the payload's records, or 0 */
};

static inline bool rules_spread_all(const sleet_record_rules *rules) {
    return sleet_fields_count(rules->values) == 1 && strcmp(rules->values->names[0], "*") == 0;
}

/* Whether the source has one value of this field for all its rows, as from a file's name. */
static inline bool reader_is_given(const sleet_record_reader *reader, size_t field) {
    const sleet_value *given = reader->source->given;
    return given && field < reader->count && given[field].type != SLEET_NULL;
}

/* What the input calls each field, and then the earlier parts of the time. A field that is made
 * from `values` has an empty name. NULL if memory is out. */
const sleet_fields *reader_columns(sleet_context *ctx, const sleet_record_rules *rules);

/* Refuses rules that are wrong. reader_declare does that too. */
sleet_status reader_check(sleet_context *ctx, const sleet_record_rules *rules, bool live);

/* sleet_record_declare, for a stream that has all but its fields and its time filled in. */
sleet_status reader_declare(sleet_context *ctx, const sleet_record_rules *rules,
                            sleet_stream stream);

/* A reader that works in `declare`, under a diversion. It counts nothing, sets nothing aside, and
 * takes any time. */
sleet_status reader_new_for_plan(sleet_context *ctx, const sleet_record_rules *rules,
                                 const sleet_format *format, sleet_record_reader **out);

/* The latest time that a record may have if it arrives at `now`. */
sleet_time reader_horizon(const sleet_record_reader *reader, sleet_time now, bool live);

/* The records that follow come from `source`, and arrived at `now`. */
void reader_begin(sleet_record_reader *reader, record_source *source, sleet_time now, bool live);

/* Converts the raw values in place. Returns NULL, or why the record is malformed. */
const char *reader_convert(sleet_record_reader *reader);

/* The same, but a faulty value that the record can do without becomes null, and sets `*spared`. */
const char *reader_convert_sparing(sleet_record_reader *reader, const char **spared);

/* The two steps of reader_convert, which return NULL unless they find a fault. The first puts a
 * date that has a column of its own before the time of day, and the second converts one value. */
const char *reader_join_date(sleet_record_reader *reader);
const char *reader_convert_cell(sleet_record_reader *reader, size_t index);

/* After reader_convert: moves a file's time in the hour that daylight saving repeats to the other
 * pass, if its device has had a reading in this one. */
sleet_status reader_settle_pass(sleet_record_reader *reader);

/* Whether a number is among the rules' words for a missing value. */
bool reader_is_missing(const sleet_record_reader *reader, sleet_value number);

/* The slot that holds this name of a metric, or the empty one where it would go. */
static inline sleet_str *reader_metric_slot(const sleet_record_reader *reader, sleet_str name) {
    size_t hash = name.size;
    if (name.size)
        hash += (uint8_t)name.data[0] * 31U + (uint8_t)name.data[name.size / 2] * 131U +
                (uint8_t)name.data[name.size - 1] * 7U;
    for (;; hash++) {
        sleet_str *slot = &reader->metrics[hash % READER_METRIC_SLOTS];
        if (!slot->data || str_equal(*slot, name)) return slot;
    }
}

/* Only if `metric_count` is not 0. */
static inline bool reader_knows_metric(const sleet_record_reader *reader, sleet_str name) {
    return reader_metric_slot(reader, name)->data != NULL;
}

/* Words the fault of a value, which is the rest of a sentence that begins with it. */
const char *reader_blame(sleet_record_reader *reader, sleet_str column, sleet_value value,
                         const char *fault);

/* Adds `values` to `rows` as one tuple. */
sleet_status reader_append(sleet_record_reader *reader);

/* Hands `rows` on. Call it before the source changes, and before its position or clock is used. */
sleet_status reader_flush(sleet_record_reader *reader);

/* Emits and counts good rows, or gives them to the diversion. */
sleet_status reader_hand_on(sleet_record_reader *reader, sleet_batch *batch);

sleet_status reader_reject(sleet_record_reader *reader, const char *detail);

/* Words a fault. The text is lent until the next one. */
#define READER_FAULT(reader, ...) \
    (sleet_error_set(&(reader)->detail, SLEET_ERR_MALFORMED, __VA_ARGS__), (reader)->detail.message)

/* spread.c */

void spread_clear(sleet_record_reader *reader);

/* The cell is unconverted and borrowed, and its name is copied. */
sleet_status spread_add(sleet_record_reader *reader, sleet_str name, sleet_value cell);

/* After reader_convert: adds a tuple for each cell that is neither empty nor faulty. `*fault` is
 * set if one is faulty, and otherwise left alone. */
sleet_status spread_emit(sleet_record_reader *reader, const char **fault);

/* payload.c */

sleet_status payload_open(sleet_record_reader *reader);
void payload_close(sleet_record_reader *reader);

/* Reads the records in the payload's bytes with the reader's format, after reader_begin. */
sleet_status payload_read(sleet_record_reader *reader, const sleet_payload *payload);

/* The same, but the rows wait for reader_flush. The second is for a payload that is on the reader's
 * tape already. */
sleet_status payload_take(sleet_record_reader *reader, const sleet_payload *payload);
sleet_status payload_take_tape(sleet_record_reader *reader, const sleet_payload *payload);

/* The array that `records` names in the object on the tape, if the way to it leads through objects
 * alone, which it counts. Otherwise NULL. */
const token *payload_find_records(const sleet_record_reader *reader, size_t *objects);

/* Appends the beginning of a JSON document that has the wanted members from around that array, and
 * stops inside the array: {"device":"a","readings":[ */
sleet_status payload_outline(sleet_record_reader *reader, sleet_buffer *out);

#endif
