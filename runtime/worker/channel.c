#include "runtime/worker/channel.h"

#include "runtime/transport/batch_frame.h"
#include "runtime/worker/worker.h"

/* Fewer rows than this are not worth a message of their own. */
enum { TAKEN_ROWS_MIN = 32 };

/* Each frame wakes threads on both sides, so with this much credit a busy channel to another worker
 * sends the largest batches. */
enum { LARGE_BATCH_CREDIT_MIN = 512 << 10 };

static sleet_status send_batch(const sender *s, message *m) {
    sleet_value body[BATCH_BODY_SIZE];
    batch_frame_write(m, s->channel, body);
    return peer_links_send(s->task->worker->peers, s->worker, FRAME_BATCH,
                           (sleet_values){body, BATCH_BODY_SIZE}, &s->task->context.error);
}

/* Sends the bytes that the sink will write, in place of the rows. An encoder reserves generously,
 * so its buffer stays with the worker: a message that large would not be used again. */
static sleet_status send_encoded(const sender *s, message *m) {
    sleet_buffer *bytes = &s->task->worker->scratch;
    bytes->size = 0;
    SLEET_TRY(s->target->encoder(s->target->encoder_config, &m->batch, bytes));
    message encoded = *m;
    encoded.batch.text = *bytes;
    encoded.batch.encoded = true;
    return send_batch(s, &encoded);
}

static sleet_status send_frame(const sender *s, message *m) {
    worker *w = s->task->worker;
    sleet_error *err = &s->task->context.error;
    if (!m->batch.count)
        return peer_links_send(
            w->peers, s->worker, FRAME_SIGNAL,
            SLEET_VALUES(sleet_u64(s->channel), sleet_u64(m->kind), sleet_i64(m->watermark)), err);
    return s->target->encoder ? send_encoded(s, m) : send_batch(s, m);
}

static sleet_status hand_over(sender *s, message *m) {
    worker *w = s->task->worker;
    s->credit -= (int64_t)m->price;
    if (s->local) {
        message_push(&s->local->inbox, m, &w->pool);
        w->busy = true;
        return SLEET_OK;
    }
    const sleet_status status = send_frame(s, m);
    message_free(&w->pool, m);
    return status;
}

/* Queues `added`, if it is not NULL, and sends as much of the backlog as the credit admits. */
static sleet_status pump(sender *s, message *added) {
    s->task->out.full_senders -= s->backlog.first != NULL;
    if (added) message_push(&s->backlog, added, &s->task->worker->pool);
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && s->backlog.first && (s->credit > 0 || !s->backlog.first->price))
        status = hand_over(s, message_pop(&s->backlog));
    s->task->out.full_senders += s->backlog.first != NULL;
    return status;
}

static sleet_status seal(sender *s) {
    message *m = s->open;
    if (!m) return SLEET_OK;
    s->open = NULL;
    s->idle = false;
    m->watermark = s->watermark = s->task->out.watermark;
    m->origin.batched = m->batch.count > 1;
    m->price = m->batch.count ? message_bytes(m) : 0;
    return pump(s, m);
}

/* Seals the open message, and opens one whose batch has yet to be started. */
static sleet_status renew(sender *s) {
    SLEET_TRY(seal(s));
    s->open = message_new(&s->task->worker->pool, MESSAGE_DATA, SLEET_TIME_MIN);
    if (!s->open) return SLEET_ERR_MEMORY;
    s->open->origin = s->origin;
    s->open->origin.created = sleet_wall_time(&s->task->context);
    return SLEET_OK;
}

sleet_status sender_make_room(sender *s) {
    if (s->open && !sleet_batch_is_full(&s->open->batch)) return SLEET_OK;
    const bool large = s->open && !s->local &&
                       s->task->worker->plan->options.credit_bytes >= LARGE_BATCH_CREDIT_MIN;
    SLEET_TRY(renew(s));
    return sleet_batch_start(&s->open->batch, s->origin.schema->fields->count,
                             large ? SLEET_BATCH_ROWS_MAX : SLEET_BATCH_ROWS);
}

sleet_status sender_add_rows(sender *s, const sleet_batch *from, const uint16_t *rows,
                             size_t count) {
    s->tuple_count += count;
    for (size_t taken; count; rows += taken, count -= taken) {
        SLEET_TRY(sender_make_room(s));
        SLEET_TRY(sleet_batch_append_rows(&s->open->batch, from, rows, count, &taken));
    }
    return SLEET_OK;
}

sleet_status sender_add_batch(sender *s, sleet_batch *batch, bool may_take) {
    if (!may_take || !s->local || batch->count < TAKEN_ROWS_MIN) {
        uint16_t rows[SLEET_BATCH_ROWS_MAX];
        for (size_t row = 0; row < batch->count; row++) rows[row] = (uint16_t)row;
        return sender_add_rows(s, batch, rows, batch->count);
    }
    SLEET_TRY(renew(s));
    const sleet_batch spare = s->open->batch;
    s->open->batch = *batch;
    s->tuple_count += batch->count;
    *batch = (sleet_batch){.text = spare.text, .cells = spare.cells};
    return seal(s);
}

sleet_status sender_signal(sender *s, message_kind kind) {
    SLEET_TRY(seal(s));
    s->watermark = s->task->out.watermark;
    message *signal = message_new(&s->task->worker->pool, kind, s->watermark);
    return signal ? pump(s, signal) : SLEET_ERR_MEMORY;
}

sleet_status sender_flush(sender *s) {
    /* Without credit a batch would only wait, so it may as well go on filling. */
    if (s->open && s->credit <= 0) return SLEET_OK;
    SLEET_TRY(seal(s));
    const task *t = s->task;
    if (t->out.ended) return SLEET_OK;
    if (s->stalled != stall_is_passed_on(t)) {
        s->stalled = !s->stalled;
        SLEET_TRY(sender_signal(s, s->stalled ? MESSAGE_STALLED : MESSAGE_FLOWING));
    }
    if (s->watermark == t->out.watermark && s->idle == t->out.idle) return SLEET_OK;
    s->idle = t->out.idle;
    return sender_signal(s, t->out.idle ? MESSAGE_IDLE : MESSAGE_DATA);
}

sleet_status sender_add_credit(sender *s, size_t bytes) {
    s->credit += (int64_t)bytes;
    return pump(s, NULL);
}

void sender_release(sender *s) {
    message_free(&s->task->worker->pool, s->open);
    message_queue_clear(&s->backlog, &s->task->worker->pool);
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
