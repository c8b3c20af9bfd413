#include "url.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_PORT = 6379, PORT_MAX = 65535 };

/* Ends `text` at `separator`, and returns what followed it; NULL for NULL. */
static char *cut(char *separator) {
    if (separator) *separator++ = '\0';
    return separator;
}

static const char *unescape(char *text) {
    char *to = text;
    for (const char *from = text; *from; to++) {
        const bool escaped =
            from[0] == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        if (escaped)
            *to = (char)strtol((const char[]){from[1], from[2], '\0'}, NULL, 16);
        else
            *to = *from;
        from += escaped ? 3 : 1;
    }
    *to = '\0';
    return *text ? text : NULL;
}

static bool is_small_number(const char *text) {
    const size_t length = strlen(text);
    return length >= 1 && length <= 5 && strspn(text, "0123456789") == length;
}

static bool split(char *rest, redis_url *out) {
    char *host = cut(strrchr(rest, '@'));
    if (host) {
        char *password = cut(strchr(rest, ':'));
        out->user = password ? unescape(rest) : NULL;
        out->password = unescape(password ? password : rest);
    } else {
        host = rest;
    }
    const char *database = cut(strchr(host, '/'));
    if (database && *database) out->database = database;

    char *after_host = host;
    if (*host == '[' && !(after_host = cut(strchr(++host, ']')))) return false;
    const char *port = cut(strchr(after_host, ':'));
    if (port && !is_small_number(port)) return false;
    out->host = host;
    out->port = port ? (int)strtol(port, NULL, 10) : DEFAULT_PORT;
    return *host && !strchr(host, '?') && out->port >= 1 && out->port <= PORT_MAX &&
           (!out->database || is_small_number(out->database));
}

sleet_status redis_url_parse(const char *url, redis_url *out, sleet_error *err) {
    static const char scheme[] = "redis://";
    *out = (redis_url){0};
    if (url && strncmp(url, scheme, strlen(scheme)) == 0 && strlen(url) < REDIS_URL_MAX) {
        memcpy(out->text, url, strlen(url) + 1);
        if (split(out->text + strlen(scheme), out)) return SLEET_OK;
    }
    return sleet_error_set(
        err, SLEET_ERR_INVALID,
        "`url` is not of the form redis://[[user]:password@]host[:port][/number] "
        "(TLS, as in rediss://, is not supported)");
}
