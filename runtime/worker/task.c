/* What spouts and bolts have in common: their life, timers, barriers and commits. */
#include "runtime/worker/task.h"

#include "runtime/worker/snapshot.h"
#include "runtime/worker/worker.h"

static const sleet_duration turn_max = SLEET_MILLIS(10);
static const sleet_duration backoff_min = SLEET_MILLIS(1), backoff_max = SLEET_MILLIS(100);

const task no_task;

static sleet_status open_account(task *t) {
    SLEET_TRY(sleet_counter(&t->context, "received", &t->received));
    SLEET_TRY(sleet_counter(&t->context, "emitted", &t->emitted));
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) {
        const char *name = sleet_reason_name((sleet_reason)reason);
        SLEET_TRY(sleet_counter(&t->context, name, &t->set_aside[reason]));
        metric *first = account_metric(&t->account, t->node->name, name, METRIC_FIRST_TEXT);
        if (!first) return SLEET_ERR_MEMORY;
        t->first_reject[reason] = &first->text;
    }
    return SLEET_OK;
}

sleet_status task_init(task *t, worker *w, const plan_node *node, uint32_t index) {
    *t = (task){
        .context = {.plan = w->plan, .node = node, .task = t, .arena = &t->arena},
        .worker = w,
        .node = node,
        .index = index,
        .id = node->first_task + index,
        .watermark = SLEET_TIME_MIN,
        .muted = true,
        .edge_seed = (uint64_t)(node->first_task + index) << 48,
        .timer_at = SLEET_TIME_MAX,
        .tick_at = SLEET_TIME_MAX,
        .watch = TASK_WATCH_START,
    };
    spout_init(&t->spout);
    bolt_init(&t->bolt);
    if (node->type->state_size) t->state = sleet_arena_alloc(&t->arena, 1, node->type->state_size);
    t->routes = sleet_arena_alloc(&t->arena, node->stream_count, sizeof(route *));
    return t->arena.exhausted ? SLEET_ERR_MEMORY : open_account(t);
}

sleet_status task_open(task *t) {
    t->opened = true;
    return t->node->type->open ? t->node->type->open(&t->context) : SLEET_OK;
}

sleet_status task_start(task *t) {
    const sleet_duration period = t->node->component->timer_every;
    t->last_turn = t->worker->now;
    if (period) t->tick_at = sleet_time_add(t->last_turn, period);
    t->muted = t->ended;
    if (t->node->type->start) SLEET_TRY(t->node->type->start(&t->context));
    return t->ended ? task_end(t) : SLEET_OK;
}

void task_close(task *t) {
    t->muted = true;
    if (t->opened && t->node->type->close) t->node->type->close(&t->context);
    t->opened = false;
}

void task_release(task *t) {
    for (size_t i = 0; i < t->sender_count; i++) sender_release(&t->senders[i]);
    bolt_release(&t->bolt, &t->worker->pool);
    spout_release(&t->spout);
    account_release(&t->account);
    sleet_arena_release(&t->arena);
}

static void back_off(backoff *n, sleet_time now) {
    n->length = time_min(time_max(n->length * 2, backoff_min), backoff_max);
    n->until = now + n->length;
}

bool task_is_backing_off(const task *t) {
    return t->backoff.length && t->worker->now < t->backoff.until;
}

sleet_status task_resume(task *t, sleet_status (*callback)(sleet_context *)) {
    const uint64_t activity = t->activity;
    const sleet_status status = callback(&t->context);
    if (status == SLEET_AGAIN && t->activity == activity) {
        back_off(&t->backoff, t->worker->now);
    } else {
        t->backoff.length = 0;
        t->worker->busy = true;
    }
    return status;
}

sleet_status task_refuse_again(task *t, const char *callback, sleet_status status) {
    if (status != SLEET_AGAIN) return status;
    return sleet_fail(&t->context, SLEET_ERR_INVALID,
                      "%s cannot return SLEET_AGAIN; do what must wait in flush", callback);
}

static void end_backoffs(task *t) {
    t->backoff.until = t->commit_backoff.until = SLEET_TIME_MIN;
}

sleet_status task_run_timers(task *t) {
    const sleet_operator *type = t->node->type;
    const sleet_time now = t->worker->now;
    if (t->wake_due) {
        t->wake_due = false;
        if (type->wake) SLEET_TRY(type->wake(&t->context));
    }
    if (now < time_min(t->timer_at, t->tick_at)) return SLEET_OK;

    const sleet_duration period = t->node->component->timer_every;
    if (now >= t->timer_at) t->timer_at = SLEET_TIME_MAX;
    if (now >= t->tick_at) t->tick_at = sleet_time_add(now - (now - t->tick_at) % period, period);
    end_backoffs(t);
    return type->timer ? type->timer(&t->context) : SLEET_OK;
}

bool task_turn_is_over(const task *t, size_t calls) {
    /* Reading the clock costs as much as a quick callback does, so do it ever more rarely. */
    const bool look = (calls & (calls - 1)) == 0 || calls % 64 == 0;
    return look && sleet_monotonic_time(&t->context) - t->worker->now >= turn_max;
}

static sleet_status signal_all(task *t, message_kind kind) {
    t->worker->busy = true;
    for (size_t i = 0; i < t->sender_count; i++) SLEET_TRY(sender_signal(&t->senders[i], kind));
    return SLEET_OK;
}

sleet_status task_end(task *t) {
    t->ended = t->muted = true;
    return signal_all(t, MESSAGE_END);
}

sleet_status task_pass_barrier(task *t) {
    t->checkpoint = t->worker->checkpoint;
    t->frozen = t->worker->checkpoint_is_last;
    SLEET_TRY(signal_all(t, MESSAGE_BARRIER));
    t->muted = t->saving = true;
    const sleet_status status = snapshot_save(t);
    t->saving = false;
    t->muted = t->ended || t->frozen;
    return status;
}

bool task_is_settled(const task *t) {
    return t->committed == t->worker->committed;
}

static sleet_status commit(task *t) {
    const worker *w = t->worker;
    if (task_is_settled(t) || (t->commit_backoff.length && w->now < t->commit_backoff.until))
        return SLEET_OK;

    const sleet_operator *type = t->node->type;
    const bool was_muted = t->muted;
    t->muted = true;
    const sleet_status status = type->commit ? type->commit(&t->context, w->committed) : SLEET_OK;
    t->muted = was_muted;
    if (status == SLEET_AGAIN) {
        back_off(&t->commit_backoff, w->now);
        return SLEET_OK;
    }
    t->commit_backoff.length = 0;
    t->committed = w->committed;
    return status;
}

sleet_status task_turn(task *t) {
    const worker *w = t->worker;
    if (!t->held_up) t->free_time += time_max(w->now - t->last_turn - w->stall, 0);
    t->last_turn = w->now;
    t->context.error.message[0] = '\0';
    if (atomic_load(&t->woken) && atomic_exchange(&t->woken, false)) {
        t->wake_due = true;
        end_backoffs(t);
    }
    SLEET_TRY(commit(t));
    SLEET_TRY(node_is_spout(t->node) ? spout_turn(t) : bolt_turn(t));
    return t->schema_error;
}

sleet_time task_deadline(const task *t) {
    const sleet_time commit_at = task_is_settled(t) ? SLEET_TIME_MAX : t->commit_backoff.until;
    if (t->ended || t->frozen || task_is_full(t)) return commit_at;
    const sleet_time own = node_is_spout(t->node) ? spout_deadline(t) : bolt_deadline(t);
    return time_min(time_min(commit_at, own), time_min(t->timer_at, t->tick_at));
}
