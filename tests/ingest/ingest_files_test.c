/* sleet-ingest on files that are long, named after their devices, packed, new, rotated or gone. */
#include "ingest.h"

#include <signal.h>
#include <unistd.h>

#define PATIENCE SLEET_SECONDS(30)
#define HEADER "device,ts,value\n"

static void append(const char *name, const char *text) {
    FILE *file = fopen(scratch_path(name), "a");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void move(const char *from, const char *to) {
    CHECK(rename(scratch_path(from), scratch_path(to)) == 0);
}

static void a_long_file_gives_a_column_for_each_name(void) {
    scratch_file("in.csv", "_time,_value,_field,sensor\n1,21,temp,a\n1,55,hum,a\n2,22,temp,b\n");
    ingest_ok("--series s=in.csv --key sensor --time _time --metric _field --value _value "
              "--out-time s --workers 2");
    CHECK_TEXT(sorted_rows("out.csv"), "sensor,_time,hum,temp\na,1,55,21\nb,2,,22\n");
}

static void files_are_named_after_their_devices(void) {
    scratch_file("north.dat", "ts,value\n1,5\n");
    scratch_file("south.dat", "ts,value\n1,6\n");
    ingest_ok("--series t={device}.dat --out-time s --workers 2");
    CHECK_TEXT(sorted_rows("out.csv"), "device,ts,t\nnorth,1,5\nsouth,1,6\n");
}

static void an_archive_is_read_alone_and_in_a_glob(void) {
    CHECK_EXIT(RUN("gzip", scratch_file("in.csv", HEADER "a,2,5\n")), 0);
    ingest_ok("--series t=in.csv.gz --out-time s");
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na,2,5\n");
    scratch_file("in2.csv", HEADER "a,1,4\n");
    ingest_ok("--series t=in* --out-time s");
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na,1,4\na,2,5\n");
}

static void a_file_that_joins_a_finished_job_is_read(void) {
    const char *job = "--series t=in*.csv* --out-time s --state state --workers 3";
    for (int i = 1; i <= 4; i++)
        scratch_file(scratch_printf("in%d.csv", i), scratch_printf(HEADER "a,%d0,%d\n", i, i));
    ingest_ok(job);
    scratch_file("in5.csv", HEADER "a,1,5\n");
    CHECK(unlink(scratch_path("in1.csv")) == 0);
    for (int i = 2; i <= 4; i++)
        CHECK_EXIT(RUN("gzip", scratch_path(scratch_printf("in%d.csv", i))), 0);
    ingest_ok(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na,10,1\na,20,2\na,30,3\na,40,4\na,1,5\n");
    CHECK_INT(summary("read"), 5);
}

static void a_job_keeps_the_metrics_of_files_that_are_gone(void) {
    const char *job = "--series s=in*.csv --metric name --out-time s --state state";
    scratch_file("in1.csv", "device,ts,name,value\na,1,temp,21\na,1,hum,55\n");
    ingest_ok(job);
    CHECK(unlink(scratch_path("in1.csv")) == 0);
    scratch_file("in2.csv", "device,ts,name,value\na,2,temp,22\n");
    ingest_ok(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,hum,temp\na,1,55,21\na,2,,22\n");
}

#define FOLLOWING \
    "--series t=log.csv --follow --max-wait 10ms --checkpoint-every 20ms --out-time s " \
    "--state state --out out.csv"

static void await_row(const char *row) {
    WAIT_UNTIL(file_size("out.csv") && strstr(contents("out.csv"), row), PATIENCE);
}

static void stop(process *job) {
    process_signal(job, SIGTERM);
    process_wait(job, PATIENCE);
    CHECK_EXIT(job, 0);
}

static void a_log_that_rotates_twice_while_the_job_is_down_gives_all_rows(void) {
    append("log.csv", HEADER "a,1,1\n");
    process *job = ingest_start(FOLLOWING, NULL);
    await_row("a,1,1\n");
    stop(job);
    append("log.csv", "a,2,2\n");
    move("log.csv", "log.csv.2");
    append("log.csv.1", HEADER "a,3,3\n");
    append("log.csv", HEADER "a,4,4\n");
    job = ingest_start(FOLLOWING, NULL);
    await_row("a,4,4\n");
    stop(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na,1,1\na,2,2\na,3,3\na,4,4\n");
}

static void a_followed_file_that_is_absent_at_a_restart_is_waited_for(void) {
    append("log.csv", HEADER "a,1,1\n");
    process *job = ingest_start(FOLLOWING, NULL);
    await_row("a,1,1\n");
    stop(job);
    move("log.csv", "away");
    job = ingest_start(FOLLOWING, NULL);
    WAIT_UNTIL(strstr(process_err(job), "there is no log.csv; waiting for it"), PATIENCE);
    append("away", "a,2,2\n");
    move("away", "log.csv");
    await_row("a,2,2\n");
    stop(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,t\na,1,1\na,2,2\n");
}

static void a_journal_that_was_deleted_after_a_kill_is_refused(void) {
    const char *flags = "--series t=- --state state --checkpoint-every 1h --out out.csv";
    const char *journal = "state/files-read%20t/00000000000000000000.journal";
    process *job = ingest_start(flags, &(process_config){.input_pipe = true});
    process_write(job, HEADER "a,1,1\n");
    WAIT_UNTIL(file_size(journal) > sizeof HEADER + 32, PATIENCE);
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    process_signal(job, SIGKILL);
    process_wait(job, PATIENCE);
    WAIT_UNTIL(!pid_alive(worker), PATIENCE);

    move(journal, "kept");
    job = ingest(flags);
    CHECK(job->status != 0);
    CHECK_CONTAINS(process_err(job), "00000000000000000000.journal was removed");
    move("kept", journal);
    CHECK_EXIT(ingest(flags), 0);
    CHECK_CONTAINS(contents("out.csv"), "a,1970-01-01T00:00:01Z,1\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_long_file_gives_a_column_for_each_name),
        TEST(files_are_named_after_their_devices),
        TEST(an_archive_is_read_alone_and_in_a_glob),
        TEST(a_file_that_joins_a_finished_job_is_read),
        TEST(a_job_keeps_the_metrics_of_files_that_are_gone),
        TEST(a_log_that_rotates_twice_while_the_job_is_down_gives_all_rows),
        TEST(a_followed_file_that_is_absent_at_a_restart_is_waited_for),
        TEST(a_journal_that_was_deleted_after_a_kill_is_refused),
    };
    return RUN_SUITE("ingest_files", cases, argc, argv);
}
