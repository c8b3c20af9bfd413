/* Takes a CSV file's lines from the read buffer: titles, the header, records and bad lines. */
#include "cursor.h"
#include "operators/formats/csv/heading.h"
#include "operators/formats/spelling.h"

enum { TITLE_LINES_MAX = 100 };

static const char bad_quote[] = "a quote is not closed, or text follows the closing quote";

static void point_at_record(cursor *c, size_t size) {
    c->records->line = c->file->line + 1;
    c->records->text = (sleet_str){c->buffer.text.bytes.data, size};
}

static void pass_record(cursor *c) {
    c->file->line += c->scanner.lines;
    read_buffer_consume(&c->buffer, c->scanner.size);
}

/* Drops a line, as much at a time as the read buffer holds. */
static sleet_status skip_line(cursor *c) {
    read_buffer *b = &c->buffer;
    c->file->skipping = true;
    read_buffer_consume(b, csv_line_size(b->text.bytes));
    if (csv_scan_line(&c->scanner, &b->text) == CSV_PARTIAL) return SLEET_AGAIN;
    c->file->skipping = false;
    pass_record(c);
    return SLEET_OK;
}

/* Sets aside the first line alone. Those after it may be good records that a quote swallowed. */
static sleet_status refuse_line(cursor *c, csv_result fault) {
    sleet_record_reader *reader = c->records;
    point_at_record(c, csv_line_size(c->buffer.text.bytes));
    const char *detail = bad_quote;
    if (fault == CSV_TOO_WIDE) detail = READER_FAULT(reader, "more than %d cells", CSV_CELLS_MAX);
    if (fault == CSV_TOO_LONG) {
        reader->text =
            str_cut(str_cut(reader->text, c->scanner.limits.bytes_max), READER_EXCERPT_BYTES);
        detail = READER_FAULT(reader, "longer than %zu bytes: raise `record_bytes_max`",
                              c->scanner.limits.bytes_max);
    }
    reader->is_cut = fault == CSV_TOO_LONG;
    c->file->skipping = true;
    return reader_reject(reader, detail);
}

static bool is_cut_short(const cursor *c) {
    return c->buffer.text.cut && c->scanner.size == c->scanner.text_size;
}

static const char cut_short[] = "the input was cut off in the middle of this line";

sleet_status lines_lack_header(cursor *c) {
    return sleet_fail(c->ctx, SLEET_ERR_NOT_FOUND, "%s: %s", c->file->source.name,
                      c->search.closest ? c->search.miss.message
                                        : "there is no header in the first 100 lines");
}

static unsigned *shown_by(cursor *c) {
    return &c->file->source.dialect.shown;
}

static bool is_numbered(const cursor *c) {
    return c->config->header == SLEET_HEADER_NONE;
}

/* Sets the file's layout if the text begins with a header. Otherwise SLEET_ERR_NOT_FOUND. */
static sleet_status match_header(cursor *c, input_file *file, const csv_text *text) {
    header_search *search = &c->search;
    search->numbered = is_numbered(c);
    search->values = c->config->values;
    search->given = file->source.given;
    search->given_count = search->given ? search->columns->count : 0;
    dialect *seen = &file->source.dialect;
    sleet_status status = header_match(search, &c->scanner, text, &file->layout);
    if (status == SLEET_OK && file->layout.delimiter == ';') seen->shown |= DIALECT_SEMICOLONS;
    if (status == SLEET_OK)
        status = heading_take_zone(&c->config->rules, search, &c->scanner, &file->layout, seen,
                                   &search->miss);
    if (status != SLEET_ERR_INVALID) return status;
    return sleet_fail(c->ctx, status, "%s: %s", file->source.name, search->miss.message);
}

sleet_status lines_recall_header(cursor *c, input_file *file, sleet_str text) {
    sleet_arena arena = {0};
    char *padded = sleet_arena_alloc(&arena, text.size + CSV_PADDING, 1);
    if (!padded) return SLEET_ERR_MEMORY;
    if (text.size) memcpy(padded, text.data, text.size);
    padded[text.size] = '\n';

    c->search.delimiter = file->layout.delimiter;
    c->search.closest = 0;
    sleet_error_set(&c->search.miss, SLEET_ERR_NOT_FOUND, "its header is past `record_bytes_max`");
    const sleet_status status =
        match_header(c, file, &(csv_text){{padded, text.size}, .last = true});
    c->search.delimiter = c->config->delimiter;
    sleet_arena_release(&arena);
    if (status != SLEET_ERR_NOT_FOUND) return status;
    return sleet_fail(c->ctx, status, "%s: %s", file->source.name, c->search.miss.message);
}

/* Takes a header, or a line that announces one. SLEET_ERR_NOT_FOUND, with nothing taken, if the
 * record in front is neither. */
static sleet_status take_header(cursor *c) {
    if (is_numbered(c)) return SLEET_ERR_NOT_FOUND;
    if (header_is_announced(c->buffer.text.bytes)) {
        *shown_by(c) |= DIALECT_HEADER_DUE;
        c->file->skipping = true;
        return SLEET_OK;
    }
    SLEET_TRY(match_header(c, c->file, &c->buffer.text));
    *shown_by(c) = (*shown_by(c) & ~(unsigned)DIALECT_NO_ROW_YET) | DIALECT_BELOW_HEADER;
    pass_record(c);
    return c->records ? SLEET_OK : SLEET_END;
}

static sleet_status set_record_aside(cursor *c, const char *fault) {
    point_at_record(c, c->scanner.text_size);
    c->records->is_cut = is_cut_short(c);
    pass_record(c);
    return reader_reject(c->records, fault);
}

/* Sets aside the record in front, unless it is a header: files that were joined end to end repeat
 * theirs. That sets `*was_header`. */
static sleet_status refuse_row(cursor *c, const char *fault, bool may_be_header, bool *was_header) {
    const sleet_status status = may_be_header ? take_header(c) : SLEET_ERR_NOT_FOUND;
    *was_header = status == SLEET_OK;
    if (status != SLEET_ERR_NOT_FOUND) return status;
    csv_scan(&c->scanner, &c->buffer.text, c->file->layout.delimiter);
    return set_record_aside(c, fault);
}

static const char *explain_width(cursor *c, const csv_layout *layout) {
    const size_t count = c->scanner.count;
    const bool is_plain = layout->header && layout->width == c->file->layout.width;
    return READER_FAULT(c->records, "%zu cell%s, where the %s has %zu", count,
                        count == 1 ? "" : "s", is_plain && !is_numbered(c) ? "header" : "first row",
                        is_plain ? layout->header->name_count : layout->width);
}

/* Finds out why the scanner has stopped before the record in front. */
static sleet_status refuse_record(cursor *c, const csv_layout *layout) {
    const csv_scanner *row = &c->scanner;
    const csv_result result = csv_scan(&c->scanner, &c->buffer.text, layout->delimiter);
    if (result == CSV_PARTIAL) return SLEET_AGAIN;
    if (result != CSV_RECORD) return refuse_line(c, result);
    const bool fits = csv_fits(layout, row->cells, row->count, row->lines);
    if (!fits && row->lines > 1) return refuse_line(c, CSV_BAD_QUOTE);
    bool was_header;
    return refuse_row(c, fits ? cut_short : explain_width(c, layout), true, &was_header);
}

static void pass_to(cursor *c, const char *row) {
    const sleet_str before =
        str_cut(c->buffer.text.bytes, (size_t)(row - c->buffer.text.bytes.data));
    c->file->line += csv_count_lines(before);
    read_buffer_consume(&c->buffer, before.size);
}

/* Passes the converted rows, and sets the malformed ones aside. It stops early after a repeated
 * header, since the rows behind that may have other columns. */
static sleet_status pass_rows(cursor *c, size_t *budget) {
    const uint64_t end = c->buffer.position.offset + c->rows.size;
    const uint64_t last_line = c->file->line + c->rows.lines;
    for (;;) {
        size_t row;
        const char *fault;
        SLEET_TRY(columns_find_fault(&c->columns, &row, &fault));
        if (!fault) break;
        pass_to(c, c->rows.starts[row]);
        bool was_header;
        const sleet_status status = refuse_row(c, fault, !c->columns.is_partly_read, &was_header);
        if (status != SLEET_OK || was_header) {
            *budget -= row + was_header;
            return status;
        }
    }
    c->file->line = last_line;
    read_buffer_consume(&c->buffer, (size_t)(end - c->buffer.position.offset));
    *budget -= c->rows.records;
    return SLEET_OK;
}

static sleet_status count_one(sleet_status status, size_t *budget) {
    *budget -= status == SLEET_OK;
    return status;
}

static sleet_status convert_rows(cursor *c, const csv_layout *layout, size_t skipped) {
    _Static_assert((int)CSV_PADDING >= TABLE_PADDING, "the converter reads past a cell's end");
    cell_table table = {.cells = c->rows.cells + skipped,
                        .rows = c->rows.count,
                        .width = layout->width,
                        .places = layout->cells,
                        .bytes = c->rows.size,
                        .ascii = c->rows.ascii};
    if (layout->header) {
        table.value_count = layout->header->value_count;
        table.value_places = layout->header->value_cells;
        table.value_names = layout->header->value_names;
    } else if (c->records->spreads) {
        return sleet_fail(c->ctx, SLEET_ERR_STATE,
                          "%s: its checkpoint does not have its header, which `values` needs",
                          c->file->source.name);
    }
    return columns_convert(&c->columns, table);
}

static sleet_status take_rows(cursor *c, size_t reach, size_t *budget) {
    size_t skipped;
    csv_layout layout = heading_row_layout(c->file->layout, &c->file->source.dialect, &skipped);
    layout.open_ended = is_numbered(c) && !sleet_fields_contains(c->config->values, "*");
    const size_t capacity = c->columns.batch.capacity;
    csv_rows *rows = &c->rows;
    csv_scan_rows(rows, &c->buffer.text, &layout, *budget < capacity ? *budget : capacity, reach);
    if (!rows->records) return count_one(refuse_record(c, &layout), budget);

    SLEET_TRY(convert_rows(c, &layout, skipped));
    const sleet_status status = pass_rows(c, budget);
    if (status == SLEET_OK || status == SLEET_AGAIN) SLEET_TRY(columns_emit(&c->columns));
    return status;
}

static sleet_status take_line_below_header(cursor *c, size_t reach, size_t *budget) {
    input_file *file = c->file;
    const csv_scanner *line = &c->scanner;
    const csv_result result = csv_scan(&c->scanner, &c->buffer.text, file->layout.delimiter);
    if (result == CSV_PARTIAL) return SLEET_AGAIN;
    if (result != CSV_RECORD) return count_one(refuse_line(c, result), budget);
    if (!csv_filled(line->cells, line->count) ||
        heading_goes_on(line, &file->layout, &file->source.dialect)) {
        pass_record(c);
        return count_one(SLEET_OK, budget);
    }
    /* A line that is replayed has a source of its own, and is not the file's first row. */
    if (c->records->source == &file->source)
        heading_note_row(line, c->buffer.text.bytes, &file->layout, &file->source.dialect);
    return take_rows(c, reach, budget);
}

/* Passes a line for which there is no layout. One that may hold readings is set aside. */
static sleet_status pass_stray_line(cursor *c, const char *fault) {
    const sleet_str line = str_cut(c->buffer.text.bytes, csv_line_size(c->buffer.text.bytes));
    const csv_result result = csv_scan_line(&c->scanner, &c->buffer.text);
    if (fault && c->records && strspn(line.data, ",;\t| ") < line.size) {
        if (result == CSV_PARTIAL) return SLEET_AGAIN;
        return result == CSV_RECORD ? set_record_aside(c, fault) : refuse_line(c, result);
    }
    c->file->skipping = true;
    return SLEET_OK;
}

static const char foreign_table[] = "the header of its table lacks a column that is wanted";

/* The rows of a new table must not be read by the header of the one before. */
static sleet_status take_due_header(cursor *c) {
    const sleet_status status = take_header(c);
    return status == SLEET_ERR_NOT_FOUND ? pass_stray_line(c, foreign_table) : status;
}

/* With no header, the first line that has enough cells gives the layout. */
static sleet_status take_first_row(cursor *c, size_t reach, size_t *budget) {
    const sleet_status status =
        c->file->layout.width ? SLEET_OK : match_header(c, c->file, &c->buffer.text);
    if (status == SLEET_OK) return c->records ? take_rows(c, reach, budget) : SLEET_END;
    if (status != SLEET_ERR_NOT_FOUND) return status;
    return count_one(pass_stray_line(c, "it has too few cells"), budget);
}

/* A file that replaces a followed one keeps the old columns, unless it begins with a header. */
static sleet_status take_opening_line(cursor *c, size_t reach, size_t *budget) {
    if (c->file->line == 0) *shown_by(c) &= ~(unsigned)DIALECT_NO_ROW_YET;
    if (c->file->line > TITLE_LINES_MAX) return lines_lack_header(c);
    if (is_numbered(c)) return take_first_row(c, reach, budget);
    const sleet_status status = take_header(c);
    if (status != SLEET_ERR_NOT_FOUND) return count_one(status, budget);
    if (c->file->layout.width) return take_rows(c, reach, budget);
    const bool is_title = !(*shown_by(c) & DIALECT_HEADER_DUE);
    return count_one(pass_stray_line(c, is_title ? NULL : foreign_table), budget);
}

static sleet_status pass_byte_order_mark(cursor *c) {
    sleet_str bytes = c->buffer.text.bytes;
    if (str_take(&bytes, "\xff\xfe") || str_take(&bytes, "\xfe\xff"))
        return sleet_fail(c->ctx, SLEET_ERR_INVALID, "%s is not UTF-8: set `encoding` to UTF-16",
                          c->file->source.name);
    if (str_take(&bytes, "\ufeff")) read_buffer_consume(&c->buffer, strlen("\ufeff"));
    return SLEET_OK;
}

sleet_status lines_take(cursor *c, size_t reach, size_t *budget) {
    const input_file *file = c->file;
    if (file->skipping) return count_one(skip_line(c), budget);
    if (file->line && file->layout.width) {
        if (!(*shown_by(c) & DIALECT_NO_ROW_YET)) return take_rows(c, reach, budget);
        if (*shown_by(c) & DIALECT_HEADER_DUE) return count_one(take_due_header(c), budget);
        return take_line_below_header(c, reach, budget);
    }
    if (c->buffer.position.offset == 0) SLEET_TRY(pass_byte_order_mark(c));
    if (c->config->format) return documents_take(c, reach, budget);
    return take_opening_line(c, reach, budget);
}
