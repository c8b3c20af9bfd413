/* From tuples to pending slots. */
#include "tracks.h"

#include <stdio.h>

static inline bool cell_equals(const join_slots *slots, join_cell cell, const sleet_value *value) {
    const sleet_value held = join_cell_value(slots, cell);
    if (held.type != SLEET_STRING || value->type != SLEET_STRING || !value->size)
        return sleet_value_equal(&held, value);
    return held.size == value->size && memcmp(held.data, value->data, held.size) == 0;
}

static inline bool slot_is_for(const join_slots *slots, join_slot *slot, const sleet_value *key,
                               sleet_time time) {
    if (slot->time != time) return false;
    for (size_t i = 0; i < slots->key_count; i++)
        if (!cell_equals(slots, join_key_cell(slots, slot, i), &key[i])) return false;
    return true;
}

static inline join_entry *find(const join_task *join, const sleet_value *key, sleet_time time,
                               uint32_t hash) {
    join_entry *entry = join_index_first(&join->pending, hash);
    while (entry->id &&
           !slot_is_for(&join->slots, join_slot_at(&join->slots, entry->id), key, time))
        entry = join_index_next(&join->pending, entry);
    return entry;
}

join_entry *join_pending_find(const join_task *join, const sleet_value *key, join_key_hash hash,
                              sleet_time time) {
    return find(join, key, time, join_pending_hash(hash, time));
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
    join_entry *entry = find(join, key, reading->time, hash);
    join_id id = entry->id;
    if (!id) {
        SLEET_TRY(join_slot_new(&join->slots, key, reading->hash, reading->time, &id));
        join_index_put(&join->pending, entry, hash, id);
        SLEET_TRY(clock ? join_clock_add(join, clock, reading->time)
                        : join_agenda_add(&join->agenda, reading->time, id));
    }
    join_slot *slot = join_slot_at(&join->slots, id);
    if (join_slot_has(&join->slots, slot, reading->input)) return join_overwrite(join, id, reading);
    return join_slot_store(&join->slots, slot, reading->input, reading->values);
}

static sleet_status set_late(join_task *join, const sleet_tuple *tuple, sleet_duration late_by,
                             const char *behind) {
    const double seconds = (double)late_by / (double)SLEET_SECONDS(1);
    if (seconds > *join->late_by_seconds) *join->late_by_seconds = seconds;

    char duration[SLEET_TIME_TEXT_MAX], detail[96] = "";
    if (sleet_reject_is_read(join->ctx, SLEET_LATE)) {
        sleet_duration_format(late_by, duration);
        snprintf(detail, sizeof detail, "%s behind %s", duration, behind);
    }
    return sleet_set_aside(join->ctx, &(sleet_reject){.reason = SLEET_LATE,
                                                      .detail = detail,
                                                      .schema = tuple->origin->schema,
                                                      .values = tuple->values});
}

static inline sleet_status take_by_stream_clock(join_task *join, const sleet_tuple *tuple,
                                                const join_reading *reading, uint32_t hash) {
    /* late_by comes first, since it alone does not depend on how the inputs interleave. */
    if (tuple->late_by > 0) return set_late(join, tuple, tuple->late_by, "its source's watermark");
    if (reading->time < join->closed)
        return set_late(join, tuple, sleet_time_sub(join->closed, reading->time),
                        "the rows that were closed without it");
    return admit(join, reading, hash, NULL);
}

static sleet_status take_by_key_clock(join_task *join, const sleet_tuple *tuple,
                                      const join_reading *reading, uint32_t hash) {
    join_track *track;
    SLEET_TRY(join_track_get(join, key_of(join, reading), reading->hash, &track));
    const sleet_duration late_by =
        join_clock_observe(join, track->clock, tuple->origin->input, reading->time);
    if (late_by) return set_late(join, tuple, late_by, "its key's watermark");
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

/* Each reading costs two dependent cache misses: an index entry, and then its slot, or for a new
 * slot the agenda's page. Each pass starts one of these loads for all readings at once. */
sleet_status join_take_in(join_task *join, const sleet_tuple *in, size_t count) {
    const join_input *input = &join->plan.inputs[in->origin->input];
    const bool whole_key = join->inputs[in->origin->input].whole_key;
    join_reading readings[JOIN_STRIDE];
    uint32_t hashes[JOIN_STRIDE];
    SLEET_TRY(join_index_reserve(&join->pending, count));

    for (size_t i = 0; i < count; i++) {
        join_reading *reading = &readings[i];
        reading->input = input;
        reading->values = in[i].values;
        reading->time =
            sleet_time_mirror(in[i].values[input->time_field].time, join->plan.descending);
        reading->hash = whole_key
                            ? join_key_hash_make(sleet_key_group(in[i].key_hash), in[i].key_hash)
                            : hash_key(join, &in[i], reading);
        hashes[i] = join_pending_hash(reading->hash, reading->time);
        join_index_prefetch(&join->pending, hashes[i]);
    }

    sleet_time new_times[JOIN_STRIDE];
    size_t new_count = 0;
    for (size_t i = 0; i < count; i++) {
        const join_id id = join_index_first(&join->pending, hashes[i])->id;
        if (id) {
            join_slot_prefetch(&join->slots, id);
        } else {
            new_times[new_count++] = readings[i].time;
            join_agenda_prefetch_entry(&join->agenda, readings[i].time);
        }
    }

    if (join->plan.config.key_clocks) {
        for (size_t i = 0; i < count; i++)
            sleet_table_prefetch(join->tracks, join_track_hash(readings[i].hash));
        for (size_t i = 0; i < count; i++)
            SLEET_TRY(take_by_key_clock(join, &in[i], &readings[i], hashes[i]));
        return SLEET_OK;
    }
    for (size_t i = 0; i < new_count; i++) join_agenda_prefetch_page(&join->agenda, new_times[i]);
    for (size_t i = 0; i < count; i++)
        SLEET_TRY(take_by_stream_clock(join, &in[i], &readings[i], hashes[i]));
    return SLEET_OK;
}

sleet_status join_take_back(join_task *join, const join_reading *reading) {
    join_track *track = NULL;
    if (join->plan.config.key_clocks)
        SLEET_TRY(join_track_get(join, key_of(join, reading), reading->hash, &track));
    SLEET_TRY(join_index_reserve(&join->pending, 1));
    return admit(join, reading, join_pending_hash(reading->hash, reading->time),
                 track ? track->clock : NULL);
}
