/* Each node binds one PULL socket, and has a PUSH socket to each other node. There is no high-water
 * mark, since credits bound what is in flight and a send must never block, and no ZMTP heartbeat,
 * since that turns a slow reader into lost frames. */
#include "runtime/transport/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <zmq.h>

typedef struct zeromq_transport {
    transport base;
    char endpoint[256];
    void *context, *inbound;
    zmq_msg_t received;
    uint32_t node_count;
    void *outbound[];
} zeromq_transport;

static sleet_status failure(sleet_error *err, const char *action, const char *endpoint) {
    return sleet_error_set(err, SLEET_ERR_IO, "ZeroMQ cannot %s %s: %s", action, endpoint,
                           zmq_strerror(errno));
}

static void *open_socket(const zeromq_transport *z, int type) {
    /* Nothing is left to linger for: a job's end is acknowledged before any socket closes. */
    static const int zeroed[] = {ZMQ_SNDHWM, ZMQ_RCVHWM, ZMQ_LINGER};
    const int zero = 0;
    void *socket = zmq_socket(z->context, type);
    for (size_t i = 0; socket && i < sizeof zeroed / sizeof *zeroed; i++)
        zmq_setsockopt(socket, zeroed[i], &zero, sizeof zero);
    return socket;
}

static sleet_status zeromq_connect(transport *self, uint32_t node, const char *endpoint,
                                   sleet_error *err) {
    zeromq_transport *z = (zeromq_transport *)self;
    z->outbound[node] = open_socket(z, ZMQ_PUSH);
    if (z->outbound[node] && zmq_connect(z->outbound[node], endpoint) == 0) return SLEET_OK;
    return failure(err, "connect to", endpoint);
}

static sleet_status zeromq_send(transport *self, uint32_t node, sleet_str frame, sleet_error *err) {
    zeromq_transport *z = (zeromq_transport *)self;
    while (zmq_send(z->outbound[node], frame.data, frame.size, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR) return failure(err, "send from", z->endpoint);
    return SLEET_OK;
}

static sleet_status zeromq_receive(transport *self, sleet_str *frame, sleet_error *err) {
    zeromq_transport *z = (zeromq_transport *)self;
    while (zmq_msg_recv(&z->received, z->inbound, ZMQ_DONTWAIT) < 0) {
        if (errno == EAGAIN) return SLEET_AGAIN;
        if (errno != EINTR) return failure(err, "receive at", z->endpoint);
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
    while (z->context && zmq_ctx_term(z->context) != 0 && errno == EINTR) continue;
    free(z);
}

static bool listen_at(zeromq_transport *z, const char *endpoint) {
    size_t fd_size = sizeof z->base.fd, endpoint_size = sizeof z->endpoint;
    z->context = zmq_ctx_new();
    z->inbound = z->context ? open_socket(z, ZMQ_PULL) : NULL;
    return z->inbound && zmq_bind(z->inbound, endpoint) == 0 &&
           zmq_getsockopt(z->inbound, ZMQ_FD, &z->base.fd, &fd_size) == 0 &&
           zmq_getsockopt(z->inbound, ZMQ_LAST_ENDPOINT, z->endpoint, &endpoint_size) == 0;
}

sleet_status transport_new_zeromq(const char *endpoint, uint32_t node_count, transport **out,
                                  sleet_error *err) {
    zeromq_transport *z = calloc(1, sizeof *z + node_count * sizeof *z->outbound);
    if (!z) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    z->base =
        (transport){z->endpoint, -1, zeromq_connect, zeromq_send, zeromq_receive, zeromq_free};
    z->node_count = node_count;
    zmq_msg_init(&z->received);
    if (!listen_at(z, endpoint)) {
        const sleet_status status = failure(err, "listen at", endpoint);
        zeromq_free(&z->base);
        return status;
    }
    *out = &z->base;
    return SLEET_OK;
}
