/* An MQTT spout and sink. Link sleet::mqtt, which needs libmosquitto.
 *
 * Both follow <sleet/fault.h>. They start while the broker is down, reconnect for ever, and have
 * the gauge "broker_down". A password or a certificate that is refused before the first connection
 * fails the job. */
#ifndef SLEET_MQTT_H
#define SLEET_MQTT_H

#include <sleet/fault.h>
#include <sleet/record.h>

SLEET_BEGIN_API

typedef enum sleet_mqtt_version { SLEET_MQTT_5 = 0, SLEET_MQTT_3_1_1 } sleet_mqtt_version;

/* url            mqtt://host[:1883][/topic], or mqtts://host[:8883][/topic] for TLS.
 * topic          Unless the URL has it. A level written as {name} stands for that field.
 * version        MQTT 5, or 3.1.1 if the broker answers that it lacks 5.
 * username       By default that in the environment's SLEET_MQTT_USERNAME, if any.
 * password_file  Its first line is the password.
 * password_env   Or the variable that holds it: SLEET_MQTT_PASSWORD.
 * ca_file        The authorities to trust, as PEM: the system's.
 * cert_file      The client's certificate, with its unencrypted key in key_file.
 * client_id      By default a spout's comes from the state folder, and any other is random.
 * keepalive      From 5 s to 18 h: 30 s. */
#define SLEET_MQTT_MEMBERS \
    const char *url; \
    const char *topic; \
    sleet_mqtt_version version; \
    const char *username; \
    const char *password_file; \
    const char *password_env; \
    const char *ca_file; \
    const char *cert_file; \
    const char *key_file; \
    const char *client_id; \
    sleet_duration keepalive;

typedef struct sleet_mqtt_broker {
    SLEET_MQTT_MEMBERS
} sleet_mqtt_broker;

/* In a config, lets users set the members one by one, as .url = "...", or together as .broker. */
#define SLEET_MQTT_BROKER \
    __extension__ union { \
        __extension__ struct { SLEET_MQTT_MEMBERS }; \
        sleet_mqtt_broker broker; \
    }

/* Where `key` is set and `metric` is not, a named level that is neither in the key nor the time is
 * the metric.
 *
 * The spout subscribes at QoS 1. With a state folder it acknowledges a message once that is synced
 * to its journal, and the broker keeps its session between runs. It counts "read", which is
 * emitted + malformed, "retained_skipped", "subscriptions", and "sessions_lost": the times that the
 * broker had forgotten the job, and so whatever was published meanwhile. Its default idle_after is
 * 10 s. */
typedef struct sleet_mqtt_spout_config {
    SLEET_MQTT_BROKER;
    SLEET_RECORD_RULES;
    const sleet_format *format; /* JSON, bare values included; see docs/formats.md */
    sleet_duration lateness;    /* none: see any_order in sleet_schema */
    bool arrival_time;          /* a record without a time takes that of its arrival */
    bool skip_retained;         /* ignore the old messages that a broker sends on subscribing */

    /* MQTT 5 only. With 3.1.1 the broker decides both. */
    uint16_t max_unacked;          /* messages that may await acknowledgement: 500 */
    sleet_duration session_expiry; /* how long the broker queues for an absent job: 7 days */

    uint64_t journal_bytes_max; /* intake waits at this: 1 GiB on disk, 4 MiB in memory */
    size_t payload_bytes_max;   /* a longer message is malformed: 1 MiB */
} sleet_mqtt_spout_config;

extern const sleet_operator sleet_mqtt_spout_operator;
#define SLEET_MQTT_SPOUT(...) \
    SLEET_USE(sleet_mqtt_spout_operator, sleet_mqtt_spout_config, __VA_ARGS__)

/* The sink publishes each tuple at QoS 1, and is done with it when the broker has acknowledged it.
 * It slows down to a broker's quota. A tuple whose topic or size the broker refuses, or whose
 * values make no topic, goes to `failed`. */
typedef struct sleet_mqtt_sink_config {
    SLEET_MQTT_BROKER;
    bool msgpack;             /* an array of the values, in place of a JSON object */
    bool retain;              /* the broker keeps each topic's last message for new subscribers */
    size_t payload_bytes_max; /* a longer message goes to `failed`: 1 MiB */
    uint64_t refusals_max;    /* see sleet_refusals: SLEET_REFUSALS_DEFAULT */
} sleet_mqtt_sink_config;

extern const sleet_operator sleet_mqtt_sink_operator;
#define SLEET_MQTT_SINK(...) \
    SLEET_USE(sleet_mqtt_sink_operator, sleet_mqtt_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
