/* One partition as the spout reads it: its offset, its watermark, and what is known of its end.
 *
 * librdkafka is set to fetch only into a queue that is all but empty, so it holds one fetch for
 * each partition. Left alone it may take a second to notice that a queue has been emptied, so the
 * partition then asks for more, by seeking to where it is. Each seek gets one answer: messages, or
 * an EOF event. Only an EOF makes a partition idle, so a slow or absent broker cannot. */
#ifndef KAFKA_PARTITION_H
#define KAFKA_PARTITION_H

#include "client.h"

#include <sleet/kafka.h>

/* What a task's partitions share. */
typedef struct kafka_consumer {
    kafka_client client;
    const sleet_kafka_spout_config *config;
    sleet_duration idle_after;
    sleet_record_reader *reader;
    sleet_value *given; /* NULL without a key */
    size_t key_field;
    uint64_t *read, *expired;

    /* Names a message in rejects, as "topic[partition]@offset". */
    char source[320];
    size_t offset_at;
} kafka_consumer;

typedef struct kafka_partition {
    int32_t number;
    int64_t offset;       /* of the next message, or RD_KAFKA_OFFSET_BEGINNING */
    int64_t saved_offset; /* the same, in the last checkpoint that was saved or restored */
    bool is_new;          /* the topic gained it after the job had begun */
    sleet_event_clock clock;

    rd_kafka_queue_t *queue; /* NULL until it is started */
    bool answered;           /* since it last asked */
    bool lost;               /* `offset` was refused; the next answer shows where the log begins */
    const char *refusal;     /* why its last fetch failed; NULL once one has succeeded */
    int64_t end;             /* as of the last answer; -1 before any */

    /* On the monotonic clock. */
    sleet_time asked_at;
    sleet_time quiet_from, quiet_until; /* no message came between the two */
} kafka_partition;

sleet_status kafka_partition_start(kafka_partition *self, kafka_consumer *consumer, sleet_time now);
void kafka_partition_stop(kafka_partition *self, const kafka_consumer *consumer);

/* Emits a few hundred of the messages that have been fetched, at most. */
sleet_status kafka_partition_read(kafka_partition *self, kafka_consumer *consumer, sleet_time now);

/* Emits a message's records, with its key as the field that `message_key` names. */
sleet_status kafka_read_payload(kafka_consumer *consumer, sleet_payload payload,
                                sleet_event_clock *clock);

bool kafka_partition_is_ready(const kafka_partition *self);

/* Whether the broker has more, and should be about to send it. */
bool kafka_partition_is_awaited(const kafka_partition *self, sleet_time now);

bool kafka_partition_is_idle(const kafka_partition *self, const kafka_consumer *consumer,
                             sleet_time now);

#endif
