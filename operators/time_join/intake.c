/* From tuples to pending slots. */
#include "tracks.h"

#include <stdio.h>

static inline bool cell_equals(const join_slots *slots, join_cell cell, const sleet_value *value) {
    const sleet_value held = join_cell_value(slots, cell);
    if (held.type != SLEET_STRING || value->type != SLEET_STRING || !value->size)
        return sleet_value_equal(&held, value);
    return held.size == value->size && join_bytes_equal(held.data, value->data, held.size);
}

static inline bool slot_is_for(const join_slots *slots, join_slot *slot, const sleet_value *key,
                               sleet_time time) {
    if (slot->time != time) return false;
    for (size_t i = 0; i < slots->key_count; i++)
        if (!cell_equals(slots, join_key_cell(slots, slot, i), &key[i])) return false;
    return true;
}

typedef struct slot_search {
    const join_slots *slots;
    const sleet_value *key;
    sleet_time time;
} slot_search;

static inline bool is_slot_for(const void *wanted, join_id id) {
    const slot_search *search = wanted;
    return slot_is_for(search->slots, join_slot_at(search->slots, id), search->key, search->time);
}

static inline join_id find(const join_task *join, const sleet_value *key, sleet_time time,
                           uint32_t hash) {
    const join_id *id =
        join_index_find(&join->pending, hash, is_slot_for, &(slot_search){&join->slots, key, time});
    return id ? *id : 0;
}

join_id join_pending_take(join_task *join, const sleet_value *key, join_key_hash hash,
                          sleet_time time) {
    const join_id id = find(join, key, time, join_pending_hash(hash, time));
    join_index_remove(&join->pending, join_pending_hash(hash, time), id);
    return id;
}

static uint32_t slot_hash(const void *slots, join_id id) {
    const join_slot *slot = join_slot_at(slots, id);
    return join_pending_hash(slot->hash, slot->time);
}

/* Lent until the next call. */
static inline const sleet_value *key_of(const join_task *join, const join_reading *reading) {
    const size_t *fields = reading->input->key_fields;
    if (join->plan.key_count == 1) return &reading->values[fields[0]];
    for (size_t i = 0; i < join->plan.key_count; i++) join->key[i] = reading->values[fields[i]];
    return join->key;
}

/* Puts a reading in its slot. `hash` is its join_pending_hash; `clock` is its key's, or NULL. */
static inline sleet_status admit(join_task *join, const join_reading *reading, uint32_t hash,
                                 join_key_clock *clock) {
    const sleet_value *key = key_of(join, reading);
    join_id id = find(join, key, reading->time, hash);
    if (!id) {
        SLEET_TRY(join_slot_new(&join->slots, key, reading->hash, reading->time, &id));
        join_index_add(&join->pending, hash, id);
        SLEET_TRY(clock ? join_clock_add(join, clock, reading->time)
                        : join_agenda_add(&join->agenda, reading->time, id));
    }
    join_slot *slot = join_slot_at(&join->slots, id);
    if (join_slot_has(&join->slots, slot, reading->input)) return join_overwrite(join, id, reading);
    return join_slot_store(&join->slots, slot, reading->input, reading->values);
}

/* Sets aside a reading that is `late_by` behind `watermark`. With 0 it is in order, but its rows
 * were closed while its input was silent, and no lateness would have kept it. */
static sleet_status set_late(join_task *join, const sleet_tuple *tuple, sleet_duration late_by,
                             const char *watermark) {
    const double seconds = (double)late_by / (double)SLEET_SECONDS(1);
    if (seconds > *join->late_by_seconds) *join->late_by_seconds = seconds;
    *join->late_after_wait += late_by <= 0;

    char duration[SLEET_TIME_TEXT_MAX],
        detail[96] = "it came after the wait for its input had ended";
    if (late_by > 0 && sleet_reject_is_read(join->ctx, SLEET_LATE)) {
        sleet_duration_format(late_by, duration);
        snprintf(detail, sizeof detail, "%s behind %s", duration, watermark);
    }
    return sleet_set_aside(join->ctx, &(sleet_reject){.reason = SLEET_LATE,
                                                      .detail = detail,
                                                      .schema = tuple->origin->schema,
                                                      .values = tuple->values});
}

static sleet_status take_by_key_clock(join_task *join, const sleet_tuple *tuple,
                                      const join_reading *reading, uint32_t hash) {
    join_track *track;
    SLEET_TRY(join_track_get(join, key_of(join, reading), reading->hash, &track));
    const sleet_duration late_by =
        join_clock_observe(join, track->clock, tuple->origin->input, reading->time);
    if (late_by || reading->time < track->clock->closed)
        return set_late(join, tuple, late_by, "its key's watermark");
    SLEET_TRY(admit(join, reading, hash, track->clock));
    return join_clock_advance(join, track);
}

static join_key_hash hash_key(const join_task *join, const sleet_tuple *tuple,
                              const join_reading *reading) {
    const bool grouped = join->inputs[tuple->origin->input].grouped;
    return join_key_hash_make(
        grouped ? sleet_key_group(tuple->key_hash) : sleet_home_group(join->ctx),
        sleet_values_hash((sleet_values){key_of(join, reading), join->plan.key_count}));
}

/* Readings on their way in, with their join_pending_hash. */
typedef struct stride {
    join_reading readings[JOIN_STRIDE];
    uint32_t hashes[JOIN_STRIDE];
    size_t count;
} stride;

/* Whether a reading's slot is there yet cannot be predicted, so the readings are first split by a
 * guess. Those with one key and time get the same guess, and so keep their order. Each part then
 * starts all its loads before it needs one. */
static sleet_status admit_all(join_task *join, const stride *all) {
    join_slots *slots = &join->slots;
    uint8_t known[JOIN_STRIDE], unknown[JOIN_STRIDE];
    join_id guesses[JOIN_STRIDE];
    sleet_time new_times[JOIN_STRIDE] = {0};
    size_t known_count = 0, unknown_count = 0;
    for (size_t i = 0; i < all->count; i++) {
        const join_id guess = join_index_guess(&join->pending, all->hashes[i]);
        known[known_count] = unknown[unknown_count] = (uint8_t)i;
        guesses[known_count] = guess;
        new_times[unknown_count] = all->readings[i].time;
        known_count += guess != 0;
        unknown_count += guess == 0;
    }
    for (size_t i = 0; i < known_count; i++) join_slot_prefetch(slots, guesses[i]);
    join_agenda_prefetch(&join->agenda, new_times, unknown_count);

    for (size_t i = 0; i < known_count; i++) {
        const join_reading *reading = &all->readings[known[i]];
        join_slot *slot = join_slot_at(slots, guesses[i]);
        if (slot_is_for(slots, slot, key_of(join, reading), reading->time) &&
            !join_slot_has(slots, slot, reading->input))
            SLEET_TRY(join_slot_store(slots, slot, reading->input, reading->values));
        else
            SLEET_TRY(admit(join, reading, all->hashes[known[i]], NULL));
    }
    for (size_t i = 0; i < unknown_count; i++)
        SLEET_TRY(admit(join, &all->readings[unknown[i]], all->hashes[unknown[i]], NULL));
    return SLEET_OK;
}

sleet_status join_take_in(join_task *join, const sleet_tuple *in, size_t count) {
    const join_input *input = &join->plan.inputs[in->origin->input];
    const bool whole_key = join->inputs[in->origin->input].whole_key;
    const bool key_clocks = join->plan.config.key_clocks, descending = join->plan.descending;
    SLEET_TRY(join_index_reserve(&join->pending, count, slot_hash, &join->slots));

    stride all;
    all.count = 0;
    for (const sleet_tuple *tuple = in; tuple < in + count; tuple++) {
        const sleet_time time =
            sleet_time_mirror(tuple->values[input->time_field].time, descending);
        if ((tuple->late_by > 0 || time < join->closed) && !key_clocks) {
            SLEET_TRY(set_late(join, tuple, tuple->late_by, "its source's watermark"));
            continue;
        }
        join_reading *reading = &all.readings[all.count];
        *reading =
            (join_reading){input, tuple->values, time,
                           join_key_hash_make(sleet_key_group(tuple->key_hash), tuple->key_hash)};
        if (!whole_key) reading->hash = hash_key(join, tuple, reading);
        all.hashes[all.count] = join_pending_hash(reading->hash, time);
        join_index_prefetch(&join->pending, all.hashes[all.count++]);
    }
    if (!key_clocks) return admit_all(join, &all);

    for (size_t i = 0; i < all.count; i++)
        sleet_table_prefetch(join->tracks, join_track_hash(all.readings[i].hash));
    for (size_t i = 0; i < all.count; i++)
        SLEET_TRY(take_by_key_clock(join, &in[i], &all.readings[i], all.hashes[i]));
    return SLEET_OK;
}

sleet_status join_take_back(join_task *join, const join_reading *reading) {
    join_track *track = NULL;
    if (join->plan.config.key_clocks)
        SLEET_TRY(join_track_get(join, key_of(join, reading), reading->hash, &track));
    SLEET_TRY(join_index_reserve(&join->pending, 1, slot_hash, &join->slots));
    return admit(join, reading, join_pending_hash(reading->hash, reading->time),
                 track ? track->clock : NULL);
}
