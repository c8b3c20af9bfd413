/* Where the monitor listens. Addresses are numbers or "localhost": no name is ever looked up. */
#ifndef HTTP_ADDRESS_H
#define HTTP_ADDRESS_H

#include <sleet/status.h>
#include <stdbool.h>

typedef struct listener {
    int fd;
    bool is_loopback;
    char url[96]; /* with the port that was picked, if 0 was asked for */
} listener;

/* `where` is "PORT" or "ADDRESS:PORT", with an IPv6 address in brackets. */
sleet_status address_listen(const char *where, listener *out, sleet_error *err);

/* Whether a Host header names this machine in a way that no stranger's DNS can. */
bool address_is_loopback(const char *host);

#endif
