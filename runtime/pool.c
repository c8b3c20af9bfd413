#include <sleet/pool.h>

#include "runtime/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define DEFAULT_TIMEOUT SLEET_SECONDS(30)

typedef struct pool_thread {
    sleet_pool *pool;
    pthread_t id;
    sleet_pool_call call;
} pool_thread;

struct sleet_pool {
    sleet_pool_config config; /* with the defaults filled in */
    int cancel_fd;

    pthread_mutex_t lock; /* guards the members up to `outage` */
    pthread_cond_t submitted, finished;
    sleet_request *first, **last;
    size_t unfinished;
    bool closing;
    uint64_t retries;
    sleet_outage outage;

    size_t thread_count;
    pool_thread threads[];
};

static void wake_task(const sleet_pool *pool) {
    if (pool->config.task) sleet_wake(pool->config.task);
}

/* One request */

static sleet_status try_once(const sleet_pool *pool, sleet_pool_call *call) {
    call->deadline = sleet_deadline_after(call->timeout, pool->cancel_fd);
    call->err.message[0] = '\0';
    const sleet_status status = pool->config.run(call);
    if (status == SLEET_OK || call->err.message[0]) return status;
    return sleet_error_set(&call->err, status, "%s", sleet_status_text(status));
}

/* Notes how a try went. Returns the pause before the next, or 0 if there is to be none.
 * `give_up_at` is set at a request's first failure, so that others' successes do not put it off. */
static sleet_duration note_try(sleet_pool *pool, const sleet_pool_call *call, sleet_status status,
                               unsigned tries, sleet_time *give_up_at) {
    const sleet_pool_config *config = &pool->config;
    const sleet_fault fault = sleet_fault_of(status);
    sleet_duration pause = 0;
    pthread_mutex_lock(&pool->lock);
    pool->retries += tries > 1;
    if (fault == SLEET_FAULT_NONE || fault == SLEET_FAULT_ROW) {
        sleet_outage_end(&pool->outage, config->task, config->server);
    } else if (fault == SLEET_FAULT_PASSING && !pool->closing) {
        pause = sleet_outage_note(&pool->outage, config->task, config->server, call->err.message);
        const sleet_time since = pool->outage.since, submitted = call->request->submitted;
        if (tries == 1)
            *give_up_at = sleet_time_add(since > submitted ? since : submitted, config->retry_for);
    }
    pthread_mutex_unlock(&pool->lock);
    return pause;
}

static sleet_status persist(sleet_pool *pool, sleet_pool_call *call) {
    sleet_deadline give_up = {.cancel_fd = pool->cancel_fd};
    call->timeout = pool->config.timeout;
    for (unsigned tries = 1;; tries++) {
        const sleet_status status = try_once(pool, call);
        const sleet_duration pause = note_try(pool, call, status, tries, &give_up.at);
        if (!pause) return status;

        const sleet_duration left = sleet_deadline_left(&give_up);
        if (!left)
            return sleet_error_set(&call->err, status, "%s (gave up after %u %s; see `retry_for`)",
                                   call->err.message, tries, tries == 1 ? "try" : "tries");
        /* The work may simply take that long. */
        if (status == SLEET_ERR_TIMEOUT)
            call->timeout = sleet_time_add(call->timeout, call->timeout);
        wake_task(pool);
        const sleet_deadline rested =
            sleet_deadline_after(pause < left ? pause : left, pool->cancel_fd);
        sleet_deadline_wait(&rested, -1, SLEET_READABLE);
    }
}

/* The threads */

/* With the lock held. Returns whether `at` has come. */
static bool await_submit_until(sleet_pool *pool, sleet_time at) {
    const struct timespec limit = timespec_of(at);
    return pthread_cond_clockwait(&pool->submitted, &pool->lock, CLOCK_MONOTONIC, &limit) != 0;
}

/* NULL once the pool is closing. */
static sleet_request *next_request(sleet_pool *pool, sleet_pool_call *call) {
    const sleet_time idle_at = sleet_time_add(clock_real_monotonic(), call->idle_after);
    bool owes_idle = call->idle_after > 0 && pool->config.idle;
    call->request = NULL;
    call->idle_after = 0;

    pthread_mutex_lock(&pool->lock);
    while (!pool->first && !pool->closing) {
        if (!owes_idle) {
            pthread_cond_wait(&pool->submitted, &pool->lock);
        } else if (await_submit_until(pool, idle_at)) {
            owes_idle = false;
            pthread_mutex_unlock(&pool->lock);
            call->deadline = sleet_deadline_after(call->timeout, pool->cancel_fd);
            pool->config.idle(call);
            pthread_mutex_lock(&pool->lock);
        }
    }
    sleet_request *request = pool->closing ? NULL : pool->first;
    if (request && !(pool->first = request->next)) pool->last = &pool->first;
    pthread_mutex_unlock(&pool->lock);
    return request;
}

static void *serve(void *argument) {
    pool_thread *self = argument;
    sleet_pool *pool = self->pool;
    sleet_pool_call *call = &self->call;
    while ((call->request = next_request(pool, call))) {
        const sleet_status status = persist(pool, call);
        if (pool->config.finish) pool->config.finish(call, status);

        pthread_mutex_lock(&pool->lock);
        if (--pool->unfinished == 0) pthread_cond_broadcast(&pool->finished);
        pthread_mutex_unlock(&pool->lock);
        wake_task(pool);
    }
    if (pool->config.release) pool->config.release(call);
    return NULL;
}

static sleet_status add_thread(sleet_pool *pool, sleet_error *err) {
    pool_thread *added = &pool->threads[pool->thread_count];
    *added = (pool_thread){.pool = pool,
                           .call = {.owner = pool->config.owner,
                                    .state = calloc(1, pool->config.state_size + 1),
                                    .deadline.cancel_fd = pool->cancel_fd}};
    if (!added->call.state) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    const sleet_status status = sleet_thread_start(&added->id, serve, added, err);
    if (status == SLEET_OK)
        pool->thread_count++;
    else
        free(added->call.state);
    return status;
}

/* The pool */

static sleet_pool_config with_defaults(sleet_pool_config config) {
    if (!config.server) config.server = "the server";
    if (!config.threads) config.threads = 1;
    config.timeout = sleet_duration_or(config.timeout, DEFAULT_TIMEOUT);
    config.retry_for = sleet_duration_or(config.retry_for, SLEET_FOREVER);
    return config;
}

sleet_status sleet_pool_new(const sleet_pool_config *config, sleet_pool **out, sleet_error *err) {
    enum { THREADS_MAX = 1024 };
    *out = NULL;
    if (!config->run || config->threads > THREADS_MAX)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "a pool needs a `run` callback, and at most %d `threads`",
                               THREADS_MAX);
    const sleet_pool_config settings = with_defaults(*config);
    sleet_pool *pool = calloc(1, sizeof *pool + settings.threads * sizeof(pool_thread));
    if (!pool) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    *pool = (sleet_pool){.config = settings,
                         .cancel_fd = eventfd(0, EFD_CLOEXEC),
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .submitted = PTHREAD_COND_INITIALIZER,
                         .finished = PTHREAD_COND_INITIALIZER,
                         .last = &pool->first};

    sleet_status status = SLEET_OK;
    if (pool->cancel_fd < 0)
        status = sleet_error_set(err, SLEET_ERR_IO, "cannot make an eventfd: %s", strerror(errno));
    while (status == SLEET_OK && pool->thread_count < settings.threads)
        status = add_thread(pool, err);
    if (status == SLEET_OK)
        *out = pool;
    else
        sleet_pool_free(pool);
    return status;
}

void sleet_pool_free(sleet_pool *pool) {
    if (!pool) return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    eventfd_write(pool->cancel_fd, 1);
    pthread_cond_broadcast(&pool->submitted);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++) {
        pthread_join(pool->threads[i].id, NULL);
        free(pool->threads[i].call.state);
    }
    if (pool->cancel_fd >= 0) close(pool->cancel_fd);
    free(pool);
}

void sleet_pool_submit(sleet_pool *pool, sleet_request *request) {
    *request = (sleet_request){.submitted = clock_real_monotonic()};
    pthread_mutex_lock(&pool->lock);
    *pool->last = request;
    pool->last = &request->next;
    pool->unfinished++;
    pthread_cond_signal(&pool->submitted);
    pthread_mutex_unlock(&pool->lock);
}

void sleet_pool_wait(sleet_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    while (pool->unfinished) pthread_cond_wait(&pool->finished, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

sleet_pool_activity sleet_pool_take_activity(sleet_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    const sleet_pool_activity activity = {pool->retries, pool->outage.failures > 0};
    pool->retries = 0;
    pthread_mutex_unlock(&pool->lock);
    return activity;
}
