/* A slot holds the readings of all inputs for one key and time, and then becomes a row. It has a
 * cell for each key field and each column. A cell is a tag byte and a small room; longer text
 * spills into a pool. With a short key and three columns a slot is one cache line. */
#ifndef JOIN_SLOTS_H
#define JOIN_SLOTS_H

#include "plan.h"
#include "pool.h"

enum { JOIN_KEY_ROOM = 16, JOIN_VALUE_ROOM = 8 };

/* What is kept of a key's hash: its low bits, and below them its key group. */
typedef uint32_t join_key_hash;

typedef struct join_slot {
    sleet_time time; /* mirrored, as all times are from intake to output */
    join_key_hash hash;
    join_id next;   /* in its track's queue */
    join_id older;  /* a chain of keyless slots, each with a reading that was overwritten in part */
    uint8_t tags[]; /* the rooms follow */
} join_slot;

/* A tag is 0 in an empty cell. Otherwise it has the type in its low bits, and above them one more
 * than the size of the text in the room, or JOIN_SPILLED. */
enum { JOIN_TYPE_BITS = 3, JOIN_TYPE_MASK = 7, JOIN_SPILLED = 31 };

typedef struct join_cell {
    uint8_t *tag;
    char *room;
} join_cell;

enum { JOIN_SPILL_POOLS = 21 }; /* for each power of two from 16 to SLEET_TUPLE_BYTES_MAX */

typedef struct join_slots {
    join_pool pool;
    size_t key_count, cell_count;
    size_t key_rooms, value_rooms; /* offsets in a slot */
    join_pool spills[JOIN_SPILL_POOLS];
    size_t spill_count, spill_bytes;
} join_slots;

void join_slots_init(join_slots *slots, const join_plan *plan);
void join_slots_release(join_slots *slots);

/* Cells */

sleet_status join_cell_spill(join_slots *slots, join_cell cell, const sleet_value *text);
sleet_value join_cell_spilled_value(const join_slots *slots, join_cell cell);

/* Text is lent until the cell changes, or any cell is stored or slot is taken. Empty gives null. */
static inline sleet_value join_cell_value(const join_slots *slots, join_cell cell) {
    sleet_value value = {.type = *cell.tag & JOIN_TYPE_MASK};
    if (!sleet_value_has_data(&value)) {
        memcpy(&value.u64, cell.room, sizeof value.u64);
        return value;
    }
    if (*cell.tag >> JOIN_TYPE_BITS == JOIN_SPILLED) return join_cell_spilled_value(slots, cell);
    value.size = (uint32_t)(*cell.tag >> JOIN_TYPE_BITS) - 1;
    value.data = cell.room;
    return value;
}

static inline bool join_cell_is_null(join_cell cell) {
    return (*cell.tag & JOIN_TYPE_MASK) == SLEET_NULL;
}

static inline uint8_t join_cell_tag(const sleet_value *value) {
    return (uint8_t)((value->size + 1) << JOIN_TYPE_BITS | value->type);
}

/* Most keys take 8 to 16 bytes. Two words that overlap cover those without a call. */
static inline bool join_is_two_words(const sleet_value *value) {
    return value->size >= 8 && value->size <= 16;
}

bool join_cell_equals_any(const join_slots *slots, join_cell cell, const sleet_value *value);

static inline bool join_cell_equals(const join_slots *slots, join_cell cell,
                                    const sleet_value *value) {
    if (!join_is_two_words(value)) return join_cell_equals_any(slots, cell, value);
    const size_t last = value->size - 8;
    return *cell.tag == join_cell_tag(value) && memcmp(cell.room, value->data, 8) == 0 &&
           memcmp(cell.room + last, value->data + last, 8) == 0;
}

/* Copies a value into an empty cell with `room` bytes. */
static inline sleet_status join_cell_store(join_slots *slots, join_cell cell, size_t room,
                                           const sleet_value *value) {
    const sleet_value stored = *value;
    if (!sleet_value_has_data(&stored)) {
        memcpy(cell.room, &stored.u64, sizeof stored.u64);
    } else if (stored.size > room) {
        return join_cell_spill(slots, cell, value);
    } else if (join_is_two_words(&stored)) {
        memcpy(cell.room, stored.data, 8);
        memcpy(cell.room + stored.size - 8, stored.data + stored.size - 8, 8);
    } else if (stored.size) {
        memcpy(cell.room, stored.data, stored.size);
    }
    *cell.tag = join_cell_tag(&stored);
    return SLEET_OK;
}

/* These two are for cells of JOIN_VALUE_ROOM. A move clears `to` first, and leaves `from` empty. */
void join_cell_clear(join_slots *slots, join_cell cell);
void join_cell_move(join_slots *slots, join_cell to, join_cell from);

/* Slots */

/* Valid until the next join_slot_take. */
static inline join_slot *join_slot_at(const join_slots *slots, join_id id) {
    return join_pool_at(&slots->pool, id);
}

static inline void join_slot_prefetch(const join_slots *slots, join_id id) {
    const char *slot = join_pool_at(&slots->pool, id);
    __builtin_prefetch(slot);
    if (slots->pool.record_size != JOIN_CACHE_LINE)
        __builtin_prefetch(slot + slots->pool.record_size - 1);
}

static inline join_cell join_key_cell(const join_slots *slots, join_slot *slot, size_t field) {
    return (join_cell){&slot->tags[field], (char *)slot + slots->key_rooms + field * JOIN_KEY_ROOM};
}

static inline join_cell join_value_cell(const join_slots *slots, join_slot *slot, size_t column) {
    return (join_cell){&slot->tags[slots->key_count + column],
                       (char *)slot + slots->value_rooms + column * JOIN_VALUE_ROOM};
}

/* Whether it has a reading of this input, if only one of nulls. */
static inline bool join_slot_has(const join_slots *slots, const join_slot *slot,
                                 const join_input *input) {
    return slot->tags[slots->key_count + input->first_column] != 0;
}

static inline void join_slot_key(const join_slots *slots, join_slot *slot,
                                 sleet_value *restrict key) {
    for (size_t i = 0; i < slots->key_count; i++)
        key[i] = join_cell_value(slots, join_key_cell(slots, slot, i));
}

/* Writes `count` values, from the column `first` on. */
static inline void join_slot_values(const join_slots *slots, join_slot *slot, size_t first,
                                    size_t count, sleet_value *restrict values) {
    join_cell cell = join_value_cell(slots, slot, first);
    for (size_t i = 0; i < count; i++, cell.tag++, cell.room += JOIN_VALUE_ROOM)
        values[i] = join_cell_value(slots, cell);
}

/* An empty slot, or 0 when memory is out. */
static inline join_id join_slot_take(join_slots *slots) {
    const join_id id = join_pool_take(&slots->pool);
    if (id) memset(join_slot_at(slots, id), 0, slots->pool.record_size);
    return id;
}

/* Takes a slot and gives it a key and a time. */
static inline sleet_status join_slot_new(join_slots *slots, const sleet_value *key,
                                         join_key_hash hash, sleet_time time, join_id *out) {
    *out = join_slot_take(slots);
    if (!*out) return SLEET_ERR_MEMORY;
    join_slot *slot = join_slot_at(slots, *out);
    slot->time = time;
    slot->hash = hash;
    for (size_t i = 0; i < slots->key_count; i++)
        SLEET_TRY(join_cell_store(slots, join_key_cell(slots, slot, i), JOIN_KEY_ROOM, &key[i]));
    return SLEET_OK;
}

/* Copies the values of one of this input's tuples into its empty cells. */
static inline sleet_status join_slot_store(join_slots *slots, join_slot *slot,
                                           const join_input *input, const sleet_value *tuple) {
    for (size_t i = 0; i < input->column_count; i++)
        SLEET_TRY(join_cell_store(slots, join_value_cell(slots, slot, input->first_column + i),
                                  JOIN_VALUE_ROOM, &tuple[input->value_fields[i]]));
    return SLEET_OK;
}

void join_slot_clear_cells(join_slots *slots, join_slot *slot);

/* Its chain of older readings must be gone. */
static inline void join_slot_free(join_slots *slots, join_id id) {
    if (slots->spill_count) join_slot_clear_cells(slots, join_slot_at(slots, id));
    join_pool_give(&slots->pool, id);
}

/* Moves this input's cells. */
void join_slot_move(join_slots *slots, join_slot *to, join_slot *from, const join_input *input);

/* Queues of slots, first in and first out. All zeros is an empty one. */

typedef struct join_queue {
    join_id head, tail;
} join_queue;

void join_queue_push(const join_slots *slots, join_queue *queue, join_id id);
join_id join_queue_pop(const join_slots *slots, join_queue *queue);

#endif
