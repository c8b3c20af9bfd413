/* Dedup passes the first tuple with a key, and sets its repeats aside as `duplicate`.
 *
 * A key belongs to the generation floor(time / window), and matches in that and the adjacent ones;
 * a repeat does not renew it. A generation expires one window after the watermark has passed it,
 * and a tuple older than that passes unchecked. Without event time the clock is arrival time.
 *
 * Counters: "unchecked" tuples, and keys "forgotten_early" at the memory limit.
 * Gauges: "state_bytes", "fill" and "false_positive_rate". */
#ifndef SLEET_DEDUP_H
#define SLEET_DEDUP_H

#include <sleet/operator.h>

SLEET_BEGIN_API

typedef enum sleet_dedup_mode {
    SLEET_DEDUP_BLOOM = 0, /* about 6 bytes a key; a false positive drops a tuple that was new */
    SLEET_DEDUP_EXACT,     /* keeps whole keys */
} sleet_dedup_mode;

typedef struct sleet_dedup_config {
    const sleet_fields *key; /* all fields of the first input */
    sleet_duration window;   /* 60 s */
    sleet_dedup_mode mode;
    double false_positive_rate; /* for each new key, from 1e-12 to 0.5: 1e-6 */

    /* The keys in the first generation, over all tasks: 4,096. It grows if more come, and each
     * later generation is sized from the one before it. */
    uint64_t expected_keys;

    /* The bytes that each task may hold, at least 64 KiB: 256 MiB. At the limit it forgets the
     * oldest keys early, so their repeats pass, and logs a warning. */
    size_t state_bytes_max;
} sleet_dedup_config;

extern const sleet_operator sleet_dedup_operator;
#define SLEET_DEDUP(...) SLEET_USE(sleet_dedup_operator, sleet_dedup_config, __VA_ARGS__)

SLEET_END_API
#endif
