/* Which changes of a bolt keep its state, and what a drain does, in embedded jobs. */
#include "probe.h"
#include "support/files.h"

typedef struct counter_config {
    const sleet_fields *columns;
} counter_config;

static sleet_status declare(sleet_context *ctx) {
    const counter_config *config = sleet_config(ctx);
    return sleet_declare_list(ctx, "columns", config->columns);
}

static sleet_status count(sleet_context *ctx, const sleet_tuple *in) {
    (void)in;
    int64_t *seen = sleet_state(ctx);
    note("%d", (int)++*seen);
    return SLEET_OK;
}

static sleet_status save(sleet_context *ctx) {
    const int64_t *seen = sleet_state(ctx);
    return sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_i64(*seen)));
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    return sleet_get_i64(record.items, sleet_state(ctx));
}

static const sleet_operator counter = {.name = "counter",
                                       .declare = declare,
                                       .state_size = sizeof(int64_t),
                                       .process = count,
                                       .save = save,
                                       .restore = restore};

#define COUNTING(by, ...) \
    TOPOLOGY({INLET("in")}, {.name = "count", \
                             .inputs = SLEET_INPUTS({.from = "in", .fields = SLEET_FIELDS(by)}), \
                             SLEET_USE(counter, counter_config, SLEET_FIELDS(__VA_ARGS__))})

static sleet_options with_state(bool drain) {
    return (sleet_options){.state = scratch_path("state"), .drain = drain};
}

/* Gives the job one tuple, stops it, and returns its count. */
static const char *count_one(const sleet_topology *topology) {
    const sleet_options options = with_state(false);
    sleet_job *job = start_job(topology, &options);
    push("in", 1, 1);
    CHECK_OK(sleet_job_stop(job, &test_error));
    crash_job();
    return notes();
}

static void drain(const sleet_topology *topology) {
    const sleet_options options = with_state(true);
    CHECK_OK(sleet_job_finish(start_job(topology, &options), &test_error));
    crash_job();
}

static void check_refused(const sleet_topology *topology, const char *cause) {
    const sleet_options options = with_state(false);
    CHECK_STATUS(try_job(topology, &options), SLEET_ERR_STATE);
    CHECK_CONTAINS(test_error.message, cause);
}

static void a_list_may_gain_items_but_lose_none(void) {
    CHECK_TEXT(count_one(COUNTING("key", "temp", "hum")), "1");
    CHECK_TEXT(count_one(COUNTING("key", "wind", "hum", "temp")), "2");
    check_refused(COUNTING("key", "wind", "humidity", "temp"), "has lost hum from its columns");
    CHECK_TEXT(count_one(COUNTING("key", "wind", "hum", "temp")), "3");
}

static void another_grouping_needs_a_drain(void) {
    CHECK_TEXT(count_one(COUNTING("key", "temp")), "1");
    check_refused(COUNTING("ts", "temp"), "\"count\" had inputs");
    drain(COUNTING("key", "temp"));
    CHECK_TEXT(count_one(COUNTING("ts", "temp")), "1");
}

static void a_drain_keeps_state_and_counts_until_the_next_run(void) {
    CHECK_TEXT(count_one(COUNTING("key", "temp")), "1");
    drain(COUNTING("key", "temp"));
    CHECK_TEXT(count_one(COUNTING("key", "temp")), "2");
    check_refused(COUNTING("key", "hum"), "with --drain");
}

/* Had the end of the slower input moved the watermark, that input's next tuple would be late. */
static void a_drain_moves_no_watermark(void) {
    const sleet_topology *topology = TOPOLOGY(
        {INLET("a")}, {INLET("b")},
        {.name = "probe", .type = &probe, .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"})});
    const sleet_options options = with_state(false);
    sleet_job *job = start_job(topology, &options);
    mark("a", 10);
    mark("b", 20);
    CHECK_OK(sleet_job_stop(job, &test_error));
    crash_job();
    notes();

    drain(topology);
    CHECK_TEXT(notes(), "w10 end0 end1 end");
    start_job(topology, &options);
    push("a", 1, 15);
    CHECK_TEXT(notes(), "w10 1@15");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_list_may_gain_items_but_lose_none),
        TEST(another_grouping_needs_a_drain),
        TEST(a_drain_keeps_state_and_counts_until_the_next_run),
        TEST(a_drain_moves_no_watermark),
    };
    return RUN_SUITE("settings", cases, argc, argv);
}
