/* A channel carries messages in order from one task to another. Each task holds one end:
 * the sender or the receiver. Inside a worker a message is handed on as it is.
 *
 * Any positive credit admits one batch, and the receiver gives the credit back once it has used the
 * batch. Signals need none, but wait behind the batches before them. */
#ifndef RUNTIME_CHANNEL_H
#define RUNTIME_CHANNEL_H

#include "runtime/plan/plan.h"
#include "runtime/transport/message.h"

typedef struct task task;
typedef struct receiver receiver;

typedef struct sender {
    message *open; /* the batch being filled */
    uint64_t tuple_count;
    message_queue backlog; /* sealed, and waiting for credit */
    int64_t credit;
    sleet_time watermark; /* the receiver's view, once it has had the backlog */
    bool idle, stalled;

    task *task;
    const plan_node *target;
    sleet_origin origin;
    uint32_t channel, worker; /* the receiver's worker */
    receiver *local;          /* NULL if that is another */
} sender;

struct receiver {
    message_queue inbox;
    size_t cursor; /* the tuples of the first message that are done */
    size_t owed;   /* credit not yet given back */
    sleet_time watermark;
    bool idle, stalled, ended, at_barrier;

    task *task;
    sleet_origin origin;
    uint32_t channel, worker; /* the sender's worker */
    sender *local;
};

/* Leaves an open batch that has room for a row. A full one is sealed first. */
sleet_status sender_make_room(sender *s);

/* Copies rows to the open batch, and to as many more as they fill. */
sleet_status sender_add_rows(sender *s, const sleet_batch *from, const uint16_t *rows,
                             size_t count);

/* The same for all rows. With `may_take`, the batch may instead be sent on as it is, and its owner
 * left with other memory. */
sleet_status sender_add_batch(sender *s, sleet_batch *batch, bool may_take);

/* Sends the open batch if it has credit, and any news of the watermark, idleness or a stall. */
sleet_status sender_flush(sender *s);

/* Sends a barrier or the end, after all that was emitted. */
sleet_status sender_signal(sender *s, message_kind kind);

sleet_status sender_add_credit(sender *s, size_t bytes);
void sender_release(sender *s);

/* Frees the first message of the inbox, and gives its credit back. */
sleet_status receiver_finish_message(receiver *in);

#endif
