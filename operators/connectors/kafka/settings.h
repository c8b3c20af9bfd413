/* From a URL and the user's settings to librdkafka's configuration. Any part of either may be a
 * password in the wrong place, so messages show a setting's name or line and never its value. */
#ifndef KAFKA_SETTINGS_H
#define KAFKA_SETTINGS_H

#include <librdkafka/rdkafka.h>
#include <sleet/operator.h>

/* A setting that Sleet makes. Lists of them end with one that has no name. */
typedef struct kafka_preset {
    const char *name, *value;
    const char *fixed_because; /* NULL if the user may change it */
} kafka_preset;

typedef struct kafka_settings {
    const char *url, *file;
    const sleet_fields *list;
    const kafka_preset *presets;
} kafka_settings;

typedef struct kafka_address {
    const char *brokers, *topic; /* in the context's arena, and in the URL */
} kafka_address;

/* The caller destroys *out. With `out` NULL the settings are only checked. */
sleet_status kafka_settings_read(sleet_context *ctx, const kafka_settings *settings,
                                 kafka_address *address, rd_kafka_conf_t **out);

#endif
