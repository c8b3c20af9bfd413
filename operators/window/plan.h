/* A Window's config, checked and turned into indices.
 *
 * Tuples are gathered in panes as wide as the greatest common divisor of size and slide, so each
 * tuple is added once however many windows have it. Panes are numbered in the order in which the
 * stream reaches them (by mirrored time, if it descends), and a window goes by its last pane. */
#ifndef WINDOW_PLAN_H
#define WINDOW_PLAN_H

#include <sleet/window.h>

typedef struct window_plan {
    const sleet_window_config *config;
    const sleet_schema *schema; /* the first input's */
    bool by_count, by_gap, descending;
    int64_t pane_width;
    int64_t size, slide; /* in panes */
    size_t bytes_max;

    /* With either of the first two, each key's block is a window_history. */
    bool keeps_late, key_clocks;
    bool waits;              /* a silent key's windows close by the wall clock */
    sleet_duration lateness; /* of key clocks */
    int64_t history;         /* in panes */

    /* The input is of windows that may leave again, and only the last row of each counts. */
    bool has_revisions;
    sleet_key_columns input_key;
    size_t input_end;
    bool keeps_tuples; /* for that, or for an apply function */

    const sleet_fields *key; /* with any metric */
    size_t key_count;
    const sleet_aggregate *aggregates;
    size_t aggregate_count, *aggregate_fields; /* SLEET_NO_FIELD to count tuples */
} window_plan;

/* Its array is in the context's arena. */
sleet_status window_plan_make(sleet_context *ctx, window_plan *plan);

sleet_status window_declare(sleet_context *ctx);
void window_keep_config(void *copy, sleet_arena *arena);

static inline bool window_has_history(const window_plan *plan) {
    return plan->keeps_late || plan->key_clocks;
}

/* Of the rows that it emits. */
static inline size_t window_row_width(const window_plan *plan) {
    return plan->key_count + (plan->by_count ? 0 : 2) + plan->aggregate_count;
}

static inline int64_t window_floor_mod(int64_t number, int64_t divisor) {
    return number % divisor + (number % divisor < 0 ? divisor : 0);
}

/* The pane of a (mirrored) time, or of a tuple's number. */
static inline int64_t window_pane_at(const window_plan *plan, int64_t position) {
    return position / plan->pane_width - (position % plan->pane_width < 0);
}

/* The first window to have this pane. */
static inline int64_t window_first_with(const window_plan *plan, int64_t pane) {
    if (plan->by_count && pane < plan->size) return plan->size - 1;
    const int64_t some_window = plan->descending ? -1 : plan->size - 1;
    const int64_t ahead = some_window % plan->slide - pane % plan->slide;
    return sleet_time_add(pane, window_floor_mod(ahead, plan->slide));
}

static inline int64_t window_first_pane(const window_plan *plan, int64_t window) {
    return sleet_time_sub(window, plan->size - 1);
}

/* Its earliest time, not mirrored, or the number of its first tuple. */
static inline int64_t window_start(const window_plan *plan, int64_t window) {
    return (plan->descending ? ~window : window_first_pane(plan, window)) * plan->pane_width;
}

#endif
