#include "runtime/worker/watch.h"

#include "runtime/log.h"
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
