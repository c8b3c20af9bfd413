#include "reorder.h"

#include <stdlib.h>

static sorted_run **heap_of(const reorder_buffer *buffer) {
    return (sorted_run **)buffer->heap.data;
}

static size_t run_count(const reorder_buffer *buffer) {
    return buffer->heap.size / sizeof(sorted_run *);
}

static sleet_time time_of(const reorder_buffer *buffer, const sleet_batch *rows, size_t row) {
    const sleet_time time = (sleet_time)sleet_batch_column(rows, buffer->time_at).words[row];
    return sleet_time_mirror(time, buffer->descending);
}

static void free_run(sorted_run *run) {
    sleet_batch_release(&run->rows);
    sleet_buffer_release(&run->blocks);
    free(run);
}

void reorder_release(reorder_buffer *buffer) {
    for (size_t i = 0; i < run_count(buffer); i++) free_run(heap_of(buffer)[i]);
    sleet_buffer_release(&buffer->heap);
    while (buffer->spare) {
        sorted_run *run = buffer->spare;
        buffer->spare = run->next_spare;
        free_run(run);
    }
}

/* The heap */

static bool precedes(const sorted_run *a, const sorted_run *b) {
    return a->first_time != b->first_time ? a->first_time < b->first_time : a->arrival < b->arrival;
}

static void sift_up(const reorder_buffer *buffer, size_t at) {
    sorted_run **heap = heap_of(buffer), *run = heap[at];
    for (; at && precedes(run, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = run;
}

/* The earlier of a run's children in the heap, or 0 if it has none. */
static size_t first_child(const reorder_buffer *buffer, size_t at) {
    const size_t child = 2 * at + 1, count = run_count(buffer);
    if (child >= count) return 0;
    return child +
           (child + 1 < count && precedes(heap_of(buffer)[child + 1], heap_of(buffer)[child]));
}

static void sift_down(const reorder_buffer *buffer) {
    sorted_run **heap = heap_of(buffer), *run = *heap;
    size_t at = 0;
    for (size_t child; (child = first_child(buffer, at)) && precedes(heap[child], run); at = child)
        heap[at] = heap[child];
    heap[at] = run;
}

sleet_time reorder_first_time(const reorder_buffer *buffer) {
    return buffer->count ? heap_of(buffer)[0]->first_time : SLEET_TIME_MAX;
}

/* Adding */

static sleet_status begin_run(reorder_buffer *buffer, size_t input, sleet_time time, size_t rows) {
    if (!buffer->spare && !(buffer->spare = calloc(1, sizeof(sorted_run)))) return SLEET_ERR_MEMORY;
    sorted_run *run = buffer->spare;
    SLEET_TRY(sleet_batch_start(&run->rows, buffer->width, rows));
    run->blocks.size = 0;
    SLEET_TRY(sleet_buffer_reserve(&run->blocks, run->rows.capacity * sizeof(void *)));
    SLEET_TRY(sleet_buffer_append(&buffer->heap, &run, sizeof(sorted_run *)));
    buffer->spare = run->next_spare;
    *run = (sorted_run){.rows = run->rows,
                        .blocks = run->blocks,
                        .first_time = time,
                        .input = input,
                        .arrival = buffer->arrivals++};
    sift_up(buffer, run_count(buffer) - 1);
    buffer->newest = run;
    return SLEET_OK;
}

/* Makes the newest run one that can take rows from `time` on. Rows that come a few at a time share
 * runs while they are in order, and each such run is twice as long as the one before. */
static sleet_status make_room(reorder_buffer *buffer, size_t input, sleet_time time, size_t rows) {
    const sorted_run *run = buffer->newest;
    if (!run || run->input != input || time < time_of(buffer, &run->rows, run->rows.count - 1))
        return begin_run(buffer, input, time, rows);
    if (!sleet_batch_is_full(&run->rows)) return SLEET_OK;
    const size_t doubled =
        2 * run->rows.count < SLEET_BATCH_ROWS ? 2 * run->rows.count : SLEET_BATCH_ROWS;
    return begin_run(buffer, input, time, rows > doubled ? rows : doubled);
}

typedef struct timed_row {
    sleet_time time;
    uint16_t row;
} timed_row;

static int compare_rows(const void *left, const void *right) {
    const timed_row *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : a->row - b->row;
}

static void sort_rows(const reorder_buffer *buffer, const sleet_batch *rows, uint16_t *order) {
    timed_row timed[SLEET_BATCH_ROWS_MAX];
    bool is_sorted = true;
    for (size_t row = 0; row < rows->count; row++) {
        timed[row] = (timed_row){time_of(buffer, rows, row), (uint16_t)row};
        is_sorted &= !row || timed[row - 1].time <= timed[row].time;
    }
    if (!is_sorted) qsort(timed, rows->count, sizeof *timed, compare_rows);
    for (size_t i = 0; i < rows->count; i++) order[i] = timed[i].row;
}

sleet_status reorder_add(reorder_buffer *buffer, const sleet_batch *rows, size_t input,
                         void *const *blocks) {
    uint16_t order[SLEET_BATCH_ROWS_MAX] = {0};
    sort_rows(buffer, rows, order);
    for (size_t done = 0, taken; done < rows->count; done += taken) {
        const size_t left = rows->count - done;
        SLEET_TRY(make_room(buffer, input, time_of(buffer, rows, order[done]), left));
        sorted_run *run = buffer->newest;
        void **own = (void **)run->blocks.data + run->rows.count;
        SLEET_TRY(sleet_batch_append_rows(&run->rows, rows, order + done, left, &taken));
        for (size_t i = 0; i < taken; i++) own[i] = blocks[order[done + i]];

        const size_t bytes = sizeof *run + run->rows.cells.size + run->rows.text.size +
                             run->rows.capacity * sizeof *own;
        buffer->bytes += bytes - run->bytes;
        run->bytes = bytes;
        buffer->count += taken;
    }
    return SLEET_OK;
}

/* Taking */

/* How many of the earliest run's rows are due, and ahead of all other runs' rows. */
static size_t leading_rows(const reorder_buffer *buffer, sleet_time through) {
    const sorted_run *run = heap_of(buffer)[0];
    const size_t second = first_child(buffer, 0);
    if (second) {
        const sorted_run *rival = heap_of(buffer)[second];
        const sleet_time last = rival->first_time - (rival->arrival < run->arrival);
        if (last < through) through = last;
    }
    size_t end = run->first;
    while (end < run->rows.count && time_of(buffer, &run->rows, end) <= through) end++;
    return end - run->first;
}

/* The earliest run has given up its rows before `first`, and `end` was its count. */
static void advance(reorder_buffer *buffer, size_t first, size_t end) {
    sorted_run *run = heap_of(buffer)[0];
    buffer->count -= first - run->first;
    run->first = first;
    if (first < end) {
        run->first_time = time_of(buffer, &run->rows, first);
    } else {
        heap_of(buffer)[0] = heap_of(buffer)[run_count(buffer) - 1];
        buffer->heap.size -= sizeof(sorted_run *);
        buffer->bytes -= run->bytes;
        if (buffer->newest == run) buffer->newest = NULL;
        run->next_spare = buffer->spare;
        buffer->spare = run;
    }
    sift_down(buffer);
}

/* A whole run changes places with the empty batch, and is not copied. */
static sleet_status move_rows(sorted_run *run, size_t count, sleet_batch *to, size_t *taken) {
    if (!to->count && count == run->rows.count) {
        const sleet_batch empty = *to;
        *to = run->rows;
        run->rows = empty;
        *taken = count;
        return SLEET_OK;
    }
    uint16_t rows[SLEET_BATCH_ROWS_MAX];
    for (size_t i = 0; i < count; i++) rows[i] = (uint16_t)(run->first + i);
    return sleet_batch_append_rows(to, &run->rows, rows, count, taken);
}

sleet_status reorder_take(reorder_buffer *buffer, sleet_time through, ordered_rows *out) {
    sleet_batch *batch = &out->batch;
    SLEET_TRY(sleet_batch_start(batch, buffer->width, SLEET_BATCH_ROWS));
    while (buffer->count && reorder_first_time(buffer) <= through && !sleet_batch_is_full(batch)) {
        sorted_run *run = heap_of(buffer)[0];
        const size_t start = batch->count, end = run->rows.count;
        size_t taken;
        SLEET_TRY(move_rows(run, leading_rows(buffer, through), batch, &taken));
        for (size_t i = 0; i < taken; i++) {
            out->blocks[start + i] = run_block(run, run->first + i);
            out->inputs[start + i] = run->input;
        }
        advance(buffer, run->first + taken, end);
    }
    return SLEET_OK;
}

/* Walking */

static int compare_arrivals(const void *left, const void *right) {
    const sorted_run *const *a = left, *const *b = right;
    return ((*a)->arrival > (*b)->arrival) - ((*a)->arrival < (*b)->arrival);
}

sleet_status reorder_walk(reorder_buffer *buffer, sleet_context *ctx, reorder_visitor *visit) {
    const size_t count = run_count(buffer);
    if (count) qsort(heap_of(buffer), count, sizeof(sorted_run *), compare_arrivals);
    sleet_status status = SLEET_OK;
    for (size_t i = 0; i < count; i++) {
        const sorted_run *run = heap_of(buffer)[i];
        for (size_t row = run->first; status == SLEET_OK && row < run->rows.count; row++)
            status = visit(ctx, run, row);
        sift_up(buffer, i); /* the runs so far are a heap again */
    }
    return status;
}
