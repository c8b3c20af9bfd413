/* The calls on a context that need only the plan. */
#include "runtime/plan/context.h"

#include "runtime/clock.h"
#include "runtime/log.h"
#include <stdarg.h>
#include <stdio.h>

const void *sleet_config(const sleet_context *ctx) {
    return ctx->node->component->config;
}

const sleet_operator *sleet_component_type(const sleet_context *ctx) {
    return ctx->node->type;
}

unsigned sleet_job_traits(const sleet_context *ctx) {
    unsigned traits = 0;
    for (size_t i = 0; i < ctx->plan->node_count; i++) traits |= ctx->plan->nodes[i].traits;
    return traits;
}

const char *sleet_topology_name(const sleet_context *ctx) {
    return ctx->plan->name;
}

const char *sleet_component_name(const sleet_context *ctx) {
    return ctx->node->name;
}

sleet_mode sleet_job_mode(const sleet_context *ctx) {
    return ctx->plan->mode;
}

size_t sleet_input_count(const sleet_context *ctx) {
    return ctx->node->input_count;
}

const sleet_schema *sleet_input_schema(const sleet_context *ctx, size_t input) {
    return input < ctx->node->input_count ? ctx->node->inputs[input].schema : NULL;
}

const size_t *sleet_read_columns(const sleet_context *ctx, size_t input) {
    return input < ctx->node->input_count ? ctx->node->inputs[input].read_columns : NULL;
}

const sleet_value *sleet_read(const sleet_context *ctx, const sleet_tuple *in, size_t index) {
    const size_t *columns = sleet_read_columns(ctx, in->origin->input);
    return columns && index < ctx->node->read_count ? &in->values[columns[index]] : NULL;
}

const sleet_fields *sleet_input_partition(const sleet_context *ctx, size_t input) {
    if (TOO_EARLY(ctx) || input >= ctx->node->input_count) return NULL;
    return edge_hashed_fields(&ctx->node->inputs[input]);
}

sleet_arena *sleet_context_arena(sleet_context *ctx) {
    return ctx->arena;
}

sleet_error *sleet_context_error(sleet_context *ctx) {
    return &ctx->error;
}

sleet_time sleet_wall_time(const sleet_context *ctx) {
    return clock_wall(&ctx->plan->options);
}

sleet_time sleet_monotonic_time(const sleet_context *ctx) {
    return clock_monotonic(&ctx->plan->options);
}

sleet_status sleet_fail(sleet_context *ctx, sleet_status status, const char *format, ...) {
    sleet_error written; /* apart from the context's, which may be an argument */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(written.message, sizeof written.message, format, arguments);
    va_end(arguments);
    ctx->error = written;
    return status;
}

void sleet_log(const sleet_context *ctx, sleet_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_write(&ctx->plan->options, level, ctx->node->name, format, arguments);
    va_end(arguments);
}

sleet_status context_blame(const sleet_context *ctx, sleet_status status, sleet_error *err) {
    if (status < SLEET_ERR_INVALID)
        return node_error(ctx->node, err, SLEET_ERR_INVALID,
                          "a callback returned \"%s\", which that callback may not return",
                          sleet_status_text(status));
    return node_error(ctx->node, err, status, "%s",
                      ctx->error.message[0] ? ctx->error.message : sleet_status_text(status));
}
