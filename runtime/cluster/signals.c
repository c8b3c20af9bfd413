#include "runtime/cluster/signals.h"

#include <errno.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

sleet_status signals_open(signals *s, sleet_error *err) {
    static const int taken[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t mask;
    sigemptyset(&mask);
    for (size_t i = 0; i < sizeof taken / sizeof *taken; i++) sigaddset(&mask, taken[i]);
    s->fd = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK);
    if (s->fd < 0)
        return sleet_error_set(err, SLEET_ERR_IO, "cannot receive signals: %s", strerror(errno));
    pthread_sigmask(SIG_BLOCK, &mask, &s->old_mask);
    return SLEET_OK;
}

unsigned signals_take(signals *s) {
    unsigned stops = 0;
    struct signalfd_siginfo signal;
    while (read(s->fd, &signal, sizeof signal) == sizeof signal) {
        stops += signal.ssi_signo == SIGINT || signal.ssi_signo == SIGTERM;
        s->has_hangup |= signal.ssi_signo == SIGHUP;
    }
    return stops;
}

bool signals_take_hangup(signals *s) {
    const bool had = s->has_hangup;
    s->has_hangup = false;
    return had;
}

void signals_close(signals *s) {
    signals_take(s);
    close(s->fd);
    pthread_sigmask(SIG_SETMASK, &s->old_mask, NULL);
}
