/* Each node binds one PULL socket, and has a PUSH socket to each other node. There is no high-water
 * mark, since credits bound what is in flight and a send must never block, and no ZMTP heartbeat,
 * since that turns a slow reader into lost frames. Nothing is left to linger for: a job's end is
 * acknowledged before any socket closes. */
#include "runtime/transport/sockets.h"
#include "runtime/transport/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <zmq.h>

typedef struct zeromq_transport {
    transport base;
    char endpoint[ENDPOINT_TEXT_MAX];
    sockets sockets;
    void *inbound;
    zmq_msg_t received;
    uint32_t node_count;
    void *outbound[];
} zeromq_transport;

static void *open_socket(const zeromq_transport *z, int type) {
    void *socket = sockets_new(&z->sockets, type);
    if (socket) socket_set(socket, type == ZMQ_PUSH ? ZMQ_SNDHWM : ZMQ_RCVHWM, 0);
    return socket;
}

static sleet_status zeromq_connect(transport *self, uint32_t node, const char *endpoint,
                                   sleet_error *err) {
    zeromq_transport *z = (zeromq_transport *)self;
    z->outbound[node] = open_socket(z, ZMQ_PUSH);
    return sockets_connect(&z->sockets, z->outbound[node], endpoint, err);
}

/* With no high-water mark, EAGAIN means that ZeroMQ has given the link up, as it does when the
 * peer fails the handshake. The frame is then lost like any other. */
static sleet_status zeromq_send(transport *self, uint32_t node, sleet_str frame, sleet_error *err) {
    zeromq_transport *z = (zeromq_transport *)self;
    while (zmq_send(z->outbound[node], frame.data, frame.size, ZMQ_DONTWAIT) < 0 && errno != EAGAIN)
        if (errno != EINTR) return socket_error(err, "send from", z->endpoint);
    return SLEET_OK;
}

static sleet_status zeromq_receive(transport *self, sleet_str *frame, sleet_error *err) {
    zeromq_transport *z = (zeromq_transport *)self;
    while (zmq_msg_recv(&z->received, z->inbound, ZMQ_DONTWAIT) < 0) {
        if (errno == EAGAIN) return SLEET_AGAIN;
        if (errno != EINTR) return socket_error(err, "receive at", z->endpoint);
    }
    *frame = (sleet_str){zmq_msg_data(&z->received), zmq_msg_size(&z->received)};
    return SLEET_OK;
}

static void zeromq_free(transport *self) {
    zeromq_transport *z = (zeromq_transport *)self;
    zmq_msg_close(&z->received);
    for (uint32_t node = 0; node < z->node_count; node++)
        if (z->outbound[node]) zmq_close(z->outbound[node]);
    if (z->inbound) zmq_close(z->inbound);
    sockets_close(&z->sockets);
    free(z);
}

static sleet_status listen_at(zeromq_transport *z, const char *endpoint, const cluster_key *key,
                              sleet_error *err) {
    SLEET_TRY(sockets_open(&z->sockets, key, err));
    z->inbound = open_socket(z, ZMQ_PULL);
    return sockets_bind(&z->sockets, z->inbound, endpoint, z->endpoint, &z->base.fd, err);
}

sleet_status transport_new_zeromq(const char *endpoint, const cluster_key *key, uint32_t node_count,
                                  transport **out, sleet_error *err) {
    zeromq_transport *z = calloc(1, sizeof *z + node_count * sizeof *z->outbound);
    if (!z) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    z->base =
        (transport){z->endpoint, -1, zeromq_connect, zeromq_send, zeromq_receive, zeromq_free};
    z->node_count = node_count;
    zmq_msg_init(&z->received);
    const sleet_status status = listen_at(z, endpoint, key, err);
    if (status == SLEET_OK)
        *out = &z->base;
    else
        zeromq_free(&z->base);
    return status;
}
