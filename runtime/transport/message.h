/* A message is what travels on a channel: a batch of tuples, or a signal that keeps its place among
 * the batches. Either ends with the sender's watermark. */
#ifndef RUNTIME_MESSAGE_H
#define RUNTIME_MESSAGE_H

#include <sleet/tuple.h>

/* The usual batch stays in the cache from one task to the next. A busy channel to another worker
 * takes large ones, since each frame wakes threads on both sides. */
enum { BATCH_BYTES = 16 << 10, LARGE_BATCH_BYTES = 128 << 10, LENDERS_MAX = 4 };

typedef enum message_kind {
    MESSAGE_DATA, /* tuples, or none: the sender is active */
    MESSAGE_IDLE,
    MESSAGE_BARRIER,
    MESSAGE_END,
} message_kind;

/* A batch is one block. Tuples fill it from the front, and what they point to from the back. */
typedef struct message {
    struct message *next;
    message_kind kind;
    sleet_time watermark;
    sleet_origin origin;
    size_t capacity; /* in bytes; 0 for a signal */
    size_t price;    /* in credit: the memory that it took up at its sender */
    size_t room;     /* the bytes between front and back */
    size_t count;

    struct message *lenders[LENDERS_MAX]; /* the batches that hold its forwarded tuples' values */
    unsigned lender_count, borrower_count;
    sleet_tuple tuples[];
} message;

typedef struct message_queue {
    message *first, *last;
} message_queue;

/* Spent batches, kept so that steady state allocates nothing. */
typedef struct message_pool {
    struct message_stack {
        message *top;
        size_t bytes;
    } usual, large;
} message_pool;

/* Both return NULL when memory is out. A batch has room for at least `bytes`. */
message *message_new_batch(message_pool *pool, size_t bytes);
message *message_new_signal(message_kind kind, sleet_time watermark);
void message_free(message_pool *pool, message *p);
void message_pool_release(message_pool *pool);

/* Takes the message. A bare watermark is folded into data just before it, so that a stalled
 * receiver's queue stays bounded though watermarks need no credit. */
void message_push(message_queue *queue, message *p);
message *message_pop(message_queue *queue); /* NULL if it is empty */
void message_queue_clear(message_queue *queue, message_pool *pool);

/* Keeps `lender` alive for as long as `batch`, so that tuples can point into it. This is memory
 * that no credit pays for, so a batch borrows from only a few, which are not oversized and
 * borrow nothing themselves. */
static inline bool message_borrow(message *batch, message *lender) {
    const unsigned count = batch->lender_count;
    if (count && batch->lenders[count - 1] == lender) return true;
    if (count == LENDERS_MAX || lender->lender_count || lender->capacity > LARGE_BATCH_BYTES)
        return false;
    batch->lenders[batch->lender_count++] = lender;
    lender->borrower_count++;
    return true;
}

static inline size_t message_align(size_t bytes) {
    return (bytes + 7) & ~(size_t)7;
}

/* Takes aligned bytes from the back of a batch that has room for them. */
static inline void *message_claim(message *batch, size_t bytes) {
    batch->room -= bytes;
    return (char *)&batch->tuples[batch->count] + batch->room;
}

/* Adds a tuple at the front of a batch that has room for it. */
static inline sleet_tuple *message_add(message *batch) {
    batch->room -= sizeof(sleet_tuple);
    return &batch->tuples[batch->count++];
}

/* Copies a value's data, and returns the end of the copy. Most are keys and names of a few bytes,
 * for which two overlapping moves cost less than a call. */
static inline char *message_put_data(char *to, const char *from, size_t size) {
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
