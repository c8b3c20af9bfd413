/* Hosts on one machine: network namespaces of the test's own, which go when it ends. */
#ifndef TESTS_HOSTS_H
#define TESTS_HOSTS_H

#include "support/process.h"

typedef struct host {
    const char *entrance; /* the argument with which nsenter runs a program on it */
    pid_t pid;
    const char *address;
} host;

/* One with loopback alone. Skips the test where namespaces cannot be made. */
const host *host_new(void);

/* The first is a router, with the link "linkN" to host N. */
void hosts_make_star(host *hosts, size_t count);

/* Runs a shell command on it, which must succeed. */
void host_run(const host *h, const char *command);

#endif
