/* Files that come, move and go: under `follow`, and between the runs of a job that finishes. */
#include "operators/formats/reading.h"
#include "support/process.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER "device,ts,value\n"

/* The jobs' clock, and the time of the files' last writes. */
static sleet_time now;

static reading *job_on(const char *path, bool follow) {
    reading *r = reading_new(SPOUT(.path = scratch_path(path), READINGS, .follow = follow),
                             scratch_path("state"));
    sleet_file_spout_config *config = scratch_alloc(sizeof *config);
    *config = *(const sleet_file_spout_config *)r->components[0].config;
    r->components[0].config = config;
    now = SLEET_SECONDS(1900000000);
    r->options.clock = &now;
    return r;
}

static sleet_file_spout_config *config_of(reading *r) {
    return (sleet_file_spout_config *)r->components[0].config;
}

static void let_pass(reading *r, sleet_duration time) {
    CHECK_OK(reading_open(r));
    for (int tick = 0; tick < 8; tick++) {
        now += time / 8;
        sleet_status status;
        do status = sleet_job_step(r->job, 0, &test_error);
        while (status == SLEET_OK);
        CHECK_STATUS(status, SLEET_AGAIN);
    }
}

static void let_it_look(reading *r) {
    let_pass(r, SLEET_SECONDS(1));
}

static void run_to_end(reading *r) {
    CHECK_OK(reading_finish(r));
    reading_close(r);
}

static void stamp(const char *name) {
    now += SLEET_MILLIS(1);
    const struct timespec time = {now / SLEET_SECONDS(1), now % SLEET_SECONDS(1)};
    CHECK(utimensat(AT_FDCWD, scratch_path(name), (struct timespec[]){time, time}, 0) == 0);
}

static void log_to(const char *name, const char *text) {
    append_text(name, text);
    stamp(name);
}

static bool exists(const char *name) {
    return access(scratch_path(name), F_OK) == 0;
}

static void move(const char *from, const char *to) {
    CHECK(rename(scratch_path(from), scratch_path(to)) == 0);
}

static void compress(const char *name) {
    CHECK_EXIT(RUN("gzip", "-1", scratch_path(name)), 0);
}

/* Whether the last checkpoint speaks of this name. */
static bool is_saved(const char *name) {
    glob_t parts;
    bool found = false;
    CHECK(glob(scratch_path("state/part-*"), 0, NULL, &parts) == 0);
    size_t newest = 0;
    for (size_t i = 0; i < parts.gl_pathc; i++)
        if (strverscmp(parts.gl_pathv[i], parts.gl_pathv[newest]) > 0) newest = i;
    size_t size;
    const char *bytes = read_file(parts.gl_pathv[newest], &size);
    found = memmem(bytes, size, name, strlen(name)) != NULL;
    globfree(&parts);
    return found;
}

static void test_a_followed_glob_takes_up_new_files(void) {
    reading *r = job_on("*.csv", true);
    let_it_look(r);
    log_to("b.csv", HEADER "b,1,1\n");
    let_it_look(r);
    log_to("a.csv", "value;ts;device\n2;2;a\n3;3");
    let_it_look(r);
    log_to("b.csv", "b,4,4\n");
    let_it_look(r);
    reading_crash(r);
    log_to("a.csv", ";a\n");
    let_it_look(r);
    CHECK_TEXT(r->rows.data, "\"b\" 1 1\n\"a\" 2 2\n\"b\" 4 4\n\"a\" 3 3\n");
}

static void test_a_silent_file_holds_no_watermark_back(void) {
    reading *r = job_on("*.csv", true);
    config_of(r)->lateness = SLEET_SECONDS(10);
    log_to("a.csv", HEADER "a,100,1\n");
    log_to("b.csv", HEADER "b,500,1\n");
    let_it_look(r);
    CHECK_INT(r->watermark, SLEET_SECONDS(490));
    log_to("a.csv", "a,480,1\n");
    let_it_look(r);
    CHECK_TEXT(r->rows.data, "\"a\" 100 1\n\"b\" 500 1\n\"a\" 480 1 late 10\n");
}

static void test_a_log_that_rotates_twice_while_the_job_is_down_gives_all_rows(void) {
    reading *r = job_on("log.csv", true);
    log_to("log.csv.1", HEADER "old,0,0\n");
    log_to("log.csv", HEADER "a,1,1\n");
    let_it_look(r);
    reading_crash(r);
    log_to("log.csv", "a,2,2\n");
    move("log.csv.1", "log.csv.3");
    move("log.csv", "log.csv.2");
    compress("log.csv.2");
    log_to("log.csv.1", "a,3,3");
    log_to("log.csv", "a,4,4\n");
    log_to("log.csv.bak", HEADER "other,5,5\n");
    let_it_look(r);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 2\n\"a\" 3 3\n\"a\" 4 4\n");
}

static void test_a_log_that_is_emptied_while_it_waits_for_its_turn_is_read_once(void) {
    enum { LINES = 50000 };
    FILE *file = fopen(scratch_file("log.csv.1", HEADER), "a");
    CHECK(file);
    for (int i = 0; i < LINES; i++) fprintf(file, "a,%d,0\n", i);
    fclose(file);
    reading *r = job_on("log.csv*", true);
    stamp("log.csv.1");
    log_to("log.csv", "b,50001,1\n");
    reading_await(r, 1);
    CHECK(r->row_count < LINES);
    move("log.csv.1", "log.csv.2");
    log_to("log.csv.1", "b,50001,1\n");
    scratch_file("log.csv", "b,50002,2\n");
    stamp("log.csv");
    let_it_look(r);
    CHECK_TEXT(strstr(r->rows.data, "\"b\""), "\"b\" 50001 1\n\"b\" 50002 2\n");
}

static void test_a_rotated_file_that_one_look_missed_is_read_later(void) {
    reading *r = job_on("log.csv", true);
    log_to("log.csv", HEADER "a,1,1\n");
    let_it_look(r);
    move("log.csv", "log.csv.2");
    log_to("hidden", "a,2,2\n");
    log_to("log.csv", "a,3,3\n");
    let_it_look(r);
    move("log.csv.2", "log.csv.3");
    move("hidden", "log.csv.2");
    let_it_look(r);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 3 3\n\"a\" 2 2\n");
}

static void test_a_followed_file_that_is_absent_is_waited_for(void) {
    reading *r = job_on("log.csv", true);
    log_to("log.csv", HEADER "a,1,1\n");
    let_it_look(r);
    reading_crash(r);
    move("log.csv", "away");
    let_pass(r, SLEET_MINUTES(10));
    reading_crash(r);
    let_it_look(r);
    move("away", "log.csv");
    log_to("log.csv", "a,2,2\n");
    let_it_look(r);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 2\n");
}

static void test_a_deleted_file_is_forgotten(void) {
    for (int follow = 0; follow < 2; follow++) {
        remove_tree(scratch_path("state"));
        reading *r = job_on("*.csv", follow);
        log_to("first.csv", HEADER "a,1,1\n");
        scratch_file("second.csv", HEADER "a,2,2\n");
        follow ? let_it_look(r) : run_to_end(r);
        if (follow) reading_crash(r);
        CHECK(is_saved("first.csv"));
        CHECK(unlink(scratch_path("first.csv")) == 0);
        follow ? let_pass(r, SLEET_MINUTES(2)) : run_to_end(r);
        if (follow) reading_crash(r);
        CHECK(!is_saved("first.csv") && is_saved("second.csv"));
        CHECK_INT(r->row_count, 2);
    }
}

static void test_a_finished_job_reads_what_is_new(void) {
    reading *r = job_on("*.csv*", false);
    log_to("b.csv", HEADER "b,10,1\n");
    run_to_end(r);
    log_to("a.csv", HEADER "a,1,1\n");
    log_to("b.csv", "b,5,1\n");
    run_to_end(r);
    CHECK_EXIT(RUN("gzip", "-k", scratch_path("a.csv")), 0);
    move("b.csv", "done.csv");
    run_to_end(r);
    CHECK(unlink(scratch_path("a.csv")) == 0);
    run_to_end(r);
    CHECK(unlink(scratch_path("a.csv.gz")) == 0 && unlink(scratch_path("done.csv")) == 0);
    run_to_end(r);
    CHECK_TEXT(r->rows.data, "\"b\" 10 1\n\"a\" 1 1\n\"b\" 5 1\n");

    config_of(r)->path = scratch_path("mistyped*");
    remove_tree(scratch_path("state"));
    CHECK_CONTAINS(reading_failure(r), "no file matches");
}

static void test_an_archive_with_more_than_its_namesake_is_no_copy(void) {
    reading *r = job_on("a.csv*", false);
    const char *rows = HEADER;
    for (int i = 0; i < 200; i++) rows = scratch_printf("%sa,%d,%0100d\n", rows, i, 0);
    scratch_file("a.csv", rows);
    run_to_end(r);
    scratch_file("a.csv.1", rows);
    scratch_file("a.csv.2", scratch_printf("%smore,1,1\n", rows));
    compress("a.csv.1");
    compress("a.csv.2");
    run_to_end(r);
    CHECK_INT(r->row_count, 200 + 201);
}

static void test_a_file_that_was_edited_after_it_was_read_is_refused(void) {
    reading *r = job_on("a.csv", false);
    log_to("a.csv", HEADER "a,1,1\n");
    run_to_end(r);
    scratch_file("a.csv", HEADER "a,1,2\n");
    CHECK_CONTAINS(reading_failure(r), "a.csv was replaced");
}

static void test_an_idle_spout_leaves_its_checkpoint_alone(void) {
    reading *r = job_on("*.csv", true);
    log_to("a.csv", HEADER "a,1,1\na,2");
    log_to("b.csv", "");
    r->options.checkpoint_every = SLEET_SECONDS(1);
    let_pass(r, SLEET_MINUTES(1));
    size_t size, later_size;
    const char *manifest = read_file(scratch_path("state/checkpoint"), &size);
    let_pass(r, SLEET_MINUTES(10));
    const char *later = read_file(scratch_path("state/checkpoint"), &later_size);
    CHECK(size == later_size && memcmp(manifest, later, size) == 0);
    log_to("a.csv", ",2\n");
    let_pass(r, SLEET_MINUTES(1));
    later = read_file(scratch_path("state/checkpoint"), &later_size);
    CHECK(size != later_size || memcmp(manifest, later, size) != 0);
}

static void test_positions_outlast_a_change_of_columns(void) {
    reading *r = job_on("log.csv", true);
    log_to("log.csv", "extra,device,ts,value\n7,a,1,1\n");
    let_it_look(r);
    move("log.csv", "log.csv.1");
    log_to("log.csv", "8,a,2,2\n");
    let_it_look(r);
    reading_crash(r);
    CHECK(unlink(scratch_path("log.csv.1")) == 0);
    config_of(r)->fields = SLEET_FIELDS("device", "ts", "extra", "value");
    config_of(r)->lateness = SLEET_SECONDS(1);
    log_to("log.csv", "9,a,3,3\n");
    let_it_look(r);
    CHECK_CONTAINS(r->rows.data, "\"a\" 3 9 3\n");
    CHECK(!strstr(r->rows.data, "\"a\" 2 8"));
}

static void return_to_source(void *unused) {
    (void)unused;
    CHECK(chdir(SOURCE_DIR) == 0);
}

static void test_the_layout_3_fixture_resumes(void) {
    CHECK_EXIT(
        RUN("cp", "-rT", SOURCE_DIR "/tests/operators/connectors/file/layout-3", scratch_path("")),
        0);
    CHECK(chdir(scratch_path("")) == 0);
    test_defer(return_to_source, NULL);
    reading *r = job_on("log.csv", true);
    config_of(r)->path = "log.csv";
    log_to("log.csv", ";3\n");
    let_it_look(r);
    CHECK_TEXT(r->rows.data, "\"a\" 3 3.5\n");
    CHECK_INT(r->reject_count, 0);
}

/* A model of logrotate, with `delaycompress` */

typedef struct rotation {
    reading *job;
    bool follow, copies, has_headers;
    int logged, count; /* lines, and rotated files */
} rotation;

static void log_lines(rotation *log) {
    sleet_buffer text = {0};
    struct stat info;
    const bool is_new = stat(scratch_path("log.csv"), &info) != 0 || info.st_size == 0;
    CHECK_OK(sleet_buffer_printf(&text, "%s",
                                 is_new && (log->has_headers || !log->logged) ? HEADER : ""));
    for (size_t left = random_below(4) ? 1 + random_below(3) : 2000; left > 0;
         left--, log->logged++)
        CHECK_OK(sleet_buffer_printf(&text, "a,%d,%d\n", log->logged, log->logged));
    log_to("log.csv", text.data);
    sleet_buffer_release(&text);
}

/* A job that follows may look at any moment. */
static void maybe_look(const rotation *log) {
    if (log->follow && log->job->job && random_below(2)) let_it_look(log->job);
}

static void write_slowly(const rotation *log, const char *from, const char *to) {
    size_t size;
    const char *bytes = read_file(from, &size);
    const size_t first = random_below(size + 1);
    write_bytes(to, "w", bytes, first);
    stamp(to);
    maybe_look(log);
    write_bytes(to, "a", bytes + first, size - first);
    stamp(to);
    maybe_look(log);
}

static void rotate(rotation *log) {
    if (!exists("log.csv")) return;
    for (int i = log->count++; i > 1; i--)
        move(scratch_printf("log.csv.%d.gz", i), scratch_printf("log.csv.%d.gz", i + 1));
    maybe_look(log);
    if (exists("log.csv.1")) {
        struct stat info;
        CHECK(stat(scratch_path("log.csv.1"), &info) == 0);
        write_slowly(log, RUN("gzip", "-1c", scratch_path("log.csv.1"))->out_path, "log.csv.2.gz");
        CHECK(utimensat(AT_FDCWD, scratch_path("log.csv.2.gz"),
                        (struct timespec[]){info.st_mtim, info.st_mtim}, 0) == 0);
        CHECK(unlink(scratch_path("log.csv.1")) == 0);
        maybe_look(log);
    }
    if (log->copies)
        write_slowly(log, scratch_path("log.csv"), "log.csv.1");
    else
        move("log.csv", "log.csv.1");
    maybe_look(log);
    if (!log->copies && random_below(2)) return;
    scratch_file("log.csv", "");
    stamp("log.csv");
}

static void check_each_line_once(uint64_t seed) {
    random_seed(seed);
    remove_tree(scratch_path(""));
    CHECK(mkdir(scratch_path(""), 0700) == 0);
    rotation log = {.follow = seed % 4 != 0, .copies = random_below(2)};
    log.has_headers = !log.follow || random_below(2);
    reading *r = log.job = job_on(random_below(2) ? "log.csv" : "log.csv*", log.follow);
    log_lines(&log);
    for (int step = 0; step < 30; step++) {
        const size_t action = step ? random_below(8) : 0;
        if (action <= 1) log.follow ? let_it_look(r) : run_to_end(r);
        if (action == 2 && r->job) reading_crash(r);
        if (action == 3 || action == 4) rotate(&log);
        if (action > 4) log_lines(&log);
    }
    log.follow ? let_it_look(r) : run_to_end(r);
    if (r->job) reading_crash(r);

    CHECK_TEXT(r->rejects.data, "");
    CHECK_INT(r->row_count, log.logged);
    const char *row = r->rows.data;
    for (int i = 0; i < log.logged; i++, row = strchr(row, '\n') + 1)
        CHECK_INT(strtol(row + strlen("\"a\" "), NULL, 10), i);
}

static void test_each_line_of_a_rotating_log_is_read_once_and_in_order(void) {
    const char *seeds = getenv("SLEET_SEEDS");
    for (uint64_t seed = 0; seed < (seeds ? strtoull(seeds, NULL, 10) : 24); seed++)
        check_each_line_once(seed);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_followed_glob_takes_up_new_files),
        TEST(test_a_silent_file_holds_no_watermark_back),
        TEST(test_a_log_that_rotates_twice_while_the_job_is_down_gives_all_rows),
        TEST(test_a_log_that_is_emptied_while_it_waits_for_its_turn_is_read_once),
        TEST(test_a_rotated_file_that_one_look_missed_is_read_later),
        TEST(test_a_followed_file_that_is_absent_is_waited_for),
        TEST(test_a_deleted_file_is_forgotten),
        TEST(test_a_finished_job_reads_what_is_new),
        TEST(test_an_archive_with_more_than_its_namesake_is_no_copy),
        TEST(test_a_file_that_was_edited_after_it_was_read_is_refused),
        TEST(test_an_idle_spout_leaves_its_checkpoint_alone),
        TEST(test_positions_outlast_a_change_of_columns),
        TEST(test_the_layout_3_fixture_resumes),
        TEST(test_each_line_of_a_rotating_log_is_read_once_and_in_order),
    };
    return RUN_SUITE("file_rotation", cases, argc, argv);
}
