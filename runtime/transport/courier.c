#include "runtime/transport/courier.h"

#include "runtime/record.h"
#include <inttypes.h>
#include <sleet/codec.h>
#include <stdlib.h>

enum { HEADER_VERSION, HEADER_EPOCH, HEADER_FROM, HEADER_SEQUENCE, HEADER_KIND, HEADER_SIZE };

enum { BEATEN_WORKERS_MAX = 16 };

static const char *const body_shapes[FRAME_KIND_COUNT] = {
    [FRAME_HEARTBEAT] = "",  [FRAME_BATCH] = "uuuiibbbbbb",
    [FRAME_SIGNAL] = "uui",  [FRAME_CREDIT] = "uu",
    [FRAME_ACKS] = "b",      [FRAME_PROGRESS] = "ui",
    [FRAME_HELLO] = "us",    [FRAME_SAVED] = "suu",
    [FRAME_ENDED] = "",      [FRAME_CLOSED] = "b",
    [FRAME_FAILED] = "us",   [FRAME_INTERRUPT] = "",
    [FRAME_START] = "b",     [FRAME_CHECKPOINT] = "ut",
    [FRAME_COMMIT] = "u",    [FRAME_DRAIN] = "",
    [FRAME_CLOSE] = "",      [FRAME_EXIT] = "",
    [FRAME_FIGURES] = "bbb",
};

sleet_status courier_init(courier *c, transport *t, uint32_t self, uint32_t worker_count,
                          uint32_t epoch, sleet_error *err) {
    *c = (courier){.transport = t, .self = self, .coordinator = worker_count, .epoch = epoch};
    c->links = calloc(worker_count + 1, sizeof *c->links);
    return c->links ? SLEET_OK : sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
}

void courier_release(courier *c) {
    free(c->links);
    sleet_buffer_release(&c->encoded);
    *c = (courier){0};
}

sleet_status courier_connect(courier *c, uint32_t node, const char *endpoint, sleet_error *err) {
    if (c->links[node].connected) return SLEET_OK;
    SLEET_TRY(c->transport->connect(c->transport, node, endpoint, err));
    c->links[node].connected = true;
    return SLEET_OK;
}

sleet_status courier_send(courier *c, uint32_t to, frame_kind kind, sleet_values body,
                          sleet_error *err) {
    const sleet_value header[HEADER_SIZE] = {
        [HEADER_VERSION] = sleet_u64(WIRE_VERSION),
        [HEADER_EPOCH] = sleet_u64(c->epoch),
        [HEADER_FROM] = sleet_u64(c->self),
        [HEADER_SEQUENCE] = sleet_u64(c->links[to].sent),
        [HEADER_KIND] = sleet_u64(kind),
    };
    c->encoded.size = 0;
    if (sleet_values_encode((sleet_values){header, HEADER_SIZE}, &c->encoded) != SLEET_OK ||
        sleet_values_encode(body, &c->encoded) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    c->links[to].sent++;
    return c->transport->send(c->transport, to, (sleet_str){c->encoded.data, c->encoded.size}, err);
}

sleet_status courier_broadcast(courier *c, frame_kind kind, sleet_values body, sleet_error *err) {
    for (uint32_t node = 0; node < c->coordinator; node++)
        if (node != c->self) SLEET_TRY(courier_send(c, node, kind, body, err));
    return SLEET_OK;
}

static sleet_status beat(courier *c, uint32_t node, sleet_error *err) {
    courier_link *link = &c->links[node];
    if (link->connected && link->sent == link->sent_at_last_beat)
        SLEET_TRY(courier_send(c, node, FRAME_HEARTBEAT, FRAME_EMPTY, err));
    link->sent_at_last_beat = link->sent;
    return SLEET_OK;
}

sleet_status courier_beat(courier *c, sleet_error *err) {
    for (uint32_t i = 0; i < c->coordinator && i < BEATEN_WORKERS_MAX; i++) {
        SLEET_TRY(beat(c, c->next_beaten, err));
        c->next_beaten = (c->next_beaten + 1) % c->coordinator;
    }
    return beat(c, c->coordinator, err);
}

static sleet_status damaged(sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_WORKER, "a damaged frame arrived");
}

static sleet_status open_frame(courier *c, const sleet_value *header, sleet_str body, frame *out,
                               sleet_error *err) {
    const uint64_t from = header[HEADER_FROM].u64, kind = header[HEADER_KIND].u64;
    if (from > c->coordinator || from == c->self || kind >= FRAME_KIND_COUNT ||
        record_read(&body, body_shapes[kind], out->body) != SLEET_OK || body.size)
        return damaged(err);
    out->kind = (frame_kind)kind;
    out->from = (uint32_t)from;

    const uint64_t expected = c->links[from].received++;
    if (header[HEADER_SEQUENCE].u64 == expected) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_WORKER,
                           "frames from %s %" PRIu64 " were lost: number %" PRIu64
                           " came in place of %" PRIu64,
                           from == c->coordinator ? "the coordinator, node" : "worker", from,
                           header[HEADER_SEQUENCE].u64, expected);
}

sleet_status courier_receive(courier *c, frame *out, sleet_error *err) {
    for (;;) {
        sleet_str bytes;
        sleet_value header[HEADER_SIZE];
        SLEET_TRY(c->transport->receive(c->transport, &bytes, err));
        if (record_read(&bytes, "uuuuu", header) != SLEET_OK) return damaged(err);
        if (header[HEADER_VERSION].u64 != WIRE_VERSION)
            return sleet_error_set(err, SLEET_ERR_INVALID,
                                   "a peer speaks wire version %" PRIu64
                                   ", and this program %d; run the same build everywhere",
                                   header[HEADER_VERSION].u64, WIRE_VERSION);
        if (header[HEADER_EPOCH].u64 == c->epoch) return open_frame(c, header, bytes, out, err);
    }
}

bool courier_heard_all(const courier *c) {
    for (uint32_t node = 0; node <= c->coordinator; node++)
        if (node != c->self && !c->links[node].received) return false;
    return true;
}

sleet_status courier_refuse(const frame *f, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_WORKER,
                           "node %" PRIu32 " sent a frame of kind %d that makes no sense here",
                           f->from, f->kind);
}
