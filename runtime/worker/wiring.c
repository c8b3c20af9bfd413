/* Builds one worker's share of the plan. */
#include "runtime/worker/worker.h"

/* Inside a worker credit comes back at once, and a short queue stays in the cache. */
enum { LOCAL_CREDIT_MAX = 32 << 10 };

static sleet_origin origin_of(const plan_edge *edge, uint32_t source, uint32_t target) {
    return (sleet_origin){
        .schema = edge->schema,
        .input = (size_t)(edge - edge->to->inputs),
        .source_task = source,
        .target_task = target,
    };
}

static sleet_status wire_receivers(task *t) {
    worker *w = t->worker;
    const plan_edge *const edges = t->node->inputs, *const end = edges + t->node->input_count;
    size_t count = 0, widest = 0;
    for (const plan_edge *edge = edges; edge < end; edge++) {
        count += edge->from->task_count;
        if (edge->schema->fields->count > widest) widest = edge->schema->fields->count;
    }
    t->bolt.receivers = sleet_arena_alloc(&t->arena, count, sizeof(receiver));
    t->bolt.open_channels = sleet_arena_alloc(&t->arena, t->node->input_count, sizeof(uint32_t));
    t->bolt.view_values = sleet_arena_alloc(&t->arena, widest, sizeof(sleet_value));
    if (t->arena.exhausted) return SLEET_ERR_MEMORY;

    for (const plan_edge *edge = edges; edge < end; edge++)
        for (uint32_t source = 0; source < edge->from->task_count; source++) {
            receiver *in = &t->bolt.receivers[t->bolt.receiver_count++];
            *in = (receiver){
                .watermark = SLEET_TIME_MIN,
                .task = t,
                .origin = origin_of(edge, source, t->index),
                .channel = edge_channel(edge, source, t->index),
                .worker = w->plan->worker_of_task[edge->from->first_task + source],
            };
            w->receiver_by_channel[in->channel] = in;
            t->bolt.open_channels[edge - edges]++;
        }
    return SLEET_OK;
}

static void add_sender(task *t, const plan_edge *edge, uint32_t target) {
    worker *w = t->worker;
    const uint32_t channel = edge_channel(edge, t->index, target);
    sender *s = &t->out.senders[t->out.sender_count++];
    *s = (sender){
        .credit = (int64_t)w->plan->options.credit_bytes,
        .watermark = SLEET_TIME_MIN,
        .task = t,
        .target = edge->to,
        .origin = origin_of(edge, t->index, target),
        .channel = channel,
        .worker = w->plan->worker_of_task[edge->to->first_task + target],
        .local = w->receiver_by_channel[channel],
    };
    if (s->local) {
        s->local->local = s;
        if (s->credit > LOCAL_CREDIT_MAX) s->credit = LOCAL_CREDIT_MAX;
    }
    w->sender_by_channel[channel] = s;
}

static sleet_status add_route(task *t, const plan_edge *edge) {
    route *r = sleet_arena_alloc(&t->arena, 1, sizeof *r);
    if (!r) return SLEET_ERR_MEMORY;
    *r = (route){
        .edge = edge,
        .senders = &t->out.senders[t->out.sender_count],
        .sender_count = edge->to->task_count,
        .next = t->out.routes[edge->stream],
    };
    t->out.routes[edge->stream] = r;
    for (uint32_t target = 0; target < r->sender_count; target++) add_sender(t, edge, target);
    return route_prepare(r, t);
}

static sleet_status wire_senders(task *t) {
    const plan *p = t->worker->plan;
    size_t count = 0;
    for (const plan_node *to = t->node + 1; to < p->nodes + p->node_count; to++)
        for (size_t i = 0; i < to->input_count; i++)
            if (to->inputs[i].from == t->node) count += to->task_count;
    t->out.senders = sleet_arena_alloc(&t->arena, count, sizeof *t->out.senders);
    if (!t->out.senders) return SLEET_ERR_MEMORY;

    for (const plan_node *to = t->node + 1; to < p->nodes + p->node_count; to++)
        for (size_t i = 0; i < to->input_count; i++)
            if (to->inputs[i].from == t->node) SLEET_TRY(add_route(t, &to->inputs[i]));
    return SLEET_OK;
}

static sleet_status make_tables(worker *w) {
    const plan *p = w->plan;
    size_t own = 0;
    for (uint32_t id = 0; id < p->task_count; id++) own += p->worker_of_task[id] == w->peers->self;
    w->tasks = sleet_arena_alloc(&w->arena, own, sizeof *w->tasks);
    w->task_by_id = sleet_arena_alloc(&w->arena, p->task_count, sizeof(task *));
    w->sender_by_channel = sleet_arena_alloc(&w->arena, p->channel_count, sizeof(sender *));
    w->receiver_by_channel = sleet_arena_alloc(&w->arena, p->channel_count, sizeof(receiver *));
    w->progress = sleet_arena_alloc(&w->arena, p->task_count, sizeof *w->progress);
    w->acks = sleet_arena_alloc(&w->arena, p->worker_count, sizeof *w->acks);
    if (w->arena.exhausted) return SLEET_ERR_MEMORY;
    for (uint32_t id = 0; id < p->task_count; id++) w->progress[id] = SLEET_TIME_MIN;
    return SLEET_OK;
}

sleet_status worker_wire(worker *w) {
    const plan *p = w->plan;
    SLEET_TRY(make_tables(w));
    SLEET_TRY(key_table_init(&w->keys));
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        for (uint32_t index = 0; index < node->task_count; index++) {
            if (p->worker_of_task[node->first_task + index] != w->peers->self) continue;
            task *t = w->task_by_id[node->first_task + index] = &w->tasks[w->task_count++];
            SLEET_TRY(task_init(t, w, node, index));
            SLEET_TRY(wire_receivers(t));
        }
    for (size_t i = 0; i < w->task_count; i++) SLEET_TRY(wire_senders(&w->tasks[i]));
    return SLEET_OK;
}
