#include "rig.h"

static void free_harness(void *harness) {
    sleet_harness_free(harness);
}

sleet_harness *rig_open(const rig_config *config) {
    const sleet_fields *plain = SLEET_FIELDS("device", "ts", "value");
    sleet_harness_input inputs[] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
    for (size_t i = 0; i < COUNT(inputs); i++) {
        inputs[i].fields = config->fields ? config->fields : plain;
        inputs[i].time = "ts";
        inputs[i].descending = config->descending;
        inputs[i].live = config->live;
        inputs[i].lateness = config->lateness;
        inputs[i].idle_after = config->idle_after;
    }
    const sleet_harness_config harness = {
        .bolt = {.type = &sleet_time_join_operator, .config = &config->join},
        .inputs = {inputs, config->inputs ? config->inputs : 2},
        .options = {.state = config->checkpoints ? scratch_path("state") : NULL,
                    .log_level = SLEET_LOG_WARNING},
        .time_unit = SLEET_UNIT_NS,
    };
    sleet_harness *rig;
    CHECK_OK(sleet_harness_new(&harness, &rig, &test_error));
    return rig;
}

sleet_harness *rig_start(const rig_config *config) {
    sleet_harness *rig = rig_open(config);
    test_defer(free_harness, rig);
    return rig;
}

void put(sleet_harness *rig, size_t input, const char *device, sleet_time time, sleet_value value) {
    const sleet_values reading = SLEET_VALUES(sleet_text(device), sleet_timestamp(time), value);
    CHECK_OK(sleet_harness_push(rig, input, reading, &test_error));
}

void put_int(sleet_harness *rig, size_t input, const char *device, sleet_time time, int64_t value) {
    put(rig, input, device, time, sleet_i64(value));
}

void pass(sleet_harness *rig, sleet_time watermark) {
    CHECK_OK(sleet_harness_watermark(rig, A, watermark, &test_error));
    CHECK_OK(sleet_harness_watermark(rig, B, watermark, &test_error));
}

void finish(sleet_harness *rig) {
    CHECK_OK(sleet_harness_finish(rig, &test_error));
    CHECK_COUNTER(rig, "received",
                  sleet_harness_counter(rig, "used") + sleet_harness_counter(rig, "late") +
                      sleet_harness_counter(rig, "overwritten") +
                      sleet_harness_counter(rig, "unmatched"));
}

const char *reject_field(const sleet_harness *rig, const char *stream, size_t index,
                         const char *field) {
    const sleet_tuple *reject = sleet_harness_tuple(rig, stream, index);
    CHECK(reject != NULL);
    sleet_str text;
    CHECK_OK(sleet_get_string(sleet_tuple_named(reject, field), &text));
    return scratch_printf("%.*s", (int)text.size, text.data);
}
