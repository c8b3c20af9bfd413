/* sleet-ingest on the reference workload and on real sensors' files. */
#include "reference.h"

#include <unistd.h>

static void reference_is_exact_on_1_2_and_4_workers(void) {
    const reference expected = reference_make(100, 150);
    for (int workers = 1; workers <= 4; workers *= 2) {
        CHECK_EXIT(ingest(scratch_printf(REFERENCE_JOB " --dedup exact --workers %d", workers)), 0);
        reference_check_exact(expected);
        CHECK_INT(summary("restarts"), 0);
    }
}

/* Every reading that the filter drops by mistake shows as one duplicate too many. */
static void bloom_loses_no_more_than_its_rate(void) {
    const reference expected = reference_make(100, 150);
    const uint64_t a_tenth = (expected.read - expected.duplicates) / 10;
    for (int workers = 1; workers <= 4; workers *= 2) {
        CHECK_EXIT(ingest(scratch_printf(REFERENCE_JOB " --workers %d", workers)), 0);
        reference_check_rows(1);
        CHECK(summary("duplicates") - expected.duplicates <= 1);
        CHECK_INT(summary("late"), 0);
    }
    CHECK_EXIT(ingest(REFERENCE_JOB " --fpp 0.1"), 0);
    const uint64_t lost = summary("duplicates") - expected.duplicates;
    CHECK(lost > 0 && lost <= a_tenth);
    reference_check_rows(lost);
}

/* At this size some thirty clocks are off, and a few devices have an outage. */
static void fleet_is_exact_on_1_and_3_workers(void) {
    const reference expected = reference_make_fleet(300, 180);
    for (int workers = 1; workers <= 3; workers += 2) {
        CHECK_EXIT(
            ingest(scratch_printf(REFERENCE_JOB " --clock device --lateness 5s "
                                                "--tolerance 200ms --dedup exact --workers %d",
                                  workers)),
            0);
        reference_check_exact(expected);
        CHECK_INT(summary("late"), 0);
    }
}

static void link_data(const char *name) {
    CHECK(symlink(shared_data(name), scratch_path("data")) == 0);
}

static uint64_t traffic_rows(const char *sensor, const char *join) {
    ingest_ok(scratch_printf("--key none --time timestamp --series speed=data/speed_%s.csv "
                             "--series occupancy=data/occupancy_%s.csv --join %s --workers 2",
                             sensor, sensor, join));
    return summary("rows");
}

static void nab_traffic_joins(void) {
    link_data("nab");
    CHECK_INT(traffic_rows("6005", "outer"), 2500);
    CHECK_INT(traffic_rows("6005", "inner"), 2380);
    CHECK_INT(summary("unmatched"), 120);
    CHECK_INT(traffic_rows("t4013", "outer"), 2500);
    CHECK_INT(traffic_rows("t4013", "inner"), 2493);
    CHECK_INT(summary("overwritten"), 2);
    CHECK_CONTAINS(contents("out.csv"), "timestamp,speed,occupancy\n");
    CHECK_CONTAINS(contents("out.csv"), "\n2015-09-10T05:33:00Z,62,8.94\n");
}

#define MACHINE "--key none --time timestamp --series t=data/machine_temperature_system_failure.csv"

static void nab_clock_steps_back(void) {
    link_data("nab");
    const process *job = ingest_ok(MACHINE " --lateness 5s");
    CHECK_INT(summary("read"), 22695);
    CHECK_INT(summary("late"), 11);
    CHECK_INT(summary("overwritten"), 1);
    CHECK_CONTAINS(process_err(job), "--lateness 55m would keep them");

    ingest_ok(MACHINE);
    CHECK_INT(summary("late"), 0);
    CHECK_INT(summary("overwritten"), 12);

    ingest_ok(MACHINE " --lateness 55m");
    CHECK_INT(summary("late"), 0);
    CHECK_INT(summary("overwritten"), 12);
    CHECK_INT(summary("rows"), 22695 - 12);
}

static uint64_t air_rows(const char *options) {
    ingest_ok(scratch_printf("--key location --time timestamp --series dust=data/*_sds011_*.csv "
                             "--value P1,P2 --series climate=data/*_dht22_*.csv "
                             "--value temperature,humidity %s",
                             options));
    CHECK_INT(summary("read"), 19313);
    CHECK_INT(summary("late"), 0);
    return summary("rows");
}

static void sensor_community_pairs_up(void) {
    link_data("sensor-community");
    CHECK_INT(air_rows("--tolerance 0s"), 17460);
    CHECK_CONTAINS(contents("out.csv"),
                   "location,timestamp,dust.P1,dust.P2,climate.temperature,climate.humidity\n");
    CHECK_CONTAINS(contents("out.csv"), "\n11392,2019-03-31T00:00:20Z,1.95,1.15,3,92.5\n");
    CHECK_INT(air_rows("--join inner"), 1853);
    CHECK_INT(air_rows("--tolerance 2s --workers 2"), 11068);
    CHECK_INT(air_rows("--tolerance 2s --join inner"), 8245);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(reference_is_exact_on_1_2_and_4_workers),
        TEST(bloom_loses_no_more_than_its_rate),
        TEST(fleet_is_exact_on_1_and_3_workers),
        TEST(nab_traffic_joins),
        TEST(nab_clock_steps_back),
        TEST(sensor_community_pairs_up),
    };
    return RUN_SUITE("ingest_data", cases, argc, argv);
}
