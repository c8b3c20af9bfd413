#include "runtime/worker/watch.h"

#include "runtime/log.h"
#include "runtime/worker/roster.h"
#include "runtime/worker/worker.h"
#include <stdio.h>

static task_condition condition_of(const task *t) {
    if (task_is_full(t)) return TASK_IS_BLOCKED;
    if (t->out.ended) return task_is_settled(t) ? TASK_IS_ENDED : TASK_IS_WAITING;
    if (t->spout.paused) return pace_is_ahead(t) ? TASK_IS_AHEAD : TASK_IS_UNACKED;
    if (t->bolt.paused || t->bolt.pending_callbacks) return TASK_IS_WAITING;
    return t->out.idle ? TASK_IS_IDLE : TASK_IS_RUNNING;
}

void watch_turn(task *t) {
    worker *w = t->worker;
    task_watch *watch = &t->watch;
    const sleet_time now = clock_monotonic(&w->plan->options);
    if (watch->turn_ended) watch->time_in[watch->condition] += w->turn_began - watch->turn_ended;
    watch->busy += now - w->turn_began;
    watch->condition = condition_of(t);
    w->turn_began = watch->turn_ended = now;
}

sleet_status watch_batch(task *t, sleet_batch *in) {
    return t->watch.roster ? roster_hear(t->watch.roster, t, in) : SLEET_OK;
}

sleet_status watch_loss(task *t, const sleet_reject *reject) {
    if (!t->watch.roster || !reject->schema || !reject->values) return SLEET_OK;
    return roster_blame(t->watch.roster, reject->schema->fields, reject->values);
}

sleet_status sleet_blame_device(sleet_context *ctx, const sleet_value *row) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    return watch_loss(ctx->task,
                      &(sleet_reject){.schema = sleet_output_schema(ctx, 0), .values = row});
}

void sleet_log_loss(const sleet_context *ctx, const char *format, ...) {
    if (TOO_EARLY(ctx)) return;
    va_list arguments;
    va_start(arguments, format);
    log_write(&ctx->plan->options, SLEET_LOG_WARNING, ctx->node->name, format, arguments);
    va_end(arguments);
}

void watch_reject(task *t, sleet_reason reason, const char *text) {
    reject_ring *ring = &t->worker->latest_rejects;
    shown_reject *kept = &ring->items[ring->added++ % LATEST_REJECTS_MAX];
    *kept = (shown_reject){.at = sleet_wall_time(&t->context), .task = t->id, .reason = reason};
    snprintf(kept->text, sizeof kept->text, "%.*s", REJECT_SHOWN_MAX - 1, text);
    t->watch.wants_reject[reason] = false;
}

void sleet_trouble_set(const sleet_context *ctx, const char *format, ...) {
    if (TOO_EARLY(ctx)) return;
    task_watch *watch = &ctx->task->watch;
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&watch->trouble_lock);
    if (!watch->trouble[0]) watch->troubled_since = sleet_monotonic_time(ctx);
    vsnprintf(watch->trouble, sizeof watch->trouble, format, arguments);
    log_make_printable(watch->trouble);
    pthread_mutex_unlock(&watch->trouble_lock);
    va_end(arguments);
}

void sleet_trouble_clear(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return;
    task_watch *watch = &ctx->task->watch;
    pthread_mutex_lock(&watch->trouble_lock);
    watch->trouble[0] = '\0';
    pthread_mutex_unlock(&watch->trouble_lock);
}
