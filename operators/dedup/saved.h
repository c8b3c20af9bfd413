/* Dedup's records in a checkpoint. */
#ifndef DEDUP_SAVED_H
#define DEDUP_SAVED_H

#include "filters.h"
#include "history.h"

sleet_status dedup_save_filters(sleet_context *ctx, const dedup_filters *filters);

/* `record` is room for DEDUP_RECORD_EXTRA values, one for each input, and those of the key. */
enum { DEDUP_RECORD_EXTRA = 6 };
sleet_status dedup_save_series(sleet_context *ctx, dedup_history *history, dedup_series *series,
                               sleet_value *record);

/* Set the first three, and leave the rest zeros. */
typedef struct dedup_restorer {
    sleet_context *ctx;
    dedup_filters *filters;
    dedup_history *history;

    /* The part whose bytes are being read. */
    uint32_t group;
    int64_t slice, keys;
    char *next;
    size_t missing;
    sleet_buffer whole_keys; /* where they go, unless the part is a filter's stage */
} dedup_restorer;

/* Both return SLEET_ERR_STATE for damaged records. Finishing frees what the restorer holds. */
sleet_status dedup_restore(dedup_restorer *restorer, uint32_t group, sleet_values record);
sleet_status dedup_restore_finish(dedup_restorer *restorer);

#endif
