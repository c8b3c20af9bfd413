#include "segment.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FORMAT_VERSION = 1 };

/* Both headers are stored as they stand here, with little-endian numbers. */
typedef struct file_header {
    char magic[12];
    uint32_t version;
} file_header;

typedef struct batch_header {
    uint64_t first;
    uint32_t count, size;
    uint64_t entries_sum;
    uint64_t header_sum; /* of the members above */
} batch_header;

_Static_assert(sizeof(file_header) == 16 && sizeof(batch_header) == 32, "no padding is stored");

static file_header current_file_header(void) {
    file_header header = {.version = htole32(FORMAT_VERSION)};
    memcpy(header.magic, "sleetjournal", sizeof header.magic);
    return header;
}

static uint64_t checksum(const void *data, size_t size) {
    return htole64(XXH3_64bits(data, size));
}

static bool is_intact(const batch_header *header) {
    return header->header_sum == checksum(header, offsetof(batch_header, header_sum)) &&
           le32toh(header->size) <= SEGMENT_BATCH_BYTES_MAX;
}

sleet_status segment_io_error(const char *action, const char *path, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_IO, "cannot %s the journal %s: %s", action, path,
                           strerror(errno));
}

static sleet_status damaged(const segment *file, const char *how, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "the journal %s is damaged at byte %" PRIu64 ": %s", file->path,
                           file->offset, how);
}

/* A write is short when the disk fills up; the next one then gives the reason. */
static bool write_at(int fd, const void *data, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        const ssize_t n =
            pwrite(fd, (const char *)data + done, size - done, (off_t)(offset + done));
        if (n < 0) return false;
        done += (size_t)n;
    }
    return true;
}

void segment_path(const char *folder, uint64_t first, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%0*" PRIu64 SEGMENT_SUFFIX, folder, SEGMENT_NAME_DIGITS, first);
}

/* The lock is the one that sleet_file_claim looks for. */
sleet_status segment_create(segment *file, const char *folder, uint64_t first, const char *draft,
                            sleet_error *err) {
    char path[PATH_MAX];
    segment_path(folder, first, path);
    const int fd = open(draft, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    const file_header header = current_file_header();
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && write_at(fd, &header, sizeof header, 0) &&
        fdatasync(fd) == 0 && rename(draft, path) == 0)
        return segment_adopt(file, fd, folder, first, err);
    const sleet_status status = segment_io_error("create", path, err);
    if (fd >= 0) close(fd);
    return status;
}

sleet_status segment_open(segment *file, const char *folder, uint64_t first, sleet_error *err) {
    char path[PATH_MAX];
    segment_path(folder, first, path);
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd < 0 ? segment_io_error("open", path, err)
                  : segment_adopt(file, fd, folder, first, err);
}

sleet_status segment_adopt(segment *file, int fd, const char *folder, uint64_t first,
                           sleet_error *err) {
    segment_close(file);
    *file = (segment){.fd = fd, .next = first};
    segment_path(folder, first, file->path);

    const file_header expected = current_file_header();
    file_header header;
    const ssize_t got = pread(file->fd, &header, sizeof header, 0);
    if (got < 0) return segment_io_error("read", file->path, err);
    if (got != sizeof header || memcmp(header.magic, expected.magic, sizeof header.magic) != 0)
        return damaged(file, "it does not begin as a journal does", err);
    if (header.version != expected.version)
        return sleet_error_set(err, SLEET_ERR_STATE,
                               "the journal %s has format %" PRIu32 ", and this Sleet reads %d",
                               file->path, le32toh(header.version), FORMAT_VERSION);
    file->offset = sizeof header;
    return SLEET_OK;
}

void segment_close(segment *file) {
    if (file->fd >= 0) close(file->fd);
    file->fd = -1;
}

sleet_status segment_read(segment *file, sleet_buffer *entries, sleet_error *err) {
    batch_header header;
    ssize_t got = pread(file->fd, &header, sizeof header, (off_t)file->offset);
    if (got == 0) return SLEET_END;
    if (got < 0) return segment_io_error("read", file->path, err);
    if (got != sizeof header || !is_intact(&header))
        return damaged(file, "a batch's header fails its checksum", err);
    if (le64toh(header.first) != file->next) return damaged(file, "a batch is out of place", err);

    const size_t size = le32toh(header.size);
    entries->size = 0;
    SLEET_TRY(sleet_buffer_reserve(entries, size));
    got = pread(file->fd, entries->data, size, (off_t)(file->offset + sizeof header));
    if (got < 0) return segment_io_error("read", file->path, err);
    if ((size_t)got != size || header.entries_sum != checksum(entries->data, size))
        return damaged(file, "a batch fails its checksum", err);

    entries->size = size;
    file->offset += sizeof header + size;
    file->next += le32toh(header.count);
    return SLEET_OK;
}

/* Each batch is synced before the next is begun, so a crash can spoil only the last. `tail` runs
 * from a bad batch to the end of the file: it is torn unless something was written after it. */
static bool is_torn(sleet_str tail, uint64_t next) {
    batch_header header;
    for (size_t at = 0; at + sizeof header <= tail.size; at++) {
        memcpy(&header, tail.data + at, sizeof header);
        if (!is_intact(&header)) continue;
        if (at == 0)
            return le64toh(header.first) == next &&
                   sizeof header + le32toh(header.size) >= tail.size;
        if (le64toh(header.first) > next) return false;
    }
    return true;
}

/* Leaves the message about the damage in `err` if the tail is not torn. */
static sleet_status cut_torn_tail(segment *file, sleet_buffer *tail, uint64_t *torn,
                                  sleet_error *err) {
    struct stat info;
    if (fstat(file->fd, &info) != 0) return segment_io_error("read", file->path, err);
    const uint64_t size = (uint64_t)info.st_size - file->offset;
    if (size > sizeof(batch_header) + SEGMENT_BATCH_BYTES_MAX) return SLEET_ERR_STATE;

    tail->size = 0;
    SLEET_TRY(sleet_buffer_reserve(tail, (size_t)size));
    const ssize_t got = pread(file->fd, tail->data, (size_t)size, (off_t)file->offset);
    if (got < 0) return segment_io_error("read", file->path, err);
    if (!is_torn((sleet_str){tail->data, (size_t)got}, file->next)) return SLEET_ERR_STATE;
    if (ftruncate(file->fd, (off_t)file->offset) != 0)
        return segment_io_error("truncate", file->path, err);
    *torn = size;
    return SLEET_END;
}

sleet_status segment_recover(segment *file, uint64_t *torn, sleet_error *err) {
    sleet_buffer scratch = {0};
    sleet_status status = SLEET_OK;
    *torn = 0;
    while (status == SLEET_OK) status = segment_read(file, &scratch, err);
    if (status == SLEET_ERR_STATE) status = cut_torn_tail(file, &scratch, torn, err);
    sleet_buffer_release(&scratch);
    if (status != SLEET_END) return status;

    /* A process that was killed before its sync leaves a batch that is whole but not durable. */
    return fdatasync(file->fd) == 0 ? SLEET_OK : segment_io_error("sync", file->path, err);
}

sleet_status segment_append(segment *file, sleet_str entries, uint32_t count, sleet_error *err) {
    batch_header header = {
        .first = htole64(file->next),
        .count = htole32(count),
        .size = htole32((uint32_t)entries.size),
        .entries_sum = checksum(entries.data, entries.size),
    };
    header.header_sum = checksum(&header, offsetof(batch_header, header_sum));

    if (!write_at(file->fd, &header, sizeof header, file->offset) ||
        !write_at(file->fd, entries.data, entries.size, file->offset + sizeof header))
        return segment_io_error("write", file->path, err);
    if (fdatasync(file->fd) != 0) return segment_io_error("sync", file->path, err);
    file->offset += sizeof header + entries.size;
    file->next += count;
    return SLEET_OK;
}
