/* The file's text stays as it is, with an index from each key to the places of its rows. A row is
 * cut into cells again when it is asked for. */
#include "operators/formats/cell.h"
#include "operators/formats/csv/heading.h"
#include "table_file.h"

#include <stdlib.h>

enum { TITLE_LINES_MAX = 100 };

typedef struct row_place {
    uint32_t offset, line;
    uint32_t next; /* the key's next row; 0 for none */
} row_place;

/* Rows count from 1. */
typedef struct key_rows {
    uint32_t first, last;
} key_rows;

typedef struct table_column {
    bool has_numbers, has_text;
} table_column;

typedef struct csv_store {
    table_file file;
    sleet_arena arena;
    csv_scanner *scanner;
    header_search search; /* for the key's columns, and then the wanted ones */
    const sleet_fields *names;
    csv_layout layout;
    size_t skipped; /* a row's cells before the header's first */
    dialect seen;

    table_column *columns; /* one for each of the search's, as are the values */
    sleet_value *values;
    sleet_table *index;  /* of key_rows */
    sleet_buffer places; /* of row_places */
} csv_store;

static const sleet_record_rules usual_rules;

static const sleet_csv_store_config *config_of(const sleet_store_call *call) {
    return call->config;
}

static void keep_config(void *config, sleet_arena *arena) {
    sleet_csv_store_config *kept = config;
    kept->path = sleet_arena_text(arena, kept->path);
    kept->key = sleet_arena_fields(arena, kept->key);
    kept->text = sleet_arena_fields(arena, kept->text);
    kept->encoding = sleet_arena_text(arena, kept->encoding);
}

static sleet_status check(const sleet_store_call *call) {
    const sleet_csv_store_config *config = config_of(call);
    const char *fault = NULL;
    if (!config || !config->path || !*config->path)
        fault = "the store needs a `path`";
    else if (config->key && config->key->count != call->key->count)
        fault = "the store's `key` must name one column for each field of the key";
    else if (config->delimiter && !csv_can_delimit(config->delimiter))
        fault = "the store's delimiter must be ASCII, and neither a quote nor a line end";
    if (fault) return sleet_error_set(call->err, SLEET_ERR_INVALID, "%s", fault);
    SLEET_TRY(sleet_fields_check(config->text, call->err));
    return sleet_fields_check(config->key, call->err);
}

/* The header */

/* A place in the file's text. */
typedef struct reading {
    csv_text rest;
    size_t line;
} reading;

static void pass_record(reading *at, const csv_scanner *scanner) {
    at->rest.bytes = str_after(at->rest.bytes, scanner->size);
    at->line += scanner->lines;
}

static sleet_status prepare(csv_store *self, const sleet_store_call *call) {
    const sleet_csv_store_config *config = config_of(call);
    const sleet_fields *key = config->key ? config->key : call->key;
    const size_t count = key->count + sleet_fields_count(call->columns);
    const size_t bytes = self->file.text.bytes.size;
    sleet_arena *arena = &self->arena;
    const char **names = sleet_arena_alloc(arena, count, sizeof *names);
    self->columns = sleet_arena_alloc(arena, count, sizeof *self->columns);
    self->values = sleet_arena_alloc(arena, count, sizeof *self->values);
    self->layout.cells = sleet_arena_alloc(arena, count, sizeof *self->layout.cells);
    self->search.columns =
        sleet_arena_copy(arena, &(sleet_fields){names, count}, sizeof(sleet_fields));
    self->scanner = sleet_arena_alloc(arena, 1, sizeof *self->scanner);
    if (arena->exhausted) return SLEET_ERR_MEMORY;

    for (size_t i = 0; i < count; i++) {
        names[i] = i < key->count ? key->names[i] : call->columns->names[i - key->count];
        for (size_t k = 0; k < sleet_fields_count(config->text); k++)
            self->columns[i].has_text |=
                names_alike(str_of(names[i]), str_of(config->text->names[k]));
    }
    self->search.delimiter = config->delimiter;
    self->scanner->limits = (csv_limits){bytes + 1, SIZE_MAX};
    self->scanner->unquoted = malloc(bytes + 1);
    if (!self->scanner->unquoted) return SLEET_ERR_MEMORY;
    return sleet_table_new(sizeof(key_rows), &self->index);
}

static sleet_status search_header(csv_store *self, size_t names_min, reading *at) {
    self->search.names_min = names_min;
    for (*at = (reading){self->file.text, 1}; at->rest.bytes.size && at->line <= TITLE_LINES_MAX;) {
        const sleet_status status =
            header_match(&self->search, self->scanner, &at->rest, &self->layout);
        if (status != SLEET_ERR_NOT_FOUND) return status;
        csv_scan_line(self->scanner, &at->rest);
        pass_record(at, self->scanner);
    }
    return SLEET_ERR_NOT_FOUND;
}

/* An empty file that was expected is probably being written, so it counts as a store that is
 * away. */
static sleet_status read_header(csv_store *self, const sleet_store_call *call, reading *at) {
    const char *path = config_of(call)->path;
    /* A line with one name is the header only if no line has more. */
    sleet_status status = search_header(self, 2, at);
    if (status == SLEET_ERR_NOT_FOUND) status = search_header(self, 1, at);
    if (status == SLEET_ERR_NOT_FOUND && !self->search.closest)
        return sleet_error_set(call->err, call->is_expected ? SLEET_ERR_IO : status,
                               "%s has no header", path);
    /* The search's advice is about the settings of a spout. */
    char *advice = strstr(self->search.miss.message, "\". ");
    if (advice) advice[1] = '\0';
    if (status == SLEET_ERR_NOT_FOUND)
        return sleet_error_set(call->err, status, "%s has %s%s", path, self->search.miss.message,
                               call->columns ? "" : ". Set the store's `key` to one of them");
    SLEET_TRY(status);

    if (self->layout.delimiter == ';') self->seen.shown |= DIALECT_SEMICOLONS;
    self->names = header_names(&self->search, self->scanner, &self->arena);
    pass_record(at, self->scanner);
    return self->names ? SLEET_OK : SLEET_ERR_MEMORY;
}

/* Rows */

/* A cell of the row in the scanner. Those that a short row lacks are empty. */
static sleet_value cell_at(const csv_store *self, size_t column) {
    const size_t place = self->skipped + self->layout.cells[column];
    const sleet_str text = place < self->scanner->count ? self->scanner->cells[place] : str_of("");
    return sleet_string(text.data, text.size);
}

static bool is_too_wide(const csv_store *self) {
    return csv_filled(self->scanner->cells, self->scanner->count) >
           self->skipped + self->layout.width;
}

/* A postcode's 01067 and a telephone's +4930 would lose a part of themselves as numbers. */
static bool is_code(sleet_value cell) {
    if (cell.size < 2 || !is_digit(cell.data[1])) return false;
    return cell.data[0] == '0' || (cell.data[0] == '+' && cell.size > sizeof "+1234.56");
}

/* Teaches the dialect, and once that is settled finds which columns hold numbers. */
static void study_row(csv_store *self, size_t key_width, bool is_settled) {
    for (size_t i = key_width; i < self->search.columns->count; i++) {
        table_column *column = &self->columns[i];
        sleet_value cell = cell_at(self, i);
        dialect seen = self->seen;
        column->has_text |= is_code(cell);
        if (column->has_text) continue;
        const char *fault = cell_parse(&cell, &usual_rules, &seen);
        if (!is_settled) self->seen = seen;
        if (cell.type == SLEET_STRING)
            column->has_text = is_settled || !fault;
        else
            column->has_numbers |= cell.type != SLEET_NULL;
    }
}

static row_place *place_of(const csv_store *self, uint32_t row) {
    return (row_place *)self->places.data + (row - 1);
}

static sleet_status index_row(csv_store *self, size_t key_width, const reading *at) {
    const row_place place = {.offset = (uint32_t)(at->rest.bytes.data - self->file.text.bytes.data),
                             .line = (uint32_t)at->line};
    SLEET_TRY(sleet_buffer_append(&self->places, &place, sizeof place));
    const uint32_t row = (uint32_t)(self->places.size / sizeof place);

    for (size_t i = 0; i < key_width; i++) self->values[i] = cell_at(self, i);
    const sleet_values key = {self->values, key_width};
    key_rows *rows = sleet_table_insert(self->index, key, sleet_values_hash(key));
    if (!rows) return SLEET_ERR_MEMORY;
    *(rows->last ? &place_of(self, rows->last)->next : &rows->first) = row;
    rows->last = row;
    return SLEET_OK;
}

static bool is_row(const csv_store *self, sleet_str text) {
    const sleet_str header = self->layout.header->text;
    return csv_filled(self->scanner->cells, self->scanner->count) &&
           (self->scanner->text_size != header.size ||
            memcmp(text.data, header.data, header.size) != 0);
}

static sleet_status read_rows(csv_store *self, const sleet_store_call *call, reading at) {
    for (; at.rest.bytes.size; pass_record(&at, self->scanner)) {
        if (csv_scan(self->scanner, &at.rest, self->layout.delimiter) != CSV_RECORD)
            return sleet_error_set(call->err, SLEET_ERR_MALFORMED,
                                   "%s:%zu: a quote is not closed, text follows the closing quote, "
                                   "or there are more than %d cells",
                                   config_of(call)->path, at.line, CSV_CELLS_MAX);
        if (!is_row(self, at.rest.bytes)) continue;
        heading_note_row(self->scanner, at.rest.bytes, &self->layout, &self->seen);
        heading_row_layout(self->layout, &self->seen, &self->skipped);
        SLEET_TRY(index_row(self, call->key->count, &at));
        if (!is_too_wide(self)) study_row(self, call->key->count, false);
    }
    return SLEET_OK;
}

/* False if the row has more cells than the header. */
static bool scan_row(csv_store *self, uint32_t row) {
    const csv_text rest = {str_after(self->file.text.bytes, place_of(self, row)->offset),
                           .last = true};
    csv_scan(self->scanner, &rest, self->layout.delimiter);
    return !is_too_wide(self);
}

static sleet_status load(csv_store *self, const sleet_store_call *call) {
    reading at;
    SLEET_TRY(table_file_read(&self->file, call));
    SLEET_TRY(prepare(self, call));
    SLEET_TRY(read_header(self, call, &at));
    SLEET_TRY(read_rows(self, call, at));
    for (uint32_t row = 1; row <= self->places.size / sizeof(row_place); row++)
        if (scan_row(self, row)) study_row(self, call->key->count, true);
    return SLEET_OK;
}

/* The store */

/* A slip in an edit must not end a job that is running. It waits until the file is mended. */
static sleet_status connect_store(const sleet_store_call *call) {
    const sleet_status status = load(call->connection, call);
    return status == SLEET_ERR_MALFORMED && call->is_expected ? SLEET_ERR_IO : status;
}

static void disconnect(void *connection) {
    csv_store *self = connection;
    if (self->scanner) free(self->scanner->unquoted);
    sleet_buffer_release(&self->places);
    sleet_table_free(self->index);
    header_search_release(&self->search);
    sleet_arena_release(&self->arena);
    table_file_release(&self->file);
    *self = (csv_store){0};
}

static sleet_status describe(const sleet_store_call *call, sleet_arena *arena,
                             const sleet_fields **columns) {
    const csv_store *self = call->connection;
    if (sleet_fields_check(self->names, call->err) != SLEET_OK)
        return sleet_error_set(call->err, SLEET_ERR_INVALID, "%s: in the header, %s",
                               config_of(call)->path, call->err->message);
    const char **names = sleet_arena_alloc(arena, self->names->count, sizeof *names);
    sleet_fields *others = sleet_arena_copy(arena, &(sleet_fields){names, 0}, sizeof *others);
    if (!names || !others) return SLEET_ERR_MEMORY;
    for (size_t i = 0; i < self->names->count; i++)
        if (!sleet_fields_contains(self->search.columns, self->names->names[i]))
            names[others->count++] = sleet_arena_text(arena, self->names->names[i]);
    *columns = others;
    return SLEET_OK;
}

static sleet_status answer_with(sleet_store_call *call, size_t key_index, uint32_t row) {
    csv_store *self = call->connection;
    if (!scan_row(self, row)) {
        sleet_error reason;
        sleet_error_set(&reason, SLEET_NACK, "%s:%u has %zu cells, where the header has %zu",
                        config_of(call)->path, (unsigned)place_of(self, row)->line,
                        self->scanner->count - self->skipped, self->layout.width);
        return sleet_store_refuse(call, key_index, reason.message);
    }
    for (size_t i = call->key->count; i < self->search.columns->count; i++) {
        sleet_value *cell = &self->values[i];
        dialect seen = self->seen;
        *cell = cell_at(self, i);
        if (!cell->size || (self->columns[i].has_numbers && !self->columns[i].has_text))
            cell_parse(cell, &usual_rules, &seen);
    }
    return sleet_store_answer(call, key_index, self->values + call->key->count);
}

static sleet_status query(sleet_store_call *call, const sleet_values *keys, size_t count) {
    csv_store *self = call->connection;
    if (table_file_has_changed(&self->file, config_of(call)->path)) {
        disconnect(self);
        SLEET_TRY(connect_store(call));
    }
    char(*scratch)[SLEET_NUMBER_TEXT_MAX] = calloc(call->key->count, sizeof *scratch);
    sleet_status status = scratch ? SLEET_OK : SLEET_ERR_MEMORY;
    for (size_t i = 0; i < count && status == SLEET_OK; i++) {
        for (size_t k = 0; k < keys[i].count; k++) {
            const sleet_str spelling = sleet_store_spell(&keys[i].items[k], scratch[k]);
            self->values[k] = sleet_string(spelling.data, spelling.size);
        }
        const sleet_values key = {self->values, keys[i].count};
        const key_rows *rows = sleet_table_find(self->index, key, sleet_values_hash(key));
        for (uint32_t row = rows ? rows->first : 0; row && status == SLEET_OK;
             row = place_of(self, row)->next)
            status = answer_with(call, i, row);
    }
    free(scratch);
    return status;
}

const sleet_store_type sleet_csv_store = {
    .name = "CSV",
    .config_size = sizeof(sleet_csv_store_config),
    .keep_config = keep_config,
    .check = check,
    .connection_size = sizeof(csv_store),
    .connect = connect_store,
    .disconnect = disconnect,
    .describe = describe,
    .query = query,
};
