/* What makes two plans the same: the settings, for a checkpoint, and the fingerprint, for workers.
 * The settings' names and wording are stored in checkpoints, and so must not change. */
#include "runtime/plan/context.h"
#include "runtime/plan/stages.h"

plan_setting *plan_add_setting(plan *p, const plan_node *node, const char *name,
                               const char *value) {
    plan_setting **end = &p->settings;
    while (*end) end = &(*end)->next;
    const plan_setting setting = {.component = node->name, .name = name, .value = value};
    return *end = sleet_arena_copy(&p->arena, &setting, sizeof setting);
}

const plan_setting *setting_find(const plan_setting *list, const char *component,
                                 const char *name) {
    while (list && (strcmp(list->component, component) != 0 || strcmp(list->name, name) != 0))
        list = list->next;
    return list;
}

/* A list is stored with a newline before each item and after the last. No other setting begins with
 * one, which is how change.c tells a list. */
sleet_status sleet_declare_list(sleet_context *ctx, const char *name, const sleet_fields *items) {
    sleet_buffer text = {0};
    sleet_status status = sleet_buffer_printf(&text, "\n");
    for (size_t i = 0; status == SLEET_OK && items && i < items->count; i++)
        status = sleet_buffer_printf(&text, "%s\n", items->names[i]);
    if (status == SLEET_OK) status = sleet_declare_setting(ctx, name, "%s", text.data);
    sleet_buffer_release(&text);
    return status;
}

static sleet_status append_names(sleet_buffer *text, const char *label, const sleet_fields *names) {
    SLEET_TRY(sleet_buffer_printf(text, " %s(", label));
    for (size_t i = 0; i < names->count; i++)
        SLEET_TRY(sleet_buffer_printf(text, "%s%s", i ? ", " : "", names->names[i]));
    return sleet_buffer_printf(text, ")");
}

static sleet_status describe_inputs(const plan_node *node, sleet_buffer *text) {
    SLEET_TRY(sleet_buffer_printf(text, "%s", node->input_count ? "" : "none"));
    for (const plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        /* The streams of rejects differ in nothing that saved state depends on. */
        const bool is_replayable =
            edge->stream == STREAM_REPLAYABLE || edge->stream == STREAM_LOSSES;
        const sleet_schema *schema =
            is_replayable ? &edge->from->streams[STREAM_REJECTS] : edge->schema;
        SLEET_TRY(sleet_buffer_printf(text, "%s%s/%s", edge == node->inputs ? "" : "; ",
                                      edge->from->name, schema->stream));
        SLEET_TRY(append_names(text, "", schema->fields));
        if (edge->grouping == SLEET_BY_FIELDS) SLEET_TRY(append_names(text, "by ", edge->key));
    }
    return SLEET_OK;
}

static sleet_status sign_node(plan *p, const plan_node *node) {
    sleet_buffer inputs = {0};
    const sleet_status status = describe_inputs(node, &inputs);
    if (status == SLEET_OK)
        plan_add_setting(p, node, SETTING_INPUTS, sleet_arena_text(&p->arena, inputs.data));
    sleet_buffer_release(&inputs);
    if (node->type->save && !setting_find(p->settings, node->name, SETTING_OPERATOR))
        plan_add_setting(p, node, SETTING_OPERATOR, node->type->name ? node->type->name : "");
    return status;
}

static void mix(plan *p, sleet_value value) {
    p->fingerprint = sleet_value_hash(&value, p->fingerprint);
}

void sleet_declare_agreed(sleet_context *ctx, sleet_values settings) {
    for (size_t i = 0; ctx->declaring && i < settings.count; i++)
        mix(unfinished_plan(ctx), settings.items[i]);
}

sleet_status plan_sign(plan *p) {
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        SLEET_TRY(sign_node(p, node));
        mix(p, sleet_u64(node->task_count));
        for (size_t i = 0; i < node->input_count; i++) mix(p, sleet_u64(node->inputs[i].grouping));
    }
    for (const plan_setting *setting = p->settings; setting; setting = setting->next) {
        mix(p, sleet_text(setting->component));
        mix(p, sleet_text(setting->name));
        mix(p, sleet_text(setting->value));
    }
    mix(p, sleet_u64(p->mode));
    mix(p, sleet_u64(p->worker_count));
    mix(p, sleet_u64(p->options.credit_bytes));
    return SLEET_OK;
}
