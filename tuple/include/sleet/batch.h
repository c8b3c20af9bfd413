/* Batch: tuples laid out as columns. It is how all tuples travel, inside a worker and between
 * workers, and operators that care for speed read and write it directly.
 *
 * A cell is a type byte and an 8-byte word. The word is what the union of a sleet_value holds,
 * except that a string or a binary has its offset and size in the batch's `text`. So the cells
 * hold no pointers, and mean the same in any process. */
#ifndef SLEET_BATCH_H
#define SLEET_BATCH_H

#include <sleet/buffer.h>
#include <sleet/tuple.h>

SLEET_BEGIN_API

enum {
    SLEET_BATCH_ROWS = 256,      /* few enough to stay in the cache from one task to the next */
    SLEET_BATCH_ROWS_MAX = 1024, /* for arrays that have an item for each row */
    SLEET_BATCH_TEXT = 64 << 10, /* a batch that has this much text is full */
};

/* A key's number within one worker; see <sleet/keyed.h>. */
typedef uint32_t sleet_key_id;

/* Which columns make up a key. */
typedef struct sleet_key_columns {
    const size_t *items;
    size_t count;
} sleet_key_columns;

/* All zeros is an empty batch that has no room yet. */
typedef struct sleet_batch {
    size_t count, capacity;  /* rows; a writer raises `count` as it fills them */
    size_t width;            /* columns */
    sleet_duration *late_by; /* for each row, as in sleet_tuple; 0 until it is written */
    sleet_buffer text;

    const sleet_origin *origin; /* of a bolt's input */
    bool encoded;               /* only `text` and `count` are left; see sleet_declare_encoder */

    /* Private. The first `rows` rows have had these columns looked up, with the result in `ids`. */
    struct {
        sleet_key_id *ids;
        sleet_key_columns columns;
        size_t rows;
        uint64_t epoch;
    } keys;
    sleet_buffer cells; /* private: the ids, the lateness, and each column's words and types */
} sleet_batch;

typedef struct sleet_column {
    uint64_t *words;
    uint8_t *types; /* sleet_type */
} sleet_column;

/* Empties the batch, and gives it `width` columns with room for `rows` rows: at most
 * SLEET_BATCH_ROWS_MAX, and fewer if the rows are very wide. Its memory is used again. */
sleet_status sleet_batch_start(sleet_batch *batch, size_t width, size_t rows);
void sleet_batch_release(sleet_batch *batch);

static inline bool sleet_batch_is_full(const sleet_batch *batch) {
    return batch->count == batch->capacity || batch->text.size >= SLEET_BATCH_TEXT;
}

/* Adds columns, in which the caller writes every row. Earlier sleet_columns are no longer valid. */
sleet_status sleet_batch_widen(sleet_batch *batch, size_t more);

/* Keeps only these rows, which are in ascending order. */
void sleet_batch_keep(sleet_batch *batch, const uint16_t *rows, size_t count);

/* Appends rows of `from`, which is as wide, until `to` is full, and counts them in `*taken`. */
sleet_status sleet_batch_append_rows(sleet_batch *to, const sleet_batch *from, const uint16_t *rows,
                                     size_t count, size_t *taken);

/* Appends `width` values as one row. SLEET_ERR_LIMIT if the batch has no room for one. */
sleet_status sleet_batch_append(sleet_batch *batch, const sleet_value *values,
                                sleet_duration late_by);

/* Writes the row's `width` values. They borrow from the text, until that grows. */
void sleet_batch_row(const sleet_batch *batch, size_t row, sleet_value *out);

/* Writes each row's sleet_values_hash of these columns. */
void sleet_batch_hash(const sleet_batch *batch, sleet_key_columns columns, uint64_t *hashes);

/* Cells */

static inline sleet_column sleet_batch_column(const sleet_batch *batch, size_t column) {
    const size_t rows = batch->capacity; /* a multiple of 8, so the types end on a whole word */
    uint64_t *const words = (uint64_t *)batch->late_by + rows + column * (rows + rows / 8);
    const sleet_column cells = {words, (uint8_t *)(words + rows)};
    return cells;
}

/* The same, for a column of an input whose cells are about to be replaced. If it is a part of the
 * key that was looked up, the next bolt looks that up again. */
sleet_column sleet_batch_rewrite(sleet_batch *batch, size_t column);

/* The word of a string or a binary that is in the batch's text. */
static inline uint64_t sleet_text_word(size_t offset, size_t size) {
    return (uint64_t)size << 32 | offset;
}

static inline sleet_str sleet_batch_text(const sleet_batch *batch, uint64_t word) {
    const sleet_str text = {batch->text.data + (uint32_t)word, (size_t)(word >> 32)};
    return text;
}

static inline sleet_value sleet_batch_get(const sleet_batch *batch, sleet_column column,
                                          size_t row) {
    sleet_value value = {(sleet_type)column.types[row], 0, {column.words[row]}};
    if (sleet_value_has_data(&value)) {
        value.size = (uint32_t)(value.u64 >> 32);
        value.data = sleet_batch_text(batch, value.u64).data;
    }
    return value;
}

/* Copies bytes that do not overlap. Most are names of a few bytes, for which two moves that may
 * overlap each other cost less than a call. Returns the end of the copy. */
static inline char *sleet_copy_short(char *to, const char *from, size_t size) {
    if (size > 32) {
        memcpy(to, from, size);
    } else if (size > 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
    return to + size;
}

/* Makes room for `more` bytes at the end of the text. SLEET_ERR_LIMIT past 2 GiB in all. */
sleet_status sleet_batch_reserve_text(sleet_batch *batch, size_t more);

/* Writes a cell. A string or a binary is copied, and must not lie in this batch's own text. */
static inline sleet_status sleet_batch_set(sleet_batch *batch, sleet_column column, size_t row,
                                           sleet_value value) {
    if (sleet_value_has_data(&value)) {
        sleet_buffer *const text = &batch->text;
        if (value.size > text->capacity - text->size)
            SLEET_TRY(sleet_batch_reserve_text(batch, value.size));
        const size_t offset = text->size;
        text->size += value.size;
        sleet_copy_short(text->data + offset, value.data, value.size);
        value.u64 = sleet_text_word(offset, value.size);
    }
    column.words[row] = value.u64;
    column.types[row] = (uint8_t)value.type;
    return SLEET_OK;
}

SLEET_END_API
#endif
