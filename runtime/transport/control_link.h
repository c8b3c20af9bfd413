/* The link between a coordinator and the agent of each worker on another host. Unlike a transport
 * it outlasts an epoch, and both ends always read it, so silence on it means that a peer is lost.
 * A message is two msgpack arrays: [wire version] and a body. Any message may be lost. */
#ifndef RUNTIME_CONTROL_LINK_H
#define RUNTIME_CONTROL_LINK_H

#include "runtime/transport/sockets.h"
#include <sleet/value.h>

enum { CONTROL_BYTES_MAX = 4096, CONTROL_VALUES_MAX = 8, CLIENT_ID_BYTES = 5 };

typedef struct control_message {
    uint64_t version;
    sleet_value body[CONTROL_VALUES_MAX]; /* only if the version is this program's */
    char bytes[CONTROL_BYTES_MAX];
} control_message;

/* The coordinator's end */

typedef struct control_server {
    sockets sockets;
    void *socket;
    int fd; /* as a transport's */
    char endpoint[ENDPOINT_TEXT_MAX];
} control_server;

/* One connection. An agent that connects again is another client. */
typedef struct client_id {
    uint8_t bytes[CLIENT_ID_BYTES];
} client_id;

/* control_server_close is due even if this fails. It waits up to a second for what is unsent. */
sleet_status control_server_open(control_server *s, const char *endpoint, const cluster_key *key,
                                 sleet_error *err);
void control_server_close(control_server *s);

/* False if none waits. It passes over what is not of this shape; see record.h. */
bool control_server_receive(control_server *s, const char *shape, client_id *from,
                            control_message *out);

/* False if the client has disconnected. */
bool control_server_send(control_server *s, client_id to, sleet_values body);

/* An agent's end */

typedef enum link_state {
    LINK_CONNECTING,
    LINK_HANDSHAKING,
    LINK_UP,
    LINK_REFUSED, /* the handshake failed */
    LINK_DROPPED,
} link_state;

typedef struct control_client {
    sockets sockets;
    void *socket, *events;
    int fd, events_fd; /* as a transport's; -1 while it is closed */
    link_state state;
} control_client;

/* Makes one connection, and never reconnects. control_client_close is due even if it fails. */
sleet_status control_client_open(control_client *c, const char *endpoint, const cluster_key *key,
                                 sleet_error *err);
void control_client_close(control_client *c);

/* As for the server. It also brings `state` up to date. */
bool control_client_receive(control_client *c, const char *shape, control_message *out);
void control_client_send(control_client *c, sleet_values body);

#endif
