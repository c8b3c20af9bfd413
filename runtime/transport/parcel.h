/* A parcel is what travels on a channel: a batch of tuples, or a signal that keeps its place among
 * the batches. Either ends with the sender's watermark. */
#ifndef RUNTIME_PARCEL_H
#define RUNTIME_PARCEL_H

#include <sleet/tuple.h>

/* The usual batch stays in the cache from one task to the next. A busy channel to another worker
 * takes large ones, since each frame wakes threads on both sides. */
enum { BATCH_BYTES = 16 << 10, LARGE_BATCH_BYTES = 128 << 10, LENDERS_MAX = 4 };

typedef enum parcel_kind {
    PARCEL_DATA, /* tuples, or none: the sender is active */
    PARCEL_IDLE,
    PARCEL_BARRIER,
    PARCEL_END,
} parcel_kind;

/* A batch is one block. Tuples fill it from the front, and what they point to from the back. */
typedef struct parcel {
    struct parcel *next;
    parcel_kind kind;
    sleet_time watermark;
    sleet_origin origin;
    size_t capacity; /* in bytes; 0 for a signal */
    size_t price;    /* in credit: the memory that it took up at its sender */
    size_t room;     /* the bytes between front and back */
    size_t count;

    struct parcel *lenders[LENDERS_MAX]; /* the batches that hold its forwarded tuples' values */
    unsigned lender_count, borrower_count;
    sleet_tuple tuples[];
} parcel;

typedef struct parcel_queue {
    parcel *first, *last;
} parcel_queue;

/* Spent batches, kept so that steady state allocates nothing. */
typedef struct parcel_pool {
    struct parcel_stack {
        parcel *top;
        size_t bytes;
    } usual, large;
} parcel_pool;

/* Both return NULL when memory is out. A batch has room for at least `bytes`. */
parcel *parcel_new_batch(parcel_pool *pool, size_t bytes);
parcel *parcel_new_signal(parcel_kind kind, sleet_time watermark);
void parcel_free(parcel_pool *pool, parcel *p);
void parcel_pool_release(parcel_pool *pool);

/* Takes the parcel. A bare watermark is folded into data just before it, so that a stalled
 * receiver's queue stays bounded though watermarks need no credit. */
void parcel_push(parcel_queue *queue, parcel *p);
parcel *parcel_pop(parcel_queue *queue); /* NULL if it is empty */
void parcel_queue_clear(parcel_queue *queue, parcel_pool *pool);

/* Keeps `lender` alive for as long as `batch`, so that tuples can point into it. This is memory
 * that no credit pays for, so a batch borrows from only a few, which are not oversized and
 * borrow nothing themselves. */
static inline bool parcel_borrow(parcel *batch, parcel *lender) {
    const unsigned count = batch->lender_count;
    if (count && batch->lenders[count - 1] == lender) return true;
    if (count == LENDERS_MAX || lender->lender_count || lender->capacity > LARGE_BATCH_BYTES)
        return false;
    batch->lenders[batch->lender_count++] = lender;
    lender->borrower_count++;
    return true;
}

static inline size_t parcel_align(size_t bytes) {
    return (bytes + 7) & ~(size_t)7;
}

/* Takes aligned bytes from the back of a batch that has room for them. */
static inline void *parcel_claim(parcel *batch, size_t bytes) {
    batch->room -= bytes;
    return (char *)&batch->tuples[batch->count] + batch->room;
}

/* Adds a tuple at the front of a batch that has room for it. */
static inline sleet_tuple *parcel_add(parcel *batch) {
    batch->room -= sizeof(sleet_tuple);
    return &batch->tuples[batch->count++];
}

/* Copies a value's data, and returns the end of the copy. Most are keys and names of a few bytes,
 * for which two overlapping moves cost less than a call. */
static inline char *parcel_put_data(char *to, const char *from, size_t size) {
    if (size > 16) {
        memcpy(to, from, size);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
    return to + size;
}

static inline size_t message_id_bytes(size_t anchor_count) {
    return anchor_count ? sizeof(sleet_message_id) + anchor_count * sizeof(sleet_anchor) : 0;
}

/* Lays a message id out in message_id_bytes of `room`. `anchors` need not be aligned. */
const sleet_message_id *message_id_copy_to(const void *anchors, size_t count,
                                           sleet_message_id *room);

#endif
