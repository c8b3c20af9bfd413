/* SLEET_SINK: picks the sink for a location. */
#include "location.h"

#include <sleet/influx.h>
#include <sleet/kafka.h>
#include <sleet/zeromq.h>

/* The config of whichever sink is chosen. */
typedef union any_config {
    sleet_file_sink_config file;
    sleet_database_sink_config database;
    sleet_influx_sink_config influx;
    sleet_mqtt_sink_config mqtt;
    sleet_kafka_sink_config kafka;
    sleet_zeromq_sink_config zeromq;
} any_config;

static any_config translate(const sleet_sink_config *config, sleet_location_kind kind) {
    const sleet_access *access = &config->access;
    switch (kind) {
    case SLEET_AT_FILE:
        return (any_config){.file = {.path = config->location,
                                     .format = config->format,
                                     .time_unit = config->time_unit,
                                     .delimiter = config->delimiter,
                                     .raw = config->raw,
                                     .measurement = config->table,
                                     .keep = config->keep}};
    case SLEET_AT_INFLUX:
        return (any_config){.influx = {.url = config->location,
                                       .measurement = config->table,
                                       .token_file = access->token_file,
                                       .ca_file = access->ca_file,
                                       .refusals_max = config->refusals_max}};
    case SLEET_AT_MQTT:
        return (any_config){.mqtt = {.broker = location_broker(config->location, access),
                                     .refusals_max = config->refusals_max}};
    case SLEET_AT_KAFKA:
        return (any_config){.kafka = {.url = config->location,
                                      .settings_file = access->settings_file,
                                      .settings = access->settings,
                                      .message_key = config->message_key,
                                      .refusals_max = config->refusals_max}};
    case SLEET_AT_ZEROMQ:
        return (any_config){.zeromq = {.connect = config->location + strlen(ZEROMQ_PREFIX)}};
    default:
        return (any_config){.database = {.url = config->location,
                                         .table = config->table,
                                         .time_unit = config->time_unit,
                                         .on_conflict = config->on_conflict,
                                         .append_only = config->append_only,
                                         .types = config->types,
                                         .refusals_max = config->refusals_max}};
    }
}

static sleet_status sink_choose(sleet_component *component, sleet_arena *arena, sleet_error *err) {
    const sleet_sink_config *config = component->config;
    const char *location = config->location ? config->location : "";
    const sleet_location_kind kind = sleet_location_kind_of(location);
    if (!*location || kind == SLEET_AT_REDIS || kind == SLEET_AT_UNKNOWN)
        return REFUSE(err,
                      "\"%s\" is not a file, -, or a postgresql://, influx://, mqtt://, kafka:// "
                      "or zmq+tcp:// URL",
                      sleet_location_shown(location).text);
    const sleet_fields *other_formats = SLEET_FIELDS("gz", "zip", "zst", "xls", "xlsx", "parquet");
    if (kind == SLEET_AT_FILE && !config->format &&
        location_has_extension(location, strlen(location), other_formats))
        return REFUSE(err, "%s: that format is not written; use .csv, .tsv, .jsonl or .db",
                      location);
    const void *sink;
    SLEET_TRY(sleet_location_load(kind, "sink_operator", &sink, err));
    const any_config chosen = translate(config, kind);
    return location_become(component, sink, &chosen, arena, err);
}

static void sink_keep_config(void *config, sleet_arena *arena) {
    sleet_sink_config *kept = config;
    kept->location = sleet_arena_text(arena, kept->location);
    kept->table = sleet_arena_text(arena, kept->table);
    kept->message_key = sleet_arena_text(arena, kept->message_key);
    location_keep_access(&kept->access, arena);

    sleet_typed_column *types =
        sleet_arena_copy(arena, kept->types.items, kept->types.count * sizeof *types);
    for (size_t i = 0; types && i < kept->types.count; i++)
        types[i].name = sleet_arena_text(arena, types[i].name);
    kept->types.items = types;
}

const sleet_operator sleet_sink_operator = {
    .name = "sink",
    .config_size = sizeof(sleet_sink_config),
    .keep_config = sink_keep_config,
    .choose = sink_choose,
};
