/* Restoring tasks. The tasks that saved need not be those of this run: what a saved task had goes
 * to whichever now own its key groups. */
#include "runtime/record.h"
#include "runtime/storage/epoch.h"
#include "runtime/storage/files.h"
#include "runtime/worker/snapshot.h"

#include <sleet/codec.h>
#include <stdlib.h>

typedef struct restorer {
    worker *worker;
    sleet_value *room;     /* for one record */
    const plan_node *node; /* of the saved task whose records are being read; NULL if it is gone */
    uint32_t first_group;
    const manifest *manifest;
    bool is_reset; /* the manifest disowns its state, so only its counts go on */
} restorer;

static task *owner_of(const restorer *r, uint32_t key_group) {
    const plan_node *node = r->node;
    if (!node) return NULL;
    return r->worker->task_by_id[node->first_task + task_of_group(key_group, node->task_count)];
}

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
    for (uint32_t group = r->first_group; !r->is_reset && group < end; group++) {
        task *heir = owner_of(r, group);
        if (!heir) continue;
        if (head[TASK_ENDED].u64) continue;
        heir->out.ended = heir->bolt.dormant = false;
        bolt_raise_watermark(&heir->bolt, head[TASK_WATERMARK].i64);
    }
    return SLEET_OK;
}

static sleet_status take_state(const restorer *r, uint32_t key_group, sleet_values record,
                               sleet_error *err) {
    task *t = owner_of(r, key_group);
    if (!t || r->is_reset) return SLEET_OK;
    if (!t->node->type->restore) return SLEET_ERR_MALFORMED;
    worker_enter(t);
    return worker_leave(t, t->node->type->restore(&t->context, key_group, record), err);
}

static sleet_status take_record(restorer *r, uint8_t tag, sleet_values record, sleet_error *err) {
    if (tag == TAG_TASK) return take_task(r, record);
    if (tag < SLEET_KEY_GROUPS) return take_state(r, tag, record, err);
    if (tag != TAG_METRIC) return SLEET_ERR_MALFORMED;
    task *heir = owner_of(r, r->first_group);
    return heir ? account_merge_record(&heir->account, record) : SLEET_OK;
}

static sleet_status take_records(restorer *r, sleet_str bytes, sleet_error *err) {
    while (bytes.size) {
        const uint8_t tag = (uint8_t)bytes.data[0];
        bytes = (sleet_str){bytes.data + 1, bytes.size - 1};
        size_t count;
        SLEET_TRY(sleet_values_decode(&bytes, r->room, SLEET_SAVE_VALUES_MAX, &count));
        SLEET_TRY(take_record(r, tag, (sleet_values){r->room, count}, err));
    }
    return SLEET_OK;
}

static sleet_status restore_part(worker *w, const manifest *m, sleet_str bytes, sleet_error *err) {
    restorer r = {
        .worker = w, .manifest = m, .room = malloc(SLEET_SAVE_VALUES_MAX * sizeof *r.room)};
    const sleet_status status = r.room ? take_records(&r, bytes, err) : SLEET_ERR_MEMORY;
    free(r.room);
    return status;
}

sleet_status snapshot_restore_part(worker *w, sleet_str bytes, sleet_error *err) {
    return restore_part(w, NULL, bytes, err);
}

sleet_status snapshot_restore(worker *w, const manifest *m, sleet_error *err) {
    const char *folder = w->plan->options.state;
    /* A task has ended if all those had whose groups it takes over. */
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        if (node_is_spout(t->node))
            t->out.ended = !spout_looks_again(m, t->node);
        else
            t->bolt.dormant = manifest_has(m, t->node);
    }

    for (const part_entry *part = m->parts; part < m->parts + m->part_count; part++) {
        sleet_str bytes;
        SLEET_TRY(part_map(folder, part, &bytes, err));
        sleet_error cause = {"a record cannot be read"};
        const sleet_status status = restore_part(w, m, bytes, &cause);
        file_unmap(bytes);
        if (status != SLEET_OK)
            return sleet_error_set(err, status == SLEET_ERR_MEMORY ? status : SLEET_ERR_STATE,
                                   "cannot resume from %s: %s", folder, cause.message);
    }
    return SLEET_OK;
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
