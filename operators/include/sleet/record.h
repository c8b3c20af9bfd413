/* Records: the lines of a file and the payloads of messages, read as tuples by one set of rules.
 * A spout puts SLEET_RECORD_RULES in its config and hands its bytes to a reader. */
#ifndef SLEET_RECORD_H
#define SLEET_RECORD_H

#include <sleet/operator.h>
#include <sleet/report.h>

SLEET_BEGIN_API

/* How to read 03/04/24. By default a file's other dates must tell, or the record is malformed. */
typedef enum sleet_date_order {
    SLEET_DATE_AS_SHOWN = 0,
    SLEET_DATE_DMY,
    SLEET_DATE_MDY,
    SLEET_DATE_YMD,
} sleet_date_order;

/* The shape of the rows where a field names the quantity. Wide rows have a column for each name,
 * which TimeJoin makes. Long ones stay as they are read: key, time, metric and value. */
typedef enum sleet_layout {
    SLEET_LAYOUT_DEFAULT = 0, /* wide if the names are listed or can be found, and else long */
    SLEET_LAYOUT_WIDE,
    SLEET_LAYOUT_LONG,
} sleet_layout;

enum { SLEET_METRICS_MAX = 200 };

/* fields      The tuple's fields. A value becomes an integer, a double, null or text, cell by cell.
 * columns     What the input calls each field, if not the same; a dotted path reaches into nested
 *             records. Case, spaces and underscores do not matter.
 * text        Fields that stay text as typed, such as keys: 007 is not 7, and NA is not null.
 * required    Fields without which a record is malformed.
 * missing     Words for a missing value besides the usual ones, such as "-999".
 * time        The field that holds the event time; NULL for none.
 * date_column What the input calls the date, if the time's own column has only the time of day.
 * time_zone   For times without an offset: "Europe/Berlin" or "+05:30". The default is UTC.
 * time_unit   What a time that is a plain number counts. By default its size tells: seconds below
 *             1e11, then ms, us and ns.
 * max_future  A time this far past the wall clock is malformed: a day for whole files, and five
 *             minutes for a live source that states a lateness. SLEET_FOREVER takes any, as other
 *             live sources do. See also sleet_trusted_time.
 * decimal     '.' or ','. By default either is read, unless the number is ambiguous.
 * key         The fields that name the device. They are text and required. With the metric and the
 *             time they identify a reading, so a table merges rows by them.
 * time_columns  Columns that make up the time, joined by spaces, in place of its own.
 * time_format As strptime has it: "%Y%m%d%H".
 * records     The path of an array, each of whose elements is a record. Names are looked up in the
 *             element, and then outside it.
 * metric      The field that names the quantity. It is text and required.
 * metrics     The names that it can have, at most SLEET_METRICS_MAX; a record with another is set
 *             aside. Files are searched for them, unless the layout is long.
 * values      Columns each of whose cells makes a tuple of its own, in the last field, unless it is
 *             empty. Its metric is the column's name, or the name at its place in `metrics`. The
 *             one name "*" stands for every column that no other field is read from.
 * metric_prefix  In the long layout, goes before each metric's name, to tell two sources' apart. */
#define SLEET_RECORD_MEMBERS \
    const sleet_fields *fields; \
    const sleet_fields *columns; \
    const sleet_fields *text; \
    const sleet_fields *required; \
    const sleet_fields *missing; \
    const char *time; \
    const char *date_column; \
    const char *time_zone; \
    sleet_time_unit time_unit; \
    sleet_date_order date_order; \
    sleet_duration max_future; \
    char decimal; \
    const sleet_fields *key; \
    const sleet_fields *time_columns; \
    const char *time_format; \
    const char *records; \
    const char *metric; \
    const sleet_fields *metrics; \
    const sleet_fields *values; \
    sleet_layout layout; \
    const char *metric_prefix;

typedef struct sleet_record_rules {
    SLEET_RECORD_MEMBERS
} sleet_record_rules;

/* In a config, lets users set the members one by one, as .time = "ts", or together as .rules. */
#define SLEET_RECORD_RULES \
    __extension__ union { \
        __extension__ struct { SLEET_RECORD_MEMBERS }; \
        sleet_record_rules rules; \
    }

/* For `keep_config`. */
void sleet_record_keep(sleet_record_rules *rules, sleet_arena *arena);

/* For `declare`: checks the rules, and declares the default stream. */
sleet_status sleet_record_declare(sleet_context *ctx, const sleet_record_rules *rules,
                                  bool descending);

/* The same for a live source, with the lateness that its config states, or 0. */
sleet_status sleet_record_declare_live(sleet_context *ctx, const sleet_record_rules *rules,
                                       sleet_duration lateness);

/* A live source's clock, as it starts. */
static inline sleet_event_clock sleet_live_clock(sleet_duration lateness) {
    const sleet_event_clock clock = {sleet_duration_or(lateness, SLEET_LIVE_WAIT), SLEET_TIME_MIN};
    return clock;
}

typedef struct sleet_record_reader sleet_record_reader;
typedef struct sleet_format sleet_format;

/* For `open`. The rules are borrowed, and a NULL format is msgpack. The reader counts every record
 * under "read", so that read = emitted + malformed. A record that gives several tuples counts once
 * for each, and once more if it is also set aside for one bad member. For each field N, from 0,
 * that is neither text nor the time, the gauge "field_N_has_values" turns 1 with the first tuple in
 * which it is not null. */
sleet_status sleet_record_reader_new(sleet_context *ctx, const sleet_record_rules *rules,
                                     const sleet_format *format, sleet_record_reader **out);
void sleet_record_reader_free(sleet_record_reader *reader);

/* Whether a spout's field, neither text nor the time, was ever other than null in a job. */
static inline bool sleet_record_field_has_values(const sleet_report *report, const char *component,
                                                 size_t field) {
    char gauge[48];
    snprintf(gauge, sizeof gauge, "field_%zu_has_values", field);
    return sleet_report_gauge(report, component, gauge) > 0;
}

/* A message from a live source. It holds one record or an array of them, and a record is:
 *   - a map, whose members are found by name. One that is absent is null, but a map that lacks the
 *     time, or has no value at all, is malformed;
 *   - an array of plain values, one for each field that is not given, and then any date_column;
 *   - one plain value, for the first field that is not given, text or the time.
 * Each bad record is one reject. A message that has no good record, or more than 100 bad ones, is
 * one reject as a whole. */
typedef struct sleet_payload {
    sleet_str bytes;
    const char *source; /* for rejects: a topic or an endpoint */
    sleet_time arrival; /* what max_future counts from; the watermark never passes it */

    /* A record without a time takes `arrival`, plus a microsecond for each earlier one in this
     * message that has the same text fields. */
    bool stamp;

    /* NULL, or a value for each field. Those that are not null, such as the levels of a topic, are
     * read in place of the record's own. */
    const sleet_value *given;

    /* What a record takes in place of a time in 1970, which a device sends before its clock is set;
     * 0 to leave those alone. The counter "restamped" counts them. A time_unit turns this off. */
    sleet_time restamp;

    /* For rejects: the message's key, and its own time if that is not `arrival`. */
    sleet_str key;
    sleet_time sent;

    /* For `replay`: its arguments. Where they name records, no others are read. */
    const sleet_reject *again;
    size_t again_count;
} sleet_payload;

/* The message of the rejects that a spout's `replay` was given. */
sleet_payload sleet_payload_again(const sleet_context *ctx, const sleet_reject *rejects,
                                  size_t count);

/* Emits each record, marked late against `clock`, or sets it aside as malformed. Bad bytes never
 * make it fail. The clock is in mirrored time if the stream was declared descending. Passing its
 * watermark on is left to the caller. */
sleet_status sleet_record_read(sleet_record_reader *reader, const sleet_payload *payload,
                               sleet_event_clock *clock);

/* Formats; see docs/formats.md. <sleet/json.h> declares JSON. */

struct sleet_format {
    const char *name;
    size_t state_size; /* zeroed bytes for each reader */

    /* Describes `bytes` through the calls below, and stops at the first that fails. Where the bytes
     * do not parse, it returns SLEET_ERR_MALFORMED and the cause. */
    sleet_status (*parse)(void *state, sleet_str bytes, sleet_record_reader *reader,
                          sleet_error *err);
    void (*close)(void *state);
};

extern const sleet_format sleet_msgpack_format;

/* The whole payload is one cell: ON, 21.5 or Battery Mode. */
extern const sleet_format sleet_text_format;

/* SenML in JSON (RFC 8428). Records have the members device, metric, ts, value, unit and sum. */
extern const sleet_format sleet_senml_format;

/* InfluxDB's line protocol. Each line is a record with the members measurement and ts, and one for
 * each tag and field. */
extern const sleet_format sleet_influx_format;

/* They copy what they keep, unless it lies in `bytes`. Nesting past 32 levels, or more than 2^20
 * values in a payload, gives SLEET_ERR_LIMIT; `parse` returns that. */
sleet_status sleet_record_begin_map(sleet_record_reader *reader);
sleet_status sleet_record_begin_array(sleet_record_reader *reader);
sleet_status sleet_record_end(sleet_record_reader *reader);
sleet_status sleet_record_key(sleet_record_reader *reader, sleet_str name);
sleet_status sleet_record_value(sleet_record_reader *reader, sleet_value value);

/* A number as it was written, with a decimal point: a text field keeps its digits. What turns out
 * to be no plain number is read like a cell. */
sleet_status sleet_record_number(sleet_record_reader *reader, sleet_str digits);

SLEET_END_API
#endif
