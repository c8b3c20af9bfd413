#ifndef REDIS_URL_H
#define REDIS_URL_H

#include <sleet/status.h>

enum { REDIS_URL_MAX = 1024 };

/* The parts point into `text`. Those that are absent are NULL. */
typedef struct redis_url {
    char text[REDIS_URL_MAX];
    const char *user, *password, *host, *database;
    int port;
} redis_url;

/* Its message quotes no part of the URL, since any part may be a password. */
sleet_status redis_url_parse(const char *url, redis_url *out, sleet_error *err);

#endif
