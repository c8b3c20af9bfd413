/* Helper threads, for an operator's slow I/O. They reach their task through sleet_wake. */
#ifndef SLEET_THREAD_H
#define SLEET_THREAD_H

#include <pthread.h>
#include <sleet/status.h>

SLEET_BEGIN_API

/* Starts a joinable thread with every signal blocked, so that it takes none of the program's, and a
 * write to a closed socket gives it EPIPE. */
sleet_status sleet_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                                sleet_error *err);

SLEET_END_API
#endif
