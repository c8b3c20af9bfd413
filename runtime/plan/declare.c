/* The calls with which an operator declares itself, and the stage of planning that has it do so. */
#include "runtime/plan/context.h"
#include "runtime/plan/stages.h"

#include <stdarg.h>
#include <stdio.h>

static const char default_stream[] = "default";

static const char *const reject_streams[] = {"rejects", "replayable_rejects", "replayable_losses"};
static const char *const reject_names[] = {"reason",  "component", "source", "line",  "detail",
                                           "text",    "stream",    "types",  "bytes", "key",
                                           "arrived", "record",    "cut"};
static const sleet_fields reject_fields = {reject_names, SLEET_REJECT_FIELDS},
                          replayable_fields = {reject_names,
                                               sizeof reject_names / sizeof *reject_names};
static const sleet_fields no_fields;

static sleet_status require_declaring(sleet_context *ctx, const char *call) {
    if (ctx->declaring) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "%s belongs in the declare callback", call);
}

static size_t stream_index(const plan_node *node, const char *name) {
    size_t index = 0;
    while (index < node->stream_count && strcmp(node->streams[index].stream, name) != 0) index++;
    return index;
}

static sleet_status append_stream(plan_node *node, sleet_arena *arena, const sleet_schema *schema) {
    sleet_schema *streams = sleet_arena_alloc(arena, node->stream_count + 1, sizeof *streams);
    if (!streams) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < node->stream_count; i++) streams[i] = node->streams[i];
    streams[node->stream_count++] = *schema;
    node->streams = streams;
    return SLEET_OK;
}

/* The side streams, and a default stream whose fields are still open. */
static sleet_status add_standard_streams(plan_node *node, sleet_arena *arena) {
    node->streams = sleet_arena_alloc(arena, STREAM_DEFAULT + 1, sizeof *node->streams);
    if (!node->streams) return SLEET_ERR_MEMORY;
    node->stream_count = STREAM_DEFAULT + 1;
    for (size_t i = 0; i < STREAM_DEFAULT; i++)
        node->streams[i] = (sleet_schema){
            .component = node->name,
            .stream = i < STREAM_REJECTS ? sleet_reason_name((sleet_reason)i)
                                         : reject_streams[i - STREAM_REJECTS],
            .fields = i <= STREAM_REJECTS ? &reject_fields : &replayable_fields,
            .time_field = SLEET_NO_FIELD,
        };
    node->streams[STREAM_DEFAULT] =
        (sleet_schema){node->name, default_stream, .time_field = SLEET_NO_FIELD};
    return SLEET_OK;
}

sleet_status sleet_declare_stream(sleet_context *ctx, const sleet_stream *stream) {
    SLEET_TRY(require_declaring(ctx, __func__));
    plan_node *node = ctx->declaring;
    const char *name = stream->name ? stream->name : default_stream;
    const size_t index = stream_index(node, name);
    if (index < STREAM_DEFAULT)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "\"%s\" is the name of a side stream", name);
    if (index < node->stream_count && node->streams[index].fields)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "stream \"%s\" is declared twice", name);

    const sleet_fields *fields = stream->fields ? stream->fields : &no_fields;
    sleet_schema schema = {.component = node->name, .fields = fields, .time_field = SLEET_NO_FIELD};
    if (sleet_fields_check(fields, &ctx->error) != SLEET_OK ||
        schema_infer(ctx, stream, &schema) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "stream \"%s\": %s", name, ctx->error.message);
    schema.stream = sleet_arena_text(ctx->arena, name);
    schema.fields = sleet_arena_fields(ctx->arena, fields);
    if (ctx->arena->exhausted) return SLEET_ERR_MEMORY;

    if (index != STREAM_DEFAULT) return append_stream(node, ctx->arena, &schema);
    node->streams[index] = schema;
    return SLEET_OK;
}

sleet_status sleet_declare_key(sleet_context *ctx, const sleet_fields *key) {
    SLEET_TRY(require_declaring(ctx, __func__));
    if (sleet_fields_check(key, &ctx->error) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "key: %s", ctx->error.message);
    for (size_t i = 0; i < ctx->node->input_count; i++) {
        const sleet_schema *input = sleet_input_schema(ctx, i);
        if (sleet_fields_resolve(input->fields, key, NULL, &ctx->error) != SLEET_OK)
            return sleet_fail(ctx, SLEET_ERR_INVALID, "key: input \"%s\" has %s", input->component,
                              ctx->error.message);
    }
    ctx->declaring->key = sleet_arena_fields(ctx->arena, key ? key : &no_fields);
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_reads(sleet_context *ctx, const sleet_fields *fields) {
    SLEET_TRY(require_declaring(ctx, __func__));
    if (sleet_fields_check(fields, &ctx->error) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`reads`: %s", ctx->error.message);
    plan_node *node = ctx->declaring;
    node->read_count = sleet_fields_count(fields);
    for (plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        size_t *columns = sleet_arena_alloc(ctx->arena, node->read_count, sizeof *columns);
        if (!columns) return SLEET_ERR_MEMORY;
        if (sleet_fields_resolve(edge->schema->fields, fields, columns, &ctx->error) != SLEET_OK)
            return sleet_fail(ctx, SLEET_ERR_INVALID, "`reads`: input \"%s\" has %s",
                              edge->from->name, ctx->error.message);
        edge->read_columns = columns;
    }
    return SLEET_OK;
}

void sleet_declare_traits(sleet_context *ctx, unsigned traits) {
    if (ctx->declaring) ctx->declaring->traits |= traits;
}

void sleet_declare_idle_after(sleet_context *ctx, sleet_duration idle_after) {
    if (ctx->declaring) ctx->declaring->idle_after = idle_after;
}

sleet_status sleet_declare_caveat(sleet_context *ctx, const char *caveat) {
    SLEET_TRY(require_declaring(ctx, __func__));
    ctx->declaring->caveat = sleet_arena_text(ctx->arena, caveat);
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_place(sleet_context *ctx, const char *place) {
    SLEET_TRY(require_declaring(ctx, __func__));
    ctx->declaring->place = sleet_arena_text(ctx->arena, place);
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_exclusive(sleet_context *ctx, const char *resource) {
    SLEET_TRY(require_declaring(ctx, __func__));
    for (const plan_node *other = ctx->plan->nodes; other < ctx->node; other++)
        if (sleet_fields_contains(other->exclusives, resource))
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "it cannot share %s with \"%s\"; give each its own", resource,
                              other->name);

    ctx->declaring->exclusives = sleet_arena_fields_with(ctx->arena, ctx->node->exclusives,
                                                         sleet_arena_text(ctx->arena, resource));
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_files_read(sleet_context *ctx, const sleet_fields *paths) {
    SLEET_TRY(require_declaring(ctx, __func__));
    ctx->declaring->files_read = sleet_arena_fields(ctx->arena, paths);
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_file_written(sleet_context *ctx, const char *path) {
    SLEET_TRY(require_declaring(ctx, __func__));
    ctx->declaring->file_written = sleet_arena_text(ctx->arena, path);
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_setting(sleet_context *ctx, const char *name, const char *format, ...) {
    SLEET_TRY(require_declaring(ctx, __func__));
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    char *value = sleet_arena_alloc(ctx->arena, size, 1);
    if (value) vsnprintf(value, size, format, again);
    va_end(again);
    va_end(arguments);
    plan_add_setting(unfinished_plan(ctx), ctx->node, sleet_arena_text(ctx->arena, name), value);
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status sleet_declare_layout(sleet_context *ctx, unsigned version, unsigned oldest) {
    SLEET_TRY(require_declaring(ctx, __func__));
    if (oldest < 1 || oldest > version)
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "its layout is %u, so the oldest that it reads must be from 1 to that, not %u", version,
            oldest);
    plan_setting *layout = plan_add_setting(unfinished_plan(ctx), ctx->node, SETTING_LAYOUT,
                                            sleet_arena_printf(ctx->arena, "%u", version));
    if (layout) layout->oldest = oldest;
    return ctx->arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

void sleet_declare_encoder(sleet_context *ctx, sleet_encoder *encode, const void *config) {
    /* In acked mode a sink is handed its rows one by one. */
    if (!ctx->declaring || !ctx->node->type->process_columns || ctx->plan->mode == SLEET_ACKED)
        return;
    ctx->declaring->encoder = encode;
    ctx->declaring->encoder_config = config;
}

static sleet_status refuse_stream(sleet_context *ctx, const plan_node *node, const char *name) {
    const char **names = sleet_arena_alloc(ctx->arena, node->stream_count, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < node->stream_count; i++)
        names[i] = node->streams[(STREAM_DEFAULT + i) % node->stream_count].stream;
    char choices[512];
    sleet_fields_format(&(sleet_fields){names, node->stream_count}, choices, sizeof choices);
    return sleet_fail(ctx, SLEET_ERR_INVALID, "\"%s\" has no stream \"%s\"; its streams are %s",
                      node->name, name, choices);
}

sleet_status sleet_stream_find(sleet_context *ctx, const char *name, size_t *out) {
    const size_t index = stream_index(ctx->node, name);
    if (index == ctx->node->stream_count) return refuse_stream(ctx, ctx->node, name);
    if (index < STREAM_DEFAULT)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "side stream \"%s\" is for sleet_set_aside",
                          name);
    *out = index - STREAM_DEFAULT;
    return SLEET_OK;
}

static sleet_status find_input_streams(sleet_context *ctx) {
    for (size_t i = 0; i < ctx->node->input_count; i++) {
        plan_edge *edge = &ctx->declaring->inputs[i];
        const char *name = edge->input->stream ? edge->input->stream : default_stream;
        edge->stream = stream_index(edge->from, name);
        if (edge->stream == edge->from->stream_count) return refuse_stream(ctx, edge->from, name);
        edge->schema = &edge->from->streams[edge->stream];
    }
    return SLEET_OK;
}

/* Whether the component names other fields, or another time, than its operator has declared. */
static bool contradicts(const sleet_component *component, const sleet_schema *declared) {
    if (!declared->fields) return false;
    const char *time = sleet_fields_name(declared->fields, declared->time_field);
    return (component->fields && !sleet_fields_equal(component->fields, declared->fields)) ||
           (component->time && (!time || strcmp(component->time, time) != 0));
}

static sleet_status declare_component_streams(sleet_context *ctx) {
    const sleet_component *component = ctx->node->component;
    if (contradicts(component, &ctx->node->streams[STREAM_DEFAULT]))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "its operator names its own fields and time; set them in its config");
    for (size_t i = 0; i < component->streams.count; i++)
        SLEET_TRY(sleet_declare_stream(ctx, &component->streams.items[i]));
    if (ctx->node->streams[STREAM_DEFAULT].fields) return SLEET_OK;

    sleet_stream stream = {.fields = component->fields, .time = component->time};
    if (!stream.fields && ctx->node->input_count) stream.fields = ctx->node->inputs->schema->fields;
    return sleet_declare_stream(ctx, &stream);
}

static sleet_status check_guarantee(sleet_context *ctx) {
    plan_node *node = ctx->declaring;
    const bool keeps_state = node->type->save && !(node->traits & SLEET_REPLAY_SAFE);
    if (ctx->plan->mode == SLEET_ACKED && !node_is_spout(node) && keeps_state)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "it keeps state across tuples, which replays in acked mode would "
                          "corrupt; use checkpoints instead, by giving a state folder (--state)");
    if (node_is_spout(node) && !node->type->save && !node->caveat)
        node->caveat = node->type->ack
                           ? "at least once: its messages are acked when a checkpoint covers them"
                           : "it saves no position, so what it emits after a restart is up to it";
    return SLEET_OK;
}

static sleet_status call_declare(sleet_context *ctx) {
    const plan_node *node = ctx->node;
    const sleet_status status = node->type->declare ? node->type->declare(ctx) : SLEET_OK;
    if (!node->early_call) return status;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "%s belongs in open or later, not in declare",
                      node->early_call);
}

static sleet_status declare_node(sleet_context *ctx) {
    plan_node *node = ctx->declaring;
    SLEET_TRY(find_input_streams(ctx));
    SLEET_TRY(add_standard_streams(node, ctx->arena));
    SLEET_TRY(call_declare(ctx));
    SLEET_TRY(declare_component_streams(ctx));
    if (node->component->idle_after) node->idle_after = node->component->idle_after;
    const bool is_live = node_is_spout(node) && (node->place || node->streams[STREAM_DEFAULT].live);
    if (is_live && !(node->traits & SLEET_PIPED)) node->traits |= SLEET_LIVE;
    return check_guarantee(ctx);
}

sleet_status plan_declare(plan *p, sleet_error *err) {
    for (plan_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        sleet_context ctx = {
            .plan = p,
            .node = node,
            .declaring = node,
            .arena = &p->arena,
        };
        const sleet_status status = declare_node(&ctx);
        if (status != SLEET_OK) return context_blame(&ctx, status, err);
    }
    return SLEET_OK;
}
