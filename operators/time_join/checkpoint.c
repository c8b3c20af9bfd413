/* The join's records in a checkpoint. Each starts with its kind, an index and a mirrored time, and
 * all but the first kind go on with a key:
 *
 *     kind      index    time                  after the key
 *     CLOSED    0        the task's `closed`
 *     READING   input    the reading's         its values
 *     ROW       0        a closed row's        its columns, not yet filled
 *     MEMORY    column   a last real value's   that value
 *     CLOCK     input    its watermark         the key's closed, overdue and reached
 *
 * Every unused reading comes back as a pending one, and is released again if it had been. */
#include "tracks.h"

typedef enum record_kind { CLOSED, READING, ROW, MEMORY, CLOCK } record_kind;

enum { CLOCK_TIMES = 3, SAVE_AHEAD = 4 };

/* Saving */

/* Starts a record in join->record, and returns where its key goes. */
static sleet_value *begin(join_task *join, record_kind kind, size_t index, sleet_time time) {
    join->record[0] = sleet_i64(kind);
    join->record[1] = sleet_i64((int64_t)index);
    join->record[2] = sleet_i64(time);
    return join->record + JOIN_RECORD_HEAD;
}

static sleet_status finish(join_task *join, uint32_t group, const sleet_value *end) {
    return sleet_save(join->ctx, group, (sleet_values){join->record, (size_t)(end - join->record)});
}

/* Saves `count` of the holder's columns under the key of `slot`. */
static sleet_status save_cells(join_task *join, sleet_value *key, join_slot *slot,
                               join_slot *holder, size_t first, size_t count) {
    sleet_value *values = key + join->plan.key_count;
    join_slot_key(&join->slots, slot, key);
    join_slot_values(&join->slots, holder, first, count, values);
    return finish(join, join_key_group(slot->hash), values + count);
}

static sleet_status save_holder(join_task *join, join_slot *slot, join_slot *holder) {
    for (size_t i = 0; i < join->plan.input_count; i++) {
        const join_input *input = &join->plan.inputs[i];
        if (!join_slot_has(&join->slots, holder, input)) continue;
        SLEET_TRY(save_cells(join, begin(join, READING, i, slot->time), slot, holder,
                             input->first_column, input->column_count));
    }
    return SLEET_OK;
}

static void reverse_chain(const join_slots *slots, join_slot *slot) {
    join_id reversed = 0;
    while (slot->older) {
        const join_id id = slot->older;
        join_slot *holder = join_slot_at(slots, id);
        slot->older = holder->older;
        holder->older = reversed;
        reversed = id;
    }
    slot->older = reversed;
}

/* Oldest first, so that they overwrite each other again as they did. */
static sleet_status save_readings(join_task *join, join_id id) {
    const join_slots *slots = &join->slots;
    join_slot *slot = join_slot_at(slots, id);
    sleet_status status = SLEET_OK;
    reverse_chain(slots, slot);
    for (id = slot->older; id && status == SLEET_OK; id = join_slot_at(slots, id)->older)
        status = save_holder(join, slot, join_slot_at(slots, id));
    reverse_chain(slots, slot);
    return status == SLEET_OK ? save_holder(join, slot, slot) : status;
}

static sleet_status save_pending(join_task *join) {
    const join_index *pending = &join->pending;
    for (size_t at = 0; at < pending->bucket_count; at++)
        for (size_t i = 0; i < JOIN_BUCKET_IDS; i++) {
            const join_id id = pending->buckets[at].ids[i];
            const join_id ahead = join_bucket_at(pending, at + SAVE_AHEAD)->ids[i];
            if (ahead) join_slot_prefetch(&join->slots, ahead);
            if (id) SLEET_TRY(save_readings(join, id));
        }
    return SLEET_OK;
}

/* Saves `rest` under the key of `track`. */
static sleet_status save_for_track(join_task *join, sleet_value *key, const join_track *track,
                                   sleet_values rest) {
    const sleet_values own = sleet_table_key(join->tracks, track);
    for (size_t i = 0; i < own.count; i++) *key++ = own.items[i];
    for (size_t i = 0; i < rest.count; i++) *key++ = rest.items[i];
    return finish(join, join_key_group(track->hash), key);
}

static sleet_status save_track(join_task *join, join_track *track) {
    const join_slots *slots = &join->slots;
    const join_key_clock *clock = track->clock;
    for (size_t i = 0; clock && i < join->plan.input_count; i++)
        SLEET_TRY(save_for_track(join, begin(join, CLOCK, i, clock->watermarks[i]), track,
                                 SLEET_VALUES(sleet_i64(clock->closed), sleet_i64(clock->overdue),
                                              sleet_i64(clock->reached[0]))));
    for (size_t i = 0; i < join->plan.column_count; i++) {
        join_memory *memory = &track->memories[i];
        if (!memory->tag) continue;
        const sleet_value value = join_cell_value(slots, join_memory_cell(memory));
        SLEET_TRY(save_for_track(join, begin(join, MEMORY, i, memory->time), track,
                                 (sleet_values){&value, 1}));
    }
    for (join_id id = track->closed.head; id; id = join_slot_at(slots, id)->next) {
        join_slot *row = join_slot_at(slots, id);
        SLEET_TRY(
            save_cells(join, begin(join, ROW, 0, row->time), row, row, 0, join->plan.column_count));
    }
    for (join_id id = track->open.head; id; id = join_slot_at(slots, id)->next)
        SLEET_TRY(save_readings(join, id));
    return SLEET_OK;
}

sleet_status join_save(sleet_context *ctx) {
    join_task *join = sleet_state(ctx);
    for (uint32_t group = 0; group < SLEET_KEY_GROUPS; group++)
        if (sleet_owns_group(ctx, group))
            SLEET_TRY(finish(join, group, begin(join, CLOSED, 0, join->closed)));
    SLEET_TRY(save_pending(join));
    for (join_track *track = NULL; (track = sleet_table_next(join->tracks, track));)
        SLEET_TRY(save_track(join, track));
    return SLEET_OK;
}

/* Restoring. Each of these returns SLEET_ERR_STATE for a record that does not fit. */

typedef struct saved_record {
    uint64_t index;
    sleet_time time;
    const sleet_value *key;
    join_key_hash hash;
    sleet_values rest;
} saved_record;

static sleet_status restore_reading(join_task *join, const saved_record *saved) {
    if (saved->index >= join->plan.input_count) return SLEET_ERR_STATE;
    const join_input *input = &join->plan.inputs[saved->index];
    if (saved->rest.count != input->column_count) return SLEET_ERR_STATE;

    /* Intake expects each value where the input's tuples have it. */
    for (size_t i = 0; i < join->plan.key_count; i++)
        join->tuple[input->key_fields[i]] = saved->key[i];
    for (size_t i = 0; i < input->column_count; i++)
        join->tuple[input->value_fields[i]] = saved->rest.items[i];
    return join_take_back(join, &(join_reading){input, join->tuple, saved->time, saved->hash});
}

static sleet_status restore_row(join_task *join, join_track *track, const saved_record *saved) {
    join_slots *slots = &join->slots;
    if (saved->rest.count != join->plan.column_count) return SLEET_ERR_STATE;
    join_id id;
    SLEET_TRY(join_slot_new(slots, saved->key, saved->hash, saved->time, &id));
    join_queue_push(slots, &track->closed, id);
    for (size_t i = 0; i < saved->rest.count; i++)
        SLEET_TRY(join_cell_store(slots, join_value_cell(slots, join_slot_at(slots, id), i),
                                  JOIN_VALUE_ROOM, &saved->rest.items[i]));
    return SLEET_OK;
}

static sleet_status restore_memory(join_task *join, join_track *track, const saved_record *saved) {
    if (saved->index >= join->plan.column_count || saved->rest.count != 1) return SLEET_ERR_STATE;
    join_memory *memory = &track->memories[saved->index];
    if (memory->tag) return SLEET_ERR_STATE;
    memory->time = saved->time;
    return join_cell_store(&join->slots, join_memory_cell(memory), JOIN_VALUE_ROOM,
                           saved->rest.items);
}

static sleet_status restore_clock(const join_task *join, join_key_clock *clock,
                                  const saved_record *saved) {
    if (!clock || saved->index >= join->plan.input_count || saved->rest.count != CLOCK_TIMES)
        return SLEET_ERR_STATE;
    clock->watermarks[saved->index] = saved->time;
    sleet_time *const times[CLOCK_TIMES] = {&clock->closed, &clock->overdue, &clock->reached[0]};
    for (size_t i = 0; i < CLOCK_TIMES; i++)
        if (sleet_get_i64(&saved->rest.items[i], times[i]) != SLEET_OK) return SLEET_ERR_STATE;
    return SLEET_OK;
}

static sleet_status restore_record(join_task *join, uint32_t group, sleet_values record) {
    uint64_t kind;
    saved_record saved;
    if (record.count < JOIN_RECORD_HEAD || sleet_get_u64(&record.items[0], &kind) != SLEET_OK ||
        sleet_get_u64(&record.items[1], &saved.index) != SLEET_OK ||
        sleet_get_i64(&record.items[2], &saved.time) != SLEET_OK || kind > CLOCK)
        return SLEET_ERR_STATE;
    if (kind == CLOSED) {
        if (saved.time > join->closed) join->closed = saved.time;
        return SLEET_OK;
    }

    const size_t key_count = join->plan.key_count, key_end = JOIN_RECORD_HEAD + key_count;
    if (record.count < key_end) return SLEET_ERR_STATE;
    saved.key = record.items + JOIN_RECORD_HEAD;
    saved.hash = join_key_hash_make(group, sleet_values_hash((sleet_values){saved.key, key_count}));
    saved.rest = (sleet_values){record.items + key_end, record.count - key_end};
    if (kind == READING) return restore_reading(join, &saved);

    if (!join->plan.tracks_keys) return SLEET_ERR_STATE;
    join_track *track;
    SLEET_TRY(join_track_get(join, saved.key, saved.hash, &track));
    if (kind == ROW) return restore_row(join, track, &saved);
    if (kind == MEMORY) return restore_memory(join, track, &saved);
    return restore_clock(join, track->clock, &saved);
}

sleet_status join_restore(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    const sleet_status status = restore_record(sleet_state(ctx), key_group, record);
    if (status != SLEET_ERR_STATE) return status;
    return sleet_fail(ctx, status,
                      "the checkpoint has a record in key group %u that does not fit this join",
                      (unsigned)key_group);
}
