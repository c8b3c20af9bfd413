/* Closing a ZeroMQ socket loses messages, whatever its linger: the sender drops its last write
 * buffer, and an ipc receiver that is behind drops what it has not read. A plain receiver sends no
 * acknowledgement, so `flush` watches the messages leave instead: out of ZeroMQ, and then out of
 * the kernel's queue of each connection. */
#include <sleet/zeromq.h>

#include "zeromq_socket.h"

#include <linux/sockios.h>
#include <sleet/codec.h>
#include <sleet/fault.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define MONITOR_ENDPOINT "inproc://monitor"
#define FLUSH_CHECK_EVERY SLEET_MILLIS(10)
#define TIDY_EVERY SLEET_MILLIS(500)
enum { LINGER_MS = 1000 };

typedef struct zeromq_sink {
    zeromq_socket socket;
    void *monitor;            /* tells of connections as they come and go */
    sleet_buffer connections; /* their descriptors, as ints */
    const char *receiver;     /* for messages */
    sleet_outage outage;

    sleet_buffer encoded;
    sleet_hold *waiting;     /* the tuple in `encoded`, which the socket had no room for */
    atomic_size_t in_zeromq; /* messages that it has not let go of */
    bool unflushed;          /* something was sent since the last flush */
    sleet_time empty_since;  /* in a flush, when all queues were first seen empty; else 0 */
} zeromq_sink;

static sleet_status declare(sleet_context *ctx) {
    const sleet_zeromq_sink_config *config = sleet_config(ctx);
    SLEET_TRY(zeromq_check_endpoint(ctx, config->bind, config->connect));
    sleet_declare_traits(ctx, SLEET_ONE_TASK);
    return sleet_declare_caveat(
        ctx, "at least once while the receiver stays connected: tuples since the last checkpoint "
             "are sent again after a restart, and those on their way to a lost receiver are lost");
}

static sleet_status open_monitor(zeromq_sink *self, sleet_error *err) {
    const int events = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED;
    self->monitor = zmq_socket(self->socket.context, ZMQ_PAIR);

    /* With a limit on the events that wait, the I/O thread would block at it. */
    if (!self->monitor || zmq_setsockopt(self->monitor, ZMQ_RCVHWM, &(int){0}, sizeof(int)) != 0 ||
        zmq_socket_monitor(self->socket.handle, MONITOR_ENDPOINT, events) != 0 ||
        zmq_connect(self->monitor, MONITOR_ENDPOINT) != 0)
        return zeromq_error("watch a ZeroMQ socket", err);
    return SLEET_OK;
}

static sleet_status open_sink(sleet_context *ctx) {
    const sleet_zeromq_sink_config *config = sleet_config(ctx);
    zeromq_sink *self = sleet_state(ctx);
    SLEET_TRY(zeromq_socket_open(&self->socket, ctx, config->publish ? ZMQ_PUB : ZMQ_PUSH));
    zeromq_socket_set(&self->socket, config->publish ? ZMQ_XPUB_NODROP : ZMQ_IMMEDIATE, 1);
    SLEET_TRY(open_monitor(self, sleet_context_error(ctx)));
    self->receiver = sleet_arena_printf(sleet_context_arena(ctx), "a receiver at %s",
                                        config->bind ? config->bind : config->connect);
    if (!self->receiver) return SLEET_ERR_MEMORY;
    sleet_timer_set(ctx, TIDY_EVERY);
    return zeromq_socket_attach(&self->socket, ctx, config->bind, config->connect);
}

/* ZeroMQ's I/O thread calls it. */
static void let_go(void *bytes, void *sink) {
    free(bytes);
    ((zeromq_sink *)sink)->in_zeromq--;
}

static sleet_status send_failure(sleet_context *ctx) {
    if (zmq_errno() == EAGAIN || zmq_errno() == EINTR) return SLEET_AGAIN;
    return zeromq_error("send", sleet_context_error(ctx));
}

/* SLEET_AGAIN if there is no room. Once a topic is taken, so is the frame after it. */
static sleet_status send_encoded(sleet_context *ctx) {
    const char *topic = ((const sleet_zeromq_sink_config *)sleet_config(ctx))->publish;
    zeromq_sink *self = sleet_state(ctx);
    if (topic &&
        zmq_send(self->socket.handle, topic, strlen(topic), ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0)
        return send_failure(ctx);

    void *bytes = malloc(self->encoded.size);
    zmq_msg_t message;
    if (!bytes || zmq_msg_init_data(&message, bytes, self->encoded.size, let_go, self) != 0) {
        free(bytes);
        return SLEET_ERR_MEMORY;
    }
    memcpy(bytes, self->encoded.data, self->encoded.size);
    self->in_zeromq++;
    self->unflushed = true;
    int sent;
    do {
        sent = zmq_msg_send(&message, self->socket.handle, ZMQ_DONTWAIT);
    } while (sent < 0 && zmq_errno() == EINTR);
    const sleet_status status = sent < 0 ? send_failure(ctx) : SLEET_OK;
    zmq_msg_close(&message);
    return status;
}

static sleet_status send_waiting(sleet_context *ctx) {
    zeromq_sink *self = sleet_state(ctx);
    if (!self->waiting) return SLEET_OK;
    zeromq_socket_refresh(&self->socket);
    const sleet_status status = send_encoded(ctx);
    if (status == SLEET_AGAIN) return sleet_wake_when(ctx, self->socket.fd, SLEET_READABLE);
    SLEET_TRY(status);

    sleet_hold *sent = self->waiting;
    self->waiting = NULL;
    sleet_input_pause(ctx, false);
    return sleet_hold_ack(ctx, sent);
}

static sleet_status process(sleet_context *ctx, const sleet_tuple *in) {
    zeromq_sink *self = sleet_state(ctx);
    self->encoded.size = 0;
    SLEET_TRY(sleet_values_encode(sleet_tuple_values(in), &self->encoded));
    const sleet_status status = send_encoded(ctx);
    if (status != SLEET_AGAIN) return status;

    SLEET_TRY(sleet_hold_take(ctx, in, &self->waiting));
    sleet_input_pause(ctx, true);
    return send_waiting(ctx);
}

static void forget_connection(zeromq_sink *self, int fd) {
    int *fds = (int *)self->connections.data;
    size_t kept = 0;
    for (size_t i = 0; i < self->connections.size / sizeof fd; i++)
        if (fds[i] != fd) fds[kept++] = fds[i];
    self->connections.size = kept * sizeof fd;
}

/* An event is two frames: its kind and its descriptor, then its endpoint. */
static sleet_status note_connections(zeromq_sink *self) {
    uint16_t kind;
    int fd;
    char event[sizeof kind + sizeof fd];
    while (zmq_recv(self->monitor, event, sizeof event, ZMQ_DONTWAIT) >= 0) {
        memcpy(&kind, event, sizeof kind);
        memcpy(&fd, event + sizeof kind, sizeof fd);
        while (zmq_recv(self->monitor, NULL, 0, 0) < 0 && zmq_errno() == EINTR) continue;
        forget_connection(self, fd);
        if (kind != ZMQ_EVENT_DISCONNECTED)
            SLEET_TRY(sleet_buffer_append(&self->connections, &fd, sizeof fd));
    }
    return SLEET_OK;
}

/* A publisher is content without subscribers. ZeroMQ has its own pauses between tries. */
static void note_trouble(sleet_context *ctx) {
    const sleet_zeromq_sink_config *config = sleet_config(ctx);
    zeromq_sink *self = sleet_state(ctx);
    if (config->publish || self->connections.size)
        sleet_outage_end(&self->outage, ctx, self->receiver);
    else
        sleet_outage_note(&self->outage, ctx, self->receiver, "none is connected");
}

/* Receivers come and go while nothing is sent, and word of it must not pile up. */
static sleet_status tidy(sleet_context *ctx) {
    zeromq_sink *self = sleet_state(ctx);
    sleet_timer_set(ctx, TIDY_EVERY);
    zeromq_socket_refresh(&self->socket);
    SLEET_TRY(note_connections(self));
    note_trouble(ctx);
    return send_waiting(ctx);
}

static bool all_queues_empty(const zeromq_sink *self) {
    if (self->in_zeromq > 0) return false;
    const int *fds = (const int *)self->connections.data;
    for (size_t i = 0; i < self->connections.size / sizeof *fds; i++) {
        int queued;
        if (ioctl(fds[i], SIOCOUTQ, &queued) == 0 && queued > 0) return false;
    }
    return true;
}

/* Between the two queues lies the write buffer, which cannot be seen. It is written as soon as the
 * kernel's queue has room, so both must be found empty twice. */
static sleet_status flush(sleet_context *ctx) {
    zeromq_sink *self = sleet_state(ctx);
    SLEET_TRY(send_waiting(ctx));
    if (self->waiting) return SLEET_AGAIN;
    SLEET_TRY(note_connections(self));
    if (!self->unflushed) return SLEET_OK;

    zeromq_socket_refresh(&self->socket); /* lets go of what was queued for a lost receiver */
    const sleet_time now = sleet_monotonic_time(ctx);
    if (!all_queues_empty(self)) {
        self->empty_since = 0;
    } else if (!self->empty_since) {
        self->empty_since = now;
    } else if (now - self->empty_since >= FLUSH_CHECK_EVERY) {
        self->empty_since = 0;
        self->unflushed = false;
        return SLEET_OK;
    }
    sleet_timer_set(ctx, FLUSH_CHECK_EVERY);
    return SLEET_AGAIN;
}

static void close_sink(sleet_context *ctx) {
    zeromq_sink *self = sleet_state(ctx);
    if (self->monitor) {
        zmq_socket_monitor(self->socket.handle, NULL, 0);
        zmq_close(self->monitor);
    }
    if (self->socket.handle) zeromq_socket_set(&self->socket, ZMQ_LINGER, LINGER_MS);
    zeromq_socket_close(&self->socket);
    sleet_buffer_release(&self->connections);
    sleet_buffer_release(&self->encoded);
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_zeromq_sink_config *config = copy;
    config->bind = sleet_arena_text(arena, config->bind);
    config->connect = sleet_arena_text(arena, config->connect);
    config->publish = sleet_arena_text(arena, config->publish);
}

const sleet_operator sleet_zeromq_sink_operator = {
    .name = "zeromq_sink",
    .config_size = sizeof(sleet_zeromq_sink_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(zeromq_sink),
    .open = open_sink,
    .close = close_sink,
    .process = process,
    .flush = flush,
    .timer = tidy,
    .wake = send_waiting,
};
