/* What a coordinator and its agents have in common. An agent is the process that is started with
 * --worker-of: it holds the control link, and starts and kills a worker process as it is told.
 *
 * Each side repeats its whole state in every message, and sends one in each heartbeat period and
 * at each change. So a lost message needs no remedy. */
#ifndef RUNTIME_REMOTE_H
#define RUNTIME_REMOTE_H

#include "runtime/cluster/signals.h"
#include "runtime/plan/plan.h"
#include "runtime/transport/control_link.h"

/* An agent's standing. */
#define STANDING_SHAPE "uusuuius"
enum {
    STANDING_FINGERPRINT,
    STANDING_WORKER_COUNT,
    STANDING_HOST,
    STANDING_EPOCH, /* of the last order, or 0 */
    STANDING_PHASE,
    STANDING_ENDING,   /* its worker's wait status */
    STANDING_SITE,     /* as on its board */
    STANDING_STATE_ID, /* that it found on hearing of the epoch; see state_folder_probe */
    STANDING_SIZE,
};
typedef enum agent_phase { AGENT_READY, AGENT_WORKING, AGENT_BEREFT } agent_phase;

/* The coordinator's order. */
#define ORDER_SHAPE "uuus"
enum { ORDER_KIND, ORDER_EPOCH, ORDER_INDEX, ORDER_TEXT, ORDER_SIZE };
typedef enum order_kind {
    ORDER_WAIT,   /* kill the worker, and get ready for this epoch */
    ORDER_WORK,   /* as the worker of this index; the text is the coordinator's endpoint */
    ORDER_LEAVE,  /* the job is over; the text is empty, or says why it failed */
    ORDER_REFUSE, /* the text says why */
} order_kind;

/* An agent gives up first, so that its worker is mostly gone before another takes its place. The
 * coordinator gives up before hang_timeout, so that a lost host is not taken for a hung worker. */
static inline sleet_duration agent_patience(const plan *p) {
    return p->options.hang_timeout / 2;
}

static inline sleet_duration coordinator_patience(const plan *p) {
    return p->options.hang_timeout / 4 * 3;
}

/* This process's place on the network. */
typedef struct station {
    tcp_endpoint endpoint;
    cluster_key key;
    bool has_key;
} station;

/* Reads `listen` and `cluster_key_file`, and refuses options that do not go together. */
sleet_status station_read(const sleet_options *options, station *out, sleet_error *err);

/* Listens for a moment. A process that cannot must neither take the job over, as a coordinator that
 * is started twice would, nor take a worker's seat. */
sleet_status station_try(const station *s, sleet_error *err);

static inline const cluster_key *station_key(const station *s) {
    return s->has_key ? &s->key : NULL;
}

/* The whole life of an agent. */
sleet_status agent_run(const plan *p, char *const argv[], signals *s, sleet_error *err);

#endif
