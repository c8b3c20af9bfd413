/* The limits of the lists of devices, and what a restart leaves of them. */
#include "monitor/fixture.h"

#include <signal.h>
#include <stdio.h>

static process *follow_readings(const char *workers) {
    return process_start(&(process_config){
        .argv = ARGS(BIN_DIR "/sleet-ingest", "--follow", "--series", "a=in.csv", "--out",
                     "out.csv", "--state", "state", "--workers", workers),
        .env = ARGS(jobs_variable()),
        .folder = scratch_path("."),
    });
}

static FILE *begin_readings(void) {
    FILE *file = fopen(scratch_path("in.csv"), "w");
    CHECK(file && fputs("device,ts,value\n", file) >= 0);
    return file;
}

static void ever_new_names_fill_it_only_to_its_limit(void) {
    FILE *file = begin_readings();
    for (int i = 0; i < 70000; i++) fprintf(file, "d%d,1700000000,1\n", i);
    CHECK(fclose(file) == 0);
    process *job = follow_readings("1");
    status_with(job, "70000 readings for \"join\"");
    status_with(job, "Devices heard: 65536\n");
}

/* Of 3,000 rejects, 256 counters can be short by 11 at most. */
static void the_worst_device_stands_out_among_more_than_are_counted(void) {
    FILE *file = begin_readings();
    for (int i = 0; i < 2000; i++)
        fprintf(file, "d%d,noon,1\n%s", i, i % 2 ? "worst,noon,1\n" : "");
    CHECK(fclose(file) == 0);
    process *job = follow_readings("1");
    const char *list = strstr(status_with(job, "\n  worst: 99"), "Devices with rejects: ");
    CHECK(list && strchr(list, '\n') == strstr(list, "\n  worst: 99"));
}

static void devices_in_the_keyed_state_are_known_after_a_restart(void) {
    FILE *file = begin_readings();
    for (int i = 0; i < 50; i++) fprintf(file, "d%d,1700000000,1\n", i);
    CHECK(fclose(file) == 0);
    process *job = follow_readings("1");
    CHECK(!strstr(status_with(job, "Devices heard: 50\n"), "began again"));
    process_signal(job, SIGTERM);
    CHECK_INT(process_wait(job, PATIENCE), 0);
    status_with(follow_readings("2"),
                "Devices heard: 50\nThese lists began again with the workers");
}

int main(int argc, char **argv) {
    const test_case cases[] = {
        TEST(ever_new_names_fill_it_only_to_its_limit),
        TEST(the_worst_device_stands_out_among_more_than_are_counted),
        TEST(devices_in_the_keyed_state_are_known_after_a_restart),
    };
    return RUN_SUITE("devices", cases, argc, argv);
}
