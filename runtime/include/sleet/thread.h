/* Helper threads, for an operator's slow I/O, and their waits. They reach their task through
 * sleet_wake, and must be joined before its `close` returns. */
#ifndef SLEET_THREAD_H
#define SLEET_THREAD_H

#include <pthread.h>
#include <sleet/context.h>

SLEET_BEGIN_API

/* Starts a joinable thread with every signal blocked, so that it takes none of the program's, and a
 * write to a closed socket gives it EPIPE. */
sleet_status sleet_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                sleet_error *err);

/* When a wait must end: at a time, or sooner if whoever waits for the result is closing. */
typedef struct sleet_deadline {
    sleet_time at; /* on CLOCK_MONOTONIC, even under a test's clock */
    int cancel_fd; /* turns readable to end the wait; -1 for none */
} sleet_deadline;

sleet_deadline sleet_deadline_after(sleet_duration timeout, int cancel_fd);

/* The time that is left; 0 once it has passed or was cancelled. */
sleet_duration sleet_deadline_left(const sleet_deadline *deadline);

/* Waits until `fd` is ready, or returns SLEET_ERR_TIMEOUT. An `fd` of -1 is never ready. */
sleet_status sleet_deadline_wait(const sleet_deadline *deadline, int fd, sleet_readiness readiness);

SLEET_END_API
#endif
