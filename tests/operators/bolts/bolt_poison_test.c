/* A record that crashes a function long after it came, or on another thread, is still found. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <string.h>

enum { ROWS = 40 };
static const char *const bolts[] = {"BOLT=keyed", "BOLT=blocking"};

/* Runs the job from its beginning on rows that are out of order, and have these values. */
static const process *run(const char *bolt, int workers, const int values[ROWS]) {
    remove_tree(scratch_path("state"));
    remove_tree(scratch_path("out.csv"));
    remove_tree(scratch_path("rejects.jsonl"));
    const char *lines = "device,ts,value\n";
    for (int i = 0; i < ROWS; i++)
        lines = scratch_printf("%sd%d,%d,%d\n", lines, i % 5, 1700000000 + i * 7 % ROWS, values[i]);
    scratch_file("in.csv", lines);
    /* The sanitizer would turn the fault into an ordinary exit. */
    return process_run(
        &(process_config){.argv = ARGS(CRASHING_JOB, "--state=state", "--rejects=rejects.jsonl",
                                       scratch_printf("--workers=%d", workers)),
                          .env = ARGS(bolt, "ASAN_OPTIONS=handle_segv=0"),
                          .folder = scratch_path("")});
}

static size_t count_in(const char *name, const char *part) {
    size_t count = 0;
    for (const char *at = read_file(scratch_path(name), NULL); (at = strstr(at, part)); at++)
        count++;
    return count;
}

static void only_the_records_that_crash_are_set_aside(void) {
    const int values[ROWS] = {[11] = -1, [29] = -2};
    for (size_t i = 0; i < sizeof bolts / sizeof *bolts; i++)
        for (int workers = 1; workers <= 2; workers++) {
            CHECK_EXIT(run(bolts[i], workers, values), 0);
            CHECK_INT(count_in("out.csv", ",0,0\n"), ROWS - 2);
            CHECK_INT(count_in("rejects.jsonl", "\n"), 2);
            CHECK_INT(count_in("rejects.jsonl", "it crashed or hung its worker each time"), 2);
            CHECK_INT(count_in("rejects.jsonl", "\\\"value\\\":-"), 2);
        }
}

static void a_function_that_crashes_on_every_record_fails_the_job(void) {
    int values[ROWS];
    for (int i = 0; i < ROWS; i++) values[i] = -1;
    for (size_t i = 0; i < sizeof bolts / sizeof *bolts; i++) {
        const process *job = run(bolts[i], 1, values);
        CHECK_EXIT(job, 1);
        CHECK_CONTAINS(process_err(job), "in bolt \"copy\"; giving up");
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(only_the_records_that_crash_are_set_aside),
        TEST(a_function_that_crashes_on_every_record_fails_the_job),
    };
    return RUN_SUITE("bolt_poison", cases, argc, argv);
}
