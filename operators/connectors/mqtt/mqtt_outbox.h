/* Messages on their way to a broker. The task posts and collects them in order; a thread publishes
 * them, and after a lost connection again those that were not acknowledged. */
#ifndef LIVE_MQTT_OUTBOX_H
#define LIVE_MQTT_OUTBOX_H

#include "mqtt_link.h"

#include <pthread.h>
#include <sleet/buffer.h>

enum { MQTT_OUTBOX_LETTERS = 256 };

/* It is the thread's from when it is posted until it is done. */
typedef struct mqtt_letter {
    sleet_buffer topic; /* with a final NUL */
    sleet_buffer payload;
    sleet_hold *hold;
    int id;              /* on the present connection */
    const char *refusal; /* NULL if the broker took it */
    bool done;
} mqtt_letter;

typedef struct mqtt_outbox {
    mqtt_link link;
    bool retain, started;
    pthread_t thread;
    int work, stop; /* eventfds */

    /* A ring, with collected <= finished <= published <= posted. */
    mqtt_letter letters[MQTT_OUTBOX_LETTERS];
    uint64_t collected, published;
    atomic_uint_fast64_t finished, posted;

    _Atomic(sleet_status) failure; /* once it is set, `error` is the task's */
    sleet_error error;
} mqtt_outbox;

/* `box` is zeroed. Close it whether or not this succeeds. */
sleet_status mqtt_outbox_open(mqtt_outbox *box, sleet_context *ctx,
                              const sleet_mqtt_sink_config *config);
void mqtt_outbox_close(mqtt_outbox *box);

/* The letter to fill and then post, or NULL while all are in use. */
mqtt_letter *mqtt_outbox_blank(mqtt_outbox *box);
void mqtt_outbox_post(mqtt_outbox *box);

/* The oldest letter if it is done, lent until the next call; else NULL. The task is woken when one
 * is done, when the connection comes or goes, and on failure. */
mqtt_letter *mqtt_outbox_collect(mqtt_outbox *box);

#endif
