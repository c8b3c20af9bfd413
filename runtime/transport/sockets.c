#include "runtime/transport/sockets.h"

#include <errno.h>
#include <sched.h>
#include <sleet/thread.h>
#include <string.h>
#include <zmq.h>

/* ZeroMQ asks here whether a client may come in. If nobody listens, any client may that knows the
 * public key. The request and the reply are those of ZAP, which is ZeroMQ's RFC 27. */
#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
enum { ZAP_REQUEST_ID = 1, ZAP_CLIENT_KEY = 6, ZAP_PART_MAX = 64 };

sleet_status socket_error(sleet_error *err, const char *action, const char *endpoint) {
    return sleet_error_set(err, SLEET_ERR_IO, "ZeroMQ cannot %s %s: %s", action, endpoint,
                           zmq_strerror(errno));
}

void socket_set(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

/* False once the context ends. */
static bool answer_request(const sockets *s) {
    char part[ZAP_PART_MAX], id[ZAP_PART_MAX] = "";
    bool is_ours = false;
    for (int index = 0, more = 1; more; index++) {
        const int size = zmq_recv(s->zap, index == ZAP_REQUEST_ID ? id : part, sizeof part - 1, 0);
        if (size < 0) return errno == EINTR;
        if (index == ZAP_CLIENT_KEY)
            is_ours = size == KEY_BYTES && memcmp(part, s->key->public_key, KEY_BYTES) == 0;
        zmq_getsockopt(s->zap, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
    }
    const char *const reply[] = {"1.0", id, is_ours ? "200" : "400", "", "", ""};
    for (size_t i = 0, count = sizeof reply / sizeof *reply; i < count; i++)
        zmq_send(s->zap, reply[i], strlen(reply[i]), i + 1 < count ? ZMQ_SNDMORE : 0);
    return true;
}

static void *serve_zap(void *argument) {
    const sockets *s = argument;
    while (answer_request(s)) continue;
    zmq_close(s->zap);
    return NULL;
}

/* ZeroMQ starts its threads with a context's first socket, and they inherit the caller's scheduling
 * policy. Under SCHED_BATCH they do not preempt a busy worker for each frame, but move several when
 * their turn comes. ZeroMQ's own option for this aborts where the kernel refuses the policy. */
static void start_io_threads(const sockets *s) {
    const struct sched_param no_priority = {0};
    const bool is_batch = sched_getscheduler(0) == SCHED_OTHER &&
                          pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority) == 0;
    void *first = sockets_new(s, ZMQ_PAIR);
    if (is_batch) pthread_setschedparam(pthread_self(), SCHED_OTHER, &no_priority);
    if (first) zmq_close(first);
}

sleet_status sockets_open(sockets *s, const cluster_key *key, sleet_error *err) {
    *s = (sockets){.context = zmq_ctx_new(), .key = key};
    if (!s->context) return socket_error(err, "make", "a context");
    start_io_threads(s);
    if (!key) return SLEET_OK;
    s->zap = sockets_new(s, ZMQ_REP);
    const sleet_status status = s->zap && zmq_bind(s->zap, ZAP_ENDPOINT) == 0
                                    ? sleet_thread_start(&s->zap_thread, serve_zap, s, err)
                                    : socket_error(err, "listen at", ZAP_ENDPOINT);
    if (status == SLEET_OK) return SLEET_OK;
    if (s->zap) zmq_close(s->zap);
    s->zap = NULL;
    return status;
}

void sockets_close(sockets *s) {
    while (s->context && zmq_ctx_term(s->context) != 0 && errno == EINTR) continue;
    if (s->zap) pthread_join(s->zap_thread, NULL);
    *s = (sockets){0};
}

void *sockets_new(const sockets *s, int type) {
    void *socket = zmq_socket(s->context, type);
    if (socket) socket_set(socket, ZMQ_LINGER, 0);
    return socket;
}

static bool set_key(void *socket, int option, const uint8_t key[KEY_BYTES]) {
    return zmq_setsockopt(socket, option, key, KEY_BYTES) == 0;
}

static bool prepare(const sockets *s, void *socket, const char *endpoint, bool is_server) {
    if (!socket) return false;
    socket_set(socket, ZMQ_IPV6, strstr(endpoint, TCP_SCHEME "[") == endpoint);
    if (!s->key) return true;
    if (!set_key(socket, ZMQ_CURVE_SECRETKEY, s->key->secret_key)) return false;
    if (is_server) return zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0;
    return set_key(socket, ZMQ_CURVE_PUBLICKEY, s->key->public_key) &&
           set_key(socket, ZMQ_CURVE_SERVERKEY, s->key->public_key);
}

sleet_status sockets_bind(const sockets *s, void *socket, const char *endpoint,
                          char bound[ENDPOINT_TEXT_MAX], int *fd, sleet_error *err) {
    if (prepare(s, socket, endpoint, true) && zmq_bind(socket, endpoint) == 0 &&
        zmq_getsockopt(socket, ZMQ_FD, fd, &(size_t){sizeof *fd}) == 0 &&
        zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, bound, &(size_t){ENDPOINT_TEXT_MAX}) == 0)
        return SLEET_OK;
    return socket_error(err, "listen at", endpoint);
}

sleet_status sockets_connect(const sockets *s, void *socket, const char *endpoint,
                             sleet_error *err) {
    if (prepare(s, socket, endpoint, false) && zmq_connect(socket, endpoint) == 0) return SLEET_OK;
    return socket_error(err, "connect to", endpoint);
}
