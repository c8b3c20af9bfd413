/* The file spout under checkpoints. */
#include "operators/formats/reading.h"
#include "support/process.h"

#include <unistd.h>

/* Out of order, with bad lines, quoted line ends, and dates and numbers that are settled only by
 * others. */
static void write_rough_file(const char *name, size_t lines) {
    FILE *file = fopen(scratch_path(name), "w");
    CHECK(file);
    fputs("\ufeffTitle\r\nvalue\tnote\tdevice\tts\r\n2,5\t\tfirst\t13/01/2024 0:00\r\n", file);
    for (size_t i = 0; i < lines; i++) {
        const size_t second = i / 4 + random_below(8);
        const uint64_t kind = random_below(200);
        fprintf(file, "1,%03zu\t%s%0*d\tK\u00fcche \U0001F321 %zu\t01/02/2024 %zu:%02zu:%02zu\r\n",
                i % 1000,
                kind == 0   ? "\""
                : kind == 1 ? "\"a\r\nb\"\t"
                            : "",
                kind == 2 ? 900 : 80, 0, i, second / 3600, second / 60 % 60, second % 60);
    }
    fclose(file);
}

static void check_crashes_change_nothing(const sleet_component *spout) {
    const reading *whole = reading_run(spout);
    const size_t total = whole->row_count + whole->reject_count;
    CHECK(whole->reject_count > 0 && whole->reject_count < total / 20);
    CHECK_CONTAINS(whole->rows.data, "late");

    reading *r = reading_new(spout, scratch_path("state"));
    size_t crashes = 0;
    for (size_t done = 0; done < total * 3 / 4; done = r->row_count + r->reject_count, crashes++) {
        reading_await(r, done + 1 + random_below(total / 30));
        reading_crash(r);
        CHECK_OK(reading_open(r));
    }
    CHECK(crashes >= 4);
    CHECK_OK(reading_finish(r));
    CHECK(strcmp(r->rows.data, whole->rows.data) == 0);
    CHECK(strcmp(r->rejects.data, whole->rejects.data) == 0);
}

static void test_a_resumed_glob_gives_the_same_tuples_in_the_same_order(void) {
    random_seed(1);
    for (int i = 0; i < 40; i++) write_rough_file(scratch_printf("%d.csv", i), 1000);
    check_crashes_change_nothing(SPOUT(.path = scratch_path("*.csv"), READINGS,
                                       .lateness = SLEET_SECONDS(3), .record_bytes_max = 500));
}

enum { LINES = 50000 }; /* more than are read before an early crash */

static void test_a_date_column_is_found_again(void) {
    const char *path = append_text("a.csv", "device,ts,value,day\n");
    for (int i = 0; i < LINES; i++) append_text("a.csv", "a,0:01,1,1970-01-02\n");
    const sleet_component *spout = SPOUT(.path = path, READINGS, .date_column = "day");
    reading *r = reading_new(spout, scratch_path("state"));
    reading_await(r, 1);
    reading_crash(r);
    CHECK(r->row_count < LINES);
    CHECK_OK(reading_open(r));
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, LINES);
    CHECK_TEXT(strrchr(r->rows.data, '"'), "\" 86460 1\n");
}

static void test_a_file_in_another_encoding_resumes(void) {
    random_seed(2);
    write_rough_file("plain", 20000);
    /* Big-endian, which only the byte-order mark at its start tells. */
    CHECK_EXIT(RUN("iconv", "-f", "UTF-8", "-t", "UTF-16BE", "-o", scratch_path("a.csv"),
                   scratch_path("plain")),
               0);
    check_crashes_change_nothing(SPOUT(.path = scratch_path("a.csv"), READINGS,
                                       .encoding = "UTF-16", .lateness = SLEET_NO_TIME,
                                       .record_bytes_max = 500));
}

static const char *write_counting(const char *name, const char *device) {
    FILE *file = fopen(scratch_path(name), "w");
    CHECK(file);
    fputs("device,ts,value\n", file);
    for (int i = 0; i < LINES; i++) fprintf(file, "%s,%d,1\n", device, i);
    fclose(file);
    return scratch_path(name);
}

static reading *crash_early(const sleet_component *spout) {
    reading *r = reading_new(spout, scratch_path("state"));
    reading_await(r, 100);
    reading_crash(r);
    CHECK(r->row_count < LINES);
    return r;
}

static void test_a_file_that_has_only_grown_goes_on(void) {
    reading *r = crash_early(SPOUT(.path = write_counting("a.csv", "a"), READINGS));
    append_text("a.csv", "z,99999,1\nbad\n");
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, LINES + 1);
    CHECK_CONTAINS(r->rejects.data, scratch_printf("%d: 1 cell", LINES + 3));

    size_t size;
    read_file(scratch_path("a.csv"), &size);
    sleet_report *report;
    CHECK_OK(sleet_job_report(r->job, &report));
    const double total = sleet_report_gauge(report, "in", "input_size_bytes");
    const double done = sleet_report_gauge(report, "in", "input_read_bytes");
    sleet_report_free(report);
    CHECK_INT(total, size);
    CHECK_INT(done, size);
}

/* Runs a job to its end, and again once `rest` has been appended to its file. */
static const reading *read_in_two_runs(const sleet_component *spout, const char *name,
                                       const char *rest) {
    reading *r = reading_new(spout, scratch_path(scratch_printf("%s.state", name)));
    CHECK_OK(reading_finish(r));
    reading_close(r);
    append_text(name, rest);
    CHECK_OK(reading_finish(r));
    return r;
}

static void test_a_last_line_that_has_gone_on_is_read_again_whole(void) {
    const char *const half = "device,ts,value\na,10,1\na,20,2";
    const reading *r = read_in_two_runs(SPOUT(.path = scratch_file("a", half), READINGS), "a",
                                        "1.5\na,30,3\nbad\n");
    CHECK_TEXT(r->rows.data, "\"a\" 10 1\n\"a\" 20 2\n\"a\" 20 21.5\n\"a\" 30 3\n");
    CHECK_INT(r->reject_count, 1);
    CHECK_CONTAINS(r->rejects.data, "5: 1 cell");

    r = read_in_two_runs(
        SPOUT(.path = scratch_file("b", half), READINGS, .lateness = SLEET_SECONDS(1)), "b", "1.5");
    CHECK_TEXT(r->rows.data, "\"a\" 10 1\n\"a\" 20 2\n\"a\" 20 21.5\n");
    r = read_in_two_runs(SPOUT(.path = scratch_file("c", half), READINGS), "c", "\r\na,30,3");
    CHECK_TEXT(r->rows.data, "\"a\" 10 1\n\"a\" 20 2\n\"a\" 30 3\n");
}

static void test_a_replaced_or_truncated_file_is_refused_until_it_is_put_back(void) {
    const char *path = write_counting("a.csv", "a");
    reading *r = crash_early(SPOUT(.path = path, READINGS));
    write_counting("a.csv", "b");
    CHECK_CONTAINS(reading_failure(r), scratch_printf("%s was replaced", path));
    write_counting("a.csv", "a");
    CHECK(truncate(path, 100) == 0);
    CHECK_CONTAINS(reading_failure(r), scratch_printf("%s was truncated", path));
    unlink(path);
    write_counting("a.csv", "a");
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, LINES);
}

static void test_a_file_that_is_truncated_while_it_is_read_fails_the_job(void) {
    const char *path = write_counting("a.csv", "a");
    reading *r = reading_new(SPOUT(.path = path, READINGS), NULL);
    reading_await(r, 1);
    CHECK(truncate(path, 0) == 0);
    CHECK_CONTAINS(reading_failure(r), "a.csv was truncated");
}

static void test_only_a_file_that_was_read_to_its_end_may_vanish(void) {
    const char *done = scratch_file("a.csv", "device,ts,value\na,-5,1\n");
    const char *begun = write_counting("b.csv", "b");
    write_counting("c.csv", "c");
    reading *r =
        crash_early(SPOUT(.path = scratch_path("*.csv"), READINGS, .lateness = SLEET_NO_TIME));
    unlink(done);
    unlink(begun);
    CHECK_CONTAINS(reading_failure(r), "b.csv is gone");
    write_counting("b.csv", "b");
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, 2 * LINES + 1);
}

static void test_the_number_of_tasks_may_change(void) {
    for (char name[] = "a.csv"; name[0] < 'e'; name[0]++) write_counting(name, name);
    reading *r = crash_early(SPOUT(.path = scratch_path("*.csv"), READINGS));
    r->components[0].parallelism = 3;
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, 4 * LINES);
    CHECK(!strstr(r->rows.data, "late"));
}

static void test_a_changed_setting_holds_from_the_position_on(void) {
    const char *path = write_counting("a.csv", "a");
    reading *r = crash_early(SPOUT(.path = path, READINGS));
    r->components[0].config = SPOUT(.path = path, READINGS, .time_unit = SLEET_UNIT_MS)->config;
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, LINES);
    CHECK_CONTAINS(r->rows.data, "\"a\" 99 1\n");
    CHECK_CONTAINS(r->rows.data, "\"a\" 49.999 1");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_resumed_glob_gives_the_same_tuples_in_the_same_order),
        TEST(test_a_date_column_is_found_again),
        TEST(test_a_file_in_another_encoding_resumes),
        TEST(test_a_file_that_has_only_grown_goes_on),
        TEST(test_a_last_line_that_has_gone_on_is_read_again_whole),
        TEST(test_a_replaced_or_truncated_file_is_refused_until_it_is_put_back),
        TEST(test_a_file_that_is_truncated_while_it_is_read_fails_the_job),
        TEST(test_only_a_file_that_was_read_to_its_end_may_vanish),
        TEST(test_the_number_of_tasks_may_change),
        TEST(test_a_changed_setting_holds_from_the_position_on),
    };
    return RUN_SUITE("file_resume", cases, argc, argv);
}
