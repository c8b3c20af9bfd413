/* The Kafka spout. Each partition belongs to a key group, so its offset and its watermark follow it
 * to whichever task owns that group. The task never joins the consumer group: it only tells the
 * group the offsets of each complete checkpoint. */
#include "partition.h"

#include <inttypes.h>
#include <sleet/buffer.h>
#include <sleet/json.h>

/* A checkpoint has two kinds of record, told apart by their first value: one for each partition,
 * and one in each key group for the number of partitions that the job began with. */
enum { PARTITION_LAYOUT = 1, FIRST_COUNT_LAYOUT = 2 };
enum { SAVED_LAYOUT, SAVED_PARTITION, SAVED_OFFSET, SAVED_WATERMARK, SAVED_COUNT };
#define PARTITION_IDLE_AFTER SLEET_SECONDS(10)
#define COMMIT_TIMEOUT SLEET_SECONDS(3)

typedef struct kafka_spout {
    kafka_consumer consumer;
    sleet_buffer partitions; /* this task's */
    int32_t known_count;     /* the topic's, as far as they have been divided */
    int32_t first_count;     /* the topic's when the job first reached it; 0 until then */
    size_t last_turn;
    double *partitions_gauge, *lag_gauge;

    uint64_t committed_checkpoint; /* the last whose offsets were sent to the group */
    sleet_time commit_sent_at;
    bool committing, commit_failed;
    uint64_t *commits_failed;
} kafka_spout;

static kafka_partition *first_partition(const kafka_spout *self) {
    return (kafka_partition *)self->partitions.data;
}

static size_t partition_count(const kafka_spout *self) {
    return self->partitions.size / sizeof(kafka_partition);
}

/* Planning */

static const kafka_preset presets[] = {
    {"enable.auto.commit", "false", "offsets are committed when a checkpoint is complete"},
    {"enable.auto.offset.store", "false", "offsets are committed when a checkpoint is complete"},
    {"auto.offset.reset", "error", "it would skip or repeat messages unnoticed"},
    {"enable.partition.eof", "true", "it tells an idle partition from one that lags"},
    {"topic.blacklist", "", "the url names the topic"},
    /* Not 1: a seek puts a marker in the queue, and that counts. */
    {"queued.min.messages", "2", "each partition holds one fetch, of max.partition.fetch.bytes"},
    {"max.partition.fetch.bytes", "262144", NULL},
    /* librdkafka makes this fetch.max.bytes too, unless message.max.bytes needs more. */
    {"queued.max.messages.kbytes", "4096", NULL},
    {"fetch.wait.max.ms", "100", NULL}, /* a broker's other partitions wait behind a quiet one */
    {"fetch.error.backoff.ms", "100", NULL}, /* ten times this after a refused permission */
    {"check.crcs", "true", NULL},
    {"session.timeout.ms", "3000", NULL}, /* how long a commit waits for the group's coordinator */
    {0},
};

static kafka_settings settings_of(const sleet_kafka_spout_config *config,
                                  const kafka_preset *chosen) {
    return (kafka_settings){config->url, config->settings_file, config->settings, chosen};
}

static sleet_status declare(sleet_context *ctx) {
    const sleet_kafka_spout_config *config = sleet_config(ctx);
    const kafka_settings settings = settings_of(config, presets);
    kafka_address address;
    SLEET_TRY(kafka_settings_read(ctx, &settings, &address, NULL));
    if (config->partition_idle_after < 0)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "partition_idle_after must be longer than 0");
    SLEET_TRY(sleet_record_declare_live(ctx, &config->rules, config->lateness));
    if (config->message_key)
        SLEET_TRY(sleet_fields_resolve(config->fields, SLEET_FIELDS(config->message_key), NULL,
                                       sleet_context_error(ctx)));

    sleet_declare_traits(ctx, SLEET_SCALES);
    sleet_declare_idle_after(ctx, SLEET_MILLIS(1)); /* its partitions have done the waiting */
    SLEET_TRY(sleet_declare_place(ctx, sleet_arena_printf(sleet_context_arena(ctx), "kafka %s %s",
                                                          address.brokers, address.topic)));
    return sleet_declare_setting(ctx, "topic", "%s", address.topic);
}

static void keep_config(void *copy, sleet_arena *arena) {
    sleet_kafka_spout_config *config = copy;
    config->url = sleet_arena_text(arena, config->url);
    config->settings_file = sleet_arena_text(arena, config->settings_file);
    config->settings = sleet_arena_fields(arena, config->settings);
    config->message_key = sleet_arena_text(arena, config->message_key);
    sleet_record_keep(&config->rules, arena);
}

/* Dividing the partitions */

/* A task owns a range of groups. Reversing the bits spreads any first few numbers over them all. */
static uint32_t group_of(int32_t partition) {
    uint32_t group = 0;
    for (uint32_t bit = 1; bit < SLEET_KEY_GROUPS; bit <<= 1)
        group = group << 1 | (((uint32_t)partition & bit) != 0);
    return group;
}

static bool has_partition(const kafka_spout *self, int32_t number) {
    for (size_t i = 0; i < partition_count(self); i++)
        if (first_partition(self)[i].number == number) return true;
    return false;
}

static sleet_status add_partition(kafka_spout *self, int32_t number, int64_t offset,
                                  sleet_time watermark) {
    const kafka_partition added = {
        .number = number,
        .offset = offset,
        .saved_offset = offset,
        .clock = {sleet_live_clock(self->consumer.config->lateness).lateness, watermark},
    };
    return sleet_buffer_append(&self->partitions, &added, sizeof added);
}

static sleet_status take_up_partitions(sleet_context *ctx, kafka_spout *self, sleet_time now) {
    const kafka_client *client = &self->consumer.client;
    if (!self->first_count) self->first_count = client->partition_count;

    /* What had expired before the job began was never its to read. All of a later partition is. */
    for (; self->known_count < client->partition_count; self->known_count++) {
        const int32_t number = self->known_count;
        const int64_t offset = number < self->first_count ? RD_KAFKA_OFFSET_BEGINNING : 0;
        if (sleet_owns_group(ctx, group_of(number)) && !has_partition(self, number))
            SLEET_TRY(add_partition(self, number, offset, SLEET_TIME_MIN));
    }

    *self->partitions_gauge = (double)partition_count(self);
    for (size_t i = 0; i < partition_count(self); i++) {
        kafka_partition *partition = &first_partition(self)[i];
        if (partition->number >= self->known_count)
            return sleet_fail(ctx, SLEET_ERR_STATE,
                              "the job has read partition %" PRId32
                              " of the topic \"%s\", which now has only %" PRId32
                              ": it was made anew; remove the state folder to start over",
                              partition->number, client->address.topic, self->known_count);
        partition->is_new = partition->number >= self->first_count;
        if (!partition->queue) SLEET_TRY(kafka_partition_start(partition, &self->consumer, now));
    }
    return SLEET_OK;
}

/* Reading */

/* The partition that is furthest behind goes next, and is waited for while it has a backlog. So a
 * backlog is read in order of time, and bolts need not buffer what a sparse partition has ahead. */
static kafka_partition *choose(kafka_spout *self, sleet_time now) {
    const size_t count = partition_count(self);
    kafka_partition *chosen = NULL;
    sleet_time awaited = SLEET_TIME_MAX;
    for (size_t i = 1; i <= count; i++) {
        kafka_partition *each = &first_partition(self)[(self->last_turn + i) % count];
        const sleet_time watermark = each->clock.watermark;
        if (chosen && watermark >= chosen->clock.watermark) continue;
        if (kafka_partition_is_ready(each))
            chosen = each;
        else if (watermark < awaited && kafka_partition_is_awaited(each, now))
            awaited = watermark;
    }
    if (!chosen || awaited < chosen->clock.watermark) return NULL;
    self->last_turn = (size_t)(chosen - first_partition(self));
    return chosen;
}

/* The watermark is the least of the partitions that are not idle, or if all are, the greatest. */
static void advance_watermark(sleet_context *ctx, kafka_spout *self, sleet_time now) {
    sleet_time least_active = SLEET_TIME_MAX, greatest = SLEET_TIME_MIN;
    bool any_active = false;
    *self->lag_gauge = 0;
    for (size_t i = 0; i < partition_count(self); i++) {
        kafka_partition *each = &first_partition(self)[i];
        if (each->offset >= 0 && each->end > each->offset)
            *self->lag_gauge += (double)(each->end - each->offset);
        if (self->consumer.client.down) each->quiet_from = now; /* producers may be cut off too */
        if (each->clock.watermark > greatest) greatest = each->clock.watermark;
        if (kafka_partition_is_idle(each, &self->consumer, now)) continue;
        any_active = true;
        if (each->clock.watermark < least_active) least_active = each->clock.watermark;
    }
    if (any_active) sleet_silence_reset(ctx);
    sleet_watermark_advance(ctx, any_active ? least_active : greatest);
}

static const char *find_refusal(const kafka_spout *self) {
    for (size_t i = 0; i < partition_count(self); i++)
        if (first_partition(self)[i].refusal) return first_partition(self)[i].refusal;
    return NULL;
}

static sleet_status next(sleet_context *ctx) {
    kafka_spout *self = sleet_state(ctx);
    kafka_client *client = &self->consumer.client;
    const sleet_time now = sleet_monotonic_time(ctx);
    client->refusal = find_refusal(self);
    SLEET_TRY(kafka_client_serve(client));
    if (!client->partition_count) {
        sleet_silence_reset(ctx);
        return SLEET_AGAIN;
    }
    if (self->known_count < client->partition_count) SLEET_TRY(take_up_partitions(ctx, self, now));

    kafka_partition *chosen = choose(self, now);
    if (chosen) SLEET_TRY(kafka_partition_read(chosen, &self->consumer, now));
    advance_watermark(ctx, self, now);
    return chosen ? SLEET_OK : SLEET_AGAIN;
}

/* The task */

static sleet_status open_client(sleet_context *ctx, kafka_spout *self) {
    char group[256] = "";
    if (sleet_state_id(ctx))
        snprintf(group, sizeof group, "sleet-%.200s-%s", sleet_topology_name(ctx),
                 sleet_state_id(ctx));
    kafka_preset with_group[1 + sizeof presets / sizeof *presets] = {{"group.id", group, NULL}};
    memcpy(with_group + 1, presets, sizeof presets);
    const kafka_settings settings = settings_of(self->consumer.config, with_group);
    return kafka_client_open(&self->consumer.client, ctx, &settings, NULL);
}

static sleet_status open_reader(sleet_context *ctx, kafka_consumer *consumer) {
    const sleet_kafka_spout_config *config = sleet_config(ctx);
    consumer->config = config;
    consumer->idle_after = sleet_duration_or(config->partition_idle_after, PARTITION_IDLE_AFTER);
    if (config->message_key) {
        consumer->key_field = sleet_fields_index(config->fields, config->message_key);
        consumer->given = sleet_arena_alloc(sleet_context_arena(ctx), config->fields->count,
                                            sizeof *consumer->given);
        if (!consumer->given) return SLEET_ERR_MEMORY;
    }
    const sleet_format *format = config->format ? config->format : &sleet_json_format;
    return sleet_record_reader_new(ctx, &config->rules, format, &consumer->reader);
}

static sleet_status replay(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    kafka_consumer *consumer = &((kafka_spout *)sleet_state(ctx))->consumer;
    if (!consumer->reader) SLEET_TRY(open_reader(ctx, consumer));
    sleet_payload payload = sleet_payload_again(ctx, rejects, count);
    payload.sent = payload.restamp = payload.arrival;
    payload.stamp = consumer->config->arrival_time && rejects->arrived;
    if (!payload.stamp) payload.arrival = sleet_wall_time(ctx);
    return kafka_read_payload(consumer, payload,
                              &(sleet_event_clock){SLEET_FOREVER, SLEET_TIME_MIN});
}

static sleet_status open_spout(sleet_context *ctx) {
    kafka_spout *self = sleet_state(ctx);
    kafka_consumer *consumer = &self->consumer;
    SLEET_TRY(open_reader(ctx, consumer));
    SLEET_TRY(sleet_counter(ctx, "read", &consumer->read));
    SLEET_TRY(sleet_counter(ctx, "expired", &consumer->expired));
    SLEET_TRY(sleet_counter(ctx, "commits_failed", &self->commits_failed));
    SLEET_TRY(sleet_gauge(ctx, "partitions", SLEET_GAUGE_SUM, &self->partitions_gauge));
    SLEET_TRY(sleet_gauge(ctx, "lag_messages", SLEET_GAUGE_SUM, &self->lag_gauge));
    return open_client(ctx, self);
}

static void close_spout(sleet_context *ctx) {
    kafka_spout *self = sleet_state(ctx);
    for (size_t i = 0; i < partition_count(self); i++)
        kafka_partition_stop(&first_partition(self)[i], &self->consumer);
    kafka_client_close(&self->consumer.client);
    sleet_record_reader_free(self->consumer.reader);
    sleet_buffer_release(&self->partitions);
}

/* Checkpoints */

static sleet_status save(sleet_context *ctx) {
    const kafka_spout *self = sleet_state(ctx);
    for (size_t i = 0; i < partition_count(self); i++) {
        kafka_partition *each = &first_partition(self)[i];
        each->saved_offset = each->offset;
        const sleet_value record[SAVED_COUNT] = {
            [SAVED_LAYOUT] = sleet_i64(PARTITION_LAYOUT),
            [SAVED_PARTITION] = sleet_i64(each->number),
            [SAVED_OFFSET] = each->offset < 0 ? sleet_null() : sleet_i64(each->offset),
            [SAVED_WATERMARK] = sleet_i64(each->clock.watermark),
        };
        SLEET_TRY(sleet_save(ctx, group_of(each->number), (sleet_values){record, SAVED_COUNT}));
    }
    const sleet_values first_count =
        SLEET_VALUES(sleet_i64(FIRST_COUNT_LAYOUT), sleet_i64(self->first_count));
    for (uint32_t group = 0; group < SLEET_KEY_GROUPS && self->first_count; group++)
        if (sleet_owns_group(ctx, group)) SLEET_TRY(sleet_save(ctx, group, first_count));
    return SLEET_OK;
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    kafka_spout *self = sleet_state(ctx);
    const sleet_value *saved = record.items;
    int32_t layout, number;
    int64_t offset = RD_KAFKA_OFFSET_BEGINNING;
    sleet_time watermark;
    if (record.count == 2 && sleet_get_i32(&saved[SAVED_LAYOUT], &layout) == SLEET_OK &&
        layout == FIRST_COUNT_LAYOUT && sleet_get_i32(&saved[1], &number) == SLEET_OK &&
        number > 0) {
        self->first_count = number;
        return SLEET_OK;
    }
    if (record.count != SAVED_COUNT || sleet_get_i32(&saved[SAVED_LAYOUT], &layout) != SLEET_OK ||
        layout != PARTITION_LAYOUT || sleet_get_i32(&saved[SAVED_PARTITION], &number) != SLEET_OK ||
        number < 0 || group_of(number) != key_group || has_partition(self, number) ||
        (saved[SAVED_OFFSET].type != SLEET_NULL &&
         (sleet_get_i64(&saved[SAVED_OFFSET], &offset) != SLEET_OK || offset < 0)) ||
        sleet_get_i64(&saved[SAVED_WATERMARK], &watermark) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_STATE, "a saved offset is not in layout %d",
                          PARTITION_LAYOUT);
    return add_partition(self, number, offset, watermark);
}

/* The group's offsets serve only tools that show lag, so the job goes on if a commit fails. */
static void on_committed(rd_kafka_t *handle, rd_kafka_resp_err_t error,
                         rd_kafka_topic_partition_list_t *offsets, void *spout) {
    (void)handle;
    kafka_spout *self = spout;
    for (int i = 0; offsets && i < offsets->cnt && !error; i++) error = offsets->elems[i].err;
    if (error && !self->commit_failed)
        sleet_log(self->consumer.client.ctx, SLEET_LOG_WARNING,
                  "cannot commit offsets to the group, so lag tools will be behind: %s",
                  rd_kafka_err2str(error));
    self->committing = false;
    self->commit_failed = error != RD_KAFKA_RESP_ERR_NO_ERROR;
    *self->commits_failed += self->commit_failed;
}

static void commit_offsets(kafka_spout *self) {
    const kafka_client *client = &self->consumer.client;
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < partition_count(self); i++) {
        const kafka_partition *each = &first_partition(self)[i];
        if (each->saved_offset < 0) continue;
        rd_kafka_topic_partition_list_add(offsets, client->address.topic, each->number)->offset =
            each->saved_offset;
    }
    self->committing = offsets->cnt > 0;
    const rd_kafka_resp_err_t error =
        self->committing
            ? rd_kafka_commit_queue(client->handle, offsets, client->events, on_committed, self)
            : RD_KAFKA_RESP_ERR_NO_ERROR;
    if (error) on_committed(client->handle, error, NULL, self);
    rd_kafka_topic_partition_list_destroy(offsets);
}

/* It waits a little for the answer, so that a job that stops leaves the group up to date. */
static sleet_status commit(sleet_context *ctx, uint64_t checkpoint) {
    kafka_spout *self = sleet_state(ctx);
    const sleet_time now = sleet_monotonic_time(ctx);
    SLEET_TRY(kafka_client_serve(&self->consumer.client));
    if (checkpoint != sleet_checkpoint_number(ctx)) return SLEET_OK; /* its offsets are replaced */
    if (!self->committing && self->committed_checkpoint != checkpoint &&
        !self->consumer.client.down) {
        self->committed_checkpoint = checkpoint;
        self->commit_sent_at = now;
        commit_offsets(self);
    }
    return self->committing && now - self->commit_sent_at < COMMIT_TIMEOUT ? SLEET_AGAIN : SLEET_OK;
}

const sleet_operator sleet_kafka_spout_operator = {
    .name = "kafka_spout",
    .config_size = sizeof(sleet_kafka_spout_config),
    .keep_config = keep_config,
    .declare = declare,
    .state_size = sizeof(kafka_spout),
    .open = open_spout,
    .close = close_spout,
    .next = next,
    .save = save,
    .restore = restore,
    .commit = commit,
    .replay = replay,
};
