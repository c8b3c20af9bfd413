/* Repeats within a time, streams that have a metric, and a Dedup that is changed. */
#include "support/bolt.h"

#include <sleet/dedup.h>

static const sleet_time zero = SLEET_SECONDS(1704067200); /* the harness's clock */
static const sleet_fields *const device = SLEET_FIELDS("device");
static const sleet_harness_input timed = {.fields = SLEET_FIELDS("device", "ts", "value"),
                                          .time = "ts"};
#define WITH(...) ((sleet_dedup_config){__VA_ARGS__})

static sleet_harness *running;

static void stop(void *unused) {
    (void)unused;
    sleet_harness_free(running);
    running = NULL;
}

/* Stops the job that is running at a checkpoint, and starts this one on its state. */
static sleet_harness *run(sleet_dedup_config config, sleet_harness_input input,
                          const sleet_fields *grouped_by) {
    if (running)
        CHECK_OK(sleet_harness_checkpoint(running, &test_error));
    else
        remove_tree(scratch_path("state"));
    stop(NULL);
    test_defer(stop, NULL);
    const sleet_harness_config job = {
        .bolt = {.type = &sleet_dedup_operator,
                 .config = &config,
                 .inputs = SLEET_INPUTS({.from = "in0", .fields = grouped_by}),
                 .parallelism = 3},
        .inputs = {&input, 1},
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR}};
    CHECK_OK(sleet_harness_new(&job, &running, &test_error));
    return running;
}

static bool passes(sleet_harness *h, const char *name, sleet_time time, sleet_value value) {
    const size_t before = sleet_harness_count(h, NULL);
    PUSH(h, 0, sleet_text(name), sleet_timestamp(time), value);
    return sleet_harness_count(h, NULL) > before;
}

static void one_radio_burst_is_one_reading(void) {
    for (int live = 0; live < 2; live++) {
        sleet_harness_input input = timed;
        input.live = live;
        stop(NULL);
        sleet_harness *h = run(WITH(.repeat_within = SLEET_SECONDS(2)), input, device);
        const sleet_time first = zero - SLEET_MILLIS(400); /* its minute ends within the burst */
        CHECK(passes(h, "p", first, sleet_f64(5.5)));
        CHECK(!passes(h, "p", first + SLEET_MILLIS(290), sleet_f64(5.5)));
        CHECK(!passes(h, "p", first + SLEET_MILLIS(580), sleet_f64(5.5)));
        CHECK(passes(h, "p", first + SLEET_MILLIS(580), sleet_f64(5.6)));
        CHECK(passes(h, "q", first + SLEET_MILLIS(580), sleet_f64(5.5)));
        CHECK(!passes(h, "p", first + SLEET_SECONDS(2), sleet_f64(5.5)));
        CHECK(passes(h, "p", first + SLEET_SECONDS(2) + 1, sleet_f64(5.5)));
    }
}

static void without_event_time_repeats_go_by_arrival(void) {
    sleet_harness *h = run(WITH(.repeat_within = SLEET_SECONDS(2)),
                           (sleet_harness_input){.fields = SLEET_FIELDS("device", "value")}, NULL);
    for (int second = 0; second < 7; second++) {
        PUSH(h, 0, sleet_text("p"), sleet_f64(5.5));
        CHECK_INT(sleet_harness_count(h, NULL), 1 + second / 3);
        bolt_let_pass(h, 1);
    }
}

static sleet_value value_of(uint64_t number) {
    const sleet_value values[] = {sleet_null(), sleet_f64(5.5), sleet_text("ON"),
                                  sleet_text("far too long for an entry")};
    return values[number];
}

/* The settings change now and then, which the model ignores but for repeat_within. */
static void repeats_agree_with_a_model_in_any_order(void) {
    enum { COUNT = 300 };
    for (uint64_t seed = 0; seed < 12; seed++) {
        random_seed(seed);
        stop(NULL);
        struct {
            uint64_t kind;
            sleet_time time;
        } passed[COUNT];
        sleet_harness *h = NULL;
        sleet_duration within = 0;
        for (size_t i = 0, count = 0; i < COUNT; i++) {
            if (i % 100 == 0) {
                within = 1 + (sleet_duration)random_below(8);
                h = run(WITH(.repeat_within = within,
                             .window = within + (sleet_duration)random_below(400)),
                        timed, seed % 2 ? device : NULL);
            }
            const uint64_t kind = random_below(8);
            const sleet_time time = (sleet_time)random_below(600) - 300;
            bool is_new = true;
            for (size_t j = 0; j < count; j++)
                is_new &= passed[j].kind != kind || passed[j].time < time - within ||
                          passed[j].time > time + within;
            CHECK_INT(passes(h, kind % 2 ? "p" : "q", time, value_of(kind / 2)), is_new);
            passed[count].kind = kind;
            passed[count].time = time;
            count += is_new;
        }
    }
}

static void repeat_within_must_fit_the_window(void) {
    const sleet_harness_config job = {
        .bolt = {SLEET_DEDUP(.repeat_within = SLEET_SECONDS(2), .window = SLEET_SECONDS(1))},
        .inputs = {&timed, 1}};
    CHECK_CONTAINS(bolt_refusal(&job), "`repeat_within`");
    sleet_harness *h = run(WITH(.repeat_within = SLEET_MINUTES(10)), timed, device);
    CHECK(passes(h, "p", 0, sleet_null()));
    CHECK(!passes(h, "p", SLEET_MINUTES(10), sleet_null()));
}

static void each_metric_of_a_device_has_its_own_clock(void) {
    sleet_harness *h =
        run(WITH(.key_clocks = true, .clock_key = device),
            (sleet_harness_input){
                .fields = SLEET_FIELDS("device", "ts", "metric"), .time = "ts", .metric = "metric"},
            NULL);
    CHECK(passes(h, "p", SLEET_HOURS(1), sleet_text("temp")));
    CHECK(passes(h, "p", 0, sleet_text("hum")));
    bolt_restore(h, 2);
    CHECK(!passes(h, "p", 0, sleet_text("hum")));
    CHECK(passes(h, "p", SLEET_HOURS(1), sleet_text("hum")));
    CHECK_INT(sleet_harness_counter(h, "unchecked"), 0);
}

static void silent_devices_are_kept_for_an_hour_unless_they_are_very_many(void) {
    sleet_harness_input live = timed;
    live.live = true;
    sleet_harness *h = run(WITH(0), live, device);
    CHECK(passes(h, "p", zero, sleet_null()));
    for (int minute = 0; minute < 59; minute++) ADVANCE(h, SLEET_MINUTES(1));
    CHECK(!passes(h, "p", zero, sleet_null()));
    for (int minute = 0; minute < 65; minute++) ADVANCE(h, SLEET_MINUTES(1));
    CHECK(passes(h, "p", zero, sleet_null()));

    CHECK_OK(sleet_harness_restart(h, 1, &test_error));
    double bytes[2] = {0, 0}; /* the most in each half */
    for (int minute = 0, name = 0; minute < 16; minute++) {
        for (int i = 0; i < 10000; i++)
            QUEUE(h, 0, sleet_i64(name++), sleet_timestamp(zero), sleet_null());
        bolt_let_pass(h, 60);
        const double held = sleet_harness_gauge(h, "state_bytes");
        if (held > bytes[minute / 8]) bytes[minute / 8] = held;
    }
    CHECK(bytes[0] > 0 && bytes[1] < 1.1 * bytes[0]);
}

static void the_history_outlasts_another_window_or_clock(void) {
    const sleet_dedup_config changes[] = {
        {.window = SLEET_HOURS(1)},
        {.window = SLEET_MILLIS(700), .mode = SLEET_DEDUP_EXACT},
        {.window = SLEET_SECONDS(7),
         .key_clocks = true,
         .clock_key = device,
         .lateness = SLEET_HOURS(1)},
    };
    const sleet_duration step = SLEET_MILLIS(3001) + 17;
    sleet_harness *h = run(WITH(0), timed, device);
    for (int i = -50; i < 50; i++)
        CHECK(passes(h, "p", i * step, value_of((uint64_t)(i + 50) % 3)));
    for (int change = 0; change < 3; change++) {
        h = run(changes[change], timed, device);
        for (int i = -50; i < 50; i++) {
            CHECK(!passes(h, "p", i * step, value_of((uint64_t)(i + 50) % 3)));
            CHECK(passes(h, "p", i * step + 1 + change, value_of((uint64_t)(i + 50) % 3)));
        }
    }
}

static void after_its_fields_change_no_new_reading_is_dropped(void) {
    CHECK(passes(run(WITH(0), timed, device), "p", 1, sleet_i64(7)));
    sleet_harness_input other = timed;
    other.fields = SLEET_FIELDS("device", "ts", "rssi");
    sleet_harness *h = run(WITH(0), other, device);
    CHECK(passes(h, "p", 1, sleet_i64(7)));
    CHECK(!passes(h, "p", 1, sleet_i64(7)));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(one_radio_burst_is_one_reading),
        TEST(without_event_time_repeats_go_by_arrival),
        TEST(repeats_agree_with_a_model_in_any_order),
        TEST(repeat_within_must_fit_the_window),
        TEST(each_metric_of_a_device_has_its_own_clock),
        TEST(silent_devices_are_kept_for_an_hour_unless_they_are_very_many),
        TEST(the_history_outlasts_another_window_or_clock),
        TEST(after_its_fields_change_no_new_reading_is_dropped),
    };
    return RUN_SUITE("dedup repeats", cases, argc, argv);
}
