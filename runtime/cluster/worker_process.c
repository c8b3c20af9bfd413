/* The loop of a worker process. */
#include "runtime/cluster/drain.h"
#include "runtime/cluster/launch.h"
#include "runtime/cluster/remote.h"
#include "runtime/log.h"
#include "runtime/worker/reporter.h"
#include "runtime/worker/worker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* How often a busy worker looks for signals. */
static const sleet_duration signal_period = SLEET_MILLIS(50);

/* A peer that is silent at this many checks in a row, which take twice hang_timeout, is out of
 * reach. Had it hung or lost the coordinator too, the job would have restarted by then. */
enum { SILENT_CHECKS_MAX = 8 };

typedef struct worker_process {
    launch launch;
    bool is_remote;
    listen_config listen; /* if it is */
    signals signals;
    transport *transport;
    peer_links peers;
    plan *plan;
    worker *worker;
    reporter reporter;

    sleet_time check_at;
    struct {
        uint64_t received;
        unsigned silent_checks;
    } reach[PLAN_WORKERS_MAX + 1]; /* and the coordinator */
} worker_process;

static sleet_status connect_to_coordinator(worker_process *p, uint32_t index,
                                           const sleet_options *options, sleet_error *err) {
    const launch *l = &p->launch;
    const uint32_t count = l->worker_count;
    char text[ENDPOINT_TEXT_MAX];
    if (p->is_remote) SLEET_TRY(listen_config_read(options, &p->listen, err));
    SLEET_TRY(transport_new_zeromq(p->is_remote ? p->listen.endpoint.text
                                                : launch_endpoint(l, index, text),
                                   listen_config_key(&p->listen), count + 1, &p->transport, err));
    SLEET_TRY(peer_links_init(&p->peers, p->transport, index, count, l->epoch, err));
    return peer_links_connect(&p->peers, count,
                              p->is_remote ? l->address : launch_endpoint(l, count, text), err);
}

static sleet_status set_up(worker_process *p, const char *variable, const sleet_options *options,
                           sleet_error *err) {
    uint32_t index;
    pid_t parent;
    SLEET_TRY(launch_join(&p->launch, variable, &index, &parent, err));
    unsetenv(LAUNCH_VARIABLE);
    prctl(PR_SET_NAME, program_invocation_short_name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        if (!p->is_remote) launch_remove_folder(&p->launch);
        return sleet_error_set(err, SLEET_ERR_WORKER, "a worker's supervisor is gone");
    }
    SLEET_TRY(signals_open(&p->signals, err));
    return connect_to_coordinator(p, index, options, err);
}

static sleet_status out_of_reach(const worker_process *p, uint32_t peer, sleet_error *err) {
    char name[32] = "the coordinator";
    if (peer != p->peers.coordinator) snprintf(name, sizeof name, "worker %" PRIu32, peer);
    return sleet_error_set(err, SLEET_ERR_WORKER, "%s cannot reach worker %" PRIu32 " at %s", name,
                           p->peers.self, p->transport->endpoint);
}

/* Detects a broken link between workers, which the coordinator cannot see. It counts checks and not
 * time, so that a stall of this worker is not blamed on a peer. Before and after the running phase
 * only the coordinator is watched. */
static sleet_status watch_peers(worker_process *p, sleet_error *err) {
    const worker *w = p->worker;
    const uint32_t last = p->peers.coordinator;
    if (w->now < p->check_at) return SLEET_OK;
    p->check_at = sleet_time_add(w->now, p->plan->options.hang_timeout / (SILENT_CHECKS_MAX / 2));
    for (uint32_t i = w->phase == WORKER_RUNNING ? 0 : last; i <= last; i++) {
        const uint64_t received = p->peers.links[i].received;
        if (i == p->peers.self || received != p->reach[i].received) p->reach[i].silent_checks = 0;
        p->reach[i].received = received;
        if (p->reach[i].silent_checks++ == SILENT_CHECKS_MAX) return out_of_reach(p, i, err);
    }
    return SLEET_OK;
}

/* On one machine a stop signal, whether to this process alone or to its whole group, is for the
 * job. Across hosts it is for the agent. */
static sleet_status handle_signals(worker_process *p, sleet_error *err) {
    const bool stops = signals_take(&p->signals) && !p->is_remote;
    const worker *w = p->worker;
    if (signals_take_hangup(&p->signals))
        for (task *t = w->tasks; t < w->tasks + w->task_count; t++)
            if (t->node->traits & SLEET_REOPENS) sleet_wake(&t->context);
    if (!stops) return SLEET_OK;
    return peer_links_send(&p->peers, p->peers.coordinator, FRAME_INTERRUPT, FRAME_EMPTY, err);
}

/* SLEET_END once the worker is dismissed. */
static sleet_status work(worker_process *p, sleet_error *err) {
    worker *w = p->worker;
    const int fds[] = {w->waker.fd, p->transport->fd};
    sleet_time signals_at = 0;
    for (bool unlinked = false;;) {
        const sleet_status status = worker_step(w, err);
        if (status == SLEET_OK || status == SLEET_AGAIN)
            SLEET_TRY(reporter_step(&p->reporter, w, err));
        if (status == SLEET_AGAIN)
            wait_for_any(fds, sizeof fds / sizeof *fds,
                         clock_until(&p->plan->options, worker_deadline(w)));
        else
            SLEET_TRY(status);

        if (w->now >= signals_at) {
            signals_at = w->now + signal_period;
            SLEET_TRY(handle_signals(p, err));
        }
        if (p->is_remote) {
            SLEET_TRY(watch_peers(p, err));
        } else if (!unlinked && peer_links_heard_all(&p->peers)) {
            unlinked = true;
            launch_unlink(&p->launch, p->peers.self);
        }
    }
}

static sleet_status plan_and_work(worker_process *p, const sleet_topology *topology,
                                  sleet_options options, sleet_error *err) {
    options.workers = (int)p->launch.worker_count;
    SLEET_TRY(plan_new(topology, &options, &p->plan, err));
    SLEET_TRY(worker_new(p->plan, &p->peers, &p->worker, err));
    p->worker->site = &p->launch.shared.memory->sites[p->peers.self];
    p->worker->run_flags = p->launch.shared.memory->run_flags;
    for (size_t i = 0; i < p->worker->task_count; i++)
        bolt_join_quarantine(&p->worker->tasks[i], &p->launch.shared.memory->quarantine);
    SLEET_TRY(drain_obey(p->worker, err));
    SLEET_TRY(reporter_open(&p->reporter, p->worker, err));
    return work(p, err);
}

/* Sends the failure, and waits for the supervisor to kill this process: closing the socket could
 * lose the message. */
static _Noreturn void report_failure(worker_process *p, sleet_status status,
                                     const sleet_error *err) {
    fflush(stdout);
    if (peer_links_send(&p->peers, p->peers.coordinator, FRAME_FAILED,
                        SLEET_VALUES(sleet_u64(status), sleet_text(err->message)),
                        NULL) != SLEET_OK)
        _exit(EXIT_FAILURE);
    for (;;) pause();
}

void launch_run_worker(const char *variable, const sleet_topology *topology,
                       const sleet_options *options) {
    /* Workers share standard output and may be killed: a line must leave whole, and at once. */
    setlinebuf(stdout);
    worker_process p = {.is_remote = options->worker_of != NULL};
    sleet_error err;
    if (set_up(&p, variable, options, &err) != SLEET_OK) {
        log_runtime(options, SLEET_LOG_ERROR, "%s", err.message);
        _exit(EXIT_FAILURE);
    }
    const sleet_status status = plan_and_work(&p, topology, *options, &err);
    if (status != SLEET_END) report_failure(&p, status, &err);

    reporter_release(&p.reporter);
    worker_free(p.worker);
    plan_free(p.plan);
    peer_links_release(&p.peers);
    transport_free(p.transport);
    exit(EXIT_SUCCESS);
}
