/* Messages on their way to a broker. The task posts and collects them in order; a thread publishes
 * them, and publishes again those that the broker put off or did not acknowledge.
 *
 * As in TCP's slow start, the window of messages in flight begins at one and grows by one with each
 * answer. It begins again on each connection, and after the broker has put a message off. That
 * keeps the rate near a broker's quota, and singles out a message at which it hangs up. */
#ifndef MQTT_OUTBOX_H
#define MQTT_OUTBOX_H

#include "mqtt_link.h"

#include <pthread.h>
#include <sleet/buffer.h>

enum { MQTT_OUTBOX_MESSAGES = 256, MQTT_BLOCKED_TOPICS = 64 };

typedef enum mqtt_message_state {
    MESSAGE_WAITING,
    MESSAGE_IN_FLIGHT,
    MESSAGE_DONE
} mqtt_message_state;

/* It is the thread's from when it is posted until it is done. */
typedef struct mqtt_message {
    sleet_buffer topic; /* with a final NUL */
    sleet_buffer payload;
    sleet_hold *hold;
    mqtt_message_state state;
    int id;              /* on the present connection */
    bool suspect;        /* it was in flight when the broker hung up over a message */
    const char *refusal; /* once it is done: NULL if the broker took it */
} mqtt_message;

/* A topic at which the broker hangs up. For a while its messages are refused without being sent,
 * since each would cost the others two connections. */
typedef struct mqtt_blocked_topic {
    uint64_t hash;
    const char *refusal;
    sleet_deadline until;
} mqtt_blocked_topic;

typedef struct mqtt_outbox {
    mqtt_link link;
    bool retain, started;
    pthread_t thread;
    int work, stop; /* eventfds */

    /* A ring, with collected <= finished <= published <= posted. */
    mqtt_message messages[MQTT_OUTBOX_MESSAGES];
    uint64_t collected, published;
    atomic_uint_fast64_t finished, posted;

    /* The thread's. */
    size_t window; /* 0 without a connection */
    size_t in_flight;
    const char *throttled; /* the broker's reason, until the pause for it begins */
    sleet_outage backoff;  /* counts the pauses in a row */
    sleet_deadline pause;
    mqtt_blocked_topic blocked[MQTT_BLOCKED_TOPICS]; /* by hash; the newer of two wins the slot */

    _Atomic(sleet_status) failure; /* once it is set, `error` is the task's */
    sleet_error error;
} mqtt_outbox;

/* `box` is zeroed. Close it whether or not this succeeds. */
sleet_status mqtt_outbox_open(mqtt_outbox *box, sleet_context *ctx,
                              const sleet_mqtt_sink_config *config);
void mqtt_outbox_close(mqtt_outbox *box);

/* The message to fill and then post, or NULL while all are in use. */
mqtt_message *mqtt_outbox_reserve(mqtt_outbox *box);
void mqtt_outbox_post(mqtt_outbox *box);

/* The oldest message if it is done, lent until the next call; else NULL. The task is woken when one
 * is done, when the connection comes or goes, and on failure. */
mqtt_message *mqtt_outbox_collect(mqtt_outbox *box);

#endif
