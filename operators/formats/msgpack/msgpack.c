/* The msgpack format. Plain values go through the tuple codec; maps and arrays are walked here, so
 * that no length a sender claims is ever allocated. */
#include "operators/formats/reader.h"
#include "operators/formats/spelling.h"

#include <sleet/codec.h>

typedef struct container {
    bool map;
    uint64_t left; /* values still to come, a map's keys included */
} container;

static sleet_status cut_short(sleet_error *err) {
    return sleet_error_set(err, SLEET_ERR_MALFORMED, "it is cut short or damaged");
}

/* SLEET_END if a plain value comes next. */
static sleet_status take_container(sleet_str *bytes, container *out, sleet_error *err) {
    if (bytes->size == 0) return cut_short(err);
    const uint8_t tag = (uint8_t)bytes->data[0];
    const bool small = tag >= 0x80 && tag <= 0x9f;
    if (!small && (tag < 0xdc || tag > 0xdf)) return SLEET_END;
    const size_t length_size = small ? 0 : tag & 1 ? 4 : 2;
    if (bytes->size <= length_size) return cut_short(err);
    out->map = small ? tag < 0x90 : tag >= 0xde;
    out->left = (small ? tag & 0x0fU : big_endian(bytes->data + 1, length_size)) << out->map;
    *bytes = str_after(*bytes, 1 + length_size);
    return SLEET_OK;
}

static sleet_status take_plain(sleet_str *bytes, sleet_value *out, sleet_error *err) {
    const sleet_status status = sleet_value_decode(bytes, out);
    if (status == SLEET_OK) return status;
    if (status == SLEET_ERR_MALFORMED) return cut_short(err);
    return sleet_error_set(err, SLEET_ERR_MALFORMED,
                           "it has a nested key, an unknown extension or a time out of range");
}

static sleet_status take_key(sleet_str *bytes, sleet_record_reader *reader, sleet_error *err) {
    sleet_value key;
    SLEET_TRY(take_plain(bytes, &key, err));
    if (sleet_value_has_data(&key))
        return sleet_record_key(reader, (sleet_str){key.data, key.size});
    if (key.type != SLEET_I64)
        return sleet_error_set(err, SLEET_ERR_MALFORMED, "a key is neither text nor an integer");
    char digits[SLEET_NUMBER_TEXT_MAX];
    return sleet_record_key(reader, (sleet_str){digits, sleet_number_format(&key, digits)});
}

static sleet_status parse_msgpack(void *state, sleet_str bytes, sleet_record_reader *reader,
                                  sleet_error *err) {
    (void)state;
    /* The payload is a container of one value. The reader refuses any depth past this array. */
    container open[TAPE_DEPTH_MAX + 1] = {{.left = 1}};
    for (size_t depth = 0; depth || open[0].left;) {
        container *inner = &open[depth];
        if (inner->left == 0) {
            SLEET_TRY(sleet_record_end(reader));
            depth--;
            continue;
        }
        if (inner->left-- % 2 == 0 && inner->map) {
            SLEET_TRY(take_key(&bytes, reader, err));
            continue;
        }
        container next = {0};
        const sleet_status status = take_container(&bytes, &next, err);
        if (status == SLEET_END) {
            sleet_value value;
            SLEET_TRY(take_plain(&bytes, &value, err));
            SLEET_TRY(sleet_record_value(reader, value));
            continue;
        }
        SLEET_TRY(status);
        SLEET_TRY(next.map ? sleet_record_begin_map(reader) : sleet_record_begin_array(reader));
        open[++depth] = next;
    }
    if (bytes.size == 0) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_MALFORMED, "%zu bytes follow the first value",
                           bytes.size);
}

const sleet_format sleet_msgpack_format = {.name = "msgpack", .parse = parse_msgpack};
