/* Workers that are the supervisor's own children. */
#include "runtime/cluster/crew.h"
#include "runtime/cluster/launch.h"

#include <signal.h>
#include <stdlib.h>

typedef struct local_crew {
    crew base;
    coordinator *coordinator;
    char *const *argv;
    launch launch;
    bool withdrawn;
    pid_t workers[PLAN_WORKERS_MAX]; /* 0 for one that is not running */
} local_crew;

static sleet_status local_tend(crew *self, sleet_error *err) {
    (void)err;
    local_crew *c = (local_crew *)self;
    if (self->transport && !c->withdrawn && peer_links_heard_all(&c->coordinator->attempt.peers)) {
        c->withdrawn = true;
        launch_withdraw(&c->launch, c->launch.worker_count);
    }
    return SLEET_OK;
}

static sleet_status local_muster(crew *self, sleet_error *err) {
    local_crew *c = (local_crew *)self;
    launch *l = &c->launch;
    l->epoch = coordinator_epoch(c->coordinator);
    c->withdrawn = false;
    char endpoint[ENDPOINT_TEXT_MAX];
    SLEET_TRY(launch_make_folder(l, err));
    SLEET_TRY(transport_new_zeromq(launch_endpoint(l, l->worker_count, endpoint), NULL,
                                   l->worker_count + 1, &self->transport, err));
    SLEET_TRY(coordinator_begin(c->coordinator, self->transport, err));
    for (uint32_t i = 0; i < l->worker_count; i++)
        SLEET_TRY(launch_spawn(l, i, c->argv, &c->workers[i], err));
    return SLEET_OK;
}

static void local_disband(crew *self) {
    local_crew *c = (local_crew *)self;
    /* All are signalled before any is waited for, so that they die side by side. */
    for (uint32_t i = 0; i < c->launch.worker_count; i++)
        if (c->workers[i]) kill(c->workers[i], SIGKILL);
    for (uint32_t i = 0; i < c->launch.worker_count; i++) launch_kill(&c->workers[i]);
    transport_free(self->transport);
    self->transport = NULL;
    launch_remove_folder(&c->launch);
}

static bool local_has_ended(crew *self, uint32_t index, int *ending) {
    return launch_reap(&((local_crew *)self)->workers[index], ending);
}

static void local_free(crew *self, farewell why) {
    (void)why;
    board_release(&((local_crew *)self)->launch.board);
    free(self);
}

sleet_status crew_new_local(coordinator *c, char *const argv[], crew **out, sleet_error *err) {
    local_crew *self = malloc(sizeof *self);
    if (!self) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    *self = (local_crew){
        .base = {NULL, -1, NULL, local_tend, local_muster, local_disband, local_has_ended,
                 local_free},
        .coordinator = c,
        .argv = argv,
        .launch = {.worker_count = c->plan->worker_count,
                   .lock_fd = c->plan->mode == SLEET_CHECKPOINTED ? c->folder.lock_fd : -1},
    };
    *out = &self->base;
    SLEET_TRY(board_create(&self->launch.board, c->plan, err));
    self->base.sites = self->launch.board.memory->sites;
    return SLEET_OK;
}
