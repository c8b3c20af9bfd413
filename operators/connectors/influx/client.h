/* One connection to the write API. Its calls block, and one thread at a time may make them. */
#ifndef INFLUX_CLIENT_H
#define INFLUX_CLIENT_H

#include <sleet/influx.h>
#include <sleet/thread.h>

typedef struct influx_client influx_client;

/* Reads the token, but does not connect. */
sleet_status influx_client_new(const sleet_influx_sink_config *config, const char *write_url,
                               influx_client **out, sleet_error *err);
void influx_client_free(influx_client *client);

/* Posts the lines, and returns a status as <sleet/fault.h> has them. SLEET_NACK means that at least
 * one line was at fault, and the others may or may not have been written. */
sleet_status influx_client_post(influx_client *client, sleet_str lines,
                                const sleet_deadline *deadline, sleet_error *err);

#endif
