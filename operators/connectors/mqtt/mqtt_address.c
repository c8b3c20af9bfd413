#include "mqtt_address.h"

#include <mosquitto.h>
#include <stdlib.h>
#include <strings.h>

enum { PLAIN_PORT = 1883, TLS_PORT = 8883, KEEPALIVE_S_LEAST = 5 };

static bool skip_prefix(const char **text, const char *prefix) {
    if (strncasecmp(*text, prefix, strlen(prefix)) != 0) return false;
    *text += strlen(prefix);
    return true;
}

static sleet_status refuse_url(sleet_context *ctx, const char *fault) {
    return sleet_fail(ctx, SLEET_ERR_INVALID,
                      "the url %s; write mqtt://host[:port][/topic], or mqtts:// for TLS", fault);
}

static sleet_status parse_url(sleet_context *ctx, const char *url, mqtt_address *out) {
    if (!url) return refuse_url(ctx, "is missing");
    out->tls = skip_prefix(&url, "mqtts://");
    if (!out->tls && !skip_prefix(&url, "mqtt://")) return refuse_url(ctx, "has another scheme");
    if (memchr(url, '@', strcspn(url, "/")))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the url holds credentials, which other users could see; give them in "
                          "SLEET_MQTT_USERNAME and SLEET_MQTT_PASSWORD, or in a password file");

    const bool bracketed = skip_prefix(&url, "["); /* an IPv6 address */
    const char *host = url;
    const int host_size = (int)strcspn(host, bracketed ? "]/" : ":/");
    url += host_size;
    if (host_size == 0 || (bracketed && !skip_prefix(&url, "]")))
        return refuse_url(ctx, "names no host");

    long port = out->tls ? TLS_PORT : PLAIN_PORT;
    if (skip_prefix(&url, ":")) {
        const size_t digits = strspn(url, "0123456789");
        port = digits ? strtol(url, NULL, 10) : 0;
        url += digits;
    }
    if (port < 1 || port > UINT16_MAX || (*url && !skip_prefix(&url, "/")))
        return refuse_url(ctx, "has no port from 1 to 65535");

    sleet_arena *arena = sleet_context_arena(ctx);
    out->port = (int)port;
    out->host = sleet_arena_printf(arena, "%.*s", host_size, host);
    out->name =
        sleet_arena_printf(arena, bracketed ? "[%.*s]:%ld" : "%.*s:%ld", host_size, host, port);
    out->topic = *url ? url : NULL;
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

static sleet_status parse_topic(sleet_context *ctx, mqtt_address *out) {
    const size_t size = strlen(out->topic);
    sleet_arena *arena = sleet_context_arena(ctx);
    char *rest = sleet_arena_copy(arena, out->topic, size + 1);
    char *filter = sleet_arena_alloc(arena, size + 1, 1);
    mqtt_level *levels = sleet_arena_alloc(arena, size + 1, sizeof *levels);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    out->filter = filter;
    out->levels = levels;

    for (char *level; (level = strsep(&rest, "/"));) {
        const size_t length = strlen(level);
        const bool is_field = length > 2 && level[0] == '{' && level[length - 1] == '}';
        if (is_field) level[length - 1] = '\0';
        if (strpbrk(level + is_field, "{}"))
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "in the topic \"%s\", a field must be a whole level, as in "
                              "plant/{device}/temp",
                              out->topic);
        levels[out->level_count++] = (mqtt_level){level + is_field, is_field};
        filter = stpcpy(filter, is_field ? "+" : level);
        if (rest) filter = stpcpy(filter, "/");
    }
    if (mosquitto_sub_topic_check(out->filter) != MOSQ_ERR_SUCCESS ||
        mosquitto_validate_utf8(out->filter, (int)strlen(out->filter)) != MOSQ_ERR_SUCCESS)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "\"%s\" is no topic: it must be UTF-8, with + and # only as whole "
                          "levels and # only last",
                          out->topic);
    return SLEET_OK;
}

static const char *fault_in(const sleet_mqtt_broker *broker, const mqtt_address *address) {
    if (broker->topic && address->topic) return "both the url and topic give a topic; keep one";
    if (broker->topic ? !*broker->topic : !address->topic)
        return "there is no topic; put one in the url or in topic";
    if (broker->version != SLEET_MQTT_5 && broker->version != SLEET_MQTT_3_1_1)
        return "version must be SLEET_MQTT_5 or SLEET_MQTT_3_1_1";
    if (broker->password_file && broker->password_env)
        return "give password_file or password_env, not both";
    if (!address->tls && (broker->ca_file || broker->cert_file))
        return "certificates are given, but the url is not mqtts://";
    if (!broker->cert_file != !broker->key_file) return "cert_file and key_file go together";
    if (broker->client_id && !*broker->client_id) return "client_id is empty";
    if (broker->keepalive && (broker->keepalive < SLEET_SECONDS(KEEPALIVE_S_LEAST) ||
                              broker->keepalive > SLEET_HOURS(18)))
        return "keepalive must be from 5 s to 18 h";
    return NULL;
}

sleet_status mqtt_address_parse(sleet_context *ctx, const sleet_mqtt_broker *broker,
                                mqtt_address *out) {
    *out = (mqtt_address){0};
    SLEET_TRY(parse_url(ctx, broker->url, out));
    const char *fault = fault_in(broker, out);
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    if (broker->topic) out->topic = broker->topic;
    out->keepalive_s =
        (int)(sleet_duration_or(broker->keepalive, SLEET_SECONDS(30)) / SLEET_SECONDS(1));
    return parse_topic(ctx, out);
}

sleet_status mqtt_address_declare(sleet_context *ctx, const sleet_mqtt_broker *broker,
                                  mqtt_address *out) {
    SLEET_TRY(mqtt_address_parse(ctx, broker, out));
    if (!broker->client_id) return SLEET_OK;
    const char *session = sleet_arena_printf(
        sleet_context_arena(ctx), "the MQTT client id \"%s\" at %s", broker->client_id, out->name);
    return session ? sleet_declare_exclusive(ctx, session) : SLEET_ERR_MEMORY;
}

void mqtt_broker_keep(sleet_mqtt_broker *broker, sleet_arena *arena) {
    const char **texts[] = {&broker->url,           &broker->topic,        &broker->username,
                            &broker->password_file, &broker->password_env, &broker->ca_file,
                            &broker->cert_file,     &broker->key_file,     &broker->client_id};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        *texts[i] = sleet_arena_text(arena, *texts[i]);
}
