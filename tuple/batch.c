#include <sleet/batch.h>

enum {
    ROW_GRAIN = 8,
    CELL_BYTES = sizeof(uint64_t) + 1,
    ROW_BYTES = sizeof(sleet_key_id) + sizeof(sleet_duration), /* besides its cells */
    WIDE_COLUMNS = 16, /* past this, a batch has fewer rows and so stays about as large */
};

static sleet_status lay_out(sleet_batch *batch, size_t width) {
    const size_t size = batch->capacity * (ROW_BYTES + width * CELL_BYTES);
    batch->cells.size = 0; /* growing keeps the bytes all the same */
    SLEET_TRY(sleet_buffer_reserve(&batch->cells, size));
    batch->cells.size = size;
    batch->width = width;
    batch->keys.ids = (sleet_key_id *)batch->cells.data;
    batch->late_by = (sleet_duration *)(batch->keys.ids + batch->capacity);
    return SLEET_OK;
}

sleet_status sleet_batch_start(sleet_batch *batch, size_t width, size_t rows) {
    if (rows > SLEET_BATCH_ROWS_MAX) rows = SLEET_BATCH_ROWS_MAX;
    const size_t most =
        width > WIDE_COLUMNS ? (size_t)SLEET_BATCH_ROWS * WIDE_COLUMNS / width : rows;
    if (rows > most) rows = most;
    *batch = (sleet_batch){
        .capacity = rows ? (rows + ROW_GRAIN - 1) / ROW_GRAIN * ROW_GRAIN : ROW_GRAIN,
        .text = {batch->text.data, 0, batch->text.capacity},
        .cells = batch->cells,
    };
    SLEET_TRY(sleet_buffer_reserve(&batch->text, 0));
    SLEET_TRY(lay_out(batch, width));
    memset(batch->late_by, 0, batch->capacity * sizeof *batch->late_by);
    return SLEET_OK;
}

void sleet_batch_release(sleet_batch *batch) {
    sleet_buffer_release(&batch->text);
    sleet_buffer_release(&batch->cells);
    *batch = (sleet_batch){0};
}

sleet_status sleet_batch_widen(sleet_batch *batch, size_t more) {
    return lay_out(batch, batch->width + more);
}

sleet_column sleet_batch_rewrite(sleet_batch *batch, size_t column) {
    for (size_t i = 0; batch->keys.rows && i < batch->keys.columns.count; i++)
        if (batch->keys.columns.items[i] == column) batch->keys.rows = 0;
    return sleet_batch_column(batch, column);
}

sleet_status sleet_batch_reserve_text(sleet_batch *batch, size_t more) {
    /* The buffer may double, and all of its room must have offsets that fit a cell. */
    if (more > UINT32_MAX / 2 || batch->text.size > UINT32_MAX / 2 - more) return SLEET_ERR_LIMIT;
    return sleet_buffer_reserve(&batch->text, more);
}

/* Rows */

sleet_status sleet_batch_append(sleet_batch *batch, const sleet_value *values,
                                sleet_duration late_by) {
    const size_t row = batch->count;
    if (row >= batch->capacity) return SLEET_ERR_LIMIT;
    for (size_t i = 0; i < batch->width; i++)
        SLEET_TRY(sleet_batch_set(batch, sleet_batch_column(batch, i), row, values[i]));
    batch->late_by[batch->count++] = late_by;
    return SLEET_OK;
}

void sleet_batch_row(const sleet_batch *batch, size_t row, sleet_value *out) {
    for (size_t i = 0; i < batch->width; i++)
        out[i] = sleet_batch_get(batch, sleet_batch_column(batch, i), row);
}

/* `to` may be `from`, if the rows ascend. */
static void gather_cells(sleet_column to, sleet_column from, const uint16_t *rows, size_t count) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const size_t row = rows[i];
        to.words[i] = from.words[row];
        to.types[i] = from.types[row];
    }
}

void sleet_batch_keep(sleet_batch *batch, const uint16_t *rows, size_t count) {
    if (count == batch->count) return;
    for (size_t i = 0; i < batch->width; i++)
        gather_cells(sleet_batch_column(batch, i), sleet_batch_column(batch, i), rows, count);
    sleet_key_id *const ids = batch->keys.ids;
    sleet_duration *const late_by = batch->late_by;
    for (size_t i = 0; i < count; i++) {
        ids[i] = ids[rows[i]];
        late_by[i] = late_by[rows[i]];
    }
    memset(late_by + count, 0, (batch->count - count) * sizeof *late_by);
    batch->keys.rows = batch->keys.rows == batch->count ? count : 0;
    batch->count = count;
}

static bool has_text(const sleet_batch *batch, sleet_column column) {
    return memchr(column.types, SLEET_STRING, batch->count) ||
           memchr(column.types, SLEET_BINARY, batch->count);
}

/* How many of the rows fit before `to` is full, and the size of their text. */
static size_t rows_that_fit(const sleet_batch *to, const sleet_batch *from, const uint16_t *rows,
                            size_t count, size_t *text_bytes) {
    if (count > to->capacity - to->count) count = to->capacity - to->count;
    size_t sizes[SLEET_BATCH_ROWS_MAX];
    memset(sizes, 0, count * sizeof *sizes);
    for (size_t column = 0; column < from->width; column++) {
        const sleet_column cells = sleet_batch_column(from, column);
        if (!has_text(from, cells)) continue;
        for (size_t i = 0; i < count; i++)
            sizes[i] +=
                cells.types[rows[i]] >= SLEET_STRING ? (size_t)(cells.words[rows[i]] >> 32) : 0;
    }
    size_t fit = 0, bytes = 0;
    while (fit < count && to->text.size + bytes < SLEET_BATCH_TEXT) bytes += sizes[fit++];
    *text_bytes = bytes;
    return fit;
}

/* Gives cells that were gathered from another batch their own copies of its text. */
static void copy_text(sleet_batch *to, const sleet_batch *from, sleet_column cells, size_t count) {
    char *const start = to->text.data, *end = start + to->text.size;
    for (size_t i = 0; i < count; i++) {
        if (cells.types[i] < SLEET_STRING) continue;
        const sleet_str text = sleet_batch_text(from, cells.words[i]);
        cells.words[i] = sleet_text_word((size_t)(end - start), text.size);
        end = sleet_copy_short(end, text.data, text.size);
    }
    to->text.size = (size_t)(end - start);
}

sleet_status sleet_batch_append_rows(sleet_batch *to, const sleet_batch *from, const uint16_t *rows,
                                     size_t count, size_t *taken) {
    size_t text_bytes;
    count = rows_that_fit(to, from, rows, count, &text_bytes);
    SLEET_TRY(sleet_batch_reserve_text(to, text_bytes));
    for (size_t column = 0; column < from->width; column++) {
        const sleet_column source = sleet_batch_column(from, column);
        const sleet_column whole = sleet_batch_column(to, column);
        const sleet_column added = {whole.words + to->count, whole.types + to->count};
        gather_cells(added, source, rows, count);
        if (has_text(from, source)) copy_text(to, from, added, count);
    }
    sleet_duration *const late_by = to->late_by + to->count;
    for (size_t i = 0; i < count; i++) late_by[i] = from->late_by[rows[i]];
    to->count += *taken = count;
    return SLEET_OK;
}

static inline uint64_t hash_cell(const sleet_batch *batch, sleet_column cells, size_t row,
                                 uint64_t hash_so_far) {
    const sleet_value value = sleet_batch_get(batch, cells, row);
    return sleet_value_hash(&value, hash_so_far);
}

__attribute__((flatten)) void sleet_batch_hash(const sleet_batch *batch, sleet_key_columns columns,
                                               uint64_t *restrict hashes) {
    const size_t count = batch->count;
    if (!columns.count) memset(hashes, 0, count * sizeof *hashes);
    for (size_t i = 0; i < columns.count; i++) {
        const sleet_column cells = sleet_batch_column(batch, columns.items[i]);
        /* For the first column, the known seed folds into constants. */
        for (size_t row = 0; !i && row < count; row++)
            hashes[row] = hash_cell(batch, cells, row, 0);
        for (size_t row = 0; i && row < count; row++)
            hashes[row] = hash_cell(batch, cells, row, hashes[row]);
    }
}
