#include "runtime/worker/channel.h"

#include "runtime/transport/columns.h"
#include "runtime/worker/worker.h"

static sleet_status send_frame(const outlet *o, const parcel *p) {
    worker *w = o->task->worker;
    sleet_error *err = &o->task->context.error;
    if (!p->count)
        return courier_send(
            w->courier, o->worker, FRAME_SIGNAL,
            SLEET_VALUES(sleet_u64(o->channel), sleet_u64(p->kind), sleet_i64(p->watermark)), err);
    sleet_value body[BATCH_BODY_SIZE];
    SLEET_TRY(columns_encode(p, o->channel, &w->scratch, body));
    return courier_send(w->courier, o->worker, FRAME_BATCH, (sleet_values){body, BATCH_BODY_SIZE},
                        err);
}

static sleet_status hand_over(outlet *o, parcel *p) {
    worker *w = o->task->worker;
    o->credit -= (int64_t)p->price;
    o->handed_over += p->count;
    if (o->local) {
        parcel_push(&o->local->inbox, p);
        w->busy = true;
        return SLEET_OK;
    }
    const sleet_status status = send_frame(o, p);
    parcel_free(&w->pool, p);
    return status;
}

/* Queues `added`, if it is not NULL, and sends as much of the backlog as the credit admits. */
static sleet_status pump(outlet *o, parcel *added) {
    o->task->full_outlets -= o->backlog.first != NULL;
    if (added) parcel_push(&o->backlog, added);
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK && o->backlog.first && (o->credit > 0 || !o->backlog.first->price))
        status = hand_over(o, parcel_pop(&o->backlog));
    o->task->full_outlets += o->backlog.first != NULL;
    return status;
}

static sleet_status seal(outlet *o) {
    parcel *batch = o->open;
    if (!batch) return SLEET_OK;
    o->open = NULL;
    o->idle = false;
    batch->watermark = o->watermark = o->task->watermark;
    batch->origin.batched = batch->count > 1;
    return pump(o, batch);
}

sleet_status outlet_renew(outlet *o, size_t bytes) {
    const bool has_filled_one = o->open != NULL;
    if (has_filled_one && !o->local && bytes < LARGE_BATCH_BYTES &&
        o->task->worker->plan->options.credit_bytes >= (size_t)4 * LARGE_BATCH_BYTES)
        bytes = LARGE_BATCH_BYTES;
    SLEET_TRY(seal(o));
    o->open = parcel_new_batch(&o->task->worker->pool, bytes);
    if (!o->open) return SLEET_ERR_MEMORY;
    o->open->origin = o->origin;
    o->open->origin.created = sleet_wall_time(&o->task->context);
    return SLEET_OK;
}

sleet_status outlet_signal(outlet *o, parcel_kind kind) {
    SLEET_TRY(seal(o));
    o->watermark = o->task->watermark;
    parcel *signal = parcel_new_signal(kind, o->watermark);
    return signal ? pump(o, signal) : SLEET_ERR_MEMORY;
}

sleet_status outlet_flush(outlet *o) {
    /* Without credit a batch would only wait, so it may as well go on filling. */
    if (o->open && o->credit <= 0) return SLEET_OK;
    SLEET_TRY(seal(o));
    const task *t = o->task;
    if (t->ended || (o->watermark == t->watermark && o->idle == t->idle)) return SLEET_OK;
    o->idle = t->idle;
    return outlet_signal(o, t->idle ? PARCEL_IDLE : PARCEL_DATA);
}

sleet_status outlet_add_credit(outlet *o, size_t bytes) {
    o->credit += (int64_t)bytes;
    return pump(o, NULL);
}

void outlet_release(outlet *o) {
    parcel_free(&o->task->worker->pool, o->open);
    parcel_queue_clear(&o->backlog, &o->task->worker->pool);
}

sleet_status intake_finish_parcel(intake *in) {
    worker *w = in->task->worker;
    parcel *done = parcel_pop(&in->inbox);
    in->owed += done->price;
    in->cursor = 0;
    parcel_free(&w->pool, done);

    /* Credit crosses to another worker a part of the window at a time. The sender cannot starve:
     * it stops only when it is owed the whole. */
    const size_t owed = in->owed;
    if (!owed || (!in->local && owed < w->plan->options.credit_bytes / 4)) return SLEET_OK;
    in->owed = 0;
    if (in->local) return outlet_add_credit(in->local, owed);
    return courier_send(w->courier, in->worker, FRAME_CREDIT,
                        SLEET_VALUES(sleet_u64(in->channel), sleet_u64(owed)),
                        &in->task->context.error);
}
