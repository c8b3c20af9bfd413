/* Restoring tasks. The tasks that saved need not be those of this run: what a saved task had goes
 * to whichever now own its key groups. */
#include "runtime/record.h"
#include "runtime/storage/epoch.h"
#include "runtime/storage/files.h"
#include "runtime/worker/snapshot.h"

#include <endian.h>
#include <sleet/codec.h>
#include <stdlib.h>

typedef struct restorer {
    worker *worker;
    const manifest *manifest; /* or NULL */
    sleet_value *room;        /* for one record */
    sleet_buffer body;        /* of one chunk */
    sleet_error *err;

    /* The saved task whose records are being read. */
    const plan_node *node; /* NULL if the job no longer has it */
    uint32_t first_group;
    bool is_reset; /* the job has dropped its state, so only its counts go on */
} restorer;

/* NULL if that task is in another worker. */
static task *owner_of(const worker *w, const plan_node *node, uint32_t key_group) {
    return node ? w->task_by_id[node->first_task + task_of_group(key_group, node->task_count)]
                : NULL;
}

static sleet_status read_record(restorer *r, sleet_str *bytes, sleet_values *out) {
    out->items = r->room;
    SLEET_TRY(sleet_values_decode(bytes, r->room, SLEET_SAVE_VALUES_MAX, &out->count));
    return worker_keep_alive(r->worker, r->err);
}

static sleet_status give_record(restorer *r, task *t, uint32_t key_group, sleet_values record) {
    if (!t->node->type->restore) return SLEET_ERR_MALFORMED;
    worker_enter(t);
    return worker_leave(t, t->node->type->restore(&t->context, key_group, record), r->err);
}

/* The tasks' own records */

static sleet_status take_task(restorer *r, sleet_values record) {
    if (!record_has_shape(record, "suuti")) return SLEET_ERR_MALFORMED;
    const sleet_value *head = record.items;
    const plan *p = r->worker->plan;
    r->node = NULL;
    for (size_t i = 0; i < p->node_count; i++)
        if (value_is_text(&head[TASK_COMPONENT], p->nodes[i].name)) r->node = &p->nodes[i];
    const uint64_t first = head[TASK_FIRST_GROUP].u64, end = head[TASK_END_GROUP].u64;
    if (first >= end || end > SLEET_KEY_GROUPS) return SLEET_ERR_MALFORMED;

    r->first_group = (uint32_t)first;
    r->is_reset = r->node && r->manifest && !manifest_has(r->manifest, r->node);
    /* The watermark of a task that had ended says nothing of input that may yet come. */
    if (r->is_reset || head[TASK_ENDED].u64) return SLEET_OK;
    for (uint32_t group = r->first_group; group < end; group++) {
        task *heir = owner_of(r->worker, r->node, group);
        if (!heir) continue;
        heir->out.ended = heir->bolt.dormant = false;
        bolt_raise_watermark(&heir->bolt, head[TASK_WATERMARK].i64);
    }
    return SLEET_OK;
}

static sleet_status take_tagged(restorer *r, uint8_t tag, sleet_values record) {
    if (tag == TAG_TASK) return take_task(r, record);
    if (tag >= SLEET_KEY_GROUPS && tag != TAG_METRIC) return SLEET_ERR_MALFORMED;
    task *heir = owner_of(r->worker, r->node, tag == TAG_METRIC ? r->first_group : tag);
    if (!heir) return SLEET_OK;
    if (tag == TAG_METRIC) return account_merge_record(&heir->account, record);
    return r->is_reset ? SLEET_OK : give_record(r, heir, tag, record);
}

static sleet_status take_all_tagged(restorer *r, sleet_str bytes) {
    while (bytes.size) {
        const uint8_t tag = (uint8_t)bytes.data[0];
        bytes = (sleet_str){bytes.data + 1, bytes.size - 1};
        sleet_values record;
        SLEET_TRY(read_record(r, &bytes, &record));
        SLEET_TRY(take_tagged(r, tag, record));
    }
    return SLEET_OK;
}

/* One of this worker's tasks that owns a group of the chunk, or NULL. */
static task *heir_of(const worker *w, const chunk_label *label) {
    const plan_node *node = w->plan->nodes, *const end = node + w->plan->node_count;
    while (node < end && component_hash(node->name) != label->component) node++;
    task *heir = NULL;
    for (uint32_t group = label->first_group; node < end && !heir && group < label->end_group;
         group++)
        heir = owner_of(w, node, group);
    return heir;
}

static sleet_status load_chunk(restorer *r, const part_reader *part, const part_chunk *c,
                               sleet_str *out) {
    SLEET_TRY(part_reader_load(part, c, &r->body, r->err));
    *out = (sleet_str){r->body.data, r->body.size};
    return SLEET_OK;
}

/* Restores the tasks' own records. It sets *has_share if a bolt of this worker takes over from one
 * in the part, whose keys must then be read too. */
static sleet_status restore_tasks(restorer *r, part_reader *part, bool *has_share) {
    part_reader_seek(part, part->entry->tasks_at);
    part_chunk c;
    sleet_status status;
    while ((status = part_reader_next(part, &c, r->err)) == SLEET_OK) {
        const task *heir = c.label.kind == CHUNK_TASK ? heir_of(r->worker, &c.label) : NULL;
        if (!heir) continue;
        *has_share |= !node_is_spout(heir->node);
        sleet_str bytes;
        SLEET_TRY(load_chunk(r, part, &c, &bytes));
        SLEET_TRY(take_all_tagged(r, bytes));
    }
    return status == SLEET_END ? SLEET_OK : status;
}

/* Keys */

typedef struct key_chunk {
    task *heir;
    const part_reader *part;
    part_chunk chunk;
} key_chunk;

static sleet_status list_key_chunks(restorer *r, part_reader *part, sleet_buffer *list) {
    part_reader_seek(part, 0);
    key_chunk found = {.part = part};
    sleet_status status;
    while ((status = part_reader_next(part, &found.chunk, r->err)) == SLEET_OK) {
        SLEET_TRY(worker_keep_alive(r->worker, r->err));
        const chunk_label *label = &found.chunk.label;
        found.heir = label->kind == CHUNK_KEYS ? heir_of(r->worker, label) : NULL;
        if (found.heir && manifest_has(r->manifest, found.heir->node))
            SLEET_TRY(sleet_buffer_append(list, &found, sizeof found));
    }
    return status == SLEET_END ? SLEET_OK : status;
}

static bool is_same_group(const key_chunk *a, const key_chunk *b) {
    return a->heir == b->heir && a->chunk.label.first_group == b->chunk.label.first_group;
}

/* By task and group, and then the newest first. */
static int compare_key_chunks(const void *left, const void *right) {
    const key_chunk *a = left, *b = right;
    if (a->heir != b->heir) return a->heir < b->heir ? -1 : 1;
    if (!is_same_group(a, b))
        return a->chunk.label.first_group < b->chunk.label.first_group ? -1 : 1;
    if (a->part != b->part) return a->part > b->part ? -1 : 1;
    return (a->chunk.offset < b->chunk.offset) - (a->chunk.offset > b->chunk.offset);
}

/* Takes a key's entry off the front. Its records are none if `seen` shows a newer entry. */
static sleet_status read_entry(restorer *r, sleet_str *bytes, sleet_table *seen,
                               sleet_str *records) {
    sleet_values key;
    SLEET_TRY(read_record(r, bytes, &key));
    entry_size size;
    if (bytes->size < sizeof size) return SLEET_ERR_MALFORMED;
    memcpy(&size, bytes->data, sizeof size);
    size = le32toh(size);
    if (size > bytes->size - sizeof size) return SLEET_ERR_MALFORMED;

    bool *is_replaced = sleet_table_insert(seen, key, sleet_values_hash(key));
    if (!is_replaced) return SLEET_ERR_MEMORY;
    *records = (sleet_str){bytes->data + sizeof size, *is_replaced ? 0 : size};
    *bytes = (sleet_str){records->data + size, bytes->size - sizeof size - size};
    *is_replaced = true;
    return SLEET_OK;
}

static sleet_status restore_key_chunk(restorer *r, const key_chunk *keys, sleet_table *seen) {
    sleet_str bytes, records;
    SLEET_TRY(load_chunk(r, keys->part, &keys->chunk, &bytes));
    while (bytes.size) {
        SLEET_TRY(read_entry(r, &bytes, seen, &records));
        for (sleet_values record; records.size;) {
            SLEET_TRY(read_record(r, &records, &record));
            SLEET_TRY(give_record(r, keys->heir, keys->chunk.label.first_group, record));
        }
    }
    return SLEET_OK;
}

/* A group at a time, so that few keys are held beside the state. */
static sleet_status restore_keys(restorer *r, key_chunk *chunks, size_t count) {
    qsort(chunks, count, sizeof *chunks, compare_key_chunks);
    sleet_status status = SLEET_OK;
    for (size_t first = 0, next = 0; status == SLEET_OK && first < count; first = next) {
        sleet_table *seen;
        SLEET_TRY(sleet_table_new(sizeof(bool), &seen));
        for (; status == SLEET_OK && next < count && is_same_group(&chunks[first], &chunks[next]);
             next++)
            status = restore_key_chunk(r, &chunks[next], seen);
        sleet_table_free(seen);
    }
    return status;
}

/* The whole checkpoint */

/* The parts of one saved worker, of which the last has its tasks. */
static sleet_status restore_keys_of(restorer *r, const part_entry *entries, size_t count) {
    part_reader parts[WORKER_PARTS_MAX];
    sleet_buffer list = {0};
    sleet_status status = SLEET_OK;
    size_t opened = 0;
    for (; status == SLEET_OK && opened < count; opened++) {
        status = part_reader_open(&parts[opened], r->worker->plan->options.state, &entries[opened],
                                  r->err);
        if (status == SLEET_OK) status = list_key_chunks(r, &parts[opened], &list);
    }
    if (status == SLEET_OK && list.size)
        status = restore_keys(r, (key_chunk *)list.data, list.size / sizeof(key_chunk));
    sleet_buffer_release(&list);
    while (opened) part_reader_close(&parts[--opened]);
    return status;
}

static sleet_status restore_parts(restorer *r) {
    const manifest *m = r->manifest;
    bool has_share[PARTS_MAX] = {0};
    for (size_t i = 0; i < m->part_count; i++) {
        part_reader part;
        sleet_status status =
            part_reader_open(&part, r->worker->plan->options.state, &m->parts[i], r->err);
        if (status == SLEET_OK) status = restore_tasks(r, &part, &has_share[i]);
        part_reader_close(&part);
        SLEET_TRY(status);
    }
    for (size_t i = 0; i < m->part_count; i++) {
        /* A part with no tasks of this checkpoint is the earlier one of the next part's worker. */
        const size_t earlier = i && m->parts[i - 1].tasks_at == m->parts[i - 1].size;
        if (has_share[i]) SLEET_TRY(restore_keys_of(r, &m->parts[i - earlier], 1 + earlier));
    }
    return SLEET_OK;
}

static sleet_status restore_format_1(restorer *r) {
    const manifest *m = r->manifest;
    for (const part_entry *part = m->parts; part < m->parts + m->part_count; part++) {
        sleet_str bytes;
        SLEET_TRY(part_map(r->worker->plan->options.state, part, &bytes, r->err));
        const sleet_status status = take_all_tagged(r, bytes);
        file_unmap(bytes);
        SLEET_TRY(status);
    }
    return SLEET_OK;
}

static sleet_value *new_room(void) {
    return malloc(SLEET_SAVE_VALUES_MAX * sizeof(sleet_value));
}

sleet_status snapshot_restore_part(worker *w, sleet_str bytes, sleet_error *err) {
    restorer r = {.worker = w, .room = new_room(), .err = err};
    const sleet_status status = r.room ? take_all_tagged(&r, bytes) : SLEET_ERR_MEMORY;
    free(r.room);
    return status;
}

sleet_status snapshot_restore(worker *w, const manifest *m, sleet_error *err) {
    /* A task has ended only if every saved task that it takes over from had. Each starts as ended
     * here, and take_task undoes that. */
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        if (node_is_spout(t->node))
            t->out.ended = !spout_looks_again(m, t->node);
        else
            t->bolt.dormant = manifest_has(m, t->node);
    }
    sleet_error cause = {"a record cannot be read"};
    restorer r = {.worker = w, .manifest = m, .room = new_room(), .err = &cause};
    sleet_status status = SLEET_ERR_MEMORY;
    if (r.room) status = m->format == 1 ? restore_format_1(&r) : restore_parts(&r);
    free(r.room);
    sleet_buffer_release(&r.body);
    if (status == SLEET_OK) return SLEET_OK;
    const bool may_pass = status == SLEET_ERR_MEMORY || status == SLEET_ERR_WORKER;
    return sleet_error_set(err, may_pass ? status : SLEET_ERR_STATE, "cannot resume from %s: %s",
                           w->plan->options.state, cause.message);
}

sleet_status snapshot_adopt(worker *w, manifest *out, sleet_error *err) {
    SLEET_TRY(manifest_read(w->plan->options.state, out, err));
    w->checkpoint = w->committed = out->number;
    if (!w->plan->options.clock) w->checkpoint_time = out->written_at;
    for (size_t i = 0; i < w->task_count; i++) w->tasks[i].checkpoint = out->number;
    w->state_id = sleet_arena_text(&w->arena, out->state_id);
    char path[PATH_MAX];
    if (spans_hosts(&w->plan->options))
        w->fence_folder =
            sleet_arena_text(&w->arena, epoch_fence(w->plan->options.state, w->peers->epoch, path));
    return w->arena.exhausted ? SLEET_ERR_MEMORY : SLEET_OK;
}
