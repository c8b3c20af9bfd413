/* The part of an input that is in memory, as UTF-8: the record in hand and the block after it. */
#ifndef FILE_READ_BUFFER_H
#define FILE_READ_BUFFER_H

#include "operators/formats/csv/csv.h"

#include <iconv.h>

enum { READ_BLOCK_BYTES = 128 << 10 };

/* A place from which an input can be read again: a file's offset or a journal entry's number. */
typedef struct read_mark {
    uint64_t place;
    uint64_t offset; /* how many bytes of UTF-8 come before it */
} read_mark;

/* All zeros is the beginning. */
typedef struct read_position {
    uint64_t offset; /* of the first unread byte, in UTF-8 */
    read_mark mark;  /* at or before it */
    uint32_t head;   /* the input's first bytes, which may give the byte order */
} read_position;

typedef struct read_buffer {
    csv_text text; /* the unread bytes */
    read_position position;
    read_mark latest; /* of the last block, which may lie ahead of the position */
    uint64_t added;   /* the offset after the last byte */
    char *storage;

    const char *encoding; /* NULL for UTF-8, which needs none of what follows */
    iconv_t converter;
    size_t unit; /* the bytes in the shortest character */
    char *raw;
    size_t carried; /* bytes in `raw` that begin a character */
} read_buffer;

/* Release it whether or not this succeeds. SLEET_ERR_INVALID for an unknown encoding. */
sleet_status read_buffer_open(read_buffer *b, size_t record_bytes_max, const char *encoding);
void read_buffer_release(read_buffer *b);

/* Empties it. The next block must come from the position's mark. */
sleet_status read_buffer_move(read_buffer *b, read_position position);
read_position read_buffer_tell(const read_buffer *b);

/* Where to put the block that begins at `place`; read_buffer_add then takes it in. The bytes that
 * are still unread must be too few to hold a record. */
char *read_buffer_reserve(read_buffer *b, uint64_t place);
void read_buffer_add(read_buffer *b, size_t size);

/* No more blocks will come. */
void read_buffer_finish(read_buffer *b);

static inline void read_buffer_consume(read_buffer *b, size_t size) {
    b->text.bytes.data += size;
    b->text.bytes.size -= size;
    b->position.offset += size;
}

#endif
