/* --check, --graph, the progress line, `sleet status` and `sleet stop`, on real processes. */
#include "monitor/fixture.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *socket_of(const process *job) {
    return scratch_path(scratch_printf("jobs/%d.job", job->pid));
}

static void check_prints_the_plan_and_starts_nothing(void) {
    const char *state = scratch_path("state");
    const process *check = RUN(FAULTY_JOB, "--check", "--workers", "2", "--state", state);
    CHECK_EXIT(check, 0);
    CHECK_TEXT(process_err(check), "");
    const char *plan = process_out(check);
    CHECK_CONTAINS(plan, "Topology \"faulty\" is valid: 4 tasks in 2 workers.\n");
    CHECK_CONTAINS(plan, "spout \"slow\": sensor, 1 task in worker 1\n"
                         "  stream default: ts; event time ts\n");
    CHECK_CONTAINS(plan, "Guarantee: exactly once, with a checkpoint every 1s, except for\n"
                         "  spout \"fast\": it saves no position");
    CHECK(access(state, F_OK) != 0);
    CHECK_CONTAINS(process_out(RUN(FAULTY_JOB, "--check")), "Guarantee: none");
    CHECK_EXIT(RUN(FAULTY_JOB, "--check=yes"), 2);
}

static void graphviz_draws_names_as_they_are(void) {
    const process *dot =
        RUN("dot", "-Tsvg", scratch_file("faulty.dot", process_out(RUN(FAULTY_JOB, "--graph"))));
    CHECK_EXIT(dot, 0);
    CHECK_TEXT(process_err(dot), "");
    CHECK_CONTAINS(process_out(dot),
                   ">&lt;img src=x onerror=document.title=&#39;hit&#39;&gt; &quot;\\ &amp;amp;<");
    CHECK_CONTAINS(process_out(dot), "n1&#45;&gt;n2");
}

static void status_names_the_input_that_rows_wait_for(void) {
    process *job = START_FAULTY("silent", "--workers", "1");
    const char *shown = status_with(job, "- rows wait in \"pair\": the times of \"slow\" are ");
    CHECK_CONTAINS(shown, "1970-01-01T00:00:10Z  held by \"slow\"");
    status_with(job, "- \"fast\" is paused until the other inputs catch up");
    CHECK_CONTAINS(shown, " malformed in \"fast\", ");
    CHECK_CONTAINS(shown, " ago: fast: ");
    CHECK(!strchr(shown, '\x1b'));
}

static void status_names_a_trouble_until_it_is_cleared(void) {
    process *job = START_FAULTY("outage", "--workers", "2");
    const char *shown = status_with(job, ": the depot is closed\n");
    CHECK_CONTAINS(shown, "! bolt \"" STORE "\" has been in trouble for ");
    scratch_file("repaired", "");
    WAIT_UNTIL(!strstr(status_with(job, "running"), "depot"), PATIENCE);
}

static void status_names_the_bottleneck_and_whom_it_holds_up(void) {
    process *job = START_FAULTY("slow", "--workers", "2");
    status_with(job, "- \"" STORE "\" is the bottleneck");
    status_with(job, "- \"" STORE "\" does not keep up with \"pair\"");
}

static void status_names_the_component_that_a_worker_is_stuck_in(void) {
    process *job = START_FAULTY("hang", "--workers", "2");
    CHECK_CONTAINS(status_with(job, ": it is stuck in bolt \"" STORE "\"\n"),
                   "! worker 1 has not answered for ");
}

static void stop_returns_once_the_state_folder_is_free(void) {
    for (int run = 0; run < 2; run++) {
        process *job = START_FAULTY("silent", "--state", scratch_path("state"));
        status_with(job, "running");
        const process *stop = SLEET("stop");
        CHECK_EXIT(stop, 0);
        CHECK_TEXT(process_out(stop), scratch_printf("Stopped faulty (pid %d).\n", job->pid));
        CHECK(access(socket_of(job), F_OK) != 0);
        CHECK_INT(process_wait(job, PATIENCE), 0);
        if (run) CHECK_CONTAINS(process_err(job), "resuming from checkpoint");
    }
}

static void stop_says_when_the_job_failed(void) {
    status_with(START_FAULTY("fail", "--workers", "1"), "running");
    const process *stop = SLEET("stop", "faulty_job");
    CHECK_EXIT(stop, 1);
    CHECK_CONTAINS(process_err(stop), "the depot burnt down");
}

static void stop_says_when_the_job_was_killed(void) {
    process *job = START_FAULTY("hang", "--workers", "1");
    status_with(job, "stuck");
    process *stop = process_start(
        &(process_config){.argv = ARGS(BIN_DIR "/sleet", "stop"), .env = ARGS(jobs_variable())});
    status_with(job, "stopping");
    process_signal(job, SIGKILL);
    CHECK_INT(process_wait(stop, PATIENCE), 1);
}

static void one_of_several_jobs_must_be_named(void) {
    CHECK_EXIT(SLEET("status"), 1);
    process *first = START_FAULTY("silent", "--workers", "1"),
            *second = START_FAULTY("silent", "--workers", "1");
    status_with(first, "running");
    status_with(second, "running");
    const process *list = SLEET("status");
    CHECK_EXIT(list, 0);
    CHECK_CONTAINS(process_out(list), scratch_printf("%d  faulty", second->pid));
    CHECK_EXIT(SLEET("stop"), 1);
    CHECK_EXIT(SLEET("stop", "faulty"), 1);
    CHECK_CONTAINS(process_err(SLEET("stop", "other")), "no job is called \"other\"");
    CHECK_EXIT(SLEET("stop", "--all"), 2);
    CHECK(process_running(first) && process_running(second));

    process_signal(first, SIGKILL);
    process_wait(first, PATIENCE);
    CHECK(access(socket_of(first), F_OK) == 0);
    CHECK_CONTAINS(process_out(SLEET("status", "faulty")), scratch_printf("(pid %d)", second->pid));
    CHECK(access(socket_of(first), F_OK) != 0);
}

/* A socket's file exists a moment before it takes connections, and `sleet` removes one that refuses
 * them. That moment cannot be held open, so this checks that the name is not there during it. */
static void a_job_is_found_only_once_its_socket_is_bound(void) {
    const char *folder = scratch_path("jobs");
    const int watcher = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    CHECK(mkdir(folder, 0700) == 0 && inotify_add_watch(watcher, folder, IN_CREATE) >= 0);
    process *job = START_FAULTY("silent", "--workers", "1");
    status_with(job, "running");

    char *events = scratch_alloc(4096);
    const ssize_t size = read(watcher, events, 4096);
    close(watcher);
    CHECK(size > 0);
    for (const char *at = events; at < events + size;) {
        const struct inotify_event *made = (const struct inotify_event *)at;
        CHECK(!strstr(made->name, ".job"));
        at += sizeof *made + made->len;
    }
}

static void a_jobs_folder_that_others_can_enter_is_not_used(void) {
    CHECK(mkdir(scratch_path("jobs"), 0700) == 0 && chmod(scratch_path("jobs"), 0755) == 0);
    process *job = START_FAULTY("silent", "--workers", "1");
    WAIT_UNTIL(strstr(process_err(job), "will not find this job"), PATIENCE);
    CHECK(process_running(job) && access(socket_of(job), F_OK) != 0);
    CHECK_CONTAINS(process_err(SLEET("status")), "with mode 700");
}

/* The output is a FIFO that nobody reads, which keeps the job part of the way through. The job is
 * in a session of its own and outlives a hang-up, so it is told to die with `script`. */
static void a_terminal_shows_progress(void) {
    const char *fifo = scratch_path("rows.csv"), *input = scratch_path("in.csv");
    FILE *file = fopen(input, "w");
    CHECK(file && mkfifo(fifo, 0600) == 0 && fputs("device,ts,value\n", file) >= 0);
    for (int i = 0; i < 100000; i++) fprintf(file, "d1,%d,1.5\n", 1700000000 + i);
    CHECK(fclose(file) == 0);
    const char *command = scratch_printf(
        "exec setpriv --pdeathsig KILL '%s/sleet-ingest' --series a='%s' --out - 1<>'%s'", BIN_DIR,
        input, fifo);
    const process *terminal = process_start(&(process_config){
        .argv = ARGS("script", "-qfc", command, "/dev/null"),
        .env = ARGS(jobs_variable(), "TERM=xterm", "SHELL=/bin/sh"),
        .input_pipe = true,
    });
    WAIT_UNTIL(strstr(process_out(terminal), " left\r"), PATIENCE);
    CHECK_CONTAINS(process_out(terminal), "B of 1.8MB  ");
    CHECK_CONTAINS(process_out(terminal), " records/s  ");
}

static process *follow(const char *const *argv) {
    return process_start(
        &(process_config){.argv = argv, .env = ARGS(jobs_variable()), .folder = scratch_path(".")});
}
#define FOLLOW(...) \
    follow(ARGS(BIN_DIR "/sleet-ingest", "--follow", "--state", "state", __VA_ARGS__))

static void the_account_adds_up_after_a_series_goes_and_an_output_comes(void) {
    scratch_file("a.csv", "device,ts,value\nd1,1700000000,1\nd2,1700000000,2\n");
    scratch_file("b.csv", "device,ts,value\nd1,1700000000,3\n");
    process *job = FOLLOW("--series", "a=a.csv", "--series", "b=b.csv", "--out", "rows.db");
    status_with(job, "\n3 readings for \"join\"");
    CHECK_EXIT(SLEET("stop", "--drain"), 0);

    job = FOLLOW("--series", "a=a.csv", "--out", "rows.db", "--out", "new.csv");
    status_with(job, "\n3 readings for \"join\": used 3\n2 rows for \"out\": written 2\n"
                     "0 rows for \"out 2\": written 0\n");
    CHECK_EXIT(SLEET("stop"), 0);
    CHECK_INT(process_wait(job, PATIENCE), 0);
    CHECK_CONTAINS(process_err(job), "read 3: used 3, duplicates 0, late 0, malformed 0, "
                                     "overwritten 0, unmatched 0; rows 2,");
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(check_prints_the_plan_and_starts_nothing),
        TEST(graphviz_draws_names_as_they_are),
        TEST(status_names_the_input_that_rows_wait_for),
        TEST(status_names_a_trouble_until_it_is_cleared),
        TEST(status_names_the_bottleneck_and_whom_it_holds_up),
        TEST(status_names_the_component_that_a_worker_is_stuck_in),
        TEST(stop_returns_once_the_state_folder_is_free),
        TEST(stop_says_when_the_job_failed),
        TEST(stop_says_when_the_job_was_killed),
        TEST(one_of_several_jobs_must_be_named),
        TEST(a_job_is_found_only_once_its_socket_is_bound),
        TEST(a_jobs_folder_that_others_can_enter_is_not_used),
        TEST(a_terminal_shows_progress),
        TEST(the_account_adds_up_after_a_series_goes_and_an_output_comes),
    };
    return RUN_SUITE("status", cases, argc, argv);
}
