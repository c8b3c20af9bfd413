/* BatchQuery adds a store's columns to each tuple, asking for many keys at a time and remembering
 * the answers. A task's output keeps the order of its input, with a tuple for each row of the key.
 *
 * Its fields are the input's and then the columns. A column that has the name of an input field is
 * called COMPONENT.COLUMN. It counts "cache_hits", "cache_misses", "missing", "queries" and
 * "retries", and its gauges are "lookup_seconds", "cache_bytes" and "store_down". */
#ifndef SLEET_BATCH_QUERY_H
#define SLEET_BATCH_QUERY_H

#include <sleet/lookup.h>
#include <sleet/operator.h>

SLEET_BEGIN_API

/* What becomes of a tuple whose key has no row, or has a null in it. */
typedef enum sleet_on_missing {
    SLEET_MISSING_AS_NULLS = 0,
    SLEET_MISSING_SET_ASIDE, /* as `unmatched` */
} sleet_on_missing;

/* What happens when the store stays away for longer than `retry_for`. */
typedef enum sleet_on_failure {
    SLEET_FAILURE_ENDS_JOB = 0,
    SLEET_FAILURE_FAILS_TUPLE, /* it goes to `failed`; in acked mode, back to its spout */
} sleet_on_failure;

#define SLEET_NO_CACHE SIZE_MAX

typedef struct sleet_batch_query_config {
    const sleet_store *store; /* required */
    const sleet_fields *key;  /* the input fields to ask for; required */

    /* By default all of the store's other columns. They are then asked for while the topology is
     * planned, which waits for a store that is away. */
    const sleet_fields *columns;

    sleet_on_missing on_missing;
    sleet_on_failure on_failure;

    /* Keys are sent once this many tuples have gathered (8,000, and at most 2^20), or the first has
     * waited this long (5 ms). Input pauses while twice as many tuples, or 32 MiB of them, wait for
     * answers. */
    size_t batch_size;
    sleet_duration delay;

    /* For each task: 32 MiB, or SLEET_NO_CACHE. Keys that were not used lately make room. */
    size_t cache_bytes_max;
    sleet_duration found_lifetime;   /* 5 min; or SLEET_NO_TIME, SLEET_FOREVER */
    sleet_duration missing_lifetime; /* 30 s; likewise */

    /* As in sleet_lookup_config, for each task. But `retry_for` is SLEET_FOREVER by default, unless
     * a failure only fails its tuple. */
    size_t partition_size, connections;
    sleet_duration timeout, retry_for;

    /* A tuple whose key the store refuses goes to `failed`; see sleet_refusals for this limit. */
    uint64_t refusals_max;
} sleet_batch_query_config;

extern const sleet_operator sleet_batch_query_operator;
#define SLEET_BATCH_QUERY(...) \
    SLEET_USE(sleet_batch_query_operator, sleet_batch_query_config, __VA_ARGS__)

SLEET_END_API
#endif
