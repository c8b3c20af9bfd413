#include "runtime/log.h"

#include <errno.h>
#include <sleet/text.h>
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

enum { SHOWN_CHARACTER_MAX = sizeof "\\u009b" };

/* The code point of a character that turns the direction of the text after it, or else 0. */
static unsigned direction_control(const unsigned char text[3]) {
    const unsigned code = (text[0] & 0x0fU) << 12 | (text[1] & 0x3fU) << 6 | (text[2] & 0x3fU);
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

/* Writes how the first character is shown, and returns the number of its bytes. */
static size_t show_character(const char *text, char shown[SHOWN_CHARACTER_MAX]) {
    const unsigned char first = (unsigned char)text[0];
    const size_t size = first < 0xc0 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    const bool is_whole = sleet_utf8_prefix((sleet_str){text, strnlen(text, size)}) == size;
    if (strchr("\t\r\n", first))
        snprintf(shown, SHOWN_CHARACTER_MAX, " ");
    else if (!is_whole || first < ' ' || first == 0x7f)
        snprintf(shown, SHOWN_CHARACTER_MAX, "\\x%02x", first);
    else if (first == 0xc2 && (unsigned char)text[1] < 0xa0)
        snprintf(shown, SHOWN_CHARACTER_MAX, "\\u%04x", (unsigned char)text[1]);
    else if (size == 3 && direction_control((const unsigned char *)text))
        snprintf(shown, SHOWN_CHARACTER_MAX, "\\u%04x",
                 direction_control((const unsigned char *)text));
    else
        snprintf(shown, SHOWN_CHARACTER_MAX, "%.*s", (int)size, text);
    return is_whole ? size : 1;
}

const char *sleet_printable(const char *text, char *out, size_t size) {
    size_t used = 0;
    while (*text) {
        char shown[SHOWN_CHARACTER_MAX];
        text += show_character(text, shown);
        const size_t length = strlen(shown);
        if (used + length >= size) break;
        memcpy(out + used, shown, length + 1);
        used += length;
    }
    if (size) out[used] = '\0';
    return out;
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
