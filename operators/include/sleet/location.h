/* A source and a sink that are named by a location: a path or a URL, as sleet-ingest takes them.
 *
 *     SLEET_SOURCE("mqtt://broker/plant/{device}", .fields = ..., .time = "ts")
 *     SLEET_SINK("postgresql://host/plant", .table = "readings")
 *
 * Each stands for the spout or the sink that reaches its location, whose header explains the
 * members of the same names. Members that are for other kinds of location are ignored, so changing
 * the location changes nothing else. The connector is loaded when the topology is planned, which
 * needs the shared libsleet, and no other library is linked. */
#ifndef SLEET_LOCATION_H
#define SLEET_LOCATION_H

#include <sleet/database.h>
#include <sleet/file_sink.h>
#include <sleet/file_spout.h>

SLEET_BEGIN_API

/* How to get into a server. */
typedef struct sleet_access {
    const char *ca_file; /* MQTT and InfluxDB */

    /* MQTT. */
    const char *username, *password_file, *cert_file, *key_file, *client_id;
    bool mqtt_3_1_1;

    /* Kafka. */
    const char *settings_file;
    const sleet_fields *settings;

    const char *token_file; /* InfluxDB */
} sleet_access;

typedef enum sleet_read_format {
    SLEET_READ_BY_LOCATION = 0, /* JSON for .jsonl, .ndjson and .json; else the spout's default */
    SLEET_READ_CSV,
    SLEET_READ_JSON,
    SLEET_READ_MSGPACK,
    SLEET_READ_TEXT,
    SLEET_READ_SENML,
    SLEET_READ_INFLUX,
} sleet_read_format;

typedef struct sleet_source_config {
    /* A file, a glob, "-", or an mqtt://, mqtts://, kafka://, zmq+tcp:// or zmq+ipc:// URL. A
     * ZeroMQ source binds. */
    const char *location;
    SLEET_RECORD_RULES;
    sleet_read_format format;
    sleet_duration lateness;
    size_t record_bytes_max; /* also of a message's payload */

    /* Files. */
    bool descending, follow;
    char delimiter;
    sleet_header header;
    const char *encoding;
    size_t sort_bytes_max;

    /* Messages. */
    bool arrival_time, skip_retained, skip_expired;
    uint64_t journal_bytes_max;
    const char *message_key;
    sleet_access access;
} sleet_source_config;

/* For Kafka, the component's `idle_after` is that of each partition. */
extern const sleet_operator sleet_source_operator;
#define SLEET_SOURCE(...) \
    SLEET_USE(sleet_source_operator, sleet_source_config, .location = __VA_ARGS__)

typedef struct sleet_sink_config {
    /* A text file, "-", a SQLite file (.db, .sqlite, .sqlite3), or a postgresql://, influx://,
     * influxs://, mqtt://, mqtts://, kafka://, zmq+tcp:// or zmq+ipc:// URL. A ZeroMQ sink
     * connects. */
    const char *location;
    const char *table; /* or InfluxDB's measurement: the component's name */
    sleet_time_unit time_unit;

    /* Text files. */
    sleet_write_format format;
    char delimiter;
    bool raw;
    sleet_duration keep;

    /* Tables. */
    sleet_on_conflict on_conflict;
    sleet_typed_columns types;
    bool append_only;

    /* Servers. */
    uint64_t refusals_max;
    const char *message_key;
    sleet_access access;
} sleet_sink_config;

extern const sleet_operator sleet_sink_operator;
#define SLEET_SINK(...) SLEET_USE(sleet_sink_operator, sleet_sink_config, .location = __VA_ARGS__)

/* For a program that takes locations from its user. */

typedef enum sleet_location_kind {
    SLEET_AT_FILE, /* also a glob, a pipe or "-" */
    SLEET_AT_SQLITE,
    SLEET_AT_POSTGRES,
    SLEET_AT_REDIS,
    SLEET_AT_INFLUX,
    SLEET_AT_MQTT,
    SLEET_AT_KAFKA,
    SLEET_AT_ZEROMQ,
    SLEET_AT_UNKNOWN, /* a URL of another scheme */
} sleet_location_kind;

sleet_location_kind sleet_location_kind_of(const char *location);

static inline bool sleet_location_is_url(const char *location) {
    return strstr(location, "://") != NULL;
}

/* A location as messages show it: a URL ends after its scheme, since a password may follow. */
typedef struct sleet_shown_location {
    char text[256];
} sleet_shown_location;
sleet_shown_location sleet_location_shown(const char *location);

/* Loads a part of the connector for this kind: its "spout_operator", "sink_operator" or "store".
 * SLEET_ERR_INVALID if it has no such part, or is not installed. */
sleet_status sleet_location_load(sleet_location_kind kind, const char *part, const void **out,
                                 sleet_error *err);

SLEET_END_API
#endif
