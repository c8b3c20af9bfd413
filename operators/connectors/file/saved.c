/* A file's record in a checkpoint: its path, the integers below, three strings, and then the cell
 * of each column if the header's line is not known. A record follows for each fold_entry, with the
 * path and then a time where the version would be. Nothing in them changes while the file does
 * not. */
#include "file_set.h"

#include "operators/formats/spelling.h"

#include <stdlib.h>

/* Version 1 has its cells from SORT_BEGUN on, and version 2 from STAMP_SIZE on. */
enum { LAYOUT_VERSION = 3 };

enum {
    VERSION = 1,
    OFFSET,
    MARK_PLACE,
    MARK_OFFSET,
    BYTE_ORDER_MARK,
    FINGERPRINT_SIZE,
    FINGERPRINT_HASH,
    STAMP_INODE,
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
    STAMP_SIZE,
    STAMP_MODIFIED,
    HEAD_SIZE,
    HEAD_HASH,
    HEAD_LAST,
    COLUMNS,
    ENCODING,
    ORIGIN,
    HEADER,
    WRAPPER,
    CELLS,
};

enum { FOLD_TIME = 1, FOLD_DEVICE, FOLD_FIRST, FOLD_SECOND, FOLD_COUNT };

/* What decides which rows a file gives, and so how many come before a place in its sort. */
static uint64_t hash_columns(const input_list *inputs) {
    const sleet_fields *const lists[] = {inputs->columns, inputs->rules.values};
    uint64_t hash = 0;
    for (size_t list = 0; list < 2; list++)
        for (size_t i = 0; i < sleet_fields_count(lists[list]); i++)
            hash =
                sleet_values_hash(SLEET_VALUES(sleet_u64(hash), sleet_text(lists[list]->names[i])));
    return hash;
}

/* The hash is 0 for UTF-8. Positions are then the file's own offsets, and so suit any encoding. */
static uint64_t hash_encoding(const cursor *c) {
    const char *name = c->config->encoding;
    return name ? sleet_values_hash(SLEET_VALUES(sleet_text(name))) : 0;
}

/* Writing */

static sleet_status write_folds(sleet_context *ctx, const input_file *file) {
    for (const fold_entry *entry = NULL; (entry = folds_next(&file->source.folds, entry));)
        SLEET_TRY(sleet_save(ctx, stem_group(file->stem),
                             SLEET_VALUES(sleet_text(file->path), sleet_timestamp(entry->first),
                                          sleet_u64(entry->device), sleet_u64(entry->readings[0]),
                                          sleet_u64(entry->readings[1]))));
    return SLEET_OK;
}

static void write_numbers(const input_file *file, const saved_reading *reading,
                          sleet_value *record) {
    const int64_t numbers[ORIGIN] = {
        [VERSION] = LAYOUT_VERSION,
        [OFFSET] = (int64_t)file->position.offset,
        [MARK_PLACE] = (int64_t)file->position.mark.place,
        [MARK_OFFSET] = (int64_t)file->position.mark.offset,
        [BYTE_ORDER_MARK] = file->position.head,
        [FINGERPRINT_SIZE] = (int64_t)file->fingerprint.size,
        [FINGERPRINT_HASH] = (int64_t)file->fingerprint.hash,
        [STAMP_INODE] = (int64_t)file->stamp.inode,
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
        [STAMP_SIZE] = (int64_t)file->stamp.size,
        [STAMP_MODIFIED] = file->stamp.modified,
        [HEAD_SIZE] = (int64_t)file->head.size,
        [HEAD_HASH] = (int64_t)file->head.hash,
        [HEAD_LAST] = (int64_t)file->head.last,
        [COLUMNS] = (int64_t)reading->columns,
        [ENCODING] = (int64_t)reading->encoding,
    };
    for (size_t i = VERSION; i < ORIGIN; i++) record[i] = sleet_i64(numbers[i]);
}

/* A run that only drains has not settled what it restored, and saves that as it was. */
static saved_reading reading_of(const file_set *set, const input_file *file, uint64_t columns) {
    if (file->saved.cells) return file->saved;
    saved_reading reading = {.columns = columns, .encoding = hash_encoding(set->cursor)};
    if (!file->layout.width) return reading;
    reading.header = file->layout.header ? file->layout.header->text : file->saved.header;
    reading.cells = file->layout.cells;
    reading.cell_count = reading.header.size ? 0 : set->inputs->columns->count;
    return reading;
}

static sleet_status write_file(const file_set *set, const input_file *file, uint64_t columns) {
    sleet_context *ctx = set->cursor->ctx;
    const saved_reading reading = reading_of(set, file, columns);
    const size_t count = CELLS + reading.cell_count;
    sleet_value *record = malloc(count * sizeof *record);
    if (!record) return SLEET_ERR_MEMORY;
    record[0] = sleet_text(file->path);
    write_numbers(file, &reading, record);
    record[ORIGIN] = sleet_text(strcmp(file->origin, file->path) == 0 ? "" : file->origin);
    record[HEADER] =
        sleet_binary(reading.header.size ? reading.header.data : "", reading.header.size);
    record[WRAPPER] =
        sleet_binary(file->wrapper.size ? file->wrapper.data : "", file->wrapper.size);
    for (size_t i = CELLS; i < count; i++) record[i] = sleet_i64(reading.cells[i - CELLS]);
    const sleet_status status =
        sleet_save(ctx, stem_group(file->stem), (sleet_values){record, count});
    free(record);
    return status == SLEET_OK ? write_folds(ctx, file) : status;
}

sleet_status saved_write(const file_set *set) {
    const uint64_t columns = hash_columns(set->inputs);
    for (size_t i = 0; i < set->count; i++)
        if (set->files[i]->sniffed) SLEET_TRY(write_file(set, set->files[i], columns));
    return SLEET_OK;
}

/* Reading */

static size_t first_cell(const sleet_value *record) {
    return record[VERSION].i64 == 1 ? SORT_BEGUN : record[VERSION].i64 == 2 ? STAMP_SIZE : CELLS;
}

static bool is_sound(sleet_values record) {
    const sleet_value *at = record.items;
    if (record.count <= VERSION || record.count < first_cell(at) || at[0].type != SLEET_STRING)
        return false;
    for (size_t i = 1; i < record.count; i++) {
        const bool is_text = i >= ORIGIN && i < first_cell(at);
        if (is_text ? !sleet_value_has_data(&at[i]) : at[i].type != SLEET_I64) return false;
        if (i >= first_cell(at) && at[WIDTH].u64 && at[i].u64 >= at[NAMED].u64) return false;
    }
    /* A width of 0 means that the header is still to be read, as it is just after sniffing. */
    return at[VERSION].i64 >= 1 && at[VERSION].i64 <= LAYOUT_VERSION &&
           at[MARK_OFFSET].u64 <= at[OFFSET].u64 && at[WIDTH].u64 <= CSV_CELLS_MAX &&
           at[DELIMITER].u64 < 0x80 &&
           (!at[WIDTH].u64 ||
            (at[NAMED].u64 <= at[WIDTH].u64 && csv_can_delimit((char)at[DELIMITER].u64)));
}

static bool is_fold_entry(sleet_values record) {
    return record.count == FOLD_COUNT && record.items[0].type == SLEET_STRING &&
           record.items[FOLD_TIME].type == SLEET_TIME;
}

static sleet_status read_fold_entry(const file_set *set, const sleet_value *at) {
    const fold_entry entry = {
        at[FOLD_DEVICE].u64, at[FOLD_TIME].time, {{at[FOLD_FIRST].u64, at[FOLD_SECOND].u64}}};
    for (size_t i = set->count; i-- > 0;)
        if (str_equal(str_of(set->files[i]->path), (sleet_str){at->data, at->size}))
            return folds_add(&set->files[i]->source.folds, &entry);
    return SLEET_OK;
}

static void read_numbers(const sleet_value *at, input_file *file) {
    file->sniffed = true;
    file->position = (read_position){at[OFFSET].u64,
                                     {at[MARK_PLACE].u64, at[MARK_OFFSET].u64},
                                     (uint32_t)at[BYTE_ORDER_MARK].u64};
    file->fingerprint = (file_fingerprint){at[FINGERPRINT_SIZE].u64, at[FINGERPRINT_HASH].u64};
    file->stamp.inode = at[STAMP_INODE].u64;
    file->line = at[LINE].u64;
    file->skipping = at[SKIPPING].u64;
    file->ended = file->caught_up = at[ENDED].u64;
    file->source.clock.watermark = at[WATERMARK].i64;
    file->source.newest = at[NEWEST].i64;
    file->rank = at[RANK].i64;
    file->source.dialect =
        (dialect){.shown = (unsigned)at[DIALECT].u64, .previous = at[PREVIOUS].i64};
    file->layout.delimiter = (char)at[DELIMITER].u64;
    file->layout.width = (size_t)at[WIDTH].u64;
    file->layout.named = (size_t)at[NAMED].u64;
    if (at[VERSION].i64 == 1) return;
    file->sort = (sort_progress){at[SORT_BEGUN].u64, at[SORT_HORIZON].i64, at[SORT_END].u64,
                                 at[SORT_ROWS].u64, at[SORT_REJECTS].u64};
    if (at[VERSION].i64 == 2) return;
    file->stamp.size = at[STAMP_SIZE].u64;
    file->stamp.modified = at[STAMP_MODIFIED].i64;
    file->head = (file_head){at[HEAD_SIZE].u64, at[HEAD_HASH].u64, at[HEAD_LAST].u64};
    file->saved.columns = at[COLUMNS].u64;
    file->saved.encoding = at[ENCODING].u64;
}

/* Most files of a glob have the header of the one before, and share its copy. */
static sleet_str keep_header(const file_set *set, sleet_str text) {
    const sleet_str last = set->count > 1 ? set->files[set->count - 2]->saved.header : str_of("");
    if (str_equal(last, text)) return last;
    return (sleet_str){
        sleet_arena_copy(sleet_context_arena(set->cursor->ctx), text.data, text.size), text.size};
}

/* The hash of columns for a record from before version 3, when they were a setting. If they have
 * changed, any hash but today's will do. */
static uint64_t find_old_columns(file_set *set) {
    if (set->old_columns) return set->old_columns;
    char list[1024];
    const char *saved = sleet_saved_setting(set->cursor->ctx, "columns");
    const bool are_same =
        !saved || strcmp(saved, sleet_fields_format(set->inputs->columns, list, sizeof list)) == 0;
    return set->old_columns = hash_columns(set->inputs) + !are_same;
}

static sleet_status read_file(file_set *set, sleet_values record, sleet_arena *names) {
    const sleet_value *at = record.items;
    const bool has_strings = at[VERSION].i64 > 2;
    const sleet_value *origin = has_strings && at[ORIGIN].size ? &at[ORIGIN] : at;
    const char *path_text = sleet_arena_printf(names, "%.*s", (int)at->size, at->data);
    const char *origin_text = sleet_arena_printf(names, "%.*s", (int)origin->size, origin->data);
    if (names->exhausted) return SLEET_ERR_MEMORY;
    input_file *file;
    SLEET_TRY(file_set_add(set, path_text, origin_text, &file));
    read_numbers(at, file);
    if (!has_strings) file->saved.columns = find_old_columns(set);

    sleet_arena *arena = sleet_context_arena(set->cursor->ctx);
    const size_t count = record.count - first_cell(at);
    uint16_t *cells = sleet_arena_alloc(arena, count, sizeof *cells);
    for (size_t i = 0; cells && i < count; i++) cells[i] = (uint16_t)at[first_cell(at) + i].u64;
    file->saved.cells = cells;
    file->saved.cell_count = count;
    if (has_strings && at[HEADER].size)
        file->saved.header = keep_header(set, (sleet_str){at[HEADER].data, at[HEADER].size});
    if (has_strings && at[WRAPPER].size)
        SLEET_TRY(sleet_buffer_append(&file->wrapper, at[WRAPPER].data, at[WRAPPER].size));
    return arena->exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}

/* A pipe's position is in its journal, so it means nothing for a file, nor a file's for a pipe. */
sleet_status saved_read(file_set *set, sleet_values record) {
    if (is_fold_entry(record)) return read_fold_entry(set, record.items);
    if (!is_sound(record))
        return sleet_fail(set->cursor->ctx, SLEET_ERR_STATE,
                          "a saved file position is damaged, or too new");
    if (!record.items[STAMP_INODE].u64 != (set->inputs->kind == INPUT_PIPE)) return SLEET_OK;
    sleet_arena names = {0};
    const sleet_status status = read_file(set, record, &names);
    sleet_arena_release(&names);
    return status;
}

/* Changes of the config */

static bool are_alike(const csv_layout *a, const csv_layout *b, size_t count) {
    return a->width == b->width && memcmp(a->cells, b->cells, count * sizeof *a->cells) == 0;
}

/* Reads the file again as far as its position, since a later header may have replaced the first.
 * Where the cells are still good, the first header that gives the same will do. */
static sleet_status find_header(const file_set *set, input_file *file, bool has_cells) {
    cursor *c = set->cursor;
    const size_t count = set->inputs->columns->count;
    input_file *again;
    SLEET_TRY(input_file_new(c->ctx, set->inputs, file->path, file->origin, &again));
    again->sniffed = false;
    again->stamp = file->stamp;
    sleet_status status = cursor_move(c, again);
    bool is_same = false;
    while (status == SLEET_OK && !is_same && c->buffer.position.offset < file->position.offset) {
        status = cursor_read(c, file->position.offset);
        is_same = has_cells && are_alike(&again->layout, &file->layout, count);
    }
    if (has_cells ? is_same : again->layout.width > 0)
        file->saved.header = again->layout.header->text;
    c->file = NULL;
    input_file_free(again);
    return status == SLEET_ERR_MEMORY ? status : SLEET_OK;
}

/* For a checkpoint that has the columns' cells, and not the header's line. The line is looked for
 * even if the cells will do, while the file that has it is still there. */
static sleet_status settle_cells(const file_set *set, input_file *file, uint64_t columns) {
    const size_t count = set->inputs->columns->count;
    const bool has_cells = file->saved.columns == columns && file->saved.cell_count == count;
    if (has_cells) memcpy(file->layout.cells, file->saved.cells, count * sizeof *file->saved.cells);
    if (set->inputs->kind != INPUT_PIPE && !file->lost)
        SLEET_TRY(find_header(set, file, has_cells));
    if (has_cells || file->saved.header.size) return SLEET_OK;
    file->layout.width = 0;
    if (file->lost || file->ended) return SLEET_OK;
    return sleet_fail(set->cursor->ctx, SLEET_ERR_STATE,
                      "%s goes on under a header that the checkpoint did not keep; run the job "
                      "with its old columns until a header has come again",
                      file->source.name);
}

static sleet_status settle_file(const file_set *set, input_file *file, uint64_t columns) {
    const cursor *c = set->cursor;
    const saved_reading *saved = &file->saved;
    const bool keeps_sort = takes_any_order(c->config, c->kind) && saved->columns == columns;
    if (file->sort.begun && !keeps_sort)
        return sleet_fail(c->ctx, SLEET_ERR_STATE,
                          "%s was being sorted; to finish that, run the job as it was, with the "
                          "same columns, no `lateness` and no `follow`",
                          file->path);
    if (saved->encoding && saved->encoding != hash_encoding(c) && file->position.offset) {
        if (!file->ended)
            return sleet_fail(c->ctx, SLEET_ERR_STATE,
                              "%s was begun in another `encoding`; let the job finish it first",
                              file->source.name);
        const uint64_t end = file->fingerprint.size;
        file->position = (read_position){end, {end, end}, file->position.head};
    }
    if (file->layout.width && !saved->header.size) SLEET_TRY(settle_cells(set, file, columns));
    file->saved = (saved_reading){.header = saved->header};
    return SLEET_OK;
}

sleet_status saved_settle(const file_set *set) {
    const uint64_t columns = hash_columns(set->inputs);
    for (size_t i = 0; i < set->count; i++)
        if (set->files[i]->saved.cells) SLEET_TRY(settle_file(set, set->files[i], columns));
    return SLEET_OK;
}
