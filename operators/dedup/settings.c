#include "settings.h"

#include "bloom_filter.h"

enum { LIMIT_MIN = 64 << 10, LIMIT_DEFAULT = 256 << 20, EXPECTED_KEYS_DEFAULT = 4096 };

/* Raised when the records of saved.c change. */
enum { LAYOUT = 3 };

/* Without a stated rate, the filters that are restored from layout 1 were made for this one. */
static const double layout_1_rate = 1e-6;

static const sleet_fields *without(sleet_arena *arena, const sleet_fields *fields,
                                   const char *name) {
    const char **names = sleet_arena_alloc(arena, fields->count, sizeof *names);
    sleet_fields rest = {names, 0};
    for (size_t i = 0; names && i < fields->count; i++)
        if (strcmp(fields->names[i], name) != 0) names[rest.count++] = fields->names[i];
    return sleet_arena_copy(arena, &rest, sizeof rest);
}

sleet_status dedup_settings_make(sleet_context *ctx, dedup_settings *out) {
    const sleet_dedup_config *config = sleet_config(ctx);
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    const sleet_fields *key = sleet_fields_count(config->key) ? config->key : schema->fields;
    const char *time = sleet_fields_name(schema->fields, schema->time_field);
    const sleet_duration within = sleet_duration_or(config->repeat_within, 0);
    if (within && time) key = without(sleet_context_arena(ctx), key, time);
    const bool has_rate = config->false_positive_rate != 0;
    const sleet_duration default_window = within > SLEET_SECONDS(60) ? within : SLEET_SECONDS(60);
    *out = (dedup_settings){
        .key = key,
        .time_field = schema->time_field,
        .time_in_key = time && sleet_fields_contains(key, time),
        .key_clocks = config->key_clocks,
        /* A filter is shared by many keys, so it can neither expire by the clock of one nor say
         * when one was seen. */
        .confirms = !has_rate || config->mode == SLEET_DEDUP_EXACT || config->key_clocks || within,
        .window = config->window ? config->window : default_window,
        .repeat_within = within,
        .rate = has_rate ? config->false_positive_rate : layout_1_rate,
        .expected_keys = config->expected_keys ? config->expected_keys : EXPECTED_KEYS_DEFAULT,
        .limit = config->state_bytes_max ? config->state_bytes_max : LIMIT_DEFAULT,
    };
    return sleet_context_arena(ctx)->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

sleet_status dedup_find_columns(sleet_context *ctx, const sleet_fields *wanted,
                                const sleet_fields *but, const char *nor, sleet_key_columns *out) {
    const size_t most = sleet_fields_count(wanted);
    size_t *columns = sleet_arena_alloc(sleet_context_arena(ctx), most, sizeof *columns), count = 0;
    if (!columns) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < most; i++) {
        const char *name = wanted->names[i];
        if (!sleet_fields_contains(but, name) && !(nor && strcmp(nor, name) == 0))
            columns[count++] = sleet_fields_index(sleet_input_schema(ctx, 0)->fields, name);
    }
    *out = (sleet_key_columns){columns, count};
    return SLEET_OK;
}

static sleet_status check_clocks(sleet_context *ctx, const dedup_settings *settings) {
    const sleet_dedup_config *config = sleet_config(ctx);
    if (!config->key_clocks) {
        if (!config->clock_key && !config->lateness &&
            (!config->forget_after || sleet_inputs_need_key_clocks(ctx)))
            return SLEET_OK;
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "clock_key, lateness and forget_after need key_clocks");
    }
    const char *time = sleet_fields_name(sleet_input_schema(ctx, 0)->fields, settings->time_field);
    if (!time) return sleet_fail(ctx, SLEET_ERR_INVALID, "key_clocks needs an input with a time");
    if (config->lateness < SLEET_NO_TIME || config->forget_after < SLEET_NO_TIME)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "lateness and forget_after must not be negative");
    sleet_error err;
    if (sleet_fields_resolve(settings->key, config->clock_key, NULL, &err) != SLEET_OK)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "clock_key must be a part of the key, which has %s", err.message);
    if (!sleet_fields_contains(config->clock_key, time)) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "clock_key cannot have the time, \"%s\"", time);
}

static sleet_status check_settings(sleet_context *ctx, const dedup_settings *settings) {
    const sleet_dedup_config *config = sleet_config(ctx);
    if (config->mode != SLEET_DEDUP_BLOOM && config->mode != SLEET_DEDUP_EXACT)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "mode is %d; it must be SLEET_DEDUP_BLOOM or SLEET_DEDUP_EXACT",
                          (int)config->mode);
    if (settings->window < 0)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "window must be longer than 0");
    if (settings->repeat_within < 0 || settings->repeat_within > settings->window)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`repeat_within` must be neither negative nor longer than `window`");
    if (settings->limit < LIMIT_MIN)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "state_bytes_max is %zu; it must be at least %d",
                          config->state_bytes_max, LIMIT_MIN);
    SLEET_TRY(bloom_check_rate(settings->rate, sleet_context_error(ctx)));
    SLEET_TRY(sleet_declare_key(ctx, settings->key));
    SLEET_TRY(check_clocks(ctx, settings));
    return config->key_clocks ? sleet_declare_key(ctx, config->clock_key) : SLEET_OK;
}

const char *dedup_clock_name(const sleet_schema *schema) {
    if (schema->time_field == SLEET_NO_FIELD) return "arrival time";
    return schema->descending ? "descending event time" : "ascending event time";
}

/* The history's records say how they were made, but a filter's bits mean nothing under other
 * settings. */
static sleet_status declare_filters(sleet_context *ctx, const dedup_settings *settings) {
    char window[SLEET_TIME_TEXT_MAX], key[512];
    sleet_duration_format(settings->window, window);
    sleet_fields_format(settings->key, key, sizeof key);
    SLEET_TRY(sleet_declare_setting(ctx, "key", "%s", key));
    SLEET_TRY(sleet_declare_setting(ctx, "window", "%s of %s", window,
                                    dedup_clock_name(sleet_input_schema(ctx, 0))));
    return sleet_declare_setting(ctx, "mode", "bloom at %g", settings->rate);
}

sleet_status dedup_declare(sleet_context *ctx) {
    dedup_settings settings;
    SLEET_TRY(dedup_settings_make(ctx, &settings));
    SLEET_TRY(sleet_inputs_check_alike(ctx));
    SLEET_TRY(check_settings(ctx, &settings));
    sleet_declare_traits(ctx, SLEET_PIECEWISE);
    const sleet_dedup_config *config = sleet_config(ctx);
    for (size_t i = 0; i < settings.key->count; i++)
        sleet_declare_agreed(ctx, SLEET_VALUES(sleet_text(settings.key->names[i])));
    sleet_declare_agreed(
        ctx, SLEET_VALUES(sleet_i64(settings.window), sleet_i64(settings.repeat_within),
                          sleet_bool(settings.key_clocks), sleet_i64(config->lateness)));
    SLEET_TRY(sleet_declare_layout(ctx, LAYOUT, 1));
    if (!settings.confirms) SLEET_TRY(declare_filters(ctx, &settings));
    return sleet_declare_setting(ctx, "hits", "%s", settings.confirms ? "confirmed" : "trusted");
}

void dedup_keep_config(void *config, sleet_arena *arena) {
    sleet_dedup_config *kept = config;
    kept->key = sleet_arena_fields(arena, kept->key);
    kept->clock_key = sleet_arena_fields(arena, kept->clock_key);
}
