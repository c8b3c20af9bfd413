/* Window gathers each key's tuples into sessions, or into tumbling or sliding windows by event time
 * or by count, and emits a row of aggregates for each window that has any, or hands its tuples to a
 * function.
 *
 * A row has the key, then for a window of time its start (under the name of the input's time field)
 * and "window_end", then the aggregates. A key's windows leave in order, unless late tuples are
 * kept or keys go by their own clocks. A window that a late tuple updates leaves again, whole.
 *
 * Counter: "rounded_sums". Gauge: "state_bytes". */
#ifndef SLEET_WINDOW_H
#define SLEET_WINDOW_H

#include <sleet/operator.h>

SLEET_BEGIN_API

/* All pass over nulls. Where a window has no other value, the count is 0 and the rest are null. */
typedef enum sleet_aggregate_kind {
    SLEET_COUNT = 0, /* without a field, of the tuples */
    SLEET_SUM,       /* of integers: exact, or past 64 bits a double, counted in "rounded_sums" */
    SLEET_MIN,       /* of any type, as by sleet_value_compare */
    SLEET_MAX,
    SLEET_MEAN,
    SLEET_FIRST, /* by event time and then arrival; in a window by count, by arrival */
    SLEET_LAST,
} sleet_aggregate_kind;

typedef struct sleet_aggregate {
    sleet_aggregate_kind kind;
    const char *field;
    const char *as; /* its name in the row: "value_mean" and so on, or "count" without a field */
} sleet_aggregate;

typedef struct sleet_aggregates {
    const sleet_aggregate *items;
    size_t count;
} sleet_aggregates;
#define SLEET_AGGREGATES(...) SLEET_LIST(sleet_aggregate, __VA_ARGS__)

/* One key's window. All of it is borrowed. */
typedef struct sleet_window {
    sleet_values key;
    int64_t start, end;        /* times, or by count the tuples' places from 0; `end` is outside */
    const sleet_tuple *tuples; /* at least one, from the first to the last as defined above */
    size_t count;
} sleet_window;

/* It may emit to the component's streams. Anything but SLEET_OK fails the job. */
typedef sleet_status sleet_window_function(sleet_context *ctx, const sleet_window *window,
                                           const void *config);

typedef struct sleet_window_config {
    const sleet_fields *key; /* none: one task has all tuples in the same windows */

    /* Windows of event time start at the multiples of `slide`, which is `size` by default. While
     * all inputs are idle, event time goes on with the clock. */
    sleet_duration size, slide;

    /* Or windows of `count` tuples, one starting at every `count_slide`th, which is `count` by
     * default. The end of input closes a short one if it has tuples that no other had. */
    size_t count, count_slide;

    sleet_aggregates aggregates;
    sleet_window_function *apply; /* in place of the aggregates */
    const void *apply_config;     /* always borrowed, by the builder too */

    size_t state_bytes_max; /* the bytes that each task may hold, or the job fails: 256 MiB */

    sleet_late_rule late;

    /* How many closed windows each key keeps for late tuples: 60. A tuple for a window that has
     * left and been forgotten goes to `late`, whatever the rule. */
    size_t history;

    /* A window closes once its key's own times are `lateness` past its end: SLEET_LIVE_WAIT. A live
     * input that states no lateness turns this on. On a live input, a key that falls silent is
     * taken to go on with the wall clock. */
    bool key_clocks;
    sleet_duration lateness;

    /* Where the input has a metric, that field is added to `key`, unless this is set. */
    bool mixes_metrics;

    /* Sessions, in place of `size`: a key's tuples are in one window until this much event time
     * passes without any. It ends `gap` after its last tuple. If a late tuple moves the start of a
     * session that has left, a row that ends at the old start, with counts and sums of 0, withdraws
     * the old one. An apply function is just called for the new session. */
    sleet_duration gap;
} sleet_window_config;

extern const sleet_operator sleet_window_operator;
#define SLEET_WINDOW(...) SLEET_USE(sleet_window_operator, sleet_window_config, __VA_ARGS__)

SLEET_END_API
#endif
