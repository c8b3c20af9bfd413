#include "rows.h"

#include <sleet/codec.h>

enum { WANTED = 'w', REFUSED = 'r' };

sleet_status rows_append(sleet_buffer *batch, sleet_values row) {
    SLEET_TRY(sleet_buffer_append(batch, &(const char){WANTED}, 1));
    const sleet_status status = sleet_values_encode(row, batch);
    if (status != SLEET_OK) batch->size--;
    return status;
}

sleet_status rows_unpack(sleet_buffer *batch, size_t width, unpacked_rows *out) {
    const size_t row_bytes = width * sizeof(sleet_value);
    out->cells.size = out->marks.size = out->count = 0;
    out->width = width;
    SLEET_TRY(sleet_buffer_reserve(&out->cells, row_bytes));
    for (sleet_str rest = {batch->data, batch->size}; rest.size;) {
        char *mark = batch->data + (batch->size - rest.size);
        rest = (sleet_str){rest.data + 1, rest.size - 1};
        size_t count;
        SLEET_TRY(sleet_values_decode(&rest, (sleet_value *)out->cells.data + out->count * width,
                                      width, &count));
        if (count != width) return SLEET_ERR_MALFORMED;
        if (*mark == REFUSED) continue;

        out->count++;
        out->cells.size += row_bytes;
        SLEET_TRY(sleet_buffer_append(&out->marks, &mark, sizeof mark));
        SLEET_TRY(sleet_buffer_reserve(&out->cells, row_bytes));
    }
    return SLEET_OK;
}

sink_rows rows_slice(const unpacked_rows *rows, size_t first, size_t count) {
    return (sink_rows){(const sleet_value *)rows->cells.data + first * rows->width, count};
}

void rows_refuse(const unpacked_rows *rows, size_t index) {
    *((char **)rows->marks.data)[index] = REFUSED;
}

void rows_release(unpacked_rows *rows) {
    sleet_buffer_release(&rows->cells);
    sleet_buffer_release(&rows->marks);
}
