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

/* In the long layout one field has the values of all metrics, so no one type suits it. Unless one
 * is stated, it keeps the numbers, and a further column takes the text. */
static sleet_status plan_split(sleet_context *ctx, field_rules *rules, sink_target *target) {
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    const sleet_fields *fields = input->fields;
    target->split_field = SLEET_NO_FIELD;
    if (!input->metric) return SLEET_OK;
    size_t value = sleet_fields_index(fields, input->metric) + 1;
    while (value < fields->count && (rules[value].in_key || rules[value].is_time)) value++;
    if (value == fields->count || rules[value].type || rules[value].is_added) return SLEET_OK;

    sleet_arena *arena = sleet_context_arena(ctx);
    const char *name = sleet_arena_printf(arena, "%s_text", fields->names[value]);
    if (name && sleet_fields_contains(fields, name)) return SLEET_OK;
    target->shape.fields = sleet_arena_fields_with(arena, fields, name);
    target->split_field = value;
    rules[value].type = SLEET_COLUMN_NUMBER;
    rules[fields->count].type = SLEET_COLUMN_TEXT;
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status target_plan(sleet_context *ctx, const sleet_database_sink_config *config,
                         sink_target *out) {
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    field_rules *rules =
        sleet_arena_alloc(sleet_context_arena(ctx), input->fields->count + 1, sizeof *rules);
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
                         .on_conflict = config->on_conflict,
                         .times_are_numbers = config->time_unit != 0};
    for (size_t i = 0; i < input->fields->count; i++) {
        rules[i].is_time = i == input->time_field;
        rules[i].in_key |= key && rules[i].is_time;
        rules[i].is_added =
            key && !config->key && sleet_fields_contains(input->added, input->fields->names[i]);
        out->shape.has_key |= rules[i].in_key;
        out->shape.has_added |= rules[i].is_added;
    }
    return plan_split(ctx, rules, out);
}
