#include "rows.h"

#include <sleet/codec.h>

/* Spools keep these. */
enum {
    WANTED = 'w',
    WANTED_DISTINCT = 'W',
    PARTIAL = 'p',
    PARTIAL_DISTINCT = 'P',
    REFUSED = 'r',
};

static bool is_distinct(char mark) {
    return mark == WANTED_DISTINCT || mark == PARTIAL_DISTINCT;
}

sleet_status rows_append(sleet_buffer *batch, sleet_values row, bool distinct) {
    SLEET_TRY(sleet_buffer_append(batch, &(const char){distinct ? WANTED_DISTINCT : WANTED}, 1));
    const sleet_status status = sleet_values_encode(row, batch);
    if (status != SLEET_OK) batch->size--;
    return status;
}

/* Reads the row whose mark is at the front of `rest`. */
static sleet_status read_row(sleet_str *rest, size_t width, sleet_value *out) {
    *rest = (sleet_str){rest->data + 1, rest->size - 1};
    size_t count;
    SLEET_TRY(sleet_values_decode(rest, out, width, &count));
    return count == width ? SLEET_OK : SLEET_ERR_MALFORMED;
}

sleet_status rows_unpack(sleet_buffer *batch, size_t width, rows_storage *storage, sink_rows *out) {
    const size_t row_bytes = width * sizeof(sleet_value);
    size_t count = 0;
    storage->cells.size = storage->notes.size = 0;
    for (sleet_str rest = {batch->data, batch->size}; rest.size;) {
        char *mark = batch->data + (batch->size - rest.size);
        SLEET_TRY(sleet_buffer_reserve(&storage->cells, row_bytes));
        SLEET_TRY(read_row(&rest, width, (sleet_value *)storage->cells.data + count * width));
        if (*mark == REFUSED) continue;

        const row_notes notes = {.mark = mark,
                                 .is_distinct = is_distinct(*mark),
                                 .was_partial = *mark == PARTIAL || *mark == PARTIAL_DISTINCT};
        SLEET_TRY(sleet_buffer_append(&storage->notes, &notes, sizeof notes));
        storage->cells.size += row_bytes;
        count++;
    }
    *out = (sink_rows){(sleet_value *)storage->cells.data, (row_notes *)storage->notes.data, width,
                       count};
    return SLEET_OK;
}

sleet_status rows_reread(const sleet_buffer *batch, const row_notes *row, size_t width,
                         sleet_value *out) {
    sleet_str rest = {row->mark, batch->size - (size_t)(row->mark - batch->data)};
    return read_row(&rest, width, out);
}

void rows_mark_refused(const row_notes *row) {
    *row->mark = REFUSED;
}

void rows_mark_partial(const row_notes *row) {
    *row->mark = is_distinct(*row->mark) ? PARTIAL_DISTINCT : PARTIAL;
}

void rows_release(rows_storage *storage) {
    sleet_buffer_release(&storage->cells);
    sleet_buffer_release(&storage->notes);
}
