/* A gateway's year in half a minute: all that happens to a live job, while readings flow. */
#include "live_job.h"
#include "support/servers.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A reading's value names it: its quantity, and its number, from which its device and time follow.
 * The first is at 22:13, and midnight comes in the fourth season. */
enum { TEMPERATURE, HUMIDITY, PRESSURE, BATTERY, QUANTITY_COUNT };
enum { DEVICES = 5, PER_SEASON = 150, NUMBERS_MAX = 10000, STEP_S = 60, FIRST_S = 1700000000 };

static const char *const topics[] = {[TEMPERATURE] = "t", [HUMIDITY] = "h", [PRESSURE] = "p"};

typedef struct gateway {
    test_server database;
    process *job;
    bool sends[QUANTITY_COUNT], was_sent[QUANTITY_COUNT][NUMBERS_MAX];
    int next_number;
    process *publishers[BATTERY];
} gateway;

static time_t time_of(int number) {
    return FIRST_S + number / DEVICES * STEP_S;
}

static int note_sent(gateway *g, int quantity, int number) {
    g->was_sent[quantity][number] = true;
    return quantity * NUMBERS_MAX + number;
}

static void await_publishers(gateway *g) {
    for (int i = 0; i < BATTERY; i++) {
        if (g->publishers[i]) CHECK_INT(process_wait(g->publishers[i], WAIT_MAX), 0);
        g->publishers[i] = NULL;
    }
}

/* Returns while the readings are still on their way. */
static void send_season(gateway *g) {
    await_publishers(g);
    for (int quantity = 0; quantity < BATTERY; quantity++) {
        if (!g->sends[quantity]) continue;
        const char *lines = "";
        for (int number = g->next_number; number < g->next_number + PER_SEASON; number++) {
            const char *battery =
                quantity == TEMPERATURE && g->sends[BATTERY]
                    ? scratch_printf(",\"battery\":%d", note_sent(g, BATTERY, number))
                    : "";
            lines = scratch_printf("%s{\"device\":\"d%d\",\"ts\":%lld,\"value\":%d%s}\n", lines,
                                   number % DEVICES, (long long)time_of(number),
                                   note_sent(g, quantity, number), battery);
        }
        g->publishers[quantity] = broker_start_publishing(&broker, topics[quantity], lines);
    }
    g->next_number += PER_SEASON;
}

/* The job */

static const char *series(int quantity) {
    return scratch_printf("--series %s=%s/%s\n", topics[quantity], broker.url, topics[quantity]);
}

static bool has_subscribed(process *job, size_t series_count) {
    if (!process_running(job)) CHECK_EXIT(job, -1);
    return occurrences(process_err(job), "subscribed to") >= series_count;
}

/* There is no --state: the job has to find its folder after each change. */
static void launch(gateway *g, const char *flags) {
    scratch_file("gateway.conf",
                 scratch_printf("--checkpoint-every 100ms\n--rejects rejects.jsonl\n"
                                "--out %s\n--out rows/%%Y-%%m-%%d.csv\n%s",
                                g->database.url, flags));
    g->job = ingest_start("--config gateway.conf", NULL);
}

static void start(gateway *g, const char *flags) {
    launch(g, flags);
    WAIT_UNTIL(has_subscribed(g->job, occurrences(flags, "--series")), WAIT_MAX);
}

static void kill_job(gateway *g) {
    process_signal(g->job, SIGKILL);
    process_wait(g->job, WAIT_MAX);
}

static void kill_amid_a_season(gateway *g) {
    send_season(g);
    sleep_for(SLEET_MILLIS(random_below(400)));
    kill_job(g);
}

static void kill_amid_the_drain(gateway *g, const char *flags) {
    launch(g, flags);
    WAIT_UNTIL(strstr(process_err(g->job), "its old flags run once more"), WAIT_MAX);
    sleep_for(SLEET_MILLIS(random_below(100)));
    kill_job(g);
}

/* Once it is set aside, all that came before it on its topic has reached the job. */
static void send_poison(gateway *g, int quantity, const char *payload) {
    await_publishers(g);
    broker_publish(&broker, topics[quantity], scratch_printf("%s\n", payload));
    WAIT_UNTIL(strstr(text_of("rejects.jsonl"), payload), WAIT_MAX);
}

/* The outputs */

typedef struct tally {
    unsigned char seen[QUANTITY_COUNT][NUMBERS_MAX];
} tally;

/* Takes lines of a device, a time and values, which must all be of this `day` unless it is NULL. */
static void take_rows(tally *t, char *text, const char *day) {
    for (char *line; (line = strsep(&text, "\n")) && *line;) {
        const char *device = strsep(&line, ",|");
        char *time = strsep(&line, ",|");
        if (strcmp(device, "device") == 0 || !line) continue;
        time[strlen("2023-11-14")] = 'T';
        if (day) CHECK(strncmp(time, day, strlen("2023-11-14")) == 0);
        for (const char *cell; (cell = strsep(&line, ",|"));) {
            if (!*cell) continue;
            const int value = (int)strtol(cell, NULL, 10), number = value % NUMBERS_MAX;
            CHECK(value >= 0 && value < QUANTITY_COUNT * NUMBERS_MAX);
            char expected[32];
            const time_t at = time_of(number);
            strftime(expected, sizeof expected, "%Y-%m-%dT%H:%M:%S", gmtime(&at));
            CHECK_CONTAINS(time, expected);
            CHECK_TEXT(device, scratch_printf("d%d", number % DEVICES));
            t->seen[value / NUMBERS_MAX][number]++;
        }
    }
}

static const tally *read_table(const gateway *g) {
    tally *t = scratch_alloc(sizeof *t);
    const char *rows = server_ask(&g->database, "SET timezone = 'UTC'; SELECT * FROM readings");
    take_rows(t, (char *)scratch_printf("%s", rows), NULL);
    return t;
}

static const tally *read_archive(void) {
    tally *t = scratch_alloc(sizeof *t);
    glob_t files;
    CHECK_INT(glob(scratch_path("rows/*"), 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        take_rows(t, read_file(files.gl_pathv[i], NULL), strrchr(files.gl_pathv[i], '/') + 1);
    globfree(&files);
    return t;
}

static void check_each_reading_once(const gateway *g, const tally *t, const char *place) {
    for (int quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        for (int number = 0; number < NUMBERS_MAX; number++)
            if (t->seen[quantity][number] != g->was_sent[quantity][number])
                fail_test(__FILE__, __LINE__, "the %s has the reading %d %d times", place,
                          quantity * NUMBERS_MAX + number, t->seen[quantity][number]);
}

/* The year */

static void add_a_series_and_a_column(gateway *g) {
    const char *others = scratch_printf("%s%s", series(HUMIDITY), series(PRESSURE));
    start(g, scratch_printf("%s%s", series(TEMPERATURE), series(HUMIDITY)));
    kill_amid_a_season(g);

    send_season(g);
    start(g, scratch_printf("%s%s", series(TEMPERATURE), others));
    g->sends[PRESSURE] = true;
    send_poison(g, TEMPERATURE, "no reading");
    send_season(g);
    stop(g->job, 0);

    g->sends[BATTERY] = true;
    send_season(g);
    start(g, scratch_printf("%s--value value,battery\n%s", series(TEMPERATURE), others));
    kill_amid_a_season(g);
}

static void rotate_the_rejects(gateway *g) {
    CHECK_INT(rename(scratch_path("rejects.jsonl"), scratch_path("rejects.jsonl.1")), 0);
    process_signal(g->job, SIGHUP);
    WAIT_UNTIL(access(scratch_path("rejects.jsonl"), F_OK) == 0, WAIT_MAX);
}

static void change_the_tolerance_and_remove_a_series(gateway *g) {
    const char *kept = scratch_printf("--tolerance 2s\n%s--value value,battery\n%s",
                                      series(TEMPERATURE), series(PRESSURE));
    send_season(g);
    start(g, scratch_printf("%s%s", kept, series(HUMIDITY)));
    rotate_the_rejects(g);

    /* The last humidities have no pressures yet, so their rows are open when the job is killed. */
    g->sends[PRESSURE] = false;
    send_season(g);
    send_poison(g, HUMIDITY, "the last humidity");
    g->sends[HUMIDITY] = false;
    g->sends[PRESSURE] = true;
    sleep_for(SLEET_MILLIS(500));
    kill_amid_a_season(g);

    send_season(g);
    kill_amid_the_drain(g, kept);
    start(g, kept);
    kill_amid_a_season(g);
    send_season(g);
    start(g, kept);
}

static void every_good_reading_is_in_the_table_and_the_archive_once(void) {
    random_seed(15);
    gateway *g = scratch_alloc(sizeof *g);
    g->sends[TEMPERATURE] = g->sends[HUMIDITY] = true;
    server_start_postgres(&g->database);
    start_broker();

    add_a_series_and_a_column(g);
    change_the_tolerance_and_remove_a_series(g);
    send_poison(g, TEMPERATURE, "the last temperature");
    send_poison(g, PRESSURE, "the last pressure");
    CHECK_EXIT(RUN(BIN_DIR "/sleet", "stop", "--drain", scratch_printf("%d", g->job->pid)), 0);
    CHECK_INT(process_wait(g->job, WAIT_MAX), 0);

    check_each_reading_once(g, read_table(g), "table");
    check_each_reading_once(g, read_archive(), "archive");
    CHECK_EXIT(RUN("grep", "-r", SERVER_PASSWORD, scratch_path("state-home")), 1);
    CHECK(file_size("rows/2023-11-14.csv") && file_size("rows/2023-11-15.csv"));
    CHECK_CONTAINS(contents("rejects.jsonl.1"), "no reading");
    CHECK_CONTAINS(contents("rejects.jsonl"), "the last humidity");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(every_good_reading_is_in_the_table_and_the_archive_once),
    };
    return RUN_SUITE("year", cases, argc, argv);
}
