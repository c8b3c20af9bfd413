#include "supply.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

static const char *const series[] = {"temperature.csv", "humidity.csv", "voltage.csv"};
enum { SERIES_COUNT = sizeof series / sizeof *series };

static uint64_t setting(const char *name, uint64_t fallback) {
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : fallback;
}

static void copy_up_to(const char *name, unsigned slice, unsigned slices) {
    const char *whole = scratch_printf("in/%s", name);
    const int from = open(scratch_path(whole), O_RDONLY | O_CLOEXEC);
    const int to = open(scratch_path(name), O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    const off_t end = (off_t)(file_size(whole) * slice / slices);
    for (off_t at = lseek(to, 0, SEEK_END); at < end;)
        CHECK(sendfile(to, from, &at, (size_t)(end - at)) > 0);
    close(from);
    close(to);
}

void supply_give(supply *s) {
    CHECK(s->given++ < s->slices);
    for (size_t i = 0; i < SERIES_COUNT; i++) copy_up_to(series[i], s->given, s->slices);
}

/* The earlier slices cannot take the output past the mark. */
void supply_give_and_await(supply *s) {
    const uint64_t mark = s->slice_of_output * s->given + s->slice_of_output / 4;
    supply_give(s);
    WAIT_UNTIL(file_size("out.csv") >= mark, SLEET_MINUTES(2));
}

void supply_finish(supply *s) {
    while (s->given < s->slices) supply_give(s);
}

supply supply_make(unsigned slices) {
    supply s = {reference_make(setting("SLEET_DEVICES", 100), setting("SLEET_SECONDS", 200)),
                .slices = slices};
    supply_finish(&s);
    CHECK_EXIT(ingest(SUPPLIED_JOB), 0);
    s.slice_of_output = file_size("out.csv") / slices;
    s.rejects_hash = hash_of_lines("rejects.jsonl");
    for (size_t i = 0; i < SERIES_COUNT; i++) scratch_file(series[i], "");
    remove_tree(scratch_path("out.csv"));
    remove_tree(scratch_path("rejects.jsonl"));
    remove_tree(scratch_path("summary.json"));
    s.given = 0;
    return s;
}

void supply_check_exact(const supply *s) {
    reference_check_exact(s->workload);
    CHECK(hash_of_lines("rejects.jsonl") == s->rejects_hash);
}
