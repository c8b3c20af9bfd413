/* A file's place in a checkpoint: its path, these integers, and the cell of each field. A record
 * follows for each `repeat`, with the path and then a time where the version would be. */
#include "cursor.h"

#include <stdlib.h>

/* Version 1 lacks the integers from SORT_BEGUN on. */
enum { LAYOUT_VERSION = 2 };

enum {
    VERSION = 1,
    OFFSET,
    MARK_PLACE,
    MARK_OFFSET,
    HEAD,
    FINGERPRINT_SIZE,
    FINGERPRINT_HASH,
    FINGERPRINT_INODE,
    LINE,
    SKIPPING,
    ENDED,
    WATERMARK,
    NEWEST,
    RANK,
    DIALECT,
    PREVIOUS,
    DELIMITER,
    WIDTH,
    NAMED,
    SORT_BEGUN,
    SORT_HORIZON,
    SORT_END,
    SORT_ROWS,
    SORT_REJECTS,
    CELLS,
};

enum { REPEAT_TIME = 1, REPEAT_DEVICE, REPEAT_FIRST, REPEAT_SECOND, REPEAT_COUNT };

uint32_t saved_group(const input_file *file) {
    return sleet_key_group(sleet_values_hash(SLEET_VALUES(sleet_text(file->path))));
}

static sleet_status write_repeats(sleet_context *ctx, const input_file *file) {
    for (const repeat *entry = NULL; (entry = repeats_next(&file->source.repeats, entry));)
        SLEET_TRY(sleet_save(ctx, saved_group(file),
                             SLEET_VALUES(sleet_text(file->path), sleet_timestamp(entry->first),
                                          sleet_u64(entry->device), sleet_u64(entry->readings[0]),
                                          sleet_u64(entry->readings[1]))));
    return SLEET_OK;
}

sleet_status saved_write(sleet_context *ctx, const input_file *file, size_t field_count) {
    const int64_t numbers[CELLS] = {
        [VERSION] = LAYOUT_VERSION,
        [OFFSET] = (int64_t)file->position.offset,
        [MARK_PLACE] = (int64_t)file->position.mark.place,
        [MARK_OFFSET] = (int64_t)file->position.mark.offset,
        [HEAD] = file->position.head,
        [FINGERPRINT_SIZE] = (int64_t)file->fingerprint.size,
        [FINGERPRINT_HASH] = (int64_t)file->fingerprint.hash,
        [FINGERPRINT_INODE] = (int64_t)file->fingerprint.inode,
        [LINE] = (int64_t)file->line,
        [SKIPPING] = file->skipping,
        [ENDED] = file->ended,
        [WATERMARK] = file->source.clock.watermark,
        [NEWEST] = file->source.newest,
        [RANK] = file->rank,
        [DIALECT] = file->source.dialect.shown,
        [PREVIOUS] = file->source.dialect.previous,
        [DELIMITER] = file->layout.delimiter,
        [WIDTH] = (int64_t)file->layout.width,
        [NAMED] = (int64_t)file->layout.named,
        [SORT_BEGUN] = file->sort.begun,
        [SORT_HORIZON] = file->sort.horizon,
        [SORT_END] = (int64_t)file->sort.end,
        [SORT_ROWS] = (int64_t)file->sort.rows,
        [SORT_REJECTS] = (int64_t)file->sort.rejects,
    };
    const size_t count = CELLS + field_count;
    sleet_value *record = malloc(count * sizeof *record);
    if (!record) return SLEET_ERR_MEMORY;
    record[0] = sleet_text(file->path);
    for (size_t i = 1; i < count; i++)
        record[i] = sleet_i64(i < CELLS ? numbers[i] : file->layout.cells[i - CELLS]);
    const sleet_status status = sleet_save(ctx, saved_group(file), (sleet_values){record, count});
    free(record);
    return status == SLEET_OK ? write_repeats(ctx, file) : status;
}

static size_t first_cell(const sleet_value *record) {
    return record[VERSION].i64 == 1 ? SORT_BEGUN : CELLS;
}

static bool is_sound(sleet_values record, size_t field_count) {
    const sleet_value *at = record.items;
    if (record.count <= VERSION || record.count != first_cell(at) + field_count ||
        at[0].type != SLEET_STRING)
        return false;
    for (size_t i = 1; i < record.count; i++) {
        if (at[i].type != SLEET_I64) return false;
        if (i >= first_cell(at) && at[WIDTH].u64 && at[i].u64 >= at[NAMED].u64) return false;
    }
    /* A width of 0 means that the header is still to be read, as it is just after sniffing. */
    return at[VERSION].i64 >= 1 && at[VERSION].i64 <= LAYOUT_VERSION &&
           at[MARK_OFFSET].u64 <= at[OFFSET].u64 && at[WIDTH].u64 <= CSV_CELLS_MAX &&
           at[DELIMITER].u64 < 0x80 &&
           (!at[WIDTH].u64 ||
            (at[NAMED].u64 <= at[WIDTH].u64 && csv_can_delimit((char)at[DELIMITER].u64)));
}

static int compare_path(const void *key, const void *element) {
    const sleet_value *saved = key;
    const sleet_value path = sleet_text(((const input_file *)element)->path);
    return sleet_value_compare(saved, &path);
}

static bool is_repeat(sleet_values record) {
    return record.count == REPEAT_COUNT && record.items[0].type == SLEET_STRING &&
           record.items[REPEAT_TIME].type == SLEET_TIME;
}

static sleet_status read_repeat(const sleet_value *at, input_file *files, size_t count) {
    input_file *file = bsearch(&at[0], files, count, sizeof *files, compare_path);
    const repeat entry = {
        at[REPEAT_DEVICE].u64, at[REPEAT_TIME].time, {at[REPEAT_FIRST].u64, at[REPEAT_SECOND].u64}};
    return file ? repeats_add(&file->source.repeats, &entry) : SLEET_OK;
}

sleet_status saved_read(sleet_context *ctx, sleet_values record, input_file *files, size_t count,
                        size_t field_count) {
    if (is_repeat(record)) return read_repeat(record.items, files, count);
    if (!is_sound(record, field_count))
        return sleet_fail(ctx, SLEET_ERR_STATE, "a saved file position is damaged, or too new");
    const sleet_value *at = record.items;
    input_file *file = bsearch(&at[0], files, count, sizeof *files, compare_path);
    if (!file && at[ENDED].u64) return SLEET_OK;
    if (!file)
        return sleet_fail(ctx, SLEET_ERR_STATE, "%.*s is gone, and was not read to its end",
                          (int)at[0].size, at[0].data);

    file->sniffed = true;
    file->position = (read_position){
        at[OFFSET].u64, {at[MARK_PLACE].u64, at[MARK_OFFSET].u64}, (uint32_t)at[HEAD].u64};
    file->fingerprint = (file_fingerprint){at[FINGERPRINT_SIZE].u64, at[FINGERPRINT_HASH].u64,
                                           at[FINGERPRINT_INODE].u64};
    file->line = at[LINE].u64;
    file->skipping = at[SKIPPING].u64;
    file->ended = at[ENDED].u64;
    file->source.clock.watermark = at[WATERMARK].i64;
    file->source.newest = at[NEWEST].i64;
    file->rank = at[RANK].i64;
    file->source.dialect =
        (dialect){.shown = (unsigned)at[DIALECT].u64, .previous = at[PREVIOUS].i64};
    file->layout.delimiter = (char)at[DELIMITER].u64;
    file->layout.width = (size_t)at[WIDTH].u64;
    file->layout.named = (size_t)at[NAMED].u64;
    for (size_t i = 0; i < field_count; i++)
        file->layout.cells[i] = (uint16_t)at[first_cell(at) + i].u64;
    if (at[VERSION].i64 > 1)
        file->sort = (sort_progress){at[SORT_BEGUN].u64, at[SORT_HORIZON].i64, at[SORT_END].u64,
                                     at[SORT_ROWS].u64, at[SORT_REJECTS].u64};
    return SLEET_OK;
}
