#include "support/bolt.h"
#include "support/process.h"

#include <math.h>
#include <sleet/window.h>

static const sleet_fields *const device = SLEET_FIELDS("device");
static const sleet_harness_input timed = {.fields = SLEET_FIELDS("device", "ts", "value"),
                                          .time = "ts"};
static const sleet_aggregates sum = SLEET_AGGREGATES({SLEET_SUM, .field = "value"});
static const sleet_aggregates every_kind = SLEET_AGGREGATES(
    {.kind = SLEET_COUNT}, {SLEET_COUNT, .field = "value"}, {SLEET_SUM, .field = "value"},
    {SLEET_MIN, .field = "value"}, {SLEET_MAX, .field = "value"}, {SLEET_MEAN, "value", "mean"},
    {SLEET_FIRST, .field = "value"}, {SLEET_LAST, .field = "value"});

static sleet_harness *start(sleet_window_config config, sleet_harness_input input) {
    return bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_window_operator, .config = &config},
        .inputs = {&input, 1},
        .options = {.state = scratch_path("state"),
                    .credit_bytes = 4096,
                    .log_level = SLEET_LOG_ERROR},
        .time_unit = SLEET_UNIT_NS,
    });
}

static void push(sleet_harness *h, sleet_time time, sleet_value value) {
    PUSH(h, 0, sleet_text("p1"), sleet_timestamp(time), value);
}

static void a_tumbling_window_closes_when_the_watermark_reaches_its_end(void) {
    sleet_harness *h = start((sleet_window_config){device, 10, .aggregates = every_kind}, timed);
    push(h, 9, sleet_i64(4));
    push(h, 0, sleet_null());
    push(h, 5, sleet_i64(9));
    push(h, 1, sleet_i64(5));
    push(h, 10, sleet_null());
    WATERMARK(h, 0, 9);
    CHECK_TAKE(h, "");
    CHECK_INT(sleet_harness_output_watermark(h), 0);
    WATERMARK(h, 0, 10);
    CHECK_TAKE(h, "p1,0,10,4,3,18,4,9,6,5,4\n");
    CHECK_INT(sleet_harness_output_watermark(h), 10);
    CHECK(sleet_fields_equal(sleet_tuple_fields(sleet_harness_tuple(h, NULL, 0)),
                             SLEET_FIELDS("device", "ts", "window_end", "count", "value_count",
                                          "value_sum", "value_min", "value_max", "mean",
                                          "value_first", "value_last")));
    push(h, 9, sleet_i64(1));
    CHECK_INT(sleet_harness_count(h, "late"), 1);
    FINISH(h);
    CHECK_TAKE(h, "p1,10,20,1,0,null,null,null,null,null,null\n");
}

static void sliding_windows_overlap_and_skip_the_empty(void) {
    sleet_harness *h =
        start((sleet_window_config){.size = 6, .slide = 4, .aggregates = sum}, timed);
    push(h, 1, sleet_i64(1));
    push(h, 5, sleet_i64(2));
    push(h, 1000000002, sleet_i64(4));
    FINISH(h);
    CHECK_TAKE(h, "-4,2,1\n0,6,3\n4,10,2\n1000000000,1000000006,4\n");
}

static void windows_by_count_end_with_a_short_one(void) {
    sleet_harness *h =
        start((sleet_window_config){device, .count = 3, .count_slide = 2, .aggregates = sum},
              (sleet_harness_input){.fields = timed.fields});
    for (int i = 0; i < 6; i++) push(h, 0, sleet_i64(1 << i));
    CHECK_TAKE(h, "p1,7\np1,28\n");
    FINISH(h);
    CHECK_TAKE(h, "p1,48\n");
}

static void sums_are_exact_or_say_that_they_are_not(void) {
    sleet_harness *h = start((sleet_window_config){.count = 3, .aggregates = sum}, timed);
    const sleet_value terms[] = {
        sleet_i64(INT64_MAX), sleet_i64(INT64_MAX), sleet_i64(-INT64_MAX), sleet_i64(INT64_MAX),
        sleet_i64(INT64_MAX), sleet_i64(1),         sleet_u64(UINT64_MAX), sleet_i64(INT64_MIN),
        sleet_i64(INT64_MIN), sleet_f64(1e100),     sleet_f64(0.5),        sleet_f64(-1e100),
        sleet_i64(INT64_MIN), sleet_i64(INT64_MIN), sleet_i64(INT64_MIN),  sleet_f64(INFINITY),
        sleet_f64(1),         sleet_i64(1),
    };
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++) {
        push(h, 0, terms[i]);
        if (i % 3 == 1) bolt_restore(h, 0);
    }
    const sleet_value sums[] = {sleet_i64(INT64_MAX), sleet_u64(UINT64_MAX),  sleet_i64(-1),
                                sleet_f64(0.5),       sleet_f64(-3 * 0x1p63), sleet_f64(INFINITY)};
    for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
        CHECK(sleet_value_equal(sleet_harness_tuple(h, NULL, i)->values, &sums[i]));
    CHECK_INT(sleet_harness_counter(h, "rounded_sums"), 1);
}

static void what_fits_no_window_is_malformed(void) {
    sleet_harness *h = start((sleet_window_config){device, 10, .aggregates = every_kind}, timed);
    push(h, 1, sleet_text("n/a"));
    CHECK_CONTAINS(sleet_harness_take(h, "malformed"), "is not a number");
    push(h, INT64_MIN, sleet_i64(1));
    push(h, INT64_MAX, sleet_i64(1));
    WATERMARK(h, 0, INT64_MIN + 1);
    WATERMARK(h, 0, INT64_MAX - 1);
    FINISH(h);
    CHECK_INT(sleet_harness_count(h, "malformed"), 3);
    CHECK_TAKE(h, "");
}

static void text_outlives_its_tuple_and_a_restart(void) {
    const sleet_aggregates ends =
        SLEET_AGGREGATES({SLEET_FIRST, .field = "value"}, {SLEET_LAST, .field = "value"},
                         {SLEET_MIN, .field = "value"});
    sleet_harness *h = start((sleet_window_config){device, 10, .aggregates = ends}, timed);
    push(h, 2, sleet_text("closed"));
    push(h, 1, sleet_text("open"));
    bolt_restore(h, 2);
    push(h, 2, sleet_text("stuck"));
    FINISH(h);
    CHECK_TAKE(h, "p1,0,10,open,stuck,closed\n");
}

static void while_inputs_are_idle_windows_close_by_the_clock(void) {
    sleet_harness_input live = timed;
    live.idle_after = SLEET_SECONDS(5);
    sleet_harness *h =
        start((sleet_window_config){device, SLEET_MINUTES(1), .aggregates = sum}, live);
    for (int second = 0; second < 60; second += 20) {
        push(h, SLEET_SECONDS(second), sleet_i64(1));
        bolt_let_pass(h, 20);
    }
    CHECK_TAKE(h, "");
    bolt_let_pass(h, 7);
    CHECK_TAKE(h, "p1,0,60000000000,3\n");
    bolt_restore(h, 3);
    push(h, SLEET_SECONDS(59), sleet_i64(1));
    CHECK_CONTAINS(sleet_harness_take(h, "late"), "idle");
}

static void the_clock_stops_counting_when_only_other_tasks_get_tuples(void) {
    sleet_harness_input live = timed;
    live.idle_after = SLEET_SECONDS(5);
    live.lateness = SLEET_NO_TIME;
    sleet_harness *h =
        start((sleet_window_config){device, SLEET_MINUTES(1), .aggregates = sum}, live);
    bolt_restore(h, 4);
    for (int key = 0; key < 20; key++) PUSH(h, 0, sleet_i64(key), sleet_timestamp(0), sleet_i64(1));
    bolt_let_pass(h, 10);
    for (sleet_time time = 1; time < 100; time++) {
        push(h, time, sleet_i64(1));
        bolt_let_pass(h, 1);
    }
    CHECK_TAKE(h, "");
}

static void more_windows_than_the_credit_all_leave_on_time(void) {
    enum { KEYS = 3000 };
    sleet_harness *h = start((sleet_window_config){device, 10, 5, .aggregates = sum}, timed);
    for (int key = 0; key < KEYS; key++)
        QUEUE(h, 0, sleet_i64(key), sleet_timestamp(7), sleet_i64(1));
    WATERMARK(h, 0, 100);
    CHECK_INT(sleet_harness_count(h, NULL), 2 * KEYS);
    for (size_t i = 0; i < 2 * (size_t)KEYS; i++)
        CHECK_INT(sleet_harness_tuple(h, NULL, i)->late_by, 0);
}

static sleet_status emit_median(sleet_context *ctx, const sleet_window *window,
                                const void *config) {
    if (window->count > *(const size_t *)config) return SLEET_AGAIN;
    return sleet_emit(ctx, sleet_tuple_values(&window->tuples[window->count / 2]));
}

static void a_function_gets_the_tuples_in_time_order(void) {
    static const size_t most = 3;
    sleet_harness *h = start(
        (sleet_window_config){device, 10, .apply = emit_median, .apply_config = &most}, timed);
    push(h, 8, sleet_text("c"));
    push(h, 2, sleet_text("a"));
    push(h, 5, sleet_text("b"));
    WATERMARK(h, 0, 10);
    CHECK_TAKE(h, "p1,5,b\n");
    for (int i = 0; i < 4; i++) push(h, 10, sleet_null());
    CHECK_STATUS(sleet_harness_finish(h, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "must return SLEET_OK or an error");
}

static sleet_status emit_last(sleet_context *ctx, const sleet_window *window, const void *config) {
    (void)config;
    for (size_t i = 0; i < window->count; i++)
        CHECK_INT(window->tuples[i].key_hash, sleet_values_hash(window->key));
    return sleet_emit(ctx, sleet_tuple_values(&window->tuples[window->count - 1]));
}

static void grouped_by_a_part_of_its_key_it_still_hashes_the_whole(void) {
    enum { DEVICES = 20 };
    sleet_harness *h = bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_WINDOW(SLEET_FIELDS("value", "device"), 10, .apply = emit_last),
                 .inputs = SLEET_INPUTS({.from = "in0", .fields = device}), .parallelism = 2},
        .inputs = {&timed, 1},
        .options = {.state = scratch_path("state")},
    });
    for (int time = 0; time < 3; time++) {
        for (int key = 0; key < DEVICES; key++)
            QUEUE(h, 0, sleet_i64(key), sleet_timestamp(time), sleet_i64(time % 2));
        bolt_restore(h, 3 + time);
    }
    FINISH(h);
    CHECK_INT(sleet_harness_count(h, NULL), 2 * DEVICES);
}

static void closed_windows_give_their_memory_back(void) {
    const sleet_aggregates last = SLEET_AGGREGATES({SLEET_LAST, .field = "value"});
    sleet_harness *h = start((sleet_window_config){device, 10, 5, .aggregates = last}, timed);
    for (int key = 0; key < 100; key++)
        QUEUE(h, 0, sleet_i64(key % 7), sleet_timestamp(100 - key), sleet_text("open"));
    WATERMARK(h, 0, 50);
    CHECK(sleet_harness_gauge(h, "state_bytes") > 0);
    WATERMARK(h, 0, 200);
    push(h, 1, sleet_text("late, and so no reason to keep its key"));
    CHECK(sleet_harness_gauge(h, "state_bytes") == 0);
}

static void at_the_limit_it_fails(void) {
    sleet_harness *h = start(
        (sleet_window_config){device, 10, .aggregates = sum, .state_bytes_max = 200000}, timed);
    sleet_status status = SLEET_OK;
    for (int key = 0; key < 10000 && status == SLEET_OK; key++)
        status = sleet_harness_push(
            h, 0, SLEET_VALUES(sleet_i64(key), sleet_timestamp(0), sleet_i64(1)), &test_error);
    CHECK_STATUS(status, SLEET_ERR_LIMIT);
    CHECK_CONTAINS(test_error.message, "state_bytes_max of 200000");
}

static const char *refusal(sleet_window_config config, const char *time) {
    return bolt_refusal(&(sleet_harness_config){
        .bolt = {.type = &sleet_window_operator, .config = &config},
        .inputs = SLEET_HARNESS_INPUTS({.fields = timed.fields, .time = time})});
}

static const char *aggregate_refusal(sleet_aggregate aggregate) {
    return refusal((sleet_window_config){device, 5, .aggregates = {&aggregate, 1}}, "ts");
}

static void wrong_settings_are_refused(void) {
    typedef sleet_window_config config;
    CHECK_CONTAINS(refusal((config){.aggregates = sum}, "ts"), "either a size");
    CHECK_CONTAINS(refusal((config){.size = 5, .count = 5}, "ts"), "either a size");
    CHECK_CONTAINS(refusal((config){.count = 5, .slide = 5}, "ts"), "count_slide with count");
    CHECK_CONTAINS(refusal((config){.size = SLEET_FOREVER}, "ts"), "36 years");
    CHECK_CONTAINS(refusal((config){.size = 5, .slide = 6}, "ts"), "between windows");
    CHECK_CONTAINS(refusal((config){.size = 5, .aggregates = sum}, NULL), "no event time");
    CHECK_CONTAINS(refusal((config){.size = 5}, "ts"), "aggregates or an apply function");
    CHECK_CONTAINS(aggregate_refusal((sleet_aggregate){.kind = SLEET_MAX}), "needs a field");
    CHECK_CONTAINS(aggregate_refusal((sleet_aggregate){.kind = 99}), "SLEET_MEAN");
    CHECK_CONTAINS(aggregate_refusal((sleet_aggregate){.field = "valeu"}), "\"valeu\"");
    CHECK_CONTAINS(aggregate_refusal((sleet_aggregate){.as = "device"}), "\"device\"");
}

static void the_example_down_samples_a_file_on_two_workers(void) {
    const char *readings = scratch_file("readings.csv", "device,ts,value\n"
                                                        "007,2024-01-01T00:00:10Z,20\n"
                                                        "007,2024-01-01T00:01:02Z,30.5\n"
                                                        "007,2024-01-01T00:00:59Z,21\n"
                                                        "007,2024-01-01T00:00:20Z,99\n");
    const process *job = process_run(
        &(process_config){ARGS(BIN_DIR "/downsample", "--workers", "2"), .input_file = readings});
    CHECK_EXIT(job, 0);
    CHECK_TEXT(process_out(job),
               "device,ts,window_end,count,min,mean,max\n"
               "007,2024-01-01T00:00:00Z,2024-01-01T00:01:00Z,3,20,46.666666666666664,99\n"
               "007,2024-01-01T00:01:00Z,2024-01-01T00:02:00Z,1,30.5,30.5,30.5\n");
    CHECK(!strstr(process_err(job), "late"));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_tumbling_window_closes_when_the_watermark_reaches_its_end),
        TEST(sliding_windows_overlap_and_skip_the_empty),
        TEST(windows_by_count_end_with_a_short_one),
        TEST(sums_are_exact_or_say_that_they_are_not),
        TEST(what_fits_no_window_is_malformed),
        TEST(text_outlives_its_tuple_and_a_restart),
        TEST(while_inputs_are_idle_windows_close_by_the_clock),
        TEST(the_clock_stops_counting_when_only_other_tasks_get_tuples),
        TEST(more_windows_than_the_credit_all_leave_on_time),
        TEST(a_function_gets_the_tuples_in_time_order),
        TEST(grouped_by_a_part_of_its_key_it_still_hashes_the_whole),
        TEST(closed_windows_give_their_memory_back),
        TEST(at_the_limit_it_fails),
        TEST(wrong_settings_are_refused),
        TEST(the_example_down_samples_a_file_on_two_workers),
    };
    return RUN_SUITE("window", cases, argc, argv);
}
