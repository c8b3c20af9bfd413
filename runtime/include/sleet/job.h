/* A topology embedded in the caller's process and loop: push tuples in, step, and get results in a
 * bolt's callback. There is no child process, signal handler or global state. One thread at a time
 * may use a job. */
#ifndef SLEET_JOB_H
#define SLEET_JOB_H

#include <sleet/operator.h>
#include <sleet/options.h>
#include <sleet/report.h>

SLEET_BEGIN_API

typedef struct sleet_job sleet_job;

/* Plans the topology, opens its tasks and restores any checkpoint. The topology and what the
 * options point to are borrowed until the job is freed. */
sleet_status sleet_job_new(const sleet_topology *topology, const sleet_options *options,
                           sleet_job **out, sleet_error *err);

/* Does a little work, waiting up to `timeout` for some. Returns SLEET_OK if there may be more at
 * once, SLEET_AGAIN if there is none for now, and SLEET_END when the job is over. After an error
 * every later step returns the same. */
sleet_status sleet_job_step(sleet_job *job, sleet_duration timeout, sleet_error *err);

/* For the caller's own poll: after SLEET_AGAIN, step again when the descriptor is readable or the
 * timeout is over. */
int sleet_job_fd(const sleet_job *job);
sleet_duration sleet_job_timeout(const sleet_job *job);

/* Ends every inlet, and steps until the job is over. Any other spout must end by itself. */
sleet_status sleet_job_finish(sleet_job *job, sleet_error *err);

/* Stops reading, and steps until the job is over. With a state folder open rows are saved for the
 * next run; without one they are flushed. */
sleet_status sleet_job_stop(sleet_job *job, sleet_error *err);

/* Steps until a checkpoint that covers all that was pushed so far is complete.
 * SLEET_ERR_INVALID without a state folder. */
sleet_status sleet_job_checkpoint(sleet_job *job, sleet_error *err);

/* The account so far. The caller frees it. */
sleet_status sleet_job_report(const sleet_job *job, sleet_report **out);

/* Closes the tasks where they stand, as a crash would leave them. */
void sleet_job_free(sleet_job *job);

/* An inlet is a spout that the caller feeds. Its component names the fields and the time field:
 *     {.name = "in", .fields = SLEET_FIELDS("device", "ts"), .time = "ts", SLEET_INLET(0)} */
typedef struct sleet_inlet_config {
    /* By default the watermark follows the greatest time, and what is behind it is still delivered.
     * With SLEET_FOREVER only sleet_inlet_watermark moves it. */
    sleet_duration lateness;
    bool descending; /* times come newest first */
    bool live;       /* tuples are pushed as they happen; see sleet_schema */

    /* As in sleet_stream. Both are always borrowed, by the builder too. */
    const char *metric;
    const sleet_fields *metrics;
} sleet_inlet_config;

extern const sleet_operator sleet_inlet_operator;
#define SLEET_INLET(...) SLEET_USE(sleet_inlet_operator, sleet_inlet_config, __VA_ARGS__)

typedef struct sleet_inlet sleet_inlet;

/* Lent until the job is freed. SLEET_ERR_NOT_FOUND if no inlet has that name. */
sleet_status sleet_job_inlet(sleet_job *job, const char *name, sleet_inlet **out, sleet_error *err);

/* Queues a copy. With the output full it takes nothing and returns SLEET_AGAIN: step, and push
 * again. Returns SLEET_END once the inlet has ended. A wrong tuple fails only this call. */
sleet_status sleet_inlet_push(sleet_inlet *inlet, sleet_values values, sleet_error *err);

/* Raises the watermark, in mirrored time if the inlet is descending; see sleet_time_mirror. */
void sleet_inlet_watermark(sleet_inlet *inlet, sleet_time watermark);
void sleet_inlet_end(sleet_inlet *inlet);

/* Where the caller resumes: how many tuples it has taken, with those in a restored checkpoint. */
uint64_t sleet_inlet_position(const sleet_inlet *inlet);

SLEET_END_API
#endif
