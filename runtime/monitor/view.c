#include "runtime/monitor/view.h"

#include "runtime/clock.h"
#include "runtime/coordinator/coordinator.h"
#include "runtime/record.h"
#include <math.h>

/* Reading the metrics */

static node_view *node_of_task(const view *v, uint64_t id) {
    for (node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        if (id < n->node->first_task + n->node->task_count) return n;
    return NULL;
}

static void take_liveness(liveness *liveliest, const sleet_value *record) {
    liveliest->rejected += record[TASK_METRIC_REJECTED].u64;
    liveliest->no_output_for =
        time_min(liveliest->no_output_for, record[TASK_METRIC_NO_OUTPUT_FOR].i64);
    if (record[TASK_METRIC_SILENT_FOR].i64 >= liveliest->silent_for) return;
    liveliest->silent_for = record[TASK_METRIC_SILENT_FOR].i64;
    liveliest->usual_pause = record[TASK_METRIC_USUAL_PAUSE].i64;
}

/* The rates of a worker that is silent or gone are those of the past, and are left out. */
static sleet_status take_task(view *v, const sleet_value *record, bool is_current) {
    node_view *n = node_of_task(v, record[TASK_METRIC_ID].u64);
    const uint64_t slowest = record[TASK_METRIC_SLOWEST].u64;
    if (!n || slowest > n->node->first_task ||
        record[TASK_METRIC_CONDITION].u64 >= TASK_CONDITION_COUNT)
        return SLEET_ERR_MALFORMED;
    const sleet_value *trouble = &record[TASK_METRIC_TROUBLE];
    v->tasks[record[TASK_METRIC_ID].u64] = (task_view){
        .node = n->node,
        .condition = (task_condition)record[TASK_METRIC_CONDITION].u64,
        .watermark = record[TASK_METRIC_WATERMARK].i64,
        .lead = record[TASK_METRIC_LEAD].i64,
        .slowest = slowest ? &v->tasks[slowest - 1] : NULL,
        .trouble = trouble->size ? value_keep_text(trouble, &v->arena) : NULL,
        .troubled_for = record[TASK_METRIC_TROUBLED_FOR].i64,
    };
    n->sent += record[TASK_METRIC_RESTORED].u64;
    v->has_resumed |= record[TASK_METRIC_RESTORED].u64 > 0;
    n->unwritten += record[TASK_METRIC_UNWRITTEN].u64;
    take_liveness(&n->liveness, record);
    for (int i = 0; i < LOAD_COUNT; i++) n->seconds[i] += record[TASK_METRIC_SECONDS + i].f64;
    if (is_current) {
        n->received_rate += record[TASK_METRIC_RECEIVED_RATE].f64;
        n->emitted_rate += record[TASK_METRIC_EMITTED_RATE].f64;
        for (int i = 0; i < LOAD_COUNT; i++)
            n->shares[i] = fmax(n->shares[i], fmin(record[TASK_METRIC_SHARES + i].f64, 1));
    }
    return account_merge_encoded(&n->account, value_bytes(&record[TASK_METRIC_ACCOUNT]));
}

static sleet_status take_route(view *v, const sleet_value *record, bool is_current) {
    for (node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        for (size_t i = 0; i < n->node->input_count; i++) {
            if (n->node->inputs[i].first_channel != record[ROUTE_FIRST_CHANNEL].u64) continue;
            n->sent += record[ROUTE_SENT].u64;
            n->inputs[i].rate += is_current ? record[ROUTE_RATE].f64 : 0;
            n->inputs[i].is_full |= is_current && record[ROUTE_IS_FULL].u64;
            return SLEET_OK;
        }
    return SLEET_ERR_MALFORMED;
}

static sleet_status take_worker(view *v, const coordinator *c, uint32_t index) {
    static const struct {
        const char *shape;
        sleet_status (*take)(view *v, const sleet_value *record, bool is_current);
    } groups[METRICS_GROUP_COUNT] = {
        [METRICS_TASKS] = {TASK_METRICS_SHAPE, take_task},
        [METRICS_ROUTES] = {ROUTE_METRICS_SHAPE, take_route},
        [METRICS_DEVICES] = {DEVICE_METRICS_SHAPE, view_take_device},
    };
    const worker_metrics *metrics = &c->metrics[index];
    const bool is_current = !v->history->is_over && metrics->epoch == c->restarts &&
                            clock_monotonic(&v->plan->options) - metrics->at < SILENCE_MIN;
    for (int i = 0; i < METRICS_GROUP_COUNT; i++)
        for (sleet_str rest = {metrics->groups[i].data, metrics->groups[i].size}; rest.size;) {
            sleet_value record[TASK_METRIC_COUNT];
            SLEET_TRY(record_read(&rest, groups[i].shape, record));
            SLEET_TRY(groups[i].take(v, record, is_current));
        }
    return SLEET_OK;
}

/* The workers' last reports are a moment older than the accounts with which they closed. */
static sleet_status take_final_account(view *v, const account *final) {
    for (node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++) {
        account_release(&n->account);
        sleet_value room[METRIC_RECORD_SIZE];
        for (const metric *m = final->metrics; m; m = m->next)
            if (strcmp(m->component, n->node->name) == 0)
                SLEET_TRY(account_merge_record(&n->account, metric_record(m, room)));
        n->sent = account_count(&n->account, n->node->name, "received");
        n->unwritten = 0;
        for (uint32_t i = 0; i < n->node->task_count; i++)
            v->tasks[n->node->first_task + i] = (task_view){n->node, .condition = TASK_IS_ENDED};
    }
    return SLEET_OK;
}

/* Summing up */

static const metric *find_metric(const node_view *n, const char *name, metric_kind kind) {
    return account_find(&n->account, n->node->name, name, kind);
}

static const char *condition_of(const view *v, const plan_node *node) {
    static const struct {
        task_condition condition;
        const char *word;
    } worst_first[] = {
        {TASK_IS_BLOCKED, "blocked"}, {TASK_IS_WAITING, "waiting"}, {TASK_IS_UNACKED, "paused"},
        {TASK_IS_AHEAD, "paused"},    {TASK_IS_RUNNING, "running"}, {TASK_IS_IDLE, "idle"},
    };
    const task_view *const first = v->tasks + node->first_task, *const end =
                                                                    first + node->task_count;
    for (const task_view *t = first; t < end; t++)
        if (!t->node || t->trouble) return t->node ? "in trouble" : "starting";
    for (size_t i = 0; i < sizeof worst_first / sizeof *worst_first; i++)
        for (const task_view *t = first; t < end; t++)
            if (t->condition == worst_first[i].condition) return worst_first[i].word;
    return "ended";
}

static void note_watermark(const view *v, node_view *n) {
    const plan_node *node = n->node;
    for (uint32_t i = 0; i < node->task_count; i++) {
        const task_view *t = &v->tasks[node->first_task + i];
        if (t->node && t->condition != TASK_IS_ENDED &&
            (!n->laggard || t->watermark < n->laggard->watermark))
            n->laggard = t;
    }
    if (!n->laggard) return;
    const task_view *source = task_view_source(n->laggard);
    const sleet_time watermark = n->laggard->watermark;
    n->has_watermark = watermark != SLEET_TIME_MIN && watermark != SLEET_TIME_MAX;
    if (source != n->laggard && !(node->traits & SLEET_ALIGNS_BY_KEY)) n->held_by = source->node;
    n->watermark = sleet_time_mirror(watermark, source->node->streams[STREAM_DEFAULT].descending);
}

static void sum_up_node(const view *v, node_view *n) {
    n->counts = counts_read(&n->account, n->node->name);
    n->counts.sent = n->sent;
    n->counts.unwritten += n->unwritten;
    n->condition = condition_of(v, n->node);
    note_watermark(v, n);
}

static void note_aligning_bolts(view *v) {
    for (size_t n = v->plan->node_count; n-- > 0;) {
        const node_view *to = &v->nodes[n];
        const bool aligns = to->node->traits & (SLEET_ALIGNS | SLEET_ALIGNS_BY_KEY);
        const plan_edge *const inputs = to->node->inputs;
        for (size_t i = 0; (aligns || to->aligned_in) && i < to->node->input_count; i++)
            if (edge_carries_data(&inputs[i]))
                v->nodes[inputs[i].from - v->plan->nodes].aligned_in = aligns ? to : to->aligned_in;
    }
}

static void sum_up_job(view *v) {
    bool sizes_known = true;
    v->throughput.at = v->wall_time;
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++) {
        for (size_t i = 0; i < n->node->input_count; i++)
            if (edge_carries_data(&n->node->inputs[i]) && !node_feeds_a_bolt(v->plan, n->node))
                v->throughput.out += n->inputs[i].rate;
        if (!node_is_spout(n->node)) continue;
        v->throughput.in += n->emitted_rate;
        const metric *read = find_metric(n, "input_read_bytes", METRIC_GAUGE_SUM);
        const metric *size = find_metric(n, "input_size_bytes", METRIC_GAUGE_SUM);
        sizes_known &= read && size;
        v->read_bytes = sizes_known ? v->read_bytes + fmin(read->gauge, size->gauge) : 0;
        v->size_bytes = sizes_known ? v->size_bytes + size->gauge : 0;
    }
}

static sleet_status add_balances(view *v, bool is_drained) {
    component_counts *counts = sleet_arena_alloc(&v->arena, v->plan->node_count, sizeof *counts);
    if (!counts) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < v->plan->node_count; i++) counts[i] = v->nodes[i].counts;
    SLEET_TRY(balances_make(v->plan, counts, &v->arena, &v->balances));
    for (size_t i = 0; is_drained && i < v->balances.count; i++)
        balance_drain(&v->balances.items[i]);
    return SLEET_OK;
}

reject_view node_view_reject(const node_view *n, sleet_reason reason) {
    const metric *first = find_metric(n, sleet_reason_name(reason), METRIC_FIRST_TEXT);
    const metric *latest = find_metric(n, sleet_reason_name(reason), METRIC_LATEST_TEXT);
    reject_view found = {n->node->name, reason, n->counts.set_aside[reason], .sample = ""};
    if (first && first->text) found.sample = first->text;
    if (!latest || !latest->latest) return found;
    found.sample = latest->latest->text;
    found.at = latest->latest->at;
    return found;
}

static void list_rejects_for(view *v, sleet_reason reason) {
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        if (n->counts.set_aside[reason])
            v->rejects[v->reject_count++] = node_view_reject(n, reason);
}

static void list_rejects(view *v) {
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        if (reason != SLEET_DUPLICATE) list_rejects_for(v, (sleet_reason)reason);
    list_rejects_for(v, SLEET_DUPLICATE);
}

static sleet_status make_room(view *v) {
    const plan *p = v->plan;
    v->tasks = sleet_arena_alloc(&v->arena, p->task_count, sizeof *v->tasks);
    v->nodes = sleet_arena_alloc(&v->arena, p->node_count, sizeof *v->nodes);
    v->rejects =
        sleet_arena_alloc(&v->arena, p->node_count * SLEET_REASON_COUNT, sizeof *v->rejects);
    for (size_t i = 0; v->nodes && i < p->node_count; i++)
        v->nodes[i] = (node_view){
            .node = &p->nodes[i],
            .liveness = {.silent_for = SLEET_FOREVER, .no_output_for = SLEET_FOREVER},
            .inputs = sleet_arena_alloc(&v->arena, p->nodes[i].input_count, sizeof(edge_view)),
        };
    return v->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status view_take(view *v, const coordinator *c, const volatile uint32_t *sites,
                       const history *past) {
    const plan *p = c->plan;
    const bool is_done = coordinator_is_done(c);
    const sleet_time now = clock_monotonic(&p->options);
    *v = (view){
        .plan = p,
        .history = past,
        .wall_time = clock_wall(&p->options),
        .uptime = now - c->began_at,
        .restarts = c->restarts,
        .checkpoint = c->folder.current.number,
        .checkpoint_age = now - c->checkpointed_at,
        .devices_age = now - c->attempt.began_at,
    };
    SLEET_TRY(make_room(v));
    for (uint32_t i = 0; i < p->worker_count; i++) SLEET_TRY(take_worker(v, c, i));
    if (is_done) SLEET_TRY(take_final_account(v, &c->attempt.account));
    for (size_t i = 0; i < p->node_count; i++) sum_up_node(v, &v->nodes[i]);
    note_aligning_bolts(v);
    sum_up_job(v);
    SLEET_TRY(add_balances(v, is_done && outcome_drains(c->attempt.outcome, p->mode)));
    list_rejects(v);
    view_rank_devices(v);
    view_diagnose(v, c, sites);
    return v->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

void view_release(view *v) {
    for (size_t i = 0; v->nodes && i < v->plan->node_count; i++)
        account_release(&v->nodes[i].account);
    sleet_arena_release(&v->arena);
    *v = (view){0};
}
