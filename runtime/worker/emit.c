/* Emitting: checks tuples, works out their lateness and anchors, and gives them to each route. */
#include "runtime/worker/worker.h"

static sleet_status check_may_emit(task *t) {
    if (task_may_emit(t)) return SLEET_OK;
    return sleet_fail(&t->context, SLEET_ERR_INVALID,
                      "it cannot emit before it starts, in save or commit, or after its end");
}

sleet_status task_emit(task *t, size_t stream, emission *e) {
    SLEET_TRY(check_may_emit(t));
    uint64_t data_bytes = 0;
    for (size_t i = 0; i < e->values.count; i++)
        data_bytes += sleet_value_has_data(&e->values.items[i]) ? e->values.items[i].size : 0;
    if (data_bytes > SLEET_TUPLE_BYTES_MAX)
        return sleet_fail(&t->context, SLEET_ERR_LIMIT,
                          "a tuple has %llu bytes of text and binaries; the limit is %d",
                          (unsigned long long)data_bytes, SLEET_TUPLE_BYTES_MAX);
    for (route *r = t->out.routes[stream]; r; r = r->next)
        if (!e->subscriber || strcmp(e->subscriber, r->edge->to->name) == 0)
            SLEET_TRY(route_send(r, e));
    return SLEET_OK;
}

/* An operator that ignored these two would lose every tuple in silence, so the task remembers. */

static sleet_status refuse_width(task *t, const sleet_schema *schema, size_t width) {
    char names[256];
    return t->out.mistake =
               sleet_fail(&t->context, SLEET_ERR_INVALID,
                          "a tuple has %zu value%s, but the fields of stream \"%s\" are %s", width,
                          width == 1 ? "" : "s", schema->stream,
                          sleet_fields_format(schema->fields, names, sizeof names));
}

static sleet_status refuse_time(task *t, const sleet_schema *schema, sleet_type type) {
    return t->out.mistake = sleet_fail(
               &t->context, SLEET_ERR_TYPE,
               "the time field \"%s\" holds a value of type %s; make it with sleet_timestamp",
               schema->fields->names[schema->time_field], sleet_type_name(type));
}

/* At least 0, and at least the distance of a (mirrored) time behind the watermark. */
static sleet_duration lateness_at(sleet_time watermark, sleet_time time, sleet_duration late_by) {
    return time_max(late_by, sleet_time_sub(time_max(watermark, time), time));
}

static sleet_status count_emitted(task *t, size_t count) {
    t->out.activity += count;
    *t->counts.emitted += count;
    return SLEET_OK;
}

/* One tuple */

static sleet_status emit_own(task *t, size_t stream, emission *e) {
    const sleet_schema *schema = &t->node->streams[stream];
    if (e->values.count != schema->fields->count) return refuse_width(t, schema, e->values.count);
    if (schema->time_field != SLEET_NO_FIELD) {
        const sleet_value *stamp = &e->values.items[schema->time_field];
        if (stamp->type != SLEET_TIME) return refuse_time(t, schema, stamp->type);
        const sleet_time time = sleet_time_mirror(stamp->time, schema->descending);
        e->late_by = lateness_at(t->out.watermark, time, e->late_by);
    }
    SLEET_TRY(task_emit(t, stream, e));
    return count_emitted(t, 1);
}

/* A tuple made from a late one is late too, unless it was given another time. */
static sleet_duration inherited_lateness(const sleet_tuple *parent, const sleet_schema *schema,
                                         sleet_values values) {
    if (!parent || !parent->late_by || schema->time_field >= values.count ||
        parent->origin->schema->time_field == SLEET_NO_FIELD)
        return 0;
    return sleet_tuple_time(parent) == values.items[schema->time_field].time ? parent->late_by : 0;
}

/* A tuple that is anchored to the current input. */
static emission child_of_current(task *t, size_t stream, sleet_values values) {
    return (emission){
        .values = values,
        .late_by = inherited_lateness(t->current.tuple, &t->node->streams[stream], values),
        .parents = &t->current.node,
        .parent_count = t->current.node != NULL,
    };
}

static sleet_status emit_default(task *t, sleet_values values, sleet_duration late_by) {
    emission e = child_of_current(t, STREAM_DEFAULT, values);
    e.late_by = time_max(e.late_by, late_by);
    return emit_own(t, STREAM_DEFAULT, &e);
}

sleet_status sleet_emit(sleet_context *ctx, sleet_values values) {
    return TOO_EARLY(ctx) ? SLEET_ERR_INVALID : emit_default(ctx->task, values, 0);
}

sleet_status sleet_forward(sleet_context *ctx, const sleet_tuple *in) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    return emit_default(ctx->task, sleet_tuple_values(in), in->late_by);
}

static sleet_status anchor_to_holds(task *t, size_t stream, const sleet_emit_options *options,
                                    emission *e) {
    sleet_buffer *parents = &t->worker->parents;
    parents->size = 0;
    e->late_by = 0;
    for (size_t i = 0; i < options->anchor_count; i++) {
        sleet_hold *hold = options->anchors[i];
        tree_node *node = &hold->node;
        e->late_by = time_max(
            e->late_by, inherited_lateness(&hold->tuple, &t->node->streams[stream], e->values));
        if (node->id) SLEET_TRY(sleet_buffer_append(parents, &node, sizeof(tree_node *)));
    }
    e->parents = (tree_node *const *)parents->data;
    e->parent_count = parents->size / sizeof(tree_node *);
    return SLEET_OK;
}

static sleet_status emit_message(task *t, size_t stream, emission *e, uint64_t message_id) {
    if (!node_is_spout(t->node))
        return sleet_fail(&t->context, SLEET_ERR_INVALID, "only a spout can give a message id");
    if (t->worker->plan->mode != SLEET_ACKED) {
        SLEET_TRY(emit_own(t, stream, e));
        return t->node->type->ack ? spout_add_ack_result(t, message_id, true) : SLEET_OK;
    }
    const sleet_anchor anchor = {tree_new_root(t), 0};
    tree_node root = {&(sleet_message_id){&anchor, 1}, 0};
    emission anchored = *e;
    anchored.parents = (tree_node *[]){&root};
    anchored.parent_count = 1;
    SLEET_TRY(emit_own(t, stream, &anchored));
    return tree_plant(t, &root, message_id);
}

sleet_status sleet_emit_with(sleet_context *ctx, sleet_values values,
                             const sleet_emit_options *options) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    if (options->stream >= t->node->stream_count - STREAM_DEFAULT)
        return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "it has no stream number %zu", options->stream);
    const size_t stream = STREAM_DEFAULT + options->stream;
    emission e = child_of_current(t, stream, values);
    if (options->anchor_count) SLEET_TRY(anchor_to_holds(t, stream, options, &e));
    e.late_by = time_max(e.late_by, options->late_by);
    e.direct_task = options->task;
    e.subscriber = options->subscriber;
    if (options->message_id) return emit_message(t, stream, &e, options->message_id);
    return emit_own(t, stream, &e);
}

/* Many tuples */

sleet_status sleet_emit_batch(sleet_context *ctx, const sleet_value *values, size_t width,
                              size_t count, const sleet_duration *late_by) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    for (size_t row = 0; row < count; row++)
        SLEET_TRY(emit_default(ctx->task, (sleet_values){values + row * width, width},
                               late_by ? late_by[row] : 0));
    return SLEET_OK;
}

sleet_status sleet_forward_batch(sleet_context *ctx, const sleet_tuple *in, size_t count,
                                 const bool *keep) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    for (size_t i = 0; i < count; i++)
        if (keep[i]) SLEET_TRY(sleet_forward(ctx, &in[i]));
    return SLEET_OK;
}

static sleet_status settle_times(task *t, const sleet_schema *schema, sleet_batch *batch) {
    const sleet_column times = sleet_batch_column(batch, schema->time_field);
    const sleet_time watermark = t->out.watermark,
                     mirror = sleet_time_mirror(0, schema->descending);
    const size_t count = batch->count;
    if (count &&
        (times.types[0] != SLEET_TIME || memcmp(times.types, times.types + 1, count - 1) != 0))
        for (size_t row = 0; row < count; row++)
            if (times.types[row] != SLEET_TIME) return refuse_time(t, schema, times.types[row]);
    for (size_t row = 0; row < count; row++) {
        const sleet_time time = (sleet_time)times.words[row] ^ mirror;
        if (time < watermark)
            batch->late_by[row] = lateness_at(watermark, time, batch->late_by[row]);
    }
    return SLEET_OK;
}

static sleet_status emit_columns(task *t, sleet_batch *batch) {
    const sleet_schema *schema = &t->node->streams[STREAM_DEFAULT];
    const size_t count = batch->count, width = batch->width;
    if (width != schema->fields->count) return refuse_width(t, schema, width);

    if (count > batch->capacity)
        return t->out.mistake =
                   sleet_fail(&t->context, SLEET_ERR_INVALID,
                              "a batch has more rows than room; start it again after each emit");

    /* Each row needs its own anchors if it is tracked, its own lateness if it may inherit that, and
     * its own check if it may be too large. */
    if (t->current.node || (t->current.tuple && t->current.tuple->late_by) ||
        (uint64_t)batch->text.size * width > SLEET_TUPLE_BYTES_MAX) {
        for (size_t row = 0; row < count; row++) {
            sleet_batch_row(batch, row, t->out.row);
            SLEET_TRY(emit_default(t, (sleet_values){t->out.row, width}, batch->late_by[row]));
        }
        return SLEET_OK;
    }
    SLEET_TRY(check_may_emit(t));
    if (schema->time_field != SLEET_NO_FIELD) SLEET_TRY(settle_times(t, schema, batch));
    for (route *r = t->out.routes[STREAM_DEFAULT]; r; r = r->next)
        SLEET_TRY(route_send_batch(r, batch));
    return count_emitted(t, count);
}

sleet_status sleet_emit_columns(sleet_context *ctx, sleet_batch *batch) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    const sleet_status status = batch->count ? emit_columns(ctx->task, batch) : SLEET_OK;
    batch->count = batch->capacity = 0;
    return status;
}

sleet_status sleet_hold_emit_columns(sleet_context *ctx, sleet_hold *hold, sleet_batch *batch) {
    current_input *current = &ctx->task->current;
    const current_input running = *current;
    *current = (current_input){.node = hold->node.id ? &hold->node : NULL};
    const sleet_status status = sleet_emit_columns(ctx, batch);
    *current = running;
    return status;
}

bool sleet_output_full(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return false;
    return task_is_full(ctx->task);
}

/* Event time */

void sleet_watermark_advance(sleet_context *ctx, sleet_time watermark) {
    if (TOO_EARLY(ctx)) return;
    task *t = ctx->task;
    if (watermark <= t->out.watermark || !node_is_spout(t->node)) return;
    t->out.watermark = watermark;
    sleet_silence_reset(ctx);
}

void sleet_watermark_limit(sleet_context *ctx, sleet_time limit) {
    if (TOO_EARLY(ctx)) return;
    ctx->task->bolt.limit = limit;
}

sleet_time sleet_watermark(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return SLEET_TIME_MIN;
    return ctx->task->bolt.watermark;
}
