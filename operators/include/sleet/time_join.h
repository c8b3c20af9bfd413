/* TimeJoin aligns its inputs by key and event time. A row opens at a key's earliest unused reading,
 * at time t. Another input's earliest unused reading x in [t, t + tolerance] joins it, unless the
 * next reading of an input that has one at t is strictly nearer to x than t is. A key's rows leave
 * in time order, but for late ones. If the inputs are descending, "earliest" and "previous" follow
 * that order.
 *
 * Where an input is live and states no lateness, keys go by their own clocks and rows wait 5 s. A
 * late reading that is kept leaves in a row of its own, which is not filled. See docs/time.md.
 *
 * Its fields are the key, the time (named as in the first input), and for each input NAME if it has
 * one value column or NAME.COLUMN for each of several.
 *
 * An input whose schema lists `metrics` is split: each metric counts as an input, and names its
 * columns. Those are sorted by name, and the "first input" is the first metric that is listed.
 * Unless the metric is in the key, an input that has one must list its names.
 *
 * Each tuple ends in one count: "used", "late", "overwritten" or "unmatched". The counter
 * "late_rows" is of the rows that late readings made. The gauge "late_by_seconds" is how much more
 * lateness would have kept those that were set aside, and "state_bytes" is the memory held. */
#ifndef SLEET_TIME_JOIN_H
#define SLEET_TIME_JOIN_H

#include <sleet/operator.h>
#include <sleet/report.h>

SLEET_BEGIN_API

/* Which rows are kept. The readings of the others are unmatched. */
typedef enum sleet_join_kind {
    SLEET_JOIN_OUTER = 0, /* all */
    SLEET_JOIN_INNER,     /* those with a reading from every input */
    SLEET_JOIN_LEFT,      /* those with a reading from the first input */

    /* One for each reading of the first input, with each other input's latest reading at or before
     * its time. It takes no tolerance and no fill. */
    SLEET_JOIN_ASOF,
} sleet_join_kind;

/* What becomes of one input's readings that have the same key and time. */
typedef enum sleet_ties {
    SLEET_TIES_LAST = 0, /* they make one row, in which the later wins, cell by cell */
    SLEET_TIES_ALL,      /* each has a row of its own */
} sleet_ties;

/* How one input appears in the rows. */
typedef struct sleet_series {
    const char *name;           /* the input's component */
    const sleet_fields *values; /* all its fields but the key and the time */
} sleet_series;

typedef struct sleet_series_list {
    const sleet_series *items;
    size_t count;
} sleet_series_list;
#define SLEET_SERIES(...) SLEET_LIST(sleet_series, __VA_ARGS__)

typedef enum sleet_fill_method {
    SLEET_FILL_NONE = 0,
    SLEET_FILL_PREVIOUS,
    SLEET_FILL_LINEAR, /* a double between two numbers, weighted by time; rows wait for it */
    SLEET_FILL_CONSTANT,
} sleet_fill_method;

/* What replaces the nulls of a column. It draws on the kept rows of the same key alone. */
typedef struct sleet_fill {
    const char *column; /* as named in the output; NULL for all that no other fill names */
    sleet_fill_method method;
    sleet_value constant; /* such as {.type = SLEET_F64, .f64 = -1} */

    /* A cell stays null if its row is more than this past the last real value, or for linear fill
     * if the two real values are more than this apart. No limit by default. */
    sleet_duration max_gap;
} sleet_fill;

typedef struct sleet_fills {
    const sleet_fill *items;
    size_t count;
} sleet_fills;
#define SLEET_FILLS(...) SLEET_LIST(sleet_fill, __VA_ARGS__)

typedef struct sleet_time_join_config {
    const sleet_fields *key;  /* fields of every input; NULL for one global series */
    sleet_series_list series; /* none, or one for each input, in their order */
    sleet_join_kind kind;
    sleet_duration tolerance; /* 0 */

    sleet_fills fills;
    bool mark_filled; /* ends each row with a bool COLUMN.filled for each column that has a fill */

    /* Gives each key its own watermark: the greatest time that each input has sent for it, less
     * `lateness`. The spouts' watermarks are ignored, and none is passed on. The three settings
     * after it need key clocks. The last two go by the wall clock, so leave them out for files. The
     * defaults in brackets are for a live input that states no lateness. */
    bool key_clocks;
    sleet_duration lateness;     /* 0 (5 s) */
    sleet_duration max_wait;     /* how long a row may wait for a silent series: no limit (5 s) */
    sleet_duration forget_after; /* how long a silent key is kept: no limit (without fill, 1 h) */

    /* For each task: 1 GiB, or on a live input with key clocks 256 MiB. At the limit a live task
     * writes out and forgets the keys that have been silent longest, and counts them in
     * "forgotten_early". Any other fails the job. */
    size_t state_bytes_max;

    sleet_late_rule late; /* stating `lateness` above also makes the default SLEET_LATE_REJECT */
    sleet_ties ties;
    sleet_duration max_gap; /* as-of: how much older than its row a reading may be: no limit */
} sleet_time_join_config;

extern const sleet_operator sleet_time_join_operator;
#define SLEET_TIME_JOIN(...) \
    SLEET_USE(sleet_time_join_operator, sleet_time_join_config, __VA_ARGS__)

/* How much more lateness would have kept the readings that a job's TimeJoin found out of order. */
static inline sleet_duration sleet_time_join_late_by(const sleet_report *report,
                                                     const char *component) {
    const double ns = sleet_report_gauge(report, component, "late_by_seconds") * 1e9 + 0.5;
    return ns < (double)SLEET_FOREVER ? (sleet_duration)ns : SLEET_FOREVER;
}

SLEET_END_API
#endif
