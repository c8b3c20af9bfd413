/* A Kafka spout and sink. Link sleet::kafka, which needs librdkafka.
 *
 * Both follow <sleet/fault.h>. They wait for brokers that are down, and for a topic or a permission
 * that is not there yet, and have the gauge "broker_down". A password or a certificate that is
 * refused fails the job if the task has not yet reached its topic.
 *
 * url            kafka://host[:9092][,host[:9092]...]/topic
 * settings_file  librdkafka's own settings, a NAME=VALUE on each line: the place for passwords.
 * settings       More of them, which take precedence: SLEET_FIELDS("group.id=plant"). One that is
 *                unknown, or that would break the guarantee, is refused. No message shows a value.
 */
#ifndef SLEET_KAFKA_H
#define SLEET_KAFKA_H

#include <sleet/fault.h>
#include <sleet/record.h>

SLEET_BEGIN_API

/* The spout divides the topic's partitions among its tasks, and reads each from its oldest message
 * or from the checkpoint's offset. It commits each complete checkpoint's offsets to group.id, by
 * default "sleet-TOPOLOGY-STATEID". It counts "read", which is emitted + malformed, "expired" and
 * "commits_failed", and has the gauges "partitions" and "lag_messages". */
typedef struct sleet_kafka_spout_config {
    const char *url;
    const char *settings_file;
    const sleet_fields *settings;
    const char *message_key; /* a field that takes the message's key, unless that is null */

    SLEET_RECORD_RULES;
    const sleet_format *format; /* JSON, bare numbers included; or &sleet_msgpack_format */
    sleet_duration lateness;    /* within one partition: none; see any_order in sleet_schema */
    bool arrival_time;          /* a record without a time takes its message's timestamp */
    size_t payload_bytes_max;   /* a longer message is malformed: 1 MiB */

    /* A partition that has had no new message for this long holds no watermark back: 10 s. With
     * SLEET_FOREVER it always does. The component's idle_after, by default 1 ms, begins once all of
     * a task's partitions are idle. */
    sleet_duration partition_idle_after;

    /* Where the brokers have deleted unread messages, count them and go on, in place of failing.
     * It always does so for those that a new partition lost before it was first read. */
    bool skip_expired;
} sleet_kafka_spout_config;

extern const sleet_operator sleet_kafka_spout_operator;
#define SLEET_KAFKA_SPOUT(...) \
    SLEET_USE(sleet_kafka_spout_operator, sleet_kafka_spout_config, __VA_ARGS__)

/* The sink delivers at least once, and is done with a tuple when all in-sync replicas have its
 * message. One that is too large, or that the brokers find invalid, goes to `failed`. An error that
 * is not known fails the job. */
typedef struct sleet_kafka_sink_config {
    const char *url;
    const char *settings_file;
    const sleet_fields *settings;

    /* A field that gives the message's key: text or binary as it is, no key for null or empty text,
     * and any other value as JSON. */
    const char *message_key;

    bool msgpack;          /* an array of the values, in place of a JSON object */
    uint64_t refusals_max; /* see sleet_refusals: SLEET_REFUSALS_DEFAULT */
} sleet_kafka_sink_config;

extern const sleet_operator sleet_kafka_sink_operator;
#define SLEET_KAFKA_SINK(...) \
    SLEET_USE(sleet_kafka_sink_operator, sleet_kafka_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
