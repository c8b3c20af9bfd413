/* Takes in a stride of readings under the stream's clock, with their cache misses overlapped. It
 * handles the two usual cases itself, a reading that completes a slot and one that opens a slot,
 * and leaves all else to join_admit. */
#include "join.h"

/* The readings that are not late. */
typedef struct stride {
    const join_input *input;
    size_t count;
    const sleet_value *values[JOIN_STRIDE];
    sleet_time times[JOIN_STRIDE];
    join_key_hash keys[JOIN_STRIDE];
    uint32_t hashes[JOIN_STRIDE]; /* join_pending_hash */
} stride;

/* Some of a stride's readings by their place in it, each with the slot that it is likely to need.
 */
typedef struct part {
    size_t count;
    uint32_t places[JOIN_STRIDE];
    join_id slots[JOIN_STRIDE];
} part;

/* Where the input's readings go in a slot. It is passed by value, so that no store can alias it. */
typedef struct seat {
    size_t key_count, column_count;
    const size_t *key_fields, *value_fields;
    size_t key_rooms, first_tag, first_room;
} seat;

static inline join_cell key_cell(seat s, join_slot *slot, size_t field) {
    return (join_cell){&slot->tags[field], (char *)slot + s.key_rooms + field * JOIN_KEY_ROOM};
}

static inline sleet_status store_values(join_slots *slots, seat s, join_slot *slot,
                                        const sleet_value *values) {
    for (size_t i = 0; i < s.column_count; i++) {
        const join_cell cell = {&slot->tags[s.first_tag + i],
                                (char *)slot + s.first_room + i * JOIN_VALUE_ROOM};
        SLEET_TRY(join_cell_store(slots, cell, JOIN_VALUE_ROOM, &values[s.value_fields[i]]));
    }
    return SLEET_OK;
}

__attribute__((noinline)) static sleet_status admit(join_task *join, const stride *all,
                                                    size_t place) {
    const join_reading reading = {all->input, all->values[place], all->times[place],
                                  all->keys[place]};
    return join_admit(join, &reading, NULL);
}

__attribute__((noinline)) static sleet_status gather(join_task *join, const sleet_tuple *in,
                                                     size_t count, stride *restrict all) {
    const bool whole_key = join->inputs[in->origin->input].whole_key;
    const size_t time_field = all->input->time_field;
    const sleet_time mirror = sleet_time_mirror(0, join->plan.descending), closed = join->closed;
    const join_index pending = join->pending;
    size_t taken = 0;
    for (const sleet_tuple *tuple = in; tuple < in + count; tuple++) {
        const sleet_time time = tuple->values[time_field].time ^ mirror;
        if (tuple->late_by > 0 || time < closed) {
            SLEET_TRY(join_set_late(join, tuple, tuple->late_by, "its source's watermark"));
            continue;
        }
        const join_key_hash key =
            whole_key ? join_key_hash_make(sleet_key_group(tuple->key_hash), tuple->key_hash)
                      : join_key_hash_of(join, tuple);
        all->values[taken] = tuple->values;
        all->times[taken] = time;
        all->keys[taken] = key;
        all->hashes[taken++] = join_pending_hash(key, time);
    }
    for (size_t i = 0; i < taken; i++) join_index_prefetch(&pending, all->hashes[i]);
    all->count = taken;
    return SLEET_OK;
}

/* Whether a reading's slot is there yet cannot be predicted, so the readings are split by a guess.
 * Those with one key and time get the same guess, and so keep their order. */
__attribute__((noinline)) static void split(const join_index pending, const stride *all,
                                            part *restrict known, part *restrict unknown) {
    size_t known_count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const join_id guess = join_index_guess(&pending, all->hashes[i]);
        known->places[known_count] = unknown->places[i - known_count] = (uint32_t)i;
        known->slots[known_count] = guess;
        known_count += guess != 0;
    }
    known->count = known_count;
    unknown->count = all->count - known_count;
}

static inline sleet_status complete_slots(join_task *join, seat s, const stride *all,
                                          const part *known) {
    join_slots *slots = &join->slots;
    for (size_t i = 0; i < known->count; i++) {
        const size_t place = known->places[i];
        const sleet_value *values = all->values[place];
        join_slot *slot = join_slot_at(slots, known->slots[i]);
        bool fits = slot->time == all->times[place] && !slot->tags[s.first_tag];
        for (size_t field = 0; fits && field < s.key_count; field++)
            fits = join_cell_equals(slots, key_cell(s, slot, field), &values[s.key_fields[field]]);
        SLEET_TRY(fits ? store_values(slots, s, slot, values) : admit(join, all, place));
    }
    return SLEET_OK;
}

/* Notes the new slots in `unknown`, and 0 for each reading that it left to join_admit. */
static inline sleet_status open_slots(join_task *join, seat s, const stride *all, part *unknown) {
    join_slots *slots = &join->slots;
    for (size_t i = 0; i < unknown->count; i++) {
        const size_t place = unknown->places[i];
        const sleet_value *values = all->values[place];
        if (!join_index_lacks(&join->pending, all->hashes[place])) {
            unknown->slots[i] = 0;
            SLEET_TRY(admit(join, all, place));
            continue;
        }
        const join_id id = unknown->slots[i] = join_slot_take(slots);
        if (!id) return SLEET_ERR_MEMORY;
        join_index_add(&join->pending, all->hashes[place], id);
        join_slot *slot = join_slot_at(slots, id);
        slot->time = all->times[place];
        slot->hash = all->keys[place];
        for (size_t field = 0; field < s.key_count; field++)
            SLEET_TRY(join_cell_store(slots, key_cell(s, slot, field), JOIN_KEY_ROOM,
                                      &values[s.key_fields[field]]));
        SLEET_TRY(store_values(slots, s, slot, values));
    }
    return SLEET_OK;
}

static inline sleet_status seat_all(join_task *join, seat s, const stride *all, const part *known,
                                    part *unknown) {
    SLEET_TRY(complete_slots(join, s, all, known));
    return open_slots(join, s, all, unknown);
}

__attribute__((noinline, flatten)) static sleet_status
fill_slots(join_task *join, const stride *all, const part *known, part *unknown) {
    const join_slots *slots = &join->slots;
    const join_input *input = all->input;
    const seat s = {slots->key_count,
                    input->column_count,
                    input->key_fields,
                    input->value_fields,
                    slots->key_rooms,
                    slots->key_count + input->first_column,
                    slots->value_rooms + input->first_column * JOIN_VALUE_ROOM};
    /* One function either way. Knowing the counts, the compiler makes a copy without the loops. */
    if (s.key_count == 1 && s.column_count == 1) return seat_all(join, s, all, known, unknown);
    return seat_all(join, s, all, known, unknown);
}

sleet_status join_take_stride(join_task *join, const sleet_tuple *in, size_t count) {
    stride all;
    part known, unknown;
    all.input = &join->plan.inputs[in->origin->input];
    SLEET_TRY(join_pending_reserve(join, count));
    SLEET_TRY(gather(join, in, count, &all));
    split(join->pending, &all, &known, &unknown);

    join_filing filings[JOIN_STRIDE];
    for (size_t i = 0; i < known.count; i++) join_slot_prefetch(&join->slots, known.slots[i]);
    for (size_t i = 0; i < unknown.count; i++) filings[i].time = all.times[unknown.places[i]];
    join_agenda_prepare(&join->agenda, filings, unknown.count);
    join_pool_prefetch(&join->slots.pool, unknown.count);

    SLEET_TRY(fill_slots(join, &all, &known, &unknown));
    return join_agenda_add_all(&join->agenda, filings, unknown.slots, unknown.count);
}
