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

/* The status that an agent reports to the coordinator. */
#define STATUS_SHAPE "uusuuius"
enum {
    STATUS_FINGERPRINT,
    STATUS_WORKER_COUNT,
    STATUS_HOST,
    STATUS_EPOCH, /* of the last order, or 0 */
    STATUS_PHASE,
    STATUS_WAIT_STATUS, /* of its worker, once that has exited */
    STATUS_SITE,        /* see shared_status.h */
    STATUS_STATE_ID,    /* that it found on hearing of the epoch; see state_folder_probe */
    STATUS_SIZE,
};
typedef enum agent_phase { AGENT_READY, AGENT_WORKING, AGENT_WORKER_EXITED } agent_phase;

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
static inline sleet_duration agent_timeout(const plan *p) {
    return p->options.hang_timeout / 2;
}

static inline sleet_duration coordinator_timeout(const plan *p) {
    return p->options.hang_timeout / 4 * 3;
}

/* Where this process listens, and the key that secures its links. */
typedef struct listen_config {
    tcp_endpoint endpoint;
    cluster_key key;
    bool has_key;
} listen_config;

/* Reads `listen` and `cluster_key_file`, and refuses options that do not go together. */
sleet_status listen_config_read(const sleet_options *options, listen_config *out, sleet_error *err);

/* Binds the endpoint and lets it go, to fail early. A process that cannot listen, such as a
 * coordinator started twice, must not take the job over or occupy a worker's slot. */
sleet_status listen_config_try(const listen_config *config, sleet_error *err);

static inline const cluster_key *listen_config_key(const listen_config *config) {
    return config->has_key ? &config->key : NULL;
}

/* The whole life of an agent. */
sleet_status agent_run(const plan *p, char *const argv[], signals *s, sleet_error *err);

#endif
