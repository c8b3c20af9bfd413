/* Checkpoints that an earlier version took, in another folder, still resume. */
#include "ingest.h"

#include <string.h>

#define FIXTURE SOURCE_DIR "/tests/fixtures/checkpoint-1"
#define JOB \
    "--fill previous --series temperature=in/temperature.csv " \
    "--series humidity=in/humidity.jsonl --rejects rejects.jsonl"

static void copy_here(const char *path) {
    CHECK_EXIT(RUN("cp", "-r", path, scratch_path(".")), 0);
}

static void check_resumes(const char *mode, int workers) {
    copy_here(FIXTURE "/in");
    ingest_ok(scratch_printf(JOB " --lateness 5s --dedup %s", mode));
    CHECK(summary("duplicates") && summary("late") && summary("malformed"));
    const char *rows = sorted_rows("out.csv"), *counts = contents("summary.json");
    const uint64_t rejects = hash_of_lines("rejects.jsonl");

    copy_here(scratch_printf(FIXTURE "/%s/.", mode));
    CHECK(file_size("out.csv") < strlen(rows));
    const process *job = ingest_ok(
        scratch_printf(JOB " --lateness 5s --dedup %s --state state --workers %d", mode, workers));
    CHECK_CONTAINS(process_err(job), "resuming from checkpoint");
    CHECK_TEXT(sorted_rows("out.csv"), rows);
    CHECK_TEXT(contents("summary.json"), counts);
    CHECK_INT(hash_of_lines("rejects.jsonl"), rejects);
}

static void format_1_resumes_with_a_bloom_filter_on_fewer_workers(void) {
    check_resumes("bloom", 1);
}

static void format_1_resumes_with_exact_dedup_on_more_workers(void) {
    check_resumes("exact", 3);
}

/* That command stated no lateness and had 5 s. It now sets no further reading aside as late. */
static void format_1_resumes_with_its_own_command(void) {
    copy_here(FIXTURE "/in");
    ingest_ok(JOB " --lateness 5s");
    const uint64_t read = summary("read"), malformed = summary("malformed"), late = summary("late");

    copy_here(FIXTURE "/bloom/.");
    uint64_t late_before = 0;
    for (const char *at = contents("rejects.jsonl"); (at = strstr(at, "\"reason\":\"late\"")); at++)
        late_before++;
    CHECK(late_before < late);
    CHECK_CONTAINS(process_err(ingest_ok(JOB " --state state")), "resuming from checkpoint");
    CHECK_INT(summary("read"), read);
    CHECK_INT(summary("malformed"), malformed);
    CHECK_INT(summary("late"), late_before);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(format_1_resumes_with_a_bloom_filter_on_fewer_workers),
        TEST(format_1_resumes_with_exact_dedup_on_more_workers),
        TEST(format_1_resumes_with_its_own_command),
    };
    return RUN_SUITE("ingest_fixture", cases, argc, argv);
}
