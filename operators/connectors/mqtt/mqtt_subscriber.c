#include "mqtt_subscriber.h"

#include <inttypes.h>
#include <mqtt_protocol.h>

enum { MAX_UNACKED_DEFAULT = 500, NOT_ANSWERED = -1 };
#define SESSION_EXPIRY_DEFAULT (7 * SLEET_HOURS(24))

/* The intake thread */

static void on_message(struct mosquitto *client, void *data,
                       const struct mosquitto_message *message) {
    (void)client;
    mqtt_subscriber *self = ((mqtt_link *)data)->owner;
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
    mqtt_subscriber *self = ((mqtt_link *)data)->owner;
    self->granted = count > 0 ? granted[0] : MQTT_RC_UNSPECIFIED;
    if (mqtt_subscribe_fault(self->granted) != SLEET_FAULT_NONE) return;
    self->had_session = true;
    self->subscriptions.added++;
}

static void on_unsubscribe(struct mosquitto *client, void *data, int id) {
    (void)client;
    mqtt_subscriber *self = ((mqtt_link *)data)->owner;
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
    const mqtt_subscriber *self = link->owner;
    SLEET_TRY(sleet_journal_wait(self->journal, NULL, SLEET_FOREVER));
    return sleet_journal_wait(self->journal, watch, timeout);
}

static void note_session(mqtt_subscriber *self) {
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
static sleet_status subscribe(mqtt_subscriber *self) {
    mqtt_link *link = &self->link;
    self->granted = NOT_ANSWERED;
    self->unsubscribe_id = 0;
    const int options = link->version == SLEET_MQTT_5 ? MQTT_SUB_OPT_SEND_RETAIN_NEW : 0;
    return mqtt_link_check(
        link, mosquitto_subscribe_v5(link->client, NULL, link->address.filter, 1, options, NULL));
}

const char *mqtt_subscriber_old_filter(const mqtt_subscriber *self, size_t index) {
    const char *const *filters = (const char *const *)self->old_filters.data;
    return index < self->old_filters.size / sizeof *filters ? filters[index] : NULL;
}

/* Unsubscribes from an earlier run's filter. That waits until the new subscription stands, so that
 * no topic which both match has a gap. */
static sleet_status end_old_subscription(mqtt_subscriber *self) {
    const char *filter = mqtt_subscriber_old_filter(self, self->old_filters_ended);
    if (!filter || self->unsubscribe_id || self->granted == NOT_ANSWERED ||
        mqtt_subscribe_fault(self->granted) != SLEET_FAULT_NONE)
        return SLEET_OK;
    return mqtt_link_check(&self->link,
                           mosquitto_unsubscribe(self->link.client, &self->unsubscribe_id, filter));
}

static sleet_status note_subscription(mqtt_subscriber *self, sleet_error *err) {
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
static sleet_status lose_to_malformed(mqtt_subscriber *self, uint64_t batch_size) {
    self->singly_until = self->received + batch_size + 1;
    return mqtt_link_lose(&self->link,
                          "it sends a message that libmosquitto cannot read, as with a control "
                          "character in a topic or property. If this lasts, delete it at the "
                          "broker, or take a new client id and lose what is queued");
}

/* Reads what has come, up to one batch. `*more` is set if it stopped short of that, since TLS may
 * hold bytes that poll does not show. */
static sleet_status read_batch(mqtt_subscriber *self, bool *more) {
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
static sleet_status send_keepalive(mqtt_link *link) {
    return mqtt_link_check(link, mosquitto_unsubscribe(link->client, NULL, "sleet/keepalive"));
}

static sleet_status serve(mqtt_link *link, sleet_error *err) {
    mqtt_subscriber *self = link->owner;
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
            sleet_journal_wait(self->journal, more ? NULL : &watch, mqtt_link_poll_timeout(link));
        if (waited == SLEET_END) return SLEET_END;
        if (waited == SLEET_ERR_LIMIT) {
            connection = send_keepalive(link);
            continue;
        }
        connection = read_batch(self, &more);
        if (connection == SLEET_OK)
            connection = mqtt_link_check(link, mosquitto_loop_misc(link->client));
    }
}

sleet_status mqtt_subscriber_run(sleet_journal *journal, void *state, sleet_error *err) {
    mqtt_subscriber *self = state;
    self->journal = journal;
    return mqtt_link_run(&self->link, err);
}

/* The task */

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

sleet_status mqtt_subscriber_open(mqtt_subscriber *self, sleet_context *ctx) {
    static const mqtt_role role = {.wait = wait_for, .attach = attach, .serve = serve};
    const sleet_mqtt_spout_config *config = sleet_config(ctx);
    self->skip_retained = config->skip_retained;
    self->link.role = &role;
    self->link.owner = self;
    self->link.max_unacked = config->max_unacked ? config->max_unacked : MAX_UNACKED_DEFAULT;
    choose_session(ctx, &self->link);
    self->session_expiry_told_s = self->link.session_expiry_s;
    SLEET_TRY(mqtt_link_open(&self->link, ctx, &config->broker));
    SLEET_TRY(sleet_counter(ctx, "retained_skipped", &self->retained_skipped.total));
    SLEET_TRY(sleet_counter(ctx, "subscriptions", &self->subscriptions.total));
    return sleet_counter(ctx, "sessions_lost", &self->sessions_lost.total);
}

void mqtt_subscriber_close(mqtt_subscriber *self) {
    mqtt_link_close(&self->link);
    sleet_buffer_release(&self->old_filters);
}

static void relay(relayed_counter *counter) {
    *counter->total += atomic_exchange(&counter->added, 0);
}

void mqtt_subscriber_count(mqtt_subscriber *self) {
    relay(&self->retained_skipped);
    relay(&self->subscriptions);
    relay(&self->sessions_lost);
}
