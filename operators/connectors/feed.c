#include "feed.h"

#include <inttypes.h>
#include <stdio.h>

enum { LAYOUT_VERSION = 1, MESSAGES_PER_CALL = 256 };
enum { SAVED_LAYOUT, SAVED_POSITION, SAVED_WATERMARK, SAVED_COUNT };
#define IDLE_AFTER SLEET_SECONDS(10)

sleet_status feed_declare(sleet_context *ctx, const sleet_record_rules *rules,
                          sleet_duration lateness, bool arrival_time) {
    sleet_declare_traits(ctx, SLEET_ONE_TASK | SLEET_REPLAY_SAFE);
    sleet_declare_idle_after(ctx, IDLE_AFTER);
    /* Arrival times go back when our own clock is set back, so no lateness holds for them. */
    if (arrival_time && lateness >= SLEET_NO_TIME) lateness = 0;
    return sleet_record_declare_live(ctx, rules, lateness);
}

sleet_status feed_open(sleet_context *ctx, const sleet_record_rules *rules,
                       const sleet_format *format, sleet_duration lateness) {
    feed *self = sleet_state(ctx);
    self->clock = sleet_live_clock(lateness);
    SLEET_TRY(sleet_record_reader_new(ctx, rules, format, &self->reader));
    return sleet_counter(ctx, "read", &self->read);
}

sleet_status feed_start(sleet_context *ctx) {
    feed *self = sleet_state(ctx);
    self->intake.resume_at = self->position;
    return sleet_journal_new(ctx, &self->intake, &self->journal);
}

sleet_status feed_refuse(sleet_context *ctx, const sleet_payload *payload, const char *detail,
                         bool cut) {
    feed *self = sleet_state(ctx);
    ++*self->read;
    return sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_MALFORMED,
                                                .detail = detail,
                                                .source = payload->source,
                                                .text = payload->bytes,
                                                .arrived = payload->arrival,
                                                .cut = cut});
}

/* The arrival is the journal's, so a restart gives the same tuples and the same rejects. */
static sleet_status read_payload(sleet_context *ctx, sleet_payload payload) {
    feed *self = sleet_state(ctx);
    const char *fault =
        self->read_topic ? self->read_topic(self, payload.source, &payload.given) : NULL;
    if (fault) return feed_refuse(ctx, &payload, fault, false);
    payload.stamp = self->arrival_time;
    payload.restamp = self->restamps ? payload.arrival : 0;
    return sleet_record_read(self->reader, &payload, &self->clock);
}

static sleet_status read_message(sleet_context *ctx, const sleet_journal_entry *entry) {
    feed *self = sleet_state(ctx);
    sleet_payload payload = {
        .bytes = entry->payload, .source = self->origin, .arrival = entry->arrived};
    if (entry->source.size) {
        self->topic.size = 0;
        SLEET_TRY(sleet_buffer_append(&self->topic, entry->source.data, entry->source.size));
        SLEET_TRY(sleet_buffer_append(&self->topic, "", 1));
        payload.source = self->topic.data;
    }
    if (entry->size <= entry->payload.size) return read_payload(ctx, payload);
    char detail[96];
    snprintf(detail, sizeof detail, "the message has %" PRIu64 " bytes, past payload_bytes_max",
             entry->size);
    return feed_refuse(ctx, &payload, detail, true);
}

sleet_status feed_replay(sleet_context *ctx, const sleet_reject *rejects, size_t count) {
    return read_payload(ctx, sleet_payload_again(ctx, rejects, count));
}

sleet_status feed_next(sleet_context *ctx) {
    feed *self = sleet_state(ctx);
    sleet_status status = SLEET_OK;
    for (int i = 0; i < MESSAGES_PER_CALL && !sleet_output_full(ctx); i++) {
        sleet_journal_entry entry;
        status = sleet_journal_read(self->journal, &entry);
        if (status != SLEET_OK) break;
        SLEET_TRY(read_message(ctx, &entry));
        self->position = entry.number + 1;
    }
    sleet_watermark_advance(ctx, self->clock.watermark);
    return status;
}

void feed_drain(sleet_context *ctx) {
    const feed *self = sleet_state(ctx);
    sleet_journal_stop(self->journal);
}

sleet_status feed_save(sleet_context *ctx) {
    const feed *self = sleet_state(ctx);
    sleet_journal_keep(self->journal, self->position);
    const sleet_value record[SAVED_COUNT] = {
        [SAVED_LAYOUT] = sleet_i64(LAYOUT_VERSION),
        [SAVED_POSITION] = sleet_u64(self->position),
        [SAVED_WATERMARK] = sleet_i64(self->clock.watermark),
    };
    return sleet_save(ctx, sleet_home_group(ctx), (sleet_values){record, SAVED_COUNT});
}

sleet_status feed_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    feed *self = sleet_state(ctx);
    int64_t layout;
    if (record.count != SAVED_COUNT ||
        sleet_get_i64(&record.items[SAVED_LAYOUT], &layout) != SLEET_OK ||
        layout != LAYOUT_VERSION ||
        sleet_get_u64(&record.items[SAVED_POSITION], &self->position) != SLEET_OK ||
        sleet_get_i64(&record.items[SAVED_WATERMARK], &self->clock.watermark) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_STATE, "its saved position is not in layout %d",
                          LAYOUT_VERSION);
    return SLEET_OK;
}

sleet_status feed_commit(sleet_context *ctx, uint64_t checkpoint) {
    const feed *self = sleet_state(ctx);
    return sleet_journal_trim(self->journal, checkpoint);
}

void feed_close(sleet_context *ctx) {
    feed *self = sleet_state(ctx);
    sleet_journal_free(self->journal);
    sleet_record_reader_free(self->reader);
    sleet_buffer_release(&self->topic);
}
