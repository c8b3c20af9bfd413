/* A sink that writes each tuple as a point to InfluxDB, or to another server that has its write
 * API, such as VictoriaMetrics. Link sleet::influx.
 *
 * A point that is sent again overwrites itself, so a replay is safe. A tuple is acked, and a
 * checkpoint passes, only once the server has answered for it. A point that the server refuses goes
 * to `failed` as its line. The sink counts "retries", and has the gauge "store_down". */
#ifndef SLEET_INFLUX_H
#define SLEET_INFLUX_H

#include <sleet/fault.h>
#include <sleet/operator.h>

SLEET_BEGIN_API

typedef struct sleet_influx_sink_config {
    /* Version 1: influx://HOST[:8086]/DATABASE[?rp=POLICY]
     * Version 2: influx://HOST[:8086]/BUCKET?org=NAME
     * influxs:// is the same over TLS. Neither a proxy nor a redirect is used. */
    const char *url;

    const char *measurement; /* the component's name */

    /* By default the stream's key and the fields that were added since; see
     * <sleet/line_protocol.h>. */
    const sleet_fields *tags;

    /* The token is the first line of this file, or else the value of this variable:
     * SLEET_INFLUX_TOKEN. One of the form USER:PASSWORD is sent as a user and a password. */
    const char *token_file;
    const char *token_env;

    const char *ca_file; /* whom influxs:// trusts: the system's list */

    /* Points are sent once this many have gathered (5,000), or the first has waited this long
     * (100 ms). */
    size_t batch_size;
    sleet_duration delay;

    sleet_duration timeout;   /* for one request: 30 s, and twice as long after each that ran out */
    sleet_duration retry_for; /* how long to wait for a server that is away: SLEET_FOREVER */
    uint64_t refusals_max;    /* see sleet_refusals: SLEET_REFUSALS_DEFAULT */
} sleet_influx_sink_config;

extern const sleet_operator sleet_influx_sink_operator;
#define SLEET_INFLUX_SINK(...) \
    SLEET_USE(sleet_influx_sink_operator, sleet_influx_sink_config, __VA_ARGS__)

SLEET_END_API
#endif
