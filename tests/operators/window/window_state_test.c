/* What Window writes to checkpoints, how it goes on after the end, and windows of windows. */
#include "support/bolt.h"
#include "support/process.h"

#include <sleet/dedup.h>
#include <sleet/file_spout.h>
#include <sleet/time_join.h>
#include <sleet/window.h>
#include <stdlib.h>

#define EPOCH SLEET_SECONDS(INT64_C(1704067200))

static const sleet_fields *const device = SLEET_FIELDS("device");
static const sleet_aggregates sum = SLEET_AGGREGATES({SLEET_SUM, .field = "value", .as = "value"});
static const sleet_harness_input timed = {.fields = SLEET_FIELDS("device", "ts", "value"),
                                          .time = "ts"};

static sleet_harness *start(sleet_component bolt, sleet_harness_input input) {
    remove_tree(scratch_path("state"));
    return bolt_start(&(sleet_harness_config){.bolt = bolt,
                                              .inputs = {&input, 1},
                                              .options.state = scratch_path("state"),
                                              .now = EPOCH,
                                              .time_unit = SLEET_UNIT_S});
}

static void send(sleet_harness *h, int number, sleet_time time, int64_t value) {
    QUEUE(h, 0, sleet_i64(number), sleet_timestamp(time), sleet_i64(value));
}

static void each_metric_has_its_own_windows(void) {
    const sleet_harness_input input = {.fields = SLEET_FIELDS("device", "ts", "metric", "value"),
                                       .time = "ts",
                                       .metric = "metric"};
    for (int mixes = 0; mixes < 2; mixes++) {
        sleet_harness *h = bolt_start(&(sleet_harness_config){
            .bolt = {SLEET_WINDOW(.key = device, .size = SLEET_MINUTES(1), .aggregates = sum,
                                  .mixes_metrics = mixes)},
            .inputs = {&input, 1},
            .time_unit = SLEET_UNIT_S});
        PUSH(h, 0, sleet_text("p"), sleet_timestamp(0), sleet_text("temp"), sleet_i64(20));
        PUSH(h, 0, sleet_text("p"), sleet_timestamp(0), sleet_text("hum"), sleet_i64(55));
        FINISH(h);
        const char *rows = sleet_harness_take(h, NULL);
        CHECK_INT(sleet_harness_count(h, NULL), mixes ? 1 : 2);
        CHECK_CONTAINS(rows, mixes ? "p,0,60,75\n" : "p,hum,0,60,55\n");
    }
}

/* Writes */

static long size_of_parts(void) {
    return strtol(process_out(RUN("sh", "-c", "cat \"$0\"/part-* | wc -c", scratch_path("state"))),
                  NULL, 10);
}

static long bytes_of_checkpoint(sleet_harness *h) {
    const long before = size_of_parts();
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    return size_of_parts() - before;
}

static void silent_devices_cost_no_writes(void) {
    const sleet_fills previous =
        SLEET_FILLS({.method = SLEET_FILL_PREVIOUS, .max_gap = SLEET_HOURS(9)});
    const struct {
        sleet_component bolt;
        sleet_duration lateness;
    } jobs[] = {
        {.bolt = {SLEET_WINDOW(.key = device, .size = SLEET_MINUTES(1), .aggregates = sum)}},
        {.bolt = {SLEET_DEDUP(0), .inputs = SLEET_INPUTS({.from = "in0", .fields = device})}},
        {.bolt = {SLEET_TIME_JOIN(.key = device)}},
        {.bolt = {SLEET_TIME_JOIN(.key = device, .fills = previous)}},
        {{SLEET_TIME_JOIN(.key = device, .fills = previous)}, SLEET_SECONDS(1)},
    };
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        sleet_harness_input input = timed;
        input.live = true;
        input.lateness = jobs[i].lateness;
        input.idle_after = SLEET_SECONDS(10);
        sleet_harness *h = start(jobs[i].bolt, input);
        for (int number = 0; number < 5000; number++) send(h, number, EPOCH, 1);
        bolt_let_pass(h, 70);
        CHECK_OK(sleet_harness_checkpoint(h, &test_error));
        const long whole = size_of_parts();
        for (int round = 1; round <= 2; round++) {
            ADVANCE(h, SLEET_MINUTES(11));
            CHECK_INT(bytes_of_checkpoint(h), 0);
            send(h, 0, EPOCH + round * SLEET_MINUTES(11), 1);
            bolt_let_pass(h, 70);
            const long bytes = bytes_of_checkpoint(h);
            CHECK(bytes > 0 && bytes < whole / 10);
        }
    }
}

static void a_reading_does_not_write_its_keys_whole_history(void) {
    sleet_harness_input input = timed;
    input.live = true;
    sleet_harness *h = start((sleet_component){SLEET_WINDOW(.key = device, .size = SLEET_SECONDS(1),
                                                            .aggregates = sum, .history = 2000)},
                             input);
    for (int second = -2000; second < 0; second++) send(h, 0, EPOCH + SLEET_SECONDS(second), 1);
    bolt_let_pass(h, 10);
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    const long whole = size_of_parts();
    for (int64_t round = 1; round <= 3; round++) {
        send(h, 0, EPOCH - SLEET_SECONDS(70 * round), 10);
        bolt_let_pass(h, 10);
        const long bytes = bytes_of_checkpoint(h);
        CHECK(bytes > 0 && bytes < whole / 10);
    }
    CHECK_OK(sleet_harness_restart(h, 2, &test_error));
    const size_t before = sleet_harness_count(h, NULL);
    for (int second = -2000; second < 0; second++) send(h, 0, EPOCH + SLEET_SECONDS(second), 100);
    FINISH(h);
    CHECK_INT(sleet_harness_count(h, NULL), before + 2000);
    for (size_t i = before; i < before + 2000; i++) {
        const sleet_tuple *row = sleet_harness_tuple(h, NULL, i);
        const int64_t age = (EPOCH - sleet_tuple_time(row)) / SLEET_SECONDS(1);
        CHECK_INT(row->values[3].i64, age % 70 == 0 && age <= 210 ? 111 : 101);
    }
}

/* Going on after a drain */

static void a_window_that_a_drain_wrote_out_leaves_again_whole(void) {
    const sleet_window_config window = {
        .key = device, .size = SLEET_MINUTES(1), .aggregates = sum, .late = SLEET_LATE_REJECT};
    sleet_harness_config job = {
        .bolt = {.type = &sleet_window_operator, .config = &window},
        .inputs = {&timed, 1},
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR},
        .time_unit = SLEET_UNIT_S};
    const char *const rows[] = {"", "1,0,60,1\n2,0,60,2\n", "1,0,60,5\n"};
    for (int run = 0; run < 3; run++) {
        job.options.drain = run == 1;
        sleet_harness *h;
        CHECK_OK(sleet_harness_new(&job, &h, &test_error));
        if (run == 0) {
            send(h, 1, 0, 1);
            send(h, 2, 0, 2);
            CHECK_OK(sleet_harness_checkpoint(h, &test_error));
        } else if (run == 1) {
            FINISH(h);
        } else {
            send(h, 1, SLEET_SECONDS(30), 4);
            WATERMARK(h, 0, SLEET_MINUTES(1));
        }
        CHECK_TAKE(h, rows[run]);
        sleet_harness_free(h);
    }
}

/* Whole jobs: a rerun, and windows of windows */

static int64_t last_total;

static sleet_status keep_total(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    return sleet_get_i64(sleet_tuple_named(in, "value"), &last_total);
}

static void a_new_file_completes_a_window_that_had_closed(void) {
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "in",
             SLEET_FILE_SPOUT(.path = scratch_path("*.csv"), .fields = timed.fields, .time = "ts")},
            {.name = "sums",
             SLEET_FROM("in"),
             SLEET_WINDOW(.key = device, .size = SLEET_MINUTES(1), .aggregates = sum)},
            {.name = "out", SLEET_FROM("sums"), SLEET_BOLT(keep_total)})};
    const sleet_options options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR};
    const char *first = "device,ts,value\n";
    for (int second = 0; second < 600; second++)
        first = scratch_printf("%s1,%d,1\n", first, second);
    for (int run = 0; run < 2; run++) {
        scratch_file(run ? "b.csv" : "a.csv", run ? "device,ts,value\n1,5,100\n" : first);
        sleet_job *job;
        CHECK_OK(sleet_job_new(&topology, &options, &job, &test_error));
        CHECK_OK(sleet_job_finish(job, &test_error));
        sleet_job_free(job);
    }
    CHECK_INT(last_total, 160);
}

static int64_t total_through(sleet_window_config first) {
    first.key = device;
    first.aggregates = sum;
    first.late = SLEET_LATE_KEEP;
    const sleet_topology topology = {
        .name = "totals",
        .components = SLEET_COMPONENTS(
            {.name = "in", .fields = timed.fields, .time = "ts", SLEET_INLET(0)},
            {.name = "first",
             .inputs = SLEET_INPUTS({.from = "in"}),
             .type = &sleet_window_operator,
             .config = &first},
            {.name = "hours",
             .inputs = SLEET_INPUTS({.from = "first"}),
             SLEET_WINDOW(.size = SLEET_HOURS(1), .aggregates = sum)},
            {.name = "out", .inputs = SLEET_INPUTS({.from = "hours"}), SLEET_BOLT(keep_total)})};
    sleet_job *job;
    CHECK_OK(sleet_job_new(&topology, &(sleet_options){.log_level = SLEET_LOG_ERROR}, &job,
                           &test_error));
    sleet_inlet *inlet;
    CHECK_OK(sleet_job_inlet(job, "in", &inlet, &test_error));
    const int seconds[] = {10, 10, 100, 600, 55, 20};
    for (int i = 0; i < 6; i++) {
        CHECK_OK(sleet_inlet_push(inlet,
                                  SLEET_VALUES(sleet_i64(i == 1),
                                               sleet_timestamp(SLEET_SECONDS(seconds[i])),
                                               sleet_i64(1 << i)),
                                  &test_error));
        while (sleet_job_step(job, 0, &test_error) == SLEET_OK) continue;
    }
    CHECK_OK(sleet_job_finish(job, &test_error));
    sleet_job_free(job);
    return last_total;
}

static void a_second_window_counts_only_the_last_row_of_each(void) {
    CHECK_INT(total_through((sleet_window_config){.size = SLEET_MINUTES(1)}), 63);
    CHECK_INT(total_through((sleet_window_config){.gap = SLEET_MINUTES(1)}), 63);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_metric_has_its_own_windows),
        TEST(silent_devices_cost_no_writes),
        TEST(a_reading_does_not_write_its_keys_whole_history),
        TEST(a_window_that_a_drain_wrote_out_leaves_again_whole),
        TEST(a_new_file_completes_a_window_that_had_closed),
        TEST(a_second_window_counts_only_the_last_row_of_each),
    };
    return RUN_SUITE("window state", cases, argc, argv);
}
