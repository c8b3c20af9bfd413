#include "mqtt_outbox.h"

#include <sleet/codec.h>
#include <sleet/text.h>

enum { PAYLOAD_BYTES_DEFAULT = 1 << 20 };

typedef struct mqtt_sink {
    mqtt_outbox box;
    size_t *level_fields; /* for each input, and within that for each level of the topic */
    sleet_refusals refusals;
    double *broker_down;
} mqtt_sink;

static sleet_status map_levels(sleet_context *ctx, const mqtt_address *address, size_t **out) {
    size_t *field = sleet_arena_alloc(sleet_context_arena(ctx),
                                      sleet_input_count(ctx) * address->level_count, sizeof *field);
    if (!field) return SLEET_ERR_MEMORY;
    *out = field;
    for (size_t input = 0; input < sleet_input_count(ctx); input++) {
        const sleet_fields *fields = sleet_input_schema(ctx, input)->fields;
        for (size_t i = 0; i < address->level_count; i++, field++) {
            const mqtt_level *level = &address->levels[i];
            sleet_error unknown;
            if (!level->is_field && strpbrk(level->text, "+#"))
                return sleet_fail(
                    ctx, SLEET_ERR_INVALID,
                    "the topic \"%s\" has a wildcard; to publish, name a field there, "
                    "as in rows/{device}",
                    address->topic);
            if (level->is_field &&
                sleet_fields_resolve(fields, SLEET_FIELDS(level->text), field, &unknown))
                return sleet_fail(ctx, SLEET_ERR_INVALID, "in the topic \"%s\": %s", address->topic,
                                  unknown.message);
        }
    }
    return SLEET_OK;
}

static sleet_status declare(sleet_context *ctx) {
    const sleet_mqtt_sink_config *config = sleet_config(ctx);
    mqtt_address address;
    SLEET_TRY(mqtt_address_declare(ctx, &config->broker, &address));
    SLEET_TRY(map_levels(ctx, &address, &(size_t *){NULL}));
    sleet_declare_traits(ctx, SLEET_ONE_TASK);
    return sleet_declare_caveat(ctx, "at least once: tuples are published again after a restart "
                                     "or a lost connection");
}

static sleet_status open_sink(sleet_context *ctx) {
    const sleet_mqtt_sink_config *config = sleet_config(ctx);
    mqtt_sink *self = sleet_state(ctx);
    self->refusals.limit = config->refusals_max;
    SLEET_TRY(mqtt_outbox_open(&self->box, ctx, config));
    SLEET_TRY(sleet_gauge(ctx, "broker_down", SLEET_GAUGE_MAX, &self->broker_down));
    *self->broker_down = 1;
    return map_levels(ctx, &self->box.link.address, &self->level_fields);
}

/* SLEET_ERR_TYPE for a value that is not one level, and so would reach other subscribers. */
static sleet_status append_level(const sleet_value *value, sleet_buffer *topic) {
    if (value->type == SLEET_I64 || value->type == SLEET_U64 || value->type == SLEET_F64) {
        char digits[SLEET_NUMBER_TEXT_MAX];
        return sleet_buffer_append(topic, digits, sleet_number_format(value, digits));
    }
    sleet_str text;
    SLEET_TRY(sleet_get_string(value, &text));
    if (text.size == 0 || memchr(text.data, '/', text.size) ||
        (topic->size == 0 && text.data[0] == '$'))
        return SLEET_ERR_TYPE;
    return sleet_buffer_append(topic, text.data, text.size);
}

static sleet_status write_topic(const mqtt_sink *self, const sleet_tuple *in, sleet_buffer *topic) {
    const mqtt_address *address = &self->box.link.address;
    const size_t *fields = &self->level_fields[in->origin->input * address->level_count];
    for (size_t i = 0; i < address->level_count; i++) {
        const mqtt_level *level = &address->levels[i];
        if (level->is_field)
            SLEET_TRY(append_level(&in->values[fields[i]], topic));
        else
            SLEET_TRY(sleet_buffer_append(topic, level->text, strlen(level->text)));
        SLEET_TRY(sleet_buffer_append(topic, i + 1 < address->level_count ? "/" : "", 1));
    }
    const size_t size = topic->size - 1;
    const bool valid = mosquitto_pub_topic_check2(topic->data, size) == MOSQ_ERR_SUCCESS &&
                       mosquitto_validate_utf8(topic->data, (int)size) == MOSQ_ERR_SUCCESS;
    return valid ? SLEET_OK : SLEET_ERR_TYPE;
}

static sleet_status refuse(sleet_context *ctx, sleet_hold *hold, const char *reason) {
    mqtt_sink *self = sleet_state(ctx);
    SLEET_TRY(sleet_refusals_note_refused(&self->refusals, reason, sleet_context_error(ctx)));
    return sleet_hold_fail(ctx, hold, reason);
}

static sleet_status process(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_mqtt_sink_config *config = sleet_config(ctx);
    mqtt_sink *self = sleet_state(ctx);
    mqtt_message *message = mqtt_outbox_reserve(&self->box);
    SLEET_TRY(sleet_hold_take(ctx, in, &message->hold));

    const sleet_status addressed = write_topic(self, in, &message->topic);
    if (addressed == SLEET_ERR_TYPE)
        return refuse(ctx, message->hold,
                      "a level of the topic must be a number, or text without /, + or #");
    SLEET_TRY(addressed);
    SLEET_TRY(config->msgpack
                  ? sleet_values_encode(sleet_tuple_values(in), &message->payload)
                  : sleet_values_to_json(sleet_tuple_fields(in), in->values, &message->payload));
    if (message->payload.size >
        (config->payload_bytes_max ? config->payload_bytes_max : PAYLOAD_BYTES_DEFAULT)) {
        sleet_buffer_release(&message->payload);
        return refuse(ctx, message->hold, "the message is past payload_bytes_max");
    }

    mqtt_outbox_post(&self->box);
    if (!mqtt_outbox_reserve(&self->box)) sleet_input_pause(ctx, true);
    return SLEET_OK;
}

static sleet_status wake(sleet_context *ctx) {
    mqtt_sink *self = sleet_state(ctx);
    const sleet_status failure = self->box.failure;
    if (failure != SLEET_OK) return sleet_fail(ctx, failure, "%s", self->box.error.message);
    *self->broker_down = !self->box.link.up;

    for (const mqtt_message *message; (message = mqtt_outbox_collect(&self->box));) {
        sleet_refusals_note_taken(&self->refusals, !message->refusal);
        SLEET_TRY(message->refusal ? refuse(ctx, message->hold, message->refusal)
                                   : sleet_hold_ack(ctx, message->hold));
        sleet_input_pause(ctx, false);
    }
    return SLEET_OK;
}

static void close_sink(sleet_context *ctx) {
    mqtt_sink *self = sleet_state(ctx);
    mqtt_outbox_close(&self->box);
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_mqtt_sink_config *config = copy;
    mqtt_broker_keep(&config->broker, arena);
}

const sleet_operator sleet_mqtt_sink_operator = {
    .name = "mqtt_sink",
    .config_size = sizeof(sleet_mqtt_sink_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(mqtt_sink),
    .open = open_sink,
    .close = close_sink,
    .process = process,
    .wake = wake,
};
