#include "places.h"

#include <sleet/json.h>
#include <sleet/kafka.h>
#include <sleet/postgres.h>
#include <sleet/redis.h>
#include <sleet/sqlite.h>
#include <sleet/zeromq.h>
#include <strings.h>

#define ZEROMQ_PREFIX "zmq+"

/* What is built in */

typedef struct connector {
    const sleet_operator *spout, *sink;
    const sleet_store_type *store;
} connector;

static const connector built_in[PLACE_UNKNOWN + 1] = {
    [PLACE_FILE] = {.spout = &sleet_file_spout_operator, .sink = &sleet_file_sink_operator},
    [PLACE_ZEROMQ] = {.spout = &sleet_zeromq_spout_operator, .sink = &sleet_zeromq_sink_operator},
#ifdef WITH_MQTT
    [PLACE_MQTT] = {.spout = &sleet_mqtt_spout_operator, .sink = &sleet_mqtt_sink_operator},
#endif
#ifdef WITH_KAFKA
    [PLACE_KAFKA] = {.spout = &sleet_kafka_spout_operator, .sink = &sleet_kafka_sink_operator},
#endif
#ifdef WITH_SQLITE
    [PLACE_SQLITE] = {.sink = &sleet_sqlite_sink_operator, .store = &sleet_sqlite_store},
#endif
#ifdef WITH_POSTGRES
    [PLACE_POSTGRES] = {.sink = &sleet_postgres_sink_operator, .store = &sleet_postgres_store},
#endif
#ifdef WITH_REDIS
    [PLACE_REDIS] = {.store = &sleet_redis_store},
#endif
};

#ifdef WITH_JSON
static const sleet_format *const json_format = &sleet_json_format;
#else
static const sleet_format *const json_format = NULL;
#endif

static const struct {
    const char *name, *library;
} about[PLACE_UNKNOWN] = {
    [PLACE_FILE] = {"CSV", NULL},
    [PLACE_SQLITE] = {"SQLite", "libsqlite3"},
    [PLACE_POSTGRES] = {"PostgreSQL", "libpq"},
    [PLACE_REDIS] = {"Redis", "hiredis"},
    [PLACE_MQTT] = {"MQTT", "libmosquitto"},
    [PLACE_KAFKA] = {"Kafka", "librdkafka"},
    [PLACE_ZEROMQ] = {"ZeroMQ", NULL},
};

static bool is_built_in(place_kind kind) {
    return built_in[kind].sink || built_in[kind].store;
}

void place_print_connectors(FILE *out) {
    fputs(json_format ? "connectors: JSON" : "connectors:", out);
    for (place_kind kind = 0; kind < PLACE_UNKNOWN; kind++)
        if (is_built_in(kind)) fprintf(out, " %s", about[kind].name);
    fputc('\n', out);
}

static sleet_status refuse_unbuilt(const char *name, const char *library, sleet_error *err) {
    return REFUSE(err, "this program was built without %s; install %s and build it again", name,
                  library);
}

static sleet_status require(place_kind kind, sleet_error *err) {
    return is_built_in(kind) ? SLEET_OK
                             : refuse_unbuilt(about[kind].name, about[kind].library, err);
}

/* Telling places apart */

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool has_extension(const char *path, const sleet_fields *extensions) {
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < extensions->count; i++)
        if (strcasecmp(dot + 1, extensions->names[i]) == 0) return true;
    return false;
}

bool place_is_url(const char *place) {
    return strstr(place, "://");
}

place_kind place_kind_of(const char *place) {
    static const struct {
        const char *prefix;
        place_kind kind;
    } schemes[] = {
        {"postgresql://", PLACE_POSTGRES},
        {"postgres://", PLACE_POSTGRES},
        {"redis://", PLACE_REDIS},
        {"mqtt://", PLACE_MQTT},
        {"mqtts://", PLACE_MQTT},
        {"kafka://", PLACE_KAFKA},
        {ZEROMQ_PREFIX "tcp://", PLACE_ZEROMQ},
        {ZEROMQ_PREFIX "ipc://", PLACE_ZEROMQ},
    };
    for (size_t i = 0; i < sizeof schemes / sizeof *schemes; i++)
        if (starts_with(place, schemes[i].prefix)) return schemes[i].kind;
    if (place_is_url(place)) return PLACE_UNKNOWN;
    return has_extension(place, SLEET_FIELDS("db", "sqlite", "sqlite3")) ? PLACE_SQLITE
                                                                         : PLACE_FILE;
}

/* Standard input and pipes do not count: they mostly carry a file. */
bool place_is_live(const series *source) {
    return source->follow || place_is_url(source->source);
}

shown_place place_shown(const char *place) {
    shown_place shown;
    const char *scheme_end = strstr(place, "://");
    if (scheme_end)
        snprintf(shown.text, sizeof shown.text, "%.*s://...", (int)(scheme_end - place), place);
    else
        snprintf(shown.text, sizeof shown.text, "%s", place);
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
    const bool is_file = !place_is_url(source->source);
    const bool named_json = has_extension(source->source, SLEET_FIELDS("jsonl", "ndjson", "json"));
    const choice format = !source->format && is_file && named_json ? FORMAT_JSON : source->format;
    if (format == (is_file ? FORMAT_MSGPACK : FORMAT_CSV))
        return REFUSE(err, "series \"%s\": %s", source->name,
                      is_file ? "a file's --format is csv or json"
                              : "a message's --format is json or msgpack");
    if (format == FORMAT_JSON && !json_format) return refuse_unbuilt("JSON", "yajl", err);
    *out = format == FORMAT_JSON      ? json_format
           : format == FORMAT_MSGPACK ? &sleet_msgpack_format
                                      : NULL;
    return SLEET_OK;
}

static sleet_mqtt_broker broker_at(const char *url, const series *flags) {
    sleet_mqtt_broker broker = flags->broker;
    broker.url = url;
    broker.version = (sleet_mqtt_version)flags->mqtt_version;
    return broker;
}

sleet_status place_add_source(sleet_builder *builder, sleet_component component, const call *asked,
                              const series *source, const sleet_record_rules *rules,
                              sleet_error *err) {
    const place_kind kind = place_kind_of(source->source);
    if (kind != PLACE_FILE && kind != PLACE_MQTT && kind != PLACE_KAFKA && kind != PLACE_ZEROMQ)
        return REFUSE(
            err,
            "series \"%s\": %s is not a CSV or JSON Lines file, -, or an mqtt://, kafka:// or "
            "zmq+tcp:// URL",
            source->name, place_shown(source->source).text);
    const sleet_format *format = NULL;
    SLEET_TRY(require(kind, err));
    SLEET_TRY(choose_format(source, &format, err));

    const sleet_kafka_spout_config kafka = {
        .url = source->source,
        .settings_file = source->kafka_config,
        .settings = source->kafka_settings,
        .message_key = source->kafka_key ? asked->series[0].key : NULL,
        .rules = *rules,
        .format = format,
        .lateness = asked->lateness,
        .arrival_time = source->arrival_time,
        .payload_bytes_max = source->record_bytes_max,
        .partition_idle_after = asked->idle_after,
        .skip_expired = source->skip_expired,
    };
    if (kind == PLACE_KAFKA) return add(builder, component, built_in[kind].spout, &kafka);

    /* With a clock for each device, a file's own watermark says nothing, and would only make Dedup
     * forget times that the next device has yet to reach. */
    const bool has_watermark = asked->clock == CLOCK_OF_STREAM || place_is_live(source);
    const sleet_file_spout_config file = {
        .path = source->source,
        .format = format,
        .rules = *rules,
        .lateness = has_watermark ? asked->lateness : SLEET_FOREVER,
        .descending = asked->descending,
        .follow = source->follow,
        .delimiter = source->delimiter,
        .encoding = source->encoding,
        .record_bytes_max = source->record_bytes_max,
    };
    component.idle_after = asked->idle_after;
    if (kind == PLACE_FILE) return add(builder, component, built_in[kind].spout, &file);

    const sleet_mqtt_spout_config mqtt = {
        .broker = broker_at(source->source, source),
        .rules = *rules,
        .format = format,
        .lateness = asked->lateness,
        .arrival_time = source->arrival_time,
        .skip_retained = source->skip_retained,
        .journal_bytes_max = source->journal_limit,
        .payload_bytes_max = source->record_bytes_max,
    };
    if (kind == PLACE_MQTT) return add(builder, component, built_in[kind].spout, &mqtt);

    const sleet_zeromq_spout_config zeromq = {
        .bind = source->source + strlen(ZEROMQ_PREFIX),
        .rules = *rules,
        .format = format,
        .lateness = asked->lateness,
        .arrival_time = source->arrival_time,
        .journal_bytes_max = source->journal_limit,
        .payload_bytes_max = source->record_bytes_max,
    };
    return add(builder, component, built_in[kind].spout, &zeromq);
}

/* The devices' store */

sleet_status place_add_devices(sleet_builder *builder, sleet_component component, const call *asked,
                               sleet_error *err) {
    const place_kind kind =
        place_is_url(asked->devices) ? place_kind_of(asked->devices) : PLACE_SQLITE;
    if (kind != PLACE_SQLITE && kind != PLACE_POSTGRES && kind != PLACE_REDIS)
        return REFUSE(err, "--devices %s is not a SQLite file, or a postgresql:// or redis:// URL",
                      place_shown(asked->devices).text);
    if (kind == PLACE_REDIS && (asked->devices_query || asked->devices_key))
        return REFUSE(err, "--devices-query and --devices-key are not for Redis");
    SLEET_TRY(require(kind, err));

    const char *table = asked->devices_table ? asked->devices_table : "devices";
    char prefix[256];
    snprintf(prefix, sizeof prefix, "%s:", table);
    const sleet_redis_store_config redis = {.url = asked->devices, .prefix = prefix};
    const sleet_database_store_config database = {
        .url = asked->devices,
        .table = asked->devices_query ? NULL : table,
        .query = asked->devices_query,
        .key = asked->devices_key ? SLEET_FIELDS(asked->devices_key) : NULL,
    };
    const sleet_store store = {built_in[kind].store,
                               kind == PLACE_REDIS ? (const void *)&redis : &database};
    const sleet_batch_query_config query = {
        .store = &store,
        .key = SLEET_FIELDS(asked->series[0].key),
        .columns = asked->devices_columns,
        .on_missing = (sleet_on_missing)asked->unknown_devices,
        .found_lifetime = asked->devices_cache_for,
        .missing_lifetime = asked->devices_cache_for,
        .retry_for = asked->devices_retry_for,
    };
    return add(builder, component, &sleet_batch_query_operator, &query);
}

/* Sinks */

sleet_status place_add_out(sleet_builder *builder, sleet_component component, const call *asked,
                           const char *target, sleet_error *err) {
    const place_kind kind = place_kind_of(target);
    if (kind == PLACE_REDIS || kind == PLACE_UNKNOWN)
        return REFUSE(err,
                      "--out %s is not a file, -, or a postgresql://, mqtt://, kafka:// or "
                      "zmq+tcp:// URL",
                      place_shown(target).text);
    const sleet_fields *other_formats = SLEET_FIELDS("gz", "zip", "zst", "xls", "xlsx", "parquet");
    if (kind == PLACE_FILE && !asked->out_format && has_extension(target, other_formats))
        return REFUSE(err, "--out %s: that format is not written; use .csv, .tsv, .jsonl or .db",
                      target);
    SLEET_TRY(require(kind, err));

    const sleet_operator *sink = built_in[kind].sink;
    if (kind == PLACE_FILE)
        return add(builder, component, sink,
                   &(sleet_file_sink_config){.path = target,
                                             .format = (sleet_write_format)asked->out_format,
                                             .time_unit = (sleet_time_unit)asked->out_time,
                                             .delimiter = asked->out_delimiter,
                                             .raw = asked->raw});
    if (kind == PLACE_ZEROMQ)
        return add(builder, component, sink,
                   &(sleet_zeromq_sink_config){.connect = target + strlen(ZEROMQ_PREFIX)});
    if (kind == PLACE_KAFKA)
        return add(builder, component, sink,
                   &(sleet_kafka_sink_config){.url = target,
                                              .settings_file = asked->common.kafka_config,
                                              .settings = asked->common.kafka_settings,
                                              .message_key = asked->series[0].key});
    if (kind == PLACE_MQTT) {
        sleet_mqtt_sink_config mqtt = {.broker = broker_at(target, &asked->common)};
        mqtt.client_id = NULL; /* a broker drops the first of two clients with one id */
        return add(builder, component, sink, &mqtt);
    }
    return add(
        builder, component, sink,
        &(sleet_database_sink_config){.url = target,
                                      .table = asked->out_table ? asked->out_table : "readings",
                                      .time_unit = (sleet_time_unit)asked->out_time});
}

sleet_status place_add_rejects(sleet_builder *builder, sleet_component component,
                               const call *asked) {
    const bool named_csv = has_extension(asked->rejects, SLEET_FIELDS("csv", "tsv"));
    const sleet_file_sink_config file = {
        .path = asked->rejects,
        .format = named_csv ? SLEET_WRITE_CSV : SLEET_WRITE_JSON_LINES,
        .raw = asked->raw,
    };
    return add(builder, component, &sleet_file_sink_operator, &file);
}
