/* Tells locations apart, and loads their connectors. */
#include "location.h"

#include <sleet/connector.h>
#include <sleet/csv_store.h>
#include <sleet/zeromq.h>
#include <strings.h>

bool location_has_extension(const char *path, size_t size, const sleet_fields *extensions) {
    for (size_t i = 0; i < extensions->count; i++) {
        const size_t length = strlen(extensions->names[i]);
        if (length < size && path[size - length - 1] == '.' &&
            strncasecmp(path + size - length, extensions->names[i], length) == 0)
            return true;
    }
    return false;
}

sleet_location_kind sleet_location_kind_of(const char *location) {
    static const struct {
        const char *prefix;
        sleet_location_kind kind;
    } schemes[] = {
        {"postgresql://", SLEET_AT_POSTGRES},
        {"postgres://", SLEET_AT_POSTGRES},
        {"redis://", SLEET_AT_REDIS},
        {"influx://", SLEET_AT_INFLUX},
        {"influxs://", SLEET_AT_INFLUX},
        {"mqtt://", SLEET_AT_MQTT},
        {"mqtts://", SLEET_AT_MQTT},
        {"kafka://", SLEET_AT_KAFKA},
        {ZEROMQ_PREFIX "tcp://", SLEET_AT_ZEROMQ},
        {ZEROMQ_PREFIX "ipc://", SLEET_AT_ZEROMQ},
    };
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (strncmp(location, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            return schemes[i].kind;
    if (sleet_location_is_url(location)) return SLEET_AT_UNKNOWN;
    const sleet_fields *of_sqlite = SLEET_FIELDS("db", "sqlite", "sqlite3");
    return location_has_extension(location, strlen(location), of_sqlite) ? SLEET_AT_SQLITE
                                                                         : SLEET_AT_FILE;
}

sleet_shown_location sleet_location_shown(const char *location) {
    sleet_shown_location shown;
    const char *scheme_end = strstr(location, "://");
    if (scheme_end)
        snprintf(shown.text, sizeof shown.text, "%.*s://...", (int)(scheme_end - location),
                 location);
    else
        snprintf(shown.text, sizeof shown.text, "%s", location);
    return shown;
}

sleet_status sleet_location_load(sleet_location_kind kind, const char *part, const void **out,
                                 sleet_error *err) {
    static const struct {
        sleet_location_kind kind;
        const char *part;
        const void *address;
    } in_core[] = {
        {SLEET_AT_FILE, "spout_operator", &sleet_file_spout_operator},
        {SLEET_AT_FILE, "sink_operator", &sleet_file_sink_operator},
        {SLEET_AT_FILE, "store", &sleet_csv_store},
        {SLEET_AT_ZEROMQ, "spout_operator", &sleet_zeromq_spout_operator},
        {SLEET_AT_ZEROMQ, "sink_operator", &sleet_zeromq_sink_operator},
    };
    static const sleet_connector libraries[SLEET_AT_UNKNOWN] = {
        [SLEET_AT_SQLITE] = {"sqlite", "libsqlite3-dev"},
        [SLEET_AT_POSTGRES] = {"postgres", "libpq-dev"},
        [SLEET_AT_REDIS] = {"redis", "libhiredis-dev"},
        [SLEET_AT_INFLUX] = {"influx", "libcurl4-openssl-dev"},
        [SLEET_AT_MQTT] = {"mqtt", "libmosquitto-dev"},
        [SLEET_AT_KAFKA] = {"kafka", "librdkafka-dev"},
    };
    for (size_t i = 0; i < sizeof in_core / sizeof *in_core; i++) {
        *out = in_core[i].address;
        if (in_core[i].kind == kind && strcmp(in_core[i].part, part) == 0) return SLEET_OK;
    }
    *out = NULL;
    if (kind >= SLEET_AT_UNKNOWN || !libraries[kind].name)
        return REFUSE(err, "that kind of location has no %s", part);

    /* Every connector names its parts alike: sleet_mqtt_spout_operator, sleet_redis_store. */
    char symbol[64];
    snprintf(symbol, sizeof symbol, "sleet_%s_%s", libraries[kind].name, part);
    return sleet_connector_find(&libraries[kind], symbol, out, err);
}

sleet_mqtt_broker location_broker(const char *url, const sleet_access *access) {
    return (sleet_mqtt_broker){
        .url = url,
        .version = access->mqtt_3_1_1 ? SLEET_MQTT_3_1_1 : SLEET_MQTT_5,
        .username = access->username,
        .password_file = access->password_file,
        .ca_file = access->ca_file,
        .cert_file = access->cert_file,
        .key_file = access->key_file,
        .client_id = access->client_id,
    };
}

void location_keep_access(sleet_access *access, sleet_arena *arena) {
    const char **texts[] = {&access->ca_file,       &access->username,  &access->password_file,
                            &access->cert_file,     &access->key_file,  &access->client_id,
                            &access->settings_file, &access->token_file};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        *texts[i] = sleet_arena_text(arena, *texts[i]);
    access->settings = sleet_arena_fields(arena, access->settings);
}

sleet_status location_become(sleet_component *component, const sleet_operator *type,
                             const void *config, sleet_arena *arena, sleet_error *err) {
    component->type = type;
    component->config = sleet_arena_copy(arena, config, type->config_size);
    if (!component->config) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    return type->choose ? type->choose(component, arena, err) : SLEET_OK;
}
