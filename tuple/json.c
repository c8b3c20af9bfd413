#include <sleet/text.h>

#include <endian.h>
#include <math.h>
#include <sleet/batch.h>

/* A byte becomes at most \u0000. */
enum { ESCAPE_MAX = 6, PLAIN_VALUE_MAX = SLEET_NUMBER_TEXT_MAX + 2 };
_Static_assert((int)SLEET_TIME_TEXT_MAX <= (int)SLEET_NUMBER_TEXT_MAX, "a time must fit");

/* Each put_ function writes at `at`, where room is reserved, and returns the end. */

static char *put_hex(char *at, unsigned char byte) {
    static const char digits[] = "0123456789abcdef";
    *at++ = digits[byte >> 4];
    *at++ = digits[byte & 15];
    return at;
}

static inline char *put_escape(char *at, unsigned char byte) {
    static const char letters[128] = {
        ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    if (!letters[byte]) return put_hex(stpcpy(at, "\\u00"), byte);
    *at++ = '\\';
    *at++ = letters[byte];
    return at;
}

/* Takes one character that is not ASCII off the front of `text`, or one byte that begins none. */
__attribute__((noinline)) static char *put_wide(char *at, sleet_str *text) {
    const unsigned char lead = (unsigned char)*text->data;
    const size_t announced = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    const bool valid = announced <= text->size &&
                       sleet_utf8_prefix((sleet_str){text->data, announced}) == announced;
    const size_t size = valid ? announced : 1;
    at = valid ? sleet_copy_short(at, text->data, size) : stpcpy(at, "\xef\xbf\xbd");
    *text = (sleet_str){text->data + size, text->size - size};
    return at;
}

static inline uint64_t load(const char *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return le64toh(word);
}

/* The first eight bytes, lowest first, with zeros past the end. The text is not empty. */
static inline uint64_t load_front(sleet_str text) {
    const size_t size = text.size;
    if (size >= 8) return load(text.data, 8);
    if (size >= 4) return load(text.data, 4) | load(text.data + size - 4, 4) << 8 * (size - 4);
    return load(text.data, 1) | load(text.data + size / 2, 1) << 8 * (size / 2) |
           load(text.data + size - 1, 1) << 8 * (size - 1);
}

/* A SWAR search. It sets the top bit of the first byte that is a control, a quote, a backslash or
 * not ASCII, and of none before it. Each subtraction borrows only at the bytes that it looks
 * for. */
static inline uint64_t mark_special(uint64_t word) {
    const uint64_t ones = UINT64_MAX / 255;
    return (word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
            ((word ^ ones * '\\') - ones)) &
           ones * 0x80;
}

/* Copies eight bytes at a time, and keeps those before the first that needs a closer look. */
static inline char *put_string(char *at, sleet_str text) {
    *at++ = '"';
    while (text.size) {
        const uint64_t word = load_front(text), marks = mark_special(word);
        memcpy(at, &(uint64_t){htole64(word)}, sizeof word);
        if (!marks) {
            at += sizeof word, text.data += sizeof word, text.size -= sizeof word;
            continue;
        }
        const size_t plain = (size_t)__builtin_ctzll(marks) / 8;
        at += plain, text.data += plain, text.size -= plain;
        if (!text.size) break;
        if ((unsigned char)*text.data < 0x80) {
            at = put_escape(at, (unsigned char)*text.data++);
            text.size--;
        } else {
            sleet_str rest = text; /* so that `text` can stay in registers */
            at = put_wide(at, &rest);
            text = rest;
        }
    }
    *at++ = '"';
    return at;
}

static inline char *put_value(char *at, const sleet_value *value) {
    if (value->type == SLEET_STRING) return put_string(at, (sleet_str){value->data, value->size});
    if (value->type == SLEET_NULL || (value->type == SLEET_F64 && !isfinite(value->f64)))
        return stpcpy(at, "null");
    if (value->type == SLEET_BOOL) return stpcpy(at, value->u64 ? "true" : "false");
    if (value->type != SLEET_TIME && value->type != SLEET_BINARY)
        return at + sleet_number_format(value, at);

    *at++ = '"';
    if (value->type == SLEET_TIME)
        at += sleet_time_format(value->time, at);
    else
        for (size_t i = 0; i < value->size; i++) at = put_hex(at, (unsigned char)value->data[i]);
    *at++ = '"';
    return at;
}

/* After success there is room for one more byte, such as a comma. */
static inline sleet_status append_value(const sleet_value *value, sleet_buffer *out) {
    if (value->size == UINT32_MAX) return SLEET_ERR_LIMIT;
    if ((unsigned)value->type > SLEET_BINARY) return SLEET_ERR_TYPE;
    const uint64_t room = PLAIN_VALUE_MAX + (uint64_t)ESCAPE_MAX * value->size;
    if (room > PTRDIFF_MAX) return SLEET_ERR_MEMORY;
    SLEET_TRY(sleet_buffer_reserve(out, (size_t)room));
    out->size = (size_t)(put_value(out->data + out->size, value) - out->data);
    return SLEET_OK;
}

sleet_status sleet_value_to_json(const sleet_value *value, sleet_buffer *out) {
    return append_value(value, out);
}

__attribute__((flatten)) sleet_status
sleet_values_to_json(const sleet_fields *fields, const sleet_value *values, sleet_buffer *out) {
    const size_t count = sleet_fields_count(fields);
    SLEET_TRY(sleet_buffer_append(out, "{}", count ? 1 : 2));
    for (size_t i = 0; i < count; i++) {
        const sleet_value name = sleet_text(fields->names[i]);
        SLEET_TRY(append_value(&name, out));
        out->data[out->size++] = ':';
        SLEET_TRY(append_value(&values[i], out));
        out->data[out->size++] = i + 1 < count ? ',' : '}';
    }
    return SLEET_OK;
}
