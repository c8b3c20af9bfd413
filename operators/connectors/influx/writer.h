/* Writes one batch at a time on a helper thread, so points arrive in the order of their rows. */
#ifndef INFLUX_WRITER_H
#define INFLUX_WRITER_H

#include <sleet/influx.h>
#include <sleet/pool.h>

typedef struct influx_batch {
    sleet_buffer lines;
    size_t count;

    /* The result: for each line that was refused, the cause, a NUL, and the line with its end. */
    sleet_buffer refused;
} influx_batch;

typedef struct influx_writer influx_writer;

sleet_status influx_writer_new(sleet_context *task, const sleet_influx_sink_config *config,
                               influx_writer **out);
void influx_writer_free(influx_writer *writer);

/* The batch is the writer's until influx_writer_poll gives something other than SLEET_AGAIN. The
 * task is woken then. */
void influx_writer_submit(influx_writer *writer, influx_batch *batch);
sleet_status influx_writer_poll(influx_writer *writer, sleet_pool_activity *activity,
                                sleet_error *err);

#endif
