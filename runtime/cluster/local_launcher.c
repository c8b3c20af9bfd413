/* Workers that are the supervisor's own children. */
#include "runtime/cluster/launch.h"
#include "runtime/cluster/launcher.h"

#include <signal.h>
#include <stdlib.h>

typedef struct local_launcher {
    launcher base;
    coordinator *coordinator;
    char *const *argv;
    launch launch;
    bool unlinked;
    pid_t workers[PLAN_WORKERS_MAX]; /* 0 for one that is not running */
} local_launcher;

static sleet_status local_poll(launcher *self, sleet_error *err) {
    (void)err;
    local_launcher *local = (local_launcher *)self;
    if (self->transport && !local->unlinked &&
        peer_links_heard_all(&local->coordinator->attempt.peers)) {
        local->unlinked = true;
        launch_unlink(&local->launch, local->launch.worker_count);
    }
    return SLEET_OK;
}

static sleet_status local_start(launcher *self, sleet_error *err) {
    local_launcher *local = (local_launcher *)self;
    launch *l = &local->launch;
    l->epoch = coordinator_epoch(local->coordinator);
    local->unlinked = false;
    char endpoint[ENDPOINT_TEXT_MAX];
    SLEET_TRY(launch_make_folder(l, err));
    SLEET_TRY(transport_new_zeromq(launch_endpoint(l, l->worker_count, endpoint), NULL,
                                   l->worker_count + 1, &self->transport, err));
    SLEET_TRY(coordinator_begin(local->coordinator, self->transport, err));
    for (uint32_t i = 0; i < l->worker_count; i++)
        SLEET_TRY(launch_spawn(l, i, local->argv, &local->workers[i], err));
    return SLEET_OK;
}

static void local_stop(launcher *self) {
    local_launcher *local = (local_launcher *)self;
    /* All are signalled before any is waited for, so that they die side by side. */
    for (uint32_t i = 0; i < local->launch.worker_count; i++)
        if (local->workers[i]) kill(local->workers[i], SIGKILL);
    for (uint32_t i = 0; i < local->launch.worker_count; i++) launch_kill(&local->workers[i]);
    launch_remove_folder(&local->launch);
}

static bool local_has_ended(launcher *self, uint32_t index, int *wait_status) {
    return launch_reap(&((local_launcher *)self)->workers[index], wait_status);
}

static void local_hang_up(launcher *self) {
    const local_launcher *local = (local_launcher *)self;
    for (uint32_t i = 0; i < local->launch.worker_count; i++)
        if (local->workers[i]) kill(local->workers[i], SIGHUP);
}

static void local_free(launcher *self, exit_reason why) {
    (void)why;
    shared_status_release(&((local_launcher *)self)->launch.shared);
    free(self);
}

sleet_status launcher_new_local(coordinator *c, char *const argv[], launcher **out,
                                sleet_error *err) {
    local_launcher *self = malloc(sizeof *self);
    if (!self) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    *self = (local_launcher){
        .base = {.fd = -1,
                 .poll = local_poll,
                 .start = local_start,
                 .stop = local_stop,
                 .has_ended = local_has_ended,
                 .hang_up = local_hang_up,
                 .free = local_free},
        .coordinator = c,
        .argv = argv,
        .launch = {.worker_count = c->plan->worker_count,
                   .plan = c->plan,
                   .lock_fd = c->plan->mode == SLEET_CHECKPOINTED ? c->folder.lock_fd : -1},
    };
    *out = &self->base;
    SLEET_TRY(shared_status_create(&self->launch.shared, c->plan, err));
    self->base.sites = self->launch.shared.memory->sites;
    self->base.quarantine = &self->launch.shared.memory->quarantine;
    return SLEET_OK;
}
