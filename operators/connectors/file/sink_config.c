#include "sink_config.h"

#include "period.h"

#include <strings.h>

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static sleet_file_sink_config with_defaults(const sleet_file_sink_config *config) {
    sleet_file_sink_config style = *config;
    const bool named_json = has_extension(style.path, ".jsonl") ||
                            has_extension(style.path, ".ndjson") ||
                            has_extension(style.path, ".json");
    if (!style.format) style.format = named_json ? SLEET_WRITE_JSON_LINES : SLEET_WRITE_CSV;
    if (!style.delimiter) style.delimiter = has_extension(style.path, ".tsv") ? '\t' : ',';
    return style;
}

static sleet_status check_config(sleet_context *ctx, const sleet_file_sink_config *config) {
    if (!config || !config->path || !*config->path)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "it needs a path: a file, or \"-\" for standard output");
    if ((unsigned)config->format > SLEET_WRITE_INFLUX)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "format %d is none of SLEET_WRITE_CSV, _JSON_LINES and _INFLUX",
                          (int)config->format);
    if ((unsigned)config->time_unit > SLEET_UNIT_NS)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "time_unit %d is none of SLEET_UNIT_S, _MS, _US and _NS",
                          (int)config->time_unit);
    if (config->format == SLEET_WRITE_INFLUX && config->time_unit &&
        config->time_unit != SLEET_UNIT_NS)
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the line protocol's times are in nanoseconds, and take no other unit");
    if (config->delimiter && !strchr(",;|\t", config->delimiter))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "the delimiter '%c' is none of ',', ';', '|' and a tab",
                          config->delimiter);
    if (config->keep && !period_has_fields(config->path))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "`keep` needs a file for each period, such as rows/%%Y-%%m-%%d.csv");
    return SLEET_OK;
}

static sleet_status check_inputs(sleet_context *ctx) {
    const sleet_schema *first = sleet_input_schema(ctx, 0);
    if (!sleet_fields_count(first->fields))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "its input \"%s\" has no fields to write",
                          first->component);
    for (size_t i = 1; i < sleet_input_count(ctx); i++) {
        const sleet_schema *other = sleet_input_schema(ctx, i);
        if (sleet_fields_equal(first->fields, other->fields)) continue;
        char first_names[400], other_names[400];
        return sleet_fail(
            ctx, SLEET_ERR_INVALID,
            "its inputs need equal fields, but \"%s\" has %s and \"%s\" has %s", first->component,
            sleet_fields_format(first->fields, first_names, sizeof first_names), other->component,
            sleet_fields_format(other->fields, other_names, sizeof other_names));
    }
    return SLEET_OK;
}

bool sink_takes_rejects(const sleet_context *ctx) {
    return sleet_fields_contains(SLEET_FIELDS("rejects", "replayable_rejects", "replayable_losses"),
                                 sleet_input_schema(ctx, 0)->stream);
}

sleet_status sink_check(sleet_context *ctx) {
    SLEET_TRY(check_config(ctx, sleet_config(ctx)));
    sleet_declare_traits(ctx, SLEET_ONE_TASK | SLEET_REPLAY_SAFE | SLEET_REOPENS);
    return check_inputs(ctx);
}

sleet_status sink_init_rows(sleet_context *ctx, row_text *rows) {
    const sleet_file_sink_config style = with_defaults(sleet_config(ctx));
    SLEET_TRY(row_text_init_for(rows, &style, ctx));
    if (sink_takes_rejects(ctx)) rows->optional_from = SLEET_REJECT_FIELDS;
    return SLEET_OK;
}

void file_sink_keep_config(void *config, sleet_arena *arena) {
    sleet_file_sink_config *kept = config;
    kept->path = sleet_arena_text(arena, kept->path);
    kept->measurement = sleet_arena_text(arena, kept->measurement);
    kept->tags = sleet_arena_fields(arena, kept->tags);
}
