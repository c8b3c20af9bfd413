/* The transport of an embedded job, between its one worker and its coordinator. */
#include "runtime/transport/transport.h"

#include <sleet/buffer.h>
#include <stdlib.h>

typedef struct pair_end {
    transport base;
    struct pair_end *other;
    sleet_buffer inbox; /* frames, each after its size */
    size_t taken;
} pair_end;

static sleet_status pair_connect(transport *self, uint32_t node, const char *endpoint,
                                 sleet_error *err) {
    (void)self, (void)node, (void)endpoint, (void)err;
    return SLEET_OK;
}

static sleet_status pair_send(transport *self, uint32_t node, sleet_str frame, sleet_error *err) {
    (void)node;
    sleet_buffer *inbox = &((pair_end *)self)->other->inbox;
    if (sleet_buffer_reserve(inbox, sizeof frame.size + frame.size) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    SLEET_TRY(sleet_buffer_append(inbox, &frame.size, sizeof frame.size));
    return sleet_buffer_append(inbox, frame.data, frame.size);
}

static sleet_status pair_receive(transport *self, sleet_str *frame, sleet_error *err) {
    (void)err;
    pair_end *end = (pair_end *)self;
    if (end->taken == end->inbox.size) {
        end->taken = end->inbox.size = 0;
        return SLEET_AGAIN;
    }
    memcpy(&frame->size, end->inbox.data + end->taken, sizeof frame->size);
    frame->data = end->inbox.data + end->taken + sizeof frame->size;
    end->taken += sizeof frame->size + frame->size;
    return SLEET_OK;
}

static void pair_free(transport *self) {
    sleet_buffer_release(&((pair_end *)self)->inbox);
    free(self);
}

sleet_status transport_new_pair(transport **first, transport **second) {
    pair_end *a = calloc(1, sizeof *a), *b = calloc(1, sizeof *b);
    if (!a || !b) {
        free(a);
        free(b);
        return SLEET_ERR_MEMORY;
    }
    a->base = b->base = (transport){"", -1, pair_connect, pair_send, pair_receive, pair_free};
    a->other = b;
    b->other = a;
    *first = &a->base;
    *second = &b->base;
    return SLEET_OK;
}
