/* The context is a task's handle on the runtime. It is valid from `open` to `close`, and for the
 * worker's thread alone, except where noted. */
#ifndef SLEET_CONTEXT_H
#define SLEET_CONTEXT_H

#include <sleet/arena.h>
#include <sleet/tuple.h>

SLEET_BEGIN_API

typedef struct sleet_context sleet_context;

/* The job's guarantee: none, at least once, or exactly once. */
typedef enum sleet_mode { SLEET_UNGUARDED = 0, SLEET_ACKED, SLEET_CHECKPOINTED } sleet_mode;

typedef enum sleet_log_level {
    SLEET_LOG_DEBUG = -1,
    SLEET_LOG_INFO = 0,
    SLEET_LOG_WARNING,
    SLEET_LOG_ERROR,
} sleet_log_level;

/* These also work in `declare`. */

const void *sleet_config(const sleet_context *ctx); /* the component's */
const struct sleet_operator *sleet_component_type(const sleet_context *ctx);
const char *sleet_topology_name(const sleet_context *ctx);
const char *sleet_component_name(const sleet_context *ctx);
sleet_mode sleet_job_mode(const sleet_context *ctx);
size_t sleet_input_count(const sleet_context *ctx);
const sleet_schema *sleet_input_schema(const sleet_context *ctx, size_t input); /* or NULL */

/* Memory that is freed after `close`; in `declare`, with the plan. */
sleet_arena *sleet_context_arena(sleet_context *ctx);

/* Gives the reason for an error that the callback is about to return, and returns `status`. The
 * runtime puts the component's name before it. */
sleet_status sleet_fail(sleet_context *ctx, sleet_status status, const char *format, ...)
    SLEET_PRINTF(3, 4);

/* Where sleet_fail writes, for calls that take a sleet_error. */
sleet_error *sleet_context_error(sleet_context *ctx);

/* Any thread may log. */
void sleet_log(const sleet_context *ctx, sleet_log_level level, const char *format, ...)
    SLEET_PRINTF(3, 4);

/* The system's clocks, or a test's. */
sleet_time sleet_wall_time(const sleet_context *ctx);
sleet_time sleet_monotonic_time(const sleet_context *ctx);

/* The task. In `declare`, each call from here on fails the plan. */

void *sleet_state(const sleet_context *ctx); /* NULL if the operator has no state_size */
const sleet_schema *sleet_output_schema(const sleet_context *ctx, size_t stream); /* or NULL */

/* The latest event time that a reading can truly have, if it arrived at `arrival`; SLEET_TIME_MAX
 * stands for now. This machine's own clock may be wrong too. While it is behind the last
 * checkpoint, or the year of this release, the result is SLEET_TIME_MAX, so that no reading is
 * judged by it. */
sleet_time sleet_trusted_time(const sleet_context *ctx, sleet_time arrival);

/* Among its component's tasks, from 0. */
uint32_t sleet_task_index(const sleet_context *ctx);
uint32_t sleet_task_count(const sleet_context *ctx);

/* The number of tasks of another component, such as a direct subscriber; 0 if there is none. */
uint32_t sleet_task_count_of(const sleet_context *ctx, const char *component);

/* A flag of this task's that is false when a run begins, and keeps its value when the workers are
 * restarted. Set it after what a run must do once, such as writing a header: a worker may die
 * before it gets that far. Across hosts, each --worker-of process is a run of its own. Lent
 * until `close`. */
bool *sleet_run_flag(const sleet_context *ctx);

/* The fields whose hash gives the key group of this input's tuples, and is their key_hash: the
 * declared key, or else the input's own. For a bolt with `process_columns` it may be a part of the
 * declared key. NULL for an input without a key, whose tuples all fall in sleet_home_group. */
const sleet_fields *sleet_input_partition(const sleet_context *ctx, size_t input);

/* Says what keeps the task from working for now, such as a store that is away, until it is cleared.
 * `sleet status` and the monitor show the first 255 bytes, and the job is not ready meanwhile.
 * Nothing is logged. Any thread may call these until `close` returns. */
void sleet_trouble_set(const sleet_context *ctx, const char *format, ...) SLEET_PRINTF(2, 3);
void sleet_trouble_clear(const sleet_context *ctx);

/* Logs a warning that data was lost before it could be read, as when a broker drops a session. The
 * latest one stays in `sleet status` and the monitor, also after a restart, and the counter
 * "losses" counts them. Any thread may call it until `close` returns. */
void sleet_log_loss(const sleet_context *ctx, const char *format, ...) SLEET_PRINTF(2, 3);

/* For a spout that sets aside what never became a tuple: counts that against its device, in the
 * monitor. `row` has a value for each field of the default stream, null where it is not known. */
sleet_status sleet_blame_device(sleet_context *ctx, const sleet_value *row);

/* Likewise for a spout that gives a reading another time, since its device's clock is not set. */
void sleet_blame_clock(sleet_context *ctx, const sleet_value *row);

/* Waiting */

/* Calls `timer` once after `delay`, in place of any earlier request. SLEET_FOREVER cancels. */
void sleet_timer_set(sleet_context *ctx, sleet_duration delay);

/* Calls `wake`, and resumes a callback that returned SLEET_AGAIN. Any thread may call it until
 * `close` returns. Several calls may lead to one wake. */
void sleet_wake(sleet_context *ctx);

typedef enum sleet_readiness { SLEET_READABLE, SLEET_WRITABLE } sleet_readiness;

/* Wakes the task once, when `fd` is ready. A regular file is ready at once. */
sleet_status sleet_wake_when(sleet_context *ctx, int fd, sleet_readiness readiness);

/* While paused, a bolt is given no more tuples, which in time stops those upstream. Resuming must
 * depend neither on more input nor on a checkpoint: both wait behind those tuples. */
void sleet_input_pause(sleet_context *ctx, bool paused);

/* Metrics. Ask for them in `open`, and write through the pointer, which is valid until `close`.
 * They appear in the report, and all but SLEET_GAUGE_SUM gauges carry over from a checkpoint. A
 * name is a lower-case letter and then also digits and underscores; asking again gives the same
 * one. */

/* How the report combines the gauges of several tasks. The greatest is never less than 0. */
typedef enum sleet_gauge_kind { SLEET_GAUGE_SUM, SLEET_GAUGE_MAX } sleet_gauge_kind;

sleet_status sleet_counter(sleet_context *ctx, const char *name, uint64_t **out);
sleet_status sleet_gauge(sleet_context *ctx, const char *name, sleet_gauge_kind kind, double **out);

SLEET_END_API
#endif
