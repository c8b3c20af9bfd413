/* What spouts and bolts have in common: their life, timers, barriers and commits. */
#include "runtime/worker/task.h"

#include "runtime/worker/snapshot.h"
#include "runtime/worker/worker.h"

static const sleet_duration turn_max = SLEET_MILLIS(10);
static const sleet_duration backoff_min = SLEET_MILLIS(1), backoff_max = SLEET_MILLIS(100);

static sleet_status open_account(task *t) {
    SLEET_TRY(sleet_counter(&t->context, "received", &t->counts.received));
    SLEET_TRY(sleet_counter(&t->context, "emitted", &t->counts.emitted));
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) {
        const char *name = sleet_reason_name((sleet_reason)reason);
        SLEET_TRY(sleet_counter(&t->context, name, &t->counts.set_aside[reason]));
        metric *first = account_metric(&t->account, t->node->name, name, METRIC_FIRST_TEXT);
        if (!first) return SLEET_ERR_MEMORY;
        t->counts.first_reject[reason] = &first->text;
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
        .out = {.watermark = SLEET_TIME_MIN,
                .edge_seed = (uint64_t)(node->first_task + index) << 48},
        .schedule = {.timer_at = SLEET_TIME_MAX, .tick_at = SLEET_TIME_MAX},
        .watch = TASK_WATCH_START,
    };
    spout_init(&t->spout);
    bolt_init(&t->bolt);
    if (node->type->state_size) t->state = sleet_arena_alloc(&t->arena, 1, node->type->state_size);
    t->out.routes = sleet_arena_alloc(&t->arena, node->stream_count, sizeof(route *));
    t->out.row = sleet_arena_alloc(&t->arena, node->streams[STREAM_DEFAULT].fields->count,
                                   sizeof *t->out.row);
    return t->arena.exhausted ? SLEET_ERR_MEMORY : open_account(t);
}

sleet_status task_open(task *t) {
    t->phase = TASK_OPEN;
    return t->node->type->open ? t->node->type->open(&t->context) : SLEET_OK;
}

sleet_status task_start(task *t) {
    const sleet_duration period = t->node->component->timer_every;
    t->schedule.last_turn = t->worker->now;
    if (period) t->schedule.tick_at = sleet_time_add(t->schedule.last_turn, period);
    t->phase = TASK_RUNNING;
    if (t->node->type->start) SLEET_TRY(t->node->type->start(&t->context));
    return t->out.ended ? task_end(t) : SLEET_OK;
}

void task_close(task *t) {
    if (t->phase == TASK_CLOSED) return;
    t->phase = TASK_CLOSED;
    if (t->node->type->close) t->node->type->close(&t->context);
    keyed_free(t->bolt.keyed);
    t->bolt.keyed = NULL;
}

void task_release(task *t) {
    for (size_t i = 0; i < t->out.sender_count; i++) sender_release(&t->out.senders[i]);
    bolt_release(&t->bolt, &t->worker->pool);
    spout_release(&t->spout);
    account_release(&t->account);
    sleet_arena_release(&t->arena);
}

static void back_off(backoff *b, sleet_time now) {
    b->length = time_min(time_max(b->length * 2, backoff_min), backoff_max);
    b->until = now + b->length;
}

bool task_is_backing_off(const task *t) {
    return t->schedule.backoff.length && t->worker->now < t->schedule.backoff.until;
}

sleet_status task_resume(task *t, sleet_status (*callback)(sleet_context *)) {
    const uint64_t activity = t->out.activity;
    const sleet_status status = callback(&t->context);
    if (status == SLEET_AGAIN && t->out.activity == activity) {
        back_off(&t->schedule.backoff, t->worker->now);
    } else {
        t->schedule.backoff.length = 0;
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
    t->schedule.backoff.until = t->schedule.commit_backoff.until = SLEET_TIME_MIN;
}

sleet_status task_run_timers(task *t) {
    const sleet_operator *type = t->node->type;
    const sleet_time now = t->worker->now;
    if (t->schedule.wake_due) {
        t->schedule.wake_due = false;
        if (type->wake) SLEET_TRY(type->wake(&t->context));
    }
    const bool key_is_due = keyed_wall_timer_due(t->bolt.keyed) <= t->schedule.free_time;
    if (now < time_min(t->schedule.timer_at, t->schedule.tick_at) && !key_is_due) return SLEET_OK;

    const sleet_duration period = t->node->component->timer_every;
    if (now >= t->schedule.timer_at) t->schedule.timer_at = SLEET_TIME_MAX;
    if (now >= t->schedule.tick_at)
        t->schedule.tick_at = sleet_time_add(now - (now - t->schedule.tick_at) % period, period);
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
    for (size_t i = 0; i < t->out.sender_count; i++)
        SLEET_TRY(sender_signal(&t->out.senders[i], kind));
    return SLEET_OK;
}

bool sleet_is_draining(const sleet_context *ctx) {
    return !TOO_EARLY(ctx) && ctx->task->worker->draining;
}

sleet_status task_end(task *t) {
    t->out.drained = t->worker->draining && !t->out.ended && !t->bolt.dormant;
    t->out.ended = true;
    return signal_all(t, MESSAGE_END);
}

sleet_status task_pass_barrier(task *t) {
    t->checkpoint = t->worker->checkpoint;
    SLEET_TRY(signal_all(t, MESSAGE_BARRIER));
    t->phase = TASK_SAVING;
    const sleet_status status = snapshot_save(t);
    keyed_mark_saved(t->bolt.keyed);
    t->phase = t->worker->checkpoint_is_last ? TASK_FROZEN : TASK_RUNNING;
    return status;
}

bool task_is_settled(const task *t) {
    return t->committed == t->worker->committed;
}

static sleet_status commit(task *t) {
    const worker *w = t->worker;
    if (task_is_settled(t) ||
        (t->schedule.commit_backoff.length && w->now < t->schedule.commit_backoff.until))
        return SLEET_OK;

    const sleet_operator *type = t->node->type;
    const task_phase phase = t->phase;
    t->phase = TASK_COMMITTING;
    const sleet_status status = type->commit ? type->commit(&t->context, w->committed) : SLEET_OK;
    t->phase = phase;
    if (status == SLEET_AGAIN) {
        back_off(&t->schedule.commit_backoff, w->now);
        return SLEET_OK;
    }
    t->schedule.commit_backoff.length = 0;
    t->committed = w->committed;
    return status;
}

sleet_status task_turn(task *t) {
    const worker *w = t->worker;
    if (!t->schedule.held_up)
        t->schedule.free_time += time_max(w->now - t->schedule.last_turn - w->overrun, 0);
    t->schedule.last_turn = w->now;
    stall_note_turn(t);
    t->context.error.message[0] = '\0';
    if (atomic_load(&t->schedule.woken) && atomic_exchange(&t->schedule.woken, false)) {
        t->schedule.wake_due = true;
        end_backoffs(t);
    }
    SLEET_TRY(commit(t));
    return node_is_spout(t->node) ? spout_turn(t) : bolt_turn(t);
}

sleet_time task_deadline(const task *t) {
    const sleet_time commit_at =
        task_is_settled(t) ? SLEET_TIME_MAX : t->schedule.commit_backoff.until;
    if (t->out.ended || t->bolt.dormant || t->phase == TASK_FROZEN || task_is_full(t))
        return time_min(commit_at, stall_deadline(t));
    const sleet_time own = node_is_spout(t->node) ? spout_deadline(t) : bolt_deadline(t);
    return time_min(time_min(commit_at, own), time_min(t->schedule.timer_at, t->schedule.tick_at));
}
