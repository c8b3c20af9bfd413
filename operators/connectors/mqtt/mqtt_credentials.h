/* What a client shows its broker: a client id, a login, and certificates. */
#ifndef MQTT_CREDENTIALS_H
#define MQTT_CREDENTIALS_H

#include <mosquitto.h>
#include <sleet/mqtt.h>

typedef struct mqtt_credentials {
    const char *client_id, *username; /* in the context's arena or the config */
    char *password;
} mqtt_credentials;

/* Without a stated client id it makes one from `id_seed`. Release them whatever the result. */
sleet_status mqtt_credentials_read(mqtt_credentials *self, sleet_context *ctx,
                                   const sleet_mqtt_broker *broker, uint64_t id_seed);
void mqtt_credentials_release(mqtt_credentials *self);

/* Gives `client` the login, and the certificates if `tls`. */
sleet_status mqtt_credentials_apply(const mqtt_credentials *self, const sleet_mqtt_broker *broker,
                                    bool tls, struct mosquitto *client, sleet_error *err);

#endif
