/* The short way through a CSV file's usual rows: lines without quotes or blanks, whose cells are
 * text, plain numbers and an epoch time. It does just what lines.c would, and leaves every other
 * row to it. It takes a stride of rows a column at a time, so that each loop does one small thing.
 */
#include "cursor.h"
#include "operators/formats/cell.h"
#include "operators/formats/csv/marks.h"
#include "operators/formats/figures.h"

enum { CELLS_MAX = 512, ROWS_MAX = READER_ROWS_MAX, TEXT_BYTES_MAX = 16 << 10 };
enum { BLOCK_BYTES = 2 * MARKS_WIDTH, MARKS_AT_ONCE = 8 };

typedef struct stride {
    const char *text;
    size_t line_marks; /* one after each cell, and with CRLF one more */
    size_t rows;
    uint16_t starts[1 + CELLS_MAX + BLOCK_BYTES + MARKS_AT_ONCE]; /* 0, and after each mark */
    sleet_value values[CELLS_MAX];
} stride;

static bool suits(const cursor *c) {
    const sleet_record_reader *reader = c->records;
    const input_file *file = c->file;
    return reader && file->line && file->layout.width && file->layout.width < CELLS_MAX &&
           !file->skipping && !reader->sniffing && !reader->empty_count &&
           !reader->rules->missing && reader->column_count == reader->count &&
           reader->count <= CELLS_MAX;
}

static size_t least(size_t a, uint64_t b) {
    return b < a ? (size_t)b : a;
}

/* Cutting */

/* Lists the marks until there are `wanted`, or `size` bytes are passed, and returns their number.
 * It writes several at a time whether or not they are there, which spares a branch for each. */
static inline size_t list_marks_with(stride *s, size_t size, char delimiter, size_t wanted,
                                     marks_finder *find) {
    const char *const text = s->text;
    size_t count = 0;
    for (size_t block = 0; block < size && count < wanted; block += BLOCK_BYTES) {
        uint64_t marks = find(text + block, delimiter) |
                         (uint64_t)find(text + block + MARKS_WIDTH, delimiter) << MARKS_WIDTH;
        uint16_t *start = &s->starts[1 + count];
        count += (size_t)__builtin_popcountll(marks);
        do {
            for (size_t i = 0; i < MARKS_AT_ONCE; i++, marks &= marks - 1)
                *start++ = (uint16_t)(block + 1 + (marks ? (size_t)__builtin_ctzll(marks) : 64));
        } while (marks);
    }
    return count;
}

#ifdef __x86_64__
__attribute__((target("avx2,bmi,popcnt"), flatten)) static size_t
list_marks_avx2(stride *s, size_t size, char delimiter, size_t wanted) {
    return list_marks_with(s, size, delimiter, wanted, marks_by_avx2);
}
#endif

static size_t list_marks(stride *s, size_t size, char delimiter, size_t wanted) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
        return list_marks_avx2(s, size, delimiter, wanted);
#endif
    return list_marks_with(s, size, delimiter, wanted, marks_find);
}

/* Keeps the rows up to the first that lacks `expected` at `offset` from one of its starts. */
static void expect(stride *s, size_t start, ptrdiff_t offset, char expected) {
    const uint16_t *starts = &s->starts[start];
    size_t row = 0;
    for (; row < s->rows && s->text[*starts + offset] == expected; row++) starts += s->line_marks;
    s->rows = row;
}

/* Cuts up to `most` lines that end before `limit`, and have their marks where the header has. */
static void cut_lines(stride *s, const csv_layout *layout, size_t limit, size_t most) {
    const size_t cells = layout->width;
    const bool crlf = s->text[strcspn(s->text, "\r\n")] == '\r';
    s->starts[0] = 0;
    s->line_marks = cells + crlf;
    const size_t count = list_marks(s, limit, layout->delimiter, most * s->line_marks);
    s->rows = least(most, count / s->line_marks);
    while (s->rows && s->starts[s->rows * s->line_marks] >= limit) s->rows--;

    for (size_t cell = 1; cell < cells; cell++) expect(s, cell, -1, layout->delimiter);
    expect(s, cells, -1, crlf ? '\r' : '\n');
    if (crlf) expect(s, cells, 0, '\n');
}

/* Converting. Each returns how many rows it took, up to the first cell that is not plain. */

typedef struct column {
    const char *text;
    const uint16_t *starts;
    sleet_value *values;
    size_t rows, starts_step, values_step;
} column;

static inline sleet_str cell_of(const column *c) {
    return (sleet_str){c->text + c->starts[0], (size_t)c->starts[1] - c->starts[0] - 1};
}

static inline void step_down(column *c) {
    c->starts += c->starts_step;
    c->values += c->values_step;
}

__attribute__((noinline)) static size_t convert_texts(column c) {
    size_t row = 0;
    for (; row < c.rows && cell_of(&c).size; row++, step_down(&c))
        *c.values =
            (sleet_value){SLEET_STRING, (uint32_t)cell_of(&c).size, .data = cell_of(&c).data};
    return row;
}

static void pad_words(uint64_t *words, size_t count) {
    memset(words + count, 0, FIGURES_STEP * sizeof *words);
}

/* The last eight digits are read as figures, and those before them once for as long as they stay.
 */
__attribute__((noinline)) static size_t convert_times(column c, const sleet_record_reader *reader) {
    uint64_t words[ROWS_MAX + FIGURES_STEP];
    epoch_prefix prefix = {0};
    sleet_duration step = 0;
    size_t count = 0;
    for (column down = c; count < c.rows; count++, step_down(&down)) {
        const sleet_str cell = cell_of(&down);
        if (!epoch_prefix_begins(&prefix, cell)) {
            prefix = times_read_prefix(cell, reader->times.unit);
            if (!prefix.size || (count && prefix.step != step)) break;
            step = prefix.step;
        }
        words[count] = figures_word(cell.data + cell.size - EPOCH_LOW_DIGITS, EPOCH_LOW_DIGITS);
        *down.values = sleet_timestamp(prefix.time);
    }
    pad_words(words, count);
    figures_to_integers(words, count);

    const sleet_time horizon = reader->horizon;
    size_t row = 0;
    for (; row < count && words[row] != FIGURES_NONE; row++, step_down(&c)) {
        sleet_time time;
        if (__builtin_add_overflow(c.values->time, (int64_t)words[row] * step, &time) ||
            time > horizon)
            break;
        c.values->time = time;
    }
    return row;
}

__attribute__((noinline)) static size_t convert_numbers(column c) {
    uint64_t words[ROWS_MAX + FIGURES_STEP], kinds[ROWS_MAX + FIGURES_STEP];
    column down = c;
    for (size_t row = 0; row < c.rows; row++, step_down(&down)) {
        const sleet_str cell = cell_of(&down);
        const size_t negative = cell.data[0] == '-', size = cell.size - negative;
        const bool fits = size >= 1 && size <= 8 && (size > 1 || cell.data[negative] != '.');
        words[row] = fits ? figures_word(cell.data + negative, size) : FIGURES_NONE;
        kinds[row] = negative;
    }
    pad_words(words, c.rows);
    pad_words(kinds, c.rows);
    figures_to_numbers(words, kinds, c.rows);

    size_t row = 0;
    for (; row < c.rows; row++, step_down(&c)) {
        *c.values = (sleet_value){(sleet_type)kinds[row], 0, {words[row]}};
        if (kinds[row] == SLEET_NULL && sleet_number_parse(cell_of(&c), c.values) != SLEET_OK)
            break;
    }
    return row;
}

/* While a point may yet mean something else. A cell that settles that is left to lines.c, since the
 * rows before it have columns to come. */
static size_t convert_doubtful_numbers(column c, char setting, const dialect *seen) {
    size_t row = 0;
    for (dialect after = *seen; row < c.rows; row++, step_down(&c))
        if (!cell_parse_plain_number(cell_of(&c), setting, &after, c.values) ||
            after.shown != seen->shown)
            break;
    return row;
}

static void convert_columns(stride *s, const sleet_record_reader *reader, const uint16_t *places) {
    const dialect *seen = &reader->source->dialect;
    const char setting = reader->rules->decimal;
    for (size_t i = 0; i < reader->count; i++) {
        const column c = {s->text, &s->starts[places[i]], &s->values[i],
                          s->rows, s->line_marks,         reader->count};
        if (reader->fields[i].kind == FIELD_TEXT)
            s->rows = convert_texts(c);
        else if (reader->fields[i].kind == FIELD_TIME)
            s->rows = convert_times(c, reader);
        else if (cell_points_are_settled(setting, seen))
            s->rows = convert_numbers(c);
        else
            s->rows = convert_doubtful_numbers(c, setting, seen);
    }
}

sleet_status plain_take(cursor *c, uint64_t until, size_t *budget) {
    if (!suits(c)) return SLEET_OK;
    read_buffer *b = &c->buffer;
    const csv_layout *layout = &c->file->layout;
    const size_t widest = c->records->count > layout->width ? c->records->count : layout->width + 1;
    const size_t bytes_max = least(TEXT_BYTES_MAX, c->scanner.bytes_max);
    stride s;
    while (*budget && b->position.offset < until) {
        /* The row that ends a turn is left too, so that one place decides when it is over. */
        const size_t limit =
            least(least(bytes_max, b->text.bytes.size), until - b->position.offset);
        s.text = b->text.bytes.data;
        cut_lines(&s, layout, limit, least(least(*budget, ROWS_MAX), CELLS_MAX / widest));
        convert_columns(&s, c->records, layout->cells);
        if (!s.rows) break;
        *budget -= s.rows;
        c->file->line += s.rows;
        read_buffer_consume(b, s.starts[s.rows * s.line_marks]);
        SLEET_TRY(reader_emit_rows(c->records, s.values, s.rows));
    }
    return SLEET_OK;
}
