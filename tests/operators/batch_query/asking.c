#include "asking.h"

#include "support/check.h"
#include "support/files.h"
#include "support/process.h"

static void free_lookup(void *lookup) {
    sleet_lookup_free(lookup);
}

/* The store's config is on the test's stack, but an idle lookup closes without reading it. */
sleet_lookup *lookup_for_test(const sleet_lookup_config *config) {
    sleet_lookup_config lasting = *config;
    lasting.store =
        memcpy(scratch_alloc(sizeof *config->store), config->store, sizeof *config->store);
    sleet_lookup *lookup;
    CHECK_OK(sleet_lookup_new(&lasting, &lookup, &test_error));
    test_defer(free_lookup, lookup);
    return lookup;
}

static void free_job(void *job) {
    sleet_job_free(job);
}

sleet_job *job_for_test(const sleet_topology *topology, const sleet_options *options) {
    sleet_job *job;
    CHECK_OK(sleet_job_new(lasting_topology(topology), options, &job, &test_error));
    test_defer(free_job, job);
    return job;
}

void job_run_for(sleet_job *job, sleet_duration duration) {
    for (const sleet_time until = monotonic_now() + duration; monotonic_now() < until;) {
        const sleet_status status = sleet_job_step(job, SLEET_MILLIS(10), &test_error);
        if (status != SLEET_AGAIN) CHECK_OK(status);
    }
}

static void show(const sleet_answer *answer, size_t width, sleet_buffer *text) {
    for (size_t i = 0; i < answer->row_count * width; i++) {
        if (i) CHECK_OK(sleet_buffer_printf(text, i % width ? "," : "|"));
        CHECK_OK(sleet_value_to_json(&answer->rows[i], text));
    }
    CHECK_OK(sleet_buffer_printf(text, "%s ", answer->row_count ? "" : "missing"));
}

const char *ask_keys(sleet_lookup *lookup, size_t width, sleet_values values) {
    const size_t count = values.count / width;
    sleet_values *keys = scratch_alloc(count * sizeof *keys);
    sleet_answer *answers = scratch_alloc(count * sizeof *answers);
    for (size_t i = 0; i < count; i++) keys[i] = (sleet_values){values.items + i * width, width};
    CHECK_OK(sleet_lookup_run(lookup, keys, count, answers, &test_error));

    sleet_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        show(&answers[i], sleet_lookup_columns(lookup)->count, &text);
    char *shown = (char *)scratch_printf("%s", text.data);
    sleet_buffer_release(&text);
    for (char *quote = shown; (quote = strchr(quote, '"'));) *quote = '\'';
    return shown;
}

const char *lookup_error(const sleet_lookup_config *config, sleet_value key, sleet_status status) {
    sleet_lookup *lookup = NULL;
    sleet_answer answer;
    sleet_status actual = sleet_lookup_new(config, &lookup, &test_error);
    if (actual == SLEET_OK)
        actual = sleet_lookup_run(lookup, &(sleet_values){&key, 1}, 1, &answer, &test_error);
    sleet_lookup_free(lookup);
    const char *message = scratch_printf("%s", test_error.message);
    CHECK_STATUS(actual, status);
    return message;
}
