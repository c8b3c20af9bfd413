#include "runtime/transport/parcel.h"

#include <stdlib.h>

enum { SPARE_BYTES_MAX = 2 << 20 }; /* of each size */

static struct parcel_stack *spares_of(parcel_pool *pool, size_t capacity) {
    if (capacity == BATCH_BYTES) return &pool->usual;
    return capacity == LARGE_BATCH_BYTES ? &pool->large : NULL;
}

static parcel *take_spare(struct parcel_stack *spares) {
    parcel *batch = spares ? spares->top : NULL;
    if (!batch) return NULL;
    spares->top = batch->next;
    spares->bytes -= batch->capacity;
    return batch;
}

parcel *parcel_new_batch(parcel_pool *pool, size_t bytes) {
    const size_t capacity = bytes <= BATCH_BYTES         ? BATCH_BYTES
                            : bytes <= LARGE_BATCH_BYTES ? LARGE_BATCH_BYTES
                                                         : parcel_align(bytes);
    parcel *batch = take_spare(spares_of(pool, capacity));
    if (!batch) batch = malloc(sizeof *batch + capacity);
    if (batch) *batch = (parcel){.capacity = capacity, .price = capacity, .room = capacity};
    return batch;
}

parcel *parcel_new_signal(parcel_kind kind, sleet_time watermark) {
    parcel *signal = malloc(sizeof *signal);
    if (signal) *signal = (parcel){.kind = kind, .watermark = watermark};
    return signal;
}

/* Its owner and each borrower let go of it once, in any order, and the last one frees it. */
static void let_go(parcel_pool *pool, parcel *p) {
    if (p->borrower_count) {
        p->borrower_count--;
        return;
    }
    struct parcel_stack *spares = spares_of(pool, p->capacity);
    if (!spares || spares->bytes >= SPARE_BYTES_MAX) {
        free(p);
        return;
    }
    p->next = spares->top;
    spares->top = p;
    spares->bytes += p->capacity;
}

void parcel_free(parcel_pool *pool, parcel *p) {
    if (!p) return;
    for (unsigned i = 0; i < p->lender_count; i++) let_go(pool, p->lenders[i]);
    let_go(pool, p);
}

void parcel_pool_release(parcel_pool *pool) {
    while (pool->usual.top) free(take_spare(&pool->usual));
    while (pool->large.top) free(take_spare(&pool->large));
}

void parcel_push(parcel_queue *queue, parcel *p) {
    parcel *last = queue->last;
    if (last && last->kind == PARCEL_DATA && p->kind == PARCEL_DATA && !p->capacity) {
        last->watermark = p->watermark;
        free(p);
        return;
    }
    p->next = NULL;
    *(last ? &last->next : &queue->first) = p;
    queue->last = p;
}

parcel *parcel_pop(parcel_queue *queue) {
    parcel *first = queue->first;
    if (first) queue->first = first->next;
    if (!queue->first) queue->last = NULL;
    return first;
}

void parcel_queue_clear(parcel_queue *queue, parcel_pool *pool) {
    while (queue->first) parcel_free(pool, parcel_pop(queue));
}

const sleet_message_id *message_id_copy_to(const void *anchors, size_t count,
                                           sleet_message_id *room) {
    if (!count) return NULL;
    *room = (sleet_message_id){memcpy(room + 1, anchors, count * sizeof(sleet_anchor)), count};
    return room;
}
