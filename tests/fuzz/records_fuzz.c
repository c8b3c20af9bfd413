/* JSON Lines, and payloads in JSON and msgpack. The first byte picks which. */
#include "fuzz/spout_fuzz.h"

#include <sleet/json.h>

static const char *const names[] = {"k", "t", "v", "a.0.b"};
static const sleet_fields fields = {names, 4}, key = {names, 1};
static const sleet_record_rules rules = {.fields = &fields, .text = &key, .time = "t"};

static sleet_status declare_message(sleet_context *ctx) {
    return sleet_record_declare(ctx, &rules, false);
}

static sleet_status read_message(sleet_context *ctx) {
    const sleet_str *input = sleet_config(ctx);
    const sleet_format *format = input->data[0] & 2 ? &sleet_msgpack_format : &sleet_json_format;
    const sleet_payload payload = {.bytes = {input->data + 1, input->size - 1},
                                   .source = "fuzz",
                                   .arrival = SLEET_HOURS(500000),
                                   .stamp = input->data[0] & 4};
    sleet_event_clock clock = {.watermark = SLEET_TIME_MIN};
    sleet_record_reader *reader;
    SLEET_TRY(sleet_record_reader_new(ctx, &rules, format, &reader));
    /* Twice, since one message must leave nothing behind for the next. */
    uint64_t *read;
    REQUIRE(sleet_counter(ctx, "read", &read) == SLEET_OK);
    REQUIRE(sleet_record_read(reader, &payload, &clock) == SLEET_OK);
    const uint64_t once = *read;
    REQUIRE(sleet_record_read(reader, &payload, &clock) == SLEET_OK);
    REQUIRE(*read == 2 * once);
    sleet_record_reader_free(reader);
    return SLEET_END;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const sleet_operator message = {
        .name = "message", .declare = declare_message, .next = read_message};
    const sleet_str input = {(const char *)data, size};
    if (size == 0) return 0;
    if (data[0] & 1)
        fuzz_job((sleet_component){.type = &message, .config = &input});
    else
        fuzz_file((sleet_file_spout_config){.format = &sleet_json_format,
                                            .rules = rules,
                                            .record_bytes_max = 200},
                  data[0] & 2 ? "{\"t\":1,\"v\":" : "", (sleet_str){input.data + 1, size - 1});
    return 0;
}
