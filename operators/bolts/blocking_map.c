/* The blocking map. Each tuple is held, and becomes a request in a ring. The pool's threads finish
 * the requests in any order, and the task emits those at the front of the ring that are done. */
#include "rows.h"

#include <sleet/pool.h>
#include <stdatomic.h>

enum { PENDING_PER_THREAD = 16, THREADS_MAX = 1024, PENDING_MAX = 1 << 16 };
enum { PENDING_BYTES_MAX = 32 << 20 };
#define RENEW_HOLDS_EVERY SLEET_MILLIS(100)

/* From its submission until `done`, all but that and `hold` belongs to a helper thread. */
typedef struct pending_call {
    sleet_request request;
    row_call call;
    sleet_hold *hold;
    const sleet_tuple *tuple; /* the hold's */
    sleet_buffer written;     /* a copy of the call's `out`, with its text */
    sleet_status status;      /* the function's own, from its last try */
    sleet_error cause;
    atomic_bool done;
} pending_call;

typedef struct blocking_task {
    const sleet_blocking_map_config *config;
    row_layout layout;
    sleet_pool *pool;
    pending_call *ring;
    size_t capacity, first, count, bytes;
    sleet_value *scratch; /* for one output */
    sleet_refusals refusals;
    uint64_t *filtered, *retries;
} blocking_task;

/* On the helper threads */

/* The text may be in the thread's state, which its next call will overwrite. */
static sleet_status keep_written(pending_call *pending) {
    const sleet_values out = {pending->call.out, pending->call.write_count};
    SLEET_TRY(sleet_buffer_reserve(&pending->written, sleet_values_footprint(out)));
    sleet_values_copy_to(out, (sleet_value *)pending->written.data);
    return SLEET_OK;
}

static sleet_status run(sleet_pool_call *attempt) {
    const blocking_task *self = attempt->owner;
    const row_layout *layout = &self->layout;
    pending_call *pending = (pending_call *)attempt->request;
    row_call *call = &pending->call;
    const sleet_tuple *in = pending->tuple;
    for (size_t i = 0; i < layout->read_count; i++) call->in[i] = in->values[layout->read_at[i]];
    for (size_t i = 0; i < layout->write_count; i++)
        call->out[i] =
            layout->write_at[i] < layout->in_width ? in->values[layout->write_at[i]] : sleet_null();
    call->row.time = layout->time_at == SLEET_NO_FIELD ? in->origin->created : sleet_tuple_time(in);
    call->row.keep = true;
    call->row.state = attempt->state;
    call->row.err = &attempt->err;
    call->row.deadline = attempt->deadline;

    sleet_probe_hold(call->row.ctx, pending->hold);
    pending->status = self->config->apply(&call->row);
    sleet_probe_hold(call->row.ctx, NULL);
    SLEET_TRY(call_check_use(call));
    if (pending->status == SLEET_OK) return keep_written(pending);
    if (!call_sets_aside(pending->status)) return call_failure(call, pending->status);
    call_explain(call, pending->status, layout->reads);
    return SLEET_NACK;
}

static void finish(sleet_pool_call *attempt, sleet_status status) {
    pending_call *pending = (pending_call *)attempt->request;
    if (status != SLEET_NACK) pending->status = status;
    if (status != SLEET_OK) pending->cause = attempt->err;
    atomic_store(&pending->done, true);
}

static void release(sleet_pool_call *attempt) {
    const blocking_task *self = attempt->owner;
    if (self->config->release) self->config->release(attempt->state);
}

/* The plan */

static void keep_config(void *config, sleet_arena *arena) {
    sleet_blocking_map_config *kept = config;
    kept->reads = sleet_arena_fields(arena, kept->reads);
    kept->writes = sleet_arena_fields(arena, kept->writes);
    kept->server = sleet_arena_text(arena, kept->server);
}

static const char *fault_of(const sleet_blocking_map_config *config) {
    if (!config->apply) return "it needs a function in `apply`";
    if (config->threads > THREADS_MAX) return "`threads` can be at most 1024";
    if (config->max_pending > PENDING_MAX ||
        (config->max_pending && config->max_pending < config->threads))
        return "`max_pending` must be from `threads` to 65536";
    if ((config->timeout && config->timeout < SLEET_MILLIS(1)) ||
        (config->retry_for && config->retry_for != SLEET_NO_TIME &&
         config->retry_for < SLEET_MILLIS(1)))
        return "`timeout` and `retry_for` must be at least 1 ms; give them a unit, as in "
               "SLEET_SECONDS(30)";
    return NULL;
}

static sleet_status blocking_declare(sleet_context *ctx) {
    const sleet_blocking_map_config *config = sleet_config(ctx);
    const char *fault = fault_of(config);
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    sleet_declare_traits(ctx, SLEET_PASSES_THROUGH);
    SLEET_TRY(rows_declare_reads(ctx, config->reads));
    return rows_declare_writes(ctx, config->writes);
}

/* The task */

static sleet_status open_ring(sleet_context *ctx, blocking_task *self, size_t capacity) {
    const row_layout *layout = &self->layout;
    self->scratch =
        sleet_arena_alloc(sleet_context_arena(ctx), layout->out_width, sizeof *self->scratch);
    self->ring = sleet_arena_alloc(sleet_context_arena(ctx), capacity, sizeof *self->ring);
    if (!self->scratch || !self->ring) return SLEET_ERR_MEMORY;
    self->capacity = capacity;
    for (size_t i = 0; i < capacity; i++)
        SLEET_TRY(call_open(ctx, &self->ring[i].call, layout->read_count, layout->write_count,
                            self->config->config));
    return SLEET_OK;
}

static sleet_status blocking_open(sleet_context *ctx) {
    const sleet_blocking_map_config *config = sleet_config(ctx);
    const size_t threads = config->threads ? config->threads : 1;
    blocking_task *self = sleet_state(ctx);
    self->config = config;
    self->refusals.limit = config->refusals_max;
    SLEET_TRY(sleet_counter(ctx, "filtered", &self->filtered));
    SLEET_TRY(sleet_counter(ctx, "retries", &self->retries));
    SLEET_TRY(row_layout_make(ctx, config->reads, config->writes, &self->layout));
    SLEET_TRY(open_ring(ctx, self,
                        config->max_pending ? config->max_pending : PENDING_PER_THREAD * threads));
    const sleet_pool_config pool = {
        .task = ctx,
        .server = config->server,
        .owner = self,
        .threads = threads,
        .state_size = config->state_size,
        .timeout = config->timeout,
        .retry_for = config->retry_for,
        .run = run,
        .finish = finish,
        .release = release,
    };
    return sleet_pool_new(&pool, &self->pool, sleet_context_error(ctx));
}

static void blocking_close(sleet_context *ctx) {
    blocking_task *self = sleet_state(ctx);
    sleet_pool_free(self->pool);
    for (size_t i = 0; i < self->capacity; i++) {
        call_release(&self->ring[i].call);
        sleet_buffer_release(&self->ring[i].written);
    }
}

static pending_call *pending_at(const blocking_task *self, size_t place) {
    return &self->ring[(self->first + place) % self->capacity];
}

static void pause_if_full(sleet_context *ctx, const blocking_task *self) {
    sleet_input_pause(ctx, self->count == self->capacity || self->bytes >= PENDING_BYTES_MAX);
}

static sleet_status blocking_process(sleet_context *ctx, const sleet_tuple *in) {
    blocking_task *self = sleet_state(ctx);
    pending_call *pending = pending_at(self, self->count);
    SLEET_TRY(sleet_hold_take(ctx, in, &pending->hold));
    pending->tuple = sleet_hold_tuple(pending->hold);
    atomic_store(&pending->done, false);
    if (!self->count++ && sleet_job_mode(ctx) == SLEET_ACKED)
        sleet_timer_set(ctx, RENEW_HOLDS_EVERY);
    self->bytes += sleet_values_footprint(sleet_tuple_values(in));
    sleet_pool_submit(self->pool, &pending->request);
    pause_if_full(ctx, self);
    return SLEET_OK;
}

static sleet_status emit(sleet_context *ctx, blocking_task *self, pending_call *pending) {
    const row_layout *layout = &self->layout;
    const sleet_value *written = (const sleet_value *)pending->written.data;
    for (size_t i = 0; i < layout->in_width; i++) self->scratch[i] = pending->tuple->values[i];
    for (size_t i = 0; i < layout->write_count; i++)
        self->scratch[layout->write_at[i]] = written[i];
    return sleet_emit_with(ctx, (sleet_values){self->scratch, layout->out_width},
                           &(sleet_emit_options){.anchors = &pending->hold, .anchor_count = 1});
}

/* Acts on a call's result, and ends its hold. */
static sleet_status conclude(sleet_context *ctx, blocking_task *self, pending_call *pending) {
    const char *cause = pending->cause.message;
    if (pending->status == SLEET_NACK)
        SLEET_TRY(sleet_refusals_note_refused(&self->refusals, cause, sleet_context_error(ctx)));
    if (call_sets_aside(pending->status))
        return sleet_hold_set_aside(ctx, pending->hold, SLEET_FAILED, cause);
    if (pending->status != SLEET_OK) return sleet_fail(ctx, pending->status, "%s", cause);

    sleet_refusals_note_taken(&self->refusals, 1);
    if (pending->call.row.keep)
        SLEET_TRY(emit(ctx, self, pending));
    else
        ++*self->filtered;
    return sleet_hold_ack(ctx, pending->hold);
}

static sleet_status blocking_wake(sleet_context *ctx) {
    blocking_task *self = sleet_state(ctx);
    while (self->count && atomic_load(&pending_at(self, 0)->done)) {
        pending_call *pending = pending_at(self, 0);
        self->first = (self->first + 1) % self->capacity;
        self->count--;
        self->bytes -= sleet_values_footprint(sleet_tuple_values(pending->tuple));
        SLEET_TRY(conclude(ctx, self, pending));
    }
    *self->retries += sleet_pool_take_activity(self->pool).retries;
    pause_if_full(ctx, self);
    return SLEET_OK;
}

/* A call may wait for its turn, or for a server that is away, for longer than `ack_timeout`. To
 * have its tuple replayed meanwhile would only add to the queue. */
static sleet_status blocking_timer(sleet_context *ctx) {
    const blocking_task *self = sleet_state(ctx);
    for (size_t i = 0; i < self->count; i++)
        sleet_hold_reset_timeout(ctx, pending_at(self, i)->hold);
    if (self->count) sleet_timer_set(ctx, RENEW_HOLDS_EVERY);
    return SLEET_OK;
}

const sleet_operator sleet_blocking_map_operator = {
    .name = "blocking_map",
    .config_size = sizeof(sleet_blocking_map_config),
    .keep_config = keep_config,
    .declare = blocking_declare,
    .state_size = sizeof(blocking_task),
    .open = blocking_open,
    .close = blocking_close,
    .process = blocking_process,
    .wake = blocking_wake,
    .timer = blocking_timer,
};
