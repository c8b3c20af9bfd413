/* Frames and checkpoints are made of records: short lists of Values, encoded as msgpack arrays. */
#ifndef RUNTIME_RECORD_H
#define RUNTIME_RECORD_H

#include <sleet/arena.h>

/* Whether the record has one value for each letter of `shape`: (u)nsigned or signed (i)nteger,
 * (f)loating point, (t)ruth, (s)tring or (b)inary. */
bool record_has_shape(sleet_values record, const char *shape);

/* Reads the record at the front of `bytes` into `out`, which has room for one value per letter, and
 * moves past it. SLEET_ERR_MALFORMED for anything but a record of that shape. */
sleet_status record_read(sleet_str *bytes, const char *shape, sleet_value *out);

static inline sleet_str value_bytes(const sleet_value *value) {
    return (sleet_str){value->data, value->size};
}

static inline bool value_is_text(const sleet_value *value, const char *text) {
    const sleet_value other = sleet_text(text);
    return sleet_value_equal(value, &other);
}

/* A string as C text. */
static inline const char *value_keep_text(const sleet_value *value, sleet_arena *arena) {
    return sleet_arena_printf(arena, "%.*s", (int)value->size, value->data);
}

#endif
