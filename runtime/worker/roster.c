#include "runtime/worker/roster.h"

#include "runtime/metrics/rhythm.h"
#include "runtime/worker/worker.h"
#include <sleet/codec.h>
#include <sleet/text.h>

/* A clock is off from this distance on. It keeps its distance if that changes by less than the
 * jitter, which allows for times in whole seconds. */
static const sleet_duration offset_min = SLEET_SECONDS(30), jitter = SLEET_SECONDS(2);

/* The least silence that counts for a device whose rhythm is not known yet. */
static const sleet_duration unknown_rhythm_limit_min = SLEET_MINUTES(10);
static const sleet_duration forget_after = 7 * SLEET_HOURS(24), unset_lasts = SLEET_MINUTES(10);

typedef struct device {
    sleet_key_id id;
    bool was_heard;      /* in this run, and not just restored */
    bool keeps_offset;   /* its times advance as ours do, so the offset is no passing delay */
    sleet_time heard_at; /* on the roster's clock, when its latest burst began */
    sleet_time time;     /* its own, of its latest reading */
    sleet_duration offset;
    rhythm rhythm;
} device;

struct roster {
    worker *worker;
    const sleet_fields *key;
    bool *is_past_key; /* by node: whether its output is past a bolt that is keyed by device */
    sleet_value *room; /* for one key */

    /* Its clock stands still while readings wait in front of a bolt, since a slow output does not
     * make a device silent. `stopped_for` is how far behind the worker's clock that has left it. */
    sleet_duration stopped_for;
    sleet_time reported_at; /* on the worker's clock; 0 before the first report */

    sleet_buffer devices;
    sleet_buffer slots; /* by key id: the device's index, counted from 1, as a uint32_t; or 0 */
    bool has_overflowed;

    /* These two have at most DEVICES_BLAMED_MAX keys, which may be those of other workers. */
    sleet_table *blamed; /* a uint64_t: its rejects */
    sleet_table *unset;  /* a sleet_time: when its clock was last found not to be set */
    sleet_buffer name;
};

/* Which inputs are heard */

static bool is_keyed_by_device(const plan_edge *edge) {
    const char *time = sleet_fields_name(edge->schema->fields, edge->schema->time_field);
    return edge_carries_data(edge) && edge->grouping == SLEET_BY_FIELDS && time &&
           sleet_fields_count(edge->key) && !sleet_fields_contains(edge->key, time);
}

static bool is_heard(const roster *r, const plan_edge *edge) {
    return edge->schema->live && !r->is_past_key[edge->from - r->worker->plan->nodes] &&
           is_keyed_by_device(edge) && edge->key->count == r->key->count;
}

static bool hears_task(const roster *r, const task *t) {
    for (size_t i = 0; i < t->node->input_count; i++)
        if (is_heard(r, &t->node->inputs[i])) return true;
    return false;
}

static void find_key(roster *r) {
    const plan *p = r->worker->plan;
    for (size_t n = 0; n < p->node_count; n++)
        for (size_t i = 0; i < p->nodes[n].input_count; i++) {
            const plan_edge *edge = &p->nodes[n].inputs[i];
            r->is_past_key[n] |= r->is_past_key[edge->from - p->nodes] || is_keyed_by_device(edge);
            if (!r->key && is_keyed_by_device(edge)) r->key = edge->key;
        }
}

sleet_status roster_new(worker *w, roster **out) {
    *out = NULL;
    roster *r = sleet_arena_alloc(&w->arena, 1, sizeof *r);
    bool *is_past_key = sleet_arena_alloc(&w->arena, w->plan->node_count, sizeof *is_past_key);
    if (!r || !is_past_key) return SLEET_ERR_MEMORY;
    *r = (roster){.worker = w, .is_past_key = is_past_key};
    find_key(r);
    if (!r->key) return SLEET_OK;
    r->room = sleet_arena_alloc(&w->arena, r->key->count, sizeof *r->room);
    if (!r->room) return SLEET_ERR_MEMORY;
    *out = r;
    SLEET_TRY(sleet_table_new(sizeof(sleet_time), &r->unset));
    return sleet_table_new(sizeof(uint64_t), &r->blamed);
}

void roster_free(roster *r) {
    if (!r) return;
    sleet_table_free(r->blamed);
    sleet_table_free(r->unset);
    sleet_buffer_release(&r->devices);
    sleet_buffer_release(&r->slots);
    sleet_buffer_release(&r->name);
}

/* Devices */

static sleet_time roster_now(const roster *r) {
    return r->worker->now - r->stopped_for;
}

static size_t device_count(const roster *r) {
    return r->devices.size / sizeof(device);
}

static device *device_at(const roster *r, size_t index) {
    return (device *)r->devices.data + index;
}

static uint32_t *slot_of(const roster *r, sleet_key_id id) {
    return (uint32_t *)r->slots.data + id;
}

static sleet_values key_of(const roster *r, sleet_key_id id) {
    const key_table *keys = &r->worker->keys;
    return sleet_table_key(keys->entries, key_table_entry(keys, id));
}

static sleet_status cover_all_ids(roster *r) {
    const size_t size = key_table_id_count(&r->worker->keys) * sizeof(uint32_t);
    if (size <= r->slots.size) return SLEET_OK;
    SLEET_TRY(sleet_buffer_reserve(&r->slots, size - r->slots.size));
    memset(r->slots.data + r->slots.size, 0, size - r->slots.size);
    r->slots.size = size;
    return SLEET_OK;
}

/* Adds a device, which holds its key in the key table as a keyed task would. If the roster is full
 * or the key too long, the key keeps slot 0. */
static sleet_status track(roster *r, sleet_key_id id) {
    r->has_overflowed |= device_count(r) == ROSTER_DEVICES_MAX;
    if (device_count(r) == ROSTER_DEVICES_MAX ||
        sleet_values_footprint(key_of(r, id)) > ROSTER_KEY_BYTES_MAX)
        return SLEET_OK;
    const device added = {.id = id, .heard_at = roster_now(r)};
    SLEET_TRY(sleet_buffer_append(&r->devices, &added, sizeof added));
    key_table_entry(&r->worker->keys, id)->users++;
    *slot_of(r, id) = (uint32_t)device_count(r);
    return SLEET_OK;
}

static void forget(roster *r, device *gone) {
    key_table *keys = &r->worker->keys;
    const sleet_key_id id = gone->id;
    *gone = *device_at(r, device_count(r) - 1);
    r->devices.size -= sizeof *gone;
    *slot_of(r, gone->id) = *slot_of(r, id);
    *slot_of(r, id) = 0;
    key_table_drop_user(keys, key_table_entry(keys, id));
}

/* Hearing */

/* A device that sends many readings at once pauses longer than their times show, and a backlog
 * arrives faster than it was measured. So its pause is the longer of the two. */
static void end_pause(device *d, sleet_duration pause, sleet_duration step, sleet_duration offset) {
    const sleet_duration drift =
        time_max(sleet_time_sub(offset, d->offset), sleet_time_sub(d->offset, offset));
    rhythm_note_pause(&d->rhythm, time_max(pause, step));
    d->keeps_offset = pause >= PAUSE_MIN && drift <= time_max(pause / 2, jitter);
}

/* Until its rhythm is known, the steps between a backlog's times count as pauses too. */
static bool continues_burst(const device *d, sleet_time now, sleet_time time) {
    return now - d->heard_at < PAUSE_MIN &&
           (rhythm_is_known(&d->rhythm) ||
            (d->was_heard && sleet_time_sub(time, d->time) < PAUSE_MIN));
}

static void hear_reading(device *d, sleet_time now, sleet_time time, sleet_duration offset) {
    if (continues_burst(d, now, time)) {
        d->offset = time_max(d->offset, offset); /* the least delayed reading tells the most */
    } else {
        if (d->was_heard) end_pause(d, now - d->heard_at, sleet_time_sub(time, d->time), offset);
        d->was_heard = true;
        d->heard_at = now;
        d->offset = offset;
    }
    d->time = time;
}

/* The key table removes a key when its last user goes, and a key that is not tracked may never get
 * one. So each is held and dropped here. All are held first, since a drop can remove keys that
 * later rows have. */
static void release_untracked_keys(roster *r, const sleet_batch *in) {
    key_table *keys = &r->worker->keys;
    for (size_t row = 0; row < in->count; row++) key_table_entry(keys, in->keys.ids[row])->users++;
    for (size_t row = 0; row < in->count; row++)
        key_table_drop_user(keys, key_table_entry(keys, in->keys.ids[row]));
}

sleet_status roster_hear(roster *r, const task *t, sleet_batch *in) {
    const plan_edge *edge = &t->node->inputs[in->origin->input];
    if (!is_heard(r, edge) || in->encoded) return SLEET_OK;
    SLEET_TRY(key_table_identify(&r->worker->keys, in, edge->key_columns, r->room));
    SLEET_TRY(cover_all_ids(r));

    const uint64_t *times = sleet_batch_column(in, edge->schema->time_field).words;
    const sleet_time now = roster_now(r);
    const sleet_time arrival = sleet_trusted_time(&t->context, in->origin->created);
    const sleet_key_id *const ids = in->keys.ids;
    const uint32_t *const slots = slot_of(r, 0);
    bool has_untracked = false;
    for (size_t row = 0, count = in->count; row < count; row++) {
        const sleet_time time = (sleet_time)times[row];
        if (!slots[ids[row]]) SLEET_TRY(track(r, ids[row]));
        const uint32_t slot = slots[ids[row]];
        if (slot)
            hear_reading(device_at(r, slot - 1), now, time,
                         arrival == SLEET_TIME_MAX ? 0 : sleet_time_sub(time, arrival));
        else
            has_untracked = true;
    }
    if (has_untracked) release_untracked_keys(r, in);
    return SLEET_OK;
}

/* Blaming */

static bool pick_key(roster *r, const sleet_fields *fields, const sleet_value *values,
                     sleet_values *key) {
    for (size_t i = 0; i < r->key->count; i++) {
        const size_t field = sleet_fields_index(fields, r->key->names[i]);
        if (field == SLEET_NO_FIELD || values[field].type == SLEET_NULL) return false;
        r->room[i] = values[field];
    }
    *key = (sleet_values){r->room, r->key->count};
    return sleet_values_footprint(*key) <= ROSTER_KEY_BYTES_MAX;
}

/* The counts are a Misra-Gries summary: they are exact until more devices have rejects than it
 * holds. From then on each is a lower bound, and the frequent ones are never lost. */
sleet_status roster_blame(roster *r, const sleet_fields *fields, const sleet_value *values) {
    sleet_values key;
    if (!pick_key(r, fields, values, &key)) return SLEET_OK;
    uint64_t *count = sleet_table_insert(r->blamed, key, sleet_values_hash(key));
    if (!count) return SLEET_ERR_MEMORY;
    ++*count;
    if (sleet_table_count(r->blamed) <= DEVICES_BLAMED_MAX) return SLEET_OK;
    for (count = NULL; (count = sleet_table_next(r->blamed, count));)
        if (--*count == 0) sleet_table_remove(r->blamed, count);
    return SLEET_OK;
}

void roster_note_unset_clock(roster *r, const sleet_fields *fields, const sleet_value *values) {
    sleet_values key;
    if (!pick_key(r, fields, values, &key)) return;
    sleet_time *found_at = sleet_table_count(r->unset) < DEVICES_BLAMED_MAX
                               ? sleet_table_insert(r->unset, key, sleet_values_hash(key))
                               : sleet_table_find(r->unset, key, sleet_values_hash(key));
    if (found_at) *found_at = r->worker->now;
}

/* The report */

/* The devices of one list that stand out most, the foremost first. */
typedef struct ranking {
    uint64_t total;
    struct ranked {
        sleet_values key;
        sleet_duration rank, measure, usual;
    } items[DEVICES_SHOWN_MAX];
} ranking;

static void add_ranked(ranking *list, struct ranked added) {
    size_t place = list->total < DEVICES_SHOWN_MAX ? (size_t)list->total : DEVICES_SHOWN_MAX;
    list->total++;
    for (; place > 0 && list->items[place - 1].rank < added.rank; place--)
        if (place < DEVICES_SHOWN_MAX) list->items[place] = list->items[place - 1];
    if (place < DEVICES_SHOWN_MAX) list->items[place] = added;
}

static sleet_status track_restored_keys(roster *r, const sleet_keyed *keyed) {
    size_t cursor = 0;
    for (const void *block; (block = sleet_keyed_next(keyed, &cursor));) {
        const sleet_values key = sleet_keyed_key(keyed, block);
        if (key.count != r->key->count) break;
        const key_entry *entry = key_table_insert(&r->worker->keys, key, sleet_values_hash(key));
        if (!entry) return SLEET_ERR_MEMORY;
        if (!*slot_of(r, entry->id)) SLEET_TRY(track(r, entry->id));
    }
    return SLEET_OK;
}

static sleet_status look_at_tasks(roster *r) {
    const worker *w = r->worker;
    bool is_stalled = false;
    SLEET_TRY(cover_all_ids(r));
    for (const task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        if (!hears_task(r, t)) continue;
        is_stalled |= task_is_full(t) || t->bolt.paused || t->bolt.aligned;
        if (!r->reported_at && t->bolt.keyed) SLEET_TRY(track_restored_keys(r, t->bolt.keyed));
    }
    if (is_stalled && r->reported_at) r->stopped_for += w->now - r->reported_at;
    r->reported_at = w->now;
    return SLEET_OK;
}

/* A device of unknown rhythm is given as long as the slowest of the others. */
static sleet_duration unknown_rhythm_limit(const roster *r) {
    sleet_duration limit = unknown_rhythm_limit_min;
    for (size_t i = 0; i < device_count(r); i++)
        limit = time_max(limit, silence_limit(device_at(r, i)->rhythm.usual));
    return limit;
}

/* Ranks the devices, and forgets those that are long gone. After an overflow those of unknown
 * rhythm are forgotten sooner, to make room for devices that still send. */
static void rank_devices(roster *r, ranking *silent, ranking *off) {
    const sleet_duration unknown_limit = unknown_rhythm_limit(r);
    const bool needs_room = r->has_overflowed;
    r->has_overflowed = false;
    for (size_t i = device_count(r); i-- > 0;) {
        device *d = device_at(r, i);
        const bool is_known = rhythm_is_known(&d->rhythm);
        const sleet_duration silence = roster_now(r) - d->heard_at;
        const sleet_duration distance = time_max(d->offset, sleet_time_sub(0, d->offset));
        if (silence > (needs_room && !is_known ? unknown_limit : forget_after)) {
            forget(r, d);
            continue;
        }
        /* The latest to fall silent come first: those long gone are no news. */
        if (silence > (is_known ? silence_limit(d->rhythm.usual) : unknown_limit))
            add_ranked(silent, (struct ranked){key_of(r, d->id), -silence, silence,
                                               is_known ? d->rhythm.usual : 0});
        /* A time ahead proves a wrong clock, while one behind may only have been delayed. */
        if (distance >= offset_min && (d->offset > 0 || d->keeps_offset))
            add_ranked(off, (struct ranked){key_of(r, d->id), distance, d->offset, 0});
    }
}

/* A key's values with slashes between them. */
static sleet_status spell_name(sleet_buffer *name, sleet_values key) {
    name->size = 0;
    for (const sleet_value *value = key.items; value < key.items + key.count; value++) {
        if (value > key.items) SLEET_TRY(sleet_buffer_append(name, "/", 1));
        const sleet_str text = {value->data, value->size};
        const bool is_text = value->type == SLEET_STRING && text.size &&
                             sleet_utf8_prefix(text) == text.size &&
                             !memchr(text.data, '\0', text.size);
        SLEET_TRY(is_text ? sleet_buffer_append(name, text.data, text.size)
                          : sleet_value_to_json(value, name));
    }
    return sleet_buffer_append(name, "", 1);
}

static sleet_status add_record(roster *r, device_list list, sleet_values key, int64_t measure,
                               sleet_duration usual, sleet_buffer *out) {
    SLEET_TRY(spell_name(&r->name, key));
    char shown[4 * ROSTER_KEY_BYTES_MAX];
    sleet_printable(r->name.data, shown, sizeof shown);
    return sleet_values_encode(
        SLEET_VALUES(sleet_u64(list), sleet_text(shown), sleet_i64(measure), sleet_i64(usual)),
        out);
}

static sleet_status add_total(roster *r, device_list list, uint64_t total, sleet_buffer *out) {
    return add_record(r, list, (sleet_values){NULL, 0}, (int64_t)total, 0, out);
}

static sleet_status add_ranking(roster *r, device_list list, const ranking *ranked,
                                sleet_buffer *out) {
    for (size_t i = 0; i < ranked->total && i < DEVICES_SHOWN_MAX; i++) {
        const struct ranked *item = &ranked->items[i];
        SLEET_TRY(add_record(r, list, item->key, item->measure, item->usual, out));
    }
    return add_total(r, list, ranked->total, out);
}

static sleet_status add_unset_clocks(roster *r, sleet_buffer *out) {
    for (sleet_time *found_at = NULL; (found_at = sleet_table_next(r->unset, found_at));)
        if (r->worker->now - *found_at > unset_lasts)
            sleet_table_remove(r->unset, found_at);
        else
            SLEET_TRY(add_record(r, DEVICES_CLOCK_OFF, sleet_table_key(r->unset, found_at),
                                 CLOCK_NOT_SET, 0, out));
    return add_total(r, DEVICES_CLOCK_OFF, sleet_table_count(r->unset), out);
}

static sleet_status add_blamed(roster *r, sleet_buffer *out) {
    for (const uint64_t *count = NULL; (count = sleet_table_next(r->blamed, count));)
        SLEET_TRY(add_record(r, DEVICES_REJECTED, sleet_table_key(r->blamed, count),
                             (int64_t)*count, 0, out));
    return add_total(r, DEVICES_REJECTED, sleet_table_count(r->blamed), out);
}

sleet_status roster_report(roster *r, sleet_buffer *out) {
    ranking silent = {0}, off = {0};
    SLEET_TRY(look_at_tasks(r));
    rank_devices(r, &silent, &off);
    SLEET_TRY(add_total(r, DEVICES_KNOWN, device_count(r), out));
    SLEET_TRY(add_ranking(r, DEVICES_SILENT, &silent, out));
    SLEET_TRY(add_ranking(r, DEVICES_CLOCK_OFF, &off, out));
    SLEET_TRY(add_unset_clocks(r, out));
    return add_blamed(r, out);
}
