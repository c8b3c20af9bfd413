/* The Window bolt: which pane takes a tuple, and when windows close. */
#include "output.h"
#include "saved.h"

#include <stdio.h>

enum { LIMIT_DEFAULT = 256 << 20, PREFETCH_DISTANCE = 8 };

typedef struct window_task {
    window_store store;
    window_output output;
    window_restorer restorer;
    sleet_value *key;   /* room for one */
    bool key_is_hashed; /* a tuple's key_hash is that of the whole key */
    size_t limit;
    double *state_bytes;

    /* While all inputs are idle, event time is taken to go on from `idle_from` with the clock. */
    bool idle;
    sleet_time idle_from, idle_since;
} window_task;

static sleet_status window_open(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    window_plan *plan = &self->store.plan;
    SLEET_TRY(window_plan_make(ctx, plan));
    self->limit = plan->config->state_bytes_max ? plan->config->state_bytes_max : LIMIT_DEFAULT;
    self->key_is_hashed =
        plan->key_count && sleet_fields_equal(plan->config->key, sleet_input_partition(ctx, 0));
    self->key = sleet_arena_alloc(sleet_context_arena(ctx), plan->key_count, sizeof *self->key);
    if (!self->key) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &self->state_bytes));
    SLEET_TRY(window_output_open(ctx, &self->output, plan));
    return window_store_open(&self->store);
}

static void window_close(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    window_store_release(&self->store);
    window_output_release(&self->output);
}

/* Closing windows */

static sleet_status close_due(sleet_context *ctx, window_task *self, window_series *series) {
    SLEET_TRY(window_output_emit(ctx, &self->output, &self->store, series));
    return window_series_advance(&self->store, series);
}

/* Closes the windows that end at or before this (mirrored) time. */
static sleet_status close_until(sleet_context *ctx, window_task *self, sleet_time time) {
    window_store *store = &self->store;
    const int64_t open_pane = window_pane_at(&store->plan, time);
    for (window_series *series; (series = window_store_earliest(store));) {
        if (series->due >= open_pane) break;
        if (sleet_output_full(ctx)) return SLEET_AGAIN;
        if (series->due > store->closed) store->closed = series->due;
        SLEET_TRY(close_due(ctx, self, series));
    }
    *self->state_bytes = (double)window_store_bytes(store);
    return SLEET_OK;
}

/* The least (mirrored) time in any window that is open at this watermark. */
static sleet_time earliest_open(const window_plan *plan, sleet_time watermark) {
    const int64_t window = window_first_with(plan, window_pane_at(plan, watermark));
    sleet_time time;
    return __builtin_mul_overflow(window_first_pane(plan, window), plan->pane_width, &time)
               ? SLEET_TIME_MIN
               : time;
}

static sleet_status window_watermark(sleet_context *ctx, sleet_time watermark) {
    window_task *self = sleet_state(ctx);
    if (self->store.plan.by_count) return SLEET_OK;
    self->idle = false; /* the inputs are speaking, if only to other tasks */
    if (watermark > self->store.newest) self->store.newest = watermark;
    SLEET_TRY(close_until(ctx, self, watermark));
    sleet_watermark_limit(ctx, earliest_open(&self->store.plan, watermark));
    return SLEET_OK;
}

/* Flushing at once would cut an hour's window short at the first quiet minute, and leave the rest
 * of that hour late. So a window closes when the clock says that it is over. */
static sleet_status window_timer(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    if (!self->idle) return SLEET_OK;
    const sleet_time now =
        sleet_time_add(self->idle_from, sleet_monotonic_time(ctx) - self->idle_since);
    const sleet_status status = close_until(ctx, self, now);
    if (status != SLEET_OK && status != SLEET_AGAIN) return status;
    const window_series *next = window_store_earliest(&self->store);
    if (!next) return SLEET_OK;
    const sleet_time end = (next->due + 1) * self->store.plan.pane_width;
    sleet_timer_set(ctx, end > now ? sleet_time_sub(end, now) : 0);
    return SLEET_OK;
}

static sleet_status window_idle(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    if (self->idle || self->store.plan.by_count) return SLEET_OK;
    self->idle = true;
    self->idle_from = self->store.newest;
    self->idle_since = sleet_monotonic_time(ctx);
    return window_timer(ctx);
}

/* By count: whether the series has tuples that were in no window so far. */
static bool has_unreported(const window_plan *plan, const window_series *series) {
    const bool none_closed = series->due == plan->size - 1;
    return none_closed || series->seen > (series->due - plan->slide + 1) * plan->pane_width;
}

static sleet_status window_end(sleet_context *ctx) {
    window_task *self = sleet_state(ctx);
    window_store *store = &self->store;
    if (!store->plan.by_count) return close_until(ctx, self, SLEET_TIME_MAX);
    for (window_series *series = NULL; (series = sleet_table_next(store->series, series));) {
        if (sleet_output_full(ctx)) return SLEET_AGAIN;
        if (has_unreported(&store->plan, series))
            SLEET_TRY(window_output_emit(ctx, &self->output, store, series));
        window_series_remove(store, series);
    }
    *self->state_bytes = (double)window_store_bytes(store);
    return SLEET_OK;
}

/* Tuples */

static sleet_status set_aside(sleet_context *ctx, const sleet_tuple *in, sleet_reason reason,
                              const char *detail) {
    return sleet_set_aside(
        ctx, &(sleet_reject){reason, detail, .schema = in->origin->schema, .values = in->values});
}

static window_series *series_of(window_task *self, const sleet_tuple *in) {
    const window_plan *plan = &self->store.plan;
    const sleet_values key = {self->key, plan->key_count};
    for (size_t i = 0; i < key.count; i++) self->key[i] = in->values[plan->key_fields[i]];
    window_series *series = sleet_table_insert(
        self->store.series, key, self->key_is_hashed ? in->key_hash : sleet_values_hash(key));
    if (series) series->group = sleet_key_group(in->key_hash);
    return series;
}

static sleet_status add_to_pane(window_store *store, window_series *series, int64_t number,
                                const sleet_tuple *in, int64_t place) {
    const window_plan *plan = &store->plan;
    window_pane *pane = window_pane_get(store, series, number);
    if (!pane) return SLEET_ERR_MEMORY;
    if (plan->config->apply) return window_pane_keep(store, pane, sleet_tuple_values(in));
    const sleet_value any = sleet_bool(true);
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const size_t field = plan->aggregate_fields[i];
        SLEET_TRY(partial_add(&pane->partials[i], plan->aggregates[i].kind,
                              field == SLEET_NO_FIELD ? &any : &in->values[field], place,
                              &store->pane_bytes));
    }
    return SLEET_OK;
}

static sleet_status take_by_count(sleet_context *ctx, window_task *self, const sleet_tuple *in) {
    const window_plan *plan = &self->store.plan;
    window_series *series = series_of(self, in);
    if (!series) return SLEET_ERR_MEMORY;
    if (!series->seen) series->due = window_first_with(plan, 0);
    const int64_t place = series->seen++;
    SLEET_TRY(add_to_pane(&self->store, series, window_pane_at(plan, place), in, place));
    return window_pane_at(plan, series->seen) > series->due ? close_due(ctx, self, series)
                                                            : SLEET_OK;
}

static sleet_status take_by_time(sleet_context *ctx, window_task *self, const sleet_tuple *in) {
    window_store *store = &self->store;
    const window_plan *plan = &store->plan;
    const sleet_time time = sleet_time_mirror(sleet_tuple_time(in), plan->descending);
    const sleet_duration margin = 2 * plan->size * plan->pane_width;
    if (time < SLEET_TIME_MIN + margin || time > SLEET_TIME_MAX - margin)
        return set_aside(ctx, in, SLEET_MALFORMED,
                         "its time is too near 1678 or 2262 for a window");
    if (in->late_by) return set_aside(ctx, in, SLEET_LATE, "it is behind its source's watermark");
    const int64_t pane = window_pane_at(plan, time), first = window_first_with(plan, pane);
    if (first <= store->closed)
        return set_aside(ctx, in, SLEET_LATE, "its window closed while its input was idle");

    window_series *series = series_of(self, in);
    if (!series) return SLEET_ERR_MEMORY;
    if (!series->on_agenda || first < series->due)
        SLEET_TRY(window_series_await(store, series, first));
    if (time > store->newest) store->newest = time;
    return add_to_pane(store, series, pane, in, sleet_tuple_time(in));
}

static sleet_status take(sleet_context *ctx, window_task *self, const sleet_tuple *in) {
    const window_plan *plan = &self->store.plan;
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const size_t field = plan->aggregate_fields[i];
        if (field == SLEET_NO_FIELD ||
            partial_accepts(plan->aggregates[i].kind, &in->values[field]))
            continue;
        char detail[160];
        snprintf(detail, sizeof detail, "\"%.100s\" is not a number", plan->aggregates[i].field);
        return set_aside(ctx, in, SLEET_MALFORMED, detail);
    }
    return (plan->by_count ? take_by_count : take_by_time)(ctx, self, in);
}

static sleet_status window_process_batch(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    window_task *self = sleet_state(ctx);
    self->idle = false;
    for (size_t i = 0; i < count; i++) {
        if (self->key_is_hashed && i + PREFETCH_DISTANCE < count)
            sleet_table_prefetch(self->store.series, in[i + PREFETCH_DISTANCE].key_hash);
        SLEET_TRY(take(ctx, self, &in[i]));
    }
    const size_t bytes = window_store_bytes(&self->store);
    *self->state_bytes = (double)bytes;
    if (bytes <= self->limit) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_LIMIT,
                      "the open windows of %zu keys exceed its state_bytes_max of %zu bytes",
                      sleet_table_count(self->store.series), self->limit);
}

/* Checkpoints */

static sleet_status save(sleet_context *ctx) {
    const window_task *self = sleet_state(ctx);
    return window_save(ctx, &self->store);
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    window_task *self = sleet_state(ctx);
    const sleet_status status = window_restore(&self->restorer, &self->store, key_group, record);
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status, "a window in the checkpoint is damaged");
}

const sleet_operator sleet_window_operator = {
    .name = "window",
    .config_size = sizeof(sleet_window_config),
    .keep_config = window_keep_config,
    .declare = window_declare,
    .state_size = sizeof(window_task),
    .open = window_open,
    .close = window_close,
    .process_batch = window_process_batch,
    .watermark = window_watermark,
    .idle = window_idle,
    .timer = window_timer,
    .end = window_end,
    .save = save,
    .restore = restore,
};
