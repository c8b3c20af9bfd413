/* The link between a coordinator and the agent of each worker on another host. Unlike a transport
 * it outlasts an epoch, and both ends always read it, so silence on it means that a peer is lost.
 * A message is two msgpack arrays: [wire version] and a body. Any message may be lost. */
#ifndef RUNTIME_CONTROL_LINK_H
#define RUNTIME_CONTROL_LINK_H

#include "runtime/transport/sockets.h"
#include <sleet/value.h>

enum { CONTROL_BYTES_MAX = 4096, CONTROL_VALUES_MAX = 8, CALLER_ID_BYTES = 5 };

typedef struct control_message {
    uint64_t version;
    sleet_value body[CONTROL_VALUES_MAX]; /* only if the version is this program's */
    char bytes[CONTROL_BYTES_MAX];
} control_message;

/* The coordinator's end */

typedef struct switchboard {
    sockets sockets;
    void *socket;
    int fd; /* as a transport's */
    char endpoint[ENDPOINT_TEXT_MAX];
} switchboard;

/* One connection. An agent that connects again is another caller. */
typedef struct caller_id {
    uint8_t bytes[CALLER_ID_BYTES];
} caller_id;

/* switchboard_close is due even if this fails. It waits up to a second for what is unsent. */
sleet_status switchboard_open(switchboard *s, const char *endpoint, const cluster_key *key,
                              sleet_error *err);
void switchboard_close(switchboard *s);

/* False if none waits. It passes over what is not of this shape; see record.h. */
bool switchboard_receive(switchboard *s, const char *shape, caller_id *from, control_message *out);

/* False if the caller has hung up. */
bool switchboard_send(switchboard *s, caller_id to, sleet_values body);

/* An agent's end */

typedef enum line_state {
    LINE_DIALLING,
    LINE_GREETING, /* connected, and in the handshake */
    LINE_UP,
    LINE_REBUFFED, /* the handshake failed */
    LINE_DROPPED,
} line_state;

typedef struct line {
    sockets sockets;
    void *socket, *events;
    int fd, events_fd; /* as a transport's; -1 while it is hung up */
    line_state state;
} line;

/* Each dial makes one connection. line_hang_up is due even if it fails. */
sleet_status line_dial(line *l, const char *endpoint, const cluster_key *key, sleet_error *err);
void line_hang_up(line *l);

/* As for the switchboard. It also brings `state` up to date. */
bool line_receive(line *l, const char *shape, control_message *out);
void line_send(line *l, sleet_values body);

#endif
