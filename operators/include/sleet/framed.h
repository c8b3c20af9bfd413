/* Reads frames from a serial port, a FIFO or any descriptor. What arrives goes to the journal, and
 * is cut into frames from there. An input that is absent or breaks is opened again, and a frame
 * that does not parse, or may not be whole, goes to `malformed`. See docs/framed.md. */
#ifndef SLEET_FRAMED_H
#define SLEET_FRAMED_H

#include <sleet/record.h>

SLEET_BEGIN_API

typedef struct sleet_framed_spout_config {
    /* The input is one of these. A path is a serial port, a FIFO, or "-" for standard input. `open`
     * runs on the intake thread, and returns a descriptor that the spout will close, or -1 with
     * errno set. It is called again after each end or error, and a stop waits for it. */
    const char *path;
    int (*open)(void *state);
    void *open_state; /* borrowed */

    /* For a serial port, which is always put in raw mode. What is not stated stays as it is. */
    unsigned baud;
    const char *line; /* data bits, parity and stop bits, as in "7E1"; with a baud rate, "8N1" */

    /* The framing is at most one of these, and by default lines that end with LF or CRLF. `split`
     * returns the size of the frame that `bytes` begin with, which may lie past their end, or 0 if
     * it cannot tell yet. */
    const char *delimiter; /* it is no part of the frame, and empty frames are passed over */
    size_t frame_bytes;
    size_t (*split)(sleet_str bytes);

    /* A frame is read by one of these. `parse` gets it with a NUL after it, and sets `values`, one
     * for each field. They begin as null, may point into the frame, and then go by the rules below;
     * a time that stays null is the frame's arrival. It returns SLEET_OK, SLEET_AGAIN for a frame
     * that holds no reading, or any error to set the frame aside, with sleet_fail's words. */
    sleet_status (*parse)(sleet_context *ctx, sleet_str frame, sleet_value *values);
    const sleet_format *format;

    /* `fields`, `time` and the other members in <sleet/record.h>. */
    SLEET_RECORD_RULES;

    bool arrival_time;       /* a format's record without a time takes that of its arrival */
    sleet_duration lateness; /* as for any live source */

    /* A frame begins after this much silence: 50 ms on a hardware port, and elsewhere never. That
     * tells whether the first bytes are a frame's first, and aligns frames of a fixed size. */
    sleet_duration frame_gap;

    size_t frame_bytes_max; /* a longer frame is malformed: 64 KiB, and at most 1 MiB */
    uint64_t journal_bytes_max;
} sleet_framed_spout_config;

extern const sleet_operator sleet_framed_spout_operator;
#define SLEET_FRAMED_SPOUT(...) \
    SLEET_USE(sleet_framed_spout_operator, sleet_framed_spout_config, __VA_ARGS__)

SLEET_END_API
#endif
