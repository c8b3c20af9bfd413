/* The monitor's HTTP server. It has no thread: the supervisor's loop runs it. */
#include "runtime/monitor/http_server.h"

#include "runtime/clock.h"
#include "runtime/monitor/http/address.h"
#include "runtime/monitor/http/documents.h"
#include <microhttpd.h>
#include <stdlib.h>

/* Further connections wait until one of these closes, or has been idle too long. */
enum { CONNECTIONS_MAX = 64, IDLE_SECONDS_MAX = 5 };

typedef struct server {
    http_server base;
    listener listener;
    struct MHD_Daemon *daemon;
    const view *view; /* during `serve` */
    sleet_buffer body;
} server;

static const char plain_text[] = "text/plain; charset=utf-8";

static sleet_status write_page(const view *v, sleet_buffer *out) {
    static const unsigned char bytes[] = {
#include "page.inc"
    };
    (void)v;
    return sleet_buffer_append(out, bytes, sizeof bytes);
}

static sleet_status write_faults(const view *v, sleet_buffer *out) {
    SLEET_TRY(sleet_buffer_printf(out, "%s\n", v->phase));
    for (const finding *f = v->findings; f; f = f->next)
        if (f->severity == SEVERITY_FAULT) SLEET_TRY(sleet_buffer_printf(out, "%s\n", f->text));
    return SLEET_OK;
}

static bool is_healthy(const view *v) {
    return v->is_healthy;
}

static bool is_ready(const view *v) {
    return v->is_ready;
}

typedef struct document {
    const char *path, *type;
    sleet_status (*write)(const view *v, sleet_buffer *out);
    bool (*passes)(const view *v); /* for a probe */
} document;

static const document documents[] = {
    {"/", "text/html; charset=utf-8", write_page, NULL},
    {"/state.json", "application/json", state_write, NULL},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", metrics_write, NULL},
    {"/healthz", plain_text, write_faults, is_healthy},
    {"/readyz", plain_text, write_faults, is_ready},
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned code, const char *type,
                             sleet_str body) {
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Allow", "GET, HEAD"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy",
         "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
         "connect-src 'self'; frame-ancestors 'none'"},
    };
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    bool whole = true;
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++)
        whole &= MHD_add_response_header(response, headers[i][0], headers[i][1]) == MHD_YES;
    const enum MHD_Result result = whole ? MHD_queue_response(connection, code, response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned code, const char *why) {
    return reply(connection, code, plain_text, (sleet_str){why, strlen(why)});
}

static enum MHD_Result
answer(void *state, struct MHD_Connection *connection, const char *path, const char *method,
       const char *version, const char *upload,
       /* NOLINTNEXTLINE(readability-non-const-parameter): the library's type */
       size_t *upload_size, void **request_state) {
    (void)version, (void)upload, (void)upload_size, (void)request_state;
    server *self = state;

    /* This stops DNS rebinding, by which a web page could read the rejects from 127.0.0.1. */
    const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
    if (self->listener.is_loopback && host && !address_is_loopback(host))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "This monitor answers only as localhost or a loopback address.\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "This monitor is read-only.\n");

    for (const document *d = documents; d < documents + sizeof documents / sizeof *documents; d++) {
        if (strcmp(path, d->path) != 0) continue;
        if (d->write == state_write)
            self->base.page_asked_at = clock_monotonic(&self->view->plan->options);
        self->body.size = 0;
        if (d->write(self->view, &self->body) != SLEET_OK) return MHD_NO;
        const bool fails = d->passes && !d->passes(self->view);
        return reply(connection, fails ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, d->type,
                     (sleet_str){self->body.data, self->body.size});
    }
    return refuse(connection, MHD_HTTP_NOT_FOUND, "Try /, /metrics, /healthz or /readyz.\n");
}

static sleet_duration serve(http_server *base, const view *v) {
    server *self = (server *)base;
    self->view = v;
    MHD_run(self->daemon);
    MHD_UNSIGNED_LONG_LONG due_in_ms;
    if (MHD_get_timeout(self->daemon, &due_in_ms) != MHD_YES) return SLEET_FOREVER;
    return SLEET_MILLIS((sleet_duration)due_in_ms);
}

static void free_server(http_server *base) {
    server *self = (server *)base;
    MHD_stop_daemon(self->daemon);
    sleet_buffer_release(&self->body);
    free(self);
}

/* The daemon takes the socket over. */
static sleet_status start(server *self, const char *where, sleet_error *err) {
    SLEET_TRY(address_listen(where, &self->listener, err));
    self->daemon =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, self, MHD_OPTION_LISTEN_SOCKET,
                         self->listener.fd, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS_MAX, MHD_OPTION_END);
    if (!self->daemon)
        return sleet_error_set(err, SLEET_ERR_IO, "--monitor: libmicrohttpd cannot serve at %s",
                               where);
    const int fd = MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    self->base =
        (http_server){.url = self->listener.url, .fd = fd, .serve = serve, .free = free_server};
    return SLEET_OK;
}

sleet_status sleet_http_server(const char *where, http_server **out, sleet_error *err) {
    server *self = calloc(1, sizeof *self);
    if (!self) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    const sleet_status status = start(self, where, err);
    if (status == SLEET_OK)
        *out = &self->base;
    else
        free(self);
    return status;
}
