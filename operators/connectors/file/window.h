/* The part of an input that is in memory, as UTF-8: the record in hand and the block after it. */
#ifndef FORMAT_WINDOW_H
#define FORMAT_WINDOW_H

#include "operators/formats/csv/csv.h"

#include <iconv.h>

enum { WINDOW_BLOCK_BYTES = 128 << 10 };

/* A place from which an input can be read again: a file's offset or a journal entry's number. */
typedef struct window_mark {
    uint64_t place;
    uint64_t offset; /* how many bytes of UTF-8 come before it */
} window_mark;

/* All zeros is the beginning. */
typedef struct window_position {
    uint64_t offset;  /* of the first unread byte, in UTF-8 */
    window_mark mark; /* at or before it */
    uint32_t head;    /* the input's first bytes, which may give the byte order */
} window_position;

typedef struct window {
    csv_text text; /* the unread bytes */
    window_position position;
    window_mark latest; /* of the last block, which may lie ahead of the position */
    uint64_t added;     /* the offset after the last byte */
    char *room;

    const char *encoding; /* NULL for UTF-8, which needs none of what follows */
    iconv_t converter;
    size_t unit; /* the bytes in the shortest character */
    char *raw;
    size_t carried; /* bytes in `raw` that begin a character */
} window;

/* Release the window whether or not this succeeds. SLEET_ERR_INVALID for an unknown encoding. */
sleet_status window_open(window *w, size_t record_bytes_max, const char *encoding);
void window_release(window *w);

/* Empties it. The next block must come from the position's mark. */
sleet_status window_move(window *w, window_position position);
window_position window_tell(const window *w);

/* Where to put the block that begins at `place`; window_add then takes it in. The bytes that are
 * still unread must be too few to hold a record. */
char *window_room(window *w, uint64_t place);
void window_add(window *w, size_t size);

/* No more blocks will come. */
void window_finish(window *w);

static inline void window_consume(window *w, size_t size) {
    w->text.bytes.data += size;
    w->text.bytes.size -= size;
    w->position.offset += size;
}

#endif
