#include "runtime/waker.h"

#include "runtime/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

sleet_status waker_open(waker *w, sleet_error *err) {
    w->fd = epoll_create1(EPOLL_CLOEXEC);
    w->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = NULL};
    if (w->fd >= 0 && w->event_fd >= 0 && epoll_ctl(w->fd, EPOLL_CTL_ADD, w->event_fd, &event) == 0)
        return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_IO, "cannot set up a worker's polling: %s",
                           strerror(errno));
}

void waker_close(waker *w) {
    if (w->fd >= 0) close(w->fd);
    if (w->event_fd >= 0) close(w->event_fd);
}

void waker_raise(waker *w, atomic_bool *flag) {
    if (!atomic_exchange(flag, true)) eventfd_write(w->event_fd, 1);
}

sleet_status waker_watch(waker *w, atomic_bool *flag, int fd, sleet_readiness readiness,
                         sleet_error *err) {
    struct epoll_event event = {
        .events = EPOLLONESHOT | (readiness == SLEET_WRITABLE ? EPOLLOUT : EPOLLIN),
        .data.ptr = flag,
    };
    if (epoll_ctl(w->fd, EPOLL_CTL_MOD, fd, &event) == 0) return SLEET_OK;
    if (errno == ENOENT && epoll_ctl(w->fd, EPOLL_CTL_ADD, fd, &event) == 0) return SLEET_OK;
    if (errno != EPERM)
        return sleet_error_set(err, SLEET_ERR_IO, "cannot wait for descriptor %d: %s", fd,
                               strerror(errno));
    waker_raise(w, flag); /* epoll refuses regular files, which are always ready */
    return SLEET_OK;
}

void waker_collect(waker *w) {
    struct epoll_event events[32];
    const int count = epoll_wait(w->fd, events, sizeof events / sizeof *events, 0);
    for (int i = 0; i < count; i++) {
        eventfd_t raised;
        if (events[i].data.ptr)
            atomic_store((atomic_bool *)events[i].data.ptr, true);
        else
            eventfd_read(w->event_fd, &raised);
    }
}

void wait_for_any(const int *fds, size_t count, sleet_duration timeout) {
    struct pollfd polled[WAIT_FDS_MAX];
    for (size_t i = 0; i < count; i++) polled[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    const struct timespec limit = timespec_of(timeout);
    ppoll(polled, count, timeout == SLEET_FOREVER ? NULL : &limit, NULL);
}
