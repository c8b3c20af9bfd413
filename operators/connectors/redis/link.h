/* A Redis connection that pipelines commands, and waits only in poll, up to the call's deadline. */
#ifndef REDIS_LINK_H
#define REDIS_LINK_H

#include "url.h"

#include <hiredis/hiredis.h>
#include <sleet/store.h>

typedef struct redis_link {
    const sleet_store_call *call;
    redis_url url;
    redisContext *context;
    redisReply *reply; /* the last */
} redis_link;

/* redis_link_close follows even a failure. */
sleet_status redis_link_open(redis_link *link, const sleet_store_call *call, const char *url);
void redis_link_close(redis_link *link);

/* The format is hiredis's: each %s or %b is one whole argument, whatever is in it. */
sleet_status redis_link_queue(redis_link *link, const char *format, ...);

/* Sends what is queued, and reads the next reply. An error reply is an error, and one for a key of
 * another type is SLEET_NACK. */
sleet_status redis_link_read(redis_link *link);

#endif
