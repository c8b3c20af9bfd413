/* The short way through a CSV file's usual rows: short lines without quotes or blanks, whose cells
 * are text, plain numbers and an epoch time. It does just what lines.c would, in one loop, and
 * leaves every other row to it. */
#include "cell.h"
#include "cursor.h"
#include "marks.h"

enum { LINE_MAX_BYTES = 2 * MARKS_WIDTH };

static bool suits(const cursor *c) {
    const sleet_record_reader *reader = c->records;
    const input_file *file = c->file;
    return reader && file->line && file->layout.width && !file->skipping && !reader->surveying &&
           !reader->rules->missing && reader->column_count == reader->count &&
           c->scanner.bytes_max >= LINE_MAX_BYTES;
}

/* Writes where each cell starts, and where one more would. Returns the line's size with its end, or
 * 0 if it is not plain or has another width. */
static inline size_t cut_line(const char *line, const csv_layout *layout, uint8_t *starts) {
    const char delimiter = layout->delimiter;
    const size_t width = layout->width;
    size_t count = 0;
    for (size_t block = 0; block < LINE_MAX_BYTES; block += MARKS_WIDTH)
        for (uint32_t marks = marks_find(line + block, delimiter); marks; marks &= marks - 1) {
            const size_t at = block + (size_t)__builtin_ctz(marks);
            starts[++count] = (uint8_t)(at + 1);
            if (line[at] == delimiter) continue;
            const size_t last = at + (line[at] == '\r');
            return count == width && line[last] == '\n' ? last + 1 : 0;
        }
    return 0;
}

static inline bool convert_cells(sleet_record_reader *reader, const char *line,
                                 const uint8_t *starts, const uint16_t *places) {
    notation *seen = &reader->source->notation;
    const reader_field *const fields = reader->fields;
    sleet_value *const values = reader->values;
    sleet_time time = seen->previous;
    for (size_t i = 0, count = reader->count; i < count; i++) {
        const uint8_t *start = &starts[places[i]];
        const sleet_str cell = {line + start[0], (size_t)(start[1] - start[0] - 1)};
        if (fields[i].kind == FIELD_TEXT) {
            if (!cell.size) return false;
            values[i] = (sleet_value){SLEET_STRING, (uint32_t)cell.size, .data = cell.data};
        } else if (fields[i].kind == FIELD_TIME) {
            if (!times_parse_usual_epoch(cell, reader->times.unit, &time) || time > reader->horizon)
                return false;
            values[i] = sleet_timestamp(time);
        } else if (!cell_parse_plain_number(cell, reader->rules->decimal, seen, &values[i])) {
            return false;
        }
    }
    seen->previous = time;
    return true;
}

__attribute__((flatten)) sleet_status plain_take(cursor *c, uint64_t until, size_t *budget) {
    if (!suits(c)) return SLEET_OK;
    window *w = &c->window;
    const csv_layout layout = c->file->layout;
    uint8_t starts[LINE_MAX_BYTES + 1] = {0};
    while (*budget && w->text.bytes.size > LINE_MAX_BYTES) {
        const char *line = w->text.bytes.data;
        const size_t size = cut_line(line, &layout, starts);
        /* The row that ends a turn is left too, so that one place decides when it is over. */
        if (!size || w->position.offset + size >= until ||
            !convert_cells(c->records, line, starts, layout.cells))
            break;
        --*budget;
        c->file->line++;
        window_consume(w, size);
        SLEET_TRY(reader_emit(c->records));
    }
    return SLEET_OK;
}
