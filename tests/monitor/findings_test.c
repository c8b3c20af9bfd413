/* The findings and the lists of devices on a live fleet, as `sleet status` and the page's data have
 * them. Sanitizer builds leave the browser's tests out, and reach the same C code from here. */
#include "monitor/fixture.h"
#include "operators/connectors/mqtt/broker.h"

#include <signal.h>
#include <time.h>

static test_broker broker;

static void start_broker(void) {
    broker = broker_prepare(NULL);
    broker_start(&broker);
}

static process *start_ingest(const char *const *argv) {
    return process_start(
        &(process_config){.argv = argv, .env = ARGS(jobs_variable()), .folder = scratch_path(".")});
}
#define INGEST(...) \
    start_ingest(ARGS(BIN_DIR "/sleet-ingest", "--monitor", "0", "--state", "state", "--out", \
                      "rows.csv", __VA_ARGS__))
#define SERIES(name) scratch_printf("--series=" name "=%s/" name, broker.url)

static void await_subscription(const process *job, const char *topic) {
    const char *notice = scratch_printf("subscribed to %s at", topic);
    WAIT_UNTIL(strstr(process_err(job), notice), PATIENCE);
}

static const char *fetch(const process *job, const char *path) {
    return CURL(scratch_printf("%s%s", url_of(job), path));
}

static const char *reading(const char *device, long long seconds) {
    return scratch_printf("{\"device\":\"%s\",\"ts\":%lld,\"value\":1}\n", device, seconds);
}

/* All but series a stop after four seconds, and so does "dead". Both workers read from "unset". */
static void send_second(int second) {
    const long long now = time(NULL);
    const bool all_work = second < 4;
    broker_publish(&broker, "a",
                   scratch_printf("%s%s%s%s%s", reading("well", now), reading("fast", now + 7200),
                                  reading("slow", now - 3600), reading("unset", second),
                                  all_work ? reading("dead", now) : ""));
    if (!all_work) return;
    const char *bad = "{\"device\":\"well\",\"ts\":\"noon\",\"value\":1}\n";
    broker_publish(&broker, "b", scratch_printf("%s%s", reading("unset", second), bad));
    broker_publish(&broker, "junk", scratch_printf("{garbage\n%s", bad));
}

static const char *send_until_faults_show(const process *job) {
    for (int second = 0;; second++) {
        CHECK(SLEET_SECONDS(second) < PATIENCE);
        send_second(second);
        sleep_for(SLEET_SECONDS(1));
        const char *shown = process_out(SLEET("status", scratch_printf("%d", job->pid)));
        if (strstr(shown, "Rows wait for it") && strstr(shown, "Devices gone silent") &&
            strstr(shown, "  slow: "))
            return shown;
    }
}

static void a_fleet_with_faults_has_each_named_once(void) {
    start_broker();
    process *job =
        INGEST(SERIES("a"), SERIES("b"), SERIES("junk"), "--max-wait", "1h", "--workers", "2");
    for (const char *const *topic = ARGS("a", "b", "junk"); *topic; topic++)
        await_subscription(job, *topic);
    const char *shown = send_until_faults_show(job);
    CHECK_CONTAINS(shown, "* \"read b\" has had no readings for ");
    CHECK_CONTAINS(shown, "Rows wait for it in \"join\": `--max-wait` sets for how long.");
    CHECK_CONTAINS(shown, "* \"read junk\" gets nothing but malformed readings: 8 could not");
    CHECK(!strstr(shown, "* \"read a\""));
    CHECK_CONTAINS(shown, "* device \"dead\" has gone silent\n");
    CHECK_CONTAINS(shown, "(2h00m ahead) and 2 other devices have wrong clocks\n");
    CHECK_CONTAINS(shown, "Devices whose clocks are off: 3\n  fast: 2h00m ahead\n"
                          "  slow: 1h00m behind\n  unset: not set\n"
                          "Devices with rejects: 1\n  well: 8\n");
    CHECK_CONTAINS(fetch(job, "/metrics"), "\nsleet_devices_clock_off{topology=\"ingest\"} 3\n");
    CHECK_CONTAINS(fetch(job, "/state.json"),
                   "{\"list\":\"rejected\",\"name\":\"well\",\"measure\":8,");

    process_signal(job, SIGTERM);
    WAIT_UNTIL(strstr(fetch(job, "/state.json"), "\"verdict\":\"Stopped\""), PATIENCE);
    CHECK_INT(process_wait(job, PATIENCE), 0);
}

static void a_lost_session_is_still_shown_in_the_next_run(void) {
    static const char notice[] = "* readings were lost before \"read a\" could read them: ";
    start_broker();
    process *job = INGEST(SERIES("a"));
    await_subscription(job, "a");
    process_signal(broker.server, SIGKILL);
    process_wait(broker.server, PATIENCE);
    broker_start(&broker);
    status_with(job, notice);
    CHECK_EXIT(SLEET("stop"), 0);
    job = INGEST(SERIES("a"));
    CHECK_CONTAINS(status_with(job, notice), "kept no session");
    CHECK_CONTAINS(fetch(job, "/metrics"),
                   "losses_total{topology=\"ingest\",component=\"read a\"} 1");
}

static void long_rows_without_dedup_have_devices_too(void) {
    scratch_file("in.csv", "device,ts,value\nd1,1700000000,1\nd2,1700000000,1\nd2,noon,1\n");
    status_with(INGEST("--follow", "--series", "a=in.csv", "--layout", "long", "--dedup", "off"),
                "Devices heard: 2\nDevices with rejects: 1\n  d2: 1\n");
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(a_fleet_with_faults_has_each_named_once),
        TEST(a_lost_session_is_still_shown_in_the_next_run),
        TEST(long_rows_without_dedup_have_devices_too),
    };
    return RUN_SUITE("findings", cases, argc, argv);
}
