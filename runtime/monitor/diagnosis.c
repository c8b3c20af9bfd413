/* Is the job itself well? Among equally severe findings, causes come before their effects. */
#include "runtime/monitor/findings.h"

#include "runtime/clock.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/monitor/wording.h"
#include <inttypes.h>

/* A share of recent time from which a condition is more than a passing one. */
static const double share_min = 0.5;

/* A checkpoint is overdue this long after it should have begun. */
static const sleet_duration checkpoint_grace = SLEET_SECONDS(10);

#define NOTE(v, ...) findings_add(v, (finding){.severity = SEVERITY_NOTE}, __VA_ARGS__)
#define FAULT(v, ...) findings_add(v, (finding){.severity = SEVERITY_FAULT}, __VA_ARGS__)

/* As: bolt "join", or: task 1 of bolt "join". */
static const char *name_task(view *v, const task_view *t) {
    const plan_node *node = t->node;
    const char *name =
        node->task_count == 1
            ? sleet_arena_printf(&v->arena, "%s \"%s\"", node_kind(node), node->name)
            : sleet_arena_printf(&v->arena, "task %td of %s \"%s\"",
                                 t - (v->tasks + node->first_task), node_kind(node), node->name);
    return name ? name : "";
}

static void find_silent_workers(view *v, const coordinator *c, const volatile uint32_t *sites) {
    const plan *p = v->plan;
    for (uint32_t i = 0; i < p->worker_count; i++) {
        const sleet_duration silence =
            clock_monotonic(&p->options) - c->attempt.members[i].heard_at;
        if (silence < SILENCE_MIN) continue;
        v->silent_workers++;
        v->is_healthy &= silence < p->options.hang_timeout;
        const uint32_t site = sites[i];
        const words shown = words_for_duration(silence);
        if (!site || site > p->node_count) {
            FAULT(v, "worker %" PRIu32 " has not answered for %s", i, shown.text);
            continue;
        }
        const plan_node *node = &p->nodes[site - 1];
        v->nodes[site - 1].condition = "stuck";
        v->bottleneck = &v->nodes[site - 1];
        FAULT(v, "worker %" PRIu32 " has not answered for %s: it is stuck in %s \"%s\"", i,
              shown.text, node_kind(node), node->name);
    }
}

/* The tasks of a component tend to share their trouble, so the first stands for all. */
static void find_trouble(view *v, const node_view *n) {
    const task_view *first = v->tasks + n->node->first_task;
    for (const task_view *t = first; t < first + n->node->task_count; t++) {
        if (!t->trouble) continue;
        FAULT(v, "%s has been in trouble for %s: %s", name_task(v, t),
              words_for_duration(t->troubled_for).text, t->trouble);
        return;
    }
}

static double load_of(const node_view *n) {
    return n->shares[LOAD_BUSY] + n->shares[LOAD_WAITING];
}

/* A worker's tasks share its thread, so a busy worker may have no task that is busy for long. */
static double busiest_worker_of(const view *v, const plan_node *node) {
    const plan *p = v->plan;
    double busy[PLAN_WORKERS_MAX] = {0}, most = 0;
    for (const node_view *n = v->nodes; n < v->nodes + p->node_count; n++)
        for (uint32_t i = 0; i < n->node->task_count; i++)
            busy[p->worker_of_task[n->node->first_task + i]] += n->shares[LOAD_BUSY];
    for (uint32_t i = 0; i < node->task_count; i++) {
        const double share = busy[p->worker_of_task[node->first_task + i]];
        if (share > most) most = share;
    }
    return most;
}

static void find_bottleneck(view *v) {
    const node_view *worst = v->nodes;
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        if (load_of(n) > load_of(worst)) worst = n;
    if (load_of(worst) < share_min && busiest_worker_of(v, worst->node) < share_min) return;
    v->bottleneck = worst;
    const bool waits = worst->shares[LOAD_WAITING] > worst->shares[LOAD_BUSY];
    NOTE(v, "\"%s\" is the bottleneck: %.0f%% of the time it %s", worst->node->name,
         100 * worst->shares[waits ? LOAD_WAITING : LOAD_BUSY],
         waits ? "has paused its input, to wait for its own work" : "is busy");
}

static bool is_held_up(const node_view *n) {
    return n->shares[LOAD_BLOCKED] >= share_min;
}

/* All that feed a slow bolt are held up in turn, so only the bolt at the end of that is named. */
static void find_slow_bolt(view *v, const node_view *n) {
    const plan_node *held = NULL;
    uint64_t count = 0;
    for (size_t i = 0; i < n->node->input_count; i++) {
        const plan_node *from = n->node->inputs[i].from;
        if (!n->inputs[i].is_full || !is_held_up(&v->nodes[from - v->plan->nodes])) continue;
        if (!count++) held = from;
    }
    if (held && !is_held_up(n))
        NOTE(v, "\"%s\" does not keep up with \"%s\"%s, so reading is slowed down", n->node->name,
             held->name, findings_and_others(v, count - 1, "input"));
}

static void find_paused_spouts(view *v, task_condition condition, const char *until) {
    const plan_node *paused = NULL;
    uint64_t count = 0;
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++) {
        bool is_paused = false;
        for (uint32_t i = 0; i < n->node->task_count; i++)
            is_paused |= v->tasks[n->node->first_task + i].condition == condition;
        if (is_paused && is_held_up(n) && !count++) paused = n->node;
    }
    if (paused)
        NOTE(v, "\"%s\"%s %s paused until %s", paused->name,
             findings_and_others(v, count - 1, "input"), count == 1 ? "is" : "are", until);
}

static void find_late_checkpoint(view *v) {
    const sleet_duration allowed =
        sleet_time_add(v->plan->options.checkpoint_every, checkpoint_grace);
    if (v->plan->mode == SLEET_CHECKPOINTED && v->checkpoint_age > allowed)
        NOTE(v,
             "no checkpoint has completed for %s, so sinks that commit with one show nothing new",
             words_for_duration(v->checkpoint_age).text);
}

static void for_each_node(view *v, void (*find)(view *v, const node_view *n)) {
    for (size_t i = 0; i < v->plan->node_count; i++) find(v, &v->nodes[i]);
}

static bool all_have_reported(const coordinator *c) {
    for (uint32_t i = 0; i < c->plan->worker_count; i++)
        if (!c->metrics[i].at || c->metrics[i].epoch != c->restarts) return false;
    return true;
}

static void find_restarts(view *v) {
    for (const restart *r = v->history->restarts; r < v->history->restarts + RESTARTS_KEPT_MAX; r++)
        if (r->at)
            findings_add(v, (finding){severity_by_age(v, r->at), .at = r->at},
                         "the workers were restarted: %s", r->cause.message);
}

static void diagnose_running(view *v) {
    if (!v->silent_workers) {
        find_failing_sources(v); /* these go by rates, which a silent worker does not give */
        find_bottleneck(v);
    }
    for_each_node(v, find_slow_bolt);
    find_paused_spouts(v, TASK_IS_AHEAD, "the other inputs catch up");
    find_paused_spouts(v, TASK_IS_UNACKED, "fewer than `max_pending` messages are unacked");
    find_late_checkpoint(v);
}

static void diagnose_workers(view *v, const coordinator *c, const volatile uint32_t *sites) {
    const bool started = sites && all_have_reported(c);
    const bool stopping = c->stop_requested || c->attempt.phase >= COORDINATOR_CLOSING;
    v->phase = stopping ? "stopping" : started ? "running" : "starting";
    if (sites) find_silent_workers(v, c, sites);
    if (!started && c->restarts)
        FAULT(v, "the workers are restarting: %s", c->last_failure.message);
    if (c->missing_workers)
        FAULT(v, "waiting for %" PRIu32 " of its %" PRIu32 " workers to join", c->missing_workers,
              c->plan->worker_count);
    if (!started) return;
    for_each_node(v, find_trouble);
    v->is_ready = !stopping && !v->findings;
    diagnose_running(v);
}

static const char *verdict_on(const view *v) {
    static const struct {
        const char *phase, *by_severity[SEVERITY_FAULT + 1];
    } verdicts[] = {
        {"starting", {"Starting", "Starting", "Not running yet"}},
        {"running", {"Running well", "Running, but needs attention", "In trouble"}},
        {"stopping", {"Stopping", "Stopping", "Stopping, but in trouble"}},
        {"stopped", {"Stopped", "Stopped", "Stopped"}},
        {"finished", {"Finished", "Finished, with warnings", "Finished"}},
    };
    for (size_t i = 0; i < sizeof verdicts / sizeof *verdicts; i++)
        if (strcmp(verdicts[i].phase, v->phase) == 0)
            return verdicts[i].by_severity[view_severity(v)];
    return "Failed";
}

void view_diagnose(view *v, const coordinator *c, const volatile uint32_t *sites) {
    const bool has_finished = coordinator_is_done(c) && c->attempt.outcome != SLEET_STOPPED;
    const char *failure = v->history->failure;
    v->is_healthy = !failure;
    if (v->history->is_over)
        v->phase = failure ? "failed" : has_finished ? "finished" : "stopped";
    else
        diagnose_workers(v, c, sites);
    if (failure)
        findings_add(v, (finding){SEVERITY_FAULT, .at = v->wall_time}, "the job failed: %s",
                     failure);
    find_losses(v);
    find_restarts(v);
    v->verdict = verdict_on(v);
}
