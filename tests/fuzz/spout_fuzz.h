/* Runs bytes through the file spout, and checks that every record is accounted for. */
#ifndef TESTS_SPOUT_FUZZ_H
#define TESTS_SPOUT_FUZZ_H

#include "fuzz/fuzz.h"

#include <sleet/sleet.h>
#include <sys/mman.h>
#include <unistd.h>

static inline sleet_status require_sound_text(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    for (size_t i = 0; i < sleet_tuple_size(in); i++) {
        sleet_str text;
        if (sleet_get_string(&in->values[i], &text) == SLEET_OK)
            REQUIRE(sleet_utf8_prefix(text) == text.size);
    }
    return SLEET_OK;
}

static inline void fuzz_job(sleet_component spout) {
    spout.name = "in";
    const sleet_component components[] = {
        spout,
        {.name = "out", .inputs = SLEET_INPUTS({.from = "in"}), SLEET_BOLT(require_sound_text)}};
    const sleet_topology topology = {.name = "fuzz", .components = {components, 2}};
    sleet_job *job;
    sleet_error err;
    sleet_status status = sleet_job_new(&topology, NULL, &job, &err);
    if (status == SLEET_OK) {
        status = sleet_job_finish(job, &err);
        sleet_report *report;
        REQUIRE(sleet_job_report(job, &report) == SLEET_OK);
        REQUIRE(sleet_report_counter(report, "in", "read") ==
                sleet_report_counter(report, "out", "received") +
                    sleet_report_counter(report, "in", "malformed"));
        sleet_report_free(report);
        sleet_job_free(job);
    }
    /* Only a header or a byte-order mark can stop the job. */
    REQUIRE(status == SLEET_OK || status == SLEET_ERR_NOT_FOUND || status == SLEET_ERR_INVALID);
}

static inline void fuzz_file(sleet_file_spout_config config, const char *header, sleet_str bytes) {
    const int fd = memfd_create("fuzz", 0);
    REQUIRE(write(fd, header, strlen(header)) >= 0 && write(fd, bytes.data, bytes.size) >= 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    config.path = path;
    fuzz_job((sleet_component){.type = &sleet_file_spout_operator, .config = &config});
    close(fd);
}

#endif
