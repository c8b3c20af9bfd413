#include "runtime/coordinator/coordinator.h"

#include "runtime/log.h"
#include "runtime/record.h"
#include "runtime/storage/epoch.h"
#include "runtime/worker/worker.h"
#include <inttypes.h>
#include <sleet/codec.h>
#include <stdio.h>
#include <stdlib.h>

/* Progress refills the restart budget. Without any, five faults or twenty transient failures use it
 * up, and the job ends. */
enum { RESTART_BUDGET = 20, FAULT_COST = 4 };
static const sleet_duration first_pause = SLEET_MILLIS(10), pause_max = SLEET_SECONDS(2);

/* Under checkpoints, progress is a checkpoint. In acked mode it is a run this long. */
static const sleet_duration acked_progress = SLEET_MINUTES(1);

static sleet_time now(const coordinator *c) {
    return clock_monotonic(&c->plan->options);
}

static bool has_checkpoints(const coordinator *c) {
    return c->plan->mode == SLEET_CHECKPOINTED;
}

/* Across hosts a scheduler starts processes again by itself, so there a finished job stays so. */
static bool may_find_more(const coordinator *c) {
    const plan *p = c->plan;
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node_is_spout(node) && spout_looks_again(&c->folder.current, node))
            return !spans_hosts(&p->options);
    return false;
}

static void note_already_finished(coordinator *c) {
    const sleet_options *options = &c->plan->options;
    log_runtime(options, SLEET_LOG_INFO,
                "the job in %s has already finished, so nothing was changed; to run it again, "
                "use a new state folder",
                options->state);
    c->attempt.outcome = SLEET_ALREADY_FINISHED;
}

/* The tuples that the job's spouts have emitted or set aside, in all its runs. */
static uint64_t count_read(const plan *p, const account *a) {
    uint64_t count = 0;
    for (const metric *m = a->metrics; m; m = m->next) {
        const plan_node *node = plan_find(p, m->component);
        bool is_tuples = strcmp(m->name, "emitted") == 0;
        for (int reason = 0; reason < SLEET_REASON_COUNT; reason++)
            is_tuples |= strcmp(m->name, sleet_reason_name((sleet_reason)reason)) == 0;
        if (node && node_is_spout(node) && m->kind == METRIC_COUNT && is_tuples) count += m->count;
    }
    return count;
}

static sleet_status open_folder(coordinator *c, sleet_error *err) {
    const plan *p = c->plan;
    const manifest *current = &c->folder.current;
    SLEET_TRY(state_folder_open(&c->folder, p, err));
    c->had_finished = current->finished;
    c->read_when_finished = count_read(p, &current->account);
    if (current->finished && !may_find_more(c)) {
        note_already_finished(c);
        c->attempt.phase = COORDINATOR_DONE;
        return account_merge(&c->attempt.account, &current->account);
    }
    if (current->number)
        log_runtime(&p->options, SLEET_LOG_INFO, "resuming from checkpoint %" PRIu64 " in %s",
                    current->number, p->options.state);
    else
        log_runtime(&p->options, SLEET_LOG_INFO, "keeping state in %s", p->options.state);
    for (const plan_node *node = p->nodes; node < p->nodes + p->node_count; node++)
        if (node->caveat && !c->drains)
            log_runtime(&p->options, SLEET_LOG_WARNING, "%s \"%s\" limits the guarantee: %s",
                        node_kind(node), node->name, node->caveat);
    return SLEET_OK;
}

sleet_status coordinator_new(const plan *p, coordinator **out, sleet_error *err) {
    coordinator *c = calloc(1, sizeof *c);
    if (!c) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    c->plan = p;
    c->began_at = c->checkpointed_at = now(c);
    c->drains = p->options.drain;
    c->watches_for_hangs = p->mode != SLEET_UNGUARDED;
    const sleet_status status = has_checkpoints(c) ? open_folder(c, err) : SLEET_OK;
    if (status == SLEET_OK)
        *out = c;
    else
        coordinator_free(c);
    return status;
}

static void release_attempt(attempt *a) {
    peer_links_release(&a->peers);
    account_release(&a->account);
}

void coordinator_free(coordinator *c) {
    if (!c) return;
    release_attempt(&c->attempt);
    for (uint32_t i = 0; i < c->plan->worker_count; i++)
        for (int group = 0; group < METRICS_GROUP_COUNT; group++)
            sleet_buffer_release(&c->metrics[i].groups[group]);
    if (has_checkpoints(c)) state_folder_close(&c->folder);
    free(c);
}

sleet_status coordinator_begin(coordinator *c, transport *t, sleet_error *err) {
    attempt *a = &c->attempt;
    release_attempt(a);
    *a =
        (attempt){.began_at = now(c), .watched_at = now(c), .checkpoint = c->folder.current.number};
    c->hung_worker = NO_WORKER;
    const uint32_t count = c->plan->worker_count;
    for (uint32_t i = 0; i < count; i++) a->members[i].heard_at = a->began_at;
    return peer_links_init(&a->peers, t, count, count, coordinator_epoch(c), err);
}

static sleet_status take_hello(coordinator *c, const frame *f, sleet_error *err) {
    if (f->body[0].u64 != c->plan->fingerprint)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "worker %" PRIu32 " built another topology than its supervisor; a "
                               "program must build the same one each time it is started",
                               f->from);
    member *m = &c->attempt.members[f->from];
    snprintf(m->endpoint, sizeof m->endpoint, "%.*s", (int)f->body[1].size, f->body[1].data);
    m->greeted = true;
    return peer_links_connect(&c->attempt.peers, f->from, m->endpoint, err);
}

static sleet_status take_failure(const frame *f, sleet_error *err) {
    const uint64_t status = f->body[0].u64;
    if (status < SLEET_ERR_INVALID || status > SLEET_ERR_WORKER) return peer_links_refuse(f, err);
    return sleet_error_set(err, (sleet_status)status, "%.*s", (int)f->body[1].size,
                           f->body[1].data);
}

static sleet_status take_metrics(coordinator *c, const frame *f, sleet_error *err) {
    worker_metrics *kept = &c->metrics[f->from];
    kept->at = now(c);
    kept->epoch = c->restarts;
    for (int i = 0; i < METRICS_GROUP_COUNT; i++) {
        kept->groups[i].size = 0;
        if (sleet_buffer_append(&kept->groups[i], f->body[i].data, f->body[i].size) != SLEET_OK)
            return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    }
    return SLEET_OK;
}

static sleet_status take_frame(coordinator *c, const frame *f, sleet_error *err) {
    attempt *a = &c->attempt;
    member *m = &a->members[f->from];
    m->heard_at = now(c);
    switch (f->kind) {
    case FRAME_HEARTBEAT: return SLEET_OK;
    case FRAME_HELLO: return take_hello(c, f, err);
    case FRAME_FAILED: return take_failure(f, err);
    case FRAME_METRICS: return take_metrics(c, f, err);
    case FRAME_INTERRUPT: c->stop_requested = true; return SLEET_OK;
    case FRAME_ENDED: m->ended = true; return SLEET_OK;
    case FRAME_SAVED:
        a->has_changes |= f->body[0].u64 != 0;
        m->saved = a->checkpointing &&
                   worker_parts_decode(value_bytes(&f->body[1]), &a->parts[f->from]) == SLEET_OK;
        return m->saved ? SLEET_OK : peer_links_refuse(f, err);
    case FRAME_CLOSED:
        m->closed = account_merge_encoded(&a->account, value_bytes(&f->body[0])) == SLEET_OK;
        return m->closed ? SLEET_OK : peer_links_refuse(f, err);
    default: return peer_links_refuse(f, err);
    }
}

/* What is true of every worker. */
static member all_members(const coordinator *c) {
    member all = {.greeted = true, .saved = true, .ended = true, .closed = true};
    for (const member *m = c->attempt.members; m < c->attempt.members + c->plan->worker_count;
         m++) {
        all.greeted &= m->greeted;
        all.saved &= m->saved;
        all.ended &= m->ended;
        all.closed &= m->closed;
    }
    return all;
}

static sleet_status start(coordinator *c, sleet_error *err) {
    attempt *a = &c->attempt;
    a->phase = COORDINATOR_RUNNING;
    a->checkpoint_at = sleet_time_add(now(c), c->plan->options.checkpoint_every);
    sleet_buffer endpoints = {0};
    sleet_status status = SLEET_OK;
    for (uint32_t i = 0; status == SLEET_OK && i < c->plan->worker_count; i++)
        if (sleet_values_encode(SLEET_VALUES(sleet_text(a->members[i].endpoint)), &endpoints))
            status = sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    if (status == SLEET_OK)
        status =
            peer_links_broadcast(&a->peers, FRAME_START,
                                 SLEET_VALUES(sleet_binary(endpoints.data, endpoints.size)), err);
    sleet_buffer_release(&endpoints);
    return status;
}

static sleet_status begin_checkpoint(coordinator *c, bool is_last, sleet_error *err) {
    attempt *a = &c->attempt;
    a->checkpointing = true;
    a->checkpoint_is_last = is_last;
    a->checkpoint_at = sleet_time_add(now(c), c->plan->options.checkpoint_every);
    return peer_links_broadcast(&a->peers, FRAME_CHECKPOINT,
                                SLEET_VALUES(sleet_u64(++a->checkpoint), sleet_bool(is_last)), err);
}

static sleet_status begin_closing(coordinator *c, sleet_error *err) {
    c->attempt.phase = COORDINATOR_CLOSING;
    return peer_links_broadcast(&c->attempt.peers, FRAME_CLOSE, FRAME_EMPTY, err);
}

static sleet_status publish_checkpoint(coordinator *c, sleet_error *err) {
    attempt *a = &c->attempt;
    SLEET_TRY(state_folder_advance(&c->folder, a->checkpoint, a->parts, err));
    log_runtime(&c->plan->options, SLEET_LOG_DEBUG, "checkpoint %" PRIu64 " is complete",
                a->checkpoint);
    return peer_links_broadcast(&a->peers, FRAME_COMMIT, SLEET_VALUES(sleet_u64(a->checkpoint)),
                                err);
}

/* One in which nothing has changed is dropped, since the current one says the same. No operator is
 * told to commit it, so its number is safe to use again after a restart. */
static sleet_status complete_checkpoint(coordinator *c, sleet_error *err) {
    attempt *a = &c->attempt;
    if (a->has_changes || a->checkpoint == a->requested) SLEET_TRY(publish_checkpoint(c, err));
    a->checkpointing = a->has_changes = false;
    c->checkpointed_at = now(c);
    /* The run's last checkpoint, and the first after a fault, may hold nothing new. If they
     * refilled the restart budget, a recurring fault would restart the job for ever. */
    if (!a->checkpoint_is_last && !c->on_probation) c->failures = c->budget_spent = 0;
    c->on_probation = false;
    for (uint32_t i = 0; i < c->plan->worker_count; i++) a->members[i].saved = false;
    return SLEET_OK;
}

static sleet_status run_with_checkpoints(coordinator *c, member all, sleet_error *err) {
    attempt *a = &c->attempt;
    if (a->checkpointing) {
        if (!all.saved) return SLEET_OK;
        SLEET_TRY(complete_checkpoint(c, err));
        if (a->checkpoint_is_last) return begin_closing(c, err);
    }
    const bool is_last = all.ended || c->stop_requested;
    a->all_ended = all.ended;
    a->outcome = all.ended && !c->drains ? SLEET_FINISHED : SLEET_STOPPED;
    const bool is_due = now(c) >= a->checkpoint_at || a->checkpoint < a->requested;
    return is_last || is_due ? begin_checkpoint(c, is_last, err) : SLEET_OK;
}

static sleet_status run_without_checkpoints(coordinator *c, member all, sleet_error *err) {
    attempt *a = &c->attempt;
    a->outcome = a->draining ? SLEET_STOPPED : SLEET_FINISHED;
    if (all.ended) return begin_closing(c, err);
    if (!c->stop_requested || a->draining) return SLEET_OK;
    a->draining = true;
    return peer_links_broadcast(&a->peers, FRAME_DRAIN, FRAME_EMPTY, err);
}

/* The job is marked finished only after the workers close, when no sink is still committing. */
static sleet_status finish(coordinator *c, sleet_error *err) {
    attempt *a = &c->attempt;
    if (has_checkpoints(c) && a->outcome == SLEET_FINISHED) {
        SLEET_TRY(state_folder_finish(&c->folder, &a->account, err));
        if (c->had_finished && count_read(c->plan, &a->account) == c->read_when_finished)
            note_already_finished(c);
    }
    a->phase = COORDINATOR_DONE;
    return peer_links_broadcast(&a->peers, FRAME_EXIT, FRAME_EMPTY, err);
}

static sleet_status advance(coordinator *c, sleet_error *err) {
    const attempt *a = &c->attempt;
    const member all = all_members(c);
    if (a->phase == COORDINATOR_GATHERING && all.greeted) SLEET_TRY(start(c, err));
    if (a->phase == COORDINATOR_RUNNING)
        SLEET_TRY(
            (has_checkpoints(c) ? run_with_checkpoints : run_without_checkpoints)(c, all, err));
    return a->phase == COORDINATOR_CLOSING && all.closed ? finish(c, err) : SLEET_OK;
}

static sleet_status watch_for_hangs(coordinator *c, sleet_error *err) {
    const sleet_duration timeout = c->plan->options.hang_timeout;
    attempt *a = &c->attempt;
    /* If the coordinator stood still, as after Ctrl-Z, the workers may have too. */
    const bool was_suspended = now(c) - a->watched_at >= timeout / 2;
    a->watched_at = now(c);
    for (uint32_t i = 0; c->watches_for_hangs && i < c->plan->worker_count; i++) {
        if (was_suspended) a->members[i].heard_at = a->watched_at;
        if (a->watched_at - a->members[i].heard_at < timeout) continue;
        char shown[SLEET_TIME_TEXT_MAX];
        sleet_duration_format(timeout, shown);
        c->hung_worker = i;
        return sleet_error_set(err, SLEET_ERR_WORKER, "worker %" PRIu32 " hung for %s", i, shown);
    }
    return SLEET_OK;
}

sleet_status coordinator_step(coordinator *c, sleet_error *err) {
    attempt *a = &c->attempt;
    if (coordinator_is_done(c)) return SLEET_END;
    frame f;
    sleet_status status;
    while ((status = peer_links_receive(&a->peers, &f, err)) == SLEET_OK)
        SLEET_TRY(take_frame(c, &f, err));
    if (status != SLEET_AGAIN) return status;

    SLEET_TRY(watch_for_hangs(c, err));
    SLEET_TRY(advance(c, err));
    if (coordinator_is_done(c)) return SLEET_END;
    if (now(c) >= a->beat_at) {
        a->beat_at = now(c) + heartbeat_period(c->plan);
        SLEET_TRY(peer_links_beat(&a->peers, err));
    }
    return SLEET_AGAIN;
}

uint64_t coordinator_request_checkpoint(coordinator *c) {
    return c->attempt.requested = c->attempt.checkpoint + 1;
}

sleet_time coordinator_deadline(const coordinator *c) {
    const attempt *a = &c->attempt;
    const bool one_is_due =
        has_checkpoints(c) && a->phase == COORDINATOR_RUNNING && !a->checkpointing;
    return time_min(a->beat_at, one_is_due ? a->checkpoint_at : SLEET_TIME_MAX);
}

sleet_status coordinator_recover(coordinator *c, failure_kind kind, sleet_duration *pause,
                                 sleet_error *err) {
    if (c->plan->mode == SLEET_UNGUARDED)
        return sleet_error_set(err, SLEET_ERR_WORKER,
                               "%s; with a state folder (--state) the job would recover",
                               err->message);
    const attempt *a = &c->attempt;
    const sleet_time lost_at =
        c->hung_worker == NO_WORKER ? now(c) : a->members[c->hung_worker].heard_at;
    if (c->plan->mode == SLEET_ACKED && lost_at - a->began_at >= acked_progress)
        c->failures = c->budget_spent = 0;
    c->failures++;
    c->on_probation = kind == FAILURE_FAULT;
    c->budget_spent += kind == FAILURE_FAULT ? FAULT_COST : 1;
    if (c->budget_spent >= RESTART_BUDGET)
        return sleet_error_set(err, SLEET_ERR_WORKER,
                               "%s; giving up after %u failures with no progress between them",
                               err->message, c->failures);
    if (c->folder.epoch) SLEET_TRY(epoch_advance(c->plan->options.state, &c->folder.epoch, err));
    log_runtime(&c->plan->options, SLEET_LOG_WARNING, "%s; restarting", err->message);
    c->last_failure = *err;
    c->restarts++;
    *pause = time_min(first_pause << (c->failures - 1), pause_max);
    return SLEET_OK;
}

sleet_status coordinator_report(const coordinator *c, const account *metrics, sleet_report **out) {
    SLEET_TRY(report_new(c->plan, metrics, out));
    (*out)->restarts = c->restarts;
    (*out)->outcome = coordinator_is_done(c) ? c->attempt.outcome : SLEET_UNFINISHED;
    return SLEET_OK;
}
