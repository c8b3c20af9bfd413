/* A fleet with every kind of bad timing, through mosquitto into PostgreSQL, with no option about
 * time. Each device has a reading for each ten seconds of four minutes, sent in a few bursts. */
#include "broker.h"
#include "operators/connectors/rig.h"
#include "support/servers.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

/* The last device's flow sensor has an outage of its own. */
enum { RIGHT, FAST, A_DAY_FAST, SLOW, GLITCHES, BACKLOG_FIRST, BACKLOG_LAST, FLOW_LAGS, DEVICES };
enum { TEMP, FLOW, SERIES };
enum { OUTAGE_START = 8, OUTAGE_END = 17, STEPS = 24 };
enum { DAY = 86400, QUIET_SECONDS = 11 /* just past the spouts' idle_after */ };

static const char *const topics[SERIES] = {"temp", "flow"};
static const int skews[DEVICES] = {[FAST] = 600, [A_DAY_FAST] = DAY, [SLOW] = -3600};

static test_broker broker;
static test_server postgres;
static process *ingest, *means;
static long first_minute;
static const char *unsent[SERIES], *inserts;

/* Sending */

/* A minute's last reading is at its last second, so its window does not keep the test waiting. */
static long time_of(int device, int step) {
    return first_minute + skews[device] + 10L * step + 9;
}

static void note(int series, int device, long time) {
    const int value = (int)random_below(1000);
    unsent[series] = scratch_printf("%s{\"device\":\"d%d\",\"ts\":%ld,\"value\":%d}\n",
                                    unsent[series], device, time, value);
    inserts = scratch_printf(
        "%s insert into sent (device, ts, %s) values ('d%d', to_timestamp(%ld), %d);", inserts,
        topics[series], device, time, value);
}

static void note_steps(int device, int first, int end) {
    for (int step = first; step < end; step++)
        for (int series = 0; series < SERIES; series++) note(series, device, time_of(device, step));
}

static void send_all(void) {
    for (int series = 0; series < SERIES; series++) {
        if (*unsent[series]) broker_publish(&broker, topics[series], unsent[series]);
        unsent[series] = "";
    }
    server_ask(&postgres, inserts);
    inserts = "";
}

/* The jobs */

static void start_jobs(void) {
    const char *program = BIN_DIR "/sleet-ingest";
    ingest = START(program, "--series", scratch_printf("temp=%s/temp", broker.url), "--series",
                   scratch_printf("flow=%s/flow", broker.url), "--out", postgres.url, "--state",
                   scratch_path("ingest"));
    means =
        process_start(&(process_config){ARGS(MEANS, "--state", scratch_path("means")),
                                        .env = ARGS(scratch_printf("BROKER=%s", broker.url),
                                                    scratch_printf("DATABASE=%s", postgres.url))});
}

static bool is_subscribed(process *job) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return strstr(process_err(job), "subscribed to temp") &&
           strstr(process_err(job), "subscribed to flow");
}

static void kill_job(process *job) {
    pid_t worker;
    const size_t count = process_children(job, &worker, 1);
    if (count) kill(worker, SIGKILL);
    process_signal(job, SIGKILL);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 128 + SIGKILL);
    if (count) WAIT_UNTIL(!pid_alive(worker), PATIENCE);
}

static void kill_and_restart(void) {
    sleep_for(SLEET_MILLIS((int64_t)random_below(1200)));
    kill_job(ingest);
    kill_job(means);
    start_jobs();
    WAIT_UNTIL(is_subscribed(ingest) && is_subscribed(means), PATIENCE);
}

/* Checking */

/* How many rows are in only one of the table and the query. */
static long differences(const char *table, const char *query) {
    sleep_for(SLEET_MILLIS(250)); /* each question costs a process */
    if (!process_running(ingest)) CHECK_EXIT(ingest, -1);
    if (!process_running(means)) CHECK_EXIT(means, -1);
    if (*server_ask(&postgres, scratch_printf("select to_regclass('%s') is null", table)) == 't')
        return -1;
    const char *stored = scratch_printf(
        "select device, ts, round(temp::numeric, 6), round(flow::numeric, 6) from %s", table);
    const char *count = scratch_printf(
        "select count(*) from ((%s except all %s) union all (%s except all %s)) rows", stored,
        query, query, stored);
    return strtol(server_ask(&postgres, count), NULL, 10);
}

static bool readings_are_right(void) {
    return !differences("readings",
                        "select device, ts, max(temp), max(flow) from sent group by 1, 2");
}

static bool means_are_right(void) {
    return !differences("minutes", "select device, date_trunc('minute', ts), round(avg(temp), 6), "
                                   "round(avg(flow), 6) from sent group by 1, 2");
}

static void every_reading_is_in_its_row_and_the_means_are_right(void) {
    random_seed(13);
    first_minute = time(NULL) / 60 * 60 - 10L * STEPS;
    unsent[TEMP] = unsent[FLOW] = "";
    inserts = "create table sent (device text, ts timestamptz, temp numeric, flow numeric);";
    server_start_postgres(&postgres);
    broker = broker_prepare(NULL);
    broker_start(&broker);
    start_jobs();
    WAIT_UNTIL(is_subscribed(ingest) && is_subscribed(means), PATIENCE);

    for (int step = 0; step < OUTAGE_END; step++) {
        const int online = step < OUTAGE_START ? DEVICES : BACKLOG_FIRST;
        for (int device = 0; device < online; device++) note_steps(device, step, step + 1);
        if (step >= OUTAGE_START) note(TEMP, FLOW_LAGS, time_of(FLOW_LAGS, step));
        if (step == 3) note(TEMP, GLITCHES, time_of(GLITCHES, 5) + 400L * DAY);
        if (step == 9) note(FLOW, GLITCHES, time_of(GLITCHES, 5) - 400L * DAY);
    }
    send_all();
    kill_and_restart();
    sleep_for(SLEET_SECONDS(QUIET_SECONDS));
    WAIT_UNTIL(readings_are_right(), PATIENCE);

    note_steps(BACKLOG_FIRST, OUTAGE_START, OUTAGE_END);
    for (int device = 0; device < DEVICES; device++) note_steps(device, OUTAGE_END, OUTAGE_END + 1);
    note_steps(BACKLOG_LAST, OUTAGE_START, OUTAGE_END);
    for (int step = OUTAGE_START; step < OUTAGE_END; step++)
        note(FLOW, FLOW_LAGS, time_of(FLOW_LAGS, step));
    send_all();
    kill_and_restart();

    for (int step = OUTAGE_END + 1; step < STEPS; step++)
        for (int device = 0; device < DEVICES; device++) note_steps(device, step, step + 1);
    send_all();
    WAIT_UNTIL(readings_are_right(), PATIENCE);
    WAIT_UNTIL(means_are_right(), 2 * PATIENCE);
    CHECK_INT(strtol(server_ask(&postgres, "select count(*) from readings"), NULL, 10),
              DEVICES * STEPS + 2);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(every_reading_is_in_its_row_and_the_means_are_right)};
    return RUN_SUITE("mqtt_fleet", cases, argc, argv);
}
