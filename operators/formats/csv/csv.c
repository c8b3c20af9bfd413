/* The scanner goes from mark to mark (see marks.h). In most cells the first mark is the one that
 * ends the cell, so the bytes between are never looked at one by one. */
#include "csv.h"

#include "marks.h"

typedef struct scan {
    csv_text text;
    csv_limits limits;
    char delimiter;
    char *unquoted; /* where the text of the next cell with doubled quotes goes */
    bool ascii;     /* all cells so far are */

    /* The record in hand. */
    const char *start;
    size_t lines;
} scan;

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

static const char *end_of(const csv_text *text) {
    return text->bytes.data + text->bytes.size;
}

/* Lines */

/* Where the next line begins, from a line end or the padding. NULL if that takes more bytes. */
static inline const char *pass_line_end(const csv_text *text, const char *at) {
    const ptrdiff_t left = end_of(text) - at;
    if (left >= 2) return at + 1 + (at[0] == '\r' && at[1] == '\n');
    return text->last || (left == 1 && *at == '\n') ? at + left : NULL;
}

size_t csv_line_size(sleet_str bytes) {
    size_t size = strcspn(bytes.data, "\r\n");
    while (bytes.data[size] == '\0') size += 1 + strcspn(bytes.data + size + 1, "\r\n");
    return size;
}

static csv_result end_record(csv_scanner *scanner, const csv_text *text, size_t text_size) {
    const char *const next = pass_line_end(text, text->bytes.data + text_size);
    if (!next) return CSV_PARTIAL;
    scanner->text_size = text_size;
    scanner->size = (size_t)(next - text->bytes.data);
    return CSV_RECORD;
}

csv_result csv_scan_line(csv_scanner *scanner, const csv_text *text) {
    const size_t size = csv_line_size(text->bytes);
    scanner->lines = 1;
    return size > scanner->limits.bytes_max ? CSV_TOO_LONG : end_record(scanner, text, size);
}

/* Cells */

static bool is_past_limit(const scan *s, const char *at) {
    return (size_t)(at - s->start) > s->limits.bytes_max;
}

static bool ends_cell(char c, char delimiter) {
    return c == delimiter || is_line_end(c);
}

static const char *skip_blanks(const scan *s, const char *at) {
    while (is_blank(*at) && *at != s->delimiter) at++;
    return at;
}

static const char *next_mark(scan *s, const char *at) {
    uint32_t marks;
    while (!(marks = marks_find(at, s->delimiter))) at += MARKS_WIDTH;
    at += __builtin_ctz(marks);
    s->ascii &= (signed char)*at >= 0;
    return at;
}

static sleet_str undouble_quotes(scan *s, sleet_str quoted) {
    const char *const begin = s->unquoted;
    for (size_t i = 0; i < quoted.size; i += 1U + (quoted.data[i] == '"'))
        *s->unquoted++ = quoted.data[i];
    return (sleet_str){begin, (size_t)(s->unquoted - begin)};
}

/* `*end` is at the opening quote, and moves to what ends the cell. */
static csv_result cut_quoted_cell(scan *s, sleet_str *cell, const char **end) {
    const char *const begin = *end + 1, *at = begin;
    bool doubled = false;
    for (;; at++) {
        at = next_mark(s, at);
        if (is_past_limit(s, at + 1)) return CSV_BAD_QUOTE;
        if (at == end_of(&s->text)) return s->text.last ? CSV_BAD_QUOTE : CSV_PARTIAL;
        if (*at == '"' && *++at != '"') break;
        doubled |= *at == '"';
        const bool breaks_line = *at == '\r' || (*at == '\n' && at[-1] != '\r');
        if (breaks_line && ++s->lines > s->limits.lines_max) return CSV_BAD_QUOTE;
    }
    *cell = (sleet_str){begin, (size_t)(at - 1 - begin)};
    if (doubled) *cell = undouble_quotes(s, *cell);
    *end = skip_blanks(s, at);
    return ends_cell(**end, s->delimiter) ? CSV_RECORD : CSV_BAD_QUOTE;
}

/* Cuts the cell that begins at `cell->data` and holds a mark: a quote, a blank or anything but
 * printing ASCII. */
__attribute__((noinline)) static csv_result cut_marked_cell(scan *s, sleet_str *cell,
                                                            const char **end) {
    const char *const begin = *end = skip_blanks(s, cell->data);
    if (*begin == '"') return cut_quoted_cell(s, cell, end);
    const char *at = next_mark(s, begin);
    while (!ends_cell(*at, s->delimiter)) at = next_mark(s, at + 1);
    *cell = str_trim((sleet_str){begin, (size_t)(at - begin)});
    *end = at;
    return CSV_RECORD;
}

size_t csv_filled(const sleet_str *cells, size_t count) {
    while (count && cells[count - 1].size == 0) count--;
    return count;
}

/* Records */

typedef struct record {
    csv_result result;
    size_t count;
    const char *end; /* of its text */
} record;

/* Cuts the record that begins at `start` into at most CSV_CELLS_MAX cells. One that is too long is
 * reported as a bad quote, which is the cause unless its first line alone is too long. */
__attribute__((always_inline)) static inline record cut_record(scan *s, const char *start,
                                                               char delimiter, sleet_str *cells) {
    s->start = start;
    s->lines = 1;
    const char *block = start, *end = start;
    uint32_t marks = marks_find(block, delimiter);
    sleet_str *cell = cells;
    for (const char *begin = start; cell < cells + CSV_CELLS_MAX; begin = end + 1) {
        while (!marks) marks = marks_find(block += MARKS_WIDTH, delimiter);
        end = block + (unsigned)__builtin_ctz(marks);
        marks &= marks - 1;
        *cell++ = (sleet_str){begin, (size_t)(end - begin)};
        if (*end == delimiter) continue;
        if (__builtin_expect(!is_line_end(*end), false)) {
            const char *cell_end;
            const csv_result result = cut_marked_cell(s, cell - 1, &cell_end);
            if (result != CSV_RECORD) return (record){.result = result};
            end = cell_end;
            block = end + 1;
            marks = marks_find(block, delimiter);
            if (*end == delimiter) continue;
        }
        return (record){is_past_limit(s, end) ? CSV_BAD_QUOTE : CSV_RECORD, (size_t)(cell - cells),
                        end};
    }
    return (record){.result = is_past_limit(s, end) ? CSV_BAD_QUOTE : CSV_TOO_WIDE};
}

csv_result csv_scan(csv_scanner *scanner, const csv_text *text, char delimiter) {
    const csv_result first_line = csv_scan_line(scanner, text);
    if (first_line != CSV_RECORD) return first_line;
    scan s = {*text, scanner->limits, delimiter, .unquoted = scanner->unquoted};
    const record found = cut_record(&s, text->bytes.data, delimiter, scanner->cells);
    if (found.result != CSV_RECORD) return found.result;
    scanner->count = found.count;
    scanner->lines = s.lines;
    return end_record(scanner, text, (size_t)(found.end - text->bytes.data));
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

void csv_scan_rows(csv_rows *rows, const csv_text *text, const csv_layout *layout,
                   size_t records_max, size_t bytes_max) {
    const char delimiter = layout->delimiter;
    scan s = {*text, rows->limits, delimiter, .unquoted = rows->unquoted, .ascii = true};
    const char *const data = text->bytes.data, *at = data;
    const char *const stop = data + least(least(bytes_max, CSV_ROWS_BYTES), text->bytes.size);
    records_max = least(least(records_max, CSV_ROWS_MAX), CSV_ROWS_CELLS / layout->width + 1);

    sleet_str *cells = rows->cells;
    csv_place *start = rows->starts;
    size_t records = 0, lines = 0;
    for (; records < records_max && at < stop; records++) {
        const record found = cut_record(&s, at, delimiter, cells);
        const char *const next = found.result == CSV_RECORD ? pass_line_end(text, found.end) : NULL;
        if (!next) break;
        if (cells[0].size || csv_filled(cells, found.count)) {
            if (!csv_fits(layout, cells, found.count) || (next == found.end && text->cut)) break;
            *start++ = (csv_place){(uint32_t)(at - data), (uint32_t)lines};
            cells += layout->width;
        }
        lines += s.lines;
        at = next;
    }
    rows->count = (size_t)(start - rows->starts);
    rows->records = records;
    rows->ascii = s.ascii;
    rows->end = (csv_place){(uint32_t)(at - data), (uint32_t)lines};
}
