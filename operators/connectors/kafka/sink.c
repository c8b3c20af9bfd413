/* The Kafka sink. Each tuple is held until its message is delivered, and so keeps back its ack, the
 * barriers and the end. Input pauses while a message cannot be handed to librdkafka.
 *
 * librdkafka waits out most passing errors itself. It gives a message back if the topic or the
 * permission is missing, and the sink then pauses and sends again, from the oldest on. */
#include "client.h"

#include <sleet/codec.h>
#include <sleet/kafka.h>
#include <sleet/text.h>
#include <stdlib.h>
#include <sys/queue.h>

typedef struct kafka_message {
    TAILQ_ENTRY(kafka_message) entries;
    sleet_hold *hold;
    bool suspect; /* it was in a batch that was refused for some message's fault */
    size_t key_size, size;
    char bytes[]; /* the key, and then the payload */
} kafka_message;

typedef struct kafka_sink {
    kafka_client client; /* first, since callbacks are given its address */
    size_t *key_fields;  /* for each input */
    sleet_buffer encoded;
    sleet_refusals refusals;

    TAILQ_HEAD(, kafka_message) undelivered; /* the oldest first */
    kafka_message *unsent;                   /* it and those after it are not with librdkafka */
    size_t in_flight;
    bool must_resend; /* nothing is sent until none is in flight; then it goes on from the oldest */
    sleet_outage backoff; /* counts the pauses in a row */
    sleet_time paused_until;
} kafka_sink;

/* Planning */

static const kafka_preset presets[] = {
    {"request.required.acks", "-1", "a message that not all in-sync replicas have may be lost"},
    {"delivery.report.only.error", "false", "checkpoints wait for each delivery"},
    {"transactional.id", "", "the sink uses no transactions"},
    {"enable.idempotence", "true", NULL},    /* keeps the order through retries */
    {"partitioner", "murmur2_random", NULL}, /* a key goes where Java's producer would put it */
    {"message.timeout.ms", "0", NULL},
    {"queue.buffering.max.messages", "10000", NULL},
    {"queue.buffering.max.kbytes", "4096", NULL},
    {0},
};

static kafka_settings settings_of(const sleet_kafka_sink_config *config) {
    return (kafka_settings){config->url, config->settings_file, config->settings, presets};
}

static sleet_status find_keys(sleet_context *ctx, size_t **out) {
    const sleet_kafka_sink_config *config = sleet_config(ctx);
    if (!config->message_key) return SLEET_OK;
    *out = sleet_arena_alloc(sleet_context_arena(ctx), sleet_input_count(ctx), sizeof **out);
    if (!*out) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < sleet_input_count(ctx); i++)
        SLEET_TRY(sleet_fields_resolve(sleet_input_schema(ctx, i)->fields,
                                       SLEET_FIELDS(config->message_key), &(*out)[i],
                                       sleet_context_error(ctx)));
    return SLEET_OK;
}

static sleet_status declare(sleet_context *ctx) {
    const kafka_settings settings = settings_of(sleet_config(ctx));
    SLEET_TRY(kafka_settings_read(ctx, &settings, &(kafka_address){0}, NULL));
    SLEET_TRY(find_keys(ctx, &(size_t *){NULL}));
    return sleet_declare_caveat(
        ctx, "at least once: tuples since the last checkpoint are sent again after a restart");
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_kafka_sink_config *config = copy;
    config->url = sleet_arena_text(arena, config->url);
    config->settings_file = sleet_arena_text(arena, config->settings_file);
    config->settings = sleet_arena_fields(arena, config->settings);
    config->message_key = sleet_arena_text(arena, config->message_key);
}

/* Sending */

static sleet_fault fault_of(rd_kafka_resp_err_t error) {
    switch (error) {
    case RD_KAFKA_RESP_ERR_NO_ERROR: return SLEET_FAULT_NONE;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD: return SLEET_FAULT_ROW;
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED: return SLEET_FAULT_PASSING;
    default: return SLEET_FAULT_SETUP;
    }
}

static sleet_hold *forget(kafka_sink *self, kafka_message *message) {
    sleet_hold *hold = message->hold;
    if (self->unsent == message) self->unsent = TAILQ_NEXT(message, entries);
    TAILQ_REMOVE(&self->undelivered, message, entries);
    free(message);
    return hold;
}

static sleet_status refuse(kafka_sink *self, kafka_message *message, const char *reason) {
    sleet_context *ctx = self->client.ctx;
    SLEET_TRY(sleet_refusals_note_refused(&self->refusals, reason, sleet_context_error(ctx)));
    return sleet_hold_fail(ctx, forget(self, message), reason);
}

/* A broker refuses a whole batch for one message's fault. So each message of it is sent again by
 * itself, and is blamed only if it is refused then. */
static sleet_status note_result(kafka_sink *self, kafka_message *message,
                                rd_kafka_resp_err_t error) {
    kafka_client *client = &self->client;
    const sleet_fault fault = fault_of(error);
    if (fault == SLEET_FAULT_SETUP)
        return sleet_fail(client->ctx, SLEET_ERR_IO, "cannot deliver to %s: %s", client->name,
                          rd_kafka_err2str(error));
    if (fault == SLEET_FAULT_PASSING) {
        client->refusal = rd_kafka_err2str(error);
        self->must_resend = true;
        return SLEET_OK;
    }
    if (!self->must_resend) {
        client->refusal = NULL;
        self->backoff = (sleet_outage){0};
    }
    if (fault == SLEET_FAULT_NONE) {
        sleet_refusals_note_taken(&self->refusals, 1);
        return sleet_hold_ack(client->ctx, forget(self, message));
    }
    if (message->suspect) return refuse(self, message, rd_kafka_err2str(error));
    message->suspect = self->must_resend = true;
    return SLEET_OK;
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *report, void *sink) {
    (void)handle;
    kafka_sink *self = sink;
    kafka_client *client = &self->client;
    self->in_flight--;
    if (client->failure != SLEET_OK) return;
    client->failure = note_result(self, report->_private, report->err);
    if (client->failure != SLEET_OK) client->error = *sleet_context_error(client->ctx);
}

/* SLEET_AGAIN if librdkafka has no room for it. */
static sleet_status send_next(kafka_sink *self) {
    kafka_message *message = self->unsent;
    const size_t key_size = message->key_size;
    if (rd_kafka_produce(self->client.topic, RD_KAFKA_PARTITION_UA, 0, message->bytes + key_size,
                         message->size - key_size, key_size ? message->bytes : NULL, key_size,
                         message) == 0) {
        self->unsent = TAILQ_NEXT(message, entries);
        self->in_flight++;
        return SLEET_OK;
    }
    const rd_kafka_resp_err_t error = rd_kafka_last_error();
    if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL && self->in_flight) return SLEET_AGAIN;
    if (error == RD_KAFKA_RESP_ERR__QUEUE_FULL)
        return refuse(self, message, "the message is past queue.buffering.max.kbytes");
    if (error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE)
        return refuse(self, message, "the message is past message.max.bytes");
    if (fault_of(error) == SLEET_FAULT_SETUP)
        SLEET_TRY(kafka_client_serve(&self->client)); /* an earlier error says more */
    return note_result(self, message, error);
}

static void rewind_to_oldest(sleet_context *ctx, kafka_sink *self) {
    const kafka_client *client = &self->client;
    self->must_resend = false;
    self->unsent = TAILQ_FIRST(&self->undelivered);
    if (!client->refusal) return;
    const sleet_duration pause =
        sleet_outage_note(&self->backoff, NULL, client->name, client->refusal);
    self->paused_until = sleet_monotonic_time(ctx) + pause;
    sleet_timer_set(ctx, pause);
}

/* A suspect is sent only when none is in flight, and so it is then the oldest. */
static bool may_send(sleet_context *ctx, const kafka_sink *self) {
    if (!self->unsent || self->must_resend) return false;
    if (self->in_flight) return !self->unsent->suspect && !TAILQ_FIRST(&self->undelivered)->suspect;
    return sleet_monotonic_time(ctx) >= self->paused_until;
}

static sleet_status send_unsent(sleet_context *ctx, kafka_sink *self) {
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK) {
        if (self->must_resend && !self->in_flight) rewind_to_oldest(ctx, self);
        status = may_send(ctx, self) ? send_next(self) : SLEET_AGAIN;
    }
    sleet_input_pause(ctx, self->unsent != NULL);
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

static sleet_status write_key(const sleet_value *value, sleet_buffer *key) {
    sleet_str bytes;
    if (sleet_get_string(value, &bytes) == SLEET_OK || sleet_get_binary(value, &bytes) == SLEET_OK)
        return sleet_buffer_append(key, bytes.data, bytes.size);
    return value->type == SLEET_NULL ? SLEET_OK : sleet_value_to_json(value, key);
}

static sleet_status process(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_kafka_sink_config *config = sleet_config(ctx);
    kafka_sink *self = sleet_state(ctx);
    sleet_buffer *encoded = &self->encoded;
    encoded->size = 0;
    if (self->key_fields)
        SLEET_TRY(write_key(&in->values[self->key_fields[in->origin->input]], encoded));
    const size_t key_size = encoded->size;
    SLEET_TRY(config->msgpack ? sleet_values_encode(sleet_tuple_values(in), encoded)
                              : sleet_values_to_json(sleet_tuple_fields(in), in->values, encoded));

    kafka_message *message = malloc(sizeof *message + encoded->size);
    if (!message) return SLEET_ERR_MEMORY;
    *message = (kafka_message){.key_size = key_size, .size = encoded->size};
    memcpy(message->bytes, encoded->data, encoded->size);
    TAILQ_INSERT_TAIL(&self->undelivered, message, entries);
    if (!self->unsent) self->unsent = message;
    SLEET_TRY(sleet_hold_take(ctx, in, &message->hold));
    return send_unsent(ctx, self);
}

static sleet_status wake(sleet_context *ctx) {
    kafka_sink *self = sleet_state(ctx);
    SLEET_TRY(kafka_client_serve(&self->client));
    return send_unsent(ctx, self);
}

/* librdkafka disregards linger.ms only while a call to flush lasts. */
static sleet_status flush(sleet_context *ctx) {
    const kafka_sink *self = sleet_state(ctx);
    if (self->in_flight) rd_kafka_flush(self->client.handle, 1);
    SLEET_TRY(wake(ctx));
    return TAILQ_EMPTY(&self->undelivered) ? SLEET_OK : SLEET_AGAIN;
}

/* The task */

static sleet_status open_sink(sleet_context *ctx) {
    const sleet_kafka_sink_config *config = sleet_config(ctx);
    kafka_sink *self = sleet_state(ctx);
    const kafka_settings settings = settings_of(config);
    TAILQ_INIT(&self->undelivered);
    self->refusals.limit = config->refusals_max;
    SLEET_TRY(find_keys(ctx, &self->key_fields));
    return kafka_client_open(&self->client, ctx, &settings, on_delivery);
}

static void close_sink(sleet_context *ctx) {
    kafka_sink *self = sleet_state(ctx);
    kafka_client_close(&self->client);
    for (kafka_message *each = TAILQ_FIRST(&self->undelivered), *next; each; each = next) {
        next = TAILQ_NEXT(each, entries);
        free(each);
    }
    sleet_buffer_release(&self->encoded);
}

const sleet_operator sleet_kafka_sink_operator = {
    .name = "kafka_sink",
    .config_size = sizeof(sleet_kafka_sink_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(kafka_sink),
    .open = open_sink,
    .close = close_sink,
    .process = process,
    .flush = flush,
    .timer = wake,
    .wake = wake,
};
