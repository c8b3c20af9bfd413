/* Redis as a store. Link sleet::redis. */
#ifndef SLEET_REDIS_H
#define SLEET_REDIS_H

#include <sleet/store.h>

SLEET_BEGIN_API

/* A key's row is the hash named by the prefix and then the key's values, with colons between those.
 * The hash's fields are the columns, and all values are text. */
typedef struct sleet_redis_store_config {
    const char *url;    /* redis://[[user]:password@]host[:port][/database] */
    const char *prefix; /* such as "devices:"; none by default */
    bool strings;       /* the keys hold plain strings, which fill one column: "value" by default */
} sleet_redis_store_config;

extern const sleet_store_type sleet_redis_store;
#define SLEET_REDIS(...) SLEET_STORE(sleet_redis_store, sleet_redis_store_config, __VA_ARGS__)

SLEET_END_API
#endif
