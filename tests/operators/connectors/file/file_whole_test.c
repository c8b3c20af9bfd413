/* Whole files with no stated lateness: any order gives the rows of the sorted file. */
#include "operators/formats/reading.h"
#include "support/process.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ROWS = 6000, DEVICES = 4, BAD_EVERY = 500, LITTLE_MEMORY = 16 << 10 };

typedef enum order { AS_LOGGED, BY_DEVICE, NEWEST_FIRST, SHUFFLED, ORDER_COUNT } order;

/* A row's value is its place in the input, so the output shows what became of ties. */
typedef struct row {
    long time, place;
} row;

typedef struct input {
    row *rows;
    size_t count;
    const char *rejects;
} input;

static long time_at(order kind, long place, long count) {
    switch (kind) {
    case AS_LOGGED: return place / 3 + (long)random_below(20);
    case BY_DEVICE: return place % (count / DEVICES);
    case NEWEST_FIRST: return (count - place) / 3;
    default: return (long)random_below((uint64_t)count / 3);
    }
}

/* Cuts the input into 0.csv, 1.csv and so on, with a bad line now and then. */
static input write_input(order kind, long count, long file_count) {
    input in = {scratch_alloc((size_t)count * sizeof(row)), 0, ""};
    for (long i = 0; i < file_count; i++) {
        FILE *file = fopen(scratch_path(scratch_printf("%ld.csv", i)), "w");
        CHECK(file);
        fputs("device,ts,value\n", file);
        for (long line = 2; (long)in.count < count * (i + 1) / file_count; line++) {
            const row next = {time_at(kind, (long)in.count, count), (long)in.count};
            if (line % BAD_EVERY == 0) {
                fprintf(file, ",%ld,0\n", next.time);
                in.rejects = scratch_printf("%s%ld: \"device\" has no value: ,%ld,0\n", in.rejects,
                                            line, next.time);
            } else {
                fprintf(file, "d,%ld,%ld\n", next.time, next.place);
                in.rows[in.count++] = next;
            }
        }
        CHECK(fclose(file) == 0);
    }
    return in;
}

static int compare_rows(const void *a, const void *b) {
    const row *x = a, *y = b;
    return x->time != y->time ? (x->time > y->time) - (x->time < y->time)
                              : (x->place > y->place) - (x->place < y->place);
}

/* The rows that came, each with its place in the output, and then sorted by time as a bolt would.
 * Returns the furthest that one came from where it belongs. */
static long check_rows(const reading *r, input in) {
    CHECK(!strstr(r->rows.data, "late"));
    CHECK_INT(r->row_count, in.count);
    row *came = scratch_alloc(in.count * sizeof *came);
    long *values = scratch_alloc(in.count * sizeof *values);
    char *at = r->rows.data;
    for (size_t i = 0; i < in.count; i++, at++) {
        came[i] = (row){strtol(at + strlen("\"d\" "), &at, 10), (long)i};
        values[i] = strtol(at, &at, 10);
    }
    qsort(came, in.count, sizeof *came, compare_rows);
    qsort(in.rows, in.count, sizeof *in.rows, compare_rows);
    long furthest = 0;
    size_t right = 0;
    for (size_t i = 0; i < in.count; i++) {
        right += came[i].time == in.rows[i].time && values[came[i].place] == in.rows[i].place;
        if (labs(came[i].place - (long)i) > furthest) furthest = labs(came[i].place - (long)i);
    }
    CHECK_INT(right, in.count);
    return furthest;
}

#define ALL_FILES .path = scratch_path("?.csv"), READINGS

static void test_any_order_gives_the_sorted_rows_and_each_bad_line_once(void) {
    random_seed(1);
    for (long files = 1; files <= 5; files += 4)
        for (order kind = 0; kind < ORDER_COUNT; kind++) {
            const input in = write_input(kind, ROWS, files);
            const reading *roomy = READ(ALL_FILES);
            check_rows(roomy, in);
            CHECK_TEXT(roomy->rejects.data, in.rejects);

            const reading *tight = READ(ALL_FILES, .sort_bytes_max = LITTLE_MEMORY);
            const long furthest = check_rows(tight, in);
            CHECK(kind == AS_LOGGED ? furthest > 0 && furthest < 100 : furthest == 0);
            CHECK_TEXT(tight->rejects.data, in.rejects);
            CHECK(tight->watermark > SLEET_SECONDS(ROWS / 5));

            const reading *back =
                READ(ALL_FILES, .sort_bytes_max = LITTLE_MEMORY, .descending = true);
            check_rows(back, in);
            CHECK(sleet_time_mirror(back->watermark, true) < SLEET_SECONDS(ROWS / 20));
        }
}

static void test_disorder_throughout_is_sorted_even_if_it_would_fit(void) {
    random_seed(2);
    for (order kind = BY_DEVICE; kind < ORDER_COUNT; kind++) {
        const input in = write_input(kind, 5L * ROWS, 1);
        CHECK_INT(check_rows(READ(ALL_FILES), in), 0);
    }
}

static void test_every_kind_of_value_comes_through_a_sort(void) {
    const char *const path = scratch_path("a.jsonl"), *const values[] = {
                                                          "null",
                                                          "true",
                                                          "-7",
                                                          "18446744073709551615",
                                                          "2.5",
                                                          "\"word\"",
                                                          scratch_printf("\"w%070000d\"", 0)};
    enum { KINDS = sizeof values / sizeof *values, LINES = 1500 };
    sleet_buffer sorted = {0};
    for (int line = 0; line < LINES; line++) {
        const int time = line - LINES / 2, back = LINES / 2 - 1 - line;
        append_text("a.jsonl",
                    scratch_printf("{\"device\":\"d\",\"ts\":%d,\"value\":%s}\n", back,
                                   values[back % 500 ? abs(back) % (KINDS - 1) : KINDS - 1]));
        CHECK_OK(sleet_buffer_printf(&sorted, "\"d\" %d %s\n", time,
                                     values[time % 500 ? abs(time) % (KINDS - 1) : KINDS - 1]));
    }
    const reading *r =
        READ(.path = path, READINGS, .format = &sleet_json_format, .sort_bytes_max = LITTLE_MEMORY);
    const bool same = strcmp(r->rows.data, sorted.data) == 0;
    sleet_buffer_release(&sorted);
    CHECK(same);
}

/* Restarts */

#define SORTED_SPOUT SPOUT(ALL_FILES, .sort_bytes_max = LITTLE_MEMORY)

static void test_restarts_in_any_phase_and_on_any_number_of_tasks_change_nothing(void) {
    random_seed(3);
    for (order kind = 0; kind < ORDER_COUNT; kind++) {
        const input in = write_input(kind, 3L * ROWS, 3);
        const reading *undisturbed = reading_run(SORTED_SPOUT);
        for (int tasks = 1; tasks <= 3; tasks += 2) {
            remove_tree(scratch_path("state"));
            reading *r = reading_new(SORTED_SPOUT, scratch_path("state"));
            size_t crashes = 0;
            for (size_t done = 0; done < in.count * 3 / 4; done = r->row_count + r->reject_count) {
                reading_await(r, done + (crashes++ ? 1 + random_below(in.count / 10) : 0));
                reading_crash(r);
                r->components[0].parallelism = 1 + (int)random_below((uint64_t)tasks);
                CHECK_OK(reading_open(r));
            }
            CHECK(crashes >= 3);
            CHECK_OK(reading_finish(r));
            CHECK_INT(r->reject_count, undisturbed->reject_count);
            CHECK_INT(r->row_count, in.count);
            CHECK_INT(r->rows.size, undisturbed->rows.size);
            if (tasks == 1) CHECK(strcmp(r->rows.data, undisturbed->rows.data) == 0);
            if (tasks == 1) CHECK_TEXT(r->rejects.data, in.rejects);
        }
    }
}

static reading *crash_after(const sleet_component *spout, size_t records) {
    reading *r = reading_new(spout, scratch_path("state"));
    reading_await(r, records);
    reading_crash(r);
    return r;
}

static void test_a_checkpoint_is_taken_while_rows_are_gathered(void) {
    random_seed(4);
    const input in = write_input(SHUFFLED, 50L * ROWS, 1);
    const sleet_component *spout = SPOUT(ALL_FILES, .sort_bytes_max = 1 << 20);
    reading *r = crash_after(spout, 1);
    CHECK_OK(reading_open(r));
    CHECK_INT(r->row_count, 0);
    CHECK_OK(reading_finish(r));
    CHECK_INT(check_rows(r, in), 0);
    CHECK(strcmp(r->rejects.data, in.rejects) == 0);
}

static void test_what_is_appended_during_a_sort_follows_it(void) {
    random_seed(5);
    const input in = write_input(SHUFFLED, ROWS, 1);
    const char *before = reading_run(SORTED_SPOUT)->rows.data;
    const sleet_component *spout = SORTED_SPOUT;
    reading *r = crash_after(spout, ROWS / 3);
    append_text("0.csv", "new,9000,1\nold,0,2\n");
    scratch_file("1.csv", "device,ts,value\nother,8000,3\n");
    CHECK_OK(reading_open(r));
    CHECK(r->row_count < in.count);
    CHECK_OK(reading_finish(r));
    CHECK_CONTAINS(r->rows.data,
                   scratch_printf("%s\"other\" 8000 3\n\"new\" 9000 1\n\"old\" 0 2 late", before));
    CHECK_INT(r->row_count, in.count + 3);
    CHECK_TEXT(r->rejects.data, in.rejects);
}

static void test_a_sort_does_not_resume_under_a_stated_lateness(void) {
    random_seed(6);
    write_input(SHUFFLED, ROWS, 1);
    const sleet_component *spout = SORTED_SPOUT;
    reading *r = crash_after(spout, ROWS / 3);
    const sleet_component *stated = SPOUT(ALL_FILES, .lateness = SLEET_SECONDS(1));
    r->components[0].config = stated->config;
    CHECK_CONTAINS(reading_failure(r), "0.csv was being sorted");
}

static void test_a_file_that_changed_during_a_sort_is_refused(void) {
    random_seed(7);
    write_input(SHUFFLED, ROWS, 1);
    const sleet_component *spout = SORTED_SPOUT;
    reading *r = crash_after(spout, ROWS / 3);
    CHECK(truncate(scratch_path("0.csv"), 5000) == 0);
    CHECK_CONTAINS(reading_failure(r), "0.csv was truncated or replaced");
}

/* The disk */

static void restore_disk(void *limit) {
    setrlimit(RLIMIT_FSIZE, limit);
    signal(SIGXFSZ, SIG_DFL);
}

static void restore_folder(void *folder) {
    folder ? setenv("TMPDIR", folder, 1) : unsetenv("TMPDIR");
}

static void test_a_disk_too_small_is_named_and_keeps_no_run(void) {
    random_seed(8);
    const input in = write_input(SHUFFLED, ROWS, 1);
    const char *runs = scratch_path("runs"), *usual_folder = getenv("TMPDIR");
    test_defer(restore_folder, usual_folder ? (void *)scratch_printf("%s", usual_folder) : NULL);
    CHECK(setenv("TMPDIR", runs, 1) == 0);
    CHECK_CONTAINS(reading_failure(reading_new(SORTED_SPOUT, NULL)),
                   scratch_printf("cannot make a temporary file in %s", runs));
    check_rows(READ(ALL_FILES), in);

    static struct rlimit usual;
    CHECK(mkdir(runs, 0700) == 0 && getrlimit(RLIMIT_FSIZE, &usual) == 0);
    test_defer(restore_disk, &usual);
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100 << 10, usual.rlim_max}) == 0);
    const sleet_component *spout = SORTED_SPOUT;
    const char *without_state = scratch_printf("%s", reading_failure(reading_new(spout, NULL)));
    reading *r = reading_new(spout, scratch_path("state"));
    const char *with_state = reading_failure(r);
    restore_disk(&usual);

    CHECK_CONTAINS(without_state, scratch_printf("cannot write a temporary file in %s", runs));
    CHECK_CONTAINS(without_state, "TMPDIR");
    CHECK_CONTAINS(with_state, scratch_path("state/files-in"));
    CHECK(rmdir(runs) == 0 && rmdir(scratch_path("state/files-in")) == 0);
}

/* Daylight saving. 1698537600 is 02:00 in the first pass, and 1698541200 in the second. */

#define IN_VIENNA READINGS, .time_zone = "Europe/Vienna"

static const char *read_night(const char *lines) {
    const char *text = "device,ts,value\n";
    for (const char *line = lines; *line; line = strchr(line, '\n') + 1)
        text = scratch_printf("%s%.2s2023-10-29 %.*s", text, line,
                              (int)(strchr(line, '\n') - line - 1), line + 2);
    return READ(.path = scratch_file("night.csv", text), IN_VIENNA)->rows.data;
}

static void test_a_devices_second_reading_at_a_repeated_time_is_the_other_pass(void) {
    CHECK_TEXT(read_night("m,02:00,2\nm,02:00,3\n"), "\"m\" 1698537600 2\n\"m\" 1698541200 3\n");
    CHECK_TEXT(read_night("a,02:00,1\nb,02:00,1\na,02:00,1\nb,02:00,4\nb,02:00,4\n"),
               "\"a\" 1698537600 1\n\"b\" 1698537600 1\n"
               "\"a\" 1698541200 1\n\"b\" 1698541200 4\n\"b\" 1698541200 4\n");
    CHECK_TEXT(read_night("m,02:00,1\nm,02:00,2\nm,02:10,3\nm,02:10,4\n"),
               "\"m\" 1698537600 1\n\"m\" 1698541200 2\n\"m\" 1698538200 3\n\"m\" 1698541800 4\n");
    CHECK_TEXT(read_night("m,03:00,4\nm,02:00,3\nm,02:00,2\n"),
               "\"m\" 1698544800 4\n\"m\" 1698541200 3\n\"m\" 1698537600 2\n");
}

static void test_a_backlog_goes_on_from_its_own_devices_last_reading(void) {
    CHECK_CONTAINS(read_night("b,01:00,1\na,03:00,9\nb,02:00,2\nb,02:00,3\nb,03:00,4\n"),
                   "\"b\" 1698537600 2\n\"b\" 1698541200 3\n");
    CHECK_CONTAINS(read_night("b,01:55,1\na,03:59,9\nb,02:15,2\nb,02:35,3\nb,02:56,4\nb,02:16,5\n"),
                   "\"b\" 1698538500 2\n\"b\" 1698539700 3\n\"b\" 1698540960 4\n"
                   "\"b\" 1698542160 5\n");
    /* After a gap, the row before is the nearer. */
    CHECK_CONTAINS(read_night("b,01:50,1\na,02:25,7\na,02:50,8\na,02:15,9\nb,02:20,2\n"),
                   "\"b\" 1698542400 2\n");
}

static void test_resends_offsets_and_unnamed_devices_stay_in_their_pass(void) {
    CHECK_TEXT(read_night("m,02:00:07,2\nm,02:00:07,2\n"),
               "\"m\" 1698537607 2\n\"m\" 1698537607 2\n");
    CHECK_TEXT(read_night("m,02:00,2\nm,02:00,2\nm,02:00,3\n"),
               "\"m\" 1698537600 2\n\"m\" 1698541200 2\n\"m\" 1698541200 3\n");
    CHECK_TEXT(read_night("m,02:00+02:00,2\nm,02:00+02:00,3\n"),
               "\"m\" 1698537600 2\n\"m\" 1698537600 3\n");
    const char *path =
        scratch_file("a.csv", "id,ts,value\n7,2023-10-29 02:00,1\n8,2023-10-29 02:00,2\n");
    CHECK_TEXT(READ(.path = path, .time = "ts", .time_zone = "Europe/Vienna")->rows.data,
               "7 1698537600 1\n8 1698537600 2\n");
}

/* Stored checkpoints */

static void return_to(void *folder) {
    CHECK(fchdir(*(int *)folder) == 0);
    close(*(int *)folder);
}

/* The bolts cut what they hold back to the checkpoint, so they start with the whole of it. */
static void check_fixture_resumes(const char *name, size_t sort_bytes_max) {
    static int usual;
    usual = open(".", O_RDONLY | O_CLOEXEC);
    test_defer(return_to, &usual);
    CHECK_EXIT(RUN("cp", "-r", SOURCE_DIR "/tests/fixtures/file-spout-2/.", scratch_path(".")), 0);
    CHECK(chdir(scratch_path(".")) == 0);
    const sleet_component *spout =
        SPOUT(.path = "night.csv", IN_VIENNA, .sort_bytes_max = sort_bytes_max);
    const reading *undisturbed = reading_run(spout);
    CHECK_CONTAINS(undisturbed->rows.data, "\"d0\" 1698541200 3\n");

    reading *r = reading_new(spout, scratch_path(name));
    CHECK_OK(sleet_buffer_printf(&r->rows, "%s", undisturbed->rows.data));
    CHECK_OK(sleet_buffer_printf(&r->rejects, "%s", undisturbed->rejects.data));
    reading_await(r, 1);
    CHECK(r->row_count < undisturbed->row_count);
    CHECK_OK(reading_finish(r));
    CHECK_TEXT(r->rows.data, undisturbed->rows.data);
    CHECK_TEXT(r->rejects.data, undisturbed->rejects.data);
}

static void test_layout_2_resumes_a_sort(void) {
    check_fixture_resumes("sorting", 4 << 10);
}

static void test_layout_2_resumes_in_a_repeated_hour(void) {
    check_fixture_resumes("in-place", 0);
}

/* Only the last date tells the order of day and month, so the whole file is sniffed. */
static void test_a_checkpoint_during_sniffing_skips_no_line(void) {
    sleet_buffer text = {0};
    CHECK_OK(sleet_buffer_printf(&text, "device,ts,value\n"));
    for (int i = 1; i <= ROWS; i++)
        CHECK_OK(sleet_buffer_printf(&text, "d,%s/02/2024 10:00,%d\n", i < ROWS ? "01" : "13", i));
    const char *path = write_bytes("in.csv", "w", text.data, text.size);
    sleet_buffer_release(&text);

    reading *r = reading_new(SPOUT(.path = path, READINGS), scratch_path("state"));
    CHECK_OK(reading_open(r));
    for (int i = 0; i < 3; i++) {
        const sleet_status status = sleet_job_step(r->job, 0, &test_error);
        CHECK(status == SLEET_OK || status == SLEET_AGAIN || status == SLEET_END);
        if (status == SLEET_END) break;
        CHECK_OK(sleet_job_checkpoint(r->job, &test_error));
    }
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, ROWS);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_any_order_gives_the_sorted_rows_and_each_bad_line_once),
        TEST(test_disorder_throughout_is_sorted_even_if_it_would_fit),
        TEST(test_every_kind_of_value_comes_through_a_sort),
        TEST(test_restarts_in_any_phase_and_on_any_number_of_tasks_change_nothing),
        TEST(test_a_checkpoint_is_taken_while_rows_are_gathered),
        TEST(test_a_checkpoint_during_sniffing_skips_no_line),
        TEST(test_what_is_appended_during_a_sort_follows_it),
        TEST(test_a_sort_does_not_resume_under_a_stated_lateness),
        TEST(test_a_file_that_changed_during_a_sort_is_refused),
        TEST(test_a_disk_too_small_is_named_and_keeps_no_run),
        TEST(test_a_devices_second_reading_at_a_repeated_time_is_the_other_pass),
        TEST(test_a_backlog_goes_on_from_its_own_devices_last_reading),
        TEST(test_resends_offsets_and_unnamed_devices_stay_in_their_pass),
        TEST(test_layout_2_resumes_a_sort),
        TEST(test_layout_2_resumes_in_a_repeated_hour),
    };
    return RUN_SUITE("file_whole", cases, argc, argv);
}
