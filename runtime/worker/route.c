#include "runtime/worker/route.h"

#include "runtime/worker/task.h"
#include <inttypes.h>

static bool groups_alike(const plan_edge *a, const plan_edge *b) {
    return a->grouping == SLEET_BY_FIELDS && b->grouping == SLEET_BY_FIELDS &&
           a->key->count == b->key->count &&
           memcmp(a->key_indices, b->key_indices, a->key->count * sizeof(size_t)) == 0;
}

static void deal_to(route *r, bool local_only) {
    for (uint32_t i = 0; i < r->sender_count; i++)
        if (!local_only || r->senders[i].local) r->rotation[r->rotation_size++] = i;
}

sleet_status route_prepare(route *r, task *t) {
    r->rotation = sleet_arena_alloc(&t->arena, r->sender_count, sizeof *r->rotation);
    if (!r->rotation) return SLEET_ERR_MEMORY;
    if (r->edge->grouping == SLEET_BY_LOCAL_OR_SHUFFLE) deal_to(r, true);
    if (!r->rotation_size) deal_to(r, false);
    r->turn = r->rotation_size ? t->index % r->rotation_size : 0;

    r->keeps_hash = true;
    for (size_t i = 0; i < t->node->input_count; i++)
        r->keeps_hash &= groups_alike(&t->node->inputs[i], r->edge);
    return SLEET_OK;
}

static inline sleet_status append(sender *o, const emission *e, uint64_t key_hash) {
    sleet_message_id id = {NULL, 0};
    if (e->parent_count) SLEET_TRY(tree_add_child(o->task, e->parents, e->parent_count, &id));

    const size_t width = e->values.count;
    const size_t value_bytes = width * sizeof(sleet_value) + e->data_bytes;
    const size_t bytes = sizeof(sleet_tuple) + value_bytes + message_id_bytes(id.count);
    if (!o->open || o->open->room < bytes) SLEET_TRY(sender_renew(o, bytes));

    message *batch = o->open;
    sleet_value *values = message_claim(batch, bytes - sizeof(sleet_tuple));
    char *data = (char *)(values + width);
    for (size_t i = 0; i < width; i++) {
        const sleet_value *value = &e->values.items[i];
        values[i] = *value;
        if (!sleet_value_has_data(value)) continue;
        values[i].data = data;
        data = message_put_data(data, value->data, value->size);
    }
    sleet_message_id *id_room = (sleet_message_id *)((char *)values + value_bytes);
    *message_add(batch) = (sleet_tuple){
        .values = values,
        .origin = &batch->origin,
        .id = id.count ? message_id_copy_to(id.anchors, id.count, id_room) : NULL,
        .key_hash = key_hash,
        .late_by = e->late_by,
    };
    o->tuple_count++;
    return SLEET_OK;
}

static sleet_status append_unkeyed(sender *o, const emission *e) {
    return append(o, e, o->home_hash);
}

static inline uint64_t hash_key(const route *r, const emission *e) {
    if (e->forwarded && r->keeps_hash) return e->forwarded->key_hash;
    uint64_t hash = 0;
    for (size_t i = 0; i < r->edge->key->count; i++)
        hash = sleet_value_hash(&e->values.items[r->edge->key_indices[i]], hash);
    return hash;
}

static sender *next_in_turn(route *r) {
    sender *o = &r->senders[r->rotation[r->turn]];
    if (++r->turn == r->rotation_size) r->turn = 0;
    return o;
}

static sender *less_used_of_two(const route *r, uint64_t hash) {
    const uint32_t count = r->sender_count;
    if (count == 1) return r->senders;
    const uint32_t first = (uint32_t)(hash >> 32) % count;
    const uint32_t second = (first + 1 + (uint32_t)hash % (count - 1)) % count;
    sender *a = &r->senders[first], *b = &r->senders[second];
    return b->tuple_count < a->tuple_count ? b : a;
}

static sleet_status send_to_named(route *r, const emission *e, uint32_t target) {
    if (target < r->sender_count) return append_unkeyed(&r->senders[target], e);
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

static sleet_status send_unkeyed(route *r, const emission *e) {
    switch (r->edge->grouping) {
    case SLEET_BY_PARTIAL_KEY: return append_unkeyed(less_used_of_two(r, hash_key(r, e)), e);
    case SLEET_BY_GLOBAL: return append_unkeyed(r->senders, e);
    case SLEET_BY_DIRECT: return send_to_named(r, e, e->direct_task);
    case SLEET_BY_CUSTOM: return send_to_chosen(r, e);
    case SLEET_BY_ALL:
        for (uint32_t i = 0; i < r->sender_count; i++) SLEET_TRY(append_unkeyed(&r->senders[i], e));
        return SLEET_OK;
    default: return append_unkeyed(next_in_turn(r), e);
    }
}

sleet_status route_send(route *r, const emission *e) {
    if (r->edge->grouping != SLEET_BY_FIELDS) return send_unkeyed(r, e);
    const uint64_t hash = hash_key(r, e);
    return append(&r->senders[task_of_group(sleet_key_group(hash), r->sender_count)], e, hash);
}
