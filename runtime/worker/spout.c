/* A spout's turn. */
#include "runtime/worker/worker.h"

/* About a batch, so that the bolts work on it while it is still in the cache. */
enum { TUPLES_PER_TURN = 256 };

typedef struct ack_result {
    uint64_t message_id;
    bool acked;
} ack_result;

void spout_init(spout_state *s) {
    *s = (spout_state){.pace = PACE_START};
}

void spout_release(spout_state *s) {
    acker_release(&s->acker);
    sleet_buffer_release(&s->ack_results);
}

static size_t ack_result_count(const spout_state *s) {
    return s->ack_results.size / sizeof(ack_result);
}

sleet_status spout_add_ack_result(task *t, uint64_t message_id, bool acked) {
    const ack_result added = {message_id, acked};
    t->worker->busy = true;
    return sleet_buffer_append(&t->spout.ack_results, &added, sizeof added);
}

static sleet_status tell_ack_result(task *t, ack_result result) {
    const sleet_operator *type = t->node->type;
    if (result.acked) return type->ack ? type->ack(&t->context, result.message_id) : SLEET_OK;
    if (type->fail) {
        t->spout.exhausted &= t->spout.draining;
        t->schedule.backoff.length = 0;
        return type->fail(&t->context, result.message_id);
    }
    return sleet_set_aside(&t->context,
                           &(sleet_reject){
                               .reason = SLEET_FAILED,
                               .detail = "a tuple failed, and the spout cannot replay it",
                           });
}

static sleet_status tell_ack_results(task *t) {
    spout_state *s = &t->spout;
    size_t due = ack_result_count(s);
    if (t->worker->plan->mode == SLEET_CHECKPOINTED) {
        if (t->worker->committed < t->checkpoint) return SLEET_OK;
        due = s->ack_results_saved;
        s->ack_results_saved = 0;
    }
    if (!due) return SLEET_OK;

    /* A callback may emit, and so move the buffer. */
    for (size_t i = 0; i < due; i++)
        SLEET_TRY(tell_ack_result(t, ((ack_result *)s->ack_results.data)[i]));
    s->ack_results.size -= due * sizeof(ack_result);
    memmove(s->ack_results.data, s->ack_results.data + due * sizeof(ack_result),
            s->ack_results.size);
    return SLEET_OK;
}

void sleet_silence_reset(sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return;
    ctx->task->spout.spoke = true;
}

static void notice_activity(task *t) {
    spout_state *s = &t->spout;
    if (!s->spoke && t->out.activity == s->activity_seen) return;
    s->spoke = t->out.idle = false;
    s->activity_seen = t->out.activity;
    s->silent_since = t->schedule.free_time;
}

static bool has_too_many_pending(const task *t) {
    const spout_state *s = &t->spout;
    return acker_count(&s->acker) + ack_result_count(s) >= t->worker->plan->max_pending;
}

static sleet_status read_some(task *t) {
    const uint64_t quota = t->out.activity + TUPLES_PER_TURN;
    for (size_t calls = 1;; calls++) {
        const sleet_status status = task_resume(t, t->node->type->next);
        notice_activity(t);
        if (status == SLEET_END) t->spout.exhausted = true;
        if (status == SLEET_AGAIN)
            t->out.idle = t->schedule.free_time - t->spout.silent_since >= t->node->idle_after;
        if (status == SLEET_END || status == SLEET_AGAIN) return SLEET_OK;
        SLEET_TRY(status);
        if (t->out.activity >= quota || calls == TUPLES_PER_TURN || task_is_full(t) ||
            has_too_many_pending(t) || task_turn_is_over(t, calls))
            return SLEET_OK;
    }
}

static void begin_draining(task *t) {
    t->spout.draining = true;
    t->schedule.backoff.length = 0;
    if (t->node->type->drain)
        t->node->type->drain(&t->context);
    else
        t->spout.exhausted = true;
}

static sleet_status run(task *t) {
    spout_state *s = &t->spout;
    if (t->worker->draining && !s->draining) begin_draining(t);
    SLEET_TRY(task_run_timers(t));
    notice_activity(t);

    s->paused = has_too_many_pending(t) || (!s->draining && pace_is_ahead(t));
    if (!s->exhausted && !s->paused && !task_is_backing_off(t)) SLEET_TRY(read_some(t));

    /* In acked mode a tuple that is still out may fail, and have to be emitted again. */
    const bool awaits_ack_results =
        t->worker->plan->mode == SLEET_ACKED && (acker_count(&s->acker) || ack_result_count(s));
    if (!s->exhausted) return SLEET_OK;
    if (!awaits_ack_results) return task_end(t);
    t->out.idle = true; /* so that bolts flush the holds that those acks wait for */
    return SLEET_OK;
}

sleet_status spout_turn(task *t) {
    SLEET_TRY(tell_ack_results(t));
    if (t->checkpoint < t->worker->checkpoint) {
        t->spout.ack_results_saved = ack_result_count(&t->spout);
        SLEET_TRY(task_pass_barrier(t));
    }
    if (!t->out.ended && t->phase != TASK_FROZEN && !task_is_full(t)) SLEET_TRY(run(t));
    pace_publish(t);
    t->schedule.held_up = task_is_full(t) || t->spout.paused;
    return SLEET_OK;
}

sleet_time spout_deadline(const task *t) {
    return t->spout.exhausted || t->spout.paused ? SLEET_TIME_MAX : t->schedule.backoff.until;
}
