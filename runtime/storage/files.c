#include "runtime/storage/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

sleet_status file_error(sleet_error *err, const char *action, const char *path) {
    return sleet_error_set(err, errno == ENOENT ? SLEET_ERR_NOT_FOUND : SLEET_ERR_IO,
                           "cannot %s %s: %s", action, path, strerror(errno));
}

sleet_status file_write(int fd, sleet_str bytes, const char *path, sleet_error *err) {
    while (bytes.size) {
        const ssize_t written = write(fd, bytes.data, bytes.size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return file_error(err, "write", path);
        bytes.data += written;
        bytes.size -= (size_t)written;
    }
    return SLEET_OK;
}

sleet_status file_sync(const char *path, sleet_error *err) {
    return file_sync_by(fsync, path, err);
}

sleet_status file_sync_by(int (*sync)(int fd), const char *path, sleet_error *err) {
    if (!sync) return SLEET_OK;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const sleet_status status = fd >= 0 && sync(fd) == 0 ? SLEET_OK : file_error(err, "sync", path);
    if (fd >= 0) close(fd);
    return status;
}

sleet_status folder_make(const char *path, sleet_error *err) {
    const size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (end < length && path[end] != '/') continue;
        char prefix[PATH_MAX];
        snprintf(prefix, sizeof prefix, "%.*s", (int)end, path);
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            return file_error(err, "make the folder", prefix);
    }
    return SLEET_OK;
}

sleet_status folder_sync_parents(int (*sync)(int fd), const char *path, sleet_error *err) {
    char above[PATH_MAX];
    snprintf(above, sizeof above, "%s", path);
    for (const char *parent = above;
         sync && strcmp(parent, ".") != 0 && strcmp(parent, "/") != 0;) {
        parent = dirname(above);
        /* A folder that cannot be written to has no new entry of ours. */
        if (access(parent, R_OK | W_OK) != 0) break;
        SLEET_TRY(file_sync_by(sync, parent, err));
    }
    return SLEET_OK;
}

static bool map_open_file(int fd, sleet_str *out) {
    struct stat about;
    if (fstat(fd, &about) != 0) return false;
    if (about.st_size > PTRDIFF_MAX) {
        errno = EFBIG;
        return false;
    }
    const size_t size = (size_t)about.st_size;
    const char *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
    if (data == MAP_FAILED) return false;
    *out = (sleet_str){data, size};
    return true;
}

sleet_status file_map(const char *path, sleet_str *out, sleet_error *err) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const sleet_status status =
        fd >= 0 && map_open_file(fd, out) ? SLEET_OK : file_error(err, "read", path);
    if (fd >= 0) close(fd);
    return status;
}

void file_unmap(sleet_str bytes) {
    if (bytes.size) munmap((void *)bytes.data, bytes.size);
}
