/* SLEET_BLOCKING_MAP: order, bounds, faults, checkpoints and acks. */
#include "support/bolt.h"
#include "support/process.h"

#include <sleet/sleet.h>
#include <stdatomic.h>
#include <stdio.h>

#define PATIENCE SLEET_SECONDS(30)
#define AWAIT(harness, stream, count) \
    CHECK_OK(sleet_harness_await(harness, stream, count, PATIENCE, &test_error))

static const sleet_harness_input numbers = {.fields = SLEET_FIELDS("n")};
#define LOOK_UP .reads = SLEET_FIELDS("n"), .writes = SLEET_FIELDS("name"), .apply = look_up
#define CONFIG(...) \
    (&(sleet_harness_config){ \
        .bolt = {SLEET_BLOCKING_MAP(.state_size = sizeof(connection), __VA_ARGS__)}, \
        .inputs = {&numbers, 1}, \
        .options = {.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR}, \
    })

/* The server that the function calls. Each test starts with it zeroed. */
static struct {
    atomic_int calls, released;
    atomic_int first_waits_for; /* the call for 0 returns once there have been this many */
    atomic_int failures_left;
    sleet_status failure;
} server;

typedef struct connection {
    char answer[32];
} connection;

static void reset_server(int failures, sleet_status failure) {
    server.calls = server.released = server.first_waits_for = 0;
    server.failures_left = failures;
    server.failure = failure;
}

static sleet_status look_up(sleet_row *row) {
    connection *link = row->state;
    int32_t n;
    SLEET_TRY(sleet_get_i32(&row->in[0], &n));
    server.calls++;
    while (!n && server.calls < server.first_waits_for && sleet_deadline_left(&row->deadline))
        sleep_for(SLEET_MILLIS(1));
    if (server.failures_left-- > 0) return sleet_error_set(row->err, server.failure, "no route");
    if (n < 0) return sleet_row_set_aside(row, "%d is unknown", n);
    row->keep = n != 13;
    snprintf(link->answer, sizeof link->answer, "#%d", n);
    row->out[0] = sleet_text(link->answer);
    return SLEET_OK;
}

static void hang_up(void *link) {
    (void)link;
    server.released++;
}

static void a_slow_call_keeps_its_place_and_bounds_the_others(void) {
    reset_server(0, SLEET_OK);
    server.first_waits_for = 1000;
    sleet_harness *h = bolt_start(CONFIG(LOOK_UP, .threads = 4, .max_pending = 8));
    for (int n = 0; n < 40; n++) QUEUE(h, 0, sleet_i64(n));
    WAIT_UNTIL(sleet_harness_advance(h, 0, NULL) == SLEET_OK && server.calls >= 8, PATIENCE);
    CHECK_STATUS(sleet_harness_await(h, NULL, 1, SLEET_MILLIS(50), NULL), SLEET_ERR_TIMEOUT);
    CHECK_INT(server.calls, 8);

    server.first_waits_for = 0;
    AWAIT(h, NULL, 39);
    const char *expected = "";
    for (int n = 0; n < 40; n++)
        if (n != 13) expected = scratch_printf("%s%d,#%d\n", expected, n, n);
    CHECK_TAKE(h, expected);
    CHECK_INT(sleet_harness_counter(h, "filtered"), 1);
}

static void a_checkpoint_waits_for_the_calls_under_way(void) {
    reset_server(3, SLEET_ERR_IO);
    sleet_harness *h = bolt_start(CONFIG(LOOK_UP, .threads = 2, .release = hang_up));
    QUEUE(h, 0, sleet_i64(1));
    QUEUE(h, 0, sleet_i64(2));
    CHECK_OK(sleet_harness_checkpoint(h, &test_error));
    CHECK_INT(sleet_harness_counter(h, "retries"), 3);

    /* The crash cancels a call that would never have returned. */
    server.first_waits_for = 1000;
    PUSH(h, 0, sleet_i64(0));
    WAIT_UNTIL(server.calls == 6, PATIENCE);
    CHECK_OK(sleet_harness_restart(h, 0, &test_error));
    CHECK_INT(server.released, 2);
    CHECK_TAKE(h, "1,#1\n2,#2\n");
}

static void a_refused_row_is_set_aside_until_all_are(void) {
    reset_server(0, SLEET_OK);
    sleet_harness *h = bolt_start(CONFIG(LOOK_UP, .refusals_max = 3));
    QUEUE(h, 0, sleet_i64(-1));
    for (int i = 0; i < 5; i++) QUEUE(h, 0, sleet_text("ERR"));
    QUEUE(h, 0, sleet_i64(1));
    AWAIT(h, NULL, 1);
    AWAIT(h, "failed", 6);
    const char *failed = sleet_harness_take(h, "failed");
    CHECK_CONTAINS(failed, "-1 is unknown");
    CHECK_CONTAINS(failed, "wrong type: \\\"n\\\" is string");

    for (int i = 0; i < 5; i++) QUEUE(h, 0, sleet_i64(-2));
    CHECK_STATUS(sleet_harness_finish(h, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "-2 is unknown");
}

static void an_error_of_the_set_up_fails_the_job_at_once(void) {
    reset_server(1, SLEET_ERR_INVALID);
    sleet_harness *h = bolt_start(CONFIG(LOOK_UP));
    QUEUE(h, 0, sleet_i64(1));
    CHECK_STATUS(sleet_harness_finish(h, &test_error), SLEET_ERR_INVALID);
    CHECK_CONTAINS(test_error.message, "bolt \"bolt\": no route");
    CHECK_INT(server.calls, 1);
}

static void an_outage_past_retry_for_fails_the_job(void) {
    reset_server(1000, SLEET_ERR_IO);
    sleet_harness *h = bolt_start(CONFIG(LOOK_UP, .retry_for = SLEET_MILLIS(20)));
    QUEUE(h, 0, sleet_i64(1));
    CHECK_STATUS(sleet_harness_finish(h, &test_error), SLEET_ERR_IO);
    CHECK_CONTAINS(test_error.message, "no route (gave up after");
}

static void mistakes_are_caught_in_the_plan(void) {
    CHECK_CONTAINS(bolt_refusal(CONFIG(.threads = 2)), "a function in `apply`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(LOOK_UP, .threads = 4, .max_pending = 2)), "`max_pending`");
    CHECK_CONTAINS(bolt_refusal(CONFIG(.reads = SLEET_FIELDS("m"), .apply = look_up)),
                   "no field \"m\"; the fields are \"n\"");
}

/* Acked mode */

static struct { int emitted, acked, failed, received; } tally;

static sleet_status next_number(sleet_context *ctx) {
    if (tally.emitted == 10) return SLEET_END;
    const int n = tally.emitted++;
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_i64(n == 5 ? -1 : n)),
                           &(sleet_emit_options){.message_id = (uint64_t)n + 1});
}

static sleet_status count_ack(sleet_context *ctx, uint64_t id) {
    (void)ctx, (void)id;
    tally.acked++;
    return SLEET_OK;
}

static sleet_status count_fail(sleet_context *ctx, uint64_t id) {
    (void)ctx, (void)id;
    tally.failed++;
    return SLEET_OK;
}

static sleet_status refuse_seven(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    tally.received++;
    return in->values[0].i64 == 7 ? SLEET_NACK : SLEET_OK;
}

static void acks_wait_for_the_call_and_follow_its_tuple(void) {
    static const sleet_operator counting = {
        .next = next_number, .ack = count_ack, .fail = count_fail};
    const sleet_topology topology = {
        .acked = true,
        .ack_timeout = SLEET_SECONDS(1),
        .components =
            SLEET_COMPONENTS({.name = "numbers", .type = &counting, .fields = SLEET_FIELDS("n")},
                             {.name = "names",
                              SLEET_FROM("numbers"),
                              SLEET_BLOCKING_MAP(LOOK_UP, .state_size = sizeof(connection))},
                             {.name = "out", SLEET_FROM("names"), SLEET_BOLT(refuse_seven)}),
    };
    reset_server(0, SLEET_OK);
    server.first_waits_for = 1000;
    sleet_time now = SLEET_SECONDS(1704067200);
    sleet_job *job;
    CHECK_OK(sleet_job_new(&topology, &(sleet_options){.clock = &now, .log_level = SLEET_LOG_ERROR},
                           &job, &test_error));
    for (int step = 0; step < 100; step++, now += SLEET_MILLIS(50))
        while (sleet_job_step(job, 0, &test_error) == SLEET_OK) continue;
    const int early = tally.acked + tally.failed;
    server.first_waits_for = 0;
    WAIT_UNTIL(sleet_job_step(job, 0, &test_error) >= SLEET_END, PATIENCE);
    sleet_job_free(job);
    CHECK_INT(early, 0);
    CHECK_INT(tally.received, 9);
    CHECK_INT(tally.acked, 9); /* with the one that was set aside */
    CHECK_INT(tally.failed, 1);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_slow_call_keeps_its_place_and_bounds_the_others),
        TEST(a_checkpoint_waits_for_the_calls_under_way),
        TEST(a_refused_row_is_set_aside_until_all_are),
        TEST(an_error_of_the_set_up_fails_the_job_at_once),
        TEST(an_outage_past_retry_for_fails_the_job),
        TEST(mistakes_are_caught_in_the_plan),
        TEST(acks_wait_for_the_call_and_follow_its_tuple),
    };
    return RUN_SUITE("blocking_map", cases, argc, argv);
}
