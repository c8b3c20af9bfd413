#include "runtime/plan/stages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_CREDIT_BYTES = 512 << 10, DEFAULT_MAX_PENDING = 1 << 16 };

sleet_status node_error(const plan_node *node, sleet_error *err, sleet_status status,
                        const char *format, ...) {
    sleet_error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.message, sizeof cause.message, format, arguments);
    va_end(arguments);
    return sleet_error_set(err, status, "%s \"%s\": %s", node_kind(node), node->name,
                           cause.message);
}

const char *plan_list(plan *p, const sleet_fields *names) {
    char text[512];
    const char *kept = sleet_arena_text(&p->arena, sleet_fields_format(names, text, sizeof text));
    return kept ? kept : "";
}

plan_node *plan_find(const plan *p, const char *name) {
    for (size_t i = 0; i < p->node_count; i++)
        if (strcmp(p->nodes[i].name, name) == 0) return &p->nodes[i];
    return NULL;
}

bool node_feeds_a_bolt(const plan *p, const plan_node *node) {
    for (const plan_node *to = node + 1; to < p->nodes + p->node_count; to++)
        for (size_t i = 0; i < to->input_count; i++)
            if (to->inputs[i].from == node && edge_carries_data(&to->inputs[i])) return true;
    return false;
}

static sleet_status fill_defaults(plan *p, const sleet_topology *topology, sleet_error *err) {
    sleet_options *options = &p->options;
    if (!options->workers) options->workers = topology->workers ? topology->workers : 1;
    if (options->workers < 1 || options->workers > PLAN_WORKERS_MAX)
        return sleet_error_set(err, SLEET_ERR_INVALID, "workers is %d; it must be from 1 to %d",
                               options->workers, PLAN_WORKERS_MAX);
    if (options->checkpoint_every < 0 || options->hang_timeout < 0 || topology->ack_timeout < 0)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "checkpoint_every, hang_timeout and ack_timeout cannot be negative");
    if (options->state && !options->state[0])
        return sleet_error_set(err, SLEET_ERR_INVALID, "the state folder's name is empty");

    if (!options->checkpoint_every) options->checkpoint_every = SLEET_SECONDS(1);
    if (!options->hang_timeout) options->hang_timeout = SLEET_SECONDS(30);
    if (!options->credit_bytes) options->credit_bytes = DEFAULT_CREDIT_BYTES;
    if (options->credit_bytes > INT32_MAX) options->credit_bytes = INT32_MAX;
    p->sync = options->clock ? NULL : fsync;
    p->name = topology->name ? topology->name : "sleet";
    p->worker_count = (uint32_t)options->workers;
    p->ack_timeout = topology->ack_timeout ? topology->ack_timeout : SLEET_SECONDS(30);
    p->max_pending = topology->max_pending ? topology->max_pending : DEFAULT_MAX_PENDING;
    p->mode = topology->acked ? SLEET_ACKED : SLEET_UNGUARDED;
    if (options->state) p->mode = SLEET_CHECKPOINTED;
    return SLEET_OK;
}

static sleet_status run_stages(plan *p, const sleet_topology *topology, sleet_error *err) {
    SLEET_TRY(fill_defaults(p, topology, err));
    sleet_components components = topology->components;
    SLEET_TRY(sleet_components_choose(&components, &p->arena, err));
    SLEET_TRY(plan_graph(p, &components, err));
    SLEET_TRY(plan_declare(p, err));
    SLEET_TRY(plan_check_files(p, err));
    SLEET_TRY(plan_partition(p, err));
    SLEET_TRY(plan_place(p));
    return plan_sign(p);
}

sleet_status plan_new(const sleet_topology *topology, const sleet_options *options, plan **out,
                      sleet_error *err) {
    *out = NULL;
    plan *p = calloc(1, sizeof *p);
    if (!p) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (options) p->options = *options;

    sleet_status status = run_stages(p, topology, err);
    if (p->arena.exhausted) status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (status == SLEET_OK)
        *out = p;
    else
        plan_free(p);
    return status;
}

void plan_free(plan *p) {
    if (!p) return;
    sleet_arena_release(&p->arena);
    free(p);
}

sleet_status sleet_topology_outline(const sleet_topology *topology, const sleet_options *options,
                                    sleet_arena *arena, sleet_outline *out, sleet_error *err) {
    plan *p;
    const sleet_status status = plan_new(topology, options, &p, err);
    for (size_t i = 0; p && out && i < topology->components.count; i++) {
        const plan_node *node = plan_find(p, topology->components.items[i].name);
        out[i] = (sleet_outline){node->traits, sleet_arena_text(arena, node->place)};
    }
    plan_free(p);
    return status;
}

sleet_status sleet_topology_check(const sleet_topology *topology, sleet_error *err) {
    return sleet_topology_outline(topology, NULL, NULL, NULL, err);
}
