/* The sink's requests, and what it makes of each answer of version 2, against mock.py. */
#include "influx_servers.h"

#include "support/bolt.h"
#include "support/jobs.h"
#include <sleet/influx.h>
#include <stdlib.h>

#define TOKEN "s3cr3t-t0k3n=="
#define PATIENCE SLEET_MINUTES(1)

static process *mock;
static int port;

static void start_mock(void) {
    port = free_port();
    mock = influx_start_mock(port, NULL, NULL);
}

static const char *url_of(const char *bucket) {
    return scratch_printf("influx://127.0.0.1:%d/%s?org=acme", port, bucket);
}

static size_t count_of(const char *text, const char *part) {
    size_t count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

static size_t mock_count(const char *part) {
    return count_of(process_out(mock), part);
}

static void unset(void *name) {
    unsetenv(name);
}

static void set_variable(const char *name, const char *value) {
    CHECK(setenv(name, value, 1) == 0);
    test_defer(unset, (void *)name);
}

static const sleet_fields *const fields = SLEET_FIELDS("device", "ts", "v");
static const sleet_fields *const tags = SLEET_FIELDS("device");

#define SINK(...) \
    (&(sleet_harness_config){ \
        .bolt = {.name = "m", SLEET_INFLUX_SINK(.tags = tags, __VA_ARGS__)}, \
        .inputs = SLEET_HARNESS_INPUTS({.fields = fields, .time = "ts"}), \
    })

static void queue_point(sleet_harness *sink, const char *device, int time) {
    QUEUE(sink, 0, sleet_text(device), sleet_timestamp(time), sleet_i64(1));
}

static sleet_harness *write_point(const sleet_harness_config *config) {
    sleet_harness *sink = bolt_start(config);
    queue_point(sink, "p1", 1);
    FINISH(sink);
    return sink;
}

static const char *failure_of(const sleet_harness_config *config, sleet_status expected) {
    sleet_harness *sink = bolt_start(config);
    queue_point(sink, "p1", 1);
    CHECK_STATUS(sleet_harness_finish(sink, &test_error), expected);
    CHECK_INT(sleet_harness_count(sink, "failed"), 0);
    return test_error.message;
}

/* Requests */

static void the_url_picks_the_version_and_the_token_comes_from_outside(void) {
    start_mock();
    write_point(SINK(.url = url_of("plant")));
    set_variable("SLEET_INFLUX_TOKEN", TOKEN);
    write_point(SINK(.url = url_of("behind/proxy/a&b%2Fc+d")));
    set_variable("LOGIN", "ada:pass:word");
    write_point(SINK(.url = scratch_printf("influx://127.0.0.1:%d/plant?rp=week", port),
                     .token_env = "LOGIN"));
    write_point(SINK(.url = url_of("plant"), .token_file = scratch_file("token", "filed\r\nmore")));
    CHECK_TEXT(process_out(mock),
               "ready\n"
               "POST /api/v2/write?bucket=plant&precision=ns&org=acme None\n"
               "kept m,device=p1 v=1 1\n"
               "POST /behind/proxy/api/v2/write?bucket=a%26b%2Fc%2Bd&precision=ns&org=acme "
               "Token " TOKEN "\n"
               "POST /write?db=plant&precision=ns&rp=week Basic YWRhOnBhc3M6d29yZA==\n"
               "POST /api/v2/write?bucket=plant&precision=ns&org=acme Token filed\n");
}

static void check_refused(const sleet_harness_config *config, const char *part) {
    const char *message = bolt_refusal(config);
    CHECK_CONTAINS(message, part);
    CHECK(!strstr(message, TOKEN));
}

static void wrong_settings_are_refused_without_showing_a_secret(void) {
    const char *url = scratch_printf("influx://127.0.0.1:%d/plant", free_port());
    check_refused(SINK(.url = NULL), "needs a `url`");
    check_refused(SINK(.url = "http://127.0.0.1/plant"), "must be influx://HOST");
    check_refused(SINK(.url = "influx://127.0.0.1"), "must be influx://HOST");
    check_refused(SINK(.url = "influx://127.0.0.1:99999/plant"), "must be influx://HOST");
    check_refused(SINK(.url = "influx://ada:" TOKEN "@127.0.0.1/plant"), "no user or password");
    check_refused(SINK(.url = "influx://:" TOKEN "@127.0.0.1/plant"), "no user or password");
    check_refused(SINK(.url = "influx://127.0.0.1/plant?p=" TOKEN), "query must be");
    check_refused(SINK(.url = "influx://127.0.0.1/plant?org=a&precision=s"), "query must be");
    check_refused(SINK(.url = url, .ca_file = "ca.pem"), "needs an influxs:// URL");
    check_refused(SINK(.url = url, .timeout = -5), "`timeout`");
    check_refused(SINK(.url = url, .token_file = "a", .token_env = "B"), "not both");
    check_refused(SINK(.url = url, .token_file = TOKEN), "No such file");
    check_refused(SINK(.url = url, .token_file = scratch_file("empty", "\n")), "no first line");
    check_refused(SINK(.url = url, .token_env = TOKEN), "lacks the variable");
    set_variable("SLEET_INFLUX_TOKEN", TOKEN "\r\nHost: other");
    check_refused(SINK(.url = url), "control character");
}

static void no_proxy_is_taken_from_the_environment(void) {
    start_mock();
    const int proxy_port = free_port();
    const process *proxy = influx_start_mock(proxy_port, NULL, NULL);
    set_variable("http_proxy", scratch_printf("http://127.0.0.1:%d", proxy_port));
    set_variable("no_proxy", "");
    set_variable("NO_PROXY", "");
    write_point(SINK(.url = url_of("plant")));
    CHECK_TEXT(process_out(proxy), "ready\n");
    CHECK_INT(mock_count("kept"), 1);
}

static void tls_checks_the_certificate_and_its_name(void) {
    const char *certificate = scratch_path("certificate.pem"), *key = scratch_path("key.pem");
    CHECK_EXIT(RUN("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=mock",
                   "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
               0);
    port = free_port();
    mock = influx_start_mock(port, certificate, key);
    const char *url = scratch_printf("influxs://127.0.0.1:%d/plant?org=acme", port);
    const char *by_name = scratch_printf("influxs://localhost:%d/plant?org=acme", port);
    CHECK_CONTAINS(failure_of(SINK(.url = url), SLEET_ERR_INVALID), "certificate");
    CHECK_CONTAINS(failure_of(SINK(.url = by_name, .ca_file = certificate), SLEET_ERR_INVALID),
                   "localhost'");
    CHECK_INT(mock_count("POST"), 0);
    write_point(SINK(.url = url, .ca_file = certificate));
    CHECK_INT(mock_count("kept"), 1);
}

static void a_batch_leaves_when_it_is_full_or_has_waited(void) {
    start_mock();
    sleet_harness *sink = bolt_start(SINK(.url = url_of("plant"), .batch_size = 3));
    for (int i = 0; i < 3; i++) PUSH(sink, 0, sleet_text("p1"), sleet_timestamp(i), sleet_i64(1));
    PUSH(sink, 0, sleet_text("conflict"), sleet_timestamp(3), sleet_i64(1));
    WAIT_UNTIL(mock_count("kept") == 3, PATIENCE);
    ADVANCE(sink, SLEET_MILLIS(99));
    CHECK_INT(mock_count("POST"), 1);
    ADVANCE(sink, SLEET_MILLIS(1));
    CHECK_OK(sleet_harness_await(sink, "failed", 1, PATIENCE, &test_error));
    CHECK_INT(mock_count("POST"), 2);
}

/* Answers */

static void only_the_refused_points_are_set_aside(void) {
    start_mock();
    for (uint64_t seed = 1; seed <= 6; seed++) {
        random_seed(seed);
        const size_t kept_before = mock_count("kept");
        sleet_harness *sink = bolt_start(SINK(.url = url_of(seed % 2 ? "plant" : "small")));
        size_t bad = 0;
        for (int i = 0; i < 60; i++) {
            const uint64_t draw = random_below(16);
            queue_point(sink,
                        draw == 0   ? "garbled"
                        : draw == 1 ? "conflict"
                                    : "p1",
                        (int)seed * 100 + i);
            bad += draw < 2;
        }
        FINISH(sink);
        const char *failed = sleet_harness_take(sink, "failed");
        CHECK_INT(count_of(failed, "\n"), bad);
        CHECK(!strstr(failed, "p1"));
        CHECK_INT(mock_count("kept") - kept_before, 60 - bad);
    }
}

static void a_point_that_is_too_large_by_itself_is_set_aside(void) {
    start_mock();
    sleet_harness *sink = bolt_start(SINK(.url = url_of("small")));
    queue_point(sink, scratch_printf("%0200d", 0), 1);
    queue_point(sink, "p1", 2);
    FINISH(sink);
    CHECK_CONTAINS(sleet_harness_take(sink, "failed"), "HTTP 413");
    CHECK_INT(mock_count("kept m,device=p1"), 1);
}

static void a_busy_server_is_waited_for(void) {
    start_mock();
    const sleet_harness *sink = write_point(SINK(.url = url_of("busy")));
    CHECK_INT(mock_count("POST"), 5);
    CHECK_INT(mock_count("kept"), 1);
    CHECK(sleet_harness_counter(sink, "retries") >= 3); /* libcurl may itself make one try again */
    CHECK_INT(sleet_harness_count(sink, "failed"), 0);
}

static void an_answer_that_is_not_known_stops_the_job(void) {
    static const struct {
        const char *bucket, *part;
    } answers[] = {
        {"200", "InfluxDB answers 204"},
        {"307", "a redirect is not followed"},
        {"400", "HTTP 400"},
        {"401", "check the token"},
        {"403", "check the token"},
        {"404", "bucket exists"},
        {"422", "HTTP 422"},
        {"501", "HTTP 501"},
        {"series", "max series limit"},
    };
    start_mock();
    set_variable("SLEET_INFLUX_TOKEN", TOKEN);
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        const char *message = failure_of(SINK(.url = url_of(answers[i].bucket)), SLEET_ERR_INVALID);
        CHECK_CONTAINS(message, answers[i].part);
        CHECK(!strstr(message, TOKEN));
        CHECK_INT(mock_count("POST"), i + 1);
    }
}

static void a_silent_server_times_out_and_does_not_delay_closing(void) {
    start_mock();
    sleet_harness *sink;
    CHECK_OK(
        sleet_harness_new(SINK(.url = url_of("silent"), .batch_size = 1, .timeout = SLEET_FOREVER),
                          &sink, &test_error));
    PUSH(sink, 0, sleet_text("p1"), sleet_timestamp(1), sleet_i64(1));
    WAIT_UNTIL(mock_count("POST") == 1, PATIENCE);
    sleet_harness_free(sink);

    CHECK_CONTAINS(failure_of(SINK(.url = url_of("silent"), .timeout = SLEET_MILLIS(20),
                                   .retry_for = SLEET_NO_TIME),
                              SLEET_ERR_TIMEOUT),
                   "gave up");
}

/* Checkpoints and acks */

static void a_checkpoint_waits_for_the_answer(void) {
    start_mock();
    sleet_harness_config *config = SINK(.url = url_of("busy"));
    config->options.state = scratch_path("state");
    sleet_harness *sink = bolt_start(config);
    queue_point(sink, "p1", 1);
    bolt_restore(sink, 0);
    CHECK_INT(mock_count("kept"), 1);
}

enum { TRACKED = 20 };
static size_t emitted, acked, failed;

static sleet_status emit_tracked(sleet_context *ctx) {
    if (emitted == TRACKED) return SLEET_END;
    emitted++;
    const sleet_value value = emitted == 3 ? sleet_null() : sleet_i64(1);
    return sleet_emit_with(ctx,
                           SLEET_VALUES(sleet_text(emitted == 7 ? "conflict" : "p1"),
                                        sleet_timestamp((sleet_time)emitted), value),
                           &(sleet_emit_options){.message_id = emitted});
}

static sleet_status count_ack(sleet_context *ctx, uint64_t id) {
    (void)ctx, (void)id;
    acked++;
    return SLEET_OK;
}

static sleet_status count_fail(sleet_context *ctx, uint64_t id) {
    (void)ctx, (void)id;
    failed++;
    return SLEET_OK;
}

static void free_job(void *job) {
    sleet_job_free(job);
}

static uint64_t step_and_count_retries(sleet_job *job) {
    const sleet_status status = sleet_job_step(job, SLEET_MILLIS(5), &test_error);
    CHECK(status == SLEET_OK || status == SLEET_AGAIN);
    return job_count(job, "m", "retries");
}

static void a_tuple_is_acked_only_once_the_server_has_answered(void) {
    static const sleet_operator source = {
        .name = "source", .next = emit_tracked, .ack = count_ack, .fail = count_fail};
    static const sleet_options quiet = {.log_level = SLEET_LOG_ERROR};
    port = free_port();
    const sleet_topology topology = {
        .name = "acked",
        .acked = true,
        .components = SLEET_COMPONENTS(
            {.name = "source", .type = &source, .fields = fields, .time = "ts"},
            {.name = "m",
             .inputs = SLEET_INPUTS({.from = "source"}),
             SLEET_INFLUX_SINK(.url = url_of("plant"), .tags = tags, .batch_size = 5)})};
    sleet_job *job;
    CHECK_OK(sleet_job_new(lasting_topology(&topology), &quiet, &job, &test_error));
    test_defer(free_job, job);
    WAIT_UNTIL(step_and_count_retries(job) >= 2, PATIENCE);
    CHECK_INT(acked, 1); /* the row without a value, which gives no point */

    mock = influx_start_mock(port, NULL, NULL);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(acked, TRACKED);
    CHECK_INT(failed, 0);
    CHECK_INT(mock_count("kept"), TRACKED - 2);
    CHECK_INT(job_count(job, "m", "failed"), 1);
}

/* The account */

/* The second row loses a cell, the third has nothing else, and the server refuses the fourth. */
static sleet_status emit_untidy_rows(sleet_context *ctx) {
    const sleet_value one = sleet_i64(1), stray = sleet_text("ERR");
    const sleet_value rows[][4] = {
        {sleet_text("p1"), sleet_timestamp(1), one, one},
        {sleet_text("p1"), sleet_timestamp(2), stray, one},
        {sleet_text("p1"), sleet_timestamp(3), stray, stray},
        {sleet_text("conflict"), sleet_timestamp(4), one, one},
        {sleet_text("p1"), sleet_timestamp(5), one, one},
    };
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        SLEET_TRY(sleet_emit(ctx, (sleet_values){rows[i], 4}));
    return SLEET_END;
}

static void check_account(const sleet_job *job, uint64_t written, uint64_t lost, uint64_t pending) {
    sleet_report *report;
    CHECK_OK(sleet_job_report(job, &report));
    const sleet_balance balance = sleet_report_balance(report, "m");
    sleet_report_free(report);
    CHECK_INT(balance.entered, 5);
    CHECK_INT(balance.arrived, written);
    CHECK_INT(balance.set_aside[SLEET_FAILED], lost);
    CHECK_INT(balance.pending, pending);
}

static void a_row_is_written_once_the_server_has_it_even_without_a_cell(void) {
    static const sleet_operator source = {.name = "source", .next = emit_untidy_rows};
    static const sleet_options quiet = {.log_level = SLEET_LOG_ERROR};
    port = free_port();
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS({.name = "source",
                                        .type = &source,
                                        .fields = SLEET_FIELDS("device", "ts", "a", "b"),
                                        .time = "ts"},
                                       {.name = "m",
                                        .inputs = SLEET_INPUTS({.from = "source"}),
                                        SLEET_INFLUX_SINK(.url = url_of("plant"), .tags = tags)})};
    sleet_job *job;
    CHECK_OK(sleet_job_new(lasting_topology(&topology), &quiet, &job, &test_error));
    test_defer(free_job, job);
    WAIT_UNTIL(step_and_count_retries(job) >= 1, PATIENCE);
    check_account(job, 0, 1, 4);

    mock = influx_start_mock(port, NULL, NULL);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(mock_count("kept"), 3);
    check_account(job, 3, 2, 0);
    CHECK_INT(job_count(job, "m", "failed_cells"), 1);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_url_picks_the_version_and_the_token_comes_from_outside),
        TEST(wrong_settings_are_refused_without_showing_a_secret),
        TEST(no_proxy_is_taken_from_the_environment),
        TEST(tls_checks_the_certificate_and_its_name),
        TEST(a_batch_leaves_when_it_is_full_or_has_waited),
        TEST(only_the_refused_points_are_set_aside),
        TEST(a_point_that_is_too_large_by_itself_is_set_aside),
        TEST(a_busy_server_is_waited_for),
        TEST(an_answer_that_is_not_known_stops_the_job),
        TEST(a_silent_server_times_out_and_does_not_delay_closing),
        TEST(a_checkpoint_waits_for_the_answer),
        TEST(a_tuple_is_acked_only_once_the_server_has_answered),
        TEST(a_row_is_written_once_the_server_has_it_even_without_a_cell),
    };
    return RUN_SUITE("influx_answers", cases, argc, argv);
}
