#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

#define FILL(...) .fills = SLEET_FILLS({__VA_ARGS__})

static sleet_value cell_from(const char *word) {
    if (*word == '-') return sleet_null();
    if (*word == 'T' || *word == 'F') return sleet_bool(*word == 'T');
    return *word == 't' ? sleet_text(word) : sleet_i64(strtol(word, NULL, 10));
}

/* Runs one line of the fill table in Apache IoTDB's tests, in which no series has the time 7. Both
 * lists are in ascending time. */
static void check_table_line(sleet_fill_method method, bool descending, const char *input,
                             const char *expected) {
    const sleet_time times[] = {1, 2, 3, 4, 5, 6, 8, 9};
    sleet_harness *rig = rig_start(&(rig_config){
        .join = {BY_DEVICE, FILL(.column = "a", .method = method)}, .descending = descending});
    char word[8];
    int length;
    for (size_t i = 0; i < COUNT(times); i++, input += length) {
        CHECK_INT(sscanf(input, "%7s%n", word, &length), 1);
        if (*word != '-') put(rig, A, "d1", times[i], cell_from(word));
        put_int(rig, B, "d1", times[i], 0);
    }
    finish(rig);

    CHECK_INT(sleet_harness_count(rig, NULL), COUNT(times));
    for (size_t i = 0; i < COUNT(times); i++, expected += length) {
        const sleet_tuple *row =
            sleet_harness_tuple(rig, NULL, descending ? COUNT(times) - 1 - i : i);
        CHECK_INT(sscanf(expected, "%7s%n", word, &length), 1);
        const sleet_value cell = cell_from(word);
        CHECK_INT(sleet_tuple_time(row), times[i]);
        CHECK(sleet_value_equal(sleet_tuple_named(row, "a"), &cell));
    }
}

static const char s1[] = "- 2 3 - 5 - 8 9", s2[] = "1 2 - 4 5 6 8 -";
static const char s5[] = "- T F - F - T T", s6[] = "t1 t2 - t4 t5 t6 t8 -";

static void test_previous_fill_table(void) {
    check_table_line(SLEET_FILL_PREVIOUS, false, s1, "- 2 3 3 5 5 8 9");
    check_table_line(SLEET_FILL_PREVIOUS, false, s2, "1 2 2 4 5 6 8 8");
    check_table_line(SLEET_FILL_PREVIOUS, false, s5, "- T F F F F T T");
    check_table_line(SLEET_FILL_PREVIOUS, false, s6, "t1 t2 t2 t4 t5 t6 t8 t8");
}

static void test_previous_follows_the_output_order(void) {
    check_table_line(SLEET_FILL_PREVIOUS, true, s1, "2 2 3 5 5 8 8 9");
    check_table_line(SLEET_FILL_PREVIOUS, true, s2, "1 2 4 4 5 6 8 -");
    check_table_line(SLEET_FILL_PREVIOUS, true, s5, "T T F F F T T T");
    check_table_line(SLEET_FILL_PREVIOUS, true, s6, "t1 t2 t4 t4 t5 t6 t8 -");
}

static void test_linear_fill_table(void) {
    for (int descending = 0; descending < 2; descending++) {
        check_table_line(SLEET_FILL_LINEAR, descending, s1, "- 2 3 4 5 6 8 9");
        check_table_line(SLEET_FILL_LINEAR, descending, s2, "1 2 3 4 5 6 8 -");
        check_table_line(SLEET_FILL_LINEAR, descending, s5, s5);
        check_table_line(SLEET_FILL_LINEAR, descending, s6, s6);
    }
}

static void test_previous_fill_ends_at_max_gap_and_never_crosses_keys(void) {
    sleet_harness *rig =
        JOIN(BY_DEVICE, .series = SLEET_SERIES({.name = "flow"}, {.name = "valve"}),
             FILL(.column = "valve", .method = SLEET_FILL_PREVIOUS, .max_gap = 60));
    put(rig, B, "p", 10, sleet_text("open"));
    put_int(rig, A, "p", 5, 1);
    put_int(rig, A, "other", 20, 9);
    put_int(rig, A, "p", 70, 2);
    put_int(rig, A, "p", 71, 3);
    finish(rig);
    CHECK_ROWS(rig, "p,5,1,null\np,10,null,open\nother,20,9,null\np,70,2,open\np,71,3,null\n");
}

static void test_linear_fill_holds_rows_and_the_watermark(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, FILL(.column = "a", .method = SLEET_FILL_LINEAR));
    put_int(rig, A, "p", 0, 20);
    put_int(rig, B, "p", 10, 0);
    put_int(rig, B, "q", 20, 0);
    pass(rig, 30);
    CHECK_ROWS(rig, "p,0,20,null\nq,20,null,0\n");
    CHECK_INT(sleet_harness_output_watermark(rig), 10);
    put_int(rig, A, "p", 40, 21);
    pass(rig, 50);
    CHECK_ROWS(rig, "p,10,20.25,0\np,40,21,null\n");
    CHECK_INT(sleet_harness_output_watermark(rig), 50);
}

static void test_linear_fill_gives_up_past_max_gap(void) {
    sleet_harness *rig =
        JOIN(BY_DEVICE, FILL(.column = "a", .method = SLEET_FILL_LINEAR, .max_gap = 10));
    put_int(rig, A, "p", 0, 0);
    put_int(rig, B, "p", 5, 0);
    put_int(rig, A, "p", 10, 2);
    put_int(rig, B, "p", 15, 0);
    pass(rig, 20);
    CHECK_ROWS(rig, "p,0,0,null\np,5,1,0\np,10,2,null\n");
    pass(rig, 21);
    CHECK_ROWS(rig, "p,15,null,0\n");
}

static void test_linear_fill_spans_the_widest_times_and_values(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, FILL(.column = "a", .method = SLEET_FILL_LINEAR));
    put(rig, A, "p", INT64_MIN, sleet_f64(-1e308));
    put_int(rig, B, "p", 0, 0);
    put(rig, A, "p", INT64_MAX, sleet_f64(1e308));
    finish(rig);
    const sleet_value *middle = sleet_tuple_named(sleet_harness_tuple(rig, NULL, 1), "a");
    CHECK(middle->type == SLEET_F64 && middle->f64 == 0);
}

static void test_each_column_has_its_own_fill_and_mark(void) {
    sleet_harness *rig = rig_start(&(rig_config){
        .inputs = 3,
        .join = {BY_DEVICE, .mark_filled = true,
                 .fills =
                     SLEET_FILLS({.method = SLEET_FILL_CONSTANT, .constant = sleet_text("n/a")},
                                 {.column = "b", .method = SLEET_FILL_NONE},
                                 {.column = "c", .method = SLEET_FILL_PREVIOUS})}});
    put_int(rig, B, "p", 1, 1);
    put_int(rig, C, "p", 2, 2);
    put_int(rig, A, "p", 3, 3);
    finish(rig);
    CHECK_ROWS(rig,
               "p,1,n/a,1,null,true,false\np,2,n/a,null,2,true,false\np,3,3,null,2,false,true\n");
    CHECK(sleet_fields_equal(sleet_tuple_fields(sleet_harness_tuple(rig, NULL, 0)),
                             SLEET_FIELDS("device", "ts", "a", "b", "c", "a.filled", "c.filled")));
}

static void test_constant_with_max_gap_follows_a_real_value(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, FILL(.column = "a", .method = SLEET_FILL_CONSTANT,
                                              .constant = sleet_i64(0), .max_gap = 2));
    put_int(rig, A, "p", 2, 5);
    for (sleet_time time = 1; time <= 5; time++) put_int(rig, B, "p", time, 1);
    finish(rig);
    CHECK_ROWS(rig, "p,1,null,1\np,2,5,1\np,3,0,1\np,4,0,1\np,5,null,1\n");
}

static void test_fill_neither_makes_a_match_nor_draws_on_dropped_rows(void) {
    sleet_harness *rig =
        JOIN(BY_DEVICE, .kind = SLEET_JOIN_LEFT, FILL(.method = SLEET_FILL_PREVIOUS));
    put_int(rig, A, "p", 1, 1);
    put_int(rig, B, "p", 1, 10);
    put_int(rig, B, "p", 2, 20);
    put_int(rig, A, "p", 3, 3);
    finish(rig);
    CHECK_ROWS(rig, "p,1,1,10\np,3,3,10\n");
    CHECK_COUNTER(rig, "unmatched", 1);
}

static void test_linear_fill_between_two_ties_is_the_first(void) {
    sleet_harness *rig = JOIN(BY_DEVICE, .ties = SLEET_TIES_ALL, FILL(.method = SLEET_FILL_LINEAR));
    put_int(rig, A, "p", 1, 2);
    put(rig, A, "p", 1, sleet_null());
    put_int(rig, A, "p", 1, 4);
    finish(rig);
    CHECK(sleet_harness_tuple(rig, NULL, 1)->values[2].f64 == 2);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_linear_fill_between_two_ties_is_the_first),
        TEST(test_previous_fill_table),
        TEST(test_previous_follows_the_output_order),
        TEST(test_linear_fill_table),
        TEST(test_previous_fill_ends_at_max_gap_and_never_crosses_keys),
        TEST(test_linear_fill_holds_rows_and_the_watermark),
        TEST(test_linear_fill_gives_up_past_max_gap),
        TEST(test_linear_fill_spans_the_widest_times_and_values),
        TEST(test_each_column_has_its_own_fill_and_mark),
        TEST(test_constant_with_max_gap_follows_a_real_value),
        TEST(test_fill_neither_makes_a_match_nor_draws_on_dropped_rows),
    };
    return RUN_SUITE("join_fill", cases, argc, argv);
}
