/* Every process of a cluster runs the same program, and reaches sleet_cluster_run. That works out
 * which one it is: a supervisor, an agent, a worker, or the run that drains a changed job. */
#include <sleet/cluster.h>

#include "runtime/cluster/describe.h"
#include "runtime/cluster/drain.h"
#include "runtime/cluster/launch.h"
#include "runtime/cluster/remote.h"
#include "runtime/cluster/supervisor.h"
#include "runtime/log.h"
#include "runtime/storage/epoch.h"
#include <sleet/job.h>
#include <stdlib.h>

static sleet_status check_plan(const plan *p, sleet_error *err) {
    if (p->options.drain && !p->options.state)
        return sleet_error_set(
            err, SLEET_ERR_INVALID,
            "--drain writes out what a state folder holds, and this job has none");
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->type->next == sleet_inlet_operator.next)
            return node_error(node, err, SLEET_ERR_INVALID,
                              "nothing can feed an inlet in a cluster; use sleet_job_new");
    return SLEET_OK;
}

static sleet_status check_network(const sleet_options *options, sleet_error *err) {
    if (spans_hosts(options)) {
        listen_config own;
        SLEET_TRY(listen_config_read(options, &own, err));
        return options->action == SLEET_RUN ? listen_config_try(&own, err) : SLEET_OK;
    }
    if (!options->cluster_key_file || options->action != SLEET_RUN) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID, "--cluster-key needs --listen or --worker-of");
}

/* Gives a report only if this process saw a job to its end. */
static sleet_status run(const plan *p, invocation *process, sleet_report **report,
                        sleet_error *err) {
    SLEET_TRY(check_plan(p, err));
    SLEET_TRY(check_network(&p->options, err));
    if (p->options.action == SLEET_PRINT_NOMAD_JOB) return nomad_print_job(p, process->argv, err);
    if (p->options.action != SLEET_RUN) return describe_plan(p, err);
    SLEET_TRY(signals_open(&process->signals, err));
    const sleet_status status = p->options.worker_of
                                    ? agent_run(p, process->argv, &process->signals, err)
                                    : supervisor_run(p, process, report, err);
    signals_close(&process->signals);
    return status;
}

static sleet_status report_no_run(const plan *p, sleet_report **report, sleet_error *err) {
    if (report_new(p, &(account){0}, report) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    (*report)->outcome = SLEET_NOT_RUN;
    return SLEET_OK;
}

static sleet_status plan_and_run(const sleet_topology *topology, sleet_options options,
                                 invocation *process, sleet_report **report, sleet_error *err) {
    sleet_buffer findings = {0};
    if (!options.findings) options.findings = &findings;
    plan *p;
    sleet_status status = plan_new(topology, &options, &p, err);
    if (status == SLEET_OK) status = run(p, process, report, err);
    if (status == SLEET_OK && report && !*report) status = report_no_run(p, report, err);
    plan_free(p);
    sleet_buffer_release(&findings);
    return status;
}

/* The whole life of a program that a changed job has started with the old arguments. */
static _Noreturn void run_old_job(const sleet_topology *topology, sleet_options options,
                                  invocation *process) {
    sleet_arena arena = {0};
    process->to_drain = drain_join(&arena);
    options.drain = true;
    sleet_error err;
    const sleet_status status = plan_and_run(topology, options, process, NULL, &err);
    if (status != SLEET_OK)
        log_runtime(&options, SLEET_LOG_ERROR, "under the old flags: %s", err.message);
    sleet_arena_release(&arena);
    exit(process->was_stopped ? DRAIN_EXIT_STOPPED
         : status == SLEET_OK ? EXIT_SUCCESS
                              : EXIT_FAILURE);
}

sleet_status sleet_cluster_run(const sleet_topology *topology, const sleet_options *options,
                               char *const argv[], sleet_report **report, sleet_error *err) {
    /* While it is blocked, a signal that is ignored can still be read. */
    signal(SIGHUP, SIG_IGN);
    sleet_options own = options ? *options : (sleet_options){0};
    own.clock = NULL;
    sleet_topology named = *topology;
    if (own.name) named.name = own.name;
    const char *variable = getenv(LAUNCH_VARIABLE);
    if (variable) launch_run_worker(variable, &named, &own);

    invocation process = {.argv = argv};
    if (getenv(DRAIN_VARIABLE)) run_old_job(&named, own, &process);
    if (report) *report = NULL;
    sleet_error cause;
    const sleet_status status = plan_and_run(&named, own, &process, report, &cause);
    return status == SLEET_OK ? SLEET_OK : sleet_error_set(err, status, "%s", cause.message);
}
