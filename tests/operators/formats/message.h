/* Reads one message through a spout of its own, as a connector would. */
#ifndef TESTS_MESSAGE_H
#define TESTS_MESSAGE_H

#include "reading.h"

typedef struct message_config {
    SLEET_RECORD_RULES;
    const sleet_format *format;
    sleet_payload payload;
    bool descending;
    bool live;
} message_config;

static inline sleet_status message_declare(sleet_context *ctx) {
    const message_config *config = sleet_config(ctx);
    return config->live ? sleet_record_declare_live(ctx, &config->rules, 0)
                        : sleet_record_declare(ctx, &config->rules, config->descending);
}

static inline sleet_status message_open(sleet_context *ctx) {
    const message_config *config = sleet_config(ctx);
    return sleet_record_reader_new(ctx, &config->rules, config->format, sleet_state(ctx));
}

static inline void message_close(sleet_context *ctx) {
    sleet_record_reader_free(*(sleet_record_reader **)sleet_state(ctx));
}

static inline sleet_status message_read(sleet_context *ctx) {
    const message_config *config = sleet_config(ctx);
    sleet_event_clock clock = {.watermark = SLEET_TIME_MIN};
    SLEET_TRY(
        sleet_record_read(*(sleet_record_reader **)sleet_state(ctx), &config->payload, &clock));
    return SLEET_END;
}

static const sleet_operator message = {.name = "message",
                                       .declare = message_declare,
                                       .state_size = sizeof(sleet_record_reader *),
                                       .open = message_open,
                                       .close = message_close,
                                       .next = message_read};

#define MESSAGE(...) (&(const sleet_component){SLEET_USE(message, message_config, __VA_ARGS__)})

#endif
