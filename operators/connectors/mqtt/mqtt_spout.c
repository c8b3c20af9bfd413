/* The MQTT spout's task. It reads the messages that its subscriber has put in the journal, and
 * takes fields from the levels of their topics. */
#include "mqtt_subscriber.h"
#include "operators/connectors/feed.h"

#include <sleet/json.h>

/* What the topics of a subscription's messages look like. */
typedef struct level_map {
    size_t prefix_size; /* the bytes that only say how to subscribe, such as $queue/ */
    size_t *fields;     /* for each level after those: the field that it gives, or SLEET_NO_FIELD */
    size_t count;
} level_map;

typedef struct mqtt_spout {
    feed feed;
    sleet_record_rules rules;
    level_map levels;
    sleet_value *given;
    bool has_seen_stray;
    double *broker_down;
    mqtt_subscriber subscriber;
} mqtt_spout;

/* Topics */

/* Brokers deliver a message without these first levels of its subscription. */
static size_t count_prefix_levels(const mqtt_address *address) {
    static const struct {
        const char *word;
        size_t levels;
    } prefixes[] = {{"$share", 2}, {"$queue", 1}, {"$exclusive", 1}};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (address->level_count > prefixes[i].levels &&
            strcmp(address->levels[0].text, prefixes[i].word) == 0)
            return prefixes[i].levels;
    return 0;
}

static sleet_status map_levels(sleet_context *ctx, const mqtt_address *address, level_map *out) {
    const sleet_mqtt_spout_config *config = sleet_config(ctx);
    const size_t hidden = count_prefix_levels(address);
    out->prefix_size = 0;
    for (size_t i = 0; i < hidden; i++)
        out->prefix_size += strcspn(address->filter + out->prefix_size, "/") + 1;
    out->count = address->level_count - hidden;
    out->fields = sleet_arena_alloc(sleet_context_arena(ctx), out->count, sizeof *out->fields);
    if (!out->fields) return SLEET_ERR_MEMORY;

    for (size_t i = 0; i < out->count; i++) {
        const mqtt_level *level = &address->levels[hidden + i];
        size_t *field = &out->fields[i];
        *field = SLEET_NO_FIELD;
        if (!level->is_field) continue;
        *field = sleet_fields_index(config->columns, level->text);
        if (*field != SLEET_NO_FIELD) continue;
        sleet_error unknown;
        if (sleet_fields_resolve(config->fields, SLEET_FIELDS(level->text), field, &unknown))
            return sleet_fail(ctx, SLEET_ERR_INVALID, "in the topic \"%s\": %s", address->topic,
                              unknown.message);
    }
    return SLEET_OK;
}

/* With a `key`, a level that is neither part of it nor the time can only name the quantity. Were it
 * a plain field, a device's quantities would overwrite each other. */
static sleet_status complete_rules(sleet_context *ctx, const level_map *levels,
                                   sleet_record_rules *rules) {
    if (!rules->key || rules->metric) return SLEET_OK;
    for (size_t i = 0; i < levels->count; i++) {
        const char *name = sleet_fields_name(rules->fields, levels->fields[i]);
        if (!name || sleet_fields_contains(rules->key, name) ||
            (rules->time && strcmp(name, rules->time) == 0))
            continue;
        if (rules->metric && strcmp(name, rules->metric) != 0)
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "the topic's levels {%s} and {%s} could both name the quantity: set "
                              "`metric` to one, and add the other to `key`",
                              rules->metric, name);
        rules->metric = name;
    }
    return SLEET_OK;
}

/* Subscriptions belong to the broker's session, so one that another job made under this client
 * id goes on delivering. MQTT has no way to list them, and thus none to end them. */
static const char *refuse_stray(mqtt_spout *self) {
    if (!self->has_seen_stray)
        sleet_log(self->subscriber.link.ctx, SLEET_LOG_WARNING,
                  "%s sends topics that %s does not match, and they are set aside. Its "
                  "session probably has an older subscription; a new client id starts without it",
                  self->subscriber.link.name, self->subscriber.link.address.filter);
    self->has_seen_stray = true;
    return "the topic does not match the subscription";
}

static const char *read_topic(feed *base, const char *topic, const sleet_value **given) {
    mqtt_spout *self = (mqtt_spout *)base;
    const char *filter = self->subscriber.link.address.filter;

    /* A broker that does not know the prefix treats it as part of the topic. */
    const size_t prefix_size = self->levels.prefix_size;
    if (strncmp(topic, filter, prefix_size) == 0) topic += prefix_size;
    bool matches = false;
    mosquitto_topic_matches_sub(filter + prefix_size, topic, &matches);
    if (!matches) return refuse_stray(self);

    for (size_t i = 0; i < self->levels.count; i++) {
        const size_t size = strcspn(topic, "/"), field = self->levels.fields[i];
        if (field != SLEET_NO_FIELD) self->given[field] = sleet_string(topic, size);
        topic += size + (topic[size] == '/');
    }
    *given = self->given;
    return NULL;
}

/* The task */

static sleet_status declare(sleet_context *ctx) {
    const sleet_mqtt_spout_config *config = sleet_config(ctx);
    mqtt_address address;
    SLEET_TRY(mqtt_address_declare(ctx, &config->broker, &address));
    sleet_record_rules rules = config->rules;
    level_map levels = {0};
    if (sleet_fields_count(rules.fields)) SLEET_TRY(map_levels(ctx, &address, &levels));
    SLEET_TRY(complete_rules(ctx, &levels, &rules));
    SLEET_TRY(feed_declare(ctx, &rules, config->lateness, config->arrival_time));
    if (config->session_expiry && config->session_expiry < SLEET_SECONDS(1))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "session_expiry must be at least 1 s");

    SLEET_TRY(sleet_declare_place(
        ctx, sleet_arena_printf(sleet_context_arena(ctx), "mqtt %s %s %s", address.name,
                                address.filter, config->client_id ? config->client_id : "")));
    sleet_declare_agreed(ctx, SLEET_VALUES(sleet_text(address.topic)));
    return sleet_declare_caveat(ctx, "at least once: messages that were journalled but not yet "
                                     "acknowledged at a crash come again; Dedup removes "
                                     "those that carry their own time");
}

static sleet_status open_spout(sleet_context *ctx) {
    const sleet_mqtt_spout_config *config = sleet_config(ctx);
    mqtt_spout *self = sleet_state(ctx);
    SLEET_TRY(mqtt_subscriber_open(&self->subscriber, ctx));
    SLEET_TRY(map_levels(ctx, &self->subscriber.link.address, &self->levels));
    self->rules = config->rules;
    SLEET_TRY(complete_rules(ctx, &self->levels, &self->rules));
    self->given =
        sleet_arena_alloc(sleet_context_arena(ctx), config->fields->count, sizeof *self->given);
    if (!self->given) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_gauge(ctx, "broker_down", SLEET_GAUGE_MAX, &self->broker_down));
    self->feed = (feed){
        .intake = {.intake = mqtt_subscriber_run,
                   .state = &self->subscriber,
                   .bytes_max = config->journal_bytes_max,
                   .payload_bytes_max = config->payload_bytes_max},
        .origin = self->subscriber.link.address.name,
        .arrival_time = config->arrival_time,
        .restamps = true,
        .read_topic = read_topic,
    };
    return feed_open(ctx, &self->rules, config->format ? config->format : &sleet_json_format,
                     config->lateness);
}

/* The counter and the position have come back from the checkpoint by now. */
static sleet_status start(sleet_context *ctx) {
    mqtt_spout *self = sleet_state(ctx);
    mqtt_subscriber *subscriber = &self->subscriber;
    subscriber->had_session = *subscriber->subscriptions.total > 0 || self->feed.position > 0;
    return feed_start(ctx);
}

static sleet_status next(sleet_context *ctx) {
    mqtt_spout *self = sleet_state(ctx);
    const bool down = !self->subscriber.link.up;
    *self->broker_down = down;
    mqtt_subscriber_count(&self->subscriber);
    /* The broker may be queueing for this session. Were the spout to go idle meanwhile, other
     * inputs would move the watermark on, and that backlog would all be late. */
    if (down && self->subscriber.link.session_expiry_s) sleet_silence_reset(ctx);
    return feed_next(ctx);
}

/* Beside the feed's record, there is one of a single text for each filter of the session. */
static sleet_status save(sleet_context *ctx) {
    const mqtt_spout *self = sleet_state(ctx);
    SLEET_TRY(feed_save(ctx));
    const char *filter = self->subscriber.link.address.filter;
    for (size_t i = self->subscriber.old_filters_ended; filter;
         filter = mqtt_subscriber_old_filter(&self->subscriber, i++))
        SLEET_TRY(sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_text(filter))));
    return SLEET_OK;
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    mqtt_spout *self = sleet_state(ctx);
    sleet_str saved;
    if (record.count != 1 || sleet_get_string(record.items, &saved) != SLEET_OK)
        return feed_restore(ctx, key_group, record);
    const char *filter =
        sleet_arena_printf(sleet_context_arena(ctx), "%.*s", (int)saved.size, saved.data);
    if (!filter) return SLEET_ERR_MEMORY;
    if (strcmp(filter, self->subscriber.link.address.filter) == 0) return SLEET_OK;
    return sleet_buffer_append(&self->subscriber.old_filters, (const void *)&filter, sizeof filter);
}

/* Opening connects to nothing: the intake thread does, and is not started. */
static sleet_status replay(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    const mqtt_spout *self = sleet_state(ctx);
    if (!self->feed.reader) SLEET_TRY(open_spout(ctx));
    return feed_replay(ctx, rejects, count);
}

static void close_spout(sleet_context *ctx) {
    mqtt_spout *self = sleet_state(ctx);
    feed_close(ctx);
    mqtt_subscriber_close(&self->subscriber);
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_mqtt_spout_config *config = copy;
    mqtt_broker_keep(&config->broker, arena);
    sleet_record_keep(&config->rules, arena);
}

const sleet_operator sleet_mqtt_spout_operator = {
    .name = "mqtt_spout",
    .config_size = sizeof(sleet_mqtt_spout_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(mqtt_spout),
    .open = open_spout,
    .start = start,
    .close = close_spout,
    .next = next,
    .drain = feed_drain,
    .save = save,
    .restore = restore,
    .commit = feed_commit,
    .replay = replay,
};
