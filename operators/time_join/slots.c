#include "slots.h"

enum { SMALLEST_SPILL = 16 };

_Static_assert(SMALLEST_SPILL << (JOIN_SPILL_POOLS - 1) == SLEET_TUPLE_BYTES_MAX,
               "the largest pool takes the longest text");
_Static_assert((int)SLEET_BINARY <= JOIN_TYPE_MASK, "a tag holds every type");

/* What the room of a spilled cell holds. */
typedef struct spill {
    join_id id;
    uint32_t size;
} spill;

void join_slots_init(join_slots *slots, const join_plan *plan) {
    slots->key_count = plan->key_count;
    slots->cell_count = plan->key_count + plan->column_count;
    const size_t tags_end = offsetof(join_slot, tags) + slots->cell_count;
    slots->key_rooms = (tags_end + JOIN_VALUE_ROOM - 1) / JOIN_VALUE_ROOM * JOIN_VALUE_ROOM;
    slots->value_rooms = slots->key_rooms + plan->key_count * JOIN_KEY_ROOM;
    slots->pool.record_size = slots->value_rooms + plan->column_count * JOIN_VALUE_ROOM;
    for (size_t i = 0; i < JOIN_SPILL_POOLS; i++)
        slots->spills[i].record_size = (size_t)SMALLEST_SPILL << i;
}

void join_slots_release(join_slots *slots) {
    join_pool_release(&slots->pool);
    for (size_t i = 0; i < JOIN_SPILL_POOLS; i++) join_pool_release(&slots->spills[i]);
}

static size_t pool_for(uint32_t size) {
    size_t pool = 0;
    while ((uint64_t)SMALLEST_SPILL << pool < size) pool++;
    return pool;
}

static spill spill_of(join_cell cell) {
    spill spilled;
    memcpy(&spilled, cell.room, sizeof spilled);
    return spilled;
}

__attribute__((noinline)) sleet_status join_cell_spill(join_slots *slots, join_cell cell,
                                                       const sleet_value *text) {
    if (text->size > SLEET_TUPLE_BYTES_MAX) return SLEET_ERR_LIMIT;
    join_pool *pool = &slots->spills[pool_for(text->size)];
    if (!pool->spare_count) slots->spill_bytes += pool->record_size;
    const spill spilled = {join_pool_take(pool), text->size};
    if (!spilled.id) return SLEET_ERR_MEMORY;
    slots->spill_count++;
    memcpy(join_pool_at(pool, spilled.id), text->data, text->size);
    memcpy(cell.room, &spilled, sizeof spilled);
    *cell.tag = (uint8_t)(JOIN_SPILLED << JOIN_TYPE_BITS | text->type);
    return SLEET_OK;
}

__attribute__((noinline)) sleet_value join_cell_spilled_value(const join_slots *slots,
                                                              join_cell cell) {
    const spill spilled = spill_of(cell);
    return (sleet_value){.type = *cell.tag & JOIN_TYPE_MASK,
                         .size = spilled.size,
                         .data = join_pool_at(&slots->spills[pool_for(spilled.size)], spilled.id)};
}

__attribute__((noinline)) bool join_cell_equals_any(const join_slots *slots, join_cell cell,
                                                    const sleet_value *value) {
    const sleet_value held = join_cell_value(slots, cell);
    return sleet_value_equal(&held, value);
}

static void make_empty(join_cell cell) {
    *cell.tag = 0;
    memset(cell.room, 0, JOIN_VALUE_ROOM);
}

void join_cell_clear(join_slots *slots, join_cell cell) {
    if (*cell.tag >> JOIN_TYPE_BITS == JOIN_SPILLED) {
        const spill spilled = spill_of(cell);
        join_pool_give(&slots->spills[pool_for(spilled.size)], spilled.id);
        slots->spill_count--;
    }
    make_empty(cell);
}

void join_cell_move(join_slots *slots, join_cell to, join_cell from) {
    join_cell_clear(slots, to);
    *to.tag = *from.tag;
    memcpy(to.room, from.room, JOIN_VALUE_ROOM);
    make_empty(from);
}

void join_slot_clear_cells(join_slots *slots, join_slot *slot) {
    for (size_t i = 0; i < slots->key_count; i++)
        join_cell_clear(slots, join_key_cell(slots, slot, i));
    for (size_t i = 0; i < slots->cell_count - slots->key_count; i++)
        join_cell_clear(slots, join_value_cell(slots, slot, i));
}

void join_slot_move(join_slots *slots, join_slot *to, join_slot *from, const join_input *input) {
    for (size_t i = input->first_column; i < input->first_column + input->column_count; i++)
        join_cell_move(slots, join_value_cell(slots, to, i), join_value_cell(slots, from, i));
}

void join_queue_push(const join_slots *slots, join_queue *queue, join_id id) {
    join_slot_at(slots, id)->next = 0;
    if (queue->head)
        join_slot_at(slots, queue->tail)->next = id;
    else
        queue->head = id;
    queue->tail = id;
}

join_id join_queue_pop(const join_slots *slots, join_queue *queue) {
    const join_id id = queue->head;
    queue->head = join_slot_at(slots, id)->next;
    return id;
}
