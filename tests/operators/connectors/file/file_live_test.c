/* Pipes, standard input, and files that grow and rotate. */
#include "operators/formats/reading.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLLOWED SPOUT(.path = scratch_path("a.csv"), READINGS, .follow = true)

/* Steps for longer than the spout takes to look at its input again. */
static void let_it_look(reading *r) {
    CHECK_OK(reading_open(r));
    for (int waits = 0; waits < 6;) {
        const sleet_status status = sleet_job_step(r->job, SLEET_MILLIS(40), &test_error);
        if (status != SLEET_OK) CHECK_STATUS(status, SLEET_AGAIN);
        waits += status == SLEET_AGAIN;
    }
}

static void rotate(const char *to) {
    CHECK(rename(scratch_path("a.csv"), scratch_path(to)) == 0);
}

static void test_a_followed_file_gives_only_whole_lines(void) {
    append_text("a.csv", "");
    reading *r = reading_new(FOLLOWED, NULL);
    let_it_look(r);
    append_text("a.csv", "device,ts,value\na,1,1\na,2,12");
    reading_await(r, 1);
    let_it_look(r);
    append_text("a.csv", ".5\n");
    reading_await(r, 2);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 12.5\n");
}

static void test_a_renamed_file_is_read_until_its_writer_moves_on(void) {
    append_text("a.csv", "device,ts,value\na,1,1\n");
    reading *r = reading_new(FOLLOWED, NULL);
    reading_await(r, 1);
    rotate("a.csv.1");
    append_text("a.csv", "");
    let_it_look(r);
    append_text("a.csv.1", "a,2,1\n");
    append_text("a.csv", "a,3,1\n");
    reading_await(r, 3);
    rotate("a.csv.2");
    append_text("a.csv", "ts;device;value\n4;a;1,5\nbad\n");
    reading_await(r, 5);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 1\n\"a\" 3 1\n\"a\" 4 1.5\n");
    CHECK_CONTAINS(r->rejects.data, "3: 1 cell");
}

static void test_a_file_that_is_copied_and_truncated_loses_no_line(void) {
    append_text("a.csv", "device,ts,value\na,1,1\n");
    reading *r = reading_new(FOLLOWED, NULL);
    reading_await(r, 1);
    append_text("a.csv.1", "device,ts,value\na,1,1\na,2,1\n");
    scratch_file("a.csv", "a,3,1\na,4,1\na,5,1\na,6,1\na,7,1");
    reading_await(r, 6);
    scratch_file("a.csv", "a,8,1\n");
    reading_await(r, 8);
    CHECK_INT(r->row_count, 7);
    CHECK_TEXT(r->rejects.data, "5: the input was cut off in the middle of this line: a,7,1\n");
}

static void test_a_file_that_rotated_between_runs_is_finished_first(void) {
    append_text("a.csv", "device,ts,value\n");
    reading *r = reading_new(FOLLOWED, scratch_path("state"));
    let_it_look(r);
    reading_crash(r);
    append_text("a.csv", "a,1,1\n");
    rotate("a.csv-monday");
    append_text("a.csv", "device,ts,value\na,2,1\n");
    reading_await(r, 2);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 1\n");

    reading_crash(r);
    scratch_file("a.csv", "device,ts,value\nb,3,1\n");
    reading_await(r, 3);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 1\n\"b\" 3 1\n");
}

static void send(int fd, const char *text) {
    CHECK_INT(write(fd, text, strlen(text)), strlen(text));
}

static void test_a_named_pipe_waits_for_its_writer_without_blocking(void) {
    const char *path = scratch_path("pipe");
    CHECK(mkfifo(path, 0600) == 0);
    reading *r = reading_new(SPOUT(.path = path, READINGS), NULL);
    let_it_look(r);
    const int fd = open(path, O_WRONLY);
    send(fd, "device,ts,value\na,1,\"1\n");
    for (int i = 0; i < 40; i++) send(fd, "a,2,1\n");
    reading_await(r, 41);
    send(fd, "a,3,1");
    close(fd);
    CHECK_OK(reading_finish(r));
    CHECK_INT(r->row_count, 41);
    CHECK_CONTAINS(r->rejects.data, "2: a quote is not closed");
}

/* Makes standard input a new pipe, and returns its other end. */
static int pipe_to_standard_input(void) {
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
    close(ends[0]);
    return ends[1];
}

static void test_standard_input_is_replayed_from_the_journal(void) {
    const int fd = pipe_to_standard_input();
    reading *r = reading_new(SPOUT(.path = "-", READINGS), scratch_path("state"));
    send(fd, "ts;device;value\n1;a;1\n2;a;1");
    reading_await(r, 1);
    CHECK_OK(sleet_job_checkpoint(r->job, &test_error));
    send(fd, "2,5\n3;a;1\n");
    reading_await(r, 3);
    reading_close(r);

    send(fd, "4;a;1\nbad\n");
    close(fd);
    CHECK_OK(reading_finish(r));
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 2 12.5\n\"a\" 3 1\n\"a\" 4 1\n");
    CHECK_CONTAINS(r->rejects.data, "6: 1 cell");
    CHECK_TEXT(r->source, "standard input");
}

static void test_a_stop_reads_what_the_pipe_gave_but_no_half_line(void) {
    const int fd = pipe_to_standard_input();
    reading *r = reading_new(SPOUT(.path = "-", READINGS), NULL);
    send(fd, "device,ts,value\na,1,1\na,2,12");
    reading_await(r, 1);
    CHECK_OK(sleet_job_stop(r->job, &test_error));
    close(fd);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n");
    CHECK_CONTAINS(r->rejects.data, "3: the input was cut off");
}

static void test_a_pipe_without_the_column_fails_the_job(void) {
    const int fd = pipe_to_standard_input();
    send(fd, "id,ts,value\na,1,1\n");
    close(fd);
    CHECK_CONTAINS(REFUSAL(.path = "-", READINGS),
                   "standard input: no column \"device\"; the columns are \"id\"");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_followed_file_gives_only_whole_lines),
        TEST(test_a_renamed_file_is_read_until_its_writer_moves_on),
        TEST(test_a_file_that_is_copied_and_truncated_loses_no_line),
        TEST(test_a_file_that_rotated_between_runs_is_finished_first),
        TEST(test_a_named_pipe_waits_for_its_writer_without_blocking),
        TEST(test_standard_input_is_replayed_from_the_journal),
        TEST(test_a_stop_reads_what_the_pipe_gave_but_no_half_line),
        TEST(test_a_pipe_without_the_column_fails_the_job),
    };
    return RUN_SUITE("file_live", cases, argc, argv);
}
