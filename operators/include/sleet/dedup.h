/* Dedup passes the first tuple with a key, and sets its repeats aside as `duplicate`.
 *
 * A key belongs to the generation floor(time / window), and matches in that and the adjacent ones;
 * a repeat does not renew it. A generation expires one window after the watermark has passed it,
 * and a tuple older than that passes unchecked. Without event time the clock is arrival time.
 *
 * A Bloom filter answers "new", and each of its hits is confirmed against the keys, so nothing that
 * is new is ever dropped. Only a stated false_positive_rate asks for the filter alone.
 *
 * Counters: "unchecked" tuples, and keys "forgotten_early" at the memory limit.
 * Gauges: "state_bytes", "fill" and "false_positive_rate". */
#ifndef SLEET_DEDUP_H
#define SLEET_DEDUP_H

#include <sleet/operator.h>

SLEET_BEGIN_API

typedef enum sleet_dedup_mode {
    SLEET_DEDUP_BLOOM = 0, /* confirms each hit, unless a rate is stated */
    SLEET_DEDUP_EXACT,     /* confirms each hit, whatever the rate */
} sleet_dedup_mode;

typedef struct sleet_dedup_config {
    const sleet_fields *key; /* all fields of the first input */
    sleet_duration window;   /* 60 s */
    sleet_dedup_mode mode;

    /* Keeps no keys, only about 6 bytes of filter for each at 1e-6, and so drops at most this share
     * of the new tuples. From 1e-12 to 0.5: none are dropped. */
    double false_positive_rate;

    /* With a rate: the keys in the first generation, over all tasks: 4,096. It grows if more come,
     * and each later generation is sized from the one before it. */
    uint64_t expected_keys;

    /* The bytes that each task may hold, at least 64 KiB: 256 MiB. At the limit it forgets the
     * oldest keys early, so their repeats pass, and logs a warning. */
    size_t state_bytes_max;

    /* Gives each device its own watermark, as in TimeJoin, by which its keys expire. The spouts'
     * watermarks are ignored, and hits are always confirmed. The three settings after it need it.
     * A live input that states no lateness has key clocks by default, if it is grouped by a part of
     * the key without the time; a silent device is kept for an hour, or among very many for two
     * windows. */
    bool key_clocks;
    const sleet_fields *clock_key; /* the fields of `key` that name a device; NULL for one clock */
    sleet_duration lateness;       /* 0 */
    sleet_duration forget_after; /* how long a silent device is kept, by the wall clock: no limit */

    /* Tuples that agree in all of the key but the time are repeats if they lie within this time of
     * one that was passed, as a radio's are. By default repeats have the same time. Hits are then
     * always confirmed, and the window is at least as long. */
    sleet_duration repeat_within;
} sleet_dedup_config;

extern const sleet_operator sleet_dedup_operator;
#define SLEET_DEDUP(...) SLEET_USE(sleet_dedup_operator, sleet_dedup_config, __VA_ARGS__)

SLEET_END_API
#endif
