/* Dedup's memory in checkpoints. */
#ifndef DEDUP_SAVED_H
#define DEDUP_SAVED_H

#include "memory.h"

enum { DEDUP_LAYOUT = 1 };

/* Where the bytes of the coming records belong. All zeros to begin with. */
typedef struct dedup_restorer {
    dedup_set *set;
    char *next;
    size_t missing;
} dedup_restorer;

sleet_status dedup_save(sleet_context *ctx, const dedup_memory *memory);

/* Each returns SLEET_ERR_STATE for what dedup_save cannot have written. */
sleet_status dedup_restore(dedup_restorer *restorer, dedup_memory *memory, uint32_t group,
                           sleet_values record);
sleet_status dedup_restore_finish(const dedup_restorer *restorer, dedup_memory *memory);

#endif
