/* Watermarks, late marks, and the order in which files are read. */
#include "operators/formats/reading.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <utime.h>

static void test_a_tuple_is_late_only_behind_its_files_watermark(void) {
    const char *path = scratch_file("a.csv", "ts\n20\n15\n14\n21\n15\n");
    const reading *r = READ(.path = path, .time = "ts", .lateness = SLEET_SECONDS(5));
    CHECK_TEXT(r->rows.data, "20\n15\n14 late 1\n21\n15 late 1\n");
    CHECK_INT(r->watermark, SLEET_SECONDS(16));
    CHECK_TEXT(READ(.path = path, .time = "ts", .lateness = SLEET_NO_TIME)->rows.data,
               "20\n15 late 5\n14 late 6\n21\n15 late 6\n");
    r = READ(.path = path, .time = "ts", .lateness = SLEET_FOREVER);
    CHECK_TEXT(r->rows.data, "20\n15\n14\n21\n15\n");
    CHECK_INT(r->watermark, SLEET_TIME_MIN);
}

static void test_a_descending_file_has_a_mirrored_watermark(void) {
    const char *path = scratch_file("a.csv", "ts\n20\n10\n12\n13\n5\n");
    const reading *r =
        READ(.path = path, .time = "ts", .lateness = SLEET_SECONDS(2), .descending = true);
    CHECK_TEXT(r->rows.data, "20\n10\n12\n13 late 1\n5\n");
    CHECK_INT(sleet_time_mirror(r->watermark, true), SLEET_SECONDS(7));
}

static void test_files_with_their_own_dialects_are_read_oldest_first(void) {
    scratch_file("a.csv", "ts,value\n30,1.5\n31,2\n");
    scratch_file("b.csv", "VALUE;TS\n2,5;10\n3;12\n4;11\n");
    scratch_file("c.csv", "");
    scratch_file("d.csv", "ts,value\n");
    const reading *r = READ(.path = scratch_path("?.csv"), .time = "ts", .lateness = SLEET_NO_TIME);
    CHECK_TEXT(r->rows.data, "30 1.5\n10 2.5\n12 3\n11 4 late 1\n31 2\n");
}

/* With a 32-bit time_t, stat fails on such a file. */
static void test_a_file_from_after_2038_is_read(void) {
    const char *path = scratch_file("a.csv", "ts\n2040-01-01T00:00:00Z\n");
    CHECK_INT(utime(path, &(const struct utimbuf){.modtime = 2208988800}), 0);
    CHECK_TEXT(READ(.path = path, .time = "ts", .max_future = SLEET_FOREVER)->rows.data,
               "2208988800\n");
}

static void test_files_without_a_time_are_read_one_after_another(void) {
    scratch_file("b.csv", "n\n3\n4\n");
    scratch_file("a.csv", "n\n1\n2\n");
    CHECK_TEXT(READ(.path = scratch_path("*.csv"))->rows.data, "1\n2\n3\n4\n");
}

/* Each device's file has a reading every second, on lines of about 100 bytes. */
static void write_devices(int devices, int seconds) {
    for (int device = 0; device < devices; device++) {
        FILE *file = fopen(scratch_path(scratch_printf("%d.csv", device)), "w");
        CHECK(file);
        fputs("device,ts,value,note\n", file);
        for (int second = 0; second < seconds; second++)
            fprintf(file, "%d,%d,1,%090d\n", device, second, 0);
        fclose(file);
    }
}

/* The furthest that a row's time lies behind that of an earlier row. */
static long disorder_of(const reading *r) {
    long newest = 0, disorder = 0;
    for (size_t at = 0; at < r->rows.size; at++) {
        if (r->rows.data[at] != ' ' || r->rows.data[at - 1] != '"') continue;
        char digits[8] = "";
        memcpy(digits, r->rows.data + at, 4);
        const long time = strtol(digits, NULL, 10);
        if (time > newest) newest = time;
        if (newest - time > disorder) disorder = newest - time;
    }
    return disorder;
}

static void restore_limit(void *limit) {
    setrlimit(RLIMIT_NOFILE, limit);
}

static void test_more_files_than_descriptors_advance_together(void) {
    enum { DEVICES = 600, SECONDS = 200 };
    write_devices(DEVICES, SECONDS);
    static struct rlimit usual;
    CHECK(getrlimit(RLIMIT_NOFILE, &usual) == 0);
    test_defer(restore_limit, &usual);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, usual.rlim_max}) == 0);

    const reading *r = READ(.path = scratch_path("*.csv"), READINGS, .lateness = SLEET_NO_TIME);
    CHECK_INT(r->row_count, DEVICES * SECONDS);
    CHECK(!strstr(r->rows.data, "late"));
    CHECK(disorder_of(r) < SECONDS / 4);
    CHECK(r->watermark > SLEET_SECONDS(SECONDS / 2));

    const reading *sorted = READ(.path = scratch_path("*.csv"), READINGS);
    CHECK_INT(sorted->row_count, DEVICES * SECONDS);
    CHECK_INT(disorder_of(sorted), 0);
}

static void test_tasks_divide_the_files(void) {
    write_devices(20, 10);
    const reading *r = reading_run(&(sleet_component){
        .parallelism = 3, SLEET_FILE_SPOUT(.path = scratch_path("*.csv"), READINGS)});
    CHECK_INT(r->row_count, 200);
    for (int device = 0; device < 20; device++)
        CHECK_CONTAINS(r->rows.data, scratch_printf("\"%d\" 9 1\n", device));
}

static void test_a_day_of_real_sensors_has_nothing_late_or_malformed(void) {
    const reading *r = READ(.path = scratch_printf("%s/*.csv", shared_data("sensor-community")),
                            .fields = SLEET_FIELDS("location", "timestamp", "lat"),
                            .time = "timestamp", .lateness = SLEET_NO_TIME);
    CHECK_INT(r->row_count, 21642);
    CHECK(!strstr(r->rows.data, "late"));
    CHECK_CONTAINS(r->rows.data, "11392 1553990420 57.39\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_tuple_is_late_only_behind_its_files_watermark),
        TEST(test_a_descending_file_has_a_mirrored_watermark),
        TEST(test_files_with_their_own_dialects_are_read_oldest_first),
        TEST(test_a_file_from_after_2038_is_read),
        TEST(test_files_without_a_time_are_read_one_after_another),
        TEST(test_more_files_than_descriptors_advance_together),
        TEST(test_tasks_divide_the_files),
        TEST(test_a_day_of_real_sensors_has_nothing_late_or_malformed),
    };
    return RUN_SUITE("file_order", cases, argc, argv);
}
