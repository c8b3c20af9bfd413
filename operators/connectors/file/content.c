#include "content.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { FINGERPRINT_BYTES = 1024 };

static sleet_status cannot_read(file_content *content) {
    return sleet_error_set(&content->fault, errno == ENOENT ? SLEET_ERR_NOT_FOUND : SLEET_ERR_IO,
                           "cannot be read: %s", strerror(errno));
}

/* Finds the archive's unpacker in the LRU cache, or makes one and evicts the oldest if need be. */
static sleet_status take_unpacker(file_content *content, packing kind) {
    size_t at = 0;
    while (at + 1 < CONTENT_UNPACKERS_MAX && content->kept[at].unpacker &&
           content->kept[at].inode != content->stamp.inode)
        at++;
    unpacker *u = content->kept[at].unpacker;
    if (!u || content->kept[at].inode != content->stamp.inode || !unpacker_fits(u, content->fd)) {
        unpacker *stale = u;
        SLEET_TRY(unpacker_new(kind, &u, &content->fault));
        unpacker_free(stale);
    }
    memmove(content->kept + 1, content->kept, at * sizeof *content->kept);
    content->kept[0].inode = content->stamp.inode;
    content->kept[0].unpacker = content->unpacker = u;
    return SLEET_OK;
}

static sleet_status open_file(file_content *content, const char *path) {
    content->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat info;
    if (content->fd < 0 || fstat(content->fd, &info) != 0) return cannot_read(content);
    content->stamp = stamp_of(&info);
    char magic[UNPACK_MAGIC_BYTES];
    size_t size = sizeof magic;
    SLEET_TRY(content_read(content, 0, magic, &size));
    const packing kind = packing_of((sleet_str){magic, size});
    return kind == PACKING_NONE ? SLEET_OK : take_unpacker(content, kind);
}

sleet_status content_open(file_content *content, const char *path) {
    content_close(content);
    const sleet_status status = open_file(content, path);
    if (status != SLEET_OK) content_close(content);
    return status;
}

void content_close(file_content *content) {
    if (content->fd >= 0) close(content->fd);
    content->fd = -1;
    content->unpacker = NULL;
}

void content_leave(file_content *content) {
    if (content->unpacker) {
        unpacker_free(content->unpacker);
        memmove(content->kept, content->kept + 1, sizeof content->kept - sizeof *content->kept);
        content->kept[CONTENT_UNPACKERS_MAX - 1].unpacker = NULL;
    }
    content_close(content);
}

void content_release(file_content *content) {
    content_close(content);
    for (size_t i = 0; i < CONTENT_UNPACKERS_MAX; i++) unpacker_free(content->kept[i].unpacker);
}

sleet_status content_read(file_content *content, uint64_t offset, char *out, size_t *size) {
    if (content->unpacker)
        return unpacker_read(content->unpacker, content->fd, offset, out, size, &content->fault);
    const ssize_t got = pread(content->fd, out, *size, (off_t)offset);
    if (got < 0) return cannot_read(content);
    *size = (size_t)got;
    return SLEET_OK;
}

sleet_status content_fingerprint(file_content *content, uint64_t size, file_fingerprint *out) {
    char ends[2 * FINGERPRINT_BYTES];
    const size_t part = size < FINGERPRINT_BYTES ? (size_t)size : FINGERPRINT_BYTES;
    size_t first = part, last = part;
    SLEET_TRY(content_read(content, 0, ends, &first));
    SLEET_TRY(content_read(content, size - part, ends + part, &last));
    if (first < part || last < part) return SLEET_END;
    *out = (file_fingerprint){size, sleet_values_hash(SLEET_VALUES(sleet_binary(ends, 2 * part)))};
    return SLEET_OK;
}

sleet_status content_check(file_content *content, const file_fingerprint *fingerprint) {
    if (fingerprint->size == 0) return SLEET_OK;
    file_fingerprint found;
    SLEET_TRY(content_fingerprint(content, fingerprint->size, &found));
    return found.hash == fingerprint->hash ? SLEET_OK : SLEET_ERR_STATE;
}

static uint64_t last_of(sleet_str bytes) {
    uint64_t last = 0;
    for (size_t i = bytes.size > sizeof last ? bytes.size - sizeof last : 0; i < bytes.size; i++)
        last = last << 8 | (unsigned char)bytes.data[i];
    return last;
}

file_head head_of(sleet_str bytes) {
    return (file_head){bytes.size,
                       sleet_values_hash(SLEET_VALUES(sleet_binary(bytes.data, bytes.size))),
                       last_of(bytes)};
}

bool head_begins(const file_head *head, sleet_str bytes) {
    if (head->size > bytes.size) return false;
    bytes.size = (size_t)head->size;
    return last_of(bytes) == head->last && head_of(bytes).hash == head->hash;
}

sleet_status content_check_head(file_content *content, const file_head *head) {
    char bytes[UNPACK_HEAD_BYTES];
    size_t size = sizeof bytes;
    SLEET_TRY(content_read(content, 0, bytes, &size));
    if (size < head->size) return SLEET_END;
    return head_begins(head, (sleet_str){bytes, size}) ? SLEET_OK : SLEET_ERR_STATE;
}
