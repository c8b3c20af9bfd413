/* SLEET_MAP, SLEET_FILTER and SLEET_UNION, and the fields that `declare` resolves. */
#include "support/bolt.h"

#include <sleet/sleet.h>

static const sleet_harness_input readings = {.fields = SLEET_FIELDS("device", "ts", "value"),
                                             .time = "ts"};

#define CONFIG(...) \
    (&(sleet_harness_config){ \
        .bolt = {__VA_ARGS__}, .inputs = {&readings, 1}, .time_unit = SLEET_UNIT_S})
#define READING(device, second, value) \
    sleet_text(device), sleet_timestamp(SLEET_SECONDS(second)), value
#define VALUE SLEET_FIELDS("value")

static sleet_status to_celsius(sleet_row *row) {
    double fahrenheit;
    SLEET_TRY(sleet_get_f64(&row->in[0], &fahrenheit));
    if (fahrenheit < -460) return sleet_row_set_aside(row, "%g is too cold", fahrenheit);
    row->out[0] = sleet_f64((fahrenheit - 32) * 5 / 9);
    return SLEET_OK;
}

static sleet_status is_above(sleet_row *row) {
    int8_t value;
    SLEET_TRY(sleet_get_i8(&row->in[0], &value));
    row->keep = value > *(const int *)row->config;
    return SLEET_OK;
}

static void a_map_adds_a_field_and_passes_the_others(void) {
    sleet_harness *h = bolt_start(
        CONFIG(SLEET_MAP(.reads = VALUE, .writes = SLEET_FIELDS("celsius"), .apply = to_celsius)));
    WATERMARK(h, 0, SLEET_SECONDS(10));
    QUEUE(h, 0, READING("a", 11, sleet_i64(212)));
    PUSH(h, 0, READING("b", 7, sleet_f64(32)));
    CHECK_TAKE(h, "a,11,212,100\nb,7,32,0\n");
    CHECK_TEXT(sleet_tuple_fields(sleet_harness_tuple(h, NULL, 0))->names[3], "celsius");
    CHECK_INT(sleet_harness_tuple(h, NULL, 0)->late_by, 0);
    CHECK_INT(sleet_harness_tuple(h, NULL, 1)->late_by, SLEET_SECONDS(3));
}

static void a_bad_row_is_set_aside_alone_and_as_it_came(void) {
    sleet_harness *h =
        bolt_start(CONFIG(SLEET_MAP(.reads = VALUE, .writes = VALUE, .apply = to_celsius)));
    QUEUE(h, 0, READING("a", 1, sleet_i64(50)));
    QUEUE(h, 0, READING("b", 2, sleet_i64(-999)));
    QUEUE(h, 0, READING("c", 3, sleet_text("ERR")));
    PUSH(h, 0, READING("d", 4, sleet_i64(68)));
    CHECK_TAKE(h, "a,1,10\nd,4,20\n");
    const char *failed = sleet_harness_take(h, "failed");
    CHECK_CONTAINS(failed, "failed,bolt,in0,null,-999 is too cold,");
    CHECK_CONTAINS(failed, "\\\"value\\\":-999}");
    CHECK_CONTAINS(failed, "wrong type: \\\"value\\\" is string,");
    CHECK_INT(sleet_harness_counter(h, "failed"), 2);
    CHECK_INT(sleet_harness_counter(h, "filtered"), 0);
}

static void a_filter_counts_what_it_drops(void) {
    sleet_harness *h =
        bolt_start(CONFIG(SLEET_FILTER(.reads = VALUE, .apply = is_above, .config = &(int){30})));
    for (int value = 29; value <= 32; value++) QUEUE(h, 0, READING("a", value, sleet_i64(value)));
    PUSH(h, 0, READING("a", 40, sleet_i64(1000)));
    CHECK_TAKE(h, "a,31,31\na,32,32\n");
    CHECK_INT(sleet_harness_counter(h, "filtered"), 2);
    CHECK_INT(sleet_harness_counter(h, "failed"), 1);
}

/* Writes a long new text, then a part of an input, and leaves the last field as it was. */
static sleet_status label(sleet_row *row) {
    sleet_str device;
    SLEET_TRY(sleet_get_string(&row->in[0], &device));
    SLEET_TRY(sleet_row_printf(row, 0, "%0900d", 7));
    SLEET_TRY(sleet_row_printf(row, 0, "%.*s at %d", (int)row->out[0].size, row->out[0].data,
                               (int)(row->time / SLEET_SECONDS(1))));
    row->out[1] = sleet_string(device.data + 5, device.size - 5);
    return SLEET_OK;
}

static void text_is_made_anew_or_taken_from_the_input(void) {
    sleet_harness *h = bolt_start(
        CONFIG(SLEET_MAP(.reads = SLEET_FIELDS("device"),
                         .writes = SLEET_FIELDS("label", "device", "value"), .apply = label)));
    for (int i = 0; i < 300; i++)
        QUEUE(h, 0, READING(scratch_printf("pump-%d", i), i, sleet_text(scratch_printf("v%d", i))));
    FINISH(h);
    const char *out = sleet_harness_take(h, NULL);
    for (int i = 0; i < 300; i++) {
        const char *line = scratch_printf("%d,%d,v%d,%0900d at %d\n", i, i, i, 7, i);
        CHECK(strncmp(out, line, strlen(line)) == 0);
        out += strlen(line);
    }
    CHECK_TEXT(out, "");
}

static sleet_status give_status(sleet_row *row) {
    const sleet_status status = *(const sleet_status *)row->config;
    return status == SLEET_AGAIN ? status : sleet_error_set(row->err, status, "no table");
}

static sleet_status emit_and_ignore(sleet_row *row) {
    sleet_row_emit(row, SLEET_VALUES(sleet_i64(1)));
    return SLEET_OK;
}

static const char *failure_of(const sleet_harness_config *config) {
    const sleet_values values = SLEET_VALUES(READING("a", 1, sleet_i64(1)));
    CHECK(sleet_harness_push(bolt_start(config), 0, values, &test_error) >= SLEET_ERR_INVALID);
    return test_error.message;
}

static void other_errors_fail_the_job(void) {
    CHECK_CONTAINS(failure_of(CONFIG(SLEET_FILTER(.apply = give_status,
                                                  .config = &(sleet_status){SLEET_ERR_IO}))),
                   "bolt \"bolt\": no table");
    CHECK_CONTAINS(failure_of(CONFIG(
                       SLEET_FILTER(.apply = give_status, .config = &(sleet_status){SLEET_AGAIN}))),
                   "to drop a tuple, set `keep` to false");
    CHECK_CONTAINS(failure_of(CONFIG(SLEET_FILTER(.apply = emit_and_ignore))),
                   "sleet_row_emit needs SLEET_KEYED");
}

static void mistakes_are_caught_in_the_plan(void) {
    CHECK_TEXT(bolt_refusal(CONFIG(.name = "hot",
                                   SLEET_FILTER(.reads = SLEET_FIELDS("valu"), .apply = is_above))),
               "bolt \"hot\": `reads`: input \"in0\" has no field \"valu\"; the fields are "
               "\"device\", \"ts\", \"value\"");
    CHECK_CONTAINS(bolt_refusal(CONFIG(SLEET_MAP(.writes = VALUE))), "a function in `apply`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(SLEET_MAP(.apply = label))), "a map needs `writes`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(SLEET_FILTER(.writes = VALUE, .apply = label))),
                   "a filter has no `writes`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(SLEET_MAP(.writes = SLEET_FIELDS("ts"), .apply = label))),
                   "`writes` cannot replace \"ts\"");
    CHECK_CONTAINS(
        bolt_refusal(CONFIG(SLEET_MAP(.writes = SLEET_FIELDS("a", "a"), .apply = label))),
        "`writes`: ");
    CHECK_CONTAINS(bolt_refusal(CONFIG(SLEET_UNION(), SLEET_FROM("*"))),
                   "a side stream such as \"rejects\"");
}

static void a_union_passes_alike_inputs_on(void) {
    sleet_harness *h = bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_UNION()},
        .inputs = SLEET_HARNESS_INPUTS({.fields = VALUE}, {.fields = VALUE})});
    PUSH(h, 1, sleet_i64(1));
    PUSH(h, 0, sleet_i64(2));
    CHECK_TAKE(h, "1\n2\n");
    CHECK_CONTAINS(
        bolt_refusal(&(sleet_harness_config){
            .bolt = {SLEET_UNION()}, .inputs = SLEET_HARNESS_INPUTS({.fields = VALUE}, readings)}),
        "its inputs must have the same fields");
}

/* A full operator that reads by the places in its own list */

static sleet_status declare_reads(sleet_context *ctx) {
    return sleet_declare_reads(ctx, SLEET_FIELDS("value", "device"));
}

static sleet_status emit_what_is_read(sleet_context *ctx, const sleet_tuple *in) {
    if (sleet_read(ctx, in, 2)) return SLEET_ERR_INVALID;
    return sleet_emit(ctx, SLEET_VALUES(*sleet_read(ctx, in, 0), *sleet_read(ctx, in, 1)));
}

static void declared_fields_are_found_in_each_input(void) {
    static const sleet_operator reader = {.declare = declare_reads, .process = emit_what_is_read};
    sleet_harness *h = bolt_start(&(sleet_harness_config){
        .bolt = {.type = &reader, .fields = SLEET_FIELDS("x", "y")},
        .inputs = SLEET_HARNESS_INPUTS(readings, {.fields = SLEET_FIELDS("value", "device")})});
    PUSH(h, 0, READING("a", 1, sleet_i64(5)));
    PUSH(h, 1, sleet_i64(6), sleet_text("b"));
    CHECK_TAKE(h, "5,a\n6,b\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_map_adds_a_field_and_passes_the_others),
        TEST(a_bad_row_is_set_aside_alone_and_as_it_came),
        TEST(a_filter_counts_what_it_drops),
        TEST(text_is_made_anew_or_taken_from_the_input),
        TEST(other_errors_fail_the_job),
        TEST(mistakes_are_caught_in_the_plan),
        TEST(a_union_passes_alike_inputs_on),
        TEST(declared_fields_are_found_in_each_input),
    };
    return RUN_SUITE("map", cases, argc, argv);
}
