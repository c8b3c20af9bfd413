#include "runtime/worker/lane.h"

#include "runtime/worker/task.h"

/* The one sender that gets every tuple of a route without a key, or NULL. */
static sender *only_target(const route *r) {
    switch (r->edge->grouping) {
    case SLEET_BY_GLOBAL: return r->senders;
    case SLEET_BY_SHUFFLE:
    case SLEET_BY_LOCAL_OR_SHUFFLE: return r->rotation_size == 1 ? &r->senders[*r->rotation] : NULL;
    default: return NULL;
    }
}

void lane_prepare(lane *l, const task *t) {
    const route *r = t->routes[STREAM_DEFAULT];
    if (!r || r->next || t->context.plan->mode == SLEET_ACKED) return;
    const plan_edge *edge = r->edge;
    if (!edge->schema->fields->count) return;
    const bool keyed = edge->grouping == SLEET_BY_FIELDS;
    *l = (lane){
        .senders = keyed ? r->senders : only_target(r),
        .sender_count = keyed ? r->sender_count : 1,
        .forwards = !keyed || r->keeps_hash,
        .width = edge->schema->fields->count,
        .time_field = edge->schema->time_field,
        .mirror = sleet_time_mirror(0, edge->schema->descending),
        .key_indices = edge->key_indices,
        .key_count = keyed ? edge->key->count : 0,
    };
    for (size_t i = 0; i < t->node->input_count; i++)
        l->forwards &= t->node->inputs[i].schema->fields->count == l->width;
    l->forwards &= l->senders != NULL;
}

/* One tuple */

static inline sender *sender_for(const lane *l, uint64_t key_hash) {
    return &l->senders[task_of_group(sleet_key_group(key_hash), l->sender_count)];
}

/* Raises `late_by` to the tuple's distance behind the watermark. False if it has no time. */
static inline bool check_time(const lane *l, const sleet_value *values, sleet_time watermark,
                              sleet_duration *late_by) {
    if (l->time_field == SLEET_NO_FIELD) return true;
    const sleet_time time = values[l->time_field].time ^ l->mirror;
    *late_by = time_max(*late_by, sleet_time_sub(time_max(watermark, time), time));
    return values[l->time_field].type == SLEET_TIME;
}

/* Gives a value in a batch its own copy of its data, just below `*back` and not below `floor`. */
static inline bool keep_data(sleet_value *value, const char *floor, char **back) {
    const size_t size = value->size;
    const char *const data = value->data;
    if (size > (size_t)(*back - floor)) return false;
    value->data = *back -= size;
    message_put_data(*back, data, size);
    return true;
}

static inline void set_room(message *batch, const char *back) {
    batch->room = (size_t)(back - (char *)&batch->tuples[batch->count]) & ~(size_t)7;
}

/* Adds a tuple with a copy of the values, unless the batch lacks the room. */
static inline bool copy_into(message *batch, const sleet_value *values, size_t width,
                             uint64_t key_hash, sleet_duration late_by) {
    if (!batch || batch->room < sizeof(sleet_tuple) + width * sizeof *values) return false;
    sleet_tuple *const tuple = &batch->tuples[batch->count];
    sleet_value *const copy = (sleet_value *)((char *)tuple + batch->room) - width;
    char *back = (char *)copy;
    *tuple = (sleet_tuple){copy, &batch->origin, NULL, key_hash, late_by};
    for (size_t i = 0; i < width; i++) {
        /* Member by member, as they were probably just written. */
        copy[i] = (sleet_value){values[i].type, values[i].size, {values[i].u64}};
        if (sleet_value_has_data(&copy[i]) && !keep_data(&copy[i], (char *)(tuple + 1), &back))
            return false;
    }
    batch->count++;
    set_room(batch, back);
    return true;
}

bool lane_emit(const lane *l, const sleet_value *values, sleet_duration late_by,
               sleet_time watermark) {
    if (!check_time(l, values, watermark, &late_by)) return false;
    uint64_t hash = l->key_count ? 0 : l->senders->home_hash;
    for (size_t i = 0; i < l->key_count; i++)
        hash = sleet_value_hash(&values[l->key_indices[i]], hash);
    return copy_into(sender_for(l, hash)->open, values, l->width, hash, late_by);
}

static inline uint64_t forwarded_hash(const lane *l, const sleet_tuple *in) {
    return l->key_count ? in->key_hash : l->senders->home_hash;
}

static inline bool can_borrow(const sender *o, message *source) {
    return o->local && o->open && o->open->room >= sizeof(sleet_tuple) &&
           message_borrow(o->open, source);
}

bool lane_forward(const lane *l, const sleet_tuple *in, message *source, sleet_time watermark) {
    sleet_duration late_by = in->late_by;
    if (in->origin != &source->origin || !check_time(l, in->values, watermark, &late_by))
        return false;
    const uint64_t hash = forwarded_hash(l, in);
    const sender *o = sender_for(l, hash);
    if (!can_borrow(o, source)) return copy_into(o->open, in->values, l->width, hash, late_by);
    *message_add(o->open) = (sleet_tuple){in->values, &o->open->origin, NULL, hash, late_by};
    return true;
}

/* Many tuples. Each step is a small loop of its own, which keeps all that it needs in registers; so
 * that no store can alias the lane, they take it by value. */

enum { STRIDE = 128 };

typedef struct stride {
    const sleet_value *values;
    size_t count;
    uint64_t hashes[STRIDE];
    sleet_duration late_by[STRIDE];
} stride;

/* Cuts the stride short at a tuple without a time. */
static void check_times(const lane l, stride *s, const sleet_duration *late_by,
                        sleet_time watermark) {
    const sleet_value *values = s->values;
    size_t row = 0;
    for (const size_t count = s->count; row < count; row++, values += l.width) {
        sleet_duration late = late_by ? time_max(late_by[row], 0) : 0;
        if (!check_time(&l, values, watermark, &late)) break;
        s->late_by[row] = late;
    }
    s->count = row;
}

__attribute__((noinline, flatten)) static void hash_keys(const lane l, stride *s) {
    const sleet_value *const values = s->values;
    const size_t count = s->count;
    if (!l.key_count) {
        const uint64_t home_hash = l.senders->home_hash;
        for (size_t row = 0; row < count; row++) s->hashes[row] = home_hash;
        return;
    }
    const sleet_value *first = &values[l.key_indices[0]];
    for (size_t row = 0; row < count; row++, first += l.width)
        s->hashes[row] = sleet_value_hash(first, 0);
    for (size_t i = 1; i < l.key_count; i++)
        for (size_t row = 0; row < count; row++)
            s->hashes[row] =
                sleet_value_hash(&values[row * l.width + l.key_indices[i]], s->hashes[row]);
}

/* These two return how many tuples found room. */

__attribute__((noinline)) static size_t deal_out(const lane l, const stride *s) {
    const sleet_value *values = s->values;
    size_t row = 0;
    for (; row < s->count; row++, values += l.width) {
        message *batch = sender_for(&l, s->hashes[row])->open;
        if (!copy_into(batch, values, l.width, s->hashes[row], s->late_by[row])) break;
    }
    return row;
}

/* Where all go to one batch, their values are one copy. The first tuple's size tells how many are
 * likely to fit; if later ones are larger, some room is lost. */
__attribute__((noinline)) static size_t pour_into(message *batch, size_t width, const stride *s) {
    if (!batch) return 0;
    const size_t each =
        sizeof(sleet_tuple) + sleet_values_footprint((sleet_values){s->values, width});
    const size_t likely = s->count * each > batch->room ? batch->room / each : s->count;
    sleet_tuple *const tuples = &batch->tuples[batch->count];
    sleet_value *const end = (sleet_value *)((char *)tuples + batch->room);
    sleet_value *const copy = memcpy(end - likely * width, s->values, likely * width * sizeof *end);

    char *back = (char *)copy;
    sleet_value *value = copy;
    for (; value < end; value++)
        if (sleet_value_has_data(value) && !keep_data(value, (char *)(tuples + likely), &back))
            break;
    const size_t taken = value == end ? likely : (size_t)(value - copy) / width;
    for (size_t row = 0; row < taken; row++)
        tuples[row] = (sleet_tuple){copy + row * width, &batch->origin, NULL, s->hashes[row],
                                    s->late_by[row]};
    batch->count += taken;
    if (taken) set_room(batch, back);
    return taken;
}

size_t lane_emit_batch(const lane *l, const sleet_value *values, size_t count,
                       const sleet_duration *late_by, sleet_time watermark) {
    for (size_t done = 0; done < count; done += STRIDE) {
        const size_t wanted = count - done < STRIDE ? count - done : STRIDE;
        stride s;
        s.values = values + done * l->width;
        s.count = wanted;
        check_times(*l, &s, late_by ? late_by + done : NULL, watermark);
        hash_keys(*l, &s);
        const size_t taken =
            l->sender_count == 1 ? pour_into(l->senders->open, l->width, &s) : deal_out(*l, &s);
        if (taken < wanted) return done + taken;
    }
    return count;
}

/* It goes on for as long as the tuples have one sender, which after a keyed bolt is the rule. Every
 * tuple is written, and only those that are kept are counted, since that needs no branch. */
__attribute__((noinline)) size_t lane_forward_batch(const lane *l, const sleet_tuple *in,
                                                    size_t count, const bool *keep, message *source,
                                                    sleet_time watermark, size_t *forwarded) {
    const lane own = *l;
    const sender *o = sender_for(l, forwarded_hash(l, in));
    const uintptr_t first = (uintptr_t)source->tuples;
    if ((uintptr_t)in < first || (uintptr_t)(in + count) > first + source->count * sizeof *in ||
        !can_borrow(o, source))
        return 0;
    message *const batch = o->open;
    const uint64_t home_hash = o->home_hash;
    const uint32_t target = (uint32_t)(o - own.senders);
    if (count > batch->room / sizeof *in) count = batch->room / sizeof *in;

    sleet_tuple *const begin = &batch->tuples[batch->count], *out = begin;
    size_t i = 0;
    for (; i < count; out += keep[i++]) {
        const uint64_t hash = own.key_count ? in[i].key_hash : home_hash;
        sleet_duration late_by = in[i].late_by;
        if (task_of_group(sleet_key_group(hash), own.sender_count) != target ||
            !check_time(&own, in[i].values, watermark, &late_by))
            break;
        *out = (sleet_tuple){in[i].values, &batch->origin, NULL, hash, late_by};
    }
    const size_t added = (size_t)(out - begin);
    batch->count += added;
    batch->room -= added * sizeof *out;
    *forwarded += added;
    return i;
}
