/* BatchQuery's part in planning: its settings, and the fields that it emits. */
#ifndef BATCH_QUERY_PLAN_H
#define BATCH_QUERY_PLAN_H

#include <sleet/batch_query.h>

void query_keep_config(void *config, sleet_arena *arena);
sleet_status query_declare(sleet_context *ctx);

/* In `open`: the lookup's settings, with the columns that were planned. */
sleet_status query_planned_lookup(sleet_context *ctx, sleet_lookup_config *out);

#endif
