/* Writes follow change: by the kernel's count, and by the times of the job's files. */
#include "ingest.h"
#include "support/servers.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PATIENCE SLEET_MINUTES(1)
#define QUICKLY " --checkpoint-every 20ms --max-wait 100ms --idle-after 100ms"

static const char *start_broker(void) {
    const int port = free_port();
    START("sh", "-c", scratch_printf("PATH=$PATH:/usr/sbin exec mosquitto -p %d", port));
    WAIT_UNTIL(port_listens(port), PATIENCE);
    return scratch_printf("mqtt://127.0.0.1:%d/t", port);
}

static const char *readings(int first, int count, int value) {
    enum { LINE_SIZE = 64 };
    char *const text = scratch_alloc((size_t)count * LINE_SIZE);
    char *end = text;
    for (int device = first; device < first + count; device++)
        end += snprintf(end, LINE_SIZE, "{\"device\":\"d%d\",\"ts\":%lld.%03d,\"value\":%d}\n",
                        device, (long long)time(NULL), value, value);
    return text;
}

static void publish(const char *topic, const char *lines) {
    CHECK_EXIT(
        process_run(&(process_config){.argv = ARGS("mosquitto_pub", "-L", topic, "-q", "1", "-l"),
                                      .input_file = scratch_file("lines", lines)}),
        0);
}

static void append(const char *name, const char *lines) {
    FILE *file = fopen(scratch_path(name), "a");
    CHECK(file && fputs(lines, file) >= 0 && fclose(file) == 0);
}

static uint64_t written_by(pid_t pid) {
    char text[512] = "";
    FILE *file = fopen(scratch_printf("/proc/%d/io", (int)pid), "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file) && fclose(file) == 0);
    return strtoull(strstr(text, "\nwrite_bytes:") + strlen("\nwrite_bytes:"), NULL, 10);
}

static uint64_t written(const process *job) {
    pid_t workers[8];
    uint64_t bytes = written_by(job->pid);
    for (size_t i = process_children(job, workers, 8); i-- > 0;) bytes += written_by(workers[i]);
    return bytes;
}

/* The folder "job" has all that the job writes. */
static const char *traces(const process *job) {
    return scratch_printf("%" PRIu64 " bytes\n%s", written(job),
                          process_out(RUN("ls", "-liR", "--full-time", scratch_path("job"))));
}

static void check_falls_quiet(const process *job) {
    const char *before = "", *after = traces(job);
    for (int tries = 0; strcmp(before, after) != 0 && tries < 20; tries++) {
        sleep_for(SLEET_MILLIS(600));
        before = after;
        after = traces(job);
    }
    CHECK_TEXT(after, before);
}

static size_t rows_in_file(void) {
    size_t lines = 0;
    for (const char *at = file_size("job/rows.csv") ? contents("job/rows.csv") : ""; *at; at++)
        lines += *at == '\n';
    return lines ? lines - 1 : 0;
}

static process *start(const char *source, const char *out, const char *flags) {
    CHECK_EXIT(RUN("mkdir", "-p", scratch_path("job")), 0);
    process *job = ingest_start(
        scratch_printf("--series a=%s --out %s --state job/state" QUICKLY "%s", source, out, flags),
        NULL);
    if (strstr(source, "mqtt://"))
        WAIT_UNTIL(strstr(process_err(job), "subscribed to") || !process_running(job), PATIENCE);
    return job;
}

static void an_idle_job_from_a_broker_to_a_file_writes_nothing(void) {
    const char *topic = start_broker();
    const process *job = start(topic, "job/rows.csv", " --workers 2");
    publish(topic, readings(0, 200, 1));
    WAIT_UNTIL(rows_in_file() == 200, PATIENCE);
    check_falls_quiet(job);
    publish(topic, readings(0, 1, 2));
    WAIT_UNTIL(rows_in_file() == 201, PATIENCE);
}

static void an_idle_job_from_a_broker_to_a_table_writes_nothing(void) {
    test_server server;
    server_start_postgres(&server);
    server_ask(&server, "create table readings (device text, ts timestamptz, a float8)");
    const char *topic = start_broker();
    const process *job = start(topic, server.url, "");
    for (int round = 1; round <= 2; round++) {
        publish(topic, readings(0, 200, round));
        WAIT_UNTIL(strtol(server_ask(&server, "select count(*) from readings"), NULL, 10) ==
                       200L * round,
                   PATIENCE);
        if (round == 1) check_falls_quiet(job);
    }
}

static void an_idle_job_from_a_followed_file_to_sqlite_writes_nothing_even_after_a_kill(void) {
    append("in.jsonl", readings(0, 200, 1));
    const char *flags = " --follow --summary summary.json";
    process *job = start("in.jsonl", "job/rows.db", flags);
    WAIT_UNTIL(file_size("job/state/checkpoint"), PATIENCE);
    check_falls_quiet(job);
    process_signal(job, SIGKILL);
    process_wait(job, PATIENCE);

    job = start("in.jsonl", "job/rows.db", flags);
    WAIT_UNTIL(strstr(process_err(job), "resuming"), PATIENCE);
    check_falls_quiet(job);
    process_signal(job, SIGTERM);
    CHECK_INT(process_wait(job, PATIENCE), 0);
    CHECK_INT(summary("used"), 200);
}

static uint64_t cost_of_a_trickle_beside(int silent) {
    enum { READINGS = 10 };
    append("in.jsonl", readings(0, 1 + silent, 0));
    process *job = start("in.jsonl", "job/rows.csv", " --follow");
    WAIT_UNTIL(rows_in_file() == (size_t)silent + 1, PATIENCE);
    check_falls_quiet(job);
    const uint64_t before = written(job);
    for (int i = 1; i <= READINGS; i++) {
        append("in.jsonl", readings(0, 1, i));
        WAIT_UNTIL(rows_in_file() == (size_t)(silent + 1 + i), PATIENCE);
        sleep_for(SLEET_MILLIS(60));
    }
    const uint64_t bytes = written(job) - before;
    process_signal(job, SIGTERM);
    CHECK_INT(process_wait(job, PATIENCE), 0);
    remove_tree(scratch_path("job"));
    remove_tree(scratch_path("in.jsonl"));
    return bytes;
}

static void silent_devices_at_most_double_what_a_busy_one_writes(void) {
    const uint64_t alone = cost_of_a_trickle_beside(0);
    if (!alone) skip_test("the kernel counts no writes to the scratch folder");
    CHECK(cost_of_a_trickle_beside(10000) <= 2 * alone);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(an_idle_job_from_a_broker_to_a_file_writes_nothing),
        TEST(an_idle_job_from_a_broker_to_a_table_writes_nothing),
        TEST(an_idle_job_from_a_followed_file_to_sqlite_writes_nothing_even_after_a_kill),
        TEST(silent_devices_at_most_double_what_a_busy_one_writes),
    };
    return RUN_SUITE("ingest idle", cases, argc, argv);
}
