#include "csv.h"

#include "marks.h"

static bool is_line_end(char c) {
    return c == '\n' || c == '\r';
}

/* The record's text ends at `at`, where a line end or the padding stands. */
static inline csv_result end_record(csv_scanner *scanner, const csv_text *text, size_t at) {
    const char *data = text->bytes.data;
    const size_t left = text->bytes.size - at;
    if (at > scanner->bytes_max) return CSV_TOO_LONG;
    scanner->text_size = at;
    if (left >= 2) {
        scanner->size = at + 1 + (data[at] == '\r' && data[at + 1] == '\n');
        return CSV_RECORD;
    }
    scanner->size = at + left;
    return text->last || (left == 1 && data[at] == '\n') ? CSV_RECORD : CSV_PARTIAL;
}

size_t csv_line_size(sleet_str bytes) {
    size_t size = strcspn(bytes.data, "\r\n");
    while (bytes.data[size] == '\0') size += 1 + strcspn(bytes.data + size + 1, "\r\n");
    return size;
}

csv_result csv_scan_line(csv_scanner *scanner, const csv_text *text) {
    scanner->lines = 1;
    return end_record(scanner, text, csv_line_size(text->bytes));
}

size_t csv_filled(const csv_scanner *scanner) {
    size_t filled = scanner->count;
    while (filled && scanner->cells[filled - 1].size == 0) filled--;
    return filled;
}

/* A byte at a time */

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
    return c == w->delimiter || is_line_end(c);
}

static csv_result take_quoted(csv_scanner *scanner, walk *w, sleet_str *cell) {
    const char *data = w->text->bytes.data;
    char *out = w->unquoted;
    size_t at = w->at + 1;
    for (;; at++) {
        if (at >= scanner->bytes_max) return CSV_BAD_QUOTE;
        if (at == w->text->bytes.size) return w->text->last ? CSV_BAD_QUOTE : CSV_PARTIAL;
        const char c = data[at];
        if (c == '"' && data[++at] != '"') break;
        if ((c == '\r' || (c == '\n' && data[at - 1] != '\r')) &&
            ++scanner->lines > scanner->lines_max)
            return CSV_BAD_QUOTE;
        *out++ = c;
    }
    *cell = (sleet_str){w->unquoted, (size_t)(out - w->unquoted)};
    w->unquoted = out;
    w->at = at;
    skip_blanks(w);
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
        if (w->at > scanner->bytes_max) return CSV_BAD_QUOTE;
        if (data[w->at] != w->delimiter) return end_record(scanner, w->text, w->at);
    }
    return CSV_TOO_WIDE;
}

csv_result csv_scan_bytewise(csv_scanner *scanner, const csv_text *text, char delimiter) {
    const csv_result first_line = csv_scan_line(scanner, text);
    if (first_line != CSV_RECORD) return first_line;
    scanner->ascii = false;
    walk w = {.text = text, .delimiter = delimiter, .unquoted = scanner->unquoted};
    return take_cells(scanner, &w);
}

/* From mark to mark */

static void trim_cells(csv_scanner *scanner) {
    for (size_t i = 0; i < scanner->count; i++) scanner->cells[i] = str_trim(scanner->cells[i]);
}

csv_result csv_scan(csv_scanner *scanner, const csv_text *text, char delimiter) {
    const char *data = text->bytes.data;
    size_t count = 0, begin = 0;
    bool plain = true;
    /* One block adds at most MARKS_WIDTH cells. */
    for (size_t block = 0; count < CSV_CELLS_MAX - MARKS_WIDTH; block += MARKS_WIDTH) {
        for (uint32_t marks = marks_find(data + block, delimiter); marks; marks &= marks - 1) {
            const size_t at = block + (size_t)__builtin_ctz(marks);
            const char c = data[at];
            if (c == delimiter) {
                scanner->cells[count++] = (sleet_str){data + begin, at - begin};
                begin = at + 1;
            } else if (is_line_end(c)) {
                scanner->cells[count] = (sleet_str){data + begin, at - begin};
                scanner->count = count + 1;
                scanner->lines = 1;
                scanner->ascii = plain;
                if (!plain) trim_cells(scanner);
                return end_record(scanner, text, at);
            } else if (c == '"') {
                return csv_scan_bytewise(scanner, text, delimiter);
            } else {
                plain = false;
            }
        }
    }
    return csv_scan_bytewise(scanner, text, delimiter);
}
