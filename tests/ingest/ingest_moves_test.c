/* A SQLite output that is renamed under a running job. */
#include "ingest.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PLAIN_JOB \
    "--series a=a.csv --follow --lateness 0s --idle-after 50ms --out rows.db --out-time s"
#define JOB PLAIN_JOB " --state state --checkpoint-every 20ms"
#define PATIENCE SLEET_MINUTES(1)

static void add_reading(int time) {
    FILE *file = fopen(scratch_path("a.csv"), "a");
    CHECK(file);
    fprintf(file, "p1,%d,1\n", time);
    CHECK(fclose(file) == 0);
}

/* The times in a database, such as "1,2\n". It does not make one. */
static const char *times_in(const char *name) {
    if (!file_size(name)) return "";
    return process_out(RUN("sqlite3", "-init", "/dev/null", "-cmd", ".timeout 20000",
                           scratch_path(name), "select group_concat(ts) from readings"));
}
#define AWAIT_TIMES(name, times) WAIT_UNTIL(strcmp(times_in(name), times "\n") == 0, PATIENCE)

static process *start_with_a_row(const char *arguments) {
    scratch_file("a.csv", "device,ts,value\np1,1,1\n");
    process *job = ingest_start(arguments, NULL);
    AWAIT_TIMES("rows.db", "1");
    return job;
}

static void move(const char *from, const char *to) {
    CHECK(rename(scratch_path(from), scratch_path(to)) == 0);
}

static void stop(process *job) {
    process_signal(job, SIGTERM);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
}

static void check_goes_on_in_a_new_file(const char *arguments) {
    process *job = start_with_a_row(arguments);
    move("rows.db", "old.db");
    add_reading(2);
    AWAIT_TIMES("rows.db", "2");
    move("rows.db", "newer.db");
    add_reading(3);
    AWAIT_TIMES("rows.db", "3");
    stop(job);
    CHECK_CONTAINS(process_err(job), "rows.db was moved");
    CHECK_TEXT(times_in("old.db"), "1\n");
    CHECK_TEXT(times_in("newer.db"), "2\n");
}

static void rows_go_on_in_a_new_file(void) {
    check_goes_on_in_a_new_file(PLAIN_JOB);
}

static void a_job_with_state_goes_on_and_resumes(void) {
    check_goes_on_in_a_new_file(JOB);
    process *job = ingest_start(JOB, NULL);
    add_reading(4);
    AWAIT_TIMES("rows.db", "3,4");
    stop(job);
}

static void a_move_just_before_a_stop_is_followed(void) {
    process *job = start_with_a_row(JOB);
    move("rows.db", "old.db");
    stop(job);
    job = ingest_start(JOB, NULL);
    add_reading(2);
    AWAIT_TIMES("rows.db", "2");
    stop(job);
    CHECK_TEXT(times_in("old.db"), "1\n");
}

static void close_reader(void *reader) {
    sqlite3_close(reader);
}

/* A reader's snapshot keeps later rows in the log, and out of the file that is moved. */
static sqlite3 *move_with_a_row_in_the_log(void) {
    sqlite3 *reader;
    CHECK_INT(sqlite3_open(scratch_path("rows.db"), &reader), SQLITE_OK);
    test_defer(close_reader, reader);
    sqlite3_busy_timeout(reader, 20000);
    CHECK_INT(sqlite3_exec(reader, "begin; select * from readings", NULL, NULL, NULL), SQLITE_OK);
    add_reading(2);
    AWAIT_TIMES("rows.db", "1,2");
    move("rows.db", "old.db");
    return reader;
}

static void the_log_reaches_the_moved_file_though_a_reader_has_it_open(void) {
    process *job = start_with_a_row(JOB);
    sqlite3 *reader = move_with_a_row_in_the_log();
    add_reading(3);
    CHECK_INT(sqlite3_exec(reader, "commit", NULL, NULL, NULL), SQLITE_OK);
    AWAIT_TIMES("rows.db", "3");
    stop(job);
    CHECK_TEXT(times_in("old.db"), "1,2\n");
}

static void a_log_that_a_kill_left_behind_is_not_deleted(void) {
    process *job = start_with_a_row(PLAIN_JOB);
    move_with_a_row_in_the_log();
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    CHECK(kill(worker, SIGKILL) == 0);
    process_wait(job, PATIENCE);

    job = ingest(PLAIN_JOB);
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "rows.db-wal is left from a database that was moved");
    move("rows.db-wal", "old.db-wal");
    CHECK_TEXT(times_in("old.db"), "1,2\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(rows_go_on_in_a_new_file),
        TEST(a_job_with_state_goes_on_and_resumes),
        TEST(a_move_just_before_a_stop_is_followed),
        TEST(the_log_reaches_the_moved_file_though_a_reader_has_it_open),
        TEST(a_log_that_a_kill_left_behind_is_not_deleted),
    };
    return RUN_SUITE("ingest_moves", cases, argc, argv);
}
