/* The monitor over HTTP, as curl and promtool see it. */
#include "monitor/fixture.h"

#include <signal.h>
#include <stdlib.h>

static const char *body_with(const char *url, const char *path, const char *part) {
    for (const sleet_time deadline = monotonic_now() + PATIENCE;; sleep_for(SLEET_MILLIS(200))) {
        const char *body = CURL(scratch_printf("%s%s", url, path));
        if (strstr(body, part)) return body;
        if (monotonic_now() > deadline) CHECK_CONTAINS(body, part);
    }
}

static void promtool_accepts_the_metrics(void) {
    const char *url =
        url_of(START_FAULTY("silent", "--monitor", "0", "--state", scratch_path("state")));
    const char *metrics =
        body_with(url, "/metrics",
                  "sleet_watermark_timestamp_seconds{topology=\"faulty\",component=\"pair\"} 10\n");
    CHECK_CONTAINS(metrics,
                   "sleet_tuples_emitted_total{topology=\"faulty\",component=\"slow\"} 10\n");
    CHECK_CONTAINS(metrics, "component=\"slow\",reason=\"late\"} 0\n");
    CHECK_CONTAINS(metrics, "'hit'> \\\"\\\\ &amp;\",name=\"valve_count\"} 7\n");
    CHECK_CONTAINS(metrics, "name=\"delay_ms_total\"} 2.5\n");
    CHECK_CONTAINS(metrics, "\nsleet_checkpoint_age_seconds{");

    const char *text = scratch_printf("%.*s", (int)(strrchr(metrics, '<') - metrics), metrics);
    const process *promtool = process_run(&(process_config){
        .argv = ARGS("promtool", "check", "metrics"), .input_file = scratch_file("metrics", text)});
    CHECK_EXIT(promtool, 0);
    CHECK_TEXT(process_err(promtool), "");
}

static double number_after(const char *text, const char *key) {
    CHECK_CONTAINS(text, key);
    return strtod(strstr(text, key) + strlen(key), NULL);
}

/* The first component is a spout, and the first edge is its only one. */
static bool edge_carries_what_is_emitted(const char *state) {
    const double emitted = number_after(state, "\"emitted_rate\":");
    const double carried = number_after(state, "\"rate\":");
    return emitted > 0 && carried > 0.9 * emitted && carried < 1.1 * emitted;
}

static void an_edge_shows_the_rate_of_its_stream(void) {
    const char *url = url_of(START_FAULTY("none", "--monitor", "0"));
    WAIT_UNTIL(edge_carries_what_is_emitted(body_with(url, "/state.json", "<200>")), PATIENCE);
}

static void a_restart_is_counted(void) {
    const process *job = START_FAULTY("silent", "--monitor", "0", "--state", scratch_path("state"));
    const char *url = url_of(job);
    body_with(url, "/readyz", "<200>");
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    kill(worker, SIGKILL);
    body_with(url, "/metrics", "sleet_restarts_total{topology=\"faulty\"} 1\n");
    body_with(url, "/readyz", "<200>");
}

static void a_trouble_makes_it_unready_but_not_unhealthy(void) {
    const char *url = url_of(START_FAULTY("outage", "--monitor", "localhost:0"));
    body_with(url, "/readyz", "the depot is closed\n<503>");
    CHECK_CONTAINS(body_with(url, "/healthz", "closed"), "<200>");
    scratch_file("repaired", "");
    body_with(url, "/readyz", "running\n<200>");
}

static void a_hung_worker_makes_it_unhealthy(void) {
    const char *url = url_of(START_FAULTY("hang", "--monitor", "0", "--hang-timeout", "2s"));
    CHECK_CONTAINS(body_with(url, "/healthz", "<503>"), "worker 0 has not answered");
}

static void it_is_read_only_and_answers_only_as_loopback(void) {
    const char *url = url_of(START_FAULTY("silent", "--monitor", "0"));
    CHECK_CONTAINS(url, "http://127.0.0.1:");
    CHECK_CONTAINS(CURL("-H", "Host: localhost:1", url), "<200>");
    CHECK_CONTAINS(CURL("-H", "Host: [::1]", url), "<200>");
    CHECK_CONTAINS(CURL("-H", "Host: localhost.example", url), "<403>");
    CHECK_CONTAINS(CURL("-H", "Host: 127.0.0.1.example:80", url), "<403>");
    CHECK_CONTAINS(CURL("-d", "stop", url), "<405>");
    body_with(url, "/other", "<404>");
}

static void an_address_that_cannot_be_had_is_refused(void) {
    const char *const *wrong = ARGS("http", "65536", "-1", ":80", "localhost:", "::1:80", "[:80");
    for (; *wrong; wrong++) {
        process *job = START_FAULTY("silent", "--monitor", *wrong);
        CHECK_INT(process_wait(job, PATIENCE), 2);
        CHECK_CONTAINS(process_err(job), "is not a port");
    }
    const char *taken = strrchr(url_of(START_FAULTY("silent", "--monitor", "0")), ':') + 1;
    process *second = START_FAULTY("silent", "--monitor", taken);
    CHECK_INT(process_wait(second, PATIENCE), 1);
    CHECK_CONTAINS(process_err(second), "cannot listen at");
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(promtool_accepts_the_metrics),
        TEST(an_edge_shows_the_rate_of_its_stream),
        TEST(a_restart_is_counted),
        TEST(a_trouble_makes_it_unready_but_not_unhealthy),
        TEST(a_hung_worker_makes_it_unhealthy),
        TEST(it_is_read_only_and_answers_only_as_loopback),
        TEST(an_address_that_cannot_be_had_is_refused),
    };
    return RUN_SUITE("http", cases, argc, argv);
}
