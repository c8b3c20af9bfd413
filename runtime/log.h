#ifndef RUNTIME_LOG_H
#define RUNTIME_LOG_H

#include <sleet/options.h>
#include <stdarg.h>

void log_write(const sleet_options *options, sleet_log_level level, const char *component,
               const char *format, va_list arguments) SLEET_PRINTF(4, 0);

/* A message of the runtime's own. */
void log_runtime(const sleet_options *options, sleet_log_level level, const char *format, ...)
    SLEET_PRINTF(3, 4);

/* Whether messages go to a terminal. There each one first erases the progress line. */
bool log_is_terminal(const sleet_options *options);
#define LOG_ERASE_LINE "\x1b[K"

const char *log_level_name(sleet_log_level level);

#endif
