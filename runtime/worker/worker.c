#include "runtime/worker/worker.h"

#include "runtime/worker/snapshot.h"
#include <stdlib.h>

/* A busy worker sends its unfilled batches this often. An idle one sends them at once. */
static const sleet_duration batch_age_max = SLEET_MILLIS(4);

enum { ROUNDS_MAX = 4 };
static const sleet_duration rounds_time_max = SLEET_MILLIS(1);

/* A step this long was held up by a callback. That is no other task's silence or timeout. */
static const sleet_duration overrun_min = SLEET_MILLIS(100);

static sleet_status tell_coordinator(worker *w, frame_kind kind, sleet_values body,
                                     sleet_error *err) {
    return peer_links_send(w->peers, w->peers->coordinator, kind, body, err);
}

static sleet_status set_up(worker *w, sleet_error *err) {
    SLEET_TRY(waker_open(&w->waker, err));
    w->run_flags = sleet_arena_alloc(&w->arena, w->plan->task_count, sizeof *w->run_flags);
    if (!w->run_flags || worker_wire(w) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    return tell_coordinator(
        w, FRAME_HELLO,
        SLEET_VALUES(sleet_u64(w->plan->fingerprint), sleet_text(w->peers->transport->endpoint)),
        err);
}

sleet_status worker_new(const plan *p, peer_links *peers, worker **out, sleet_error *err) {
    worker *w = calloc(1, sizeof *w);
    if (!w) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    w->plan = p;
    w->peers = peers;
    w->site = &w->unwatched_site;
    const sleet_status status = set_up(w, err);
    if (status == SLEET_OK)
        *out = w;
    else
        worker_free(w);
    return status;
}

static sleet_status beat_if_due(worker *w, sleet_time now, sleet_error *err) {
    if (now < w->beat_at) return SLEET_OK;
    w->beat_at = now + heartbeat_period(w->plan);
    return peer_links_beat(w->peers, err);
}

sleet_status worker_keep_alive(worker *w, sleet_error *err) {
    return beat_if_due(w, clock_monotonic(&w->plan->options), err);
}

void worker_enter(task *t) {
    *t->worker->site = (uint32_t)(t->node - t->worker->plan->nodes) + 1;
}

sleet_status worker_leave(task *t, sleet_status status, sleet_error *err) {
    *t->worker->site = 0;
    if (status == SLEET_OK) status = t->out.mistake;
    return status == SLEET_OK ? SLEET_OK : context_blame(&t->context, status, err);
}

static sleet_status for_each_task(worker *w, sleet_status (*action)(task *), sleet_error *err) {
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        worker_enter(t);
        SLEET_TRY(worker_leave(t, action(t), err));
    }
    return SLEET_OK;
}

static sleet_status close_task(task *t) {
    task_close(t);
    return SLEET_OK;
}

void worker_free(worker *w) {
    if (!w) return;
    for_each_task(w, close_task, NULL);
    for (size_t i = 0; i < w->task_count; i++) task_release(&w->tasks[i]);
    for (size_t i = 0; w->acks && i < w->plan->worker_count; i++) sleet_buffer_release(&w->acks[i]);
    part_writer_free(w->saver.parts);
    message_pool_release(&w->pool);
    sleet_buffer_release(&w->scratch);
    sleet_buffer_release(&w->parents);
    sleet_buffer_release(&w->anchors);
    sleet_buffer_release(&w->reject_text);
    sleet_buffer_release(&w->views);
    sleet_batch_release(&w->lone_row);
    key_table_release(&w->keys);
    waker_close(&w->waker);
    sleet_arena_release(&w->arena);
    free(w);
}

/* Opening or starting may read files, and take longer than hang_timeout for all tasks together. */
static sleet_status for_each_slowly(worker *w, sleet_status (*action)(task *), sleet_error *err) {
    for (task *t = w->tasks; t < w->tasks + w->task_count; t++) {
        SLEET_TRY(worker_keep_alive(w, err));
        worker_enter(t);
        SLEET_TRY(worker_leave(t, action(t), err));
    }
    return SLEET_OK;
}

sleet_status worker_start(worker *w, sleet_error *err) {
    w->phase = WORKER_RUNNING;
    w->now = clock_monotonic(&w->plan->options);
    if (w->plan->mode != SLEET_CHECKPOINTED) {
        SLEET_TRY(for_each_task(w, task_open, err));
        return for_each_task(w, task_start, err);
    }
    manifest current;
    sleet_status status = snapshot_adopt(w, &current, err);
    if (status == SLEET_OK) status = for_each_slowly(w, task_open, err);
    if (status == SLEET_OK) status = snapshot_restore(w, &current, err);
    manifest_release(&current);
    return status == SLEET_OK ? for_each_slowly(w, task_start, err) : status;
}

sleet_status worker_account(const worker *w, account *into) {
    for (size_t i = 0; i < w->task_count; i++) SLEET_TRY(account_merge(into, &w->tasks[i].account));
    return SLEET_OK;
}

sleet_status worker_receive(worker *w, sleet_error *err) {
    frame f;
    sleet_status status;
    while ((status = peer_links_receive(w->peers, &f, err)) == SLEET_OK)
        SLEET_TRY(worker_take_frame(w, &f, err));
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

static sleet_status flush_task(task *t) {
    for (size_t i = 0; i < t->out.sender_count; i++) SLEET_TRY(sender_flush(&t->out.senders[i]));
    return pace_announce(t);
}

static sleet_status announce_end(worker *w, sleet_error *err) {
    if (w->ended) return SLEET_OK;
    for (size_t i = 0; i < w->task_count; i++)
        if (!w->tasks[i].out.ended) return SLEET_OK;
    w->ended = true;
    return tell_coordinator(w, FRAME_ENDED, FRAME_EMPTY, err);
}

static sleet_status close_when_settled(worker *w, sleet_error *err) {
    for (size_t i = 0; i < w->task_count; i++)
        if (!task_is_settled(&w->tasks[i])) return SLEET_OK;
    SLEET_TRY(for_each_task(w, close_task, err));
    w->phase = WORKER_CLOSED;
    w->scratch.size = 0;
    for (size_t i = 0; i < w->task_count; i++)
        SLEET_TRY(account_encode(&w->tasks[i].account, &w->scratch));
    return tell_coordinator(w, FRAME_CLOSED,
                            SLEET_VALUES(sleet_binary(w->scratch.data, w->scratch.size)), err);
}

static sleet_status timed_turn(task *t) {
    const sleet_status status = task_turn(t);
    watch_turn(t);
    return status;
}

/* Looking for frames and wakes takes system calls, so a busy worker has a few rounds for each. */
static sleet_status give_turns(worker *w, sleet_error *err) {
    w->turn_began = clock_monotonic(&w->plan->options);
    size_t rounds = 0;
    do {
        w->busy = false;
        SLEET_TRY(for_each_task(w, timed_turn, err));
    } while (w->busy && ++rounds < ROUNDS_MAX && w->turn_began - w->now < rounds_time_max);
    return SLEET_OK;
}

static sleet_status run_tasks(worker *w, sleet_error *err) {
    SLEET_TRY(give_turns(w, err));
    if (!w->busy || w->now >= w->flush_at) {
        w->flush_at = w->now + batch_age_max;
        SLEET_TRY(for_each_task(w, flush_task, err));
        SLEET_TRY(tree_flush_acks(w, err));
    }
    if (w->saver.is_under_way) SLEET_TRY(snapshot_advance(w, err));
    if (w->phase == WORKER_CLOSING) return close_when_settled(w, err);
    return announce_end(w, err);
}

static sleet_status step(worker *w, sleet_error *err) {
    waker_collect(&w->waker);
    SLEET_TRY(worker_receive(w, err));
    if (w->phase == WORKER_DISMISSED) return SLEET_END;
    if (w->phase == WORKER_RUNNING || w->phase == WORKER_CLOSING) SLEET_TRY(run_tasks(w, err));
    SLEET_TRY(beat_if_due(w, w->now, err));
    return w->busy ? SLEET_OK : SLEET_AGAIN;
}

sleet_status worker_step(worker *w, sleet_error *err) {
    w->now = clock_monotonic(&w->plan->options);
    w->busy = false;
    err->message[0] = '\0';
    const sleet_status status = step(w, err);
    const sleet_duration took = clock_monotonic(&w->plan->options) - w->now;
    w->overrun = took >= overrun_min ? took : 0;
    if (status < SLEET_ERR_INVALID || err->message[0]) return status;
    return sleet_error_set(err, status, "%s", sleet_status_text(status));
}

sleet_time worker_deadline(const worker *w) {
    sleet_time deadline = w->beat_at;
    if (w->phase == WORKER_RUNNING || w->phase == WORKER_CLOSING)
        for (size_t i = 0; i < w->task_count; i++)
            deadline = time_min(deadline, task_deadline(&w->tasks[i]));
    return deadline;
}
