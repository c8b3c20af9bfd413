/* Puts tasks on workers, numbers the channels, and finds the spouts that keep pace. */
#include "runtime/plan/stages.h"

/* Tasks are dealt to the workers in turn. A node with the same number on each starts at worker 0,
 * so that in a chain of such nodes a key stays in one process. */
static sleet_status place_tasks(plan *p) {
    for (plan_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        node->first_task = p->task_count;
        p->task_count += node->task_count;
    }
    p->worker_of_task = sleet_arena_alloc(&p->arena, p->task_count, sizeof *p->worker_of_task);
    if (!p->worker_of_task) return SLEET_ERR_MEMORY;

    uint32_t dealt = 0;
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++) {
        const bool even = node->task_count % p->worker_count == 0;
        for (uint32_t i = 0; i < node->task_count; i++)
            p->worker_of_task[node->first_task + i] = (even ? i : dealt++) % p->worker_count;
    }
    return SLEET_OK;
}

static void number_channels(plan *p) {
    for (plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        for (plan_edge *edge = node->inputs; edge < node->inputs + node->input_count; edge++) {
            edge->first_channel = p->channel_count;
            p->channel_count += edge->from->task_count * node->task_count;
        }
}

/* All spouts whose event times reach `bolt` keep pace with one another. The two kinds of position
 * do not compare, so spouts that are paced by their watermarks are not also paced `by_share`. */
static sleet_status pace_spouts_of(plan *p, size_t bolt, bool by_share) {
    bool *feeds = sleet_arena_alloc(&p->arena, p->node_count, sizeof *feeds);
    if (!feeds) return SLEET_ERR_MEMORY;
    feeds[bolt] = true;
    for (size_t i = bolt + 1; i-- > 0;) {
        const plan_node *node = &p->nodes[i];
        for (size_t input = 0; feeds[i] && input < node->input_count; input++)
            if (node->inputs[input].schema->time_field != SLEET_NO_FIELD)
                feeds[node->inputs[input].from - p->nodes] = true;
    }
    for (size_t i = 0; i < bolt; i++)
        if (p->nodes[i].paced_with && p->nodes[i].paced_by_share != by_share) feeds[i] = false;
    for (size_t i = 0; i < bolt; i++) {
        plan_node *spout = &p->nodes[i];
        if (!feeds[i] || !node_is_spout(spout)) continue;
        spout->paced_by_share = by_share;
        if (!spout->paced_with)
            spout->paced_with = sleet_arena_alloc(&p->arena, p->node_count, sizeof(bool));
        if (!spout->paced_with) return SLEET_ERR_MEMORY;
        for (size_t other = 0; other < bolt; other++)
            spout->paced_with[other] |= feeds[other] && node_is_spout(&p->nodes[other]);
    }
    return SLEET_OK;
}

sleet_status plan_place(plan *p) {
    SLEET_TRY(place_tasks(p));
    number_channels(p);
    for (size_t i = 0; i < p->node_count; i++)
        if (p->nodes[i].traits & SLEET_ALIGNS) SLEET_TRY(pace_spouts_of(p, i, false));
    for (size_t i = 0; i < p->node_count; i++)
        if (p->nodes[i].traits & SLEET_ALIGNS_BY_KEY) SLEET_TRY(pace_spouts_of(p, i, true));
    return SLEET_OK;
}
