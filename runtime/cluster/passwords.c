#include "runtime/cluster/passwords.h"

#include <strings.h>

typedef struct password {
    sleet_str name, host, value; /* a URL's user is a name too */
} password;

static sleet_str between(const char *start, const char *end) {
    return (sleet_str){start, (size_t)(end - start)};
}

static bool are_equal(sleet_str a, sleet_str b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static bool names_password(sleet_str name) {
    static const char *const endings[] = {"password", "token", "secret"};
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        const size_t size = strlen(endings[i]);
        if (name.size >= size && strncasecmp(name.data + name.size - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

/* A search through a command, whose last byte is a zero. */
typedef struct search {
    const char *at, *end;
    sleet_str host; /* of the URL that it is in */
} search;

/* At the "://" of a URL: moves past its host. */
static bool read_authority(search *s, password *out) {
    const char *user = s->at + strlen("://"), *end = user + strcspn(user, "/?\n");
    const char *sign = memrchr(user, '@', (size_t)(end - user));
    const char *colon = sign ? memchr(user, ':', (size_t)(sign - user)) : NULL;
    s->host = between(sign ? sign + 1 : user, end);
    s->at = end;
    if (colon) *out = (password){between(user, colon), s->host, between(colon + 1, sign)};
    return colon != NULL;
}

/* At a word: moves past it, and past its value if that is a password. */
static bool read_word(search *s, password *out) {
    const sleet_str name = {s->at, strcspn(s->at, "=:?&\n")};
    s->at += name.size;
    const bool has_value =
        *s->at == '=' || (strncmp(name.data, "--", 2) == 0 && !*s->at && s->at + 1 < s->end &&
                          strncmp(s->at + 1, "--", 2) != 0);
    if (!has_value || !names_password(name)) return false;
    *out = (password){name, s->host, {s->at + 1, strcspn(s->at + 1, s->host.data ? "&\n" : "\n")}};
    s->at += 1 + out->value.size;
    return true;
}

static bool find_next(search *s, password *out) {
    while (s->at < s->end) {
        if (!*s->at || *s->at == '\n') s->host = (sleet_str){0};
        if (strncmp(s->at, "://", strlen("://")) == 0) {
            if (read_authority(s, out)) return true;
        } else if (strchr("=:?&\n", *s->at)) {
            s->at++;
        } else if (read_word(s, out)) {
            return true;
        }
    }
    return false;
}

static sleet_str value_in(sleet_str source, const password *wanted) {
    search s = {.at = source.data, .end = source.data + source.size};
    for (password found; find_next(&s, &found);)
        if (are_equal(found.name, wanted->name) && are_equal(found.host, wanted->host))
            return found.value;
    return (sleet_str){"", 0};
}

sleet_status passwords_replace(sleet_str command, sleet_str source, sleet_buffer *out) {
    search s = {.at = command.data, .end = command.data + command.size};
    const char *rest = command.data;
    for (password found; find_next(&s, &found); rest = found.value.data + found.value.size) {
        const sleet_str value = value_in(source, &found);
        SLEET_TRY(sleet_buffer_append(out, rest, (size_t)(found.value.data - rest)));
        SLEET_TRY(sleet_buffer_append(out, value.data, value.size));
    }
    return sleet_buffer_append(out, rest, (size_t)(s.end - rest));
}
