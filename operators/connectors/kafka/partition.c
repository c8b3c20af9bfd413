#include "partition.h"

#include <inttypes.h>
#include <sleet/text.h>

enum { MESSAGES_PER_TURN = 256, PAYLOAD_BYTES_DEFAULT = 1 << 20 };
#define AWAITED_FOR SLEET_SECONDS(2)
#define QUIET_TRUSTED_FOR SLEET_SECONDS(5)
#define MAX_FUTURE_DEFAULT SLEET_MINUTES(5)

static sleet_status fail_at(const kafka_partition *self, const kafka_consumer *consumer,
                            sleet_status status, const char *cause) {
    return sleet_fail(consumer->client.ctx, status, "topic \"%s\", partition %" PRId32 ": %s",
                      consumer->client.address.topic, self->number, cause);
}

/* Fetching */

static sleet_status fetch_from(kafka_partition *self, const kafka_consumer *consumer,
                               int64_t offset) {
    self->queue = rd_kafka_queue_new(consumer->client.handle);
    kafka_client_watch(&consumer->client, self->queue);
    if (rd_kafka_consume_start_queue(consumer->client.topic, self->number, offset, self->queue) ==
        0)
        return SLEET_OK;
    return fail_at(self, consumer, SLEET_ERR_IO, rd_kafka_err2str(rd_kafka_last_error()));
}

sleet_status kafka_partition_start(kafka_partition *self, kafka_consumer *consumer,
                                   sleet_time now) {
    self->end = -1;
    self->asked_at = self->quiet_from = self->quiet_until = now;
    return fetch_from(self, consumer, self->offset);
}

void kafka_partition_stop(kafka_partition *self, const kafka_consumer *consumer) {
    if (!self->queue) return;
    rd_kafka_consume_stop(consumer->client.topic, self->number);
    rd_kafka_queue_destroy(self->queue);
    self->queue = NULL;
}

static void ask_for_more(kafka_partition *self, const kafka_consumer *consumer, sleet_time now) {
    self->answered = false;
    self->asked_at = now;
    rd_kafka_seek(consumer->client.topic, self->number, self->offset, 0);
}

static int64_t last_known_end(const kafka_partition *self, const kafka_consumer *consumer) {
    int64_t low, high = -1;
    rd_kafka_get_watermark_offsets(consumer->client.handle, consumer->client.address.topic,
                                   self->number, &low, &high);
    return high;
}

/* The markers that end transactions have offsets too. librdkafka queues them, and then drops them
 * unseen, so only its position shows that they have been passed. A seek to an offset before them
 * would fetch them again for ever. */
static void pass_markers(kafka_partition *self, const kafka_consumer *consumer) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    const rd_kafka_topic_partition_t *position =
        rd_kafka_topic_partition_list_add(list, consumer->client.address.topic, self->number);
    rd_kafka_position(consumer->client.handle, list);
    if (position->offset >= 0 && position->offset > self->offset) self->offset = position->offset;
    rd_kafka_topic_partition_list_destroy(list);
}

/* Offsets that are gone */

static sleet_status handle_lost_offset(kafka_partition *self, kafka_consumer *consumer,
                                       int64_t oldest) {
    self->lost = false;
    if (self->offset == RD_KAFKA_OFFSET_BEGINNING) return SLEET_OK;
    char cause[256];
    if (oldest <= self->offset) {
        snprintf(cause, sizeof cause,
                 "the job is at offset %" PRId64 ", but the partition ends at %" PRId64
                 ": it was truncated or made anew; remove the state folder to start over",
                 self->offset, last_known_end(self, consumer));
        return fail_at(self, consumer, SLEET_ERR_STATE, cause);
    }

    /* A new partition may lose messages before the job has heard of it, however well the job keeps
     * up. They are counted, but they do not stop it. */
    const bool skips = consumer->config->skip_expired || (self->is_new && self->offset == 0);
    snprintf(cause, sizeof cause, "offsets %" PRId64 " to %" PRId64 " expired unread; %s",
             self->offset, oldest - 1,
             skips ? "going on without them" : "skip_expired would go on without them");
    if (!skips) return fail_at(self, consumer, SLEET_ERR_STATE, cause);
    *consumer->expired += (uint64_t)(oldest - self->offset);
    sleet_log_loss(consumer->client.ctx, "topic \"%s\", partition %" PRId32 ": %s",
                   consumer->client.address.topic, self->number, cause);
    return SLEET_OK;
}

/* Messages */

static sleet_status refuse(kafka_consumer *consumer, const sleet_payload *payload,
                           const char *detail) {
    ++*consumer->read;
    return sleet_set_aside(consumer->client.ctx, &(sleet_reject){.reason = SLEET_MALFORMED,
                                                                 .detail = detail,
                                                                 .source = payload->source,
                                                                 .text = payload->bytes,
                                                                 .cut = payload->bytes.size > 0});
}

/* A producer sets the timestamp, so it is trusted no further than a time in the payload. */
static bool read_timestamp(const kafka_consumer *consumer, const rd_kafka_message_t *message,
                           sleet_time wall_time, sleet_time *out) {
    const int64_t millis = rd_kafka_message_timestamp(message, NULL);
    const sleet_duration usual = consumer->config->lateness ? MAX_FUTURE_DEFAULT : SLEET_FOREVER;
    const sleet_time limit = sleet_time_add(sleet_trusted_time(consumer->client.ctx, wall_time),
                                            sleet_duration_or(consumer->config->max_future, usual));
    if (millis < 0 || millis > limit / SLEET_MILLIS(1)) return false;
    *out = SLEET_MILLIS(millis);
    return true;
}

/* A message arrived when Kafka got it, however long it then waited there. Its offset keeps it apart
 * from the others of that millisecond. */
static void stamp(const kafka_consumer *consumer, const rd_kafka_message_t *message,
                  sleet_payload *payload) {
    sleet_time sent = payload->arrival;
    const bool is_known = read_timestamp(consumer, message, payload->arrival, &sent);
    payload->restamp = sleet_time_add(sent < 365 * SLEET_HOURS(24) ? payload->arrival : sent,
                                      SLEET_MICROS(message->offset % 1000));
    payload->sent = sent;
    payload->stamp = is_known && consumer->config->arrival_time;
    if (payload->stamp) payload->arrival = sent;
}

sleet_status kafka_read_payload(kafka_consumer *consumer, sleet_payload payload,
                                sleet_event_clock *clock) {
    payload.given = consumer->given;
    if (consumer->given)
        consumer->given[consumer->key_field] =
            payload.key.data ? sleet_string(payload.key.data, payload.key.size) : sleet_null();
    return sleet_record_read(consumer->reader, &payload, clock);
}

static sleet_status read_message(kafka_partition *self, kafka_consumer *consumer,
                                 const rd_kafka_message_t *message, sleet_time wall_time) {
    const sleet_kafka_spout_config *config = consumer->config;
    const sleet_value offset = sleet_i64(message->offset);
    sleet_number_format(&offset, consumer->source + consumer->offset_at);
    sleet_payload payload = {
        .bytes = {message->payload ? message->payload : "", message->len},
        .source = consumer->source,
        .arrival = wall_time,
        .key = {message->key, message->key_len},
    };
    if (!message->payload) return refuse(consumer, &payload, "the message has a null payload");
    const size_t most =
        config->payload_bytes_max ? config->payload_bytes_max : PAYLOAD_BYTES_DEFAULT;
    if (message->len > most) {
        payload.bytes.size = most;
        return refuse(consumer, &payload, "the message is past payload_bytes_max");
    }

    stamp(consumer, message, &payload);
    return kafka_read_payload(consumer, payload, &self->clock);
}

/* After a broker's error, librdkafka fetches from the same offset again. But it skips a batch that
 * it cannot decode, so an unknown error of its own ends the job. */
static sleet_status read_error(kafka_partition *self, const kafka_consumer *consumer,
                               const rd_kafka_message_t *message) {
    switch (message->err) {
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
        self->lost = true;
        self->answered = false;
        return SLEET_AGAIN;
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT: return SLEET_OK;
    default:
        if (message->err < RD_KAFKA_RESP_ERR_UNKNOWN)
            return fail_at(self, consumer, SLEET_ERR_IO, rd_kafka_message_errstr(message));
        self->refusal = rd_kafka_err2str(message->err);
        return SLEET_OK;
    }
}

/* SLEET_AGAIN if the fetcher has stopped, because the broker does not have its offset. */
static sleet_status read_answer(kafka_partition *self, kafka_consumer *consumer,
                                const rd_kafka_message_t *answer, sleet_time now,
                                sleet_time wall_time) {
    const bool is_end = answer->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (answer->err && !is_end) return read_error(self, consumer, answer);
    if (self->lost) SLEET_TRY(handle_lost_offset(self, consumer, answer->offset));
    if (!self->answered || answer->offset >= self->end) self->end = last_known_end(self, consumer);
    self->answered = true;
    self->refusal = NULL;
    if (is_end) {
        /* The EOF may have waited in the queue, so it vouches only for the time of the seek. */
        self->quiet_until = self->asked_at;
        self->offset = self->end = answer->offset;
        return SLEET_OK;
    }
    self->quiet_from = now;
    self->offset = answer->offset + 1;
    return read_message(self, consumer, answer, wall_time);
}

sleet_status kafka_partition_read(kafka_partition *self, kafka_consumer *consumer, sleet_time now) {
    sleet_context *ctx = consumer->client.ctx;
    const sleet_time wall_time = sleet_wall_time(ctx);
    consumer->offset_at =
        (size_t)snprintf(consumer->source, sizeof consumer->source, "%s[%" PRId32 "]@",
                         consumer->client.address.topic, self->number);

    /* An answer to an earlier seek stops the fetcher too, though it is dropped unseen. */
    const bool was_full = rd_kafka_queue_length(self->queue) > 1 && !self->lost;
    for (int i = 0; i < MESSAGES_PER_TURN && !sleet_output_full(ctx); i++) {
        rd_kafka_message_t *answer = rd_kafka_consume_queue(self->queue, 0);
        if (!answer) break;
        const sleet_status status = read_answer(self, consumer, answer, now, wall_time);
        rd_kafka_message_destroy(answer);
        if (status == SLEET_AGAIN) {
            kafka_partition_stop(self, consumer);
            return fetch_from(self, consumer, RD_KAFKA_OFFSET_BEGINNING);
        }
        SLEET_TRY(status);
    }
    if ((self->answered || was_full) && !kafka_partition_is_ready(self)) {
        pass_markers(self, consumer);
        ask_for_more(self, consumer, now);
    }
    return SLEET_OK;
}

bool kafka_partition_is_ready(const kafka_partition *self) {
    return rd_kafka_queue_length(self->queue) > 0;
}

bool kafka_partition_is_awaited(const kafka_partition *self, sleet_time now) {
    return (self->end < 0 || self->offset < self->end) && now - self->asked_at < AWAITED_FOR;
}

bool kafka_partition_is_idle(const kafka_partition *self, const kafka_consumer *consumer,
                             sleet_time now) {
    return self->quiet_until - self->quiet_from >= consumer->idle_after &&
           now - self->quiet_until < QUIET_TRUSTED_FOR;
}
