/* A transport carries frames between the nodes of a job: its workers and, numbered after them, the
 * coordinator. It may lose frames without a word, and it never blocks. */
#ifndef RUNTIME_TRANSPORT_H
#define RUNTIME_TRANSPORT_H

#include "runtime/transport/cluster_key.h"
#include <sleet/value.h>

typedef struct transport transport;

/* An implementation has this as its first member. */
struct transport {
    const char *endpoint; /* where the other nodes reach this one */
    int fd; /* turns readable when a frame arrives after `receive` said SLEET_AGAIN; or -1 */

    sleet_status (*connect)(transport *self, uint32_t node, const char *endpoint, sleet_error *err);
    sleet_status (*send)(transport *self, uint32_t node, sleet_str frame, sleet_error *err);

    /* Lends the next frame until the next call, or returns SLEET_AGAIN. */
    sleet_status (*receive)(transport *self, sleet_str *frame, sleet_error *err);
    void (*free)(transport *self);
};

/* Binds `endpoint`, which is an ipc:// or tcp:// address. `key` is borrowed, or NULL. */
sleet_status transport_new_zeromq(const char *endpoint, const cluster_key *key, uint32_t node_count,
                                  transport **out, sleet_error *err);

/* Two ends in one thread, each of which sends to the other. Neither may send once one is freed. */
sleet_status transport_new_pair(transport **first, transport **second);

static inline void transport_free(transport *self) {
    if (self) self->free(self);
}

#endif
