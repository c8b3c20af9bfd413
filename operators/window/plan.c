#include "plan.h"

#include <inttypes.h>

enum { LAYOUT = 3, OLDEST_LAYOUT = 1, HISTORY_DEFAULT = 60, BYTES_MAX_DEFAULT = 256 << 20 };

/* About 36 years. It keeps every sum of sizes and positions within 64 bits. */
static const int64_t size_max = INT64_C(1) << 60;

static const char end_field[] = "window_end";

static const char *const kind_names[] = {
    [SLEET_COUNT] = "count", [SLEET_SUM] = "sum",     [SLEET_MIN] = "min",   [SLEET_MAX] = "max",
    [SLEET_MEAN] = "mean",   [SLEET_FIRST] = "first", [SLEET_LAST] = "last",
};

static const char *fault_of(const sleet_window_config *config, const sleet_schema *schema) {
    if (!!config->size + !!config->count + !!config->gap != 1)
        return "it needs either a size, for windows of time, or a count, or a gap, for sessions";
    if (config->gap < 0 || config->gap > size_max) return "`gap` must be from 1 ns to 36 years";
    if ((config->count_slide && !config->count) || (config->slide && !config->size))
        return "slide goes with size, and count_slide with count";
    if (config->size < 0 || config->size > size_max || config->count > (uint64_t)size_max)
        return "size or count must be from 1 to 2^60, which in time is 36 years";
    if (config->slide < 0 || config->slide > config->size || config->count_slide > config->count)
        return "the slide must be positive and no longer than the window, or tuples would fall "
               "between windows";
    if (!config->count && schema->time_field == SLEET_NO_FIELD)
        return "its input has no event time; give it one, or use count in place of size";
    if (!config->apply == !config->aggregates.count)
        return "it needs either aggregates or an apply function";
    if ((unsigned)config->late > SLEET_LATE_REJECT) return "late must be a sleet_late_rule";
    if (config->count &&
        (config->late || config->key_clocks || config->lateness || config->history))
        return "late, key_clocks, lateness and history go with size; by count nothing is late";
    if (config->lateness < SLEET_NO_TIME || config->lateness > size_max)
        return "lateness must be from 0 to 36 years";
    return NULL;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static sleet_status locate_aggregate(sleet_context *ctx, const window_plan *plan, size_t index) {
    const sleet_aggregate *aggregate = &plan->aggregates[index];
    if ((unsigned)aggregate->kind > SLEET_LAST)
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "aggregate %zu is of no known kind; the kinds are SLEET_COUNT, SLEET_SUM, "
            "SLEET_MIN, SLEET_MAX, SLEET_MEAN, SLEET_FIRST and SLEET_LAST",
            index);
    plan->aggregate_fields[index] = SLEET_NO_FIELD;
    if (aggregate->field)
        return sleet_fields_resolve(plan->schema->fields, SLEET_FIELDS(aggregate->field),
                                    &plan->aggregate_fields[index], sleet_context_error(ctx));
    if (aggregate->kind == SLEET_COUNT) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "aggregate %zu, a %s, needs a field", index,
                      kind_names[aggregate->kind]);
}

static void plan_history(const sleet_context *ctx, window_plan *plan) {
    const sleet_window_config *config = plan->config;
    /* Nothing in whole files is late, but a job with checkpoints may be given more of them. */
    const bool is_complete = sleet_inputs_whole(ctx) && sleet_job_mode(ctx) != SLEET_CHECKPOINTED;
    plan->keeps_late =
        sleet_keeps_late(ctx, config->late) && (config->late || config->key_clocks || !is_complete);
    plan->key_clocks = config->key_clocks || sleet_inputs_need_key_clocks(ctx);
    plan->waits = plan->key_clocks && sleet_inputs_live(ctx);
    plan->lateness = sleet_duration_or(config->lateness, SLEET_LIVE_WAIT);
    const size_t windows = config->history ? config->history : HISTORY_DEFAULT;
    if (__builtin_mul_overflow(windows, plan->slide, &plan->history)) plan->history = INT64_MAX;
    plan->history = sleet_time_add(plan->history, plan->by_gap ? 1 : plan->size);
}

/* Another Window's rows are known by having a key and a window's end. One may come again after a
 * late tuple, or in the next run after a drain. */
static sleet_status plan_revisions(sleet_context *ctx, window_plan *plan) {
    const sleet_schema *schema = plan->schema;
    const bool may_repeat =
        (schema->any_order && !schema->whole) || sleet_job_mode(ctx) == SLEET_CHECKPOINTED;
    plan->has_revisions = !plan->by_count && may_repeat && schema->key &&
                          sleet_fields_contains(schema->fields, end_field);
    plan->keeps_tuples = plan->has_revisions || !plan->aggregate_count;
    if (!plan->has_revisions) return SLEET_OK;
    size_t *fields =
        sleet_arena_alloc(sleet_context_arena(ctx), schema->key->count, sizeof *fields);
    if (!fields) return SLEET_ERR_MEMORY;
    plan->input_key = (sleet_key_columns){fields, schema->key->count};
    plan->input_end = sleet_fields_index(schema->fields, end_field);
    return sleet_fields_resolve(schema->fields, schema->key, fields, sleet_context_error(ctx));
}

/* A mean of temperatures and humidities means nothing, so a metric is a part of the key. */
static const sleet_fields *key_of(sleet_context *ctx) {
    const sleet_window_config *config = sleet_config(ctx);
    const char *metric = sleet_input_schema(ctx, 0)->metric;
    return sleet_arena_fields_with(sleet_context_arena(ctx), config->key,
                                   config->mixes_metrics ? NULL : metric);
}

sleet_status window_plan_make(sleet_context *ctx, window_plan *plan) {
    const sleet_window_config *config = sleet_config(ctx);
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    const char *fault = fault_of(config, schema);
    *plan = (window_plan){
        .config = config,
        .schema = schema,
        .by_count = config->count > 0,
        .by_gap = config->gap > 0,
        .descending = !config->count && schema->descending,
        .bytes_max = config->state_bytes_max ? config->state_bytes_max : BYTES_MAX_DEFAULT,
        .key = key_of(ctx),
        .aggregates = config->aggregates.items,
        .aggregate_count = config->aggregates.count,
    };
    if (fault) return sleet_fail(ctx, SLEET_ERR_INVALID, "%s", fault);
    plan->key_count = sleet_fields_count(plan->key);

    const int64_t size = plan->by_count ? (int64_t)config->count : config->size + config->gap;
    const int64_t slide =
        plan->by_count ? (int64_t)config->count_slide : config->slide + plan->by_gap;
    plan->pane_width = common_divisor(size, slide);
    plan->size = size / plan->pane_width;
    plan->slide = slide ? slide / plan->pane_width : plan->size;
    if (!plan->by_count) plan_history(ctx, plan);
    SLEET_TRY(plan_revisions(ctx, plan));

    sleet_arena *arena = sleet_context_arena(ctx);
    plan->aggregate_fields = sleet_arena_alloc(arena, plan->aggregate_count, sizeof(size_t));
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < plan->aggregate_count; i++) SLEET_TRY(locate_aggregate(ctx, plan, i));
    return sleet_fields_resolve(schema->fields, plan->key, NULL, sleet_context_error(ctx));
}

static const char *default_name(sleet_arena *arena, const sleet_aggregate *aggregate) {
    const char *kind = kind_names[aggregate->kind];
    return aggregate->field ? sleet_arena_printf(arena, "%s_%s", aggregate->field, kind) : kind;
}

static sleet_status declare_rows(sleet_context *ctx, const window_plan *plan) {
    sleet_arena *arena = sleet_context_arena(ctx);
    const char **names = sleet_arena_alloc(arena, window_row_width(plan), sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    sleet_fields fields = {names, 0};
    const sleet_fields key = {names, plan->key_count};
    sleet_stream stream = {.fields = &fields,
                           .descending = plan->descending,
                           .key = plan->by_count ? NULL : &key,
                           .append_only = plan->by_count,
                           .any_order = window_has_history(plan)};
    for (size_t i = 0; i < plan->key_count; i++) names[fields.count++] = plan->key->names[i];
    if (!plan->by_count) {
        stream.time = names[fields.count++] = plan->schema->fields->names[plan->schema->time_field];
        names[fields.count++] = end_field;
    }
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const sleet_aggregate *aggregate = &plan->aggregates[i];
        names[fields.count++] = aggregate->as ? aggregate->as : default_name(arena, aggregate);
    }
    return arena->exhausted ? SLEET_ERR_MEMORY : sleet_declare_stream(ctx, &stream);
}

static sleet_status declare_settings(sleet_context *ctx, const window_plan *plan) {
    sleet_arena *arena = sleet_context_arena(ctx);
    char key[512], size[SLEET_TIME_TEXT_MAX], slide[SLEET_TIME_TEXT_MAX];
    SLEET_TRY(sleet_declare_layout(ctx, LAYOUT, OLDEST_LAYOUT));
    SLEET_TRY(
        sleet_declare_setting(ctx, "key", "%s", sleet_fields_format(plan->key, key, sizeof key)));
    for (size_t i = 0; i < plan->aggregate_count; i++) {
        const char *setting = sleet_arena_printf(arena, "aggregate %zu", i);
        const char *name = default_name(arena, &plan->aggregates[i]);
        if (!setting || !name) return SLEET_ERR_MEMORY;
        SLEET_TRY(sleet_declare_setting(ctx, setting, "%s", name));
    }
    SLEET_TRY(sleet_declare_setting(ctx, "aggregates", "%zu", plan->aggregate_count));
    /* Panes that have no history can be given one, and tuples are saved without their names. */
    SLEET_TRY(sleet_declare_list(
        ctx, "kept",
        &(sleet_fields){(const char *[]){"closed windows"}, window_has_history(plan)}));
    if (plan->keeps_tuples)
        SLEET_TRY(sleet_declare_setting(
            ctx, "fields", "%s", sleet_fields_format(plan->schema->fields, key, sizeof key)));
    if (plan->by_count)
        return sleet_declare_setting(ctx, "windows", "%" PRId64 " tuples every %" PRId64,
                                     plan->size * plan->pane_width, plan->slide * plan->pane_width);
    sleet_duration_format(plan->size * plan->pane_width, size);
    sleet_duration_format(plan->slide * plan->pane_width, slide);
    const char *order = plan->descending ? ", descending" : "";
    return plan->by_gap
               ? sleet_declare_setting(ctx, "windows", "sessions with a gap of %s%s", size, order)
               : sleet_declare_setting(ctx, "windows", "%s every %s%s", size, slide, order);
}

sleet_status window_declare(sleet_context *ctx) {
    window_plan plan;
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    SLEET_TRY(window_plan_make(ctx, &plan));
    SLEET_TRY(sleet_declare_key(ctx, plan.key_count ? plan.key : NULL));
    if (!plan.by_count && !plan.key_clocks) sleet_declare_traits(ctx, SLEET_ALIGNS);
    if (plan.aggregate_count) SLEET_TRY(declare_rows(ctx, &plan));
    sleet_declare_agreed(ctx, SLEET_VALUES(sleet_bool(plan.keeps_late), sleet_bool(plan.key_clocks),
                                           sleet_i64(plan.lateness), sleet_i64(plan.history)));
    return declare_settings(ctx, &plan);
}

void window_keep_config(void *copy, sleet_arena *arena) {
    sleet_window_config *config = copy;
    const size_t count = config->aggregates.count;
    sleet_aggregate *items =
        sleet_arena_copy(arena, config->aggregates.items, count * sizeof *items);
    for (size_t i = 0; items && i < count; i++) {
        items[i].field = sleet_arena_text(arena, items[i].field);
        items[i].as = sleet_arena_text(arena, items[i].as);
    }
    config->aggregates.items = items;
    config->key = sleet_arena_fields(arena, config->key);
}
