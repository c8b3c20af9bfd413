/* Workers on other hosts. Their agents are guests of the coordinator. For each epoch, the first
 * guests that are ready for it get the seats, and any others wait as spares. */
#include "runtime/cluster/crew.h"
#include "runtime/cluster/remote.h"
#include "runtime/log.h"
#include "runtime/record.h"
#include "runtime/storage/epoch.h"
#include "runtime/worker/worker.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* One that comes when the house is full gets no answer, and keeps calling. */
enum { GUESTS_MAX = 2 * PLAN_WORKERS_MAX, HOST_SHOWN_MAX = 80 };

typedef struct guest {
    caller_id id;
    char host[HOST_SHOWN_MAX];
    sleet_time heard_at;
    uint32_t epoch; /* as it last said */
    agent_phase phase;
    uint32_t seat; /* or NO_WORKER */
} guest;

typedef struct seat {
    bool has_ended;
    int ending;
} seat;

typedef struct remote_crew {
    crew base;
    coordinator *coordinator;
    station station;
    switchboard switchboard;
    sleet_time beat_at;
    guest guests[GUESTS_MAX];
    size_t guest_count;
    seat seats[PLAN_WORKERS_MAX];
    uint32_t sites[PLAN_WORKERS_MAX];
} remote_crew;

static const sleet_options *options_of(const remote_crew *c) {
    return &c->coordinator->plan->options;
}

static bool send_order(remote_crew *c, caller_id to, order_kind kind, uint32_t index,
                       const char *text) {
    const sleet_value order[ORDER_SIZE] = {
        [ORDER_KIND] = sleet_u64(kind),
        [ORDER_EPOCH] = sleet_u64(coordinator_epoch(c->coordinator)),
        [ORDER_INDEX] = sleet_u64(index),
        [ORDER_TEXT] = sleet_text(text),
    };
    return switchboard_send(&c->switchboard, to, (sleet_values){order, ORDER_SIZE});
}

static bool instruct(remote_crew *c, const guest *g) {
    if (g->seat == NO_WORKER) return send_order(c, g->id, ORDER_WAIT, 0, "");
    return send_order(c, g->id, ORDER_WORK, g->seat, c->base.transport->endpoint);
}

/* Coming and going */

static guest *find_guest(remote_crew *c, caller_id id) {
    for (guest *g = c->guests; g < c->guests + c->guest_count; g++)
        if (memcmp(g->id.bytes, id.bytes, sizeof id.bytes) == 0) return g;
    return NULL;
}

static void forget(remote_crew *c, guest *g) {
    if (g->seat != NO_WORKER && !c->seats[g->seat].has_ended)
        c->seats[g->seat] = (seat){true, ENDING_UNKNOWN};
    memmove(g, g + 1, (size_t)(c->guests + --c->guest_count - g) * sizeof *g);
}

static sleet_status examine(const remote_crew *c, const control_message *m, sleet_error *why) {
    const plan *p = c->coordinator->plan;
    const sleet_value *standing = m->body;
    if (m->version != WIRE_VERSION)
        return sleet_error_set(why, SLEET_ERR_INVALID,
                               "it speaks wire version %" PRIu64 ", and the coordinator %d",
                               m->version, WIRE_VERSION);
    if (standing[STANDING_WORKER_COUNT].u64 != p->worker_count)
        return sleet_error_set(why, SLEET_ERR_INVALID,
                               "it has --workers %" PRIu64 ", and the coordinator %" PRIu32,
                               standing[STANDING_WORKER_COUNT].u64, p->worker_count);
    if (standing[STANDING_FINGERPRINT].u64 != p->fingerprint)
        return sleet_error_set(why, SLEET_ERR_INVALID,
                               "it has another topology than the coordinator; run the same "
                               "program with the same flags on every host");
    if (standing[STANDING_EPOCH].u64 != coordinator_epoch(c->coordinator) ||
        value_is_text(&standing[STANDING_STATE_ID], c->coordinator->folder.current.state_id))
        return SLEET_OK;
    return sleet_error_set(why, SLEET_ERR_INVALID,
                           "its --state is not the coordinator's folder, or is mounted so that "
                           "hosts do not see one another's locks");
}

static void name_host(const control_message *m, char host[HOST_SHOWN_MAX]) {
    const sleet_value name =
        m->version == WIRE_VERSION ? m->body[STANDING_HOST] : sleet_text("some host");
    snprintf(host, HOST_SHOWN_MAX, "%.*s", (int)name.size, name.data);
}

static void refuse(remote_crew *c, caller_id id, const control_message *m, const char *why) {
    char host[HOST_SHOWN_MAX];
    name_host(m, host);
    log_runtime(options_of(c), SLEET_LOG_WARNING, "refused a worker on %s: %s", host, why);
    send_order(c, id, ORDER_REFUSE, 0, why);
    guest *g = find_guest(c, id);
    if (g) forget(c, g);
}

static guest *admit(remote_crew *c, caller_id id, const control_message *m) {
    if (c->guest_count == GUESTS_MAX) return NULL;
    guest *g = &c->guests[c->guest_count++];
    *g = (guest){.id = id, .seat = NO_WORKER};
    name_host(m, g->host);
    instruct(c, g);
    return g;
}

static void take_standing(remote_crew *c, caller_id id, const control_message *m) {
    sleet_error why;
    if (examine(c, m, &why) != SLEET_OK) {
        refuse(c, id, m, why.message);
        return;
    }
    guest *g = find_guest(c, id);
    if (!g && !(g = admit(c, id, m))) return;
    g->heard_at = clock_monotonic(options_of(c));
    g->epoch = (uint32_t)m->body[STANDING_EPOCH].u64;
    g->phase = (agent_phase)m->body[STANDING_PHASE].u64;
    if (g->seat == NO_WORKER) return;
    c->sites[g->seat] = (uint32_t)m->body[STANDING_SITE].u64;
    if (g->phase == AGENT_BEREFT)
        c->seats[g->seat] = (seat){true, (int)m->body[STANDING_ENDING].i64};
}

static void take_standings(remote_crew *c) {
    control_message m;
    for (caller_id id; switchboard_receive(&c->switchboard, STANDING_SHAPE, &id, &m);)
        take_standing(c, id, &m);
}

/* A coordinator that has been replaced says nothing, so that its agents look for the new one. */
static sleet_status remote_tend(crew *self, sleet_error *err) {
    remote_crew *c = (remote_crew *)self;
    const plan *p = c->coordinator->plan;
    const sleet_time now = clock_monotonic(&p->options);
    if (now >= c->beat_at)
        SLEET_TRY(epoch_check(p->options.state, c->coordinator->folder.epoch, err));
    take_standings(c);
    if (now < c->beat_at) return SLEET_OK;
    c->beat_at = now + heartbeat_period(p) / 2; /* so that it is due at each of the supervisor's */
    for (size_t i = c->guest_count; i-- > 0;)
        if (now - c->guests[i].heard_at >= coordinator_patience(p) || !instruct(c, &c->guests[i]))
            forget(c, &c->guests[i]);
    take_standings(c); /* a send may have taken the descriptor's signal */
    return SLEET_OK;
}

/* Attempts */

static bool is_ready(const remote_crew *c, const guest *g) {
    return g->epoch == coordinator_epoch(c->coordinator) && g->phase == AGENT_READY;
}

static sleet_status remote_muster(crew *self, sleet_error *err) {
    remote_crew *c = (remote_crew *)self;
    const uint32_t count = c->coordinator->plan->worker_count;
    uint32_t missing = count;
    for (size_t i = 0; missing && i < c->guest_count; i++) missing -= is_ready(c, &c->guests[i]);
    c->coordinator->missing_workers = missing;
    if (missing) return SLEET_AGAIN;

    SLEET_TRY(transport_new_zeromq(c->station.endpoint.any_port, station_key(&c->station),
                                   count + 1, &self->transport, err));
    SLEET_TRY(coordinator_begin(c->coordinator, self->transport, err));
    uint32_t index = 0;
    for (guest *g = c->guests; index < count; g++) {
        if (!is_ready(c, g)) continue;
        g->seat = index++;
        c->seats[g->seat] = (seat){0};
        log_runtime(options_of(c), SLEET_LOG_INFO, "epoch %" PRIu32 ": worker %" PRIu32 " is on %s",
                    g->epoch, g->seat, g->host);
    }
    c->beat_at = SLEET_TIME_MIN;
    return SLEET_OK;
}

/* The agents hear of it with the next epoch's number. */
static void remote_disband(crew *self) {
    remote_crew *c = (remote_crew *)self;
    for (size_t i = 0; i < c->guest_count; i++) c->guests[i].seat = NO_WORKER;
    memset(c->sites, 0, sizeof c->sites);
    transport_free(self->transport);
    self->transport = NULL;
    c->beat_at = SLEET_TIME_MIN;
}

static bool remote_has_ended(crew *self, uint32_t index, int *ending) {
    const seat *s = &((remote_crew *)self)->seats[index];
    *ending = s->ending;
    return s->has_ended;
}

static void remote_free(crew *self, farewell why) {
    remote_crew *c = (remote_crew *)self;
    if (why.is_final &&
        epoch_check(options_of(c)->state, c->coordinator->folder.epoch, NULL) == SLEET_OK)
        for (size_t i = 0; i < c->guest_count; i++)
            send_order(c, c->guests[i].id, ORDER_LEAVE, 0, why.failure ? why.failure : "");
    switchboard_close(&c->switchboard);
    free(c);
}

sleet_status crew_new_remote(coordinator *c, crew **out, sleet_error *err) {
    remote_crew *self = calloc(1, sizeof *self);
    if (!self) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    self->base = (crew){
        NULL,       -1, self->sites, remote_tend, remote_muster, remote_disband, remote_has_ended,
        remote_free};
    self->coordinator = c;
    *out = &self->base;
    const sleet_options *options = &c->plan->options;
    SLEET_TRY(station_read(options, &self->station, err));
    SLEET_TRY(switchboard_open(&self->switchboard, self->station.endpoint.text,
                               station_key(&self->station), err));
    self->base.fd = self->switchboard.fd;
    log_runtime(options, SLEET_LOG_INFO, "waiting for workers at %s",
                self->switchboard.endpoint + strlen(TCP_SCHEME));
    return SLEET_OK;
}
