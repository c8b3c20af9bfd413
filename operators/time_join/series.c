/* The inputs of a join, the series that they are split into, and the names of their columns. */
#include "plan.h"

#include <stdlib.h>

/* The name of the field that a series' value is read from. */
static const char *value_name(const join_series *series, size_t value) {
    const sleet_fields *kept = series->input->kept.fields;
    return kept->names[kept->count - series->width + value];
}

static uint64_t id_of(const char *name) {
    return sleet_values_hash(SLEET_VALUES(sleet_text(name)));
}

/* Inputs */

/* A metric that is part of the key tells keys apart, and not series. */
static const char *metric_of(const join_plan *plan, const sleet_schema *schema) {
    const bool splits = schema->metric && !sleet_fields_contains(plan->config.key, schema->metric);
    return splits ? schema->metric : NULL;
}

static sleet_status check_input(sleet_context *ctx, const join_plan *plan,
                                const sleet_schema *schema) {
    if (schema->time_field == SLEET_NO_FIELD)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "it has no time field; set that component's time");
    if (schema->descending != plan->descending)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "its time runs the other way than the first input's; all must be "
                          "ascending, or all descending");
    if (metric_of(plan, schema) && !schema->metrics)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "its field \"%s\" may name any quantity, so the rows' columns are not "
                          "known; list the names in `metrics`, or add that field to the join's key",
                          schema->metric);
    return SLEET_OK;
}

/* The key, the time, any metric, and then these values, or else all other fields. */
static const sleet_fields *kept_fields(sleet_arena *arena, const join_plan *plan,
                                       const sleet_schema *schema, const sleet_fields *values) {
    const sleet_fields *rest = values ? values : schema->fields;
    const char **names = sleet_arena_alloc(arena, plan->key_count + 2 + rest->count, sizeof *names);
    if (!names) return NULL;

    sleet_fields kept = {names, 0};
    for (size_t i = 0; i < plan->key_count; i++) names[kept.count++] = plan->config.key->names[i];
    names[kept.count++] = schema->fields->names[schema->time_field];
    if (metric_of(plan, schema)) names[kept.count++] = schema->metric;
    const sleet_fields identity = kept;
    for (size_t i = 0; i < rest->count; i++)
        if (values || !sleet_fields_contains(&identity, rest->names[i]))
            names[kept.count++] = rest->names[i];
    return sleet_arena_copy(arena, &kept, sizeof kept);
}

static sleet_status plan_input(sleet_context *ctx, join_plan *plan, size_t index) {
    const sleet_schema *schema = sleet_input_schema(ctx, index);
    SLEET_TRY(check_input(ctx, plan, schema));
    const sleet_series given =
        plan->config.series.count ? plan->config.series.items[index] : (sleet_series){0};

    sleet_arena *arena = sleet_context_arena(ctx);
    const sleet_fields *kept = kept_fields(arena, plan, schema, given.values);
    size_t *fields = sleet_arena_alloc(arena, sleet_fields_count(kept), sizeof *fields);
    if (!kept || !fields) return sleet_fail(ctx, SLEET_ERR_MEMORY, "out of memory");

    sleet_error err;
    if (sleet_fields_check(kept, &err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "among its key, time and values, %s",
                          err.message);
    SLEET_TRY(sleet_fields_resolve(schema->fields, kept, fields, sleet_context_error(ctx)));
    const bool is_long = metric_of(plan, schema) != NULL;
    const size_t first_value = plan->key_count + 1 + is_long;
    if (kept->count == first_value)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "it has no value beside the key and the time");

    const char *name = given.name ? given.name : schema->component;
    plan->inputs[index] = (join_input){
        .name = name,
        .id = id_of(name),
        .time_field = schema->time_field,
        .metric_field = is_long ? fields[first_value - 1] : SLEET_NO_FIELD,
        .value_fields = fields + first_value,
        .width = kept->count - first_value,
        .first_series = plan->series_count,
        .series_count = is_long ? schema->metrics->count : 1,
        .kept = {.component = schema->component,
                 .stream = schema->stream,
                 .fields = kept,
                 .time_field = plan->key_count,
                 .descending = schema->descending},
    };
    plan->series_count += plan->inputs[index].series_count;
    return SLEET_OK;
}

static sleet_status plan_inputs(sleet_context *ctx, join_plan *plan) {
    const size_t given = plan->config.series.count;
    if (!plan->input_count) return sleet_fail(ctx, SLEET_ERR_INVALID, "it needs an input");
    if (given && given != plan->input_count)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "it has %zu series for %zu inputs; give one for each input, or none",
                          given, plan->input_count);
    plan->descending = sleet_input_schema(ctx, 0)->descending;
    plan->inputs =
        sleet_arena_alloc(sleet_context_arena(ctx), plan->input_count, sizeof(join_input));
    if (!plan->inputs) return SLEET_ERR_MEMORY;

    for (size_t i = 0; i < plan->input_count; i++) {
        const sleet_status status = plan_input(ctx, plan, i);
        if (status == SLEET_OK) continue;
        sleet_error *err = sleet_context_error(ctx);
        return sleet_error_set(err, status, "input \"%s\": %s",
                               sleet_input_schema(ctx, i)->component, err->message);
    }
    return SLEET_OK;
}

/* Series */

static int compare_metrics(const void *left, const void *right) {
    const join_series *a = left, *b = right;
    return sleet_value_compare(&a->metric, &b->metric);
}

static void split_input(join_plan *plan, size_t index, const sleet_fields *metrics) {
    const join_input *input = &plan->inputs[index];
    const bool is_long = input->metric_field != SLEET_NO_FIELD;
    join_series *series = &plan->series[input->first_series];
    for (size_t i = 0; i < input->series_count; i++)
        series[i] = (join_series){.width = input->width,
                                  .input = input,
                                  .metric = is_long ? sleet_text(metrics->names[i]) : sleet_null()};
    qsort(series, input->series_count, sizeof *series, compare_metrics);
    for (size_t i = 0; i < input->series_count; i++) {
        series[i].first_column = plan->column_count;
        plan->column_count += input->width;
        if (index == 0 && (!is_long || series[i].metric.data == metrics->names[0]))
            plan->leader = i;
    }
}

static sleet_status identify_columns(sleet_arena *arena, join_plan *plan) {
    const char **names = sleet_arena_alloc(arena, plan->column_count, sizeof *names);
    plan->column_ids = sleet_arena_alloc(arena, plan->column_count, sizeof *plan->column_ids);
    plan->sources = (sleet_fields){names, plan->column_count};
    for (size_t i = 0, column = 0; !arena->exhausted && i < plan->series_count; i++) {
        const join_series *series = &plan->series[i];
        for (size_t v = 0; v < series->width; v++, column++) {
            names[column] =
                sleet_arena_printf(arena, "%s of %s%s%s", value_name(series, v),
                                   series->metric.size ? series->metric.data : "",
                                   series->metric.size ? " in " : "", series->input->name);
            if (names[column]) plan->column_ids[column] = id_of(names[column]);
        }
    }
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status join_plan_series(sleet_context *ctx, join_plan *plan) {
    SLEET_TRY(plan_inputs(ctx, plan));
    plan->series =
        sleet_arena_alloc(sleet_context_arena(ctx), plan->series_count, sizeof(join_series));
    if (!plan->series) return SLEET_ERR_MEMORY;
    plan->leader = plan->series_count; /* none, if the first input lists no metric */
    for (size_t i = 0; i < plan->input_count; i++)
        split_input(plan, i, sleet_input_schema(ctx, i)->metrics);
    if (plan->key_count + 1 + plan->column_count <= SLEET_FIELDS_MAX)
        return identify_columns(sleet_context_arena(ctx), plan);
    return sleet_fail(ctx, SLEET_ERR_LIMIT, "its rows would have %zu fields; the limit is %d",
                      plan->key_count + 1 + plan->column_count, SLEET_FIELDS_MAX);
}

/* Names */

static const char *plain_name(sleet_arena *arena, const join_series *series, size_t value) {
    const char *name = series->metric.size ? series->metric.data : series->input->name;
    if (series->width == 1) return name;
    return sleet_arena_printf(arena, "%s.%s", name, value_name(series, value));
}

static bool collides(const sleet_fields *fields, size_t index) {
    for (size_t i = 0; i < fields->count; i++)
        if (i != index && strcmp(fields->names[i], fields->names[index]) == 0) return true;
    return false;
}

sleet_status join_name_columns(sleet_context *ctx, const join_plan *plan, const char **names) {
    sleet_arena *arena = sleet_context_arena(ctx);
    const join_series *const end = plan->series + plan->series_count;
    const size_t first = plan->key_count + 1;
    for (const join_series *series = plan->series; series < end; series++)
        for (size_t i = 0; i < series->width; i++)
            names[first + series->first_column + i] = plain_name(arena, series, i);
    if (arena->exhausted) return SLEET_ERR_MEMORY;

    const sleet_fields *plain =
        sleet_arena_fields(arena, &(sleet_fields){names, first + plan->column_count});
    for (const join_series *series = plan->series; plain && series < end; series++)
        for (size_t i = 0, at = first + series->first_column; i < series->width; i++, at++)
            if (series->metric.size && collides(plain, at))
                names[at] = sleet_arena_printf(arena, "%s.%s", series->input->name, names[at]);
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}
