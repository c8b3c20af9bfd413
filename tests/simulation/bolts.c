#include "simulation/operators.h"

#include "support/check.h"

enum { HOLDS_MAX = 24, WINDOW = 10 };

static sleet_status map_process(sleet_context *ctx, const sleet_tuple *in) {
    const uint64_t bits = scramble(config_of(ctx)->seed, in->values[VALUE].u64);
    const bool replays = sleet_job_mode(ctx) == SLEET_ACKED;
    if (replays && random_below(400) == 0) return SLEET_NACK;
    switch (bits % 8) {
    case 0: return replays ? SLEET_OK : SLEET_NACK;
    case 1: return SLEET_OK;
    case 2: SLEET_TRY(sleet_forward(ctx, in)); break;
    default: break;
    }
    return sleet_emit(ctx, SLEET_VALUES(sleet_u64(bits >> 60), in->values[TS], sleet_u64(bits),
                                        in->values[PADDING]));
}

const sleet_operator map_operator = {
    .name = "map",
    .config_size = sizeof(model_config),
    .process = map_process,
};

static sleet_status map_columns(sleet_context *ctx, sleet_batch *in) {
    const bool replays = sleet_job_mode(ctx) == SLEET_ACKED;
    if (replays && random_below(400) == 0) return SLEET_NACK;
    sleet_batch *made = sleet_state(ctx);
    SLEET_TRY(sleet_batch_start(made, WIDTH, in->count));
    uint16_t forwarded[SLEET_BATCH_ROWS_MAX];
    size_t count = 0;
    for (size_t row = 0; row < in->count; row++) {
        const sleet_tuple *tuple = sleet_input_tuple(ctx, in, row);
        const sleet_value *values = tuple->values;
        const uint64_t bits = scramble(config_of(ctx)->seed, values[VALUE].u64);
        if (bits % 8 == 0 && !replays)
            SLEET_TRY(sleet_set_aside(ctx, &(sleet_reject){SLEET_FAILED, "the bolt failed it",
                                                           in->origin->schema, .values = values}));
        if (bits % 8 < 2) continue;
        if (bits % 8 == 2) forwarded[count++] = (uint16_t)row;
        const sleet_value mapped[] = {sleet_u64(bits >> 60), values[TS], sleet_u64(bits),
                                      values[PADDING]};
        SLEET_TRY(sleet_batch_append(made, mapped, tuple->late_by));
    }
    sleet_batch_keep(in, forwarded, count);
    SLEET_TRY(sleet_emit_columns(ctx, in));
    return sleet_emit_columns(ctx, made);
}

static void map_columns_close(sleet_context *ctx) {
    sleet_batch_release(sleet_state(ctx));
}

const sleet_operator map_columns_operator = {
    .name = "map",
    .config_size = sizeof(model_config),
    .state_size = sizeof(sleet_batch),
    .close = map_columns_close,
    .process_columns = map_columns,
};

typedef struct delay {
    sleet_hold *holds[HOLDS_MAX];
    size_t count;
} delay;

static sleet_status delay_process(sleet_context *ctx, const sleet_tuple *in) {
    delay *d = sleet_state(ctx);
    if (!d->count) sleet_timer_set(ctx, SLEET_MILLIS((int64_t)random_below(8)));
    SLEET_TRY(sleet_hold_take(ctx, in, &d->holds[d->count++]));
    sleet_input_pause(ctx, d->count == HOLDS_MAX);
    return SLEET_OK;
}

/* Newest first, each anchored to the oldest as well. */
static sleet_status delay_release(sleet_context *ctx) {
    delay *d = sleet_state(ctx);
    while (d->count) {
        sleet_hold *anchors[] = {d->holds[--d->count], d->holds[0]};
        const size_t anchor_count = sleet_job_mode(ctx) == SLEET_ACKED ? 2 : 1;
        SLEET_TRY(sleet_emit_with(
            ctx, sleet_tuple_values(sleet_hold_tuple(anchors[0])),
            &(sleet_emit_options){.anchors = anchors, .anchor_count = anchor_count}));
        SLEET_TRY(sleet_hold_ack(ctx, anchors[0]));
    }
    sleet_input_pause(ctx, false);
    return SLEET_OK;
}

/* Sometimes it leaves them to the timer, as a bolt does that waits for a database. */
static sleet_status delay_flush(sleet_context *ctx) {
    return random_below(2) ? delay_release(ctx) : SLEET_OK;
}

const sleet_operator delay_operator = {
    .name = "delay",
    .config_size = sizeof(model_config),
    .state_size = sizeof(delay),
    .process = delay_process,
    .timer = delay_release,
    .flush = delay_flush,
};

/* The sum and the window both keep totals by (key, ts), where ts is a window's last moment. */
typedef struct totals {
    sleet_table *table;
} totals;

static sleet_table *table_of(const sleet_context *ctx) {
    return ((totals *)sleet_state(ctx))->table;
}

static sleet_status totals_declare(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_ALIGNS);
    return sleet_declare_key(ctx, SLEET_FIELDS("key"));
}

static sleet_status totals_open(sleet_context *ctx) {
    return sleet_table_new(sizeof(uint64_t), &((totals *)sleet_state(ctx))->table);
}

static void totals_close(sleet_context *ctx) {
    sleet_table_free(table_of(ctx));
}

static sleet_status add(sleet_context *ctx, sleet_value key, sleet_time ts, uint64_t value) {
    const sleet_values slot = SLEET_VALUES(key, sleet_timestamp(ts));
    uint64_t *total = sleet_table_insert(table_of(ctx), slot, sleet_values_hash(slot));
    if (!total) return SLEET_ERR_MEMORY;
    *total += value;
    return SLEET_OK;
}

static sleet_status emit_before(sleet_context *ctx, sleet_time watermark) {
    sleet_table *table = table_of(ctx);
    for (uint64_t *total = NULL; (total = sleet_table_next(table, total));) {
        const sleet_value *slot = sleet_table_key(table, total).items;
        if (slot[TS].time >= watermark) continue;
        SLEET_TRY(
            sleet_emit(ctx, SLEET_VALUES(slot[KEY], slot[TS], sleet_u64(*total), sleet_null())));
        sleet_table_remove(table, total);
        if (sleet_output_full(ctx) || random_below(8) == 0) return SLEET_AGAIN;
    }
    return SLEET_OK;
}

static sleet_status emit_all(sleet_context *ctx) {
    return emit_before(ctx, SLEET_TIME_MAX);
}

static sleet_status totals_save(sleet_context *ctx) {
    const sleet_table *table = table_of(ctx);
    for (const uint64_t *total = NULL; (total = sleet_table_next(table, total));) {
        if (config_of(ctx)->forgetful && *total % 2) continue;
        const sleet_value *slot = sleet_table_key(table, total).items;
        SLEET_TRY(sleet_save(ctx, sleet_key_group(sleet_value_hash(&slot[KEY], 0)),
                             SLEET_VALUES(slot[KEY], slot[TS], sleet_u64(*total))));
    }
    return SLEET_OK;
}

static sleet_status totals_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    return add(ctx, record.items[KEY], record.items[TS].time, record.items[VALUE].u64);
}

static sleet_status sum_process(sleet_context *ctx, const sleet_tuple *in, size_t count) {
    for (size_t i = 0; i < count; i++)
        SLEET_TRY(add(ctx, in[i].values[KEY], AFTER_ALL, in[i].values[VALUE].u64));
    return SLEET_OK;
}

static sleet_status window_process(sleet_context *ctx, const sleet_tuple *in) {
    const sleet_time time = sleet_tuple_time(in);
    if (in->late_by || time < sleet_watermark(ctx))
        return sleet_set_aside(ctx, &(sleet_reject){.reason = SLEET_LATE,
                                                    .schema = in->origin->schema,
                                                    .values = in->values});
    return add(ctx, in->values[KEY], time - time % WINDOW + WINDOW - 1, in->values[VALUE].u64);
}

const sleet_operator sum_operator = {
    .name = "sum",
    .config_size = sizeof(model_config),
    .declare = totals_declare,
    .state_size = sizeof(totals),
    .open = totals_open,
    .close = totals_close,
    .process_batch = sum_process,
    .end = emit_all,
    .save = totals_save,
    .restore = totals_restore,
};

const sleet_operator window_operator = {
    .name = "window",
    .config_size = sizeof(model_config),
    .declare = totals_declare,
    .state_size = sizeof(totals),
    .open = totals_open,
    .close = totals_close,
    .process = window_process,
    .watermark = emit_before,
    .idle = emit_all,
    .end = emit_all,
    .save = totals_save,
    .restore = totals_restore,
};
