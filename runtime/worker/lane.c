#include "runtime/worker/lane.h"

#include "runtime/worker/task.h"

/* The one outlet that gets every tuple of a route without a key, or NULL. */
static outlet *only_target(const route *r) {
    switch (r->edge->grouping) {
    case SLEET_BY_GLOBAL: return r->outlets;
    case SLEET_BY_SHUFFLE:
    case SLEET_BY_LOCAL_OR_SHUFFLE: return r->rotation_size == 1 ? &r->outlets[*r->rotation] : NULL;
    default: return NULL;
    }
}

void lane_prepare(lane *l, const task *sender) {
    const route *r = sender->routes[STREAM_DEFAULT];
    if (!r || r->next || sender->context.plan->mode == SLEET_ACKED) return;
    const plan_edge *edge = r->edge;
    const bool keyed = edge->grouping == SLEET_BY_FIELDS;
    *l = (lane){
        .outlets = keyed ? r->outlets : only_target(r),
        .outlet_count = keyed ? r->outlet_count : 1,
        .keyed = keyed,
        .descending = edge->schema->descending,
        .forwards = !keyed || r->keeps_hash,
        .width = edge->schema->fields->count,
        .time_field = edge->schema->time_field,
        .key_indices = edge->key_indices,
        .key_count = sleet_fields_count(edge->key),
    };
    for (size_t i = 0; i < sender->node->input_count; i++)
        l->forwards &= sender->node->inputs[i].schema->fields->count == l->width;
}
