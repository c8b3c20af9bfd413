#include "runtime/storage/epoch.h"

#include "runtime/storage/files.h"
#include "runtime/storage/manifest.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define EPOCH_PREFIX "epoch-"
#define FENCE "fence"

/* A stale process may put one more file into a folder that is being removed. */
enum { REMOVE_TRIES = 100 };

const char *epoch_fence(const char *state, uint32_t epoch, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/" EPOCH_PREFIX "%" PRIu32 "/" FENCE, state, epoch);
    return path;
}

static const char *epoch_folder(const char *state, uint32_t epoch, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/" EPOCH_PREFIX "%" PRIu32, state, epoch);
    return path;
}

static sleet_status taken_over(const char *state, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE, "the job in %s has been taken over", state);
}

/* This touches the fence, since a network file system may answer a mere read from its cache. */
sleet_status epoch_check(const char *state, uint32_t epoch, sleet_error *err) {
    char path[PATH_MAX];
    if (utimensat(AT_FDCWD, epoch_fence(state, epoch, path), NULL, 0) == 0) return SLEET_OK;
    return errno == ENOENT || errno == ESTALE ? taken_over(state, err)
                                              : file_error(err, "touch", path);
}

static sleet_status end_epoch(const char *state, uint32_t epoch, sleet_error *err) {
    char path[PATH_MAX], fence[PATH_MAX];
    epoch_folder(state, epoch, path);
    epoch_fence(state, epoch, fence);
    for (int tries = 0; rmdir(path) != 0 && errno != ENOENT; tries++) {
        if (errno != ENOTEMPTY || tries == REMOVE_TRIES) return file_error(err, "remove", path);
        DIR *folder = opendir(fence);
        if (!folder) continue;
        for (const struct dirent *entry; (entry = readdir(folder));)
            unlinkat(dirfd(folder), entry->d_name, 0);
        closedir(folder);
        rmdir(fence);
    }
    return SLEET_OK;
}

/* Ends the epochs before `first_kept`, and finds the latest. Parts count too, since a backup may
 * have left out an empty folder. */
static sleet_status scan_epochs(const char *state, uint32_t first_kept, uint32_t *latest,
                                sleet_error *err) {
    DIR *folder = opendir(state);
    if (!folder) return file_error(err, "list", state);
    sleet_status status = SLEET_OK;
    *latest = 0;
    for (const struct dirent *entry; status == SLEET_OK && (entry = readdir(folder));) {
        uint32_t epoch = 0;
        char more;
        if (sscanf(entry->d_name, EPOCH_PREFIX "%" SCNu32 "%c", &epoch, &more) == 1) {
            if (epoch < first_kept) status = end_epoch(state, epoch, err);
        } else if (!part_name_parse(entry->d_name, &epoch)) {
            continue;
        }
        if (epoch > *latest) *latest = epoch;
    }
    closedir(folder);
    return status;
}

/* When two coordinators race for one number, mkdir picks the winner. A coordinator that stalled
 * until its number had been used and removed finds a later epoch, since the latest always stays. It
 * must then make no fence, or the stale workers of that number could write again. */
sleet_status epoch_advance(const char *state, uint32_t *epoch, sleet_error *err) {
    uint32_t latest = *epoch;
    SLEET_TRY(*epoch ? epoch_check(state, *epoch, err) : scan_epochs(state, 0, &latest, err));
    const uint32_t next = latest + 1;
    char path[PATH_MAX];
    if (mkdir(epoch_folder(state, next, path), 0777) != 0)
        return errno == EEXIST ? taken_over(state, err) : file_error(err, "make the folder", path);
    SLEET_TRY(file_sync(state, err));
    SLEET_TRY(scan_epochs(state, next, &latest, err));
    if (latest > next) {
        rmdir(path);
        return taken_over(state, err);
    }
    if (mkdir(epoch_fence(state, next, path), 0777) != 0)
        return errno == ENOENT ? taken_over(state, err) : file_error(err, "make the folder", path);
    *epoch = next;
    return SLEET_OK;
}
