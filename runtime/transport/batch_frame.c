#include "runtime/transport/batch_frame.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "cells are sent as they lie");

static size_t cell_bytes(const sleet_batch *batch) {
    return (size_t)((char *)sleet_batch_column(batch, batch->width).words - (char *)batch->late_by);
}

/* Moves the columns together, and clears the few cells that still pad each. */
static void close_up(sleet_batch *batch) {
    const sleet_batch roomy = *batch;
    const size_t count = batch->count, spare = -count % 8;
    batch->capacity = count + spare;
    for (size_t i = 0; i < batch->width && count < roomy.capacity; i++) {
        const sleet_column from = sleet_batch_column(&roomy, i), to = sleet_batch_column(batch, i);
        memmove(to.words, from.words, count * sizeof *to.words);
        memset(to.words + count, 0, spare * sizeof *to.words);
        memmove(to.types, from.types, count);
        memset(to.types + count, 0, spare);
    }
}

static sleet_value binary_of(const sleet_buffer *buffer) {
    return sleet_binary(buffer->size ? buffer->data : "", buffer->size);
}

void batch_frame_write(message *m, uint32_t channel, sleet_value body[BATCH_BODY_SIZE]) {
    sleet_batch *batch = &m->batch;
    if (!batch->encoded) close_up(batch);
    body[BATCH_CHANNEL] = sleet_u64(channel);
    body[BATCH_COUNT] = sleet_u64(batch->count);
    body[BATCH_PRICE] = sleet_u64(m->price);
    body[BATCH_WATERMARK] = sleet_i64(m->watermark);
    body[BATCH_CREATED] = sleet_i64(m->origin.created);
    body[BATCH_CELLS] = sleet_binary(batch->late_by, batch->encoded ? 0 : cell_bytes(batch));
    body[BATCH_TEXT] = binary_of(&batch->text);
    body[BATCH_ANCHORS] = binary_of(&m->anchors);
    body[BATCH_ANCHOR_ENDS] = binary_of(&m->anchor_ends);
}

static bool column_is_sound(const sleet_batch *batch, sleet_column cells, bool is_time) {
    const uint64_t text_size = batch->text.size;
    bool sound = true;
    for (size_t row = 0; row < batch->count; row++) {
        const uint64_t word = cells.words[row], end = (uint32_t)word + (word >> 32);
        const uint8_t type = cells.types[row];
        sound &= is_time ? type == SLEET_TIME
                         : (type < SLEET_STRING) | ((type <= SLEET_BINARY) & (end <= text_size));
    }
    return sound;
}

static bool anchors_are_sound(const message *m) {
    const uint32_t *ends = (const uint32_t *)m->anchor_ends.data;
    const size_t count = m->anchor_ends.size / sizeof *ends;
    for (size_t i = 1; i < count; i++)
        if (ends[i] < ends[i - 1]) return false;
    return m->anchor_ends.size % sizeof *ends == 0 && count <= m->batch.count &&
           m->anchors.size == (count ? (uint64_t)ends[count - 1] : 0) * sizeof(sleet_anchor);
}

static sleet_status append_part(sleet_buffer *to, const sleet_value *part) {
    return part->size ? sleet_buffer_append(to, part->data, part->size) : SLEET_OK;
}

sleet_status batch_frame_read(const sleet_value body[BATCH_BODY_SIZE], const sleet_origin *origin,
                              message *m) {
    if (!body[BATCH_COUNT].u64 || body[BATCH_COUNT].u64 > SLEET_BATCH_ROWS_MAX ||
        body[BATCH_PRICE].u64 > UINT32_MAX)
        return SLEET_ERR_MALFORMED;
    const size_t count = (size_t)body[BATCH_COUNT].u64;
    const sleet_value *cells = &body[BATCH_CELLS];
    sleet_batch *batch = &m->batch;
    SLEET_TRY(sleet_batch_start(batch, cells->size ? origin->schema->fields->count : 0, count));
    if (count > batch->capacity || (cells->size && cells->size != cell_bytes(batch)))
        return SLEET_ERR_MALFORMED;

    batch->count = count;
    batch->encoded = !cells->size;
    if (cells->size) memcpy(batch->late_by, cells->data, cells->size);
    SLEET_TRY(append_part(&batch->text, &body[BATCH_TEXT]));
    SLEET_TRY(append_part(&m->anchors, &body[BATCH_ANCHORS]));
    SLEET_TRY(append_part(&m->anchor_ends, &body[BATCH_ANCHOR_ENDS]));
    m->price = (size_t)body[BATCH_PRICE].u64;
    m->watermark = body[BATCH_WATERMARK].i64;
    m->origin = *origin;
    m->origin.created = body[BATCH_CREATED].i64;
    m->origin.batched = count > 1;

    for (size_t i = 0; i < batch->width; i++)
        if (!column_is_sound(batch, sleet_batch_column(batch, i), i == origin->schema->time_field))
            return SLEET_ERR_MALFORMED;
    return anchors_are_sound(m) ? SLEET_OK : SLEET_ERR_MALFORMED;
}
