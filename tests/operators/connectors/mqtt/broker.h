/* Brokers on loopback. Unless it says otherwise, a call is for a real mosquitto, which keeps its
 * sessions across a clean restart. */
#ifndef TESTS_LIVE_BROKER_H
#define TESTS_LIVE_BROKER_H

#include "support/process.h"

typedef struct test_broker {
    int port;
    const char *url; /* mqtt://127.0.0.1:port */
    const char *config_path;
    process *server;
} test_broker;

/* Chooses a port and writes the config. `settings` follow the listener's line; NULL lets anyone
 * in. */
test_broker broker_prepare(const char *settings);
void broker_start(test_broker *broker);
void broker_stop(test_broker *broker);

/* NATS, which speaks only MQTT 3.1.1. */
test_broker broker_start_nats(void);

/* scripted_broker.py. The script is its JSON with ' for ". */
test_broker broker_start_scripted(const char *script);

/* One message for each line, at QoS 1. The first returns at once, the second when all are in. */
process *broker_start_publishing(const test_broker *broker, const char *topic, const char *lines);
void broker_publish(const test_broker *broker, const char *topic, const char *lines);

/* `count` lines of {"ts":N,"value":N}, with N counting from `first`. */
const char *numbered_readings(int first, int count);

/* Makes a self-signed NAME.crt for the address 127.0.0.1 and its NAME.key in the scratch folder. */
void make_certificate(const char *name);

#endif
