/* One task's librdkafka handle and topic. librdkafka tells a topic's partitions only through a call
 * that blocks, so a thread polls the metadata every second. Its answers also show an outage. */
#ifndef KAFKA_CLIENT_H
#define KAFKA_CLIENT_H

#include "settings.h"

#include <sleet/fault.h>
#include <sleet/thread.h>
#include <stdatomic.h>

typedef void kafka_delivery_callback(rd_kafka_t *handle, const rd_kafka_message_t *message,
                                     void *client);

typedef struct kafka_client {
    sleet_context *ctx;
    kafka_address address;
    const char *name; /* "the topic T at BROKERS" */
    rd_kafka_t *handle;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *events;

    /* As of the last kafka_client_serve. */
    int32_t partition_count; /* 0 until the topic has been reached */
    int32_t last_topic_state;
    bool down;

    /* The owner sets this while the brokers are up, but refuse its fetches or messages for now. */
    const char *refusal;
    sleet_outage outage;

    sleet_status failure; /* of a callback, whose message is in `error` */
    sleet_error error;
    char last_error[256];
    double *down_gauge;

    pthread_t poller;
    int stop_fd;
    bool poller_started;
    _Atomic int32_t topic_state; /* the partitions, or the negated kafka_absence; 0 before any */
} kafka_client;

/* With `delivered` it is a producer, and otherwise a consumer. Close it whatever the result. */
sleet_status kafka_client_open(kafka_client *self, sleet_context *ctx,
                               const kafka_settings *settings, kafka_delivery_callback *delivered);
void kafka_client_close(kafka_client *self);

/* Runs the callbacks that are due, takes in what the poller has found, and reports any outage. It
 * never blocks. */
sleet_status kafka_client_serve(kafka_client *self);

/* Has the task woken whenever `queue` stops being empty. */
void kafka_client_watch(const kafka_client *self, rd_kafka_queue_t *queue);

#endif
