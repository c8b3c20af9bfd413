/* The stages of planning, in the order in which they run. */
#ifndef RUNTIME_PLAN_STAGES_H
#define RUNTIME_PLAN_STAGES_H

#include "runtime/plan/plan.h"

/* Checks each component, orders the nodes and joins them by edges. */
sleet_status plan_graph(plan *p, const sleet_components *components, sleet_error *err);

/* From the spouts down: finds each input's stream, and lets the operator declare its own. */
sleet_status plan_declare(plan *p, sleet_error *err);

/* Refuses an output file that is also an input. */
sleet_status plan_check_files(const plan *p, sleet_error *err);

/* From the sinks up: settles each edge's grouping and each node's number of tasks. */
sleet_status plan_partition(plan *p, sleet_error *err);

/* Puts tasks on workers, numbers the channels and finds which spouts keep pace with which. */
sleet_status plan_place(plan *p);

/* Adds the topology's own shape to the settings, and takes the fingerprint. */
sleet_status plan_sign(plan *p);

/* What the stages share */

/* Fills in the rest of a schema that has its fields. A failure leaves its message in `ctx`. */
sleet_status schema_infer(sleet_context *ctx, const sleet_stream *stream, sleet_schema *schema);

static inline bool fields_contain_all(const sleet_fields *fields, const sleet_fields *wanted) {
    return sleet_fields_resolve(fields, wanted, NULL, NULL) == SLEET_OK;
}

/* `name` and `value` must last as long as the plan. */
plan_setting *plan_add_setting(plan *p, const plan_node *node, const char *name, const char *value);

/* Names as a message lists them. The text lasts as long as the plan. */
const char *plan_list(plan *p, const sleet_fields *names);

#endif
