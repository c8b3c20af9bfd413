#include "runtime/worker/route.h"

#include "runtime/worker/worker.h"
#include <inttypes.h>

static void deal_to(route *r, bool local_only) {
    for (uint32_t i = 0; i < r->sender_count; i++)
        if (!local_only || r->senders[i].local) r->rotation[r->rotation_size++] = i;
}

static sender *only_sender(const route *r) {
    switch (r->edge->grouping) {
    case SLEET_BY_DIRECT:
    case SLEET_BY_CUSTOM: return NULL; /* a wrong choice must show, even with one task */
    case SLEET_BY_GLOBAL: return r->senders;
    default: return r->rotation_size == 1 ? &r->senders[*r->rotation] : NULL;
    }
}

sleet_status route_prepare(route *r, task *source) {
    r->rotation = sleet_arena_alloc(&source->arena, r->sender_count, sizeof *r->rotation);
    if (!r->rotation) return SLEET_ERR_MEMORY;
    if (r->edge->grouping == SLEET_BY_LOCAL_OR_SHUFFLE) deal_to(r, true);
    if (!r->rotation_size) deal_to(r, false);
    r->turn = r->rotation_size ? source->index % r->rotation_size : 0;
    r->only = only_sender(r);
    return SLEET_OK;
}

/* One tuple */

static sleet_status append(sender *s, const emission *e) {
    SLEET_TRY(sender_make_room(s));
    SLEET_TRY(sleet_batch_append(&s->open->batch, e->values.items, e->late_by));
    s->tuple_count++;
    if (!e->parent_count) return SLEET_OK;
    sleet_message_id id;
    SLEET_TRY(tree_add_child(s->task, e->parents, e->parent_count, &id));
    return message_set_last_id(s->open, id);
}

static uint32_t owner_of(const route *r, uint64_t key_hash) {
    return task_of_group(sleet_key_group(key_hash), r->sender_count);
}

static sender *next_in_turn(route *r) {
    sender *s = &r->senders[r->rotation[r->turn]];
    if (++r->turn == r->rotation_size) r->turn = 0;
    return s;
}

static sender *less_used_of_two(const route *r, uint64_t hash) {
    const uint32_t count = r->sender_count;
    const uint32_t first = (uint32_t)(hash >> 32) % count;
    const uint32_t second = (first + 1 + (uint32_t)hash % (count - 1)) % count;
    sender *a = &r->senders[first], *b = &r->senders[second];
    return b->tuple_count < a->tuple_count ? b : a;
}

static sleet_status send_to_named(route *r, const emission *e, uint32_t target) {
    if (target < r->sender_count) return append(&r->senders[target], e);
    return sleet_fail(&r->senders->task->context, SLEET_ERR_RANGE,
                      "a tuple was sent to task %" PRIu32
                      " of \"%s\", whose tasks are 0 to %" PRIu32,
                      target, r->edge->to->name, r->sender_count - 1);
}

static sleet_status send_to_chosen(route *r, const emission *e) {
    const sleet_input *input = r->edge->input;
    const size_t count =
        input->choose(input->choose_config, e->values, r->sender_count, r->rotation);
    if (count < 1 || count > r->sender_count)
        return sleet_fail(&r->senders->task->context, SLEET_ERR_RANGE,
                          "the custom grouping of \"%s\" chose %zu tasks, not from 1 to %" PRIu32,
                          r->edge->to->name, count, r->sender_count);
    for (size_t i = 0; i < count; i++) SLEET_TRY(send_to_named(r, e, r->rotation[i]));
    return SLEET_OK;
}

sleet_status route_send(route *r, const emission *e) {
    if (r->only) return append(r->only, e);
    const sleet_key_columns key = r->edge->key_columns;
    switch (r->edge->grouping) {
    case SLEET_BY_FIELDS: return append(&r->senders[owner_of(r, hash_of(e->values.items, key))], e);
    case SLEET_BY_PARTIAL_KEY: return append(less_used_of_two(r, hash_of(e->values.items, key)), e);
    case SLEET_BY_DIRECT: return send_to_named(r, e, e->direct_task);
    case SLEET_BY_CUSTOM: return send_to_chosen(r, e);
    case SLEET_BY_ALL:
        for (uint32_t i = 0; i < r->sender_count; i++) SLEET_TRY(append(&r->senders[i], e));
        return SLEET_OK;
    default: return append(next_in_turn(r), e);
    }
}

/* A batch */

/* Sorts the rows by their receivers, in one counting pass, and gives each sender its run. */
static sleet_status send_by_key(route *r, sleet_batch *batch) {
    const size_t count = batch->count;
    uint64_t hashes[SLEET_BATCH_ROWS_MAX];
    key_table_hash(&r->senders->task->worker->keys, batch, r->edge->key_columns, hashes);
    uint16_t ends[PLAN_TASKS_MAX + 1] = {0}, rows[SLEET_BATCH_ROWS_MAX];
    for (size_t row = 0; row < count; row++) ends[owner_of(r, hashes[row]) + 1]++;

    const uint32_t first = owner_of(r, hashes[0]);
    if (ends[first + 1] == count) return sender_add_batch(&r->senders[first], batch, !r->next);
    for (uint32_t i = 1; i < r->sender_count; i++) ends[i] += ends[i - 1];
    for (size_t row = 0; row < count; row++) rows[ends[owner_of(r, hashes[row])]++] = (uint16_t)row;
    for (size_t i = 0, start = 0; i < r->sender_count; start = ends[i++])
        SLEET_TRY(sender_add_rows(&r->senders[i], batch, rows + start, ends[i] - start));
    return SLEET_OK;
}

sleet_status route_send_batch(route *r, sleet_batch *batch) {
    if (r->only) return sender_add_batch(r->only, batch, !r->next);
    if (r->edge->grouping == SLEET_BY_FIELDS) return send_by_key(r, batch);

    /* The other groupings choose anew for each tuple. */
    sleet_value *values = r->senders->task->out.row;
    for (size_t row = 0; row < batch->count; row++) {
        sleet_batch_row(batch, row, values);
        SLEET_TRY(route_send(
            r, &(emission){.values = {values, batch->width}, .late_by = batch->late_by[row]}));
    }
    return SLEET_OK;
}
