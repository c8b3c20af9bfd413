/* Files for each period, and outputs that are rotated or whose columns change under a live job. */
#include "ingest.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATIENCE SLEET_MINUTES(1)
#define HEADER "device,ts,t\n"

/* Rows leave at once, and a checkpoint is taken only when the job stops. */
#define LIVE "--series t=in.csv --follow --clock device --max-wait 10ms --out-time s --state state "
#define RARELY " --checkpoint-every 1h"

enum { DAY = 86400, MARCH_1 = 1709251200 };

static const char *shell(const char *script) {
    const process *run = process_run(
        &(process_config){.argv = ARGS("bash", "-ec", script), .folder = scratch_path(".")});
    CHECK_EXIT(run, 0);
    return process_out(run);
}

static void append(const char *lines) {
    FILE *file = fopen(scratch_path("in.csv"), "a");
    CHECK(file);
    if (!file_size("in.csv")) fputs("device,ts,value,other\n", file);
    fputs(lines, file);
    CHECK_INT(fclose(file), 0);
}

static bool has(const char *name, const char *text) {
    return file_size(name) && strstr(contents(name), text);
}

static void stop(process *job) {
    process_signal(job, SIGTERM);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
}

static void kill_all(process *job) {
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    process_signal(job, SIGKILL);
    process_wait(job, PATIENCE);
    WAIT_UNTIL(!pid_alive(worker), PATIENCE);
}

/* Starts the job, adds the lines, and waits for `text` in the file. */
static process *feed(const char *arguments, const char *lines, const char *name, const char *text) {
    append(lines);
    process *job = ingest_start(arguments, NULL);
    WAIT_UNTIL(has(name, text) || !process_running(job), PATIENCE);
    if (!process_running(job)) CHECK_TEXT(process_err(job), "");
    return job;
}

static void each_day_has_its_file_and_a_second_run_replaces_them(void) {
    append("a,2024-03-02T00:00:00Z,2\na,2024-03-01T23:59:59.9Z,1\nb,1969-12-31T23:00:00Z,0\n");
    for (int run = 0; run < 2; run++) {
        CHECK_EXIT(ingest("--series t=in.csv --out rows/%Y/%m-%d.csv"), 0);
        CHECK_TEXT(shell("find rows -type f | sort"),
                   "rows/1969/12-31.csv\nrows/2024/03-01.csv\nrows/2024/03-02.csv\n");
        CHECK_TEXT(contents("rows/2024/03-01.csv"), HEADER "a,2024-03-01T23:59:59.900Z,1\n");
        CHECK_TEXT(contents("rows/2024/03-02.csv"), HEADER "a,2024-03-02T00:00:00Z,2\n");
    }
}

static void a_percent_sign_that_is_no_date_stays(void) {
    append("a,1,1\n");
    CHECK_EXIT(ingest("--series t=in.csv --out 50%.csv --out-time s"), 0);
    CHECK_TEXT(contents("50%.csv"), HEADER "a,1,1\n");
}

static void more_files_than_may_be_open_are_each_written_once(void) {
    enum { DAYS = 80 };
    for (int i = 0; i < 3 * DAYS; i++)
        append(scratch_printf("d%d,%d,%d\n", i, MARCH_1 + i % DAYS * DAY, i));
    const char *job = LIVE "--out rows/%F.csv" RARELY;
    process *first = ingest_start(job, NULL);
    WAIT_UNTIL(strcmp(shell("cat rows/*.csv 2>/dev/null | wc -l"), "320\n") == 0, PATIENCE);
    kill_all(first);
    stop(feed(job, "z,1709251201,9\n", "rows/2024-03-01.csv", "z,"));
    process *last = feed(job, "y,1709251202,8\n", "rows/2024-03-01.csv", "y,");
    WAIT_UNTIL(strcmp(shell("cat rows/*.csv | sort -u | wc -l"), "243\n") == 0, PATIENCE);
    stop(last);
    CHECK_TEXT(shell("cat rows/*.csv | grep -v ^device | sort | uniq -d"), "");
}

static void a_late_row_in_an_old_day_is_there_once_after_a_kill(void) {
    const char *job = LIVE "--out rows/%F.csv" RARELY;
    stop(feed(job, "a,1709251200,1\n", "rows/2024-03-01.csv", "a,"));
    stop(feed(job, "b,1709337600,2\n", "rows/2024-03-02.csv", "b,"));
    process *killed = feed(job, "c,1709251201,3\nd,1709337601,4\n", "rows/2024-03-01.csv", "c,");
    WAIT_UNTIL(has("rows/2024-03-02.csv", "d,"), PATIENCE);
    kill_all(killed);
    stop(feed(job, "e,1709424000,5\n", "rows/2024-03-03.csv", "e,"));
    CHECK_TEXT(contents("rows/2024-03-01.csv"), HEADER "a,1709251200,1\nc,1709251201,3\n");
    CHECK_TEXT(contents("rows/2024-03-02.csv"), HEADER "b,1709337600,2\nd,1709337601,4\n");
}

static void a_backfill_adds_to_a_live_jobs_archive(void) {
    const char *job = LIVE "--out rows/%F.csv";
    stop(feed(job, "a,1709251200,1\n", "rows/2024-03-01.csv", "a,"));
    scratch_file("old.csv", "device,ts,value\nb,1709251201,2\n");
    CHECK_EXIT(ingest("--series t=old.csv --out-time s --out rows/%F.csv"), 0);
    stop(feed(job, "c,1709251202,3\n", "rows/2024-03-01.csv", "c,"));
    CHECK_TEXT(contents("rows/2024-03-01.csv"),
               HEADER "a,1709251200,1\nb,1709251201,2\nc,1709251202,3\n");
}

static void only_old_files_of_the_pattern_are_removed(void) {
    shell("mkdir -p rows/2023 rows/2024; touch rows/2023/12-31.csv rows/2023/12-31.1.csv "
          "rows/2024/notes-1.csv rows/2024/1-2.csv");
    for (int day = 0; day < 5; day++) append(scratch_printf("a,%d,1\n", MARCH_1 + day * DAY + 1));
    CHECK_EXIT(ingest("--series t=in.csv --out rows/%Y/%m-%d.csv --keep 2d"), 0);
    CHECK_TEXT(shell("cd rows; find * | LC_ALL=C sort | xargs"),
               "2024 2024/03-03.csv 2024/03-04.csv 2024/03-05.csv 2024/1-2.csv 2024/notes-1.csv\n");
}

static void a_clock_far_ahead_removes_nothing(void) {
    shell("echo device,ts,value >in.csv; echo a,$(date +%s),1 >>in.csv; echo b,4102444800,2 "
          ">>in.csv");
    CHECK_EXIT(ingest("--series t=in.csv --max-future forever --out %F.csv --keep 2d"), 0);
    CHECK_TEXT(shell("ls 2*.csv | wc -l"), "2\n");
}

static void keep_needs_dated_files(void) {
    append("a,1,1\n");
    CHECK_CONTAINS(process_err(ingest("--series t=in.csv --out out.csv --keep 1d")),
                   "a file for each period");
    CHECK_CONTAINS(process_err(ingest("--series t=in.csv --out %H.csv --keep 1d")),
                   "tells each file's date");
}

static void keep_passes_over_a_plain_file_beside_dated_ones(void) {
    append("a,1,1\na,864000,2\n");
    CHECK_EXIT(ingest("--series t=in.csv --out-time s --out all.csv --out %F.csv --keep 2d"), 0);
    CHECK_TEXT(contents("all.csv"), HEADER "a,1,1\na,864000,2\n");
    CHECK_TEXT(shell("ls 1970*"), "1970-01-11.csv\n");
}

static void rotated_files_are_followed_by_new_ones(void) {
    const char *const ways[] = {"mv $f $f.1", "mv $f $f.1; : >$f", "cp $f $f.1; : >$f"};
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        shell("rm -rf state in.csv out.csv* bad.jsonl*");
        const char *arguments = LIVE "--out out.csv --rejects bad.jsonl";
        const char *rotate = scratch_printf("for f in out.csv bad.jsonl; do %s; done", ways[way]);
        process *job = feed(arguments, "a,x1,0\na,1,1\n", "out.csv", "a,1,1");
        WAIT_UNTIL(has("bad.jsonl", "x1"), PATIENCE);
        shell(rotate);
        process_signal(job, SIGHUP);
        append("a,x2,0\na,2,2\n");
        WAIT_UNTIL(has("out.csv", "a,2,2") && has("bad.jsonl", "x2"), PATIENCE);
        stop(job);
        CHECK_TEXT(contents("out.csv.1"), HEADER "a,1,1\n");
        CHECK_TEXT(contents("out.csv"), HEADER "a,2,2\n");
        CHECK(!has("bad.jsonl", "x1") && !has("bad.jsonl.1", "x2"));

        shell(rotate);
        stop(feed(arguments, "a,3,3\n", "out.csv", "a,3,3"));
        CHECK_TEXT(contents("out.csv.1"), HEADER "a,2,2\n");
        CHECK_TEXT(contents("out.csv"), HEADER "a,3,3\n");
    }
}

static void a_kill_just_after_a_rotation_repeats_no_row(void) {
    const char *job = LIVE "--out out.csv" RARELY;
    stop(feed(job, "a,1,1\n", "out.csv", "a,1,1"));
    process *killed = feed(job, "a,2,2\n", "out.csv", "a,2,2");
    shell("mv out.csv out.csv-20240301");
    append("a,3,3\n");
    WAIT_UNTIL(has("out.csv", "a,3,3"), PATIENCE);
    kill_all(killed);
    stop(feed(job, "a,4,4\n", "out.csv", "a,4,4"));
    CHECK_TEXT(contents("out.csv-20240301"), HEADER "a,1,1\n");
    CHECK_TEXT(contents("out.csv"), HEADER "a,2,2\na,3,3\na,4,4\n");
}

static void a_file_that_had_no_rows_at_the_checkpoint_is_found_after_a_rotation(void) {
    const char *job = LIVE "--out out.csv --rejects bad.jsonl" RARELY;
    stop(feed(job, "", "out.csv", HEADER));
    scratch_file("out.csv.2", HEADER "older,0,0\n");
    process *killed = feed(job, "a,x1,0\na,1,1\n", "out.csv", "a,1,1");
    WAIT_UNTIL(has("bad.jsonl", "x1"), PATIENCE);
    kill_all(killed);
    shell("mv out.csv out.csv.1; mv bad.jsonl bad.jsonl.1");
    stop(feed(job, "a,2,2\n", "out.csv", "a,2,2"));
    CHECK_TEXT(shell("cat out.csv.2 out.csv.1 out.csv"),
               HEADER "older,0,0\n" HEADER HEADER "a,1,1\na,2,2\n");
    CHECK_TEXT(shell("cat bad.jsonl* | wc -l"), "1\n");
}

static void another_jobs_rows_outlast_a_rotation_and_a_kill(void) {
    const char *job = LIVE "--out out.csv" RARELY;
    stop(feed(job, "a,1,1\n", "out.csv", "a,1,1"));
    CHECK_TEXT(shell(scratch_printf("printf 'device,ts,value\\nb,2,2\\n' | %s --series t=- --out "
                                    "out.csv --out-time s; mv out.csv out.csv.1",
                                    ingest_program)),
               "");
    kill_all(feed(job, "a,3,3\n", "out.csv", "a,3,3"));
    stop(feed(job, "a,4,4\n", "out.csv", "a,4,4"));
    CHECK_TEXT(contents("out.csv.1"), HEADER "a,1,1\nb,2,2\n");
    CHECK_TEXT(contents("out.csv"), HEADER "a,3,3\na,4,4\n");
}

static void a_day_with_times_in_another_form_is_set_aside(void) {
    const char *iso = "--series t=in.csv --follow --max-wait 10ms --state state --out %F.csv";
    stop(feed(LIVE "--out %F.csv", "a,1,1\n", "1970-01-01.csv", "a,1,1"));
    stop(feed(iso, "a,2,2\n", "1970-01-01.csv", "Z,2"));
    CHECK_TEXT(contents("1970-01-01.1.csv"), HEADER "a,1,1\n");
    CHECK_TEXT(contents("1970-01-01.csv"), HEADER "a,1970-01-01T00:00:02Z,2\n");
}

static void files_with_the_old_columns_are_set_aside(void) {
    stop(feed(LIVE "--out out.csv --out %F.csv", "a,1,1,7\n", "1970-01-01.csv", "a,1,1"));
    stop(feed(LIVE "--out out.csv --out %F.csv --value value,other", "a,2,2,8\n", "1970-01-01.csv",
              "a,2,2"));
    CHECK_TEXT(contents("out.1.csv"), HEADER "a,1,1\n");
    CHECK_TEXT(contents("1970-01-01.1.csv"), HEADER "a,1,1\n");
    CHECK_TEXT(contents("out.csv"), "device,ts,t.value,t.other\na,2,2,8\n");
    CHECK_TEXT(contents("1970-01-01.csv"), contents("out.csv"));
}

static void the_fixture_of_a_killed_job_resumes(void) {
    shell("cp -r '" SOURCE_DIR "/tests/fixtures/file-sink-3/.' .");
    const char *job = LIVE "--out out.csv --out rows/%F.csv --rejects bad.jsonl" RARELY;
    stop(feed(job, "e,1709424000,5\n", "rows/2024-03-03.csv", "e,"));
    CHECK_TEXT(shell("cat rows/*.csv"),
               HEADER "a,1709251200,1\nc,1709251201,3\n" HEADER
                      "b,1709337600,2\nd,1709337601,4\n" HEADER "e,1709424000,5\n");
    CHECK_TEXT(shell("cut -d, -f1 out.csv | sort | xargs"), "a b c d device e\n");
    CHECK_TEXT(shell("wc -l <bad.jsonl"), "1\n");
}

static void a_terminal_gets_no_control_characters(void) {
    append("a\033[2J\302\2331m,1,1\n");
    const char *shown = shell(scratch_printf(
        "script -qec '%s --series t=in.csv --out - --out-time s' /dev/null", ingest_program));
    CHECK_CONTAINS(shown, "a?[2J??1m,1,1");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(each_day_has_its_file_and_a_second_run_replaces_them),
        TEST(a_percent_sign_that_is_no_date_stays),
        TEST(more_files_than_may_be_open_are_each_written_once),
        TEST(a_late_row_in_an_old_day_is_there_once_after_a_kill),
        TEST(a_backfill_adds_to_a_live_jobs_archive),
        TEST(only_old_files_of_the_pattern_are_removed),
        TEST(a_clock_far_ahead_removes_nothing),
        TEST(keep_needs_dated_files),
        TEST(keep_passes_over_a_plain_file_beside_dated_ones),
        TEST(rotated_files_are_followed_by_new_ones),
        TEST(a_kill_just_after_a_rotation_repeats_no_row),
        TEST(a_file_that_had_no_rows_at_the_checkpoint_is_found_after_a_rotation),
        TEST(another_jobs_rows_outlast_a_rotation_and_a_kill),
        TEST(a_day_with_times_in_another_form_is_set_aside),
        TEST(files_with_the_old_columns_are_set_aside),
        TEST(the_fixture_of_a_killed_job_resumes),
        TEST(a_terminal_gets_no_control_characters),
    };
    return RUN_SUITE("ingest_rolling", cases, argc, argv);
}
