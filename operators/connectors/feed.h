/* What the MQTT, ZeroMQ and framed spouts have in common: messages come out of a journal and become
 * tuples. A spout's state begins with a feed, so the callbacks below serve as its own. */
#ifndef CONNECTORS_FEED_H
#define CONNECTORS_FEED_H

#include <sleet/buffer.h>
#include <sleet/journal.h>
#include <sleet/record.h>

typedef struct feed {
    /* Set by the spout, in `open`. */
    sleet_journal_config intake;
    const char *origin; /* names the messages that have no topic, in rejects */
    bool arrival_time;
    bool restamps; /* a time in 1970 takes that of its arrival */

    /* Optional. Sets the values that the topic gives, or returns why the message is set aside. */
    const char *(*read_topic)(struct feed *self, const char *topic, const sleet_value **given);

    sleet_journal *journal;
    sleet_record_reader *reader;
    sleet_event_clock clock;
    uint64_t position; /* the number of the next entry */
    sleet_buffer topic;
    uint64_t *read;
} feed;

sleet_status feed_declare(sleet_context *ctx, const sleet_record_rules *rules,
                          sleet_duration lateness, bool arrival_time);
sleet_status feed_open(sleet_context *ctx, const sleet_record_rules *rules,
                       const sleet_format *format, sleet_duration lateness);
/* Counts the payload as read, and sets it aside as malformed. `cut` is as in sleet_reject. */
sleet_status feed_refuse(sleet_context *ctx, const sleet_payload *payload, const char *detail,
                         bool cut);

sleet_status feed_start(sleet_context *ctx);
sleet_status feed_next(sleet_context *ctx);
sleet_status feed_replay(sleet_context *ctx, const sleet_reject *rejects, size_t count);
void feed_drain(sleet_context *ctx);
sleet_status feed_save(sleet_context *ctx);
sleet_status feed_restore(sleet_context *ctx, uint32_t key_group, sleet_values record);
sleet_status feed_commit(sleet_context *ctx, uint64_t checkpoint);
void feed_close(sleet_context *ctx);

#endif
