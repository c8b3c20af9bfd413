/* From an address as a user writes it to a ZeroMQ endpoint. */
#ifndef RUNTIME_ENDPOINT_H
#define RUNTIME_ENDPOINT_H

#include <sleet/status.h>
#include <stdbool.h>

#define TCP_SCHEME "tcp://"

/* An ipc:// path has at most 107 bytes. */
enum { ENDPOINT_TEXT_MAX = 120 };

typedef struct tcp_endpoint {
    char text[ENDPOINT_TEXT_MAX];     /* in numbers */
    char any_port[ENDPOINT_TEXT_MAX]; /* the same host, for binding a port that is free */
    bool has_port, is_loopback;
} tcp_endpoint;

/* Reads "HOST:PORT" or "HOST", and looks a name up. SLEET_ERR_NOT_FOUND if that fails, and
 * SLEET_ERR_INVALID for other text and for the wildcard address. */
sleet_status endpoint_resolve(const char *address, tcp_endpoint *out, sleet_error *err);

#endif
