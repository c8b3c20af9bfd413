/* A Window's store in checkpoints. */
#ifndef WINDOW_SAVED_H
#define WINDOW_SAVED_H

#include "chunks.h"

/* What the coming records belong to. All zeros to begin with. */
typedef struct window_restorer {
    window_series *series;
    bool has_history; /* the series was saved with one */
    window_pane *pane;
} window_restorer;

/* Saves what belongs to no key. */
sleet_status window_save(sleet_context *ctx, const window_store *store);

/* How many values the `record` of window_save_block must have room for. */
size_t window_record_room(const window_plan *plan);
sleet_status window_save_block(sleet_context *ctx, const window_store *store, const void *block,
                               sleet_value *record);

/* SLEET_ERR_STATE for what these cannot have written. */
sleet_status window_restore(window_restorer *restorer, window_store *store, sleet_values record);

#endif
