/* With no option stated, the order of a file changes nothing in the output. */
#include "reference.h"

static void check_every_order(const char *flags, reference workload) {
    for (reference_order order = 0; order < REFERENCE_ORDER_COUNT; order++) {
        reference_reorder(order);
        for (int workers = 1; workers <= 3; workers += 2) {
            CHECK_EXIT(ingest(scratch_printf("%s" REFERENCE_JOB " --workers %d", flags, workers)),
                       0);
            reference_check_exact(workload);
        }
    }
}

static void the_reference_workload_needs_no_option(void) {
    check_every_order("", reference_make(40, 200));
}

static void the_reference_workload_is_the_same_through_runs_on_disk(void) {
    check_every_order("--sort-memory 32K ", reference_make(40, 200));
}

static void the_fleet_needs_only_its_tolerance(void) {
    const reference workload = reference_make_fleet(200, 300);
    CHECK_EXIT(ingest(REFERENCE_JOB " --tolerance 200ms"), 0);
    reference_check_exact(workload);
    CHECK_EXIT(ingest("--sort-memory 256K " REFERENCE_JOB " --tolerance 200ms --workers 3"), 0);
    reference_check_exact(workload);
}

static void ten_devices_keep_their_hundred_minutes(void) {
    static const char *const reorders[] = {"cat", "sort -s -t, -k2,2nr",
                                           "sort -R --random-source=/dev/zero"};
    const char *lines = "";
    for (int device = 0; device < 10; device++)
        for (int minute = 0; minute < 100; minute++)
            lines =
                scratch_printf("%sp%d,%d,%d\n", lines, device, 1710000000 + 60 * minute, minute);
    const char *by_device = scratch_file("lines", lines), *rows = NULL;
    for (size_t i = 0; i < sizeof reorders / sizeof *reorders; i++) {
        const process *reordered =
            RUN("sh", "-c", scratch_printf("%s \"$0\"", reorders[i]), by_device);
        scratch_file("a.csv", scratch_printf("device,ts,value\n%s", process_out(reordered)));
        ingest_ok("--series a=a.csv");
        CHECK_INT(summary("used"), 1000);
        CHECK_INT(summary("rows"), 1000);
        if (rows) CHECK_TEXT(sorted_rows("out.csv"), rows);
        rows = sorted_rows("out.csv");
    }
}

static void an_hourly_log_keeps_both_passes_of_the_repeated_hour(void) {
    scratch_file("a.csv", "device,ts,value\nm,2023-10-29 02:00,2\nm,2023-10-29 02:00,3\n");
    ingest_ok("--time-zone Europe/Vienna --series a=a.csv");
    CHECK_TEXT(contents("out.csv"), "device,ts,a\n"
                                    "m,2023-10-29T00:00:00Z,2\n"
                                    "m,2023-10-29T01:00:00Z,3\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_reference_workload_needs_no_option),
        TEST(the_reference_workload_is_the_same_through_runs_on_disk),
        TEST(the_fleet_needs_only_its_tolerance),
        TEST(ten_devices_keep_their_hundred_minutes),
        TEST(an_hourly_log_keeps_both_passes_of_the_repeated_hour),
    };
    return RUN_SUITE("ingest_orders", cases, argc, argv);
}
