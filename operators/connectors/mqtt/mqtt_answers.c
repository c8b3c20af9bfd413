#include "mqtt_answers.h"

#include <mqtt_protocol.h>

mqtt_terms mqtt_terms_asked(uint32_t session_expiry_s, uint16_t keepalive_s) {
    return (mqtt_terms){.session_expiry_s = session_expiry_s,
                        .packet_bytes_max = UINT32_MAX,
                        .keepalive_s = keepalive_s,
                        .qos_max = 2,
                        .can_retain = true};
}

/* Each call leaves its value alone if the property is absent. */
void mqtt_terms_amend(mqtt_terms *terms, const mosquitto_property *connack) {
    mosquitto_property_read_int32(connack, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
                                  &terms->session_expiry_s, false);
    mosquitto_property_read_int32(connack, MQTT_PROP_MAXIMUM_PACKET_SIZE, &terms->packet_bytes_max,
                                  false);
    mosquitto_property_read_byte(connack, MQTT_PROP_MAXIMUM_QOS, &terms->qos_max, false);
    mosquitto_property_read_byte(connack, MQTT_PROP_RETAIN_AVAILABLE, &terms->can_retain, false);

    uint16_t keepalive_s = 0; /* which also stands for a broker that wants no pings */
    mosquitto_property_read_int16(connack, MQTT_PROP_SERVER_KEEP_ALIVE, &keepalive_s, false);
    if (keepalive_s) terms->keepalive_s = keepalive_s;
}

bool mqtt_terms_allow(const mqtt_terms *terms, size_t topic_bytes, size_t payload_bytes) {
    enum { TYPE = 1, TOPIC_LENGTH = 2, PACKET_ID = 2, PROPERTY_LENGTH = 1 };
    enum { REMAINING_LENGTH_MAX = (1 << 28) - 1 };
    const uint64_t remaining =
        TOPIC_LENGTH + (uint64_t)topic_bytes + PACKET_ID + PROPERTY_LENGTH + payload_bytes;
    uint64_t packet = TYPE + remaining;
    for (uint64_t digits = remaining; digits; digits >>= 7) packet++;
    return remaining <= REMAINING_LENGTH_MAX && packet <= terms->packet_bytes_max;
}

bool mqtt_refuses_version(int connack_code) {
    return connack_code == CONNACK_REFUSED_PROTOCOL_VERSION ||
           connack_code == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION;
}

sleet_fault mqtt_connect_fault(int connack_code) {
    switch (connack_code) {
    case CONNACK_ACCEPTED: return SLEET_FAULT_NONE;
    case CONNACK_REFUSED_PROTOCOL_VERSION:
    case CONNACK_REFUSED_IDENTIFIER_REJECTED:
    case CONNACK_REFUSED_BAD_USERNAME_PASSWORD:
    case CONNACK_REFUSED_NOT_AUTHORIZED:
    case MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION:
    case MQTT_RC_CLIENTID_NOT_VALID:
    case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
    case MQTT_RC_NOT_AUTHORIZED:
    case MQTT_RC_BANNED:
    case MQTT_RC_BAD_AUTHENTICATION_METHOD: return SLEET_FAULT_SETUP;
    default: return SLEET_FAULT_PASSING;
    }
}

/* A permission may yet be given, so "not authorized" is waited out. */
sleet_fault mqtt_subscribe_fault(int suback_code) {
    switch (suback_code) {
    case MQTT_RC_TOPIC_FILTER_INVALID:
    case MQTT_RC_SHARED_SUBS_NOT_SUPPORTED:
    case MQTT_RC_WILDCARD_SUBS_NOT_SUPPORTED: return SLEET_FAULT_SETUP;
    default: return suback_code < MQTT_RC_UNSPECIFIED ? SLEET_FAULT_NONE : SLEET_FAULT_PASSING;
    }
}

bool mqtt_refuses_topic(int code) {
    return code == MQTT_RC_NOT_AUTHORIZED || code == MQTT_RC_TOPIC_NAME_INVALID;
}

sleet_fault mqtt_publish_fault(int code) {
    if (code < MQTT_RC_UNSPECIFIED) return SLEET_FAULT_NONE;
    const bool is_row_fault = mqtt_refuses_topic(code) || code == MQTT_RC_PACKET_TOO_LARGE ||
                              code == MQTT_RC_PAYLOAD_FORMAT_INVALID;
    return is_row_fault ? SLEET_FAULT_ROW : SLEET_FAULT_PASSING;
}

const char *mqtt_reason_text(int code) {
    if (code == MQTT_RC_SESSION_TAKEN_OVER)
        return "another client has connected with the same client id";
    return code < MQTT_RC_UNSPECIFIED ? mosquitto_connack_string(code)
                                      : mosquitto_reason_string(code);
}
