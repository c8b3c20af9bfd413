/* Reads regular files a block at a time, and notices when one is replaced, truncated or rotated. */
#include "cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FINGERPRINT_BYTES = 1024 };

static sleet_status cannot_read(cursor *c) {
    return sleet_fail(c->ctx, errno == ENOENT ? SLEET_ERR_NOT_FOUND : SLEET_ERR_IO,
                      "cannot read %s: %s", c->file->path, strerror(errno));
}

/* Hashes both ends of the first `size` bytes. Fails if the file is shorter. */
static bool hash_ends(int fd, uint64_t size, uint64_t *out) {
    char ends[2 * FINGERPRINT_BYTES];
    const size_t part = size < FINGERPRINT_BYTES ? (size_t)size : FINGERPRINT_BYTES;
    if (pread(fd, ends, part, 0) != (ssize_t)part ||
        pread(fd, ends + part, part, (off_t)(size - part)) != (ssize_t)part)
        return false;
    *out = sleet_values_hash(SLEET_VALUES(sleet_binary(ends, 2 * part)));
    return true;
}

static bool has_fingerprint(int fd, const file_fingerprint *fingerprint) {
    uint64_t hash;
    return fingerprint->size == 0 ||
           (hash_ends(fd, fingerprint->size, &hash) && hash == fingerprint->hash);
}

static int open_for_reading(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Rotation */

/* The pattern for the path and for names that go on from it, such as log.csv.1. */
static void rotated_pattern(const char *path, char pattern[2 * PATH_MAX]) {
    for (size_t i = 0; path[i] && i < PATH_MAX - 1; i++) {
        if (strchr("*?[\\", path[i])) *pattern++ = '\\';
        *pattern++ = path[i];
    }
    memcpy(pattern, "*", sizeof "*");
}

/* Of the files that hold what was read, the very one is best, and then the most recent. */
static sleet_time likeness(int fd, const file_fingerprint *fingerprint) {
    struct stat info;
    if (fstat(fd, &info) != 0 || !S_ISREG(info.st_mode) || !has_fingerprint(fd, fingerprint))
        return SLEET_TIME_MIN;
    if (info.st_ino == fingerprint->inode) return SLEET_TIME_MAX;
    return fingerprint->size ? SLEET_SECONDS(info.st_mtim.tv_sec) + info.st_mtim.tv_nsec
                             : SLEET_TIME_MIN;
}

/* Opens the followed file under the name it has now, or the copy that rotation made; else -1. */
static int open_rotated(const input_file *file) {
    char pattern[2 * PATH_MAX];
    rotated_pattern(file->path, pattern);
    glob_t found;
    int best = -1;
    sleet_time best_likeness = SLEET_TIME_MIN;
    const bool any = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    for (size_t i = 0; any && i < found.gl_pathc; i++) {
        const int fd = open_for_reading(found.gl_pathv[i]);
        if (fd < 0) continue;
        const sleet_time like = likeness(fd, &file->fingerprint);
        const int loser = like > best_likeness ? best : fd;
        if (loser != fd) best = fd, best_likeness = like;
        if (loser >= 0) close(loser);
    }
    globfree(&found);
    return best;
}

/* A writer goes on with the old file until it opens the new one, so that must have some bytes. */
static bool has_successor(const cursor *c) {
    struct stat named, opened;
    return stat(c->file->path, &named) == 0 && named.st_size > 0 && fstat(c->fd, &opened) == 0 &&
           (named.st_ino != opened.st_ino || named.st_dev != opened.st_dev);
}

/* The followed file was emptied in place. If it was copied first, the copy has its last lines. */
static void follow_truncation(cursor *c) {
    const int copy = open_rotated(c->file);
    if (copy >= 0) {
        close(c->fd);
        c->fd = copy;
        return;
    }
    sleet_log(c->ctx, SLEET_LOG_WARNING, "%s was truncated; reading it from its beginning",
              c->file->path);
    c->buffer.text.cut = true;
    read_buffer_finish(&c->buffer);
}

/* Reading */

static sleet_status refuse_changed(cursor *c) {
    struct stat info;
    const bool shorter =
        fstat(c->fd, &info) == 0 && (uint64_t)info.st_size < c->file->fingerprint.size;
    return sleet_fail(c->ctx, SLEET_ERR_STATE,
                      "%s was %s after %llu bytes of it were read; put it back, or start afresh%s",
                      c->file->path, shorter ? "truncated or replaced" : "replaced",
                      (unsigned long long)c->file->fingerprint.size,
                      sleet_job_mode(c->ctx) == SLEET_CHECKPOINTED ? " with a new state folder"
                                                                   : "");
}

static sleet_status open_file(cursor *c) {
    input_file *file = c->file;
    if (c->kind == INPUT_FOLLOWED && file->fingerprint.inode) c->fd = open_rotated(file);
    if (c->fd < 0) c->fd = open_for_reading(file->path);
    struct stat info;
    if (c->fd < 0 || fstat(c->fd, &info) != 0) return cannot_read(c);
    file->fingerprint.inode = info.st_ino;
    return SLEET_OK;
}

sleet_status disk_open(cursor *c) {
    SLEET_TRY(open_file(c));
    return has_fingerprint(c->fd, &c->file->fingerprint) ? SLEET_OK : refuse_changed(c);
}

sleet_status disk_fill(cursor *c) {
    const bool follows = c->kind == INPUT_FOLLOWED;
    file_fingerprint *fingerprint = &c->file->fingerprint;
    if (c->fd < 0) {
        const sleet_status status = open_file(c);
        if (status != SLEET_OK)
            return follows && status == SLEET_ERR_NOT_FOUND ? SLEET_AGAIN : status;
    }

    /* In this order, no byte is missed and none comes from a file that has changed. */
    const bool last_look = !follows || has_successor(c);
    const uint64_t left = c->file->sort.end ? c->file->sort.end - c->place : UINT64_MAX;
    const ssize_t size =
        pread(c->fd, read_buffer_room(&c->buffer, c->place),
              left < c->block_bytes ? (size_t)left : c->block_bytes, (off_t)c->place);
    if (size < 0) return cannot_read(c);
    const bool intact = has_fingerprint(c->fd, fingerprint);
    read_buffer_add(&c->buffer, intact ? (size_t)size : 0);
    if (!intact) {
        if (!follows) return refuse_changed(c);
        follow_truncation(c);
        return SLEET_OK;
    }

    c->place += (uint64_t)size;
    if (c->place > fingerprint->size) {
        /* If the file shrank just now, the stale hash has the next call find that out. */
        fingerprint->size = c->place;
        hash_ends(c->fd, fingerprint->size, &fingerprint->hash);
    }
    if (size == 0 && !last_look) return SLEET_AGAIN;
    if (size == 0) read_buffer_finish(&c->buffer);
    return SLEET_OK;
}
