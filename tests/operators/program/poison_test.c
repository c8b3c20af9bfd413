/* No one record stops a job. */
#include "live_job.h"

#include <sleet/options.h>
#include <string.h>

#define CRASHED "it crashed or hung its worker each time"

static const char *const callbacks[] = {"CALLBACK=process", "CALLBACK=process_batch",
                                        "CALLBACK=process_columns"};
enum { CALLBACK_COUNT = sizeof callbacks / sizeof *callbacks };

/* Runs the job from its beginning on these lines. */
static process *run(const char *lines, const char *const *env, const char *const *argv) {
    remove_tree(scratch_path("state"));
    remove_tree(scratch_path("out.csv"));
    remove_tree(scratch_path("rejects.jsonl"));
    scratch_file("in.csv", scratch_printf("device,litres\n%s", lines));
    return process_run(&(process_config){.argv = argv, .env = env, .folder = scratch_path("")});
}

#define WITH(...) ARGS(FRAGILE_JOB, "--rejects", "rejects.jsonl", __VA_ARGS__)

static void check_rows_and_rejects(const process *job, size_t reject_count, const char *detail) {
    CHECK_EXIT(job, 0);
    CHECK_TEXT(sorted_rows("out.csv"), "device,gallons\na,1\nc,3\n");
    const char *rejects = contents("rejects.jsonl");
    CHECK_INT(occurrences(rejects, "\n"), reject_count);
    CHECK_INT(occurrences(rejects, "\"reason\":\"failed\",\"component\":\"gallons\""),
              reject_count);
    CHECK_CONTAINS(rejects, detail);
}

static void a_type_or_range_error_sets_its_tuple_aside(void) {
    const process *job = run("a,4\nb,ERR\nb,300\nb,\nc,12\n", NULL, WITH("--workers=1"));
    check_rows_and_rejects(job, 3, "\\\"litres\\\":\\\"ERR\\\"");
    CHECK_CONTAINS(contents("rejects.jsonl"), sleet_status_text(SLEET_ERR_TYPE));
    CHECK_CONTAINS(contents("rejects.jsonl"), sleet_status_text(SLEET_ERR_RANGE));
}

static void in_acked_mode_it_is_not_replayed(void) {
    for (size_t i = 0; i < CALLBACK_COUNT; i++)
        check_rows_and_rejects(
            run("a,4\nb,ERR\nc,12\n", ARGS("ACKED=1", callbacks[i]), WITH("--workers=2")), 1,
            "ERR");
}

static void one_restart_finds_all_such_rows_of_a_batch(void) {
    for (size_t i = 1; i < CALLBACK_COUNT; i++) {
        const process *job =
            run("a,4\nb,ERR\nb,300\nc,12\n", ARGS(callbacks[i]), WITH("--state=state"));
        check_rows_and_rejects(job, 2, "ERR");
        CHECK_INT(occurrences(process_err(job), "restarting"), 1);
    }
}

static void without_state_the_message_says_what_would_help(void) {
    const process *job = run("a,4\nb,ERR\nc,12\n", ARGS(callbacks[1]), WITH("--workers=1"));
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "bolt \"gallons\"");
    CHECK_CONTAINS(process_err(job), "with a state folder (--state) the job would recover");
}

static void a_record_that_crashes_its_worker_is_set_aside(void) {
    for (size_t i = 0; i < CALLBACK_COUNT; i++)
        for (int workers = 1; workers <= 3; workers += 2) {
            const process *job =
                run("a,4\ncrash,8\nc,12\n", ARGS(callbacks[i]),
                    WITH("--state=state", scratch_printf("--workers=%d", workers)));
            check_rows_and_rejects(job, 1, CRASHED);
            CHECK_CONTAINS(contents("rejects.jsonl"), "\\\"device\\\":\\\"crash\\\"");
        }
}

static void so_is_one_in_acked_mode(void) {
    const process *job = run("a,4\ncrash,8\nc,12\n", ARGS("ACKED=1"), WITH("--workers=1"));
    CHECK_EXIT(job, 0);
    CHECK_CONTAINS(contents("out.csv"), "a,1\nc,3\n");
    CHECK_CONTAINS(contents("rejects.jsonl"), CRASHED);
}

static void so_is_one_that_hangs_it(void) {
    check_rows_and_rejects(
        run("a,4\nhang,8\nc,12\n", NULL, WITH("--state=state", "--hang-timeout=1s")), 1, CRASHED);
}

static void more_of_them_than_the_restart_budget_are_all_found(void) {
    const char *lines = "a,4\n";
    for (int i = 0; i < 8; i++) lines = scratch_printf("%scrash%d,8\n", lines, i);
    check_rows_and_rejects(run(scratch_printf("%sc,12\n", lines), ARGS(callbacks[2]),
                               WITH("--state=state", "--workers=2")),
                           8, CRASHED);
}

static void a_bolt_that_crashes_on_every_record_fails_the_job(void) {
    const char *lines = "";
    for (int i = 0; i < 30; i++) lines = scratch_printf("%scrash%d,8\n", lines, i);
    const process *job = run(lines, NULL, WITH("--state=state"));
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "in bolt \"gallons\"; giving up");
}

static void a_reading_cannot_steer_the_terminal(void) {
    const process *job = run("a,4\nb,\x1b[2J\xc2\x9b"
                             "2J\nc,12\n",
                             NULL, WITH("--workers=1"));
    CHECK_EXIT(job, 0);
    CHECK_INT(occurrences(process_err(job), "[2J\\u009b2J"), 2); /* the log, and the report */
    CHECK(!strpbrk(process_err(job), "\x1b\x9b"));
}

static void nor_can_a_header_or_a_name(void) {
    scratch_file("in\x1b[2J.csv", "device,ts,\x1b]0;title\x07\na,1700000000,1\n");
    const process *job = ingest("--series t=in*.csv --value litres --out out.csv");
    CHECK(job->status != 0);
    CHECK_CONTAINS(process_err(job), "in\\x1b[2J.csv");
    CHECK_CONTAINS(process_err(job), "\\x1b]0;title\\x07");
    CHECK(!strpbrk(process_err(job), "\x1b\x07"));
}

static void printable_text_is_escaped_and_cut_between_characters(void) {
    char text[32];
    CHECK_TEXT(sleet_printable("a\tb\n\x1b\x7f \xc2\x9b\x9b \xc2\xb0\xe2\x82", text, sizeof text),
               "a b \\x1b\\x7f \\u009b\\x9b \xc2\xb0\\xe2");
    CHECK_TEXT(sleet_printable("a\xe2\x82\xac", text, 4), "a");
    CHECK_TEXT(sleet_printable("\xe2\x80\xae-\xe2\x80\xac\xe2\x82\xac", text, sizeof text),
               "\\u202e-\\u202c\xe2\x82\xac");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_type_or_range_error_sets_its_tuple_aside),
        TEST(in_acked_mode_it_is_not_replayed),
        TEST(one_restart_finds_all_such_rows_of_a_batch),
        TEST(without_state_the_message_says_what_would_help),
        TEST(a_record_that_crashes_its_worker_is_set_aside),
        TEST(so_is_one_in_acked_mode),
        TEST(so_is_one_that_hangs_it),
        TEST(more_of_them_than_the_restart_budget_are_all_found),
        TEST(a_bolt_that_crashes_on_every_record_fails_the_job),
        TEST(a_reading_cannot_steer_the_terminal),
        TEST(nor_can_a_header_or_a_name),
        TEST(printable_text_is_escaped_and_cut_between_characters),
    };
    return RUN_SUITE("poison", cases, argc, argv);
}
