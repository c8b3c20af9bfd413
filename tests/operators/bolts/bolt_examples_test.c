/* The short examples stay short, and the running total is right on old state and on any file. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int lines_of(const char *path) {
    int lines = 0;
    for (const char *c = read_file(path, NULL); *c; c++) lines += *c == '\n';
    return lines;
}

/* CI checks that they are laid out by clang-format. */
static void the_examples_keep_to_their_lines(void) {
    CHECK(lines_of(SOURCE_DIR "/examples/running_total.c") <= 40);
    CHECK(lines_of(SOURCE_DIR "/examples/plant.c") <= 100);
}

enum { METERS = 100, FIRST_SECOND = 1700000000 };

/* Each reading is moved up to `disorder` places back. */
static void write_meters(int seconds, size_t disorder) {
    const size_t count = (size_t)seconds * METERS;
    size_t *order = scratch_alloc(count * sizeof *order);
    for (size_t i = 0; i < count; i++) {
        const size_t other = i - random_below((i < disorder ? i : disorder) + 1);
        order[i] = order[other];
        order[other] = i;
    }
    FILE *file = fopen(scratch_path("meters.csv"), "w");
    CHECK(file);
    fputs("device,ts,litres\n", file);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "m%zu,%zu,0.5\n", order[i] % METERS, FIRST_SECOND + order[i] / METERS);
    CHECK_INT(fclose(file), 0);
}

/* Runs the job, and checks that each meter's rows ascend in time and in their totals. */
static void check_totals(int seconds) {
    const process *job = process_run(&(process_config){
        .argv = ARGS(BIN_DIR "/running-total", "--state=state", "--workers=3"),
        .folder = scratch_path(""),
    });
    CHECK_EXIT(job, 0);
    int seen[METERS] = {0};
    const char *last_time[METERS] = {0};
    char *rest = read_file(scratch_path("totals.csv"), NULL);
    CHECK_TEXT(strsep(&rest, "\n"), "device,ts,litres,total");
    for (char *line; *(line = strsep(&rest, "\n"));) {
        const long meter = strtol(strsep(&line, ",") + 1, NULL, 10);
        const char *time = strsep(&line, ",");
        if (strtod(strchr(line, ',') + 1, NULL) != 0.5 * ++seen[meter] ||
            (last_time[meter] && strcmp(last_time[meter], time) >= 0))
            fail_test(__FILE__, __LINE__, "m%ld at %s: %s", meter, time, line);
        last_time[meter] = time;
    }
    for (int meter = 0; meter < METERS; meter++) CHECK_INT(seen[meter], seconds);
}

static void the_running_total_resumes_its_hand_written_forerunner(void) {
    CHECK_EXIT(RUN("cp", "-r", SOURCE_DIR "/tests/fixtures/running-total-1/.", scratch_path("")),
               0);
    write_meters(3000, 0);
    check_totals(3000);
}

static void a_file_in_any_order_gives_the_totals_of_the_sorted_file(void) {
    static const size_t disorders[] = {700, SIZE_MAX};
    random_seed(1);
    for (size_t i = 0; i < 2; i++) {
        remove_tree(scratch_path("state"));
        write_meters(200, disorders[i]);
        check_totals(200);
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_examples_keep_to_their_lines),
        TEST(the_running_total_resumes_its_hand_written_forerunner),
        TEST(a_file_in_any_order_gives_the_totals_of_the_sorted_file),
    };
    return RUN_SUITE("bolt_examples", cases, argc, argv);
}
