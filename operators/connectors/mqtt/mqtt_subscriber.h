/* The MQTT spout's intake thread. It subscribes, appends each message to the journal, and
 * acknowledges a batch of them only once that has been synced. */
#ifndef MQTT_SUBSCRIBER_H
#define MQTT_SUBSCRIBER_H

#include "mqtt_link.h"

#include <sleet/buffer.h>
#include <sleet/journal.h>

/* A counter to which the intake thread adds. Only the task may write the runtime's own. */
typedef struct relayed_counter {
    uint64_t *total;
    atomic_uint_fast64_t added;
} relayed_counter;

typedef struct mqtt_subscriber {
    mqtt_link link;
    relayed_counter retained_skipped, subscriptions, sessions_lost;

    /* The task sets these two from its checkpoint, before the thread starts. */
    bool had_session;
    sleet_buffer old_filters; /* `const char *`: earlier runs', which the session may still have */

    atomic_size_t old_filters_ended; /* how many of those the broker has confirmed to be ended */

    /* The thread's. */
    sleet_journal *journal;
    bool skip_retained, batch_has_room;
    uint32_t session_expiry_told_s;
    uint64_t received;
    uint64_t singly_until; /* until `received` is here, a batch is one message */
    int unsubscribe_id;    /* of the UNSUBSCRIBE that awaits its answer, or 0 */
    int granted;           /* the SUBACK's code */
} mqtt_subscriber;

/* `self` is zeroed. This connects to nothing. Close it whether or not this succeeds. */
sleet_status mqtt_subscriber_open(mqtt_subscriber *self, sleet_context *ctx);
/* The thread must have ended. */
void mqtt_subscriber_close(mqtt_subscriber *self);

/* The thread's body. Its state is the subscriber. */
sleet_intake mqtt_subscriber_run;

/* On the task's thread: adds what the intake thread has counted to the runtime's counters. */
void mqtt_subscriber_count(mqtt_subscriber *self);

/* NULL past the last. */
const char *mqtt_subscriber_old_filter(const mqtt_subscriber *self, size_t index);

#endif
