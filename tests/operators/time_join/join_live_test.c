/* A join of live inputs that state no lateness, with all its defaults. Times are in seconds from
 * the start of the test. */
#include "rig.h"

#include <sleet/text.h>

static const sleet_time start = SLEET_SECONDS(1704067200); /* the harness's clock */

static sleet_harness *live_join(sleet_time_join_config join, bool checkpoints) {
    join.key = SLEET_FIELDS("device");
    return rig_start(&(rig_config){.join = join, .live = true, .checkpoints = checkpoints});
}

static void send(sleet_harness *rig, size_t input, const char *device, int second, int value) {
    put_int(rig, input, device, start + SLEET_SECONDS(second), value);
}

static void send_both(sleet_harness *rig, const char *device, int second) {
    send(rig, A, device, second, second);
    send(rig, B, device, second, -second);
}

static void wait_ms(sleet_harness *rig, int milliseconds) {
    for (; milliseconds > 0; milliseconds -= 250)
        CHECK_OK(sleet_harness_advance(rig, SLEET_MILLIS(250), &test_error));
}

/* All rows so far, as "device second a b". */
static const char *rows(const sleet_harness *rig) {
    const char *text = "";
    for (size_t i = 0; i < sleet_harness_count(rig, NULL); i++) {
        const sleet_tuple *row = sleet_harness_tuple(rig, NULL, i);
        char a[SLEET_NUMBER_TEXT_MAX] = "", b[SLEET_NUMBER_TEXT_MAX] = "";
        text =
            scratch_printf("%s%.*s %d %s %s; ", text, (int)row->values[0].size, row->values[0].data,
                           (int)((sleet_tuple_time(row) - start) / SLEET_SECONDS(1)),
                           sleet_number_format(&row->values[2], a) ? a : "-",
                           sleet_number_format(&row->values[3], b) ? b : "-");
    }
    return text;
}

static void test_a_row_waits_five_seconds_for_its_partner(void) {
    sleet_harness *rig = live_join((sleet_time_join_config){0}, false);
    send(rig, A, "p", 0, 1);
    send(rig, A, "q", 0, 2);
    wait_ms(rig, 3500);
    send(rig, B, "p", 0, 3);
    CHECK_TEXT(rows(rig), "");
    wait_ms(rig, 1500);
    CHECK_TEXT(rows(rig), "p 0 1 3; q 0 2 -; ");
    send(rig, B, "q", 0, 4);
    wait_ms(rig, 2500);
    CHECK_TEXT(rows(rig), "p 0 1 3; q 0 2 -; q 0 - 4; ");
    finish(rig);
    CHECK_COUNTER(rig, "used", 4);
    CHECK_COUNTER(rig, "late_rows", 1);
}

static void test_a_fast_clock_makes_no_other_device_late(void) {
    sleet_harness *rig = live_join((sleet_time_join_config){0}, false);
    send_both(rig, "fast", 120);
    send_both(rig, "ok", 0);
    send_both(rig, "slow", -120);
    wait_ms(rig, 5000);
    CHECK_TEXT(rows(rig), "fast 120 120 -120; ok 0 0 0; slow -120 -120 120; ");
    CHECK_COUNTER(rig, "late_rows", 0);
}

static void test_a_backlog_is_joined_with_the_partners_that_come_with_it(void) {
    for (int restores = 0; restores < 2; restores++) {
        sleet_harness *rig = live_join((sleet_time_join_config){0}, restores);
        send_both(rig, "p", 0);
        wait_ms(rig, 5000);
        for (int second = -600; second < 0; second += 300) send(rig, A, "p", second, 1);
        send(rig, A, "p", 5, 5);
        if (restores) {
            CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
            CHECK_OK(sleet_harness_restart(rig, 3, &test_error));
        }
        wait_ms(rig, 500);
        for (int second = -600; second < 0; second += 300) send(rig, B, "p", second, 2);
        wait_ms(rig, 3000);
        send(rig, B, "p", 5, 6);
        wait_ms(rig, 2000);
        CHECK_TEXT(rows(rig), "p 0 0 0; p -600 1 2; p -300 1 2; p 5 5 6; ");
        finish(rig);
    }
}

static void test_one_glitched_time_spoils_neither_the_next_rows_nor_their_fill(void) {
    sleet_harness *rig = live_join(
        (sleet_time_join_config){.fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS})}, true);
    send_both(rig, "p", -1);
    send_both(rig, "p", 240);
    wait_ms(rig, 6000);
    CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
    CHECK_OK(sleet_harness_restart(rig, 2, &test_error));
    send(rig, A, "p", 6, 6);
    wait_ms(rig, 2000);
    send(rig, A, "p", 8, 8);
    wait_ms(rig, 2000);
    send(rig, B, "p", 8, -8);
    wait_ms(rig, 4000);
    CHECK_TEXT(rows(rig), "p -1 -1 1; p 240 240 -240; p 6 6 1; p 8 8 -8; ");
    CHECK_COUNTER(rig, "late_rows", 0);
}

static void test_a_late_partner_of_a_fast_device_is_not_filled(void) {
    sleet_harness *rig = live_join(
        (sleet_time_join_config){.fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS})}, false);
    send_both(rig, "p", 118);
    send_both(rig, "p", 119);
    send(rig, A, "p", 120, 7);
    send(rig, A, "p", 121, 8);
    wait_ms(rig, 5000);
    send(rig, B, "p", 120, 1);
    send(rig, B, "p", 121, 2);
    finish(rig);
    CHECK_TEXT(rows(rig), "p 118 118 -118; p 119 119 -119; p 120 7 -119; p 121 8 -119; "
                          "p 120 - 1; p 121 - 2; ");
}

static void test_glitches_now_and_then_spoil_nothing_whatever_the_clock(void) {
    const int year = 365 * 86400;
    for (int ahead = 0; ahead <= 120; ahead += 120) {
        sleet_harness *rig = live_join(
            (sleet_time_join_config){.fills = SLEET_FILLS({.method = SLEET_FILL_LINEAR})}, true);
        for (int round = 0; round < 3; round++) {
            const int second = ahead + 10 * round;
            send(rig, B, "p", second, 10);
            send(rig, A, "p", second + 1, 1);
            send(rig, B, "p", second + 2, 30);
            send(rig, B, "p", second + 3, 30);
            send(rig, A, "p", second + 4, 1);
            send(rig, B, "p", second + 5, 50);
            wait_ms(rig, 5000);
            CHECK_CONTAINS(rows(rig), scratch_printf("p %d 1 40", second + 4));
            if (round) CHECK_CONTAINS(rows(rig), scratch_printf("p %d 1 20", second + 1));
            send(rig, B, "p", (round + 1) * year, -1);
            wait_ms(rig, 5000);
            CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
            CHECK_OK(sleet_harness_restart(rig, 0, &test_error));
        }
        finish(rig);
        CHECK_COUNTER(rig, "late_rows", 0);
        remove_tree(scratch_path("state"));
    }
}

static void test_the_first_value_of_a_fast_device_fills_its_rows(void) {
    sleet_harness *rig = live_join(
        (sleet_time_join_config){.fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS})}, false);
    send(rig, B, "p", 120, 7);
    send(rig, A, "p", 121, 1);
    wait_ms(rig, 5000);
    CHECK_TEXT(rows(rig), "p 120 - 7; p 121 1 7; ");
}

static void test_a_late_value_serves_the_rows_to_come(void) {
    const sleet_time_join_config joins[] = {
        {.fills = SLEET_FILLS({.column = "b", .method = SLEET_FILL_PREVIOUS})},
        {.kind = SLEET_JOIN_ASOF}};
    for (size_t i = 0; i < COUNT(joins); i++) {
        sleet_harness *rig = live_join(joins[i], false);
        send(rig, B, "p", -9, 1);
        send(rig, A, "p", 0, 0);
        wait_ms(rig, 5000);
        send(rig, B, "p", -3, 2);
        wait_ms(rig, 5000);
        send(rig, B, "p", -20, 3);
        send(rig, A, "p", 10, 0);
        wait_ms(rig, 5000);
        CHECK_CONTAINS(rows(rig), "p 10 0 2; ");
        finish(rig);
    }
}

static void test_a_backlog_is_joined_as_of_too(void) {
    sleet_harness *rig = live_join((sleet_time_join_config){.kind = SLEET_JOIN_ASOF}, false);
    send(rig, B, "p", -10, 3);
    send(rig, A, "p", 0, 0);
    wait_ms(rig, 5000);
    send(rig, B, "p", -610, 1);
    send(rig, B, "p", -310, 2);
    for (int second = -900; second < 0; second += 299) send(rig, A, "p", second, 0);
    wait_ms(rig, 3000);
    send(rig, A, "p", 8, 0);
    finish(rig);
    CHECK_TEXT(rows(rig), "p 0 0 3; p -900 0 -; p -601 0 1; p -302 0 2; p -3 0 3; p 8 0 3; ");
    CHECK_COUNTER(rig, "unmatched", 0);
}

static void test_a_key_that_is_forgotten_gives_up_its_latest_reading(void) {
    sleet_harness *rig = live_join(
        (sleet_time_join_config){.kind = SLEET_JOIN_ASOF, .forget_after = SLEET_SECONDS(8)}, false);
    send(rig, B, "p", 0, 1);
    wait_ms(rig, 9000);
    CHECK_INT(sleet_harness_count(rig, "unmatched"), 1);
    send(rig, A, "p", 9, 2);
    finish(rig);
    CHECK_TEXT(rows(rig), "p 9 2 -; ");
}

static void test_late_readings_stay_unfilled_in_a_run_without_max_wait(void) {
    sleet_time_join_config join = {BY_DEVICE, .fills = SLEET_FILLS({.method = SLEET_FILL_CONSTANT,
                                                                    .constant = sleet_i64(-1)})};
    sleet_harness *rig = rig_open(&(rig_config){.join = join, .live = true, .checkpoints = true});
    send(rig, A, "p", 0, 1);
    wait_ms(rig, 5000);
    send(rig, B, "p", 0, 2);
    CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
    sleet_harness_free(rig);

    join.max_wait = SLEET_FOREVER;
    rig = live_join(join, true);
    finish(rig);
    CHECK_TEXT(rows(rig), "p 0 - 2; ");
    CHECK_COUNTER(rig, "late_rows", 1);
}

static void test_a_flush_behind_a_fast_clock_makes_no_other_device_late(void) {
    sleet_harness *rig = rig_start(&(rig_config){.join = {BY_DEVICE},
                                                 .live = true,
                                                 .lateness = SLEET_SECONDS(1),
                                                 .idle_after = SLEET_SECONDS(2)});
    send_both(rig, "fast", 3600);
    wait_ms(rig, 3000);
    CHECK_TEXT(rows(rig), "fast 3600 3600 -3600; ");
    send_both(rig, "ok", 3);
    finish(rig);
    CHECK_TEXT(rows(rig), "fast 3600 3600 -3600; ok 3 3 -3; ");
}

/* As when two pipes or topics replay a day, and one is read faster than the other. */
static void test_rows_wait_for_an_input_that_is_catching_up(void) {
    enum { MINUTES = 120 };
    sleet_harness *rig = live_join((sleet_time_join_config){0}, false);
    for (int minute = 0; minute < MINUTES; minute++) send(rig, A, "p", 60 * minute - 86400, 1);
    for (int minute = 0; minute < MINUTES; minute++) {
        send(rig, B, "p", 60 * minute - 86400, 2);
        wait_ms(rig, 250);
    }
    finish(rig);
    CHECK_INT(sleet_harness_count(rig, NULL), MINUTES);
}

static void test_late_readings_can_still_be_rejected(void) {
    sleet_harness *rig = live_join((sleet_time_join_config){.late = SLEET_LATE_REJECT}, false);
    send_both(rig, "p", 0);
    send(rig, A, "p", -6, 1);
    send(rig, A, "p", -5, 2);
    finish(rig);
    CHECK_TEXT(rows(rig), "p -5 2 -; p 0 0 0; ");
    CHECK_COUNTER(rig, "late", 1);
}

static void test_silent_devices_are_forgotten(void) {
    sleet_harness *rig = live_join((sleet_time_join_config){0}, false);
    send_both(rig, "p", 0);
    wait_ms(rig, 5000);
    CHECK(sleet_harness_gauge(rig, "state_bytes") > 0);
    CHECK_OK(sleet_harness_advance(rig, SLEET_MINUTES(61), &test_error));
    finish(rig);
    CHECK(sleet_harness_gauge(rig, "state_bytes") == 0);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_row_waits_five_seconds_for_its_partner),
        TEST(test_a_fast_clock_makes_no_other_device_late),
        TEST(test_a_backlog_is_joined_with_the_partners_that_come_with_it),
        TEST(test_one_glitched_time_spoils_neither_the_next_rows_nor_their_fill),
        TEST(test_a_late_partner_of_a_fast_device_is_not_filled),
        TEST(test_glitches_now_and_then_spoil_nothing_whatever_the_clock),
        TEST(test_the_first_value_of_a_fast_device_fills_its_rows),
        TEST(test_a_late_value_serves_the_rows_to_come),
        TEST(test_a_backlog_is_joined_as_of_too),
        TEST(test_a_key_that_is_forgotten_gives_up_its_latest_reading),
        TEST(test_late_readings_stay_unfilled_in_a_run_without_max_wait),
        TEST(test_a_flush_behind_a_fast_clock_makes_no_other_device_late),
        TEST(test_rows_wait_for_an_input_that_is_catching_up),
        TEST(test_late_readings_can_still_be_rejected),
        TEST(test_silent_devices_are_forgotten),
    };
    return RUN_SUITE("join_live", cases, argc, argv);
}
