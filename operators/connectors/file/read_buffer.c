#include "read_buffer.h"

#include <errno.h>
#include <stdlib.h>

enum {
    CHARACTER_BYTES_MAX = 16,
    RAW_BYTES = READ_BLOCK_BYTES + CHARACTER_BYTES_MAX,
    DECODED_BYTES = 4 * RAW_BYTES,
};

/* Stands for bytes that the encoding does not have. It is never valid in UTF-8, so the record that
 * uses it is malformed. */
static const char undecodable = '\xff';

static sleet_status open_converter(read_buffer *b) {
    if (b->converter) iconv_close(b->converter);
    b->converter = iconv_open("UTF-8", b->encoding);
    if ((intptr_t)b->converter != -1) return SLEET_OK;
    b->converter = NULL;
    return errno == EINVAL ? SLEET_ERR_INVALID : SLEET_ERR_MEMORY;
}

/* Feeds the converter some bytes and drops the output. Returns how many it took. */
static size_t prime_converter(read_buffer *b, uint32_t bytes, size_t size) {
    char output[4 * CHARACTER_BYTES_MAX], *in = (char *)&bytes, *out = output;
    size_t left = size, room = sizeof output;
    iconv(b->converter, &in, &left, &out, &room);
    return size - left;
}

sleet_status read_buffer_open(read_buffer *b, size_t record_bytes_max, const char *encoding) {
    *b = (read_buffer){.encoding = encoding, .unit = 1};
    b->storage = malloc(record_bytes_max + DECODED_BYTES + (size_t)2 * CSV_PADDING);
    if (!b->storage) return SLEET_ERR_MEMORY;
    if (encoding) {
        b->raw = malloc(RAW_BYTES);
        if (!b->raw) return SLEET_ERR_MEMORY;
        SLEET_TRY(open_converter(b));
        while (b->unit < sizeof(uint32_t) && !prime_converter(b, 0, b->unit)) b->unit *= 2;
    }
    return read_buffer_move(b, (read_position){0});
}

void read_buffer_release(read_buffer *b) {
    if (b->converter) iconv_close(b->converter);
    free(b->raw);
    free(b->storage);
}

static void pad(read_buffer *b) {
    char *end = b->storage + (b->text.bytes.data - b->storage) + b->text.bytes.size;
    memset(end, 0, CSV_PADDING);
    *end = '\n';
}

sleet_status read_buffer_move(read_buffer *b, read_position position) {
    b->text = (csv_text){.bytes = {b->storage, 0}};
    b->position = position;
    b->latest = position.mark;
    b->added = position.mark.offset;
    b->carried = 0;
    pad(b);
    if (!b->encoding) return SLEET_OK;
    SLEET_TRY(open_converter(b));
    if (position.mark.place) prime_converter(b, position.head, sizeof position.head);
    return SLEET_OK;
}

read_position read_buffer_tell(const read_buffer *b) {
    read_position position = b->position;
    if (b->latest.offset <= position.offset) position.mark = b->latest;
    return position;
}

static char *move_to_front(read_buffer *b) {
    b->text.bytes.data = memmove(b->storage, b->text.bytes.data, b->text.bytes.size);
    pad(b);
    return b->storage + b->text.bytes.size;
}

char *read_buffer_reserve(read_buffer *b, uint64_t place) {
    b->position = read_buffer_tell(b);
    if (!b->carried) b->latest = (read_mark){place, b->added};
    char *end = move_to_front(b);
    return b->encoding ? b->raw + b->carried : end;
}

static size_t decode(read_buffer *b, size_t size) {
    char *const begin = b->storage + b->text.bytes.size;
    char *in = b->raw, *out = begin;
    size_t left = b->carried + size, room = DECODED_BYTES;
    if (!b->position.head && left >= 2) memcpy(&b->position.head, in, left < 4 ? left : 4);
    while (iconv(b->converter, &in, &left, &out, &room) == (size_t)-1) {
        if (left < b->unit || (errno == EINVAL && left < CHARACTER_BYTES_MAX)) break;
        if (room == 0) out--, room++;
        *out++ = undecodable;
        room--;
        in += b->unit;
        left -= b->unit;
    }
    memmove(b->raw, in, left);
    b->carried = left;
    return (size_t)(out - begin);
}

/* After a move, what lies between the mark and the position is dropped. */
static void take_in(read_buffer *b, size_t size) {
    b->text.bytes.size += size;
    b->added += size;
    const uint64_t unread = b->added > b->position.offset ? b->added - b->position.offset : 0;
    b->text.bytes.data += b->text.bytes.size - unread;
    b->text.bytes.size = (size_t)unread;
    pad(b);
}

void read_buffer_add(read_buffer *b, size_t size) {
    take_in(b, b->encoding ? decode(b, size) : size);
}

void read_buffer_finish(read_buffer *b) {
    b->text.last = true;
    if (!b->carried) return;
    *move_to_front(b) = undecodable;
    take_in(b, 1);
}
