/* How a supervisor and the workers that it starts find one another: a private folder with a socket
 * for each, and an environment variable that tells a worker its place. Once all are connected the
 * folder is removed, so that even a killed job leaves nothing behind. */
#ifndef RUNTIME_LAUNCH_H
#define RUNTIME_LAUNCH_H

#include <sleet/options.h>
#include <sleet/topology.h>
#include <sys/types.h>

#define LAUNCH_VARIABLE "SLEET_WORKER"

/* A socket's path has at most 107 bytes. */
enum { LAUNCH_FOLDER_MAX = 80, LAUNCH_TEXT_MAX = 160 };

typedef struct launch {
    char folder[LAUNCH_FOLDER_MAX];
    uint32_t worker_count, epoch;
    pid_t supervisor;
    int lock_fd; /* the state folder's, which a worker keeps open for as long as it lives; or -1 */

    /* By worker: the node that it is running, from 1. This is a file that all have mapped, so that
     * the supervisor can name the component whatever a worker died of. */
    volatile uint32_t *sites;
} launch;

/* Supervisor. launch_release is due even if this fails. */
sleet_status launch_create(launch *l, uint32_t worker_count, uint32_t epoch, int lock_fd,
                           sleet_error *err);
sleet_status launch_spawn(const launch *l, uint32_t index, char *const argv[], pid_t *out,
                          sleet_error *err);
void launch_release(launch *l);

/* Worker, given the variable's value. */
sleet_status launch_join(launch *l, const char *variable, uint32_t *index, sleet_error *err);

/* Returns `text`. */
const char *launch_endpoint(const launch *l, uint32_t node, char text[LAUNCH_TEXT_MAX]);

/* Removes what a node had in the folder, once all have connected to it; the last removes the rest.
 */
void launch_withdraw(const launch *l, uint32_t node);

/* The whole life of a worker process. */
_Noreturn void launch_run_worker(const char *variable, const sleet_topology *topology,
                                 const sleet_options *options);

#endif
