#include "runtime/cluster/launch.h"

#include "runtime/storage/files.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sleet/cluster.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char ipc_scheme[] = "ipc://";

const char *launch_endpoint(const launch *l, uint32_t node, char text[ENDPOINT_TEXT_MAX]) {
    snprintf(text, ENDPOINT_TEXT_MAX, "%s%s/%" PRIu32, ipc_scheme, l->address, node);
    return text;
}

sleet_status launch_make_folder(launch *l, sleet_error *err) {
    static const char pattern[] = "/sleet-XXXXXX";
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) + sizeof pattern > sizeof l->address)
        parent = "/tmp";
    snprintf(l->address, sizeof l->address, "%s%s", parent, pattern);
    if (mkdtemp(l->address)) return SLEET_OK;
    l->address[0] = '\0';
    return file_error(err, "make a folder for sockets in", parent);
}

/* The entries, and then the variables of this process that they do not replace; or NULL. */
static char **environment_with(sleet_fields entries) {
    size_t count = 0;
    while (environ[count]) count++;
    char **environment = calloc(entries.count + count + 1, sizeof *environment);
    if (!environment) return NULL;
    char **end = mempcpy(environment, entries.names, entries.count * sizeof *environment);
    for (char **own = environ; *own; own++) {
        bool is_replaced = false;
        for (size_t i = 0; i < entries.count; i++)
            is_replaced |= strncmp(entries.names[i], *own, strcspn(*own, "=") + 1) == 0;
        if (!is_replaced) *end++ = *own;
    }
    return environment;
}

sleet_status launch_self(const launch_command *command, pid_t *out, sleet_error *err) {
    char **environment = environment_with(command->entries);
    if (!environment) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    errno = command->folder ? posix_spawn_file_actions_addchdir_np(&actions, command->folder) : 0;

    /* A descriptor that is duplicated onto itself stays open across the exec. */
    for (size_t i = 0; errno == 0 && i < command->fd_count; i++)
        errno = posix_spawn_file_actions_adddup2(&actions, command->fds[i], command->fds[i]);
    if (errno == 0)
        errno = posix_spawn(out, "/proc/self/exe", &actions, NULL, command->argv, environment);
    const sleet_status status =
        errno ? file_error(err, "start another process of", command->argv[0]) : SLEET_OK;
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return status;
}

/* Keyed state is read at random, so on small pages most reads miss the TLB too. Malloc is therefore
 * told to ask for transparent huge pages, though not for buffers of a mebibyte, which are seldom
 * filled. A live job mostly waits for its input, and a half-empty huge page would be a large share
 * of its memory, so it stays on small pages. Its lower threshold returns an outgrown buffer to the
 * system at once. */
static const char *malloc_settings(const plan *p) {
    for (size_t i = 0; i < p->node_count; i++)
        if (p->nodes[i].traits & SLEET_LIVE)
            return "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=131072";
    return "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=1048576";
}

sleet_status launch_spawn(const launch *l, uint32_t index, char *const argv[], pid_t *out,
                          sleet_error *err) {
    const sleet_options *options = &l->plan->options;
    char worker[LAUNCH_ADDRESS_MAX + 100], state[sizeof STATE_VARIABLE + PATH_MAX];
    snprintf(worker, sizeof worker,
             LAUNCH_VARIABLE "=%" PRIu32 " %" PRIu32 " %" PRIu32 " %d %d %d %s", index,
             l->worker_count, l->epoch, getpid(), l->lock_fd, l->shared.fd, l->address);
    snprintf(state, sizeof state, STATE_VARIABLE "=%s", options->state ? options->state : "");
    const char *entries[4] = {worker, state};
    size_t count = 2;
    if (options->findings && options->findings->size) entries[count++] = options->findings->data;
    if (!getenv("GLIBC_TUNABLES")) entries[count++] = malloc_settings(l->plan);

    l->shared.memory->sites[index] = 0;
    quarantine_renew(&l->shared.memory->quarantine, index);
    return launch_self(&(launch_command){.argv = argv,
                                         .entries = {entries, count},
                                         .fds = (const int[]){l->shared.fd, l->lock_fd},
                                         .fd_count = l->lock_fd >= 0 ? 2 : 1},
                       out, err);
}

const char *launch_inherited(const char *variable) {
    return getenv(LAUNCH_VARIABLE) || getenv(DRAIN_VARIABLE) ? getenv(variable) : NULL;
}

const char *sleet_inherited_state(void) {
    const char *state = launch_inherited(STATE_VARIABLE);
    return state && *state ? state : NULL;
}

bool launch_reap(pid_t *pid, int *wait_status) {
    *wait_status = 0;
    if (!*pid || waitpid(*pid, wait_status, WNOHANG) == 0) return false;
    *pid = 0;
    return true;
}

void launch_kill(pid_t *pid) {
    if (!*pid) return;
    kill(*pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
    *pid = 0;
}

bool launch_is_fault(int wait_status) {
    return !WIFSIGNALED(wait_status) || WTERMSIG(wait_status) != SIGKILL;
}

sleet_status launch_join(launch *l, const char *variable, uint32_t *index, pid_t *parent,
                         sleet_error *err) {
    *l = (launch){0};
    int address_at = 0;
    sscanf(variable, "%" SCNu32 " %" SCNu32 " %" SCNu32 " %d %d %d %n", index, &l->worker_count,
           &l->epoch, parent, &l->lock_fd, &l->shared.fd, &address_at);
    if (!address_at || *index >= l->worker_count)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               LAUNCH_VARIABLE " is for a supervisor to set; unset it");
    snprintf(l->address, sizeof l->address, "%s", variable + address_at);
    if (l->lock_fd >= 0) fcntl(l->lock_fd, F_SETFD, FD_CLOEXEC);
    return shared_status_map(&l->shared, l->shared.fd, err);
}

void launch_unlink(const launch *l, uint32_t node) {
    char text[ENDPOINT_TEXT_MAX];
    unlink(launch_endpoint(l, node, text) + strlen(ipc_scheme));
    rmdir(l->address);
}

void launch_remove_folder(launch *l) {
    for (uint32_t node = 0; l->address[0] && node <= l->worker_count; node++)
        launch_unlink(l, node);
    l->address[0] = '\0';
}
