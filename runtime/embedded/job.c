/* An embedded job is a coordinator and one worker, stepped in turn by the caller's thread. */
#include "runtime/coordinator/coordinator.h"
#include "runtime/embedded/inlet.h"
#include "runtime/storage/change.h"
#include "runtime/worker/worker.h"

#include <stdlib.h>

enum { THE_WORKER, THE_COORDINATOR };

struct sleet_job {
    plan *plan;
    coordinator *coordinator;
    transport *coordinator_end, *worker_end;
    peer_links peers; /* the worker's */
    worker *worker;   /* it never starts if an earlier run finished the job */
    sleet_status status;
    sleet_error error;
};

static uint64_t frames_sent(const sleet_job *job) {
    return job->peers.links[THE_COORDINATOR].sent +
           job->coordinator->attempt.peers.links[THE_WORKER].sent;
}

static sleet_status step_both(sleet_job *job) {
    const uint64_t sent = frames_sent(job);
    coordinator *c = job->coordinator;
    const sleet_status status = coordinator_step(c, &job->error);
    if (status == SLEET_END && c->drains && c->attempt.all_ended)
        SLEET_TRY(change_mark_drained(&c->folder, NULL, &job->error));
    if (status != SLEET_AGAIN) return status;
    const sleet_status worked = worker_step(job->worker, &job->error);
    return worked == SLEET_AGAIN && frames_sent(job) != sent ? SLEET_OK : worked;
}

static sleet_status step(sleet_job *job, sleet_error *err) {
    if (job->status == SLEET_OK || job->status == SLEET_AGAIN) job->status = step_both(job);
    if (job->status < SLEET_ERR_INVALID) return job->status;
    return sleet_error_set(err, job->status, "%s", job->error.message);
}

/* An earlier run finished the job. No task is restored, but an inlet still has its position. */
static sleet_status adopt_finished_run(sleet_job *job) {
    job->status = SLEET_END;
    for (task *t = job->worker->tasks; t < job->worker->tasks + job->worker->task_count; t++) {
        const metric *emitted = account_metric(&job->coordinator->attempt.account, t->node->name,
                                               "emitted", METRIC_COUNT);
        if (!emitted) return SLEET_ERR_MEMORY;
        *t->counts.emitted = emitted->count;
    }
    return SLEET_OK;
}

static sleet_status set_up(sleet_job *job, const sleet_topology *topology, sleet_options options,
                           sleet_error *err) {
    options.workers = 1;
    options.listen = options.worker_of = NULL;
    sleet_topology named = *topology;
    if (options.name) named.name = options.name;
    SLEET_TRY(plan_new(&named, &options, &job->plan, err));
    SLEET_TRY(coordinator_new(job->plan, &job->coordinator, err));
    if (transport_new_pair(&job->coordinator_end, &job->worker_end) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    SLEET_TRY(peer_links_init(&job->peers, job->worker_end, THE_WORKER, 1, 0, err));
    SLEET_TRY(peer_links_connect(&job->peers, THE_COORDINATOR, "", err));
    SLEET_TRY(worker_new(job->plan, &job->peers, &job->worker, err));
    if (coordinator_is_done(job->coordinator)) return adopt_finished_run(job);
    job->worker->draining = options.drain;
    job->coordinator->watches_for_hangs = false; /* when it runs is up to the caller */
    SLEET_TRY(coordinator_begin(job->coordinator, job->coordinator_end, err));
    const sleet_status status = coordinator_step(job->coordinator, err);
    return status == SLEET_AGAIN ? worker_receive(job->worker, err) : status;
}

sleet_status sleet_job_new(const sleet_topology *topology, const sleet_options *options,
                           sleet_job **out, sleet_error *err) {
    sleet_job *job = *out = calloc(1, sizeof *job);
    if (!job) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    const sleet_status status =
        set_up(job, topology, options ? *options : (sleet_options){0}, &job->error);
    if (status == SLEET_OK) return SLEET_OK;
    sleet_error_set(err, status, "%s",
                    job->error.message[0] ? job->error.message : sleet_status_text(status));
    sleet_job_free(job);
    *out = NULL;
    return status;
}

void sleet_job_free(sleet_job *job) {
    if (!job) return;
    worker_free(job->worker);
    peer_links_release(&job->peers);
    coordinator_free(job->coordinator);
    transport_free(job->worker_end);
    transport_free(job->coordinator_end);
    plan_free(job->plan);
    free(job);
}

int sleet_job_fd(const sleet_job *job) {
    return job->worker->waker.fd;
}

sleet_duration sleet_job_timeout(const sleet_job *job) {
    if (job->status != SLEET_AGAIN) return 0;
    return clock_until(&job->plan->options, time_min(worker_deadline(job->worker),
                                                     coordinator_deadline(job->coordinator)));
}

sleet_status sleet_job_step(sleet_job *job, sleet_duration timeout, sleet_error *err) {
    const sleet_status status = step(job, err);
    if (status != SLEET_AGAIN || timeout <= 0) return status;
    const int fd = sleet_job_fd(job);
    wait_for_any(&fd, 1, time_min(timeout, sleet_job_timeout(job)));
    return step(job, err);
}

static sleet_status step_to_the_end(sleet_job *job, sleet_error *err) {
    sleet_status status = SLEET_OK;
    while (status == SLEET_OK || status == SLEET_AGAIN)
        status = sleet_job_step(job, SLEET_FOREVER, err);
    return status == SLEET_END ? SLEET_OK : status;
}

sleet_status sleet_job_finish(sleet_job *job, sleet_error *err) {
    for (size_t i = 0; i < job->worker->task_count; i++) {
        sleet_inlet *inlet = inlet_of(&job->worker->tasks[i]);
        if (inlet) sleet_inlet_end(inlet);
    }
    return step_to_the_end(job, err);
}

sleet_status sleet_job_stop(sleet_job *job, sleet_error *err) {
    job->coordinator->stop_requested = true;
    return step_to_the_end(job, err);
}

sleet_status sleet_job_checkpoint(sleet_job *job, sleet_error *err) {
    if (job->plan->mode != SLEET_CHECKPOINTED)
        return sleet_error_set(err, SLEET_ERR_INVALID, "a checkpoint needs a state folder");
    const uint64_t wanted = coordinator_request_checkpoint(job->coordinator);
    while (job->worker->committed < wanted) {
        const sleet_status status = sleet_job_step(job, SLEET_FOREVER, err);
        if (status == SLEET_END) break;
        if (status != SLEET_AGAIN) SLEET_TRY(status);
    }
    return SLEET_OK;
}

sleet_status sleet_job_report(const sleet_job *job, sleet_report **out) {
    *out = NULL;
    const coordinator *c = job->coordinator;
    if (coordinator_is_done(c)) return coordinator_report(c, &c->attempt.account, out);
    account so_far = {0};
    sleet_status status = worker_account(job->worker, &so_far);
    if (status == SLEET_OK) status = coordinator_report(c, &so_far, out);
    account_release(&so_far);
    return status;
}

sleet_status sleet_job_inlet(sleet_job *job, const char *name, sleet_inlet **out,
                             sleet_error *err) {
    const plan_node *node = plan_find(job->plan, name);
    *out = node ? inlet_of(job->worker->task_by_id[node->first_task]) : NULL;
    if (*out) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "the topology has no inlet \"%s\"", name);
}
