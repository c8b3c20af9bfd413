/* Peer links make a transport's losses visible. A frame is two msgpack arrays: the header
 * [wire version, epoch, sender, sequence number, kind] and a body whose shape depends on the kind.
 * Frames of another epoch are dropped, and a gap in a sender's numbers is an error. */
#ifndef RUNTIME_PEER_LINKS_H
#define RUNTIME_PEER_LINKS_H

#include "runtime/transport/transport.h"
#include <sleet/buffer.h>

typedef enum frame_kind {
    FRAME_HEARTBEAT, /* [] on a quiet link, so that a lost last frame shows as a gap */

    /* From worker to worker. */
    FRAME_BATCH,    /* see batch_frame.h */
    FRAME_SIGNAL,   /* [channel, message kind, watermark] */
    FRAME_CREDIT,   /* [channel, bytes] */
    FRAME_ACKS,     /* [pairs of root and edge bits] */
    FRAME_PROGRESS, /* [spout task, its position]; see pace.h */

    /* From a worker to the coordinator. */
    FRAME_HELLO,     /* [fingerprint, endpoint] */
    FRAME_SAVED,     /* [whether it wrote anything, its parts] of the checkpoint, now on disk */
    FRAME_ENDED,     /* [] all its tasks have had the end of all their inputs */
    FRAME_CLOSED,    /* [account] */
    FRAME_FAILED,    /* [status, message] */
    FRAME_INTERRUPT, /* [] it was sent a stop signal */
    FRAME_METRICS,   /* [tasks, routes, devices]; see worker_metrics.h */

    /* From the coordinator to every worker. */
    FRAME_START,      /* [a record with each worker's endpoint] */
    FRAME_CHECKPOINT, /* [number, whether it is the run's last] */
    FRAME_COMMIT,     /* [number] */
    FRAME_DRAIN,      /* [] spouts end now */
    FRAME_CLOSE,      /* [] */
    FRAME_EXIT,       /* [] every account has arrived, so sockets may close */

    FRAME_KIND_COUNT,
} frame_kind;

enum { WIRE_VERSION = 3, FRAME_VALUES_MAX = 12 };
#define FRAME_EMPTY ((sleet_values){NULL, 0})

typedef struct frame {
    frame_kind kind;
    uint32_t from;
    sleet_value body[FRAME_VALUES_MAX]; /* of the kind's shape; lent until the next receive */
} frame;

typedef struct peer_link {
    uint64_t sent, received;
    uint64_t sent_at_last_beat;
    bool connected;
} peer_link;

typedef struct peer_links {
    transport *transport;
    uint32_t self, coordinator; /* the coordinator's number is also the number of workers */
    uint32_t epoch;             /* goes up with each restart of the workers */
    peer_link *links;
    uint32_t next_beaten;
    sleet_buffer encoded;
} peer_links;

/* The transport is borrowed. */
sleet_status peer_links_init(peer_links *peers, transport *t, uint32_t self, uint32_t worker_count,
                             uint32_t epoch, sleet_error *err);
void peer_links_release(peer_links *peers);

sleet_status peer_links_connect(peer_links *peers, uint32_t node, const char *endpoint,
                                sleet_error *err);
sleet_status peer_links_send(peer_links *peers, uint32_t to, frame_kind kind, sleet_values body,
                             sleet_error *err);

/* To every other worker. */
sleet_status peer_links_broadcast(peer_links *peers, frame_kind kind, sleet_values body,
                                  sleet_error *err);

/* Sends a heartbeat on each link that has carried nothing since its last turn. The link to the
 * coordinator has a turn in every call. In a large job those to workers take turns, or else the
 * heartbeats would grow with the square of their number. */
sleet_status peer_links_beat(peer_links *peers, sleet_error *err);

/* SLEET_AGAIN if no frame waits; SLEET_ERR_WORKER if some were lost or damaged. */
sleet_status peer_links_receive(peer_links *peers, frame *out, sleet_error *err);

/* Whether every other node has connected to this one. */
bool peer_links_heard_all(const peer_links *peers);

/* The error for a frame that is whole but makes no sense. */
sleet_status peer_links_refuse(const frame *f, sleet_error *err);

#endif
