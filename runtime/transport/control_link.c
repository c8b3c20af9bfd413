#include "runtime/transport/control_link.h"

#include "runtime/record.h"
#include "runtime/transport/peer_links.h"
#include <errno.h>
#include <sleet/codec.h>
#include <unistd.h>
#include <zmq.h>

#define EVENTS_ENDPOINT "inproc://events"
enum { UNSENT_MAX = 16, LINGER_MS = 1000 };

static void *open_socket(const sockets *s, int type) {
    void *socket = sockets_new(s, type);
    if (!socket) return NULL;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &(int64_t){CONTROL_BYTES_MAX}, sizeof(int64_t));
    socket_set(socket, ZMQ_SNDHWM, UNSENT_MAX);
    return socket;
}

/* The size of the next part, which is cut to fit; -1 if none waits. */
static int receive_part(void *socket, void *bytes, size_t capacity) {
    return (int)TEMP_FAILURE_RETRY(zmq_recv(socket, bytes, capacity, ZMQ_DONTWAIT));
}

static void skip_other_parts(void *socket) {
    int more = 0;
    while (zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more}) == 0 && more)
        receive_part(socket, &(char){0}, 1);
}

static bool decode(control_message *m, int size, const char *shape) {
    sleet_str bytes = {m->bytes, (size_t)size};
    sleet_value version;
    if (size < 0 || size > CONTROL_BYTES_MAX || record_read(&bytes, "u", &version) != SLEET_OK)
        return false;
    m->version = version.u64;
    return m->version != WIRE_VERSION || record_read(&bytes, shape, m->body) == SLEET_OK;
}

/* If memory runs out the message goes incomplete, and its reader drops it as malformed. */
static void send_body(void *socket, sleet_values body) {
    sleet_buffer bytes = {0};
    if (sleet_values_encode(SLEET_VALUES(sleet_u64(WIRE_VERSION)), &bytes) == SLEET_OK)
        sleet_values_encode(body, &bytes);
    TEMP_FAILURE_RETRY(zmq_send(socket, bytes.data, bytes.size, ZMQ_DONTWAIT));
    sleet_buffer_release(&bytes);
}

/* The coordinator's end */

sleet_status control_server_open(control_server *s, const char *endpoint, const cluster_key *key,
                                 sleet_error *err) {
    *s = (control_server){.fd = -1};
    SLEET_TRY(sockets_open(&s->sockets, key, err));
    s->socket = open_socket(&s->sockets, ZMQ_ROUTER);
    if (s->socket) socket_set(s->socket, ZMQ_ROUTER_MANDATORY, true);
    if (s->socket) socket_set(s->socket, ZMQ_LINGER, LINGER_MS);
    return sockets_bind(&s->sockets, s->socket, endpoint, s->endpoint, &s->fd, err);
}

void control_server_close(control_server *s) {
    if (s->socket) zmq_close(s->socket);
    sockets_close(&s->sockets);
}

bool control_server_receive(control_server *s, const char *shape, client_id *from,
                            control_message *out) {
    for (int id_size; (id_size = receive_part(s->socket, from->bytes, CLIENT_ID_BYTES)) >= 0;) {
        const int size = receive_part(s->socket, out->bytes, sizeof out->bytes);
        skip_other_parts(s->socket);
        if (id_size == CLIENT_ID_BYTES && decode(out, size, shape)) return true;
    }
    return false;
}

bool control_server_send(control_server *s, client_id to, sleet_values body) {
    const int flags = ZMQ_SNDMORE | ZMQ_DONTWAIT;
    if (TEMP_FAILURE_RETRY(zmq_send(s->socket, to.bytes, CLIENT_ID_BYTES, flags)) < 0)
        return errno != EHOSTUNREACH;
    send_body(s->socket, body);
    return true;
}

/* An agent's end */

sleet_status control_client_open(control_client *c, const char *endpoint, const cluster_key *key,
                                 sleet_error *err) {
    *c = (control_client){.fd = -1, .events_fd = -1};
    SLEET_TRY(sockets_open(&c->sockets, key, err));
    c->socket = open_socket(&c->sockets, ZMQ_DEALER);
    c->events = sockets_new(&c->sockets, ZMQ_PAIR);
    const int watched =
        ZMQ_EVENT_CONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
    if (!c->socket || !c->events || zmq_socket_monitor(c->socket, EVENTS_ENDPOINT, watched) != 0 ||
        zmq_connect(c->events, EVENTS_ENDPOINT) != 0 ||
        zmq_getsockopt(c->socket, ZMQ_FD, &c->fd, &(size_t){sizeof c->fd}) != 0 ||
        zmq_getsockopt(c->events, ZMQ_FD, &c->events_fd, &(size_t){sizeof c->fd}) != 0)
        return socket_error(err, "connect to", endpoint);
    /* A frozen coordinator must not look like one that ended the handshake. */
    socket_set(c->socket, ZMQ_HANDSHAKE_IVL, 0);
    return sockets_connect(&c->sockets, c->socket, endpoint, err);
}

void control_client_close(control_client *c) {
    if (c->socket) zmq_socket_monitor(c->socket, NULL, 0);
    if (c->socket) zmq_close(c->socket);
    if (c->events) zmq_close(c->events);
    sockets_close(&c->sockets);
    *c = (control_client){.fd = -1, .events_fd = -1};
}

static void take_events(control_client *c) {
    for (uint16_t event;
         c->state <= LINK_UP && receive_part(c->events, &event, sizeof event) >= 0;) {
        skip_other_parts(c->events);
        if (event == ZMQ_EVENT_DISCONNECTED)
            c->state = c->state == LINK_UP ? LINK_DROPPED : LINK_REFUSED;
        else
            c->state = event == ZMQ_EVENT_CONNECTED ? LINK_HANDSHAKING : LINK_UP;
    }
}

/* Events are taken first, so that the last message is read before a disconnection is acted on. */
bool control_client_receive(control_client *c, const char *shape, control_message *out) {
    if (!c->socket) return false;
    take_events(c);
    for (int size; (size = receive_part(c->socket, out->bytes, sizeof out->bytes)) >= 0;) {
        skip_other_parts(c->socket);
        if (decode(out, size, shape)) return true;
    }
    return false;
}

void control_client_send(control_client *c, sleet_values body) {
    if (c->socket) send_body(c->socket, body);
}
