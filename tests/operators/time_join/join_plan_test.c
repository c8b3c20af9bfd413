/* The fields of the rows, and the settings that are refused. */
#include "rig.h"

#define READING_FIELDS SLEET_FIELDS("device", "ts", "value")

static const sleet_harness_input first = {.name = "a", .fields = READING_FIELDS, .time = "ts"};
static const sleet_harness_input second = {.name = "b", .fields = READING_FIELDS, .time = "ts"};

static void check_refused_with(sleet_harness_input other, const sleet_time_join_config *join,
                               const char *message) {
    const sleet_harness_config config = {
        .bolt = {.type = &sleet_time_join_operator, .config = join},
        .inputs = SLEET_HARNESS_INPUTS(first, other)};
    sleet_harness *rig;
    CHECK(sleet_harness_new(&config, &rig, &test_error) != SLEET_OK);
    CHECK_CONTAINS(test_error.message, message);
}

#define CHECK_REFUSED(message, ...) \
    check_refused_with(second, &(const sleet_time_join_config){__VA_ARGS__}, message)

static void test_columns_are_named_after_their_series(void) {
    const sleet_harness_config config = {
        .bolt = {SLEET_TIME_JOIN(
            BY_DEVICE,
            .series = SLEET_SERIES({.name = "dust"}, {0}, {.values = SLEET_FIELDS("y", "x")}))},
        .inputs = SLEET_HARNESS_INPUTS(
            first, {.name = "air", .fields = SLEET_FIELDS("t", "at", "device", "rh"), .time = "at"},
            {.name = "gps", .fields = SLEET_FIELDS("device", "ts", "x", "y", "z"), .time = "ts"})};
    sleet_harness *rig;
    CHECK_OK(sleet_harness_new(&config, &rig, &test_error));
    put_int(rig, A, "p", 1, 1);
    finish(rig);
    char names[256];
    sleet_fields_format(sleet_tuple_fields(sleet_harness_tuple(rig, NULL, 0)), names, sizeof names);
    sleet_harness_free(rig);
    CHECK_TEXT(names, "\"device\", \"ts\", \"dust\", \"air.t\", \"air.rh\", \"gps.y\", \"gps.x\"");
}

static void test_wrong_settings_are_refused(void) {
    CHECK_REFUSED("kind is 7; use SLEET_JOIN_OUTER", .kind = 7);
    CHECK_REFUSED("tolerance must not be negative", .tolerance = -5);
    CHECK_REFUSED("max_wait must not be negative", .key_clocks = true, .max_wait = -5);
    CHECK_REFUSED("need key_clocks", .lateness = 5);
    CHECK_REFUSED("key: ", .key = SLEET_FIELDS("device", "device"));
    CHECK_REFUSED("1 series for 2 inputs", .series = SLEET_SERIES({.name = "x"}));
    CHECK_REFUSED("each series needs a name of its own", BY_DEVICE,
                  .series = SLEET_SERIES({.name = "b"}, {0}));
}

static void test_unknown_fields_are_refused_with_the_choices(void) {
    CHECK_REFUSED("input \"a\": no field \"devce\"; the fields are \"device\", \"ts\", \"value\"",
                  .key = SLEET_FIELDS("devce"));
    CHECK_REFUSED("input \"b\": no field \"v\"",
                  .series = SLEET_SERIES({0}, {.values = SLEET_FIELDS("v")}));
    CHECK_REFUSED("input \"a\": among its key, time and values", .key = SLEET_FIELDS("ts"));
    CHECK_REFUSED("input \"a\": it has no value", .key = SLEET_FIELDS("device", "value"));
}

static void test_wrong_fills_are_refused(void) {
    CHECK_REFUSED("no column \"value\" to fill; the columns are \"a\", \"b\"", BY_DEVICE,
                  .fills = SLEET_FILLS({.column = "value"}));
    CHECK_REFUSED("two fills name the column \"a\"", BY_DEVICE,
                  .fills = SLEET_FILLS({.column = "a"}, {.column = "a"}));
    CHECK_REFUSED("two fills name no column", .fills = SLEET_FILLS({0}, {0}));
    CHECK_REFUSED("method is 9", .fills = SLEET_FILLS({.method = 9}));
    CHECK_REFUSED("needs a constant", .fills = SLEET_FILLS({.method = SLEET_FILL_CONSTANT}));
    CHECK_REFUSED("no other method takes one", .fills = SLEET_FILLS({.constant = sleet_i64(0)}));
    CHECK_REFUSED("max_gap must not be negative", .fills = SLEET_FILLS({.max_gap = -5}));
}

static void test_inputs_need_times_that_run_one_way(void) {
    sleet_harness_input other = second;
    other.descending = true;
    check_refused_with(other, &(sleet_time_join_config){0},
                       "input \"b\": its time runs the other way");
    other = (sleet_harness_input){.name = "b", .fields = second.fields};
    check_refused_with(other, &(sleet_time_join_config){0}, "input \"b\": it has no time field");
}

static void test_config_is_copied_whole(void) {
    char key[] = "device", name[] = "x", value[] = "value", constant[] = "none";
    sleet_harness *rig = rig_start(&(rig_config){
        .join = {.key = SLEET_FIELDS(key),
                 .series = SLEET_SERIES({.name = name, .values = SLEET_FIELDS(value)}, {0}),
                 .fills = SLEET_FILLS({.column = name,
                                       .method = SLEET_FILL_CONSTANT,
                                       .constant = sleet_text(constant)})},
        .checkpoints = true});
    key[0] = name[0] = value[0] = constant[0] = '?';
    CHECK_OK(sleet_harness_checkpoint(rig, &test_error));
    CHECK_OK(sleet_harness_restart(rig, 0, &test_error));
    put_int(rig, B, "p", 1, 1);
    finish(rig);
    CHECK_ROWS(rig, "p,1,none,1\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_columns_are_named_after_their_series),
        TEST(test_wrong_settings_are_refused),
        TEST(test_unknown_fields_are_refused_with_the_choices),
        TEST(test_wrong_fills_are_refused),
        TEST(test_inputs_need_times_that_run_one_way),
        TEST(test_config_is_copied_whole),
    };
    return RUN_SUITE("join_plan", cases, argc, argv);
}
