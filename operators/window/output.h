/* Turning a window's panes into a row, or into a call of the apply function. */
#ifndef WINDOW_OUTPUT_H
#define WINDOW_OUTPUT_H

#include "panes.h"

typedef struct window_output {
    sleet_batch rows; /* not yet emitted */
    uint64_t *rounded_sums;
    bool warned;
    sleet_origin origin;        /* of the tuples that a window has kept */
    sleet_buffer cells, tuples; /* their values, and themselves */
} window_output;

sleet_status window_output_open(sleet_context *ctx, window_output *output, const window_plan *plan);
void window_output_release(window_output *output);

/* Emits the rows that were added. A callback that adds any must call this before it returns. */
sleet_status window_output_flush(sleet_context *ctx, window_output *output);

/* Adds the row of one of the series' windows, or calls the function. A session is then
 * known to have left. */
sleet_status window_output_add(sleet_context *ctx, window_output *output, const window_store *store,
                               const window_series *series, int64_t number);

/* Adds the row that withdraws a session: it ends at its start, and has had no tuple. */
sleet_status window_output_withdraw(sleet_context *ctx, window_output *output,
                                    const window_store *store, const window_series *series,
                                    sleet_time start);

#endif
