/* The scanner goes from mark to mark (see marks.h). In most cells the first mark is the one that
 * ends the cell, so the bytes between are never looked at one by one. */
#include "csv.h"

#include "marks.h"

_Static_assert(CSV_CELLS_ROOM >= CSV_CELLS_MAX + MARKS_WIDTH, "a block may be all delimiters");

typedef struct scan {
    csv_text text;
    csv_limits limits;
    char delimiter;
    char *unquoted; /* where the text of the next cell with doubled quotes goes */
    bool ascii;     /* all cells so far are */

    /* The record in hand, once a cell of it has held a mark. */
    const char *start;
    size_t lines;
} scan;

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

size_t csv_count_lines(sleet_str bytes) {
    size_t count = 0;
    for (size_t i = 0; i < bytes.size; i++)
        count += bytes.data[i] == '\n' || (bytes.data[i] == '\r' && bytes.data[i + 1] != '\n');
    return count;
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

static bool is_too_long(const scan *s, const char *start, const char *end) {
    return (size_t)(end - start) > s->limits.bytes_max;
}

static bool ends_cell(char c, char delimiter) {
    return c == delimiter || csv_is_line_end(c);
}

static const char *skip_blanks(const scan *s, const char *at) {
    while (is_blank(*at) && *at != s->delimiter) at++;
    return at;
}

static const char *next_mark(scan *s, const char *at) {
    marks found = marks_find(at, s->delimiter);
    while (!(found.delimiters | found.others)) found = marks_find(at += MARKS_WIDTH, s->delimiter);
    at += __builtin_ctz(found.delimiters | found.others);
    s->ascii &= (signed char)*at > 0;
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
        if (is_too_long(s, s->start, at + 1)) return CSV_BAD_QUOTE;
        if (at == end_of(&s->text)) return s->text.last ? CSV_BAD_QUOTE : CSV_PARTIAL;
        if (*at == '"' && *++at != '"') break;
        doubled |= *at == '"';
        const bool breaks_line = *at == '\r' || (*at == '\n' && at[-1] != '\r');
        if (breaks_line && ++s->lines > s->limits.lines_max) return CSV_BAD_QUOTE;
    }
    *cell = (sleet_str){begin, (size_t)(at - 1 - begin)};
    if (doubled) *cell = undouble_quotes(s, *cell);
    *end = skip_blanks(s, at);
    const bool ends_at_tab = s->delimiter == ' ' && *end != at;
    return ends_at_tab || ends_cell(**end, s->delimiter) ? CSV_RECORD : CSV_BAD_QUOTE;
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
    const sleet_str *cells_end;
    const char *end; /* of its text */
    size_t lines;
} record;

/* `next` is where the cell after the last that was cut begins. */
static record refuse_wide(const scan *s, const char *start, const sleet_str *cells, size_t count,
                          const char *next) {
    const char *const end = (count > CSV_CELLS_MAX ? cells[CSV_CELLS_MAX].data : next) - 1;
    return (record){.result = is_too_long(s, start, end) ? CSV_BAD_QUOTE : CSV_TOO_WIDE};
}

/* cut_record for columns that are aligned with blanks, most of whose bytes are marks. */
__attribute__((noinline)) static record cut_aligned_record(scan *s, const char *start,
                                                           sleet_str *cells) {
    s->start = start;
    s->lines = 1;
    cells[0] = (sleet_str){start, 0};
    const char *at = start;
    for (size_t count = 0;; count++) {
        while (is_blank(*at)) at++;
        if (csv_is_line_end(*at)) return (record){CSV_RECORD, cells + count + !count, at, s->lines};
        if (count == CSV_CELLS_MAX) return refuse_wide(s, start, cells, count, at + 1);
        const char *const begin = at;
        if (*begin == '"') {
            const csv_result result = cut_quoted_cell(s, &cells[count], &at);
            if (result != CSV_RECORD) return (record){.result = result};
            continue;
        }
        for (; !is_blank(*at) && !csv_is_line_end(*at); at++) s->ascii &= (signed char)*at > 0;
        cells[count] = (sleet_str){begin, (size_t)(at - begin)};
    }
}

/* Cuts the record that begins at `start`, into room for CSV_CELLS_ROOM cells. Its length is left
 * for the caller to check. */
__attribute__((always_inline)) static inline record cut_record(scan *s, const char *start,
                                                               char delimiter, sleet_str *cells) {
    if (__builtin_expect(delimiter == ' ', false)) return cut_aligned_record(s, start, cells);
    sleet_str *cell = cells;
    size_t lines = 1;
    for (const char *block = start, *begin = start;;) {
        const marks found = marks_find(block, delimiter);
        /* The cells that end before any other mark need no further look. */
        for (uint32_t ends = found.delimiters & (found.others ^ (found.others - 1)); ends;
             ends &= ends - 1) {
            const char *const end = block + (unsigned)__builtin_ctz(ends);
            *cell++ = (sleet_str){begin, (size_t)(end - begin)};
            begin = end + 1;
        }
        if (cell >= cells + CSV_CELLS_MAX)
            return refuse_wide(s, start, cells, (size_t)(cell - cells), begin);
        if (!found.others) {
            block += MARKS_WIDTH;
            continue;
        }
        const char *const mark = block + (unsigned)__builtin_ctz(found.others);
        *cell++ = (sleet_str){begin, (size_t)(mark - begin)};
        if (__builtin_expect(csv_is_line_end(*mark), true))
            return (record){CSV_RECORD, cell, mark, lines};

        const char *end;
        s->start = start;
        s->lines = lines;
        const csv_result result = cut_marked_cell(s, cell - 1, &end);
        lines = s->lines;
        if (result != CSV_RECORD || *end != delimiter) return (record){result, cell, end, lines};
        block = begin = end + 1;
    }
}

csv_result csv_scan(csv_scanner *scanner, const csv_text *text, char delimiter) {
    const csv_result first_line = csv_scan_line(scanner, text);
    if (first_line != CSV_RECORD) return first_line;
    const char *const start = text->bytes.data;
    scan s = {*text, scanner->limits, delimiter, .unquoted = scanner->unquoted};
    const record found = cut_record(&s, start, delimiter, scanner->cells);
    if (found.result != CSV_RECORD) return found.result;
    if (is_too_long(&s, start, found.end)) return CSV_BAD_QUOTE; /* the first line is not */
    scanner->count = (size_t)(found.cells_end - scanner->cells);
    scanner->lines = found.lines;
    return end_record(scanner, text, (size_t)(found.end - start));
}

/* Rows */

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

typedef enum record_kind { ROW, EMPTY, NO_ROW } record_kind;

static record_kind classify(const scan *s, const csv_layout *layout, const char *start,
                            const sleet_str *cells, record found) {
    if (found.result != CSV_RECORD || is_too_long(s, start, found.end)) return NO_ROW;
    const char *const next = pass_line_end(&s->text, found.end);
    const size_t count = (size_t)(found.cells_end - cells);
    if (!next) return NO_ROW;
    if (!csv_filled(cells, count)) return EMPTY;
    const bool is_cut = next == found.end && csv_may_be_cut(layout, &s->text, count);
    return csv_fits(layout, cells, count, found.lines) && !is_cut ? ROW : NO_ROW;
}

void csv_scan_rows(csv_rows *rows, const csv_text *text, const csv_layout *layout,
                   size_t records_max, size_t bytes_max) {
    const char delimiter = layout->delimiter;
    const size_t width = layout->width;
    scan s = {*text, rows->limits, delimiter, .unquoted = rows->unquoted, .ascii = true};
    const char *at = text->bytes.data;
    const char *const stop = at + least(least(bytes_max, CSV_ROWS_BYTES), text->bytes.size);
    records_max = least(least(records_max, CSV_ROWS_MAX), CSV_ROWS_CELLS / width + 1);

    /* A record whose line end lies before this is whole and not too long, and another follows. */
    const char *const clear = at + least((size_t)(stop - at), s.limits.bytes_max);

    sleet_str *cells = rows->cells;
    const char **start = rows->starts, **starts_end = start + records_max;
    size_t extra_lines = 0;
    for (bool more = at < stop; more && start < starts_end;) {
        const record found = cut_record(&s, at, delimiter, cells);
        /* Most records are plainly rows, and need not be classified. */
        if (found.result == CSV_RECORD && found.end + 2 < clear &&
            found.cells_end == cells + width && (cells->size || cells[width - 1].size) &&
            found.lines == 1) {
            *start++ = at;
            cells += width;
            at = found.end + 1;
            if (*found.end == '\r') at += *at == '\n';
            continue;
        }
        const record_kind kind = classify(&s, layout, at, cells, found);
        if (kind == NO_ROW) break;
        if (kind == ROW) {
            *start++ = at;
            cells += width;
        } else {
            starts_end--; /* an empty record counts against the limit too */
        }
        extra_lines += found.lines - 1;
        at = pass_line_end(text, found.end);
        more = at < stop;
    }
    rows->count = (size_t)(start - rows->starts);
    rows->records = rows->count + (size_t)(rows->starts + records_max - starts_end);
    rows->size = (size_t)(at - text->bytes.data);
    rows->lines = rows->records + extra_lines;
    rows->ascii = s.ascii;
}
