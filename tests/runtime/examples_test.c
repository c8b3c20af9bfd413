/* The examples with spouts and bolts of their own do what their comments say. */
#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void word_count_counts(void) {
    const process *job = RUN(BIN_DIR "/word-count", "--workers", "2");
    CHECK_EXIT(job, 0);
    const char *sorted = process_out(RUN("env", "LC_ALL=C", "sort", job->out_path));
    CHECK_TEXT(sorted, "rain,200000\nsleet,200000\nsnow,200000\nthe,300000\nto,300000\nturns,"
                       "300000\nword,count\n");
}

static void replay_ships_every_order(void) {
    const process *job = RUN(BIN_DIR "/replay", "--workers", "2");
    CHECK_EXIT(job, 0);
    for (int order = 1; order <= 1000; order++)
        CHECK_CONTAINS(process_out(job), scratch_printf("\n%d\n", order));
    CHECK_CONTAINS(process_err(job), "acked 1000, replayed 16");
}

enum { METERS = 100, READINGS = 3000 };

static void write_meters(void) {
    FILE *file = fopen(scratch_path("meters.csv"), "w");
    CHECK(file);
    fputs("device,ts,litres\n", file);
    for (int reading = 0; reading < READINGS; reading++)
        for (int meter = 0; meter < METERS; meter++)
            fprintf(file, "m%d,%d,0.5\n", meter, 1700000000 + reading);
    CHECK_INT(fclose(file), 0);
}

static process *start_running_total(const char *workers) {
    return process_start(&(process_config){
        .argv = ARGS(BIN_DIR "/running-total", "--state=state", "--checkpoint-every=1ms",
                     "--log-level=debug", workers),
        .folder = scratch_path(""),
    });
}

static void running_total_survives_a_kill_and_a_change_of_workers(void) {
    write_meters();
    process *job = start_running_total("--workers=2");
    const char *first;
    WAIT_UNTIL((first = strstr(process_err(job), " is complete")) &&
                   strstr(first + 1, " is complete"),
               SLEET_MINUTES(1));
    process_signal(job, SIGKILL);
    job = start_running_total("--workers=3");
    process_wait(job, SLEET_MINUTES(2));
    CHECK_EXIT(job, 0);

    int seen[METERS] = {0};
    char *rest = read_file(scratch_path("totals.csv"), NULL);
    CHECK_TEXT(strsep(&rest, "\n"), "device,ts,litres,total");
    for (const char *line; *(line = strsep(&rest, "\n"));)
        CHECK(strtod(strrchr(line, ',') + 1, NULL) == 0.5 * ++seen[strtol(line + 1, NULL, 10)]);
    for (int meter = 0; meter < METERS; meter++) CHECK_INT(seen[meter], READINGS);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(word_count_counts),
        TEST(replay_ships_every_order),
        TEST(running_total_survives_a_kill_and_a_change_of_workers),
    };
    return RUN_SUITE("examples", cases, argc, argv);
}
