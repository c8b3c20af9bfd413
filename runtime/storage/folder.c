#include "runtime/storage/folder.h"

#include "runtime/storage/change.h"
#include "runtime/storage/epoch.h"
#include "runtime/storage/files.h"
#include "runtime/storage/part.h"
#include "runtime/waker.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

/* The workers of a supervisor that was just killed hold the lock until they are gone too. */
enum { LOCK_TRIES = 100, LOCK_PAUSE_MS = 10 };

/* Across hosts, coordinators alone lock this file. Fencing relies on locks that all hosts see. */
#define PRESENCE_FILE "coordinator"

static const char *path_of(const state_folder *f) {
    return f->plan->options.state;
}

static sleet_status lock_file(const sleet_options *options, const char *name, int *fd,
                              sleet_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", options->state, name);
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (*fd < 0) return file_error(err, "open", path);
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (flock(*fd, (spans_hosts(options) ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0) return SLEET_OK;
        if (errno != EWOULDBLOCK) return file_error(err, "lock", path);
        wait_for_any(NULL, 0, SLEET_MILLIS(LOCK_PAUSE_MS));
    }
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "the state folder %s is in use by another job; stop that one, or give "
                           "this one a folder of its own",
                           options->state);
}

sleet_status state_folder_lock(const sleet_options *options, int *fd, sleet_error *err) {
    return lock_file(options, "lock", fd, err);
}

void state_folder_probe(const char *path, char state_id[STATE_ID_LENGTH + 1]) {
    char presence[PATH_MAX];
    snprintf(presence, sizeof presence, "%s/" PRESENCE_FILE, path);
    const int fd = open(presence, O_RDWR | O_CLOEXEC);
    const bool is_locked = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (fd >= 0) close(fd);
    manifest m;
    const bool is_read = manifest_read(path, &m, NULL) == SLEET_OK;
    snprintf(state_id, STATE_ID_LENGTH + 1, "%s", is_locked && is_read ? m.state_id : "");
    manifest_release(&m);
}

bool state_folder_is_finished(const char *path) {
    manifest m;
    const bool is_finished = manifest_read(path, &m, NULL) == SLEET_OK && m.finished;
    manifest_release(&m);
    return is_finished;
}

/* Each byte of the name that is not plain becomes %XX. */
const char *state_folder_files(const char *state, const char *component, sleet_arena *arena) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    char *const name = sleet_arena_alloc(arena, strlen(component) + 1, 3);
    if (!name) return NULL;
    for (char *end = name; *component; component++)
        end += snprintf(end, 4, strchr(plain, *component) ? "%c" : "%%%02X",
                        (unsigned char)*component);
    return sleet_arena_printf(arena, "%s/files-%s", state, name);
}

/* A later epoch's parts are those of a coordinator that has taken over from this one. */
static bool is_stray_part(const state_folder *f, const char *name) {
    const manifest *m = &f->current;
    uint32_t epoch;
    if (!part_name_parse(name, &epoch) || (f->epoch && epoch > f->epoch)) return false;
    for (size_t i = 0; i < m->part_count; i++)
        if (strcmp(m->parts[i].name, name) == 0) return false;
    return true;
}

/* Counts the parts outside the current checkpoint, and removes them if the folder is sound. */
static size_t sweep(const state_folder *f) {
    DIR *folder = opendir(path_of(f));
    if (!folder) return 0;
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (!is_stray_part(f, entry->d_name)) continue;
        count++;
        if (f->sound) unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
    return count;
}

static sleet_status read_current(state_folder *f, sleet_error *err) {
    manifest_release(&f->current);
    SLEET_TRY(manifest_read(path_of(f), &f->current, err));
    return change_check(f->plan, &f->current, err);
}

static sleet_status check_parts(const state_folder *f, sleet_error *err) {
    sleet_error cause;
    if (parts_check(path_of(f), &f->current, &cause) == SLEET_OK) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "the checkpoint is unusable: %s; restore the folder from a backup, or "
                           "start over with a new one",
                           cause.message);
}

static sleet_status write_current(state_folder *f, sleet_error *err) {
    f->sound = false;
    char path[PATH_MAX];
    const char *drafts = f->epoch ? epoch_fence(path_of(f), f->epoch, path) : path_of(f);
    const sleet_status status = manifest_write(&f->current, drafts, f->plan, err);
    if (status != SLEET_OK && f->epoch) SLEET_TRY(epoch_check(path_of(f), f->epoch, err));
    SLEET_TRY(status);
    f->sound = true;
    sweep(f);
    return SLEET_OK;
}

sleet_status state_folder_restate(state_folder *f, const plan_setting *settings, sleet_error *err) {
    f->current.settings = settings;
    return write_current(f, err);
}

static sleet_status begin_anew(state_folder *f, sleet_error *err) {
    if (sweep(f))
        return sleet_error_set(err, SLEET_ERR_STATE,
                               "the state folder %s is damaged: it has parts of a checkpoint, but "
                               "not the file \"" MANIFEST_FILE "\" that lists them",
                               path_of(f));
    uint64_t id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        return file_error(err, "draw an id for", path_of(f));
    snprintf(f->current.state_id, sizeof f->current.state_id, "%016" PRIx64, id);
    f->current.format = CHECKPOINT_FORMAT;
    SLEET_TRY(folder_sync_parents(f->plan->sync, path_of(f), err));
    return state_folder_restate(f, f->plan->settings, err);
}

/* The checkpoint is checked before the takeover, so that a mismatched job cannot displace a running
 * one. Until the epoch advances, the old coordinator may still replace what was read. */
static sleet_status take_over(state_folder *f, sleet_error *err) {
    const sleet_status status = read_current(f, err);
    if (status != SLEET_ERR_NOT_FOUND) SLEET_TRY(status);
    if (f->current.finished) return SLEET_OK;
    SLEET_TRY(lock_file(&f->plan->options, PRESENCE_FILE, &f->presence_fd, err));
    return epoch_advance(path_of(f), &f->epoch, err);
}

sleet_status state_folder_open(state_folder *f, const plan *p, sleet_error *err) {
    *f = (state_folder){.plan = p, .lock_fd = -1, .presence_fd = -1};
    SLEET_TRY(folder_make(path_of(f), err));
    SLEET_TRY(state_folder_lock(&p->options, &f->lock_fd, err));
    if (spans_hosts(&p->options)) SLEET_TRY(take_over(f, err));
    const sleet_status status = read_current(f, err);
    if (status == SLEET_ERR_NOT_FOUND) return begin_anew(f, err);
    SLEET_TRY(status);
    SLEET_TRY(check_parts(f, err));
    /* A run that was killed just after its rename left a manifest that a power cut could still
     * undo, and operators are about to commit it. */
    SLEET_TRY(file_sync_by(p->sync, path_of(f), err));
    f->sound = true;
    return change_apply(f, err);
}

void state_folder_close(state_folder *f) {
    if (f->sound) sweep(f);
    manifest_release(&f->current);
    if (f->lock_fd >= 0) close(f->lock_fd);
    if (f->presence_fd >= 0) close(f->presence_fd);
}

sleet_status state_folder_advance(state_folder *f, uint64_t number, const worker_parts *parts,
                                  sleet_error *err) {
    f->current.format = CHECKPOINT_FORMAT;
    f->current.number = number;
    f->current.settings = f->plan->settings;
    f->current.finished = false;
    f->current.account.metrics = NULL;
    f->current.part_count = 0;
    for (const worker_parts *own = parts; own < parts + f->plan->worker_count; own++)
        for (size_t i = 0; i < own->count; i++)
            f->current.parts[f->current.part_count++] = own->items[i];
    return write_current(f, err);
}

sleet_status state_folder_finish(state_folder *f, const account *final, sleet_error *err) {
    f->current.finished = true;
    f->current.account.metrics = NULL;
    if (account_merge(&f->current.account, final) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    return write_current(f, err);
}
