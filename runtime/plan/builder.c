#include <sleet/buffer.h>
#include <sleet/operator.h>

#include <stdlib.h>

struct sleet_builder {
    sleet_topology topology;
    sleet_buffer components;
    sleet_arena arena;
};

static sleet_inputs keep_inputs(sleet_arena *arena, sleet_inputs inputs) {
    sleet_input *kept = sleet_arena_alloc(arena, inputs.count, sizeof *kept);
    for (size_t i = 0; kept && i < inputs.count; i++) {
        kept[i] = inputs.items[i];
        kept[i].from = sleet_arena_text(arena, kept[i].from);
        kept[i].stream = sleet_arena_text(arena, kept[i].stream);
        kept[i].fields = sleet_arena_fields(arena, kept[i].fields);
    }
    return (sleet_inputs){kept, inputs.count};
}

static sleet_streams keep_streams(sleet_arena *arena, sleet_streams streams) {
    sleet_stream *kept = sleet_arena_alloc(arena, streams.count, sizeof *kept);
    for (size_t i = 0; kept && i < streams.count; i++) {
        kept[i] = streams.items[i];
        kept[i].name = sleet_arena_text(arena, kept[i].name);
        kept[i].fields = sleet_arena_fields(arena, kept[i].fields);
        kept[i].key = sleet_arena_fields(arena, kept[i].key);
        kept[i].time = sleet_arena_text(arena, kept[i].time);
        kept[i].metric = sleet_arena_text(arena, kept[i].metric);
        kept[i].metrics = sleet_arena_fields(arena, kept[i].metrics);
    }
    return (sleet_streams){kept, streams.count};
}

static const void *keep_config(sleet_arena *arena, const sleet_component *component) {
    const sleet_operator *type = component->type;
    if (!type || !type->config_size) return component->config;
    void *kept = sleet_arena_copy(arena, component->config, type->config_size);
    if (kept && type->keep_config) type->keep_config(kept, arena);
    return kept;
}

sleet_status sleet_builder_add(sleet_builder *builder, const sleet_component *component) {
    sleet_arena *arena = &builder->arena;
    sleet_component kept = *component;
    kept.name = sleet_arena_text(arena, component->name);
    kept.type = sleet_arena_copy(arena, component->type, sizeof *component->type);
    kept.config = keep_config(arena, component);
    kept.inputs = keep_inputs(arena, component->inputs);
    kept.fields = sleet_arena_fields(arena, component->fields);
    kept.time = sleet_arena_text(arena, component->time);
    kept.streams = keep_streams(arena, component->streams);
    if (arena->exhausted) return SLEET_ERR_MEMORY;

    SLEET_TRY(sleet_buffer_append(&builder->components, &kept, sizeof kept));
    builder->topology.components.items = (const sleet_component *)builder->components.data;
    builder->topology.components.count++;
    return SLEET_OK;
}

sleet_status sleet_builder_new(const sleet_topology *base, sleet_builder **out) {
    *out = NULL;
    sleet_builder *builder = calloc(1, sizeof *builder);
    if (!builder) return SLEET_ERR_MEMORY;
    const sleet_topology start = base ? *base : (sleet_topology){0};
    builder->topology = start;
    builder->topology.name = sleet_arena_text(&builder->arena, start.name);
    builder->topology.components = (sleet_components){0};

    sleet_status status = builder->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
    for (size_t i = 0; status == SLEET_OK && i < start.components.count; i++)
        status = sleet_builder_add(builder, &start.components.items[i]);
    if (status == SLEET_OK)
        *out = builder;
    else
        sleet_builder_free(builder);
    return status;
}

const sleet_topology *sleet_builder_topology(const sleet_builder *builder) {
    return &builder->topology;
}

void sleet_builder_free(sleet_builder *builder) {
    if (!builder) return;
    sleet_buffer_release(&builder->components);
    sleet_arena_release(&builder->arena);
    free(builder);
}
