/* --config: flags in a file. */
#include "live_job.h"

#include <sleet/cluster.h>
#include <stdio.h>
#include <string.h>

/* The arguments after the program's name with | between them, or else the error. */
static const char *expanded(const char *const *argv) {
    int argc = 0;
    while (argv[argc]) argc++;
    sleet_command_line line;
    const char *text = "";
    if (sleet_command_line_read(argc, (char *const *)argv, &line, &test_error) != SLEET_OK)
        text = test_error.message;
    else
        for (int i = 1; i < line.argc; i++)
            text = scratch_printf("%s%s%s", text, i > 1 ? "|" : "", line.argv[i]);
    sleet_command_line_release(&line);
    return text;
}

static const char *flags_in(const char *text) {
    return expanded(ARGS("job", "--config", scratch_file("job.conf", text)));
}

static void a_file_is_read_however_it_was_saved_or_typed(void) {
    static const char *const forms[] = {
        "--value Temp, F\n--strict\n--series t=mqtt://h/p/#\n",
        "\xEF\xBB\xBF--value=Temp, F\r\n--strict\r\n--series=t=mqtt://h/p/#",
        "--value Temp, F\r--strict\r--series t=mqtt://h/p/#\r",
        "# A\n\n  --value\tTemp, F  \n\t#--workers 2\n--strict\n--series t=mqtt://h/p/#\n \n",
        "--value Temp, F # why\n--strict #\n--series = t=mqtt://h/p/# # all\n",
        "--value 'Temp, F' \\\n  --strict \\\n  --series \"t=mqtt://h/p/#\" #all\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        CHECK_TEXT(flags_in(forms[i]), "--value=Temp, F|--strict|--series=t=mqtt://h/p/#");
    CHECK_TEXT(flags_in("--delimiter ' '\n--missing ''\n--value 'No #1 --x'\n--value it's\n"),
               "--delimiter= |--missing=|--value=No #1 --x|--value=it's");
    CHECK_TEXT(flags_in(""), "");
}

static void its_flags_take_the_place_of_its_name(void) {
    const char *flag = scratch_printf("--config=%s", scratch_file("job.conf", "--b 2\n"));
    CHECK_TEXT(expanded(ARGS("job", "--a", "1", flag, "--c")), "--a|1|--b=2|--c");
}

static void what_is_unclear_is_refused_with_its_line(void) {
    static const char *const refusals[][2] = {
        {"\n\r\nworkers 2\n", "job.conf:3: \"workers 2\" is no flag"},
        {"--workers 2 --strict\n", "job.conf:1: put one flag on each line"},
        {"--strict --workers 2\n", "job.conf:1: put one flag on each line"},
        {"--name 'a' --strict\n", "job.conf:1: there is more after the closing quote"},
        {"--value Sensor #1\n", "job.conf:1: \"#\" may begin a comment"},
        {"--value 'Temp\n", "job.conf:1: the value's quote is not closed"},
        {"--value \xE2\x80\x9CTemp\xE2\x80\x9D\n", "job.conf:1: the value has typographic quotes"},
        {"--value\xC2\xA0Temp\n", "job.conf:1: this line has a no-break space"},
        {"# \xB0\n--value \xB0\n", "job.conf:2: this line is not UTF-8"},
        {"--config other.conf\n", "job.conf:1: one file cannot name another"},
    };
    for (size_t i = 0; i < sizeof refusals / sizeof *refusals; i++)
        CHECK_CONTAINS(flags_in(refusals[i][0]), refusals[i][1]);
}

static void a_file_that_cannot_be_read_is_refused(void) {
    CHECK_CONTAINS(expanded(ARGS("job", "--config", scratch_path("none"))), "No such file");
    CHECK_CONTAINS(expanded(ARGS("job", "--config", scratch_path(""))), "Is a directory");
    CHECK_CONTAINS(expanded(ARGS("job", "--config")), "needs a value");
    CHECK_CONTAINS(expanded(ARGS("job", "--config=a", "--config=b")), "given twice");
    CHECK_CONTAINS(flags_in(scratch_printf("%70000s", "")), "larger than 64 KiB");

    FILE *file = fopen(scratch_path("wide.conf"), "we");
    CHECK(file && fwrite("\xFF\xFE-\0-\0", 1, 6, file) == 6 && fclose(file) == 0);
    CHECK_CONTAINS(expanded(ARGS("job", "--config", scratch_path("wide.conf"))), "UTF-16");
}

static void a_wrong_flag_is_named_by_its_line(void) {
    scratch_file("job.conf", "--strict\n--workers many\n");
    const char *const programs[] = {FRAGILE_JOB, ingest_program};
    for (size_t i = 0; i < 2; i++) {
        const process *job = process_run(&(process_config){
            .argv = ARGS(programs[i], "--config", "job.conf"), .folder = scratch_path("")});
        CHECK_EXIT(job, 2);
        CHECK_CONTAINS(process_err(job), "job.conf:2: --workers: \"many\" is not a whole number");
    }
}

static void a_restarted_worker_has_the_flags_that_the_job_began_with(void) {
    scratch_file("in.csv", "device,litres\na,4\n");
    scratch_file("job.conf", "--state state\n--rejects first secret.jsonl\n");
    process *job = process_start(&(process_config){.argv = ARGS(FRAGILE_JOB, "--config=job.conf"),
                                                   .env = ARGS("FOLLOW=1"),
                                                   .folder = scratch_path("")});
    await_lines("out.csv", 2);
    pid_t worker;
    CHECK_INT(process_children(job, &worker, 1), 1);
    char command[1024] = "";
    FILE *shown = fopen(scratch_printf("/proc/%d/cmdline", worker), "re");
    CHECK(shown);
    const size_t size = fread(command, 1, sizeof command, shown);
    fclose(shown);
    CHECK(memmem(command, size, "job.conf", 8) && !memmem(command, size, "secret", 6));

    scratch_file("job.conf", "--half-typed\n");
    kill(worker, SIGKILL);
    FILE *in = fopen(scratch_path("in.csv"), "ae");
    CHECK(in && fputs("b,ERR\n", in) >= 0 && fclose(in) == 0);
    await_lines("first secret.jsonl", 1);
    stop(job, 0);
    CHECK_CONTAINS(process_err(job), "restarting");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_file_is_read_however_it_was_saved_or_typed),
        TEST(its_flags_take_the_place_of_its_name),
        TEST(what_is_unclear_is_refused_with_its_line),
        TEST(a_file_that_cannot_be_read_is_refused),
        TEST(a_wrong_flag_is_named_by_its_line),
        TEST(a_restarted_worker_has_the_flags_that_the_job_began_with),
    };
    return RUN_SUITE("config", cases, argc, argv);
}
