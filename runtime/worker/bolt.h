#ifndef RUNTIME_BOLT_H
#define RUNTIME_BOLT_H

#include "runtime/worker/channel.h"
#include "runtime/worker/hold.h"
#include "runtime/worker/keyed.h"
#include "runtime/worker/probe.h"

typedef struct bolt_state {
    receiver *receivers; /* by input, then by sending task */
    size_t receiver_count, next_receiver;
    uint32_t *open_channels; /* by input: how many have not ended */
    bool paused;
    bool dormant; /* it ended in an earlier run and has had no tuple since: no callback is due */
    bool keeps_open_rows; /* in a drain: it is not told that its inputs end */

    /* What the receivers say, taken together. */
    bool inputs_idle, inputs_ended, aligned;
    sleet_time watermark;

    unsigned pending_callbacks; /* the callbacks that those call for, and that have not finished */
    sleet_time settled;         /* the last watermark whose callback has */
    sleet_time limit;           /* the operator's, on the watermark passed on */
    hold_list holds;
    sleet_keyed *keyed; /* or NULL */
    bolt_probe probe;

    sleet_tuple view;         /* of a row; see sleet_input_tuple */
    sleet_value *view_values; /* room for a tuple of any input */
} bolt_state;

void bolt_init(bolt_state *b);
void bolt_release(bolt_state *b, message_pool *pool);
sleet_status bolt_turn(task *t);
sleet_time bolt_deadline(const task *t);

/* The operator hears of it, and so can set its limit before it is passed on. */
void bolt_raise_watermark(bolt_state *b, sleet_time watermark);

/* Goes on with the receiver's first batch. SLEET_AGAIN if it stops before the batch does. */
sleet_status bolt_process(task *t, receiver *in);

/* Fails one input: at its spout if `node` is not NULL, and otherwise to the `failed` stream. */
sleet_status bolt_fail_tuple(task *t, const sleet_tuple *tuple, const tree_node *node,
                             const char *detail);

#endif
