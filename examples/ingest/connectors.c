#include "connectors.h"

#include <sleet/connector.h>
#include <sleet/influx.h>
#include <sleet/kafka.h>
#include <sleet/postgres.h>
#include <sleet/redis.h>
#include <sleet/sqlite.h>
#include <sleet/zeromq.h>
#include <strings.h>

#define ZEROMQ_PREFIX "zmq+"

/* Loading */

static const sleet_connector json = {"json", "libyajl-dev"};

/* Those with no library of their own are in the core. */
static const struct {
    const char *title;
    sleet_connector library;
} kinds[CONNECTOR_UNKNOWN] = {
    [CONNECTOR_FILE] = {.title = "CSV"},
    [CONNECTOR_SQLITE] = {"SQLite", {"sqlite", "libsqlite3-dev"}},
    [CONNECTOR_POSTGRES] = {"PostgreSQL", {"postgres", "libpq-dev"}},
    [CONNECTOR_REDIS] = {"Redis", {"redis", "libhiredis-dev"}},
    [CONNECTOR_INFLUX] = {"InfluxDB", {"influx", "libcurl4-openssl-dev"}},
    [CONNECTOR_MQTT] = {"MQTT", {"mqtt", "libmosquitto-dev"}},
    [CONNECTOR_KAFKA] = {"Kafka", {"kafka", "librdkafka-dev"}},
    [CONNECTOR_ZEROMQ] = {.title = "ZeroMQ"},
};

/* Every connector names its parts alike: sleet_mqtt_spout_operator, sleet_redis_store. */
static sleet_status load(const sleet_connector *connector, const char *part, const void **out,
                         sleet_error *err) {
    char symbol[64];
    snprintf(symbol, sizeof symbol, "sleet_%s_%s", connector->name, part);
    return sleet_connector_find(connector, symbol, out, err);
}

void connectors_print(FILE *out) {
    const void *found;
    fputs(load(&json, "format", &found, NULL) == SLEET_OK ? "connectors: JSON" : "connectors:",
          out);
    for (connector_kind kind = 0; kind < CONNECTOR_UNKNOWN; kind++) {
        const sleet_connector *library = &kinds[kind].library;
        const char *part = kind == CONNECTOR_REDIS ? "store" : "sink_operator";
        if (!library->name || load(library, part, &found, NULL) == SLEET_OK)
            fprintf(out, " %s", kinds[kind].title);
    }
    fputc('\n', out);
}

/* Telling locations apart */

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_extension(const char *path, const sleet_fields *extensions) {
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < extensions->count; i++)
        if (strcasecmp(dot + 1, extensions->names[i]) == 0) return true;
    return false;
}

bool location_is_url(const char *location) {
    return strstr(location, "://");
}

connector_kind connector_kind_of(const char *location) {
    static const struct {
        const char *prefix;
        connector_kind kind;
    } schemes[] = {
        {"postgresql://", CONNECTOR_POSTGRES},
        {"postgres://", CONNECTOR_POSTGRES},
        {"redis://", CONNECTOR_REDIS},
        {"influx://", CONNECTOR_INFLUX},
        {"influxs://", CONNECTOR_INFLUX},
        {"mqtt://", CONNECTOR_MQTT},
        {"mqtts://", CONNECTOR_MQTT},
        {"kafka://", CONNECTOR_KAFKA},
        {ZEROMQ_PREFIX "tcp://", CONNECTOR_ZEROMQ},
        {ZEROMQ_PREFIX "ipc://", CONNECTOR_ZEROMQ},
    };
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (starts_with(location, schemes[i].prefix)) return schemes[i].kind;
    if (location_is_url(location)) return CONNECTOR_UNKNOWN;
    return has_extension(location, SLEET_FIELDS("db", "sqlite", "sqlite3")) ? CONNECTOR_SQLITE
                                                                            : CONNECTOR_FILE;
}

/* Standard input and pipes do not count: they mostly carry a file. */
bool series_is_live(const series *source) {
    return source->follow || location_is_url(source->source);
}

shown_location location_shown(const char *location) {
    shown_location shown;
    const char *scheme_end = strstr(location, "://");
    if (scheme_end)
        snprintf(shown.text, sizeof shown.text, "%.*s://...", (int)(scheme_end - location),
                 location);
    else
        snprintf(shown.text, sizeof shown.text, "%s", location);
    return shown;
}

static sleet_status add(sleet_builder *builder, sleet_component component,
                        const sleet_operator *type, const void *config) {
    component.type = type;
    component.config = config;
    return sleet_builder_add(builder, &component);
}

/* Sources */

/* NULL stands for the spout's own default. */
static sleet_status choose_format(const series *source, const sleet_format **out,
                                  sleet_error *err) {
    const bool is_file = !location_is_url(source->source);
    const bool named_json = has_extension(source->source, SLEET_FIELDS("jsonl", "ndjson", "json"));
    const choice format = !source->format && is_file && named_json ? FORMAT_JSON : source->format;
    if (format == (is_file ? FORMAT_MSGPACK : FORMAT_CSV))
        return REFUSE(err, "series \"%s\": %s", source->name,
                      is_file ? "a file's --format is csv or json"
                              : "a message's --format is json or msgpack");
    const void *chosen = format == FORMAT_MSGPACK ? &sleet_msgpack_format : NULL;
    if (format == FORMAT_JSON) SLEET_TRY(load(&json, "format", &chosen, err));
    *out = chosen;
    return SLEET_OK;
}

static sleet_mqtt_broker broker_at(const char *url, const series *flags) {
    sleet_mqtt_broker broker = flags->broker;
    broker.url = url;
    broker.version = (sleet_mqtt_version)flags->mqtt_version;
    return broker;
}

sleet_status connector_add_source(sleet_builder *builder, sleet_component component,
                                  const arguments *args, const series *source,
                                  const sleet_record_rules *rules, sleet_error *err) {
    const connector_kind kind = connector_kind_of(source->source);
    if (kind != CONNECTOR_FILE && kind != CONNECTOR_MQTT && kind != CONNECTOR_KAFKA &&
        kind != CONNECTOR_ZEROMQ)
        return REFUSE(
            err,
            "series \"%s\": %s is not a CSV or JSON Lines file, -, or an mqtt://, kafka:// or "
            "zmq+tcp:// URL",
            source->name, location_shown(source->source).text);
    const sleet_format *format = NULL;
    const void *spout =
        kind == CONNECTOR_FILE ? &sleet_file_spout_operator : &sleet_zeromq_spout_operator;
    if (kinds[kind].library.name)
        SLEET_TRY(load(&kinds[kind].library, "spout_operator", &spout, err));
    SLEET_TRY(choose_format(source, &format, err));

    const sleet_kafka_spout_config kafka = {
        .url = source->source,
        .settings_file = source->kafka_config,
        .settings = source->kafka_settings,
        .message_key = source->kafka_key ? args->series[0].key : NULL,
        .rules = *rules,
        .format = format,
        .lateness = args->lateness,
        .arrival_time = source->arrival_time,
        .payload_bytes_max = source->record_bytes_max,
        .partition_idle_after = args->idle_after,
        .skip_expired = source->skip_expired,
    };
    if (kind == CONNECTOR_KAFKA) return add(builder, component, spout, &kafka);

    /* With a clock for each device, a file's own watermark says nothing, and would only make Dedup
     * forget times that the next device has yet to reach. */
    const bool has_watermark = args->clock == CLOCK_OF_STREAM || series_is_live(source);
    const sleet_file_spout_config file = {
        .path = source->source,
        .format = format,
        .rules = *rules,
        .lateness = has_watermark || !args->lateness ? args->lateness : SLEET_FOREVER,
        .descending = args->descending,
        .follow = source->follow,
        .delimiter = source->delimiter,
        .encoding = source->encoding,
        .record_bytes_max = source->record_bytes_max,
        .sort_bytes_max = source->sort_memory,
    };
    component.idle_after = args->idle_after;
    if (kind == CONNECTOR_FILE) return add(builder, component, spout, &file);

    const sleet_mqtt_spout_config mqtt = {
        .broker = broker_at(source->source, source),
        .rules = *rules,
        .format = format,
        .lateness = args->lateness,
        .arrival_time = source->arrival_time,
        .skip_retained = source->skip_retained,
        .journal_bytes_max = source->journal_limit,
        .payload_bytes_max = source->record_bytes_max,
    };
    if (kind == CONNECTOR_MQTT) return add(builder, component, spout, &mqtt);

    const sleet_zeromq_spout_config zeromq = {
        .bind = source->source + strlen(ZEROMQ_PREFIX),
        .rules = *rules,
        .format = format,
        .lateness = args->lateness,
        .arrival_time = source->arrival_time,
        .journal_bytes_max = source->journal_limit,
        .payload_bytes_max = source->record_bytes_max,
    };
    return add(builder, component, spout, &zeromq);
}

/* The devices' store */

sleet_status connector_add_devices(sleet_builder *builder, sleet_component component,
                                   const arguments *args, sleet_error *err) {
    const connector_kind kind =
        location_is_url(args->devices) ? connector_kind_of(args->devices) : CONNECTOR_SQLITE;
    if (kind != CONNECTOR_SQLITE && kind != CONNECTOR_POSTGRES && kind != CONNECTOR_REDIS)
        return REFUSE(err, "--devices %s is not a SQLite file, or a postgresql:// or redis:// URL",
                      location_shown(args->devices).text);
    if (kind == CONNECTOR_REDIS && (args->devices_query || args->devices_key))
        return REFUSE(err, "--devices-query and --devices-key are not for Redis");
    const void *store_type;
    SLEET_TRY(load(&kinds[kind].library, "store", &store_type, err));

    const char *table = args->devices_table ? args->devices_table : "devices";
    char prefix[256];
    snprintf(prefix, sizeof prefix, "%s:", table);
    const sleet_redis_store_config redis = {.url = args->devices, .prefix = prefix};
    const sleet_database_store_config database = {
        .url = args->devices,
        .table = args->devices_query ? NULL : table,
        .query = args->devices_query,
        .key = args->devices_key ? SLEET_FIELDS(args->devices_key) : NULL,
    };
    const sleet_store store = {store_type,
                               kind == CONNECTOR_REDIS ? (const void *)&redis : &database};
    const sleet_batch_query_config query = {
        .store = &store,
        .key = SLEET_FIELDS(args->series[0].key),
        .columns = args->devices_columns,
        .on_missing = (sleet_on_missing)args->unknown_devices,
        .found_lifetime = args->devices_cache_for,
        .missing_lifetime = args->devices_cache_for,
        .retry_for = args->devices_retry_for,
        .refusals_max = args->refusals_max,
    };
    return add(builder, component, &sleet_batch_query_operator, &query);
}

/* Sinks */

static sleet_status read_types(const sleet_fields *given, sleet_arena *arena,
                               sleet_typed_columns *out, sleet_error *err) {
    const sleet_fields *words = SLEET_FIELDS("number", "text", "bool");
    sleet_typed_column *columns =
        sleet_arena_alloc(arena, sleet_fields_count(given), sizeof *columns);
    *out = (sleet_typed_columns){columns, sleet_fields_count(given)};
    for (size_t i = 0; columns && i < out->count; i++) {
        const char *text = given->names[i], *equals = strrchr(text, '=');
        const size_t word = equals ? sleet_fields_index(words, equals + 1) : SLEET_NO_FIELD;
        if (word == SLEET_NO_FIELD)
            return REFUSE(err, "--type %s is not COL=number, COL=text or COL=bool", text);
        columns[i] =
            (sleet_typed_column){sleet_arena_printf(arena, "%.*s", (int)(equals - text), text),
                                 (sleet_column_type)(SLEET_COLUMN_NUMBER + word)};
    }
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status connector_add_out(sleet_builder *builder, sleet_component component,
                               const arguments *args, const char *target, sleet_error *err) {
    const connector_kind kind = connector_kind_of(target);
    if (kind == CONNECTOR_REDIS || kind == CONNECTOR_UNKNOWN)
        return REFUSE(err,
                      "--out %s is not a file, -, or a postgresql://, influx://, mqtt://, "
                      "kafka:// or zmq+tcp:// URL",
                      location_shown(target).text);
    const sleet_fields *other_formats = SLEET_FIELDS("gz", "zip", "zst", "xls", "xlsx", "parquet");
    if (kind == CONNECTOR_FILE && !args->out_format && has_extension(target, other_formats))
        return REFUSE(err, "--out %s: that format is not written; use .csv, .tsv, .jsonl or .db",
                      target);
    const void *sink =
        kind == CONNECTOR_FILE ? &sleet_file_sink_operator : &sleet_zeromq_sink_operator;
    if (kinds[kind].library.name)
        SLEET_TRY(load(&kinds[kind].library, "sink_operator", &sink, err));

    const char *name = args->out_table ? args->out_table : "readings";
    if (kind == CONNECTOR_FILE)
        return add(builder, component, sink,
                   &(sleet_file_sink_config){.path = target,
                                             .format = (sleet_write_format)args->out_format,
                                             .time_unit = (sleet_time_unit)args->out_time,
                                             .delimiter = args->out_delimiter,
                                             .raw = args->raw,
                                             .measurement = name});
    if (kind == CONNECTOR_INFLUX)
        return add(builder, component, sink,
                   &(sleet_influx_sink_config){.url = target,
                                               .measurement = name,
                                               .token_file = args->influx_token_file,
                                               .ca_file = args->influx_ca,
                                               .refusals_max = args->refusals_max});
    if (kind == CONNECTOR_ZEROMQ)
        return add(builder, component, sink,
                   &(sleet_zeromq_sink_config){.connect = target + strlen(ZEROMQ_PREFIX)});
    if (kind == CONNECTOR_KAFKA)
        return add(builder, component, sink,
                   &(sleet_kafka_sink_config){.url = target,
                                              .settings_file = args->common.kafka_config,
                                              .settings = args->common.kafka_settings,
                                              .refusals_max = args->refusals_max,
                                              .message_key = args->series[0].key});
    if (kind == CONNECTOR_MQTT) {
        sleet_mqtt_sink_config mqtt = {.broker = broker_at(target, &args->common),
                                       .refusals_max = args->refusals_max};
        mqtt.client_id = NULL; /* a broker drops the first of two clients with one id */
        return add(builder, component, sink, &mqtt);
    }
    sleet_database_sink_config table = {.url = target,
                                        .table = name,
                                        .time_unit = (sleet_time_unit)args->out_time,
                                        .on_conflict = (sleet_on_conflict)args->on_conflict,
                                        .refusals_max = args->refusals_max};
    sleet_arena arena = {0};
    sleet_status status = read_types(args->types, &arena, &table.types, err);
    if (status == SLEET_OK) status = add(builder, component, sink, &table);
    sleet_arena_release(&arena);
    return status;
}
