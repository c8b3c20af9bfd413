/* Runs faulty_job.c. Each test has its own jobs folder, so `sleet` sees only that test's jobs. */
#ifndef TESTS_MONITOR_FIXTURE_H
#define TESTS_MONITOR_FIXTURE_H

#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

#include <string.h>

#define STORE "<img src=x onerror=document.title='hit'> \"\\ &amp;"
#define PATIENCE SLEET_SECONDS(60)

static inline const char *jobs_variable(void) {
    return scratch_printf("SLEET_JOBS_DIR=%s", scratch_path("jobs"));
}

static inline process *start_faulty(const char *fault, const char *const *argv) {
    return process_start(&(process_config){
        .argv = argv,
        .env = ARGS(jobs_variable(), scratch_printf("FAULT=%s", fault),
                    scratch_printf("REPAIRED=%s", scratch_path("repaired"))),
    });
}
#define START_FAULTY(fault, ...) start_faulty(fault, ARGS(FAULTY_JOB, __VA_ARGS__))

static inline process *run_sleet(const char *const *argv) {
    return process_run(&(process_config){.argv = argv, .env = ARGS(jobs_variable())});
}
#define SLEET(...) run_sleet(ARGS(BIN_DIR "/sleet", __VA_ARGS__))

/* The first status that has this in it. Fails at once if the job has ended. */
static inline const char *status_with(process *job, const char *part) {
    const char *pid = scratch_printf("%d", job->pid);
    for (const sleet_time deadline = monotonic_now() + PATIENCE;; sleep_for(SLEET_MILLIS(200))) {
        const process *status = SLEET("status", pid);
        const char *shown = process_out(status);
        if (strstr(shown, part)) return shown;
        if (!process_running(job))
            fail_test(__FILE__, __LINE__, "the job ended with %d before \"%s\":\n%s", job->status,
                      part, process_err(job));
        if (monotonic_now() > deadline)
            fail_test(__FILE__, __LINE__, "\"%s\" is not in\n%s%s", part, shown,
                      process_err(status));
    }
}

/* Of the job's monitor, without the last slash. */
static inline const char *url_of(const process *job) {
    WAIT_UNTIL(strstr(process_err(job), "/\n"), PATIENCE);
    const char *url = strstr(process_err(job), "http://");
    CHECK(url);
    return scratch_printf("%.*s", (int)strcspn(url, "\n") - 1, url);
}

/* The body, and then the status code in angle brackets. */
#define CURL(...) \
    process_out(RUN("curl", "-qsg", "--noproxy", "*", "-w", "<%{http_code}>", __VA_ARGS__))

#endif
