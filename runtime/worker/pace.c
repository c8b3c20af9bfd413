#include "runtime/worker/worker.h"

/* News of another worker's spouts is a few milliseconds old, and the lead has to cover that. */
enum { LEAD_IN_ONE_WORKER = 2048, LEAD_ACROSS_WORKERS = 32768 };

bool pace_is_ahead(const task *t) {
    const plan *p = t->worker->plan;
    if (!t->node->paced_with) return false;
    for (size_t i = 0; i < p->node_count; i++) {
        const plan_node *other = &p->nodes[i];
        for (uint32_t index = 0; t->node->paced_with[i] && index < other->task_count; index++)
            if (t->worker->progress[other->first_task + index] < t->spout.pace.gate) return true;
    }
    return false;
}

void sleet_progress_set(sleet_context *ctx, double share) {
    if (TOO_EARLY(ctx)) return;
    pace *p = &ctx->task->spout.pace;
    const sleet_time scaled = share > 0 ? (sleet_time)((share < 1 ? share : 1) * 0x1p62) : 0;
    /* A spout that fell behind its own gate would wait for itself. */
    if (p->share == SLEET_TIME_MAX || scaled > p->share) p->share = scaled;
}

void pace_publish(task *t) {
    if (!t->node->paced_with) return;
    worker *w = t->worker;
    pace *p = &t->spout.pace;
    const uint64_t lead = w->plan->worker_count == 1 ? LEAD_IN_ONE_WORKER : LEAD_ACROSS_WORKERS;
    const sleet_time position = t->node->paced_by_share ? p->share : t->out.watermark;
    if (t->out.activity - p->noted_at >= lead && position != SLEET_TIME_MAX) {
        p->gate = p->next_gate;
        p->next_gate = position;
        p->noted_at = t->out.activity;
    }
    const bool counts = !t->out.idle && !t->spout.exhausted && !t->out.ended;
    const sleet_time progress = counts ? position : SLEET_TIME_MAX;
    if (progress != w->progress[t->id]) w->busy = true;
    w->progress[t->id] = progress;
}

sleet_status pace_announce(task *t) {
    const sleet_time progress = t->worker->progress[t->id];
    if (progress == t->spout.pace.announced) return SLEET_OK;
    t->spout.pace.announced = progress;
    return peer_links_broadcast(t->worker->peers, FRAME_PROGRESS,
                                SLEET_VALUES(sleet_u64(t->id), sleet_i64(progress)),
                                &t->context.error);
}
