#include <sleet/thread.h>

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
