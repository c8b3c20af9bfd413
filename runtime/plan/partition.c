/* Groupings and parallelism. What is accepted never depends on the number of workers, so a topology
 * that runs on one also runs on many. */
#include "runtime/plan/stages.h"

static const char *const grouping_names[] = {
    [SLEET_BY_DEFAULT] = "default",
    [SLEET_BY_SHUFFLE] = "shuffle",
    [SLEET_BY_LOCAL_OR_SHUFFLE] = "local-or-shuffle",
    [SLEET_BY_FIELDS] = "fields",
    [SLEET_BY_PARTIAL_KEY] = "partial-key",
    [SLEET_BY_ALL] = "all",
    [SLEET_BY_GLOBAL] = "global",
    [SLEET_BY_DIRECT] = "direct",
    [SLEET_BY_CUSTOM] = "custom",
};

/* Takes the grouping as the input gives it, which may leave it the default. */
static sleet_status read_grouping(plan_edge *edge, sleet_error *err) {
    const sleet_input *input = edge->input;
    edge->grouping = input->grouping;
    edge->key = input->fields;
    if (edge->grouping == SLEET_BY_DEFAULT && input->choose) edge->grouping = SLEET_BY_CUSTOM;
    if (edge->grouping == SLEET_BY_DEFAULT && input->fields) edge->grouping = SLEET_BY_FIELDS;

    const bool takes_key =
        edge->grouping == SLEET_BY_FIELDS || edge->grouping == SLEET_BY_PARTIAL_KEY;
    sleet_error cause;
    const char *problem = NULL;
    if ((unsigned)edge->grouping > SLEET_BY_CUSTOM)
        problem = "there is no such grouping";
    else if (takes_key != (sleet_fields_count(edge->key) > 0))
        problem = "the fields and partial-key groupings need fields, and no other takes them";
    else if ((edge->grouping == SLEET_BY_CUSTOM) != (input->choose != NULL))
        problem = "the custom grouping needs a choose function, and no other takes one";
    else if (sleet_fields_check(edge->key, &cause) != SLEET_OK ||
             sleet_fields_resolve(edge->schema->fields, edge->key, NULL, &cause) != SLEET_OK)
        problem = cause.message;
    if (!problem) return SLEET_OK;
    return node_error(edge->to, err, SLEET_ERR_INVALID, "input \"%s\": %s", input->from, problem);
}

/* Why the node can have only one task, or NULL. */
static const char *reason_for_one_task(const plan_node *node) {
    if (node->traits & SLEET_ONE_TASK) return "its operator runs as one task";
    if (!node->key) return NULL;
    if (!node->key->count) return "it has no key to divide its tuples by";
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i].grouping == SLEET_BY_GLOBAL) return "an input is grouped globally";
    return NULL;
}

/* The part of its key by which the node's inputs say to group it; NULL if they leave that open. */
static sleet_status given_partition(plan *p, const plan_node *node, const sleet_fields **out,
                                    sleet_error *err) {
    for (const plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        if (edge->grouping == SLEET_BY_DEFAULT) continue;
        if (edge->grouping != SLEET_BY_FIELDS || !fields_contain_all(node->key, edge->key))
            return node_error(node, err, SLEET_ERR_INVALID,
                              "the %s grouping of input \"%s\"%s%s would split its key; leave the "
                              "grouping out, or group by some or all of %s",
                              grouping_names[edge->grouping], edge->from->name,
                              edge->key ? " by " : "", edge->key ? plan_list(p, edge->key) : "",
                              plan_list(p, node->key));
        if (*out && !sleet_fields_equal(*out, edge->key))
            return node_error(node, err, SLEET_ERR_INVALID,
                              "grouping input \"%s\" by %s and another by %s would split its key; "
                              "group all inputs alike",
                              edge->from->name, plan_list(p, edge->key), plan_list(p, *out));
        *out = edge->key;
    }
    return SLEET_OK;
}

/* Whether the edge carries the node's default stream, as it is or through maps and filters that
 * leave each tuple in its worker. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the topology has components */
static bool comes_from(const plan_edge *edge, const plan_node *node) {
    const plan_node *from = edge->from;
    if (edge->stream != STREAM_DEFAULT) return false;
    if (from == node) return true;
    for (size_t i = 0; from > node && from->traits & SLEET_PASSES_THROUGH && i < from->input_count;
         i++)
        if (from->inputs[i].grouping == SLEET_BY_LOCAL_OR_SHUFFLE &&
            comes_from(&from->inputs[i], node))
            return true;
    return false;
}

/* A keyed bolt that feeds another is best grouped as that one is, where its key allows: tuples then
 * keep their source's order, and stay in their worker. */
static const sleet_fields *inferred_partition(const plan *p, const plan_node *node) {
    if (node->traits & SLEET_WHOLE_KEY) return node->key;
    for (const plan_node *next = node + 1; next < p->nodes + p->node_count; next++)
        for (const plan_edge *edge = next->inputs; edge < next->inputs + next->input_count; edge++)
            if (edge->grouping == SLEET_BY_FIELDS && comes_from(edge, node) &&
                fields_contain_all(node->key, edge->key) &&
                (edge->key->count || !node->component->parallelism))
                return edge->key;
    return node->key;
}

/* A bolt that is given tuples saves its state under their key_hash, which is that of its whole key.
 * If it is grouped by a part, only a lone task is sure to own the groups of all its tuples. */
static bool needs_whole_key(const plan_node *node, const sleet_fields *partition) {
    return node->type->save && !node->type->process_columns &&
           !sleet_fields_equal(partition, node->key);
}

static sleet_status group_by_key(plan *p, plan_node *node, int *parallelism, sleet_error *err) {
    const sleet_fields *given = NULL;
    if (given_partition(p, node, &given, err) != SLEET_OK) {
        if (*parallelism != 1) return SLEET_ERR_INVALID;
        given = NULL; /* one task splits no key, however it is grouped */
    }
    const sleet_fields *partition = given ? given : inferred_partition(p, node);
    if (needs_whole_key(node, partition) && *parallelism != 1) {
        if (*parallelism && given)
            return node_error(
                node, err, SLEET_ERR_INVALID,
                "it saves state by its key, %s, so several tasks cannot be grouped by "
                "%s; leave the grouping out, or set parallelism to 1",
                plan_list(p, node->key), plan_list(p, given));
        if (*parallelism)
            partition = node->key;
        else
            *parallelism = 1;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        node->inputs[i].grouping = SLEET_BY_FIELDS;
        node->inputs[i].key = partition;
    }
    return SLEET_OK;
}

static bool scales_by_default(const plan_node *node) {
    if (node->traits & (SLEET_SCALES | SLEET_PASSES_THROUGH)) return true;
    for (const plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++)
        if (edge->grouping != SLEET_BY_FIELDS || !edge->key->count) return false;
    return node->input_count > 0;
}

static sleet_status find_columns(plan *p, const plan_edge *edge, const sleet_fields *fields,
                                 sleet_key_columns *out) {
    size_t *columns = sleet_arena_alloc(&p->arena, sleet_fields_count(fields), sizeof *columns);
    *out = (sleet_key_columns){columns, sleet_fields_count(fields)};
    return columns ? sleet_fields_resolve(edge->schema->fields, fields, columns, NULL)
                   : SLEET_ERR_MEMORY;
}

static sleet_status partition_node(plan *p, plan_node *node, sleet_error *err) {
    for (size_t i = 0; i < node->input_count; i++) SLEET_TRY(read_grouping(&node->inputs[i], err));

    int parallelism = node->component->parallelism;
    const char *reason = reason_for_one_task(node);
    if (reason && parallelism != 0 && parallelism != 1)
        return node_error(node, err, SLEET_ERR_INVALID, "parallelism must be 1, as %s", reason);
    if (reason) parallelism = 1;
    if (node->key) SLEET_TRY(group_by_key(p, node, &parallelism, err));
    if (!parallelism) parallelism = scales_by_default(node) ? SLEET_PER_WORKER : 1;
    node->task_count = parallelism == SLEET_PER_WORKER ? p->worker_count : (uint32_t)parallelism;

    for (plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
        if (edge->grouping == SLEET_BY_DEFAULT) edge->grouping = SLEET_BY_LOCAL_OR_SHUFFLE;
        SLEET_TRY(find_columns(p, edge, edge->key, &edge->key_columns));
        SLEET_TRY(find_columns(p, edge, edge_hashed_fields(edge), &edge->hashed_columns));
    }
    return SLEET_OK;
}

sleet_status plan_partition(plan *p, sleet_error *err) {
    for (size_t i = p->node_count; i-- > 0;) SLEET_TRY(partition_node(p, &p->nodes[i], err));
    return SLEET_OK;
}
