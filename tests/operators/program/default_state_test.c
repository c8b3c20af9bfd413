/* What a live job keeps when it is given no option: its state, its rejects and its old rows. */
#include "live_job.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define HEADER "device,ts,t\n"
#define ROW(device, second, value) #device ",2023-11-14T22:13:2" #second "Z," #value "\n"

/* Rows leave at once, so that no test waits for them. */
#define PROMPT "--lateness 0s --clock device --max-wait 10ms "

static void the_same_command_gets_what_came_while_it_was_dead(void) {
    start_broker();
    process *job = start_ingest(PROMPT "--out out.csv");
    const char *state = state_of(job);
    CHECK_CONTAINS(state, scratch_path("state-home/sleet/sleet-ingest-"));
    publish("a", 0, 1);
    await_lines("out.csv", 2);
    process_signal(job, SIGKILL);
    process_wait(job, WAIT_MAX);

    publish("a", 1, 2);
    job = start_ingest(PROMPT "--workers 2 --out ./out.csv");
    CHECK_CONTAINS(process_err(job), state);
    WAIT_UNTIL(strstr(text_of("out.csv"), ROW(a, 1, 2)), WAIT_MAX);
    stop(job, 0);
    CHECK_CONTAINS(process_err(job), "The same command goes on from here");
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 0, 1) ROW(a, 1, 2));
}

static void different_jobs_run_side_by_side(void) {
    start_broker();
    static const char *const flags[] = {"--out a.csv", "--out b.csv", "--out rows.db",
                                        "--out rows.db --out-table other",
                                        "--out rows.db --value x,y --name other"};
    enum { COUNT = sizeof flags / sizeof *flags };
    process *jobs[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        jobs[i] = start_ingest(flags[i]);
        for (size_t other = 0; other < i; other++)
            CHECK(strcmp(state_of(jobs[i]), state_of(jobs[other])) != 0);
    }
    for (size_t i = 0; i < COUNT; i++) stop(jobs[i], 0);
}

static process *start_in(const char *const *env) {
    return ingest_start(live_arguments("--out out.csv"), &(process_config){.env = env});
}

static void the_folder_is_where_systemd_or_xdg_says(void) {
    start_broker();
    process *job = start_in(ARGS(scratch_printf("STATE_DIRECTORY=%s:/b", scratch_path("unit"))));
    await_subscription(job);
    CHECK_CONTAINS(state_of(job), scratch_path("unit/sleet-ingest-"));
    stop(job, 0);

    job = start_in(ARGS("XDG_STATE_HOME=relative", scratch_printf("HOME=%s", scratch_path("me"))));
    await_subscription(job);
    CHECK_CONTAINS(state_of(job), scratch_path("me/.local/state/sleet/sleet-ingest-"));
    stop(job, 0);

    job = start_in(ARGS(scratch_printf("XDG_STATE_HOME=%s", scratch_file("file", ""))));
    CHECK_INT(process_wait(job, WAIT_MAX), 2);
    CHECK_CONTAINS(process_err(job), "Not a directory; give --state DIR, or --state none");
}

static void other_jobs_have_no_folder(void) {
    start_broker();
    stop(start_ingest("--out out.csv --state none"), 0);
    stop(start_ingest("--out - --rejects rejects.jsonl"), 0);
    stop(start_plant("ACKED=1"), 0);
    CHECK_EXIT(ingest(live_arguments("--out out.csv --check")), 0);
    scratch_file("in.csv", "device,ts,value\na,1700000000,1\n");
    ingest_ok("--series t=in.csv");
    CHECK(access(scratch_path("state-home"), F_OK) != 0 && access(scratch_path("none"), F_OK) != 0);
}

static void losses_are_kept_and_logged_once(void) {
    start_broker();
    process *job = start_ingest(PROMPT "--out out.csv --strict");
    const char *kept = scratch_printf("%s/rejects.jsonl", state_of(job));
    publish("a", 0, 1);
    publish("a", 0, 1);
    publish("a", 1, 2);
    await_lines("out.csv", 3);
    stop(job, 0);
    CHECK_CONTAINS(process_err(job), "duplicates 1");
    CHECK_TEXT(text_of(kept), "");
    CHECK(!strstr(process_err(job), "set aside as"));

    job = start_ingest(PROMPT "--out out.csv --strict");
    broker_publish(&broker, "p/pump7", "{oops\n{again\n{more\n");
    await_lines(kept, 3);
    CHECK_CONTAINS(process_err(job), "warning: read t: set aside as malformed: p/pump7: not JSON");
    stop(job, 3);
    CHECK_INT(occurrences(process_err(job), "set aside as"), 1);

    CHECK(unlink(kept) == 0);
    job = start_ingest(PROMPT "--out out.csv");
    broker_publish(&broker, "p/pump7", "{later\n");
    await_lines(kept, 1);
    stop(job, 0);
    CHECK_CONTAINS(text_of(kept), "\"source\":\"p/pump7\"");
}

static void kept_rejects_outlast_runs_that_put_theirs_elsewhere(void) {
    start_broker();
    process *job = start_ingest("--out out.csv");
    const char *kept = scratch_printf("%s/rejects.jsonl", state_of(job));
    broker_publish(&broker, "p/a", "{first\n");
    await_lines(kept, 1);
    stop(job, NOTHING_USED);
    static const char *const flags[] = {" --rejects r.csv", "", " --rejects /dev/null", ""};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        stop(start_ingest(scratch_printf("--out out.csv%s", flags[i])), NOTHING_USED);
    CHECK_INT(occurrences(text_of(kept), "\"{first\""), 1);
}

static void a_topology_may_take_its_own_rejects(void) {
    start_broker();
    process *job = start_plant("OWN=1");
    broker_publish(&broker, "p/a", "{oops\n");
    await_lines("own.jsonl", 1);
    stop(job, 3);
    CHECK(access(scratch_printf("%s/rejects.jsonl", state_of(job)), F_OK) != 0);
}

static void a_lost_session_is_a_loss(void) {
    start_broker();
    process *job = start_ingest(PROMPT "--out out.csv --strict");
    publish("a", 0, 1);
    await_lines("out.csv", 2);
    stop(job, 0);
    broker_stop(&broker);
    CHECK(unlink(scratch_path(scratch_printf("%d.db", broker.port))) == 0);
    broker_start(&broker);
    job = start_ingest(PROMPT "--out out.csv --strict");
    publish("a", 1, 2);
    await_lines("out.csv", 3);
    stop(job, 3);
    CHECK_CONTAINS(process_err(job), "1 of the MQTT sessions were lost");
}

/* Runs until the job has written one more row and one more reject. */
static void add_row_and_reject(const char *flags, int second) {
    process *job = start_ingest(scratch_printf(PROMPT "--out out.csv --rejects r.jsonl %s", flags));
    broker_publish(&broker, "p/a", scratch_printf("{bad%d\n", second));
    publish("a", second, second);
    WAIT_UNTIL(strstr(text_of("out.csv"), scratch_printf("Z,%d\n", second)), WAIT_MAX);
    stop(job, 0);
}

static void a_start_without_its_state_destroys_nothing(void) {
    start_broker();
    /* With one client id, each reading goes to one of the runs alone. */
    add_row_and_reject("--mqtt-client-id x --state real", 1);
    add_row_and_reject("--mqtt-client-id x", 2);
    add_row_and_reject("--mqtt-client-id x --state none", 3);
    add_row_and_reject("--mqtt-client-id x --state real", 4);
    add_row_and_reject("--mqtt-client-id x --state real", 5);
    CHECK_TEXT(contents("out.csv"),
               HEADER ROW(a, 1, 1) ROW(a, 2, 2) ROW(a, 3, 3) ROW(a, 4, 4) ROW(a, 5, 5));
    for (int i = 1; i <= 5; i++)
        CHECK_INT(occurrences(contents("r.jsonl"), scratch_printf("\"{bad%d\"", i)), 1);
}

static void a_kill_before_any_checkpoint_keeps_old_rows_and_repeats_none(void) {
    start_broker();
    scratch_file("out.csv", HEADER "old,1,1");
    const char *arguments =
        with_value(live_arguments(PROMPT "--out out.csv"), "--checkpoint-every", "1h");
    process *job = ingest_start(arguments, NULL);
    await_subscription(job);
    publish("a", 0, 1);
    await_lines("out.csv", 3);
    process_signal(job, SIGKILL);
    process_wait(job, WAIT_MAX);

    job = start_ingest(PROMPT "--out out.csv");
    publish("a", 1, 2);
    WAIT_UNTIL(strstr(text_of("out.csv"), ROW(a, 1, 2)), WAIT_MAX);
    stop(job, 0);
    CHECK_TEXT(contents("out.csv"), HEADER "old,1,1\n" ROW(a, 0, 1) ROW(a, 1, 2));
}

static void pipe_in(const char *flags, int value) {
    const char *input = scratch_printf("device,ts,value\na,%d,%d\n", 1700000000 + value, value);
    process *job = ingest_start(scratch_printf("--series t=- %s", flags),
                                &(process_config){.input_file = scratch_file("in.csv", input)});
    CHECK_INT(process_wait(job, WAIT_MAX), 0);
}

static void a_pipe_replaces_a_file_unless_a_job_with_state_wrote_it(void) {
    pipe_in("--out out.csv", 1);
    pipe_in("--out out.csv", 2);
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 2, 2));
    pipe_in("--out out.csv --state real", 3);
    pipe_in("--out out.csv", 4);
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 3, 3) ROW(a, 4, 4));
    CHECK(unlink(scratch_path("out.csv")) == 0);
    pipe_in("--out out.csv", 5);
    pipe_in("--out out.csv", 6);
    CHECK_TEXT(contents("out.csv"), HEADER ROW(a, 6, 6));
}

static void a_file_with_other_columns_is_refused(void) {
    start_broker();
    static const char *const files[][2] = {{"a.csv", "device,ts,t,more\nx,1,2,3\n"},
                                           {"b.csv", "device,ts\n"},
                                           {"c.jsonl", "{\"id\":1}\n"}};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        scratch_file(files[i][0], files[i][1]);
        const process *job = ingest(live_arguments(scratch_printf("--out %s", files[i][0])));
        CHECK_EXIT(job, 1);
        CHECK_CONTAINS(process_err(job), scratch_printf("%s has other columns", files[i][0]));
        CHECK_TEXT(contents(files[i][0]), files[i][1]);
    }
}

static void rows_of_a_file_are_not_written_twice(void) {
    start_broker();
    scratch_file("in.csv", "device,ts,value\na,1700000000,1\n");
    scratch_file("out.csv", "device,ts,f,t\na,1,1,1\n");
    const process *job = ingest(live_arguments("--out out.csv --series f=in.csv"));
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "out.csv has rows, and this job would read its files");
    CHECK_TEXT(contents("out.csv"), "device,ts,f,t\na,1,1,1\n");
}

static void kept_rejects_have_a_bound(void) {
    start_broker();
    process *job = start_ingest("--out out.csv");
    const char *kept = scratch_printf("%s/rejects.jsonl", state_of(job));
    broker_publish(&broker, "p/a", "{first\n");
    await_lines(kept, 1);
    stop(job, NOTHING_USED);

    /* A hole stands for 64 MiB of rejects that another run has added. */
    CHECK(unlink(kept) == 0);
    FILE *file = fopen(kept, "w");
    CHECK(file && fputs("{\"reason\":", file) >= 0 && fclose(file) == 0);
    CHECK(truncate(kept, 64 << 20) == 0);
    job = start_ingest("--out out.csv");
    broker_publish(&broker, "p/a", "{second\n");
    WAIT_UNTIL(access(scratch_printf("%s.1", kept), F_OK) == 0, WAIT_MAX);
    await_lines(kept, 1);
    stop(job, NOTHING_USED);
    stop(start_ingest("--out out.csv"), NOTHING_USED);
    CHECK_CONTAINS(text_of(kept), "{second");
    CHECK_INT(occurrences(text_of(kept), "\n"), 1);
}

/* The released version stopped each of these with the reading a,22:13:20,1 in an open row. */
static void check_old_job_resumes(const char *name, const char *flags, const char *rejects) {
    start_broker();
    const char *fixture = scratch_printf(SOURCE_DIR "/tests/fixtures/live-1/%s/.", name);
    CHECK_EXIT(RUN("cp", "-r", fixture, scratch_path("")), 0);
    const char *old_rejects = text_of(rejects);
    process *job =
        start_ingest(scratch_printf("--lateness 1s --state state --out out.csv%s", flags));
    CHECK_CONTAINS(process_err(job), "resuming from checkpoint");
    broker_publish(&broker, "p/a", "{new\n");
    publish("a", 9, 2);
    await_lines("out.csv", 2);
    stop(job, 0);
    CHECK_CONTAINS(contents("out.csv"), HEADER ROW(a, 0, 1));
    CHECK_CONTAINS(contents(rejects), old_rejects);
    CHECK_CONTAINS(contents(rejects), "\"{new\"");
}

static void an_old_checkpoint_gains_kept_rejects(void) {
    check_old_job_resumes("plain", "", "state/rejects.jsonl");
}

static void an_old_checkpoint_goes_on_with_its_rejects(void) {
    check_old_job_resumes("rejects", " --rejects r.jsonl", "r.jsonl");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(an_old_checkpoint_gains_kept_rejects),
        TEST(an_old_checkpoint_goes_on_with_its_rejects),
        TEST(the_same_command_gets_what_came_while_it_was_dead),
        TEST(different_jobs_run_side_by_side),
        TEST(the_folder_is_where_systemd_or_xdg_says),
        TEST(other_jobs_have_no_folder),
        TEST(losses_are_kept_and_logged_once),
        TEST(kept_rejects_outlast_runs_that_put_theirs_elsewhere),
        TEST(a_topology_may_take_its_own_rejects),
        TEST(a_lost_session_is_a_loss),
        TEST(a_start_without_its_state_destroys_nothing),
        TEST(a_kill_before_any_checkpoint_keeps_old_rows_and_repeats_none),
        TEST(a_pipe_replaces_a_file_unless_a_job_with_state_wrote_it),
        TEST(a_file_with_other_columns_is_refused),
        TEST(rows_of_a_file_are_not_written_twice),
        TEST(kept_rejects_have_a_bound),
    };
    return RUN_SUITE("default_state", cases, argc, argv);
}
