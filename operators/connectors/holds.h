/* The holds of a double-buffered sink, in which one batch fills while a helper thread writes the
 * other. In acked mode a tuple is held until its batch has been written. */
#ifndef CONNECTORS_HOLDS_H
#define CONNECTORS_HOLDS_H

#include <sleet/buffer.h>
#include <sleet/emit.h>

#define HOLDS_RENEW_EVERY SLEET_MILLIS(100)

/* All zeros is none. */
typedef struct batch_holds {
    sleet_buffer filling, writing; /* of sleet_hold pointers */
    sleet_time renew_at;
} batch_holds;

/* Holds a tuple of the batch that is filling, if its spout tracks it. */
static inline sleet_status holds_take(sleet_context *ctx, batch_holds *holds,
                                      const sleet_tuple *tuple) {
    if (!tuple->id) return SLEET_OK;
    sleet_hold *hold;
    SLEET_TRY(sleet_hold_take(ctx, tuple, &hold));
    return sleet_buffer_append(&holds->filling, &hold, sizeof hold);
}

/* The batch that was filling goes to the helper thread. */
static inline void holds_begin_write(batch_holds *holds) {
    const sleet_buffer spare = holds->writing;
    holds->writing = holds->filling;
    holds->filling = spare;
}

/* Tuples that the server refused are acked too: they would be refused again at every replay. */
static inline sleet_status holds_ack_written(sleet_context *ctx, batch_holds *holds) {
    sleet_hold *const *written = (sleet_hold *const *)holds->writing.data;
    for (size_t i = 0; i < holds->writing.size / sizeof *written; i++)
        SLEET_TRY(sleet_hold_ack(ctx, written[i]));
    holds->writing.size = 0;
    return SLEET_OK;
}

static inline void holds_reset_timeouts(sleet_context *ctx, const sleet_buffer *list) {
    sleet_hold *const *all = (sleet_hold *const *)list->data;
    for (size_t i = 0; i < list->size / sizeof *all; i++) sleet_hold_reset_timeout(ctx, all[i]);
}

/* Keeps the holds from timing out, since waiting for the server is no reason to replay. Returns how
 * soon it must be called again. */
static inline sleet_duration holds_renew(sleet_context *ctx, batch_holds *holds, sleet_time now) {
    if (!holds->filling.size && !holds->writing.size) return SLEET_FOREVER;
    if (now >= holds->renew_at) {
        holds_reset_timeouts(ctx, &holds->filling);
        holds_reset_timeouts(ctx, &holds->writing);
        holds->renew_at = sleet_time_add(now, HOLDS_RENEW_EVERY);
    }
    return holds->renew_at - now;
}

static inline void holds_release(batch_holds *holds) {
    sleet_buffer_release(&holds->filling);
    sleet_buffer_release(&holds->writing);
}

#endif
