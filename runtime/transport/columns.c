#include "runtime/transport/columns.h"

#include "runtime/record.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "columns are copied as they lie");

enum { WORD = sizeof(uint64_t) };

static char *put(char *at, const void *data, size_t size) {
    memcpy(at, data, size);
    return at + size;
}

static char *put_word(char *at, uint64_t word) {
    return put(at, &word, WORD);
}

static uint64_t word_at(const char *words, size_t index) {
    uint64_t word;
    memcpy(&word, words + index * WORD, WORD);
    return word;
}

static char *put_lateness(char *at, const message *batch) {
    for (size_t i = 0; i < batch->count; i++)
        if (batch->tuples[i].late_by)
            at = put_word(put_word(at, i), (uint64_t)batch->tuples[i].late_by);
    return at;
}

static char *put_ids(char *at, const message *batch) {
    for (size_t i = 0; i < batch->count; i++) {
        const sleet_message_id *id = batch->tuples[i].id;
        if (id)
            at = put(put_word(put_word(at, i), id->count), id->anchors,
                     id->count * sizeof *id->anchors);
    }
    return at;
}

static sleet_value column(const char *start, const char *end) {
    return sleet_binary(start, (size_t)(end - start));
}

sleet_status columns_encode(const message *batch, uint32_t channel, sleet_buffer *scratch,
                            sleet_value body[BATCH_BODY_SIZE]) {
    /* No part of a tuple is larger in columns than it is in the batch. */
    scratch->size = 0;
    SLEET_TRY(sleet_buffer_reserve(scratch, batch->capacity));
    const size_t width = batch->origin.schema->fields->count, cells = batch->count * width;
    char *const types = scratch->data, *const words = types + cells;
    char *const hashes = words + cells * WORD, *const data = hashes + batch->count * WORD;

    char *end = data;
    for (size_t row = 0, cell = 0; row < batch->count; row++) {
        const sleet_value *values = batch->tuples[row].values;
        put_word(hashes + row * WORD, batch->tuples[row].key_hash);
        for (size_t i = 0; i < width; i++, cell++) {
            const sleet_value value = values[i];
            types[cell] = (char)value.type;
            put_word(words + cell * WORD, sleet_value_has_data(&value) ? value.size : value.u64);
            if (sleet_value_has_data(&value)) end = message_put_data(end, value.data, value.size);
        }
    }
    char *const ids = put_lateness(end, batch);

    body[BATCH_CHANNEL] = sleet_u64(channel);
    body[BATCH_COUNT] = sleet_u64(batch->count);
    body[BATCH_PRICE] = sleet_u64(batch->price);
    body[BATCH_WATERMARK] = sleet_i64(batch->watermark);
    body[BATCH_CREATED] = sleet_i64(batch->origin.created);
    body[BATCH_TYPES] = column(types, words);
    body[BATCH_WORDS] = column(words, hashes);
    body[BATCH_HASHES] = column(hashes, data);
    body[BATCH_DATA] = column(data, end);
    body[BATCH_LATENESS] = column(end, ids);
    body[BATCH_IDS] = column(ids, put_ids(ids, batch));
    return SLEET_OK;
}

/* Inlined into the worker's loop, which runs once, these two would be compiled for size. */

__attribute__((noinline, hot)) static bool take_values(const sleet_value *body, const char *data,
                                                       sleet_value *values) {
    const unsigned char *types = (const unsigned char *)body[BATCH_TYPES].data;
    const char *words = body[BATCH_WORDS].data;
    const size_t cells = body[BATCH_TYPES].size;
    size_t data_left = body[BATCH_DATA].size;
    for (size_t cell = 0; cell < cells; cell++) {
        const uint64_t word = word_at(words, cell);
        const sleet_type type = (sleet_type)types[cell];
        if (type < SLEET_STRING) {
            values[cell] = (sleet_value){.type = type, .u64 = word};
            continue;
        }
        if (type > SLEET_BINARY || word > data_left) return false;
        values[cell] = (sleet_value){.type = type, .size = (uint32_t)word, .data = data};
        data += word;
        data_left -= word;
    }
    return data_left == 0;
}

__attribute__((noinline, hot)) static bool take_tuples(const sleet_value *body,
                                                       const sleet_value *values, message *batch) {
    const sleet_schema *schema = batch->origin.schema;
    const size_t width = schema->fields->count, time_field = schema->time_field;
    const size_t count = body[BATCH_COUNT].u64;
    const char *hashes = body[BATCH_HASHES].data;
    for (size_t row = 0; row < count; row++, values += width) {
        if (time_field != SLEET_NO_FIELD && values[time_field].type != SLEET_TIME) return false;
        batch->tuples[row] = (sleet_tuple){values, &batch->origin, NULL, word_at(hashes, row), 0};
    }
    batch->count = count;
    batch->room -= count * sizeof(sleet_tuple);
    return true;
}

/* Takes the two words that open an entry of a sparse column: a tuple's index, and a number. */
static bool take_entry(sleet_str *entries, message *batch, sleet_tuple **tuple, uint64_t *number) {
    if (entries->size < (size_t)2 * WORD || word_at(entries->data, 0) >= batch->count) return false;
    *tuple = &batch->tuples[word_at(entries->data, 0)];
    *number = word_at(entries->data, 1);
    entries->data += (size_t)2 * WORD;
    entries->size -= (size_t)2 * WORD;
    return true;
}

static bool take_lateness(sleet_str entries, message *batch) {
    sleet_tuple *tuple;
    uint64_t late_by;
    while (take_entry(&entries, batch, &tuple, &late_by)) tuple->late_by = (sleet_duration)late_by;
    return entries.size == 0;
}

static bool take_ids(sleet_str entries, message *batch) {
    sleet_tuple *tuple;
    uint64_t count;
    while (take_entry(&entries, batch, &tuple, &count)) {
        if (count > entries.size / sizeof(sleet_anchor)) return false;
        tuple->id =
            message_id_copy_to(entries.data, count, message_claim(batch, message_id_bytes(count)));
        entries.data += count * sizeof(sleet_anchor);
        entries.size -= count * sizeof(sleet_anchor);
    }
    return entries.size == 0;
}

sleet_status columns_decode(const sleet_value body[BATCH_BODY_SIZE], const sleet_origin *origin,
                            message_pool *pool, message **out) {
    const size_t count = body[BATCH_HASHES].size / WORD, cells = body[BATCH_TYPES].size;
    if (!count || body[BATCH_COUNT].u64 != count || body[BATCH_WORDS].size != cells * WORD ||
        cells != count * origin->schema->fields->count)
        return SLEET_ERR_MALFORMED;

    const size_t data_bytes = message_align(body[BATCH_DATA].size);
    message *batch =
        message_new_batch(pool, count * sizeof(sleet_tuple) + cells * sizeof(sleet_value) +
                                    data_bytes + body[BATCH_IDS].size);
    if (!batch) return SLEET_ERR_MEMORY;
    batch->price = body[BATCH_PRICE].u64;
    batch->watermark = body[BATCH_WATERMARK].i64;
    batch->origin = *origin;
    batch->origin.created = body[BATCH_CREATED].i64;
    batch->origin.batched = count > 1;

    char *data = message_claim(batch, data_bytes);
    sleet_value *values = message_claim(batch, cells * sizeof *values);
    put(data, body[BATCH_DATA].data, body[BATCH_DATA].size);
    if (take_values(body, data, values) && take_tuples(body, values, batch) &&
        take_lateness(value_bytes(&body[BATCH_LATENESS]), batch) &&
        take_ids(value_bytes(&body[BATCH_IDS]), batch)) {
        *out = batch;
        return SLEET_OK;
    }
    message_free(pool, batch);
    return SLEET_ERR_MALFORMED;
}
