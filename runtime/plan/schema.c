/* A stream's event time, key and metric: as the operator declares them, or else as they follow from
 * the bolt's inputs. */
#include "runtime/plan/context.h"
#include "runtime/plan/stages.h"

static sleet_status find_time(sleet_context *ctx, const sleet_stream *stream,
                              sleet_schema *schema) {
    schema->descending = stream->descending;
    schema->live = stream->live || sleet_inputs_live(ctx);
    schema->whole = stream->whole || (!stream->any_order && sleet_inputs_whole(ctx));
    schema->any_order = stream->any_order || sleet_keeps_late(ctx, SLEET_LATE_DEFAULT);
    if (stream->time)
        return sleet_fields_resolve(schema->fields, SLEET_FIELDS(stream->time), &schema->time_field,
                                    &ctx->error);
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    if (input && input->time_field != SLEET_NO_FIELD) {
        schema->time_field =
            sleet_fields_index(schema->fields, input->fields->names[input->time_field]);
        schema->descending |= input->descending;
    }
    return SLEET_OK;
}

static bool has_same_time(const sleet_schema *a, const sleet_schema *b) {
    const char *of_a = sleet_fields_name(a->fields, a->time_field),
               *of_b = sleet_fields_name(b->fields, b->time_field);
    return of_a && of_b ? strcmp(of_a, of_b) == 0 : of_a == of_b;
}

/* A bolt that both drops and adds fields has reshaped its rows. It may have made one of each
 * column, which a table must not merge, so it has to declare a key itself. */
static bool keeps_key(const sleet_schema *schema, const sleet_schema *input) {
    return input->key && fields_contain_all(schema->fields, input->key) &&
           has_same_time(schema, input) &&
           (fields_contain_all(schema->fields, input->fields) ||
            fields_contain_all(input->fields, schema->fields));
}

static void inherit_key(sleet_schema *schema, const sleet_schema *input, sleet_arena *arena) {
    const char **names = sleet_arena_alloc(arena, schema->fields->count, sizeof *names);
    sleet_fields added = {names, 0};
    for (size_t i = 0; !arena->exhausted && i < schema->fields->count; i++) {
        const char *name = schema->fields->names[i];
        if (!sleet_fields_contains(input->fields, name) ||
            sleet_fields_contains(input->added, name))
            names[added.count++] = name;
    }
    schema->key = input->key;
    schema->added = sleet_arena_fields(arena, &added);
}

static bool inputs_share_key(const sleet_context *ctx) {
    const sleet_schema *first = sleet_input_schema(ctx, 0);
    for (size_t i = 1; i < sleet_input_count(ctx); i++) {
        const sleet_schema *other = sleet_input_schema(ctx, i);
        if (!other->key || !sleet_fields_equal(other->key, first->key) ||
            !sleet_fields_equal(other->fields, first->fields) || !has_same_time(other, first))
            return false;
    }
    return first != NULL;
}

static sleet_status find_key(sleet_context *ctx, const sleet_stream *stream, sleet_schema *schema) {
    if (stream->key && stream->append_only)
        return sleet_fail(ctx, SLEET_ERR_INVALID, "it has both a `key` and `append_only`");
    if (stream->key) {
        SLEET_TRY(sleet_fields_check(stream->key, &ctx->error));
        schema->key = sleet_arena_fields(ctx->arena, stream->key);
        return sleet_fields_resolve(schema->fields, stream->key, NULL, &ctx->error);
    }
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    if (!stream->append_only && inputs_share_key(ctx) && keeps_key(schema, input))
        inherit_key(schema, input, ctx->arena);
    return SLEET_OK;
}

/* The names that any input's metric can have, or NULL if one of them lists none. */
static const sleet_fields *input_metrics(sleet_context *ctx) {
    size_t most = 0;
    for (size_t i = 0; i < sleet_input_count(ctx); i++) {
        const sleet_fields *listed = sleet_input_schema(ctx, i)->metrics;
        if (!listed) return NULL;
        most += listed->count;
    }
    const char **names = sleet_arena_alloc(ctx->arena, most + 1, sizeof *names);
    sleet_fields all = {names, 0};
    for (size_t i = 0; names && i < sleet_input_count(ctx); i++) {
        const sleet_fields *listed = sleet_input_schema(ctx, i)->metrics;
        for (size_t j = 0; j < listed->count; j++)
            if (!sleet_fields_contains(&all, listed->names[j]))
                names[all.count++] = listed->names[j];
    }
    return sleet_arena_fields(ctx->arena, &all);
}

static sleet_status find_metric(sleet_context *ctx, const sleet_stream *stream,
                                sleet_schema *schema) {
    if (stream->metric) {
        schema->metric = sleet_arena_text(ctx->arena, stream->metric);
        schema->metrics = sleet_arena_fields(ctx->arena, stream->metrics);
        return sleet_fields_resolve(schema->fields, SLEET_FIELDS(stream->metric), NULL,
                                    &ctx->error);
    }
    const sleet_schema *input = sleet_input_schema(ctx, 0);
    if (!input || !input->metric || !sleet_fields_contains(schema->fields, input->metric))
        return SLEET_OK;
    schema->metric = input->metric;
    schema->metrics = input_metrics(ctx);
    return SLEET_OK;
}

sleet_status schema_infer(sleet_context *ctx, const sleet_stream *stream, sleet_schema *schema) {
    SLEET_TRY(find_time(ctx, stream, schema));
    SLEET_TRY(find_key(ctx, stream, schema));
    return find_metric(ctx, stream, schema);
}
