#include "csv_model.h"
#include "operators/formats/csv/marks.h"
#include "support/check.h"
#include "support/files.h"

enum { TEXT_MAX = 16384 };

static char unquoted[TEXT_MAX];
static csv_scanner scanner = {.unquoted = unquoted};

typedef csv_result scan_function(csv_scanner *scanner, const csv_text *text, char delimiter);

/* The result, and for a record its cells and sizes. */
static const char *scan_with(scan_function *scan, sleet_str bytes, bool last, char delimiter) {
    static char padded[TEXT_MAX + CSV_PADDING];
    memcpy(padded, bytes.data, bytes.size);
    memset(padded + bytes.size, 0, CSV_PADDING);
    padded[bytes.size] = '\n';
    static const char *const faults[] = {NULL, "partial", "too long", "bad quote", "too wide"};
    const csv_result result =
        scan(&scanner, &(csv_text){{padded, bytes.size}, .last = last}, delimiter);
    if (result != CSV_RECORD) return faults[result];
    const char *text = "";
    for (size_t i = 0; i < scanner.count; i++)
        text = scratch_printf("%s[%.*s]", text, (int)scanner.cells[i].size, scanner.cells[i].data);
    return scratch_printf("%s %zu/%zu/%zu", text, scanner.text_size, scanner.size, scanner.lines);
}

static const char *scan(const char *text, bool last) {
    return scan_with(csv_scan, str_of(text), last, ',');
}

static void set_limits(size_t bytes_max, size_t lines_max) {
    scanner.limits = (csv_limits){bytes_max, lines_max};
}

static void test_every_line_end_ends_a_record(void) {
    set_limits(100, 10);
    CHECK_TEXT(scan("a,b\nc", false), "[a][b] 3/4/1");
    CHECK_TEXT(scan("a,b\r\nc", false), "[a][b] 3/5/1");
    CHECK_TEXT(scan("a,b\rc", false), "[a][b] 3/4/1");
    CHECK_TEXT(scan("a,b", true), "[a][b] 3/3/1");
    CHECK_TEXT(scan("a,b", false), "partial");
    CHECK_TEXT(scan("a,b\r", false), "partial");
}

static void test_quotes_keep_what_is_inside_them(void) {
    set_limits(100, 10);
    CHECK_TEXT(scan(" a , \" b,\"\"\" ,5\" pipe\n", false), "[a][ b,\"][5\" pipe] 21/22/1");
    CHECK_TEXT(scan("\"a\r\nb\nc\",\n", false), "[a\r\nb\nc][] 9/10/3");
    CHECK_TEXT(scan("\"a\"b,c\n", false), "bad quote");
    CHECK_TEXT(scan("\"a\nb\n", false), "partial");
    CHECK_TEXT(scan("\"a\nb\n", true), "bad quote");
}

static void test_limits_are_exact(void) {
    set_limits(5, 2);
    CHECK_TEXT(scan("12345\n", false), "[12345] 5/6/1");
    CHECK_TEXT(scan("123456", false), "too long");
    CHECK_TEXT(scan("\"1\n3\"\n", false), "[1\n3] 5/6/2");
    CHECK_TEXT(scan("\"1\n34\"\n", false), "bad quote");
    CHECK_TEXT(scan("\"\n\n\"\n", false), "bad quote");

    set_limits(TEXT_MAX, 2);
    static char commas[CSV_CELLS_MAX + CSV_PADDING];
    memset(commas, ',', CSV_CELLS_MAX);
    CHECK_TEXT(scan(commas, true), "too wide");
    commas[CSV_CELLS_MAX - 1] = '\n';
    CHECK_INT(csv_scan(&scanner, &(csv_text){{commas, CSV_CELLS_MAX - 1}, .last = true}, ','),
              CSV_RECORD);
    CHECK_INT(scanner.count, CSV_CELLS_MAX);
}

static void test_vectors_and_words_mark_the_same_bytes(void) {
    random_seed(1);
    for (int round = 0; round < 20000; round++) {
        const char delimiter = (char)(1 + random_below(127));
        char bytes[MARKS_WIDTH];
        marks expected = {0};
        for (size_t i = 0; i < MARKS_WIDTH; i++) {
            const uint8_t byte = random_below(8) ? (uint8_t)random_next() : (uint8_t)delimiter;
            bytes[i] = (char)byte;
            if (bytes[i] == delimiter)
                expected.delimiters |= UINT32_C(1) << i;
            else if (byte < '#' || byte >= 0x80)
                expected.others |= UINT32_C(1) << i;
        }
        const marks found[] = {marks_by_words(bytes, delimiter), marks_find(bytes, delimiter)};
        for (size_t i = 0; i < 2; i++) {
            CHECK_INT(found[i].delimiters, expected.delimiters);
            CHECK_INT(found[i].others, expected.others);
        }
    }
}

static sleet_str random_text(char *text, size_t size_max) {
    static const char rare[] = ",,,;\t  \"\"\r\n!\xc3";
    const size_t size = random_below(size_max), odds = 2 + random_below(20);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(random_below(odds) ? 'x' : rare[random_below(sizeof rare - 1)]);
    return (sleet_str){text, size};
}

static void test_the_scanner_agrees_with_the_model_on_any_part_of_the_input(void) {
    random_seed(2);
    for (int round = 0; round < 20000; round++) {
        char room[120];
        const sleet_str text = random_text(room, sizeof room);
        const char delimiter = ",;\t "[random_below(4)];
        set_limits(1 + random_below(150), 1 + random_below(4));
        const char *whole = scan_with(csv_model_scan, text, true, delimiter);
        CHECK_TEXT(scan_with(csv_scan, text, true, delimiter), whole);
        const sleet_str part = str_cut(text, random_below(text.size + 1));
        const char *early = scan_with(csv_scan, part, false, delimiter);
        if (strcmp(early, "partial") == 0)
            CHECK(part.size <= scanner.limits.bytes_max + 1);
        else
            CHECK_TEXT(early, whole);
    }
}

/* Whatever rows are found together must be those that the model finds one by one. */
static void check_rows(const csv_rows *rows, csv_text text, const csv_layout *layout) {
    const sleet_str whole = text.bytes;
    size_t row = 0, lines = 0;
    for (size_t record = 0; record < rows->records; record++) {
        CHECK_INT(csv_model_scan(&scanner, &text, layout->delimiter), CSV_RECORD);
        if (csv_filled(scanner.cells, scanner.count)) {
            CHECK(csv_fits(layout, scanner.cells, scanner.count, scanner.lines));
            CHECK(rows->starts[row] == text.bytes.data);
            CHECK_INT(csv_count_lines(str_cut(whole, whole.size - text.bytes.size)), lines);
            for (size_t i = 0; i < layout->named; i++) {
                const sleet_str cell = rows->cells[row * layout->width + i];
                CHECK_INT(cell.size, scanner.cells[i].size);
                CHECK(memcmp(cell.data, scanner.cells[i].data, cell.size) == 0);
                CHECK(!rows->ascii || !memchr(cell.data, '\xc3', cell.size));
            }
            row++;
        }
        lines += scanner.lines;
        text.bytes = str_after(text.bytes, scanner.size);
    }
    CHECK_INT(rows->count, row);
    CHECK_INT(rows->size, whole.size - text.bytes.size);
    CHECK_INT(rows->lines, lines);
    if (text.bytes.size && csv_model_scan(&scanner, &text, layout->delimiter) == CSV_RECORD)
        CHECK(!csv_fits(layout, scanner.cells, scanner.count, scanner.lines));
}

static void test_rows_are_scanned_up_to_the_first_that_does_not_fit(void) {
    static char rows_room[TEXT_MAX];
    static csv_rows rows = {.unquoted = rows_room};
    size_t found = 0;
    random_seed(3);
    for (int round = 0; round < 20000; round++) {
        char room[200 + CSV_PADDING] = {0};
        const csv_text text = {random_text(room, 200), .last = random_below(2)};
        room[text.bytes.size] = '\n';
        const csv_layout layout = {",;\t "[random_below(4)], 2 + random_below(6),
                                   .named = 1 + random_below(2), .ragged = true};
        set_limits(1 + random_below(150), 1 + random_below(4));
        rows.limits = scanner.limits;
        csv_scan_rows(&rows, &text, &layout, SIZE_MAX, SIZE_MAX);
        check_rows(&rows, text, &layout);
        found += rows.count;
    }
    CHECK(found > 10000);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_every_line_end_ends_a_record),
        TEST(test_quotes_keep_what_is_inside_them),
        TEST(test_limits_are_exact),
        TEST(test_vectors_and_words_mark_the_same_bytes),
        TEST(test_the_scanner_agrees_with_the_model_on_any_part_of_the_input),
        TEST(test_rows_are_scanned_up_to_the_first_that_does_not_fit),
    };
    return RUN_SUITE("csv", cases, argc, argv);
}
