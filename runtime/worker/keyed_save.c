/* Keyed state in checkpoints. Keys are written in order of their groups, so that a worker which
 * takes over some of the groups reads only those. */
#include "runtime/worker/keyed_layout.h"

#include <endian.h>
#include <sleet/codec.h>
#include <stdlib.h>

enum { COPIED_AT_ONCE = 4096, AHEAD = 8 };

static bool is_saved_by_key(const sleet_keyed *keyed) {
    return keyed && keyed->config.save;
}

static void forget_place(stored_keys *stored, key_place *place) {
    if (!place->part) return;
    stored->count--;
    stored->earlier_count -= place->part != stored->current_part;
    place->part = 0;
}

/* Appends an entry that has no records yet. */
static sleet_status append_entry(const sleet_keyed *keyed, const key_record *record,
                                 sleet_buffer *out) {
    SLEET_TRY(sleet_values_encode(sleet_keyed_key(keyed, record->block), out));
    return sleet_buffer_append(out, &(entry_size){0}, sizeof(entry_size));
}

sleet_status stored_keys_remove(sleet_keyed *keyed, const key_record *record) {
    stored_keys *stored = &keyed->stored;
    const sleet_key_id id = record->key->id;
    if (id >= stored->capacity || !stored->places[id].part) return SLEET_OK;
    forget_place(stored, &stored->places[id]);
    if (!stored->tombstones)
        stored->tombstones = calloc(SLEET_KEY_GROUPS, sizeof *stored->tombstones);
    if (!stored->tombstones) return SLEET_ERR_MEMORY;
    return append_entry(keyed, record, &stored->tombstones[stored->places[id].group]);
}

static void release_tombstones(stored_keys *stored) {
    for (size_t group = 0; stored->tombstones && group < SLEET_KEY_GROUPS; group++)
        sleet_buffer_release(&stored->tombstones[group]);
    free(stored->tombstones);
    stored->tombstones = NULL;
}

void stored_keys_release(stored_keys *stored) {
    release_tombstones(stored);
    free(stored->places);
    *stored = (stored_keys){0};
}

static chunk_label label_of(uint64_t component, uint32_t group) {
    return (chunk_label){CHUNK_KEYS, component, group, group + 1};
}

/* They have chunks of their own, since a key may have come back, and no chunk has a key twice. */
static sleet_status write_tombstones(sleet_keyed *keyed) {
    task *t = keyed->task;
    part_writer *parts = t->worker->saver.parts;
    const sleet_buffer *tombstones = keyed->stored.tombstones;
    const uint64_t component = component_hash(t->node->name);
    for (uint32_t group = 0; tombstones && group < SLEET_KEY_GROUPS; group++) {
        if (!tombstones[group].size) continue;
        SLEET_TRY(part_set_label(parts, label_of(component, group), &t->context.error));
        SLEET_TRY(
            sleet_buffer_append(part_body(parts), tombstones[group].data, tombstones[group].size));
        SLEET_TRY(part_end_chunk(parts, &t->context.error));
    }
    release_tombstones(&keyed->stored);
    return SLEET_OK;
}

static sleet_status write_key(sleet_keyed *keyed, sleet_key_id id) {
    task *t = keyed->task;
    saver *s = &t->worker->saver;
    stored_keys *stored = &keyed->stored;
    key_place *place = &stored->places[id];
    sleet_buffer *body = part_body(s->parts);
    const size_t entry_at = body->size;
    SLEET_TRY(append_entry(keyed, keyed->records[id], body));
    const size_t records_at = body->size;

    s->key_group = place->group;
    const sleet_status status = keyed->config.save(&t->context, keyed->records[id]->block);
    s->key_group = SLEET_KEY_GROUPS;
    SLEET_TRY(task_refuse_again(t, "save", status));
    const size_t size = body->size - records_at;
    if (size > INT32_MAX)
        return sleet_fail(&t->context, SLEET_ERR_LIMIT, "one key's saved state is past 2 GiB");
    const entry_size written = htole32((entry_size)size);
    memcpy(body->data + records_at - sizeof written, &written, sizeof written);

    if (!size && !place->part) body->size = entry_at; /* there is nothing to replace */
    forget_place(stored, place);
    if (size) place->part = stored->current_part;
    stored->count += size > 0;
    return SLEET_OK;
}

/* A counting sort. */
static void sort_by_group(const key_place *places, const sleet_key_id *ids, size_t count,
                          sleet_key_id *sorted) {
    size_t starts[SLEET_KEY_GROUPS + 1] = {0};
    for (size_t i = 0; i < count; i++) starts[places[ids[i]].group + 1]++;
    for (size_t group = 0; group < SLEET_KEY_GROUPS; group++) starts[group + 1] += starts[group];
    for (size_t i = 0; i < count; i++) sorted[starts[places[ids[i]].group]++] = ids[i];
}

/* Stops once the checkpoint has `size_max` bytes. */
static sleet_status write_keys(sleet_keyed *keyed, const sleet_key_id *ids, size_t count,
                               uint64_t size_max) {
    task *t = keyed->task;
    part_writer *parts = t->worker->saver.parts;
    sleet_error *err = &t->context.error;
    const uint64_t component = component_hash(t->node->name);
    for (size_t i = 0; i < count && part_checkpoint_size(parts) < size_max; i++) {
        if (i + 2 * (size_t)AHEAD < count)
            __builtin_prefetch(keyed->records[ids[i + 2 * (size_t)AHEAD]]);
        if (i + AHEAD < count) __builtin_prefetch(keyed->records[ids[i + AHEAD]]->key);
        SLEET_TRY(
            part_set_label(parts, label_of(component, keyed->stored.places[ids[i]].group), err));
        SLEET_TRY(write_key(keyed, ids[i]));
        SLEET_TRY(part_end_large_chunk(parts, err));
        SLEET_TRY(worker_keep_alive(t->worker, err));
    }
    return part_end_chunk(parts, err);
}

static sleet_status cover_all_ids(stored_keys *stored, size_t capacity) {
    if (capacity <= stored->capacity) return SLEET_OK;
    key_place *places = realloc(stored->places, capacity * sizeof *places);
    if (!places) return SLEET_ERR_MEMORY;
    memset(places + stored->capacity, 0, (capacity - stored->capacity) * sizeof *places);
    if (!stored->capacity) stored->current_part = 1;
    stored->places = places;
    stored->capacity = capacity;
    return SLEET_OK;
}

/* `ids` has room for every key. Those that are new to the checkpoints get their groups. */
static size_t list_changed(sleet_keyed *keyed, sleet_key_id *ids) {
    size_t count = 0;
    for (size_t id = 0; id < keyed->id_capacity; id++) {
        if (!keyed->changed[id] || !keyed->records[id]) continue;
        key_place *place = &keyed->stored.places[id];
        if (!place->part)
            place->group = (uint8_t)sleet_keyed_group(keyed, keyed->records[id]->block);
        ids[count++] = (sleet_key_id)id;
    }
    return count;
}

sleet_status keyed_save(sleet_keyed *keyed) {
    if (!is_saved_by_key(keyed) || !keyed->any_changed) return SLEET_OK;
    SLEET_TRY(write_tombstones(keyed));
    if (!keyed->count) return SLEET_OK;
    SLEET_TRY(cover_all_ids(&keyed->stored, keyed->id_capacity));
    sleet_key_id *ids = malloc(2 * keyed->count * sizeof *ids);
    if (!ids) return SLEET_ERR_MEMORY;
    const size_t count = list_changed(keyed, ids);
    sort_by_group(keyed->stored.places, ids, count, ids + count);
    sleet_status status = keyed->task->out.mistake;
    if (status == SLEET_OK) status = write_keys(keyed, ids + count, count, UINT64_MAX);
    free(ids);
    return status;
}

void keyed_begin_part(sleet_keyed *keyed) {
    if (!is_saved_by_key(keyed) || !keyed->stored.count) return;
    stored_keys *stored = &keyed->stored;
    stored->current_part = stored->current_part == 1 ? 2 : 1;
    stored->earlier_count = stored->count;
    stored->cursor = 0;
}

bool keyed_needs_earlier_part(const sleet_keyed *keyed) {
    return keyed && keyed->stored.earlier_count;
}

static bool is_in_earlier_part(const stored_keys *stored, size_t id) {
    return stored->places[id].part && stored->places[id].part != stored->current_part;
}

sleet_status keyed_copy(sleet_keyed *keyed, uint64_t size_max) {
    while (keyed_needs_earlier_part(keyed) &&
           part_checkpoint_size(keyed->task->worker->saver.parts) < size_max) {
        stored_keys *stored = &keyed->stored;
        while (!is_in_earlier_part(stored, stored->cursor)) stored->cursor++;
        sleet_key_id ids[COPIED_AT_ONCE], sorted[COPIED_AT_ONCE];
        size_t count = 0;
        for (size_t id = stored->cursor; id < stored->capacity && count < COPIED_AT_ONCE; id++)
            if (is_in_earlier_part(stored, id)) ids[count++] = (sleet_key_id)id;
        sort_by_group(stored->places, ids, count, sorted);
        SLEET_TRY(write_keys(keyed, sorted, count, size_max));
    }
    return SLEET_OK;
}
