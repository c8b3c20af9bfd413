/* What a broker's answers mean: the terms that it sets in CONNACK, and whose fault each reason code
 * is, by the rule in <sleet/fault.h>. A code that is not known to be the row's or the set-up's is
 * waited out. */
#ifndef MQTT_ANSWERS_H
#define MQTT_ANSWERS_H

#include <mosquitto.h>
#include <sleet/fault.h>

typedef struct mqtt_terms {
    uint32_t session_expiry_s;
    uint32_t packet_bytes_max;
    uint16_t keepalive_s;
    uint8_t qos_max;
    uint8_t can_retain;
} mqtt_terms;

/* The terms of a broker that sets none, as in 3.1.1: what the client asked for. */
mqtt_terms mqtt_terms_asked(uint32_t session_expiry_s, uint16_t keepalive_s);
void mqtt_terms_amend(mqtt_terms *terms, const mosquitto_property *connack);

/* Whether a PUBLISH at QoS 1 without properties is within the terms. libmosquitto's own check
 * leaves out some bytes, and then it aborts on a packet that is just too large. */
bool mqtt_terms_allow(const mqtt_terms *terms, size_t topic_bytes, size_t payload_bytes);

bool mqtt_refuses_version(int connack_code);
sleet_fault mqtt_connect_fault(int connack_code);
sleet_fault mqtt_subscribe_fault(int suback_code);

/* Of the code in a PUBACK, or in a DISCONNECT that answers a PUBLISH. */
sleet_fault mqtt_publish_fault(int code);

/* Whether the code faults the topic, so that another message to it would be refused too. */
bool mqtt_refuses_topic(int code);

/* The code in words. Those of CONNACK in 3.1.1 are included. */
const char *mqtt_reason_text(int code);

#endif
