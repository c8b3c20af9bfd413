/* Dedup on live inputs that state no lateness. Times are in seconds from the start of the test. */
#include "support/bolt.h"

#include <sleet/dedup.h>

static const sleet_fields *const reading = SLEET_FIELDS("device", "ts", "value");
static const sleet_fields *const device = SLEET_FIELDS("device");

static sleet_harness *start(sleet_dedup_config config, size_t input_count) {
    const sleet_harness_input live = {.fields = reading, .time = "ts", .live = true};
    const sleet_input inputs[] = {{.from = "in0", .fields = device},
                                  {.from = "in1", .fields = device}};
    return bolt_start(&(sleet_harness_config){
        .bolt = {.type = &sleet_dedup_operator, .config = &config, .inputs = {inputs, input_count}},
        .inputs = {(sleet_harness_input[]){live, live}, input_count},
        .options = {.state = scratch_path(scratch_printf("state%zu", input_count))}});
}

static void send(sleet_harness *h, const char *name, int64_t second) {
    QUEUE(h, 0, sleet_text(name), sleet_timestamp(SLEET_SECONDS(1704067200 + second)),
          sleet_i64(1));
}

static void a_backlog_far_behind_the_clock_is_checked(void) {
    sleet_harness *h = start((sleet_dedup_config){0}, 1);
    for (int round = 0; round < 3; round++) {
        send(h, "p", 0);
        for (int minute = -600; minute < 0; minute++) send(h, "p", INT64_C(60) * minute);
        bolt_let_pass(h, 9);
        if (round) bolt_restore(h, 3);
    }
    FINISH(h);
    CHECK_INT(sleet_harness_counter(h, "emitted"), 601);
    CHECK_INT(sleet_harness_counter(h, "unchecked"), 0);
}

static void wrong_clocks_cost_no_device_its_keys(void) {
    sleet_harness *h = start((sleet_dedup_config){0}, 1);
    for (int round = 0; round < 2; round++) {
        send(h, "slow", -3600);
        send(h, "glitched", 0);
        send(h, "glitched", 86400);
        for (int second = 0; second < 30; second++) {
            send(h, "glitched", 1 + second);
            bolt_let_pass(h, 1);
        }
    }
    FINISH(h);
    CHECK_INT(sleet_harness_counter(h, "emitted"), 33);
}

static void an_alarm_keeps_its_window_after_its_clock_steps_back(void) {
    sleet_harness *h = start((sleet_dedup_config){.key = SLEET_FIELDS("device", "value")}, 1);
    send(h, "p", 0);
    for (int second = 0; second < 120; second++) {
        send(h, "p", second - 3600);
        bolt_let_pass(h, 1);
    }
    CHECK_INT(sleet_harness_count(h, NULL), 2);
}

/* A second input, which never sends, must not hold the keys. */
static void memory_levels_off_and_silent_devices_are_forgotten(void) {
    for (size_t inputs = 1; inputs <= 2; inputs++) {
        sleet_harness *h = start((sleet_dedup_config){0}, inputs);
        double early_bytes = 0;
        for (int second = 0; second <= 1200; second++) {
            send(h, "p", second);
            if (second == 100)
                for (int old = -1000; old < 0; old++) send(h, "p", old);
            bolt_let_pass(h, 1);
            if (second == 300) early_bytes = sleet_harness_gauge(h, "state_bytes");
        }
        CHECK(early_bytes > 0 && sleet_harness_gauge(h, "state_bytes") <= 1.1 * early_bytes);
        ADVANCE(h, SLEET_MINUTES(63));
        FINISH(h);
        CHECK(sleet_harness_gauge(h, "state_bytes") == 0);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_backlog_far_behind_the_clock_is_checked),
        TEST(wrong_clocks_cost_no_device_its_keys),
        TEST(an_alarm_keeps_its_window_after_its_clock_steps_back),
        TEST(memory_levels_off_and_silent_devices_are_forgotten),
    };
    return RUN_SUITE("dedup live", cases, argc, argv);
}
