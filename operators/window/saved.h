/* A Window's store in checkpoints. */
#ifndef WINDOW_SAVED_H
#define WINDOW_SAVED_H

#include "history.h"

/* What the coming records belong to. All zeros to begin with. */
typedef struct window_restorer {
    window_series *series;
    bool has_history; /* the series was saved with one */
    window_pane *pane;
} window_restorer;

sleet_status window_save(sleet_context *ctx, const window_store *store);

/* SLEET_ERR_STATE for what window_save cannot have written, and SLEET_ERR_INVALID for a history
 * that the plan has no place for. */
sleet_status window_restore(window_restorer *restorer, window_store *store, sleet_values record);

#endif
