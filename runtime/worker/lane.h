/* The lane is the short way out for the usual tuple: untracked, on a default stream with one
 * subscriber, and with room in an open batch. It does just what a route would. With anything else
 * it does nothing and returns false, and the route takes the tuple. */
#ifndef RUNTIME_LANE_H
#define RUNTIME_LANE_H

#include "runtime/worker/route.h"

typedef struct lane {
    outlet *outlets; /* NULL if the task has no lane */
    uint32_t outlet_count;
    bool keyed, descending;
    bool forwards; /* every input's width and key hash hold for the output */
    size_t width, time_field;
    const size_t *key_indices;
    size_t key_count;
} lane;

void lane_prepare(lane *l, const task *sender);

static inline outlet *lane_outlet(const lane *l, uint64_t key_hash) {
    return &l->outlets[task_of_group(sleet_key_group(key_hash), l->outlet_count)];
}

/* Raises `late_by` to the tuple's distance behind the watermark. */
static inline bool lane_check_time(const lane *l, const sleet_value *values, sleet_time watermark,
                                   sleet_duration *late_by) {
    if (l->time_field == SLEET_NO_FIELD) return true;
    const sleet_time time = sleet_time_mirror(values[l->time_field].time, l->descending);
    if (time < watermark && sleet_time_sub(watermark, time) > *late_by)
        *late_by = sleet_time_sub(watermark, time);
    return values[l->time_field].type == SLEET_TIME;
}

static inline void lane_add(outlet *o, const sleet_value *values, uint64_t key_hash,
                            sleet_duration late_by) {
    parcel *batch = o->open;
    *parcel_add(batch) = (sleet_tuple){values, &batch->origin, NULL, key_hash, late_by};
}

/* Copies the values to the back of the batch, and their data before them, in one pass. NULL if that
 * would leave no room for the tuple itself. */
static inline const sleet_value *lane_copy(parcel *batch, sleet_values values) {
    if (!batch || batch->room < sizeof(sleet_tuple) + values.count * sizeof(sleet_value))
        return NULL;
    char *const front = (char *)&batch->tuples[batch->count], *const floor =
                                                                  front + sizeof(sleet_tuple);
    sleet_value *const copy = (sleet_value *)(front + batch->room) - values.count;
    char *back = (char *)copy;
    for (size_t i = 0; i < values.count; i++) {
        const sleet_type type = values.items[i].type;
        const uint32_t size = values.items[i].size;
        copy[i] = (sleet_value){type, size, {values.items[i].u64}};
        if (type < SLEET_STRING) continue;
        if (size > (size_t)(back - floor)) return NULL;
        copy[i].data = back -= size;
        parcel_put_data(back, values.items[i].data, size);
    }
    batch->room = (size_t)(back - front) & ~(size_t)7;
    return copy;
}

static inline bool lane_emit(const lane *l, sleet_values values, sleet_time watermark,
                             sleet_duration late_by) {
    if (values.count != l->width || !lane_check_time(l, values.items, watermark, &late_by))
        return false;
    uint64_t hash = l->keyed ? 0 : l->outlets->home_hash;
    for (size_t i = 0; i < l->key_count; i++)
        hash = sleet_value_hash(&values.items[l->key_indices[i]], hash);
    outlet *o = lane_outlet(l, hash);
    const sleet_value *copy = lane_copy(o->open, values);
    if (copy) lane_add(o, copy, hash, late_by);
    return copy != NULL;
}

/* Passes on a tuple of `source`. Inside a worker its values stay where they are. */
static inline bool lane_forward(const lane *l, const sleet_tuple *in, parcel *source,
                                sleet_time watermark) {
    sleet_duration late_by = in->late_by;
    if (!l->forwards || !source || in->origin != &source->origin ||
        !lane_check_time(l, in->values, watermark, &late_by))
        return false;
    const uint64_t hash = l->keyed ? in->key_hash : l->outlets->home_hash;
    outlet *o = lane_outlet(l, hash);
    const bool borrows = o->local && o->open && o->open->room >= sizeof(sleet_tuple) &&
                         parcel_borrow(o->open, source);
    const sleet_value *values =
        borrows ? in->values : lane_copy(o->open, (sleet_values){in->values, l->width});
    if (values) lane_add(o, values, hash, late_by);
    return values != NULL;
}

#endif
