/* One task of the Window bolt, which its files share. */
#ifndef WINDOW_TASK_H
#define WINDOW_TASK_H

#include "saved.h"

/* The (mirrored) times of one pane. Most tuples fall in the same pane as the one before. */
typedef struct pane_span {
    sleet_time start, end;
    int64_t number, first_window;
} pane_span;

typedef struct window_task {
    window_store store;
    window_output output;
    window_restorer restorer;
    pane_span span;        /* of the last tuple */
    sleet_column *columns; /* of the input, for each aggregate; all zeros to count tuples */
    sleet_time reached;    /* the (mirrored) time up to which all keys' windows have closed */
    double *state_bytes;
    sleet_value *record; /* room for one of a checkpoint */
    size_t end_cursor;   /* of the series that the end of input has written out */

    /* While all inputs are idle, event time is taken to go on from `idle_from` with the clock. */
    bool idle;
    sleet_time idle_from, idle_since;
} window_task;

/* Ends a callback that may have changed the state or added rows. */
static inline sleet_status window_publish(sleet_context *ctx, window_task *self) {
    *self->state_bytes = (double)sleet_keyed_bytes(self->store.keyed);
    return window_output_flush(ctx, &self->output);
}

/* The number of the last window that has ended at this (mirrored) time. */
static inline int64_t window_last_closed_at(const window_plan *plan, sleet_time time) {
    return sleet_time_sub(window_pane_at(plan, time), 1);
}

/* assigner.c */
sleet_status window_process_columns(sleet_context *ctx, sleet_batch *in);

/* trigger.c */
sleet_status window_watermark(sleet_context *ctx, sleet_time watermark);
sleet_status window_idle(sleet_context *ctx);
sleet_status window_timer(sleet_context *ctx);
sleet_status window_end(sleet_context *ctx);

/* Without a history: adds the row of the series' due window, and goes on to its next. */
sleet_status window_close_due(sleet_context *ctx, window_task *self, window_series *series);

#endif
