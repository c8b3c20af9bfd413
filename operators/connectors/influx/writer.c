/* A server that refuses some lines of a batch does not say which. The writer finds them by halving
 * the span of lines that it sends until one is left, and doubling it again after each success.
 * Lines that the server had kept are thereby sent again, and overwrite themselves. */
#include "writer.h"

#include "address.h"
#include "client.h"

#include <stdatomic.h>

struct influx_writer {
    influx_address address;
    sleet_pool *thread;
    sleet_request request;

    /* The thread's, while `status` is SLEET_AGAIN. They outlast a try, so the next resumes. */
    influx_client *client;
    influx_batch *batch;
    sleet_str rest; /* the lines that are neither taken nor refused yet */
    size_t rest_count, span;
    sleet_refusals refusals;
    sleet_error failure;

    _Atomic sleet_status status;
};

static sleet_str next_span(const influx_writer *self) {
    if (self->span == self->rest_count) return self->rest;
    const char *end = self->rest.data;
    for (size_t i = 0; i < self->span; i++) end = (const char *)rawmemchr(end, '\n') + 1;
    return (sleet_str){self->rest.data, (size_t)(end - self->rest.data)};
}

static void pass_span(influx_writer *self, sleet_str lines, size_t next_count) {
    self->rest = (sleet_str){self->rest.data + lines.size, self->rest.size - lines.size};
    self->rest_count -= self->span;
    self->span = next_count < self->rest_count ? next_count : self->rest_count;
}

static sleet_status refuse_line(influx_writer *self, sleet_str line, sleet_error *cause) {
    SLEET_TRY(sleet_refusals_note_refused(&self->refusals, cause->message, cause));
    sleet_buffer *refused = &self->batch->refused;
    SLEET_TRY(sleet_buffer_append(refused, cause->message, strlen(cause->message) + 1));
    SLEET_TRY(sleet_buffer_append(refused, line.data, line.size));
    pass_span(self, line, 1);
    return SLEET_OK;
}

static sleet_status try_batch(sleet_pool_call *call) {
    influx_writer *self = call->owner;
    while (self->rest_count) {
        const sleet_str lines = next_span(self);
        const sleet_deadline deadline =
            sleet_deadline_after(call->timeout, call->deadline.cancel_fd);
        const sleet_status status = influx_client_post(self->client, lines, &deadline, &call->err);
        if (status == SLEET_OK) {
            sleet_refusals_note_taken(&self->refusals, self->span);
            pass_span(self, lines, 2 * self->span);
        } else if (status != SLEET_NACK) {
            return status;
        } else if (self->span > 1) {
            self->span /= 2;
        } else {
            SLEET_TRY(refuse_line(self, lines, &call->err));
        }
    }
    return SLEET_OK;
}

static void finish_batch(sleet_pool_call *call, sleet_status status) {
    influx_writer *self = call->owner;
    if (status != SLEET_OK) self->failure = call->err;
    atomic_store(&self->status, status);
}

sleet_status influx_writer_new(sleet_context *task, const sleet_influx_sink_config *config,
                               influx_writer **out) {
    sleet_arena *arena = sleet_context_arena(task);
    sleet_error *err = sleet_context_error(task);
    influx_writer *self = sleet_arena_alloc(arena, 1, sizeof *self);
    if (!self) return SLEET_ERR_MEMORY;
    self->refusals.limit = config->refusals_max;
    SLEET_TRY(influx_address_parse(config->url, arena, &self->address, err));
    SLEET_TRY(influx_client_new(config, self->address.write_url, &self->client, err));

    const sleet_pool_config thread = {.task = task,
                                      .server = self->address.server,
                                      .owner = self,
                                      .timeout = config->timeout,
                                      .retry_for = config->retry_for,
                                      .run = try_batch,
                                      .finish = finish_batch};
    const sleet_status status = sleet_pool_new(&thread, &self->thread, err);
    if (status == SLEET_OK)
        *out = self;
    else
        influx_writer_free(self);
    return status;
}

void influx_writer_free(influx_writer *writer) {
    if (!writer) return;
    sleet_pool_free(writer->thread);
    influx_client_free(writer->client);
}

void influx_writer_submit(influx_writer *writer, influx_batch *batch) {
    writer->batch = batch;
    writer->rest = (sleet_str){batch->lines.data, batch->lines.size};
    writer->rest_count = writer->span = batch->count;
    atomic_store(&writer->status, SLEET_AGAIN);
    sleet_pool_submit(writer->thread, &writer->request);
}

sleet_status influx_writer_poll(influx_writer *writer, sleet_pool_activity *activity,
                                sleet_error *err) {
    const sleet_status status = atomic_load(&writer->status);
    *activity = sleet_pool_take_activity(writer->thread);
    if (status == SLEET_OK || status == SLEET_AGAIN) return status;
    return sleet_error_set(err, status, "cannot write to %s: %s", writer->address.server,
                           writer->failure.message);
}
