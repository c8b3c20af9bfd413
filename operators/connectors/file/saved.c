/* A file's place in a checkpoint: its path, these integers, and the cell of each field. */
#include "cursor.h"

#include <stdlib.h>

enum { LAYOUT_VERSION = 1 };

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
    CELLS,
};

uint32_t saved_group(const input_file *file) {
    return sleet_key_group(sleet_values_hash(SLEET_VALUES(sleet_text(file->path))));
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
    };
    const size_t count = CELLS + field_count;
    sleet_value *record = malloc(count * sizeof *record);
    if (!record) return SLEET_ERR_MEMORY;
    record[0] = sleet_text(file->path);
    for (size_t i = 1; i < count; i++)
        record[i] = sleet_i64(i < CELLS ? numbers[i] : file->layout.cells[i - CELLS]);
    const sleet_status status = sleet_save(ctx, saved_group(file), (sleet_values){record, count});
    free(record);
    return status;
}

static bool is_sound(sleet_values record, size_t field_count) {
    const sleet_value *at = record.items;
    if (record.count != CELLS + field_count || at[0].type != SLEET_STRING) return false;
    for (size_t i = 1; i < record.count; i++) {
        if (at[i].type != SLEET_I64) return false;
        if (i >= CELLS && at[WIDTH].u64 && at[i].u64 >= at[NAMED].u64) return false;
    }
    return at[VERSION].i64 == LAYOUT_VERSION && at[MARK_OFFSET].u64 <= at[OFFSET].u64 &&
           at[WIDTH].u64 <= CSV_CELLS_MAX && at[NAMED].u64 <= at[WIDTH].u64 &&
           at[DELIMITER].u64 < 0x80 && (!at[WIDTH].u64 || csv_can_delimit((char)at[DELIMITER].u64));
}

static int compare_path(const void *key, const void *element) {
    const sleet_value *saved = key;
    const sleet_value path = sleet_text(((const input_file *)element)->path);
    return sleet_value_compare(saved, &path);
}

sleet_status saved_read(sleet_context *ctx, sleet_values record, input_file *files, size_t count,
                        size_t field_count) {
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
    for (size_t i = 0; i < field_count; i++) file->layout.cells[i] = (uint16_t)at[CELLS + i].u64;
    return SLEET_OK;
}
