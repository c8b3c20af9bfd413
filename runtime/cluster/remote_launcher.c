/* Workers on other hosts. In each epoch, the first agents that are ready for it get the worker
 * slots, and any others wait as spares. */
#include "runtime/cluster/launcher.h"
#include "runtime/cluster/remote.h"
#include "runtime/log.h"
#include "runtime/record.h"
#include "runtime/storage/epoch.h"
#include "runtime/worker/worker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* An agent past this limit gets no answer, and keeps trying. */
enum { AGENTS_MAX = 2 * PLAN_WORKERS_MAX, HOST_SHOWN_MAX = 80 };

typedef struct remote_agent {
    client_id id;
    char host[HOST_SHOWN_MAX];
    sleet_time heard_at;
    uint32_t epoch; /* as it last said */
    agent_phase phase;
    uint32_t slot; /* or NO_WORKER */
} remote_agent;

typedef struct slot {
    bool has_ended;
    int wait_status;
} slot;

typedef struct remote_launcher {
    launcher base;
    coordinator *coordinator;
    listen_config listen;
    control_server server;
    sleet_time beat_at;
    remote_agent agents[AGENTS_MAX];
    size_t agent_count;
    slot slots[PLAN_WORKERS_MAX];
    uint32_t sites[PLAN_WORKERS_MAX];
} remote_launcher;

static const sleet_options *options_of(const remote_launcher *l) {
    return &l->coordinator->plan->options;
}

static bool send_order(remote_launcher *l, client_id to, order_kind kind, uint32_t index,
                       const char *text) {
    const sleet_value order[ORDER_SIZE] = {
        [ORDER_KIND] = sleet_u64(kind),
        [ORDER_EPOCH] = sleet_u64(coordinator_epoch(l->coordinator)),
        [ORDER_INDEX] = sleet_u64(index),
        [ORDER_TEXT] = sleet_text(text),
    };
    return control_server_send(&l->server, to, (sleet_values){order, ORDER_SIZE});
}

static bool instruct(remote_launcher *l, const remote_agent *a) {
    if (a->slot == NO_WORKER) return send_order(l, a->id, ORDER_WAIT, 0, "");
    return send_order(l, a->id, ORDER_WORK, a->slot, l->base.transport->endpoint);
}

/* Agents joining and leaving */

static remote_agent *find_agent(remote_launcher *l, client_id id) {
    for (remote_agent *a = l->agents; a < l->agents + l->agent_count; a++)
        if (memcmp(a->id.bytes, id.bytes, sizeof id.bytes) == 0) return a;
    return NULL;
}

static void forget(remote_launcher *l, remote_agent *a) {
    if (a->slot != NO_WORKER && !l->slots[a->slot].has_ended)
        l->slots[a->slot] = (slot){true, WAIT_STATUS_UNKNOWN};
    memmove(a, a + 1, (size_t)(l->agents + --l->agent_count - a) * sizeof *a);
}

static sleet_status check_agent(const remote_launcher *l, const control_message *m,
                                sleet_error *why) {
    const plan *p = l->coordinator->plan;
    const sleet_value *status = m->body;
    if (m->version != WIRE_VERSION)
        return sleet_error_set(why, SLEET_ERR_INVALID,
                               "it speaks wire version %" PRIu64 ", and the coordinator %d",
                               m->version, WIRE_VERSION);
    if (status[STATUS_WORKER_COUNT].u64 != p->worker_count)
        return sleet_error_set(why, SLEET_ERR_INVALID,
                               "it has --workers %" PRIu64 ", and the coordinator %" PRIu32,
                               status[STATUS_WORKER_COUNT].u64, p->worker_count);
    if (status[STATUS_FINGERPRINT].u64 != p->fingerprint)
        return sleet_error_set(why, SLEET_ERR_INVALID,
                               "it has another topology than the coordinator; run the same "
                               "program with the same flags on every host");
    if (status[STATUS_EPOCH].u64 != coordinator_epoch(l->coordinator) ||
        value_is_text(&status[STATUS_STATE_ID], l->coordinator->folder.current.state_id))
        return SLEET_OK;
    return sleet_error_set(why, SLEET_ERR_INVALID,
                           "its --state is not the coordinator's folder, or is mounted so that "
                           "hosts do not see one another's locks");
}

static void name_host(const control_message *m, char host[HOST_SHOWN_MAX]) {
    const sleet_value name =
        m->version == WIRE_VERSION ? m->body[STATUS_HOST] : sleet_text("some host");
    snprintf(host, HOST_SHOWN_MAX, "%.*s", (int)name.size, name.data);
}

static void refuse(remote_launcher *l, client_id id, const control_message *m, const char *why) {
    char host[HOST_SHOWN_MAX];
    name_host(m, host);
    log_runtime(options_of(l), SLEET_LOG_WARNING, "refused a worker on %s: %s", host, why);
    send_order(l, id, ORDER_REFUSE, 0, why);
    remote_agent *a = find_agent(l, id);
    if (a) forget(l, a);
}

static remote_agent *admit(remote_launcher *l, client_id id, const control_message *m) {
    if (l->agent_count == AGENTS_MAX) return NULL;
    remote_agent *a = &l->agents[l->agent_count++];
    *a = (remote_agent){.id = id, .slot = NO_WORKER};
    name_host(m, a->host);
    instruct(l, a);
    return a;
}

static void take_status(remote_launcher *l, client_id id, const control_message *m) {
    sleet_error why;
    if (check_agent(l, m, &why) != SLEET_OK) {
        refuse(l, id, m, why.message);
        return;
    }
    remote_agent *a = find_agent(l, id);
    if (!a && !(a = admit(l, id, m))) return;
    a->heard_at = clock_monotonic(options_of(l));
    a->epoch = (uint32_t)m->body[STATUS_EPOCH].u64;
    a->phase = (agent_phase)m->body[STATUS_PHASE].u64;
    if (a->slot == NO_WORKER) return;
    l->sites[a->slot] = (uint32_t)m->body[STATUS_SITE].u64;
    if (a->phase == AGENT_WORKER_EXITED)
        l->slots[a->slot] = (slot){true, (int)m->body[STATUS_WAIT_STATUS].i64};
}

static void take_statuses(remote_launcher *l) {
    control_message m;
    for (client_id id; control_server_receive(&l->server, STATUS_SHAPE, &id, &m);)
        take_status(l, id, &m);
}

/* A coordinator that has been replaced says nothing, so that its agents look for the new one. */
static sleet_status remote_poll(launcher *self, sleet_error *err) {
    remote_launcher *l = (remote_launcher *)self;
    const plan *p = l->coordinator->plan;
    const sleet_time now = clock_monotonic(&p->options);
    if (now >= l->beat_at)
        SLEET_TRY(epoch_check(p->options.state, l->coordinator->folder.epoch, err));
    take_statuses(l);
    if (now < l->beat_at) return SLEET_OK;
    /* Half a period, so that a beat is due each time the supervisor wakes for its own. */
    l->beat_at = now + heartbeat_period(p) / 2;
    for (size_t i = l->agent_count; i-- > 0;)
        if (now - l->agents[i].heard_at >= coordinator_timeout(p) || !instruct(l, &l->agents[i]))
            forget(l, &l->agents[i]);
    take_statuses(l); /* ZMQ_FD is edge-triggered, and a send can consume the edge */
    return SLEET_OK;
}

/* Attempts */

static bool is_ready(const remote_launcher *l, const remote_agent *a) {
    return a->epoch == coordinator_epoch(l->coordinator) && a->phase == AGENT_READY;
}

static sleet_status remote_start(launcher *self, sleet_error *err) {
    remote_launcher *l = (remote_launcher *)self;
    const uint32_t count = l->coordinator->plan->worker_count;
    uint32_t missing = count;
    for (size_t i = 0; missing && i < l->agent_count; i++) missing -= is_ready(l, &l->agents[i]);
    l->coordinator->missing_workers = missing;
    if (missing) return SLEET_AGAIN;

    SLEET_TRY(transport_new_zeromq(l->listen.endpoint.any_port, listen_config_key(&l->listen),
                                   count + 1, &self->transport, err));
    SLEET_TRY(coordinator_begin(l->coordinator, self->transport, err));
    uint32_t index = 0;
    for (remote_agent *a = l->agents; index < count; a++) {
        if (!is_ready(l, a)) continue;
        a->slot = index++;
        l->slots[a->slot] = (slot){0};
        log_runtime(options_of(l), SLEET_LOG_INFO, "epoch %" PRIu32 ": worker %" PRIu32 " is on %s",
                    a->epoch, a->slot, a->host);
    }
    l->beat_at = SLEET_TIME_MIN;
    return SLEET_OK;
}

/* Each agent kills its worker when an order brings it the next epoch's number. */
static void remote_stop(launcher *self) {
    remote_launcher *l = (remote_launcher *)self;
    for (size_t i = 0; i < l->agent_count; i++) l->agents[i].slot = NO_WORKER;
    memset(l->sites, 0, sizeof l->sites);
    l->beat_at = SLEET_TIME_MIN;
}

static bool remote_has_ended(launcher *self, uint32_t index, int *wait_status) {
    const slot *s = &((remote_launcher *)self)->slots[index];
    *wait_status = s->wait_status;
    return s->has_ended;
}

static void remote_free(launcher *self, exit_reason why) {
    remote_launcher *l = (remote_launcher *)self;
    if (why.is_final &&
        epoch_check(options_of(l)->state, l->coordinator->folder.epoch, NULL) == SLEET_OK)
        for (size_t i = 0; i < l->agent_count; i++)
            send_order(l, l->agents[i].id, ORDER_LEAVE, 0, why.failure ? why.failure : "");
    control_server_close(&l->server);
    free(l);
}

sleet_status launcher_new_remote(coordinator *c, launcher **out, sleet_error *err) {
    remote_launcher *self = calloc(1, sizeof *self);
    if (!self) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    self->base = (launcher){.sites = self->sites,
                            .poll = remote_poll,
                            .start = remote_start,
                            .stop = remote_stop,
                            .has_ended = remote_has_ended,
                            .free = remote_free};
    self->coordinator = c;
    *out = &self->base;
    const sleet_options *options = &c->plan->options;
    SLEET_TRY(listen_config_read(options, &self->listen, err));
    SLEET_TRY(control_server_open(&self->server, self->listen.endpoint.text,
                                  listen_config_key(&self->listen), err));
    self->base.fd = self->server.fd;
    log_runtime(options, SLEET_LOG_INFO, "waiting for workers at %s",
                self->server.endpoint + strlen(TCP_SCHEME));
    return SLEET_OK;
}
