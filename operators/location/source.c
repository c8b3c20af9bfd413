/* SLEET_SOURCE: picks the spout and the format for a location. */
#include "location.h"

#include <sleet/json.h>
#include <sleet/kafka.h>
#include <sleet/zeromq.h>

/* Looks past what rotating and packing add to a name, as in log.jsonl.2.gz. */
static bool is_named_json(const char *path) {
    size_t size = strlen(path);
    if (location_has_extension(path, size, SLEET_FIELDS("gz", "zst")))
        size = (size_t)(strrchr(path, '.') - path);
    while (size && strchr("0123456789.-*", path[size - 1])) size--;
    return location_has_extension(path, size, SLEET_FIELDS("jsonl", "ndjson", "json"));
}

/* NULL stands for the spout's own default. */
static sleet_status choose_format(const sleet_source_config *config, const sleet_format **out,
                                  sleet_error *err) {
    static const sleet_format *const formats[] = {
        [SLEET_READ_JSON] = &sleet_json_format,     [SLEET_READ_MSGPACK] = &sleet_msgpack_format,
        [SLEET_READ_TEXT] = &sleet_text_format,     [SLEET_READ_SENML] = &sleet_senml_format,
        [SLEET_READ_INFLUX] = &sleet_influx_format,
    };
    const bool is_file = !sleet_location_is_url(config->location);
    if ((unsigned)config->format > SLEET_READ_INFLUX)
        return REFUSE(err, "`format` must be a sleet_read_format");
    if (config->format == (is_file ? SLEET_READ_MSGPACK : SLEET_READ_CSV))
        return REFUSE(err, is_file ? "a file's `format` cannot be msgpack"
                                   : "a message's `format` cannot be CSV");
    const bool by_name = !config->format && is_file && is_named_json(config->location);
    *out = formats[by_name ? SLEET_READ_JSON : config->format];
    return SLEET_OK;
}

static sleet_file_spout_config for_files(const sleet_source_config *config,
                                         const sleet_format *format) {
    return (sleet_file_spout_config){
        .path = config->location,
        .rules = config->rules,
        .format = format,
        .lateness = config->lateness,
        .record_bytes_max = config->record_bytes_max,
        .descending = config->descending,
        .follow = config->follow,
        .delimiter = config->delimiter,
        .header = config->header,
        .encoding = config->encoding,
        .sort_bytes_max = config->sort_bytes_max,
    };
}

/* The members that the spouts of all brokers have. */
#define FOR_MESSAGES(config, chosen_format) \
    .rules = (config)->rules, .format = (chosen_format), .lateness = (config)->lateness, \
    .arrival_time = (config)->arrival_time, .payload_bytes_max = (config)->record_bytes_max

static sleet_status source_choose(sleet_component *component, sleet_arena *arena,
                                  sleet_error *err) {
    const sleet_source_config *config = component->config;
    const char *location = config->location ? config->location : "";
    const sleet_location_kind kind = sleet_location_kind_of(location);
    if (!*location || (kind != SLEET_AT_FILE && kind < SLEET_AT_MQTT) || kind == SLEET_AT_UNKNOWN)
        return REFUSE(err,
                      "\"%s\" is not a text file, -, or an mqtt://, kafka:// or zmq+tcp:// URL",
                      sleet_location_shown(location).text);
    const void *spout;
    const sleet_format *format = NULL;
    SLEET_TRY(sleet_location_load(kind, "spout_operator", &spout, err));
    SLEET_TRY(choose_format(config, &format, err));

    if (kind == SLEET_AT_FILE) {
        const sleet_file_spout_config files = for_files(config, format);
        return location_become(component, spout, &files, arena, err);
    }
    if (kind == SLEET_AT_MQTT) {
        const sleet_mqtt_spout_config mqtt = {
            .broker = location_broker(location, &config->access),
            FOR_MESSAGES(config, format),
            .skip_retained = config->skip_retained,
            .journal_bytes_max = config->journal_bytes_max,
        };
        return location_become(component, spout, &mqtt, arena, err);
    }
    if (kind == SLEET_AT_ZEROMQ) {
        const sleet_zeromq_spout_config zeromq = {
            .bind = location + strlen(ZEROMQ_PREFIX),
            FOR_MESSAGES(config, format),
            .journal_bytes_max = config->journal_bytes_max,
        };
        return location_become(component, spout, &zeromq, arena, err);
    }
    const sleet_kafka_spout_config kafka = {
        .url = location,
        FOR_MESSAGES(config, format),
        .settings_file = config->access.settings_file,
        .settings = config->access.settings,
        .message_key = config->message_key,
        .partition_idle_after = component->idle_after,
        .skip_expired = config->skip_expired,
    };
    component->idle_after = 0;
    return location_become(component, spout, &kafka, arena, err);
}

static void source_keep_config(void *config, sleet_arena *arena) {
    sleet_source_config *kept = config;
    kept->location = sleet_arena_text(arena, kept->location);
    kept->encoding = sleet_arena_text(arena, kept->encoding);
    kept->message_key = sleet_arena_text(arena, kept->message_key);
    sleet_record_keep(&kept->rules, arena);
    location_keep_access(&kept->access, arena);
}

const sleet_operator sleet_source_operator = {
    .name = "source",
    .config_size = sizeof(sleet_source_config),
    .keep_config = source_keep_config,
    .choose = source_choose,
};
