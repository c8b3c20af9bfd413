/* Reads a gzip or zstd file by the offsets of its unpacked bytes. Going on costs nothing extra, nor
 * does going back by two blocks or to the head. Going further back starts from the beginning. */
#ifndef FILE_UNPACK_H
#define FILE_UNPACK_H

#include <sleet/tuple.h>

enum {
    UNPACK_MAGIC_BYTES = 4,
    UNPACK_HEAD_BYTES = 16 << 10,
    UNPACK_READ_BYTES_MAX = 64 << 10,
};

typedef enum packing { PACKING_NONE, PACKING_GZIP, PACKING_ZSTD } packing;

/* By the magic number in a file's first bytes. */
packing packing_of(sleet_str bytes);

typedef struct unpacker unpacker;

sleet_status unpacker_new(packing kind, unpacker **out, sleet_error *err);
void unpacker_free(unpacker *u);

/* An unpacker holds no descriptor. This tells whether it can go on with this one. */
bool unpacker_fits(const unpacker *u, int fd);

/* As pread. No call unpacks more than a few mebibytes, so for a far offset it gives SLEET_AGAIN
 * until it is there. A failure's message goes on from the file's name: "cannot be read: ...". */
sleet_status unpacker_read(unpacker *u, int fd, uint64_t offset, char *out, size_t *size,
                           sleet_error *err);

/* How many of the file's own bytes it has taken. */
uint64_t unpacker_packed_bytes(const unpacker *u);

/* After a short read: whether the file ends in the middle of a member or a frame. */
bool unpacker_is_cut(const unpacker *u);

#endif
