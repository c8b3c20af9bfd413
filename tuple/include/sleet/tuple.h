/* Tuple: Values with their names and their origin. A callback borrows the tuples it is given
 * until it returns; keeping one is an explicit copy. */
#ifndef SLEET_TUPLE_H
#define SLEET_TUPLE_H

#include <sleet/fields.h>

SLEET_BEGIN_API

/* The most that one tuple's strings and binaries may add up to. */
enum { SLEET_TUPLE_BYTES_MAX = 16 << 20 };

/* What all tuples of a stream have in common. It is fixed when the topology is planned. */
typedef struct sleet_schema {
    const char *component; /* the source component */
    const char *stream;
    const sleet_fields *fields;
    size_t time_field; /* the field that holds the event time, or SLEET_NO_FIELD */
    bool descending;   /* event time runs backwards: newest first */

    /* Tuples that agree in these fields and in their event time are parts or versions of one row,
     * which a table may merge. With an empty key the time alone tells rows apart. NULL means that
     * no key is declared, and each tuple is a row of its own. */
    const sleet_fields *key;

    /* The fields that bolts have added since the key was declared. Where such a bolt makes several
     * tuples of one, as a lookup may, they follow each other and differ in these alone. */
    const sleet_fields *added;

    /* Its tuples come as they happen, so an event time that is later than its arrival is wrong. */
    bool live;

    /* No lateness was stated at its source. Watermarks are then no promise, and by default a tuple
     * that is behind them is still delivered. If the stream is also live, each key goes by its own
     * clock. */
    bool any_order;

    /* Its sources have all their tuples at hand, as files do. So its watermarks are exact after
     * all, and a bolt need keep nothing for late tuples. */
    bool whole;

    /* NULL, or the field that names the quantity which each tuple measures. `metrics` lists the
     * names that it can hold, or is NULL if any may turn up. */
    const char *metric;
    const sleet_fields *metrics;
} sleet_schema;

/* What the tuples that travelled together have in common. */
typedef struct sleet_origin {
    const sleet_schema *schema;
    size_t input;         /* which of the receiving bolt's inputs this is */
    uint32_t source_task; /* tasks count from 0 within their component */
    uint32_t target_task;
    sleet_time created; /* wall clock, when the first of them was emitted */
    bool batched;       /* more than one tuple travelled together */
} sleet_origin;

/* A tuple's place in one tuple tree. */
typedef struct sleet_anchor {
    uint64_t root, edge;
} sleet_anchor;

typedef struct sleet_message_id {
    const sleet_anchor *anchors; /* one for each spout tuple that this one descends from */
    size_t count;
} sleet_message_id;

typedef struct sleet_tuple {
    const sleet_value *values; /* one for each field */
    const sleet_origin *origin;
    const sleet_message_id *id; /* NULL unless it is tracked, in acked mode */
    uint64_t key_hash;          /* sleet_values_hash of the bolt's key, or else its input's */
    sleet_duration late_by;     /* how far behind its source's watermark it was read; 0 if not */
} sleet_tuple;

static inline const sleet_fields *sleet_tuple_fields(const sleet_tuple *tuple) {
    return tuple->origin->schema->fields;
}

static inline size_t sleet_tuple_size(const sleet_tuple *tuple) {
    return sleet_fields_count(sleet_tuple_fields(tuple));
}

static inline sleet_values sleet_tuple_values(const sleet_tuple *tuple) {
    const sleet_values values = {tuple->values, sleet_tuple_size(tuple)};
    return values;
}

/* A value by index or by name, or NULL. Hand it to a typed getter:
 *     SLEET_TRY(sleet_get_f64(sleet_tuple_named(in, "litres"), &litres)); */
static inline const sleet_value *sleet_tuple_at(const sleet_tuple *tuple, size_t index) {
    return index < sleet_tuple_size(tuple) ? &tuple->values[index] : NULL;
}
const sleet_value *sleet_tuple_named(const sleet_tuple *tuple, const char *name);

bool sleet_tuple_contains(const sleet_tuple *tuple, const char *name);

/* Writes the wanted values to `out`, in the order asked for. They borrow from the tuple.
 * SLEET_ERR_NOT_FOUND for an unknown name. */
sleet_status sleet_tuple_select(const sleet_tuple *tuple, const sleet_fields *wanted,
                                sleet_value *out);

/* The event time. The tuple's stream must have a time field. */
static inline sleet_time sleet_tuple_time(const sleet_tuple *tuple) {
    return tuple->values[tuple->origin->schema->time_field].time;
}

/* Same source component, task and stream, same fields and equal values. */
bool sleet_tuple_equal(const sleet_tuple *a, const sleet_tuple *b);

/* A copy that owns all it points to, outlives the job and belongs to no tuple tree. Its schema has
 * no key and no metric. SLEET_ERR_LIMIT past SLEET_TUPLE_BYTES_MAX. */
sleet_status sleet_tuple_copy(const sleet_tuple *tuple, sleet_tuple **out);
void sleet_tuple_free(sleet_tuple *tuple);

SLEET_END_API
#endif
