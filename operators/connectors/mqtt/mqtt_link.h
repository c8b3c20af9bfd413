/* A connection to a broker that is made again whenever it is lost. It runs on its owner's helper
 * thread.
 *
 * libmosquitto's own loops send PUBACK before the message is handed over. In threaded mode it only
 * queues what it has to send, until mqtt_link_write: that is how acknowledgements are held back. */
#ifndef MQTT_LINK_H
#define MQTT_LINK_H

#include "mqtt_address.h"
#include "mqtt_answers.h"
#include "mqtt_credentials.h"

#include <poll.h>
#include <sleet/thread.h>
#include <stdatomic.h>

typedef struct mqtt_link mqtt_link;

typedef struct mqtt_role {
    /* SLEET_OK when `watch` is ready, SLEET_END when the thread must end, and anything else after
     * `timeout`. */
    sleet_status (*wait)(mqtt_link *link, struct pollfd *watch, sleet_duration timeout);

    /* Sets the callbacks of a new client, whose user data is the link. */
    void (*attach)(struct mosquitto *client);

    /* Uses the connection. SLEET_AGAIN means that it was lost, SLEET_OK that it was lost through no
     * fault of the broker's and can be made again at once, and SLEET_END that it is to be closed
     * politely. After an error nothing more is written. */
    sleet_status (*serve)(mqtt_link *link, sleet_error *err);
} mqtt_role;

struct mqtt_link {
    /* Set by the owner, before mqtt_link_open. */
    const mqtt_role *role;
    void *owner;
    uint64_t id_seed;          /* for a client id, unless one is stated; 0 for a random one */
    uint32_t session_expiry_s; /* 0 for a clean session */
    uint16_t max_unacked;

    sleet_context *ctx;
    const sleet_mqtt_broker *broker;
    mqtt_address address;
    const char *name; /* "the broker host:port" */
    mqtt_credentials credentials;
    bool library_open;

    atomic_bool up;             /* the task may read it */
    sleet_mqtt_version version; /* the config's, until the broker refuses that */
    bool ever_accepted;
    sleet_outage outage;
    sleet_deadline probation;   /* the outage does not end before this */
    unsigned short_connections; /* in a row */

    /* The present attempt or connection. */
    struct mosquitto *client;
    int connack_code, disconnect_code;
    mqtt_terms terms;
    bool session_present, certificate_refused;
    sleet_error trouble; /* why it ended */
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

/* Gives the connection up. Of several causes the first is kept, which is the most exact. */
sleet_status mqtt_link_lose(mqtt_link *link, const char *cause);

/* The longest that `serve` may wait before its next round. */
sleet_duration mqtt_link_poll_timeout(const mqtt_link *link);

/* For each round in which the role is at work. It ends an outage, and returns true if the link has
 * only now come up. */
bool mqtt_link_note_working(mqtt_link *link);

/* Notes an outage in which the broker keeps the connection, but throttles the work. */
void mqtt_link_note_busy(mqtt_link *link, const char *cause);

#endif
