#include "segment_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* An empty file with the name of the newest segment and this suffix shows if that one was deleted.
 * It is renamed only once the next segment is on disk, so it may lag and is never ahead. */
#define MARKER_SUFFIX ".newest"

typedef struct listed {
    uint64_t first, bytes;
} listed;

/* The segments, oldest first. */
typedef struct listing {
    sleet_buffer storage;
    listed *items;
    size_t count;
    bool has_marker;
    uint64_t marked;
} listing;

static int by_first(const void *a, const void *b) {
    const uint64_t left = ((const listed *)a)->first, right = ((const listed *)b)->first;
    return (left > right) - (left < right);
}

static bool is_numbered(const char *name, const char *suffix) {
    return strspn(name, "0123456789") == SEGMENT_NAME_DIGITS &&
           strcmp(name + SEGMENT_NAME_DIGITS, suffix) == 0;
}

static sleet_status list_segments(const segment_log *files, listing *out, sleet_error *err) {
    DIR *folder = opendir(files->folder);
    if (!folder) return segment_io_error("list", files->folder, err);
    sleet_status status = SLEET_OK;
    for (const struct dirent *item; status == SLEET_OK && (item = readdir(folder));) {
        if (is_numbered(item->d_name, MARKER_SUFFIX)) {
            out->has_marker = true;
            out->marked = strtoull(item->d_name, NULL, 10);
        }
        if (!is_numbered(item->d_name, SEGMENT_SUFFIX)) continue;
        struct stat info;
        if (fstatat(files->folder_fd, item->d_name, &info, 0) == 0) {
            const listed found = {strtoull(item->d_name, NULL, 10), (uint64_t)info.st_size};
            status = sleet_buffer_append(&out->storage, &found, sizeof found);
        } else if (errno != ENOENT) { /* a worker that was replaced may still be trimming */
            status = segment_io_error("list", files->folder, err);
        }
    }
    closedir(folder);
    out->items = (listed *)out->storage.data;
    out->count = out->storage.size / sizeof(listed);
    if (out->count > 1) qsort(out->items, out->count, sizeof(listed), by_first);
    return status;
}

/* Moves the marker to the segment that begins with entry `first`, or makes it. */
static sleet_status mark_newest(segment_log *files, uint64_t first, sleet_error *err) {
    char from[NAME_MAX], to[NAME_MAX];
    snprintf(from, sizeof from, "%0*" PRIu64 MARKER_SUFFIX, SEGMENT_NAME_DIGITS, files->marked);
    snprintf(to, sizeof to, "%0*" PRIu64 MARKER_SUFFIX, SEGMENT_NAME_DIGITS, first);
    files->marked = first;
    if (renameat(files->folder_fd, from, files->folder_fd, to) == 0) return SLEET_OK;
    const int fd = openat(files->folder_fd, to, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 && close(fd) == 0 ? SLEET_OK : segment_io_error("mark", files->folder, err);
}

static sleet_status begin_segment(segment_log *files, uint64_t first, sleet_error *err) {
    char draft[PATH_MAX];
    if (files->fence)
        snprintf(draft, sizeof draft, "%s/%s", files->fence, basename(files->folder));
    else
        snprintf(draft, sizeof draft, "%s/draft", files->folder);
    SLEET_TRY(segment_create(&files->writer, files->folder, first, draft, err));
    if (fsync(files->folder_fd) != 0) return segment_io_error("sync", files->folder, err);
    return mark_newest(files, first, err);
}

static sleet_status take_last_segment(segment_log *files, sleet_context *task, uint64_t first,
                                      sleet_error *err) {
    if (!files->fence) return segment_open(&files->writer, files->folder, first, err);
    char path[PATH_MAX];
    segment_path(files->folder, first, path);
    int fd;
    const sleet_status status = sleet_file_claim(task, path, 0, 0, &fd);
    if (status == SLEET_OK) return segment_adopt(&files->writer, fd, files->folder, first, err);
    return sleet_error_set(err, status, "%s", sleet_context_error(task)->message);
}

/* A segment is closed as soon as it is large enough, not when the next batch comes. The one being
 * written cannot be trimmed, so it must never fill the journal by itself. */
static sleet_status roll_if_due(segment_log *files, uint64_t *bytes, sleet_error *err) {
    if (files->writer.offset < files->segment_bytes) return SLEET_OK;
    SLEET_TRY(begin_segment(files, files->writer.next, err));
    *bytes += files->writer.offset;
    return SLEET_OK;
}

static sleet_status lacks(const segment_log *files, uint64_t number, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "the journal in %s does not reach entry %" PRIu64
                           ", where the job resumes: a file was removed or cut short",
                           files->folder, number);
}

static sleet_status check_newest(const segment_log *files, const listing *segments,
                                 sleet_error *err) {
    if (!segments->has_marker ||
        (segments->count && segments->items[segments->count - 1].first >= segments->marked))
        return SLEET_OK;
    char path[PATH_MAX];
    segment_path(files->folder, segments->marked, path);
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "the journal %s was removed, and may have held readings that are "
                           "nowhere else; put it back, or use a new state folder",
                           path);
}

static sleet_status recover(segment_log *files, sleet_context *task, const listing *segments,
                            uint64_t resume_at, segment_log_found *found, sleet_error *err) {
    if (segments->count == 0 && resume_at > 0) return lacks(files, resume_at, err);
    SLEET_TRY(check_newest(files, segments, err));
    files->marked = segments->marked;
    if (segments->count == 0) {
        SLEET_TRY(begin_segment(files, 0, err));
        found->bytes = files->writer.offset;
        return segment_open(&files->reader, files->folder, 0, err);
    }

    const uint64_t last = segments->items[segments->count - 1].first;
    SLEET_TRY(take_last_segment(files, task, last, err));
    SLEET_TRY(segment_recover(&files->writer, &found->torn, err));
    if (fsync(files->folder_fd) != 0) return segment_io_error("sync", files->folder, err);
    if (resume_at < segments->items[0].first || resume_at > files->writer.next)
        return lacks(files, resume_at, err);

    uint64_t resume_in = 0;
    for (size_t i = 0; i < segments->count; i++) {
        found->bytes += segments->items[i].bytes;
        if (segments->items[i].first <= resume_at) resume_in = segments->items[i].first;
    }
    found->bytes -= found->torn;
    SLEET_TRY(mark_newest(files, last, err));
    SLEET_TRY(roll_if_due(files, &found->bytes, err));
    return segment_open(&files->reader, files->folder, resume_in, err);
}

sleet_status segment_log_open(segment_log *files, sleet_context *task, const char *folder,
                              uint64_t segment_bytes, uint64_t resume_at, segment_log_found *found,
                              sleet_error *err) {
    *files = (segment_log){
        .folder = folder, .segment_bytes = segment_bytes, .writer.fd = -1, .reader.fd = -1};
    files->fence = task ? sleet_fence_folder(task) : NULL;
    *found = (segment_log_found){0};
    files->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (files->folder_fd < 0) return segment_io_error("open", folder, err);

    /* A worker that was killed may still be finishing its last write. */
    while (!files->fence && flock(files->folder_fd, LOCK_EX) != 0)
        if (errno != EINTR) return segment_io_error("lock", folder, err);

    listing segments = {0};
    sleet_status status = list_segments(files, &segments, err);
    if (status == SLEET_OK) status = recover(files, task, &segments, resume_at, found, err);
    sleet_buffer_release(&segments.storage);
    return status;
}

void segment_log_close(segment_log *files) {
    segment_close(&files->writer);
    segment_close(&files->reader);
    if (files->folder_fd >= 0) close(files->folder_fd);
}

sleet_status segment_log_append(segment_log *files, sleet_str entries, uint32_t count,
                                uint64_t *grown, sleet_error *err) {
    const uint64_t before = files->writer.offset;
    SLEET_TRY(segment_append(&files->writer, entries, count, err));
    if (files->fence && utimensat(AT_FDCWD, files->fence, NULL, 0) != 0)
        return segment_io_error("keep hold of", files->folder, err);
    *grown = files->writer.offset - before;
    return roll_if_due(files, grown, err);
}

sleet_status segment_log_read(segment_log *files, sleet_buffer *entries, sleet_error *err) {
    segment *reader = &files->reader;
    sleet_status status = segment_read(reader, entries, err);
    if (status != SLEET_END) return status;

    SLEET_TRY(segment_open(reader, files->folder, reader->next, err));
    status = segment_read(reader, entries, err);
    if (status != SLEET_END) return status;
    return sleet_error_set(err, SLEET_ERR_STATE, "the journal %s has lost its entries",
                           reader->path);
}

sleet_status segment_log_trim(const segment_log *files, uint64_t keep, uint64_t *freed,
                              sleet_error *err) {
    listing segments = {0};
    sleet_status status = list_segments(files, &segments, err);
    *freed = 0;
    for (size_t i = 1; status == SLEET_OK && i < segments.count; i++) {
        if (segments.items[i].first > keep) break;
        char path[PATH_MAX];
        segment_path(files->folder, segments.items[i - 1].first, path);
        if (unlink(path) == 0 || errno == ENOENT)
            *freed += segments.items[i - 1].bytes;
        else
            status = segment_io_error("delete", path, err);
    }
    sleet_buffer_release(&segments.storage);
    return status;
}
