/* A connection to a broker that is made again whenever it is lost. It runs on its owner's helper
 * thread.
 *
 * libmosquitto's own loops send PUBACK before the message is handed over. In threaded mode it only
 * queues what it has to send, until mqtt_link_write: that is how acknowledgements are held back. */
#ifndef LIVE_MQTT_LINK_H
#define LIVE_MQTT_LINK_H

#include "mqtt_address.h"

#include <mosquitto.h>
#include <poll.h>
#include <stdatomic.h>

typedef struct mqtt_link mqtt_link;

typedef struct mqtt_role {
    /* SLEET_OK when `watch` is ready, SLEET_END when the thread must end, and anything else after
     * `timeout`. */
    sleet_status (*wait)(mqtt_link *link, struct pollfd *watch, sleet_duration timeout);

    /* Sets the callbacks of a new client, whose user data is the link. */
    void (*attach)(struct mosquitto *client);

    /* Uses the connection. SLEET_AGAIN means that it was lost, and SLEET_END that it is to be
     * closed politely. After an error nothing more is written. */
    sleet_status (*serve)(mqtt_link *link, sleet_error *err);
} mqtt_role;

struct mqtt_link {
    /* Set by the owner, before mqtt_link_open. */
    const mqtt_role *role;
    void *owner;
    const char *client_id;     /* NULL for a random one */
    uint32_t session_expiry_s; /* 0 for a clean session */
    uint16_t max_unacked;

    sleet_context *ctx;
    const sleet_mqtt_broker *broker;
    mqtt_address address;
    const char *username;
    char *password;
    bool library_open;

    atomic_bool up; /* the role sets it once it is at work; the task may read it */
    struct mosquitto *client;
    int answer; /* the CONNACK's code, or -1 */
    bool session_present, ever_accepted;
    bool certificate_refused;
    sleet_error trouble; /* why the last attempt or connection ended */
};

/* On the task's thread: checks the settings and reads the credentials. Close it in any case. */
sleet_status mqtt_link_open(mqtt_link *link, sleet_context *ctx, const sleet_mqtt_broker *broker);
void mqtt_link_close(mqtt_link *link);

/* Connects and serves until the role ends or fails. */
sleet_status mqtt_link_run(mqtt_link *link, sleet_error *err);

/* For `serve`. Those with a status give SLEET_AGAIN when the connection is lost. */
struct pollfd mqtt_link_watch(const mqtt_link *link);
sleet_status mqtt_link_check(mqtt_link *link, int result); /* of a libmosquitto call */
sleet_status mqtt_link_write(mqtt_link *link);

#endif
