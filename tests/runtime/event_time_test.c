/* Watermarks, lateness, idleness, pacing and timers. */
#include "tests/runtime/probe.h"

#include <inttypes.h>

#define PROBE(...) .name = "probe", .type = &probe, .inputs = SLEET_INPUTS(__VA_ARGS__)

static void start_two_inputs(sleet_duration idle_after) {
    start_job(TOPOLOGY({INLET("a"), .idle_after = idle_after},
                       {INLET("b"), .idle_after = idle_after},
                       {PROBE({.from = "a"}, {.from = "b"})}),
              NULL);
}

static void the_watermark_is_the_least_of_the_inputs_and_never_goes_back(void) {
    start_two_inputs(0);
    mark("a", 105);
    CHECK_TEXT(notes(), "");
    mark("b", 93);
    mark("b", 50);
    mark("b", 200);
    CHECK_TEXT(notes(), "w93 w105");
    end("a");
    end("b");
    CHECK_TEXT(notes(), "end0 w200 end1 end");
}

static void a_tuple_at_the_watermark_is_not_late(void) {
    start_job(TOPOLOGY({.name = "a",
                        .fields = SLEET_FIELDS("key", "ts"),
                        .time = "ts",
                        SLEET_INLET(.lateness = 5)},
                       {PROBE({.from = "a"})}),
              NULL);
    push("a", 1, 110);
    push("a", 2, 105);
    push("a", 3, 103);
    CHECK_TEXT(notes(), "1@110 w105 2@105 3@103-2");
}

static void a_descending_stream_has_mirrored_watermarks(void) {
    start_job(TOPOLOGY({.name = "a",
                        .fields = SLEET_FIELDS("key", "ts"),
                        .time = "ts",
                        SLEET_INLET(.descending = true)},
                       {PROBE({.from = "a"})}),
              NULL);
    push("a", 1, 20);
    push("a", 2, 10);
    push("a", 3, 14);
    CHECK_TEXT(notes(), "1@20 w-21 2@10 w-11 3@14-4");
}

static sleet_status repeat_and_restamp(sleet_context *ctx, const sleet_tuple *in) {
    SLEET_TRY(sleet_emit(ctx, sleet_tuple_values(in)));
    return sleet_emit(ctx, SLEET_VALUES(in->values[0], sleet_timestamp(500)));
}

static void lateness_is_inherited_along_with_the_time(void) {
    start_job(TOPOLOGY({INLET("a")}, {INLET("slow")},
                       {.name = "map",
                        SLEET_BOLT(repeat_and_restamp),
                        .inputs = SLEET_INPUTS({.from = "a"}, {.from = "slow"})},
                       {PROBE({.from = "map"})}),
              NULL);
    mark("a", 100);
    push("a", 1, 70);
    CHECK_TEXT(notes(), "1@70-30 1@500");
}

static void a_silent_input_stops_counting_until_it_speaks(void) {
    start_two_inputs(SLEET_SECONDS(10));
    mark("b", 5);
    pass_time(SLEET_SECONDS(6));
    mark("a", 100);
    CHECK_TEXT(notes(), "w5");
    pass_time(SLEET_SECONDS(5));
    CHECK_TEXT(notes(), "w100");
    push("b", 1, 50);
    mark("a", 200);
    CHECK_TEXT(notes(), "1@50");
    pass_time(SLEET_SECONDS(10));
    CHECK_TEXT(notes(), "w200 idle");
}

static sleet_status stall(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    fake_clock += SLEET_MINUTES(1);
    return SLEET_OK;
}

static void time_lost_to_a_slow_bolt_is_not_silence(void) {
    start_job(TOPOLOGY({INLET("a")}, {INLET("b"), .idle_after = SLEET_SECONDS(10)},
                       {PROBE({.from = "b"})},
                       {.name = "slow", SLEET_BOLT(stall), .inputs = SLEET_INPUTS({.from = "a"})}),
              NULL);
    settle();
    push("a", 1, 1);
    pass_time(SLEET_SECONDS(9));
    CHECK_TEXT(notes(), "");
    pass_time(SLEET_SECONDS(1));
    CHECK_TEXT(notes(), "idle");
}

static sleet_hold *held;

static sleet_status hold_for_a_second(sleet_context *ctx, const sleet_tuple *in) {
    sleet_timer_set(ctx, SLEET_SECONDS(1));
    return sleet_hold_take(ctx, in, &held);
}

static sleet_status release(sleet_context *ctx) {
    SLEET_TRY(sleet_emit(ctx, sleet_tuple_values(sleet_hold_tuple(held))));
    return sleet_hold_ack(ctx, held);
}

static void a_hold_keeps_back_watermarks_and_the_end(void) {
    start_job(TOPOLOGY({INLET("a")},
                       {.name = "later",
                        .type = &(sleet_operator){.process = hold_for_a_second, .timer = release},
                        .inputs = SLEET_INPUTS({.from = "a"})},
                       {PROBE({.from = "later"})}),
              NULL);
    mark("a", 10);
    push("a", 1, 10);
    mark("a", 99);
    end("a");
    CHECK_TEXT(notes(), "w10");
    pass_time(SLEET_SECONDS(1));
    CHECK_TEXT(notes(), "1@10 w99 end0 end");
}

static void a_hold_that_nothing_can_end_fails_the_job(void) {
    sleet_job *job = start_job(TOPOLOGY({INLET("a")}, {.name = "miser",
                                                       SLEET_BOLT(hold_for_a_second),
                                                       .inputs = SLEET_INPUTS({.from = "a"})}),
                               NULL);
    push("a", 1, 10);
    CHECK_STATUS(sleet_job_finish(job, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "bolt \"miser\": it still holds tuples at the end of input");
}

static sleet_status tick(sleet_context *ctx) {
    (void)ctx;
    note("tick");
    return SLEET_OK;
}

static void a_periodic_timer_keeps_its_phase_and_skips_what_it_missed(void) {
    sleet_job *job = start_job(
        TOPOLOGY({INLET("a")}, {.name = "ticker",
                                .type = &(sleet_operator){.process = stall, .timer = tick},
                                .inputs = SLEET_INPUTS({.from = "a"}),
                                .timer_every = SLEET_MILLIS(10)}),
        NULL);
    pass_time(SLEET_MILLIS(9));
    CHECK_TEXT(notes(), "");
    CHECK_INT(sleet_job_timeout(job), SLEET_MILLIS(1));
    pass_time(SLEET_MILLIS(36));
    CHECK_TEXT(notes(), "tick");
    pass_time(SLEET_MILLIS(5));
    CHECK_TEXT(notes(), "tick");
}

static sleet_status race(sleet_context *ctx) {
    int64_t *time = sleet_state(ctx);
    sleet_watermark_advance(ctx, ++*time);
    return sleet_emit(ctx, SLEET_VALUES(sleet_i64(0), sleet_timestamp(*time)));
}

static sleet_status declare_aligning(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ALIGNS);
    return SLEET_OK;
}

static sleet_status ignore(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static void a_spout_far_ahead_of_a_join_waits_for_the_slowest(void) {
    start_job(TOPOLOGY({.name = "fast",
                        .type = &(sleet_operator){.state_size = sizeof(int64_t), .next = race},
                        .fields = SLEET_FIELDS("key", "ts"),
                        .time = "ts"},
                       {INLET("slow")},
                       {.name = "join",
                        .type = &(sleet_operator){.declare = declare_aligning, .process = ignore},
                        .inputs = SLEET_INPUTS({.from = "fast"}, {.from = "slow"})}),
              NULL);
    settle();
    CHECK(count_of("fast", "emitted") < 10000);
    mark("slow", 50000);
    CHECK(count_of("fast", "emitted") > 50000 && count_of("fast", "emitted") < 60000);
}

/* Pacing by share. Each spout reads as far as the test lets it, on a clock of its own. */

typedef struct reader {
    int64_t read, limit, length;
    sleet_time epoch;
} reader;

static reader readers[2];

static sleet_status read_on(sleet_context *ctx) {
    reader *r = &readers[*(const int *)sleet_config(ctx)];
    if (r->read == r->limit) return SLEET_AGAIN;
    sleet_progress_set(ctx, (double)++r->read / (double)r->length);
    sleet_watermark_advance(ctx, r->epoch + r->read);
    return sleet_emit(ctx, SLEET_VALUES(sleet_i64(0), sleet_timestamp(r->epoch + r->read)));
}

static sleet_status declare_aligning_by_key(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ALIGNS_BY_KEY);
    return SLEET_OK;
}

static void start_readers(reader first, reader second) {
    static const int numbers[] = {0, 1};
    static const sleet_operator join = {.declare = declare_aligning_by_key, .process = ignore};
    const sleet_fields *fields = SLEET_FIELDS("key", "ts");
    readers[0] = first;
    readers[1] = second;
    start_job(
        TOPOLOGY({.name = "a",
                  SLEET_SPOUT(read_on),
                  .config = &numbers[0],
                  .fields = fields,
                  .time = "ts"},
                 {.name = "b",
                  SLEET_SPOUT(read_on),
                  .config = &numbers[1],
                  .fields = fields,
                  .time = "ts"},
                 {INLET("no share")},
                 {.name = "join",
                  .type = &join,
                  .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"}, {.from = "no share"})}),
        NULL);
    settle();
}

static void under_key_clocks_spouts_keep_pace_by_the_share_they_have_read(void) {
    start_readers((reader){.limit = 100000, .length = 100000},
                  (reader){.limit = 100, .length = 1000, .epoch = SLEET_MINUTES(60)});
    CHECK(readers[0].read > 10000 && readers[0].read < 20000);
    readers[1].limit = 500;
    pass_time(SLEET_SECONDS(1));
    CHECK(readers[0].read > 50000 && readers[0].read < 60000);
}

static void a_share_that_falls_stops_no_spout(void) {
    const reader half = {.limit = 10000, .length = 20000};
    start_readers(half, half);
    readers[0].limit = readers[0].length = readers[1].limit = readers[1].length = 100000;
    pass_time(SLEET_SECONDS(1));
    CHECK_INT(readers[0].read, 100000);
    CHECK_INT(readers[1].read, 100000);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_watermark_is_the_least_of_the_inputs_and_never_goes_back),
        TEST(a_tuple_at_the_watermark_is_not_late),
        TEST(a_descending_stream_has_mirrored_watermarks),
        TEST(lateness_is_inherited_along_with_the_time),
        TEST(a_silent_input_stops_counting_until_it_speaks),
        TEST(time_lost_to_a_slow_bolt_is_not_silence),
        TEST(a_hold_keeps_back_watermarks_and_the_end),
        TEST(a_hold_that_nothing_can_end_fails_the_job),
        TEST(a_periodic_timer_keeps_its_phase_and_skips_what_it_missed),
        TEST(a_spout_far_ahead_of_a_join_waits_for_the_slowest),
        TEST(under_key_clocks_spouts_keep_pace_by_the_share_they_have_read),
        TEST(a_share_that_falls_stops_no_spout),
    };
    return RUN_SUITE("event time", cases, argc, argv);
}
