/* A channel carries parcels in order from one task to another. Its outlet is with the sender and
 * its intake with the receiver. Inside a worker a parcel is handed on as it is.
 *
 * Any positive credit admits one batch, and the receiver gives the credit back once it has used the
 * batch. Signals need none, but wait behind the batches before them. */
#ifndef RUNTIME_CHANNEL_H
#define RUNTIME_CHANNEL_H

#include "runtime/plan/plan.h"
#include "runtime/transport/parcel.h"

typedef struct task task;
typedef struct intake intake;

typedef struct outlet {
    parcel *open;       /* the batch being filled */
    uint64_t home_hash; /* a key hash that falls in the receiver's home group */
    uint64_t tuple_count;
    parcel_queue backlog; /* sealed, and waiting for credit */
    int64_t credit;
    uint64_t handed_over; /* tuples */
    sleet_time watermark; /* the receiver's view, once it has had the backlog */
    bool idle;

    task *task;
    sleet_origin origin;
    uint32_t channel, worker; /* the receiver's worker */
    intake *local;            /* NULL if that is another */
} outlet;

struct intake {
    parcel_queue inbox;
    size_t cursor; /* the tuples of the first parcel that are done */
    size_t owed;   /* credit not yet given back */
    sleet_time watermark;
    bool idle, ended, at_barrier;

    task *task;
    sleet_origin origin;
    uint32_t channel, worker; /* the sender's worker */
    outlet *local;
};

/* Seals the open batch, if there is one, and opens one with room for `bytes`. */
sleet_status outlet_renew(outlet *o, size_t bytes);

/* Sends the open batch if there is credit for it, and any news of watermark or idleness. */
sleet_status outlet_flush(outlet *o);

/* Sends a barrier or the end, after all that was emitted. */
sleet_status outlet_signal(outlet *o, parcel_kind kind);

sleet_status outlet_add_credit(outlet *o, size_t bytes);
void outlet_release(outlet *o);

/* Frees the first parcel of the inbox, and gives its credit back. */
sleet_status intake_finish_parcel(intake *in);

#endif
