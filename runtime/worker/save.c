/* Saving tasks, and the calls of <sleet/state.h>. */
#include "runtime/storage/files.h"
#include "runtime/storage/folder.h"
#include "runtime/worker/keyed.h"
#include "runtime/worker/snapshot.h"

#include <inttypes.h>

sleet_status snapshot_begin(worker *w, uint64_t number, bool is_last, sleet_error *err) {
    w->checkpoint = number;
    w->checkpoint_time = time_max(w->checkpoint_time, clock_wall(&w->plan->options));
    w->checkpoint_is_last = is_last;
    w->unsaved_tasks = w->task_count;
    char name[PART_NAME_MAX];
    part_name_format(number, w->peers->self, w->fence_folder ? w->peers->epoch : 0, name);
    return part_writer_new(w->plan->options.state, name, &w->part, err);
}

sleet_status snapshot_save(task *t) {
    part_writer *part = t->worker->part;
    sleet_error *err = &t->context.error;
    const sleet_value head[TASK_SIZE] = {
        [TASK_COMPONENT] = sleet_text(t->node->name),
        [TASK_FIRST_GROUP] = sleet_u64(first_group_of_task(t->index, t->node->task_count)),
        [TASK_END_GROUP] = sleet_u64(first_group_of_task(t->index + 1, t->node->task_count)),
        [TASK_ENDED] = sleet_bool((t->out.ended && !t->out.drained) || t->bolt.dormant),
        [TASK_WATERMARK] = sleet_i64(t->bolt.watermark),
    };
    SLEET_TRY(part_write(part, TAG_TASK, (sleet_values){head, TASK_SIZE}, err));
    const sleet_operator *type = t->node->type;
    if (type->save) SLEET_TRY(task_refuse_again(t, "save", type->save(&t->context)));
    SLEET_TRY(task_refuse_again(t, "save", keyed_save(t->bolt.keyed)));

    /* A summed gauge measures the present, which the operator knows again once it is restored. */
    sleet_value room[METRIC_RECORD_SIZE];
    for (const metric *m = t->account.metrics; m; m = m->next)
        if (m->kind != METRIC_GAUGE_SUM)
            SLEET_TRY(part_write(part, TAG_METRIC, metric_record(m, room), err));
    t->worker->unsaved_tasks--;
    return SLEET_OK;
}

sleet_status snapshot_advance(worker *w, sleet_error *err) {
    if (w->unsaved_tasks) return SLEET_OK;
    part_entry entry;
    const sleet_status status =
        part_finish(w->part, plan_syncs(w->plan) ? &w->waker : NULL, &entry, err);
    if (status != SLEET_OK) return status == SLEET_AGAIN ? SLEET_OK : status;
    part_writer_free(w->part);
    w->part = NULL;
    return peer_links_send(
        w->peers, w->peers->coordinator, FRAME_SAVED,
        SLEET_VALUES(sleet_text(entry.name), sleet_u64(entry.size), sleet_u64(entry.checksum)),
        err);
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
    return part_write(ctx->task->worker->part, (uint8_t)key_group, record, &ctx->error);
}

sleet_status sleet_save_file(sleet_context *ctx, int fd, const char *name) {
    SLEET_TRY(require_saving(ctx, __func__));
    return part_add_file(ctx->task->worker->part, fd, name, &ctx->error);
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
    return plan_syncs(ctx->plan) ? file_sync(state, &ctx->error) : SLEET_OK;
}
