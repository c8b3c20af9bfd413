#include "runtime/transport/message.h"

#include <stdlib.h>

enum { SPARE_BYTES_MAX = 2 << 20, ONE_SPARE_BYTES_MAX = 256 << 10 };

static size_t bytes_held(const message *m) {
    return sizeof *m + m->batch.cells.capacity + m->batch.text.capacity + m->anchors.capacity +
           m->anchor_ends.capacity;
}

size_t message_bytes(const message *m) {
    return sizeof *m + m->batch.cells.size + m->batch.text.size + m->anchors.size;
}

static message *take_spare(message_pool *pool) {
    message *m = pool->top;
    pool->top = m->next;
    pool->bytes -= bytes_held(m);
    return m;
}

message *message_new(message_pool *pool, message_kind kind, sleet_time watermark) {
    message *m = pool->top ? take_spare(pool) : calloc(1, sizeof *m);
    if (!m) return NULL;
    m->kind = kind;
    m->watermark = watermark;
    m->price = m->batch.count = m->anchors.size = m->anchor_ends.size = 0;
    return m;
}

static void destroy(message *m) {
    sleet_batch_release(&m->batch);
    sleet_buffer_release(&m->anchors);
    sleet_buffer_release(&m->anchor_ends);
    free(m);
}

void message_free(message_pool *pool, message *m) {
    if (!m) return;
    if (pool->bytes >= SPARE_BYTES_MAX || bytes_held(m) > ONE_SPARE_BYTES_MAX) {
        destroy(m);
        return;
    }
    m->next = pool->top;
    pool->top = m;
    pool->bytes += bytes_held(m);
}

void message_pool_release(message_pool *pool) {
    while (pool->top) destroy(take_spare(pool));
}

sleet_status message_set_last_id(message *m, sleet_message_id id) {
    uint32_t end = (uint32_t)(m->anchors.size / sizeof *id.anchors);
    while (m->anchor_ends.size < (m->batch.count - 1) * sizeof end)
        SLEET_TRY(sleet_buffer_append(&m->anchor_ends, &end, sizeof end));
    end += (uint32_t)id.count;
    SLEET_TRY(sleet_buffer_append(&m->anchors, id.anchors, id.count * sizeof *id.anchors));
    return sleet_buffer_append(&m->anchor_ends, &end, sizeof end);
}

sleet_message_id message_id_of(const message *m, size_t row) {
    const uint32_t *ends = (const uint32_t *)m->anchor_ends.data;
    if (row >= m->anchor_ends.size / sizeof *ends) return (sleet_message_id){NULL, 0};
    const uint32_t start = row ? ends[row - 1] : 0;
    return (sleet_message_id){(const sleet_anchor *)m->anchors.data + start, ends[row] - start};
}

void message_push(message_queue *queue, message *m, message_pool *pool) {
    message *last = queue->last;
    if (last && last->kind == MESSAGE_DATA && m->kind == MESSAGE_DATA && !m->batch.count) {
        last->watermark = m->watermark;
        message_free(pool, m);
        return;
    }
    m->next = NULL;
    *(last ? &last->next : &queue->first) = m;
    queue->last = m;
}

message *message_pop(message_queue *queue) {
    message *first = queue->first;
    if (first) queue->first = first->next;
    if (!queue->first) queue->last = NULL;
    return first;
}

void message_queue_clear(message_queue *queue, message_pool *pool) {
    while (queue->first) message_free(pool, message_pop(queue));
}
