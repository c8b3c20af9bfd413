#include "runtime/transport/endpoint.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* getaddrinfo would read a lone port as an IPv4 address, and a URL as a name not yet in DNS. */
static bool is_host(const char *host) {
    struct in6_addr unused;
    if (strchr(host, ':')) return inet_pton(AF_INET6, host, &unused) == 1;
    if (!host[strspn(host, DIGITS ".")]) return inet_pton(AF_INET, host, &unused) == 1;
    return !host[strspn(host, LETTERS DIGITS ".-_")];
}

/* The last colon ends the host, so an IPv6 address needs its brackets only without a port. */
static bool split(const char *address, char host[NI_MAXHOST], unsigned long *port) {
    const char *colon = strrchr(address, ':');
    if (colon && strchr(colon, ']')) colon = NULL;
    size_t size = colon ? (size_t)(colon - address) : strlen(address);
    if (size > 2 && address[0] == '[' && address[size - 1] == ']') address++, size -= 2;
    if (!size || size >= NI_MAXHOST) return false;
    snprintf(host, NI_MAXHOST, "%.*s", (int)size, address);
    if (!is_host(host)) return false;
    *port = colon ? strtoul(colon + 1, NULL, 10) : 0;
    return !colon || (colon[1] && !colon[1 + strspn(colon + 1, DIGITS)] && *port <= 65535);
}

/* False for the wildcard address, 0.0.0.0 or [::]. */
static bool describe(const struct sockaddr *found, unsigned long port, tcp_endpoint *out) {
    const struct in_addr *v4 = &((const struct sockaddr_in *)found)->sin_addr;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)found)->sin6_addr;
    const bool is_v4 = found->sa_family == AF_INET;
    char digits[INET6_ADDRSTRLEN], host[sizeof digits + 2];
    inet_ntop(found->sa_family, is_v4 ? (const void *)v4 : v6, digits, sizeof digits);
    snprintf(host, sizeof host, is_v4 ? "%s" : "[%s]", digits);
    snprintf(out->text, sizeof out->text, TCP_SCHEME "%s:%lu", host, port);
    snprintf(out->any_port, sizeof out->any_port, TCP_SCHEME "%s:0", host);
    out->has_port = port != 0;
    out->is_loopback =
        is_v4 ? ntohl(v4->s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(v6);
    return is_v4 ? v4->s_addr != INADDR_ANY : !IN6_IS_ADDR_UNSPECIFIED(v6);
}

sleet_status endpoint_resolve(const char *address, tcp_endpoint *out, sleet_error *err) {
    char host[NI_MAXHOST];
    unsigned long port;
    if (!split(address, host, &port))
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "\"%s\" is not an address such as 10.0.0.5:7400 or [::1]:7400",
                               address);
    struct addrinfo *found;
    const int code =
        getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code)
        return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "cannot find the host \"%s\": %s", host,
                               gai_strerror(code));
    const bool is_one_address = describe(found->ai_addr, port, out);
    freeaddrinfo(found);
    if (is_one_address) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "\"%s\" names no host; give an address that the other hosts can reach",
                           address);
}
