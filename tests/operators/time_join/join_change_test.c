/* A join that resumes from the checkpoint of a different one. */
#include "rig.h"
#include "support/bolt.h"

static const sleet_fields *const plain = SLEET_FIELDS("device", "ts", "value");
static const sleet_fields *const device = SLEET_FIELDS("device");
static const sleet_harness_input a = {.name = "a", .fields = plain, .time = "ts"},
                                 b = {.name = "b", .fields = plain, .time = "ts"},
                                 c = {.name = "c", .fields = plain, .time = "ts"};
static const sleet_fill previous = {.method = SLEET_FILL_PREVIOUS},
                        linear = {.method = SLEET_FILL_LINEAR};

static sleet_harness *running;

static void stop(void *unused) {
    (void)unused;
    sleet_harness_free(running);
    running = NULL;
}

/* Stops the job that is running at a checkpoint, and starts this one on its state. */
static sleet_harness *run(sleet_time_join_config join, sleet_harness_inputs inputs) {
    if (running) CHECK_OK(sleet_harness_checkpoint(running, &test_error));
    stop(NULL);
    test_defer(stop, NULL);
    join.key = device;
    const sleet_harness_config job = {
        .bolt = {.type = &sleet_time_join_operator, .config = &join},
        .inputs = inputs,
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR},
        .time_unit = SLEET_UNIT_NS};
    CHECK_OK(sleet_harness_new(&job, &running, &test_error));
    return running;
}
#define INPUTS(...) ((sleet_harness_inputs)SLEET_HARNESS_INPUTS(__VA_ARGS__))
#define WITH(...) ((sleet_time_join_config){__VA_ARGS__})

static void series_are_added_and_reordered(void) {
    sleet_harness *h = run(WITH(.fills = {&previous, 1}), INPUTS(a, b));
    put_int(h, 1, "p", 1, 10);
    put_int(h, 0, "p", 5, 1);
    pass(h, 3);
    h = run(WITH(.fills = {&previous, 1}), INPUTS(c, b, a));
    put_int(h, 0, "p", 5, 100);
    finish(h);
    CHECK_ROWS(h, "p,5,100,10,1\n");
}

static void a_value_column_is_added(void) {
    sleet_harness *h = run(WITH(0), INPUTS(a, b));
    put_int(h, 0, "p", 5, 1);
    sleet_harness_input wider = a;
    wider.fields = SLEET_FIELDS("device", "ts", "rssi", "value");
    h = run(WITH(0), INPUTS(wider, b));
    put_int(h, 1, "p", 5, 2);
    finish(h);
    CHECK_ROWS(h, "p,5,null,1,2\n");
}

static void a_metric_is_added(void) {
    sleet_harness_input input = {.fields = SLEET_FIELDS("device", "ts", "metric", "value"),
                                 .time = "ts",
                                 .metric = "metric",
                                 .metrics = SLEET_FIELDS("temp")};
    sleet_harness *h = run(WITH(0), INPUTS(input));
    PUSH(h, 0, sleet_text("p"), sleet_timestamp(5), sleet_text("temp"), sleet_i64(21));
    input.metrics = SLEET_FIELDS("temp", "hum");
    h = run(WITH(0), INPUTS(input));
    PUSH(h, 0, sleet_text("p"), sleet_timestamp(5), sleet_text("hum"), sleet_i64(55));
    finish(h);
    CHECK_ROWS(h, "p,5,55,21\n");
}

static void open_rows_go_by_a_new_tolerance(void) {
    put_int(run(WITH(0), INPUTS(a, b)), 0, "p", 5, 1);
    sleet_harness *h = run(WITH(.tolerance = 2, .kind = SLEET_JOIN_INNER), INPUTS(a, b));
    put_int(h, 1, "p", 7, 2);
    finish(h);
    CHECK_ROWS(h, "p,5,1,2\n");
}

static void rows_that_waited_for_a_fill_leave_without_it(void) {
    sleet_harness *h = run(WITH(.fills = {&linear, 1}), INPUTS(a, b));
    put_int(h, 1, "p", 1, 10);
    put_int(h, 0, "p", 2, 1);
    pass(h, 5);
    CHECK_ROWS(h, "p,1,null,10\n");
    h = run(WITH(0), INPUTS(b, a));
    finish(h);
    CHECK_ROWS(h, "p,2,null,1\n");
}

static void last_values_serve_an_as_of_join_and_back(void) {
    sleet_harness *h = run(WITH(.fills = {&previous, 1}), INPUTS(a, b));
    put_int(h, 1, "p", 1, 10);
    pass(h, 2);
    h = run(WITH(.kind = SLEET_JOIN_ASOF), INPUTS(a, b));
    put_int(h, 0, "p", 3, 1);
    put_int(h, 1, "q", 3, 20);
    pass(h, 4);
    CHECK_ROWS(h, "p,3,1,10\n");
    h = run(WITH(.fills = {&previous, 1}), INPUTS(a, b));
    put_int(h, 0, "p", 5, 2);
    finish(h);
    CHECK_ROWS(h, "q,3,null,20\np,5,2,10\n");
}

static void a_longer_lateness_holds_at_once(void) {
    put_int(run(WITH(.key_clocks = true, .lateness = 2), INPUTS(a, b)), 0, "p", 20, 1);
    sleet_harness *h = run(WITH(.key_clocks = true, .lateness = 10), INPUTS(b, a));
    put_int(h, 1, "p", 10, 2);
    put_int(h, 1, "p", 9, 3);
    finish(h);
    CHECK_ROWS(h, "p,10,null,2\np,20,null,1\n");
    CHECK_COUNTER(h, "late", 1);
}

static sleet_time_join_config random_join(sleet_fill *fill) {
    sleet_time_join_config join = {.kind = (sleet_join_kind)random_below(4),
                                   .key_clocks = random_below(2),
                                   .late = SLEET_LATE_KEEP};
    if (join.key_clocks) {
        join.lateness = (sleet_duration)random_below(6);
        join.max_wait = SLEET_SECONDS(random_below(2));
    }
    if (join.kind == SLEET_JOIN_ASOF) return join;
    *fill = (sleet_fill){.method = (sleet_fill_method)random_below(3),
                         .max_gap = (sleet_duration)random_below(9)};
    join.tolerance = (sleet_duration)random_below(3);
    join.fills = (sleet_fills){fill, fill->method != SLEET_FILL_NONE};
    return join;
}

/* Each reading is a number of its own. Those of "a" are even, and those of "b" odd. */
enum { READINGS = 120 };

static void note_readings(const sleet_harness *h, bool *seen) {
    for (size_t i = 0; i < sleet_harness_count(h, NULL); i++)
        for (int parity = 0; parity < 2; parity++) {
            const sleet_value *cell =
                sleet_tuple_named(sleet_harness_tuple(h, NULL, i), parity ? "b" : "a");
            if (cell->type != SLEET_I64) continue;
            CHECK_INT(cell->i64 % 2, parity);
            seen[cell->i64] = true;
        }
}

static void no_change_loses_a_reading_or_moves_it_to_another_column(void) {
    for (uint64_t seed = 0; seed < 30; seed++) {
        random_seed(seed);
        bool seen[READINGS] = {false};
        sleet_harness *h = NULL;
        for (int64_t number = 0; number < READINGS;) {
            sleet_fill fill;
            const bool swaps = random_below(2);
            h = run(random_join(&fill), swaps ? INPUTS(b, a) : INPUTS(a, b));
            for (int i = 0; i < READINGS / 6; i++, number++) {
                const size_t input = (size_t)(number + swaps) % 2;
                put_int(h, input, random_below(2) ? "p" : "q",
                        number / 2 - (sleet_time)random_below(5), number);
                if (!random_below(4)) WATERMARK(h, input, number / 2 - 2);
            }
            if (number == READINGS) finish(h);
            note_readings(h, seen);
        }
        uint64_t count = 0;
        for (size_t i = 0; i < READINGS; i++) count += seen[i];
        CHECK_COUNTER(h, "received", READINGS);
        CHECK_COUNTER(h, "used", count);
        stop(NULL);
        remove_tree(scratch_path("state"));
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(series_are_added_and_reordered),
        TEST(a_value_column_is_added),
        TEST(a_metric_is_added),
        TEST(open_rows_go_by_a_new_tolerance),
        TEST(rows_that_waited_for_a_fill_leave_without_it),
        TEST(last_values_serve_an_as_of_join_and_back),
        TEST(a_longer_lateness_holds_at_once),
        TEST(no_change_loses_a_reading_or_moves_it_to_another_column),
    };
    return RUN_SUITE("join_change", cases, argc, argv);
}
