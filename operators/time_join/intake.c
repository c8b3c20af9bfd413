/* From a reading to its pending slot, one at a time. */
#include "tracks.h"

#include <stdio.h>

static inline bool slot_is_for(const join_slots *slots, join_slot *slot, const sleet_value *key,
                               sleet_time time) {
    if (slot->time != time) return false;
    for (size_t i = 0; i < slots->key_count; i++)
        if (!join_cell_equals(slots, join_key_cell(slots, slot, i), &key[i])) return false;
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

sleet_status join_pending_reserve(join_task *join, size_t more) {
    return join_index_reserve(&join->pending, more, slot_hash, &join->slots);
}

/* Lent until the next call. */
static inline const sleet_value *key_of(const join_task *join, const join_reading *reading) {
    const size_t *fields = reading->input->key_fields;
    if (join->plan.key_count == 1) return &reading->values[fields[0]];
    for (size_t i = 0; i < join->plan.key_count; i++) join->key[i] = reading->values[fields[i]];
    return join->key;
}

sleet_status join_admit(join_task *join, const join_reading *reading, join_key_clock *clock) {
    const uint32_t hash = join_pending_hash(reading->hash, reading->time);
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

sleet_status join_set_late(join_task *join, const sleet_tuple *tuple, sleet_duration late_by,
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

join_key_hash join_key_hash_of(const join_task *join, const sleet_tuple *tuple) {
    const join_input_state *state = &join->inputs[tuple->origin->input];
    const join_reading reading = {.input = &join->plan.inputs[tuple->origin->input],
                                  .values = tuple->values};
    return join_key_hash_make(
        state->grouped ? sleet_key_group(tuple->key_hash) : sleet_home_group(join->ctx),
        state->whole_key
            ? tuple->key_hash
            : sleet_values_hash((sleet_values){key_of(join, &reading), join->plan.key_count}));
}

static sleet_status take_by_key_clock(join_task *join, const sleet_tuple *tuple,
                                      const join_reading *reading) {
    join_track *track;
    SLEET_TRY(join_track_get(join, key_of(join, reading), reading->hash, &track));
    const sleet_duration late_by =
        join_clock_observe(join, track->clock, tuple->origin->input, reading->time);
    if (late_by || reading->time < track->clock->closed)
        return join_set_late(join, tuple, late_by, "its key's watermark");
    SLEET_TRY(join_admit(join, reading, track->clock));
    return join_clock_advance(join, track);
}

sleet_status join_take_by_key_clocks(join_task *join, const sleet_tuple *in, size_t count) {
    const join_input *input = &join->plan.inputs[in->origin->input];
    join_reading readings[JOIN_STRIDE];
    SLEET_TRY(join_pending_reserve(join, count));
    for (size_t i = 0; i < count; i++) {
        const sleet_time time =
            sleet_time_mirror(in[i].values[input->time_field].time, join->plan.descending);
        const join_key_hash hash = join_key_hash_of(join, &in[i]);
        readings[i] = (join_reading){input, in[i].values, time, hash};
        join_index_prefetch(&join->pending, join_pending_hash(hash, time));
        sleet_table_prefetch(join->tracks, join_track_hash(hash));
    }
    for (size_t i = 0; i < count; i++) SLEET_TRY(take_by_key_clock(join, &in[i], &readings[i]));
    return SLEET_OK;
}

sleet_status join_take_back(join_task *join, const join_reading *reading) {
    join_track *track = NULL;
    if (join->plan.config.key_clocks)
        SLEET_TRY(join_track_get(join, key_of(join, reading), reading->hash, &track));
    SLEET_TRY(join_pending_reserve(join, 1));
    return join_admit(join, reading, track ? track->clock : NULL);
}
