/* Bolts from one function: a map, a filter, a keyed bolt, and a map that may block.
 *
 * Each names the fields that its function reads and writes. Those are checked and resolved when the
 * topology is planned, and all other fields pass through untouched, as does lateness. Several
 * inputs must have the same fields. Counter: "filtered", the tuples that were not kept. */
#ifndef SLEET_BOLTS_H
#define SLEET_BOLTS_H

#include <sleet/operator.h>
#include <sleet/thread.h>

SLEET_BEGIN_API

/* One tuple, as the function sees it. All of it is lent until the function returns. */
typedef struct sleet_row {
    const sleet_value *in; /* one for each of `reads`; NULL in a timer */

    /* One for each of `writes`, at first null or the value that it replaces; NULL in a timer. Text
     * is copied after the function has returned, so it must not be on its stack. */
    sleet_value *out;

    bool keep;       /* true at first; false drops the tuple */
    sleet_time time; /* the event time, or on a stream that has none the time of arrival */
    void *state;     /* a keyed bolt's for this key, or a blocking map's for this thread */

    const void *config; /* the bolt's `config` */
    sleet_context *ctx; /* a blocking map may give it to sleet_log alone */
    sleet_error *err;   /* for the cause of a failure */

    sleet_deadline deadline; /* a blocking map must not wait past it */
} sleet_row;

/* SLEET_NACK, SLEET_ERR_TYPE and SLEET_ERR_RANGE set this tuple aside as `failed`, in every mode,
 * and the job goes on. Any other error fails the job. */
typedef sleet_status sleet_row_function(sleet_row *row);

/* Gives the reason, and returns SLEET_NACK: return sleet_row_set_aside(row, "%g is too hot", t); */
sleet_status sleet_row_set_aside(sleet_row *row, const char *format, ...) SLEET_PRINTF(2, 3);

/* Makes out[index] a string. */
sleet_status sleet_row_printf(sleet_row *row, size_t index, const char *format, ...)
    SLEET_PRINTF(3, 4);

/* Map and filter */

typedef struct sleet_map_config {
    const sleet_fields *reads;

    /* A field that the input has is replaced, and any other is added at the end. The event time
     * cannot be replaced. A map needs at least one, and a filter has none. */
    const sleet_fields *writes;

    sleet_row_function *apply;
    const void *config; /* always borrowed, by the builder too */
} sleet_map_config;

extern const sleet_operator sleet_map_operator, sleet_filter_operator;
#define SLEET_MAP(...) SLEET_USE(sleet_map_operator, sleet_map_config, __VA_ARGS__)
#define SLEET_FILTER(...) SLEET_USE(sleet_filter_operator, sleet_map_config, __VA_ARGS__)

/* Passes several inputs on as one stream, in the order in which their tuples arrive. */
extern const sleet_operator sleet_union_operator;
#define SLEET_UNION() .type = (&sleet_union_operator)

/* The keyed bolt: a map whose function has state for each key. The runtime saves it, restores it,
 * and moves it with its key when the number of workers changes. What a function did to the state
 * stays, even if its tuple is then set aside.
 *
 * A key's tuples come in order of time from whole files, and with an `event_timer` from any input
 * on which keys do not go by their own clocks. They wait for the watermark to that end. Otherwise
 * they come as they arrive. Gauge: "state_bytes". */

/* A key's state as an earlier program saved it. */
typedef struct sleet_saved_state {
    unsigned version; /* its `state_version` */
    sleet_str bytes;  /* `state_size` of them, with no alignment */

    /* In place of both, from the operator in `replaces`: its record's values after the key. */
    sleet_values values;
} sleet_saved_state;

typedef struct sleet_keyed_bolt_config {
    const sleet_fields *key; /* none: one task has one state for all tuples */
    const sleet_fields *reads, *writes;

    /* In place of `writes`: no input passes on, and the output is what sleet_row_emit is given. Its
     * fields are the key, the event time if the input has one, and these. */
    const sleet_fields *emits;

    sleet_row_function *process;
    const void *config; /* always borrowed, by the builder too */

    /* A new key's state is zeroed. It is saved byte for byte, so it must hold no pointer. */
    size_t state_size;

    /* Raise the version when the state's meaning changes. Saved state of another version or size
     * goes to `migrate`, which fills a zeroed state. Without that, or after an error from it, the
     * checkpoint is refused. */
    unsigned state_version;
    sleet_status (*migrate)(const sleet_saved_state *saved, void *state);

    /* The name of a hand-written operator whose checkpoints this bolt takes over, by `migrate`.
     * Each of its records must begin with the key. Later checkpoints are kept under this name too,
     * so leave it in the config. */
    const char *replaces;

    sleet_row_function *event_timer; /* see sleet_row_wake_at */
    sleet_row_function *wall_timer;  /* see sleet_row_wake_after */

    /* A key with no timer is forgotten after this long without a tuple: never. The wait goes on
     * through restarts, and allows for a backlog as that of sleet_row_wake_after does. */
    sleet_duration expire_after;

    size_t state_bytes_max; /* the bytes that each task may hold, or the job fails: 256 MiB */
} sleet_keyed_bolt_config;

extern const sleet_operator sleet_keyed_operator;
#define SLEET_KEYED(...) SLEET_USE(sleet_keyed_operator, sleet_keyed_bolt_config, __VA_ARGS__)

/* The calls from here to the blocking map are for a keyed bolt's functions. One for which the
 * config does not provide fails the job, even if its status is ignored. */

sleet_values sleet_row_key(sleet_row *row);

/* Emits the key, `row->time` and a value for each of `emits`. */
sleet_status sleet_row_emit(sleet_row *row, sleet_values values);

/* A key has one timer of each kind. Setting it again moves it, and it fires once. */

/* Calls `event_timer` with this `time`, after the key's tuples before that time and ahead of the
 * others. A live key that falls silent is taken to go on with the wall clock. At the end of input,
 * a timer that is left fires. SLEET_TIME_MAX cancels it. */
sleet_status sleet_row_wake_at(sleet_row *row, sleet_time time);

/* Calls `wall_timer` after `delay`, with a `time` that much later than this row's. The count stands
 * still while the bolt's output is full. It does not end while an input is stalled, as when a
 * broker is away. After a stall or a restart it leaves the backlog time to arrive: a tenth of the
 * delay, from one to ten minutes, or all of a shorter delay. The end of input and SLEET_FOREVER
 * cancel it. */
sleet_status sleet_row_wake_after(sleet_row *row, sleet_duration delay);

/* Zeroes the state and cancels both timers. The key's memory is freed, unless it is used again. */
sleet_status sleet_row_forget(sleet_row *row);

/* The blocking map: a map whose function runs on helper threads, for an HTTP or a database call.
 * Tuples leave in the order in which they came. A checkpoint waits for the calls that are under
 * way, and those after it are made again after a crash.
 *
 * It follows <sleet/fault.h>: after SLEET_ERR_IO or SLEET_ERR_TIMEOUT it says why, pauses and calls
 * the function again. It counts "retries". */

typedef struct sleet_blocking_map_config {
    const sleet_fields *reads, *writes; /* as a map's, but it may write none */
    sleet_row_function *apply;
    const void *config; /* always borrowed, by the builder too */

    size_t threads;     /* for each task: 1. With more, calls overlap. */
    size_t max_pending; /* the tuples at which input pauses: 16 for each thread */

    /* Each thread has this many zeroed bytes, for a connection. It ends by calling `release`. */
    size_t state_size;
    void (*release)(void *state);

    /* As in sleet_pool_config. When `retry_for` has passed, the job fails. */
    const char *server;
    sleet_duration timeout, retry_for;

    uint64_t refusals_max; /* of SLEET_NACK; see sleet_refusals */
} sleet_blocking_map_config;

extern const sleet_operator sleet_blocking_map_operator;
#define SLEET_BLOCKING_MAP(...) \
    SLEET_USE(sleet_blocking_map_operator, sleet_blocking_map_config, __VA_ARGS__)

SLEET_END_API
#endif
