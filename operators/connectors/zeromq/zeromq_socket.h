/* The one socket of a ZeroMQ spout or sink, in a ZeroMQ context of its own. */
#ifndef ZEROMQ_SOCKET_H
#define ZEROMQ_SOCKET_H

#include <sleet/context.h>
#include <zmq.h>

typedef struct zeromq_socket {
    void *context, *handle;
    int fd; /* readable when the socket's state may have changed */
} zeromq_socket;

/* For `declare`: exactly one of the two must be an endpoint. */
sleet_status zeromq_check_endpoint(sleet_context *ctx, const char *bind, const char *connect);

/* Options are set between these two. Close it whether or not they succeed. */
sleet_status zeromq_socket_open(zeromq_socket *socket, sleet_context *ctx, int type);
sleet_status zeromq_socket_attach(zeromq_socket *socket, sleet_context *ctx, const char *bind,
                                  const char *connect);
void zeromq_socket_close(zeromq_socket *socket);

void zeromq_socket_set(zeromq_socket *socket, int option, int value);

/* Has the socket take note of what its I/O thread did. If the next send or receive then cannot
 * proceed, it is safe to wait on `fd`. */
void zeromq_socket_refresh(zeromq_socket *socket);

/* Reports that `action` failed, with ZeroMQ's reason. */
sleet_status zeromq_error(const char *action, sleet_error *err);

#endif
