#include "tests/runtime/probe.h"

#include "support/files.h"
#include "support/jobs.h"
#include <inttypes.h>
#include <stdarg.h>

sleet_time fake_clock;

static sleet_job *job;
static sleet_error noted;

void note(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sleet_error_set(&noted, SLEET_OK, "%s%s%s", noted.message, noted.message[0] ? " " : "", text);
}

const char *notes(void) {
    const char *taken = scratch_printf("%s", noted.message);
    noted.message[0] = '\0';
    return taken;
}

void crash_job(void) {
    sleet_job_free(job);
    job = NULL;
}

static void clean_up(void *unused) {
    (void)unused;
    crash_job();
}

sleet_status try_job(const sleet_topology *topology, const sleet_options *options) {
    crash_job();
    notes();
    sleet_options own = options ? *options : (sleet_options){0};
    own.clock = &fake_clock;
    if (!own.log) own.log_level = SLEET_LOG_ERROR;
    test_defer(clean_up, NULL);
    return sleet_job_new(topology, &own, &job, &test_error);
}

sleet_job *start_job(const sleet_topology *topology, const sleet_options *options) {
    CHECK_OK(try_job(lasting_topology(topology), options));
    return job;
}

void settle(void) {
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK) status = sleet_job_step(job, 0, &test_error);
    if (status != SLEET_END) CHECK_STATUS(status, SLEET_AGAIN);
}

sleet_inlet *inlet_named(const char *name) {
    sleet_inlet *inlet;
    CHECK_OK(sleet_job_inlet(job, name, &inlet, &test_error));
    return inlet;
}

void push(const char *inlet, int64_t key, sleet_time time) {
    CHECK_OK(sleet_inlet_push(inlet_named(inlet),
                              SLEET_VALUES(sleet_i64(key), sleet_timestamp(time)), &test_error));
    settle();
}

void mark(const char *inlet, sleet_time watermark) {
    sleet_inlet_watermark(inlet_named(inlet), watermark);
    settle();
}

void end(const char *inlet) {
    sleet_inlet_end(inlet_named(inlet));
    settle();
}

void pass_time(sleet_duration duration) {
    settle();
    fake_clock += duration;
    settle();
}

uint64_t count_of(const char *component, const char *name) {
    return job_count(job, component, name);
}

static sleet_status probe_process(sleet_context *ctx, const sleet_tuple *in) {
    note("%" PRId64 "@%" PRId64 "%s", in->values[0].i64, sleet_tuple_time(in),
         in->late_by ? scratch_printf("-%" PRId64, in->late_by) : "");
    return sleet_forward(ctx, in);
}

static sleet_status probe_watermark(sleet_context *ctx, sleet_time watermark) {
    CHECK_INT(sleet_watermark(ctx), watermark);
    note("w%" PRId64, watermark);
    return SLEET_OK;
}

static sleet_status probe_idle(sleet_context *ctx) {
    (void)ctx;
    note("idle");
    return SLEET_OK;
}

static sleet_status probe_input_end(sleet_context *ctx, size_t input) {
    (void)ctx;
    note("end%zu", input);
    return SLEET_OK;
}

static sleet_status probe_end(sleet_context *ctx) {
    (void)ctx;
    note("end");
    return SLEET_OK;
}

const sleet_operator probe = {
    .name = "probe",
    .process = probe_process,
    .watermark = probe_watermark,
    .idle = probe_idle,
    .input_end = probe_input_end,
    .end = probe_end,
};
