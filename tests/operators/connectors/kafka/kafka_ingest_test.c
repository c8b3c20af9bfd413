/* sleet-ingest on Kafka, as whole processes. */
#include "ingest/ingest.h"
#include "mock.h"

#include <signal.h>
#include <stdlib.h>

#define SECRET "hunter2"

enum { DEVICES = 20, ROUNDS = 4, SECONDS_PER_ROUND = 30, PARTITIONS = 4 };
enum { SECONDS = ROUNDS * SECONDS_PER_ROUND, READINGS = DEVICES * SECONDS };

static void stop(process *job) {
    process_signal(job, SIGINT);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
}

static size_t rows_in_file(process *job) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return file_size("out.csv") ? count_lines(contents("out.csv")) - 1 : 0;
}

static void a_file_goes_to_a_topic_and_comes_back(void) {
    const mock *kafka = mock_start(PARTITIONS);
    scratch_file("a.csv", "device,ts,value\n007,10,1.5\np2,10,2\n007,11,3\n");
    CHECK_EXIT(ingest(scratch_printf("--series value=a.csv --out %s", kafka->url)), 0);
    CHECK_CONTAINS(mock_read(kafka, "t", "%k %s\n"),
                   "007 {\"device\":\"007\",\"ts\":\"1970-01-01T00:00:11Z\",\"value\":3}\n");

    mock_send(kafka, "t", 0, "p3|{\"ts\":20,\"value\":4}\np3|not json\n");
    process *job =
        ingest_start(scratch_printf("--time-unit s --series b=%s --kafka-key --idle-after 1s --out "
                                    "out.csv --out-time s --summary summary.json",
                                    kafka->url),
                     NULL);
    WAIT_UNTIL(rows_in_file(job) == 4, PATIENCE);
    stop(job);
    CHECK_TEXT(sorted_rows("out.csv"), "device,ts,b\n007,10,1.5\n007,11,3\np2,10,2\np3,20,4\n");
    CHECK_INT(summary("malformed"), 1);
    CHECK_CONTAINS(process_err(job), "first: t[0]@");
}

static void a_reject_is_kept_by_default_and_replayed_with_its_key(void) {
    const mock *kafka = mock_start(1);
    mock_send(kafka, "t", 0, "p3|{\"ts\":20,\"level\":4}\np4|{\"ts\":21,\"value\":5}\n");
    const char *call = scratch_printf(
        "--time-unit s --idle-after 100ms --out out.csv --out-time s --kafka-key --series b=%s",
        kafka->url);
    process *job = ingest_start(call, NULL);
    WAIT_UNTIL(rows_in_file(job) == 1, PATIENCE);
    stop(job);
    CHECK_EXIT(
        RUN("sh", "-c", "cd \"$0\" && cp state-home/sleet/*/rejects.jsonl .", scratch_path("")), 0);
    CHECK_EXIT(ingest(scratch_printf("%s --value level --strict --replay rejects.jsonl", call)), 0);
    CHECK_TEXT(contents("out.csv"), "device,ts,b\np4,21,5\np3,20,4\n");
}

static void settings_reach_both_ends_and_secrets_stay_in_their_file(void) {
    const mock *kafka = mock_start(1);
    scratch_file("a.csv", "device,ts,value\np1,10,1\n");
    scratch_file("kafka.conf", "sasl.mechanism=PLAIN\nsasl.username=me\nsasl.password=" SECRET);
    const char *ends[] = {scratch_printf("--series a=%s --out out.csv --state in", kafka->url),
                          scratch_printf("--series a=a.csv --out %s --state out", kafka->url)};
    for (size_t i = 0; i < 2; i++) {
        const process *job = ingest(
            scratch_printf("--kafka-config kafka.conf --kafka-set security.protocol=sasl_plaintext "
                           "--kafka-set debug=all --log-level debug %s",
                           ends[i]));
        CHECK_EXIT(job, 1);
        CHECK_CONTAINS(process_err(job), "SASL");
        CHECK(!strstr(process_err(job), SECRET));

        job = ingest(scratch_printf("--kafka-set sasl.pasword=" SECRET " %s", ends[i]));
        CHECK_EXIT(job, 2);
        CHECK_CONTAINS(process_err(job), "no setting sasl.pasword");
        CHECK(!strstr(process_err(job), SECRET));
    }
    CHECK_EXIT(RUN("grep", "-r", SECRET, scratch_path("in"), scratch_path("out")), 1);
}

static void settings_in_the_wrong_place_are_refused(void) {
    const char *url = "kafka://127.0.0.1:1/t", *flag = "--kafka-set security.protocol=ssl";
    const char *file = scratch_file("a.csv", "device,ts,value\n");
    const char *calls[][3] = {{file, url, "and none for --out"},
                              {url, "kafka://127.0.0.1:1/rows", "and none for --out"},
                              {file, "-", "does not read Kafka"}};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        const char *call =
            scratch_printf("--check --series a=%s --out %s", calls[i][0], calls[i][1]);
        const process *job = ingest(scratch_printf("%s %s", call, flag));
        CHECK_EXIT(job, 2);
        CHECK_CONTAINS(process_err(job), calls[i][2]);
        CHECK_EXIT(ingest(scratch_printf("%s %s", flag, call)), 0);
    }
}

static void expired_offsets_fail_the_run_until_they_are_skipped(void) {
    const mock *kafka = mock_start(1);
    const char *call = scratch_printf("--key none --series a=%s --idle-after 100ms --out out.csv "
                                      "--state state --max-record-bytes 100",
                                      kafka->url);
    mock_send_readings(kafka, 0, 1, 2);
    process *job = ingest_start(call, NULL);
    WAIT_UNTIL(rows_in_file(job) == 2, PATIENCE);
    stop(job);
    mock_overflow(kafka, 0);
    mock_send_readings(kafka, 0, 100, 100);

    job = ingest(call);
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "topic \"t\", partition 0: offsets 2 to ");
    job = ingest_start(scratch_printf("%s --skip-expired", call), NULL);
    WAIT_UNTIL(rows_in_file(job) == 3, PATIENCE);
    stop(job);
    CHECK_CONTAINS(process_err(job), " expired: Kafka had deleted them unread");
}

/* Kills */

/* A reading's value is its own number, times `sign`. A device keeps to one partition. */
static void send_seconds(const mock *kafka, const char *topic, int sign, int first, int count) {
    for (int partition = 0; partition < PARTITIONS; partition++) {
        char *lines = scratch_alloc((size_t)count * DEVICES * 64), *end = lines;
        for (int n = first * DEVICES + partition; n < (first + count) * DEVICES; n += PARTITIONS)
            end += sprintf(end, "{\"device\":\"d%d\",\"ts\":%d,\"value\":%d}\n", n % DEVICES,
                           n / DEVICES, sign * n);
        mock_send(kafka, topic, partition, lines);
    }
}

/* Dedup is off, so a message that was read twice would show. */
static process *start_job(const mock *kafka, const char *out, int workers) {
    return ingest_start(
        scratch_printf("--time-unit s "
                       "--kafka-set group.id=plant --series a=%s --series b=kafka://%s/u --out %s "
                       "--dedup off --lateness 0s --idle-after forever --state state "
                       "--checkpoint-every 100ms --workers %d --summary summary.json",
                       kafka->url, kafka->brokers, out, workers),
        NULL);
}

static void await_checkpoint(const mock *kafka, process *job, int seconds) {
    for (int i = 0; i < PARTITIONS; i += PARTITIONS - 1)
        WAIT_UNTIL(!process_running(job) ||
                       mock_committed(kafka, "plant", i) >= seconds * DEVICES / PARTITIONS,
                   PATIENCE);
    if (!process_running(job)) CHECK_EXIT(job, -1);
}

static void kill_a_worker(const process *job) {
    pid_t workers[3];
    size_t count;
    WAIT_UNTIL((count = process_children(job, workers, 3)) > 0, PATIENCE);
    kill(workers[random_below(count)], SIGKILL);
}

static void kill_the_supervisor(process *job) {
    pid_t workers[3];
    const size_t count = process_children(job, workers, 3);
    process_signal(job, SIGKILL);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 128 + SIGKILL);
    for (size_t i = 0; i < count; i++) WAIT_UNTIL(!pid_alive(workers[i]), PATIENCE);
}

/* Returns the job once it has been sent every reading, and later ones that close their rows. */
static process *run_with_kills(const mock *kafka, const char *out) {
    random_seed((uint64_t)monotonic_now());
    CHECK_INT(rd_kafka_mock_topic_create(kafka->cluster, "u", PARTITIONS, 2), 0);
    process *job = start_job(kafka, out, 2);
    for (int round = 0; round < ROUNDS; round++) {
        send_seconds(kafka, "t", 1, round * SECONDS_PER_ROUND, SECONDS_PER_ROUND);
        /* Half of the faults meet a job that is at work, and the rest one that is recovering. */
        if (round % 2 == 0) await_checkpoint(kafka, job, (round + 1) * SECONDS_PER_ROUND);
        send_seconds(kafka, "u", -1, round * SECONDS_PER_ROUND, SECONDS_PER_ROUND);
        sleep_for(SLEET_MILLIS((int64_t)random_below(150)));
        if (round % 3 == 0) {
            kill_a_worker(job);
        } else {
            kill_the_supervisor(job);
            job = start_job(kafka, out, round == 1 ? 3 : 1);
        }
    }
    send_seconds(kafka, "t", 1, SECONDS, 1);
    send_seconds(kafka, "u", -1, SECONDS, 1);
    await_checkpoint(kafka, job, SECONDS + 1);
    return job;
}

static const char *time_of(int n) {
    char text[SLEET_TIME_TEXT_MAX];
    sleet_time_format(SLEET_SECONDS(n / DEVICES), text);
    return scratch_printf("%s", text);
}

static void check_account(void) {
    CHECK_INT(summary("read"), 2 * (READINGS + DEVICES));
    CHECK_INT(summary("used"), 2 * READINGS);
    CHECK_INT(summary("pending"), 2 * DEVICES);
}

static void a_file_gets_every_row_once_through_kills(void) {
    const mock *kafka = mock_start(PARTITIONS);
    process *job = run_with_kills(kafka, "out.csv");
    WAIT_UNTIL(rows_in_file(job) >= READINGS, PATIENCE);
    stop(job);

    char *rows = scratch_alloc((size_t)READINGS * 64), *end = stpcpy(rows, "device,ts,a,b\n");
    for (int n = 0; n < READINGS; n++)
        end += sprintf(end, "d%d,%s,%d,%d\n", n % DEVICES, time_of(n), n, -n);
    scratch_file("expected.csv", rows);
    CHECK_TEXT(sorted_rows("out.csv"), sorted_rows("expected.csv"));
    check_account();
}

/* How many of the rows are in the topic. Each message must be one of them. */
static int rows_in_topic(const mock *kafka) {
    bool seen[READINGS] = {0};
    int count = 0;
    char *rest = (char *)mock_read(kafka, "rows", "%s\n");
    for (const char *line; *(line = strsep(&rest, "\n"));) {
        const int n = -(int)strtol(strrchr(line, ':') + 1, NULL, 10);
        CHECK(n >= 0 && n < READINGS);
        CHECK_TEXT(line, scratch_printf("{\"device\":\"d%d\",\"ts\":\"%s\",\"a\":%d,\"b\":%d}",
                                        n % DEVICES, time_of(n), n, -n));
        count += !seen[n];
        seen[n] = true;
    }
    return count;
}

static void a_topic_gets_every_row_at_least_once_through_kills(void) {
    const mock *kafka = mock_start(PARTITIONS);
    CHECK_INT(rd_kafka_mock_topic_create(kafka->cluster, "rows", 3, 2), 0);
    process *job = run_with_kills(kafka, scratch_printf("kafka://%s/rows", kafka->brokers));
    WAIT_UNTIL(rows_in_topic(kafka) == READINGS, PATIENCE);
    stop(job);
    check_account();
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_file_goes_to_a_topic_and_comes_back),
        TEST(a_reject_is_kept_by_default_and_replayed_with_its_key),
        TEST(settings_reach_both_ends_and_secrets_stay_in_their_file),
        TEST(settings_in_the_wrong_place_are_refused),
        TEST(expired_offsets_fail_the_run_until_they_are_skipped),
        TEST(a_file_gets_every_row_once_through_kills),
        TEST(a_topic_gets_every_row_at_least_once_through_kills),
    };
    return RUN_SUITE("kafka_ingest", cases, argc, argv);
}
