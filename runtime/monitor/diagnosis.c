/* Why is nothing coming out? Causes are listed before their effects. */
#include "runtime/monitor/view.h"

#include "runtime/clock.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/monitor/wording.h"
#include <inttypes.h>

/* A share of recent time from which a condition is more than a passing one. */
static const double share_min = 0.5;

/* A checkpoint is overdue this long after it should have begun. */
static const sleet_duration checkpoint_grace = SLEET_SECONDS(10);

#define NOTE(v, ...) add_finding(v, false, sleet_arena_printf(&(v)->arena, __VA_ARGS__))
#define FAULT(v, ...) add_finding(v, true, sleet_arena_printf(&(v)->arena, __VA_ARGS__))

static void add_finding(view *v, bool is_fault, const char *text) {
    finding **end = &v->findings;
    while (*end) end = &(*end)->next;
    *end = sleet_arena_copy(&v->arena, &(finding){text, is_fault, NULL}, sizeof(finding));
}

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
    NOTE(v, "%s \"%s\" is the bottleneck: %.0f%% of the time it %s", node_kind(worst->node),
         worst->node->name, 100 * worst->shares[waits ? LOAD_WAITING : LOAD_BUSY],
         waits ? "has paused its input, to wait for its own work" : "is busy");
}

static void find_held_watermark(view *v, const node_view *n) {
    const task_view *t = n->laggard;
    if (!n->held_by || !n->node->type->watermark || n->emitted_rate > 0) return;
    const task_view *source = task_view_source(t);
    const sleet_time watermark = t->slowest->watermark;
    const bool is_behind = t->lead > watermark;
    if (!is_behind && !(n->node->traits & SLEET_ALIGNS) && !(n->received_rate > 0)) return;

    const char *state = "has no watermark yet";
    if (watermark != SLEET_TIME_MIN)
        state =
            is_behind
                ? sleet_arena_printf(&v->arena, "is %s behind the furthest input",
                                     words_for_duration(sleet_time_sub(t->lead, watermark)).text)
                : "has read nothing newer";
    NOTE(v, "%s holds back the watermark of %s: it %s%s", name_task(v, source), name_task(v, t),
         state ? state : "",
         source->node->idle_after == SLEET_FOREVER ? ", and counts however long it is silent" : "");
}

static const plan_node *full_subscriber_of(const view *v, const plan_node *node) {
    for (const node_view *to = v->nodes; to < v->nodes + v->plan->node_count; to++)
        for (size_t i = 0; i < to->node->input_count; i++)
            if (to->node->inputs[i].from == node && to->inputs[i].is_full) return to->node;
    return NULL;
}

static void find_held_task(view *v, const node_view *n) {
    if (n->shares[LOAD_BLOCKED] < share_min) return;
    const plan_node *subscriber = full_subscriber_of(v, n->node);
    const task_view *first = v->tasks + n->node->first_task;
    for (const task_view *t = first; t < first + n->node->task_count; t++) {
        if (t->condition == TASK_IS_BLOCKED && subscriber)
            NOTE(v, "%s is out of credit: bolt \"%s\" does not keep up with it", name_task(v, t),
                 subscriber->name);
        else if (t->condition == TASK_IS_AHEAD)
            NOTE(v, "%s is paused until the other inputs catch up with it", name_task(v, t));
        else if (t->condition == TASK_IS_UNACKED)
            NOTE(v, "%s is paused: %zu of its messages are not acked yet (max_pending)",
                 name_task(v, t), v->plan->max_pending);
        else
            continue;
        return;
    }
}

static void find_quiet_spout(view *v, const node_view *n) {
    const task_view *t = n->laggard;
    if (!node_is_spout(n->node) || !t || t->trouble || n->emitted_rate > 0) return;
    if (t->condition != TASK_IS_RUNNING && t->condition != TASK_IS_IDLE) return;
    uint64_t set_aside = 0;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) set_aside += n->set_aside[reason];
    if (set_aside && !n->emitted)
        NOTE(v, "spout \"%s\" has set aside all that it read", n->node->name);
    else
        NOTE(v, "spout \"%s\" has %s", n->node->name,
             n->emitted ? "nothing new to emit" : "emitted nothing yet");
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

void view_diagnose(view *v, const coordinator *c, const volatile uint32_t *sites) {
    const bool started = sites && all_have_reported(c);
    const bool stopping = c->stop_requested || c->attempt.phase >= COORDINATOR_CLOSING;
    v->phase = stopping ? "stopping" : started ? "running" : "starting";
    v->is_healthy = true;
    if (sites) find_silent_workers(v, c, sites);
    if (!started && c->restarts)
        FAULT(v, "the workers are restarting: %s", c->last_failure.message);
    if (c->missing_workers)
        FAULT(v, "waiting for %" PRIu32 " of its %" PRIu32 " workers to join", c->missing_workers,
              c->plan->worker_count);
    if (!started) return;

    for_each_node(v, find_trouble);
    v->is_ready = !stopping && !v->findings;
    if (!v->silent_workers) find_bottleneck(v);
    for_each_node(v, find_held_task);
    /* The rest goes by rates, which a silent worker does not give. */
    if (!v->silent_workers) for_each_node(v, find_held_watermark);
    if (!v->silent_workers) for_each_node(v, find_quiet_spout);
    find_late_checkpoint(v);
}
