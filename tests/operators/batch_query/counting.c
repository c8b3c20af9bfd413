#include "counting.h"

#include <sleet/buffer.h>

typedef struct counting {
    uint64_t last;
    sleet_buffer failed; /* ids */
    sleet_time resume_at;
    uint64_t *acks, *replays;
} counting;

static sleet_status open_task(sleet_context *ctx) {
    counting *self = sleet_state(ctx);
    SLEET_TRY(sleet_counter(ctx, "acks", &self->acks));
    return sleet_counter(ctx, "replays", &self->replays);
}

static void close_task(sleet_context *ctx) {
    sleet_buffer_release(&((counting *)sleet_state(ctx))->failed);
}

static sleet_status emit(sleet_context *ctx, uint64_t id) {
    return sleet_emit_with(ctx, SLEET_VALUES(sleet_i64((int64_t)id)),
                           &(sleet_emit_options){.message_id = id});
}

static sleet_status next(sleet_context *ctx) {
    counting *self = sleet_state(ctx);
    const counting_config *config = sleet_config(ctx);
    if (self->failed.size) {
        self->failed.size -= sizeof(uint64_t);
        return emit(ctx,
                    ((const uint64_t *)self->failed.data)[self->failed.size / sizeof(uint64_t)]);
    }
    if (self->last == config->count) return SLEET_END;
    const sleet_time now = sleet_monotonic_time(ctx);
    if (now < self->resume_at) {
        sleet_timer_set(ctx, self->resume_at - now);
        return SLEET_AGAIN;
    }
    if (++self->last % 100 == 0) self->resume_at = now + config->pause;
    return emit(ctx, self->last);
}

static sleet_status ack(sleet_context *ctx, uint64_t id) {
    (void)id;
    ++*((counting *)sleet_state(ctx))->acks;
    return SLEET_OK;
}

static sleet_status fail(sleet_context *ctx, uint64_t id) {
    counting *self = sleet_state(ctx);
    ++*self->replays;
    return sleet_buffer_append(&self->failed, &id, sizeof id);
}

static sleet_status declare(sleet_context *ctx) {
    sleet_declare_traits(ctx, SLEET_REPLAY_SAFE);
    return SLEET_OK;
}

static sleet_status save(sleet_context *ctx) {
    const counting *self = sleet_state(ctx);
    return sleet_save(ctx, sleet_home_group(ctx), SLEET_VALUES(sleet_u64(self->last)));
}

static sleet_status restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    (void)key_group;
    return sleet_get_u64(record.items, &((counting *)sleet_state(ctx))->last);
}

const sleet_operator counting_operator = {
    .name = "counting",
    .config_size = sizeof(counting_config),
    .declare = declare,
    .state_size = sizeof(counting),
    .open = open_task,
    .close = close_task,
    .next = next,
    .ack = ack,
    .fail = fail,
    .save = save,
    .restore = restore,
};
