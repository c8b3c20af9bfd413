#include "link.h"

/* Error replies of a server that is starting, busy or failing over. */
static const char *const passing_errors[] = {"LOADING", "BUSY", "MASTERDOWN", "TRYAGAIN",
                                             "ERR max number of clients"};

static sleet_status fail(const redis_link *link, sleet_status status, const char *cause) {
    return sleet_error_set(link->call->err, status, "Redis at %s:%d: %s", link->url.host,
                           link->url.port, cause);
}

static sleet_status lost(const redis_link *link) {
    return fail(link, SLEET_ERR_IO, link->context->errstr);
}

static sleet_status await(const redis_link *link, sleet_readiness readiness) {
    const sleet_status status =
        sleet_deadline_wait(&link->call->deadline, link->context->fd, readiness);
    return status == SLEET_OK ? status : fail(link, status, "no answer within `timeout`");
}

static bool begins_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static sleet_status judge_reply(const redis_link *link) {
    if (link->reply->type != REDIS_REPLY_ERROR) return SLEET_OK;
    const char *error = link->reply->str;
    for (size_t i = 0; i < sizeof passing_errors / sizeof *passing_errors; i++)
        if (begins_with(error, passing_errors[i])) return fail(link, SLEET_ERR_IO, error);
    return fail(link, begins_with(error, "WRONGTYPE") ? SLEET_NACK : SLEET_ERR_INVALID, error);
}

sleet_status redis_link_queue(redis_link *link, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int code = redisvAppendCommand(link->context, format, arguments);
    va_end(arguments);
    return code == REDIS_OK ? SLEET_OK : SLEET_ERR_MEMORY;
}

sleet_status redis_link_read(redis_link *link) {
    for (int sent = 0; !sent;) {
        if (redisBufferWrite(link->context, &sent) != REDIS_OK) return lost(link);
        if (!sent) SLEET_TRY(await(link, SLEET_WRITABLE));
    }
    freeReplyObject(link->reply);
    link->reply = NULL;
    for (;;) {
        void *reply;
        if (redisGetReplyFromReader(link->context, &reply) != REDIS_OK) return lost(link);
        if ((link->reply = reply)) return judge_reply(link);
        SLEET_TRY(await(link, SLEET_READABLE));
        if (redisBufferRead(link->context) != REDIS_OK) return lost(link);
    }
}

/* The server's own words are not passed on, since some repeat the command's arguments. */
static sleet_status log_in(redis_link *link) {
    const redis_url *url = &link->url;
    SLEET_TRY(url->user ? redis_link_queue(link, "AUTH %s %s", url->user, url->password)
                        : redis_link_queue(link, "AUTH %s", url->password));
    const sleet_status status = redis_link_read(link);
    return status == SLEET_ERR_INVALID ? fail(link, status, "the user or the password was refused")
                                       : status;
}

/* This shows a missing password before the first key. A user who may only read is not allowed to
 * ping, and that refusal is as good an answer. */
static sleet_status ping(redis_link *link) {
    SLEET_TRY(redis_link_queue(link, "PING"));
    const sleet_status status = redis_link_read(link);
    const bool is_error_reply = status == SLEET_ERR_INVALID && link->reply;
    return is_error_reply && begins_with(link->reply->str, "NOPERM") ? SLEET_OK : status;
}

sleet_status redis_link_open(redis_link *link, const sleet_store_call *call, const char *url) {
    link->call = call;
    SLEET_TRY(redis_url_parse(url, &link->url, call->err));
    link->context = redisConnectNonBlock(link->url.host, link->url.port);
    if (!link->context) return SLEET_ERR_MEMORY;
    if (link->context->err) return lost(link);
    SLEET_TRY(await(link, SLEET_WRITABLE));

    if (link->url.password) SLEET_TRY(log_in(link));
    if (!link->url.database || strcmp(link->url.database, "0") == 0) return ping(link);
    SLEET_TRY(redis_link_queue(link, "SELECT %s", link->url.database));
    return redis_link_read(link);
}

void redis_link_close(redis_link *link) {
    freeReplyObject(link->reply);
    redisFree(link->context);
}
