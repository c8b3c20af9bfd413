/* The embedded job: pushing, backpressure, errors, side streams and waking. */
#include "support/files.h"
#include "tests/runtime/probe.h"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#define BOLT(name_, function) \
    { .name = (name_), SLEET_BOLT(function), .inputs = SLEET_INPUTS({.from = "in"}) }

static sleet_context *captured;

static sleet_status pause_input(sleet_context *ctx, const sleet_tuple *in) {
    (void)in;
    if (!captured) sleet_input_pause(ctx, true);
    captured = ctx;
    return SLEET_OK;
}

static void a_stalled_sink_pushes_back_and_loses_nothing(void) {
    captured = NULL;
    sleet_job *job = start_job(TOPOLOGY({INLET("in")}, BOLT("sink", pause_input)), NULL);
    uint64_t pushed = 0;
    while (sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(1), sleet_timestamp(1)),
                            NULL) == SLEET_OK) {
        CHECK(++pushed < 50000);
        if (pushed % 100 == 0) settle();
    }
    CHECK_INT(count_of("sink", "received"), 1);
    sleet_input_pause(captured, false);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(count_of("sink", "received"), pushed);
    CHECK_STATUS(
        sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(1), sleet_timestamp(1)), NULL),
        SLEET_END);
}

static sleet_status note_size(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    note("%u", in->values[0].size);
    return SLEET_OK;
}

static void a_wrong_tuple_fails_only_its_push(void) {
    static const char big[SLEET_TUPLE_BYTES_MAX + 1];
    start_job(TOPOLOGY({INLET("in")}, BOLT("sink", note_size)), NULL);
    sleet_inlet *in = inlet_named("in");
    CHECK_STATUS(sleet_inlet_push(in, SLEET_VALUES(sleet_i64(1)), &test_error), SLEET_ERR_INVALID);
    CHECK_TEXT(test_error.message, "spout \"in\": a tuple has 1 value, but the fields of stream "
                                   "\"default\" are \"key\", \"ts\"");
    CHECK_STATUS(sleet_inlet_push(in, SLEET_VALUES(sleet_i64(1), sleet_i64(1)), &test_error),
                 SLEET_ERR_TYPE);
    CHECK_CONTAINS(test_error.message, "the time field \"ts\"");
    CHECK_STATUS(sleet_inlet_push(in,
                                  SLEET_VALUES(sleet_binary(big, sizeof big), sleet_timestamp(1)),
                                  &test_error),
                 SLEET_ERR_LIMIT);
    CHECK_OK(sleet_inlet_push(
        in, SLEET_VALUES(sleet_binary(big, sizeof big - 1), sleet_timestamp(1)), &test_error));
    settle();
    CHECK_TEXT(notes(), "16777216");
}

static sleet_status want_text(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    sleet_str text;
    return sleet_get_string(sleet_tuple_named(in, "no such field"), &text);
}

static void an_error_names_its_component_and_stays(void) {
    sleet_job *job = start_job(TOPOLOGY({INLET("in")}, BOLT("picky", want_text)), NULL);
    CHECK_OK(
        sleet_inlet_push(inlet_named("in"), SLEET_VALUES(sleet_i64(1), sleet_timestamp(1)), NULL));
    CHECK_STATUS(sleet_job_finish(job, NULL), SLEET_ERR_NOT_FOUND);
    CHECK_STATUS(sleet_job_step(job, 0, &test_error), SLEET_ERR_NOT_FOUND);
    CHECK_TEXT(test_error.message, "bolt \"picky\": not found");
}

static sleet_status refuse_to_open(sleet_context *ctx) {
    return sleet_fail(ctx, SLEET_ERR_IO, "no such port");
}

static void note_close(sleet_context *ctx) {
    note("close %s", sleet_component_name(ctx));
}

static void a_task_that_fails_to_open_is_closed(void) {
    const sleet_operator type = {.open = refuse_to_open, .process = note_size, .close = note_close};
    CHECK_STATUS(
        try_job(TOPOLOGY({INLET("in")},
                         {.name = "a", .type = &type, .inputs = SLEET_INPUTS({.from = "in"})},
                         {.name = "b", .type = &type, .inputs = SLEET_INPUTS({.from = "in"})}),
                NULL),
        SLEET_ERR_IO);
    CHECK_TEXT(test_error.message, "bolt \"a\": no such port");
    CHECK_TEXT(notes(), "close a");
}

static sleet_status set_aside(sleet_context *ctx, const sleet_tuple *in) {
    if (in->values[0].i64)
        return sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_LATE,
                                                    .detail = "too old",
                                                    .schema = in->origin->schema,
                                                    .values = in->values});
    return sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_MALFORMED,
                                                .detail = "no time",
                                                .source = "a.csv",
                                                .line = 7,
                                                .text = {"x\033[2J", 5}});
}

static sleet_status note_json(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    sleet_buffer json = {0};
    const sleet_status status = sleet_values_to_json(sleet_tuple_fields(in), in->values, &json);
    note("%.*s", (int)json.size, json.data);
    sleet_buffer_release(&json);
    return status;
}

static void side_streams_are_counted_whether_or_not_they_are_read(void) {
    sleet_job *job =
        start_job(TOPOLOGY({INLET("in")}, BOLT("sieve", set_aside),
                           {.name = "log",
                            SLEET_BOLT(note_json),
                            .inputs = SLEET_INPUTS({.from = "sieve", .stream = "late"})}),
                  NULL);
    push("in", 0, 0);
    push("in", 0, 0);
    push("in", 5, 0);
    CHECK_TEXT(notes(), "{\"reason\":\"late\",\"component\":\"sieve\",\"source\":\"in\",\"line\":"
                        "null,\"detail\":\"too old\","
                        "\"text\":\"{\\\"key\\\":5,\\\"ts\\\":\\\"1970-01-01T00:00:00Z\\\"}\"}");
    CHECK_OK(sleet_job_finish(job, &test_error));
    sleet_report *report;
    CHECK_OK(sleet_job_report(job, &report));
    CHECK_INT(sleet_report_outcome(report), SLEET_FINISHED);
    CHECK_INT(sleet_report_counter(report, "sieve", "malformed"), 2);
    CHECK_TEXT(sleet_report_first(report, NULL, SLEET_MALFORMED), "a.csv:7: no time: x\\x1b[2J");
    CHECK(!sleet_report_first(report, NULL, SLEET_DUPLICATE));
    sleet_report_free(report);
}

static sleet_status forward_some(sleet_context *ctx, const sleet_tuple *in) {
    if (in->values[0].size % 3 == 0) return sleet_emit(ctx, sleet_tuple_values(in));
    return in->values[0].size % 7 ? sleet_forward(ctx, in) : SLEET_OK;
}

static uint64_t digests[3];

static sleet_status digest(sleet_context *ctx, const sleet_tuple *in) {
    uint64_t *sum = &digests[sleet_task_index(ctx)];
    *sum = sleet_values_hash(SLEET_VALUES(sleet_u64(*sum), in->values[0], in->values[1],
                                          sleet_u64(in->key_hash), sleet_i64(in->late_by)));
    return SLEET_OK;
}

static sleet_status ignore(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

/* With a second subscriber a stream has no lane. */
static uint64_t digest_of_a_run(bool second_subscriber) {
    static const char text[100000] =
        "a stream has a lane for as long as it has just one subscriber";
    sleet_topology topology =
        *TOPOLOGY({.name = "in",
                   .fields = SLEET_FIELDS("key", "ts"),
                   .time = "ts",
                   SLEET_INLET(.lateness = 50)},
                  {.name = "some",
                   SLEET_BOLT(forward_some),
                   .parallelism = 1,
                   .inputs = SLEET_INPUTS({.from = "in", .fields = SLEET_FIELDS("key")})},
                  {.name = "digest",
                   SLEET_BOLT(digest),
                   .parallelism = 3,
                   .inputs = SLEET_INPUTS({.from = "some", .fields = SLEET_FIELDS("key")})},
                  {.name = "second",
                   SLEET_BOLT(ignore),
                   .inputs = SLEET_INPUTS({.from = "in"}, {.from = "some"})});
    topology.components.count -= !second_subscriber;
    sleet_job *job = start_job(&topology, NULL);
    memset(digests, 0, sizeof digests);
    random_seed(1);
    for (int64_t i = 0; i < 20000; i++) {
        const sleet_value key = sleet_string(text, random_below(i % 500 ? 40 : sizeof text));
        const sleet_value time = sleet_timestamp(i + (int64_t)random_below(100));
        while (sleet_inlet_push(inlet_named("in"), SLEET_VALUES(key, time), NULL) == SLEET_AGAIN)
            settle();
    }
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK(digests[0] && digests[1] && digests[2]);
    return digests[0] ^ digests[1] ^ digests[2];
}

static void the_lane_does_what_a_route_does(void) {
    CHECK(digest_of_a_run(false) == digest_of_a_run(true));
}

static sleet_status capture(sleet_context *ctx) {
    captured = ctx;
    return SLEET_OK;
}

static sleet_status note_wake(sleet_context *ctx) {
    (void)ctx;
    note("wake");
    return SLEET_OK;
}

static void *wake_from_afar(void *ctx) {
    sleet_wake(ctx);
    return NULL;
}

static bool is_readable(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void threads_and_descriptors_wake_the_callers_poll(void) {
    sleet_job *job = start_job(
        TOPOLOGY(
            {INLET("in")},
            {.name = "a",
             .type = &(sleet_operator){.open = capture, .process = note_size, .wake = note_wake},
             .inputs = SLEET_INPUTS({.from = "in"})}),
        NULL);
    int ends[2];
    CHECK_INT(pipe(ends), 0);
    CHECK_OK(sleet_wake_when(captured, ends[0], SLEET_READABLE));
    settle();
    CHECK(!is_readable(sleet_job_fd(job)));
    CHECK_INT(write(ends[1], "x", 1), 1);
    CHECK(is_readable(sleet_job_fd(job)));
    settle();
    CHECK(!is_readable(sleet_job_fd(job)));

    pthread_t thread;
    CHECK_INT(pthread_create(&thread, NULL, wake_from_afar, captured), 0);
    pthread_join(thread, NULL);
    CHECK(is_readable(sleet_job_fd(job)));
    settle();
    CHECK_TEXT(notes(), "wake wake");
    close(ends[0]);
    close(ends[1]);
}

static void note_drain(sleet_context *ctx) {
    *(bool *)sleet_state(ctx) = true;
}

static sleet_status emit_when_drained(sleet_context *ctx) {
    if (!*(bool *)sleet_state(ctx)) return SLEET_AGAIN;
    SLEET_TRY(sleet_emit(ctx, SLEET_VALUES(sleet_i64(9), sleet_timestamp(9))));
    return SLEET_END;
}

static void a_stop_without_state_drains_and_flushes(void) {
    const sleet_operator queue = {
        .state_size = sizeof(bool), .next = emit_when_drained, .drain = note_drain};
    sleet_job *job = start_job(
        TOPOLOGY({.name = "in", .type = &queue, .fields = SLEET_FIELDS("key", "ts"), .time = "ts"},
                 {.name = "probe", .type = &probe, .inputs = SLEET_INPUTS({.from = "in"})}),
        NULL);
    settle();
    CHECK_OK(sleet_job_stop(job, &test_error));
    CHECK_TEXT(notes(), "9@9 end0 end");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_stalled_sink_pushes_back_and_loses_nothing),
        TEST(a_wrong_tuple_fails_only_its_push),
        TEST(an_error_names_its_component_and_stays),
        TEST(a_task_that_fails_to_open_is_closed),
        TEST(side_streams_are_counted_whether_or_not_they_are_read),
        TEST(the_lane_does_what_a_route_does),
        TEST(threads_and_descriptors_wake_the_callers_poll),
        TEST(a_stop_without_state_drains_and_flushes),
    };
    return RUN_SUITE("job", cases, argc, argv);
}
