/* The keyed bolt's config: its checks, and what it declares. */
#include "keyed_bolt.h"

enum { STATE_SIZE_MAX = 1 << 20 };

void keyed_bolt_keep_config(void *config, sleet_arena *arena) {
    sleet_keyed_bolt_config *kept = config;
    kept->key = sleet_arena_fields(arena, kept->key);
    kept->reads = sleet_arena_fields(arena, kept->reads);
    kept->writes = sleet_arena_fields(arena, kept->writes);
    kept->emits = sleet_arena_fields(arena, kept->emits);
    kept->replaces = sleet_arena_text(arena, kept->replaces);
}

static const char *fault_of(const sleet_keyed_bolt_config *config, const sleet_schema *input) {
    if (!config->process) return "it needs a function in `process`";
    if (config->writes && config->emits)
        return "it has both `writes`, which passes each tuple on, and `emits`, which passes none";
    if (!config->state_size && !config->event_timer && !config->wall_timer)
        return "it needs `state_size`, the size of a key's state; with no state and no timer, use "
               "SLEET_MAP";
    if (config->state_size > STATE_SIZE_MAX) return "`state_size` can be at most 1 MiB";
    if (config->replaces && !config->migrate)
        return "`replaces` needs a function in `migrate`, which reads that operator's records";
    if (config->expire_after && config->expire_after < SLEET_MILLIS(1))
        return "`expire_after` must be at least 1 ms; give it a unit, as in SLEET_SECONDS(3600)";
    if (config->event_timer && input->time_field == SLEET_NO_FIELD)
        return "`event_timer` needs an input with event time; give its source a `time`, or use "
               "`wall_timer`";
    if (config->event_timer && input->descending)
        return "`event_timer` needs an input whose times ascend";
    return NULL;
}

static sleet_status declare_emits(sleet_context *ctx, const sleet_keyed_bolt_config *config) {
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    const char *time = sleet_fields_name(input->fields, input->time_field);
    const size_t key_count = sleet_fields_count(config->key);
    const char **names = sleet_arena_alloc(sleet_context_arena(ctx),
                                           key_count + 1 + config->emits->count, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    sleet_fields all = {names, 0};
    for (size_t i = 0; i < key_count; i++) names[all.count++] = config->key->names[i];
    if (time) names[all.count++] = time;
    for (size_t i = 0; i < config->emits->count; i++) names[all.count++] = config->emits->names[i];

    sleet_error *err = sleet_context_error(ctx);
    if (sleet_fields_check(&all, err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "its output has the key, the event time and then `emits`: %s",
                          err->message);
    return sleet_declare_stream(ctx, &(sleet_stream){.fields = &all, .append_only = true});
}

sleet_status keyed_bolt_declare(sleet_context *ctx) {
    const sleet_keyed_bolt_config *config = sleet_config(ctx);
    const char *fault = fault_of(config, sleet_input_schema(ctx, 0));
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    SLEET_TRY(rows_declare_reads(ctx, config->reads));
    SLEET_TRY(sleet_declare_key(ctx, config->key));
    /* State is saved by the grouping, which a bolt that is added behind must not change. */
    sleet_declare_traits(ctx, SLEET_WHOLE_KEY);
    if (keyed_bolt_reorders(ctx)) sleet_declare_traits(ctx, SLEET_ALIGNS);
    if (config->replaces) SLEET_TRY(sleet_declare_setting(ctx, "operator", "%s", config->replaces));
    return config->emits ? declare_emits(ctx, config) : rows_declare_writes(ctx, config->writes);
}

bool keyed_bolt_reorders(const sleet_context *ctx) {
    const sleet_keyed_bolt_config *config = sleet_config(ctx);
    if (sleet_input_schema(ctx, 0)->time_field == SLEET_NO_FIELD) return false;
    return sleet_inputs_whole(ctx) || (config->event_timer && !sleet_inputs_need_key_clocks(ctx));
}
