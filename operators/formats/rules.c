/* Checks and copies the rules for reading records. */
#include "reader.h"

enum { TIME_PARTS_MAX = 8 };

void sleet_record_keep(sleet_record_rules *rules, sleet_arena *arena) {
    rules->fields = sleet_arena_fields(arena, rules->fields);
    rules->columns = sleet_arena_fields(arena, rules->columns);
    rules->text = sleet_arena_fields(arena, rules->text);
    rules->required = sleet_arena_fields(arena, rules->required);
    rules->missing = sleet_arena_fields(arena, rules->missing);
    rules->time = sleet_arena_text(arena, rules->time);
    rules->date_column = sleet_arena_text(arena, rules->date_column);
    rules->time_zone = sleet_arena_text(arena, rules->time_zone);
    rules->key = sleet_arena_fields(arena, rules->key);
    rules->time_columns = sleet_arena_fields(arena, rules->time_columns);
    rules->time_format = sleet_arena_text(arena, rules->time_format);
    rules->records = sleet_arena_text(arena, rules->records);
    rules->metric = sleet_arena_text(arena, rules->metric);
    rules->metrics = sleet_arena_fields(arena, rules->metrics);
    rules->values = sleet_arena_fields(arena, rules->values);
    rules->metric_prefix = sleet_arena_text(arena, rules->metric_prefix);
}

static bool is_named(const char *field, const char *name) {
    return name && strcmp(field, name) == 0;
}

/* The time's own column is the last of its parts, and the others follow the fields. */
const sleet_fields *reader_columns(sleet_context *ctx, const sleet_record_rules *rules) {
    const sleet_fields *own = rules->columns ? rules->columns : rules->fields;
    const size_t parts = sleet_fields_count(rules->time_columns);
    sleet_arena *arena = sleet_context_arena(ctx);
    const char **names = sleet_arena_alloc(arena, own->count + parts + 1, sizeof *names);
    if (!names) return NULL;
    sleet_fields all = {memcpy(names, own->names, own->count * sizeof *names), own->count};
    for (size_t i = 0; i < own->count; i++) {
        const char *field = rules->fields->names[i];
        if (parts && is_named(field, rules->time)) names[i] = rules->time_columns->names[parts - 1];
        if (sleet_fields_count(rules->values) &&
            (is_named(field, rules->metric) || i + 1 == own->count))
            names[i] = "";
    }
    for (size_t i = 0; i + 1 < parts; i++) names[all.count++] = rules->time_columns->names[i];
    if (rules->date_column) names[all.count++] = rules->date_column;
    return sleet_arena_copy(arena, &all, sizeof all);
}

static sleet_status check_among_fields(sleet_context *ctx, const char *setting,
                                       const sleet_fields *fields, const sleet_fields *wanted) {
    sleet_error err;
    if (sleet_fields_resolve(fields, wanted, NULL, &err) == SLEET_OK) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "%s: %s", setting, err.message);
}

static sleet_status check_words(sleet_context *ctx, const char *setting,
                                const sleet_fields *words) {
    for (size_t i = 0; words && i < words->count; i++)
        if (!words->names[i] || !words->names[i][0])
            return sleet_fail(ctx, SLEET_ERR_INVALID, "%s: entry %zu is empty", setting, i + 1);
    return SLEET_OK;
}

static sleet_status check_names(sleet_context *ctx, const sleet_record_rules *rules) {
    if (sleet_fields_count(rules->fields) == 0)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "name the fields to read, in `fields`");
    SLEET_TRY(sleet_fields_check(rules->fields, sleet_context_error(ctx)));
    if (rules->columns && rules->columns->count != rules->fields->count)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "there are %zu columns for %zu fields",
                          rules->columns->count, rules->fields->count);
    SLEET_TRY(check_words(ctx, "columns", rules->columns));
    SLEET_TRY(check_words(ctx, "missing", rules->missing));
    SLEET_TRY(check_among_fields(ctx, "text", rules->fields, rules->text));
    SLEET_TRY(check_among_fields(ctx, "required", rules->fields, rules->required));
    SLEET_TRY(check_among_fields(ctx, "key", rules->fields, rules->key));
    if (rules->records && !rules->records[0])
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`records` is empty");
    if (rules->date_column && (!rules->date_column[0] || !rules->time))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "date_column needs a name, and a time field");
    if (!rules->time) return SLEET_OK;
    if (sleet_fields_contains(rules->text, rules->time) ||
        sleet_fields_contains(rules->key, rules->time))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "\"%s\" cannot be both the time and text",
                          rules->time);
    return check_among_fields(ctx, "time", rules->fields, SLEET_FIELDS(rules->time));
}

static bool identifies(const sleet_record_rules *rules, const char *field) {
    return sleet_fields_contains(rules->key, field) || is_named(field, rules->time);
}

static sleet_status check_values(sleet_context *ctx, const sleet_record_rules *rules) {
    const size_t count = sleet_fields_count(rules->values);
    const char *last = rules->fields->names[rules->fields->count - 1];
    if (!count) return SLEET_OK;
    sleet_error err;
    if (sleet_fields_check(rules->values, &err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`values`: %s", err.message);
    if (identifies(rules, last) || strcmp(last, rules->metric) == 0)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`values` go in the last field, so that cannot be \"%s\"", last);
    if (rules_spread_all(rules)) return SLEET_OK;
    if (sleet_fields_contains(rules->values, "*"))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "in `values`, \"*\" must stand alone");
    if (rules->metrics && rules->metrics->count != count)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "there are %zu `metrics` for %zu `values`",
                          rules->metrics->count, count);
    return SLEET_OK;
}

/* The names that the metric can have, or NULL if any may turn up. */
static const sleet_fields *known_metrics(const sleet_record_rules *rules) {
    if (sleet_fields_count(rules->metrics)) return rules->metrics;
    return sleet_fields_count(rules->values) && !rules_spread_all(rules) ? rules->values : NULL;
}

static sleet_status check_metric(sleet_context *ctx, const sleet_record_rules *rules, bool live) {
    if ((unsigned)rules->layout > SLEET_LAYOUT_LONG)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "layout must be a sleet_layout");
    if (rules->metric_prefix && (!rules->metric || rules->layout != SLEET_LAYOUT_LONG))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`metric_prefix` needs a `metric`, and `layout` set to long");
    if (!rules->metric) {
        if (!sleet_fields_count(rules->metrics) && !sleet_fields_count(rules->values))
            return SLEET_OK;
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`%s` needs a `metric`: the field that names the quantity",
                          sleet_fields_count(rules->values) ? "values" : "metrics");
    }
    SLEET_TRY(check_among_fields(ctx, "metric", rules->fields, SLEET_FIELDS(rules->metric)));
    if (identifies(rules, rules->metric))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "\"%s\" cannot be both the `metric` and the key or the time",
                          rules->metric);
    SLEET_TRY(check_values(ctx, rules));

    const sleet_fields *names = known_metrics(rules);
    if (sleet_fields_count(names) > SLEET_METRICS_MAX &&
        (names == rules->metrics || rules->layout != SLEET_LAYOUT_LONG))
        return sleet_fail(ctx, SLEET_ERR_LIMIT,
                          "there are %zu `metrics`, and at most %d can be listed: list none, and "
                          "set `layout` to long",
                          names->count, SLEET_METRICS_MAX);
    sleet_error err;
    if (sleet_fields_check(names, &err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`metrics`: %s", err.message);
    if (live && !names && rules->layout == SLEET_LAYOUT_WIDE)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "wide rows need their columns before the first reading comes: list the "
                          "names in `metrics`, or set `layout` to long");
    return SLEET_OK;
}

static sleet_status check_time_parts(sleet_context *ctx, const sleet_record_rules *rules) {
    SLEET_TRY(time_format_check(rules->time_format, sleet_context_error(ctx)));
    if (rules->time_format && rules->time_unit)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "set `time_format` or `time_unit`, not both");
    const size_t parts = sleet_fields_count(rules->time_columns);
    if (parts && (!rules->time || rules->date_column))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`time_columns` needs a `time` field, and no `date_column`");
    if (parts > TIME_PARTS_MAX)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "`time_columns` may name at most %d columns",
                          TIME_PARTS_MAX);
    return check_words(ctx, "time_columns", rules->time_columns);
}

static sleet_status check_dialect(sleet_context *ctx, const sleet_record_rules *rules) {
    if ((unsigned)rules->time_unit > SLEET_UNIT_DAYS)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "time_unit must be a sleet_time_unit");
    if ((unsigned)rules->date_order > SLEET_DATE_YMD)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "date_order must be a sleet_date_order");
    if (rules->decimal && rules->decimal != '.' && rules->decimal != ',')
        return sleet_fail(ctx, SLEET_ERR_INVALID, "decimal must be '.' or ','");
    if (rules->max_future < SLEET_NO_TIME)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "max_future must not be negative");
    zone tz = {0};
    const sleet_status status = zone_load(&tz, rules->time_zone, sleet_context_error(ctx));
    zone_release(&tz);
    return status;
}

sleet_status reader_check(sleet_context *ctx, const sleet_record_rules *rules, bool live) {
    SLEET_TRY(check_names(ctx, rules));
    SLEET_TRY(check_metric(ctx, rules, live));
    SLEET_TRY(check_time_parts(ctx, rules));
    return check_dialect(ctx, rules);
}

/* The rules may change between runs, but the workers of one run must read a cell alike. */
static void declare_agreed(sleet_context *ctx, const sleet_record_rules *rules) {
    sleet_declare_agreed(ctx,
                         SLEET_VALUES(sleet_text(rules->time_zone), sleet_i64(rules->time_unit),
                                      sleet_i64(rules->date_order), sleet_i64(rules->decimal),
                                      sleet_text(rules->date_column),
                                      sleet_text(rules->time_format), sleet_text(rules->records),
                                      sleet_text(rules->metric), sleet_text(rules->metric_prefix)));
    const sleet_fields *const lists[] = {rules->columns, rules->text,         rules->missing,
                                         rules->key,     rules->time_columns, rules->values};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (size_t j = 0; j < sleet_fields_count(lists[i]); j++)
            sleet_declare_agreed(ctx, SLEET_VALUES(sleet_u64(i), sleet_text(lists[i]->names[j])));
}

sleet_status reader_declare(sleet_context *ctx, const sleet_record_rules *rules,
                            sleet_stream stream) {
    SLEET_TRY(reader_check(ctx, rules, stream.live));
    declare_agreed(ctx, rules);
    stream.fields = rules->fields;
    stream.time = rules->time;
    stream.metric = rules->metric;
    stream.metrics = rules->layout == SLEET_LAYOUT_LONG ? NULL : known_metrics(rules);

    /* Without a time, a table would merge all of a device's readings into one row. */
    if (!rules->key || !rules->time) return sleet_declare_stream(ctx, &stream);
    const char **names =
        sleet_arena_alloc(sleet_context_arena(ctx), rules->key->count + 1, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    sleet_fields key = {names, 0};
    for (size_t i = 0; i < rules->key->count; i++) names[key.count++] = rules->key->names[i];
    if (rules->metric) names[key.count++] = rules->metric;
    stream.key = &key;
    return sleet_declare_stream(ctx, &stream);
}

sleet_status sleet_record_declare(sleet_context *ctx, const sleet_record_rules *rules,
                                  bool descending) {
    return reader_declare(ctx, rules, (sleet_stream){.descending = descending});
}

sleet_status sleet_record_declare_live(sleet_context *ctx, const sleet_record_rules *rules,
                                       sleet_duration lateness) {
    if (lateness < SLEET_NO_TIME) return sleet_fail(ctx, SLEET_ERR_INVALID, "lateness is negative");
    return reader_declare(ctx, rules, (sleet_stream){.live = true, .any_order = !lateness});
}
