/* Emitting: checks a tuple, works out its lateness and anchors, and gives it to each route. */
#include "runtime/worker/worker.h"

sleet_status task_emit(task *t, size_t stream, emission *e) {
    if (t->muted)
        return sleet_fail(&t->context, SLEET_ERR_INVALID,
                          "it cannot emit before it starts, in save or commit, or after its end");
    size_t data_bytes = 0;
    for (const sleet_value *value = e->values.items; value < e->values.items + e->values.count;
         value++)
        data_bytes += sleet_value_has_data(value) ? value->size : 0;
    if (data_bytes > SLEET_TUPLE_BYTES_MAX)
        return sleet_fail(&t->context, SLEET_ERR_LIMIT,
                          "a tuple has %zu bytes of text and binaries; the limit is %d", data_bytes,
                          SLEET_TUPLE_BYTES_MAX);
    e->data_bytes = message_align(data_bytes);
    for (route *r = t->routes[stream]; r; r = r->next) SLEET_TRY(route_send(r, e));
    return SLEET_OK;
}

static sleet_status explain_schema_error(task *t, const sleet_schema *schema, sleet_values values) {
    char names[256];
    if (values.count != schema->fields->count)
        return sleet_fail(&t->context, SLEET_ERR_INVALID,
                          "a tuple has %zu value%s, but the fields of stream \"%s\" are %s",
                          values.count, values.count == 1 ? "" : "s", schema->stream,
                          sleet_fields_format(schema->fields, names, sizeof names));
    return sleet_fail(
        &t->context, SLEET_ERR_TYPE,
        "the time field \"%s\" holds a value of type %s; make it with sleet_timestamp",
        schema->fields->names[schema->time_field],
        sleet_type_name(values.items[schema->time_field].type));
}

/* An operator that ignored this would lose every tuple in silence, so the task remembers it. */
static sleet_status refuse_values(task *t, const sleet_schema *schema, sleet_values values) {
    t->schema_error = explain_schema_error(t, schema, values);
    return t->schema_error;
}

/* A tuple made from a late one is late too, unless it was given another time. */
static sleet_duration inherited_lateness(const sleet_tuple *parent, const sleet_schema *schema,
                                         sleet_values values) {
    if (!parent || !parent->late_by || schema->time_field >= values.count ||
        parent->origin->schema->time_field == SLEET_NO_FIELD)
        return 0;
    return sleet_tuple_time(parent) == values.items[schema->time_field].time ? parent->late_by : 0;
}

static inline sleet_status count_emitted(task *t, size_t count) {
    t->activity += count;
    *t->emitted += count;
    return SLEET_OK;
}

static sleet_status emit_own(task *t, size_t stream, emission *e) {
    const sleet_schema *schema = &t->node->streams[stream];
    if (e->values.count != schema->fields->count) return refuse_values(t, schema, e->values);
    if (schema->time_field != SLEET_NO_FIELD) {
        const sleet_value *stamp = &e->values.items[schema->time_field];
        if (stamp->type != SLEET_TIME) return refuse_values(t, schema, e->values);
        const sleet_time time = sleet_time_mirror(stamp->time, schema->descending);
        if (time < t->watermark)
            e->late_by = time_max(e->late_by, sleet_time_sub(t->watermark, time));
    }
    SLEET_TRY(task_emit(t, stream, e));
    return count_emitted(t, 1);
}

/* A tuple that is anchored to the current input. */
static inline emission child_of_current(task *t, size_t stream, sleet_values values) {
    return (emission){
        .values = values,
        .late_by = inherited_lateness(t->current, &t->node->streams[stream], values),
        .parents = &t->current_node,
        .parent_count = t->current_node != NULL,
    };
}

static inline bool lane_is_open(const task *t, size_t width) {
    return t->lane.senders && width == t->lane.width && !t->muted &&
           !(t->current && t->current->late_by);
}

static inline bool took_the_lane(task *t, sleet_values values, sleet_duration late_by) {
    return lane_is_open(t, values.count) &&
           lane_emit(&t->lane, values.items, time_max(late_by, 0), t->watermark);
}

/* Kept out of line, so that the lane's callers stay small. */
__attribute__((noinline)) static sleet_status emit_by_route(sleet_context *ctx, sleet_values values,
                                                            const sleet_tuple *forwarded) {
    if (context_is_too_early(ctx, forwarded ? "sleet_forward" : "sleet_emit"))
        return SLEET_ERR_INVALID;
    task *t = ctx->task;
    emission e = child_of_current(t, STREAM_DEFAULT, values);
    e.forwarded = forwarded;
    if (forwarded) e.late_by = forwarded->late_by;
    return emit_own(t, STREAM_DEFAULT, &e);
}

sleet_status sleet_emit(sleet_context *ctx, sleet_values values) {
    task *t = ctx->task;
    return took_the_lane(t, values, 0) ? count_emitted(t, 1) : emit_by_route(ctx, values, NULL);
}

sleet_status sleet_forward(sleet_context *ctx, const sleet_tuple *in) {
    task *t = ctx->task;
    if (t->forwardable && lane_forward(&t->lane, in, t->forwardable, t->watermark))
        return count_emitted(t, 1);
    return emit_by_route(ctx, sleet_tuple_values(in), in);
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
    task *t = ctx->task;
    const bool plain = !options->stream && !options->anchor_count && !options->message_id;
    if (plain && took_the_lane(t, values, options->late_by)) return count_emitted(t, 1);

    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    if (options->stream >= t->node->stream_count - STREAM_DEFAULT)
        return sleet_fail(ctx, SLEET_ERR_NOT_FOUND, "it has no stream number %zu", options->stream);
    const size_t stream = STREAM_DEFAULT + options->stream;
    emission e = child_of_current(t, stream, values);
    if (options->anchor_count) SLEET_TRY(anchor_to_holds(t, stream, options, &e));
    e.late_by = time_max(e.late_by, options->late_by);
    e.direct_task = options->task;
    if (options->message_id) return emit_message(t, stream, &e, options->message_id);
    return emit_own(t, stream, &e);
}

sleet_status sleet_emit_batch(sleet_context *ctx, const sleet_value *values, size_t width,
                              size_t count, const sleet_duration *late_by) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    for (size_t row = 0; row < count; row++) {
        if (count - row > 1 && lane_is_open(t, width)) {
            const size_t taken = lane_emit_batch(&t->lane, values + row * width, count - row,
                                                 late_by ? late_by + row : NULL, t->watermark);
            count_emitted(t, taken);
            row += taken;
            if (row == count) break;
        }
        SLEET_TRY(sleet_emit_with(ctx, (sleet_values){values + row * width, width},
                                  &(sleet_emit_options){.late_by = late_by ? late_by[row] : 0}));
    }
    return SLEET_OK;
}

sleet_status sleet_forward_batch(sleet_context *ctx, const sleet_tuple *in, size_t count,
                                 const bool *keep) {
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    task *t = ctx->task;
    /* A second try follows the tuple that opens a new batch. If that is short too, they scatter. */
    for (size_t i = 0, tries = t->forwardable ? 2 : 0; i < count; i++) {
        if (tries && keep[i]) {
            size_t forwarded = 0;
            i += lane_forward_batch(&t->lane, in + i, count - i, keep + i, t->forwardable,
                                    t->watermark, &forwarded);
            count_emitted(t, forwarded);
            tries--;
        }
        if (i < count && keep[i]) SLEET_TRY(sleet_forward(ctx, &in[i]));
    }
    return SLEET_OK;
}

bool sleet_output_full(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return false;
    return task_is_full(ctx->task);
}

void sleet_watermark_advance(sleet_context *ctx, sleet_time watermark) {
    if (TOO_EARLY(ctx)) return;
    task *t = ctx->task;
    if (watermark <= t->watermark || !node_is_spout(t->node)) return;
    t->watermark = watermark;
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
