#include <sleet/status.h>

#include <stdarg.h>
#include <stdio.h>

const char *sleet_status_text(sleet_status status) {
    switch (status) {
    case SLEET_OK: return "ok";
    case SLEET_AGAIN: return "not now";
    case SLEET_END: return "ended";
    case SLEET_NACK: return "tuple failed";
    case SLEET_ERR_INVALID: return "invalid";
    case SLEET_ERR_NOT_FOUND: return "not found";
    case SLEET_ERR_TYPE: return "wrong type";
    case SLEET_ERR_RANGE: return "out of range";
    case SLEET_ERR_MALFORMED: return "malformed";
    case SLEET_ERR_LIMIT: return "past a limit";
    case SLEET_ERR_MEMORY: return "out of memory";
    case SLEET_ERR_IO: return "input or output failed";
    case SLEET_ERR_TIMEOUT: return "timed out";
    case SLEET_ERR_STATE: return "unusable state";
    case SLEET_ERR_WORKER: return "a worker was lost";
    }
    return "unknown status";
}

sleet_status sleet_error_set(sleet_error *err, sleet_status status, const char *format, ...) {
    if (!err) return status;
    sleet_error written; /* apart from `err`, whose message may be an argument */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(written.message, sizeof written.message, format, arguments);
    va_end(arguments);
    *err = written;
    return status;
}
