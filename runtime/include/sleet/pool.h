/* A pool of threads for calls that block, such as a query or an HTTP request. A task submits
 * requests and goes on. A thread takes the oldest, and tries it until it succeeds or fails for
 * good: after a passing error, in the sense of <sleet/fault.h>, it says why, pauses and tries
 * again. */
#ifndef SLEET_POOL_H
#define SLEET_POOL_H

#include <sleet/fault.h>
#include <sleet/thread.h>

SLEET_BEGIN_API

typedef struct sleet_pool sleet_pool;

/* Make this the first member of your own request. Its members are the pool's. */
typedef struct sleet_request {
    struct sleet_request *next;
    sleet_time submitted;
} sleet_request;

/* What the callbacks are given. Each thread has its own, at one address for as long as it runs. */
typedef struct sleet_pool_call {
    void *owner;            /* the config's */
    void *state;            /* this thread's `state_size` bytes, zeroed at first */
    sleet_request *request; /* NULL in `idle` and `release` */

    /* A try must not wait past the deadline, which sleet_pool_free cancels. It is `timeout` ahead:
     * the config's, and twice as long after each try of this request that ran out. */
    sleet_deadline deadline;
    sleet_duration timeout;

    sleet_error err; /* the cause of a failed try */

    /* `run` or `finish` may set this, to have `idle` called if no request comes for that long. */
    sleet_duration idle_after;
} sleet_pool_call;

/* The callbacks run on the pool's threads, with signals blocked. Only `run` is required. */
typedef struct sleet_pool_config {
    sleet_context *task; /* is woken after each try, and shows outages; may be NULL */
    const char *server;  /* for messages: "the server" */
    void *owner;
    size_t threads; /* 1 */
    size_t state_size;

    sleet_duration timeout; /* for one try: 30 s */

    /* SLEET_FOREVER, or SLEET_NO_TIME. It counts from the start of the outage, or from when the
     * request was submitted if that is later, so a long queue does not multiply it. */
    sleet_duration retry_for;

    /* One try. It connects if it has to, and after a failure leaves `state` fit for the next. */
    sleet_status (*run)(sleet_pool_call *call);

    /* Takes the last try's status, and hands the request back: the pool touches it no more. */
    void (*finish)(sleet_pool_call *call, sleet_status status);

    void (*idle)(sleet_pool_call *call);
    void (*release)(sleet_pool_call *call); /* the thread ends, and its deadline is cancelled */
} sleet_pool_config;

/* The config is copied, and what it points to is borrowed until the pool is freed. */
sleet_status sleet_pool_new(const sleet_pool_config *config, sleet_pool **out, sleet_error *err);

/* Cancels the requests that are under way, drops those that wait, and joins the threads. */
void sleet_pool_free(sleet_pool *pool);

/* The request is borrowed until `finish`, or until the pool is freed. */
void sleet_pool_submit(sleet_pool *pool, sleet_request *request);

/* Blocks until every request has finished, so it is not for a task's callbacks. */
void sleet_pool_wait(sleet_pool *pool);

typedef struct sleet_pool_activity {
    uint64_t retries; /* tries after a request's first, since this was last asked for */
    bool down;        /* the last try ended in a passing error */
} sleet_pool_activity;

sleet_pool_activity sleet_pool_take_activity(sleet_pool *pool);

SLEET_END_API
#endif
