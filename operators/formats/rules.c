/* Checks and copies the rules for reading records. */
#include "reader.h"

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
}

const sleet_fields *reader_columns(sleet_context *ctx, const sleet_record_rules *rules) {
    const sleet_fields *own = rules->columns ? rules->columns : rules->fields;
    if (!rules->date_column) return own;
    sleet_arena *arena = sleet_context_arena(ctx);
    const char **names = sleet_arena_alloc(arena, own->count + 1, sizeof *names);
    if (!names) return NULL;
    memcpy(names, own->names, own->count * sizeof *names);
    names[own->count] = rules->date_column;
    return sleet_arena_copy(arena, &(sleet_fields){names, own->count + 1}, sizeof(sleet_fields));
}

static sleet_status check_among_fields(sleet_context *ctx, const char *setting,
                                       const sleet_fields *fields, const sleet_fields *wanted) {
    sleet_error err;
    if (sleet_fields_resolve(fields, wanted, NULL, &err) == SLEET_OK) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "%s: %s", setting, err.message);
}

static sleet_status check_words(sleet_context *ctx, const char *setting,
                                const sleet_fields *words) {
    for (size_t i = 0; i < sleet_fields_count(words); i++)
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
    if (rules->date_column && (!rules->date_column[0] || !rules->time))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "date_column needs a name, and a time field");
    if (!rules->time) return SLEET_OK;
    if (sleet_fields_contains(rules->text, rules->time))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "\"%s\" cannot be both the time and text",
                          rules->time);
    return check_among_fields(ctx, "time", rules->fields, SLEET_FIELDS(rules->time));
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
    zone place = {0};
    const sleet_status status = zone_load(&place, rules->time_zone, sleet_context_error(ctx));
    zone_release(&place);
    return status;
}

static sleet_status declare_names(sleet_context *ctx, const char *setting,
                                  const sleet_fields *names) {
    char list[1024];
    return sleet_declare_setting(ctx, setting, "%s", sleet_fields_format(names, list, sizeof list));
}

/* What a cell means must not change between the two halves of one input. */
static sleet_status declare_settings(sleet_context *ctx, const sleet_record_rules *rules) {
    static const char *const units[] = {"by magnitude", "s", "ms", "us", "ns", "days"};
    static const char *const orders[] = {"as shown", "dmy", "mdy", "ymd"};
    const sleet_fields *columns = reader_columns(ctx, rules);
    if (!columns) return SLEET_ERR_MEMORY;
    SLEET_TRY(declare_names(ctx, "columns", columns));
    SLEET_TRY(declare_names(ctx, "text", rules->text));
    SLEET_TRY(declare_names(ctx, "missing", rules->missing));
    SLEET_TRY(
        sleet_declare_setting(ctx, "time_zone", "%s", rules->time_zone ? rules->time_zone : "UTC"));
    SLEET_TRY(sleet_declare_setting(ctx, "time_unit", "%s", units[rules->time_unit]));
    SLEET_TRY(sleet_declare_setting(ctx, "date_order", "%s", orders[rules->date_order]));
    return sleet_declare_setting(ctx, "decimal", "%s",
                                 rules->decimal == '.'   ? "point"
                                 : rules->decimal == ',' ? "comma"
                                                         : "as shown");
}

sleet_status reader_declare(sleet_context *ctx, const sleet_record_rules *rules,
                            sleet_stream stream) {
    SLEET_TRY(check_names(ctx, rules));
    SLEET_TRY(check_dialect(ctx, rules));
    SLEET_TRY(declare_settings(ctx, rules));
    stream.fields = rules->fields;
    stream.time = rules->time;
    stream.metric = rules->metric;
    stream.metrics = rules->layout == SLEET_LAYOUT_LONG ? NULL : rules->metrics;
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
