#include "simulation/network.h"

#include "support/check.h"
#include <stdlib.h>

static sleet_status port_connect(transport *self, uint32_t node, const char *endpoint,
                                 sleet_error *err) {
    (void)self, (void)node, (void)endpoint, (void)err;
    return SLEET_OK;
}

static sleet_status port_send(transport *self, uint32_t node, sleet_str frame, sleet_error *err) {
    (void)err;
    const network_port *port = (network_port *)self;
    network *n = port->network;
    if (n->loss_odds && random_below(n->loss_odds) == 0) {
        n->lost++;
        return SLEET_OK;
    }
    packet *sent = malloc(sizeof *sent + frame.size);
    if (!sent) return SLEET_ERR_MEMORY;
    const sleet_duration delay = (sleet_duration)random_below((uint64_t)n->delay_max + 1);
    *sent = (packet){NULL, *n->clock + 1 + delay, frame.size};
    memcpy(sent->data, frame.data, frame.size);
    packet **end = &n->ports[node].queues[port->node];
    while (*end) end = &(*end)->next;
    *end = sent;
    return SLEET_OK;
}

static sleet_status port_receive(transport *self, sleet_str *frame, sleet_error *err) {
    (void)err;
    network_port *port = (network_port *)self;
    free(port->lent);
    port->lent = NULL;
    const uint64_t first = random_below(NETWORK_NODES_MAX);
    for (uint64_t i = 0; i < NETWORK_NODES_MAX; i++) {
        packet **queue = &port->queues[(first + i) % NETWORK_NODES_MAX];
        if (!*queue || (*queue)->due > *port->network->clock) continue;
        port->lent = *queue;
        *queue = port->lent->next;
        *frame = (sleet_str){port->lent->data, port->lent->size};
        return SLEET_OK;
    }
    return SLEET_AGAIN;
}

void network_init(network *n, const sleet_time *clock) {
    *n = (network){.clock = clock};
    for (uint32_t node = 0; node < NETWORK_NODES_MAX; node++)
        n->ports[node] = (network_port){
            .base = {"simulated", -1, port_connect, port_send, port_receive, NULL},
            .network = n,
            .node = node,
        };
}

sleet_time network_next_arrival(const network *n, uint32_t node) {
    sleet_time next = SLEET_TIME_MAX;
    for (size_t from = 0; from < NETWORK_NODES_MAX; from++) {
        const packet *first = n->ports[node].queues[from];
        if (first && first->due < next) next = first->due;
    }
    return next;
}

void network_clear(network *n) {
    for (network_port *port = n->ports; port < n->ports + NETWORK_NODES_MAX; port++) {
        free(port->lent);
        port->lent = NULL;
        for (size_t from = 0; from < NETWORK_NODES_MAX; from++)
            while (port->queues[from]) {
                packet *next = port->queues[from]->next;
                free(port->queues[from]);
                port->queues[from] = next;
            }
    }
}
