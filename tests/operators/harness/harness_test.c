#include "support/bolt.h"
#include "support/process.h"
#include <pthread.h>
#include <sleet/table.h>

static const sleet_fields *const reading = SLEET_FIELDS("device", "ts");

#define NEW_HARNESS(...) bolt_start(&(const sleet_harness_config){__VA_ARGS__})
#define ONE_INPUT SLEET_HARNESS_INPUTS({.fields = reading, .time = "ts"})
#define READING(device, time) SLEET_VALUES(sleet_text(device), sleet_timestamp(time))

static void push(sleet_harness *harness, size_t input, const char *device, sleet_time time) {
    CHECK_OK(sleet_harness_push(harness, input, READING(device, time), &test_error));
}

/* A bolt that emits the name of each callback, with a number. */

static sleet_status say(sleet_context *ctx, const char *what, int64_t number) {
    return sleet_emit(ctx, SLEET_VALUES(sleet_text(what), sleet_i64(number)));
}

static sleet_status say_batch(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    if (count > 1) return say(ctx, "batch", (int64_t)count);
    if (in->late_by) return say(ctx, "late", in->late_by);
    return say(ctx, in->origin->schema->component, sleet_tuple_time(in));
}

static sleet_status say_watermark(sleet_context *ctx, sleet_time watermark) {
    return say(ctx, "watermark", watermark);
}

static sleet_status say_input_end(sleet_context *ctx, size_t input) {
    return say(ctx, "input_end", (int64_t)input);
}

static sleet_status say_idle(sleet_context *ctx) {
    return say(ctx, "idle", 0);
}

static sleet_status say_end(sleet_context *ctx) {
    return say(ctx, "end", 0);
}

static sleet_status say_timer(sleet_context *ctx) {
    return say(ctx, "timer", sleet_wall_time(ctx) / SLEET_SECONDS(1));
}

static const sleet_operator narrator = {
    .name = "narrator",
    .process_batch = say_batch,
    .watermark = say_watermark,
    .input_end = say_input_end,
    .idle = say_idle,
    .end = say_end,
    .timer = say_timer,
};

#define NARRATOR .type = &narrator, .fields = SLEET_FIELDS("what", "number")

static void tuples_watermarks_and_ends_reach_the_bolt(void) {
    sleet_harness *harness =
        NEW_HARNESS(.bolt = {NARRATOR}, .inputs = SLEET_HARNESS_INPUTS(
                                            {.fields = reading, .time = "ts"},
                                            {.name = "flow", .fields = reading, .time = "ts"}));
    push(harness, 0, "p1", 50);
    push(harness, 1, "p1", 60);
    CHECK_OK(sleet_harness_watermark(harness, 0, 40, &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "in0,50\nflow,60\n");

    CHECK_OK(sleet_harness_watermark(harness, 1, 30, &test_error));
    push(harness, 0, "p1", 33);
    CHECK_TEXT(sleet_harness_take(harness, NULL), "watermark,30\nlate,7\n");

    CHECK_OK(sleet_harness_end(harness, 1, &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "input_end,1\nwatermark,40\n");
    CHECK_OK(sleet_harness_finish(harness, &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "input_end,0\nend,0\n");
    CHECK_TEXT(sleet_harness_take(harness, NULL), "");
    CHECK_STATUS(sleet_harness_push(harness, 0, READING("p1", 70), &test_error), SLEET_END);
}

static void a_lateness_makes_the_watermark_follow(void) {
    sleet_harness *harness =
        NEW_HARNESS(.bolt = {NARRATOR}, .inputs = SLEET_HARNESS_INPUTS(
                                            {.fields = reading, .time = "ts", .lateness = 5}));
    push(harness, 0, "p1", 50);
    push(harness, 0, "p1", 44);
    CHECK_TEXT(sleet_harness_take(harness, NULL), "in0,50\nwatermark,45\nlate,1\n");
}

static void queued_tuples_arrive_as_a_batch(void) {
    sleet_harness *harness = NEW_HARNESS(.bolt = {NARRATOR}, .inputs = ONE_INPUT);
    for (int i = 0; i < 2; i++)
        CHECK_OK(sleet_harness_queue(harness, 0, READING("p1", i), &test_error));
    CHECK_INT(sleet_harness_count(harness, NULL), 0);
    push(harness, 0, "p1", 2);
    CHECK_TEXT(sleet_harness_take(harness, NULL), "batch,3\n");
}

static void time_fires_timers_and_makes_inputs_idle(void) {
    sleet_harness *harness =
        NEW_HARNESS(.bolt = {NARRATOR, .timer_every = SLEET_SECONDS(10)}, .now = SLEET_SECONDS(100),
                    .inputs = SLEET_HARNESS_INPUTS(
                        {.fields = reading, .time = "ts", .idle_after = SLEET_SECONDS(15)}));
    CHECK_OK(sleet_harness_advance(harness, SLEET_SECONDS(9), &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "");
    CHECK_OK(sleet_harness_advance(harness, SLEET_SECONDS(1), &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "timer,110\n");
    CHECK_OK(sleet_harness_advance(harness, SLEET_SECONDS(5), &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "idle,0\n");
    CHECK_OK(sleet_harness_advance(harness, SLEET_SECONDS(1000), &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "timer,1115\n");
    CHECK_STATUS(sleet_harness_advance(harness, -1, &test_error), SLEET_ERR_INVALID);
}

/* A bolt that does what the first letter of the device says. */

static sleet_status declare_sorter(sleet_context *ctx) {
    return sleet_declare_stream(ctx, &(sleet_stream){.name = "declared", .fields = reading});
}

static sleet_status sort(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_values values = sleet_tuple_values(in);
    switch (in->values[0].data[0]) {
    case 'd': return sleet_emit_with(ctx, values, &(sleet_emit_options){.stream = 1});
    case 'o': return sleet_emit_with(ctx, values, &(sleet_emit_options){.stream = 2});
    case 'u':
        return sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_UNMATCHED,
                                                    .detail = "no site",
                                                    .schema = in->origin->schema,
                                                    .values = in->values});
    case 'n': return SLEET_NACK;
    case 'x': return sleet_fail(ctx, SLEET_ERR_IO, "the valve is stuck");
    default: return sleet_forward(ctx, in);
    }
}

static const sleet_operator sorter = {.name = "sorter", .declare = declare_sorter, .process = sort};

static void every_stream_is_collected(void) {
    sleet_harness *harness =
        NEW_HARNESS(.bolt = {.type = &sorter,
                             .streams = SLEET_STREAMS({.name = "own", .fields = reading})},
                    .streams = SLEET_FIELDS("declared", "own"), .inputs = ONE_INPUT,
                    .time_unit = SLEET_UNIT_S);
    static const char *const devices[] = {"p\"1", "d", "o", "u", "n"};
    for (int i = 0; i < 5; i++) push(harness, 0, devices[i], SLEET_MILLIS(500) * i);
    CHECK_TEXT(sleet_harness_take(harness, "default"), "p\\\"1,0\n");
    CHECK_TEXT(sleet_harness_take(harness, "declared"), "d,0.5\n");
    CHECK_TEXT(sleet_harness_take(harness, "own"), "o,1\n");
    CHECK_CONTAINS(sleet_harness_take(harness, "unmatched"), "unmatched,bolt,in0,");
    CHECK_INT(sleet_harness_count(harness, "failed"), 1);
    CHECK_INT(sleet_harness_count(harness, "rejects"), 2);
    CHECK_INT(sleet_harness_counter(harness, "received"), 5);
    CHECK(!sleet_harness_take(harness, "other"));

    const sleet_tuple *own = sleet_harness_tuple(harness, "own", 0);
    CHECK(sleet_values_equal(sleet_tuple_values(own), READING("o", SLEET_SECONDS(1))));
    CHECK_TEXT(own->origin->schema->stream, "own");
    CHECK(!sleet_harness_tuple(harness, "own", 1));

    CHECK_INT(sleet_harness_output_watermark(harness), SLEET_TIME_MIN);
    CHECK_OK(sleet_harness_watermark(harness, 0, 9, &test_error));
    CHECK_INT(sleet_harness_output_watermark(harness), 9);
}

static void a_long_queue_outlasts_the_credit(void) {
    enum { COUNT = 5000 };
    sleet_harness *harness =
        NEW_HARNESS(.bolt = {.type = &sorter}, .inputs = ONE_INPUT, .options.credit_bytes = 1024);
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(sleet_harness_queue(harness, 0, READING("p1", i), &test_error));
    CHECK_OK(sleet_harness_finish(harness, &test_error));
    CHECK_INT(sleet_harness_count(harness, NULL), COUNT);
    CHECK_INT(sleet_tuple_time(sleet_harness_tuple(harness, NULL, COUNT - 1)), COUNT - 1);
    CHECK_CONTAINS(sleet_harness_take(harness, NULL), "p1,1970-01-01T00:00:00.000001Z\n");
}

static void mistakes_and_failures_come_with_their_message(void) {
    sleet_harness *harness;
    const sleet_harness_config wrong = {
        .bolt = {.type = &sorter}, .inputs = ONE_INPUT, .streams = SLEET_FIELDS("declard")};
    CHECK(sleet_harness_new(&wrong, &harness, &test_error) != SLEET_OK);
    CHECK_CONTAINS(test_error.message, "\"declard\"");

    harness = NEW_HARNESS(.bolt = {.name = "valves", .type = &sorter}, .inputs = ONE_INPUT);
    CHECK_STATUS(sleet_harness_push(harness, 1, READING("p1", 0), &test_error),
                 SLEET_ERR_NOT_FOUND);
    CHECK_CONTAINS(test_error.message, "no input 1");
    CHECK_STATUS(sleet_harness_await(harness, "other", 1, 0, &test_error), SLEET_ERR_NOT_FOUND);
    CHECK_STATUS(sleet_harness_checkpoint(harness, &test_error), SLEET_ERR_INVALID);
    CHECK_STATUS(sleet_harness_restart(harness, 0, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "options.state");
    CHECK_STATUS(sleet_harness_push(harness, 0, READING("x", 0), &test_error), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "valves");
    CHECK_CONTAINS(test_error.message, "the valve is stuck");
    CHECK_STATUS(sleet_harness_finish(harness, &test_error), SLEET_ERR_IO);
}

/* A bolt that waits: for a thread before it emits, and for a timer before it flushes. */

typedef struct dawdler {
    pthread_t thread;
    bool timed;
    sleet_time flush_at;
} dawdler;

static void *wake_later(void *ctx) {
    sleep_for(SLEET_MILLIS(30));
    sleet_wake(ctx);
    return NULL;
}

static sleet_status start_thread(sleet_context *ctx) {
    dawdler *own = sleet_state(ctx);
    return pthread_create(&own->thread, NULL, wake_later, ctx) ? SLEET_ERR_IO : SLEET_OK;
}

static void join_thread(sleet_context *ctx) {
    const dawdler *own = sleet_state(ctx);
    pthread_join(own->thread, NULL);
}

static sleet_status emit_on_wake(sleet_context *ctx) {
    return sleet_emit(ctx, READING("woken", 0));
}

static sleet_status flush_slowly(sleet_context *ctx) {
    dawdler *own = sleet_state(ctx);
    if (!own->timed) own->flush_at = sleet_monotonic_time(ctx) + SLEET_MILLIS(50);
    own->timed = sleet_monotonic_time(ctx) < own->flush_at;
    return own->timed ? SLEET_AGAIN : sleet_emit(ctx, READING("flushed", 0));
}

static const sleet_operator dawdler_operator = {
    .name = "dawdler",
    .state_size = sizeof(dawdler),
    .open = start_thread,
    .close = join_thread,
    .process = sleet_forward,
    .wake = emit_on_wake,
    .flush = flush_slowly,
};

static void threads_and_slow_flushes_are_waited_for(void) {
    sleet_harness *harness = NEW_HARNESS(.bolt = {.type = &dawdler_operator}, .inputs = ONE_INPUT,
                                         .time_unit = SLEET_UNIT_NS);
    CHECK_OK(sleet_harness_await(harness, NULL, 1, SLEET_SECONDS(30), &test_error));
    CHECK_STATUS(sleet_harness_await(harness, NULL, 2, SLEET_MILLIS(20), &test_error),
                 SLEET_ERR_TIMEOUT);
    CHECK_CONTAINS(test_error.message, "1 of 2");
    CHECK_OK(sleet_harness_finish(harness, &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "woken,0\nflushed,0\n");
}

/* A keyed bolt that counts each device's readings, and saves the counts. */

typedef struct tally {
    sleet_table *counts;
    double *devices;
} tally;

static sleet_status declare_tally(sleet_context *ctx) {
    return sleet_declare_key(ctx, SLEET_FIELDS("device"));
}

static sleet_status open_tally(sleet_context *ctx) {
    tally *own = sleet_state(ctx);
    SLEET_TRY(sleet_gauge(ctx, "devices", SLEET_GAUGE_SUM, &own->devices));
    return sleet_table_new(sizeof(int64_t), &own->counts);
}

static void close_tally(sleet_context *ctx) {
    sleet_table_free(((tally *)sleet_state(ctx))->counts);
}

static int64_t add_to_tally(sleet_context *ctx, const sleet_value *device, int64_t more) {
    const tally *own = sleet_state(ctx);
    const sleet_values key = {device, 1};
    int64_t *count = sleet_table_insert(own->counts, key, sleet_values_hash(key));
    *own->devices = (double)sleet_table_count(own->counts);
    return *count += more;
}

static sleet_status count_reading(sleet_context *ctx, const sleet_tuple *in) {
    return sleet_emit(ctx,
                      SLEET_VALUES(in->values[0], sleet_i64(add_to_tally(ctx, in->values, 1))));
}

static sleet_status save_tally(sleet_context *ctx) {
    const sleet_table *counts = ((tally *)sleet_state(ctx))->counts;
    for (const int64_t *count = NULL; (count = sleet_table_next(counts, count));)
        SLEET_TRY(
            sleet_save(ctx, sleet_key_group(sleet_table_hash(counts, count)),
                       SLEET_VALUES(sleet_table_key(counts, count).items[0], sleet_i64(*count))));
    return SLEET_OK;
}

static sleet_status restore_tally(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    add_to_tally(ctx, &record.items[0], record.items[1].i64);
    return SLEET_OK;
}

static const sleet_operator tally_operator = {
    .name = "tally",
    .declare = declare_tally,
    .state_size = sizeof(tally),
    .open = open_tally,
    .close = close_tally,
    .process = count_reading,
    .save = save_tally,
    .restore = restore_tally,
};

static sleet_harness *new_tally(void) {
    return NEW_HARNESS(.bolt = {.type = &tally_operator, .fields = SLEET_FIELDS("device", "count")},
                       .inputs = ONE_INPUT, .options.state = scratch_path("state"));
}

static void a_restart_goes_back_to_the_checkpoint(void) {
    sleet_harness *harness = new_tally();
    push(harness, 0, "lost", 0);
    CHECK_OK(sleet_harness_restart(harness, 0, &test_error));
    push(harness, 0, "p1", 0);
    CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    push(harness, 0, "p1", 0);
    CHECK_OK(sleet_harness_advance(harness, SLEET_HOURS(1), &test_error));
    CHECK_TEXT(sleet_harness_take(harness, NULL), "p1,1\np1,2\n");

    for (int again = 0; again < 2; again++) {
        CHECK_OK(sleet_harness_restart(harness, 0, &test_error));
        CHECK_INT(sleet_harness_count(harness, NULL), 1);
        CHECK_INT(sleet_harness_counter(harness, "received"), 1);
        push(harness, 0, "p1", 0);
        CHECK_TEXT(sleet_harness_take(harness, NULL), "p1,2\n");
    }
    CHECK_OK(sleet_harness_finish(harness, &test_error));
    CHECK_OK(sleet_harness_restart(harness, 0, &test_error));
    CHECK_INT(sleet_harness_count(harness, NULL), 2);
    CHECK_STATUS(sleet_harness_push(harness, 0, READING("p1", 0), &test_error), SLEET_END);
    CHECK_OK(sleet_harness_finish(harness, &test_error));
}

static void a_restart_may_change_the_parallelism(void) {
    enum { DEVICES = 40 };
    static const int parallelisms[] = {1, 3, 2};
    sleet_harness *harness = new_tally();
    for (int round = 0; round < 3; round++) {
        CHECK_OK(sleet_harness_restart(harness, parallelisms[round], &test_error));
        unsigned tasks_seen = 0;
        for (int i = 0; i < DEVICES; i++) {
            push(harness, 0, scratch_printf("p%d", i), 0);
            CHECK_TEXT(sleet_harness_take(harness, NULL), scratch_printf("p%d,%d\n", i, round + 1));
            const size_t last = sleet_harness_count(harness, NULL) - 1;
            tasks_seen |= 1U << sleet_harness_tuple(harness, NULL, last)->origin->source_task;
        }
        CHECK_INT(tasks_seen, (1U << parallelisms[round]) - 1);
        CHECK(sleet_harness_gauge(harness, "devices") == DEVICES);
        CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    }
}

static void a_failed_restart_can_be_tried_again(void) {
    sleet_harness *harness = new_tally();
    CHECK(sleet_harness_restart(harness, 1000, &test_error) != SLEET_OK);
    CHECK_STATUS(sleet_harness_push(harness, 0, READING("p1", 0), &test_error), SLEET_ERR_INVALID);
    CHECK_INT(sleet_harness_counter(harness, "received"), 0);
    CHECK_OK(sleet_harness_restart(harness, 2, &test_error));
    push(harness, 0, "p1", 0);
    CHECK_TEXT(sleet_harness_take(harness, NULL), "p1,1\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(tuples_watermarks_and_ends_reach_the_bolt),
        TEST(a_lateness_makes_the_watermark_follow),
        TEST(queued_tuples_arrive_as_a_batch),
        TEST(time_fires_timers_and_makes_inputs_idle),
        TEST(every_stream_is_collected),
        TEST(a_long_queue_outlasts_the_credit),
        TEST(mistakes_and_failures_come_with_their_message),
        TEST(threads_and_slow_flushes_are_waited_for),
        TEST(a_restart_goes_back_to_the_checkpoint),
        TEST(a_restart_may_change_the_parallelism),
        TEST(a_failed_restart_can_be_tried_again),
    };
    return RUN_SUITE("harness", cases, argc, argv);
}
