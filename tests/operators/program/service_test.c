/* A job under a service manager: its unit, its readiness, its name, SIGHUP, and its exit codes. */
#include "live_job.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define UNIT SOURCE_DIR "/examples/sleet-ingest.service"

static void systemd_accepts_the_unit(void) {
    const char *unit = read_file(UNIT, NULL), *start = strstr(unit, "ExecStart=sleet-ingest");
    CHECK(start);
    const char *copy = scratch_file(
        "sleet-ingest.service", scratch_printf("%.*sExecStart=" BIN_DIR "/%s", (int)(start - unit),
                                               unit, start + strlen("ExecStart=")));
    const process *check = RUN("systemd-analyze", "verify", "--man=no", copy);
    CHECK_EXIT(check, 0);
    CHECK(!strstr(process_err(check), "sleet-ingest.service"));
    CHECK_CONTAINS(unit, "\nType=notify\n");
}

static void the_example_flags_are_valid(void) {
    CHECK_EXIT(ingest("--check --config " SOURCE_DIR "/examples/sleet-ingest.conf"), 0);
}

static void close_socket(void *fd) {
    close(*(int *)fd);
}

/* The broker is not running, which must neither delay the report nor end the job. */
static void it_reports_that_it_is_ready(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", scratch_path("notify"));
    int *manager = scratch_alloc(sizeof *manager);
    *manager = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    test_defer(close_socket, manager);
    CHECK_INT(bind(*manager, (struct sockaddr *)&address, sizeof address), 0);

    broker = broker_prepare(NULL);
    process *job = ingest_start(
        live_arguments("--out out.csv"),
        &(process_config){.env = ARGS(scratch_printf("NOTIFY_SOCKET=%s", address.sun_path))});
    char message[64] = "";
    WAIT_UNTIL(recv(*manager, message, sizeof message - 1, 0) > 0, WAIT_MAX);
    CHECK_TEXT(message, "READY=1");
    broker_start(&broker);
    await_subscription(job);
    stop(job, 0);
}

static void sighup_to_any_of_its_processes_ends_none(void) {
    start_broker();
    process *job =
        start_ingest("--workers 2 --max-wait 10ms --out out.csv --rejects rejects.jsonl");
    pid_t workers[2];
    CHECK_INT(process_children(job, workers, 2), 2);
    for (int i = 0; i < 2; i++) kill(workers[i], SIGHUP);
    CHECK_INT(rename(scratch_path("rejects.jsonl"), scratch_path("rejects.jsonl.1")), 0);
    process_signal(job, SIGHUP);
    WAIT_UNTIL(access(scratch_path("rejects.jsonl"), F_OK) == 0, WAIT_MAX);

    publish("a", 0, 1);
    await_lines("out.csv", 2);
    stop(job, 0);
    CHECK(!strstr(process_err(job), "restarting"));
}

static void it_is_known_by_its_name(void) {
    start_broker();
    const char *name = scratch_printf("north%d", getpid());
    process *job = start_ingest(scratch_printf("--name %s --out out.csv", name));
    CHECK_CONTAINS(state_of(job), scratch_printf("/sleet-ingest-%s", name));
    CHECK_CONTAINS(process_out(RUN(BIN_DIR "/sleet", "status", name)), name);
    CHECK_EXIT(RUN(BIN_DIR "/sleet", "stop", name), 0);
    CHECK_INT(process_wait(job, WAIT_MAX), 0);
}

/* Exit code 2 would keep systemd from trying again. */
static void files_that_are_away_at_a_restart_are_waited_for(void) {
    static const char flags[] =
        "--checkpoint-every 50ms --state state --max-wait 10ms --follow --series t=in.csv "
        "--devices devices.csv --out out.csv";
    scratch_file("in.csv", "device,ts,value\na,1700000000,1\n");
    scratch_file("devices.csv", "device,site\na,north\n");
    process *job = ingest_start(flags, NULL);
    await_lines("out.csv", 2);
    stop(job, 0);

    CHECK_INT(rename(scratch_path("in.csv"), scratch_path("in.away")), 0);
    CHECK_INT(rename(scratch_path("devices.csv"), scratch_path("devices.away")), 0);
    job = ingest_start(flags, NULL);
    WAIT_UNTIL(strstr(process_err(job), "devices.csv"), WAIT_MAX);
    process_signal(job, SIGHUP);
    CHECK_INT(rename(scratch_path("devices.away"), scratch_path("devices.csv")), 0);
    WAIT_UNTIL(strstr(process_err(job), "in.csv"), WAIT_MAX);
    FILE *in = fopen(scratch_path("in.away"), "ae");
    CHECK(in && fputs("a,1700000060,2\n", in) >= 0 && fclose(in) == 0);
    CHECK_INT(rename(scratch_path("in.away"), scratch_path("in.csv")), 0);
    await_lines("out.csv", 3);
    stop(job, 0);
    CHECK_CONTAINS(contents("out.csv"), ",2,north\n");
}

static void a_monitor_port_that_is_taken_is_no_wrong_call(void) {
    start_broker();
    CHECK_EXIT(ingest(live_arguments(scratch_printf("--out out.csv --monitor %d", broker.port))),
               1);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(systemd_accepts_the_unit),
        TEST(the_example_flags_are_valid),
        TEST(it_reports_that_it_is_ready),
        TEST(sighup_to_any_of_its_processes_ends_none),
        TEST(it_is_known_by_its_name),
        TEST(files_that_are_away_at_a_restart_are_waited_for),
        TEST(a_monitor_port_that_is_taken_is_no_wrong_call),
    };
    return RUN_SUITE("service", cases, argc, argv);
}
