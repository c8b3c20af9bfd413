/* Long inputs, in which a field names the quantity. */
#include "rig.h"
#include "support/bolt.h"

static const sleet_fields *const long_fields = SLEET_FIELDS("device", "ts", "metric", "value");
static const sleet_fields *const plain_fields = SLEET_FIELDS("device", "ts", "value");

static sleet_harness_input long_input(const char *name, const sleet_fields *metrics) {
    return (sleet_harness_input){
        .name = name, .fields = long_fields, .time = "ts", .metric = "metric", .metrics = metrics};
}

static sleet_harness_config job_of(const sleet_time_join_config *join,
                                   sleet_harness_inputs inputs) {
    return (sleet_harness_config){.bolt = {.type = &sleet_time_join_operator, .config = join},
                                  .inputs = inputs,
                                  .options = {.log_level = SLEET_LOG_ERROR},
                                  .time_unit = SLEET_UNIT_NS};
}

static sleet_harness *start(sleet_time_join_config join, sleet_harness_inputs inputs) {
    const sleet_harness_config job = job_of(&join, inputs);
    return bolt_start(&job);
}
#define INPUTS(...) ((sleet_harness_inputs)SLEET_HARNESS_INPUTS(__VA_ARGS__))

static void send(sleet_harness *h, size_t input, const char *device, sleet_time time,
                 const char *metric, int64_t value) {
    QUEUE(h, input, sleet_text(device), sleet_timestamp(time), sleet_text(metric),
          sleet_i64(value));
}

static const char *header_of(const sleet_harness *h) {
    static char text[512];
    return sleet_fields_format(sleet_tuple_fields(sleet_harness_tuple(h, NULL, 0)), text,
                               sizeof text);
}

static void each_metric_is_a_column_sorted_by_name(void) {
    sleet_harness *h = start((sleet_time_join_config){BY_DEVICE},
                             INPUTS(long_input("in", SLEET_FIELDS("temp", "hum"))));
    send(h, 0, "b", 1, "temp", 21);
    send(h, 0, "b", 1, "hum", 55);
    send(h, 0, "b", 2, "temp", 20);
    send(h, 0, "b", 2, "temp", 22);
    send(h, 0, "c", 2, "wind", 3);
    finish(h);
    CHECK_ROWS(h, "b,1,55,21\nb,2,null,22\n");
    CHECK_TEXT(header_of(h), "\"device\", \"ts\", \"hum\", \"temp\"");
    CHECK_CONTAINS(reject_field(h, "overwritten", 0, "text"), "\"metric\":\"temp\",\"value\":20");
    CHECK_CONTAINS(reject_field(h, "unmatched", 0, "text"), "wind");
}

static void only_names_that_collide_get_their_series(void) {
    const sleet_harness_input plain = {.name = "hum", .fields = plain_fields, .time = "ts"};
    sleet_harness *h = start((sleet_time_join_config){BY_DEVICE},
                             INPUTS(long_input("in", SLEET_FIELDS("temp", "hum", "co2", "ts")),
                                    plain, long_input("out", SLEET_FIELDS("wind", "temp"))));
    send(h, 0, "b", 1, "temp", 21);
    put_int(h, 1, "b", 1, 55);
    send(h, 2, "b", 1, "temp", 4);
    send(h, 2, "b", 1, "co2", 400);
    finish(h);
    CHECK_ROWS(h, "b,1,null,null,21,null,55,4,null\n");
    CHECK_TEXT(header_of(h), "\"device\", \"ts\", \"co2\", \"in.hum\", \"in.temp\", \"in.ts\", "
                             "\"hum\", \"out.temp\", \"wind\"");
    CHECK_COUNTER(h, "unmatched", 1);
}

static void several_values_of_a_metric_have_their_fields_names(void) {
    sleet_harness_input input = long_input("in", SLEET_FIELDS("b", "a"));
    input.fields = SLEET_FIELDS("device", "ts", "metric", "value", "unit");
    sleet_harness *h = start((sleet_time_join_config){BY_DEVICE}, INPUTS(input));
    PUSH(h, 0, sleet_text("p"), sleet_timestamp(1), sleet_text("b"), sleet_i64(5), sleet_text("V"));
    finish(h);
    CHECK_ROWS(h, "p,1,null,null,5,V\n");
    CHECK_CONTAINS(header_of(h), "\"a.value\", \"a.unit\", \"b.value\", \"b.unit\"");
}

static void left_and_as_of_joins_follow_the_first_metric_that_is_listed(void) {
    const sleet_join_kind kinds[] = {SLEET_JOIN_LEFT, SLEET_JOIN_ASOF};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        sleet_harness *h = start((sleet_time_join_config){BY_DEVICE, .kind = kinds[i]},
                                 INPUTS(long_input("in", SLEET_FIELDS("temp", "hum"))));
        send(h, 0, "b", 1, "hum", 55);
        send(h, 0, "b", 2, "temp", 21);
        finish(h);
        CHECK_ROWS(h, kinds[i] == SLEET_JOIN_LEFT ? "b,2,null,21\n" : "b,2,55,21\n");
    }
}

static void metrics_that_are_not_listed_must_be_in_the_key(void) {
    const sleet_harness_input input = long_input("in", NULL);
    const sleet_time_join_config by_device = {BY_DEVICE};
    const sleet_harness_config job = job_of(&by_device, INPUTS(input));
    CHECK_CONTAINS(bolt_refusal(&job), "list the names in `metrics`");

    sleet_harness *h =
        start((sleet_time_join_config){.key = SLEET_FIELDS("device", "metric")}, INPUTS(input));
    send(h, 0, "b", 1, "temp", 21);
    send(h, 0, "b", 2, "hum", 55);
    finish(h);
    CHECK_ROWS(h, "b,temp,1,21\nb,hum,2,55\n");
}

/* Many metrics: "a", "b" and "c", and others that sort after them. */

static const char *const used[] = {"a", "b", "c"};

static const sleet_fields *metrics_up_to(size_t count) {
    static const char *names[200];
    static sleet_fields fields = {names, 0};
    for (fields.count = 0; fields.count < count; fields.count++)
        names[fields.count] =
            fields.count < COUNT(used) ? used[fields.count] : scratch_printf("z%zu", fields.count);
    return &fields;
}

static double bytes_of_1000_keys(size_t metric_count) {
    sleet_harness *h = start((sleet_time_join_config){BY_DEVICE},
                             INPUTS(long_input("in", metrics_up_to(metric_count))));
    for (int i = 0; i < 3000; i++) send(h, 0, scratch_printf("d%d", i / 3), 1, used[i % 3], i);
    WATERMARK(h, 0, 0);
    return sleet_harness_gauge(h, "state_bytes");
}

static void a_key_pays_only_for_the_metrics_that_it_sends(void) {
    const double few = bytes_of_1000_keys(3);
    CHECK(few > 0 && bytes_of_1000_keys(200) < 1.2 * few);
}

static sleet_time_join_config random_join(size_t metric_count, sleet_fill *fill) {
    sleet_time_join_config join = {.kind = (sleet_join_kind)random_below(4),
                                   .ties = (sleet_ties)random_below(2)};
    if (join.kind == SLEET_JOIN_INNER && metric_count > COUNT(used)) join.kind = SLEET_JOIN_OUTER;
    if (join.kind == SLEET_JOIN_ASOF) return join;
    *fill = (sleet_fill){.method = (sleet_fill_method)random_below(3),
                         .max_gap = (sleet_duration)random_below(9)};
    join.tolerance = (sleet_duration)random_below(4);
    join.fills = (sleet_fills){fill, 1};
    return join;
}

static void check_same_rows(const sleet_harness *plain, const sleet_harness *split) {
    CHECK_INT(sleet_harness_count(split, NULL), sleet_harness_count(plain, NULL));
    for (size_t i = 0; i < sleet_harness_count(plain, NULL); i++) {
        const sleet_values expected = sleet_tuple_values(sleet_harness_tuple(plain, NULL, i));
        const sleet_values row = sleet_tuple_values(sleet_harness_tuple(split, NULL, i));
        CHECK(sleet_values_equal(expected, (sleet_values){row.items, expected.count}));
        for (size_t c = expected.count; c < row.count; c++)
            CHECK_INT(row.items[c].type, SLEET_NULL);
    }
    CHECK_COUNTER(split, "unmatched", sleet_harness_counter(plain, "unmatched"));
    CHECK_COUNTER(split, "overwritten", sleet_harness_counter(plain, "overwritten"));
}

static void a_long_input_gives_the_rows_of_its_series_as_inputs(void) {
    for (uint64_t seed = 0; seed < 60; seed++) {
        random_seed(seed);
        const size_t metric_count = seed % 2 ? COUNT(used) : 12;
        sleet_fill fill;
        sleet_time_join_config join = random_join(metric_count, &fill);
        join.key = SLEET_FIELDS("device");
        const sleet_harness_input input = long_input("in", metrics_up_to(metric_count));
        sleet_harness_config job = job_of(&join, (sleet_harness_inputs){&input, 1});
        job.options.state = scratch_path(scratch_printf("state%d", (int)seed));
        sleet_harness *split = bolt_start(&job);
        sleet_harness *plain = rig_start(&(rig_config){.join = join, .inputs = COUNT(used)});
        for (int64_t i = 0; i < 150; i++) {
            const size_t series = random_below(COUNT(used));
            const sleet_time time = i / 2 + (sleet_time)random_below(6);
            put_int(plain, series, "p", time, i);
            send(split, 0, "p", time, used[series], i);
            if (i % 10 == 0) WATERMARK(split, 0, i / 2);
            if (i == 75) bolt_restore(split, 2);
        }
        finish(plain);
        finish(split);
        check_same_rows(plain, split);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_metric_is_a_column_sorted_by_name),
        TEST(only_names_that_collide_get_their_series),
        TEST(several_values_of_a_metric_have_their_fields_names),
        TEST(left_and_as_of_joins_follow_the_first_metric_that_is_listed),
        TEST(metrics_that_are_not_listed_must_be_in_the_key),
        TEST(a_key_pays_only_for_the_metrics_that_it_sends),
        TEST(a_long_input_gives_the_rows_of_its_series_as_inputs),
    };
    return RUN_SUITE("join_metrics", cases, argc, argv);
}
