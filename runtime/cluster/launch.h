/* How a worker process is started, by a supervisor or by an agent: as the same program, with an
 * environment variable that gives its number and where to connect.
 *
 * On one machine all meet in a private folder with a socket for each. Once they are connected the
 * folder is removed, so that even a killed job leaves nothing behind. */
#ifndef RUNTIME_LAUNCH_H
#define RUNTIME_LAUNCH_H

#include "runtime/cluster/shared_status.h"
#include "runtime/transport/endpoint.h"
#include <sys/types.h>

#define LAUNCH_VARIABLE "SLEET_WORKER"

/* Set in a program that is started again to drain its job; see drain.h. */
#define DRAIN_VARIABLE "SLEET_DRAIN"

/* The flags that the --config file had when the job was started, each ended by a newline. */
#define CONFIG_VARIABLE "SLEET_CONFIG_FLAGS"

/* The job's state folder, or empty. */
#define STATE_VARIABLE "SLEET_JOB_STATE"

enum { LAUNCH_ADDRESS_MAX = 80 };

typedef struct launch {
    char address[LAUNCH_ADDRESS_MAX]; /* the folder; across hosts, the coordinator's endpoint */
    uint32_t worker_count, epoch;
    int lock_fd; /* the state folder's, which a worker keeps open for as long as it lives; or -1 */
    shared_status shared;
    const plan *plan; /* the parent's */
} launch;

/* Starts this program again. */
typedef struct launch_command {
    char *const *argv;
    sleet_fields entries; /* "NAME=value", for its environment */
    const char *folder;   /* to work in: this process's */
    const int *fds;       /* that it inherits */
    size_t fd_count;
} launch_command;

sleet_status launch_self(const launch_command *command, pid_t *out, sleet_error *err);

/* One of the variables above, if a supervisor or an agent started this process; else NULL. */
const char *launch_inherited(const char *variable);

/* The parent's side. */
sleet_status launch_make_folder(launch *l, sleet_error *err);
sleet_status launch_spawn(const launch *l, uint32_t index, char *const argv[], pid_t *out,
                          sleet_error *err);

/* launch_reap returns true, and sets `wait_status`, if the process has ended. launch_kill kills it
 * and waits. Both set *pid to 0 once it is gone, and do nothing if it is 0. */
bool launch_reap(pid_t *pid, int *wait_status);
void launch_kill(pid_t *pid);

/* Whether a process died by its own doing. SIGKILL comes from outside. */
bool launch_is_fault(int wait_status);

/* The worker's side, given the variable's value. */
sleet_status launch_join(launch *l, const char *variable, uint32_t *index, pid_t *parent,
                         sleet_error *err);

/* A node's socket in the folder. Returns `text`. */
const char *launch_endpoint(const launch *l, uint32_t node, char text[ENDPOINT_TEXT_MAX]);

/* Removes a node's socket, once all have connected to it; the last removes the folder. */
void launch_unlink(const launch *l, uint32_t node);
void launch_remove_folder(launch *l);

/* The whole life of a worker process. */
_Noreturn void launch_run_worker(const char *variable, const sleet_topology *topology,
                                 const sleet_options *options);

#endif
