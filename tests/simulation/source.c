#include "simulation/operators.h"

#include "support/check.h"

enum { KEYS = 12, DISORDER = 12, LATENESS = 8, PADDING_MAX = 80000 };

typedef struct partition {
    bool owned;
    uint32_t position;
    sleet_event_clock clock;
} partition;

typedef struct source {
    partition partitions[PARTITIONS];
    bool out[PARTITIONS]
            [PARTITION_LENGTH_MAX]; /* acked mode: emitted, and not yet acked or failed */
    sleet_time silent_until;
    bool lingered;
} source;

static uint32_t group_of(size_t index) {
    return (uint32_t)index * SLEET_KEY_GROUPS / PARTITIONS;
}

static sleet_status source_declare(sleet_context *ctx) {
    return sleet_declare_stream(
        ctx,
        &(sleet_stream){.fields = SLEET_FIELDS("key", "ts", "value", "padding"), .time = "ts"});
}

static sleet_status source_open(sleet_context *ctx) {
    source *s = sleet_state(ctx);
    for (size_t i = 0; i < PARTITIONS; i++)
        s->partitions[i] =
            (partition){sleet_owns_group(ctx, group_of(i)), 0, {LATENESS, SLEET_TIME_MIN}};
    return SLEET_OK;
}

static sleet_status emit_reading(sleet_context *ctx, size_t index) {
    static const char padding[PADDING_MAX];
    source *s = sleet_state(ctx);
    const model_config *config = config_of(ctx);
    partition *p = &s->partitions[index];
    const uint32_t position = p->position++;
    const bool tracked = sleet_job_mode(ctx) == SLEET_ACKED;
    if (tracked && (config->outside->acked[index][position] || s->out[index][position]))
        return SLEET_OK;
    s->out[index][position] = true;

    const uint64_t id = index * PARTITION_LENGTH_MAX + position + 1,
                   bits = scramble(config->seed, id);
    const sleet_time time = position + (sleet_time)(bits % DISORDER);
    const size_t padded = (bits >> 8) % 4 ? 0 : (size_t)((bits >> 16) % (config->padding_max + 1));
    return sleet_emit_with(
        ctx,
        SLEET_VALUES(sleet_u64((bits >> 32) % KEYS), sleet_timestamp(time), sleet_u64(bits),
                     sleet_binary(padding, padded)),
        &(sleet_emit_options){.message_id = id,
                              .late_by = sleet_event_clock_observe(&p->clock, time)});
}

static sleet_status fall_silent(sleet_context *ctx, sleet_duration duration) {
    ((source *)sleet_state(ctx))->silent_until = sleet_monotonic_time(ctx) + duration;
    return SLEET_AGAIN;
}

static sleet_status source_next(sleet_context *ctx) {
    source *s = sleet_state(ctx);
    const model_config *config = config_of(ctx);
    if (sleet_monotonic_time(ctx) < s->silent_until) return SLEET_AGAIN;
    if (config->stalls && random_below(20) == 0)
        return fall_silent(ctx, SLEET_MILLIS((int64_t)random_below(60)));

    sleet_time watermark = SLEET_TIME_MAX;
    for (size_t i = 0; i < PARTITIONS; i++) {
        const partition *p = &s->partitions[i];
        if (!p->owned || p->position == config->length) continue;
        SLEET_TRY(emit_reading(ctx, i));
        if (p->clock.watermark < watermark) watermark = p->clock.watermark;
    }
    if (watermark == SLEET_TIME_MAX) {
        if (s->lingered) return SLEET_END;
        s->lingered = true;
        return fall_silent(ctx, config->linger);
    }
    if (sleet_job_mode(ctx) != SLEET_ACKED) sleet_watermark_advance(ctx, watermark);
    return random_below(4) ? SLEET_OK : SLEET_AGAIN;
}

static sleet_status source_ack(sleet_context *ctx, uint64_t id) {
    config_of(ctx)
        ->outside->acked[(id - 1) / PARTITION_LENGTH_MAX][(id - 1) % PARTITION_LENGTH_MAX] = true;
    return SLEET_OK;
}

static sleet_status source_fail(sleet_context *ctx, uint64_t id) {
    source *s = sleet_state(ctx);
    const size_t index = (size_t)((id - 1) / PARTITION_LENGTH_MAX);
    const uint32_t position = (uint32_t)((id - 1) % PARTITION_LENGTH_MAX);
    s->out[index][position] = false;
    if (position < s->partitions[index].position) s->partitions[index].position = position;
    return SLEET_OK;
}

static sleet_status source_save(sleet_context *ctx) {
    const source *s = sleet_state(ctx);
    for (size_t i = 0; i < PARTITIONS; i++) {
        const partition *p = &s->partitions[i];
        if (p->owned)
            SLEET_TRY(sleet_save(
                ctx, group_of(i),
                SLEET_VALUES(sleet_u64(i), sleet_u64(p->position), sleet_i64(p->clock.watermark))));
    }
    return SLEET_OK;
}

static sleet_status source_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    partition *p = &((source *)sleet_state(ctx))->partitions[record.items[0].u64];
    p->position = (uint32_t)record.items[1].u64;
    p->clock.watermark = record.items[2].i64;
    return SLEET_OK;
}

const sleet_operator source_operator = {
    .name = "source",
    .config_size = sizeof(model_config),
    .declare = source_declare,
    .state_size = sizeof(source),
    .open = source_open,
    .next = source_next,
    .ack = source_ack,
    .fail = source_fail,
    .save = source_save,
    .restore = source_restore,
};
