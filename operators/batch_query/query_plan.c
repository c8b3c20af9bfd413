#include "query_plan.h"

#include "pool.h"

enum { BATCH_SIZE_MAX = 1 << 20 };

static const sleet_store *keep_store(const sleet_store *store, sleet_arena *arena) {
    sleet_store *kept = sleet_arena_copy(arena, store, sizeof *store);
    if (!kept || !kept->type || !kept->type->config_size) return kept;
    void *config = sleet_arena_copy(arena, kept->config, kept->type->config_size);
    if (config && kept->type->keep_config) kept->type->keep_config(config, arena);
    kept->config = config;
    return kept;
}

void query_keep_config(void *config, sleet_arena *arena) {
    sleet_batch_query_config *kept = config;
    kept->store = keep_store(kept->store, arena);
    kept->key = sleet_arena_fields(arena, kept->key);
    kept->columns = sleet_arena_fields(arena, kept->columns);
}

static sleet_lookup_config lookup_config(const sleet_batch_query_config *config) {
    const bool waits = !config->retry_for && config->on_failure == SLEET_FAILURE_ENDS_JOB;
    return (sleet_lookup_config){.store = config->store,
                                 .key = config->key,
                                 .columns = config->columns,
                                 .partition_size = config->partition_size,
                                 .connections = config->connections,
                                 .timeout = config->timeout,
                                 .retry_for = waits ? SLEET_FOREVER : config->retry_for};
}

static const char *settings_fault(const sleet_batch_query_config *config) {
    if (!config) return "it needs a config: SLEET_BATCH_QUERY(.key = ..., .store = ...)";
    if ((unsigned)config->on_missing > SLEET_MISSING_SET_ASIDE)
        return "`on_missing` must be SLEET_MISSING_AS_NULLS or SLEET_MISSING_SET_ASIDE";
    if ((unsigned)config->on_failure > SLEET_FAILURE_FAILS_TUPLE)
        return "`on_failure` must be SLEET_FAILURE_ENDS_JOB or SLEET_FAILURE_FAILS_TUPLE";
    if (config->batch_size > BATCH_SIZE_MAX) return "`batch_size` must be at most 1,048,576";
    if (config->delay < SLEET_NO_TIME) return "`delay` must be positive, or SLEET_NO_TIME";
    if (config->found_lifetime < SLEET_NO_TIME || config->missing_lifetime < SLEET_NO_TIME)
        return "`found_lifetime` and `missing_lifetime` must be positive, or SLEET_NO_TIME";
    return NULL;
}

static sleet_status check_inputs(sleet_context *ctx, const sleet_fields *key) {
    const sleet_schema *first = sleet_input_schema(ctx, 0);
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    sleet_error *err = sleet_context_error(ctx);
    if (sleet_fields_resolve(first->fields, key, NULL, err) == SLEET_OK) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "`key`: %s", err->message);
}

static sleet_status declare_output(sleet_context *ctx, const sleet_fields *columns) {
    sleet_arena *arena = sleet_context_arena(ctx);
    const sleet_fields *in = sleet_input_schema(ctx, 0)->fields;
    const size_t count = sleet_fields_count(columns);
    const char **names = sleet_arena_alloc(arena, in->count + count, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;

    memcpy(names, in->names, in->count * sizeof *names);
    for (size_t i = 0; i < count; i++) {
        const char *name = sleet_fields_name(columns, i);
        if (sleet_fields_contains(in, name))
            name = sleet_arena_printf(arena, "%s.%s", sleet_component_name(ctx), name);
        names[in->count + i] = name;
    }
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    const sleet_fields fields = {names, in->count + count};
    return sleet_declare_stream(ctx, &(sleet_stream){.fields = &fields});
}

/* The store is asked once in a run. So a worker that restarts neither waits for it, nor plans other
 * fields than the rest if a column has been added meanwhile. */
static sleet_status find_columns(sleet_context *ctx, sleet_lookup_config *lookup) {
    sleet_arena *arena = sleet_context_arena(ctx);
    const char *question = sleet_arena_printf(arena, "columns for %s", sleet_component_name(ctx));
    if (!question) return SLEET_ERR_MEMORY;
    lookup->columns = sleet_finding(ctx, question);
    if (lookup->columns) return SLEET_OK;
    SLEET_TRY(pool_describe(lookup, ctx, arena, &lookup->columns, sleet_context_error(ctx)));
    return sleet_declare_finding(ctx, question, lookup->columns);
}

sleet_status query_declare(sleet_context *ctx) {
    const char *fault = settings_fault(sleet_config(ctx));
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);

    sleet_error *err = sleet_context_error(ctx);
    sleet_lookup_config lookup = lookup_config(sleet_config(ctx));
    SLEET_TRY(pool_check(&lookup, err));
    SLEET_TRY(check_inputs(ctx, lookup.key));
    if (!lookup.columns) SLEET_TRY(find_columns(ctx, &lookup));

    /* Any task can answer any key. With no key declared, tuples stay in their worker. */
    sleet_declare_traits(ctx, SLEET_SCALES);
    return declare_output(ctx, lookup.columns);
}

/* Undoes the renaming in declare_output. */
static const char *column_of(sleet_context *ctx, const char *field) {
    const char *component = sleet_component_name(ctx);
    const size_t length = strlen(component);
    const bool renamed =
        strncmp(field, component, length) == 0 && field[length] == '.' &&
        sleet_fields_contains(sleet_input_schema(ctx, 0)->fields, field + length + 1);
    return renamed ? field + length + 1 : field;
}

sleet_status query_planned_lookup(sleet_context *ctx, sleet_lookup_config *out) {
    *out = lookup_config(sleet_config(ctx));
    if (out->columns) return SLEET_OK;

    sleet_arena *arena = sleet_context_arena(ctx);
    const sleet_fields *fields = sleet_output_schema(ctx, 0)->fields;
    const size_t first = sleet_input_schema(ctx, 0)->fields->count, count = fields->count - first;
    const char **names = sleet_arena_alloc(arena, count, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) names[i] = column_of(ctx, fields->names[first + i]);
    out->columns = sleet_arena_copy(arena, &(sleet_fields){names, count}, sizeof(sleet_fields));
    return out->columns ? SLEET_OK : SLEET_ERR_MEMORY;
}
