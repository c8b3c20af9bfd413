#include "runtime/worker/channel.h"

#include "runtime/transport/columns.h"
#include "runtime/worker/worker.h"

static sleet_status send_frame(const sender *o, const message *p) {
    worker *w = o->task->worker;
    sleet_error *err = &o->task->context.error;
    if (!p->count)
        return peer_links_send(
            w->peers, o->worker, FRAME_SIGNAL,
            SLEET_VALUES(sleet_u64(o->channel), sleet_u64(p->kind), sleet_i64(p->watermark)), err);
    sleet_value body[BATCH_BODY_SIZE];
    SLEET_TRY(columns_encode(p, o->channel, &w->scratch, body));
    return peer_links_send(w->peers, o->worker, FRAME_BATCH, (sleet_values){body, BATCH_BODY_SIZE},
                           err);
}

static sleet_status hand_over(sender *o, message *p) {
    worker *w = o->task->worker;
    o->credit -= (int64_t)p->price;
    o->handed_over += p->count;
    if (o->local) {
        message_push(&o->local->inbox, p);
        w->busy = true;
        return SLEET_OK;
    }
    const sleet_status status = send_frame(o, p);
    message_free(&w->pool, p);
    return status;
}

/* Queues `added`, if it is not NULL, and sends as much of the backlog as the credit admits. */
static sleet_status pump(sender *o, message *added) {
    o->task->full_senders -= o->backlog.first != NULL;
    if (added) message_push(&o->backlog, added);
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && o->backlog.first && (o->credit > 0 || !o->backlog.first->price))
        status = hand_over(o, message_pop(&o->backlog));
    o->task->full_senders += o->backlog.first != NULL;
    return status;
}

static sleet_status seal(sender *o) {
    message *batch = o->open;
    if (!batch) return SLEET_OK;
    o->open = NULL;
    o->idle = false;
    batch->watermark = o->watermark = o->task->watermark;
    batch->origin.batched = batch->count > 1;
    return pump(o, batch);
}

sleet_status sender_renew(sender *o, size_t bytes) {
    const bool has_filled_one = o->open != NULL;
    if (has_filled_one && !o->local && bytes < LARGE_BATCH_BYTES &&
        o->task->worker->plan->options.credit_bytes >= (size_t)4 * LARGE_BATCH_BYTES)
        bytes = LARGE_BATCH_BYTES;
    SLEET_TRY(seal(o));
    o->open = message_new_batch(&o->task->worker->pool, bytes);
    if (!o->open) return SLEET_ERR_MEMORY;
    o->open->origin = o->origin;
    o->open->origin.created = sleet_wall_time(&o->task->context);
    return SLEET_OK;
}

sleet_status sender_signal(sender *o, message_kind kind) {
    SLEET_TRY(seal(o));
    o->watermark = o->task->watermark;
    message *signal = message_new_signal(kind, o->watermark);
    return signal ? pump(o, signal) : SLEET_ERR_MEMORY;
}

sleet_status sender_flush(sender *o) {
    /* Without credit a batch would only wait, so it may as well go on filling. */
    if (o->open && o->credit <= 0) return SLEET_OK;
    SLEET_TRY(seal(o));
    const task *t = o->task;
    if (t->ended || (o->watermark == t->watermark && o->idle == t->idle)) return SLEET_OK;
    o->idle = t->idle;
    return sender_signal(o, t->idle ? MESSAGE_IDLE : MESSAGE_DATA);
}

sleet_status sender_add_credit(sender *o, size_t bytes) {
    o->credit += (int64_t)bytes;
    return pump(o, NULL);
}

void sender_release(sender *o) {
    message_free(&o->task->worker->pool, o->open);
    message_queue_clear(&o->backlog, &o->task->worker->pool);
}

sleet_status receiver_finish_message(receiver *in) {
    worker *w = in->task->worker;
    message *done = message_pop(&in->inbox);
    in->owed += done->price;
    in->cursor = 0;
    message_free(&w->pool, done);

    /* Credit crosses to another worker a part of the window at a time. The sender cannot starve:
     * it stops only when it is owed the whole. */
    const size_t owed = in->owed;
    if (!owed || (!in->local && owed < w->plan->options.credit_bytes / 4)) return SLEET_OK;
    in->owed = 0;
    if (in->local) return sender_add_credit(in->local, owed);
    return peer_links_send(w->peers, in->worker, FRAME_CREDIT,
                           SLEET_VALUES(sleet_u64(in->channel), sleet_u64(owed)),
                           &in->task->context.error);
}
