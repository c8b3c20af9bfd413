#ifndef RUNTIME_CONTEXT_H
#define RUNTIME_CONTEXT_H

#include "runtime/plan/plan.h"

struct sleet_context {
    const plan *plan;
    const plan_node *node;
    plan_node *declaring; /* the same node, in `declare` only */
    struct task *task;    /* NULL in `declare` */
    sleet_arena *arena;
    sleet_error error;
};

/* Words a callback's failure as: bolt "mean": what sleet_fail was given. Returns an error status.
 */
sleet_status context_blame(const sleet_context *ctx, sleet_status status, sleet_error *err);

#endif
