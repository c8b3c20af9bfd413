#include "target.h"

static sleet_status find_field(sleet_context *ctx, const char *setting, const char *name,
                               size_t *index) {
    sleet_error *err = sleet_context_error(ctx);
    const sleet_fields *fields = sleet_input_schema(ctx, 0)->fields;
    if (sleet_fields_check(SLEET_FIELDS(name), err) == SLEET_OK &&
        sleet_fields_resolve(fields, SLEET_FIELDS(name), index, err) == SLEET_OK)
        return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "`%s`: %s", setting, err->message);
}

static sleet_status plan_types(sleet_context *ctx, sleet_typed_columns types, field_rules *rules) {
    for (size_t i = 0, field = 0; i < types.count; i++) {
        const sleet_typed_column *column = &types.items[i];
        SLEET_TRY(find_field(ctx, "types", column->name, &field));
        if ((unsigned)column->type > SLEET_COLUMN_BOOL)
            return sleet_fail(ctx, SLEET_ERR_INVALID,
                              "`types`: \"%s\" must be SLEET_COLUMN_NUMBER, _TEXT or _BOOL",
                              column->name);
        rules[field].type = column->type;
    }
    return SLEET_OK;
}

/* Rows of two inputs are distinct though they agree in key and time, as two Windows' are. */
static const sleet_fields *key_of(const sleet_context *ctx,
                                  const sleet_database_sink_config *config) {
    if (config->key || config->append_only) return config->key;
    return sleet_input_count(ctx) == 1 ? sleet_input_schema(ctx, 0)->key : NULL;
}

sleet_status target_plan(sleet_context *ctx, const sleet_database_sink_config *config,
                         sink_target *out) {
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    field_rules *rules =
        sleet_arena_alloc(sleet_context_arena(ctx), input->fields->count, sizeof *rules);
    if (!rules) return SLEET_ERR_MEMORY;
    SLEET_TRY(plan_types(ctx, config->types, rules));

    const sleet_fields *key = key_of(ctx, config);
    for (size_t i = 0, field = 0; i < sleet_fields_count(key); i++) {
        SLEET_TRY(find_field(ctx, "key", key->names[i], &field));
        rules[field].in_key = true;
    }
    *out = (sink_target){.task = ctx,
                         .address = config->url,
                         .table = config->table,
                         .shape = {input->fields, rules, .key_is_stated = config->key != NULL},
                         .on_conflict = config->on_conflict};
    for (size_t i = 0; i < input->fields->count; i++) {
        rules[i].is_time = i == input->time_field;
        rules[i].in_key |= key && rules[i].is_time;
        rules[i].is_added =
            key && !config->key && sleet_fields_contains(input->added, input->fields->names[i]);
        out->shape.has_key |= rules[i].in_key;
        out->shape.has_added |= rules[i].is_added;
    }
    return SLEET_OK;
}
