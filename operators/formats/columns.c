#include "columns.h"

/* One column of the table and its place in the batch, from some row on. */
typedef struct column {
    const sleet_str *cell;
    size_t width;
    size_t row, rows;
    sleet_column out;
} column;

static inline void step_down(column *col) {
    col->cell += col->width;
    col->row++;
}

static inline void write_cell(const column *col, sleet_value value) {
    col->out.words[col->row] = value.u64;
    col->out.types[col->row] = (uint8_t)value.type;
}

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

static sleet_value cell_at(const column_converter *c, size_t row, size_t place) {
    const sleet_str cell = c->table.cells[row * c->table.width + place];
    return sleet_string(cell.data, cell.size);
}

static void load_cell(column_converter *c, size_t row, size_t field) {
    sleet_record_reader *reader = c->reader;
    reader->values[field] = reader_is_given(reader, field)
                                ? reader->source->given[field]
                                : cell_at(c, row, c->table.places[field]);
}

static void load_row(column_converter *c, size_t row) {
    for (size_t i = 0; i < c->reader->column_count; i++) load_cell(c, row, i);
}

/* Runs of the commonest cells. Each loop stops at the first cell of another kind. It makes no call,
 * and is kept out of line, so that it has all the registers to itself. */

__attribute__((noinline)) static void take_short_texts(column *from, sleet_buffer *text) {
    column col = *from;
    char *const data = text->data;
    size_t offset = text->size;
    for (; col.row < col.rows; step_down(&col)) {
        const sleet_str cell = *col.cell;
        if (cell.size < 1 || cell.size > TABLE_PADDING) break;
        memcpy(data + offset, cell.data, TABLE_PADDING); /* the next overwrites what is too much */
        col.out.words[col.row] = sleet_text_word(offset, cell.size);
        offset += cell.size;
    }
    text->size = offset;
    *from = col;
}

__attribute__((noinline)) static void take_epochs(column *from, epoch_prefix prefix,
                                                  sleet_time horizon) {
    column col = *from;
    for (uint64_t time; col.row < col.rows; step_down(&col)) {
        if (!times_parse_after(&prefix, *col.cell, &time) || time > (uint64_t)horizon) break;
        col.out.words[col.row] = time;
    }
    *from = col;
}

__attribute__((noinline)) static void take_short_numbers(column *from, const quick_numbers *quick) {
    column col = *from;
    for (sleet_value value; col.row < col.rows; step_down(&col)) {
        if (!cell_parse_short(*col.cell, quick, &value)) break;
        write_cell(&col, value);
    }
    *from = col;
}

/* Columns */

/* Puts the row in doubt if its last conversion has changed the dialect, which it changes back. */
static inline void doubt_if_changed(column_converter *c, dialect *seen, size_t row) {
    if (seen->shown == c->assumed) return;
    seen->shown = c->assumed;
    c->doubtful[row] = true;
}

/* Converts a cell that has no quick case. */
static sleet_status convert_cell(column_converter *c, const column *col, size_t field) {
    sleet_record_reader *reader = c->reader;
    load_cell(c, col->row, field);
    c->doubtful[col->row] |= reader_convert_cell(reader, field) != NULL;
    doubt_if_changed(c, &reader->source->dialect, col->row);
    return sleet_batch_set(&c->batch, col->out, col->row, reader->values[field]);
}

static sleet_status convert_texts(column_converter *c, column col, size_t field) {
    SLEET_TRY(sleet_batch_reserve_text(&c->batch, c->table.bytes + TABLE_PADDING));
    memset(col.out.types, SLEET_STRING, col.rows);
    for (column rest = col;; step_down(&rest)) {
        take_short_texts(&rest, &c->batch.text);
        if (rest.row == rest.rows) break;
        SLEET_TRY(convert_cell(c, &rest, field));
    }
    for (; !c->table.ascii && col.row < col.rows; step_down(&col))
        c->doubtful[col.row] |= sleet_utf8_prefix(*col.cell) < col.cell->size ||
                                memchr(col.cell->data, '\0', col.cell->size);
    return SLEET_OK;
}

static void doubt_unlisted_metrics(column_converter *c, column col) {
    for (; col.row < col.rows; step_down(&col))
        c->doubtful[col.row] |= !reader_knows_metric(c->reader, *col.cell);
}

static sleet_status convert_given(column_converter *c, column col, size_t field) {
    if (col.rows == 0) return SLEET_OK;
    SLEET_TRY(convert_cell(c, &col, field));
    if (c->doubtful[0]) memset(c->doubtful, true, col.rows);
    for (size_t row = 1; row < col.rows; row++)
        SLEET_TRY(sleet_batch_set(&c->batch, col.out, row, c->reader->values[field]));
    return SLEET_OK;
}

/* The text of a time that is not one cell of the row; empty if a part is faulty. */
static sleet_str join_time(column_converter *c, size_t row) {
    sleet_record_reader *reader = c->reader;
    load_cell(c, row, reader->time_field);
    for (size_t i = reader->count; i < reader->column_count; i++) load_cell(c, row, i);
    if (reader_join_date(reader)) return str_of("");
    const sleet_value *joined = &reader->values[reader->time_field];
    return (sleet_str){joined->data, joined->size};
}

/* A row whose time is faulty gets the one before it. So each word is the dialect's `previous` as
 * the next row found it, which settles a time in the hour that daylight saving repeats. */
static void convert_times(column_converter *c, column col) {
    const sleet_record_reader *reader = c->reader;
    const bool joins =
        reader->column_count > reader->count || reader_is_given(reader, reader->time_field);
    dialect seen = reader->source->dialect;
    memset(col.out.types, SLEET_TIME, col.rows);
    while (col.row < col.rows) {
        const sleet_str text = joins ? join_time(c, col.row) : *col.cell;
        sleet_time time;
        const bool sound =
            !times_parse(text, &reader->times, &seen, &time) && time <= reader->horizon;
        if (!sound || seen.fold.change) c->doubtful[col.row] = true;
        doubt_if_changed(c, &seen, col.row);
        col.out.words[col.row] = (uint64_t)seen.previous;
        step_down(&col);

        epoch_prefix prefix;
        if (sound && !reader->times.format && !joins && text.size <= EPOCH_PREFIXED_MAX &&
            times_find_prefix(text, reader->times.unit, &prefix)) {
            take_epochs(&col, prefix, reader->horizon);
            seen.previous = (sleet_time)col.out.words[col.row - 1];
        }
    }
}

static void null_missing_numbers(column_converter *c, sleet_column out, bool required) {
    for (size_t row = 0; row < c->table.rows; row++) {
        if (!reader_is_missing(c->reader, sleet_batch_get(&c->batch, out, row))) continue;
        out.words[row] = 0;
        out.types[row] = SLEET_NULL;
        c->doubtful[row] |= required;
    }
}

static sleet_status convert_values(column_converter *c, column col, size_t field) {
    const sleet_record_reader *reader = c->reader;
    const bool required = reader->fields[field].required;
    for (; col.row < col.rows; step_down(&col)) {
        if (col.cell->size && col.cell->size <= CELL_SHORT_MAX) take_short_numbers(&col, &c->quick);
        if (col.row == col.rows) break;
        sleet_value value = sleet_null();
        if (col.cell->size ? cell_parse_long(*col.cell, &c->quick, &value) : !required)
            write_cell(&col, value);
        else
            SLEET_TRY(convert_cell(c, &col, field));
    }
    if (reader->missing_count) null_missing_numbers(c, col.out, required);
    return SLEET_OK;
}

static sleet_status convert_column(column_converter *c, size_t field) {
    const sleet_record_reader *reader = c->reader;
    const cell_table *table = &c->table;
    const column col = {&table->cells[table->places[field]], table->width, 0, table->rows,
                        sleet_batch_column(&c->batch, field)};
    if (field == reader->time_field) {
        convert_times(c, col);
        return SLEET_OK;
    }
    if (reader_is_given(reader, field)) return convert_given(c, col, field);
    if (reader->fields[field].kind == FIELD_ANY) return convert_values(c, col, field);
    if (field == reader->metric_field && reader->metric_count) doubt_unlisted_metrics(c, col);
    return convert_texts(c, col, field);
}

/* A pass that looks for the metrics' names has none listed yet. */
static bool is_wanted(const sleet_record_reader *reader, size_t field) {
    return !reader->diversion.times_only || reader->sniffing || field == reader->time_field ||
           (field == reader->metric_field && reader->plans);
}

sleet_status columns_convert(column_converter *c, cell_table table) {
    const sleet_record_reader *reader = c->reader;
    c->table = table;
    c->faults = c->spread_rows = 0;
    c->is_partly_read = false;
    if (reader->spreads) return SLEET_OK;
    c->assumed = reader->source->dialect.shown;
    cell_plan_quick(reader->rules, &reader->source->dialect, &c->quick);
    c->on_track = true;
    memset(c->doubtful, false, table.rows);
    for (size_t i = 0; i < reader->count; i++)
        if (is_wanted(reader, i)) SLEET_TRY(convert_column(c, i));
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
    load_row(c, row);
    *fault = reader_convert(reader);
    c->on_track = seen->shown == c->assumed && seen->previous == time_after(c, row);
    c->doubtful[row] = *fault != NULL;
    c->faults += *fault != NULL;
    if (!*fault) SLEET_TRY(reader_settle_pass(reader));
    for (size_t i = 0; i < reader->count && !*fault; i++)
        SLEET_TRY(
            sleet_batch_set(&c->batch, sleet_batch_column(&c->batch, i), row, reader->values[i]));
    return SLEET_OK;
}

static sleet_status spread_row(column_converter *c, size_t row, const char **fault) {
    sleet_record_reader *reader = c->reader;
    const cell_table *table = &c->table;
    load_row(c, row);
    *fault = reader_convert(reader);
    c->is_partly_read = !*fault;
    if (*fault) return SLEET_OK;
    spread_clear(reader);
    for (size_t i = 0; i < table->value_count; i++)
        SLEET_TRY(
            spread_add(reader, table->value_names[i], cell_at(c, row, table->value_places[i])));
    SLEET_TRY(spread_emit(reader, fault));
    reader->is_at_fault = *fault != NULL;
    return SLEET_OK;
}

sleet_status columns_find_fault(column_converter *c, size_t *row, const char **fault) {
    *fault = NULL;
    while (c->reader->spreads && !*fault && c->spread_rows < c->table.rows)
        SLEET_TRY(spread_row(c, *row = c->spread_rows++, fault));
    while (!c->reader->spreads && !*fault) {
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

sleet_status columns_emit(column_converter *c) {
    sleet_record_reader *reader = c->reader;
    if (reader->spreads) return reader_flush(reader);
    if (c->faults) drop_malformed_rows(c);
    if (c->batch.count && !reader->sniffing) SLEET_TRY(reader_hand_on(reader, &c->batch));
    return start_batch(c);
}
