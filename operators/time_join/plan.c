#include "plan.h"

/* Raised when the records of checkpoint.c change. */
enum { STATE_LAYOUT = 3 };

/* Settings */

static sleet_status settle_duration(sleet_context *ctx, const char *name, sleet_duration *setting,
                                    sleet_duration fallback) {
    *setting = sleet_duration_or(*setting, fallback);
    if (*setting >= 0) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "%s must not be negative", name);
}

static sleet_status check_choices(sleet_context *ctx, const sleet_time_join_config *config) {
    if ((unsigned)config->kind > SLEET_JOIN_ASOF)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "kind is %d; use SLEET_JOIN_OUTER, SLEET_JOIN_INNER, SLEET_JOIN_LEFT or "
                          "SLEET_JOIN_ASOF",
                          (int)config->kind);
    if ((unsigned)config->ties > SLEET_TIES_ALL)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "ties is %d; use SLEET_TIES_LAST or SLEET_TIES_ALL", (int)config->ties);
    if ((unsigned)config->late > SLEET_LATE_REJECT)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "late is %d; use SLEET_LATE_KEEP or SLEET_LATE_REJECT",
                          (int)config->late);
    const bool is_asof = config->kind == SLEET_JOIN_ASOF;
    if (is_asof && (config->tolerance > 0 || config->fills.count))
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "an as-of join takes no `tolerance` and no `fills`; `max_gap` says how old "
            "a reading may be");
    if (!is_asof && config->max_gap)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "max_gap needs SLEET_JOIN_ASOF; a fill has a max_gap of its own");
    return SLEET_OK;
}

static sleet_status settle_clocks(sleet_context *ctx, join_plan *plan) {
    sleet_time_join_config *config = &plan->config;
    const bool by_default = sleet_inputs_need_key_clocks(ctx);
    plan->states_key_clocks = config->key_clocks;
    config->key_clocks |= by_default;
    if (!config->key_clocks && (config->lateness || config->max_wait || config->forget_after))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "lateness, max_wait and forget_after need key_clocks; without those, set "
                          "lateness and idle_after on the spouts");
    plan->keeps_late =
        sleet_keeps_late(ctx, config->lateness && !config->late ? SLEET_LATE_REJECT : config->late);

    /* A stated lateness is waited for in full. Without fill a silent key holds nothing of use. */
    const bool waits = by_default && !config->lateness;
    const bool has_only_clocks = !config->fills.count && config->kind != SLEET_JOIN_ASOF;
    const bool forgets = by_default && has_only_clocks;
    plan->forgets_clocks = config->key_clocks && has_only_clocks && !config->forget_after;
    SLEET_TRY(
        settle_duration(ctx, "lateness", &config->lateness, by_default ? SLEET_LIVE_WAIT : 0));
    SLEET_TRY(settle_duration(ctx, "max_wait", &config->max_wait,
                              waits ? SLEET_LIVE_WAIT : SLEET_FOREVER));
    return settle_duration(ctx, "forget_after", &config->forget_after,
                           forgets ? SLEET_HOURS(1) : SLEET_FOREVER);
}

static sleet_status settle_config(sleet_context *ctx, join_plan *plan) {
    sleet_time_join_config *config = &plan->config;
    *config = *(const sleet_time_join_config *)sleet_config(ctx);
    SLEET_TRY(check_choices(ctx, config));
    SLEET_TRY(settle_clocks(ctx, plan));
    const bool holds_silent_keys = config->key_clocks && sleet_inputs_live(ctx);
    if (!config->state_bytes_max) config->state_bytes_max = holds_silent_keys ? 256 << 20 : 1 << 30;
    SLEET_TRY(settle_duration(ctx, "max_gap", &config->max_gap, SLEET_FOREVER));
    SLEET_TRY(settle_duration(ctx, "tolerance", &config->tolerance, 0));

    /* A reading at the end of the tolerance may belong to a row that is nearly as far again. */
    const sleet_duration tolerance = config->tolerance;
    plan->horizon = tolerance ? sleet_time_add(tolerance, tolerance - 1) : 0;

    sleet_error err;
    const sleet_status status = sleet_fields_check(config->key, &err);
    return status == SLEET_OK ? status : sleet_fail(ctx, status, "key: %s", err.message);
}

/* Fills */

static sleet_status settle_fill(sleet_context *ctx, sleet_fill *fill) {
    if ((unsigned)fill->method > SLEET_FILL_CONSTANT)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "a fill's method is %d; use SLEET_FILL_NONE, SLEET_FILL_PREVIOUS, "
                          "SLEET_FILL_LINEAR or SLEET_FILL_CONSTANT",
                          (int)fill->method);
    if ((fill->method == SLEET_FILL_CONSTANT) != (fill->constant.type != SLEET_NULL))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "SLEET_FILL_CONSTANT needs a constant, and no other method takes one");
    return settle_duration(ctx, "max_gap", &fill->max_gap, SLEET_FOREVER);
}

/* The fill that names `column`, or for NULL the one that names none. */
static const sleet_fill *fill_named(sleet_fills fills, const char *column) {
    for (size_t i = 0; i < fills.count; i++) {
        const char *name = fills.items[i].column;
        if (name && column ? strcmp(name, column) == 0 : name == column) return &fills.items[i];
    }
    return NULL;
}

static sleet_status check_fill_columns(sleet_context *ctx, sleet_fills fills,
                                       const sleet_fields *columns) {
    for (size_t i = 0; i < fills.count; i++) {
        const char *column = fills.items[i].column;
        char choices[512];
        if (column && !sleet_fields_contains(columns, column))
            return sleet_fail(ctx, SLEET_ERR_NOT_FOUND,
                              "no column \"%s\" to fill; the columns are %s", column,
                              sleet_fields_format(columns, choices, sizeof choices));
        if (fill_named(fills, column) == &fills.items[i]) continue;
        if (!column) return sleet_fail(ctx, SLEET_ERR_INVALID, "two fills name no column");
        return sleet_fail(ctx, SLEET_ERR_INVALID, "two fills name the column \"%s\"", column);
    }
    return SLEET_OK;
}

static sleet_status plan_fills(sleet_context *ctx, join_plan *plan, const sleet_fields *columns) {
    const sleet_fills fills = plan->config.fills;
    SLEET_TRY(check_fill_columns(ctx, fills, columns));
    plan->fills = sleet_arena_alloc(sleet_context_arena(ctx), columns->count, sizeof(sleet_fill));
    if (!plan->fills) return SLEET_ERR_MEMORY;

    for (size_t i = 0; i < columns->count; i++) {
        const sleet_fill *given = fill_named(fills, columns->names[i]);
        if (!given) given = fill_named(fills, NULL);
        sleet_fill *fill = &plan->fills[i];
        if (given) *fill = *given;
        fill->column = columns->names[i];
        SLEET_TRY(settle_fill(ctx, fill));
        plan->fills_any |= fill->method != SLEET_FILL_NONE;
        plan->fills_linearly |= fill->method == SLEET_FILL_LINEAR;
    }
    return SLEET_OK;
}

/* The rows' fields */

static sleet_status plan_fields(sleet_context *ctx, join_plan *plan) {
    sleet_arena *arena = sleet_context_arena(ctx);
    const size_t first_column = plan->key_count + 1;
    const char **names =
        sleet_arena_alloc(arena, first_column + 2 * plan->column_count, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    memcpy(names, plan->inputs[0].kept.fields->names, first_column * sizeof *names);
    SLEET_TRY(join_name_columns(ctx, plan, names));
    SLEET_TRY(plan_fills(ctx, plan, &(sleet_fields){names + first_column, plan->column_count}));

    size_t count = first_column + plan->column_count;
    for (size_t i = 0; plan->config.mark_filled && i < plan->column_count; i++)
        if (plan->fills[i].method != SLEET_FILL_NONE)
            names[count++] = sleet_arena_printf(arena, "%s.filled", plan->fills[i].column);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    plan->fields = (sleet_fields){names, count};

    sleet_error err;
    sleet_status status = sleet_fields_check(&plan->fields, &err);
    if (status == SLEET_OK) status = sleet_fields_check(&plan->sources, &err);
    if (status == SLEET_OK) return status;
    return sleet_fail(ctx, status, "in its rows, %s; each series needs a name of its own",
                      err.message);
}

sleet_status join_plan_make(sleet_context *ctx, join_plan *plan) {
    *plan = (join_plan){.input_count = sleet_input_count(ctx)};
    SLEET_TRY(settle_config(ctx, plan));
    plan->key_count = sleet_fields_count(plan->config.key);
    SLEET_TRY(join_plan_series(ctx, plan));
    return plan_fields(ctx, plan);
}

/* Declaring */

static void declare_rules(sleet_context *ctx, const join_plan *plan) {
    const sleet_time_join_config *config = &plan->config;
    sleet_declare_agreed(ctx,
                         SLEET_VALUES(sleet_i64(config->kind), sleet_u64(plan->leader),
                                      sleet_i64(config->tolerance), sleet_i64(config->max_gap),
                                      sleet_bool(config->key_clocks), sleet_i64(config->lateness),
                                      sleet_i64(config->max_wait), sleet_bool(plan->keeps_late)));
    for (const sleet_fill *fill = plan->fills; fill < plan->fills + plan->column_count; fill++)
        sleet_declare_agreed(
            ctx, SLEET_VALUES(sleet_i64(fill->method), sleet_i64(fill->max_gap), fill->constant));
}

/* Open rows are taken over through any other change. */
static sleet_status declare_settings(sleet_context *ctx, const join_plan *plan) {
    const sleet_time_join_config *config = &plan->config;
    char text[1024];
    SLEET_TRY(sleet_declare_layout(ctx, STATE_LAYOUT, 1));
    SLEET_TRY(sleet_declare_setting(ctx, "key", "%s",
                                    sleet_fields_format(config->key, text, sizeof text)));
    SLEET_TRY(sleet_declare_setting(ctx, "ties", "%s", config->ties ? "all" : "last"));
    SLEET_TRY(
        sleet_declare_setting(ctx, "order", "%s", plan->descending ? "descending" : "ascending"));
    return sleet_declare_list(ctx, "columns", &plan->sources);
}

sleet_status join_declare(sleet_context *ctx) {
    join_plan plan;
    SLEET_TRY(join_plan_make(ctx, &plan));
    const bool one_row_a_time = plan.config.ties == SLEET_TIES_LAST;
    const sleet_fields key = {plan.fields.names, plan.key_count};
    const sleet_stream rows = {.fields = &plan.fields,
                               .time = plan.fields.names[plan.key_count],
                               .descending = plan.descending,
                               .key = one_row_a_time ? &key : NULL,
                               .append_only = !one_row_a_time,
                               .any_order = plan.keeps_late};
    SLEET_TRY(sleet_declare_stream(ctx, &rows));
    SLEET_TRY(sleet_declare_key(ctx, plan.key_count ? plan.config.key : NULL));
    sleet_declare_traits(ctx, plan.config.key_clocks ? SLEET_ALIGNS_BY_KEY : SLEET_ALIGNS);
    if (!plan.config.fills.count) sleet_declare_traits(ctx, SLEET_PIECEWISE);
    declare_rules(ctx, &plan);
    return declare_settings(ctx, &plan);
}

void join_keep_config(void *config, sleet_arena *arena) {
    sleet_time_join_config *kept = config;
    kept->key = sleet_arena_fields(arena, kept->key);

    sleet_series *series =
        sleet_arena_copy(arena, kept->series.items, kept->series.count * sizeof *series);
    for (size_t i = 0; series && i < kept->series.count; i++) {
        series[i].name = sleet_arena_text(arena, series[i].name);
        series[i].values = sleet_arena_fields(arena, series[i].values);
    }
    kept->series.items = series;

    sleet_fill *fills =
        sleet_arena_copy(arena, kept->fills.items, kept->fills.count * sizeof *fills);
    for (size_t i = 0; fills && i < kept->fills.count; i++) {
        sleet_value *constant = &fills[i].constant;
        fills[i].column = sleet_arena_text(arena, fills[i].column);
        if (sleet_value_has_data(constant))
            constant->data = sleet_arena_copy(arena, constant->data, constant->size);
    }
    kept->fills.items = fills;
}
