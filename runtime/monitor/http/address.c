#include "runtime/monitor/http/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

static bool read_host(const char *text, size_t size, address *out) {
    char host[INET6_ADDRSTRLEN + 2];
    if (size >= sizeof host) return false;
    snprintf(host, sizeof host, "%.*s", (int)size, text);
    if (host[0] == '[' && host[size - 1] == ']') {
        host[size - 1] = '\0';
        *out = (address){.v6 = {.sin6_family = AF_INET6}};
        return inet_pton(AF_INET6, host + 1, &out->v6.sin6_addr) == 1;
    }
    *out = (address){.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
    return strcasecmp(host, "localhost") == 0 || inet_pton(AF_INET, host, &out->v4.sin_addr) == 1;
}

static in_port_t *port_of(address *a) {
    return a->any.sa_family == AF_INET ? &a->v4.sin_port : &a->v6.sin6_port;
}

static bool read_port(const char *text, address *out) {
    const unsigned long port = strtoul(text, NULL, 10);
    *port_of(out) = htons((uint16_t)port);
    return text[0] && !text[strspn(text, "0123456789")] && port <= UINT16_MAX;
}

static bool is_loopback(const address *a) {
    if (a->any.sa_family == AF_INET6) return IN6_IS_ADDR_LOOPBACK(&a->v6.sin6_addr);
    return ntohl(a->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* The port may be any, since a tunnel can change it. */
bool address_is_loopback(const char *host) {
    const char *colon = strrchr(host, ':');
    const size_t size = colon && !strchr(colon, ']') ? (size_t)(colon - host) : strlen(host);
    address named;
    return read_host(host, size, &named) && is_loopback(&named);
}

static bool listen_at(int fd, address *a) {
    socklen_t size = a->any.sa_family == AF_INET ? sizeof a->v4 : sizeof a->v6;
    return setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, &a->any, size) == 0 && listen(fd, SOMAXCONN) == 0 &&
           getsockname(fd, &a->any, &size) == 0;
}

sleet_status address_listen(const char *where, listener *out, sleet_error *err) {
    const char *colon = strrchr(where, ':');
    const char *host = colon ? where : "127.0.0.1";
    const size_t host_size = colon ? (size_t)(colon - where) : strlen(host);
    address a;
    if (!read_host(host, host_size, &a) || !read_port(colon ? colon + 1 : where, &a))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "--monitor: \"%s\" is not a port, or an address and a port, such as "
                               "9464, 0.0.0.0:9464 or [::1]:9464",
                               where);
    out->fd = socket(a.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (out->fd < 0 || !listen_at(out->fd, &a)) {
        sleet_error_set(err, SLEET_ERR_IO, "--monitor: cannot listen at %s: %s", where,
                        strerror(errno));
        if (out->fd >= 0) close(out->fd);
        return SLEET_ERR_IO;
    }
    out->is_loopback = is_loopback(&a);
    snprintf(out->url, sizeof out->url, "http://%.*s:%d/", (int)host_size, host,
             ntohs(*port_of(&a)));
    return SLEET_OK;
}
