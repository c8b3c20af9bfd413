/* The coordinator takes a job's workers through their run: start, checkpoints, the end and the
 * close. It knows them only by their frames. Whoever starts the workers also steps it. */
#ifndef RUNTIME_COORDINATOR_H
#define RUNTIME_COORDINATOR_H

#include "runtime/metrics/worker_metrics.h"
#include "runtime/storage/folder.h"
#include "runtime/transport/peer_links.h"

typedef enum coordinator_phase {
    COORDINATOR_GATHERING, /* hellos */
    COORDINATOR_RUNNING,
    COORDINATOR_CLOSING, /* it waits for the accounts */
    COORDINATOR_DONE,
} coordinator_phase;

/* What the coordinator knows of one worker. */
typedef struct member {
    char endpoint[256];
    sleet_time heard_at;
    bool greeted, saved, ended, closed;
} member;

/* One set of workers, from their start until they finish or one is lost. */
typedef struct attempt {
    coordinator_phase phase;
    peer_links peers;
    member members[PLAN_WORKERS_MAX];
    worker_parts parts[PLAN_WORKERS_MAX];
    sleet_time began_at, checkpoint_at, beat_at, watched_at;
    uint64_t checkpoint, requested; /* the last that began, and one that must not be skipped */
    bool checkpointing, checkpoint_is_last, draining;
    bool has_changes;      /* a worker has written something for the checkpoint under way */
    bool all_ended;        /* all tasks had, when the latest checkpoint began */
    sleet_outcome outcome; /* as it will be once the workers have closed */
    account account;
} attempt;

/* A worker's latest metrics. They are kept when it dies, so that counts do not dip to zero in a
 * restart. */
typedef struct worker_metrics {
    sleet_buffer groups[METRICS_GROUP_COUNT];
    sleet_time at; /* 0 before the first */
    uint32_t epoch;
} worker_metrics;

typedef struct coordinator {
    const plan *plan;
    state_folder folder; /* in checkpointed mode */
    attempt attempt;
    bool had_finished;           /* in an earlier run */
    uint64_t read_when_finished; /* the tuples that it had read by then */
    bool stop_requested;
    bool drains; /* the workers take no new input, so their end is not the job's */
    bool watches_for_hangs;
    uint32_t hung_worker; /* or NO_WORKER */

    uint32_t restarts;
    unsigned failures, budget_spent; /* since the job last made progress */
    bool on_probation;               /* after a fault: the next checkpoint is not yet progress */

    /* For the monitor. */
    worker_metrics metrics[PLAN_WORKERS_MAX];
    sleet_time began_at, checkpointed_at;
    sleet_error last_failure;
    uint32_t missing_workers; /* that have yet to come from other hosts */
} coordinator;

/* Opens the state folder, if the plan has one. If the job in it has finished, and no spout can
 * have more to read, the coordinator is done at once. */
sleet_status coordinator_new(const plan *p, coordinator **out, sleet_error *err);
void coordinator_free(coordinator *c);

static inline bool coordinator_is_done(const coordinator *c) {
    return c->attempt.phase == COORDINATOR_DONE;
}

/* Across hosts the state folder counts the epochs, so that no coordinator repeats another's. */
static inline uint32_t coordinator_epoch(const coordinator *c) {
    return c->folder.epoch ? c->folder.epoch : c->restarts;
}

/* Begins an attempt, whose workers are to use the coordinator's epoch. On one machine, those of the
 * one before must be gone. The transport is borrowed. */
sleet_status coordinator_begin(coordinator *c, transport *t, sleet_error *err);

/* SLEET_AGAIN until the deadline or a frame, or SLEET_END when the job is over. After
 * SLEET_ERR_WORKER, ask coordinator_recover; c->hung_worker is then set if one fell silent. */
sleet_status coordinator_step(coordinator *c, sleet_error *err);
sleet_time coordinator_deadline(const coordinator *c);

/* Has a checkpoint begin as soon as it can, and be completed even if nothing has changed. Returns
 * the number that it will have. */
uint64_t coordinator_request_checkpoint(coordinator *c);

#define NO_WORKER UINT32_MAX

/* A fault is a crash or a hang, and is likely to recur. A kill or a lost frame is transient. */
typedef enum failure_kind { FAILURE_TRANSIENT, FAILURE_FAULT } failure_kind;

/* Decides whether the job goes on after the failure that `err` describes. If it does, this gives
 * the pause before the next attempt; if not, it completes the message. */
sleet_status coordinator_recover(coordinator *c, failure_kind kind, sleet_duration *pause,
                                 sleet_error *err);

/* A report of these metrics. Those of a job that is over are in c->attempt.account. */
sleet_status coordinator_report(const coordinator *c, const account *metrics, sleet_report **out);

#endif
