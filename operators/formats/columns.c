#include "columns.h"

#include "cell.h"

/* One column of the table, and its place in the batch. */
typedef struct column {
    size_t field;
    const sleet_str *cell; /* of the first row */
    size_t rows, width;
    sleet_column out;
} column;

static sleet_status start_batch(column_converter *c) {
    return sleet_batch_start(&c->batch, c->reader->count, SLEET_BATCH_ROWS);
}

sleet_status columns_open(column_converter *c, sleet_record_reader *reader) {
    *c = (column_converter){.reader = reader};
    return start_batch(c);
}

void columns_release(column_converter *c) {
    sleet_batch_release(&c->batch);
}

static void load_cell(column_converter *c, size_t row, size_t field) {
    const sleet_str cell = c->table.cells[row * c->table.width + c->table.places[field]];
    c->reader->values[field] = sleet_string(cell.data, cell.size);
}

/* Columns */

/* Puts the row in doubt if its last conversion has changed the dialect, which it changes back. */
static inline void doubt_if_changed(column_converter *c, dialect *seen, size_t row) {
    if (seen->shown == c->assumed) return;
    seen->shown = c->assumed;
    c->doubtful[row] = true;
}

/* Converts a cell that has no quick case. */
static sleet_status convert_cell(column_converter *c, size_t row, size_t field) {
    sleet_record_reader *reader = c->reader;
    load_cell(c, row, field);
    c->doubtful[row] |= reader_convert_cell(reader, field) != NULL;
    doubt_if_changed(c, &reader->source->dialect, row);
    return sleet_batch_set(&c->batch, sleet_batch_column(&c->batch, field), row,
                           reader->values[field]);
}

static sleet_status convert_texts(column_converter *c, column col) {
    sleet_buffer *text = &c->batch.text;
    SLEET_TRY(sleet_batch_reserve_text(&c->batch, c->table.bytes + TABLE_PADDING));
    const bool required = c->reader->fields[col.field].required, ascii = c->table.ascii;
    char *const data = text->data;
    size_t offset = text->size;
    for (size_t row = 0; row < col.rows; row++, col.cell += col.width) {
        const sleet_str cell = *col.cell;
        /* A copy of a fixed size needs no call. The next cell overwrites what is too much. */
        memcpy(data + offset, cell.data, TABLE_PADDING);
        if (cell.size > TABLE_PADDING) memcpy(data + offset, cell.data, cell.size);
        col.out.words[row] = sleet_text_word(offset, cell.size);
        offset += cell.size;
        if (cell.size ? !ascii && sleet_utf8_prefix(cell) < cell.size : required)
            c->doubtful[row] = true;
    }
    memset(col.out.types, SLEET_STRING, col.rows);
    text->size = offset;
    return SLEET_OK;
}

/* The text of a time whose date has a column of its own; empty if either part is faulty. */
static sleet_str join_date(column_converter *c, size_t row) {
    sleet_record_reader *reader = c->reader;
    load_cell(c, row, reader->time_field);
    load_cell(c, row, reader->count);
    if (reader_join_date(reader)) return str_of("");
    const sleet_value *joined = &reader->values[reader->time_field];
    return (sleet_str){joined->data, joined->size};
}

/* Each row gets the time that the next row took for the previous one, even if its own is faulty. */
static void convert_times(column_converter *c, column col) {
    const sleet_record_reader *reader = c->reader;
    const bool has_date_column = reader->column_count > reader->count;
    const sleet_time horizon = reader->horizon;
    dialect seen = reader->source->dialect;
    for (size_t row = 0; row < col.rows; row++, col.cell += col.width) {
        const sleet_str text = has_date_column ? join_date(c, row) : *col.cell;
        sleet_time time;
        if (times_parse(text, &reader->times, &seen, &time) || time > horizon)
            c->doubtful[row] = true;
        doubt_if_changed(c, &seen, row);
        col.out.words[row] = (uint64_t)seen.previous;
    }
    memset(col.out.types, SLEET_TIME, col.rows);
}

static sleet_status convert_values(column_converter *c, column col) {
    const sleet_record_reader *reader = c->reader;
    const short_decimals form = cell_short_decimals(reader->rules, &reader->source->dialect);
    const bool required = reader->fields[col.field].required;
    const bool has_missing_numbers = reader->missing_count;
    for (size_t row = 0; row < col.rows; row++, col.cell += col.width) {
        sleet_value value = sleet_null();
        if (col.cell->size ? cell_parse_short(*col.cell, form, &value) &&
                                 !(has_missing_numbers && reader_is_missing(reader, value))
                           : !required) {
            col.out.words[row] = value.u64;
            col.out.types[row] = (uint8_t)value.type;
        } else {
            SLEET_TRY(convert_cell(c, row, col.field));
        }
    }
    return SLEET_OK;
}

sleet_status columns_convert(column_converter *c, cell_table table) {
    const sleet_record_reader *reader = c->reader;
    c->table = table;
    c->assumed = reader->source->dialect.shown;
    c->on_track = true;
    c->faults = 0;
    memset(c->doubtful, false, table.rows);
    for (size_t i = 0; i < reader->count; i++) {
        const column col = {i, &table.cells[table.places[i]], table.rows, table.width,
                            sleet_batch_column(&c->batch, i)};
        switch (reader->fields[i].kind) {
        case FIELD_TEXT: SLEET_TRY(convert_texts(c, col)); break;
        case FIELD_TIME: convert_times(c, col); break;
        case FIELD_ANY: SLEET_TRY(convert_values(c, col)); break;
        }
    }
    return SLEET_OK;
}

/* Rows */

/* What the column of times assumed to be the dialect's `previous` after this row. */
static sleet_time time_after(const column_converter *c, size_t row) {
    const size_t field = c->reader->time_field;
    if (field == SLEET_NO_FIELD) return c->reader->source->dialect.previous;
    return (sleet_time)sleet_batch_column(&c->batch, field).words[row];
}

/* Passes the rows that stand as they were converted. */
static void pass_sound_rows(column_converter *c) {
    const size_t first = c->batch.count;
    const bool *next = memchr(c->doubtful + first, true, c->table.rows - first);
    c->batch.count = next ? (size_t)(next - c->doubtful) : c->table.rows;
    if (c->batch.count > first)
        c->reader->source->dialect.previous = time_after(c, c->batch.count - 1);
}

static sleet_status convert_row(column_converter *c, size_t row, const char **fault) {
    sleet_record_reader *reader = c->reader;
    const dialect *seen = &reader->source->dialect;
    for (size_t i = 0; i < reader->column_count; i++) load_cell(c, row, i);
    *fault = reader_convert(reader);
    c->on_track = seen->shown == c->assumed && seen->previous == time_after(c, row);
    c->doubtful[row] = *fault != NULL;
    c->faults += *fault != NULL;
    for (size_t i = 0; i < reader->count && !*fault; i++)
        SLEET_TRY(
            sleet_batch_set(&c->batch, sleet_batch_column(&c->batch, i), row, reader->values[i]));
    return SLEET_OK;
}

sleet_status columns_find_fault(column_converter *c, size_t *row, const char **fault) {
    for (*fault = NULL; !*fault;) {
        if (c->on_track) pass_sound_rows(c);
        if (c->batch.count == c->table.rows) break;
        *row = c->batch.count++;
        SLEET_TRY(convert_row(c, *row, fault));
    }
    return SLEET_OK;
}

/* Emitting */

static void drop_malformed_rows(column_converter *c) {
    uint16_t good[SLEET_BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < c->batch.count; row++)
        if (!c->doubtful[row]) good[count++] = (uint16_t)row;
    sleet_batch_keep(&c->batch, good, count);
}

static void note_values(sleet_record_reader *reader, const sleet_batch *batch) {
    for (size_t i = 0; i < reader->count; i++) {
        const uint8_t *types = sleet_batch_column(batch, i).types;
        for (size_t row = 0; row < batch->count && reader->fields[i].has_values; row++)
            if (types[row] != SLEET_NULL) reader_note_value(reader, i);
    }
}

static void observe_times(const sleet_record_reader *reader, sleet_batch *batch) {
    const uint64_t *times = sleet_batch_column(batch, reader->time_field).words;
    const bool descending = reader->times.descending;
    sleet_duration *late_by = batch->late_by;
    record_source source = *reader->source;
    for (size_t row = 0, count = batch->count; row < count; row++)
        late_by[row] = source_observe(&source, (sleet_time)times[row], descending);
    *reader->source = source;
}

sleet_status columns_emit(column_converter *c) {
    sleet_record_reader *reader = c->reader;
    if (c->faults) drop_malformed_rows(c);
    if (c->batch.count && !reader->sniffing) {
        if (reader->empty_count) note_values(reader, &c->batch);
        if (reader->time_field != SLEET_NO_FIELD) observe_times(reader, &c->batch);
        *reader->read += c->batch.count;
        SLEET_TRY(sleet_emit_columns(reader->ctx, &c->batch));
    }
    return start_batch(c);
}
