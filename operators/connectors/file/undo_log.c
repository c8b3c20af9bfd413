/* An entry is "CHECKPOINT SIZE HASH PATH", in hex but for the path, and ends in a NUL. */
#include "undo_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { READ_BYTES = 4096 };

static sleet_status find_log(sleet_context *ctx, char path[PATH_MAX]) {
    const char *folder;
    SLEET_TRY(sleet_state_folder(ctx, &folder));
    snprintf(path, PATH_MAX, "%s/undo", folder);
    return SLEET_OK;
}

static sleet_status close_log(sleet_context *ctx, int fd, bool went_well, const char *path) {
    const int error = errno;
    if (fd >= 0) close(fd);
    return went_well ? SLEET_OK
                     : sleet_fail(ctx, SLEET_ERR_IO, "cannot use %s: %s", path, strerror(error));
}

sleet_status undo_log_append(sleet_context *ctx, const char *path, output_mark mark) {
    char log[PATH_MAX];
    SLEET_TRY(find_log(ctx, log));
    const int fd = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    const bool is_new = fd >= 0 && lseek(fd, 0, SEEK_END) == 0;
    const bool is_written =
        fd >= 0 &&
        dprintf(fd, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %s%c", sleet_checkpoint_number(ctx),
                mark.size, mark.hash, path, '\0') > 0 &&
        fdatasync(fd) == 0 && (!is_new || output_sync_folder_of(log));
    return close_log(ctx, fd, is_written, log);
}

sleet_status undo_log_read(sleet_context *ctx, sleet_buffer *text) {
    char log[PATH_MAX];
    SLEET_TRY(find_log(ctx, log));
    const int fd = open(log, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return close_log(ctx, fd, errno == ENOENT, log);
    ssize_t got = 1;
    while (got > 0 && sleet_buffer_reserve(text, READ_BYTES) == SLEET_OK)
        if ((got = read(fd, text->data + text->size, READ_BYTES)) > 0) text->size += (size_t)got;
    return close_log(ctx, fd, got == 0, log);
}

bool undo_log_next(sleet_str *text, undo_entry *out) {
    const char *end = text->size ? memchr(text->data, '\0', text->size) : NULL;
    if (!end) return false;
    char *at;
    out->checkpoint = strtoull(text->data, &at, 16);
    out->mark.size = strtoull(at, &at, 16);
    out->mark.hash = strtoull(at, &at, 16);
    out->path = at + 1;
    *text = (sleet_str){end + 1, text->size - (size_t)(end + 1 - text->data)};
    return *at == ' ';
}

sleet_status undo_log_clear(sleet_context *ctx) {
    char log[PATH_MAX];
    SLEET_TRY(find_log(ctx, log));
    return close_log(ctx, -1, unlink(log) == 0 ? output_sync_folder_of(log) : errno == ENOENT, log);
}
