/* A batch as the body of a frame. Packing value by value would cost more than most operators do, so
 * each fixed-width part of the batch is one msgpack binary of little-endian numbers. */
#ifndef RUNTIME_COLUMNS_H
#define RUNTIME_COLUMNS_H

#include "runtime/transport/message.h"
#include <sleet/buffer.h>

enum {
    BATCH_CHANNEL,
    BATCH_COUNT,
    BATCH_PRICE,
    BATCH_WATERMARK,
    BATCH_CREATED,
    BATCH_TYPES,    /* a byte for each value */
    BATCH_WORDS,    /* 8 bytes for each value: the number, or the length of its data */
    BATCH_DATA,     /* all strings and binaries, end to end */
    BATCH_HASHES,   /* each tuple's key hash */
    BATCH_LATENESS, /* for each late tuple: its index and its late_by */
    BATCH_IDS,      /* for each tracked tuple: its index, its number of anchors, and those */
    BATCH_BODY_SIZE,
};

/* The body borrows from `scratch`. */
sleet_status columns_encode(const message *batch, uint32_t channel, sleet_buffer *scratch,
                            sleet_value body[BATCH_BODY_SIZE]);

/* Makes a batch for a channel whose tuples have this origin; SLEET_ERR_MALFORMED if the columns
 * contradict one another or the schema. */
sleet_status columns_decode(const sleet_value body[BATCH_BODY_SIZE], const sleet_origin *origin,
                            message_pool *pool, message **out);

#endif
