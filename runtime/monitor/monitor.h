/* All the ways in which a supervisor shows its job: the control socket, the progress line and the
 * HTTP server. They run in the supervisor's loop, from a view taken a few times a second. */
#ifndef RUNTIME_MONITOR_H
#define RUNTIME_MONITOR_H

#include "runtime/monitor/control.h"
#include "runtime/monitor/http_server.h"
#include "runtime/monitor/progress.h"

typedef struct monitor {
    const sleet_options *options;
    control control;
    size_t stops_seen;   /* the supervisor may go on after one, to drain the job */
    http_server *server; /* or NULL */
    bool shows_progress;
    progress progress;

    view view;
    bool has_last_view;
    history history;
    sleet_time view_at, history_at, serve_at; /* when each is next due */
} monitor;

/* Fails only for a server that was asked for and cannot be had. */
sleet_status monitor_open(monitor *m, const sleet_options *options, sleet_error *err);

/* Takes the last view, before the coordinator is freed. That is NULL if there never was one.
 * `failure` is the job's message, or NULL if it ended well. */
void monitor_finish(monitor *m, const struct coordinator *c, const char *failure);

/* Stays for a moment if a page is open, to show it the last view. `failure` is as above. */
void monitor_close(monitor *m, const char *failure);

/* Does what is due, and tells the coordinator of a request to stop. `sites` as for view_take. */
sleet_status monitor_step(monitor *m, struct coordinator *c, const volatile uint32_t *sites,
                          sleet_error *err);

/* Sleeps until the deadline, until one of two descriptors (or -1) is readable, or until the monitor
 * has a request to answer. */
void monitor_wait(const monitor *m, int first_fd, int second_fd, sleet_time deadline);

#endif
