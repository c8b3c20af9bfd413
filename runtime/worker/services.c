/* The calls on a context with which a running task asks about itself, waits and counts. */
#include "runtime/worker/worker.h"

/* The operator will write through the result before the plan can fail. */
__attribute__((noinline)) static void *throwaway_state(const sleet_context *ctx) {
    return sleet_arena_alloc(ctx->arena, 1, ctx->node->type->state_size);
}

void *sleet_state(const sleet_context *ctx) {
    return TOO_EARLY(ctx) ? throwaway_state(ctx) : ctx->task->state;
}

const sleet_schema *sleet_output_schema(const sleet_context *ctx, size_t stream) {
    static const sleet_schema unknown = {.time_field = SLEET_NO_FIELD};
    if (TOO_EARLY(ctx)) return &unknown;
    const plan_node *node = ctx->node;
    return stream < node->stream_count - STREAM_DEFAULT ? &node->streams[STREAM_DEFAULT + stream]
                                                        : NULL;
}

uint32_t sleet_task_index(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return 0;
    return ctx->task->index;
}

uint32_t sleet_task_count(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return 1;
    return ctx->node->task_count;
}

uint32_t sleet_task_count_of(const sleet_context *ctx, const char *component) {
    if (TOO_EARLY(ctx)) return 1;
    const plan_node *node = plan_find(ctx->plan, component);
    return node ? node->task_count : 0;
}

bool *sleet_run_flag(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return sleet_arena_alloc(ctx->arena, 1, sizeof(bool));
    return &ctx->task->worker->run_flags[ctx->task->id];
}

void sleet_timer_set(sleet_context *ctx, sleet_duration delay) {
    if (TOO_EARLY(ctx)) return;
    ctx->task->schedule.timer_at = sleet_time_add(sleet_monotonic_time(ctx), delay);
}

void sleet_wake(sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return;
    waker_raise(&ctx->task->worker->waker, &ctx->task->schedule.woken);
}

sleet_status sleet_wake_when(sleet_context *ctx, int fd, sleet_readiness readiness) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    return waker_watch(&ctx->task->worker->waker, &ctx->task->schedule.woken, fd, readiness,
                       &ctx->error);
}

void sleet_input_pause(sleet_context *ctx, bool paused) {
    if (TOO_EARLY(ctx)) return;
    task *t = ctx->task;
    if (t->bolt.paused && !paused) t->worker->busy = true;
    t->bolt.paused = paused;
}

static sleet_status find_metric(sleet_context *ctx, const char *name, metric_kind kind,
                                metric **out) {
    if (name[0] < 'a' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] != '\0')
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the metric name \"%s\" must be lower-case letters, then also digits and "
                          "underscores",
                          name);
    *out = account_metric(&ctx->task->account, ctx->node->name, name, kind);
    return *out ? SLEET_OK : SLEET_ERR_MEMORY;
}

sleet_status sleet_counter(sleet_context *ctx, const char *name, uint64_t **out) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    metric *m = NULL;
    SLEET_TRY(find_metric(ctx, name, METRIC_COUNT, &m));
    *out = &m->count;
    return SLEET_OK;
}

sleet_status sleet_gauge(sleet_context *ctx, const char *name, sleet_gauge_kind kind,
                         double **out) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    metric *m = NULL;
    SLEET_TRY(
        find_metric(ctx, name, kind == SLEET_GAUGE_MAX ? METRIC_GAUGE_MAX : METRIC_GAUGE_SUM, &m));
    *out = &m->gauge;
    return SLEET_OK;
}

sleet_time sleet_trusted_time(const sleet_context *ctx, sleet_time arrival) {
    if (TOO_EARLY(ctx)) return SLEET_TIME_MAX;
    const sleet_time now = sleet_wall_time(ctx);
    const sleet_time earliest = ctx->plan->options.clock ? SLEET_TIME_MIN : RELEASE_YEAR_START;
    if (now < earliest || now < ctx->task->worker->checkpoint_time) return SLEET_TIME_MAX;
    /* What waited in a journal may have arrived before the clock was set. */
    return arrival < earliest ? now : time_min(arrival, now);
}
