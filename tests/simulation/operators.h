/* The operators of simulated topologies. All tuples are (key, ts, value, padding), and what each
 * operator emits depends on which tuples it gets, never on their order or timing. */
#ifndef SIMULATION_OPERATORS_H
#define SIMULATION_OPERATORS_H

#include <sleet/sleet.h>

enum { KEY, TS, VALUE, PADDING, WIDTH };
enum { PARTITIONS = 3, PARTITION_LENGTH_MAX = 160 };

#define AFTER_ALL SLEET_SECONDS(1) /* the time of a sum */

/* What outlives a crash: a source's queue, or a sink's file or database. */
typedef struct outside {
    bool acked[PARTITIONS][PARTITION_LENGTH_MAX];
    sleet_buffer rows;  /* the hash of each */
    size_t synced_size; /* of a file's rows */
    uint64_t committed; /* the last checkpoint whose rows a database has */
    uint64_t encoded_batches;
} outside;

typedef struct model_config {
    uint64_t seed;
    outside *outside;

    /* Sources. */
    uint32_t length; /* of each partition */
    uint32_t padding_max;
    bool stalls;           /* now and then it has nothing for a while */
    sleet_duration linger; /* how long it is silent before it ends */

    bool forgetful; /* a planted fault: the sum saves no key whose total is odd */
} model_config;

extern const sleet_operator source_operator; /* rewinds; or in acked mode, replays until acked */
extern const sleet_operator map_operator;    /* drops, changes, doubles or fails each tuple */
extern const sleet_operator delay_operator;  /* holds each tuple until a timer or a flush */
extern const sleet_operator sum_operator;    /* by key, at the end */
extern const sleet_operator
    toggle_operator; /* at the end, the keys that came an odd number of times */
extern const sleet_operator window_operator;   /* by key and time, as the watermark passes */
extern const sleet_operator file_operator;     /* a sink that truncates on restore */
extern const sleet_operator database_operator; /* a sink that writes on commit */

/* Twins that take columns, and give the same. */
extern const sleet_operator map_columns_operator;
extern const sleet_operator sum_columns_operator;  /* on keyed state */
extern const sleet_operator file_columns_operator; /* with an encoder */

static inline const model_config *config_of(const sleet_context *ctx) {
    return sleet_config(ctx);
}

static inline uint64_t scramble(uint64_t seed, uint64_t number) {
    return sleet_values_hash(SLEET_VALUES(sleet_u64(seed), sleet_u64(number)));
}

#endif
