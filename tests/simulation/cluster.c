#include "simulation/cluster.h"

#include "runtime/coordinator/coordinator.h"
#include "runtime/worker/worker.h"
#include "simulation/network.h"
#include "support/check.h"

enum { WORKERS_MAX = NETWORK_NODES_MAX - 1, FAULTS_MAX = 8, STEPS_MAX = 2000000 };
static const sleet_duration run_time_max = SLEET_MINUTES(30);

typedef struct host {
    peer_links peers;
    worker *worker;
    sleet_time due;
    bool hung;
} host;

typedef struct cluster {
    sleet_time clock;
    network network;
    plan *plan;
    coordinator *coordinator;
    sleet_time coordinator_due;
    host hosts[WORKERS_MAX];

    tally *tally;
    uint64_t faults_left, fault_odds, steps;
} cluster;

static void stop_workers(cluster *c) {
    for (host *h = c->hosts; h < c->hosts + WORKERS_MAX; h++) {
        worker_free(h->worker);
        peer_links_release(&h->peers);
        *h = (host){0};
    }
}

/* Frames of the last attempt may still be on their way, and must be ignored. */
static void start_workers(cluster *c) {
    const uint32_t count = c->plan->worker_count;
    stop_workers(c);
    CHECK_OK(coordinator_begin(c->coordinator, &c->network.ports[count].base, &test_error));
    c->coordinator_due = c->clock;
    c->tally->resumes +=
        c->plan->mode == SLEET_CHECKPOINTED && c->coordinator->folder.current.number;
    for (uint32_t i = 0; i < count; i++) {
        host *h = &c->hosts[i];
        CHECK_OK(peer_links_init(&h->peers, &c->network.ports[i].base, i, count,
                                 c->coordinator->restarts, &test_error));
        CHECK_OK(peer_links_connect(&h->peers, count, "", &test_error));
        CHECK_OK(worker_new(c->plan, &h->peers, &h->worker, &test_error));
    }
}

static void recover(cluster *c) {
    sleet_duration pause;
    CHECK_OK(coordinator_recover(c->coordinator, FAILURE_TRANSIENT, &pause, &test_error));
    c->clock += pause;
    start_workers(c);
}

static sleet_time due_at(const cluster *c, uint32_t node) {
    const sleet_time arrival = network_next_arrival(&c->network, node);
    if (node == c->plan->worker_count) return time_min(c->coordinator_due, arrival);
    return c->hosts[node].hung ? SLEET_TIME_MAX : time_min(c->hosts[node].due, arrival);
}

/* One of the nodes that have work, moving the clock on until there is one. */
static uint32_t choose_node(cluster *c) {
    const uint32_t nodes = c->plan->worker_count + 1;
    sleet_time first = SLEET_TIME_MAX;
    for (uint32_t node = 0; node < nodes; node++) first = time_min(first, due_at(c, node));
    c->clock = time_max(c->clock + (sleet_duration)random_below(SLEET_MICROS(400)), first);
    uint32_t node = (uint32_t)random_below(nodes);
    while (due_at(c, node) > c->clock) node = node + 1 < nodes ? node + 1 : 0;
    return node;
}

static sleet_status step_worker(cluster *c, host *h) {
    const sleet_status status = worker_step(h->worker, &test_error);
    h->due = status == SLEET_OK ? c->clock : worker_deadline(h->worker);
    if (status != SLEET_AGAIN) return status;
    /* A worker that goes to sleep has nothing left to do. Its next heartbeat would hide that. */
    if (h->due > c->clock) CHECK_STATUS(worker_step(h->worker, &test_error), SLEET_AGAIN);
    return SLEET_OK;
}

static sleet_status step(cluster *c) {
    if (++c->steps > STEPS_MAX || c->clock > run_time_max)
        fail_test(__FILE__, __LINE__, "the job does not end");
    const uint32_t node = choose_node(c);
    if (node < c->plan->worker_count) return step_worker(c, &c->hosts[node]);
    const sleet_status status = coordinator_step(c->coordinator, &test_error);
    c->coordinator_due = coordinator_deadline(c->coordinator);
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

/* Returns false if it kills the whole job. */
static bool inject_fault(cluster *c) {
    const uint32_t victim = (uint32_t)random_below(c->plan->worker_count);
    const bool has_state = c->plan->mode == SLEET_CHECKPOINTED;
    c->faults_left--;
    c->tally->mid_checkpoint += c->coordinator->attempt.checkpointing;
    switch (random_below(has_state ? 5 : 4)) {
    case 0:
        c->tally->crashes++;
        sleet_error_set(&test_error, SLEET_ERR_WORKER, "a worker crashed");
        recover(c);
        return true;
    case 1:
        c->tally->hangs++;
        c->hosts[victim].hung = true;
        return true;
    case 2: c->network.loss_odds = 4; return true;
    case 3: c->tally->job_kills++; return false;
    default:
        c->tally->stops++;
        c->coordinator->stop_requested = true;
        return true;
    }
}

/* Returns false if the job was killed. */
static bool run_until_done(cluster *c) {
    start_workers(c);
    for (;;) {
        if (c->faults_left && random_below(c->fault_odds) == 0 && !inject_fault(c)) return false;
        const sleet_status status = step(c);
        if (status == SLEET_END) return true;
        if (status == SLEET_ERR_WORKER)
            recover(c);
        else
            CHECK_OK(status);
        if (c->network.lost) c->network.loss_odds = 0;
        c->tally->lost_frames += c->network.lost;
        c->network.lost = 0;
    }
}

/* One run of the program. NULL unless the job finished. */
static sleet_report *run_once(cluster *c, const sleet_topology *topology, sleet_options options) {
    options.clock = &c->clock;
    options.log_level = SLEET_LOG_ERROR;
    CHECK_OK(plan_new(topology, &options, &c->plan, &test_error));
    CHECK_OK(coordinator_new(c->plan, &c->coordinator, &test_error));
    sleet_report *report = NULL;
    if (run_until_done(c) && c->coordinator->attempt.outcome == SLEET_FINISHED)
        CHECK_OK(coordinator_report(c->coordinator, &c->coordinator->attempt.account, &report));
    stop_workers(c);
    coordinator_free(c->coordinator);
    plan_free(c->plan);
    network_clear(&c->network);
    return report;
}

sleet_report *simulate_calm(const sleet_topology *topology) {
    cluster c = {.tally = &(tally){0}};
    network_init(&c.network, &c.clock);
    return run_once(&c, topology, (sleet_options){.workers = 1});
}

sleet_report *simulate_storm(const sleet_topology *topology, const char *state, tally *t) {
    static const size_t credits[] = {1, 1, 100000, 0};
    cluster c = {
        .tally = t,
        .faults_left = 1 + random_below(FAULTS_MAX),
        .fault_odds = UINT64_C(20) << random_below(5),
    };
    network_init(&c.network, &c.clock);
    c.network.delay_max = SLEET_MICROS(INT64_C(10) << random_below(11));
    sleet_options options = {.state = state, .hang_timeout = SLEET_MILLIS(400)};
    for (;;) {
        const int workers = 1 + (int)random_below(WORKERS_MAX);
        t->rescales += options.workers && options.workers != workers;
        options.workers = workers;
        options.checkpoint_every = SLEET_MILLIS(INT64_C(1) << random_below(7));
        options.credit_bytes = credits[random_below(sizeof credits / sizeof *credits)];
        sleet_report *report = run_once(&c, topology, options);
        if (report) return report;
    }
}
