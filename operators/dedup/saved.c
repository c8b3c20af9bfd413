/* A generation of a series in the history is one record, or several if it is large:
 *
 *     entries, generation, form, window, the number of watermarks, those watermarks, the series'
 * key
 *
 * The entries are a binary of chunks, each a byte for the width, one for the count, and then that
 * many entries. Each stage of a filter, from the oldest on, is a record of integers:
 *
 *     slice, began, keys, size, 0, 0
 *
 * Its `size` bytes follow in records of one binary each. Layout 2 had no form and no window, so its
 * third value is small. Layout 1 had no history. It saved exact sets as it did stages, with the
 * last two not 0, and with whole keys as their bytes. */
#include "saved.h"

enum { ENTRIES, GENERATION, FORM, WINDOW, CLOCK_COUNT, SERIES_HEAD };
_Static_assert((int)SERIES_HEAD <= DEDUP_RECORD_EXTRA, "a record fits its room");
enum { SLICE, BEGAN, KEYS, SIZE, CAPACITY, ROOM, PART_HEAD };
enum { PIECE_BYTES = 1 << 20, WHOLE_KEYS_BYTES_MAX = 1 << 30 };

/* Saving */

static sleet_status save_stage(sleet_context *ctx, const dedup_set *set,
                               const sleet_bloom *filter) {
    const size_t size = filter->block_count * sizeof(bloom_block);
    SLEET_TRY(sleet_save(ctx, set->group,
                         SLEET_VALUES(sleet_i64(set->slice), sleet_i64(set->began),
                                      sleet_u64(filter->keys), sleet_u64(size), sleet_u64(0),
                                      sleet_u64(0))));
    for (size_t at = 0; at < size; at += PIECE_BYTES)
        SLEET_TRY(sleet_save(
            ctx, set->group,
            SLEET_VALUES(sleet_binary((const char *)filter->blocks + at,
                                      size - at < PIECE_BYTES ? size - at : PIECE_BYTES))));
    return SLEET_OK;
}

static sleet_status save_stages(sleet_context *ctx, const dedup_set *set) {
    const sleet_bloom *stages[STAGES_MAX];
    size_t count = 0;
    for (const bloom_stage *stage = &set->stages; stage; stage = stage->older)
        stages[count++] = &stage->filter;
    while (count) SLEET_TRY(save_stage(ctx, set, stages[--count]));
    return SLEET_OK;
}

/* `record` has all but its first two values. */
static sleet_status save_generation(sleet_context *ctx, dedup_history *history, uint32_t group,
                                    const generation *saved, sleet_value *record, size_t count) {
    sleet_buffer *bytes = &history->bytes;
    set_cursor cursor = {0};
    record[GENERATION] = sleet_i64(saved->number);
    for (const set_chunk *chunk = entry_set_next_chunk(&history->store, &saved->set, &cursor);
         chunk;) {
        for (; chunk && bytes->size < PIECE_BYTES;
             chunk = entry_set_next_chunk(&history->store, &saved->set, &cursor)) {
            SLEET_TRY(sleet_buffer_append(bytes, (uint8_t[]){chunk->width, chunk->count}, 2));
            SLEET_TRY(
                sleet_buffer_append(bytes, chunk->entries, (size_t)chunk->width * chunk->count));
        }
        record[ENTRIES] = sleet_binary(bytes->data, bytes->size);
        bytes->size = 0;
        SLEET_TRY(sleet_save(ctx, group, (sleet_values){record, count}));
    }
    return SLEET_OK;
}

sleet_status dedup_save_series(sleet_context *ctx, dedup_history *history, dedup_series *series,
                               sleet_value *record) {
    const size_t clocks = history->settings->key_clocks ? sleet_input_count(ctx) : 0;
    const sleet_values key = sleet_keyed_key(history->keyed, series);
    const uint32_t group = sleet_keyed_group(history->keyed, series);
    size_t count = SERIES_HEAD;
    record[FORM] = sleet_u64(history->form);
    record[WINDOW] = sleet_i64(history->settings->window);
    record[CLOCK_COUNT] = sleet_u64(clocks);
    for (size_t i = 0; i < clocks; i++)
        record[count++] = sleet_i64(sleet_keyed_watermarks(history->keyed, series)[i]);
    for (size_t i = 0; i < key.count; i++) record[count++] = key.items[i];
    for (size_t i = 0; i < series->older_count; i++)
        SLEET_TRY(save_generation(ctx, history, group, &series->older[i], record, count));
    return save_generation(ctx, history, group, &series->newest, record, count);
}

sleet_status dedup_save_filters(sleet_context *ctx, const dedup_filters *filters) {
    for (const dedup_set *set = TAILQ_FIRST(&filters->by_age); set; set = TAILQ_NEXT(set, by_age))
        SLEET_TRY(save_stages(ctx, set));
    return SLEET_OK;
}

/* Restoring the history */

static sleet_status restore_chunks(dedup_history *history, dedup_series *series,
                                   sleet_duration window, int64_t number, sleet_str bytes) {
    for (const char *at = bytes.data, *end = at + bytes.size; at < end;) {
        if (end - at < 2) return SLEET_ERR_STATE;
        const size_t width = (uint8_t)at[0], count = (uint8_t)at[1];
        at += 2;
        if (!count || width > ENTRY_BYTES_MAX || width * count > (size_t)(end - at))
            return SLEET_ERR_STATE;
        for (size_t i = 0; i < count; i++, at += width) {
            const dedup_entry entry = entry_load(at, width);
            SLEET_TRY(window == history->settings->window
                          ? history_add(history, series, number, entry)
                          : history_inherit(history, series, window, number, entry));
        }
    }
    return series->newest.set.count ? SLEET_OK : history_doubt(history, series);
}

/* Watermarks only decide what expires, so they may be lost where the inputs have changed. */
static sleet_status restore_clocks(const dedup_restorer *restorer, dedup_series *series,
                                   sleet_values saved) {
    sleet_time *watermarks = sleet_keyed_watermarks(restorer->history->keyed, series);
    if (!watermarks || saved.count != sleet_input_count(restorer->ctx)) return SLEET_OK;
    for (size_t i = 0; i < saved.count; i++)
        if (sleet_get_i64(&saved.items[i], &watermarks[i]) != SLEET_OK) return SLEET_ERR_STATE;
    return SLEET_OK;
}

static sleet_status restore_series(const dedup_restorer *restorer, uint32_t group,
                                   sleet_values record) {
    dedup_history *history = restorer->history;
    const sleet_value *values = record.items;
    if (record.count <= FORM) return SLEET_ERR_STATE;
    const bool has_form = values[FORM].u64 >= record.count;
    const size_t head = has_form ? SERIES_HEAD : FORM + 1;
    int64_t number;
    uint64_t clocks, form = history->form;
    sleet_duration window = history->settings->window;
    if (record.count < head || !values[ENTRIES].size ||
        sleet_get_i64(&values[GENERATION], &number) != SLEET_OK ||
        sleet_get_u64(&values[head - 1], &clocks) != SLEET_OK || clocks > record.count - head)
        return SLEET_ERR_STATE;
    if (has_form && (sleet_get_u64(&values[FORM], &form) != SLEET_OK ||
                     sleet_get_i64(&values[WINDOW], &window) != SLEET_OK || window <= 0))
        return SLEET_ERR_STATE;
    if (form != history->form) return SLEET_OK; /* its entries could equal those of new tuples */

    const size_t key_start = head + (size_t)clocks;
    const sleet_values key = {values + key_start, record.count - key_start};
    if (key.count != (history->by_group ? 1 : history->series_columns.count))
        return SLEET_ERR_STATE;
    dedup_series *series = history->by_group ? history_series_of_group(history, group)
                                             : sleet_keyed_block(history->keyed, key);
    if (!series) return SLEET_ERR_MEMORY;
    SLEET_TRY(restore_clocks(restorer, series, (sleet_values){values + head, (size_t)clocks}));
    return restore_chunks(history, series, window, number,
                          (sleet_str){values[ENTRIES].data, values[ENTRIES].size});
}

/* An exact set of layout 1. A time in its keys counts from the start of the set's slice. */
static sleet_status take_whole_keys(const dedup_restorer *restorer, const sleet_origin *origin,
                                    sleet_batch *batch) {
    const dedup_settings *settings = restorer->history->settings;
    const sleet_schema *schema = origin->schema;
    const uint64_t start = (uint64_t)restorer->slice * (uint64_t)restorer->filters->slice_length;
    sleet_str bytes = {restorer->whole_keys.data, restorer->whole_keys.size};
    for (int64_t left = restorer->keys; left;) {
        sleet_time times[SLEET_BATCH_ROWS_MAX];
        SLEET_TRY(sleet_batch_start(batch, schema->fields->count, SLEET_BATCH_ROWS));
        batch->origin = origin;
        for (; left && !sleet_batch_is_full(batch); left--, batch->count++) {
            times[batch->count] = (sleet_time)start;
            for (size_t i = 0; i < settings->key->count; i++) {
                const size_t column = sleet_fields_index(schema->fields, settings->key->names[i]);
                sleet_value value;
                if (!entry_take_value(&bytes, &value)) return SLEET_ERR_STATE;
                if (column == settings->time_field) {
                    times[batch->count] = (sleet_time)(start + value.u64);
                    value =
                        sleet_timestamp(sleet_time_mirror(times[batch->count], schema->descending));
                }
                SLEET_TRY(
                    sleet_batch_set(batch, sleet_batch_column(batch, column), batch->count, value));
            }
        }
        SLEET_TRY(history_add_keys(restorer->history, batch, times));
    }
    return bytes.size ? SLEET_ERR_STATE : SLEET_OK;
}

static sleet_status restore_whole_keys(dedup_restorer *restorer) {
    const sleet_origin origin = {.schema = sleet_input_schema(restorer->ctx, 0)};
    sleet_batch batch = {0};
    const bool is_stamped = restorer->history->settings->repeat_within; /* layout 1 never was */
    const sleet_status status = is_stamped ? SLEET_OK : take_whole_keys(restorer, &origin, &batch);
    sleet_batch_release(&batch);
    restorer->whole_keys.size = 0;
    return status;
}

/* Restoring parts that come in pieces */

static sleet_status begin_stage(dedup_restorer *restorer, const int64_t *head) {
    dedup_filters *filters = restorer->filters;
    const int64_t block_size = sizeof(bloom_block), blocks = head[SIZE] / block_size;
    dedup_set *set = dedup_filters_find(filters, head[SLICE], restorer->group);
    if ((set && set->growths == STAGES_MAX) || head[SIZE] % block_size || blocks > BLOOM_BLOCKS_MAX)
        return SLEET_ERR_STATE;
    if (!set) set = dedup_filters_new_set(filters, head[SLICE], restorer->group, head[BEGAN]);
    if (!set) return SLEET_ERR_MEMORY;
    SLEET_TRY(dedup_filters_add_stage(filters, set, (uint32_t)blocks));
    set->keys += set->stages.filter.keys = (uint64_t)head[KEYS];
    filters->keys += (uint64_t)head[KEYS];
    restorer->next = (char *)set->stages.filter.blocks;
    return SLEET_OK;
}

static sleet_status begin_part(dedup_restorer *restorer, uint32_t group, sleet_values record) {
    int64_t head[PART_HEAD];
    if (record.count != PART_HEAD) return SLEET_ERR_STATE;
    for (size_t i = 0; i < PART_HEAD; i++)
        if (sleet_get_i64(&record.items[i], &head[i]) != SLEET_OK) return SLEET_ERR_STATE;
    if (head[KEYS] < 0 || head[SIZE] <= 0) return SLEET_ERR_STATE;
    restorer->group = group;
    restorer->slice = head[SLICE];
    restorer->keys = head[KEYS];
    restorer->missing = (size_t)head[SIZE];
    if (!head[ROOM]) return begin_stage(restorer, head);

    if (head[KEYS] > head[CAPACITY] || head[SIZE] > head[ROOM] || head[ROOM] > WHOLE_KEYS_BYTES_MAX)
        return SLEET_ERR_STATE;
    SLEET_TRY(sleet_buffer_reserve(&restorer->whole_keys, restorer->missing));
    restorer->whole_keys.size = restorer->missing;
    restorer->next = restorer->whole_keys.data;
    return SLEET_OK;
}

sleet_status dedup_restore(dedup_restorer *restorer, uint32_t group, sleet_values record) {
    const bool begins_with_bytes = record.count && record.items->type == SLEET_BINARY;
    if (!restorer->missing)
        return begins_with_bytes ? restore_series(restorer, group, record)
                                 : begin_part(restorer, group, record);
    const size_t size = begins_with_bytes && record.count == 1 ? record.items->size : 0;
    if (!size || size > restorer->missing || group != restorer->group) return SLEET_ERR_STATE;
    restorer->next = mempcpy(restorer->next, record.items->data, size);
    restorer->missing -= size;
    return !restorer->missing && restorer->whole_keys.size ? restore_whole_keys(restorer)
                                                           : SLEET_OK;
}

sleet_status dedup_restore_finish(dedup_restorer *restorer) {
    sleet_buffer_release(&restorer->whole_keys);
    return restorer->missing ? SLEET_ERR_STATE : SLEET_OK;
}
