/* The token: where it comes from, and keeping it out of messages. */
#ifndef INFLUX_TOKEN_H
#define INFLUX_TOKEN_H

#include <sleet/influx.h>

typedef struct influx_token {
    char text[4096]; /* empty for none */
} influx_token;

sleet_status influx_token_read(const sleet_influx_sink_config *config, influx_token *out,
                               sleet_error *err);

/* Whether it is USER:PASSWORD. InfluxDB's own tokens are base64, and so have no colon. */
bool influx_token_is_login(const influx_token *token);

/* Overwrites the secret wherever a server's answer repeats it. */
void influx_token_hide(const influx_token *token, char *text);

#endif
