#include "runtime/supervisor/launch.h"

#include "runtime/recovery/files.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const char ipc_scheme[] = "ipc://";

const char *launch_endpoint(const launch *l, uint32_t node, char text[LAUNCH_TEXT_MAX]) {
    snprintf(text, LAUNCH_TEXT_MAX, "%s%s/%" PRIu32, ipc_scheme, l->folder, node);
    return text;
}

static const char *sites_path(const launch *l, char text[LAUNCH_TEXT_MAX]) {
    snprintf(text, LAUNCH_TEXT_MAX, "%s/sites", l->folder);
    return text;
}

static size_t sites_bytes(const launch *l) {
    return l->worker_count * sizeof *l->sites;
}

static sleet_status map_sites(launch *l, sleet_error *err) {
    char path[LAUNCH_TEXT_MAX];
    const int fd = open(sites_path(l, path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) return file_error(err, "open", path);
    void *sites = MAP_FAILED;
    errno = posix_fallocate(fd, 0, (off_t)sites_bytes(l));
    if (errno == 0) sites = mmap(NULL, sites_bytes(l), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    const sleet_status status = sites == MAP_FAILED ? file_error(err, "write", path) : SLEET_OK;
    if (status == SLEET_OK) l->sites = sites;
    close(fd);
    return status;
}

sleet_status launch_create(launch *l, uint32_t worker_count, uint32_t epoch, int lock_fd,
                           sleet_error *err) {
    static const char pattern[] = "/sleet-XXXXXX";
    *l = (launch){"", worker_count, epoch, getpid(), lock_fd, NULL};
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) + sizeof pattern > sizeof l->folder)
        parent = "/tmp";
    snprintf(l->folder, sizeof l->folder, "%s%s", parent, pattern);
    if (mkdtemp(l->folder)) return map_sites(l, err);
    l->folder[0] = '\0';
    return file_error(err, "make a folder for sockets in", parent);
}

/* This process's environment with one more entry, or NULL.
 *
 * Keyed state is read at random, so on small pages most reads miss the TLB too. Unless the user has
 * settings of their own for it, the workers' malloc is told to ask for transparent huge pages. */
static char **environment_with(char *entry) {
    size_t count = 0;
    while (environ[count]) count++;
    char **environment = calloc(count + 3, sizeof *environment);
    if (!environment) return NULL;
    memcpy(environment, environ, count * sizeof *environ);
    environment[count++] = entry;
    if (!getenv("GLIBC_TUNABLES")) environment[count] = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1";
    return environment;
}

sleet_status launch_spawn(const launch *l, uint32_t index, char *const argv[], pid_t *out,
                          sleet_error *err) {
    char entry[LAUNCH_TEXT_MAX];
    snprintf(entry, sizeof entry, LAUNCH_VARIABLE "=%" PRIu32 " %" PRIu32 " %" PRIu32 " %d %d %s",
             index, l->worker_count, l->epoch, l->supervisor, l->lock_fd, l->folder);
    char **environment = environment_with(entry);
    if (!environment) return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");

    /* A descriptor that is duplicated onto itself stays open across the exec. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    errno = l->lock_fd < 0 ? 0 : posix_spawn_file_actions_adddup2(&actions, l->lock_fd, l->lock_fd);
    if (errno == 0) errno = posix_spawn(out, "/proc/self/exe", &actions, NULL, argv, environment);
    const sleet_status status = errno ? file_error(err, "start a worker of", argv[0]) : SLEET_OK;
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    return status;
}

sleet_status launch_join(launch *l, const char *variable, uint32_t *index, sleet_error *err) {
    *l = (launch){0};
    int folder_at = 0;
    sscanf(variable, "%" SCNu32 " %" SCNu32 " %" SCNu32 " %d %d %n", index, &l->worker_count,
           &l->epoch, &l->supervisor, &l->lock_fd, &folder_at);
    if (!folder_at || *index >= l->worker_count)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               LAUNCH_VARIABLE " is for a supervisor to set; unset it");
    snprintf(l->folder, sizeof l->folder, "%s", variable + folder_at);
    if (l->lock_fd >= 0) fcntl(l->lock_fd, F_SETFD, FD_CLOEXEC);
    return map_sites(l, err);
}

void launch_withdraw(const launch *l, uint32_t node) {
    char text[LAUNCH_TEXT_MAX];
    unlink(launch_endpoint(l, node, text) + strlen(ipc_scheme));
    if (node == l->worker_count) unlink(sites_path(l, text));
    rmdir(l->folder);
}

void launch_release(launch *l) {
    if (l->sites) munmap((void *)l->sites, sites_bytes(l));
    for (uint32_t node = 0; l->folder[0] && node <= l->worker_count; node++)
        launch_withdraw(l, node);
    *l = (launch){0};
}
