/* sleet-ingest into InfluxDB, VictoriaMetrics, and a file of the same lines. */
#include "reference.h"

#include "operators/connectors/influx/influx_servers.h"
#include <signal.h>
#include <string.h>

#define TOKEN "s3cr3t-t0k3n=="
#define PATIENCE SLEET_MINUTES(2)

static void the_server_and_the_file_get_the_same_lines(void) {
    const int port = free_port();
    const process *mock = influx_start_mock(port, NULL, NULL);
    scratch_file("a.csv", "device,ts,value\n"
                          "\"pump 1,\"\"north\"\"\",1704067200,20\n"
                          "\"two\nlines\\\",1704067201,20.5\n"
                          "conflict,1704067202,21\n");
    scratch_file("token", TOKEN "\n");
    CHECK_EXIT(RUN("sqlite3", scratch_path("devices.db"),
                   "CREATE TABLE devices(device, floor);"
                   "INSERT INTO devices VALUES('pump 1,\"north\"', 3)"),
               0);
    const process *job = ingest(scratch_printf(
        "--series temp=a.csv --devices devices.db --out influx://127.0.0.1:%d/plant?org=acme "
        "--out rows.lp --out-format influx --out-table air --influx-token-file token --state state "
        "--rejects rejects.jsonl --summary summary.json",
        port));
    CHECK_EXIT(job, 0);

#define FIRST "air,device=pump\\ 1\\,\"north\",floor=3 temp=20 1704067200000000000\n"
#define SECOND "air,device=two%0Alines%5C temp=20.5 1704067201000000000\n"
#define THIRD "air,device=conflict temp=21 1704067202000000000"
    CHECK_TEXT(contents("rows.lp"), FIRST SECOND THIRD "\n");
    CHECK_CONTAINS(process_out(mock), "org=acme Token " TOKEN "\nkept " FIRST);
    CHECK_CONTAINS(process_out(mock), "kept " SECOND);
    CHECK_CONTAINS(contents("rejects.jsonl"), THIRD);
    CHECK_INT(summary("failed_rows"), 1);
    CHECK(!strstr(process_err(job), TOKEN));
    CHECK_EXIT(RUN("grep", "-r", TOKEN, scratch_path("state"), scratch_path("rejects.jsonl")), 1);
}

static void the_long_layout_has_a_field_for_numbers_and_one_for_text(void) {
    const int port = free_port();
    const process *mock = influx_start_mock(port, NULL, NULL);
    scratch_file("a.jsonl",
                 "{\"device\":\"d\",\"ts\":1,\"t\":1.5,\"open\":true,\"state\":\"ON\"}\n");
    CHECK_EXIT(ingest(scratch_printf("--series a=a.jsonl --value * --layout long --strict "
                                     "--out influx://127.0.0.1:%d/plant",
                                     port)),
               0);
    CHECK_CONTAINS(process_out(mock), "kept readings,device=d,metric=t value=1.5 1000000000\n");
    CHECK_CONTAINS(process_out(mock), "kept readings,device=d,metric=open value=1 1000000000\n");
    CHECK_CONTAINS(process_out(mock),
                   "kept readings,device=d,metric=state value_text=\"ON\" 1000000000\n");
}

static void flags_that_do_not_fit_are_refused(void) {
    static const struct {
        const char *flags, *message;
    } calls[] = {
        {"--out rows.csv --influx-token-file token", "needs an influx:// --out"},
        {"--out rows.csv --influx-ca ca.pem", "needs an influxs:// --out"},
        {"--out rows.lp --out-format influx --out-time ms", "in nanoseconds"},
        {"--out rows.lp --out-format influx --ties all", "keeps one row for a time"},
        {"--out influx://ada:" TOKEN "@127.0.0.1:1/plant", "no user or password"},
    };
    scratch_file("a.csv", "device,ts,value\np1,1704067200,20\n");
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        const process *job = ingest(scratch_printf("--series a=a.csv %s", calls[i].flags));
        CHECK_EXIT(job, 2);
        CHECK_CONTAINS(process_err(job), calls[i].message);
        CHECK(!strstr(process_err(job), TOKEN));
    }
}

/* The fleet. The server is frozen but for short turns, so that the job cannot run away from the
 * test. The second output shows how far it has come. */

enum { WORKERS = 2 };
#define STRIDE_BYTES (UINT64_C(400) << 10)

static process *start_fleet(const influx_server *server, const char *measurement) {
    return ingest_start(
        scratch_printf(
            "--series temperature=in/temperature.csv --series humidity=in/humidity.csv "
            "--series voltage=in/voltage.csv --devices in/devices.db --clock device "
            "--lateness 5s --tolerance 200ms --out %s --out rows.lp --out-format influx "
            "--out-table %s --summary summary.json --state state --checkpoint-every 20ms "
            "--workers %d",
            server->url, measurement, WORKERS),
        NULL);
}

/* Returns whether the job still runs. */
static bool let_job_reach(influx_server *server, process *job, uint64_t bytes) {
    const sleet_time give_up_at = monotonic_now() + PATIENCE;
    do {
        CHECK(monotonic_now() < give_up_at);
        process_signal(server->running, SIGCONT);
        sleep_for(SLEET_MILLIS(5));
        process_signal(server->running, SIGSTOP);
        sleep_for(SLEET_MILLIS(5));
    } while (file_size("rows.lp") < bytes && process_running(job));
    return process_running(job);
}

static bool kill_worker(const process *job) {
    pid_t workers[WORKERS];
    const size_t count = process_children(job, workers, WORKERS);
    return count && kill(workers[random_below(count)], SIGKILL) == 0;
}

static bool kill_job(process *job) {
    pid_t workers[WORKERS];
    const size_t count = process_children(job, workers, WORKERS);
    process_signal(job, SIGKILL);
    for (size_t i = 0; i < count; i++) WAIT_UNTIL(!pid_alive(workers[i]), PATIENCE);
    return process_wait(job, PATIENCE) == 128 + SIGKILL;
}

static bool restart_server(influx_server *server, process *job) {
    process_signal(server->running, SIGTERM);
    process_signal(server->running, SIGCONT);
    process_wait(server->running, PATIENCE);
    WAIT_UNTIL(strstr(process_err(job), "waiting for InfluxDB") || !process_running(job), PATIENCE);
    const bool is_waiting = process_running(job);
    influx_resume(server);
    return is_waiting;
}

/* Returns false if the job ended before it had met every disturbance. */
static bool run_disturbed(influx_server *server, const char *measurement) {
    remove_tree(scratch_path("state"));
    remove_tree(scratch_path("rows.lp"));
    process *job = start_fleet(server, measurement);
    bool met_all = let_job_reach(server, job, STRIDE_BYTES) && restart_server(server, job) &&
                   let_job_reach(server, job, 4 * STRIDE_BYTES) && kill_job(job);
    if (met_all) job = start_fleet(server, measurement);
    met_all = met_all && let_job_reach(server, job, 7 * STRIDE_BYTES) && kill_worker(job);
    process_signal(server->running, SIGCONT);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
    return met_all && summary("restarts") > 0;
}

static bool reads_back_whole(const influx_server *server, const char *measurement) {
    const char *rows =
        influx_read(server, measurement, ",",
                    ARGS("device", "ts", "temperature", "humidity", "voltage", "site", "model"));
    scratch_file("out.csv",
                 scratch_printf("device,ts,temperature,humidity,voltage,site,model\n%s", rows));
    return RUN(WORKLOAD, "check", scratch_path("in"), scratch_path("out.csv"))->status == 0;
}

static void check_fleet(const char *kind) {
    influx_server server = influx_start(kind);
    const char *measurement;
    random_seed(1);
    int attempt = 0;
    do {
        CHECK(attempt < 10);
        measurement = scratch_printf("fleet%d", attempt++);
    } while (!run_disturbed(&server, measurement));
    CHECK_INT(summary("failed_rows"), 0);

    /* VictoriaMetrics shows a new series some time after it has answered. */
    const sleet_time give_up_at = monotonic_now() + SLEET_SECONDS(20);
    while (!reads_back_whole(&server, measurement) && monotonic_now() < give_up_at) continue;
    reference_check_rows(0);
}

static void the_fleet_reads_back_from_influxdb_after_kills_and_a_restart(void) {
    reference_make_fleet(200, 180);
    check_fleet(INFLUXDB);
}

/* All of the fleet's traits but its 17 digits, which VictoriaMetrics rounds. */
static void the_fleet_reads_back_from_victoria_metrics_after_kills_and_a_restart(void) {
    CHECK_EXIT(RUN(WORKLOAD, "gen", scratch_path("in"), "200", "180", "1", "ids", "iso", "jitter",
                   "clocks", "outages"),
               0);
    check_fleet(VICTORIA);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_server_and_the_file_get_the_same_lines),
        TEST(the_long_layout_has_a_field_for_numbers_and_one_for_text),
        TEST(flags_that_do_not_fit_are_refused),
        TEST(the_fleet_reads_back_from_influxdb_after_kills_and_a_restart),
        TEST(the_fleet_reads_back_from_victoria_metrics_after_kills_and_a_restart),
    };
    return RUN_SUITE("ingest_influx", cases, argc, argv);
}
