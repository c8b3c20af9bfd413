/* Where an MQTT connector goes: its broker's settings, checked, with the URL and the topic taken
 * apart. All memory is the context's arena's. */
#ifndef MQTT_ADDRESS_H
#define MQTT_ADDRESS_H

#include <sleet/mqtt.h>

typedef struct mqtt_level {
    const char *text; /* without the braces, if it is a field's name */
    bool is_field;
} mqtt_level;

typedef struct mqtt_address {
    const char *host;
    int port;
    bool tls;
    const char *name;   /* host:port, for messages */
    const char *topic;  /* as the user wrote it */
    const char *filter; /* with + for each field */
    const mqtt_level *levels;
    size_t level_count;
    int keepalive_s;
} mqtt_address;

/* No message repeats the URL, into which someone may have put a password. */
sleet_status mqtt_address_parse(sleet_context *ctx, const sleet_mqtt_broker *broker,
                                mqtt_address *out);

/* The same, for `declare`. It also keeps other components from using the client id: two clients
 * with one id push each other off the broker, and get each other's messages. */
sleet_status mqtt_address_declare(sleet_context *ctx, const sleet_mqtt_broker *broker,
                                  mqtt_address *out);

void mqtt_broker_keep(sleet_mqtt_broker *broker, sleet_arena *arena);

#endif
