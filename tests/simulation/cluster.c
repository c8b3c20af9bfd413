#include "simulation/cluster.h"

#include "runtime/coordinator/coordinator.h"
#include "runtime/storage/change.h"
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

    bool is_refused; /* the checkpoint is unusable */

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
    const manifest *m = &c->coordinator->folder.current;
    c->tally->resumes += m->number > 0;
    c->tally->two_part_restores += m->part_count && m->parts[0].tasks_at == m->parts[0].size;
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
    const coordinator *co = c->coordinator;
    const sleet_time checkpointed_at = co->checkpointed_at;
    const uint64_t number = co->folder.current.number;
    const sleet_status status = coordinator_step(c->coordinator, &test_error);
    c->tally->dropped_checkpoints +=
        co->checkpointed_at != checkpointed_at && co->folder.current.number == number;
    c->coordinator_due = coordinator_deadline(c->coordinator);
    return status == SLEET_AGAIN ? SLEET_OK : status;
}

/* Returns false if it kills the whole job. */
static bool inject_fault(cluster *c) {
    const uint32_t victim = (uint32_t)random_below(c->plan->worker_count);
    const bool has_state = c->plan->mode == SLEET_CHECKPOINTED;
    c->faults_left--;
    c->tally->mid_checkpoint += c->coordinator->attempt.checkpointing;
    switch (random_below(has_state ? 7 : 4)) {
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
    case 4:
        c->tally->stops++;
        c->coordinator->stop_requested = true;
        return true;
    default: disk_die_after(random_below(8)); return true;
    }
}

/* Whether the job is down, for a reason that a test must then judge. */
static bool goes_down(cluster *c, sleet_status status) {
    const bool has_died = c->plan->options.state && disk_take_death();
    c->tally->deaths_in_sync += has_died;
    c->is_refused = !has_died && status == SLEET_ERR_STATE;
    if (!has_died && !c->is_refused) CHECK_OK(status);
    return has_died || c->is_refused;
}

/* Returns false if the job was killed, or refused its checkpoint. */
static bool run_until_done(cluster *c) {
    start_workers(c);
    for (;;) {
        if (c->faults_left && random_below(c->fault_odds) == 0 && !inject_fault(c)) return false;
        const sleet_status status = step(c);
        if (status == SLEET_END) return true;
        if (status == SLEET_ERR_WORKER)
            recover(c);
        else if (goes_down(c, status))
            return false;
        if (c->network.lost) c->network.loss_odds = 0;
        c->tally->lost_frames += c->network.lost;
        c->network.lost = 0;
    }
}

static void make_plan(cluster *c, scenario *s, sleet_options options) {
    options.clock = &c->clock;
    options.log_level = SLEET_LOG_ERROR;
    CHECK_OK(plan_new(scenario_topology(s), &options, &c->plan, &test_error));
    c->plan->sync = disk_sync;
}

/* One run of the program. NULL unless the job finished. */
static sleet_report *run_once(cluster *c, scenario *s, sleet_options options) {
    make_plan(c, s, options);
    c->coordinator = NULL;
    sleet_report *report = NULL;
    if (!goes_down(c, coordinator_new(c->plan, &c->coordinator, &test_error)) &&
        (coordinator_is_done(c->coordinator) || run_until_done(c)) &&
        c->coordinator->attempt.outcome != SLEET_STOPPED)
        CHECK_OK(coordinator_report(c->coordinator, &c->coordinator->attempt.account, &report));
    stop_workers(c);
    coordinator_free(c->coordinator);
    plan_free(c->plan);
    network_clear(&c->network);
    return report;
}

sleet_report *simulate_calm(scenario *s) {
    cluster c = {.tally = &(tally){0}};
    network_init(&c.network, &c.clock);
    return run_once(&c, s, (sleet_options){.workers = 1});
}

/* Notes in the checkpoint that the visitor may be dropped. Nobody reads its output, so it needs no
 * run to drain it. False if that did not come about. */
static bool mark_visitor_drained(cluster *c, scenario *s, sleet_options options) {
    make_plan(c, s, options);
    state_folder folder;
    sleet_status status = state_folder_open(&folder, c->plan, &test_error);
    if (status == SLEET_OK)
        status = change_mark_drained(&folder, SLEET_FIELDS(scenario_find(s, ROLE_VISITOR)->name),
                                     &test_error);
    const bool is_marked = !goes_down(c, status);
    state_folder_close(&folder);
    plan_free(c->plan);
    return is_marked;
}

/* Each time that the visitor comes or is reset it has a new seed, and fails on older records. */
static void change_topology(cluster *c, scenario *s, sleet_options options) {
    const role changed = (role)(ROLE_LATECOMER + random_below(ROLE_COUNT - ROLE_LATECOMER));
    if (changed == ROLE_LATECOMER && s->has[changed]) return;
    bool is_reset = false;
    if (changed == ROLE_VISITOR) {
        if (s->has[changed] && !mark_visitor_drained(c, s, options)) return;
        scenario_find(s, changed)->config.seed = random_next();
        is_reset = s->has[changed] && random_below(2);
    }
    s->has[changed] = is_reset || !s->has[changed];
    c->tally->changes++;
    c->tally->resets += is_reset;
}

static void draw_options(sleet_options *options, tally *t) {
    static const size_t credits[] = {1, 1, 100000, 0};
    const int workers = 1 + (int)random_below(WORKERS_MAX);
    t->rescales += options->workers && options->workers != workers;
    options->workers = workers;
    options->checkpoint_every = SLEET_MILLIS(INT64_C(1) << random_below(7));
    options->credit_bytes = credits[random_below(sizeof credits / sizeof *credits)];
}

sleet_report *simulate_storm(scenario *s, const char *state, tally *t) {
    cluster c = {
        .tally = t,
        .faults_left = 1 + random_below(FAULTS_MAX),
        .fault_odds = UINT64_C(20) << random_below(5),
    };
    network_init(&c.network, &c.clock);
    c.network.delay_max = SLEET_MICROS(INT64_C(10) << random_below(11));
    sleet_options options = {.state = state, .hang_timeout = SLEET_MILLIS(400)};
    if (state) disk_open(state, s->kind.left_out);
    for (size_t i = ROLE_LATECOMER; s->changes && i < ROLE_COUNT; i++) s->has[i] = random_below(2);

    sleet_report *report = NULL;
    while (!c.is_refused) {
        draw_options(&options, t);
        report = run_once(&c, s, options);
        if (report && s->has[ROLE_LATECOMER]) break;
        s->has[ROLE_LATECOMER] |= report != NULL; /* the finished job gets more to read */
        sleet_report_free(report);
        report = NULL;
        if (state && random_below(2)) {
            t->power_cuts++;
            t->disk_losses += disk_cut_power();
        }
        for (size_t i = random_below(3); s->changes && i && !c.is_refused; i--)
            change_topology(&c, s, options);
    }
    disk_close();
    return report;
}
