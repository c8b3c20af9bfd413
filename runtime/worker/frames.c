/* What a worker does with each frame that it receives. */
#include "runtime/record.h"
#include "runtime/transport/batch_frame.h"
#include "runtime/worker/snapshot.h"
#include "runtime/worker/worker.h"

static sleet_status take_message(worker *w, const frame *f) {
    const uint64_t channel = f->body[0].u64;
    receiver *in = channel < w->plan->channel_count ? w->receiver_by_channel[channel] : NULL;
    if (!in || in->worker != f->from) return SLEET_ERR_MALFORMED;

    const bool is_batch = f->kind == FRAME_BATCH;
    if (!is_batch && f->body[1].u64 > MESSAGE_FLOWING) return SLEET_ERR_MALFORMED;
    message *m = is_batch ? message_new(&w->pool, MESSAGE_DATA, SLEET_TIME_MIN)
                          : message_new(&w->pool, (message_kind)f->body[1].u64, f->body[2].i64);
    if (!m) return SLEET_ERR_MEMORY;
    sleet_status status = is_batch ? batch_frame_read(f->body, &in->origin, m) : SLEET_OK;
    if (is_batch && m->batch.encoded && !in->task->node->encoder) status = SLEET_ERR_MALFORMED;
    if (status == SLEET_OK)
        message_push(&in->inbox, m, &w->pool);
    else
        message_free(&w->pool, m);
    return status;
}

static sleet_status take_credit(worker *w, const frame *f) {
    const uint64_t channel = f->body[0].u64, bytes = f->body[1].u64;
    sender *s = channel < w->plan->channel_count ? w->sender_by_channel[channel] : NULL;
    if (!s || s->worker != f->from || bytes > UINT32_MAX) return SLEET_ERR_MALFORMED;
    return sender_add_credit(s, (size_t)bytes);
}

static sleet_status take_progress(worker *w, const frame *f) {
    const uint64_t id = f->body[0].u64;
    if (id >= w->plan->task_count || w->task_by_id[id]) return SLEET_ERR_MALFORMED;
    w->progress[id] = f->body[1].i64;
    return SLEET_OK;
}

static sleet_status take_from_peer(worker *w, const frame *f) {
    switch (f->kind) {
    case FRAME_BATCH:
    case FRAME_SIGNAL: return take_message(w, f);
    case FRAME_CREDIT: return take_credit(w, f);
    case FRAME_ACKS: return tree_take_acks(w, value_bytes(&f->body[0]));
    case FRAME_PROGRESS: return take_progress(w, f);
    default: return SLEET_ERR_MALFORMED;
    }
}

static sleet_status take_start(worker *w, const frame *f, sleet_error *err) {
    sleet_str endpoints = value_bytes(&f->body[0]);
    for (uint32_t peer = 0; peer < w->plan->worker_count; peer++) {
        sleet_value endpoint;
        if (record_read(&endpoints, "s", &endpoint) != SLEET_OK) return peer_links_refuse(f, err);
        const char *address = value_keep_text(&endpoint, &w->arena);
        if (!address) return SLEET_ERR_MEMORY;
        if (peer != w->peers->self) SLEET_TRY(peer_links_connect(w->peers, peer, address, err));
    }
    /* Greet the others now, so that each knows at once that all its links are up. */
    SLEET_TRY(peer_links_broadcast(w->peers, FRAME_HEARTBEAT, FRAME_EMPTY, err));
    return worker_start(w, err);
}

static sleet_status take_from_coordinator(worker *w, const frame *f, sleet_error *err) {
    if ((w->phase == WORKER_WAITING) != (f->kind == FRAME_START)) return peer_links_refuse(f, err);
    switch (f->kind) {
    case FRAME_START: return take_start(w, f, err);
    case FRAME_CHECKPOINT:
        if (w->saver.is_under_way || w->plan->mode != SLEET_CHECKPOINTED)
            return peer_links_refuse(f, err);
        return snapshot_begin(w, f->body[0].u64, f->body[1].u64);
    case FRAME_COMMIT: w->committed = f->body[0].u64; break;
    case FRAME_DRAIN: w->draining = true; break;
    case FRAME_CLOSE: w->phase = WORKER_CLOSING; break;
    case FRAME_EXIT: w->phase = WORKER_DISMISSED; break;
    default: return peer_links_refuse(f, err);
    }
    return SLEET_OK;
}

sleet_status worker_take_frame(worker *w, const frame *f, sleet_error *err) {
    if (f->kind == FRAME_HEARTBEAT) return SLEET_OK;
    if (f->from == w->peers->coordinator) return take_from_coordinator(w, f, err);
    const sleet_status status = take_from_peer(w, f);
    return status == SLEET_ERR_MALFORMED ? peer_links_refuse(f, err) : status;
}
