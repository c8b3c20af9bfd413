/* Turning a window's panes into a row, or into a call of the apply function. */
#ifndef WINDOW_OUTPUT_H
#define WINDOW_OUTPUT_H

#include "panes.h"

typedef struct window_output {
    sleet_value *row;
    uint64_t *rounded_sums;
    bool warned;
    sleet_origin origin;        /* of the tuples that the function is given */
    sleet_buffer cells, tuples; /* their values, and themselves */
} window_output;

sleet_status window_output_open(sleet_context *ctx, window_output *output, const window_plan *plan);
void window_output_release(window_output *output);

/* Emits the series' due window. */
sleet_status window_output_emit(sleet_context *ctx, window_output *output,
                                const window_store *store, const window_series *series);

#endif
