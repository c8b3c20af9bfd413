/* Shorthand for tests that run a bolt in <sleet/harness.h>. */
#ifndef TESTS_BOLT_H
#define TESTS_BOLT_H

#include "check.h"
#include "files.h"

#include <sleet/harness.h>

static inline void bolt_free(void *harness) {
    sleet_harness_free(harness);
}

/* It logs no notes of progress, and is freed when the test ends. */
static inline sleet_harness *bolt_start(const sleet_harness_config *config) {
    sleet_harness_config quiet = *config;
    if (quiet.options.log_level == SLEET_LOG_INFO) quiet.options.log_level = SLEET_LOG_WARNING;
    sleet_harness *harness;
    CHECK_OK(sleet_harness_new(&quiet, &harness, &test_error));
    test_defer(bolt_free, harness);
    return harness;
}

/* The message with which the plan refuses the bolt. */
static inline const char *bolt_refusal(const sleet_harness_config *config) {
    sleet_harness *harness = NULL;
    const sleet_status status = sleet_harness_new(config, &harness, &test_error);
    if (status == SLEET_OK) sleet_harness_free(harness);
    CHECK(status != SLEET_OK);
    return test_error.message;
}

#define PUSH(harness, input, ...) \
    CHECK_OK(sleet_harness_push(harness, input, SLEET_VALUES(__VA_ARGS__), &test_error))
#define QUEUE(harness, input, ...) \
    CHECK_OK(sleet_harness_queue(harness, input, SLEET_VALUES(__VA_ARGS__), &test_error))
#define WATERMARK(harness, input, time) \
    CHECK_OK(sleet_harness_watermark(harness, input, time, &test_error))
#define ADVANCE(harness, by) CHECK_OK(sleet_harness_advance(harness, by, &test_error))
#define FINISH(harness) CHECK_OK(sleet_harness_finish(harness, &test_error))
#define CHECK_TAKE(harness, expected) CHECK_TEXT(sleet_harness_take(harness, NULL), expected)

/* Moves the clock a second at a time, so that one thing can lead to another. */
static inline void bolt_let_pass(sleet_harness *harness, int seconds) {
    for (int second = 0; second < seconds; second++) ADVANCE(harness, SLEET_SECONDS(1));
}

static inline void bolt_restore(sleet_harness *harness, int parallelism) {
    CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    CHECK_OK(sleet_harness_restart(harness, parallelism, &test_error));
}

/* Feeds steps 0 to `count` - 1 and finishes. At random it takes checkpoints, and crashes back to
 * the last with some number of tasks, feeding again what came after it. */
static inline void bolt_run_with_crashes(sleet_harness *harness, size_t count,
                                         unsigned fewest_tasks, unsigned most_tasks,
                                         void (*feed)(sleet_harness *harness, size_t step)) {
    size_t saved = 0;
    unsigned crashes = 0;
    CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
    for (size_t step = 0; step < count;) {
        feed(harness, step++);
        if (random_below(count) < 4) {
            CHECK_OK(sleet_harness_checkpoint(harness, &test_error));
            saved = step;
        }
        if (random_below(count) < 3 && crashes++ < 5) {
            const int tasks = (int)(fewest_tasks + random_below(most_tasks - fewest_tasks + 1));
            CHECK_OK(sleet_harness_restart(harness, tasks, &test_error));
            step = saved;
        }
    }
    FINISH(harness);
}

#endif
