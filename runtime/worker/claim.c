/* Fencing for operators' files. A writer first takes the file's lock, and then checks that its
 * epoch is current. So whoever finds the lock free knows that no earlier worker will write again.
 * Whoever finds it held gives the name to a copy, and leaves the old writer a file that nobody
 * reads. */
#include "runtime/storage/epoch.h"
#include "runtime/storage/files.h"
#include "runtime/worker/worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_STEP_BYTES = 16 << 20 };

typedef struct claim {
    worker *worker;
    const char *path;
    int flags;
    mode_t mode;
    sleet_error *err;
    char real_path[PATH_MAX], folder[PATH_MAX];
    char copy_prefix[NAME_MAX]; /* a copy has this name, and its epoch, until it is whole */
} claim;

static sleet_status check_epoch(const claim *c) {
    return epoch_check(c->worker->plan->options.state, c->worker->peers->epoch, c->err);
}

static sleet_status cannot(const claim *c, const char *action) {
    file_error(c->err, action, c->path);
    return SLEET_ERR_IO;
}

static bool is_held(int fd) {
    return flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

/* An earlier worker may be about to give the name to its own copy. */
static sleet_status remove_earlier_copies(claim *c) {
    if (!realpath(c->path, c->real_path)) return cannot(c, "open");
    const char *name = basename(c->real_path);
    snprintf(c->folder, sizeof c->folder, "%.*s", (int)(name - c->real_path), c->real_path);
    snprintf(c->copy_prefix, sizeof c->copy_prefix, ".sleet-%016" PRIx64 "-",
             sleet_values_hash(SLEET_VALUES(sleet_text(name))));
    DIR *folder = opendir(c->folder);
    if (!folder) return cannot(c, "list the folder of");
    const size_t length = strlen(c->copy_prefix);
    sleet_status status = SLEET_OK;
    for (const struct dirent *entry; status == SLEET_OK && (entry = readdir(folder));)
        if (strncmp(entry->d_name, c->copy_prefix, length) == 0 &&
            strtoul(entry->d_name + length, NULL, 10) < c->worker->peers->epoch &&
            unlinkat(dirfd(folder), entry->d_name, 0) != 0 && errno != ENOENT)
            status = cannot(c, "remove a copy of");
    closedir(folder);
    return status;
}

/* The heartbeats keep a long copy from being taken for a hang. */
static sleet_status copy_contents(const claim *c, int from, int to) {
    struct stat about;
    if (fstat(from, &about) != 0 || fchmod(to, about.st_mode & ALLPERMS) != 0)
        return cannot(c, "copy");
    for (off_t offset = 0; offset < about.st_size;) {
        const ssize_t copied = sendfile(to, from, &offset, COPY_STEP_BYTES);
        if (copied == 0) break;
        if (copied < 0 || fdatasync(to) != 0) return cannot(c, "copy");
        SLEET_TRY(peer_links_beat(c->worker->peers, c->err));
    }
    return lseek(to, 0, SEEK_SET) == 0 && fcntl(to, F_SETFL, c->flags) == 0 ? SLEET_OK
                                                                            : cannot(c, "copy");
}

/* The copy exists before the epoch is checked, so that any later worker finds it to remove. */
static sleet_status replace_by_copy(const claim *c, int *fd) {
    char path[PATH_MAX + NAME_MAX + 16];
    snprintf(path, sizeof path, "%s%s%" PRIu32, c->folder, c->copy_prefix, c->worker->peers->epoch);
    const int copy = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (copy < 0) return cannot(c, "copy");
    sleet_status status = is_held(copy) ? cannot(c, "copy") : check_epoch(c);
    if (status == SLEET_OK) status = copy_contents(c, *fd, copy);
    if (status == SLEET_OK && rename(path, c->real_path) != 0) status = cannot(c, "replace");
    if (status != SLEET_OK) unlink(path);
    close(*fd);
    *fd = copy;
    return status == SLEET_OK ? file_sync(c->folder, c->err) : status;
}

static sleet_status open_file(const claim *c, int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = open(c->path, c->flags, c->mode);
    return *fd < 0 ? cannot(c, "open") : SLEET_OK;
}

static sleet_status take(claim *c, int *fd) {
    SLEET_TRY(open_file(c, fd));
    if (!c->worker->fence_folder)
        return is_held(*fd) ? sleet_error_set(c->err, SLEET_ERR_IO,
                                              "another sink or job is writing %s", c->path)
                            : SLEET_OK;
    SLEET_TRY(remove_earlier_copies(c));
    SLEET_TRY(open_file(c, fd)); /* the name may have gone to one of them */
    return is_held(*fd) ? replace_by_copy(c, fd) : check_epoch(c);
}

sleet_status sleet_file_claim(sleet_context *ctx, const char *path, int flags, mode_t mode,
                              int *out) {
    *out = -1;
    if (TOO_EARLY(ctx)) return SLEET_ERR_INVALID;
    if (flags & ~(O_CREAT | O_APPEND))
        return sleet_fail(ctx, SLEET_ERR_INVALID, "%s takes no flags but O_CREAT and O_APPEND",
                          __func__);
    claim c = {.worker = ctx->task->worker,
               .path = path,
               .flags = flags | O_RDWR | O_CLOEXEC,
               .mode = mode,
               .err = &ctx->error};
    const sleet_status status = take(&c, out);
    if (status != SLEET_OK && *out >= 0) close(*out);
    if (status != SLEET_OK) *out = -1;
    return status;
}

const char *sleet_fence_folder(const sleet_context *ctx) {
    if (TOO_EARLY(ctx)) return NULL;
    return ctx->task->worker->fence_folder;
}
