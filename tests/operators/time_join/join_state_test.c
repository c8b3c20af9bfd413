/* The size of the state, its limit, and checkpoints that do not fit. */
#include "rig.h"

#include <stdio.h>

static sleet_status queue(sleet_harness *rig, size_t input, int64_t device, sleet_time time) {
    char name[64];
    snprintf(name, sizeof name, "a device with a long name, number %lld", (long long)device);
    const sleet_values reading =
        SLEET_VALUES(sleet_text(name), sleet_timestamp(time), sleet_text(name));
    return sleet_harness_queue(rig, input, reading, &test_error);
}

static void test_ever_new_keys_leave_nothing_behind(void) {
    const sleet_time_join_config joins[] = {
        {BY_DEVICE},
        {BY_DEVICE, .tolerance = 3, .kind = SLEET_JOIN_INNER},
        {BY_DEVICE, .fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS, .max_gap = 50})},
        {BY_DEVICE, .fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS}), .key_clocks = true,
         .max_wait = SLEET_SECONDS(1), .forget_after = SLEET_SECONDS(2)},
    };
    for (size_t i = 0; i < COUNT(joins); i++) {
        sleet_harness *rig = rig_start(&(rig_config){.join = joins[i]});
        double early_bytes = 0;
        for (sleet_time time = 1; time <= 10000; time++) {
            CHECK_OK(queue(rig, A, 100000 + time, time));
            if (time % 100) continue;
            pass(rig, time);
            CHECK_OK(sleet_harness_advance(rig, SLEET_SECONDS(1), &test_error));
            if (time == 2000) early_bytes = sleet_harness_gauge(rig, "state_bytes");
        }
        CHECK(early_bytes > 0);
        CHECK(sleet_harness_gauge(rig, "state_bytes") <= 1.1 * early_bytes);
        finish(rig);
    }
}

static void test_stuck_clock_takes_no_more_room(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .state_bytes_max = 20000);
    for (int i = 0; i < 5000; i++) CHECK_OK(queue(rig, A, 1, 1));
    finish(rig);
    CHECK_COUNTER(rig, "overwritten", 4999);
}

/* As in files that are sorted by device. */
static void test_the_room_of_a_backlog_is_given_back(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = true, .state_bytes_max = 300000);
    for (int device = 0; device < 20; device++)
        for (size_t input = A; input <= B; input++) {
            for (sleet_time time = 0; time < 1000; time++)
                CHECK_OK(queue(rig, input, device, time));
            pass(rig, device);
        }
    finish(rig);
}

/* Work that grew with the square of the open rows would outlast the suite's time limit. */
static void test_one_key_holds_many_open_rows_in_any_order(void) {
    enum { ROWS = 60000 };
    const sleet_series values = {.values = SLEET_FIELDS("value")};
    sleet_time_join_config join = {.series = SLEET_SERIES(values, values),
                                   .tolerance = SLEET_FOREVER,
                                   .fills = SLEET_FILLS({.method = SLEET_FILL_LINEAR})};
    for (int key_clocks = 0; key_clocks < 2; key_clocks++) {
        join.key_clocks = key_clocks;
        join.lateness = key_clocks ? SLEET_FOREVER : 0;
        join.tolerance = key_clocks ? SLEET_FOREVER : 0;
        sleet_harness *rig = rig_start(&(rig_config){.join = join});
        put_int(rig, B, NULL, 0, 0);
        put_int(rig, B, NULL, ROWS - 1, 1);
        for (sleet_time i = 0; i < ROWS; i++) {
            const sleet_values reading =
                SLEET_VALUES(sleet_null(), sleet_timestamp(i * 7919 % ROWS), sleet_i64(i));
            CHECK_OK(sleet_harness_queue(rig, A, reading, &test_error));
        }
        finish(rig);
        CHECK_INT(sleet_harness_count(rig, NULL), ROWS);
        for (size_t i = 0; i < ROWS; i++)
            CHECK_INT(sleet_tuple_time(sleet_harness_tuple(rig, NULL, i)), i);
    }
}

static void test_state_limit_fails_the_job_and_names_the_option(void) {
    for (int key_clocks = 0; key_clocks < 2; key_clocks++) {
        sleet_harness *rig = JOIN(BY_DEVICE, .key_clocks = key_clocks, .state_bytes_max = 100000);
        sleet_status status = SLEET_OK;
        for (int i = 0; i < 2000 && status == SLEET_OK; i++) status = queue(rig, A, i, i);
        if (status == SLEET_OK) status = sleet_harness_finish(rig, &test_error);
        CHECK_STATUS(status, SLEET_ERR_LIMIT);
        CHECK_CONTAINS(test_error.message, "state_bytes_max (100000 bytes)");
    }
}

static void test_rows_flushed_while_idle_stay_closed_after_a_restore(void) {
    sleet_harness *rig = rig_start(
        &(rig_config){.join = {BY_DEVICE}, .idle_after = SLEET_SECONDS(1), .checkpoints = true});
    put_int(rig, A, "p", 10, 1);
    CHECK_OK(sleet_harness_advance(rig, SLEET_SECONDS(2), &test_error));
    CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
    CHECK_OK(sleet_harness_restart(rig, 4, &test_error));
    put_int(rig, B, "p", 10, 2);
    finish(rig);
    CHECK_INT(sleet_harness_count(rig, NULL), 2);
    CHECK_COUNTER(rig, "late_rows", 1);
}

/* Checkpoints that do not fit */

static sleet_status run_from_state(const sleet_operator *type, const sleet_time_join_config *join) {
    const sleet_harness_config config = {
        .bolt = {.type = type, .config = join},
        .inputs = SLEET_HARNESS_INPUTS(
            {.name = "a", .fields = SLEET_FIELDS("device", "ts", "value"), .time = "ts"}),
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_WARNING}};
    sleet_harness *rig;
    SLEET_TRY(sleet_harness_new(&config, &rig, &test_error));
    const sleet_status status = sleet_harness_checkpoint(rig, &test_error);
    sleet_harness_free(rig);
    return status;
}

static void test_checkpoint_of_other_settings_is_refused(void) {
    const struct {
        sleet_time_join_config join;
        const char *culprit;
    } changes[] = {
        {{.key = NULL}, "key"},
        {{BY_DEVICE, .ties = SLEET_TIES_ALL}, "ties"},
        {{BY_DEVICE, .series = SLEET_SERIES({.name = "other"})}, "value of a"},
    };
    const sleet_operator *type = &sleet_time_join_operator;
    CHECK_OK(run_from_state(type, &(sleet_time_join_config){BY_DEVICE}));
    for (size_t i = 0; i < COUNT(changes); i++) {
        CHECK_STATUS(run_from_state(type, &changes[i].join), SLEET_ERR_STATE);
        CHECK_CONTAINS(test_error.message, changes[i].culprit);
    }
    CHECK_OK(
        run_from_state(type, &(sleet_time_join_config){BY_DEVICE, .state_bytes_max = 1 << 20}));
}

static sleet_values forged_record;

static sleet_status save_forged(sleet_context *ctx) {
    return sleet_save(ctx, 0, forged_record);
}

static void test_record_that_does_not_fit_is_refused(void) {
    const sleet_value zero = sleet_i64(0), one = sleet_i64(1), text = sleet_text("p"),
                      null = sleet_null();
    const sleet_values records[] = {
        SLEET_VALUES(zero, zero),
        SLEET_VALUES(zero, zero, text),
        SLEET_VALUES(sleet_i64(9), zero, zero, text, one),
        SLEET_VALUES(one, zero, zero),
        SLEET_VALUES(one, one, zero, text, one),
        SLEET_VALUES(one, zero, zero, text, one, one),
        SLEET_VALUES(sleet_i64(2), zero, zero, text),
        SLEET_VALUES(sleet_i64(3), one, zero, text, one),
        SLEET_VALUES(sleet_i64(4), zero, zero, text, one, one),
        SLEET_VALUES(sleet_i64(4), null, zero, text, one, one, one, one),
        SLEET_VALUES(one, null, zero, text),
        SLEET_VALUES(one, null, zero, text, one),
        SLEET_VALUES(one, null, zero, text, text, one),
        SLEET_VALUES(one, null, zero, text, one, one),
        SLEET_VALUES(sleet_i64(2), null, zero, text, one, one),
        SLEET_VALUES(sleet_i64(5), zero, zero, text),
        SLEET_VALUES(sleet_i64(5), zero, zero, text, sleet_i64(-1)),
        SLEET_VALUES(sleet_i64(6), zero, zero, text, one),
        SLEET_VALUES(sleet_i64(7), zero, zero, text, sleet_bool(true), one),
    };
    sleet_operator forger = sleet_time_join_operator;
    forger.save = save_forged;
    const sleet_time_join_config join = {BY_DEVICE, .tolerance = 1};
    for (size_t i = 0; i < COUNT(records); i++) {
        forged_record = records[i];
        CHECK_OK(run_from_state(&forger, &join));
        CHECK_STATUS(run_from_state(&sleet_time_join_operator, &join), SLEET_ERR_STATE);
        CHECK_CONTAINS(test_error.message, "does not fit this join");
        remove_tree(scratch_path("state"));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_ever_new_keys_leave_nothing_behind),
        TEST(test_stuck_clock_takes_no_more_room),
        TEST(test_the_room_of_a_backlog_is_given_back),
        TEST(test_one_key_holds_many_open_rows_in_any_order),
        TEST(test_state_limit_fails_the_job_and_names_the_option),
        TEST(test_rows_flushed_while_idle_stay_closed_after_a_restore),
        TEST(test_checkpoint_of_other_settings_is_refused),
        TEST(test_record_that_does_not_fit_is_refused),
    };
    return RUN_SUITE("join_state", cases, argc, argv);
}
