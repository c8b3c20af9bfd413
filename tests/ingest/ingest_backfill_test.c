/* A finished job that is run again for files which are older than all that it has read. */
#include "ingest.h"

static void check_older_files(const char *flags) {
    const char *job =
        scratch_printf("%s --repeat-within 2s --time-unit s --out-time s --state state "
                       "--series a=a*.csv --series b=b*.csv",
                       flags);
    scratch_file("a1.csv", "device,ts,value\np,9000,1\n");
    scratch_file("b1.csv", "device,ts,value\np,9000,2\n");
    ingest_ok(job);
    scratch_file("a2.csv", "device,ts,value\np,100,3\np,101,3\n");
    scratch_file("b2.csv", "device,ts,value\np,100,4\n");
    ingest_ok(job);
    CHECK_TEXT(contents("out.csv"), "device,ts,a,b\np,9000,1,2\np,100,3,4\n");
}

static void their_readings_are_joined(void) {
    check_older_files("--late reject");
}

static void their_readings_are_joined_on_device_clocks(void) {
    check_older_files("--clock device --lateness 5s");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(their_readings_are_joined),
        TEST(their_readings_are_joined_on_device_clocks),
    };
    return RUN_SUITE("ingest backfill", cases, argc, argv);
}
