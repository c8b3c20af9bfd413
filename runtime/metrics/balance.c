/* Going down the plan, each component gets the balance of all that leads to its output: the sum of
 * its inputs' balances, and what it did itself. A bolt that combines tuples closes that balance and
 * opens one of its rows. A tuple that reaches a bolt by two ways is in its balance twice. */
#include "runtime/metrics/balance.h"

component_counts counts_read(const account *a, const char *component) {
    component_counts counts = {
        .received = account_count(a, component, "received"),
        .emitted = account_count(a, component, "emitted"),
        .failed_cells = account_count(a, component, "failed_cells"),
        .used = account_find(a, component, "used", METRIC_COUNT),
    };
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        counts.set_aside[reason] =
            account_count(a, component, sleet_reason_name((sleet_reason)reason));
    const metric *unwritten = account_find(a, component, "unwritten", METRIC_GAUGE_SUM);
    counts.unwritten = unwritten && unwritten->gauge > 0 ? (uint64_t)unwritten->gauge : 0;
    counts.sent = counts.received;
    return counts;
}

/* A subtraction that stops at 0. */
static uint64_t excess(uint64_t count, uint64_t over) {
    return count > over ? count - over : 0;
}

uint64_t counts_lost(const component_counts *counts, sleet_reason reason) {
    return excess(counts->set_aside[reason], reason == SLEET_FAILED ? counts->failed_cells : 0);
}

/* What kind of component it is */

static bool is_output(const plan *p, const plan_node *node) {
    return !node_is_spout(node) && !node_feeds_a_bolt(p, node);
}

/* A bolt that keeps state and emits other fields than it takes, as Window does, makes something new
 * of its input. One that counts what it has "used" says so itself. */
static bool combines(const plan_node *node, const component_counts *counts) {
    return counts->used || (node->type->save && node->input_count &&
                            !sleet_fields_equal(node->inputs[0].schema->fields,
                                                node->streams[STREAM_DEFAULT].fields));
}

/* Whether the bolt buffers tuples. Those that it has not passed on are then pending, and not
 * filtered. */
static bool may_hold_back(const plan_node *node) {
    return node->type->flush || node->type->input_end || node->traits & SLEET_ALIGNS;
}

/* Adding up */

static void add_balance(sleet_balance *sum, const sleet_balance *more) {
    sum->entered += more->entered;
    sum->added += more->added;
    sum->filtered += more->filtered;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
        sum->set_aside[reason] += more->set_aside[reason];
    sum->of_rows |= more->of_rows;
}

/* Returns how many it has added: the rows that lost only a cell are not among them. */
static uint64_t add_set_aside(sleet_balance *sum, const component_counts *counts) {
    uint64_t total = 0;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) {
        const uint64_t whole = counts_lost(counts, (sleet_reason)reason);
        sum->set_aside[reason] += whole;
        total += whole;
    }
    return total;
}

static void add_difference(sleet_balance *sum, uint64_t before, uint64_t after) {
    sum->filtered += excess(before, after);
    sum->added += excess(after, before);
}

static sleet_balance closed(sleet_balance sum, uint64_t arrived) {
    uint64_t gone = sum.filtered + arrived;
    for (int reason = 0; reason < SLEET_REASON_COUNT; reason++) gone += sum.set_aside[reason];
    sum.arrived = arrived;
    sum.pending = excess(sum.entered + sum.added, gone);
    return sum;
}

typedef struct walk {
    const plan *plan;
    const component_counts *counts;
    sleet_balance *upstream; /* by node: of all that leads to its output */
    balance_list *out;
} walk;

/* Whether the bolt is sent each tuple that this input emits, and only once. */
static bool carries_each_once(const plan_edge *edge) {
    return edge->from->stream_count == STREAM_DEFAULT + 1 && edge->grouping != SLEET_BY_ALL &&
           edge->grouping != SLEET_BY_CUSTOM;
}

/* Counters outlast a change of the job. A bolt has then had tuples from inputs that are gone, or
 * has missed those from before it was added. Its balance begins with what it really got. */
static void allow_for_changes(sleet_balance *sum, uint64_t offered, uint64_t sent) {
    const uint64_t missed = excess(offered, sent);
    sum->added = excess(sum->added, excess(missed, sum->entered));
    sum->entered = excess(sum->entered + sent, offered);
}

/* False for a bolt that takes rejects, which are in the balances already. */
static bool add_inputs(const walk *w, size_t index, sleet_balance *sum) {
    const plan_node *node = &w->plan->nodes[index];
    uint64_t offered = 0;
    bool gets_each_once = true;
    for (const plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        const ptrdiff_t from = edge->from - w->plan->nodes;
        if (!edge_carries_data(edge) || !w->upstream[from].component) return false;
        add_balance(sum, &w->upstream[from]);
        offered += w->counts[from].emitted;
        gets_each_once &= carries_each_once(edge);
    }
    (gets_each_once ? allow_for_changes : add_difference)(sum, offered, w->counts[index].sent);
    return true;
}

static void add_node(const walk *w, size_t index) {
    const plan_node *node = &w->plan->nodes[index];
    const component_counts *own = &w->counts[index];
    sleet_balance sum = {.component = node->name, .is_output = is_output(w->plan, node)};
    if (!add_inputs(w, index, &sum)) return;
    const uint64_t set_aside = add_set_aside(&sum, own), kept = excess(own->received, set_aside);
    w->out->takes_rows[index] = sum.of_rows;

    if (node_is_spout(node)) {
        sum.entered = own->emitted + set_aside;
    } else if (sum.is_output || combines(node, own)) {
        w->out->items[w->out->count++] =
            closed(sum, own->used ? own->used->count : excess(kept, own->unwritten));
        sum = (sleet_balance){.component = node->name, .of_rows = true, .entered = own->emitted};
    } else if (own->emitted > kept || !may_hold_back(node)) {
        add_difference(&sum, kept, own->emitted);
    }
    w->upstream[index] = sum;
}

sleet_status balances_make(const plan *p, const component_counts *counts, sleet_arena *arena,
                           balance_list *out) {
    *out = (balance_list){
        .items = sleet_arena_alloc(arena, p->node_count, sizeof *out->items),
        .takes_rows = sleet_arena_alloc(arena, p->node_count, sizeof *out->takes_rows),
    };
    const walk w = {p, counts, sleet_arena_alloc(arena, p->node_count, sizeof *w.upstream), out};
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < p->node_count; i++) add_node(&w, i);
    return SLEET_OK;
}
