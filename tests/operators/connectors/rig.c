#include "rig.h"

#include "support/jobs.h"
#include <pthread.h>
#include <sleet/text.h>

rig_state rig;

static sleet_context *rows_task;
static sleet_buffer log_text;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;

static sleet_status write_line(const sleet_tuple *in, sleet_buffer *text) {
    SLEET_TRY(sleet_values_to_json(sleet_tuple_fields(in), in->values, text));
    return sleet_buffer_printf(text, "%s\n", in->late_by ? " late" : "");
}

static sleet_status open_rows(sleet_context *ctx) {
    rows_task = ctx;
    return SLEET_OK;
}

static sleet_status keep_row(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    rig.row_count++;
    return write_line(in, &rig.rows);
}

static sleet_status keep_reject(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx;
    rig.reject_count++;
    return write_line(in, &rig.rejects);
}

const sleet_operator rig_rows_operator = {.name = "rows", .open = open_rows, .process = keep_row};
const sleet_operator rig_rejects_operator = {.name = "rejects", .process = keep_reject};

void rig_pause_rows(bool paused) {
    sleet_input_pause(rows_task, paused);
}

static void keep_log(void *state, sleet_log_level level, const char *component,
                     const char *message) {
    (void)state, (void)level, (void)component;
    pthread_mutex_lock(&log_lock);
    sleet_buffer_printf(&log_text, "%s\n", message);
    pthread_mutex_unlock(&log_lock);
}

int rig_logged(const char *part) {
    int count = 0;
    pthread_mutex_lock(&log_lock);
    for (const char *at = log_text.data; at && (at = strstr(at, part)); at = strchr(at, '\n'))
        count++;
    pthread_mutex_unlock(&log_lock);
    return count;
}

/* The job borrows its topology and options from the test's stack, which a failed check unwinds. */
static sleet_builder *builder;

void rig_free(void) {
    sleet_job_free(rig.job);
    sleet_builder_free(builder);
    builder = NULL;
    sleet_buffer_release(&rig.rows);
    sleet_buffer_release(&rig.rejects);
    sleet_buffer_release(&log_text);
    rig = (rig_state){0};
}

static void free_after_test(void *unused) {
    (void)unused;
    rig_free();
}

sleet_status rig_try(const sleet_topology *topology, const sleet_options *options) {
    rig_free();
    test_defer(free_after_test, NULL);
    CHECK_OK(sleet_buffer_printf(&rig.rows, "%s", ""));
    CHECK_OK(sleet_buffer_printf(&rig.rejects, "%s", ""));
    CHECK_OK(sleet_builder_new(topology, &builder));

    static sleet_options kept;
    kept = options ? *options : (sleet_options){0};
    kept.log = keep_log;
    kept.log_level = SLEET_LOG_DEBUG;
    return sleet_job_new(sleet_builder_topology(builder), &kept, &rig.job, &test_error);
}

sleet_status rig_try_spout(const sleet_operator *type, const void *config, const char *state) {
    const sleet_topology topology = {
        .name = "rig",
        .components = SLEET_COMPONENTS(
            {.name = "in", .type = type, .config = config},
            {.name = "rows", .type = &rig_rows_operator, .inputs = SLEET_INPUTS({.from = "in"})},
            {.name = "rejects",
             .type = &rig_rejects_operator,
             .inputs = SLEET_INPUTS({.from = "in", .stream = "rejects"})}),
    };
    return rig_try(
        &topology,
        &(sleet_options){.state = state, .checkpoint_every = SLEET_HOURS(1), .credit_bytes = 4096});
}

sleet_status rig_try_sink(const sleet_operator *type, const void *config) {
    const sleet_topology topology = {
        .name = "rig",
        .components = SLEET_COMPONENTS(
            {.name = "in", .fields = SLEET_FIELDS("device", "value"), SLEET_INLET(0)},
            {.name = "out", .type = type, .config = config, .inputs = SLEET_INPUTS({.from = "in"})},
            {.name = "rejects",
             .type = &rig_rejects_operator,
             .inputs = SLEET_INPUTS({.from = "out", .stream = "rejects"})}),
    };
    return rig_try(&topology, NULL);
}

sleet_inlet *rig_inlet(void) {
    sleet_inlet *inlet;
    CHECK_OK(sleet_job_inlet(rig.job, "in", &inlet, &test_error));
    return inlet;
}

void rig_push(sleet_value device, sleet_value value) {
    const sleet_values values = SLEET_VALUES(device, value);
    sleet_status status = sleet_inlet_push(rig_inlet(), values, &test_error);
    if (status == SLEET_AGAIN)
        STEP_UNTIL((status = sleet_inlet_push(rig_inlet(), values, &test_error)) != SLEET_AGAIN);
    CHECK_OK(status);
}

/* Works until there is nothing to do for now. */
static sleet_status work(void) {
    sleet_status status = SLEET_OK;
    for (int i = 0; i < 1000 && status == SLEET_OK; i++)
        status = sleet_job_step(rig.job, SLEET_MILLIS(1), &test_error);
    return status == SLEET_AGAIN || status == SLEET_END ? SLEET_OK : status;
}

void rig_step(void) {
    CHECK_OK(work());
}

void rig_step_for(sleet_duration duration) {
    const sleet_time until = monotonic_now() + duration;
    STEP_UNTIL(monotonic_now() >= until);
}

sleet_status rig_step_to_failure(void) {
    sleet_status status;
    WAIT_UNTIL((status = work()) != SLEET_OK, PATIENCE);
    return status;
}

uint64_t rig_count(const char *component, const char *name) {
    return job_count(rig.job, component, name);
}

double rig_gauge(const char *component, const char *name) {
    sleet_report *report;
    CHECK_OK(sleet_job_report(rig.job, &report));
    const double value = sleet_report_gauge(report, component, name);
    sleet_report_free(report);
    return value;
}
