/* A bolt's turn: it reads messages, and between them does what their signals call for. */
#include "runtime/worker/worker.h"

enum { MESSAGES_PER_TURN = 16 };

/* In the order in which they are done. */
enum {
    PENDING_WATERMARK = 1 << 0,
    PENDING_IDLE = 1 << 1,
    PENDING_END = 1 << 2,
    PENDING_FLUSH = 1 << 3
};

void bolt_init(bolt_state *b) {
    *b = (bolt_state){
        .watermark = SLEET_TIME_MIN,
        .settled = SLEET_TIME_MIN,
        .limit = SLEET_TIME_MAX,
        .holds = HOLD_LIST_EMPTY,
    };
}

void bolt_release(bolt_state *b, message_pool *pool) {
    for (size_t i = 0; i < b->receiver_count; i++)
        message_queue_clear(&b->receivers[i].inbox, pool);
    hold_list_release(&b->holds);
}

void bolt_raise_watermark(bolt_state *b, sleet_time watermark) {
    if (watermark <= b->watermark) return;
    b->watermark = watermark;
    b->pending_callbacks |= PENDING_WATERMARK;
}

/* Works out what the receivers say together, and which callbacks follow from the changes. In a
 * drain an input that has ended still holds the watermark back, since a later run goes on with
 * it. */
static void review_receivers(task *t) {
    bolt_state *b = &t->bolt;
    sleet_time least_active = SLEET_TIME_MAX, greatest = SLEET_TIME_MIN;
    const bool resumes_later = t->worker->draining && t->worker->plan->mode == SLEET_CHECKPOINTED;
    bool any_active = false, any_open = false, aligned = true;
    for (const receiver *in = b->receivers; in < b->receivers + b->receiver_count; in++) {
        aligned &= in->at_barrier;
        any_open |= !in->ended;
        if (in->ended && !resumes_later) continue;
        any_active |= !in->idle;
        greatest = time_max(greatest, in->watermark);
        if (!in->idle) least_active = time_min(least_active, in->watermark);
    }
    bolt_raise_watermark(b, any_active ? least_active : greatest);

    const bool idle = any_open && !any_active;
    if (idle && !b->inputs_idle) b->pending_callbacks |= PENDING_IDLE | PENDING_FLUSH;
    if (!any_open && !b->inputs_ended) b->pending_callbacks |= PENDING_END | PENDING_FLUSH;
    if (aligned && !b->aligned) b->pending_callbacks |= PENDING_FLUSH;
    b->inputs_idle = idle;
    b->inputs_ended = !any_open;
    b->aligned = aligned;
}

static sleet_status call_watermark(sleet_context *ctx) {
    return ctx->node->type->watermark(ctx, ctx->task->bolt.watermark);
}

static sleet_status run_if_pending(task *t, unsigned which,
                                   sleet_status (*callback)(sleet_context *)) {
    if (!(t->bolt.pending_callbacks & which)) return SLEET_OK;
    if (callback && !t->out.ended && !t->bolt.dormant) {
        if (task_is_backing_off(t) || task_is_full(t)) return SLEET_AGAIN;
        SLEET_TRY(task_resume(t, callback));
    }
    t->bolt.pending_callbacks &= ~which;
    return SLEET_OK;
}

/* SLEET_AGAIN while one is unfinished. */
static sleet_status run_pending_callbacks(task *t) {
    const sleet_operator *type = t->node->type;
    bolt_state *b = &t->bolt;
    SLEET_TRY(run_if_pending(t, PENDING_WATERMARK, type->watermark ? call_watermark : NULL));
    b->settled = b->watermark;
    SLEET_TRY(run_if_pending(t, PENDING_IDLE, type->idle));
    SLEET_TRY(run_if_pending(t, PENDING_END, b->keeps_open_rows ? NULL : type->end));
    return run_if_pending(t, PENDING_FLUSH, type->flush);
}

/* Holds stand in the way of the end or a barrier, and no more input will come until they go. A bolt
 * that can be woken may be waiting for the outside world, which can take any time. */
static sleet_status await_holds(task *t) {
    const sleet_operator *type = t->node->type;
    const sleet_duration timeout = t->worker->plan->ack_timeout;
    hold_list *holds = &t->bolt.holds;
    const char *place = t->bolt.inputs_ended ? "the end of input" : "a checkpoint";
    if (!type->timer && !type->wake)
        return sleet_fail(&t->context, SLEET_ERR_INVALID,
                          "it still holds tuples at %s; end them in the flush callback", place);
    if (!holds->overdue_at) holds->overdue_at = sleet_time_add(t->schedule.free_time, timeout);
    if (t->schedule.free_time < holds->overdue_at) return SLEET_AGAIN;

    char waited[SLEET_TIME_TEXT_MAX];
    sleet_duration_format(timeout, waited);
    if (!type->wake)
        return sleet_fail(&t->context, SLEET_ERR_TIMEOUT,
                          "its holds have kept %s waiting for %s (ack_timeout); end them in the "
                          "flush callback, or call sleet_hold_reset_timeout",
                          place, waited);
    sleet_log(&t->context, SLEET_LOG_WARNING, "its holds have kept %s waiting for %s", place,
              waited);
    holds->overdue_at = SLEET_FOREVER;
    return SLEET_AGAIN;
}

/* Runs the pending callbacks, and passes on what they lead to. SLEET_AGAIN while no input can be
 * read. */
static sleet_status settle(task *t) {
    bolt_state *b = &t->bolt;
    SLEET_TRY(run_pending_callbacks(t));
    const bool holding = b->holds.first != NULL;
    const sleet_time held = hold_list_watermark(&b->holds);
    t->out.watermark = time_max(t->out.watermark, time_min(time_min(b->settled, b->limit), held));
    t->out.idle = b->inputs_idle && !holding;

    if (holding && (b->inputs_ended || b->aligned)) return await_holds(t);
    if (b->inputs_ended && !t->out.ended) SLEET_TRY(task_end(t));
    if (!b->aligned) return SLEET_OK;

    /* A barrier from another worker can arrive before the coordinator's word of it. */
    if (t->checkpoint == t->worker->checkpoint) return SLEET_AGAIN;
    b->aligned = false;
    b->probe.is_on &= t->schedule.free_time < b->probe.until;
    for (size_t i = 0; i < b->receiver_count; i++) b->receivers[i].at_barrier = false;
    SLEET_TRY(task_pass_barrier(t));
    return t->phase == TASK_FROZEN ? SLEET_AGAIN : SLEET_OK;
}

static sleet_status read_tuples(task *t, receiver *in) {
    if (t->out.ended) return sleet_fail(&t->context, SLEET_ERR_STATE, "a tuple came after the end");
    t->bolt.dormant = false;
    if (in->idle) {
        in->idle = false;
        review_receivers(t);
    }
    return bolt_process(t, in);
}

static sleet_status tell_input_end(task *t, size_t input) {
    if (--t->bolt.open_channels[input]) return SLEET_OK;
    const sleet_operator *type = t->node->type;
    if (!type->input_end || t->out.ended || t->bolt.keeps_open_rows) return SLEET_OK;
    return task_refuse_again(t, "input_end", type->input_end(&t->context, input));
}

static sleet_status read_message(task *t, receiver *in) {
    const message_kind kind = in->inbox.first->kind;
    t->worker->busy = true;
    if (in->inbox.first->batch.count) SLEET_TRY(read_tuples(t, in));
    in->watermark = time_max(in->watermark, in->inbox.first->watermark);
    SLEET_TRY(receiver_finish_message(in));

    if (kind == MESSAGE_DATA || kind == MESSAGE_IDLE) in->idle = kind == MESSAGE_IDLE;
    if (kind == MESSAGE_BARRIER) in->at_barrier = true;
    if (kind == MESSAGE_END) in->ended = true;
    stall_take_message(t, in, kind);
    review_receivers(t);
    return kind == MESSAGE_END ? tell_input_end(t, in->origin.input) : SLEET_OK;
}

/* The next receiver in turn that has a message to read, or NULL. */
static receiver *choose_receiver(bolt_state *b) {
    for (size_t tried = 0; tried < b->receiver_count; tried++) {
        receiver *in = &b->receivers[b->next_receiver];
        if (++b->next_receiver == b->receiver_count) b->next_receiver = 0;
        if (in->inbox.first && !in->at_barrier && !(b->paused && in->inbox.first->batch.count))
            return in;
    }
    return NULL;
}

static sleet_status read_messages(task *t) {
    SLEET_TRY(settle(t));
    for (size_t messages = 1; messages <= MESSAGES_PER_TURN && !task_is_full(t); messages++) {
        receiver *in = choose_receiver(&t->bolt);
        if (!in) break;
        SLEET_TRY(read_message(t, in));
        SLEET_TRY(settle(t));
        if (task_turn_is_over(t, 1)) break;
    }
    return SLEET_OK;
}

sleet_status bolt_turn(task *t) {
    if (t->phase != TASK_FROZEN && !task_is_full(t)) {
        if (!t->out.ended && !t->bolt.dormant) SLEET_TRY(task_run_timers(t));
        SLEET_TRY(keyed_expire(t->bolt.keyed));
        SLEET_TRY(hold_list_expire(t));
        const sleet_status status = read_messages(t);
        if (status != SLEET_AGAIN) SLEET_TRY(status);
    }
    t->schedule.held_up = task_is_full(t);
    return SLEET_OK;
}

sleet_time bolt_deadline(const task *t) {
    const bolt_state *b = &t->bolt;
    const bool awaits_holds = b->holds.overdue_at && !b->pending_callbacks;
    const sleet_duration due = time_min(time_min(b->holds.check_at, keyed_deadline(b->keyed)),
                                        awaits_holds ? b->holds.overdue_at : SLEET_FOREVER);
    const sleet_time expiry_at =
        due == SLEET_FOREVER
            ? SLEET_TIME_MAX
            : sleet_time_add(t->schedule.last_turn, sleet_time_sub(due, t->schedule.free_time));
    return time_min(expiry_at, b->pending_callbacks ? t->schedule.backoff.until : SLEET_TIME_MAX);
}
