#include "support/bolt.h"

#include <math.h>
#include <sleet/codec.h>
#include <sleet/dedup.h>

static const sleet_fields *const reading = SLEET_FIELDS("device", "ts", "value");
static const sleet_fields *const device = SLEET_FIELDS("device");

/* The suite runs once in each. */
static sleet_dedup_mode mode;

static sleet_value at(int64_t seconds) {
    return sleet_timestamp(SLEET_SECONDS(seconds));
}

static sleet_harness_config job_of(const sleet_dedup_config *config,
                                   const sleet_harness_input *input) {
    return (sleet_harness_config){
        .bolt = {.type = &sleet_dedup_operator, .config = config},
        .inputs = {input, 1},
        .options = {.state = scratch_path("state")},
        .time_unit = SLEET_UNIT_S,
    };
}

static const sleet_harness_input timed = {.fields = reading, .time = "ts"};

static sleet_harness *start(sleet_dedup_config config, sleet_harness_input input) {
    config.mode = mode;
    const sleet_harness_config job = job_of(&config, &input);
    return bolt_start(&job);
}

static void repeats_go_to_the_duplicate_stream(void) {
    sleet_harness *h = start((sleet_dedup_config){0}, timed);
    PUSH(h, 0, sleet_text("p1"), at(1), sleet_f64(0.5));
    PUSH(h, 0, sleet_text("p1"), at(1), sleet_f64(0.75));
    PUSH(h, 0, sleet_text("p1"), at(1), sleet_f64(0.5));
    PUSH(h, 0, sleet_text("p1"), at(61), sleet_f64(0.5));
    CHECK_TAKE(h, "p1,1,0.5\np1,1,0.75\np1,61,0.5\n");
    CHECK_INT(sleet_harness_counter(h, "duplicate"), 1);
    CHECK_CONTAINS(sleet_harness_take(h, "duplicate"), "0.5");
}

static void keys_compare_by_value_with_their_boundaries(void) {
    sleet_harness *h = start((sleet_dedup_config){.key = SLEET_FIELDS("device", "value")}, timed);
    PUSH(h, 0, sleet_text("p1"), at(1), sleet_text("temp"));
    PUSH(h, 0, sleet_text("p"), at(2), sleet_text("1temp"));
    CHECK_TAKE(h, "p1,1,temp\np,2,1temp\n");

    sleet_value narrow, wide;
    CHECK_OK(sleet_value_decode(&(sleet_str){"\x07", 1}, &narrow));
    CHECK_OK(sleet_value_decode(&(sleet_str){"\xd2\0\0\0\x07", 5}, &wide));
    const sleet_value equals[][2] = {
        {narrow, wide},
        {sleet_i64(8), sleet_u64(8)},
        {sleet_i64(-9), sleet_f64(-9)},
        {sleet_f64(-0.0), sleet_i64(0)},
        {sleet_f64(NAN), sleet_f64(-NAN)},
        {sleet_u64(UINT64_C(1) << 63), sleet_f64(0x1p63)},
        {sleet_i64(INT64_MIN), sleet_f64(-0x1p63)},
        {sleet_text("7"), sleet_text("7")},
        {sleet_binary("7", 1), sleet_binary("7", 1)},
        {sleet_timestamp(7), sleet_timestamp(7)},
        {sleet_text(""), sleet_string(NULL, 0)},
        {sleet_null(), sleet_null()},
        {sleet_bool(false), sleet_bool(false)},
    };
    for (size_t i = 0; i < sizeof equals / sizeof *equals; i++) {
        PUSH(h, 0, sleet_text("p"), at(3), equals[i][0]);
        PUSH(h, 0, sleet_text("p"), at(4), equals[i][1]);
        CHECK_INT(sleet_harness_count(h, NULL), i + 3);
        CHECK_INT(sleet_harness_count(h, "duplicate"), i + 1);
    }
}

static void an_alarm_passes_again_once_its_window_is_over(void) {
    sleet_harness *h = start((sleet_dedup_config){.key = device},
                             (sleet_harness_input){.fields = reading, .time = "ts", .lateness = 1});
    for (int second = 0; second < 300; second++)
        PUSH(h, 0, sleet_text("p1"), at(second), sleet_text("hot"));
    CHECK_TAKE(h, "p1,0,hot\np1,120,hot\np1,240,hot\n");
}

static void without_event_time_the_clock_is_arrival(void) {
    sleet_harness *h = start((sleet_dedup_config){0}, (sleet_harness_input){.fields = device});
    for (int second = 0; second <= 120; second++) {
        CHECK_INT(sleet_harness_count(h, NULL), second > 0);
        PUSH(h, 0, sleet_text("p1"));
        if (second == 30) bolt_restore(h, 3);
        ADVANCE(h, SLEET_SECONDS(1));
    }
    CHECK_INT(sleet_harness_count(h, NULL), 2);
    CHECK(sleet_harness_gauge(h, "state_bytes") > 0);
    ADVANCE(h, SLEET_MINUTES(2));
    CHECK(sleet_harness_gauge(h, "state_bytes") == 0);
}

static void a_late_repeat_is_a_duplicate_until_its_generation_expires(void) {
    sleet_harness *h = start((sleet_dedup_config){0}, timed);
    PUSH(h, 0, sleet_text("p1"), at(10), sleet_i64(1));
    WATERMARK(h, 0, SLEET_SECONDS(120) - 1);
    PUSH(h, 0, sleet_text("p1"), at(10), sleet_i64(1));
    CHECK_INT(sleet_harness_count(h, "duplicate"), 1);
    WATERMARK(h, 0, SLEET_SECONDS(120));
    PUSH(h, 0, sleet_text("p1"), at(10), sleet_i64(1));
    CHECK_TAKE(h, "p1,10,1\np1,10,1\n");
    CHECK_INT(sleet_harness_tuple(h, NULL, 1)->late_by, SLEET_SECONDS(110));
    CHECK_INT(sleet_harness_counter(h, "unchecked"), 1);
    ADVANCE(h, SLEET_SECONDS(1));
    CHECK(sleet_harness_gauge(h, "state_bytes") == 0);
}

static void a_slower_input_does_not_change_what_has_expired_for_another(void) {
    sleet_harness *h = bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_DEDUP(.mode = mode)}, .inputs = SLEET_HARNESS_INPUTS(timed, timed)});
    PUSH(h, 0, sleet_text("p1"), at(10), sleet_i64(1));
    WATERMARK(h, 0, SLEET_SECONDS(500));
    PUSH(h, 0, sleet_text("p1"), at(10), sleet_i64(1));
    CHECK_INT(sleet_harness_counter(h, "unchecked"), 1);
    PUSH(h, 1, sleet_text("p1"), at(10), sleet_i64(1));
    CHECK_INT(sleet_harness_counter(h, "duplicate"), 1);
}

static void the_first_and_last_times_do_not_meet(void) {
    sleet_harness *h = start((sleet_dedup_config){.key = device, .window = 1}, timed);
    for (int round = 0; round < 2; round++) {
        PUSH(h, 0, sleet_text("p1"), sleet_timestamp(INT64_MIN), sleet_null());
        PUSH(h, 0, sleet_text("p1"), sleet_timestamp(INT64_MAX), sleet_null());
        CHECK_INT(sleet_harness_count(h, NULL), 2);
    }
}

static void note_warning(void *count, sleet_log_level level, const char *component,
                         const char *message) {
    (void)component;
    *(int *)count += level == SLEET_LOG_WARNING && strstr(message, "state_bytes_max");
}

static void at_the_limit_it_forgets_early_and_says_so(void) {
    enum { KEYS = 30000, LIMIT = 100000 };
    static int warnings;
    warnings = 0;
    const sleet_dedup_config config = {.mode = mode, .state_bytes_max = LIMIT};
    sleet_harness_config job = job_of(&config, &timed);
    job.options = (sleet_options){.log = note_warning, .log_state = &warnings};
    sleet_harness *h = bolt_start(&job);
    for (int key = 0; key < KEYS; key++) QUEUE(h, 0, sleet_i64(key), at(key / 50), sleet_null());
    PUSH(h, 0, sleet_i64(KEYS - 1), at((KEYS - 1) / 50), sleet_null());
    CHECK_INT(sleet_harness_count(h, "duplicate"), 1);
    PUSH(h, 0, sleet_i64(0), at(0), sleet_null());
    FINISH(h);
    CHECK_INT(sleet_harness_count(h, NULL), KEYS + 1);
    CHECK(sleet_harness_counter(h, "forgotten_early") > KEYS / 2);
    CHECK(sleet_harness_gauge(h, "state_bytes") <= LIMIT);
    CHECK_INT(warnings, 1);
}

static void gauges_show_fill_and_rate(void) {
    sleet_harness *h =
        start((sleet_dedup_config){.expected_keys = 60000, .false_positive_rate = 1e-3}, timed);
    for (int key = 0; key < 60000; key++)
        QUEUE(h, 0, sleet_i64(100000 + key), at(key / 1000), sleet_null());
    FINISH(h);
    const double fill = sleet_harness_gauge(h, "fill");
    const double rate = sleet_harness_gauge(h, "false_positive_rate");
    CHECK(fill > 0.5 && fill <= 1);
    CHECK(mode == SLEET_DEDUP_EXACT ? rate == 0 : rate > 1e-5 && rate < 1e-3);
}

static void a_set_of_several_records_is_restored(void) {
    static char text[700000];
    const sleet_dedup_config config = {.mode = mode, .expected_keys = 40000000};
    sleet_harness_config job = job_of(&config, &timed);
    job.bolt.inputs = (sleet_inputs)SLEET_INPUTS({.from = "in0", .fields = device});
    sleet_harness *h = bolt_start(&job);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < 100; i++)
            PUSH(h, 0, sleet_text("p1"), at(1), sleet_string(text, i < 97 ? i : sizeof text - i));
        bolt_restore(h, 2);
        CHECK_INT(sleet_harness_counter(h, "emitted"), 100);
    }
}

static const char *refusal(sleet_dedup_config config) {
    const sleet_harness_config job = job_of(&config, &timed);
    return bolt_refusal(&job);
}

static void wrong_settings_are_refused(void) {
    CHECK_CONTAINS(refusal((sleet_dedup_config){.key = SLEET_FIELDS("devce")}), "\"devce\"");
    CHECK_CONTAINS(refusal((sleet_dedup_config){.window = -5}), "window");
    CHECK_CONTAINS(refusal((sleet_dedup_config){.mode = 7}), "SLEET_DEDUP_EXACT");
    CHECK_CONTAINS(refusal((sleet_dedup_config){.false_positive_rate = 2}), "1e-12 to 0.5");
    CHECK_CONTAINS(refusal((sleet_dedup_config){.state_bytes_max = 10}), "at least 65536");
    CHECK_CONTAINS(bolt_refusal(&(sleet_harness_config){
                       .bolt = {SLEET_DEDUP(.key = device)},
                       .inputs = SLEET_HARNESS_INPUTS(timed, {.fields = device})}),
                   "same fields");
    CHECK_CONTAINS(bolt_refusal(&(sleet_harness_config){
                       .bolt = {SLEET_DEDUP(.key = device)},
                       .inputs = SLEET_HARNESS_INPUTS(timed, {.fields = reading})}),
                   "event time");
}

static void wrong_key_clocks_are_refused(void) {
    const struct {
        sleet_dedup_config config;
        const char *message;
    } wrongs[] = {
        {{.clock_key = device}, "need key_clocks"},
        {{.lateness = 1}, "need key_clocks"},
        {{.forget_after = 1}, "need key_clocks"},
        {{.key_clocks = true, .lateness = -5}, "must not be negative"},
        {{.key_clocks = true, .forget_after = -5}, "must not be negative"},
        {{.key_clocks = true, .clock_key = SLEET_FIELDS("ts")}, "cannot have the time"},
        {{.key_clocks = true, .clock_key = device, .key = SLEET_FIELDS("value")},
         "a part of the key"},
    };
    for (size_t i = 0; i < sizeof wrongs / sizeof *wrongs; i++)
        CHECK_CONTAINS(refusal(wrongs[i].config), wrongs[i].message);
    CHECK_CONTAINS(
        bolt_refusal(&(sleet_harness_config){.bolt = {SLEET_DEDUP(.key_clocks = true)},
                                             .inputs = SLEET_HARNESS_INPUTS({.fields = reading})}),
        "needs an input with a time");
}

static void a_checkpoint_of_other_filters_is_refused(void) {
    const sleet_dedup_config filters = {.false_positive_rate = 1e-6};
    const sleet_harness_config job = job_of(&filters, &timed);
    sleet_harness *h;
    CHECK_OK(sleet_harness_new(&job, &h, &test_error));
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    sleet_harness_free(h);
    CHECK_CONTAINS(
        refusal((sleet_dedup_config){.false_positive_rate = 1e-6, .window = SLEET_SECONDS(5)}),
        "window");
    CHECK_CONTAINS(refusal((sleet_dedup_config){.false_positive_rate = 1e-3}), "mode");
    CHECK_CONTAINS(refusal((sleet_dedup_config){0}), "hits");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(repeats_go_to_the_duplicate_stream),
        TEST(keys_compare_by_value_with_their_boundaries),
        TEST(an_alarm_passes_again_once_its_window_is_over),
        TEST(without_event_time_the_clock_is_arrival),
        TEST(a_late_repeat_is_a_duplicate_until_its_generation_expires),
        TEST(a_slower_input_does_not_change_what_has_expired_for_another),
        TEST(the_first_and_last_times_do_not_meet),
        TEST(at_the_limit_it_forgets_early_and_says_so),
        TEST(gauges_show_fill_and_rate),
        TEST(a_set_of_several_records_is_restored),
        TEST(wrong_settings_are_refused),
        TEST(wrong_key_clocks_are_refused),
        TEST(a_checkpoint_of_other_filters_is_refused),
    };
    const int bloom_status = RUN_SUITE("dedup, Bloom", cases, argc, argv);
    mode = SLEET_DEDUP_EXACT;
    return RUN_SUITE("dedup, exact", cases, argc, argv) | bloom_status;
}
