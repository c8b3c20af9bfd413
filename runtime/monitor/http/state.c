/* The page's data: one object, whose members are lists of flat rows. */
#include "runtime/monitor/http/documents.h"

#include <sleet/text.h>

static sleet_status add_row(sleet_buffer *out, const sleet_fields *names, sleet_values values) {
    if (out->data[out->size - 1] != '[') SLEET_TRY(sleet_buffer_printf(out, ","));
    return sleet_values_to_json(names, values.items, out);
}

static sleet_value seconds_or_null(sleet_duration span) {
    return span && span != SLEET_FOREVER ? in_seconds(span) : sleet_null();
}

static sleet_value severity_name(severity level) {
    static const char *const names[] = {
        [SEVERITY_NOTE] = "note", [SEVERITY_WARNING] = "warning", [SEVERITY_FAULT] = "fault"};
    return sleet_text(names[level]);
}

static sleet_status add_job(const view *v, sleet_buffer *out) {
    const bool has_checkpoints = v->plan->mode == SLEET_CHECKPOINTED;
    return add_row(out,
                   SLEET_FIELDS("name", "phase", "over", "verdict", "severity", "uptime", "workers",
                                "restarts", "checkpoint", "checkpoint_age", "read_bytes",
                                "size_bytes", "now"),
                   SLEET_VALUES(sleet_text(v->plan->name), sleet_text(v->phase),
                                sleet_bool(v->history->is_over), sleet_text(v->verdict),
                                severity_name(view_severity(v)), in_seconds(v->uptime),
                                sleet_u64(v->plan->worker_count), sleet_u64(v->restarts),
                                has_checkpoints ? sleet_u64(v->checkpoint) : sleet_null(),
                                in_seconds(v->checkpoint_age), sleet_f64(v->read_bytes),
                                sleet_f64(v->size_bytes), in_seconds(v->wall_time)));
}

static sleet_status add_components(const view *v, sleet_buffer *out) {
    for (const node_view *n = v->nodes; n < v->nodes + v->plan->node_count; n++)
        SLEET_TRY(add_row(
            out,
            SLEET_FIELDS("name", "kind", "tasks", "condition", "bottleneck", "received", "emitted",
                         "received_rate", "emitted_rate", "silent_for", "busy", "waiting",
                         "watermark"),
            SLEET_VALUES(sleet_text(n->node->name), sleet_text(node_kind(n->node)),
                         sleet_u64(n->node->task_count), sleet_text(n->condition),
                         sleet_bool(n == v->bottleneck), sleet_u64(n->counts.received),
                         sleet_u64(n->counts.emitted), sleet_f64(n->received_rate),
                         sleet_f64(n->emitted_rate), seconds_or_null(n->liveness.silent_for),
                         sleet_f64(n->shares[LOAD_BUSY]), sleet_f64(n->shares[LOAD_WAITING]),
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
                             sleet_text(edge->schema->stream), sleet_bool(!edge_carries_data(edge)),
                             sleet_f64(n->inputs[i].rate), sleet_bool(n->inputs[i].is_full))));
        }
    return SLEET_OK;
}

static sleet_status add_balances(const view *v, sleet_buffer *out) {
    for (const sleet_balance *b = v->balances.items; b < v->balances.items + v->balances.count; b++)
        SLEET_TRY(add_row(
            out,
            SLEET_FIELDS("component", "output", "rows", "entered", "added", "arrived", "filtered",
                         "pending", "malformed", "duplicate", "late", "overwritten", "unmatched",
                         "failed"),
            SLEET_VALUES(
                sleet_text(b->component), sleet_bool(b->is_output), sleet_bool(b->of_rows),
                sleet_u64(b->entered), sleet_u64(b->added), sleet_u64(b->arrived),
                sleet_u64(b->filtered), sleet_u64(b->pending),
                sleet_u64(b->set_aside[SLEET_MALFORMED]), sleet_u64(b->set_aside[SLEET_DUPLICATE]),
                sleet_u64(b->set_aside[SLEET_LATE]), sleet_u64(b->set_aside[SLEET_OVERWRITTEN]),
                sleet_u64(b->set_aside[SLEET_UNMATCHED]), sleet_u64(b->set_aside[SLEET_FAILED]))));
    return SLEET_OK;
}

static sleet_status add_findings(const view *v, sleet_buffer *out) {
    for (const finding *f = v->findings; f; f = f->next)
        SLEET_TRY(add_row(out, SLEET_FIELDS("severity", "text", "advice", "at"),
                          SLEET_VALUES(severity_name(f->severity), sleet_text(f->text),
                                       sleet_text(f->advice), seconds_or_null(f->at))));
    return SLEET_OK;
}

static sleet_status add_rejects(const view *v, sleet_buffer *out) {
    for (const reject_view *r = v->rejects; r < v->rejects + v->reject_count; r++)
        SLEET_TRY(add_row(
            out, SLEET_FIELDS("component", "reason", "count", "sample", "at"),
            SLEET_VALUES(sleet_text(r->component), sleet_text(sleet_reason_name(r->reason)),
                         sleet_u64(r->count), sleet_text(r->sample), seconds_or_null(r->at))));
    return SLEET_OK;
}

static sleet_status add_fleet(const view *v, sleet_buffer *out) {
    return add_row(out, SLEET_FIELDS("known", "silent", "clock_off", "rejected", "resumed_for"),
                   SLEET_VALUES(sleet_u64(v->devices[DEVICES_KNOWN].total),
                                sleet_u64(v->devices[DEVICES_SILENT].total),
                                sleet_u64(v->devices[DEVICES_CLOCK_OFF].total),
                                sleet_u64(v->devices[DEVICES_REJECTED].total),
                                v->has_resumed ? in_seconds(v->devices_age) : sleet_null()));
}

static sleet_status add_devices(const view *v, sleet_buffer *out) {
    static const char *const names[DEVICE_LIST_COUNT] = {
        [DEVICES_KNOWN] = "known",
        [DEVICES_SILENT] = "silent",
        [DEVICES_CLOCK_OFF] = "clock_off",
        [DEVICES_REJECTED] = "rejected",
    };
    for (device_list which = 0; which < DEVICE_LIST_COUNT; which++)
        for (size_t i = 0; i < v->devices[which].count; i++) {
            const device_view *d = &v->devices[which].items[i];
            SLEET_TRY(add_row(out, SLEET_FIELDS("list", "name", "measure", "usual_pause"),
                              SLEET_VALUES(sleet_text(names[which]), sleet_text(d->name),
                                           which == DEVICES_REJECTED ? sleet_i64(d->measure)
                                                                     : in_seconds(d->measure),
                                           seconds_or_null(d->usual_pause))));
        }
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
        {"jobs", add_job},          {"components", add_components}, {"edges", add_edges},
        {"balances", add_balances}, {"findings", add_findings},     {"rejects", add_rejects},
        {"fleets", add_fleet},      {"devices", add_devices},       {"history", add_history},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        SLEET_TRY(sleet_buffer_printf(out, "%s\"%s\":[", i ? "]," : "{", lists[i].name));
        SLEET_TRY(lists[i].add_rows(v, out));
    }
    return sleet_buffer_printf(out, "]}\n");
}
