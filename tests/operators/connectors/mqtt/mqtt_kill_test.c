/* sleet-ingest from a broker into PostgreSQL, while its processes are killed. */
#include "broker.h"
#include "operators/connectors/rig.h"
#include "support/servers.h"

#include <signal.h>
#include <stdlib.h>

enum { DEVICES = 20, ROUNDS = 6, SECONDS_PER_ROUND = 40, WORKERS = 2 };
enum { SECONDS = ROUNDS * SECONDS_PER_ROUND, READINGS = DEVICES * SECONDS };

static test_broker broker;
static test_server postgres;

static process *start_job(void) {
    const char *ingest = BIN_DIR "/sleet-ingest";
    return START(ingest, "--lateness", "1s", "--dedup", "exact", "--series",
                 scratch_printf("temp=%s/temp", broker.url), "--series",
                 scratch_printf("flow=%s/flow", broker.url), "--out", postgres.url, "--workers",
                 "2", "--state", scratch_path("state"), "--checkpoint-every", "100ms", "--summary",
                 scratch_path("summary.json"));
}

static bool is_subscribed(process *job) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return strstr(process_err(job), "subscribed to temp") &&
           strstr(process_err(job), "subscribed to flow");
}

/* A reading's value is its own number, times `sign`. */
static process *publish(const char *topic, int sign, int first_second, int seconds) {
    sleet_buffer lines = {0};
    for (int n = first_second * DEVICES; n < (first_second + seconds) * DEVICES; n++)
        CHECK_OK(sleet_buffer_printf(&lines, "{\"device\":\"d%d\",\"ts\":%d,\"value\":%d}\n",
                                     n % DEVICES, 1700000000 + n / DEVICES, sign * n));
    process *publisher = broker_start_publishing(&broker, topic, lines.data);
    sleet_buffer_release(&lines);
    return publisher;
}

static void await_publisher(process *publisher) {
    process_wait(publisher, PATIENCE);
    CHECK_EXIT(publisher, 0);
}

static void kill_a_worker(const process *job) {
    pid_t workers[WORKERS];
    WAIT_UNTIL(process_children(job, workers, WORKERS) == WORKERS, PATIENCE);
    kill(workers[random_below(WORKERS)], SIGKILL);
}

static process *kill_and_restart(process *job) {
    pid_t workers[WORKERS];
    const size_t count = process_children(job, workers, WORKERS);
    process_signal(job, SIGKILL);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 128 + SIGKILL);
    for (size_t i = 0; i < count; i++) WAIT_UNTIL(!pid_alive(workers[i]), PATIENCE);
    return start_job();
}

static long ask_number(const char *query) {
    return strtol(server_ask(&postgres, query), NULL, 10);
}

static long rows_written(process *job) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    if (!ask_number("select count(*) from pg_tables where tablename = 'readings'")) return 0;
    return ask_number(scratch_printf("select count(*) from readings where temp < %d", READINGS));
}

static long summary_count(const char *name) {
    const char *key = scratch_printf("\"%s\":", name);
    const char *found = strstr(read_file(scratch_path("summary.json"), NULL), key);
    CHECK(found);
    return strtol(found + strlen(key), NULL, 10);
}

static void every_reading_is_in_postgres_once(void) {
    random_seed((uint64_t)monotonic_now());
    server_start_postgres(&postgres);
    broker = broker_prepare(NULL);
    broker_start(&broker);
    process *job = start_job();
    WAIT_UNTIL(is_subscribed(job), PATIENCE);

    for (int round = 0; round < ROUNDS; round++) {
        process *temp = publish("temp", 1, round * SECONDS_PER_ROUND, SECONDS_PER_ROUND);
        process *flow = publish("flow", -1, round * SECONDS_PER_ROUND, SECONDS_PER_ROUND);
        sleep_for(SLEET_MILLIS((int64_t)random_below(200)));
        if (round % 3 == 0) kill_a_worker(job);
        if (round % 3 == 1) job = kill_and_restart(job);
        await_publisher(temp);
        await_publisher(flow);
        if (round % 3 == 2) {
            broker_stop(&broker);
            broker_start(&broker);
        }
        /* Every other fault meets a job that is at work, and the rest one that is recovering. */
        if (round % 2)
            WAIT_UNTIL(rows_written(job) > (long)round * SECONDS_PER_ROUND * DEVICES, PATIENCE);
    }

    /* Later readings move the watermark past those that are checked. */
    await_publisher(publish("temp", 1, SECONDS + 10, 1));
    await_publisher(publish("flow", -1, SECONDS + 10, 1));
    WAIT_UNTIL(rows_written(job) >= READINGS, PATIENCE);
    process_signal(job, SIGINT);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);

    CHECK_INT(
        ask_number(scratch_printf(
            "select count(*) from readings where least(abs(temp), abs(flow)) < %d", READINGS)),
        READINGS);
    CHECK_INT(ask_number(scratch_printf(
                  "select count(distinct temp) from readings where temp < %d and flow = -temp and "
                  "device = 'd' || temp::int %% %d and "
                  "extract(epoch from ts) = 1700000000 + temp::int / %d",
                  READINGS, DEVICES, DEVICES)),
              READINGS);
    CHECK_INT(summary_count("malformed") + summary_count("overwritten"), 0);
    CHECK_INT(summary_count("read") - summary_count("duplicates") - summary_count("late"),
              2 * (READINGS + DEVICES));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(every_reading_is_in_postgres_once)};
    return RUN_SUITE("mqtt_kill", cases, argc, argv);
}
