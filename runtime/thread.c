#include <sleet/thread.h>

#include "runtime/clock.h"
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>

sleet_status sleet_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                sleet_error *err) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!code) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_LIMIT, "cannot start a thread: %s", strerror(code));
}

sleet_deadline sleet_deadline_after(sleet_duration timeout, int cancel_fd) {
    return (sleet_deadline){sleet_time_add(clock_real_monotonic(), timeout), cancel_fd};
}

sleet_duration sleet_deadline_left(const sleet_deadline *deadline) {
    struct pollfd cancel = {.fd = deadline->cancel_fd, .events = POLLIN};
    const sleet_duration left = sleet_time_sub(deadline->at, clock_real_monotonic());
    return left < 0 || poll(&cancel, 1, 0) > 0 ? 0 : left;
}

sleet_status sleet_deadline_wait(const sleet_deadline *deadline, int fd,
                                 sleet_readiness readiness) {
    struct pollfd watched[] = {{.fd = fd, .events = readiness == SLEET_READABLE ? POLLIN : POLLOUT},
                               {.fd = deadline->cancel_fd, .events = POLLIN}};
    for (;;) {
        const sleet_duration left = sleet_time_sub(deadline->at, clock_real_monotonic());
        if (left <= 0) return SLEET_ERR_TIMEOUT;

        const struct timespec limit = timespec_of(left);
        if (ppoll(watched, 2, &limit, NULL) < 0 && errno != EINTR) return SLEET_ERR_IO;
        if (watched[1].revents) return SLEET_ERR_TIMEOUT;
        if (watched[0].revents) return SLEET_OK;
    }
}
