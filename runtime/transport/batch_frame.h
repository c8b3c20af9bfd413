/* A batch as the body of a frame. Packing value by value would cost more than most operators do, so
 * the parts of the batch are msgpack binaries of the bytes that they have in memory. */
#ifndef RUNTIME_BATCH_FRAME_H
#define RUNTIME_BATCH_FRAME_H

#include "runtime/transport/message.h"

enum {
    BATCH_CHANNEL,
    BATCH_COUNT,
    BATCH_PRICE,
    BATCH_WATERMARK,
    BATCH_CREATED,
    BATCH_CELLS, /* the lateness and the columns, with no room to spare; empty if it is encoded */
    BATCH_TEXT,
    BATCH_ANCHORS,
    BATCH_ANCHOR_ENDS,
    BATCH_BODY_SIZE,
};

/* The body borrows from the message, whose batch can take no more rows afterwards. */
void batch_frame_write(message *m, uint32_t channel, sleet_value body[BATCH_BODY_SIZE]);

/* Fills a new message for a channel whose tuples have this origin. SLEET_ERR_MALFORMED if the parts
 * contradict one another or the schema. */
sleet_status batch_frame_read(const sleet_value body[BATCH_BODY_SIZE], const sleet_origin *origin,
                              message *m);

#endif
