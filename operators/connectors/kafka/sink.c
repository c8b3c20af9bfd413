/* The Kafka sink. Each tuple is held until its message is delivered, and so keeps back its ack, the
 * barriers and the end. Input pauses while librdkafka's queue is full. */
#include "client.h"

#include <sleet/codec.h>
#include <sleet/kafka.h>
#include <sleet/text.h>

typedef struct kafka_sink {
    kafka_client client; /* first, since callbacks are given its address */
    size_t *key_fields;  /* for each input */
    sleet_buffer key, payload;
    sleet_hold *unsent; /* the tuple that those two were written from, until there is room */
    size_t undelivered;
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

static sleet_status fail_delivery(const kafka_sink *self, rd_kafka_resp_err_t error,
                                  sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_IO, "cannot deliver to the topic \"%s\" at %s: %s",
                           self->client.address.topic, self->client.address.brokers,
                           rd_kafka_err2str(error));
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *message, void *sink) {
    (void)handle;
    kafka_sink *self = sink;
    kafka_client *client = &self->client;
    self->undelivered--;
    if (client->failure != SLEET_OK) return;
    client->failure = message->err ? fail_delivery(self, message->err, &client->error)
                                   : sleet_hold_ack(client->ctx, message->_private);
}

static sleet_status send_unsent(sleet_context *ctx, kafka_sink *self) {
    sleet_hold *hold = self->unsent;
    const bool queued =
        rd_kafka_produce(self->client.topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY,
                         self->payload.data, self->payload.size,
                         self->key.size ? self->key.data : NULL, self->key.size, hold) == 0;
    const rd_kafka_resp_err_t error = queued ? RD_KAFKA_RESP_ERR_NO_ERROR : rd_kafka_last_error();
    const bool must_wait = error == RD_KAFKA_RESP_ERR__QUEUE_FULL && self->undelivered;
    sleet_input_pause(ctx, must_wait);
    if (must_wait) return SLEET_OK;

    self->unsent = NULL;
    self->undelivered += queued;
    switch (error) {
    case RD_KAFKA_RESP_ERR_NO_ERROR: return SLEET_OK;
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
        return sleet_hold_fail(ctx, hold, "the message is past message.max.bytes");
    case RD_KAFKA_RESP_ERR__QUEUE_FULL:
        return sleet_hold_fail(ctx, hold, "the message is past queue.buffering.max.kbytes");
    default:
        SLEET_TRY(kafka_client_serve(&self->client)); /* an earlier error says more */
        return fail_delivery(self, error, sleet_context_error(ctx));
    }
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
    self->key.size = self->payload.size = 0;
    if (self->key_fields)
        SLEET_TRY(write_key(&in->values[self->key_fields[in->origin->input]], &self->key));
    SLEET_TRY(config->msgpack
                  ? sleet_values_encode(sleet_tuple_values(in), &self->payload)
                  : sleet_values_to_json(sleet_tuple_fields(in), in->values, &self->payload));
    SLEET_TRY(sleet_hold_take(ctx, in, &self->unsent));
    return send_unsent(ctx, self);
}

static sleet_status wake(sleet_context *ctx) {
    kafka_sink *self = sleet_state(ctx);
    SLEET_TRY(kafka_client_serve(&self->client));
    return self->unsent ? send_unsent(ctx, self) : SLEET_OK;
}

/* librdkafka disregards linger.ms only while a call to flush lasts. */
static sleet_status flush(sleet_context *ctx) {
    const kafka_sink *self = sleet_state(ctx);
    if (self->undelivered) rd_kafka_flush(self->client.handle, 1);
    SLEET_TRY(wake(ctx));
    return self->undelivered ? SLEET_AGAIN : SLEET_OK;
}

/* The task */

static sleet_status open_sink(sleet_context *ctx) {
    kafka_sink *self = sleet_state(ctx);
    const kafka_settings settings = settings_of(sleet_config(ctx));
    SLEET_TRY(find_keys(ctx, &self->key_fields));
    return kafka_client_open(&self->client, ctx, &settings, on_delivery);
}

static void close_sink(sleet_context *ctx) {
    kafka_sink *self = sleet_state(ctx);
    kafka_client_close(&self->client);
    sleet_buffer_release(&self->key);
    sleet_buffer_release(&self->payload);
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
    .wake = wake,
};
