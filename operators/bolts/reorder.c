#include "reorder.h"

#include <sleet/emit.h>
#include <stdlib.h>

void reorder_release(reorder_buffer *buffer) {
    while (buffer->chunks) {
        reorder_chunk *chunk = buffer->chunks;
        buffer->chunks = chunk->next;
        sleet_batch_release(&chunk->rows);
        free(chunk);
    }
    sleet_buffer_release(&buffer->heap);
}

/* Chunks */

static void count_bytes(reorder_buffer *buffer, reorder_chunk *chunk, size_t bytes) {
    buffer->chunk_bytes += bytes - chunk->bytes;
    chunk->bytes = bytes;
}

static sleet_status make_room(reorder_buffer *buffer) {
    if (buffer->filling && !sleet_batch_is_full(&buffer->filling->rows)) return SLEET_OK;
    reorder_chunk *chunk = buffer->spare;
    if (chunk) {
        buffer->spare = chunk->next_spare;
    } else {
        if (!(chunk = calloc(1, sizeof *chunk))) return SLEET_ERR_MEMORY;
        chunk->next = buffer->chunks;
        buffer->chunks = chunk;
    }
    buffer->filling = chunk;
    return sleet_batch_start(&chunk->rows, buffer->width, SLEET_BATCH_ROWS);
}

static void leave_chunk(reorder_buffer *buffer, reorder_chunk *chunk) {
    if (--chunk->waiting) return;
    if (buffer->filling == chunk) buffer->filling = NULL;
    count_bytes(buffer, chunk, 0);
    chunk->next_spare = buffer->spare;
    buffer->spare = chunk;
}

/* The heap */

static bool precedes(const waiting_row *a, const waiting_row *b) {
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

/* The heap has room for it. */
static void push(reorder_buffer *buffer, const waiting_row *added) {
    waiting_row *heap = (waiting_row *)buffer->heap.data;
    size_t at = reorder_count(buffer);
    for (; at && precedes(added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = *added;
    buffer->heap.size += sizeof *added;
}

void reorder_remove_first(reorder_buffer *buffer) {
    waiting_row *heap = (waiting_row *)buffer->heap.data;
    leave_chunk(buffer, heap->chunk);
    buffer->heap.size -= sizeof *heap;
    const size_t count = reorder_count(buffer);
    const waiting_row last = heap[count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

static int compare_rows(const void *a, const void *b) {
    return precedes(b, a) - precedes(a, b);
}

/* A sorted array is a heap too. */
void reorder_sort(reorder_buffer *buffer) {
    if (buffer->heap.size)
        qsort(buffer->heap.data, reorder_count(buffer), sizeof(waiting_row), compare_rows);
}

sleet_status reorder_add(reorder_buffer *buffer, const sleet_batch *rows, size_t input,
                         void *const *blocks) {
    SLEET_TRY(sleet_buffer_reserve(&buffer->heap, rows->count * sizeof(waiting_row)));
    const sleet_time *times = (const sleet_time *)sleet_batch_column(rows, buffer->time_at).words;
    uint16_t all[SLEET_BATCH_ROWS_MAX];
    for (size_t row = 0; row < rows->count; row++) all[row] = (uint16_t)row;

    for (size_t first = 0, taken; first < rows->count; first += taken) {
        SLEET_TRY(make_room(buffer));
        reorder_chunk *chunk = buffer->filling;
        const size_t start = chunk->rows.count;
        SLEET_TRY(
            sleet_batch_append_rows(&chunk->rows, rows, all + first, rows->count - first, &taken));
        chunk->waiting += taken;
        count_bytes(buffer, chunk, chunk->rows.cells.size + chunk->rows.text.size);
        for (size_t i = 0; i < taken; i++)
            push(buffer, &(waiting_row){
                             .time = sleet_time_mirror(times[first + i], buffer->descending),
                             .arrival = buffer->arrivals++,
                             .block = blocks[first + i],
                             .chunk = chunk,
                             .row = (uint32_t)(start + i),
                             .input = (uint32_t)input,
                         });
    }
    return SLEET_OK;
}
