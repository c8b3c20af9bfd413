/* The page's data: one object, whose members are lists of flat rows. */
#include "runtime/monitor/http/documents.h"

#include <sleet/text.h>

static sleet_status add_row(sleet_buffer *out, const sleet_fields *names, sleet_values values) {
    if (out->data[out->size - 1] != '[') SLEET_TRY(sleet_buffer_printf(out, ","));
    return sleet_values_to_json(names, values.items, out);
}

static sleet_status add_job(const view *v, sleet_buffer *out) {
    const bool has_checkpoints = v->plan->mode == SLEET_CHECKPOINTED;
    return add_row(out,
                   SLEET_FIELDS("name", "phase", "ready", "uptime", "workers", "restarts",
                                "checkpoint", "checkpoint_age", "read_bytes", "size_bytes", "now"),
                   SLEET_VALUES(sleet_text(v->plan->name), sleet_text(v->phase),
                                sleet_bool(v->is_ready), in_seconds(v->uptime),
                                sleet_u64(v->plan->worker_count), sleet_u64(v->restarts),
                                has_checkpoints ? sleet_u64(v->checkpoint) : sleet_null(),
                                in_seconds(v->checkpoint_age), sleet_f64(v->read_bytes),
                                sleet_f64(v->size_bytes), in_seconds(v->wall_time)));
}

static sleet_status add_components(const view *v, sleet_buffer *out) {
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        SLEET_TRY(
            add_row(out,
                    SLEET_FIELDS("name", "kind", "tasks", "condition", "bottleneck",
                                 "received_rate", "emitted_rate", "busy", "waiting", "watermark"),
                    SLEET_VALUES(sleet_text(n->node->name), sleet_text(node_kind(n->node)),
                                 sleet_u64(n->node->task_count), sleet_text(n->condition),
                                 sleet_bool(n == v->bottleneck), sleet_f64(n->received_rate),
                                 sleet_f64(n->emitted_rate), sleet_f64(n->shares[LOAD_BUSY]),
                                 sleet_f64(n->shares[LOAD_WAITING]),
                                 n->has_watermark ? sleet_timestamp(n->watermark) : sleet_null())));
    return SLEET_OK;
}

static sleet_status add_edges(const view *v, sleet_buffer *out) {
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        for (size_t i = 0; i < n->node->input_count; i++) {
            const plan_edge *edge = &n->node->inputs[i];
            SLEET_TRY(add_row(
                out, SLEET_FIELDS("from", "to", "stream", "side", "rate", "full"),
                SLEET_VALUES(sleet_i64(edge->from - v->plan->nodes), sleet_i64(n - v->nodes),
                             sleet_text(edge->schema->stream),
                             sleet_bool(edge->stream < STREAM_DEFAULT),
                             sleet_f64(n->inputs[i].rate), sleet_bool(n->inputs[i].is_full))));
        }
    return SLEET_OK;
}

static sleet_status add_counts(const view *v, sleet_buffer *out) {
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        for (const metric *m = n->account.metrics; m; m = m->next)
            if (m->kind == METRIC_COUNT)
                SLEET_TRY(add_row(out, SLEET_FIELDS("component", "name", "count"),
                                  SLEET_VALUES(sleet_i64(n - v->nodes), sleet_text(m->name),
                                               sleet_u64(m->count))));
    return SLEET_OK;
}

static sleet_status add_findings(const view *v, sleet_buffer *out) {
    for (const finding *f = v->findings; f; f = f->next)
        SLEET_TRY(add_row(out, SLEET_FIELDS("text", "fault"),
                          SLEET_VALUES(sleet_text(f->text), sleet_bool(f->is_fault))));
    return SLEET_OK;
}

static sleet_status add_rejects(const view *v, sleet_buffer *out) {
    for (const reject_view *r = v->rejects; r < v->rejects + v->reject_count; r++)
        SLEET_TRY(add_row(out, SLEET_FIELDS("at", "component", "reason", "text"),
                          SLEET_VALUES(in_seconds(r->at), sleet_text(r->component),
                                       sleet_text(r->reason), sleet_text(r->text))));
    return SLEET_OK;
}

static sleet_status add_history(const view *v, sleet_buffer *out) {
    for (const throughput *t = v->history->items; t < v->history->items + v->history->count; t++)
        SLEET_TRY(add_row(out, SLEET_FIELDS("at", "in", "out"),
                          SLEET_VALUES(in_seconds(t->at), sleet_f64(t->in), sleet_f64(t->out))));
    return SLEET_OK;
}

sleet_status state_write(const view *v, sleet_buffer *out) {
    static const struct {
        const char *name;
        sleet_status (*add_rows)(const view *v, sleet_buffer *out);
    } lists[] = {
        {"jobs", add_job},        {"components", add_components}, {"edges", add_edges},
        {"counts", add_counts},   {"findings", add_findings},     {"rejects", add_rejects},
        {"history", add_history},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        SLEET_TRY(sleet_buffer_printf(out, "%s\"%s\":[", i ? "]," : "{", lists[i].name));
        SLEET_TRY(lists[i].add_rows(v, out));
    }
    return sleet_buffer_printf(out, "]}\n");
}
