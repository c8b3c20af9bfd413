#include "runtime/worker/watch.h"

#include "runtime/worker/roster.h"
#include "runtime/worker/worker.h"
#include <stdarg.h>
#include <stdio.h>

static task_condition condition_of(const task *t) {
    if (task_is_full(t)) return TASK_IS_BLOCKED;
    if (t->out.ended) return task_is_settled(t) ? TASK_IS_ENDED : TASK_IS_WAITING;
    if (t->spout.paused) return pace_is_ahead(t) ? TASK_IS_AHEAD : TASK_IS_UNACKED;
    if (t->bolt.paused || t->bolt.pending_callbacks) return TASK_IS_WAITING;
    return t->out.idle ? TASK_IS_IDLE : TASK_IS_RUNNING;
}

uint64_t watch_set_aside(const task *t) {
    uint64_t total = 0;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        total += *t->counts.set_aside[reason];
    return total;
}

static uint64_t kept_by(const task *t) {
    const uint64_t set_aside = watch_set_aside(t);
    return *t->counts.received > set_aside ? *t->counts.received - set_aside : 0;
}

/* It runs before each batch too, so no tuple from behind a barrier counts as saved. A checkpoint in
 * which nothing changed is never committed, so only the last with new tuples is waited for. */
static void follow_checkpoints(task *t) {
    task_watch *watch = &t->watch;
    if (t->committed >= watch->saved_in) watch->kept_when_committed = watch->kept_when_saved;
    if (watch->checkpoint == t->checkpoint) return;
    watch->checkpoint = t->checkpoint;
    if (kept_by(t) != watch->kept_when_saved) watch->saved_in = t->checkpoint;
    watch->kept_when_saved = kept_by(t);
}

uint64_t watch_unwritten(const task *t) {
    if (t->worker->plan->mode == SLEET_CHECKPOINTED) {
        const uint64_t kept = kept_by(t), written = t->watch.kept_when_committed;
        return kept > written ? kept - written : 0;
    }
    uint64_t held = 0;
    for (const sleet_hold *hold = t->bolt.holds.first; hold; hold = hold->next) held++;
    return held;
}

/* Moves what sleet_log_loss has noted into the account. If memory is out, the log still has it. */
static void account_for_losses(task *t) {
    task_watch *watch = &t->watch;
    metric *losses = account_metric(&t->account, t->node->name, METRIC_LOSSES, METRIC_COUNT);
    if (!losses) return;
    pthread_mutex_lock(&watch->lock);
    losses->count += atomic_exchange(&watch->new_losses, 0);
    (void)account_note_latest(&t->account, t->node->name, METRIC_LOSSES,
                              sleet_wall_time(&t->context), watch->loss);
    pthread_mutex_unlock(&watch->lock);
}

void watch_turn(task *t) {
    worker *w = t->worker;
    task_watch *watch = &t->watch;
    const sleet_time now = clock_monotonic(&w->plan->options);
    if (watch->turn_ended) watch->time_in[watch->condition] += w->turn_began - watch->turn_ended;
    watch->busy += now - w->turn_began;
    watch->condition = condition_of(t);
    w->turn_began = watch->turn_ended = now;
    follow_checkpoints(t);
    if (atomic_load_explicit(&watch->new_losses, memory_order_relaxed)) account_for_losses(t);
}

sleet_status watch_batch(task *t, sleet_batch *in) {
    task_watch *watch = &t->watch;
    if (!watch->has_had_batch) watch->restored = *t->counts.received;
    watch->has_had_batch = true;
    follow_checkpoints(t);
    return watch->roster ? roster_hear(watch->roster, t, in) : SLEET_OK;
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

void sleet_blame_clock(sleet_context *ctx, const sleet_value *row) {
    if (TOO_EARLY(ctx) || !ctx->task->watch.roster) return;
    roster_note_unset_clock(ctx->task->watch.roster, sleet_output_schema(ctx, 0)->fields, row);
}

void watch_reject(task *t, sleet_reason reason, const char *text) {
    (void)account_note_latest(&t->account, t->node->name, sleet_reason_name(reason),
                              sleet_wall_time(&t->context), text);
    t->watch.wants_reject[reason] = false;
}

void sleet_log_loss(const sleet_context *ctx, const char *format, ...) {
    if (TOO_EARLY(ctx)) return;
    task_watch *watch = &ctx->task->watch;
    sleet_error told;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(told.message, sizeof told.message, format, arguments);
    va_end(arguments);
    sleet_log(ctx, SLEET_LOG_WARNING, "%s", told.message);
    pthread_mutex_lock(&watch->lock);
    sleet_printable(told.message, watch->loss, sizeof watch->loss);
    watch->new_losses++;
    pthread_mutex_unlock(&watch->lock);
}

void sleet_trouble_set(const sleet_context *ctx, const char *format, ...) {
    if (TOO_EARLY(ctx)) return;
    task_watch *watch = &ctx->task->watch;
    sleet_error told;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(told.message, sizeof told.message, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&watch->lock);
    if (!watch->trouble[0]) watch->troubled_since = sleet_monotonic_time(ctx);
    sleet_printable(told.message, watch->trouble, sizeof watch->trouble);
    pthread_mutex_unlock(&watch->lock);
}

void sleet_trouble_clear(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return;
    task_watch *watch = &ctx->task->watch;
    pthread_mutex_lock(&watch->lock);
    watch->trouble[0] = '\0';
    pthread_mutex_unlock(&watch->lock);
}
