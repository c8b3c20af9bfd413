#include "runtime/cluster/supervisor.h"

#include "runtime/clock.h"
#include "runtime/cluster/drain.h"
#include "runtime/cluster/launch.h"
#include "runtime/cluster/launcher.h"
#include "runtime/cluster/notify.h"
#include "runtime/log.h"
#include "runtime/monitor/monitor.h"
#include "runtime/storage/change.h"
#include "runtime/storage/epoch.h"
#include "runtime/worker/worker.h"
#include <inttypes.h>
#include <sys/wait.h>

/* One Ctrl-C can come twice, as when a wrapper passes on what the terminal also sent. */
static const sleet_duration echo_max = SLEET_MILLIS(200);
static const sleet_duration exit_poll = SLEET_MILLIS(50);

static const char not_drained[] = "it was stopped before it had drained";

typedef struct supervisor {
    const plan *plan;
    invocation *process;
    coordinator *coordinator;
    monitor monitor;
    sleet_time stop_signalled_at; /* SLEET_TIME_MAX before the first */

    launcher *launcher;
    failure_kind failure;
    uint32_t failed_worker; /* of a fault */

    sleet_time checkpointed_at; /* as last seen */
    bool is_ready;              /* the service manager has been told */
} supervisor;

static sleet_time now(const supervisor *s) {
    return clock_monotonic(&s->plan->options);
}

static sleet_status handle_signals(supervisor *s, sleet_error *err) {
    const bool stops = signals_take(&s->process->signals);
    if (signals_take_hangup(&s->process->signals) && s->launcher->hang_up)
        s->launcher->hang_up(s->launcher);
    if (!stops) return SLEET_OK;
    if (s->stop_signalled_at == SLEET_TIME_MAX) {
        s->stop_signalled_at = now(s);
        s->coordinator->stop_requested = true;
        log_runtime(&s->plan->options, SLEET_LOG_INFO, "stopping; signal again to stop at once");
    }
    if (now(s) - s->stop_signalled_at < echo_max) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_TIMEOUT, "stopped at once by a second signal");
}

/* Adds to the message the component that the worker was in, or else all that it had. */
static sleet_status name_component(const supervisor *s, uint32_t index, sleet_error *err) {
    const plan *p = s->plan;
    const quarantine *q = s->launcher->quarantine;
    const uint32_t helper_site = q ? q->notes[index].helper_site : 0;
    const uint32_t site = helper_site ? helper_site : s->launcher->sites[index];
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

static sleet_status describe_death(supervisor *s, uint32_t index, int wait_status,
                                   sleet_error *err) {
    s->failure = FAILURE_TRANSIENT;
    if (wait_status == WAIT_STATUS_UNKNOWN)
        return sleet_error_set(err, SLEET_ERR_WORKER, "worker %" PRIu32 " left, or was cut off",
                               index);
    if (launch_is_fault(wait_status)) s->failure = FAILURE_FAULT;
    s->failed_worker = index;
    if (WIFSIGNALED(wait_status))
        sleet_error_set(err, SLEET_ERR_WORKER, "worker %" PRIu32 " died of signal %d (%s)", index,
                        WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    else
        sleet_error_set(err, SLEET_ERR_WORKER, "worker %" PRIu32 " exited with code %d", index,
                        WEXITSTATUS(wait_status));
    return name_component(s, index, err);
}

/* On another host, a worker that was never heard is more likely behind a firewall than hung. */
static sleet_status describe_hang(supervisor *s, uint32_t index, sleet_error *err) {
    if (s->plan->options.listen && !s->coordinator->attempt.members[index].greeted)
        return sleet_error_set(err, SLEET_ERR_WORKER,
                               "worker %" PRIu32
                               " has not reached the coordinator's second port, %s",
                               index, s->launcher->transport->endpoint);
    s->failure = FAILURE_FAULT;
    s->failed_worker = index;
    return name_component(s, index, err);
}

/* Between attempts: polls the launcher and the monitor, and sleeps until either needs more. */
static sleet_status idle(supervisor *s, int signals_fd, sleet_time until, sleet_error *err) {
    SLEET_TRY(monitor_step(&s->monitor, s->coordinator, NULL, err));
    monitor_wait(&s->monitor, signals_fd, s->launcher->fd,
                 time_min(until, now(s) + heartbeat_period(s->plan)));
    return s->launcher->poll(s->launcher, err);
}

/* SLEET_AGAIN if the job is asked to stop while workers are missing. */
static sleet_status start_workers(supervisor *s, sleet_error *err) {
    for (;;) {
        const sleet_status status = s->launcher->start(s->launcher, err);
        if (status != SLEET_AGAIN || s->coordinator->stop_requested) return status;
        SLEET_TRY(idle(s, s->process->signals.fd, SLEET_TIME_MAX, err));
        SLEET_TRY(handle_signals(s, err));
    }
}

/* Tells the service manager when the job runs, and notes each checkpoint. The command is kept for a
 * later drain only once it has made one, which a mistyped command may never do. */
static void note_progress(supervisor *s) {
    const coordinator *c = s->coordinator;
    if (!s->is_ready && c->attempt.phase != COORDINATOR_GATHERING && !c->drains) {
        s->is_ready = true;
        notify_service_manager("READY=1");
    }
    if (s->checkpointed_at == c->checkpointed_at) return;
    if (s->checkpointed_at == c->began_at && !c->drains && !spans_hosts(&s->plan->options))
        drain_keep_command(s->plan, s->process->argv);
    if (s->launcher->quarantine) quarantine_note_checkpoint(s->launcher->quarantine);
    s->checkpointed_at = c->checkpointed_at;
}

/* SLEET_END when the job is over. */
static sleet_status watch_workers(supervisor *s, sleet_error *err) {
    coordinator *c = s->coordinator;
    launcher *workers = s->launcher;
    s->failure = FAILURE_TRANSIENT;
    for (;;) {
        SLEET_TRY(handle_signals(s, err));
        const sleet_status status = coordinator_step(c, err);
        if (c->hung_worker != NO_WORKER) return describe_hang(s, c->hung_worker, err);
        if (status != SLEET_AGAIN) return status;
        note_progress(s);

        SLEET_TRY(workers->poll(workers, err));
        int wait_status;
        for (uint32_t i = 0; i < s->plan->worker_count; i++)
            if (workers->has_ended(workers, i, &wait_status))
                return describe_death(s, i, wait_status, err);
        const bool was_stopping = c->stop_requested;
        SLEET_TRY(monitor_step(&s->monitor, c, workers->sites, err));
        if (c->stop_requested == was_stopping)
            monitor_wait(&s->monitor, s->process->signals.fd, workers->transport->fd,
                         coordinator_deadline(c));
    }
}

/* Lets dismissed workers flush their streams and run their exit handlers. The job's results are
 * complete, so only one that fails by its own doing is an error. */
static sleet_status await_exits(supervisor *s, sleet_error *err) {
    const sleet_time deadline = sleet_time_add(now(s), s->plan->options.hang_timeout);
    for (uint32_t i = 0; i < s->plan->worker_count; i++) {
        int wait_status;
        while (!s->launcher->has_ended(s->launcher, i, &wait_status) && now(s) < deadline) {
            wait_for_any((const int[]){s->process->signals.fd, s->launcher->fd}, 2, exit_poll);
            SLEET_TRY(handle_signals(s, err));
            SLEET_TRY(s->launcher->poll(s->launcher, err));
        }
        if (wait_status && describe_death(s, i, wait_status, err) && s->failure == FAILURE_FAULT)
            return SLEET_ERR_WORKER;
    }
    return SLEET_OK;
}

static sleet_status run_attempt(supervisor *s, sleet_error *err) {
    sleet_status status = start_workers(s, err);
    if (status == SLEET_OK) status = watch_workers(s, err);
    if (status == SLEET_END) status = await_exits(s, err);
    s->launcher->stop(s->launcher);
    transport_free(s->launcher->transport);
    s->launcher->transport = NULL;
    return status;
}

/* Finding a poison record is progress, and refills the restart budget. Before that, each worker may
 * die of a suspect row of its own, so that many such deaths count only as transient failures. */
static void look_for_poison(supervisor *s) {
    const launcher *l = s->launcher;
    coordinator *c = s->coordinator;
    if (s->failure != FAILURE_FAULT || !l->quarantine) return;
    const quarantine_result found =
        quarantine_note_fault(l->quarantine, s->failed_worker, l->sites[s->failed_worker]);
    if (found == QUARANTINE_POISON) c->failures = c->budget_spent = 0;
    if (found != QUARANTINE_NOTHING && c->failures <= s->plan->worker_count)
        s->failure = FAILURE_TRANSIENT;
}

/* Runs workers until they finish or stop. SLEET_AGAIN as for start_workers. */
static sleet_status run_attempts(supervisor *s, sleet_error *err) {
    coordinator *c = s->coordinator;
    for (;;) {
        const sleet_status status = run_attempt(s, err);
        if (status != SLEET_ERR_WORKER || coordinator_is_done(c))
            /* SLEET_ERR_INVALID is kept for a topology that never started. */
            return status == SLEET_ERR_INVALID ? SLEET_ERR_WORKER : status;
        look_for_poison(s);
        sleet_duration pause;
        SLEET_TRY(coordinator_recover(c, s->failure, &pause, err));
        for (const sleet_time until = now(s) + pause; now(s) < until;)
            SLEET_TRY(idle(s, -1, until, err));
    }
}

/* A changed job names only the components that its checkpoint has. But an earlier change that
 * failed at its start may have dropped others, which this run brings back and must leave drained
 * too. */
static const sleet_fields *with_new_components(const supervisor *s, sleet_arena *arena) {
    const sleet_fields *names = s->process->to_drain;
    const plan *p = s->plan;
    for (const plan_node *node = p->nodes; names && node < p->nodes + p->node_count; node++)
        if (!manifest_has(&s->coordinator->folder.current, node))
            names = sleet_arena_fields_with(arena, names, node->name);
    return names;
}

/* A drain has workers of its own, which know of it from their start. Were running ones told, the
 * end of one's tasks could reach another before the news, and be taken for the end of input. */
static sleet_status drain_components(supervisor *s, const sleet_fields *names, sleet_error *err) {
    coordinator *c = s->coordinator;
    c->drains = true;
    SLEET_TRY(drain_order(s->plan, names, err));
    SLEET_TRY(run_attempts(s, err));
    SLEET_TRY(drain_cancel(s->plan, err));
    if (c->attempt.all_ended) return change_mark_drained(&c->folder, names, err);
    log_runtime(&s->plan->options, SLEET_LOG_WARNING, "%s", not_drained);
    return SLEET_OK;
}

static sleet_status drain(supervisor *s, sleet_error *err) {
    sleet_arena arena = {0};
    const sleet_fields *names = with_new_components(s, &arena);
    const sleet_status status = arena.exhausted
                                    ? sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory")
                                    : drain_components(s, names, err);
    sleet_arena_release(&arena);
    return status;
}

static sleet_status run_job(supervisor *s, sleet_error *err) {
    coordinator *c = s->coordinator;
    if (s->plan->mode != SLEET_CHECKPOINTED) return run_attempts(s, err);
    if (c->drains) return drain(s, err);
    SLEET_TRY(drain_cancel(s->plan, err));
    SLEET_TRY(run_attempts(s, err));
    if (!s->monitor.control.wants_drain || c->attempt.outcome != SLEET_STOPPED) return SLEET_OK;

    c->stop_requested = false;
    c->attempt.phase = COORDINATOR_GATHERING;
    if (c->folder.epoch) SLEET_TRY(epoch_advance(s->plan->options.state, &c->folder.epoch, err));
    return drain(s, err);
}

/* SLEET_AGAIN as for start_workers. */
static sleet_status supervise(supervisor *s, sleet_error *err) {
    SLEET_TRY(coordinator_new(s->plan, &s->coordinator, err));
    coordinator *c = s->coordinator;
    if (coordinator_is_done(c)) return SLEET_OK;
    s->checkpointed_at = c->checkpointed_at;
    SLEET_TRY(s->plan->options.listen ? launcher_new_remote(c, &s->launcher, err)
                                      : launcher_new_local(c, s->process->argv, &s->launcher, err));
    return run_job(s, err);
}

/* Whether `sleet stop --drain` waits for a drain that has not come about. */
static bool owes_drain(const supervisor *s) {
    return s->monitor.control.wants_drain && s->plan->mode == SLEET_CHECKPOINTED &&
           !(s->coordinator && s->coordinator->attempt.all_ended);
}

/* Whether the agents should exit too. A scheduler signals a coordinator in order to move it to
 * another host, so after a signal they wait for its successor. */
static bool is_final(const supervisor *s) {
    return s->stop_signalled_at == SLEET_TIME_MAX ||
           (coordinator_is_done(s->coordinator) &&
            s->coordinator->attempt.outcome == SLEET_FINISHED);
}

/* The monitor closes last, so that when `sleet stop` returns the state folder is free. */
static sleet_status run_monitored(supervisor *s, sleet_report **report, sleet_error *err) {
    SLEET_TRY(monitor_open(&s->monitor, &s->plan->options, err));
    sleet_status status = supervise(s, err);
    if (status == SLEET_OK && report &&
        coordinator_report(s->coordinator, &s->coordinator->attempt.account, report) != SLEET_OK)
        status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (status == SLEET_AGAIN) {
        log_runtime(&s->plan->options, SLEET_LOG_INFO,
                    "stopped while workers were missing; the last checkpoint stands");
        status = SLEET_OK;
    }
    const char *failure = status == SLEET_OK ? NULL : err->message;
    if (s->launcher) s->launcher->free(s->launcher, (exit_reason){failure, is_final(s)});
    monitor_finish(&s->monitor, s->coordinator, failure);
    if (!failure && owes_drain(s)) failure = not_drained;
    s->process->was_stopped = s->coordinator && s->coordinator->stop_requested;
    coordinator_free(s->coordinator);
    monitor_close(&s->monitor, failure);
    return status;
}

sleet_status supervisor_run(const plan *p, invocation *process, sleet_report **report,
                            sleet_error *err) {
    supervisor s = {.plan = p, .process = process, .stop_signalled_at = SLEET_TIME_MAX};
    const bool may_drain = p->options.state && !spans_hosts(&p->options) && !process->to_drain;
    const sleet_status status =
        may_drain ? drain_for_change(p, process->argv, &process->signals, err) : SLEET_OK;
    if (status == SLEET_OK) return run_monitored(&s, report, err);
    return status == SLEET_AGAIN ? SLEET_OK : status;
}
