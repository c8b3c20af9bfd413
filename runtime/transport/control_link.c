#include "runtime/transport/control_link.h"

#include "runtime/record.h"
#include "runtime/transport/peer_links.h"
#include <errno.h>
#include <sleet/codec.h>
#include <unistd.h>
#include <zmq.h>

#define EVENTS_ENDPOINT "inproc://events"
enum { UNSENT_MAX = 16, FAREWELL_MS = 1000 };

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

/* Without the memory to encode it, what is sent is a message that its reader passes over. */
static void send_body(void *socket, sleet_values body) {
    sleet_buffer bytes = {0};
    if (sleet_values_encode(SLEET_VALUES(sleet_u64(WIRE_VERSION)), &bytes) == SLEET_OK)
        sleet_values_encode(body, &bytes);
    TEMP_FAILURE_RETRY(zmq_send(socket, bytes.data, bytes.size, ZMQ_DONTWAIT));
    sleet_buffer_release(&bytes);
}

/* The coordinator's end */

sleet_status switchboard_open(switchboard *s, const char *endpoint, const cluster_key *key,
                              sleet_error *err) {
    *s = (switchboard){.fd = -1};
    SLEET_TRY(sockets_open(&s->sockets, key, err));
    s->socket = open_socket(&s->sockets, ZMQ_ROUTER);
    if (s->socket) socket_set(s->socket, ZMQ_ROUTER_MANDATORY, true);
    if (s->socket) socket_set(s->socket, ZMQ_LINGER, FAREWELL_MS);
    return sockets_bind(&s->sockets, s->socket, endpoint, s->endpoint, &s->fd, err);
}

void switchboard_close(switchboard *s) {
    if (s->socket) zmq_close(s->socket);
    sockets_close(&s->sockets);
}

bool switchboard_receive(switchboard *s, const char *shape, caller_id *from, control_message *out) {
    for (int id_size; (id_size = receive_part(s->socket, from->bytes, CALLER_ID_BYTES)) >= 0;) {
        const int size = receive_part(s->socket, out->bytes, sizeof out->bytes);
        skip_other_parts(s->socket);
        if (id_size == CALLER_ID_BYTES && decode(out, size, shape)) return true;
    }
    return false;
}

bool switchboard_send(switchboard *s, caller_id to, sleet_values body) {
    const int flags = ZMQ_SNDMORE | ZMQ_DONTWAIT;
    if (TEMP_FAILURE_RETRY(zmq_send(s->socket, to.bytes, CALLER_ID_BYTES, flags)) < 0)
        return errno != EHOSTUNREACH;
    send_body(s->socket, body);
    return true;
}

/* An agent's end */

sleet_status line_dial(line *l, const char *endpoint, const cluster_key *key, sleet_error *err) {
    *l = (line){.fd = -1, .events_fd = -1};
    SLEET_TRY(sockets_open(&l->sockets, key, err));
    l->socket = open_socket(&l->sockets, ZMQ_DEALER);
    l->events = sockets_new(&l->sockets, ZMQ_PAIR);
    const int watched =
        ZMQ_EVENT_CONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
    if (!l->socket || !l->events || zmq_socket_monitor(l->socket, EVENTS_ENDPOINT, watched) != 0 ||
        zmq_connect(l->events, EVENTS_ENDPOINT) != 0 ||
        zmq_getsockopt(l->socket, ZMQ_FD, &l->fd, &(size_t){sizeof l->fd}) != 0 ||
        zmq_getsockopt(l->events, ZMQ_FD, &l->events_fd, &(size_t){sizeof l->fd}) != 0)
        return socket_error(err, "connect to", endpoint);
    /* A frozen coordinator must not look like one that ended the handshake. */
    socket_set(l->socket, ZMQ_HANDSHAKE_IVL, 0);
    return sockets_connect(&l->sockets, l->socket, endpoint, err);
}

void line_hang_up(line *l) {
    if (l->socket) zmq_socket_monitor(l->socket, NULL, 0);
    if (l->socket) zmq_close(l->socket);
    if (l->events) zmq_close(l->events);
    sockets_close(&l->sockets);
    *l = (line){.fd = -1, .events_fd = -1};
}

static void take_events(line *l) {
    for (uint16_t event;
         l->state <= LINE_UP && receive_part(l->events, &event, sizeof event) >= 0;) {
        skip_other_parts(l->events);
        if (event == ZMQ_EVENT_DISCONNECTED)
            l->state = l->state == LINE_UP ? LINE_DROPPED : LINE_REBUFFED;
        else
            l->state = event == ZMQ_EVENT_CONNECTED ? LINE_GREETING : LINE_UP;
    }
}

/* The events come first, so that a peer's last message is read before its hanging up is heeded. */
bool line_receive(line *l, const char *shape, control_message *out) {
    if (!l->socket) return false;
    take_events(l);
    for (int size; (size = receive_part(l->socket, out->bytes, sizeof out->bytes)) >= 0;) {
        skip_other_parts(l->socket);
        if (decode(out, size, shape)) return true;
    }
    return false;
}

void line_send(line *l, sleet_values body) {
    if (l->socket) send_body(l->socket, body);
}
