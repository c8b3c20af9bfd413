#include "support/check.h"
#include "support/files.h"
#include "support/process.h"
#include <signal.h>
#include <string.h>

static void output_and_status_are_captured(void) {
    scratch_file("beside", "two");
    const process *child = process_run(&(process_config){
        .argv = ARGS("sh", "-c", "cat - beside; echo $WORD >&2; exit 3"),
        .env = ARGS("WORD=hail"),
        .folder = scratch_path(""),
        .input_file = scratch_file("input", "one"),
    });
    CHECK_EXIT(child, 3);
    CHECK_TEXT(process_out(child), "onetwo");
    CHECK_TEXT(process_err(child), "hail\n");
    CHECK_EXIT(RUN(scratch_path("absent")), 127);
}

static void a_running_program_takes_input_and_signals(void) {
    process *child = process_start(&(process_config){.argv = ARGS("cat"), .input_pipe = true});
    process_write(child, "snow");
    WAIT_UNTIL(strcmp(process_out(child), "snow") == 0, SLEET_SECONDS(10));
    CHECK(process_running(child));
    process_signal(child, SIGINT);
    CHECK_INT(process_wait(child, SLEET_SECONDS(10)), 128 + SIGINT);
}

static void check_ended(void *pids) {
    const pid_t *family = pids;
    WAIT_UNTIL(!pid_alive(family[0]) && !pid_alive(family[1]), SLEET_SECONDS(10));
}

static void what_a_test_leaves_running_is_ended_with_its_children(void) {
    pid_t *family = scratch_alloc(2 * sizeof *family);
    test_defer(check_ended, family);
    const process *parent = START("sh", "-c", "sleep 60 & wait");
    family[0] = parent->pid;
    WAIT_UNTIL(process_children(parent, &family[1], 1) == 1, SLEET_SECONDS(10));
    CHECK(pid_alive(family[0]) && pid_alive(family[1]));
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(output_and_status_are_captured),
        TEST(a_running_program_takes_input_and_signals),
        TEST(what_a_test_leaves_running_is_ended_with_its_children),
    };
    return RUN_SUITE("process", cases, argc, argv);
}
