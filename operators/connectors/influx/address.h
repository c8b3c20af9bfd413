/* From an influx:// URL to that of the server's write API. */
#ifndef INFLUX_ADDRESS_H
#define INFLUX_ADDRESS_H

#include <sleet/arena.h>

typedef struct influx_address {
    const char *write_url;
    const char *server; /* for messages: "InfluxDB at host:8086" */
} influx_address;

/* No message quotes the URL, in which someone may have put a password. */
sleet_status influx_address_parse(const char *url, sleet_arena *arena, influx_address *out,
                                  sleet_error *err);

#endif
