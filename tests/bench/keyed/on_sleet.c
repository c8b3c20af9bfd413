/* The two jobs as embedded topologies: a spout over the readings, the bolt, and a sink that digests
 * its rows. */
#include "keyed_bench.h"

#include <sleet/sleet.h>
#include <stdio.h>

enum { DEVICE, TS, VALUE, WIDTH };

typedef struct spout {
    sleet_batch batch;
    size_t lap, next;
} spout;

static sleet_status spout_next(sleet_context *ctx) {
    const workload *load = sleet_config(ctx);
    spout *self = sleet_state(ctx);
    sleet_batch *batch = &self->batch;
    if (self->lap == load->laps) return SLEET_END;
    SLEET_TRY(sleet_batch_start(batch, WIDTH, SLEET_BATCH_ROWS));
    const sleet_column devices = sleet_batch_column(batch, DEVICE),
                       times = sleet_batch_column(batch, TS),
                       values = sleet_batch_column(batch, VALUE);
    const reading *r = load->readings + self->next;
    const sleet_duration shift = (int64_t)self->lap * load->lap_length;
    const size_t left = load->count - self->next;
    const size_t count = left < batch->capacity ? left : batch->capacity;
    for (size_t row = 0; row < count; row++, r++) {
        SLEET_TRY(sleet_batch_set(batch, devices, row, sleet_string(r->device, r->device_size)));
        SLEET_TRY(sleet_batch_set(batch, times, row, sleet_timestamp(r->time + shift)));
        SLEET_TRY(sleet_batch_set(batch, values, row, sleet_f64(r->value)));
    }
    batch->count = count;
    SLEET_TRY(sleet_emit_columns(ctx, batch));
    sleet_watermark_advance(ctx, r[-1].time + shift);
    self->next = (self->next + count) % load->count;
    self->lap += !self->next;
    return SLEET_OK;
}

static void spout_close(sleet_context *ctx) {
    spout *self = sleet_state(ctx);
    sleet_batch_release(&self->batch);
}

static const sleet_operator in_memory = {
    .name = "in_memory", .state_size = sizeof(spout), .next = spout_next, .close = spout_close};

/* Both bolts' rows begin with the device and the time, and end in the result. */
static sleet_status digest_rows(sleet_context *ctx, sleet_batch *in) {
    digest *const *out = sleet_config(ctx);
    digest sum = **out;
    const sleet_column devices = sleet_batch_column(in, DEVICE), times = sleet_batch_column(in, TS),
                       results = sleet_batch_column(in, in->width - 1);
    for (size_t row = 0; row < in->count; row++) {
        const sleet_str device = sleet_batch_text(in, devices.words[row]);
        double result;
        memcpy(&result, &results.words[row], sizeof result);
        digest_row(&sum, device.data, device.size, (sleet_time)times.words[row], result);
    }
    **out = sum;
    return SLEET_OK;
}

static const sleet_operator digester = {.name = "digester", .process_columns = digest_rows};

static bool run(const workload *load, const sleet_component *bolt, digest *out) {
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "readings",
             .type = &in_memory,
             .config = load,
             .fields = SLEET_FIELDS("device", "ts", "value"),
             .time = "ts"},
            *bolt, {.name = "out", SLEET_FROM(bolt->name), .type = &digester, .config = &out})};
    sleet_error err;
    sleet_job *job = NULL;
    sleet_status status = sleet_job_new(&topology, NULL, &job, &err);
    if (status == SLEET_OK) status = sleet_job_finish(job, &err);
    if (status != SLEET_OK) fprintf(stderr, "%s\n", err.message);
    sleet_job_free(job);
    return status == SLEET_OK;
}

static sleet_status add_value(sleet_row *row) {
    double value, *total = row->state;
    SLEET_TRY(sleet_get_f64(&row->in[0], &value));
    *total += value;
    row->out[0] = sleet_f64(*total);
    return SLEET_OK;
}

bool total_on_sleet(const workload *load, digest *out) {
    const sleet_component totals = {
        .name = "totals",
        SLEET_FROM("readings"),
        SLEET_KEYED(.key = SLEET_FIELDS("device"), .reads = SLEET_FIELDS("value"),
                    .writes = SLEET_FIELDS("total"), .process = add_value,
                    .state_size = sizeof(double)),
    };
    return run(load, &totals, out);
}

bool window_on_sleet(const workload *load, digest *out) {
    const sleet_component means = {
        .name = "means",
        SLEET_FROM("readings"),
        SLEET_WINDOW(.key = SLEET_FIELDS("device"), .size = WINDOW_SIZE,
                     .aggregates = SLEET_AGGREGATES({SLEET_MEAN, .field = "value"})),
    };
    return run(load, &means, out);
}
