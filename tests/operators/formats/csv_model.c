#include "csv_model.h"

#include "operators/formats/spelling.h"

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

/* The record's text ends at `at`, where a line end or the padding stands. */
static csv_result end_record(csv_scanner *scanner, const csv_text *text, size_t at) {
    const char *data = text->bytes.data;
    const size_t left = text->bytes.size - at;
    if (at > scanner->limits.bytes_max) return CSV_TOO_LONG;
    scanner->text_size = at;
    if (left >= 2) {
        scanner->size = at + 1 + (data[at] == '\r' && data[at + 1] == '\n');
        return CSV_RECORD;
    }
    scanner->size = at + left;
    return text->last || (left == 1 && data[at] == '\n') ? CSV_RECORD : CSV_PARTIAL;
}

typedef struct walk {
    const csv_text *text;
    char delimiter;
    size_t at;
    char *unquoted; /* where the next cell's text goes */
} walk;

static void skip_blanks(walk *w) {
    const char *data = w->text->bytes.data;
    while (is_blank(data[w->at]) && data[w->at] != w->delimiter) w->at++;
}

static bool at_cell_end(const walk *w) {
    const char c = w->text->bytes.data[w->at];
    return c == w->delimiter || is_line_end(c) || (w->delimiter == ' ' && is_blank(c));
}

static csv_result take_quoted(csv_scanner *scanner, walk *w, sleet_str *cell) {
    const char *data = w->text->bytes.data;
    char *out = w->unquoted;
    size_t at = w->at + 1;
    for (;; at++) {
        if (at >= scanner->limits.bytes_max) return CSV_BAD_QUOTE;
        if (at == w->text->bytes.size) return w->text->last ? CSV_BAD_QUOTE : CSV_PARTIAL;
        const char c = data[at];
        if (c == '"' && data[++at] != '"') break;
        if ((c == '\r' || (c == '\n' && data[at - 1] != '\r')) &&
            ++scanner->lines > scanner->limits.lines_max)
            return CSV_BAD_QUOTE;
        *out++ = c;
    }
    *cell = (sleet_str){w->unquoted, (size_t)(out - w->unquoted)};
    w->unquoted = out;
    w->at = at;
    if (w->delimiter != ' ') skip_blanks(w);
    return at_cell_end(w) ? CSV_RECORD : CSV_BAD_QUOTE;
}

static csv_result take_cells(csv_scanner *scanner, walk *w) {
    const char *data = w->text->bytes.data;
    for (scanner->count = 0; scanner->count < CSV_CELLS_MAX; w->at++) {
        sleet_str *cell = &scanner->cells[scanner->count++];
        skip_blanks(w);
        const size_t begin = w->at;
        if (data[begin] == '"') {
            const csv_result result = take_quoted(scanner, w, cell);
            if (result != CSV_RECORD) return result;
        } else {
            while (!at_cell_end(w)) w->at++;
            *cell = str_trim((sleet_str){data + begin, w->at - begin});
        }
        if (w->at > scanner->limits.bytes_max) return CSV_BAD_QUOTE;
        if (data[w->at] != w->delimiter) return end_record(scanner, w->text, w->at);
    }
    return CSV_TOO_WIDE;
}

static csv_result take_aligned_cells(csv_scanner *scanner, walk *w) {
    const char *data = w->text->bytes.data;
    scanner->cells[0] = (sleet_str){data, 0};
    for (size_t count = 0;; count++) {
        while (is_blank(data[w->at])) w->at++;
        scanner->count = count ? count : 1;
        const size_t begin = w->at;
        if (is_line_end(data[begin]) || count == CSV_CELLS_MAX) {
            if (begin > scanner->limits.bytes_max) return CSV_BAD_QUOTE;
            return is_line_end(data[begin]) ? end_record(scanner, w->text, begin) : CSV_TOO_WIDE;
        }
        if (data[begin] == '"') {
            const csv_result result = take_quoted(scanner, w, &scanner->cells[count]);
            if (result != CSV_RECORD) return result;
        } else {
            while (!at_cell_end(w)) w->at++;
            scanner->cells[count] = (sleet_str){data + begin, w->at - begin};
        }
    }
}

csv_result csv_model_scan(csv_scanner *scanner, const csv_text *text, char delimiter) {
    size_t size = 0;
    while (!is_line_end(text->bytes.data[size])) size++;
    const csv_result first_line = end_record(scanner, text, size);
    if (first_line != CSV_RECORD) return first_line;
    scanner->lines = 1;
    walk w = {.text = text, .delimiter = delimiter, .unquoted = scanner->unquoted};
    return delimiter == ' ' ? take_aligned_cells(scanner, &w) : take_cells(scanner, &w);
}
