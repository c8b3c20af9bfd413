/* Tuple trees, against what Storm's own tests expect of them. */
#include "runtime/coordinator/coordinator.h"
#include "runtime/worker/acker.h"
#include "support/files.h"
#include "tests/runtime/probe.h"

#include <inttypes.h>

enum { HOLDS_MAX = 8 };

static struct {
    uint64_t wanted, emitted;
    sleet_context *spout, *holder;
    sleet_hold *holds[HOLDS_MAX];
    size_t held;
} run;

static sleet_status feed_open(sleet_context *ctx) {
    memset(&run, 0, sizeof run);
    run.spout = ctx;
    return SLEET_OK;
}

static sleet_status feed_next(sleet_context *ctx) {
    if (run.emitted == run.wanted) return SLEET_AGAIN;
    run.emitted++;
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_u64(run.emitted)),
                           &(sleet_emit_options){.message_id = run.emitted});
}

static sleet_status feed_ack(sleet_context *ctx, uint64_t id) {
    (void)ctx;
    note("ack%" PRIu64, id);
    return SLEET_OK;
}

static sleet_status feed_fail(sleet_context *ctx, uint64_t id) {
    (void)ctx;
    note("fail%" PRIu64, id);
    return SLEET_OK;
}

static const sleet_operator feeder = {
    .open = feed_open, .next = feed_next, .ack = feed_ack, .fail = feed_fail};

static void feed(uint64_t count) {
    run.wanted += count;
    sleet_wake(run.spout);
    settle();
}

static sleet_status pass(sleet_context *ctx, const sleet_tuple *in) {
    return sleet_forward(ctx, in);
}

static sleet_status hold(sleet_context *ctx, const sleet_tuple *in) {
    run.holder = ctx;
    return sleet_hold_take(ctx, in, &run.holds[run.held++]);
}

/* Emits one tuple, anchored to all of them, once it holds as many as its config says. */
static sleet_status gather(sleet_context *ctx, const sleet_tuple *in) {
    sleet_hold **holds = sleet_state(ctx);
    size_t count = 0;
    while (holds[count]) count++;
    SLEET_TRY(sleet_hold_take(ctx, in, &holds[count++]));
    if (count < *(const size_t *)sleet_config(ctx)) return SLEET_OK;
    holds[count] = holds[0]; /* anchored twice */
    SLEET_TRY(sleet_emit_with(ctx, sleet_tuple_values(in),
                              &(sleet_emit_options){.anchors = holds, .anchor_count = count + 1}));
    for (size_t i = 0; i < count; i++) SLEET_TRY(sleet_hold_ack(ctx, holds[i]));
    memset(holds, 0, HOLDS_MAX * sizeof(sleet_hold *));
    return SLEET_OK;
}

static const sleet_operator gatherer = {.state_size = HOLDS_MAX * sizeof(sleet_hold *),
                                        .process = gather};

#define FEEDER \
    { .name = "feed", .type = &feeder, .fields = SLEET_FIELDS("n") }
#define BOLT(name_, function, from_) \
    { .name = (name_), SLEET_BOLT(function), .inputs = SLEET_INPUTS({.from = (from_)}) }
#define ACKED(...) \
    (&(const sleet_topology){.acked = true, \
                             .ack_timeout = SLEET_SECONDS(10), \
                             .components = SLEET_COMPONENTS(__VA_ARGS__)})

static void ack_hold(size_t index) {
    CHECK_OK(sleet_hold_ack(run.holder, run.holds[index]));
    settle();
}

static void a_tuple_is_acked_once_all_its_descendants_are(void) {
    start_job(ACKED(FEEDER, BOLT("a", pass, "feed"), BOLT("b", pass, "feed"),
                    {.name = "last",
                     SLEET_BOLT(hold),
                     .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"})}),
              NULL);
    feed(1);
    CHECK_INT(sleet_hold_tuple(run.holds[0])->id->count, 1);
    ack_hold(1);
    CHECK_TEXT(notes(), "");
    ack_hold(0);
    CHECK_TEXT(notes(), "ack1");
}

static void an_output_of_several_inputs_holds_all_their_roots_open(void) {
    start_job(ACKED(FEEDER, BOLT("a", pass, "feed"), BOLT("b", pass, "feed"),
                    {.name = "four",
                     .type = &gatherer,
                     .config = &(size_t){4},
                     .inputs = SLEET_INPUTS({.from = "a"}, {.from = "b"})},
                    BOLT("next", pass, "four"), BOLT("last", hold, "next")),
              NULL);
    feed(1);
    feed(1);
    CHECK_INT(sleet_hold_tuple(run.holds[0])->id->count, 2);
    CHECK_TEXT(notes(), "");
    ack_hold(0);
    CHECK_TEXT(notes(), "ack1 ack2");

    feed(2);
    CHECK_OK(sleet_hold_fail(run.holder, run.holds[1], "no"));
    settle();
    CHECK_TEXT(notes(), "fail3 fail4");
}

static void anchoring_twice_to_one_input_gives_one_ack(void) {
    start_job(ACKED(FEEDER,
                    {.name = "one",
                     .type = &gatherer,
                     .config = &(size_t){1},
                     .inputs = SLEET_INPUTS({.from = "feed"})},
                    BOLT("last", hold, "one")),
              NULL);
    feed(1);
    CHECK_TEXT(notes(), "");
    ack_hold(0);
    pass_time(SLEET_MINUTES(1));
    CHECK_TEXT(notes(), "ack1");
}

static void an_unacked_tuple_times_out_and_its_neighbours_do_not(void) {
    start_job(ACKED(FEEDER, BOLT("last", hold, "feed")), NULL);
    feed(3);
    ack_hold(0);
    ack_hold(2);
    pass_time(SLEET_SECONDS(9));
    CHECK_TEXT(notes(), "ack1 ack3");
    pass_time(SLEET_SECONDS(2));
    CHECK_TEXT(notes(), "fail2");
    ack_hold(1);
    CHECK_TEXT(notes(), "");
}

static void a_bolt_can_reset_the_timeout(void) {
    start_job(ACKED(FEEDER, BOLT("last", hold, "feed")), NULL);
    feed(1);
    for (int i = 0; i < 3; i++) {
        pass_time(SLEET_SECONDS(7));
        sleet_hold_reset_timeout(run.holder, run.holds[0]);
    }
    ack_hold(0);
    CHECK_TEXT(notes(), "ack1");
}

static sleet_status pause_after_one(sleet_context *ctx, const sleet_tuple *in) {
    (void)in;
    run.holder = ctx;
    sleet_input_pause(ctx, true);
    return SLEET_OK;
}

static void tuples_that_wait_behind_a_slow_sink_are_not_failed(void) {
    start_job(ACKED(FEEDER, BOLT("a", pass, "feed"), BOLT("slow", pause_after_one, "a")), NULL);
    feed(3);
    for (int i = 0; i < 2; i++) {
        pass_time(SLEET_HOURS(1));
        sleet_input_pause(run.holder, false);
    }
    settle();
    CHECK_TEXT(notes(), "ack1 ack2 ack3");
}

static void the_pending_limit_pauses_the_spout(void) {
    start_job(&(sleet_topology){.acked = true,
                                .max_pending = 3,
                                .components = SLEET_COMPONENTS(FEEDER, BOLT("last", hold, "feed"))},
              NULL);
    feed(6);
    CHECK_INT(run.emitted, 3);
    ack_hold(1);
    CHECK_INT(run.emitted, 4);
}

static sleet_status refuse_even(sleet_context *ctx, const sleet_tuple *in) {
    return in->values[0].u64 % 2 ? SLEET_OK : sleet_fail(ctx, SLEET_NACK, "it is even");
}

static void a_nack_fails_the_tree_or_else_goes_to_the_failed_stream(void) {
    start_job(ACKED(FEEDER, BOLT("odd", refuse_even, "feed")), NULL);
    feed(2);
    CHECK_TEXT(notes(), "ack1 fail2");
    CHECK_INT(count_of(NULL, "failed"), 0);

    start_job(TOPOLOGY(FEEDER, BOLT("odd", refuse_even, "feed")), NULL);
    feed(2);
    CHECK_TEXT(notes(), "ack1 ack2");
    CHECK_INT(count_of("odd", "failed"), 1);
}

static void a_tuple_with_no_subscriber_is_acked(void) {
    start_job(ACKED(FEEDER), NULL);
    feed(1);
    CHECK_TEXT(notes(), "ack1");
}

static void nothing_is_processed_before_the_first_step(void) {
    start_job(ACKED(FEEDER, BOLT("a", pass, "feed")), NULL);
    run.wanted = 1;
    CHECK_INT(count_of("a", "received"), 0);
    settle();
    CHECK_INT(count_of("a", "received"), 1);
}

static void under_checkpoints_a_message_is_acked_when_one_covers_it(void) {
    sleet_job *job = start_job(ACKED(FEEDER, BOLT("a", pass, "feed")),
                               &(sleet_options){.state = scratch_path("state")});
    feed(2);
    CHECK_TEXT(notes(), "");
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    feed(1);
    CHECK_TEXT(notes(), "ack1 ack2");
    CHECK_OK(sleet_job_stop(job, &test_error));
    CHECK_TEXT(notes(), "ack3");
}

/* The root's child has two of its own. Their acks may come before the ack that announces them. */
static void the_acker_completes_a_tree_in_any_order(void) {
    const uint64_t child = 0x11, left = 0x2200, right = 0x330000;
    const uint64_t acks[] = {child ^ left ^ right, left, right};
    for (size_t first = 0; first < 3; first++)
        for (size_t step = 1; step < 3; step++) {
            acker a = {0};
            CHECK_OK(acker_add(&a, 5, child, 42));
            for (size_t i = 0; i < 3; i++)
                CHECK_INT(acker_ack(&a, 5, acks[(first + i * step) % 3]), i == 2 ? 42 : 0);
            CHECK_INT(acker_fail(&a, 5), 0);
            CHECK_INT(acker_count(&a), 0);
            acker_release(&a);
        }
}

static sleet_status feed_two(sleet_context *ctx) {
    run.wanted = 2;
    return run.emitted < run.wanted ? feed_next(ctx) : SLEET_END;
}

static sleet_status ack_all_holds(sleet_context *ctx) {
    while (run.held) SLEET_TRY(sleet_hold_ack(ctx, run.holds[--run.held]));
    return SLEET_OK;
}

/* The spout ends only after its acks, so the end cannot be what makes the bolt flush. */
static void a_spout_that_has_run_out_gets_its_held_tuples_flushed(void) {
    const sleet_operator spout = {
        .open = feed_open, .next = feed_two, .ack = feed_ack, .fail = feed_fail};
    const sleet_operator batcher = {.process = hold, .flush = ack_all_holds};
    sleet_job *job =
        start_job(ACKED({.name = "feed", .type = &spout, .fields = SLEET_FIELDS("n")},
                        BOLT("a", pass, "feed"),
                        {.name = "batch", .type = &batcher, .inputs = SLEET_INPUTS({.from = "a"})}),
                  NULL);
    settle();
    CHECK_TEXT(notes(), "ack2 ack1");
    CHECK_STATUS(sleet_job_step(job, 0, &test_error), SLEET_END);
}

static void free_transport(void *end) {
    transport_free(end);
}

/* The wait for a silent worker is no progress, however long it is. */
static void a_hang_that_recurs_ends_the_job_whatever_its_timeout(void) {
    const sleet_options options = {
        .hang_timeout = SLEET_MINUTES(2), .clock = &fake_clock, .log_level = SLEET_LOG_ERROR};
    const sleet_topology *topology = ACKED(FEEDER);
    plan *p;
    coordinator *c;
    transport *near, *far;
    CHECK_OK(plan_new(topology, &options, &p, &test_error));
    CHECK_OK(coordinator_new(p, &c, &test_error));
    CHECK_OK(transport_new_pair(&near, &far));
    test_defer(free_transport, near);
    test_defer(free_transport, far);
    sleet_duration pause;
    do {
        CHECK(c->restarts < 5);
        CHECK_OK(coordinator_begin(c, near, &test_error));
        while (coordinator_step(c, &test_error) == SLEET_AGAIN) fake_clock += SLEET_SECONDS(1);
    } while (coordinator_recover(c, FAILURE_FAULT, &pause, &test_error) == SLEET_OK);
    CHECK_CONTAINS(test_error.message, "hung for 2m; giving up after 5 failures");
    coordinator_free(c);
    plan_free(p);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_tuple_is_acked_once_all_its_descendants_are),
        TEST(an_output_of_several_inputs_holds_all_their_roots_open),
        TEST(anchoring_twice_to_one_input_gives_one_ack),
        TEST(an_unacked_tuple_times_out_and_its_neighbours_do_not),
        TEST(a_bolt_can_reset_the_timeout),
        TEST(tuples_that_wait_behind_a_slow_sink_are_not_failed),
        TEST(the_pending_limit_pauses_the_spout),
        TEST(a_spout_that_has_run_out_gets_its_held_tuples_flushed),
        TEST(a_nack_fails_the_tree_or_else_goes_to_the_failed_stream),
        TEST(a_tuple_with_no_subscriber_is_acked),
        TEST(nothing_is_processed_before_the_first_step),
        TEST(under_checkpoints_a_message_is_acked_when_one_covers_it),
        TEST(the_acker_completes_a_tree_in_any_order),
        TEST(a_hang_that_recurs_ends_the_job_whatever_its_timeout),
    };
    return RUN_SUITE("acking", cases, argc, argv);
}
