#include "runtime/worker/worker.h"

/* An output that is full for less than this is ordinary back pressure. */
static const sleet_duration held_up_max = SLEET_SECONDS(5);

void sleet_stall_set(const sleet_context *ctx, bool stalled) {
    if (TOO_EARLY(ctx)) return;
    task *t = ctx->task;
    if (atomic_exchange(&t->stall.stated, stalled) != stalled) sleet_wake(&t->context);
}

sleet_duration sleet_inputs_flowing_for(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return 0;
    const task *t = ctx->task;
    return t->stall.receiver_count ? 0 : t->schedule.free_time - t->stall.flowing_since;
}

void stall_note_turn(task *t) {
    if (!t->schedule.held_up) t->stall.held_up_since = t->worker->now;
}

void stall_take_message(task *t, receiver *in, message_kind kind) {
    if (kind == MESSAGE_STALLED && !in->stalled) {
        in->stalled = true;
        t->stall.receiver_count++;
    } else if ((kind == MESSAGE_FLOWING || kind == MESSAGE_END) && in->stalled) {
        in->stalled = false;
        t->stall.receiver_count--;
        t->stall.flowing_since = t->schedule.free_time;
    }
}

static bool is_held_up_for_long(const task *t) {
    return t->schedule.held_up && t->worker->now - t->stall.held_up_since >= held_up_max;
}

bool stall_is_passed_on(const task *t) {
    return atomic_load(&t->stall.stated) || t->stall.receiver_count || is_held_up_for_long(t);
}

sleet_time stall_deadline(const task *t) {
    return t->schedule.held_up && !is_held_up_for_long(t) ? t->stall.held_up_since + held_up_max
                                                          : SLEET_TIME_MAX;
}
