/* A test bench for one bolt: feed it tuples, watermarks and time, and read what it emitted. The
 * bolt runs in a real embedded job, on a clock that only the test moves. Each call that feeds it
 * returns once the job has nothing left to do, with the bolt's error if it failed. */
#ifndef SLEET_HARNESS_H
#define SLEET_HARNESS_H

#include <sleet/job.h>

SLEET_BEGIN_API

typedef struct sleet_harness sleet_harness;

/* A source that the test plays. The calls below name it by its index. */
typedef struct sleet_harness_input {
    const char *name; /* the source component: "in0", "in1" and so on */
    const sleet_fields *fields;
    const char *time;
    bool descending;

    /* By default only sleet_harness_watermark moves the watermark. With a lateness, which may be
     * SLEET_NO_TIME, it also follows the times that are pushed. */
    sleet_duration lateness;

    /* It is idle once sleet_harness_advance has passed this much time in silence: never. */
    sleet_duration idle_after;

    /* Like a broker's, its tuples come as they happen. Without a lateness, the watermark then
     * follows the times that are pushed, and each key goes by its own clock. */
    bool live;

    /* As in sleet_stream, and borrowed. */
    const char *metric;
    const sleet_fields *metrics;
} sleet_harness_input;

typedef struct sleet_harness_inputs {
    const sleet_harness_input *items;
    size_t count;
} sleet_harness_inputs;
#define SLEET_HARNESS_INPUTS(...) SLEET_LIST(sleet_harness_input, __VA_ARGS__)

typedef struct sleet_harness_config {
    /* As in a topology. Its name defaults to "bolt", and its inputs to all of these, in order. */
    sleet_component bolt;
    sleet_harness_inputs inputs;

    /* The named streams that the operator declares. "default", the component's own `streams`, the
     * side streams and "rejects" are always collected. */
    const sleet_fields *streams;

    /* `state` turns checkpoints on. `clock` and `checkpoint_every` are the harness's own. */
    sleet_options options;

    sleet_time now;            /* where the clock starts: 2024-01-01T00:00:00Z */
    sleet_time_unit time_unit; /* sleet_harness_take writes times as numbers of these: ISO 8601 */
} sleet_harness_config;

/* Plans and opens the bolt, and restores any checkpoint. The config is copied as the builder copies
 * a component; what `options` points to is borrowed. */
sleet_status sleet_harness_new(const sleet_harness_config *config, sleet_harness **out,
                               sleet_error *err);
void sleet_harness_free(sleet_harness *harness);

/* Feeding */

/* A tuple whose time is behind its input's watermark arrives late by that much. It is not taken if
 * the input has ended (SLEET_END), or is full because the bolt is paused (SLEET_AGAIN). */
sleet_status sleet_harness_push(sleet_harness *harness, size_t input, sleet_values values,
                                sleet_error *err);

/* Like push, but the bolt runs only when a later call needs it to, so tuples arrive in batches. */
sleet_status sleet_harness_queue(sleet_harness *harness, size_t input, sleet_values values,
                                 sleet_error *err);

/* Raises one input's watermark, in mirrored time if it is descending. */
sleet_status sleet_harness_watermark(sleet_harness *harness, size_t input, sleet_time watermark,
                                     sleet_error *err);

/* Moves both clocks in one jump. A timer that fell due fires once. */
sleet_status sleet_harness_advance(sleet_harness *harness, sleet_duration by, sleet_error *err);

sleet_status sleet_harness_end(sleet_harness *harness, size_t input, sleet_error *err);

/* Ends every input, and runs until the job is over. If the bolt makes it wait, the clock follows
 * real time meanwhile. */
sleet_status sleet_harness_finish(sleet_harness *harness, sleet_error *err);

/* For a bolt with threads or sockets: runs until `stream` has carried `count` tuples in all.
 * SLEET_ERR_TIMEOUT after `timeout` of real time. The bolt's clock stands still meanwhile. */
sleet_status sleet_harness_await(sleet_harness *harness, const char *stream, size_t count,
                                 sleet_duration timeout, sleet_error *err);

/* Recovery. Both need `options.state`. Only these calls and the end take a checkpoint. */

/* The clock stands still meanwhile, so `flush` may wait for a wake but not for time to pass. */
sleet_status sleet_harness_checkpoint(sleet_harness *harness, sleet_error *err);

/* Crashes the job, and restores the last checkpoint into `parallelism` tasks, or with 0 into as
 * many as before. What was emitted after it is forgotten, as an exactly-once sink would forget it.
 * The test pushes again what it had pushed since. */
sleet_status sleet_harness_restart(sleet_harness *harness, int parallelism, sleet_error *err);

/* Results. A `stream` of NULL is "default". */

/* How many tuples the stream has carried, and one of them or NULL. The tuple is lent until the
 * harness is restarted or freed. */
size_t sleet_harness_count(const sleet_harness *harness, const char *stream);
const sleet_tuple *sleet_harness_tuple(const sleet_harness *harness, const char *stream,
                                       size_t index);

/* What the stream has carried since the last take: a line for each tuple, of its values as JSON
 * without the outer quotes, joined by commas: "p1,1500,0.5,null\n". It is lent until the stream's
 * next take. NULL for a stream that is not collected, or when memory is out. */
const char *sleet_harness_take(sleet_harness *harness, const char *stream);

/* The last watermark that the bolt passed on; SLEET_TIME_MIN before the first. */
sleet_time sleet_harness_output_watermark(const sleet_harness *harness);

/* The bolt's metrics, as sleet_report_counter and sleet_report_gauge give them. */
uint64_t sleet_harness_counter(const sleet_harness *harness, const char *name);
double sleet_harness_gauge(const sleet_harness *harness, const char *name);

SLEET_END_API
#endif
