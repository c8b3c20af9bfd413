/* Merge turns k ordered inputs into one ordered stream, ties in input order, in O(log k) a row.
 *
 * With compaction the rows of one key are its versions, newest first. The newest `max_versions`
 * are kept; of equal versions, the first input's. A delete marker hides the versions at or before
 * its own, in every input. */
#ifndef SLEET_MERGE_H
#define SLEET_MERGE_H

#include <sleet/operator.h>

SLEET_BEGIN_API

#define SLEET_ALL_VERSIONS SIZE_MAX

/* The plain structure, which needs no runtime and has no limit of its own */

typedef struct sleet_merger sleet_merger;

typedef struct sleet_merger_config {
    size_t input_count;
    bool descending;     /* the greatest key comes first */
    size_t max_versions; /* turns compaction on; may be SLEET_ALL_VERSIONS */
    bool keep_markers;   /* pass a key's newest marker on, for older data that is not among these */
} sleet_merger_config;

typedef struct sleet_merger_row {
    size_t input;
    sleet_values key; /* ordered value by value, as by sleet_value_compare */
    sleet_values values;
    int64_t version; /* with compaction: the greater is the newer */
    bool marker;     /* with compaction: this is a delete marker */
    bool hidden;     /* set by pop: compaction leaves this row out */
} sleet_merger_row;

sleet_status sleet_merger_new(const sleet_merger_config *config, sleet_merger **out);
void sleet_merger_free(sleet_merger *merger);

/* Queues a copy. Nothing is queued after SLEET_ERR_MALFORMED, for a row that sorts before its
 * input's last, or SLEET_ERR_INVALID, for an input that has ended or does not exist. */
sleet_status sleet_merger_push(sleet_merger *merger, const sleet_merger_row *row, sleet_error *err);
void sleet_merger_end(sleet_merger *merger, size_t input);

/* Lends the next row until the next pop. Every row that was pushed comes out once, hidden or not.
 * SLEET_AGAIN: push to `out->input`, or end it, first. SLEET_END: all have ended and are empty. */
sleet_status sleet_merger_pop(sleet_merger *merger, sleet_merger_row *out);

/* The bolt. It runs as one task, and its inputs must have the same fields.
 *
 * By event time, tuples leave as the watermark passes them, so disorder within a source's lateness
 * is put right. By key, each input must come sorted from one task. A tuple that is out of order
 * leaves at once if late tuples are kept, and else goes to `late`. One that compaction hides goes
 * to `overwritten`. Gauge: "state_bytes". */
typedef struct sleet_merge_config {
    const sleet_fields *key; /* what to order by: the event time, in the inputs' direction */
    bool descending;         /* of the key */

    size_t max_versions; /* turns compaction on, which needs a key */
    const char *version; /* a field of times or integers: the event time */
    const char *deleted; /* a field that is true, 1, "true" or "1" in a delete marker: none */
    bool keep_markers;

    /* The bytes that may wait for a slower input, or the job fails: 256 MiB. */
    size_t state_bytes_max;

    sleet_late_rule late; /* compaction keeps none, since it cannot tell whether one is hidden */
} sleet_merge_config;

extern const sleet_operator sleet_merge_operator;
#define SLEET_MERGE(...) SLEET_USE(sleet_merge_operator, sleet_merge_config, __VA_ARGS__)

SLEET_END_API
#endif
