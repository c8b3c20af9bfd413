/* The partitioned lookup, with no runtime: many keys are split into partitions, which are queried
 * one after another or on a pool of threads with a connection each. */
#ifndef SLEET_LOOKUP_H
#define SLEET_LOOKUP_H

#include <sleet/store.h>

SLEET_BEGIN_API

typedef struct sleet_lookup_config {
    const sleet_store *store;    /* required */
    const sleet_fields *key;     /* the names of a key's values; required */
    const sleet_fields *columns; /* all of the store's other columns */

    size_t partition_size; /* keys in one query: 2,000, or the store's limit if that is less */
    size_t connections;    /* queries at a time: 1, and at most 64 */

    sleet_duration timeout;   /* for one try at a query: 10 s */
    sleet_duration retry_for; /* from the first failure: 60 s; or SLEET_NO_TIME, SLEET_FOREVER */
} sleet_lookup_config;

/* A key is found if it has rows, missing if it has neither rows nor a failure, or else failed. */
typedef struct sleet_answer {
    const sleet_value *rows; /* one after another, each with a value for every column */
    size_t row_count;
    const char *failure; /* the cause, or NULL */
    bool refused;        /* the failure is this key's own, and would come again */
} sleet_answer;

typedef struct sleet_lookup sleet_lookup;

/* What the config points to is borrowed until the lookup is freed. It reaches the store only if
 * there are no `columns`: it then asks for them, and keeps trying for `timeout`. */
sleet_status sleet_lookup_new(const sleet_lookup_config *config, sleet_lookup **out,
                              sleet_error *err);
void sleet_lookup_free(sleet_lookup *lookup);

const sleet_fields *sleet_lookup_columns(const sleet_lookup *lookup); /* lent */

/* Waits for an answer to each key, and writes them in the keys' order. What they point to is lent
 * until the next run. If a partition fails it returns that error, or else if a key is refused
 * SLEET_NACK, and the other keys are still answered. One thread at a time may call it. */
sleet_status sleet_lookup_run(sleet_lookup *lookup, const sleet_values *keys, size_t count,
                              sleet_answer *answers, sleet_error *err);

SLEET_END_API
#endif
