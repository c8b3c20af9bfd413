/* Alignment: rows, tolerance, kinds, overwriting, lateness and idleness. */
#include "rig.h"

static void test_row_closes_when_every_watermark_has_passed_it(void) {
    sleet_harness *rig = JOIN(BY_DEVICE);
    put_int(rig, A, "p", 20, 2);
    put_int(rig, A, "p", 10, 1);
    put_int(rig, B, "q", 15, 7);
    CHECK_OK(sleet_harness_watermark(rig, A, 100, &test_error));
    CHECK_OK(sleet_harness_watermark(rig, B, 10, &test_error));
    CHECK_ROWS(rig, "");
    put_int(rig, B, "p", 10, 5);
    pass(rig, 16);
    CHECK_ROWS(rig, "p,10,1,5\nq,15,null,7\n");
    CHECK_INT(sleet_harness_output_watermark(rig), 16);
    finish(rig);
    CHECK_ROWS(rig, "p,20,2,null\n");
    CHECK_COUNTER(rig, "used", 4);
}

static void test_without_a_key_all_is_one_series(void) {
    sleet_harness *rig = JOIN(.series = SLEET_SERIES({.values = SLEET_FIELDS("value")}, {0}));
    put_int(rig, A, "p", 1, 1);
    put_int(rig, B, "q", 1, 2);
    finish(rig);
    CHECK_ROWS(rig, "1,1,q,2\n");
}

static void put_keyed(sleet_harness *rig, size_t input, sleet_value site, sleet_value device,
                      sleet_time time) {
    const sleet_values reading = SLEET_VALUES(sleet_i64(0), device, sleet_timestamp(time), site);
    CHECK_OK(sleet_harness_push(rig, input, reading, &test_error));
}

static void test_keys_keep_their_boundaries_and_compare_by_value(void) {
    sleet_harness *rig = rig_start(
        &(rig_config){.join = {.key = SLEET_FIELDS("site", "device"), .kind = SLEET_JOIN_INNER},
                      .fields = SLEET_FIELDS("value", "device", "ts", "site")});
    put_keyed(rig, A, sleet_text("p1"), sleet_text("temp"), 1);
    put_keyed(rig, B, sleet_text("p"), sleet_text("1temp"), 1);
    put_keyed(rig, A, sleet_null(), sleet_i64(7), 2);
    put_keyed(rig, B, sleet_null(), sleet_f64(7), 2);
    put_keyed(rig, A, sleet_null(), sleet_i64(7), 3);
    put_keyed(rig, B, sleet_null(), sleet_text("7"), 3);
    finish(rig);
    CHECK_ROWS(rig, "null,7,2,0,0\n");
}

static void test_the_extreme_times_make_rows(void) {
    for (sleet_duration tolerance = 0; tolerance <= 5; tolerance += 5) {
        sleet_harness *rig = JOIN(BY_DEVICE, .tolerance = tolerance);
        put_int(rig, A, "p", INT64_MAX, 3);
        put_int(rig, B, "p", INT64_MAX, 4);
        put_int(rig, A, "p", INT64_MIN, 1);
        put_int(rig, B, "p", INT64_MIN, 2);
        pass(rig, INT64_MAX);
        CHECK_ROWS(rig, "p,-9223372036854775808,1,2\n");
        finish(rig);
        CHECK_ROWS(rig, "p,9223372036854775807,3,4\n");
    }
}

static void test_tolerance_pairs_readings_across_any_boundary(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .tolerance = 5);
    put_int(rig, A, "p", 1499, 1);
    put_int(rig, A, "p", 2999, 2);
    put_int(rig, B, "p", 1501, 3);
    put_int(rig, B, "p", 3001, 4);
    finish(rig);
    CHECK_ROWS(rig, "p,1499,1,3\np,2999,2,4\n");
}

static void test_tolerance_takes_the_earliest_and_includes_its_end(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .tolerance = 5);
    put_int(rig, A, "p", 10, 1);
    put_int(rig, A, "p", 20, 2);
    put_int(rig, B, "p", 15, 4);
    put_int(rig, B, "p", 16, 5);
    pass(rig, 19);
    CHECK_ROWS(rig, "");
    CHECK_INT(sleet_harness_output_watermark(rig), 10);
    pass(rig, 20);
    CHECK_ROWS(rig, "p,10,1,4\n");
    finish(rig);
    CHECK_ROWS(rig, "p,16,2,5\n");
}

static void test_an_exact_partner_is_never_passed_over(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .tolerance = 3, .kind = SLEET_JOIN_LEFT);
    put_int(rig, A, "p", 5, -1);
    for (int second = 0; second < 10; second++) put_int(rig, B, "p", second, second);
    finish(rig);
    CHECK_ROWS(rig, "p,5,-1,5\n");
}

static void test_as_of_gives_each_row_the_latest_within_max_gap(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .kind = SLEET_JOIN_ASOF, .max_gap = 10);
    const sleet_time first[] = {1, 5, 6, 15, 16}, second[] = {2, 3, 5, 30};
    for (size_t i = 0; i < COUNT(first); i++) put_int(rig, A, "p", first[i], first[i]);
    for (size_t i = 0; i < COUNT(second); i++) put_int(rig, B, "p", second[i], 10 * second[i]);
    finish(rig);
    CHECK_ROWS(rig, "p,1,1,null\np,5,5,50\np,6,6,50\np,15,15,50\np,16,16,null\n");
    CHECK_COUNTER(rig, "used", 6);
    CHECK_COUNTER(rig, "unmatched", 3);
}

static void test_all_ties_pair_up_in_their_order(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .ties = SLEET_TIES_ALL);
    for (int i = 0; i < 3; i++) put_int(rig, A, "p", 1, i);
    for (int i = 0; i < 2; i++) put_int(rig, B, "p", 1, 10 + i);
    finish(rig);
    CHECK_ROWS(rig, "p,1,0,10\np,1,1,11\np,1,2,null\n");
}

static void test_a_late_reading_that_is_kept_has_a_row_of_its_own_without_fill(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .late = SLEET_LATE_KEEP,
                              .fills = SLEET_FILLS({.method = SLEET_FILL_PREVIOUS}));
    put_int(rig, A, "p", 1, 1);
    put_int(rig, B, "p", 1, 2);
    put_int(rig, A, "p", 2, 3);
    pass(rig, 10);
    put_int(rig, B, "p", 2, 4);
    put_int(rig, A, "p", 10, 5);
    finish(rig);
    CHECK_ROWS(rig, "p,1,1,2\np,2,3,2\np,2,null,4\np,10,5,2\n");
    CHECK_INT(sleet_harness_tuple(rig, NULL, 2)->late_by, 8);
    CHECK_COUNTER(rig, "used", 5);
    CHECK_COUNTER(rig, "late_rows", 1);
}

/* The series of Apache IoTDB's tests of its inner and left time joins. */
static sleet_harness *join_iotdb_series(sleet_join_kind kind, bool descending) {
    const sleet_time left[] = {4, 6, 9, 13, 17, 22, 25},
                     right[] = {1, 2, 3, 4, 5, 10, 13, 16, 26, 27};
    sleet_harness *rig =
        rig_start(&(rig_config){.join = {BY_DEVICE, .kind = kind}, .descending = descending});
    for (size_t i = 0; i < COUNT(left); i++) put_int(rig, A, "p", left[i], left[i]);
    for (size_t i = 0; i < COUNT(right); i++) put_int(rig, B, "p", right[i], 10 * right[i]);
    finish(rig);
    return rig;
}

static void test_inner_keeps_rows_with_every_input(void) {
    sleet_harness *rig = join_iotdb_series(SLEET_JOIN_INNER, false);
    CHECK_ROWS(rig, "p,4,4,40\np,13,13,130\n");
    CHECK_COUNTER(rig, "unmatched", 13);
    CHECK_TEXT(reject_field(rig, "unmatched", 0, "source"), "b");
    CHECK_TEXT(reject_field(rig, "unmatched", 0, "text"),
               "{\"device\":\"p\",\"ts\":\"1970-01-01T00:00:00.000000001Z\",\"value\":10}");
    CHECK_ROWS(join_iotdb_series(SLEET_JOIN_INNER, true), "p,13,13,130\np,4,4,40\n");
}

static void test_left_keeps_rows_with_the_first_input(void) {
    sleet_harness *rig = join_iotdb_series(SLEET_JOIN_LEFT, false);
    CHECK_ROWS(rig, "p,4,4,40\np,6,6,null\np,9,9,null\np,13,13,130\n"
                    "p,17,17,null\np,22,22,null\np,25,25,null\n");
    CHECK_COUNTER(rig, "unmatched", 8);
    CHECK_ROWS(join_iotdb_series(SLEET_JOIN_LEFT, true),
               "p,25,25,null\np,22,22,null\np,17,17,null\n"
               "p,13,13,130\np,9,9,null\np,6,6,null\np,4,4,40\n");
}

static void test_readings_of_null_still_match(void) {
    for (sleet_join_kind kind = SLEET_JOIN_OUTER; kind <= SLEET_JOIN_LEFT; kind++) {
        sleet_harness *rig = JOIN(BY_DEVICE, .kind = kind);
        put(rig, A, "p", 1, sleet_null());
        put(rig, B, "p", 1, sleet_null());
        finish(rig);
        CHECK_ROWS(rig, "p,1,null,null\n");
        CHECK_COUNTER(rig, "used", 2);
    }
}

static void test_descending_rows_open_at_the_newest_reading(void) {
    sleet_harness *rig =
        rig_start(&(rig_config){.join = {BY_DEVICE, .tolerance = 5}, .descending = true});
    put_int(rig, A, "p", 100, 1);
    put_int(rig, B, "p", 95, 2);
    put_int(rig, B, "p", 80, 3);
    pass(rig, sleet_time_mirror(90, true));
    CHECK_ROWS(rig, "p,100,1,2\n");
    put_int(rig, A, "p", 96, 4);
    finish(rig);
    CHECK_ROWS(rig, "p,80,null,3\n");
    CHECK_COUNTER(rig, "late", 1);
}

static void test_later_reading_wins_but_a_null_does_not(void) {
    sleet_harness *rig = JOIN(BY_DEVICE);
    put(rig, A, "p", 1, sleet_null());
    put_int(rig, A, "p", 1, 7);
    put_int(rig, A, "p", 1, 8);
    put(rig, A, "p", 1, sleet_null());
    finish(rig);
    CHECK_ROWS(rig, "p,1,8,null\n");
    CHECK_COUNTER(rig, "overwritten", 3);
    CHECK_CONTAINS(reject_field(rig, "overwritten", 1, "text"), "\"value\":7}");
}

static void put_pair(sleet_harness *rig, sleet_value x, sleet_value y) {
    CHECK_OK(sleet_harness_push(rig, A, SLEET_VALUES(sleet_timestamp(1), x, y), &test_error));
}

static void test_reading_is_used_while_it_supplies_a_cell(void) {
    sleet_harness *rig =
        rig_start(&(rig_config){.inputs = 1, .fields = SLEET_FIELDS("ts", "x", "y")});
    put_pair(rig, sleet_i64(1), sleet_i64(2));
    put_pair(rig, sleet_i64(3), sleet_null());
    CHECK_COUNTER(rig, "overwritten", 0);
    put_pair(rig, sleet_null(), sleet_i64(4));
    CHECK_CONTAINS(reject_field(rig, "overwritten", 0, "text"), "\"x\":1,\"y\":2}");
    finish(rig);
    CHECK_ROWS(rig, "1,3,4\n");
    CHECK_COUNTER(rig, "used", 2);
}

static void test_late_reading_says_how_late(void) {
    sleet_harness *rig = JOIN(BY_DEVICE);
    CHECK_OK(sleet_harness_watermark(rig, A, SLEET_SECONDS(100), &test_error));
    put_int(rig, A, "p", SLEET_SECONDS(10), 1);
    put_int(rig, A, "p", SLEET_MILLIS(98500), 2);
    put_int(rig, A, "p", SLEET_SECONDS(100), 3);
    finish(rig);
    CHECK_ROWS(rig, "p,100000000000,3,null\n");
    CHECK_TEXT(reject_field(rig, "late", 0, "detail"), "90s behind its source's watermark");
    CHECK_TEXT(reject_field(rig, "late", 1, "detail"), "1500ms behind its source's watermark");
    CHECK(sleet_harness_gauge(rig, "late_by_seconds") == 90);
    CHECK_COUNTER(rig, "late_rows", 0);
}

static void test_ended_input_stops_holding_rows(void) {
    sleet_harness *rig = JOIN(BY_DEVICE);
    put_int(rig, A, "p", 1, 1);
    CHECK_OK(sleet_harness_watermark(rig, A, 2, &test_error));
    CHECK_ROWS(rig, "");
    CHECK_OK(sleet_harness_end(rig, B, &test_error));
    CHECK_ROWS(rig, "p,1,1,null\n");
}

static void test_idle_input_stops_holding_rows(void) {
    sleet_harness *rig =
        rig_start(&(rig_config){.join = {BY_DEVICE}, .idle_after = SLEET_SECONDS(10)});
    CHECK_OK(sleet_harness_advance(rig, SLEET_SECONDS(6), &test_error));
    put_int(rig, A, "p", 1, 1);
    put_int(rig, A, "p", 9, 2);
    CHECK_OK(sleet_harness_watermark(rig, A, 5, &test_error));
    CHECK_ROWS(rig, "");
    CHECK_OK(sleet_harness_advance(rig, SLEET_SECONDS(6), &test_error));
    CHECK_ROWS(rig, "p,1,1,null\n");
    put_int(rig, B, "p", 1, 3);
    put_int(rig, B, "p", 9, 4);
    finish(rig);
    CHECK_ROWS(rig, "p,1,null,3\np,9,2,4\n");
    CHECK_COUNTER(rig, "late_rows", 1);
}

static void test_open_rows_are_flushed_when_all_inputs_are_idle(void) {
    const sleet_time_join_config joins[] = {
        {BY_DEVICE}, {BY_DEVICE, .tolerance = 3}, {BY_DEVICE, .key_clocks = true}};
    for (size_t i = 0; i < COUNT(joins); i++) {
        sleet_harness *rig =
            rig_start(&(rig_config){.join = joins[i], .idle_after = SLEET_SECONDS(1)});
        put_int(rig, A, "p", 10, 1);
        CHECK_OK(sleet_harness_advance(rig, SLEET_SECONDS(2), &test_error));
        CHECK_ROWS(rig, "p,10,1,null\n");
        put_int(rig, B, "p", 10, 2);
        put_int(rig, B, "p", 11, 3);
        CHECK_ROWS(rig, "p,10,null,2\n");
        finish(rig);
        CHECK_ROWS(rig, "p,11,null,3\n");
        CHECK_COUNTER(rig, "late", 0);
        CHECK_COUNTER(rig, "late_rows", 1);
        CHECK(sleet_harness_gauge(rig, "late_by_seconds") == 0);
    }
}

static void test_text_of_any_length_is_kept(void) {
    sleet_harness *rig = JOIN(BY_DEVICE);
    const int lengths[] = {0, 8, 9, 16, 17, 32, 33, 100000};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        const char *text = scratch_printf("%*s", lengths[i], "");
        put(rig, A, text, (sleet_time)i, sleet_text(text));
        put(rig, B, text, (sleet_time)i, sleet_bool(true));
        pass(rig, (sleet_time)i + 1);
        CHECK_ROWS(rig, scratch_printf("%s,%zu,%s,true\n", text, i, text));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_row_closes_when_every_watermark_has_passed_it),
        TEST(test_without_a_key_all_is_one_series),
        TEST(test_keys_keep_their_boundaries_and_compare_by_value),
        TEST(test_the_extreme_times_make_rows),
        TEST(test_tolerance_pairs_readings_across_any_boundary),
        TEST(test_tolerance_takes_the_earliest_and_includes_its_end),
        TEST(test_an_exact_partner_is_never_passed_over),
        TEST(test_as_of_gives_each_row_the_latest_within_max_gap),
        TEST(test_all_ties_pair_up_in_their_order),
        TEST(test_a_late_reading_that_is_kept_has_a_row_of_its_own_without_fill),
        TEST(test_inner_keeps_rows_with_every_input),
        TEST(test_left_keeps_rows_with_the_first_input),
        TEST(test_readings_of_null_still_match),
        TEST(test_descending_rows_open_at_the_newest_reading),
        TEST(test_later_reading_wins_but_a_null_does_not),
        TEST(test_reading_is_used_while_it_supplies_a_cell),
        TEST(test_late_reading_says_how_late),
        TEST(test_ended_input_stops_holding_rows),
        TEST(test_idle_input_stops_holding_rows),
        TEST(test_open_rows_are_flushed_when_all_inputs_are_idle),
        TEST(test_text_of_any_length_is_kept),
    };
    return RUN_SUITE("time_join", cases, argc, argv);
}
