#include "ingest.h"

#include <sleet/value.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

enum { ARGUMENTS_MAX = 64 };

const char ingest_program[] = BIN_DIR "/sleet-ingest";

process *ingest_start(const char *arguments, const process_config *config) {
    const char *argv[ARGUMENTS_MAX + 1] = {ingest_program};
    char *words = (char *)scratch_printf("%s", arguments);
    for (size_t count = 1; words && *arguments; count++) {
        CHECK(count < ARGUMENTS_MAX);
        argv[count] = strsep(&words, " ");
    }
    process_config run = config ? *config : (process_config){0};
    run.argv = argv;
    run.folder = scratch_path(".");
    return process_start(&run);
}

process *ingest(const char *arguments) {
    process *job = ingest_start(arguments, NULL);
    process_wait(job, SLEET_MINUTES(4));
    return job;
}

const char *with_value(const char *arguments, const char *flag, const char *value) {
    const char *name = scratch_printf("%s ", flag);
    CHECK_CONTAINS(arguments, name);
    const char *old = strstr(arguments, name) + strlen(name);
    return scratch_printf("%.*s%s%s", (int)(old - arguments), arguments, value,
                          old + strcspn(old, " "));
}

process *ingest_ok(const char *arguments) {
    process *job = ingest(scratch_printf("%s --out out.csv --summary summary.json", arguments));
    CHECK_EXIT(job, 0);
    return job;
}

uint64_t json_count(const char *json, const char *name) {
    const char *member = scratch_printf("\"%s\": ", name);
    CHECK_CONTAINS(json, member);
    return strtoull(strstr(json, member) + strlen(member), NULL, 10);
}

uint64_t summary(const char *name) {
    static const char *const parts[] = {"used",      "duplicates",  "late",
                                        "malformed", "overwritten", "unmatched"};
    const char *json = contents("summary.json");
    uint64_t sum = 0;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) sum += json_count(json, parts[i]);
    if (!strstr(json, "\"finished\": false")) CHECK_INT(sum, json_count(json, "read"));
    return json_count(json, name);
}

const char *contents(const char *name) {
    return read_file(scratch_path(name), NULL);
}

const char *sorted_rows(const char *name) {
    const process *sort = RUN("sh", "-c", "head -n 1 \"$0\" && tail -n +2 \"$0\" | LC_ALL=C sort",
                              scratch_path(name));
    CHECK_EXIT(sort, 0);
    return process_out(sort);
}

uint64_t file_size(const char *name) {
    struct stat about;
    return stat(scratch_path(name), &about) == 0 ? (uint64_t)about.st_size : 0;
}

uint64_t hash_of_lines(const char *name) {
    FILE *file = fopen(scratch_path(name), "r");
    CHECK(file);
    uint64_t sum = 0;
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0;)
        sum += sleet_values_hash(SLEET_VALUES(sleet_string(line, (size_t)size)));
    free(line);
    fclose(file);
    return sum;
}
