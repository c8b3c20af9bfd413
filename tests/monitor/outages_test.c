/* Each connector tells `sleet status` when its server is away, and when it is back. */
#include "monitor/fixture.h"
#include "operators/connectors/mqtt/broker.h"
#include "support/servers.h"

static process *start_ingest(const char *const *argv) {
    return process_start(
        &(process_config){.argv = argv, .env = ARGS(jobs_variable()), .input_pipe = true});
}
#define INGEST(...) start_ingest(ARGS(BIN_DIR "/sleet-ingest", "--lateness", "0s", __VA_ARGS__))

static const char readings[] = "device,ts,value\nd1,1700000000,1\nd2,1700000009,2\n";

static void await_recovery(process *job) {
    WAIT_UNTIL(!strstr(status_with(job, "running"), "trouble"), PATIENCE);
}

static void a_store_that_is_away(void) {
    test_server server;
    server_start_redis(&server);
    process *job = INGEST("--series", "a=-", "--out", scratch_path("rows.csv"), "--devices",
                          server.url, "--devices-columns", "site");
    status_with(job, "running");
    server_stop(&server);
    process_write(job, readings);
    const char *shown = status_with(job, ": waiting for the store: ");
    CHECK_CONTAINS(shown, "! bolt \"devices\" has been in trouble");
    CHECK(!strstr(shown, SERVER_PASSWORD));
    server_restart(&server);
    await_recovery(job);
}

static void a_database_that_is_away(void) {
    test_server server;
    server_start_postgres(&server);
    process *job = INGEST("--series", "a=-", "--out", server.url);
    status_with(job, "running");
    server_stop(&server);
    process_write(job, readings);
    CHECK(!strstr(status_with(job, ": waiting for the database: "), SERVER_PASSWORD));
    server_restart(&server);
    await_recovery(job);
}

static void a_broker_that_is_away(void) {
    test_broker broker = broker_prepare(NULL);
    broker_start(&broker);
    process *job = INGEST("--series", scratch_printf("a=%s/in", broker.url), "--out",
                          scratch_printf("%s/out", broker.url));
    status_with(job, "running");
    broker_stop(&broker);
    status_with(job, "! bolt \"out\" has been in trouble");
    CHECK_CONTAINS(status_with(job, "! spout \"read a\" has been in trouble"),
                   scratch_printf(": waiting for the broker 127.0.0.1:%d: ", broker.port));
    broker_start(&broker);
    await_recovery(job);
}

static void a_zeromq_receiver_that_is_away(void) {
    const char *endpoint = scratch_printf("ipc://%s", scratch_path("rows"));
    process *job = INGEST("--series", "a=-", "--out", scratch_printf("zmq+%s", endpoint));
    status_with(job,
                scratch_printf(": waiting for a receiver at %s: none is connected\n", endpoint));
    INGEST("--series", scratch_printf("a=zmq+%s", endpoint), "--out", scratch_path("rows.csv"));
    await_recovery(job);
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(a_store_that_is_away),
        TEST(a_database_that_is_away),
        TEST(a_broker_that_is_away),
        TEST(a_zeromq_receiver_that_is_away),
    };
    return RUN_SUITE("outages", cases, argc, argv);
}
