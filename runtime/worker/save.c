/* Saving tasks, and the calls of <sleet/state.h>.
 *
 * A task's own records are written at every checkpoint, and of its keys those that have changed. So
 * a part fills with records that later ones have replaced. It is cleaned as a log-structured file
 * system is: the worker begins a new part, and copies the unchanged keys into it a few at a time,
 * until the earlier part can go. Two bytes of changes pay for one byte of copying. A checkpoint
 * thus costs in proportion to what changed, and a part grows to about three times the state. */
#include "runtime/storage/files.h"
#include "runtime/storage/folder.h"
#include "runtime/worker/keyed.h"
#include "runtime/worker/snapshot.h"

#include <inttypes.h>
#include <sleet/codec.h>

/* With less credit than this, copying waits for a checkpoint that is written anyway. */
enum { CREDIT_WORTH_A_WRITE = 16 << 10 };

sleet_status snapshot_begin(worker *w, uint64_t number, bool is_last) {
    w->checkpoint = number;
    w->checkpoint_time = time_max(w->checkpoint_time, clock_wall(&w->plan->options));
    w->checkpoint_is_last = is_last;

    saver *s = &w->saver;
    const bool is_first = !s->parts;
    if (is_first) {
        s->last = sleet_arena_alloc(&w->arena, w->task_count, sizeof *s->last);
        if (w->arena.exhausted || !(s->parts = part_writer_new(w->plan))) return SLEET_ERR_MEMORY;
    }
    *s = (saver){.parts = s->parts,
                 .last = s->last,
                 .credit = s->credit,
                 .is_under_way = true,
                 .unsaved_tasks = w->task_count,
                 .key_group = SLEET_KEY_GROUPS};
    char name[PART_NAME_MAX];
    part_name_format(number, w->peers->self, w->fence_folder ? w->peers->epoch : 0, name);
    part_begin(s->parts, name);
    if (is_first) part_keep(s->parts);
    return SLEET_OK;
}

static sleet_status write_tagged(task *t, uint8_t tag, sleet_values record) {
    part_writer *parts = t->worker->saver.parts;
    SLEET_TRY(sleet_buffer_append(part_body(parts), &tag, sizeof tag));
    SLEET_TRY(sleet_values_encode(record, part_body(parts)));
    SLEET_TRY(part_end_large_chunk(parts, &t->context.error));
    return worker_keep_alive(t->worker, &t->context.error);
}

/* A summed gauge measures the present, which the operator knows again once it is restored. Most
 * other metrics are as they start, and would be half of a small checkpoint. */
static bool is_worth_saving(const metric *m) {
    switch (m->kind) {
    case METRIC_COUNT: return m->count != 0;
    case METRIC_GAUGE_SUM: return false;
    case METRIC_GAUGE_MAX: return m->gauge != 0;
    case METRIC_FIRST_TEXT: return m->text != NULL;
    default: return m->latest != NULL;
    }
}

static sleet_status write_own_records(task *t) {
    part_writer *parts = t->worker->saver.parts;
    const chunk_label label = {CHUNK_TASK, component_hash(t->node->name),
                               first_group_of_task(t->index, t->node->task_count),
                               first_group_of_task(t->index + 1, t->node->task_count)};
    SLEET_TRY(part_set_label(parts, label, &t->context.error));
    const sleet_value head[TASK_SIZE] = {
        [TASK_COMPONENT] = sleet_text(t->node->name),
        [TASK_FIRST_GROUP] = sleet_u64(label.first_group),
        [TASK_END_GROUP] = sleet_u64(label.end_group),
        [TASK_ENDED] = sleet_bool((t->out.ended && !t->out.drained) || t->bolt.dormant),
        [TASK_WATERMARK] = sleet_i64(t->bolt.watermark),
    };
    SLEET_TRY(write_tagged(t, TAG_TASK, (sleet_values){head, TASK_SIZE}));
    /* A watermark that has moved with no effect is not worth a write. After a restart it is as if
     * it had been held up behind the barrier. */
    part_begin_digest(parts, head[TASK_ENDED].u64);
    const sleet_operator *type = t->node->type;
    if (type->save) SLEET_TRY(task_refuse_again(t, "save", type->save(&t->context)));

    sleet_value room[METRIC_RECORD_SIZE];
    for (const metric *m = t->account.metrics; m; m = m->next)
        if (is_worth_saving(m)) SLEET_TRY(write_tagged(t, TAG_METRIC, metric_record(m, room)));
    return part_end_chunk(parts, &t->context.error);
}

static sleet_status copy_unchanged_keys(task *t) {
    saver *s = &t->worker->saver;
    if (s->credit >= (part_is_kept(s->parts) ? 1 : CREDIT_WORTH_A_WRITE)) {
        const uint64_t before = part_checkpoint_size(s->parts);
        SLEET_TRY(keyed_copy(t->bolt.keyed, before + (uint64_t)s->credit));
        const uint64_t copied = part_checkpoint_size(s->parts) - before;
        s->copied_bytes += copied;
        s->credit -= (int64_t)copied;
    }
    s->needs_earlier_part |= keyed_needs_earlier_part(t->bolt.keyed);
    return SLEET_OK;
}

sleet_status snapshot_save(task *t) {
    saver *s = &t->worker->saver;
    saved_task *last = &s->last[t - t->worker->tasks];
    const uint64_t tuples = *t->counts.received + *t->counts.emitted;
    /* Knowing early that the checkpoint differs lets large state be written as it is saved. */
    if (tuples != last->tuples) part_keep(s->parts);
    SLEET_TRY(write_own_records(t));
    const uint64_t digest = part_digest(s->parts), size = part_checkpoint_size(s->parts);
    SLEET_TRY(keyed_save(t->bolt.keyed));
    s->has_changes |= digest != last->digest || part_checkpoint_size(s->parts) != size;
    if (s->has_changes) part_keep(s->parts);
    *last = (saved_task){digest, tuples};
    s->unsaved_tasks--;
    return copy_unchanged_keys(t);
}

/* After a checkpoint of `size` bytes was written: its changes earn credit for copying, or, if no
 * key is left to copy, the earlier part is dropped. */
static void plan_cleaning(worker *w, uint64_t size) {
    saver *s = &w->saver;
    if (s->needs_earlier_part) {
        if (s->has_changes) s->credit += (int64_t)(size - s->copied_bytes) / 2;
        return;
    }
    if (s->credit > 0) s->credit = 0;
    if (!part_retire_earlier(s->parts)) return;
    for (size_t i = 0; i < w->task_count; i++) keyed_begin_part(w->tasks[i].bolt.keyed);
}

sleet_status snapshot_advance(worker *w, sleet_error *err) {
    saver *s = &w->saver;
    if (s->unsaved_tasks) return SLEET_OK;
    const bool is_written = part_is_kept(s->parts);
    const uint64_t size = part_checkpoint_size(s->parts);
    const sleet_status status = part_finish(s->parts, &w->waker, err);
    if (status != SLEET_OK) return status == SLEET_AGAIN ? SLEET_OK : status;
    s->is_under_way = false;
    if (is_written) plan_cleaning(w, size);
    w->scratch.size = 0;
    SLEET_TRY(part_list(s->parts, &w->scratch));
    return peer_links_send(
        w->peers, w->peers->coordinator, FRAME_SAVED,
        SLEET_VALUES(sleet_bool(is_written), sleet_binary(w->scratch.data, w->scratch.size)), err);
}

bool sleet_owns_group(const sleet_context *ctx, uint32_t key_group) {
    if (TOO_EARLY(ctx)) return false;
    return key_group < SLEET_KEY_GROUPS &&
           task_of_group(key_group, ctx->node->task_count) == ctx->task->index;
}

uint32_t sleet_home_group(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return 0;
    return first_group_of_task(ctx->task->index, ctx->node->task_count);
}

static sleet_status require_saving(sleet_context *ctx, const char *call) {
    if (ctx->task && ctx->task->phase == TASK_SAVING) return SLEET_OK;
    return sleet_fail(ctx, SLEET_ERR_INVALID, "%s belongs in the save callback", call);
}

sleet_status sleet_save(sleet_context *ctx, uint32_t key_group, sleet_values record) {
    SLEET_TRY(require_saving(ctx, __func__));
    if (!sleet_owns_group(ctx, key_group))
        return sleet_fail(ctx, SLEET_ERR_INVALID,
                          "task %" PRIu32 " does not own key group %" PRIu32
                          "; save under sleet_key_group of a tuple's key_hash, or sleet_home_group",
                          ctx->task->index, key_group);
    if (record.count > SLEET_SAVE_VALUES_MAX)
        return sleet_fail(ctx, SLEET_ERR_LIMIT, "a saved record has %zu values; the limit is %d",
                          record.count, SLEET_SAVE_VALUES_MAX);
    const saver *s = &ctx->task->worker->saver;
    if (s->key_group == SLEET_KEY_GROUPS)
        return write_tagged(ctx->task, (uint8_t)key_group, record);
    if (key_group == s->key_group) return sleet_values_encode(record, part_body(s->parts));
    return sleet_fail(ctx, SLEET_ERR_INVALID, "a key's records belong under its sleet_keyed_group");
}

sleet_status sleet_save_file(sleet_context *ctx, int fd, const char *name) {
    SLEET_TRY(require_saving(ctx, __func__));
    return part_add_file(ctx->task->worker->saver.parts, fd, name, &ctx->error);
}

uint64_t sleet_checkpoint_number(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return 0;
    return ctx->task->checkpoint;
}

const char *sleet_state_id(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return "";
    return ctx->task->worker->state_id;
}

sleet_status sleet_state_folder(sleet_context *ctx, const char **out) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    const char *state = ctx->plan->options.state;
    if (!state) return sleet_fail(ctx, SLEET_ERR_INVALID, "it needs a state folder (--state)");
    *out = state_folder_files(state, ctx->node->name, ctx->arena);
    if (!*out) return SLEET_ERR_MEMORY;
    SLEET_TRY(folder_make(*out, &ctx->error));
    return file_sync_by(ctx->plan->sync, state, &ctx->error);
}
