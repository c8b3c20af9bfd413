#include "spool.h"

#include <endian.h>
#include <errno.h>
#include <sleet/value.h>
#include <unistd.h>

typedef struct batch_header {
    uint64_t size, checksum; /* little-endian */
} batch_header;

static batch_header header_of(const sleet_buffer *batch) {
    const sleet_value bytes = sleet_binary(batch->data, batch->size);
    return (batch_header){htole64(batch->size), htole64(sleet_value_hash(&bytes, 0))};
}

static sleet_status cannot(const char *verb, const spool *file, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE, "cannot %s %s: %s", verb, file->path,
                           strerror(errno));
}

static sleet_status damaged(const spool *file, sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE,
                           "%s is damaged or cut short, and the database lacks its rows",
                           file->path);
}

static sleet_status put(const spool *file, uint64_t *offset, const char *data, size_t size,
                        sleet_error *err) {
    for (size_t done = 0; done < size;) {
        const ssize_t written = pwrite(file->fd, data + done, size - done, (off_t)(*offset + done));
        if (written < 0 && errno != EINTR) return cannot("write", file, err);
        if (written > 0) done += (size_t)written;
    }
    *offset += size;
    return SLEET_OK;
}

static sleet_status get(const spool *file, uint64_t *offset, char *data, size_t size,
                        sleet_error *err) {
    const ssize_t got = pread(file->fd, data, size, (off_t)*offset);
    if (got < 0) return cannot("read", file, err);
    *offset += size;
    return (size_t)got == size ? SLEET_OK : damaged(file, err);
}

sleet_status spool_write(const spool *file, uint64_t *offset, const sleet_buffer *batch,
                         sleet_error *err) {
    const batch_header header = header_of(batch);
    SLEET_TRY(put(file, offset, (const char *)&header, sizeof header, err));
    return put(file, offset, batch->data, batch->size, err);
}

sleet_status spool_read(const spool *file, uint64_t *offset, sleet_buffer *batch,
                        sleet_error *err) {
    batch_header header;
    SLEET_TRY(get(file, offset, (char *)&header, sizeof header, err));
    const uint64_t size = le64toh(header.size);
    if (*offset > file->size || size > file->size - *offset) return damaged(file, err);

    batch->size = 0;
    SLEET_TRY(sleet_buffer_reserve(batch, (size_t)size));
    SLEET_TRY(get(file, offset, batch->data, (size_t)size, err));
    batch->size = (size_t)size;
    return header_of(batch).checksum == header.checksum ? SLEET_OK : damaged(file, err);
}

uint64_t spool_fingerprint(const spool *file) {
    batch_header first;
    return pread(file->fd, &first, sizeof first, 0) == sizeof first ? le64toh(first.checksum) : 0;
}

sleet_status spool_empty(const spool *file, sleet_error *err) {
    return ftruncate(file->fd, 0) == 0 ? SLEET_OK : cannot("empty", file, err);
}
