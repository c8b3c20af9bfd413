#include "runtime/monitor/monitor.h"

#include "runtime/clock.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/log.h"
#include "runtime/waker.h"
#include <sleet/connector.h>

/* Each is just under a multiple of the heartbeat period, so it needs no wake-up of its own. */
static const sleet_duration view_period = SLEET_MILLIS(240), history_period = SLEET_MILLIS(990);

/* A page asks a second after its last answer, and in a background tab up to a second later. */
static const sleet_duration page_absent_after = SLEET_MILLIS(2500);

static sleet_status open_server(monitor *m, sleet_error *err) {
    static const sleet_connector http = {.name = "http", .package = "libmicrohttpd-dev"};
    /* ISO C has no cast from an object's address to a function's. */
    union {
        const void *address;
        http_server_opener *open;
    } found;
    SLEET_TRY(sleet_connector_find(&http, "sleet_http_server", &found.address, err));
    SLEET_TRY(found.open(m->options->monitor, &m->server, err));
    log_runtime(m->options, SLEET_LOG_INFO, "monitor at %s", m->server->url);
    return SLEET_OK;
}

sleet_status monitor_open(monitor *m, const sleet_options *options, sleet_error *err) {
    *m = (monitor){
        .options = options,
        .shows_progress = progress_is_wanted(options),
        .serve_at = SLEET_TIME_MAX,
    };
    if (options->monitor) SLEET_TRY(open_server(m, err));
    sleet_error cause;
    if (control_open(&m->control, &cause) != SLEET_OK)
        log_runtime(options, SLEET_LOG_WARNING,
                    "`sleet status` and `sleet stop` will not find this job: %s", cause.message);
    return SLEET_OK;
}

/* An open page would otherwise take the end of the job for a crash. */
static void show_last_view(const monitor *m) {
    http_server *server = m->server;
    const sleet_time until = server->page_asked_at + page_absent_after;
    for (sleet_duration left; (left = clock_until(m->options, until)) > 0;) {
        const sleet_duration due_in = server->serve(server, &m->view);
        wait_for_any(&server->fd, 1, time_min(left, due_in));
    }
}

void monitor_close(monitor *m, const char *failure) {
    progress_erase(&m->progress);
    if (m->has_last_view) show_last_view(m);
    if (m->server) m->server->free(m->server);
    view_release(&m->view);
    control_close(&m->control, failure);
}

static void remember(history *h, throughput latest) {
    if (h->count == HISTORY_MAX) memmove(h->items, h->items + 1, --h->count * sizeof *h->items);
    h->items[h->count++] = latest;
}

/* It is called at every step, so the time is that of the restart to within a step. */
static void remember_restart(monitor *m, const coordinator *c) {
    history *h = &m->history;
    if (c->restarts > h->restarts_seen) {
        memmove(h->restarts + 1, h->restarts, sizeof h->restarts - sizeof *h->restarts);
        h->restarts[0] = (restart){clock_wall(m->options), c->last_failure};
    }
    h->restarts_seen = c->restarts;
}

static sleet_status renew_view(monitor *m, const coordinator *c, const volatile uint32_t *sites,
                               sleet_time now) {
    m->view_at = now + view_period;
    view_release(&m->view);
    SLEET_TRY(view_take(&m->view, c, sites, &m->history));
    if (now >= m->history_at) {
        m->history_at = now + history_period;
        remember(&m->history, m->view.throughput);
    }
    if (m->shows_progress) progress_show(&m->progress, &m->view);
    return SLEET_OK;
}

void monitor_finish(monitor *m, const coordinator *c, const char *failure) {
    m->history.is_over = true;
    m->history.failure = failure;
    m->shows_progress = false;
    m->has_last_view =
        m->server && c && renew_view(m, c, NULL, clock_monotonic(m->options)) == SLEET_OK;
}

sleet_status monitor_step(monitor *m, coordinator *c, const volatile uint32_t *sites,
                          sleet_error *err) {
    const sleet_time now = clock_monotonic(m->options);
    remember_restart(m, c);
    const sleet_status status = now >= m->view_at ? renew_view(m, c, sites, now) : SLEET_OK;
    if (status != SLEET_OK)
        return sleet_error_set(err, status, "cannot read the workers' metrics: %s",
                               sleet_status_text(status));
    if (m->server) m->serve_at = sleet_time_add(now, m->server->serve(m->server, &m->view));
    control_serve(&m->control, &m->view, m->server ? m->server->url : NULL);
    if (m->control.stop_count > m->stops_seen) {
        m->stops_seen = m->control.stop_count;
        if (!c->stop_requested)
            log_runtime(m->options, SLEET_LOG_INFO, "stopping, as `sleet stop` asked");
        c->stop_requested = true;
    }
    return SLEET_OK;
}

void monitor_wait(const monitor *m, int first_fd, int second_fd, sleet_time deadline) {
    const int fds[] = {first_fd, second_fd, m->control.fd, m->server ? m->server->fd : -1};
    wait_for_any(fds, sizeof fds / sizeof *fds,
                 clock_until(m->options, time_min(deadline, m->serve_at)));
}
