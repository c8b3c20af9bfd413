/* The supervisor and its workers, as real processes. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUBJECT(environment, ...) \
    process_start( \
        &(const process_config){.argv = ARGS(SUBJECT_PATH, __VA_ARGS__), .env = (environment)})

static const sleet_duration patience = SLEET_SECONDS(90);
static const char whole_run[] = "count 40000 sum 400020000 from afar 0\n";

static const char *finish(process *job, int status) {
    process_wait(job, patience);
    CHECK_EXIT(job, status);
    return process_err(job);
}

static void await_log(process *job, const char *text) {
    WAIT_UNTIL(strstr(process_err(job), text), patience);
}

static uint64_t number_after(const char *text, const char *label) {
    CHECK_CONTAINS(text, label);
    return strtoull(strstr(text, label) + strlen(label), NULL, 10);
}

/* None comes from afar, because local-or-shuffle prefers the sender's own worker. */
static void every_tuple_arrives_on_any_number_of_workers(void) {
    static const char *const counts[] = {"1", "2", "5"};
    for (size_t i = 0; i < 3; i++) {
        process *job = SUBJECT(ARGS("COUNT=20000"), "--workers", counts[i]);
        CHECK_CONTAINS(finish(job, 0), "numbers: emitted 40000\nrelay: received 40000, emitted "
                                       "40000\ntotal: received 40000\n");
        CHECK_TEXT(process_out(job), whole_run);
    }
}

static void ctrl_c_drains(void) {
    process *job = SUBJECT(NULL, "--workers=2");
    await_log(job, "at 1000");
    pid_t workers[2];
    CHECK_INT(process_children(job, workers, 2), 2);
    process_signal(job, SIGINT);
    for (size_t i = 0; i < 2; i++) kill(workers[i], SIGINT); /* a terminal signals them all */
    const uint64_t emitted = number_after(finish(job, 0), "numbers: emitted ");
    CHECK_INT(number_after(process_out(job), "count "), emitted);
}

static void a_stop_signal_to_a_worker_stops_the_job(void) {
    process *job = SUBJECT(NULL, "--workers=1");
    await_log(job, "at 1000");
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    kill(worker, SIGTERM);
    const uint64_t emitted = number_after(finish(job, 0), "numbers: emitted ");
    CHECK_INT(number_after(process_out(job), "count "), emitted);
}

static void a_second_signal_stops_a_job_that_cannot_drain(void) {
    const char *hung = scratch_path("hung");
    process *job = SUBJECT(ARGS("TROUBLE=hang", scratch_printf("ONCE=%s", hung)), "--workers=1");
    WAIT_UNTIL(access(hung, F_OK) == 0, patience);
    process_signal(job, SIGINT);
    await_log(job, "stopping");
    sleep_for(SLEET_MILLIS(250));
    process_signal(job, SIGINT);
    CHECK_CONTAINS(finish(job, 1), "stopped at once");
}

static void a_lost_worker_fails_the_job_with_the_components_name(void) {
    CHECK_CONTAINS(finish(SUBJECT(ARGS("TROUBLE=crash"), "--workers=2"), 1),
                   "died of signal 6 (Aborted) in bolt \"relay\"");
    CHECK_CONTAINS(finish(SUBJECT(ARGS("TROUBLE=exit"), "--workers=2"), 1),
                   "exited with code 3 in bolt \"relay\"");
}

static void an_operators_error_ends_the_job_without_a_restart(void) {
    const char *log = finish(SUBJECT(ARGS("TROUBLE=error"), "--state", scratch_path("state")), 1);
    CHECK_CONTAINS(log, "error: bolt \"relay\": the valve is stuck\n");
    CHECK(!strstr(log, "restarting"));
}

static void a_killed_supervisor_leaves_nothing_behind(void) {
    const char *sockets = scratch_path("tmp");
    CHECK_INT(mkdir(sockets, 0700), 0);
    process *job = SUBJECT(ARGS(scratch_printf("TMPDIR=%s", sockets)), "--workers=3");
    await_log(job, "at 1000");
    pid_t workers[3];
    CHECK_INT(process_children(job, workers, 3), 3);
    WAIT_UNTIL(rmdir(sockets) == 0, patience);
    process_signal(job, SIGKILL);
    WAIT_UNTIL(!pid_alive(workers[0]) && !pid_alive(workers[1]) && !pid_alive(workers[2]),
               patience);
}

static void a_crash_or_a_hang_is_rolled_back(void) {
    static const char *const troubles[] = {"TROUBLE=crash", "TROUBLE=hang"};
    static const char *const causes[] = {"(Aborted) in bolt \"relay\"; restarting",
                                         "hung for 3s in bolt \"relay\"; restarting"};
    for (size_t i = 0; i < 2; i++) {
        const char *state = scratch_path(troubles[i]);
        process *job =
            SUBJECT(ARGS("COUNT=20000", troubles[i], scratch_printf("ONCE=%s.once", state)),
                    "--state", state, "--checkpoint-every", "5ms", "--hang-timeout", "3s");
        CHECK_CONTAINS(finish(job, 0), causes[i]);
        CHECK_CONTAINS(process_err(job), "total: received 40000\nrestarts: ");
        CHECK_TEXT(process_out(job), whole_run);
    }
}

/* The tuple holds its spout's pid, so it is another each time, and cannot be set aside as poison.
 * The first two suspects cost little of the restart budget. */
static void a_crash_that_recurs_ends_the_job(void) {
    CHECK_CONTAINS(finish(SUBJECT(ARGS("TROUBLE=crash"), "--state", scratch_path("state")), 1),
                   "in bolt \"relay\"; giving up after 7 failures");
}

static uint64_t peak_kib(pid_t pid) {
    char status[4096] = "";
    FILE *file = fopen(scratch_printf("/proc/%d/status", pid), "r");
    CHECK(file && fread(status, 1, sizeof status - 1, file) > 0);
    fclose(file);
    return number_after(status, "VmHWM:");
}

/* Without credits, the spouts would get hundreds of megabytes ahead in this time. */
static void a_slow_sink_holds_memory_flat(void) {
    process *job = SUBJECT(ARGS("SLOW=1", "ASAN_OPTIONS=quarantine_size_mb=1"), "--workers=2");
    await_log(job, "at 101000");
    pid_t workers[2];
    CHECK_INT(process_children(job, workers, 2), 2);
    const uint64_t before = peak_kib(workers[0]) + peak_kib(workers[1]);
    await_log(job, "at 301000");
    CHECK(peak_kib(workers[0]) + peak_kib(workers[1]) < before + 8192);
    process_signal(job, SIGTERM);
    CHECK(number_after(finish(job, 0), "numbers: emitted ") < 500000);
}

static void a_worker_with_another_topology_is_refused(void) {
    CHECK_CONTAINS(finish(SUBJECT(ARGS("FICKLE=1"), "--workers=1"), 1), "built another topology");
}

static void wrong_calls_name_the_flag(void) {
    CHECK_CONTAINS(finish(SUBJECT(NULL, "--workers", "0"), 2),
                   "--workers: \"0\" is not a whole number from 1 to 128");
    CHECK_CONTAINS(finish(SUBJECT(NULL, "--workers=1", "--workers", "2"), 2),
                   "--workers is given twice");
    CHECK_CONTAINS(finish(SUBJECT(NULL, "--state"), 2), "--state needs a value");
    CHECK_CONTAINS(finish(SUBJECT(NULL, "--checkpoint-every", "5"), 2), "--checkpoint-every: ");
    CHECK_CONTAINS(finish(SUBJECT(NULL, "--log-level", "loud"), 2), "debug, info, warning, error");
    CHECK_CONTAINS(finish(SUBJECT(NULL, "--worker", "2"), 2),
                   "unknown option \"--worker\"; see --help");
    CHECK_CONTAINS(process_out(RUN(SUBJECT_PATH, "--help")), "--checkpoint-every");
    CHECK_CONTAINS(process_out(RUN(SUBJECT_PATH, "--version")), "(Sleet ");
}

/* An attempt's first checkpoint may hold nothing new, and neither does a repeat of the last. */
static void a_crash_that_recurs_just_after_a_checkpoint_ends_the_job(void) {
    CHECK_CONTAINS(finish(SUBJECT(ARGS("COUNT=10", "CLOSING=1"), "--state", scratch_path("a")), 1),
                   "in bolt \"total\"; giving up after 5 failures");
    CHECK_CONTAINS(finish(SUBJECT(ARGS("RELAPSE=1", "SLOW=1"), "--state", scratch_path("b"),
                                  "--checkpoint-every", "10ms"),
                          1),
                   "in bolt \"total\"; giving up after 5 failures");
}

static void a_job_that_was_suspended_is_not_taken_for_hung(void) {
    process *job = SUBJECT(ARGS("SLOW=1"), "--workers=1", "--state", scratch_path("state"),
                           "--hang-timeout", "2s");
    await_log(job, "at 1000");
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    kill(worker, SIGSTOP);
    sleep_for(SLEET_MILLIS(100)); /* for the supervisor to read its last frames */
    process_signal(job, SIGSTOP);
    sleep_for(SLEET_MILLIS(2100));
    process_signal(job, SIGCONT);
    sleep_for(SLEET_MILLIS(100));
    kill(worker, SIGCONT);
    process_signal(job, SIGTERM);
    CHECK(!strstr(finish(job, 0), "restarting"));
}

static void a_line_that_a_bolt_printed_outlasts_its_worker(void) {
    process *job = SUBJECT(ARGS("CHATTY=1", "TROUBLE=crash"), "--workers=1");
    finish(job, 1);
    CHECK_CONTAINS(process_out(job), "one\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(every_tuple_arrives_on_any_number_of_workers),
        TEST(ctrl_c_drains),
        TEST(a_stop_signal_to_a_worker_stops_the_job),
        TEST(a_second_signal_stops_a_job_that_cannot_drain),
        TEST(a_lost_worker_fails_the_job_with_the_components_name),
        TEST(an_operators_error_ends_the_job_without_a_restart),
        TEST(a_killed_supervisor_leaves_nothing_behind),
        TEST(a_crash_or_a_hang_is_rolled_back),
        TEST(a_crash_that_recurs_ends_the_job),
        TEST(a_crash_that_recurs_just_after_a_checkpoint_ends_the_job),
        TEST(a_job_that_was_suspended_is_not_taken_for_hung),
        TEST(a_line_that_a_bolt_printed_outlasts_its_worker),
        TEST(a_slow_sink_holds_memory_flat),
        TEST(a_worker_with_another_topology_is_refused),
        TEST(wrong_calls_name_the_flag),
    };
    return RUN_SUITE("cluster", cases, argc, argv);
}
