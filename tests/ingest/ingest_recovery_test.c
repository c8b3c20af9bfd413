/* Stopping and resuming sleet-ingest, and what it refuses to resume. */
#include "reference.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define JOB REFERENCE_JOB " --dedup exact --rejects rejects.jsonl --state state"
#define PATIENCE SLEET_MINUTES(1)

/* Leaves a job that was stopped with some of its rows written. */
static reference stop_halfway(void) {
    const reference workload = reference_make(100, 200);
    for (int tries = 0;; tries++) {
        CHECK(tries < 20);
        process *job = ingest_start(JOB " --workers 2", NULL);
        WAIT_UNTIL(file_size("out.csv") > 1000 || !process_running(job), PATIENCE);
        process_signal(job, SIGTERM);
        process_wait(job, PATIENCE);
        if (strstr(process_err(job), "Stopped. The same command goes on from here.") &&
            summary("rows") < 100 * 200 * 3 / 4 && summary("pending") > 0) {
            CHECK_EXIT(job, 0);
            return workload;
        }
        /* It outran the signal, or nearly. */
        remove_tree(scratch_path("state"));
        remove_tree(scratch_path("out.csv"));
    }
}

static void check_resumes(reference workload) {
    CHECK_EXIT(ingest(JOB), 0);
    reference_check_exact(workload);
    uint64_t rejects = 0;
    for (const char *at = contents("rejects.jsonl"); *at; at++) rejects += *at == '\n';
    CHECK_INT(rejects, workload.duplicates);
}

static const char *shell(const char *script) {
    const process *run = process_run(
        &(process_config){.argv = ARGS("bash", "-ec", script), .folder = scratch_path(".")});
    CHECK_EXIT(run, 0);
    return process_out(run);
}

static const char *checksums(void) {
    return shell("find state out.csv rejects.jsonl -type f ! -name lock | sort | xargs cksum");
}

static void check_refused(const char *arguments, const char *complaint) {
    const char *before = checksums();
    const process *job = ingest(arguments);
    CHECK_CONTAINS(process_err(job), complaint);
    CHECK_EXIT(job, 1);
    CHECK_TEXT(checksums(), before);
}

static void a_stopped_job_keeps_its_open_rows_and_resumes(void) {
    const reference workload = stop_halfway();
    CHECK(summary("pending") > 0 && summary("pending") < summary("read"));
    check_resumes(workload);
    CHECK_INT(summary("pending"), 0);
}

static void a_finished_job_changes_nothing_and_says_so(void) {
    check_resumes(reference_make(20, 20));
    const char *outputs = "cksum out.csv rejects.jsonl";
    const char *before = shell(outputs), *counts = contents("summary.json");
    const process *job = ingest(JOB " --workers 2");
    CHECK_EXIT(job, 0);
    CHECK_CONTAINS(process_err(job), "already finished");
    CHECK_TEXT(shell(outputs), before);
    CHECK_TEXT(contents("summary.json"), counts);
}

static void a_replaced_input_or_output_is_refused(void) {
    const reference workload = stop_halfway();
    shell("mv in/humidity.csv kept; cp in/temperature.csv in/humidity.csv");
    check_refused(JOB, "humidity.csv");
    shell("mv kept in/humidity.csv; cp out.csv kept; truncate -s 100 out.csv");
    check_refused(JOB, "out.csv is shorter than at the last checkpoint");
    shell("tr 1 2 <kept >out.csv");
    check_refused(JOB, "out.csv was replaced");
    shell("mv kept out.csv");
    check_resumes(workload);
}

static void a_damaged_checkpoint_is_refused(void) {
    const reference workload = stop_halfway();
    shell(
        "cp -a state kept; largest=$(find state -type f -printf '%s %p\\n' | sort -n | tail -n 1);"
        "printf damage | dd of=${largest#* } bs=1 seek=$((${largest% *} / 2)) conv=notrunc");
    check_refused(JOB, "damaged");
    shell("rm -r state; mv kept state");
    check_resumes(workload);
}

/* The file size limit stands in for a full disk, which takes root to make. */
static void a_write_that_fails_is_named_and_the_job_resumes(void) {
    const reference workload = stop_halfway();
    const uint64_t limits_kib[] = {1, file_size("out.csv") / 1024 + 64};
    for (size_t i = 0; i < sizeof limits_kib / sizeof *limits_kib; i++) {
        const char *script = scratch_printf("ulimit -f %" PRIu64 "; '%s' " JOB
                                            " --checkpoint-every 20ms 2>&1 || echo \"exit $?\"",
                                            limits_kib[i], ingest_program);
        const char *said = shell(scratch_printf("(%s) | cat", script));
        CHECK_CONTAINS(said, "File too large");
        CHECK_CONTAINS(said, "exit 1\n");
    }
    check_resumes(workload);
}

static void a_full_disk_fails_the_job(void) {
    reference_make(20, 20);
    const process *job = ingest(with_value(JOB, "--out", "/dev/full"));
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "cannot write /dev/full: the disk is full");
}

#define PIPED_JOB "--series a=- --out out.csv --out-time s --summary summary.json --workers 2"

static process *start_piped(const char *arguments) {
    process *job = ingest_start(arguments, &(process_config){.input_pipe = true});
    process_write(job, "device,ts,value\np1,10,1\np1,20,2\n");
    WAIT_UNTIL(file_size("out.csv") > strlen("device,ts,a\n"), PATIENCE);
    return job;
}

static void a_second_job_on_the_folder_is_refused(void) {
    process *first = start_piped(PIPED_JOB " --state state");
    const process *second = ingest(PIPED_JOB " --state state");
    CHECK_EXIT(second, 1);
    CHECK_CONTAINS(process_err(second), "another job");

    process_write(first, "p1,30,3\n");
    CHECK_INT(process_wait(first, PATIENCE), 0);
    CHECK_TEXT(contents("out.csv"), "device,ts,a\np1,10,1\np1,20,2\np1,30,3\n");
}

static void kill_a_worker(const process *job) {
    pid_t workers[2];
    CHECK_INT(process_children(job, workers, 2), 2);
    CHECK(kill(workers[0], SIGKILL) == 0);
    WAIT_UNTIL(!pid_alive(workers[0]) && !pid_alive(workers[1]), PATIENCE);
}

static void standard_input_survives_a_dead_worker(void) {
    process *job = start_piped(PIPED_JOB " --state state --checkpoint-every 1h");
    kill_a_worker(job);
    process_write(job, "p1,30,3\n");
    CHECK_INT(process_wait(job, PATIENCE), 0);
    CHECK_TEXT(contents("out.csv"), "device,ts,a\np1,10,1\np1,20,2\np1,30,3\n");
    CHECK_INT(summary("restarts"), 1);
}

static void without_a_state_folder_a_dead_worker_fails_the_job(void) {
    process *job = start_piped(PIPED_JOB);
    kill_a_worker(job);
    CHECK_INT(process_wait(job, PATIENCE), 1);
    CHECK_CONTAINS(process_err(job), "worker");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_stopped_job_keeps_its_open_rows_and_resumes),
        TEST(a_finished_job_changes_nothing_and_says_so),
        TEST(a_replaced_input_or_output_is_refused),
        TEST(a_damaged_checkpoint_is_refused),
        TEST(a_write_that_fails_is_named_and_the_job_resumes),
        TEST(a_full_disk_fails_the_job),
        TEST(a_second_job_on_the_folder_is_refused),
        TEST(standard_input_survives_a_dead_worker),
        TEST(without_a_state_folder_a_dead_worker_fails_the_job),
    };
    return RUN_SUITE("ingest_recovery", cases, argc, argv);
}
