/* The hints under the closing counts fit the job, and work when they are followed. */
#include "ingest.h"

#include <string.h>

static void repeats_get_no_hint_that_would_be_refused(void) {
    scratch_file("in.csv", "device,ts,value\np,1700000000,1\np,1700000000,1\n");
    CHECK_CONTAINS(process_err(ingest_ok("--series a=in.csv")), "--dedup off passes them on");
    const char *told = process_err(ingest_ok("--repeat-within 2s --series a=in.csv"));
    CHECK_CONTAINS(told, "they include repeats under --repeat-within");
    CHECK(!strstr(told, "--dedup off"));
}

static void files_that_differ_only_by_name_get_a_hint_on_the_path(void) {
    scratch_file("north.csv", "ts,value\n1700000000,1\n1700000000,3\n");
    scratch_file("nowhere.csv", "ts,value\n1700000000,2\n");
    CHECK(!strstr(process_err(ingest_ok("--key none --series a=north.csv")), "{device}"));
    CHECK_CONTAINS(process_err(ingest_ok("--key none --series a=no*.csv")), "write {device}");
    CHECK_INT(summary("rows"), 1);
    ingest_ok("--series a=no{device}.csv");
    CHECK_INT(summary("rows"), 2);
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(repeats_get_no_hint_that_would_be_refused),
        TEST(files_that_differ_only_by_name_get_a_hint_on_the_path),
    };
    return RUN_SUITE("ingest_hints", cases, argc, argv);
}
