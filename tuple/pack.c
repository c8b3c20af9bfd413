/* msgpack-c's packer is a template. This instance writes straight into reserved room, with no call
 * or check for each value. */
#include <sleet/codec.h>

#include <msgpack/pack_define.h>
#include <msgpack/timestamp.h>
#include <msgpack/util.h>

static inline int append(char **at, const void *data, size_t size) {
    if (size) memcpy(*at, data, size);
    *at += size;
    return 0;
}

#define msgpack_pack_inline_func(name) static inline int msgpack_pack##name
#define msgpack_pack_user char **
#define msgpack_pack_append_buffer(at, data, size) return append(at, data, size)
#include <msgpack/pack_template.h>

/* The longest array header is 5 bytes and the longest scalar 15, so one spare cell is enough to
 * make the footprint of any list an upper bound of its encoding. */
_Static_assert(sizeof(sleet_value) >= 15, "a cell is no smaller than a packed scalar");

static void pack_time(char **at, sleet_time time) {
    const bool borrow = time % SLEET_SECONDS(1) < 0;
    const msgpack_timestamp stamp = {
        .tv_sec = time / SLEET_SECONDS(1) - borrow,
        .tv_nsec = (uint32_t)(time % SLEET_SECONDS(1) + SLEET_SECONDS(borrow)),
    };
    msgpack_pack_timestamp(at, &stamp);
}

static sleet_status pack_value(char **at, const sleet_value *value) {
    switch (value->type) {
    case SLEET_NULL: msgpack_pack_nil(at); break;
    case SLEET_BOOL: (void)(value->u64 ? msgpack_pack_true(at) : msgpack_pack_false(at)); break;
    case SLEET_I64: msgpack_pack_int64(at, value->i64); break;
    case SLEET_U64: msgpack_pack_uint64(at, value->u64); break;
    case SLEET_F64: msgpack_pack_double(at, value->f64); break;
    case SLEET_TIME: pack_time(at, value->time); break;
    case SLEET_STRING: msgpack_pack_str(at, value->size); break;
    case SLEET_BINARY: msgpack_pack_bin(at, value->size); break;
    default: return SLEET_ERR_TYPE;
    }
    if (sleet_value_has_data(value)) append(at, value->data, value->size);
    return SLEET_OK;
}

/* Flattened, so that the write position stays in a register. */
__attribute__((flatten)) sleet_status sleet_values_encode(sleet_values values, sleet_buffer *out) {
    if (values.count >= UINT32_MAX) return SLEET_ERR_LIMIT;
    size_t most = (values.count + 1) * sizeof(sleet_value);
    for (size_t i = 0; i < values.count; i++) {
        const uint32_t size = values.items[i].size;
        if (size == UINT32_MAX || __builtin_add_overflow(most, size, &most)) return SLEET_ERR_LIMIT;
    }
    SLEET_TRY(sleet_buffer_reserve(out, most));

    char *at = out->data + out->size;
    msgpack_pack_array(&at, values.count);
    for (size_t i = 0; i < values.count; i++) SLEET_TRY(pack_value(&at, &values.items[i]));
    out->size = (size_t)(at - out->data);
    return SLEET_OK;
}
