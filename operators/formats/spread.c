/* Unpivots a wide record into long tuples: one for each of the cells that `values` names. */
#include "reader.h"

typedef struct spread_cell {
    sleet_value value;
    size_t name_size; /* the names lie end to end */
} spread_cell;

void spread_clear(sleet_record_reader *reader) {
    reader->spread.cells.size = reader->spread.names.size = 0;
}

sleet_status spread_add(sleet_record_reader *reader, sleet_str name, sleet_value cell) {
    spread_cells *spread = &reader->spread;
    const sleet_fields *metrics = reader->rules->metrics;
    if (reader->metric_count && !reader->spreads_all)
        name = str_of(metrics->names[spread->cells.size / sizeof(spread_cell)]);
    SLEET_TRY(sleet_buffer_reserve(&spread->names, name.size));
    SLEET_TRY(sleet_buffer_append(&spread->names, name.data, name.size));
    return sleet_buffer_append(&spread->cells, &(spread_cell){cell, name.size},
                               sizeof(spread_cell));
}

/* Converts the cell and its name into their fields. Returns NULL, or why they make no tuple. */
static const char *convert(sleet_record_reader *reader, sleet_str name, sleet_value cell) {
    const size_t last = reader->count - 1, metric = reader->metric_field;
    sleet_value *values = reader->values;
    values[last] = cell.type == SLEET_STRING && cell.size == 0 ? sleet_null() : cell;
    const char *fault = reader_convert_cell(reader, last);
    if (fault) return reader_blame(reader, name, values[last], fault);
    if (values[last].type == SLEET_NULL) return NULL;
    if (name.size == 0) return reader_blame(reader, str_of("the value"), cell, "has no name");

    values[metric] = sleet_string(name.data, name.size);
    fault = reader_convert_cell(reader, metric);
    return fault ? reader_blame(reader, str_of("the metric"), values[metric], fault) : NULL;
}

/* Each tuple has a copy of the other fields, so a long one would be multiplied. */
static const char *find_oversize(sleet_record_reader *reader) {
    for (size_t i = 0; i < reader->count; i++)
        if (!reader->fields[i].spread && reader->values[i].size > READER_SHARED_BYTES_MAX)
            return READER_FAULT(reader, "\"%s\" is longer than %d bytes",
                                reader->fields[i].column.data, READER_SHARED_BYTES_MAX);
    return NULL;
}

sleet_status spread_emit(sleet_record_reader *reader, const char **fault) {
    const char *oversize = find_oversize(reader);
    if (oversize) *fault = oversize;
    const spread_cells *spread = &reader->spread;
    const size_t count = oversize ? 0 : spread->cells.size / sizeof(spread_cell);
    const bool has_time = reader->time_field != SLEET_NO_FIELD;
    const sleet_value time = has_time ? reader->values[reader->time_field] : sleet_null();

    for (size_t i = 0, offset = 0; i < count; i++) {
        const spread_cell *cell = (const spread_cell *)spread->cells.data + i;
        const sleet_str name = {spread->names.data + offset, cell->name_size};
        offset += name.size;
        const char *cell_fault = convert(reader, name, cell->value);
        if (cell_fault) *fault = cell_fault;
        if (cell_fault || reader->values[reader->count - 1].type == SLEET_NULL) continue;
        /* Appending may have moved the time to the other pass of a repeated hour. */
        if (has_time) reader->values[reader->time_field] = time;
        SLEET_TRY(reader_append(reader));
    }
    return SLEET_OK;
}
