/* What the core knows of sleet::http. It loads that library when a job asks for the monitor, so the
 * core needs no HTTP library. */
#ifndef RUNTIME_HTTP_SERVER_H
#define RUNTIME_HTTP_SERVER_H

#include "runtime/monitor/view.h"

typedef struct http_server http_server;

/* The implementation has this as its first member. */
struct http_server {
    const char *url;
    int fd;                   /* readable when `serve` has work */
    sleet_time page_asked_at; /* for its data, last; on the monotonic clock, and 0 if never */

    /* Answers from the view, without blocking. Returns how soon it is due even if `fd` is quiet. */
    sleet_duration (*serve)(http_server *self, const view *v);
    void (*free)(http_server *self);
};

SLEET_BEGIN_API

/* Listens at "PORT" or "ADDRESS:PORT". */
typedef sleet_status http_server_opener(const char *where, http_server **out, sleet_error *err);
http_server_opener sleet_http_server;

SLEET_END_API
#endif
