/* Runs bytes through a format, as a message or as a file. The first byte picks that, and the rules.
 */
#ifndef TESTS_PAYLOAD_FUZZ_H
#define TESTS_PAYLOAD_FUZZ_H

#include "fuzz/spout_fuzz.h"

enum { FUZZ_MESSAGE = 1, FUZZ_STAMP = 2, FUZZ_VALUES = 4, FUZZ_RECORDS = 8, FUZZ_SPARE = 16 };

typedef struct fuzz_message {
    sleet_record_rules rules;
    const sleet_format *format;
    sleet_payload payload;
} fuzz_message;

static inline sleet_status declare_message(sleet_context *ctx) {
    const fuzz_message *message = sleet_config(ctx);
    return sleet_record_declare(ctx, &message->rules, false);
}

static inline sleet_status read_message(sleet_context *ctx) {
    const fuzz_message *message = sleet_config(ctx);
    sleet_event_clock clock = {.watermark = SLEET_TIME_MIN};
    sleet_record_reader *reader;
    REQUIRE(sleet_record_reader_new(ctx, &message->rules, message->format, &reader) == SLEET_OK);
    /* Twice, since one message must leave nothing behind for the next. */
    uint64_t *read;
    REQUIRE(sleet_counter(ctx, "read", &read) == SLEET_OK);
    REQUIRE(sleet_record_read(reader, &message->payload, &clock) == SLEET_OK);
    const uint64_t once = *read;
    REQUIRE(sleet_record_read(reader, &message->payload, &clock) == SLEET_OK);
    REQUIRE(*read == 2 * once);
    sleet_record_reader_free(reader);
    return SLEET_END;
}

/* `names` are those of the key, the time, the metric and the value. */
static inline void fuzz_format(const sleet_format *format, const char *const names[4],
                               sleet_str input) {
    static const sleet_operator spout = {
        .name = "message", .declare = declare_message, .next = read_message};
    const char choices = input.data[0];
    const sleet_str bytes = {input.data + 1, input.size - 1};
    const sleet_fields fields = {names, 4}, key = {names, 1}, *all = SLEET_FIELDS("*");
    const sleet_record_rules rules = {.fields = &fields,
                                      .key = &key,
                                      .time = names[1],
                                      .layout = SLEET_LAYOUT_LONG,
                                      .metric = choices & FUZZ_VALUES ? names[2] : NULL,
                                      .values = choices & FUZZ_VALUES ? all : NULL,
                                      .records = choices & FUZZ_RECORDS ? "r.s" : NULL};
    const fuzz_message message = {rules, format,
                                  .payload = {.bytes = bytes,
                                              .source = "fuzz",
                                              .arrival = SLEET_HOURS(500000),
                                              .stamp = choices & FUZZ_STAMP}};
    /* A file begins with text of ours, or the bytes might pass for an archive. */
    if (choices & FUZZ_MESSAGE)
        fuzz_job((sleet_component){.type = &spout, .config = &message});
    else
        fuzz_file(
            (sleet_file_spout_config){.format = format, .rules = rules, .record_bytes_max = 100},
            rules.records ? "{\"k\":1,\"r\":{\"s\":[" : "\n", bytes);
}

#endif
