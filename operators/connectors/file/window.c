#include "window.h"

#include <errno.h>
#include <stdlib.h>

enum {
    CHARACTER_BYTES_MAX = 16,
    RAW_BYTES = WINDOW_BLOCK_BYTES + CHARACTER_BYTES_MAX,
    DECODED_BYTES = 4 * RAW_BYTES,
};

/* Stands for bytes that the encoding does not have. It is never valid in UTF-8, so the record that
 * uses it is malformed. */
static const char undecodable = '\xff';

static sleet_status open_converter(window *w) {
    if (w->converter) iconv_close(w->converter);
    w->converter = iconv_open("UTF-8", w->encoding);
    if ((intptr_t)w->converter != -1) return SLEET_OK;
    w->converter = NULL;
    return errno == EINVAL ? SLEET_ERR_INVALID : SLEET_ERR_MEMORY;
}

/* Shows the converter some bytes, and returns how many it took. */
static size_t convert_unseen(window *w, uint32_t bytes, size_t size) {
    char output[4 * CHARACTER_BYTES_MAX], *in = (char *)&bytes, *out = output;
    size_t left = size, room = sizeof output;
    iconv(w->converter, &in, &left, &out, &room);
    return size - left;
}

sleet_status window_open(window *w, size_t record_bytes_max, const char *encoding) {
    *w = (window){.encoding = encoding, .unit = 1};
    w->room = malloc(record_bytes_max + DECODED_BYTES + (size_t)2 * CSV_PADDING);
    if (!w->room) return SLEET_ERR_MEMORY;
    if (encoding) {
        w->raw = malloc(RAW_BYTES);
        if (!w->raw) return SLEET_ERR_MEMORY;
        SLEET_TRY(open_converter(w));
        while (w->unit < sizeof(uint32_t) && !convert_unseen(w, 0, w->unit)) w->unit *= 2;
    }
    return window_move(w, (window_position){0});
}

void window_release(window *w) {
    if (w->converter) iconv_close(w->converter);
    free(w->raw);
    free(w->room);
}

static void pad(window *w) {
    char *end = w->room + (w->text.bytes.data - w->room) + w->text.bytes.size;
    memset(end, 0, CSV_PADDING);
    *end = '\n';
}

sleet_status window_move(window *w, window_position position) {
    w->text = (csv_text){.bytes = {w->room, 0}};
    w->position = position;
    w->latest = position.mark;
    w->added = position.mark.offset;
    w->carried = 0;
    pad(w);
    if (!w->encoding) return SLEET_OK;
    SLEET_TRY(open_converter(w));
    if (position.mark.place) convert_unseen(w, position.head, sizeof position.head);
    return SLEET_OK;
}

window_position window_tell(const window *w) {
    window_position position = w->position;
    if (w->latest.offset <= position.offset) position.mark = w->latest;
    return position;
}

static char *move_to_front(window *w) {
    w->text.bytes.data = memmove(w->room, w->text.bytes.data, w->text.bytes.size);
    pad(w);
    return w->room + w->text.bytes.size;
}

char *window_room(window *w, uint64_t place) {
    w->position = window_tell(w);
    if (!w->carried) w->latest = (window_mark){place, w->added};
    char *end = move_to_front(w);
    return w->encoding ? w->raw + w->carried : end;
}

static size_t decode(window *w, size_t size) {
    char *const begin = w->room + w->text.bytes.size;
    char *in = w->raw, *out = begin;
    size_t left = w->carried + size, room = DECODED_BYTES;
    if (!w->position.head && left >= 2) memcpy(&w->position.head, in, left < 4 ? left : 4);
    while (iconv(w->converter, &in, &left, &out, &room) == (size_t)-1) {
        if (left < w->unit || (errno == EINVAL && left < CHARACTER_BYTES_MAX)) break;
        if (room == 0) out--, room++;
        *out++ = undecodable;
        room--;
        in += w->unit;
        left -= w->unit;
    }
    memmove(w->raw, in, left);
    w->carried = left;
    return (size_t)(out - begin);
}

/* After a move, what lies between the mark and the position is dropped. */
static void take_in(window *w, size_t size) {
    w->text.bytes.size += size;
    w->added += size;
    const uint64_t unread = w->added > w->position.offset ? w->added - w->position.offset : 0;
    w->text.bytes.data += w->text.bytes.size - unread;
    w->text.bytes.size = (size_t)unread;
    pad(w);
}

void window_add(window *w, size_t size) {
    take_in(w, w->encoding ? decode(w, size) : size);
}

void window_finish(window *w) {
    w->text.last = true;
    if (!w->carried) return;
    *move_to_front(w) = undecodable;
    take_in(w, 1);
}
