#include "runtime/worker/worker.h"

/* News of another worker's spouts is a few milliseconds old, and the stride has to cover that. */
enum { STRIDE_IN_ONE_WORKER = 2048, STRIDE_ACROSS_WORKERS = 32768 };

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

void pace_publish(task *t) {
    if (!t->node->paced_with) return;
    worker *w = t->worker;
    pace *p = &t->spout.pace;
    const uint64_t stride =
        w->plan->worker_count == 1 ? STRIDE_IN_ONE_WORKER : STRIDE_ACROSS_WORKERS;
    if (t->activity - p->noted_at >= stride) {
        p->gate = p->next_gate;
        p->next_gate = t->watermark;
        p->noted_at = t->activity;
    }
    const bool counts = !t->idle && !t->spout.exhausted && !t->ended;
    const sleet_time progress = counts ? t->watermark : SLEET_TIME_MAX;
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
