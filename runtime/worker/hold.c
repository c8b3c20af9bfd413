#include "runtime/worker/worker.h"

#include <stdlib.h>

/* Holds up to this size are used again. When the last of a burst ends, only a few are kept. */
enum { SPARE_ROOM_BYTES_MAX = 1024, IDLE_SPARES_MAX = 64 };

static sleet_hold *take_spare(hold_list *holds) {
    sleet_hold *hold = holds->spare;
    if (!hold) return NULL;
    holds->spare = hold->next;
    holds->spare_count--;
    return hold;
}

static sleet_hold *new_hold(hold_list *holds, size_t bytes) {
    sleet_hold *hold = take_spare(holds);
    if (hold && bytes <= hold->room_bytes) return hold;
    free(hold);
    hold = malloc(sizeof *hold + bytes);
    if (hold) hold->room_bytes = bytes;
    return hold;
}

static void give_back(hold_list *holds, sleet_hold *hold) {
    if (hold->room_bytes > SPARE_ROOM_BYTES_MAX) {
        free(hold);
    } else {
        hold->next = holds->spare;
        holds->spare = hold;
        holds->spare_count++;
    }
    while (!holds->first && holds->spare_count > IDLE_SPARES_MAX) free(take_spare(holds));
}

sleet_status sleet_hold_take(sleet_context *ctx, const sleet_tuple *in, sleet_hold **out) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    if (in->id && (!t->current.node || t->current.node->id != in->id))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "a tuple can be held once, by the callback that is given it");
    hold_list *holds = &t->bolt.holds;
    const size_t value_bytes = (sleet_values_footprint(sleet_tuple_values(in)) + 7) & ~(size_t)7;
    const size_t anchor_bytes = in->id ? in->id->count * sizeof(sleet_anchor) : 0;
    sleet_hold *hold = new_hold(holds, value_bytes + anchor_bytes);
    if (!hold) return SLEET_ERR_MEMORY;

    hold->watermark = t->bolt.settled;
    hold->streak = t->bolt.probe.streak;
    hold->origin = *in->origin;
    hold->tuple = *in;
    hold->tuple.origin = &hold->origin;
    hold->tuple.values = sleet_values_copy_to(sleet_tuple_values(in), hold->room).items;
    hold->node = (tree_node){NULL, 0};
    if (in->id) {
        hold->id.anchors = memcpy((char *)hold->room + value_bytes, in->id->anchors, anchor_bytes);
        hold->id.count = in->id->count;
        hold->tuple.id = &hold->id;
        hold->node = (tree_node){hold->tuple.id, t->current.node->children};
        t->current.node = &hold->node;
        sleet_hold_reset_timeout(ctx, hold);
    }
    hold->next = NULL;
    hold->previous = holds->last;
    *(holds->last ? &holds->last->next : &holds->first) = hold;
    *out = holds->last = hold;
    return SLEET_OK;
}

const sleet_tuple *sleet_hold_tuple(const sleet_hold *hold) {
    return &hold->tuple;
}

void sleet_hold_reset_timeout(sleet_context *ctx, sleet_hold *hold) {
    task *t = ctx->task;
    t->bolt.holds.overdue_at = 0;
    if (!hold->node.id) return;
    hold->expiry = sleet_time_add(t->schedule.free_time, ctx->plan->ack_timeout);
    t->bolt.holds.check_at = time_min(t->bolt.holds.check_at, hold->expiry);
}

static void end_hold(task *t, sleet_hold *hold) {
    hold_list *holds = &t->bolt.holds;
    if (t->current.node == &hold->node) t->current.node = NULL;
    *(hold->previous ? &hold->previous->next : &holds->first) = hold->next;
    *(hold->next ? &hold->next->previous : &holds->last) = hold->previous;
    holds->overdue_at = 0;
    t->worker->busy = true;
    give_back(holds, hold);
}

sleet_status sleet_hold_ack(sleet_context *ctx, sleet_hold *hold) {
    const sleet_status status = tree_ack(ctx->task, &hold->node);
    end_hold(ctx->task, hold);
    return status;
}

sleet_status sleet_hold_fail(sleet_context *ctx, sleet_hold *hold, const char *detail) {
    const sleet_status status =
        bolt_fail_tuple(ctx->task, &hold->tuple, hold->tuple.id ? &hold->node : NULL, detail);
    end_hold(ctx->task, hold);
    return status;
}

sleet_status sleet_hold_set_aside(sleet_context *ctx, sleet_hold *hold, sleet_reason reason,
                                  const char *detail) {
    current_input *current = &ctx->task->current;
    const current_input running = *current;
    *current = (current_input){.node = hold->node.id ? &hold->node : NULL};
    const sleet_status status =
        sleet_set_aside(ctx, &(sleet_reject){reason, detail, .schema = hold->origin.schema,
                                             .values = hold->tuple.values});
    *current = running;
    if (status == SLEET_OK) return sleet_hold_ack(ctx, hold);
    end_hold(ctx->task, hold);
    return status;
}

sleet_status hold_list_expire(task *t) {
    hold_list *holds = &t->bolt.holds;
    if (t->schedule.free_time < holds->check_at) return SLEET_OK;
    sleet_duration earliest = SLEET_FOREVER;
    for (sleet_hold *hold = holds->first; hold; hold = hold->next) {
        if (!hold->node.id) continue;
        if (hold->expiry > t->schedule.free_time) {
            earliest = time_min(earliest, hold->expiry);
        } else {
            SLEET_TRY(tree_fail(t, &hold->node));
            hold->node.id = NULL;
        }
    }
    /* Each check walks all holds, so they are spaced out: a timeout may come a little late. */
    holds->check_at = time_max(earliest, t->schedule.free_time + t->worker->plan->ack_timeout / 16);
    return SLEET_OK;
}

static void free_chain(sleet_hold *hold) {
    while (hold) {
        sleet_hold *next = hold->next;
        free(hold);
        hold = next;
    }
}

void hold_list_release(hold_list *holds) {
    free_chain(holds->first);
    free_chain(holds->spare);
}
