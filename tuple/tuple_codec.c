/* A whole tuple is one flat array: its origin, then the field names, then the values. */
#include <sleet/codec.h>

#include <sleet/arena.h>

enum {
    AT_COMPONENT,
    AT_STREAM,
    AT_TIME_FIELD, /* null if there is none */
    AT_DESCENDING,
    AT_INPUT,
    AT_SOURCE_TASK,
    AT_TARGET_TASK,
    AT_CREATED,
    AT_BATCHED,
    AT_KEY_HASH,
    AT_LATE_BY,
    AT_NAMES,
    CELLS_MAX = AT_NAMES + 2 * SLEET_FIELDS_MAX,
};

static void describe(const sleet_tuple *tuple, sleet_value *cells) {
    const sleet_origin *origin = tuple->origin;
    const sleet_schema *schema = origin->schema;
    cells[AT_COMPONENT] = sleet_text(schema->component);
    cells[AT_STREAM] = sleet_text(schema->stream);
    cells[AT_TIME_FIELD] =
        schema->time_field == SLEET_NO_FIELD ? sleet_null() : sleet_u64(schema->time_field);
    cells[AT_DESCENDING] = sleet_bool(schema->descending);
    cells[AT_INPUT] = sleet_u64(origin->input);
    cells[AT_SOURCE_TASK] = sleet_u64(origin->source_task);
    cells[AT_TARGET_TASK] = sleet_u64(origin->target_task);
    cells[AT_CREATED] = sleet_timestamp(origin->created);
    cells[AT_BATCHED] = sleet_bool(origin->batched);
    cells[AT_KEY_HASH] = sleet_u64(tuple->key_hash);
    cells[AT_LATE_BY] = sleet_i64(tuple->late_by);
    const size_t size = sleet_tuple_size(tuple);
    for (size_t i = 0; i < size; i++) {
        cells[AT_NAMES + i] = sleet_text(schema->fields->names[i]);
        cells[AT_NAMES + size + i] = tuple->values[i];
    }
}

sleet_status sleet_tuple_encode(const sleet_tuple *tuple, sleet_buffer *out) {
    const sleet_values values = sleet_tuple_values(tuple);
    const size_t data_size = sleet_values_footprint(values) - values.count * sizeof(sleet_value);
    if (values.count > SLEET_FIELDS_MAX || data_size > SLEET_TUPLE_BYTES_MAX)
        return SLEET_ERR_LIMIT;
    sleet_arena arena = {0};
    const size_t count = AT_NAMES + 2 * values.count;
    sleet_value *cells = sleet_arena_alloc(&arena, count, sizeof *cells);
    if (!cells) return SLEET_ERR_MEMORY;
    describe(tuple, cells);
    const sleet_status status = sleet_values_encode((sleet_values){cells, count}, out);
    sleet_arena_release(&arena);
    return status;
}

static sleet_status read_name(const sleet_value *cell, sleet_arena *arena, const char **out) {
    if (cell->type != SLEET_STRING || memchr(cell->data, '\0', cell->size))
        return SLEET_ERR_MALFORMED;
    char *name = sleet_arena_alloc(arena, (size_t)cell->size + 1, 1);
    if (!name) return SLEET_ERR_MEMORY;
    *out = memcpy(name, cell->data, cell->size);
    return SLEET_OK;
}

static bool is_below(const sleet_value *cell, uint64_t bound) {
    return cell->type == SLEET_I64 && cell->u64 < bound;
}

static sleet_status read_fields(const sleet_value *cells, size_t size, sleet_arena *arena,
                                sleet_fields *out) {
    const char **names = sleet_arena_alloc(arena, size, sizeof *names);
    if (!names) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < size; i++) SLEET_TRY(read_name(&cells[AT_NAMES + i], arena, &names[i]));
    *out = (sleet_fields){names, size};
    return sleet_fields_check(out, NULL) == SLEET_OK ? SLEET_OK : SLEET_ERR_MALFORMED;
}

static bool read_time_field(const sleet_value *cell, sleet_values values, size_t *out) {
    *out = cell->type == SLEET_NULL ? SLEET_NO_FIELD : (size_t)cell->u64;
    return cell->type == SLEET_NULL ||
           (is_below(cell, values.count) && values.items[*out].type == SLEET_TIME);
}

static bool read_origin(const sleet_value *cells, sleet_origin *origin) {
    origin->input = (size_t)cells[AT_INPUT].u64;
    origin->source_task = (uint32_t)cells[AT_SOURCE_TASK].u64;
    origin->target_task = (uint32_t)cells[AT_TARGET_TASK].u64;
    return is_below(&cells[AT_INPUT], UINT32_MAX) && is_below(&cells[AT_SOURCE_TASK], UINT32_MAX) &&
           is_below(&cells[AT_TARGET_TASK], UINT32_MAX) &&
           sleet_get_time(&cells[AT_CREATED], &origin->created) == SLEET_OK &&
           sleet_get_bool(&cells[AT_BATCHED], &origin->batched) == SLEET_OK;
}

static sleet_status decode(sleet_str bytes, sleet_arena *arena, sleet_tuple **out) {
    /* Each value takes at least a byte. */
    const size_t capacity = bytes.size < CELLS_MAX ? bytes.size : CELLS_MAX;
    sleet_value *cells = sleet_arena_alloc(arena, capacity, sizeof *cells);
    if (!cells) return SLEET_ERR_MEMORY;
    size_t count;
    const sleet_status status = sleet_values_decode(&bytes, cells, capacity, &count);
    if (status == SLEET_ERR_LIMIT && capacity == CELLS_MAX) return status;
    if (status != SLEET_OK || bytes.size || count < AT_NAMES || (count - AT_NAMES) % 2)
        return SLEET_ERR_MALFORMED;

    const size_t size = (count - AT_NAMES) / 2;
    sleet_fields fields;
    sleet_schema schema = {.fields = &fields};
    sleet_origin origin = {.schema = &schema};
    sleet_tuple tuple = {.values = cells + AT_NAMES + size, .origin = &origin};
    SLEET_TRY(read_fields(cells, size, arena, &fields));
    SLEET_TRY(read_name(&cells[AT_COMPONENT], arena, &schema.component));
    SLEET_TRY(read_name(&cells[AT_STREAM], arena, &schema.stream));
    const bool sound =
        read_time_field(&cells[AT_TIME_FIELD], sleet_tuple_values(&tuple), &schema.time_field) &&
        read_origin(cells, &origin) &&
        sleet_get_bool(&cells[AT_DESCENDING], &schema.descending) == SLEET_OK &&
        sleet_get_u64(&cells[AT_KEY_HASH], &tuple.key_hash) == SLEET_OK &&
        sleet_get_i64(&cells[AT_LATE_BY], &tuple.late_by) == SLEET_OK;
    return sound ? sleet_tuple_copy(&tuple, out) : SLEET_ERR_MALFORMED;
}

sleet_status sleet_tuple_decode(sleet_str bytes, sleet_tuple **out) {
    *out = NULL;
    sleet_arena arena = {0};
    const sleet_status status = decode(bytes, &arena, out);
    sleet_arena_release(&arena);
    return status;
}
