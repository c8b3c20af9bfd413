/* The size of Dedup's history, its limit, and damaged records of both layouts. */
#include "support/bolt.h"

#include <sleet/dedup.h>

static const sleet_fields *const reading = SLEET_FIELDS("device", "ts", "value");
static const sleet_input by_device = {.from = "in0", .fields = SLEET_FIELDS("device")};
static const sleet_harness_input timed = {.fields = reading, .time = "ts"};

static sleet_harness_config job_of(const sleet_operator *type, const sleet_dedup_config *config) {
    return (sleet_harness_config){
        .bolt = {.type = type, .config = config, .inputs = {&by_device, 1}},
        .inputs = {&timed, 1},
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR}};
}

static sleet_harness *start(sleet_dedup_config config) {
    const sleet_harness_config job = job_of(&sleet_dedup_operator, &config);
    return bolt_start(&job);
}

/* Their entries have every width, up to fingerprints. All fall in one set. */
static void send_key(sleet_harness *h, int64_t number) {
    static const char text[] = "as many letters as it takes";
    const sleet_value values[] = {sleet_i64(number), sleet_f64((double)number / 100),
                                  sleet_f64((double)number / 7),
                                  sleet_string(text, (size_t)number / 4 % sizeof text)};
    const sleet_time time = number % 4 == 3 || number % 3 ? number * 50001 : 0;
    QUEUE(h, 0, sleet_text("p"), sleet_timestamp(time),
          number % 4 && !time ? sleet_i64(-number) : values[number % 4]);
}

static void by_default_none_of_a_million_new_keys_is_dropped(void) {
    enum { KEYS = 1000000, STEP = 101 };
    sleet_harness *h = start((sleet_dedup_config){0});
    for (int64_t number = 0; number < KEYS; number++) send_key(h, number);
    bolt_restore(h, 2);
    CHECK_INT(sleet_harness_counter(h, "duplicate"), 0);
    for (int64_t number = 0; number < KEYS; number += STEP) send_key(h, number);
    FINISH(h);
    CHECK_INT(sleet_harness_counter(h, "emitted"), KEYS);
    CHECK_INT(sleet_harness_counter(h, "duplicate"), KEYS / STEP + 1);
}

static void a_usual_reading_takes_under_12_bytes(void) {
    enum { DEVICES = 200, SECONDS = 120 };
    sleet_harness *h = start((sleet_dedup_config){0});
    random_seed(1);
    for (int second = 0; second < SECONDS; second++)
        for (int device = 0; device < DEVICES; device++)
            QUEUE(h, 0, sleet_i64(device), sleet_timestamp(SLEET_SECONDS(second)),
                  sleet_f64((double)random_below(10000) / 100));
    FINISH(h);
    const double bytes = sleet_harness_gauge(h, "state_bytes") / (DEVICES * SECONDS);
    CHECK(bytes > 5 && bytes < 12);
}

static void one_generation_of_one_device_stays_within_the_limit(void) {
    enum { KEYS = 50000, LIMIT = 64 << 10 };
    sleet_harness *h = start((sleet_dedup_config){.state_bytes_max = LIMIT});
    for (int64_t number = 0; number < KEYS; number++) {
        send_key(h, number);
        if (number % 1000) continue;
        bolt_let_pass(h, 1);
        CHECK(sleet_harness_gauge(h, "state_bytes") <= LIMIT);
    }
    FINISH(h);
    CHECK_INT(sleet_harness_counter(h, "emitted"), KEYS);
    const uint64_t forgotten = sleet_harness_counter(h, "forgotten_early");
    CHECK(forgotten > KEYS - LIMIT / 5 && forgotten <= KEYS);
}

static void a_key_longer_than_the_limit_costs_no_other(void) {
    static char text[90000];
    sleet_harness *h = start((sleet_dedup_config){.state_bytes_max = 64 << 10});
    const sleet_value small = sleet_i64(1), large = sleet_string(text, sizeof text);
    for (int round = 0; round < 2; round++) {
        PUSH(h, 0, small, sleet_timestamp(0), small);
        PUSH(h, 0, small, sleet_timestamp(0), large);
        PUSH(h, 0, large, sleet_timestamp(1), small);
    }
    CHECK_INT(sleet_harness_counter(h, "duplicate"), 2);
    CHECK_INT(sleet_harness_counter(h, "forgotten_early"), 2);
}

/* Damaged records */

static sleet_values forged[2];

static sleet_status save_forged(sleet_context *ctx) {
    for (size_t i = 0; i < 2 && forged[i].count; i++) SLEET_TRY(sleet_save(ctx, 0, forged[i]));
    return SLEET_OK;
}

static sleet_status restore(sleet_dedup_config config, sleet_values first, sleet_values second) {
    sleet_operator forger = sleet_dedup_operator;
    forger.save = save_forged;
    forged[0] = first;
    forged[1] = second;
    config.key = by_device.fields;
    const sleet_harness_config job = job_of(&forger, &config);
    sleet_harness *h;
    remove_tree(job.options.state);
    CHECK_OK(sleet_harness_new(&job, &h, &test_error));
    sleet_status status = sleet_harness_checkpoint(h, &test_error);
    if (status == SLEET_OK) status = sleet_harness_restart(h, 0, &test_error);
    sleet_harness_free(h);
    if (status != SLEET_OK)
        CHECK_CONTAINS(test_error.message, "the keys in the checkpoint are damaged");
    return status;
}

/* A filter's stage if `room` is 0, and otherwise an exact set of layout 1. */
static sleet_status restore_part(int64_t keys, int64_t size, int64_t room, sleet_str bytes) {
    return restore((sleet_dedup_config){0},
                   SLEET_VALUES(sleet_i64(0), sleet_i64(0), sleet_i64(keys), sleet_i64(size),
                                sleet_i64(4), sleet_i64(room)),
                   SLEET_VALUES(sleet_binary(bytes.data, bytes.size)));
}

static void damaged_sets_and_stages_are_refused(void) {
    static const char block[65];
    const sleet_str key = {"\x61\x02p1", 4};
    CHECK_OK(restore_part(1, 4, 8, key));
    CHECK_STATUS(restore_part(2, 4, 8, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(5, 4, 8, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(1, 4, 3, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(1, 5, 8, key), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(1, 4, 8, (sleet_str){"\x61\x09p1", 4}), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(1, 4, 8, (sleet_str){"\xf1\x02p1", 4}), SLEET_ERR_STATE);
    CHECK_OK(restore_part(1, 64, 0, (sleet_str){block, 64}));
    CHECK_STATUS(restore_part(1, 64, 0, (sleet_str){block, 65}), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(1, 65, 0, (sleet_str){block, 65}), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(-1, 64, 0, (sleet_str){block, 64}), SLEET_ERR_STATE);
    CHECK_STATUS(restore_part(1, INT64_MAX - 63, 0, (sleet_str){block, 64}), SLEET_ERR_STATE);
}

/* The hash that history.c gives a history whose key is the device, and nothing else. */
static uint64_t form_of_device_alone(void) {
    const sleet_value no = sleet_bool(false);
    return sleet_values_hash(
        SLEET_VALUES(sleet_u64(sleet_values_hash(SLEET_VALUES(sleet_text("device")))), sleet_u64(0),
                     no, no, no, sleet_text("ascending event time")));
}

static void damaged_generations_are_refused(void) {
    static const char too_wide[19] = {17, 1};
    const sleet_dedup_config config = {.key_clocks = true, .clock_key = by_device.fields};
    const sleet_value zero = sleet_i64(0), one = sleet_i64(1), name = sleet_text("p");
    const sleet_value entries = sleet_binary("\2\2abcd", 6), window = sleet_i64(SLEET_MINUTES(1));
    const sleet_value form = sleet_u64(form_of_device_alone());
    const sleet_values records[] = {
        SLEET_VALUES(entries),
        SLEET_VALUES(entries, zero, form, window, one, zero),
        SLEET_VALUES(entries, name, form, window, one, zero, name),
        SLEET_VALUES(entries, zero, name, window, one, zero, name),
        SLEET_VALUES(entries, zero, form, zero, one, zero, name),
        SLEET_VALUES(entries, zero, form, window, one, name, name),
        SLEET_VALUES(entries, zero, form, window, sleet_i64(3), zero, name),
        SLEET_VALUES(sleet_binary("", 0), zero, form, window, one, zero, name),
        SLEET_VALUES(sleet_binary("\2", 1), zero, form, window, one, zero, name),
        SLEET_VALUES(sleet_binary("\2\0", 2), zero, form, window, one, zero, name),
        SLEET_VALUES(sleet_binary("\2\2abc", 5), zero, form, window, one, zero, name),
        SLEET_VALUES(sleet_binary(too_wide, sizeof too_wide), zero, form, window, one, zero, name),
        SLEET_VALUES(name, zero, form, window, one, zero, name),
    };
    CHECK_OK(restore(config, SLEET_VALUES(entries, zero, form, window, one, zero, name),
                     (sleet_values){0}));
    for (size_t i = 0; i < sizeof records / sizeof *records; i++)
        CHECK_STATUS(restore(config, records[i], (sleet_values){0}), SLEET_ERR_STATE);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(by_default_none_of_a_million_new_keys_is_dropped),
        TEST(a_usual_reading_takes_under_12_bytes),
        TEST(one_generation_of_one_device_stays_within_the_limit),
        TEST(a_key_longer_than_the_limit_costs_no_other),
        TEST(damaged_sets_and_stages_are_refused),
        TEST(damaged_generations_are_refused),
    };
    return RUN_SUITE("dedup state", cases, argc, argv);
}
