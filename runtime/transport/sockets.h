/* A ZeroMQ context and the making of its sockets. Given a key, every link uses CURVE, and a client
 * is let in only if it holds that same key. */
#ifndef RUNTIME_SOCKETS_H
#define RUNTIME_SOCKETS_H

#include "runtime/transport/cluster_key.h"
#include "runtime/transport/endpoint.h"
#include <pthread.h>

typedef struct sockets {
    void *context;
    const cluster_key *key; /* borrowed; or NULL */
    void *zap;              /* the ZAP handler's socket, if one runs */
    pthread_t zap_thread;
} sockets;

/* sockets_close is due even if this fails, once every socket is closed. */
sleet_status sockets_open(sockets *s, const cluster_key *key, sleet_error *err);
void sockets_close(sockets *s);

/* A socket that drops what is unsent when it closes, or NULL. sockets_bind and sockets_connect take
 * that NULL, and report it. */
void *sockets_new(const sockets *s, int type);

/* `bound` gets the endpoint with the port that was picked, and `fd` the socket's ZMQ_FD. */
sleet_status sockets_bind(const sockets *s, void *socket, const char *endpoint,
                          char bound[ENDPOINT_TEXT_MAX], int *fd, sleet_error *err);
sleet_status sockets_connect(const sockets *s, void *socket, const char *endpoint,
                             sleet_error *err);

void socket_set(void *socket, int option, int value);

/* Sets the error to: ZeroMQ cannot `action` `endpoint`: what errno says. */
sleet_status socket_error(sleet_error *err, const char *action, const char *endpoint);

#endif
