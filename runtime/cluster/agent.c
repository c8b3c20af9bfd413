/* An agent runs no operator, so it answers whatever its worker does. It outlasts coordinators: when
 * one is lost it kills its worker, and dials until another answers. */
#include "runtime/cluster/launch.h"
#include "runtime/cluster/notify.h"
#include "runtime/cluster/remote.h"
#include "runtime/log.h"
#include "runtime/storage/folder.h"
#include "runtime/text_file.h"
#include "runtime/worker/worker.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* A handshake also fails if the coordinator dies in it, so only several failures in a row mean that
 * the keys differ. */
enum { REFUSALS_MAX = 3, ADDRESS_MAX = 300, ADDRESSES_MAX = 16 };
static const sleet_duration dial_period = SLEET_SECONDS(1), redial_pause = SLEET_MILLIS(100);

typedef struct agent {
    const plan *plan;
    char *const *argv;
    signals *signals;
    listen_config listen;
    char host[HOST_NAME_MAX + 1];

    control_client link;
    char address[ADDRESS_MAX]; /* the last that it dialled */
    unsigned dials, refusals;
    sleet_time dial_at, heard_at, beat_at;
    bool is_connected, said_waiting;

    launch launch;
    char state_id[STATE_ID_LENGTH + 1];
    agent_phase phase;
    uint32_t index;
    pid_t worker;
    int wait_status;
} agent;

static sleet_time now(const agent *a) {
    return clock_monotonic(&a->plan->options);
}

/* The worker */

static void enter_phase(agent *a, agent_phase phase) {
    a->phase = phase;
    a->beat_at = SLEET_TIME_MIN;
}

static void stop_worker(agent *a) {
    launch_kill(&a->worker);
    a->launch.epoch = 0;
    enter_phase(a, AGENT_READY);
}

/* The agent outlasts its workers, so it is the one to look for a poison record. */
static void note_exit(agent *a) {
    status_page *page = a->launch.shared.memory;
    if (a->wait_status && launch_is_fault(a->wait_status))
        quarantine_note_fault(&page->quarantine, a->index, page->sites[a->index]);
    enter_phase(a, AGENT_WORKER_EXITED);
}

static void get_ready(agent *a, uint32_t epoch) {
    if (epoch == a->launch.epoch) return;
    stop_worker(a);
    a->launch.epoch = epoch;
    state_folder_probe(a->plan->options.state, a->state_id);
}

static sleet_status start_worker(agent *a, const control_message *m, sleet_error *err) {
    const sleet_value *order = m->body;
    launch *l = &a->launch;
    if (a->phase != AGENT_READY || order[ORDER_EPOCH].u64 != l->epoch ||
        order[ORDER_INDEX].u64 >= l->worker_count)
        return SLEET_OK;
    a->index = (uint32_t)order[ORDER_INDEX].u64;
    snprintf(l->address, sizeof l->address, "%.*s", (int)order[ORDER_TEXT].size,
             order[ORDER_TEXT].data);
    log_runtime(&a->plan->options, SLEET_LOG_INFO, "epoch %" PRIu32 ": working as worker %" PRIu32,
                l->epoch, a->index);
    enter_phase(a, AGENT_WORKING);
    sleet_status status = state_folder_lock(&a->plan->options, &l->lock_fd, err);
    if (status == SLEET_OK) status = launch_spawn(l, a->index, a->argv, &a->worker, err);
    if (l->lock_fd >= 0) close(l->lock_fd);
    return status;
}

/* The coordinator */

/* SLEET_END when the job is over. */
static sleet_status take_order(agent *a, const control_message *m, sleet_error *err) {
    if (m->version != WIRE_VERSION)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "the coordinator at %s speaks wire version %" PRIu64
                               ", and this worker %d; run the same build on every host",
                               a->address, m->version, WIRE_VERSION);
    a->heard_at = now(a);
    a->is_connected = true;
    a->said_waiting = false;
    a->refusals = 0;
    const sleet_value *text = &m->body[ORDER_TEXT];
    switch (m->body[ORDER_KIND].u64) {
    case ORDER_WAIT: get_ready(a, (uint32_t)m->body[ORDER_EPOCH].u64); return SLEET_OK;
    case ORDER_WORK: return start_worker(a, m, err);
    case ORDER_LEAVE:
        if (!text->size) return SLEET_END;
        return sleet_error_set(err, SLEET_ERR_WORKER, "the job failed: %.*s", (int)text->size,
                               text->data);
    default:
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "the coordinator at %s refuses this worker: %.*s", a->address,
                               (int)text->size, text->data);
    }
}

static void send_status(agent *a) {
    const sleet_value status[STATUS_SIZE] = {
        [STATUS_FINGERPRINT] = sleet_u64(a->plan->fingerprint),
        [STATUS_WORKER_COUNT] = sleet_u64(a->plan->worker_count),
        [STATUS_HOST] = sleet_text(a->host),
        [STATUS_EPOCH] = sleet_u64(a->launch.epoch),
        [STATUS_PHASE] = sleet_u64(a->phase),
        [STATUS_WAIT_STATUS] = sleet_i64(a->wait_status),
        [STATUS_SITE] = sleet_u64(a->launch.shared.memory->sites[a->index]),
        [STATUS_STATE_ID] = sleet_text(a->state_id),
    };
    control_client_send(&a->link, (sleet_values){status, STATUS_SIZE});
    a->beat_at = now(a) + heartbeat_period(a->plan);
}

/* With --worker-of @FILE, the file is read again for each dial. It may list a coordinator that is
 * gone beside the one that is not, so its addresses take turns. */
static sleet_status pick_address(agent *a, sleet_error *err) {
    const char *given = a->plan->options.worker_of;
    if (given[0] != '@') {
        snprintf(a->address, sizeof a->address, "%s", given);
        return SLEET_OK;
    }
    char listed[ADDRESSES_MAX][ADDRESS_MAX];
    unsigned count = 0;
    FILE *file = text_file_open(given + 1);
    while (file && count < ADDRESSES_MAX && fscanf(file, "%299s", listed[count]) == 1) count++;
    if (file) fclose(file);
    if (!count)
        return sleet_error_set(err, SLEET_ERR_NOT_FOUND, "%s %s", given + 1,
                               file ? "lists no address" : "cannot be read");
    memcpy(a->address, listed[a->dials++ % count], sizeof a->address);
    return SLEET_OK;
}

/* SLEET_ERR_NOT_FOUND while there is nobody to dial. */
static sleet_status find_coordinator(agent *a, tcp_endpoint *out, sleet_error *err) {
    SLEET_TRY(pick_address(a, err));
    SLEET_TRY(endpoint_resolve(a->address, out, err));
    if (!out->has_port)
        return sleet_error_set(err, SLEET_ERR_INVALID, "%s lacks a port", a->address);
    if (out->is_loopback || !a->listen.endpoint.is_loopback) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "%s is beyond loopback, so this worker needs --listen with an address "
                           "that the other hosts can reach",
                           a->address);
}

static sleet_status dial(agent *a, sleet_error *err) {
    const sleet_options *options = &a->plan->options;
    control_client_close(&a->link);
    a->heard_at = now(a);
    a->dial_at = a->heard_at + dial_period;
    if (state_folder_is_finished(options->state)) {
        log_runtime(options, SLEET_LOG_INFO, "the job in %s has finished", options->state);
        return SLEET_END;
    }
    tcp_endpoint endpoint;
    sleet_error cause;
    const sleet_status status = find_coordinator(a, &endpoint, &cause);
    if (status == SLEET_ERR_INVALID)
        return sleet_error_set(err, status, "--worker-of: %s", cause.message);
    if (!a->said_waiting)
        log_runtime(options, SLEET_LOG_INFO, "waiting for the coordinator%s%s",
                    status == SLEET_OK ? " at " : ": ",
                    status == SLEET_OK ? a->address : cause.message);
    a->said_waiting = true;
    if (status != SLEET_OK) return SLEET_OK;
    a->beat_at = SLEET_TIME_MIN;
    return control_client_open(&a->link, endpoint.text, listen_config_key(&a->listen), err);
}

static sleet_status check_link(agent *a, sleet_error *err) {
    const link_state state = a->link.state;
    if (state == LINK_CONNECTING) return now(a) >= a->dial_at ? dial(a, err) : SLEET_OK;
    if (state <= LINK_UP && now(a) - a->heard_at < agent_timeout(a->plan)) return SLEET_OK;

    if (state == LINK_REFUSED && ++a->refusals == REFUSALS_MAX)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "the coordinator at %s refuses this worker's key; give every "
                               "process the same --cluster-key file",
                               a->address);
    if (a->is_connected)
        log_runtime(&a->plan->options, SLEET_LOG_WARNING, "the coordinator at %s %s", a->address,
                    state == LINK_UP ? "is silent" : "is gone");
    a->is_connected = false;
    stop_worker(a);
    control_client_close(&a->link);
    a->dial_at = now(a) + redial_pause;
    return SLEET_OK;
}

/* A stop signal is for this process alone: a scheduler sends it to move one worker. */
static sleet_status step(agent *a, sleet_error *err) {
    if (signals_take(a->signals)) return SLEET_END;
    if (signals_take_hangup(a->signals) && a->worker) kill(a->worker, SIGHUP);
    if (a->worker && launch_reap(&a->worker, &a->wait_status)) note_exit(a);
    if (now(a) >= a->beat_at) send_status(a);
    for (control_message m; control_client_receive(&a->link, ORDER_SHAPE, &m);)
        SLEET_TRY(take_order(a, &m, err));
    SLEET_TRY(check_link(a, err));

    const int fds[] = {a->signals->fd, a->link.fd, a->link.events_fd};
    const sleet_time dial_at = a->link.state == LINK_CONNECTING ? a->dial_at : SLEET_TIME_MAX;
    wait_for_any(fds, sizeof fds / sizeof *fds,
                 clock_until(&a->plan->options, time_min(a->beat_at, dial_at)));
    return SLEET_OK;
}

static sleet_status set_up(agent *a, sleet_error *err) {
    SLEET_TRY(shared_status_create(&a->launch.shared, a->plan, err));
    SLEET_TRY(listen_config_read(&a->plan->options, &a->listen, err));
    a->launch.plan = a->plan;
    gethostname(a->host, sizeof a->host - 1);
    return SLEET_OK;
}

sleet_status agent_run(const plan *p, char *const argv[], signals *s, sleet_error *err) {
    agent a = {.plan = p, .argv = argv, .signals = s, .launch.worker_count = p->worker_count};
    sleet_status status = set_up(&a, err);
    if (status == SLEET_OK) notify_service_manager("READY=1");
    while (status == SLEET_OK) status = step(&a, err);
    launch_kill(&a.worker);
    control_client_close(&a.link);
    shared_status_release(&a.launch.shared);
    return status == SLEET_END ? SLEET_OK : status;
}
