#include "unpack.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum {
    PACKED_BYTES = 32 << 10,
    MARK_BYTES = 64, /* the last so many packed bytes tell the file from any other */
    KEPT_BYTES = 2 * UNPACK_READ_BYTES_MAX + (32 << 10),
    RECENT_BYTES = 2 * KEPT_BYTES,
    CALL_BYTES_MAX = 4 << 20,
    GZIP_WINDOW_BITS = 16 + MAX_WBITS, /* 16 asks zlib for the gzip wrapper */
};

/* The libraries are loaded at the first archive, so other jobs do not pay for them in memory. */
#define CALL(u, function) (__extension__(__typeof__(&(function))) dlsym((u)->library, #function))

struct unpacker {
    packing kind;
    void *library;
    z_stream gzip;
    ZSTD_DStream *zstd;
    bool mid_stream; /* a member or a frame has begun, and not ended */

    uint64_t packed_end; /* the file's offset after `packed` */
    size_t packed_size, packed_used;
    uint64_t begin, end; /* the offsets of what is in `recent` */

    char packed[PACKED_BYTES];
    char head[UNPACK_HEAD_BYTES];
    char recent[RECENT_BYTES];
};

packing packing_of(sleet_str bytes) {
    if (bytes.size >= 2 && memcmp(bytes.data, "\x1f\x8b", 2) == 0) return PACKING_GZIP;
    if (bytes.size < UNPACK_MAGIC_BYTES) return PACKING_NONE;
    const bool is_skippable_frame =
        (bytes.data[0] & 0xf0) == 0x50 && memcmp(bytes.data + 1, "\x2a\x4d\x18", 3) == 0;
    return is_skippable_frame || memcmp(bytes.data, "\x28\xb5\x2f\xfd", 4) == 0 ? PACKING_ZSTD
                                                                                : PACKING_NONE;
}

static sleet_status begin_stream(unpacker *u) {
    u->mid_stream = false;
    u->packed_end = u->begin = u->end = 0;
    u->packed_size = u->packed_used = 0;
    u->gzip = (z_stream){0};
    u->zstd = u->kind == PACKING_ZSTD ? CALL(u, ZSTD_createDStream)() : NULL;
    if (u->kind == PACKING_ZSTD) return u->zstd ? SLEET_OK : SLEET_ERR_MEMORY;
    const int result =
        CALL(u, inflateInit2_)(&u->gzip, GZIP_WINDOW_BITS, ZLIB_VERSION, sizeof u->gzip);
    return result == Z_OK ? SLEET_OK : SLEET_ERR_MEMORY;
}

static void end_stream(unpacker *u) {
    if (u->kind == PACKING_ZSTD)
        CALL(u, ZSTD_freeDStream)(u->zstd);
    else
        CALL(u, inflateEnd)(&u->gzip);
}

sleet_status unpacker_new(packing kind, unpacker **out, sleet_error *err) {
    *out = NULL;
    void *library =
        dlopen(kind == PACKING_ZSTD ? "libzstd.so.1" : "libz.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library) return sleet_error_set(err, SLEET_ERR_IO, "cannot be unpacked: %s", dlerror());
    unpacker *u = malloc(sizeof *u);
    if (u) {
        u->kind = kind;
        u->library = library;
        if (begin_stream(u) == SLEET_OK) *out = u;
    }
    if (*out) return SLEET_OK;
    free(u);
    dlclose(library);
    return sleet_error_set(err, SLEET_ERR_MEMORY, "cannot be unpacked: out of memory");
}

void unpacker_free(unpacker *u) {
    if (!u) return;
    end_stream(u);
    dlclose(u->library);
    free(u);
}

bool unpacker_fits(const unpacker *u, int fd) {
    char mark[MARK_BYTES];
    const size_t size = u->packed_size < MARK_BYTES ? u->packed_size : MARK_BYTES;
    return size && pread(fd, mark, size, (off_t)(u->packed_end - size)) == (ssize_t)size &&
           memcmp(mark, u->packed + u->packed_size - size, size) == 0;
}

uint64_t unpacker_packed_bytes(const unpacker *u) {
    return u->packed_end;
}

bool unpacker_is_cut(const unpacker *u) {
    return u->mid_stream;
}

/* Each of these takes packed bytes, and writes at most `*size` at `out`. They return NULL, or what
 * is wrong with the file. */

static const char *unpack_gzip(unpacker *u, char *out, size_t *size) {
    /* Tapes and some uploads pad a file with zeros, which gzip passes over too. */
    while (!u->mid_stream && u->packed_used < u->packed_size && !u->packed[u->packed_used])
        u->packed_used++;
    z_stream *z = &u->gzip;
    z->next_in = (Bytef *)u->packed + u->packed_used;
    z->avail_in = (uInt)(u->packed_size - u->packed_used);
    z->next_out = (Bytef *)out;
    z->avail_out = (uInt)*size;
    const int result = CALL(u, inflate)(z, Z_NO_FLUSH);
    u->packed_used = u->packed_size - z->avail_in;
    *size -= z->avail_out;
    if (result == Z_BUF_ERROR) return NULL; /* it has nothing to work on */
    u->mid_stream = result != Z_STREAM_END;
    if (result == Z_STREAM_END) CALL(u, inflateReset)(z);
    return result == Z_OK || result == Z_STREAM_END ? NULL : z->msg ? z->msg : "zlib failed";
}

static const char *unpack_zstd(unpacker *u, char *out, size_t *size) {
    ZSTD_inBuffer from = {u->packed, u->packed_size, u->packed_used};
    ZSTD_outBuffer to = {.size = *size};
    to.dst = out;
    const size_t result = CALL(u, ZSTD_decompressStream)(u->zstd, &to, &from);
    if (from.pos > u->packed_used || to.pos) u->mid_stream = result != 0;
    u->packed_used = from.pos;
    *size = to.pos;
    return CALL(u, ZSTD_isError)(result) ? CALL(u, ZSTD_getErrorName)(result) : NULL;
}

/* SLEET_END if the file has no more. */
static sleet_status load_packed(unpacker *u, int fd, sleet_error *err) {
    const ssize_t size = pread(fd, u->packed, PACKED_BYTES, (off_t)u->packed_end);
    if (size < 0) return sleet_error_set(err, SLEET_ERR_IO, "cannot be read: %s", strerror(errno));
    if (size == 0) return SLEET_END;
    u->packed_end += (uint64_t)size;
    u->packed_size = (size_t)size;
    u->packed_used = 0;
    return SLEET_OK;
}

/* Unpacks a little more, and nothing past the offset `until`. SLEET_END if the file has no more. */
static sleet_status unpack_some(unpacker *u, int fd, uint64_t until, sleet_error *err) {
    if (u->end - u->begin == RECENT_BYTES) {
        memmove(u->recent, u->recent + RECENT_BYTES - KEPT_BYTES, KEPT_BYTES);
        u->begin = u->end - KEPT_BYTES;
    }
    const size_t held = (size_t)(u->end - u->begin);
    size_t size = RECENT_BYTES - held;
    if (until - u->end < size) size = (size_t)(until - u->end);
    const bool had_input = u->packed_used < u->packed_size;
    const char *fault = u->kind == PACKING_ZSTD ? unpack_zstd(u, u->recent + held, &size)
                                                : unpack_gzip(u, u->recent + held, &size);
    if (fault) return sleet_error_set(err, SLEET_ERR_MALFORMED, "cannot be unpacked: %s", fault);
    if (u->end < UNPACK_HEAD_BYTES) {
        const size_t lacking = UNPACK_HEAD_BYTES - held;
        memcpy(u->head + held, u->recent + held, size < lacking ? size : lacking);
    }
    u->end += size;
    return size || had_input ? SLEET_OK : load_packed(u, fd, err);
}

sleet_status unpacker_read(unpacker *u, int fd, uint64_t offset, char *out, size_t *size,
                           sleet_error *err) {
    const uint64_t until = offset + *size;
    if (offset < u->begin && until <= UNPACK_HEAD_BYTES) {
        memcpy(out, u->head + offset, *size);
        return SLEET_OK;
    }
    if (offset < u->begin) {
        end_stream(u);
        SLEET_TRY(begin_stream(u));
    }
    const uint64_t work_max = u->end + u->packed_end + CALL_BYTES_MAX;
    for (sleet_status status = SLEET_OK; u->end < until && status != SLEET_END;) {
        if (u->end + u->packed_end >= work_max) return SLEET_AGAIN;
        status = unpack_some(u, fd, until, err);
        if (status != SLEET_OK && status != SLEET_END) return status;
    }
    if (until > u->end) *size = offset < u->end ? (size_t)(u->end - offset) : 0;
    if (*size) memcpy(out, u->recent + (offset - u->begin), *size);
    return SLEET_OK;
}
