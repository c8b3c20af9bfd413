#include "runtime/transport/peer_links.h"

#include "runtime/record.h"
#include <inttypes.h>
#include <sleet/codec.h>
#include <stdlib.h>

enum { HEADER_VERSION, HEADER_EPOCH, HEADER_FROM, HEADER_SEQUENCE, HEADER_KIND, HEADER_SIZE };

enum { BEATEN_WORKERS_MAX = 16 };

static const char *const body_shapes[FRAME_KIND_COUNT] = {
    [FRAME_HEARTBEAT] = "",  [FRAME_BATCH] = "uuuiibbbb", [FRAME_SIGNAL] = "uui",
    [FRAME_CREDIT] = "uu",   [FRAME_ACKS] = "b",          [FRAME_PROGRESS] = "ui",
    [FRAME_HELLO] = "us",    [FRAME_SAVED] = "tb",        [FRAME_ENDED] = "",
    [FRAME_CLOSED] = "b",    [FRAME_FAILED] = "us",       [FRAME_INTERRUPT] = "",
    [FRAME_START] = "b",     [FRAME_CHECKPOINT] = "ut",   [FRAME_COMMIT] = "u",
    [FRAME_DRAIN] = "",      [FRAME_CLOSE] = "",          [FRAME_EXIT] = "",
    [FRAME_METRICS] = "bbb",
};

sleet_status peer_links_init(peer_links *peers, transport *t, uint32_t self, uint32_t worker_count,
                             uint32_t epoch, sleet_error *err) {
    *peers =
        (peer_links){.transport = t, .self = self, .coordinator = worker_count, .epoch = epoch};
    peers->links = calloc(worker_count + 1, sizeof *peers->links);
    return peers->links ? SLEET_OK : sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
}

void peer_links_release(peer_links *peers) {
    free(peers->links);
    sleet_buffer_release(&peers->encoded);
    *peers = (peer_links){0};
}

sleet_status peer_links_connect(peer_links *peers, uint32_t node, const char *endpoint,
                                sleet_error *err) {
    if (peers->links[node].connected) return SLEET_OK;
    SLEET_TRY(peers->transport->connect(peers->transport, node, endpoint, err));
    peers->links[node].connected = true;
    return SLEET_OK;
}

sleet_status peer_links_send(peer_links *peers, uint32_t to, frame_kind kind, sleet_values body,
                             sleet_error *err) {
    const sleet_value header[HEADER_SIZE] = {
        [HEADER_VERSION] = sleet_u64(WIRE_VERSION),
        [HEADER_EPOCH] = sleet_u64(peers->epoch),
        [HEADER_FROM] = sleet_u64(peers->self),
        [HEADER_SEQUENCE] = sleet_u64(peers->links[to].sent),
        [HEADER_KIND] = sleet_u64(kind),
    };
    peers->encoded.size = 0;
    if (sleet_values_encode((sleet_values){header, HEADER_SIZE}, &peers->encoded) != SLEET_OK ||
        sleet_values_encode(body, &peers->encoded) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    peers->links[to].sent++;
    return peers->transport->send(peers->transport, to,
                                  (sleet_str){peers->encoded.data, peers->encoded.size}, err);
}

sleet_status peer_links_broadcast(peer_links *peers, frame_kind kind, sleet_values body,
                                  sleet_error *err) {
    for (uint32_t node = 0; node < peers->coordinator; node++)
        if (node != peers->self) SLEET_TRY(peer_links_send(peers, node, kind, body, err));
    return SLEET_OK;
}

static sleet_status beat(peer_links *peers, uint32_t node, sleet_error *err) {
    peer_link *link = &peers->links[node];
    if (link->connected && link->sent == link->sent_at_last_beat)
        SLEET_TRY(peer_links_send(peers, node, FRAME_HEARTBEAT, FRAME_EMPTY, err));
    link->sent_at_last_beat = link->sent;
    return SLEET_OK;
}

sleet_status peer_links_beat(peer_links *peers, sleet_error *err) {
    for (uint32_t i = 0; i < peers->coordinator && i < BEATEN_WORKERS_MAX; i++) {
        SLEET_TRY(beat(peers, peers->next_beaten, err));
        peers->next_beaten = (peers->next_beaten + 1) % peers->coordinator;
    }
    return beat(peers, peers->coordinator, err);
}

static sleet_status damaged(sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_WORKER, "a damaged frame arrived");
}

static sleet_status open_frame(peer_links *peers, const sleet_value *header, sleet_str body,
                               frame *out, sleet_error *err) {
    const uint64_t from = header[HEADER_FROM].u64, kind = header[HEADER_KIND].u64;
    if (from > peers->coordinator || from == peers->self || kind >= FRAME_KIND_COUNT ||
        record_read(&body, body_shapes[kind], out->body) != SLEET_OK || body.size)
        return damaged(err);
    out->kind = (frame_kind)kind;
    out->from = (uint32_t)from;

    const uint64_t expected = peers->links[from].received++;
    if (header[HEADER_SEQUENCE].u64 == expected) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_WORKER,
                           "frames from %s %" PRIu64 " were lost: number %" PRIu64
                           " came in place of %" PRIu64,
                           from == peers->coordinator ? "the coordinator, node" : "worker", from,
                           header[HEADER_SEQUENCE].u64, expected);
}

sleet_status peer_links_receive(peer_links *peers, frame *out, sleet_error *err) {
    for (;;) {
        sleet_str bytes;
        sleet_value header[HEADER_SIZE];
        SLEET_TRY(peers->transport->receive(peers->transport, &bytes, err));
        if (record_read(&bytes, "uuuuu", header) != SLEET_OK) return damaged(err);
        if (header[HEADER_VERSION].u64 != WIRE_VERSION)
            return sleet_error_set(err, SLEET_ERR_INVALID,
                                   "a peer speaks wire version %" PRIu64
                                   ", and this program %d; run the same build everywhere",
                                   header[HEADER_VERSION].u64, WIRE_VERSION);
        if (header[HEADER_EPOCH].u64 == peers->epoch)
            return open_frame(peers, header, bytes, out, err);
    }
}

bool peer_links_heard_all(const peer_links *peers) {
    for (uint32_t node = 0; node <= peers->coordinator; node++)
        if (node != peers->self && !peers->links[node].received) return false;
    return true;
}

sleet_status peer_links_refuse(const frame *f, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_WORKER,
                           "node %" PRIu32 " sent a frame of kind %d that makes no sense here",
                           f->from, f->kind);
}
