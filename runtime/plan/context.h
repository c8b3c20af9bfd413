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

/* Opens each call that needs a task. In `declare` it is true, and the plan then fails with the name
 * of the call, whatever the operator makes of the result. */
#define TOO_EARLY(ctx) context_is_too_early(ctx, __func__)

static inline bool context_is_too_early(const sleet_context *ctx, const char *call) {
    plan_node *node = ctx->declaring;
    if (node && !node->early_call) node->early_call = call;
    return node != NULL;
}

/* The plan is still being made while a context is declaring, and may then be changed. */
static inline plan *unfinished_plan(const sleet_context *ctx) {
    return (plan *)ctx->plan;
}

/* Sets the error for a callback that failed, as: bolt "mean": what sleet_fail was given. It returns
 * an error status, even if `status` is none. */
sleet_status context_blame(const sleet_context *ctx, sleet_status status, sleet_error *err);

#endif
