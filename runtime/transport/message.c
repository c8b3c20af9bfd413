#include "runtime/transport/message.h"

#include <stdlib.h>

enum { SPARE_BYTES_MAX = 2 << 20 }; /* of each size */

static struct message_stack *spares_of(message_pool *pool, size_t capacity) {
    if (capacity == BATCH_BYTES) return &pool->usual;
    return capacity == LARGE_BATCH_BYTES ? &pool->large : NULL;
}

static message *take_spare(struct message_stack *spares) {
    message *batch = spares ? spares->top : NULL;
    if (!batch) return NULL;
    spares->top = batch->next;
    spares->bytes -= batch->capacity;
    return batch;
}

message *message_new_batch(message_pool *pool, size_t bytes) {
    const size_t capacity = bytes <= BATCH_BYTES         ? BATCH_BYTES
                            : bytes <= LARGE_BATCH_BYTES ? LARGE_BATCH_BYTES
                                                         : message_align(bytes);
    message *batch = take_spare(spares_of(pool, capacity));
    if (!batch) batch = malloc(sizeof *batch + capacity);
    if (batch) *batch = (message){.capacity = capacity, .price = capacity, .room = capacity};
    return batch;
}

message *message_new_signal(message_kind kind, sleet_time watermark) {
    message *signal = malloc(sizeof *signal);
    if (signal) *signal = (message){.kind = kind, .watermark = watermark};
    return signal;
}

/* Its owner and each borrower let go of it once, in any order, and the last one frees it. */
static void let_go(message_pool *pool, message *p) {
    if (p->borrower_count) {
        p->borrower_count--;
        return;
    }
    struct message_stack *spares = spares_of(pool, p->capacity);
    if (!spares || spares->bytes >= SPARE_BYTES_MAX) {
        free(p);
        return;
    }
    p->next = spares->top;
    spares->top = p;
    spares->bytes += p->capacity;
}

void message_free(message_pool *pool, message *p) {
    if (!p) return;
    for (unsigned i = 0; i < p->lender_count; i++) let_go(pool, p->lenders[i]);
    let_go(pool, p);
}

void message_pool_release(message_pool *pool) {
    while (pool->usual.top) free(take_spare(&pool->usual));
    while (pool->large.top) free(take_spare(&pool->large));
}

void message_push(message_queue *queue, message *p) {
    message *last = queue->last;
    if (last && last->kind == MESSAGE_DATA && p->kind == MESSAGE_DATA && !p->capacity) {
        last->watermark = p->watermark;
        free(p);
        return;
    }
    p->next = NULL;
    *(last ? &last->next : &queue->first) = p;
    queue->last = p;
}

message *message_pop(message_queue *queue) {
    message *first = queue->first;
    if (first) queue->first = first->next;
    if (!queue->first) queue->last = NULL;
    return first;
}

void message_queue_clear(message_queue *queue, message_pool *pool) {
    while (queue->first) message_free(pool, message_pop(queue));
}

const sleet_message_id *message_id_copy_to(const void *anchors, size_t count,
                                           sleet_message_id *room) {
    if (!count) return NULL;
    *room = (sleet_message_id){memcpy(room + 1, anchors, count * sizeof(sleet_anchor)), count};
    return room;
}
