#include <sleet/tuple.h>

#include <stdlib.h>

const sleet_value *sleet_tuple_named(const sleet_tuple *tuple, const char *name) {
    return sleet_tuple_at(tuple, sleet_fields_index(sleet_tuple_fields(tuple), name));
}

bool sleet_tuple_contains(const sleet_tuple *tuple, const char *name) {
    return sleet_fields_contains(sleet_tuple_fields(tuple), name);
}

sleet_status sleet_tuple_select(const sleet_tuple *tuple, const sleet_fields *wanted,
                                sleet_value *out) {
    return sleet_fields_select(sleet_tuple_fields(tuple), wanted, sleet_tuple_values(tuple), out);
}

bool sleet_tuple_equal(const sleet_tuple *a, const sleet_tuple *b) {
    const sleet_schema *of_a = a->origin->schema, *of_b = b->origin->schema;
    return a->origin->source_task == b->origin->source_task &&
           strcmp(of_a->component, of_b->component) == 0 &&
           strcmp(of_a->stream, of_b->stream) == 0 &&
           sleet_fields_equal(of_a->fields, of_b->fields) &&
           sleet_values_equal(sleet_tuple_values(a), sleet_tuple_values(b));
}

/* A copy is one allocation: this, the values with their data, and the text of the names. */
typedef struct detached {
    sleet_tuple tuple;
    sleet_origin origin;
    sleet_schema schema;
    sleet_fields fields;
    const char *names[];
} detached;

static size_t text_footprint(const sleet_schema *schema) {
    size_t bytes = strlen(schema->component) + 1 + strlen(schema->stream) + 1;
    for (size_t i = 0; i < sleet_fields_count(schema->fields); i++)
        bytes += strlen(schema->fields->names[i]) + 1;
    return bytes;
}

static const char *copy_text(char **room, const char *text) {
    char *copy = *room;
    *room = stpcpy(copy, text) + 1;
    return copy;
}

sleet_status sleet_tuple_copy(const sleet_tuple *tuple, sleet_tuple **out) {
    *out = NULL;
    const sleet_schema *schema = tuple->origin->schema;
    const sleet_values values = sleet_tuple_values(tuple);
    const size_t footprint = sleet_values_footprint(values);
    if (footprint - values.count * sizeof(sleet_value) > SLEET_TUPLE_BYTES_MAX)
        return SLEET_ERR_LIMIT;
    const size_t head_size = sizeof(detached) + values.count * sizeof(const char *);
    const size_t head_cells = (head_size + sizeof(sleet_value) - 1) / sizeof(sleet_value);
    detached *copy = malloc(head_cells * sizeof(sleet_value) + footprint + text_footprint(schema));
    if (!copy) return SLEET_ERR_MEMORY;

    sleet_value *cells = (sleet_value *)copy + head_cells;
    char *text = (char *)cells + footprint;
    for (size_t i = 0; i < values.count; i++)
        copy->names[i] = copy_text(&text, schema->fields->names[i]);
    copy->fields = (sleet_fields){copy->names, values.count};
    /* Member by member, so that no pointer into the plan comes along. */
    copy->schema = (sleet_schema){.fields = &copy->fields,
                                  .time_field = schema->time_field,
                                  .descending = schema->descending,
                                  .live = schema->live,
                                  .any_order = schema->any_order,
                                  .whole = schema->whole};
    copy->schema.component = copy_text(&text, schema->component);
    copy->schema.stream = copy_text(&text, schema->stream);
    copy->origin = *tuple->origin;
    copy->origin.schema = &copy->schema;
    copy->tuple = *tuple;
    copy->tuple.values = sleet_values_copy_to(values, cells).items;
    copy->tuple.origin = &copy->origin;
    copy->tuple.id = NULL;
    *out = &copy->tuple;
    return SLEET_OK;
}

void sleet_tuple_free(sleet_tuple *tuple) {
    free(tuple);
}
