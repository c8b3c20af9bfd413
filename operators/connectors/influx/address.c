#include "address.h"

#include <curl/curl.h>
#include <stdbool.h>
#include <string.h>

#define REFUSE(err, ...) sleet_error_set(err, SLEET_ERR_INVALID, __VA_ARGS__)
#define USAGE "influx://HOST[:PORT]/DATABASE, or influx://HOST[:PORT]/BUCKET?org=NAME for version 2"

/* Each is as it was written, and NULL if it is absent. */
typedef struct url_parts {
    const char *scheme, *user, *host, *port, *path, *query, *fragment;
} url_parts;

static const char *part_of(CURLU *url, CURLUPart which, sleet_arena *arena) {
    char *part = NULL;
    curl_url_get(url, which, &part, 0);
    const char *kept = sleet_arena_text(arena, part);
    curl_free(part);
    return kept;
}

/* A URL that does not parse has no parts. */
static sleet_status split(const char *text, sleet_arena *arena, url_parts *out) {
    CURLU *url = curl_url();
    if (!url) return SLEET_ERR_MEMORY;
    if (text && curl_url_set(url, CURLUPART_URL, text, CURLU_NON_SUPPORT_SCHEME) == CURLUE_OK)
        *out = (url_parts){.scheme = part_of(url, CURLUPART_SCHEME, arena),
                           .user = part_of(url, CURLUPART_USER, arena),
                           .host = part_of(url, CURLUPART_HOST, arena),
                           .port = part_of(url, CURLUPART_PORT, arena),
                           .path = part_of(url, CURLUPART_PATH, arena),
                           .query = part_of(url, CURLUPART_QUERY, arena),
                           .fragment = part_of(url, CURLUPART_FRAGMENT, arena)};
    curl_url_cleanup(url);
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

/* Whether the query is `name` with a value, and nothing else. */
static bool query_is(const char *query, const char *name) {
    const size_t size = strlen(name);
    return query && !strncmp(query, name, size) && query[size] == '=' && query[size + 1] &&
           !strpbrk(query, "&;");
}

/* A segment of a path may hold & and +, which mean something else in a query. */
static const char *as_query_value(const char *segment, sleet_arena *arena) {
    int size = 0;
    char *plain = curl_easy_unescape(NULL, segment, 0, &size);
    char *escaped = plain ? curl_easy_escape(NULL, plain, size) : NULL;
    const char *kept = sleet_arena_text(arena, escaped);
    curl_free(plain);
    curl_free(escaped);
    return kept;
}

sleet_status influx_address_parse(const char *url, sleet_arena *arena, influx_address *out,
                                  sleet_error *err) {
    url_parts parts = {0};
    SLEET_TRY(split(url, arena, &parts));
    const bool is_plain = parts.scheme && !strcmp(parts.scheme, "influx"),
               is_tls = parts.scheme && !strcmp(parts.scheme, "influxs");
    const char *last_slash = parts.path ? strrchr(parts.path, '/') : NULL;
    if (parts.user)
        return REFUSE(err, "the URL must hold no user or password, since other users can see it; "
                           "put USER:PASSWORD in the token's file or in SLEET_INFLUX_TOKEN");
    if (!(is_plain || is_tls) || !parts.host || !last_slash || !last_slash[1] || parts.fragment)
        return REFUSE(err, "the URL must be " USAGE);
    const bool is_version_2 = query_is(parts.query, "org") || query_is(parts.query, "orgID");
    if (parts.query && !is_version_2 && !query_is(parts.query, "rp"))
        return REFUSE(err, "the URL's query must be one of org=NAME, orgID=ID and rp=POLICY");

    const char *host =
        sleet_arena_printf(arena, "%s:%s", parts.host, parts.port ? parts.port : "8086");
    const char *database = as_query_value(last_slash + 1, arena);
    if (!host || !database) return SLEET_ERR_MEMORY;

    /* Nanoseconds are the one precision that both versions spell alike. */
    out->write_url =
        sleet_arena_printf(arena, "%s://%s%.*s/%s=%s&precision=ns%s%s", is_tls ? "https" : "http",
                           host, (int)(last_slash - parts.path), parts.path,
                           is_version_2 ? "api/v2/write?bucket" : "write?db", database,
                           parts.query ? "&" : "", parts.query ? parts.query : "");
    out->server = sleet_arena_printf(arena, "InfluxDB at %s", host);
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}
