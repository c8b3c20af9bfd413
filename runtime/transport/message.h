/* A message is what travels on a channel: a batch of tuples, or a signal that keeps its place among
 * the batches. Either ends with the sender's watermark. */
#ifndef RUNTIME_MESSAGE_H
#define RUNTIME_MESSAGE_H

#include <sleet/batch.h>

typedef enum message_kind {
    MESSAGE_DATA, /* tuples, or none: the sender is active */
    MESSAGE_IDLE,
    MESSAGE_BARRIER,
    MESSAGE_END,
    MESSAGE_STALLED, /* see stall.h */
    MESSAGE_FLOWING,
} message_kind;

typedef struct message {
    struct message *next;
    message_kind kind;
    sleet_time watermark;
    sleet_origin origin;
    size_t price; /* in credit: the memory that it took up at its sender; 0 for a signal */
    sleet_batch batch;

    /* In acked mode: all rows' anchors, and for each row up to the last that has any, a uint32_t
     * that tells where its own end. */
    sleet_buffer anchors, anchor_ends;
} message;

typedef struct message_queue {
    message *first, *last;
} message_queue;

/* Spent messages with their memory, kept so that steady state allocates nothing. */
typedef struct message_pool {
    message *top;
    size_t bytes;
} message_pool;

/* A message without rows, whose batch has yet to be started; NULL when memory is out. */
message *message_new(message_pool *pool, message_kind kind, sleet_time watermark);
void message_free(message_pool *pool, message *m);
void message_pool_release(message_pool *pool);

/* The memory that its rows take up, with the room that is left for more. */
size_t message_bytes(const message *m);

/* Gives the row that was appended last its place in tuple trees. */
sleet_status message_set_last_id(message *m, sleet_message_id id);

/* A row's id, which borrows from the message. It has no anchors if the row is not tracked. */
sleet_message_id message_id_of(const message *m, size_t row);

/* Takes the message. A bare watermark is folded into data just before it, so that a stalled
 * receiver's queue stays bounded though watermarks need no credit. */
void message_push(message_queue *queue, message *m, message_pool *pool);
message *message_pop(message_queue *queue); /* NULL if it is empty */
void message_queue_clear(message_queue *queue, message_pool *pool);

#endif
