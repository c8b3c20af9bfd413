/* A spout that emits (id) for the ids from 1 to `count`, each tracked, and counts what becomes of
 * them. It replays a failed one, and saves its place in checkpoints. */
#ifndef TESTS_COUNTING_H
#define TESTS_COUNTING_H

#include <sleet/operator.h>

typedef struct counting_config {
    uint64_t count;
    sleet_duration pause; /* after each hundred */
} counting_config;

/* Its counters are "acks" and "replays". */
extern const sleet_operator counting_operator;
#define COUNTING(...) \
    .fields = SLEET_FIELDS("id"), SLEET_USE(counting_operator, counting_config, __VA_ARGS__)

#endif
