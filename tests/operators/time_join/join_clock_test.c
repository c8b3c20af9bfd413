/* Key clocks, and what the wall clock does to a join. */
#include "rig.h"

static void wait_for(sleet_harness *rig, sleet_duration duration) {
    CHECK_OK(sleet_harness_advance(rig, duration, &test_error));
}

/* As a file spout with no lateness would send two files that are sorted by device, then time. */
static sleet_harness *join_sorted_by_device(bool key_clocks) {
    sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = key_clocks);
    for (size_t input = A; input <= B; input++)
        for (int i = 0; i < 6; i++) {
            put_int(rig, input, i < 3 ? "p" : "q", i % 3, i);
            CHECK_OK(sleet_harness_watermark(rig, input, i % 3, &test_error));
        }
    finish(rig);
    return rig;
}

static void test_input_sorted_by_device_is_complete_only_with_key_clocks(void) {
    CHECK_COUNTER(join_sorted_by_device(false), "late", 4);
    sleet_harness *rig = join_sorted_by_device(true);
    CHECK_COUNTER(rig, "used", 12);
    CHECK_INT(sleet_harness_count(rig, NULL), 6);
}

static void test_bad_clock_harms_only_its_own_key(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = true, .lateness = 5);
    put_int(rig, A, "bad", 1000, 0);
    put_int(rig, A, "bad", 10, 0);
    CHECK_TEXT(reject_field(rig, "late", 0, "detail"), "985ns behind its key's watermark");
    put_int(rig, A, "p", 15, 2);
    put_int(rig, A, "p", 10, 1);
    put_int(rig, B, "p", 16, 3);
    pass(rig, 2000);
    CHECK_ROWS(rig, "");
    put_int(rig, A, "p", 16, 4);
    CHECK_ROWS(rig, "p,10,1,null\n");
    CHECK_INT(sleet_harness_output_watermark(rig), SLEET_TIME_MIN);
    finish(rig);
    CHECK_COUNTER(rig, "late", 1);
}

static void test_ended_input_releases_every_key(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = true);
    put_int(rig, A, "p", 1, 1);
    put_int(rig, A, "p", 2, 2);
    CHECK_ROWS(rig, "");
    CHECK_OK(sleet_harness_end(rig, B, &test_error));
    CHECK_ROWS(rig, "p,1,1,null\n");
}

static void test_each_row_waits_at_most_max_wait(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = true, .max_wait = SLEET_SECONDS(4));
    put_int(rig, A, "p", 1, 1);
    wait_for(rig, SLEET_SECONDS(2));
    put_int(rig, A, "p", 2, 2);
    wait_for(rig, SLEET_SECONDS(1));
    CHECK_ROWS(rig, "");
    wait_for(rig, SLEET_SECONDS(1));
    CHECK_ROWS(rig, "p,1,1,null\n");
    put_int(rig, B, "p", 1, 3);
    put_int(rig, B, "p", 2, 4);
    wait_for(rig, SLEET_SECONDS(2));
    CHECK_ROWS(rig, "p,1,null,3\np,2,2,4\n");
    CHECK_COUNTER(rig, "late", 0);
    CHECK_COUNTER(rig, "late_rows", 1);
}

static void test_overdue_row_takes_what_came_within_its_tolerance(void) {
    sleet_harness *rig =
        JOIN(BY_DEVICE, .tolerance = 10, .key_clocks = true, .max_wait = SLEET_SECONDS(4));
    put_int(rig, A, "p", 1, 1);
    wait_for(rig, SLEET_SECONDS(3));
    put_int(rig, B, "p", 3, 2);
    wait_for(rig, SLEET_SECONDS(1));
    CHECK_ROWS(rig, "p,1,1,2\n");
    put_int(rig, A, "p", 4, 3);
    wait_for(rig, SLEET_HOURS(1));
    CHECK_ROWS(rig, "p,4,3,null\n");
}

static void test_max_wait_also_ends_the_wait_for_linear_fill(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .fills = SLEET_FILLS({.method = SLEET_FILL_LINEAR}),
                              .key_clocks = true, .max_wait = SLEET_SECONDS(4));
    put_int(rig, A, "p", 1, 1);
    put_int(rig, B, "p", 2, 2);
    wait_for(rig, SLEET_SECONDS(4));
    CHECK_ROWS(rig, "p,1,1,null\np,2,null,2\n");
}

static void test_max_wait_runs_again_after_a_restore(void) {
    sleet_harness *rig = rig_start(
        &(rig_config){.join = {BY_DEVICE, .key_clocks = true, .max_wait = SLEET_SECONDS(4)},
                      .checkpoints = true});
    put_int(rig, A, "p", 1, 1);
    CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
    CHECK_OK(sleet_harness_restart(rig, 3, &test_error));
    wait_for(rig, SLEET_SECONDS(4));
    CHECK_ROWS(rig, "p,1,1,null\n");
}

static void test_silent_key_is_forgotten(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = true, .max_wait = SLEET_SECONDS(4),
                              .forget_after = SLEET_MINUTES(1));
    put_int(rig, A, "p", 100, 1);
    wait_for(rig, SLEET_SECONDS(59));
    put_int(rig, A, "p", 1, 2);
    CHECK_COUNTER(rig, "late", 1);
    wait_for(rig, SLEET_SECONDS(61));
    put_int(rig, A, "p", 1, 3);
    finish(rig);
    CHECK_ROWS(rig, "p,100,1,null\np,1,3,null\n");
}

/* A sink that stalls */

enum { READINGS = 20000 };

static sleet_time wall_clock;

static sleet_status count_up(sleet_context *ctx) {
    sleet_time *next = sleet_state(ctx);
    if (*next == READINGS) return SLEET_END;
    sleet_watermark_advance(ctx, *next);
    SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_timestamp(*next), sleet_i64(*next))));
    ++*next;
    return SLEET_OK;
}

/* After every 5,000 rows it takes nothing for a minute. */
static sleet_status stall(sleet_context *ctx, const sleet_tuple *row) {
    if (sleet_tuple_time(row) % 5000 != 100) return SLEET_OK;
    sleet_input_pause(ctx, true);
    sleet_timer_set(ctx, SLEET_MINUTES(1));
    return SLEET_OK;
}

static sleet_status go_on(sleet_context *ctx) {
    sleet_input_pause(ctx, false);
    return SLEET_OK;
}

static void check_stalls_lose_nothing(const sleet_time_join_config *join) {
    static const sleet_operator counter = {
        .name = "counter", .state_size = sizeof(sleet_time), .next = count_up};
    static const sleet_operator sink = {.name = "sink", .process = stall, .timer = go_on};
    const sleet_fields *fields = SLEET_FIELDS("ts", "value");
    const sleet_duration idle_after = SLEET_SECONDS(5);
    const sleet_topology topology = {
        .name = "stall",
        .components = SLEET_COMPONENTS(
            {.name = "a",
             .type = &counter,
             .fields = fields,
             .time = "ts",
             .idle_after = idle_after},
            {.name = "b",
             .type = &counter,
             .fields = fields,
             .time = "ts",
             .idle_after = idle_after},
            {.name = "rows",
             .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"}),
             .type = &sleet_time_join_operator,
             .config = join},
            {.name = "out", .inputs = SLEET_INPUTS({.from = "rows"}), .type = &sink})};
    const sleet_options options = {.clock = &wall_clock, .credit_bytes = 4096};

    wall_clock = 0;
    sleet_job *job;
    CHECK_OK(sleet_job_new(&topology, &options, &job, &test_error));
    sleet_status status;
    while ((status = sleet_job_step(job, 0, &test_error)) == SLEET_OK || status == SLEET_AGAIN)
        if (status == SLEET_AGAIN) wall_clock += SLEET_SECONDS(20);
    sleet_report *report;
    CHECK_OK(sleet_job_report(job, &report));
    const uint64_t used = sleet_report_counter(report, "rows", "used");
    const uint64_t rows = sleet_report_counter(report, "out", "received");
    sleet_report_free(report);
    sleet_job_free(job);

    CHECK_STATUS(status, SLEET_END);
    CHECK(wall_clock >= SLEET_MINUTES(4));
    CHECK_INT(used, 2 * READINGS);
    CHECK_INT(rows, READINGS);
}

static void test_sink_that_stalls_past_idle_after_makes_nothing_late(void) {
    check_stalls_lose_nothing(&(sleet_time_join_config){0});
}

static void test_sink_that_stalls_past_max_wait_makes_nothing_late(void) {
    check_stalls_lose_nothing(
        &(sleet_time_join_config){.key_clocks = true, .max_wait = SLEET_SECONDS(5)});
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_input_sorted_by_device_is_complete_only_with_key_clocks),
        TEST(test_bad_clock_harms_only_its_own_key),
        TEST(test_ended_input_releases_every_key),
        TEST(test_each_row_waits_at_most_max_wait),
        TEST(test_overdue_row_takes_what_came_within_its_tolerance),
        TEST(test_max_wait_also_ends_the_wait_for_linear_fill),
        TEST(test_max_wait_runs_again_after_a_restore),
        TEST(test_silent_key_is_forgotten),
        TEST(test_sink_that_stalls_past_idle_after_makes_nothing_late),
        TEST(test_sink_that_stalls_past_max_wait_makes_nothing_late),
    };
    return RUN_SUITE("join_clock", cases, argc, argv);
}
