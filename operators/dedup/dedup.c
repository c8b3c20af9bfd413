/* The Dedup bolt. It remembers keys in its history, which is exact, or where a false-positive rate
 * is stated in Bloom filters alone. Filters that a checkpoint brings back are asked either way,
 * until they expire. */
#include "saved.h"

/* How soon the gauges follow the input. */
static const sleet_duration gauge_delay = SLEET_MILLIS(250);

/* Under key clocks nothing tells when restored filters have expired for every key. They are kept
 * until some key's time is this far past them. */
static const sleet_duration clock_skew_max = SLEET_HOURS(24);

typedef struct dedup {
    dedup_settings settings;
    dedup_history history;
    dedup_filters filters;
    dedup_restorer restorer;
    sleet_value *record;      /* room for one of a checkpoint */
    sleet_key_columns hashed; /* the key's columns in the order of the filters' hash */
    size_t partition_count;   /* so many of them give the key group */
    sleet_time arrival;       /* the wall clock, kept from going back */
    bool gauges_due, warned;
    uint64_t *unchecked, *forgotten, forgotten_at_start;
    double *state_bytes, *fill, *rate;
} dedup;

/* The task */

static void release_series(sleet_context *ctx, void *series) {
    history_release_series(&((dedup *)sleet_state(ctx))->history, series);
}

static bool keeps_silent(sleet_context *ctx, void *series) {
    return history_keeps_silent(&((const dedup *)sleet_state(ctx))->history, series);
}

static uint32_t group_of_series(sleet_context *ctx, const void *series) {
    const dedup_history *history = &((const dedup *)sleet_state(ctx))->history;
    if (!history->by_group) return SLEET_KEY_GROUPS;
    return (uint8_t)*sleet_keyed_key(history->keyed, series).items->data;
}

static sleet_status save_series(sleet_context *ctx, void *series) {
    dedup *self = sleet_state(ctx);
    return dedup_save_series(ctx, &self->history, series, self->record);
}

static sleet_status find_hashed_columns(sleet_context *ctx, dedup *self) {
    const sleet_fields *partition = sleet_input_partition(ctx, 0);
    sleet_key_columns first, rest;
    SLEET_TRY(dedup_find_columns(ctx, partition, NULL, NULL, &first));
    SLEET_TRY(dedup_find_columns(ctx, self->settings.key, partition, NULL, &rest));
    size_t *all =
        sleet_arena_alloc(sleet_context_arena(ctx), first.count + rest.count, sizeof *all);
    if (!all) return SLEET_ERR_MEMORY;
    memcpy(mempcpy(all, first.items, first.count * sizeof *all), rest.items,
           rest.count * sizeof *all);
    self->hashed = (sleet_key_columns){all, first.count + rest.count};
    self->partition_count = first.count;
    return SLEET_OK;
}

static sleet_status dedup_open(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    SLEET_TRY(dedup_settings_make(ctx, &self->settings));
    self->record =
        sleet_arena_alloc(sleet_context_arena(ctx),
                          DEDUP_RECORD_EXTRA + sleet_input_count(ctx) + self->settings.key->count,
                          sizeof *self->record);
    if (!self->record) return SLEET_ERR_MEMORY;
    self->arrival = SLEET_TIME_MIN;
    self->restorer =
        (dedup_restorer){.ctx = ctx, .filters = &self->filters, .history = &self->history};
    dedup_filters_init(&self->filters, &self->settings);
    SLEET_TRY(history_open(ctx, &self->history, &self->settings,
                           (sleet_keyed_config){.is_busy = keeps_silent,
                                                .release = release_series,
                                                .save = save_series,
                                                .group = group_of_series}));
    SLEET_TRY(find_hashed_columns(ctx, self));
    SLEET_TRY(sleet_counter(ctx, "unchecked", &self->unchecked));
    SLEET_TRY(sleet_counter(ctx, "forgotten_early", &self->forgotten));
    self->filters.forgotten = self->history.forgotten = self->forgotten;
    SLEET_TRY(sleet_gauge(ctx, "state_bytes", SLEET_GAUGE_SUM, &self->state_bytes));
    SLEET_TRY(sleet_gauge(ctx, "fill", SLEET_GAUGE_MAX, &self->fill));
    return sleet_gauge(ctx, "false_positive_rate", SLEET_GAUGE_MAX, &self->rate);
}

static void dedup_close(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    dedup_restore_finish(&self->restorer);
    history_close(&self->history);
    dedup_filters_release(&self->filters);
}

static uint64_t keys_held(const dedup *self) {
    return self->filters.keys + self->history.store.entries;
}

static sleet_status update_gauges(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    set_store_collect(&self->history.store);
    const uint64_t capacity = self->filters.capacity + self->history.store.capacity;
    *self->state_bytes = (double)(self->filters.bytes + sleet_keyed_bytes(self->history.keyed));
    *self->fill = capacity ? (double)keys_held(self) / (double)capacity : 0;
    *self->rate = dedup_filters_rate(&self->filters);
    return SLEET_OK;
}

static void note_change(sleet_context *ctx, dedup *self) {
    if (!self->gauges_due) sleet_timer_set(ctx, gauge_delay);
    self->gauges_due = true;
    if (self->warned || *self->forgotten == self->forgotten_at_start) return;
    self->warned = true;
    sleet_log(ctx, SLEET_LOG_WARNING,
              "at its state_bytes_max of %zu bytes it forgets keys early, so duplicates may "
              "pass; raise the limit or shorten the window",
              self->settings.limit);
}

/* Time */

static bool goes_by_arrival(const dedup *self) {
    return self->settings.time_field == SLEET_NO_FIELD;
}

static sleet_status expire(dedup *self, sleet_time watermark) {
    dedup_filters_expire(&self->filters, watermark);
    return history_expire(&self->history, watermark);
}

static sleet_status follow_wall_clock(sleet_context *ctx, dedup *self) {
    const sleet_time now = sleet_wall_time(ctx);
    if (now > self->arrival) self->arrival = now;
    return expire(self, self->arrival);
}

static sleet_status dedup_timer(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    self->gauges_due = false;
    if (goes_by_arrival(self)) {
        SLEET_TRY(follow_wall_clock(ctx, self));
        if (keys_held(self)) sleet_timer_set(ctx, self->settings.window);
    }
    return update_gauges(ctx);
}

static sleet_status dedup_watermark(sleet_context *ctx, sleet_time watermark) {
    dedup *self = sleet_state(ctx);
    if (goes_by_arrival(self) || self->settings.key_clocks) return SLEET_OK;
    SLEET_TRY(expire(self, watermark));
    note_change(ctx, self);
    return SLEET_OK;
}

/* A job whose files have all been read may be run again for new ones, which can be of any time. */
static sleet_status dedup_end(sleet_context *ctx) {
    const dedup *self = sleet_state(ctx);
    sleet_keyed *keyed = self->history.keyed;
    const bool resets =
        self->settings.key_clocks && !sleet_inputs_live(ctx) && !sleet_is_draining(ctx);
    size_t cursor = 0;
    for (void *series; resets && (series = sleet_keyed_next(keyed, &cursor));) {
        sleet_keyed_mark_changed(keyed, series);
        for (size_t i = 0; i < sleet_input_count(ctx); i++)
            sleet_keyed_watermarks(keyed, series)[i] = SLEET_TIME_MIN;
    }
    return update_gauges(ctx);
}

/* Tuples */

static void read_times(const dedup *self, const sleet_batch *in, sleet_time *times) {
    if (goes_by_arrival(self)) {
        for (size_t row = 0; row < in->count; row++) times[row] = self->arrival;
        return;
    }
    const uint64_t *words = sleet_batch_column(in, self->settings.time_field).words;
    const sleet_time mirror = sleet_time_mirror(0, in->origin->schema->descending);
    for (size_t row = 0, count = in->count; row < count; row++)
        times[row] = (sleet_time)words[row] ^ mirror;
}

__attribute__((noinline)) static sleet_status
check_in_filters(dedup *self, const sleet_batch *in, const sleet_time *times, uint8_t *outcomes) {
    uint64_t hashes[SLEET_BATCH_ROWS_MAX], partition_hashes[SLEET_BATCH_ROWS_MAX];
    sleet_batch_hash(in, self->hashed, hashes);
    sleet_batch_hash(in, (sleet_key_columns){self->hashed.items, self->partition_count},
                     partition_hashes);
    if (self->settings.key_clocks && in->count)
        dedup_filters_expire(&self->filters, sleet_time_sub(times[0], clock_skew_max));

    dedup_key keys[SLEET_BATCH_ROWS_MAX];
    for (size_t row = 0; row < in->count; row++)
        keys[row] = (dedup_key){.hash = hashes[row],
                                .time = times[row],
                                .late_by = self->settings.key_clocks ? 0 : in->late_by[row],
                                .group = sleet_key_group(partition_hashes[row])};
    return dedup_filters_check(&self->filters, keys, in->count, outcomes);
}

/* Which rows are repeats cannot be predicted, so they are sorted out without a branch. */
static sleet_status pass_on(sleet_context *ctx, dedup *self, sleet_batch *in,
                            const uint8_t *outcomes) {
    uint16_t kept[SLEET_BATCH_ROWS_MAX], repeats[SLEET_BATCH_ROWS_MAX];
    size_t kept_count = 0, repeat_count = 0, unchecked = 0;
    for (size_t row = 0, count = in->count; row < count; row++) {
        kept[kept_count] = repeats[repeat_count] = (uint16_t)row;
        kept_count += outcomes[row] != DEDUP_REPEAT;
        repeat_count += outcomes[row] == DEDUP_REPEAT;
        unchecked += outcomes[row] == DEDUP_UNCHECKED;
    }
    *self->unchecked += unchecked;

    sleet_reject reject = {.reason = SLEET_DUPLICATE,
                           .detail = "its key was seen before",
                           .schema = in->origin->schema};
    for (size_t i = 0; i < repeat_count; i++) {
        const bool is_read = sleet_reject_is_read(ctx, SLEET_DUPLICATE);
        reject.values = is_read ? sleet_input_tuple(ctx, in, repeats[i])->values : NULL;
        SLEET_TRY(sleet_set_aside(ctx, &reject));
    }
    sleet_batch_keep(in, kept, kept_count);
    return sleet_emit_columns(ctx, in);
}

static sleet_status dedup_process(sleet_context *ctx, sleet_batch *in) {
    dedup *self = sleet_state(ctx);
    if (goes_by_arrival(self)) SLEET_TRY(follow_wall_clock(ctx, self));
    sleet_time times[SLEET_BATCH_ROWS_MAX];
    uint8_t outcomes[SLEET_BATCH_ROWS_MAX] = {DEDUP_NEW};
    read_times(self, in, times);
    if (!self->settings.confirms || self->filters.keys)
        SLEET_TRY(check_in_filters(self, in, times, outcomes));
    if (self->settings.confirms) {
        SLEET_TRY(history_check(&self->history, in, times, outcomes));
        SLEET_TRY(history_trim(&self->history));
    }
    note_change(ctx, self);
    return pass_on(ctx, self, in, outcomes);
}

/* Checkpoints */

static sleet_status save(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    SLEET_TRY(update_gauges(ctx));
    return dedup_save_filters(ctx, &self->filters);
}

static sleet_status explain_restore(sleet_context *ctx, sleet_status status) {
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status, "the keys in the checkpoint are damaged");
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    dedup *self = sleet_state(ctx);
    return explain_restore(ctx, dedup_restore(&self->restorer, key_group, record));
}

static sleet_status dedup_start(sleet_context *ctx) {
    dedup *self = sleet_state(ctx);
    self->forgotten_at_start = *self->forgotten;
    SLEET_TRY(explain_restore(ctx, dedup_restore_finish(&self->restorer)));
    dedup_filters_trim(&self->filters);
    SLEET_TRY(history_trim(&self->history));
    if (keys_held(self)) note_change(ctx, self);
    return update_gauges(ctx);
}

const sleet_operator sleet_dedup_operator = {
    .name = "dedup",
    .config_size = sizeof(sleet_dedup_config),
    .keep_config = dedup_keep_config,
    .declare = dedup_declare,
    .state_size = sizeof(dedup),
    .open = dedup_open,
    .start = dedup_start,
    .close = dedup_close,
    .process_columns = dedup_process,
    .watermark = dedup_watermark,
    .end = dedup_end,
    .timer = dedup_timer,
    .save = save,
    .restore = restore,
};
