/* A cluster's processes read signals from a signalfd in their loop, and set no handlers. */
#ifndef RUNTIME_SIGNALS_H
#define RUNTIME_SIGNALS_H

#include <signal.h>
#include <sleet/status.h>
#include <stdbool.h>

typedef struct signals {
    int fd;
    sigset_t old_mask;
    bool has_hangup;
} signals;

/* Blocks the stop signals, SIGHUP and SIGCHLD, and also SIGPIPE and SIGXFSZ, so that a failed write
 * is an error with a message. */
sleet_status signals_open(signals *s, sleet_error *err);

/* Takes those that are pending, and returns how many of them ask for a stop. */
unsigned signals_take(signals *s);

/* Whether SIGHUP was among those taken since the last such call. */
bool signals_take_hangup(signals *s);

void signals_close(signals *s);

#endif
