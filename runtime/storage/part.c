#include "runtime/storage/part.h"

#include "runtime/record.h"
#include "runtime/storage/files.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sleet/codec.h>
#include <stdio.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    HEADER_KIND,
    HEADER_COMPONENT,
    HEADER_FIRST_GROUP,
    HEADER_END_GROUP,
    HEADER_BODY_SIZE,
    HEADER_BODY_CHECKSUM,
    HEADER_CHECKSUM,
    HEADER_SIZE
};
enum { HEADER_BYTES_MAX = 48 };

/* It covers the header's place too, so a chunk that has moved does not pass. */
static uint64_t header_checksum(const sleet_value *header, uint64_t offset) {
    XXH64_canonical_t numbers[HEADER_CHECKSUM];
    for (size_t i = 0; i < HEADER_CHECKSUM; i++)
        XXH64_canonicalFromHash(&numbers[i], header[i].u64);
    return XXH3_64bits_withSeed(numbers, sizeof numbers, offset);
}

sleet_status chunk_encode(chunk_label label, sleet_str body, uint64_t offset, sleet_buffer *out,
                          uint64_t *sum) {
    sleet_value header[HEADER_SIZE] = {
        [HEADER_KIND] = sleet_u64(label.kind),
        [HEADER_COMPONENT] = sleet_u64(label.component),
        [HEADER_FIRST_GROUP] = sleet_u64(label.first_group),
        [HEADER_END_GROUP] = sleet_u64(label.end_group),
        [HEADER_BODY_SIZE] = sleet_u64(body.size),
        [HEADER_BODY_CHECKSUM] = sleet_u64(XXH3_64bits(body.data, body.size)),
    };
    header[HEADER_CHECKSUM] = sleet_u64(header_checksum(header, offset));
    *sum += header[HEADER_CHECKSUM].u64;
    SLEET_TRY(sleet_values_encode((sleet_values){header, HEADER_SIZE}, out));
    return sleet_buffer_append(out, body.data, body.size);
}

static const char *path_of(const char *folder, const part_entry *entry, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s", folder, entry->name);
    return path;
}

static sleet_status damaged(const char *folder, const part_entry *entry, const char *what,
                            sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_STATE, "%s/%s is damaged: its %s does not match", folder,
                           entry->name, what);
}

static sleet_status unreadable(const part_reader *r, sleet_error *err) {
    char path[PATH_MAX];
    file_error(err, "read", path_of(r->folder, r->entry, path));
    return SLEET_ERR_STATE;
}

sleet_status part_reader_open(part_reader *r, const char *folder, const part_entry *entry,
                              sleet_error *err) {
    char path[PATH_MAX];
    *r = (part_reader){.entry = entry, .folder = folder, .is_from_start = true};
    r->fd = open(path_of(folder, entry, path), O_RDONLY | O_CLOEXEC);
    return r->fd >= 0 ? SLEET_OK : unreadable(r, err);
}

void part_reader_close(part_reader *r) {
    if (r->fd >= 0) close(r->fd);
}

void part_reader_seek(part_reader *r, uint64_t offset) {
    r->offset = offset;
    r->sum = 0;
    r->is_from_start = offset == 0;
}

static sleet_status read_at(const part_reader *r, uint64_t offset, char *out, size_t size,
                            sleet_error *err) {
    for (size_t done = 0; done < size;) {
        const ssize_t got = pread(r->fd, out + done, size - done, (off_t)(offset + done));
        if (got == 0) return damaged(r->folder, r->entry, "size", err);
        if (got < 0 && errno != EINTR) return unreadable(r, err);
        if (got > 0) done += (size_t)got;
    }
    return SLEET_OK;
}

static bool is_sound(const sleet_value *header, uint64_t offset) {
    return header[HEADER_CHECKSUM].u64 == header_checksum(header, offset) &&
           header[HEADER_KIND].u64 <= CHUNK_KEYS &&
           header[HEADER_FIRST_GROUP].u64 < header[HEADER_END_GROUP].u64 &&
           header[HEADER_END_GROUP].u64 <= SLEET_KEY_GROUPS;
}

sleet_status part_reader_next(part_reader *r, part_chunk *out, sleet_error *err) {
    const uint64_t left = r->entry->size - r->offset;
    if (!left && (!r->is_from_start || r->sum == r->entry->checksum)) return SLEET_END;

    char room[HEADER_BYTES_MAX];
    sleet_str bytes = {room, left < sizeof room ? (size_t)left : sizeof room};
    SLEET_TRY(read_at(r, r->offset, room, bytes.size, err));
    sleet_value header[HEADER_SIZE];
    if (record_read(&bytes, "uuuuuuu", header) != SLEET_OK || !is_sound(header, r->offset))
        return damaged(r->folder, r->entry, "checksum", err);
    *out = (part_chunk){
        .label = {(chunk_kind)header[HEADER_KIND].u64, header[HEADER_COMPONENT].u64,
                  (uint32_t)header[HEADER_FIRST_GROUP].u64, (uint32_t)header[HEADER_END_GROUP].u64},
        .offset = r->offset + (uint64_t)(bytes.data - room),
        .size = header[HEADER_BODY_SIZE].u64,
        .checksum = header[HEADER_BODY_CHECKSUM].u64,
    };
    if (out->size > r->entry->size - out->offset) return damaged(r->folder, r->entry, "size", err);
    r->offset = out->offset + out->size;
    r->sum += header[HEADER_CHECKSUM].u64;
    return SLEET_OK;
}

sleet_status part_reader_load(const part_reader *r, const part_chunk *c, sleet_buffer *body,
                              sleet_error *err) {
    body->size = 0;
    if (c->size > PTRDIFF_MAX || sleet_buffer_reserve(body, (size_t)c->size) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_MEMORY, "out of memory");
    body->size = (size_t)c->size;
    SLEET_TRY(read_at(r, c->offset, body->data, body->size, err));
    if (XXH3_64bits(body->data, body->size) == c->checksum) return SLEET_OK;
    return damaged(r->folder, r->entry, "checksum", err);
}

sleet_status part_map(const char *folder, const part_entry *entry, sleet_str *out,
                      sleet_error *err) {
    char path[PATH_MAX];
    if (file_map(path_of(folder, entry, path), out, err) != SLEET_OK) return SLEET_ERR_STATE;
    const bool whole = out->size == entry->size;
    if (whole && XXH3_64bits(out->data, out->size) == entry->checksum) return SLEET_OK;
    file_unmap(*out);
    return damaged(folder, entry, whole ? "checksum" : "size", err);
}

static sleet_status check_chunks(const char *folder, const part_entry *entry, sleet_error *err) {
    part_reader r;
    sleet_buffer body = {0};
    sleet_status status = part_reader_open(&r, folder, entry, err);
    for (part_chunk c = {0};
         status == SLEET_OK && (status = part_reader_next(&r, &c, err)) == SLEET_OK;)
        status = part_reader_load(&r, &c, &body, err);
    sleet_buffer_release(&body);
    part_reader_close(&r);
    return status == SLEET_END ? SLEET_OK : status;
}

sleet_status parts_check(const char *folder, const manifest *m, sleet_error *err) {
    for (const part_entry *entry = m->parts; entry < m->parts + m->part_count; entry++) {
        sleet_str bytes = {0};
        SLEET_TRY(m->format == 1 ? part_map(folder, entry, &bytes, err)
                                 : check_chunks(folder, entry, err));
        file_unmap(bytes);
    }
    return SLEET_OK;
}
