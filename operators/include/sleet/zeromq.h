/* A ZeroMQ spout and sink, for programs in any language that speak msgpack. Each has one socket,
 * which either binds or connects to an endpoint such as tcp://127.0.0.1:5555 or ipc:///run/in.
 * ZeroMQ acknowledges nothing, so what is on its way when either end dies is lost. */
#ifndef SLEET_ZEROMQ_H
#define SLEET_ZEROMQ_H

#include <sleet/record.h>

SLEET_BEGIN_API

/* The spout journals what it receives. It counts "read", which is emitted + malformed. Its default
 * idle_after is 10 s. */
typedef struct sleet_zeromq_spout_config {
    const char *bind;
    const char *connect;

    /* Makes the socket a SUB for this prefix, or with "" for all; by default it is a PULL. The
     * first of a published message's several frames is its topic. */
    const char *subscribe;

    SLEET_RECORD_RULES;
    const sleet_format *format; /* msgpack; or &sleet_json_format */
    sleet_duration lateness;    /* none: see any_order in sleet_schema */
    bool arrival_time;          /* a record without a time takes that of its arrival */

    uint64_t journal_bytes_max; /* intake waits at this: 1 GiB on disk, 4 MiB in memory */
    size_t payload_bytes_max;   /* a longer frame is malformed: 1 MiB */
} sleet_zeromq_spout_config;

extern const sleet_operator sleet_zeromq_spout_operator;
#define SLEET_ZEROMQ_SPOUT(...) \
    SLEET_USE(sleet_zeromq_spout_operator, sleet_zeromq_spout_config, __VA_ARGS__)

/* The sink sends each tuple as a msgpack array of its values. A receiver that is slow, or for PUSH
 * absent, holds back the job's input, its checkpoints and its end. */
typedef struct sleet_zeromq_sink_config {
    const char *bind;
    const char *connect;

    /* Makes the socket a PUB that sends this topic frame before each tuple; by default it is a
     * PUSH. */
    const char *publish;
} sleet_zeromq_sink_config;

extern const sleet_operator sleet_zeromq_sink_operator;
#define SLEET_ZEROMQ_SINK(...) \
    SLEET_USE(sleet_zeromq_sink_operator, sleet_zeromq_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
