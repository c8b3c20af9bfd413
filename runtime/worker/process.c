/* Handing a batch to a bolt: as it is, or as tuples that are views of its rows. */
#include "runtime/worker/worker.h"

/* `values` has room for the row. */
static sleet_tuple view_of(const task *t, const sleet_batch *batch, size_t row,
                           sleet_value *values) {
    const plan_edge *edge = &t->node->inputs[batch->origin->input];
    const uint64_t home_group = first_group_of_task(t->index, t->node->task_count);
    sleet_batch_row(batch, row, values);
    return (sleet_tuple){
        .values = values,
        .origin = batch->origin,
        .id = t->current.id,
        .key_hash = edge->grouping == SLEET_BY_FIELDS
                        ? hash_of(values, edge->hashed_columns)
                        : home_group * (UINT64_MAX / SLEET_KEY_GROUPS + 1),
        .late_by = batch->late_by[row],
    };
}

const sleet_tuple *sleet_input_tuple(sleet_context *ctx, const sleet_batch *in, size_t row) {
    if (TOO_EARLY(ctx) || !in->origin || in->encoded || row >= in->count) return NULL;
    bolt_state *b = &ctx->task->bolt;
    sleet_batch given = *in; /* without the columns that the bolt may have added */
    given.width = in->origin->schema->fields->count;
    b->view = view_of(ctx->task, &given, row, b->view_values);
    return &b->view;
}

sleet_status bolt_fail_tuple(task *t, const sleet_tuple *tuple, const tree_node *node,
                             const char *detail) {
    if (node) return tree_fail(t, node);
    return sleet_set_aside(&t->context,
                           &(sleet_reject){
                               .reason = SLEET_FAILED,
                               .detail = detail && *detail ? detail : "the bolt failed it",
                               .schema = tuple->origin->schema,
                               .values = tuple->values,
                           });
}

static sleet_status fail_rows(task *t, const sleet_batch *batch, size_t first, size_t end) {
    if (batch->encoded) return sleet_fail(&t->context, SLEET_ERR_INVALID, "it failed encoded rows");
    const sleet_error cause = t->context.error;
    t->context.error.message[0] = '\0';
    for (size_t row = first; row < end && row < batch->count; row++)
        SLEET_TRY(
            bolt_fail_tuple(t, sleet_input_tuple(&t->context, batch, row), NULL, cause.message));
    return SLEET_OK;
}

/* Rows that the bolt cannot take */

/* Even in acked mode the row is set aside and acked: a replay would only fail again. */
static sleet_status set_row_aside(task *t, const sleet_batch *batch, size_t row, tree_node *node) {
    probe_prolong(t);
    t->current.node = node;
    const sleet_status status = fail_rows(t, batch, row, row + 1);
    t->current.node = NULL;
    return status == SLEET_OK && node ? tree_ack(t, node) : status;
}

static bool is_fault_of_row(const task *t, const sleet_batch *batch, sleet_status status) {
    return (status == SLEET_ERR_TYPE || status == SLEET_ERR_RANGE) && !batch->encoded &&
           t->out.mistake == SLEET_OK;
}

/* Calling each kind of bolt, with `count` rows from `first` on */

static sleet_status call_process(task *t, const sleet_batch *batch, size_t row) {
    t->current.tuple = sleet_input_tuple(&t->context, batch, row);
    return t->node->type->process(&t->context, t->current.tuple);
}

static sleet_status call_process_batch(task *t, const sleet_batch *batch, size_t first,
                                       size_t count) {
    sleet_buffer *views = &t->worker->views;
    SLEET_TRY(sleet_buffer_reserve(
        views, count * (sizeof(sleet_tuple) + batch->width * sizeof(sleet_value))));
    sleet_value *const values = (sleet_value *)views->data;
    sleet_tuple *const tuples = (sleet_tuple *)(values + count * batch->width);
    for (size_t i = 0; i < count; i++)
        tuples[i] = view_of(t, batch, first + i, values + i * batch->width);
    return t->node->type->process_batch(&t->context, tuples, count);
}

/* A bolt with `process_columns` may change its input, so one row of many is given as a copy. */
static sleet_status copy_row(const sleet_batch *batch, size_t row, sleet_batch *lone) {
    size_t taken;
    SLEET_TRY(sleet_batch_start(lone, batch->width, 1));
    lone->origin = batch->origin;
    return sleet_batch_append_rows(lone, batch, &(uint16_t){(uint16_t)row}, 1, &taken);
}

/* `count` is 1, unless the bolt takes many and nothing is tracked. */
static sleet_status process(task *t, message *m, size_t first, size_t count) {
    const sleet_operator *type = t->node->type;
    const sleet_message_id id = message_id_of(m, first);
    tree_node node = {id.count ? &id : NULL, 0};
    sleet_batch *batch = &m->batch;
    if (type->process_columns && count < batch->count) {
        SLEET_TRY(copy_row(batch, first, &t->worker->lone_row));
        batch = &t->worker->lone_row;
        first = 0;
    }
    t->current = (current_input){.id = node.id, .node = node.id ? &node : NULL};
    *t->counts.received += count;
    const sleet_status status = type->process ? call_process(t, batch, first)
                                : type->process_columns
                                    ? type->process_columns(&t->context, batch)
                                    : call_process_batch(t, batch, first, count);
    const bool ack_is_due = t->current.node == &node; /* and has not passed to a hold */
    t->current = (current_input){0};
    if (status == SLEET_NACK)
        return node.id ? tree_fail(t, &node) : fail_rows(t, batch, first, first + count);
    if (status == SLEET_OK) return ack_is_due ? tree_ack(t, &node) : SLEET_OK;
    if (is_fault_of_row(t, batch, status)) {
        if (!t->context.error.message[0])
            sleet_fail(&t->context, status, "%s", sleet_status_text(status));
        return count == 1 ? set_row_aside(t, batch, first, ack_is_due && node.id ? &node : NULL)
                          : probe_ask(t, status);
    }
    if (status != SLEET_AGAIN) return status;
    return sleet_fail(&t->context, SLEET_ERR_INVALID,
                      "process cannot return SLEET_AGAIN; take a hold to finish a tuple later");
}

/* Processes one row so that a death shows which it was, unless it is known for poison. */
static sleet_status probe(task *t, message *m, size_t row) {
    const sleet_values values = {sleet_input_tuple(&t->context, &m->batch, row)->values,
                                 m->origin.schema->fields->count};
    if (!sleet_probe_begin(&t->context, values)) {
        ++*t->counts.received;
        const sleet_message_id id = message_id_of(m, row);
        return set_row_aside(t, &m->batch, row, id.count ? &(tree_node){&id, 0} : NULL);
    }
    const sleet_status status = process(t, m, row, 1);
    sleet_probe_end(&t->context);
    return status;
}

sleet_status bolt_process(task *t, receiver *in) {
    message *m = in->inbox.first;
    const size_t count = m->batch.count;
    m->batch.origin = &m->origin;
    if (!in->cursor) SLEET_TRY(watch_batch(t, &m->batch));
    const bool probes = t->bolt.probe.is_on && !t->bolt.probe.taken_over && !m->batch.encoded;
    if (!t->node->type->process && t->worker->plan->mode != SLEET_ACKED && !probes)
        return process(t, m, 0, count);

    for (size_t calls = 1;; calls++) {
        const size_t row = in->cursor++;
        SLEET_TRY(probes ? probe(t, m, row) : process(t, m, row, 1));
        if (in->cursor == count) return SLEET_OK;
        if (t->bolt.paused || task_is_full(t) || task_turn_is_over(t, calls)) return SLEET_AGAIN;
    }
}
