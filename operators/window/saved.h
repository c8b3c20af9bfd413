/* A Window's store in checkpoints. */
#ifndef WINDOW_SAVED_H
#define WINDOW_SAVED_H

#include "panes.h"

/* What the coming records belong to. All zeros to begin with. */
typedef struct window_restorer {
    window_series *series;
    window_pane *pane;
} window_restorer;

sleet_status window_save(sleet_context *ctx, const window_store *store);

/* SLEET_ERR_STATE for what window_save cannot have written. */
sleet_status window_restore(window_restorer *restorer, window_store *store, sleet_values record);

#endif
