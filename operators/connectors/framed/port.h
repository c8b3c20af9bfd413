/* The framed spout's intake: it opens the input, copies it to the journal, and opens it again. */
#ifndef FRAMED_PORT_H
#define FRAMED_PORT_H

#include <sleet/framed.h>
#include <sleet/journal.h>

/* A journal entry is a block of bytes. Its source is empty, or says how it follows the last. */
#define BLOCK_OPENED "opened"   /* the input was opened, and begins with a frame */
#define BLOCK_JOINED "joined"   /* the input was opened while a frame may have been under way */
#define BLOCK_RESUMED "resumed" /* a run began; the input may or may not go on where it was */
#define BLOCK_PAUSED "paused"   /* after a silence of `frame_gap` */

/* For `declare`. */
sleet_status port_check(sleet_context *ctx);

/* For messages and rejects. */
const char *port_name(const sleet_context *ctx);

/* Its state is the task's context. */
sleet_intake port_take_in;

#endif
