#include "zeromq_socket.h"

#include <sys/stat.h>

#define TCP_SCHEME "tcp://"
#define IPC_SCHEME "ipc://"

static bool has_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

sleet_status zeromq_error(const char *action, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_IO, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

sleet_status zeromq_check_endpoint(sleet_context *ctx, const char *bind, const char *connect) {
    if (!bind == !connect)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "give an endpoint in one of bind and connect");
    const char *endpoint = bind ? bind : connect;
    if (has_prefix(endpoint, TCP_SCHEME) || has_prefix(endpoint, IPC_SCHEME)) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "\"%s\" is no endpoint; write tcp://host:port or ipc://path", endpoint);
}

sleet_status zeromq_socket_open(zeromq_socket *socket, sleet_context *ctx, int type) {
    socket->context = zmq_ctx_new();
    if (socket->context) socket->handle = zmq_socket(socket->context, type);
    if (!socket->handle) return zeromq_error("make a ZeroMQ socket", sleet_context_error(ctx));
    zeromq_socket_set(socket, ZMQ_LINGER, 0);
    zmq_getsockopt(socket->handle, ZMQ_FD, &socket->fd, &(size_t){sizeof socket->fd});
    return SLEET_OK;
}

sleet_status zeromq_socket_attach(zeromq_socket *socket, sleet_context *ctx, const char *bind,
                                  const char *connect) {
    /* ZeroMQ deletes whatever is at the path that it binds. */
    struct stat there;
    if (bind && has_prefix(bind, IPC_SCHEME) && lstat(bind + strlen(IPC_SCHEME), &there) == 0 &&
        !S_ISSOCK(there.st_mode))
        return sleet_fail(ctx, SLEET_ERR_IO, "cannot bind %s: a file that is no socket is there",
                          bind);

    const char *endpoint = bind ? bind : connect;
    zeromq_socket_set(socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);
    if ((bind ? zmq_bind : zmq_connect)(socket->handle, endpoint) == 0) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_IO, "cannot %s %s: %s", bind ? "bind" : "connect to", endpoint,
                      zmq_strerror(zmq_errno()));
}

void zeromq_socket_close(zeromq_socket *socket) {
    if (socket->handle) zmq_close(socket->handle);
    while (socket->context && zmq_ctx_term(socket->context) != 0 && zmq_errno() == EINTR) continue;
}

void zeromq_socket_set(zeromq_socket *socket, int option, int value) {
    zmq_setsockopt(socket->handle, option, &value, sizeof value);
}

void zeromq_socket_refresh(zeromq_socket *socket) {
    zmq_getsockopt(socket->handle, ZMQ_EVENTS, &(int){0}, &(size_t){sizeof(int)});
}
