/* The line protocol's writer, through the file sink. */
#include "support/bolt.h"

#include <math.h>
#include <sleet/file_sink.h>

#define SINK(field_names, time_field, ...) \
    (&(sleet_harness_config){ \
        .bolt = {.name = "m", \
                 SLEET_FILE_SINK(.path = scratch_path("out"), .format = SLEET_WRITE_INFLUX, \
                                 __VA_ARGS__)}, \
        .inputs = SLEET_HARNESS_INPUTS({.fields = (field_names), .time = (time_field)}), \
    })

static const sleet_fields *const fields = SLEET_FIELDS("k", "ts", "v");
static const sleet_fields *const tags = SLEET_FIELDS("k");

static const char *lines_of(sleet_harness *sink) {
    FINISH(sink);
    return read_file(scratch_path("out"), NULL);
}

static const char *line_of(sleet_value tag, sleet_value field) {
    sleet_harness *sink = bolt_start(SINK(fields, "ts", .tags = tags));
    PUSH(sink, 0, tag, sleet_timestamp(-5), field);
    return lines_of(sink);
}
#define CHECK_BOTH(value, expected) CHECK_TEXT(line_of(value, value), expected)

static void each_type_has_its_spelling(void) {
    CHECK_BOTH(sleet_bool(true), "m,k=true v=true -5\n");
    CHECK_BOTH(sleet_f64(-0.25), "m,k=-0.25 v=-0.25 -5\n");
    CHECK_BOTH(sleet_i64(-9007199254740992), "m,k=-9007199254740992 v=-9007199254740992 -5\n");
    CHECK_BOTH(sleet_i64(-9007199254740993), "m,k=-9007199254740993 v=-9007199254740993i -5\n");
    CHECK_BOTH(sleet_u64(7), "m,k=7 v=7 -5\n");
    CHECK_BOTH(sleet_u64(UINT64_MAX), "m,k=18446744073709551615 v=18446744073709551615u -5\n");
    CHECK_BOTH(sleet_timestamp(SLEET_SECONDS(1)), "m,k=1970-01-01T00:00:01Z v=1000000000i -5\n");
    CHECK_BOTH(sleet_binary("\n\xff", 2), "m,k=0aff v=\"0aff\" -5\n");
    CHECK_BOTH(sleet_text("12"), "m,k=12 v=\"12\" -5\n");
}

static void what_has_no_spelling_is_left_out(void) {
    CHECK_BOTH(sleet_text(""), "m v=\"\" -5\n");
    CHECK_TEXT(line_of(sleet_null(), sleet_i64(1)), "m v=1 -5\n");
    CHECK_TEXT(line_of(sleet_text("p1"), sleet_null()), "");
    CHECK_TEXT(line_of(sleet_text("p1"), sleet_f64(NAN)), "");
    CHECK_TEXT(line_of(sleet_text("p1"), sleet_f64(INFINITY)), "");
}

static void text_never_leaves_its_place(void) {
    CHECK_BOTH(sleet_text("a b,c=\"d\""), "m,k=a\\ b\\,c\\=\"d\" v=\"a b,c=\\\"d\\\"\" -5\n");
    CHECK_BOTH(sleet_text("a\nb"), "m,k=a%0Ab v=\"a%0Ab\" -5\n");
    CHECK_BOTH(sleet_text("a%0Ab 5%"), "m,k=a%250Ab\\ 5% v=\"a%250Ab 5%\" -5\n");
    CHECK_BOTH(sleet_text("a\\b\\,\\"), "m,k=a\\b%5C\\,%5C v=\"a\\\\b\\\\,\\\\\" -5\n");
}

static void tags_are_sorted_and_names_are_escaped(void) {
    sleet_harness *sink = bolt_start(SINK(SLEET_FIELDS("z z", "rain\"", "ts", "a", "b\n"), "ts",
                                          .tags = SLEET_FIELDS("z z", "a"), .measurement = "x,y"));
    PUSH(sink, 0, sleet_i64(1), sleet_i64(2), sleet_timestamp(3), sleet_i64(4), sleet_i64(5));
    CHECK_TEXT(lines_of(sink), "x\\,y,a=4,z\\ z=1 rain\\\"=2,b%0A=5 3\n");
}

static void a_stream_that_makes_no_points_is_refused(void) {
    CHECK_CONTAINS(bolt_refusal(SINK(fields, NULL, .tags = tags)), "has no event time");
    CHECK_CONTAINS(bolt_refusal(SINK(fields, "ts", .tags = NULL)), "has no key");
    CHECK_CONTAINS(bolt_refusal(SINK(fields, "ts", .tags = SLEET_FIELDS("x"))), "no field \"x\"");
    CHECK_CONTAINS(bolt_refusal(SINK(fields, "ts", .tags = SLEET_FIELDS("ts"))), "cannot be a tag");
    CHECK_CONTAINS(bolt_refusal(SINK(fields, "ts", .tags = SLEET_FIELDS("k", "v"))),
                   "needs a field");
    CHECK_CONTAINS(bolt_refusal(SINK(SLEET_FIELDS("k", "ts", "time"), "ts", .tags = tags)),
                   "named \"time\"");
    CHECK_CONTAINS(bolt_refusal(SINK(fields, "ts", .tags = tags, .measurement = "#1")),
                   "begins with #");
    CHECK_CONTAINS(bolt_refusal(SINK(fields, "ts", .tags = tags, .time_unit = SLEET_UNIT_MS)),
                   "nanoseconds");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_type_has_its_spelling),
        TEST(what_has_no_spelling_is_left_out),
        TEST(text_never_leaves_its_place),
        TEST(tags_are_sorted_and_names_are_escaped),
        TEST(a_stream_that_makes_no_points_is_refused),
    };
    return RUN_SUITE("points", cases, argc, argv);
}
