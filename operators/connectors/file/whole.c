/* A first pass over the times, the prescan, tells how far the files are from being in order. If
 * they are near it they are read again in place, under exact watermarks, and the bolts put the rows
 * in order. Otherwise the rows are gathered into a sorter, and emitted from its merge.
 *
 * Neither the prescan nor the sorted runs are saved: a restart makes them again from the files. So
 * the passes that emit no rows move copies of the files' positions. A file that is being sorted
 * keeps the position at which the sort began, and counts the rows and the rejects that have left.
 * The sort is stable, so the same ones come first again, with any other files beside it. */
#include "whole.h"

#include "prescan.h"
#include "sorter.h"

#include <stdlib.h>

enum { SORT_BYTES_DEFAULT = 32 << 20 };

typedef enum whole_phase { PRESCANNING, READING_IN_PLACE, GATHERING, MERGING } whole_phase;

struct whole_reader {
    cursor *cursor;
    input_file *const *files;
    input_file *copies; /* one for each file */
    size_t count;
    size_t memory_bytes;
    input_progress *progress;

    whole_phase phase;
    size_t current; /* the file that this phase has come to */
    sleet_time watermark;

    prescan prescan;
    row_sorter *sorter;
    uint64_t rows_gathered, rows_merged;
    sleet_batch batch;
};

static bool is_descending(const whole_reader *w) {
    return w->cursor->config->descending;
}

static void advance_watermark(whole_reader *w, sleet_time watermark) {
    if (watermark > w->watermark) w->watermark = watermark;
    sleet_watermark_advance(w->cursor->ctx, watermark);
}

/* Where rows go that are not to be emitted yet */

static sleet_status prescan_rows(void *state, const sleet_batch *rows) {
    whole_reader *w = state;
    const uint64_t *times = sleet_batch_column(rows, w->cursor->records->time_field).words;
    const bool descending = is_descending(w);
    for (size_t row = 0; row < rows->count; row++)
        prescan_add(&w->prescan, sleet_time_mirror((sleet_time)times[row], descending));
    return SLEET_OK;
}

static sleet_status gather_rows(void *state, const sleet_batch *rows) {
    whole_reader *w = state;
    w->rows_gathered += rows->count;
    return sorter_add(w->sorter, rows, (uint32_t)w->current);
}

/* Phases */

static sleet_status begin_phase(whole_reader *w, whole_phase phase) {
    w->phase = phase;
    w->current = 0;
    w->cursor->records->diversion = phase == PRESCANNING ? (row_diversion){prescan_rows, w, true}
                                    : phase == GATHERING ? (row_diversion){gather_rows, w, false}
                                                         : (row_diversion){0};
    return cursor_move(w->cursor, NULL);
}

static sleet_status begin_prescan(whole_reader *w) {
    prescan_release(&w->prescan);
    prescan_init(&w->prescan, w->memory_bytes);
    return begin_phase(w, PRESCANNING);
}

static sleet_status begin_sort(whole_reader *w) {
    w->rows_gathered = w->rows_merged = 0;
    SLEET_TRY(sorter_new(w->cursor->ctx, w->memory_bytes, &w->sorter));
    return begin_phase(w, GATHERING);
}

/* Copies a file's state. `to` borrows the names of `from`, and keeps its own buffers. */
static sleet_status copy_file(const whole_reader *w, input_file *to, const input_file *from) {
    uint16_t *cells = to->layout.cells;
    const sleet_buffer wrapper = {to->wrapper.data, 0, to->wrapper.capacity};
    folds_release(&to->source.folds);
    const uint64_t counted = to->counted;
    *to = *from;
    to->counted = counted;
    to->source.folds = (fold_table){0};
    to->wrapper = wrapper;
    to->layout.cells =
        memcpy(cells, from->layout.cells, w->cursor->records->column_count * sizeof *cells);
    if (from->wrapper.size)
        SLEET_TRY(sleet_buffer_append(&to->wrapper, from->wrapper.data, from->wrapper.size));
    return folds_copy(&to->source.folds, &from->source.folds);
}

/* Reads on in the copy of the current file, which is made when the cursor comes to it. A file that
 * is new to the job is sniffed first. */
static sleet_status read_copy(whole_reader *w) {
    cursor *c = w->cursor;
    input_file *file = w->files[w->current], *copy = &w->copies[w->current];
    if (!file->sniffed) {
        if (c->file != file) SLEET_TRY(cursor_move(c, file));
        return cursor_sniff(c);
    }
    if (c->file != copy) {
        if (w->phase == GATHERING && !file->sort.begun)
            file->sort = (sort_progress){
                .begun = true,
                .horizon = reader_horizon(c->records, sleet_wall_time(c->ctx), false)};
        SLEET_TRY(copy_file(w, copy, file));
        copy->source.rejects_to_skip = file->sort.rejects;
        copy->source.rejects = 0;
        SLEET_TRY(cursor_move(c, copy));
    }
    return cursor_read(c, UINT64_MAX);
}

static prescan_position position_of_cursor(const whole_reader *w) {
    return (prescan_position){w->current, w->cursor->buffer.position.offset};
}

static sleet_status prescan_some(whole_reader *w) {
    if (w->current == w->count) SLEET_TRY(prescan_finish(&w->prescan, position_of_cursor(w)));
    if (w->prescan.needs_sort) return begin_sort(w);
    if (w->current == w->count) return begin_phase(w, READING_IN_PLACE);

    const sleet_status status = read_copy(w);
    if (status != SLEET_OK && status != SLEET_END) return status;
    SLEET_TRY(prescan_reach(&w->prescan, position_of_cursor(w)));
    w->current += status == SLEET_END;
    return SLEET_OK;
}

static sleet_status read_in_place(whole_reader *w) {
    if (w->current == w->count) return SLEET_END;
    cursor *c = w->cursor;
    input_file *file = w->files[w->current];
    if (c->file != file) SLEET_TRY(cursor_move(c, file));

    const sleet_status status = cursor_read(c, UINT64_MAX);
    if (status != SLEET_OK && status != SLEET_END) return status;
    progress_note(w->progress, file, c);
    progress_share(c->ctx, w->progress);
    advance_watermark(w, prescan_watermark(&w->prescan, position_of_cursor(w)));
    file->ended = status == SLEET_END;
    w->current += file->ended;
    return SLEET_OK;
}

/* Notes in a file what its copy has found, so that after a restart the same bytes are sorted. */
static void note_gathered(whole_reader *w, input_file *file, const input_file *copy) {
    const cursor *c = w->cursor;
    progress_note(w->progress, file, c);
    file->fingerprint = copy->fingerprint;
    file->ended &= c->buffer.position.offset == file->position.offset;
    if (copy->source.rejects > file->sort.rejects) file->sort.rejects = copy->source.rejects;
    if (c->buffer.text.last) file->sort.end = c->place;
}

static sleet_status gather_some(whole_reader *w) {
    if (w->current == w->count) {
        SLEET_TRY(sorter_finish(w->sorter));
        return begin_phase(w, MERGING);
    }
    const sleet_status status = read_copy(w);
    if (status != SLEET_OK && status != SLEET_END) return status;
    if (w->cursor->file == &w->copies[w->current])
        note_gathered(w, w->files[w->current], w->cursor->file);
    w->current += status == SLEET_END;
    return SLEET_OK;
}

/* The files take their copies' positions. Whatever has been appended to them is prescanned next. */
static sleet_status end_sort(whole_reader *w) {
    sorter_free(w->sorter);
    w->sorter = NULL;
    for (size_t i = 0; i < w->count; i++) {
        SLEET_TRY(copy_file(w, w->files[i], &w->copies[i]));
        w->files[i]->sort = (sort_progress){0};
        w->files[i]->source.rejects_to_skip = 0;
        w->files[i]->ended = !w->copies[i].sort.end; /* or else it was read only as far as that */
    }
    return begin_prescan(w);
}

/* A copy starts with the count of its file's rows that have left, which it counts down. */
static sleet_status merge_row(whole_reader *w, sleet_time *time) {
    const sleet_value *values;
    uint32_t origin;
    SLEET_TRY(sorter_next(w->sorter, &values, &origin));
    w->rows_merged++;
    *time = sleet_time_mirror(values[w->cursor->records->time_field].time, is_descending(w));
    if (w->copies[origin].sort.rows) {
        w->copies[origin].sort.rows--;
        return SLEET_OK;
    }
    w->files[origin]->sort.rows++;
    return sleet_batch_append(&w->batch, values,
                              sleet_event_clock_observe(&w->files[origin]->source.clock, *time));
}

static sleet_status merge_some(whole_reader *w) {
    sleet_record_reader *reader = w->cursor->records;
    SLEET_TRY(sleet_batch_start(&w->batch, reader->count, SLEET_BATCH_ROWS));
    sleet_time time = SLEET_TIME_MIN;
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < SLEET_BATCH_ROWS && status == SLEET_OK; i++) {
        if (sleet_batch_is_full(&w->batch)) break;
        status = merge_row(w, &time);
    }
    if (status != SLEET_OK && status != SLEET_END) return status;
    *reader->read += w->batch.count;
    SLEET_TRY(sleet_emit_columns(reader->ctx, &w->batch));
    sleet_progress_set(reader->ctx, (double)w->rows_merged / (double)(w->rows_gathered + 1));
    advance_watermark(w, time);
    return status == SLEET_END ? end_sort(w) : SLEET_OK;
}

sleet_status whole_step(whole_reader *w) {
    switch (w->phase) {
    case PRESCANNING: return prescan_some(w);
    case READING_IN_PLACE: return read_in_place(w);
    case GATHERING: return gather_some(w);
    case MERGING: return merge_some(w);
    }
    return SLEET_ERR_INVALID;
}

/* The reader */

sleet_status whole_new(cursor *c, input_file *const *files, size_t count, input_progress *progress,
                       whole_reader **out) {
    sleet_arena *arena = sleet_context_arena(c->ctx);
    const size_t width = c->records->column_count;
    whole_reader *w = sleet_arena_alloc(arena, 1, sizeof *w);
    input_file *copies = sleet_arena_alloc(arena, count, sizeof *copies);
    uint16_t *cells = sleet_arena_alloc(arena, count, width * sizeof *cells);
    if (arena->exhausted) return SLEET_ERR_MEMORY;
    const size_t limit = c->config->sort_bytes_max;
    *w = (whole_reader){.cursor = c,
                        .files = files,
                        .copies = copies,
                        .count = count,
                        .memory_bytes = limit ? limit : SORT_BYTES_DEFAULT,
                        .progress = progress,
                        .watermark = SLEET_TIME_MIN};
    *out = w;

    bool sorting = false;
    for (size_t i = 0; i < count; i++) {
        copies[i] = (input_file){.layout.cells = cells + i * width};
        sorting |= files[i]->sort.begun;
    }
    sleet_progress_set(c->ctx, 0);
    return sorting ? begin_sort(w) : begin_prescan(w);
}

void whole_free(whole_reader *w) {
    if (!w) return;
    for (size_t i = 0; i < w->count; i++) {
        folds_release(&w->copies[i].source.folds);
        sleet_buffer_release(&w->copies[i].wrapper);
    }
    prescan_release(&w->prescan);
    sorter_free(w->sorter);
    sleet_batch_release(&w->batch);
}

/* After a restart, a file's saved watermark tells whether a row that was appended is late. */
void whole_note(const whole_reader *w) {
    for (size_t i = 0; i < w->count; i++) {
        sleet_event_clock *clock = &w->files[i]->source.clock;
        if (w->watermark > clock->watermark) clock->watermark = w->watermark;
    }
}
