/* How other threads and ready descriptors get a worker's attention: they raise a flag, and make one
 * descriptor readable. */
#ifndef RUNTIME_WAKER_H
#define RUNTIME_WAKER_H

#include <sleet/context.h>
#include <stdatomic.h>

typedef struct waker {
    int fd; /* an epoll descriptor: the one to wait on */
    int event_fd;
} waker;

/* waker_close is due even if this fails. */
sleet_status waker_open(waker *w, sleet_error *err);
void waker_close(waker *w);

/* From any thread. */
void waker_raise(waker *w, atomic_bool *flag);

/* Raises the flag once, when `fd` is ready. */
sleet_status waker_watch(waker *w, atomic_bool *flag, int fd, sleet_readiness readiness,
                         sleet_error *err);

/* Raises the flags of ready descriptors and drains `fd`. Read the flags only after this. */
void waker_collect(waker *w);

/* Sleeps until one of the descriptors is readable, a signal is handled or the time is over. */
enum { WAIT_FDS_MAX = 4 };
void wait_for_any(const int *fds, size_t count, sleet_duration timeout);

#endif
