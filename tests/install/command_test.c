/* The sleet command, run from the build tree. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <sleet/cluster.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char sleet[] = BIN_DIR "/sleet";
static const char hot[] = "device,celsius\nvalve,34\npump,33\nvalve,34\npump,33\n";

/* Runs it in the scratch folder, and checks that it leaves no temporary file. */
static process *call(const char *setting, const char *const *argv) {
    const char *temporary = scratch_path("tmp");
    CHECK_INT(mkdir(temporary, 0700), 0);
    process *child = process_run(&(process_config){
        .argv = argv,
        .env = ARGS(scratch_printf("TMPDIR=%s", temporary),
                    scratch_printf("SLEET_JOBS_DIR=%s", scratch_path("jobs")), setting),
        .folder = scratch_path("."),
        .input_file = scratch_file("input", "typed\n"),
    });
    CHECK_INT(rmdir(temporary), 0);
    return child;
}
#define SLEET_WITH(setting, ...) call(setting, ARGS(sleet, __VA_ARGS__))
#define SLEET(...) SLEET_WITH(NULL, __VA_ARGS__)

static void check_prints(const process *child, const char *part) {
    CHECK_EXIT(child, 0);
    CHECK_CONTAINS(process_out(child), part);
}

static void check_refuses(const process *child, int code, const char *reason) {
    CHECK_EXIT(child, code);
    CHECK_CONTAINS(process_err(child), reason);
    CHECK_TEXT(process_out(child), "");
}

static void test_new_topology_runs_as_it_is(void) {
    CHECK_EXIT(SLEET("new", "mine.c"), 0);
    CHECK_CONTAINS(read_file(scratch_path("mine.c"), NULL), ".name = \"mine\"");
    check_prints(SLEET("run", "mine.c"), hot);
    check_prints(SLEET("run", "mine.c", "--workers", "2"), hot);
    check_prints(SLEET("check", "mine.c"), "celsius");
    check_prints(SLEET("graph", "mine.c"), "digraph");
    CHECK_EXIT(SLEET("build", "mine.c"), 0);
    check_prints(call(NULL, ARGS(scratch_path("mine"))), hot);
}

static void test_new_never_overwrites(void) {
    const char *path = scratch_file("mine.c", "precious");
    check_refuses(SLEET("new", "mine.c"), 2, "\"mine.c\" exists");
    CHECK_TEXT(read_file(path, NULL), "precious");

    CHECK_INT(symlink("target.c", scratch_path("link.c")), 0);
    check_refuses(SLEET("new", "link.c"), 2, "exists");
    check_refuses(SLEET("new", "absent/mine.c"), 1, "No such file");
}

static void test_file_names_stay_text(void) {
    const char *const names[] = {"a b;$(touch x)`touch x`\"'\\%s*.c", "-o.c", "@flags.c"};
    scratch_file("flags.c", "--no-such-option");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK_EXIT(SLEET("new", names[i]), 0);
        check_prints(SLEET("run", names[i]), hot);
    }
    CHECK(access(scratch_path("x"), F_OK) != 0);
}

static void test_program_gets_flags_and_input_and_gives_exit_code(void) {
    scratch_file("echo.c", "#include <stdio.h>\n"
                           "int main(int argc, char **argv) {\n"
                           "    printf(\"%s %d %s %c\", argv[0], argc, argv[1], getchar());\n"
                           "    return CODE;\n"
                           "}\n");
    const process *echo = SLEET_WITH("CFLAGS=-O0  -DCODE=7", "run", "echo.c", "$a b");
    CHECK_EXIT(echo, 7);
    CHECK_TEXT(process_out(echo), "echo 2 $a b t");
}

static void test_wrong_calls_name_their_cause(void) {
    check_refuses(call(NULL, ARGS(sleet)), 2, "Usage: sleet COMMAND");
    check_refuses(SLEET("walk"), 2, "unknown command \"walk\"");
    check_refuses(SLEET("run"), 2, "Usage: sleet run FILE.c");
    check_refuses(SLEET("build", "mine"), 2, "\"mine\" is not the name of a C file");
    check_refuses(SLEET("new", "a.c", "b.c"), 2, "unexpected argument \"b.c\"");
    check_refuses(SLEET("run", "absent.c"), 2, "cannot read \"absent.c\"");
    scratch_file("bad.c", "\nnot C\n");
    check_refuses(SLEET("run", "bad.c"), 2, "bad.c:2:");
    check_refuses(SLEET_WITH("CC=./absent", "run", "bad.c"), 1, "cannot start the compiler");
}

static void test_help_and_version(void) {
    check_prints(SLEET("--help"), "--workers");
    check_prints(SLEET("run", "--help"), "CFLAGS");
    check_prints(SLEET("--version"), sleet_version());
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_new_topology_runs_as_it_is),
        TEST(test_new_never_overwrites),
        TEST(test_file_names_stay_text),
        TEST(test_program_gets_flags_and_input_and_gives_exit_code),
        TEST(test_wrong_calls_name_their_cause),
        TEST(test_help_and_version),
    };
    return RUN_SUITE("command", cases, argc, argv);
}
