#include "runtime/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *log_level_name(sleet_log_level level) {
    switch (level) {
    case SLEET_LOG_DEBUG: return "debug";
    case SLEET_LOG_INFO: return "info";
    case SLEET_LOG_WARNING: return "warning";
    case SLEET_LOG_ERROR: break;
    }
    return "error";
}

bool log_is_terminal(const sleet_options *options) {
    const char *kind = getenv("TERM");
    return !options->log && isatty(STDERR_FILENO) && !(kind && strcmp(kind, "dumb") == 0);
}

void log_write(const sleet_options *options, sleet_log_level level, const char *component,
               const char *format, va_list arguments) {
    if (level < options->log_level) return;
    char raw[2048], message[sizeof raw], name[256];
    vsnprintf(raw, sizeof raw, format, arguments);
    sleet_printable(raw, message, sizeof message);
    if (options->log)
        options->log(options->log_state, level, component, message);
    else
        fprintf(stderr, "%s%s: %s: %s%s%s\n", log_is_terminal(options) ? LOG_ERASE_LINE : "",
                program_invocation_short_name, log_level_name(level),
                sleet_printable(component ? component : "", name, sizeof name),
                component ? ": " : "", message);
}

void log_runtime(const sleet_options *options, sleet_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    log_write(options, level, NULL, format, arguments);
    va_end(arguments);
}

void sleet_options_log(const sleet_options *options, sleet_log_level level, const char *message) {
    log_runtime(options, level, "%s", message);
}
