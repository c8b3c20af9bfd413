/* The supervisor: it starts the worker processes, steps the coordinator, and when a worker is lost
 * replaces them all. Fresh processes that restore are the whole of a rollback. */
#include "runtime/cli/describe.h"
#include "runtime/clock.h"
#include "runtime/monitor/log.h"
#include "runtime/monitor/monitor.h"
#include "runtime/supervisor/coordinator.h"
#include "runtime/supervisor/launch.h"
#include "runtime/supervisor/signals.h"
#include "runtime/worker/waker.h"

#include <errno.h>
#include <inttypes.h>
#include <sleet/cluster.h>
#include <sleet/job.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* One Ctrl-C can come twice, as when a wrapper passes on what the terminal also sent. */
static const sleet_duration echo_max = SLEET_MILLIS(200);
static const sleet_duration exit_poll = SLEET_MILLIS(50);

typedef struct supervisor {
    plan *plan;
    char *const *argv;
    coordinator *coordinator;
    monitor monitor;
    signals signals;
    sleet_time stop_signalled_at; /* SLEET_TIME_MAX before the first */

    launch launch;
    transport *transport;
    pid_t workers[PLAN_WORKERS_MAX]; /* 0 for one that is not running */
    loss loss;
} supervisor;

static sleet_time now(const supervisor *s) {
    return clock_monotonic(&s->plan->options);
}

static sleet_status heed_signals(supervisor *s, sleet_error *err) {
    if (!signals_take(&s->signals)) return SLEET_OK;
    if (s->stop_signalled_at == SLEET_TIME_MAX) {
        s->stop_signalled_at = now(s);
        s->coordinator->stop_requested = true;
        log_runtime(&s->plan->options, SLEET_LOG_INFO, "stopping; signal again to stop at once");
    }
    if (now(s) - s->stop_signalled_at < echo_max) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_TIMEOUT, "stopped at once by a second signal");
}

/* Adds to the message the component that the worker was in, or else all that it had. */
static sleet_status name_the_site(const supervisor *s, uint32_t index, sleet_error *err) {
    const plan *p = s->plan;
    const uint32_t site = s->launch.sites[index];
    if (site && site <= p->node_count)
        return sleet_error_set(err, SLEET_ERR_WORKER, "%s in %s \"%s\"", err->message,
                               node_kind(&p->nodes[site - 1]), p->nodes[site - 1].name);
    const char *separator = " while it ran";
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        bool hosted = false;
        for (uint32_t i = 0; i < node->task_count; i++)
            hosted |= p->worker_of_task[node->first_task + i] == index;
        if (!hosted) continue;
        sleet_error_set(err, SLEET_ERR_WORKER, "%s%s \"%s\"", err->message, separator, node->name);
        separator = ",";
    }
    return SLEET_ERR_WORKER;
}

static sleet_status describe_death(supervisor *s, uint32_t index, int ending, sleet_error *err) {
    s->loss = WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL ? LOSS_BY_MISHAP : LOSS_BY_FAULT;
    if (WIFSIGNALED(ending))
        sleet_error_set(err, SLEET_ERR_WORKER, "worker %" PRIu32 " died of signal %d (%s)", index,
                        WTERMSIG(ending), strsignal(WTERMSIG(ending)));
    else
        sleet_error_set(err, SLEET_ERR_WORKER, "worker %" PRIu32 " exited with code %d", index,
                        WEXITSTATUS(ending));
    return name_the_site(s, index, err);
}

/* Whether the worker has ended since the last look. */
static bool reap(supervisor *s, uint32_t index, int *ending) {
    *ending = 0;
    if (!s->workers[index] || waitpid(s->workers[index], ending, WNOHANG) == 0) return false;
    s->workers[index] = 0;
    return true;
}

static sleet_status start_workers(supervisor *s, sleet_error *err) {
    coordinator *c = s->coordinator;
    const uint32_t count = s->plan->worker_count;
    const int lock_fd = s->plan->mode == SLEET_CHECKPOINTED ? c->folder.lock_fd : -1;
    char endpoint[LAUNCH_TEXT_MAX];
    SLEET_TRY(launch_create(&s->launch, count, c->restarts, lock_fd, err));
    SLEET_TRY(transport_new_zeromq(launch_endpoint(&s->launch, count, endpoint), count + 1,
                                   &s->transport, err));
    SLEET_TRY(coordinator_begin(c, s->transport, err));
    for (uint32_t i = 0; i < count; i++)
        SLEET_TRY(launch_spawn(&s->launch, i, s->argv, &s->workers[i], err));
    return SLEET_OK;
}

static void kill_workers(supervisor *s) {
    for (uint32_t i = 0; i < s->plan->worker_count; i++)
        if (s->workers[i]) kill(s->workers[i], SIGKILL);
    for (uint32_t i = 0; i < s->plan->worker_count; i++) {
        if (s->workers[i]) TEMP_FAILURE_RETRY(waitpid(s->workers[i], NULL, 0));
        s->workers[i] = 0;
    }
    transport_free(s->transport);
    s->transport = NULL;
    launch_release(&s->launch);
}

/* SLEET_END when the job is over. */
static sleet_status watch_workers(supervisor *s, sleet_error *err) {
    coordinator *c = s->coordinator;
    s->loss = LOSS_BY_MISHAP;
    for (bool withdrawn = false;;) {
        SLEET_TRY(heed_signals(s, err));
        const sleet_status status = coordinator_step(c, err);
        if (c->hung_worker != NO_WORKER) {
            s->loss = LOSS_BY_FAULT;
            return name_the_site(s, c->hung_worker, err);
        }
        if (status != SLEET_AGAIN) return status;

        int ending;
        for (uint32_t i = 0; i < s->plan->worker_count; i++)
            if (reap(s, i, &ending)) return describe_death(s, i, ending, err);
        if (!withdrawn && courier_heard_all(&c->attempt.courier)) {
            withdrawn = true;
            launch_withdraw(&s->launch, s->plan->worker_count);
        }
        const bool was_stopping = c->stop_requested;
        SLEET_TRY(monitor_step(&s->monitor, c, s->launch.sites, err));
        if (c->stop_requested == was_stopping)
            monitor_wait(&s->monitor, s->signals.fd, s->transport->fd, coordinator_deadline(c));
    }
}

/* Lets dismissed workers flush their streams and run their exit handlers. The job's results are
 * complete, so only one that fails by its own doing is an error. */
static sleet_status await_exits(supervisor *s, sleet_error *err) {
    const sleet_time deadline = sleet_time_add(now(s), s->plan->options.hang_timeout);
    for (uint32_t i = 0; i < s->plan->worker_count; i++) {
        int ending;
        while (!reap(s, i, &ending) && now(s) < deadline) {
            wait_for_any(&s->signals.fd, 1, exit_poll);
            SLEET_TRY(heed_signals(s, err));
        }
        if (ending && describe_death(s, i, ending, err) && s->loss == LOSS_BY_FAULT)
            return SLEET_ERR_WORKER;
    }
    return SLEET_OK;
}

static sleet_status run_attempt(supervisor *s, sleet_error *err) {
    sleet_status status = start_workers(s, err);
    if (status == SLEET_OK) status = watch_workers(s, err);
    if (status == SLEET_END) status = await_exits(s, err);
    kill_workers(s);
    return status;
}

static sleet_status rest(supervisor *s, sleet_duration pause, sleet_error *err) {
    for (const sleet_time until = now(s) + pause; now(s) < until;) {
        SLEET_TRY(monitor_step(&s->monitor, s->coordinator, NULL, err));
        monitor_wait(&s->monitor, -1, -1, until);
    }
    return SLEET_OK;
}

static sleet_status supervise(supervisor *s, sleet_error *err) {
    SLEET_TRY(coordinator_new(s->plan, &s->coordinator, err));
    while (!coordinator_is_done(s->coordinator)) {
        const sleet_status status = run_attempt(s, err);
        if (status != SLEET_ERR_WORKER || coordinator_is_done(s->coordinator))
            /* Invalid is for a topology that never started. */
            return status == SLEET_ERR_INVALID ? SLEET_ERR_WORKER : status;
        sleet_duration pause;
        SLEET_TRY(coordinator_recover(s->coordinator, s->loss, &pause, err));
        SLEET_TRY(rest(s, pause, err));
    }
    return SLEET_OK;
}

/* The monitor closes last, so that when `sleet stop` returns the state folder is free. */
static sleet_status run_monitored(supervisor *s, sleet_report **report, sleet_error *err) {
    SLEET_TRY(monitor_open(&s->monitor, &s->plan->options, err));
    sleet_status status = supervise(s, err);
    if (status == SLEET_OK && report &&
        coordinator_report(s->coordinator, &s->coordinator->attempt.account, report) != SLEET_OK)
        status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    coordinator_free(s->coordinator);
    monitor_close(&s->monitor, status == SLEET_OK ? NULL : err->message);
    return status;
}

static sleet_status run(supervisor *s, sleet_report **report, sleet_error *err) {
    for (const plan_node *node = s->plan->nodes; node < s->plan->nodes + s->plan->node_count;
         node++)
        if (node->type->next == sleet_inlet_operator.next)
            return node_error(node, err, SLEET_ERR_INVALID,
                              "nothing can feed an inlet in a cluster; use sleet_job_new");
    if (s->plan->options.action != SLEET_RUN) return describe_plan(s->plan, report, err);
    SLEET_TRY(signals_open(&s->signals, err));
    const sleet_status status = run_monitored(s, report, err);
    signals_close(&s->signals);
    return status;
}

sleet_status sleet_cluster_run(const sleet_topology *topology, const sleet_options *options,
                               char *const argv[], sleet_report **report, sleet_error *err) {
    sleet_options own = options ? *options : (sleet_options){0};
    own.clock = NULL;
    const char *variable = getenv(LAUNCH_VARIABLE);
    if (variable) launch_run_worker(variable, topology, &own);

    if (report) *report = NULL;
    sleet_error cause;
    supervisor s = {.argv = argv, .stop_signalled_at = SLEET_TIME_MAX};
    sleet_status status = plan_new(topology, &own, &s.plan, &cause);
    if (status == SLEET_OK) status = run(&s, report, &cause);
    plan_free(s.plan);
    return status == SLEET_OK ? SLEET_OK : sleet_error_set(err, status, "%s", cause.message);
}
