#include "output.h"

#include "operators/connectors/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MARKED_BYTES = 4096, SCAN_BYTES = 1 << 16 };

static const char start_over[] = "put the file back, or remove the state folder to start over";

static bool is_standard_output(const char *path) {
    return strcmp(path, "-") == 0;
}

bool output_is_stream(const char *path) {
    struct stat about;
    if (is_standard_output(path)) return true;
    return stat(path, &about) == 0 && !S_ISREG(about.st_mode) && !S_ISDIR(about.st_mode);
}

output output_at(const char *path) {
    return (output){
        .path = path,
        .name = is_standard_output(path) ? "standard output" : path,
        .fd = -1,
        .is_stream = output_is_stream(path),
    };
}

void output_close(output *out) {
    if (out->fd >= 0) close(out->fd);
    out->fd = -1;
}

static sleet_status cannot(const char *verb, const output *out, int error, sleet_error *err) {
    const char *cause = error == ENOSPC  ? "the disk is full"
                        : error == EPIPE ? "its reader has closed the pipe"
                                         : strerror(error);
    return sleet_error_set(err, SLEET_ERR_IO, "cannot %s %s: %s", verb, out->name, cause);
}

/* Files */

/* Some file systems cannot sync a folder, and some folders may be entered but not read. */
bool output_sync_folder_of(const char *path) {
    char folder[PATH_MAX];
    const int fd = open(path_folder(path, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return errno == EACCES;
    const bool is_synced = fsync(fd) == 0 || errno == EINVAL;
    close(fd);
    return is_synced;
}

sleet_status output_open(output *out, sleet_context *ctx, uint64_t saved_size) {
    if (saved_size && access(out->path, F_OK) != 0 && errno == ENOENT)
        return sleet_fail(ctx, SLEET_ERR_STATE,
                          "%s is gone, but had %" PRIu64 " bytes at the last checkpoint: %s",
                          out->name, saved_size, start_over);
    SLEET_TRY(sleet_file_claim(ctx, out->path, O_CREAT | O_APPEND, 0666, &out->fd));
    struct stat about;
    if (fstat(out->fd, &about) != 0) return cannot("open", out, errno, sleet_context_error(ctx));
    out->size = (uint64_t)about.st_size;
    if (!out->size && sleet_state_id(ctx) && !output_sync_folder_of(out->path))
        return cannot("sync the folder of", out, errno, sleet_context_error(ctx));
    return SLEET_OK;
}

static sleet_status cut_to(output *out, uint64_t size, sleet_error *err) {
    if (size != out->size && ftruncate(out->fd, (off_t)size) != 0)
        return cannot("shorten", out, errno, err);
    out->size = size;
    return SLEET_OK;
}

static sleet_status read_at(const output *out, uint64_t offset, char *bytes, size_t size,
                            sleet_error *err) {
    const ssize_t got = pread(out->fd, bytes, size, (off_t)offset);
    if (got < 0) return cannot("read", out, errno, err);
    if ((size_t)got == size) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_IO, "%s was shortened while the job was writing it",
                           out->name);
}

static sleet_status hash_ends(const output *out, uint64_t size, uint64_t *hash, sleet_error *err) {
    char ends[2 * MARKED_BYTES];
    const size_t each = size < MARKED_BYTES ? (size_t)size : MARKED_BYTES;
    SLEET_TRY(read_at(out, 0, ends, each, err));
    SLEET_TRY(read_at(out, size - each, ends + each, each, err));
    *hash = sleet_values_hash(SLEET_VALUES(sleet_binary(ends, 2 * each)));
    return SLEET_OK;
}

sleet_status output_get_mark(const output *out, output_mark *mark, sleet_error *err) {
    *mark = (output_mark){out->size, 0};
    const sleet_status status = hash_ends(out, out->size, &mark->hash, err);
    struct stat about;
    const bool was_cut =
        status != SLEET_OK && fstat(out->fd, &about) == 0 && (uint64_t)about.st_size < out->size;
    return was_cut ? SLEET_OK : status;
}

uint64_t output_identity(int fd) {
    struct statx about;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &about) != 0 ||
        !(about.stx_mask & STATX_BTIME))
        return 0;
    return sleet_values_hash(SLEET_VALUES(sleet_u64(about.stx_ino),
                                          sleet_i64(about.stx_btime.tv_sec),
                                          sleet_u64(about.stx_btime.tv_nsec)));
}

sleet_status output_empty(output *out, sleet_error *err) {
    return cut_to(out, 0, err);
}

sleet_status output_check_mark(const output *out, output_mark mark, sleet_error *err) {
    if (out->size < mark.size)
        return sleet_error_set(err, SLEET_ERR_STATE,
                               "%s is shorter than at the last checkpoint (%" PRIu64
                               " bytes, not %" PRIu64 "): %s",
                               out->name, out->size, mark.size, start_over);
    uint64_t hash = 0;
    SLEET_TRY(hash_ends(out, mark.size, &hash, err));
    if (hash != mark.hash)
        return sleet_error_set(err, SLEET_ERR_STATE,
                               "%s was replaced or edited since the last checkpoint: %s", out->name,
                               start_over);
    return SLEET_OK;
}

sleet_status output_return_to(output *out, output_mark mark, sleet_error *err) {
    return cut_to(out, mark.size, err);
}

sleet_status output_has_at(const output *out, uint64_t offset, sleet_str text, bool *has,
                           sleet_error *err) {
    char bytes[MARKED_BYTES];
    *has = offset + text.size <= out->size;
    for (size_t done = 0; *has && done < text.size; done += sizeof bytes) {
        const size_t size = text.size - done < sizeof bytes ? text.size - done : sizeof bytes;
        SLEET_TRY(read_at(out, offset + done, bytes, size, err));
        *has = memcmp(bytes, text.data + done, size) == 0;
    }
    return SLEET_OK;
}

bool output_cut_back(int folder_fd, const char *path, output_mark mark) {
    output out = {.name = path, .fd = openat(folder_fd, path, O_RDWR | O_NONBLOCK | O_CLOEXEC)};
    struct stat about;
    bool fits = out.fd >= 0 && fstat(out.fd, &about) == 0 && S_ISREG(about.st_mode);
    out.size = fits ? (uint64_t)about.st_size : 0;
    fits = fits && output_check_mark(&out, mark, NULL) == SLEET_OK;
    if (fits && out.size > mark.size && cut_to(&out, mark.size, NULL) == SLEET_OK)
        fdatasync(out.fd);
    output_close(&out);
    return fits;
}

sleet_status output_rename(output *out, const char *new_name, sleet_context *ctx) {
    if (fdatasync(out->fd) != 0) return cannot("sync", out, errno, sleet_context_error(ctx));
    if (new_name && rename(out->path, new_name) != 0)
        return cannot("rename", out, errno, sleet_context_error(ctx));
    output_close(out);
    return output_open(out, ctx, 0);
}

sleet_status output_roll(output *out, sleet_context *ctx) {
    char older[PATH_MAX + 2];
    snprintf(older, sizeof older, "%s.1", out->path);
    if (access(older, F_OK) == 0)
        sleet_log(ctx, SLEET_LOG_WARNING, "%s is full again, so the older lines in %s are removed",
                  out->name, older);
    return output_rename(out, older, ctx);
}

/* Only a scan from the top can tell whether a line break is in quotes. */
sleet_status output_continue(output *out, bool csv, sleet_error *err) {
    char bytes[SCAN_BYTES];
    uint64_t whole_lines = 0;
    bool in_quotes = false;
    for (uint64_t offset = 0; offset < out->size; offset += SCAN_BYTES) {
        const uint64_t left = out->size - offset;
        const size_t size = left < SCAN_BYTES ? (size_t)left : SCAN_BYTES;
        SLEET_TRY(read_at(out, offset, bytes, size, err));
        for (const char *at = bytes, *end = bytes + size; at < end;) {
            const char *quote = csv ? memchr(at, '"', (size_t)(end - at)) : NULL;
            const char *stop = quote ? quote : end;
            const char *line_break = in_quotes ? NULL : memrchr(at, '\n', (size_t)(stop - at));
            if (line_break) whole_lines = offset + (uint64_t)(line_break + 1 - bytes);
            if (!quote) break;
            in_quotes = !in_quotes;
            at = quote + 1;
        }
    }
    return cut_to(out, whole_lines, err);
}

/* Streams */

static sleet_status open_stream(output *out, sleet_error *err) {
    struct stat about;
    out->fd = is_standard_output(out->path)
                  ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                  : open(out->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    const int error = errno;
    if (out->fd < 0) {
        const bool awaits_reader =
            error == ENXIO && stat(out->path, &about) == 0 && S_ISFIFO(about.st_mode);
        return awaits_reader ? SLEET_AGAIN : cannot("open", out, error, err);
    }
    out->may_block = fstat(out->fd, &about) != 0 || !S_ISREG(about.st_mode);
    return SLEET_OK;
}

/* Standard output is shared with other processes, so it cannot be made non-blocking. But a pipe
 * that polls as writable takes PIPE_BUF bytes at once and in one piece, and ending that piece at a
 * line break leaves no half line if the worker is killed. */
static size_t size_that_will_not_block(int fd, sleet_str lines) {
    struct pollfd request = {.fd = fd, .events = POLLOUT};
    if (poll(&request, 1, 0) <= 0) return 0;
    if (lines.size <= PIPE_BUF) return lines.size;
    const char *line_break = memrchr(lines.data, '\n', PIPE_BUF);
    return line_break ? (size_t)(line_break + 1 - lines.data) : PIPE_BUF;
}

/* Writing */

/* Returns 0 or an errno value. */
static int write_lines(const output *out, sleet_str *lines) {
    while (lines->size) {
        const size_t size =
            out->may_block ? size_that_will_not_block(out->fd, *lines) : lines->size;
        if (!size) return EAGAIN;
        const ssize_t written = write(out->fd, lines->data, size);
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) lines->data += written, lines->size -= (size_t)written;
    }
    return 0;
}

/* A closed pipe raises SIGPIPE and the file size limit SIGXFSZ, and either would end the host
 * program. Both go to the writing thread, so it blocks them and consumes them itself. */
static int write_without_signals(const output *out, sleet_str *lines) {
    sigset_t raised_by_write, before;
    sigemptyset(&raised_by_write);
    sigaddset(&raised_by_write, SIGPIPE);
    sigaddset(&raised_by_write, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised_by_write, &before);
    const int error = write_lines(out, lines);
    if (error == EPIPE || error == EFBIG)
        sigtimedwait(&raised_by_write, NULL, &(const struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

sleet_status output_write(output *out, sleet_str *lines, sleet_error *err) {
    if (out->fd < 0) SLEET_TRY(open_stream(out, err));
    const uint64_t size_before = out->size;
    const size_t offered = lines->size;
    const int error = write_without_signals(out, lines);
    out->size += offered - lines->size;
    if (!error) return SLEET_OK;
    if (error == EAGAIN) return SLEET_AGAIN;
    if (!out->is_stream) cut_to(out, size_before, NULL); /* leave no half line */
    return cannot("write", out, error, err);
}
