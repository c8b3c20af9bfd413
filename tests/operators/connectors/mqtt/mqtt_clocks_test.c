/* Wrong clocks, on devices and on the gateway, and backlogs. The gateway's clock is libfaketime's.
 */
#include "broker.h"
#include "operators/connectors/rig.h"

#include <signal.h>
#include <sleet/mqtt.h>
#include <sleet/time_join.h>
#include <stdio.h>
#include <time.h>

static test_broker broker;
static const char *queue; /* for the scripted broker */
static int queued;
static long now;

static void begin(void) {
    queue = "";
    queued = 0;
    now = time(NULL);
}

/* Its value is its number. `time` is JSON. */
static void enqueue_at(const char *device, const char *time) {
    queue = scratch_printf("%s%s['plant/%s', '{\\'ts\\':%s,\\'value\\':%d}']", queue,
                           queued ? "," : "", device, time, queued);
    queued++;
}

static void enqueue(const char *device, double from_now) {
    enqueue_at(device, scratch_printf("%.2f", (double)now + from_now));
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

/* The jobs' clock is this offset, or with an @ starts at this date. */
static void set_clock(const char *setting) {
    CHECK_INT(rename(scratch_file("clock.new", setting), scratch_path("clock")), 0);
}

/* `options` has at most eight. */
static process *start_ingest(const char *clock, const char *out, const char *const *options) {
    const char *argv[16] = {BIN_DIR "/sleet-ingest", "--out", out, "--series",
                            scratch_printf("v=%s/plant/{device}", broker.url)};
    for (size_t i = 0; options[i]; i++) argv[5 + i] = options[i];
    if (!clock) return process_start(&(process_config){.argv = argv});
    set_clock(clock);
    return process_start(&(process_config){
        .argv = argv,
        .env = ARGS(scratch_printf("LD_PRELOAD=%s", FAKETIME_PRELOAD),
                    scratch_printf("FAKETIME_TIMESTAMP_FILE=%s", scratch_path("clock")),
                    "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
                    "FAKETIME_FORCE_MONOTONIC_FIX=0", "NO_FAKE_STAT=1", "TZ=UTC",
                    "ASAN_OPTIONS=verify_asan_link_order=0")});
}

static void stop(process *job) {
    process_signal(job, SIGINT);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
}

/* Checks that each reading in the queue gets a row. */
static const process *check_all_are_used(const char *clock, const char *const *options) {
    broker = broker_start_scripted(scratch_printf("{'queue': [%s]}", queue));
    process *job = start_ingest(clock, "-", options);
    WAIT_UNTIL(count_of(process_out(broker.server), "acknowledged") == queued ||
                   !process_running(job),
               PATIENCE);
    stop(job);
    CHECK_INT(count_of(process_out(job), "\n"), 1 + queued);
    for (int value = 0; value < queued; value++)
        CHECK_CONTAINS(process_out(job), scratch_printf("Z,%d\n", value));
    return job;
}

static const char *const no_options[] = {NULL};

/* Devices */

static void a_fast_clock_makes_no_other_device_late(void) {
    begin();
    enqueue("fast", 120);
    enqueue("ok", 0);
    check_all_are_used(NULL, ARGS("--lateness", "100s"));
    enqueue("very-fast", 400 * 86400);
    enqueue("ok", 1);
    check_all_are_used(NULL, no_options);
}

static void a_backlog_may_follow_the_current_value(void) {
    begin();
    enqueue("d", 0);
    enqueue("d", -600);
    enqueue("d", -300);
    enqueue("d", -60);
    check_all_are_used(NULL, no_options);
    check_all_are_used(NULL, ARGS("--clock", "device"));
}

static void a_glitched_time_makes_nothing_late(void) {
    begin();
    enqueue("d", 0);
    enqueue("d", 240);
    enqueue("d", 1);
    enqueue("d", 2);
    check_all_are_used(NULL, no_options);
    check_all_are_used(NULL, ARGS("--lateness", "100s", "--clock", "device"));
}

/* As AWS IoT Core delivers a session. */
static void a_backlog_may_be_mixed_with_live_messages(void) {
    begin();
    for (int i = 0; i < 50; i++) {
        enqueue("p1", i - 300);
        if (i % 10 == 0) enqueue("p1", i / 100.0);
    }
    check_all_are_used(NULL, no_options);
}

/* The time in the row that has this value, in seconds from the start of the test. */
static long second_of(const char *rows, int value) {
    const char *end = strstr(rows, scratch_printf("Z,%d\n", value));
    CHECK(end);
    const char *start = end;
    while (start[-1] != ',') start--;
    struct tm date = {0};
    CHECK(strptime(start, "%Y-%m-%dT%H:%M:%S", &date));
    return timegm(&date) - now;
}

static bool is_soon_after(long second, long expected) {
    return second >= expected - 1 && second < expected + 600;
}

static void a_time_in_1970_takes_its_arrival_unless_a_unit_is_stated(void) {
    begin();
    enqueue_at("d", "\\'1970-01-01T00:00:03\\'");
    enqueue_at("d", "4");
    const process *job = check_all_are_used(NULL, no_options);
    CHECK(is_soon_after(second_of(process_out(job), 0), 0));
    CHECK(is_soon_after(second_of(process_out(job), 1), 0));
    CHECK_CONTAINS(process_err(job), "restamped");

    job = check_all_are_used(NULL, ARGS("--time-unit", "s"));
    CHECK_CONTAINS(process_out(job), "d,1970-01-01T00:00:04Z,1\n");
}

static void publish_at(const char *device, long time) {
    broker_publish(&broker, scratch_printf("plant/%s", device),
                   scratch_printf("{\"ts\":%ld,\"value\":1}\n", time));
}

static void silence_does_not_cancel_a_stated_lateness(void) {
    begin();
    static sleet_time clock;
    clock = SLEET_SECONDS(now);
    broker = broker_prepare(NULL);
    broker_start(&broker);
    const sleet_topology topology = {
        .name = "silence",
        .components = SLEET_COMPONENTS(
            {.name = "in",
             SLEET_MQTT_SPOUT(.url = broker.url, .topic = "plant/{device}", .time = "ts",
                              .fields = SLEET_FIELDS("device", "ts", "value"),
                              .lateness = SLEET_MINUTES(15))},
            {.name = "join",
             .inputs = SLEET_INPUTS({.from = "in"}),
             SLEET_TIME_JOIN(.key = SLEET_FIELDS("device"))},
            {.name = "rows", .inputs = SLEET_INPUTS({.from = "join"}), .type = &rig_rows_operator}),
    };
    CHECK_OK(rig_try(&topology, &(sleet_options){.clock = &clock}));
    STEP_UNTIL(rig_logged("subscribed to"));
    publish_at("a", now);
    STEP_UNTIL(rig_count("join", "received") == 1);
    for (int second = 0; second < 60; second++, rig_step()) clock += SLEET_SECONDS(1);
    publish_at("b", now - 1);
    STEP_UNTIL(rig_count("join", "received") == 2);
    CHECK_INT(rig_count("join", "late"), 0);
    STEP_UNTIL((clock += SLEET_SECONDS(1), rig.row_count == 2));
}

/* The gateway */

static void a_gateway_that_boots_in_1970_judges_no_reading(void) {
    begin();
    for (int i = 0; i < 100; i++) enqueue("d", i - 100);
    check_all_are_used("@1970-01-01 00:01:00", no_options);
    check_all_are_used("@1970-01-01 00:01:00", ARGS("--max-future", "5m", "--lateness", "1s"));
}

static const char *rows_so_far(void) {
    return read_file(scratch_path("out.csv"), NULL);
}

static process *start_with_state(const char *clock, const char *option, const char *value) {
    process *job =
        start_ingest(clock, scratch_path("out.csv"),
                     ARGS("--state", scratch_path("state"), "--lateness", "0s", option, value));
    WAIT_UNTIL(strstr(process_err(job), "subscribed to") || !process_running(job), PATIENCE);
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return job;
}

static void a_gateway_behind_its_last_checkpoint_judges_no_reading(void) {
    begin();
    broker = broker_prepare(NULL);
    broker_start(&broker);
    stop(start_with_state("+0", "--max-future", "5m"));
    process *job = start_with_state("-3600", "--max-future", "5m");
    publish_at("d", now);
    publish_at("d", now + 1);
    WAIT_UNTIL(count_of(rows_so_far(), "Z,1\n"), PATIENCE);
    stop(job);
}

static void send_value(int value) {
    broker_publish(&broker, "plant/d", scratch_printf("%d\n", value));
}

static void await_row(int value) {
    WAIT_UNTIL(strstr(rows_so_far(), scratch_printf("Z,%d\n", value)), PATIENCE);
}

static void arrival_times_follow_a_clock_that_steps_back(void) {
    begin();
    broker = broker_prepare(NULL);
    broker_start(&broker);
    process *job = start_with_state("+0", "--arrival-time", NULL);
    send_value(0);
    await_row(0);
    set_clock("-3600");
    send_value(1);
    await_row(1);
    stop(job);
    job = start_with_state("-7200", "--arrival-time", NULL);
    send_value(2);
    await_row(2);
    stop(job);
    for (int hours = 0; hours < 3; hours++)
        CHECK(is_soon_after(second_of(rows_so_far(), hours), -3600L * hours));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_fast_clock_makes_no_other_device_late),
        TEST(a_backlog_may_follow_the_current_value),
        TEST(a_glitched_time_makes_nothing_late),
        TEST(a_backlog_may_be_mixed_with_live_messages),
        TEST(a_time_in_1970_takes_its_arrival_unless_a_unit_is_stated),
        TEST(silence_does_not_cancel_a_stated_lateness),
        TEST(a_gateway_that_boots_in_1970_judges_no_reading),
        TEST(a_gateway_behind_its_last_checkpoint_judges_no_reading),
        TEST(arrival_times_follow_a_clock_that_steps_back),
    };
    return RUN_SUITE("mqtt_clocks", cases, argc, argv);
}
