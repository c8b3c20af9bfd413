/* examples/plant.c on mosquitto and PostgreSQL, on three workers, through kills. */
#include "operators/connectors/mqtt/broker.h"
#include "operators/connectors/rig.h"
#include "support/servers.h"

#include <signal.h>
#include <stdlib.h>

enum { WORKERS = 3, ROUNDS = 6, SECONDS_PER_ROUND = 30 };
enum { START = 1710028680, MIDNIGHT = 120 }; /* 2024-03-09T23:58:00Z */

/* HOT is over the limit from second 20 to 109, and BRIEF twice for 50 s. MUTE stops at 59. */
enum { HOT, BRIEF, MUTE, STEADY, DEVICES = 6 };

static test_broker broker;
static test_server postgres;

static int celsius_of(int device, int second) {
    const bool is_hot = (device == HOT && second >= 20 && second < 110) ||
                        (device == BRIEF && second < 120 && second % 60 < 50);
    return (is_hot ? 85 : 10) + 5 * ((second + device) % 7);
}

static int seconds_of(int device, int seconds) {
    return device == MUTE && seconds > 60 ? 60 : seconds;
}

/* Every tenth reading is sent twice. The steady device also sends two bad ones in each round. */
static process *publish_one(int device, int first, int end) {
    const char *lines = "";
    for (int second = first; second < end; second++) {
        const char *line = scratch_printf("{\"ts\":%d,\"fahrenheit\":%d}\n", START + second,
                                          celsius_of(device, second) * 9 / 5 + 32);
        lines = scratch_printf("%s%s%s", lines, line, second % 10 ? "" : line);
    }
    if (device == STEADY && end - first == SECONDS_PER_ROUND)
        lines = scratch_printf("%s{\"ts\":%d.25,\"fahrenheit\":9999}\n"
                               "{\"ts\":%d.5,\"fahrenheit\":\"ERR\"}\n",
                               lines, START + end - 1, START + end - 1);
    return broker_start_publishing(&broker, scratch_printf("plant/d%d", device), lines);
}

static void publish(int first, int end) {
    process *publishers[DEVICES] = {0};
    for (int device = 0; device < DEVICES; device++)
        if (seconds_of(device, end) == end) publishers[device] = publish_one(device, first, end);
    for (int device = 0; device < DEVICES; device++)
        if (publishers[device]) CHECK_INT(process_wait(publishers[device], PATIENCE), 0);
}

static process *start_job(void) {
    return process_start(&(process_config){
        .argv = ARGS(BIN_DIR "/plant", "--state=state", "--workers=3", "--checkpoint-every=200ms"),
        .env = ARGS(scratch_printf("SENSORS=%s/plant/{device}", broker.url),
                    scratch_printf("ALERTS=%s/alerts/{device}", broker.url),
                    scratch_printf("DATABASE=%s", postgres.url)),
        .folder = scratch_path(""),
    });
}

static void kill_a_worker(const process *job) {
    pid_t workers[WORKERS];
    WAIT_UNTIL(process_children(job, workers, WORKERS) == WORKERS, PATIENCE);
    CHECK_INT(kill(workers[random_below(WORKERS)], SIGKILL), 0);
}

static void kill_the_job(process *job) {
    pid_t workers[WORKERS];
    const size_t count = process_children(job, workers, WORKERS);
    process_signal(job, SIGKILL);
    CHECK_INT(process_wait(job, PATIENCE), 128 + SIGKILL);
    for (size_t i = 0; i < count; i++) WAIT_UNTIL(!pid_alive(workers[i]), PATIENCE);
}

static long rows_in(process *job, const char *table) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    if (!*server_ask(&postgres,
                     scratch_printf("select 1 from pg_tables where tablename = '%s'", table)))
        return 0;
    return strtol(server_ask(&postgres, scratch_printf("select count(*) from %s", table)), NULL,
                  10);
}

static long readings_in(int seconds) {
    return (DEVICES - 1) * seconds + seconds_of(MUTE, seconds);
}

/* What it should all come to */

static const char *time_of(int second) {
    char text[SLEET_TIME_TEXT_MAX];
    sleet_time_format(SLEET_SECONDS(START + second), text);
    return scratch_printf("%s", text);
}

static const char *readings_between(int first, int end) {
    sleet_buffer lines = {0};
    for (int device = 0; device < DEVICES; device++)
        for (int second = first; second < seconds_of(device, end); second++) {
            const int celsius = celsius_of(device, second);
            CHECK_OK(sleet_buffer_printf(&lines, "d%d,%s,%d,%d,hall %d\n", device, time_of(second),
                                         celsius * 9 / 5 + 32, celsius, device));
        }
    const char *text = scratch_printf("%s", lines.data);
    sleet_buffer_release(&lines);
    return text;
}

static const char *means_of(int minutes) {
    const char *lines = "";
    for (int device = 0; device < DEVICES; device++)
        for (int start = 0; start < seconds_of(device, minutes * 60); start += 60) {
            int sum = 0;
            for (int second = start; second < start + 60; second++)
                sum += celsius_of(device, second);
            lines = scratch_printf("%sd%d,%s,%.4f\n", lines, device, time_of(start), sum / 60.0);
        }
    return lines;
}

static const char *shell(const char *command) {
    const process *done = process_run(&(process_config){
        .argv = ARGS("sh", "-c", command), .env = ARGS("LC_ALL=C"), .folder = scratch_path("")});
    CHECK_EXIT(done, 0);
    return process_out(done);
}

#define TS "to_char(ts at time zone 'UTC', 'YYYY-MM-DD\"T\"HH24:MI:SS\"Z\"')"

static void check_tables_and_files(int seconds) {
    CHECK_TEXT(server_ask(&postgres,
                          "select concat_ws(',', device, " TS ", fahrenheit, celsius, site) "
                          "from readings order by device, ts"),
               readings_between(0, seconds));
    CHECK_TEXT(server_ask(&postgres,
                          "select concat_ws(',', device, " TS ", round(celsius_mean::numeric, 4)) "
                          "from means where ts < '2024-03-10T00:01Z' order by device, ts"),
               means_of(3));

    CHECK_TEXT(shell("ls archive"), "2024-03-09.csv\n2024-03-10.csv\n");
    CHECK_TEXT(shell("head -qn 1 archive/* | uniq"), "device,ts,fahrenheit,celsius,site\n");
    CHECK_TEXT(shell("tail -n +2 archive/2024-03-09.csv | sort"), readings_between(0, MIDNIGHT));
    CHECK_TEXT(shell("tail -n +2 archive/2024-03-10.csv | sort"),
               readings_between(MIDNIGHT, seconds));

    CHECK_TEXT(shell("grep -c '9999 F is impossible' rejects.jsonl"), "6\n");
    CHECK_TEXT(shell("grep -c 'wrong type.*ERR' rejects.jsonl"), "6\n");
    CHECK_TEXT(shell("grep -vc '^{.reason.:.duplicate' rejects.jsonl"), "12\n");
}

static process *listen_for_alerts(void) {
    const char *port = scratch_printf("%d", broker.port);
    CHECK_EXIT(RUN("mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-q", "1", "-r", "-t", "ready",
                   "-m", "yes"),
               0);
    process *listener = START("mosquitto_sub", "-h", "127.0.0.1", "-p", port, "-q", "1", "-v", "-t",
                              "alerts/#", "-t", "ready");
    WAIT_UNTIL(strstr(process_out(listener), "ready yes"), PATIENCE);
    return listener;
}

static void the_plant_does_it_all_through_kills(void) {
    random_seed((uint64_t)monotonic_now());
    server_start_postgres(&postgres);
    broker = broker_prepare(NULL);
    broker_start(&broker);
    const char *details = "device,site\n";
    for (int i = 0; i < DEVICES; i++) details = scratch_printf("%sd%d,hall %d\n", details, i, i);
    scratch_file("devices.csv", details);
    const process *alerts = listen_for_alerts();
    process *job = start_job();
    WAIT_UNTIL(!process_running(job) || strstr(process_err(job), "subscribed to"), PATIENCE);

    /* When the kills begin, both timers that will fire are in a checkpoint. */
    int seconds = 0;
    for (int round = 0; round < ROUNDS; round++, seconds += SECONDS_PER_ROUND) {
        if (round == 2) WAIT_UNTIL(rows_in(job, "readings") == readings_in(seconds), PATIENCE);
        if (round == 2) kill_the_job(job);
        publish(seconds, seconds + SECONDS_PER_ROUND);
        if (round == 2) job = start_job();
        sleep_for(SLEET_MILLIS((int64_t)random_below(300)));
        if (round == 3 || round == 4) kill_a_worker(job);
    }

    /* The others go on reporting until the mute one is missed. */
    for (; !strstr(process_out(alerts), "silent") || rows_in(job, "means") < 16; seconds++) {
        CHECK(seconds < 235 && process_running(job));
        publish(seconds, seconds + 1);
        sleep_for(SLEET_SECONDS(1));
    }
    WAIT_UNTIL(rows_in(job, "readings") == readings_in(seconds), PATIENCE);
    process_signal(job, SIGTERM);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);

    check_tables_and_files(seconds);
    /* An alert is sent at least once. */
    CHECK_TEXT(
        shell(scratch_printf("grep ^alerts/ %s | sort -u", alerts->out_path)),
        "alerts/d0 {\"device\":\"d0\",\"ts\":\"2024-03-09T23:59:20Z\",\"alert\":\"hot\"}\n"
        "alerts/d2 {\"device\":\"d2\",\"ts\":\"2024-03-09T23:59:09Z\",\"alert\":\"silent\"}\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST(the_plant_does_it_all_through_kills)};
    return RUN_SUITE("plant", cases, argc, argv);
}
