/* A report's balances, in topologies of every shape. */
#include "support/check.h"
#include "support/files.h"
#include "support/jobs.h"

#include <sleet/sleet.h>

enum { READINGS = 100 };

/* Emits the numbers from 0, a second apart, and sets aside one more before every tenth. */
static sleet_status count_up(sleet_context *ctx) {
    int64_t *next = sleet_state(ctx);
    if (*next == READINGS) return SLEET_END;
    if (*next % 10 == 0)
        SLEET_TRY(sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_MALFORMED}));
    const int64_t number = (*next)++;
    return sleet_emit(ctx, SLEET_VALUES(sleet_timestamp(SLEET_SECONDS(number)), sleet_i64(number)));
}

static sleet_status keep_even(sleet_context *ctx, const sleet_tuple *in) {
    return in->values[1].i64 % 2 ? SLEET_OK : sleet_forward(ctx, in);
}

static sleet_status emit_thrice(sleet_context *ctx, const sleet_tuple *in) {
    for (int i = 0; i < 3; i++) SLEET_TRY(sleet_forward(ctx, in));
    return SLEET_OK;
}

static sleet_status sort_out_high(sleet_context *ctx, const sleet_tuple *in) {
    return sleet_emit_with(ctx, sleet_tuple_values(in),
                           &(sleet_emit_options){.stream = in->values[1].i64 >= 70});
}

static sleet_status take_all(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

static sleet_status refuse_first_second(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    return in->values[0].time == 0 ? SLEET_NACK : SLEET_OK;
}

static const sleet_operator counter = {"counter", .state_size = sizeof(int64_t), .next = count_up};
static const sleet_operator evens = {"evens", .process = keep_even};
static const sleet_operator triples = {"triples", .process = emit_thrice};
static const sleet_operator sorter = {"sorter", .process = sort_out_high};
static const sleet_operator sink = {"sink", .process = take_all};
static const sleet_operator picky_sink = {"picky_sink", .process = refuse_first_second};

#define SOURCE \
    { .name = "in", .type = &counter, .fields = SLEET_FIELDS("ts", "n"), .time = "ts" }

static void free_job(void *job) {
    sleet_job_free(job);
}

static void free_report(void *report) {
    sleet_report_free(report);
}

static const sleet_report *run(sleet_components components) {
    sleet_job *job;
    sleet_report *report;
    CHECK_OK(sleet_job_new(lasting_topology(&(sleet_topology){"shapes", .components = components}),
                           &(sleet_options){.log_level = SLEET_LOG_ERROR}, &job, &test_error));
    test_defer(free_job, job);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_OK(sleet_job_report(job, &report));
    test_defer(free_report, report);
    return report;
}
#define RUN_JOB(...) run((sleet_components)SLEET_COMPONENTS(__VA_ARGS__))

static const char *balance_of(const sleet_report *report, const char *component) {
    const sleet_balance b = sleet_report_balance(report, component);
    if (!b.component) return "none";
    CHECK_INT(b.pending, 0);
    return scratch_printf("%d %s + %d = %d %s + %d malformed + %d failed + %d filtered",
                          (int)b.entered, b.of_rows ? "rows" : "readings", (int)b.added,
                          (int)b.arrived, b.is_output ? "written" : "used",
                          (int)b.set_aside[SLEET_MALFORMED], (int)b.set_aside[SLEET_FAILED],
                          (int)b.filtered);
}

static void each_sink_has_only_what_leads_to_it(void) {
    const sleet_report *report =
        RUN_JOB(SOURCE, {.name = "evens", .type = &evens, SLEET_FROM("in")},
                {.name = "some", .type = &picky_sink, SLEET_FROM("evens")},
                {.name = "triples", .type = &triples, SLEET_FROM("in")},
                {.name = "many", .type = &sink, SLEET_FROM("triples")},
                {.name = "bin", .type = &sink, .inputs = SLEET_INPUTS({"*", .stream = "rejects"})});
    CHECK_TEXT(balance_of(report, "some"),
               "110 readings + 0 = 49 written + 10 malformed + 1 failed + 50 filtered");
    CHECK_TEXT(balance_of(report, "many"),
               "110 readings + 200 = 300 written + 10 malformed + 0 failed + 0 filtered");
    CHECK_TEXT(balance_of(report, "evens"), "none");
    CHECK_TEXT(balance_of(report, "bin"), "none");
}

static void a_window_closes_one_balance_and_opens_another(void) {
    const sleet_report *report =
        RUN_JOB(SOURCE,
                {.name = "sums",
                 SLEET_FROM("in"),
                 SLEET_WINDOW(.size = SLEET_SECONDS(10),
                              .aggregates = SLEET_AGGREGATES({SLEET_SUM, .field = "n"}))},
                {.name = "out", .type = &picky_sink, SLEET_FROM("sums")});
    CHECK_TEXT(balance_of(report, "sums"),
               "110 readings + 0 = 100 used + 10 malformed + 0 failed + 0 filtered");
    CHECK_TEXT(balance_of(report, "out"),
               "10 rows + 0 = 9 written + 0 malformed + 1 failed + 0 filtered");
}

static void a_tuple_that_comes_by_two_ways_counts_twice(void) {
    const sleet_report *report = RUN_JOB(
        SOURCE, {.name = "evens", .type = &evens, SLEET_FROM("in")},
        {.name = "out", .type = &sink, .inputs = SLEET_INPUTS({.from = "in"}, {.from = "evens"})});
    CHECK_TEXT(balance_of(report, "out"),
               "220 readings + 0 = 150 written + 20 malformed + 0 failed + 50 filtered");
}

static void a_broadcast_adds_and_another_stream_filters(void) {
    const sleet_report *report = RUN_JOB(
        SOURCE,
        {.name = "sorter",
         .type = &sorter,
         SLEET_FROM("in"),
         .streams = SLEET_STREAMS({"high", .fields = SLEET_FIELDS("ts", "n")})},
        {.name = "high", .type = &sink, .inputs = SLEET_INPUTS({"sorter", .stream = "high"})},
        {.name = "all",
         .type = &sink,
         .parallelism = 2,
         .inputs = SLEET_INPUTS({"in", .grouping = SLEET_BY_ALL})});
    CHECK_TEXT(balance_of(report, "high"),
               "110 readings + 0 = 30 written + 10 malformed + 0 failed + 70 filtered");
    CHECK_TEXT(balance_of(report, "all"),
               "110 readings + 100 = 200 written + 10 malformed + 0 failed + 0 filtered");
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(each_sink_has_only_what_leads_to_it),
        TEST(a_window_closes_one_balance_and_opens_another),
        TEST(a_tuple_that_comes_by_two_ways_counts_twice),
        TEST(a_broadcast_adds_and_another_stream_filters),
    };
    return RUN_SUITE("balance", cases, argc, argv);
}
