/* The loop of a worker process. */
#include "runtime/monitor/figures.h"
#include "runtime/monitor/log.h"
#include "runtime/supervisor/launch.h"
#include "runtime/supervisor/signals.h"
#include "runtime/worker/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

/* How often a busy worker looks for a stop signal of its own. */
static const sleet_duration signal_period = SLEET_MILLIS(50);

typedef struct worker_process {
    launch launch;
    signals signals;
    transport *transport;
    courier courier;
    plan *plan;
    worker *worker;
    reporter reporter;
} worker_process;

static sleet_status connect_to_supervisor(worker_process *p, const char *variable,
                                          sleet_error *err) {
    uint32_t index;
    SLEET_TRY(launch_join(&p->launch, variable, &index, err));
    unsetenv(LAUNCH_VARIABLE);
    prctl(PR_SET_NAME, program_invocation_short_name);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != p->launch.supervisor) {
        launch_release(&p->launch);
        return sleet_error_set(err, SLEET_ERR_WORKER, "a worker's supervisor is gone");
    }
    SLEET_TRY(signals_open(&p->signals, err));

    char endpoint[LAUNCH_TEXT_MAX];
    const uint32_t count = p->launch.worker_count;
    SLEET_TRY(transport_new_zeromq(launch_endpoint(&p->launch, index, endpoint), count + 1,
                                   &p->transport, err));
    SLEET_TRY(courier_init(&p->courier, p->transport, index, count, p->launch.epoch, err));
    return courier_connect(&p->courier, count, launch_endpoint(&p->launch, count, endpoint), err);
}

/* A stop signal, whether to this process alone or to its whole group, is for the job. */
static sleet_status pass_on_stop(worker_process *p, sleet_error *err) {
    if (!signals_take(&p->signals)) return SLEET_OK;
    return courier_send(&p->courier, p->courier.coordinator, FRAME_INTERRUPT, FRAME_EMPTY, err);
}

/* SLEET_END once the worker is dismissed. */
static sleet_status work(worker_process *p, sleet_error *err) {
    worker *w = p->worker;
    const int fds[] = {w->waker.fd, p->transport->fd};
    sleet_time signals_at = 0;
    for (bool withdrawn = false;;) {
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
            SLEET_TRY(pass_on_stop(p, err));
        }
        if (!withdrawn && courier_heard_all(&p->courier)) {
            withdrawn = true;
            launch_withdraw(&p->launch, p->courier.self);
        }
    }
}

static sleet_status plan_and_work(worker_process *p, const sleet_topology *topology,
                                  sleet_options options, sleet_error *err) {
    options.workers = (int)p->launch.worker_count;
    SLEET_TRY(plan_new(topology, &options, &p->plan, err));
    SLEET_TRY(worker_new(p->plan, &p->courier, &p->worker, err));
    p->worker->site = &p->launch.sites[p->courier.self];
    return work(p, err);
}

/* Stays until the supervisor has the message and ends this process: a close could lose it. */
static _Noreturn void report_failure(worker_process *p, sleet_status status,
                                     const sleet_error *err) {
    fflush(stdout);
    if (courier_send(&p->courier, p->courier.coordinator, FRAME_FAILED,
                     SLEET_VALUES(sleet_u64(status), sleet_text(err->message)), NULL) != SLEET_OK)
        _exit(EXIT_FAILURE);
    for (;;) pause();
}

void launch_run_worker(const char *variable, const sleet_topology *topology,
                       const sleet_options *options) {
    /* Workers share standard output and may be killed: a line must leave whole, and at once. */
    setlinebuf(stdout);
    worker_process p = {0};
    sleet_error err;
    if (connect_to_supervisor(&p, variable, &err) != SLEET_OK) {
        log_runtime(options, SLEET_LOG_ERROR, "%s", err.message);
        _exit(EXIT_FAILURE);
    }
    const sleet_status status = plan_and_work(&p, topology, *options, &err);
    if (status != SLEET_END) report_failure(&p, status, &err);

    reporter_release(&p.reporter);
    worker_free(p.worker);
    plan_free(p.plan);
    courier_release(&p.courier);
    transport_free(p.transport);
    exit(EXIT_SUCCESS);
}
