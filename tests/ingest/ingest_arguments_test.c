/* How sleet-ingest answers calls that start no job. */
#include "ingest.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char readings[] = "device,ts,value\np1,10,1\n";

typedef struct refusal {
    const char *arguments, *complaint;
} refusal;

static void check_refusals(const refusal *cases, size_t count) {
    scratch_file("a.csv", readings);
    scratch_file("old.csv", "kept\n");
    for (size_t i = 0; i < count; i++) {
        const process *job = ingest(cases[i].arguments);
        CHECK_CONTAINS(process_err(job), cases[i].complaint);
        CHECK_EXIT(job, 2);
        CHECK_TEXT(process_out(job), "");
        CHECK(!strstr(process_err(job), "hunter2"));
        CHECK_TEXT(contents("a.csv"), readings);
        CHECK_TEXT(contents("old.csv"), "kept\n");
    }
}

#define CHECK_REFUSALS(...) \
    check_refusals((const refusal[]){__VA_ARGS__}, \
                   sizeof((const refusal[]){__VA_ARGS__}) / sizeof(refusal))

#define JOB "--series a=a.csv --out old.csv "

static void help_and_version_go_to_standard_output(void) {
    const process *help = ingest("--series a=a.csv --help");
    CHECK_EXIT(help, 0);
    CHECK_TEXT(process_err(help), "");
    CHECK_CONTAINS(process_out(help), "usage: sleet-ingest --series NAME=SOURCE");
    CHECK_CONTAINS(process_out(help), "--checkpoint-every");

    const process *version = ingest("--version");
    CHECK_EXIT(version, 0);
    CHECK_CONTAINS(process_out(version), "sleet-ingest 0.");
    CHECK_CONTAINS(process_out(version), "SQLite");
}

static void the_manual_has_every_flag(void) {
    const char *manual = read_file(SOURCE_DIR "/docs/ingest.md", NULL);
    const char *help = process_out(ingest("--help"));
    size_t found = 0;
    for (const char *at = help; (at = strstr(at, "\n  --")); found++) {
        at += strlen("\n  ");
        CHECK_CONTAINS(manual, scratch_printf("`%.*s", (int)strcspn(at, " \n"), at));
    }
    CHECK(found > 40);
}

static void check_prints_the_plan_and_writes_nothing(void) {
    scratch_file("a.csv", readings);
    const process *job = ingest(JOB "--summary summary.json --check");
    CHECK_EXIT(job, 0);
    CHECK_CONTAINS(process_out(job), "dedup a");
    CHECK_INT(file_size("old.csv") + file_size("summary.json"), 0);
}

static void missing_and_unknown_arguments(void) {
    CHECK_REFUSALS({"", "there is no input: give --series NAME=SOURCE"},
                   {"--series a=a.csv", "there is no output"},
                   {JOB "--latenes 5s", "there is no option --latenes\n"},
                   {JOB "b.csv", "\"b.csv\" follows no option"},
                   {JOB "--series a.csv", "\"a.csv\" is not NAME=SOURCE"},
                   {JOB "--series b=", "\"b=\" is not NAME=SOURCE"},
                   {JOB "--time", "--time needs a value: COL"},
                   {JOB "--rejects --raw", "--rejects needs a value"},
                   {JOB "--raw=no", "--raw takes no value"});
}

static void wrong_values(void) {
    CHECK_REFUSALS({JOB "--dedup exakt", "--dedup: \"exakt\" is not one of auto|bloom|exact|off"},
                   {JOB "--join=in", "--join: \"in\" is not one of outer|inner|left"},
                   {JOB "--lateness 5", "--lateness: "}, {JOB "--tolerance -1s", "--tolerance: "},
                   {JOB "--dedup-window 0s", "--dedup-window: it must be longer than 0"},
                   {JOB "--fpp 1", "--fpp: \"1\" is not a rate"},
                   {JOB "--fpp nan", "--fpp: \"nan\" is not a rate"},
                   {JOB "--join-memory -1", "\"-1\" is not a size"},
                   {JOB "--join-memory 99999999999G", "is not a size"},
                   {JOB "--value a,,b", "--value: "}, {JOB "--delimiter ab", "--delimiter: "},
                   {JOB "--workers 0", "--workers"}, {JOB "--time-zone Mars/Base", "Mars/Base"});
}

static void flags_that_do_not_go_together(void) {
    CHECK_REFUSALS({JOB "--series a=a.csv", "\"a\" is given twice"},
                   {JOB "--series b=- --series c=-", "cannot both read standard input"},
                   {JOB "--series b=a.csv --key none", "\"b\" has --key none and \"a\" has a key"},
                   {JOB "--value ts", "\"ts\" cannot be both --time and --value"},
                   {JOB "--key none --devices d.db", "--devices needs a --key"},
                   {JOB "--max-gap 1m", "--max-gap needs --fill"},
                   {JOB "--out-table t", "--out-table needs a database"});
}

static void a_repeated_flag_never_undoes_the_first(void) {
    CHECK_REFUSALS({JOB "--lateness 1s --lateness=2s", "--lateness is given twice; keep one"},
                   {JOB "--rejects r --series b=a.csv --rejects s", "--rejects is given twice"},
                   {JOB "--state=s --state t", "--state is given twice"},
                   {JOB "--value x --value y", "twice for the same series; give one list"},
                   {"--key x --key y " JOB, "--key is given twice"},
                   {JOB "--devices d.db --devices redis://:hunter2@127.0.0.1", "is given twice"},
                   {"--kafka-set sasl.password=x --kafka-set a=b --kafka-set "
                    "sasl.password=hunter2 " JOB,
                    "--kafka-set gives sasl.password two values"});
    CHECK_EXIT(ingest("--value x " JOB "--value value --series b=a.csv --value=value --raw --raw "
                      "--workers 2 --workers=2 --join left --join left --check"),
               0);
}

static void the_same_output_twice(void) {
    CHECK(symlink("old.csv", scratch_path("link.csv")) == 0);
    CHECK_REFUSALS({JOB "--out old.csv", "--out and another --out both write to old.csv"},
                   {JOB "--out new.csv --out link.csv", "both write to link.csv"},
                   {JOB "--out new.db --out ./new.db", "both write to ./new.db"},
                   {JOB "--out - --out -", "both write to standard output"},
                   {JOB "--out new --rejects new", "--out and --rejects both write to new"},
                   {JOB "--out a.csv", "--out a.csv is also an input"},
                   {JOB "--check --out postgresql://me:hunter2@127.0.0.1/x --out "
                        "postgresql://me:hunter2@127.0.0.1/x",
                    "both write to postgresql://..."});
}

static void inputs_that_are_not_there(void) {
    CHECK_REFUSALS({JOB "--series b=nothing.csv", "nothing.csv"},
                   {JOB "--series b=none/*.csv", "none/*.csv"}, {JOB "--value celsius", "celsius"},
                   {JOB "--devices nothing.db", "nothing.db"},
                   {JOB "--series b=a.csv --time when", "--time applies to the last series alone"});
    CHECK(access(scratch_path("nothing.db"), F_OK) != 0);
}

/* A pipe's header can be read only once the job runs. */
static void a_wrong_column_on_standard_input_spares_the_outputs(void) {
    scratch_file("old.csv", "old rows\n");
    scratch_file("old.jsonl", "old rejects\n");
    process *job = ingest_start("--series a=- --value celsius --out old.csv --rejects old.jsonl",
                                &(process_config){.input_pipe = true});
    process_write(job, readings);
    CHECK_INT(process_wait(job, SLEET_MINUTES(1)), 2);
    CHECK_CONTAINS(process_err(job), "celsius");
    CHECK_TEXT(contents("old.csv"), "old rows\n");
    CHECK_TEXT(contents("old.jsonl"), "old rejects\n");
}

static void an_output_is_never_an_input(void) {
    CHECK(symlink("a.csv", scratch_path("link.csv")) == 0);
    CHECK(mkdir(scratch_path("in"), 0700) == 0);
    scratch_file("in/b.csv", readings);
    CHECK_REFUSALS(
        {"--series a=a.csv --out ./a.csv", "--out ./a.csv is also an input"},
        {"--series a=a.csv --out link.csv", "is also an input, of the series \"a\""},
        {"--series a=?.csv --out link.csv", "is also an input"},
        {"--series a=i*/*.csv --out in/new.csv", "is also an input"},
        {"--series a={a,in/b}.csv --out in/b.csv", "is also an input"},
        {"--series a={a.csv,in/{x,n}*} --out in/new.csv", "is also an input"},
        {JOB "--rejects a.csv", "--rejects a.csv is also an input"},
        {JOB "--summary a.csv", "--summary a.csv is also an input"},
        {JOB "--devices old.csv", "is also an input, of --devices"},
        {"--check --series a=kafka://127.0.0.1/x --out kafka://127.0.0.1/x",
         "--out kafka://... is also an input"},
        {"--check --series a=zmq+ipc://in --out zmq+ipc://in", "is also an input, of the series"});

    const process_config from_file = {.input_file = scratch_path("a.csv")};
    process *job = ingest_start("--series a=- --out a.csv", &from_file);
    CHECK_INT(process_wait(job, SLEET_MINUTES(1)), 2);
    CHECK_TEXT(contents("a.csv"), readings);
}

static void outputs_that_cannot_be_written(void) {
    CHECK_REFUSALS({JOB "--rejects old.csv", "--out and --rejects both write to old.csv"},
                   {JOB "--rejects new --summary ./new", "both write to ./new"},
                   {"--series a=a.csv --out - --summary -", "both write to standard output"},
                   {JOB "--summary no/s.json", "--summary no/s.json: there is no such folder"},
                   {"--series a=a.csv --out rows.xlsx", "that format is not written"},
                   {"--series a=a.csv --out .", "--out . is a folder"});
}

static void urls_are_shown_without_their_passwords(void) {
    CHECK_REFUSALS(
        {"--series a=a.csv --out mysql://me:hunter2@db/x", "mysql://..."},
        {"--series a=a.csv --out redis://:hunter2@127.0.0.1", "\"redis://...\" is not a file"},
        {JOB "--series b=postgresql://me:hunter2@127.0.0.1/x", "postgresql://..."},
        {JOB "--devices mqtt://me:hunter2@127.0.0.1/x", "--devices"},
        {JOB "--series mqtt://me:hunter2@127.0.0.1/x?a=b", "is not NAME=SOURCE"},
        {JOB "--rejects postgresql://me:hunter2@127.0.0.1/x", "takes a text file"},
        {JOB "--device=redis://:hunter2@127.0.0.1", "there is no option --device\n"},
        {JOB "postgresql://127.0.0.1/x?password=hunter2", "follows no option"});
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(help_and_version_go_to_standard_output),
        TEST(the_manual_has_every_flag),
        TEST(check_prints_the_plan_and_writes_nothing),
        TEST(missing_and_unknown_arguments),
        TEST(wrong_values),
        TEST(flags_that_do_not_go_together),
        TEST(a_repeated_flag_never_undoes_the_first),
        TEST(the_same_output_twice),
        TEST(inputs_that_are_not_there),
        TEST(a_wrong_column_on_standard_input_spares_the_outputs),
        TEST(an_output_is_never_an_input),
        TEST(outputs_that_cannot_be_written),
        TEST(urls_are_shown_without_their_passwords),
    };
    return RUN_SUITE("ingest_arguments", cases, argc, argv);
}
