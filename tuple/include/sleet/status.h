/* Failure has one shape: a status for the program and a message for the person.
 * A call that can refuse its settings takes an optional sleet_error last, or leaves its message in
 * the context that it was given. Any call that allocates may return SLEET_ERR_MEMORY. */
#ifndef SLEET_STATUS_H
#define SLEET_STATUS_H

#include <sleet/api.h>

SLEET_BEGIN_API

/* Those from SLEET_ERR_INVALID on are errors, and a later version may add more. */
typedef enum sleet_status {
    SLEET_OK = 0,
    SLEET_AGAIN,         /* not now: the same call will get further later */
    SLEET_END,           /* there is no more */
    SLEET_NACK,          /* a bolt fails this one tuple, not the job */
    SLEET_ERR_INVALID,   /* a wrong topology, setting or call */
    SLEET_ERR_NOT_FOUND, /* no such name or index */
    SLEET_ERR_TYPE,      /* a value of another type */
    SLEET_ERR_RANGE,     /* a number that does not fit */
    SLEET_ERR_MALFORMED, /* bytes or text that do not parse */
    SLEET_ERR_LIMIT,     /* past a stated limit */
    SLEET_ERR_MEMORY,
    SLEET_ERR_IO, /* a file, socket or database failed */
    SLEET_ERR_TIMEOUT,
    SLEET_ERR_STATE,  /* stored state that is locked, damaged or made by another job */
    SLEET_ERR_WORKER, /* a worker died, hung or lost frames */
} sleet_status;

typedef struct sleet_error {
    char message[1024]; /* names the place and the cause */
} sleet_error;

/* A few words for `status`, such as "wrong type". */
const char *sleet_status_text(sleet_status status);

/* Writes the message, unless `err` is NULL, and returns `status`.
 * The old message may be among the arguments, to put something before it. */
sleet_status sleet_error_set(sleet_error *err, sleet_status status, const char *format, ...)
    SLEET_PRINTF(3, 4);

/* Returns from the calling function with the status of `call`, unless that is SLEET_OK. */
#define SLEET_TRY(call) \
    do { \
        const sleet_status sleet_tried = (call); \
        if (sleet_tried != SLEET_OK) return sleet_tried; \
    } while (0)

SLEET_END_API
#endif
