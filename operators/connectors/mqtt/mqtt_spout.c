#include "mqtt_link.h"
#include "operators/connectors/feed.h"

#include <inttypes.h>
#include <mqtt_protocol.h>
#include <sleet/json.h>

enum { MAX_UNACKED_DEFAULT = 500, NOT_ANSWERED = -1 };
#define SESSION_EXPIRY_DEFAULT (7 * SLEET_HOURS(24))

/* What the topics of a subscription's messages look like. */
typedef struct level_map {
    size_t
        prefix_size; /* the bytes of the filter that only say how to subscribe, as $queue/ does */
    size_t *fields;  /* for each level after those: the field that it gives, or SLEET_NO_FIELD */
    size_t count;
} level_map;

/* A counter to which the intake thread adds. Only the task may write the runtime's own. */
typedef struct relayed_counter {
    uint64_t *total;
    atomic_uint_fast64_t added;
} relayed_counter;

typedef struct mqtt_spout {
    feed feed;
    sleet_record_rules rules;
    level_map levels;
    sleet_value *given;
    bool has_seen_stray;
    double *broker_down;
    relayed_counter retained_skipped, subscriptions, sessions_lost;

    /* The filters of earlier runs, as `const char *`, to which the session may still be subscribed.
     * The intake thread counts those that the broker has confirmed to be ended. */
    sleet_buffer old_filters;
    atomic_size_t old_filters_ended;

    /* The intake thread's. */
    mqtt_link link;
    sleet_journal *journal;
    bool skip_retained, batch_has_room, had_session;
    uint32_t session_expiry_told_s;
    uint64_t received;
    uint64_t singly_until; /* until `received` is here, a batch is one message */
    int unsubscribe_id;    /* of the UNSUBSCRIBE that awaits its answer, or 0 */
    int granted;           /* the SUBACK's code */
} mqtt_spout;

/* The intake thread */

static void on_message(struct mosquitto *client, void *data,
                       const struct mosquitto_message *message) {
    (void)client;
    mqtt_spout *self = ((mqtt_link *)data)->owner;
    self->received++;
    if (message->retain && self->skip_retained) {
        self->retained_skipped.added++;
        return;
    }
    self->batch_has_room =
        sleet_journal_append(self->journal, (sleet_str){message->topic, strlen(message->topic)},
                             (sleet_str){message->payload, (size_t)message->payloadlen});
}

static void on_subscribe(struct mosquitto *client, void *data, int id, int count,
                         const int *granted) {
    (void)client, (void)id;
    mqtt_spout *self = ((mqtt_link *)data)->owner;
    self->granted = count > 0 ? granted[0] : MQTT_RC_UNSPECIFIED;
    if (mqtt_subscribe_fault(self->granted) != SLEET_FAULT_NONE) return;
    self->had_session = true;
    self->subscriptions.added++;
}

static void on_unsubscribe(struct mosquitto *client, void *data, int id) {
    (void)client;
    mqtt_spout *self = ((mqtt_link *)data)->owner;
    if (id != self->unsubscribe_id) return;
    self->unsubscribe_id = 0;
    self->old_filters_ended++;
}

static void attach(struct mosquitto *client) {
    mosquitto_message_callback_set(client, on_message);
    mosquitto_subscribe_callback_set(client, on_subscribe);
    mosquitto_unsubscribe_callback_set(client, on_unsubscribe);
}

/* A full journal is waited out, so that it is not taken for a broker that does not answer. */
static sleet_status wait_for(mqtt_link *link, struct pollfd *watch, sleet_duration timeout) {
    const mqtt_spout *self = link->owner;
    SLEET_TRY(sleet_journal_wait(self->journal, NULL, SLEET_FOREVER));
    return sleet_journal_wait(self->journal, watch, timeout);
}

static void note_session(mqtt_spout *self) {
    const mqtt_link *link = &self->link;
    if (self->had_session && !link->session_present) {
        sleet_log_loss(
            link->ctx,
            "%s kept no session for this job: what was published while it was away is lost",
            link->name);
        self->had_session = false;
        self->sessions_lost.added++;
        sleet_wake(link->ctx);
    }
    const uint32_t granted_s = link->terms.session_expiry_s;
    if (granted_s < link->session_expiry_s && granted_s != self->session_expiry_told_s)
        sleet_log(link->ctx, SLEET_LOG_WARNING,
                  "%s keeps this job's session for %" PRIu32 " s, not the %" PRIu32
                  " s of session_expiry: if the job is away for longer, messages are lost",
                  link->name, granted_s, link->session_expiry_s);
    self->session_expiry_told_s = granted_s;
}

/* It subscribes even to a session that the broker kept, which a crash may have left without one. */
static sleet_status subscribe(mqtt_spout *self) {
    mqtt_link *link = &self->link;
    self->granted = NOT_ANSWERED;
    self->unsubscribe_id = 0;
    const int options = link->version == SLEET_MQTT_5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0;
    return mqtt_link_check(
        link, mosquitto_subscribe_v5(link->client, NULL, link->address.filter, 1, options, NULL));
}

static const char *old_filter(const mqtt_spout *self, size_t index) {
    const char *const *filters = (const char *const *)self->old_filters.data;
    return index < self->old_filters.size / sizeof *filters ? filters[index] : NULL;
}

/* Only once the new subscription stands, so that no topic which both match has a gap. */
static sleet_status end_old_subscription(mqtt_spout *self) {
    const char *filter = old_filter(self, self->old_filters_ended);
    if (!filter || self->unsubscribe_id || self->granted == NOT_ANSWERED ||
        mqtt_subscribe_fault(self->granted) != SLEET_FAULT_NONE)
        return SLEET_OK;
    return mqtt_link_check(&self->link,
                           mosquitto_unsubscribe(self->link.client, &self->unsubscribe_id, filter));
}

static sleet_status note_subscription(mqtt_spout *self, sleet_error *err) {
    mqtt_link *link = &self->link;
    if (self->granted == NOT_ANSWERED) return SLEET_OK;
    const sleet_fault fault = mqtt_subscribe_fault(self->granted);
    if (fault != SLEET_FAULT_NONE) {
        sleet_error cause;
        sleet_error_set(&cause, SLEET_OK, "refuses a subscription to %s: %s", link->address.filter,
                        mqtt_reason_text(self->granted));
        return fault == SLEET_FAULT_SETUP
                   ? sleet_error_set(err, SLEET_ERR_INVALID, "%s %s", link->name, cause.message)
                   : sleet_error_set(&link->trouble, SLEET_AGAIN, "it %s", cause.message);
    }

    if (!mqtt_link_note_working(link)) return SLEET_OK;
    if (self->granted == 0)
        sleet_log(link->ctx, SLEET_LOG_WARNING,
                  "%s grants only QoS 0, at which messages can be lost", link->name);
    sleet_log(link->ctx, SLEET_LOG_INFO, "subscribed to %s at %s", link->address.filter,
              link->address.name);
    return SLEET_OK;
}

/* libmosquitto hangs up on a message that it finds malformed, before the batch is acknowledged, and
 * the broker then sends them all again. So that those ahead of it are not journalled over and over,
 * the next connection reads and acknowledges that many one by one. */
static sleet_status lose_to_malformed(mqtt_spout *self, uint64_t batch_size) {
    self->singly_until = self->received + batch_size + 1;
    return mqtt_link_lose(&self->link,
                          "it sends a message that libmosquitto cannot read, as with a control "
                          "character in a topic or property. If this lasts, delete it at the "
                          "broker, or take a new client id and lose what is queued");
}

/* Reads what has come, up to one batch. `*more` is set if it stopped short of that, since TLS may
 * hold bytes that poll does not show. */
static sleet_status read_batch(mqtt_spout *self, bool *more) {
    const uint64_t first = self->received;
    self->batch_has_room = true;
    do {
        const uint64_t before = self->received;
        const int result = mosquitto_loop_read(self->link.client, 1);
        if (result == MOSQ_ERR_MALFORMED_UTF8 || result == MOSQ_ERR_MALFORMED_PACKET ||
            result == MOSQ_ERR_PROTOCOL)
            return lose_to_malformed(self, self->received - first);
        SLEET_TRY(mqtt_link_check(&self->link, result));
        *more = self->received != before;
    } while (*more && self->batch_has_room && self->received >= self->singly_until);
    return SLEET_OK;
}

/* While the journal is full nothing is read, so the answer to a ping would be missed and
 * libmosquitto would hang up. Any other packet keeps the broker content too. */
static sleet_status show_life(mqtt_link *link) {
    return mqtt_link_check(link, mosquitto_unsubscribe(link->client, NULL, "sleet/keepalive"));
}

static sleet_status serve(mqtt_link *link, sleet_error *err) {
    mqtt_spout *self = link->owner;
    note_session(self);
    sleet_status connection = subscribe(self);
    for (bool more = true;;) {
        /* The one write, with its acknowledgements, comes after the sync. */
        SLEET_TRY(sleet_journal_sync(self->journal, err));
        SLEET_TRY(connection);
        SLEET_TRY(end_old_subscription(self));
        SLEET_TRY(mqtt_link_write(link));
        SLEET_TRY(note_subscription(self, err));

        struct pollfd watch = mqtt_link_watch(link);
        const sleet_status waited =
            sleet_journal_wait(self->journal, more ? NULL : &watch, mqtt_link_patience(link));
        if (waited == SLEET_END) return SLEET_END;
        if (waited == SLEET_ERR_LIMIT) {
            connection = show_life(link);
            continue;
        }
        connection = read_batch(self, &more);
        if (connection == SLEET_OK)
            connection = mqtt_link_check(link, mosquitto_loop_misc(link->client));
    }
}

static sleet_status take_in(sleet_journal *journal, void *state, sleet_error *err) {
    mqtt_spout *self = state;
    self->journal = journal;
    return mqtt_link_run(&self->link, err);
}

/* The task */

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
        sleet_log(self->link.ctx, SLEET_LOG_WARNING,
                  "%s sends topics that %s does not match, and they are set aside. Its "
                  "session probably has an older subscription; a new client id starts without it",
                  self->link.name, self->link.address.filter);
    self->has_seen_stray = true;
    return "the topic does not match the subscription";
}

static const char *read_topic(feed *base, const char *topic, const sleet_value **given) {
    mqtt_spout *self = (mqtt_spout *)base;
    const char *filter = self->link.address.filter;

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
                                     "acknowledged at a crash come again; Dedup removes them");
}

/* The broker is asked to keep a session only if the next run will have the same client id. */
static void choose_session(sleet_context *ctx, mqtt_link *link) {
    const sleet_mqtt_spout_config *config = sleet_config(ctx);
    if (sleet_state_id(ctx))
        link->id_seed = sleet_values_hash(
            SLEET_VALUES(sleet_text(sleet_state_id(ctx)), sleet_text(sleet_component_name(ctx))));
    const int64_t seconds =
        sleet_duration_or(config->session_expiry, SESSION_EXPIRY_DEFAULT) / SLEET_SECONDS(1);
    if (config->client_id || sleet_state_id(ctx))
        link->session_expiry_s = seconds < UINT32_MAX ? (uint32_t)seconds : UINT32_MAX;
}

static sleet_status open_spout(sleet_context *ctx) {
    static const mqtt_role subscriber = {.wait = wait_for, .attach = attach, .serve = serve};
    const sleet_mqtt_spout_config *config = sleet_config(ctx);
    mqtt_spout *self = sleet_state(ctx);
    self->skip_retained = config->skip_retained;
    self->link.role = &subscriber;
    self->link.owner = self;
    self->link.max_unacked = config->max_unacked ? config->max_unacked : MAX_UNACKED_DEFAULT;
    choose_session(ctx, &self->link);
    self->session_expiry_told_s = self->link.session_expiry_s;
    SLEET_TRY(mqtt_link_open(&self->link, ctx, &config->broker));

    SLEET_TRY(map_levels(ctx, &self->link.address, &self->levels));
    self->rules = config->rules;
    SLEET_TRY(complete_rules(ctx, &self->levels, &self->rules));
    self->given =
        sleet_arena_alloc(sleet_context_arena(ctx), config->fields->count, sizeof *self->given);
    if (!self->given) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_gauge(ctx, "broker_down", SLEET_GAUGE_MAX, &self->broker_down));
    SLEET_TRY(sleet_counter(ctx, "retained_skipped", &self->retained_skipped.total));
    SLEET_TRY(sleet_counter(ctx, "subscriptions", &self->subscriptions.total));
    SLEET_TRY(sleet_counter(ctx, "sessions_lost", &self->sessions_lost.total));

    self->feed = (feed){
        .intake = {.intake = take_in,
                   .state = self,
                   .bytes_max = config->journal_bytes_max,
                   .payload_bytes_max = config->payload_bytes_max},
        .origin = self->link.address.name,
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
    self->had_session = *self->subscriptions.total > 0 || self->feed.position > 0;
    return feed_start(ctx);
}

static void relay(relayed_counter *counter) {
    *counter->total += atomic_exchange(&counter->added, 0);
}

static sleet_status next(sleet_context *ctx) {
    mqtt_spout *self = sleet_state(ctx);
    const bool down = !self->link.up;
    *self->broker_down = down;
    relay(&self->retained_skipped);
    relay(&self->subscriptions);
    relay(&self->sessions_lost);

    /* The broker may be queueing for this session. Were the spout to go idle meanwhile, other
     * inputs would move the watermark on, and that backlog would all be late. */
    if (down && self->link.session_expiry_s) sleet_silence_reset(ctx);
    return feed_next(ctx);
}

/* Beside the feed's record, there is one of a single text for each filter of the session. */
static sleet_status save(sleet_context *ctx) {
    const mqtt_spout *self = sleet_state(ctx);
    SLEET_TRY(feed_save(ctx));
    const char *filter = self->link.address.filter;
    for (size_t i = self->old_filters_ended; filter; filter = old_filter(self, i++))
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
    if (strcmp(filter, self->link.address.filter) == 0) return SLEET_OK;
    return sleet_buffer_append(&self->old_filters, (const void *)&filter, sizeof filter);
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
    mqtt_link_close(&self->link);
    sleet_buffer_release(&self->old_filters);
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
