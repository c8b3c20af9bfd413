/* A fake transport. Frames between two nodes keep their order, take a random time, and may be lost.
 */
#ifndef SIMULATION_NETWORK_H
#define SIMULATION_NETWORK_H

#include "runtime/transport/transport.h"

enum { NETWORK_NODES_MAX = 5 };

typedef struct packet {
    struct packet *next;
    sleet_time due;
    size_t size;
    char data[];
} packet;

typedef struct network_port {
    transport base;
    struct network *network;
    uint32_t node;
    packet *queues[NETWORK_NODES_MAX]; /* by sender */
    packet *lent;
} network_port;

typedef struct network {
    const sleet_time *clock;
    sleet_duration delay_max;
    uint64_t loss_odds; /* one frame in this many is lost; 0 for none */
    uint64_t lost;
    network_port ports[NETWORK_NODES_MAX];
} network;

void network_init(network *n, const sleet_time *clock);

/* When the next frame for the node is due; SLEET_TIME_MAX if none is on its way. */
sleet_time network_next_arrival(const network *n, uint32_t node);

/* Drops all that is on its way. */
void network_clear(network *n);

#endif
