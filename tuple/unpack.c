/* msgpack-c's parser is a template. Its stock instance builds a tree, and allocates whatever length
 * an array claims. This one writes Values straight into the caller's array. */
#include <sleet/codec.h>

#include <msgpack/timestamp.h>
#include <msgpack/unpack.h>
#include <msgpack/unpack_define.h>

typedef struct reader {
    sleet_value *out;
    size_t capacity, count;
    bool awaits_array; /* an array may start here */
    sleet_status refusal;
} reader;

static int refuse(reader *in, sleet_status why) {
    in->refusal = why;
    return MSGPACK_UNPACK_PARSE_ERROR;
}

static sleet_value on_root(const reader *in) {
    (void)in;
    return sleet_null();
}

static int give(const reader *in, sleet_value value, sleet_value *out) {
    (void)in;
    *out = value;
    return 0;
}

#define on_nil(in, out) give(in, sleet_null(), out)
#define on_false(in, out) give(in, sleet_bool(false), out)
#define on_true(in, out) give(in, sleet_bool(true), out)
#define on_float(in, number, out) give(in, sleet_f64(number), out)
#define on_double on_float
#define on_int64(in, number, out) give(in, sleet_i64(number), out)
#define on_int32 on_int64
#define on_int16 on_int64
#define on_int8 on_int64
#define on_uint32 on_int64
#define on_uint16 on_int64
#define on_uint8 on_int64

static int on_uint64(const reader *in, uint64_t number, sleet_value *out) {
    return give(in, number <= INT64_MAX ? sleet_i64((int64_t)number) : sleet_u64(number), out);
}

/* The parser gives no position for what is empty. */
#define on_str(in, base, data, size, out) give(in, sleet_string((size) ? (data) : "", size), out)
#define on_bin(in, base, data, size, out) give(in, sleet_binary((size) ? (data) : "", size), out)

/* `data` starts with the extension's type. A claimed length of UINT32_MAX arrives as size 0. */
static int on_ext(reader *in, const char *base, const char *data, unsigned size, sleet_value *out) {
    (void)base;
    if (size == 0) return refuse(in, SLEET_ERR_MALFORMED);
    const msgpack_object extension = {
        .type = MSGPACK_OBJECT_EXT,
        .via.ext = {.type = (int8_t)data[0], .size = size - 1, .ptr = data + 1},
    };
    if (extension.via.ext.type != -1) return refuse(in, SLEET_ERR_TYPE);
    msgpack_timestamp stamp;
    if (!msgpack_object_to_timestamp(&extension, &stamp) || stamp.tv_nsec >= SLEET_SECONDS(1))
        return refuse(in, SLEET_ERR_MALFORMED);

    /* The second that holds SLEET_TIME_MIN starts before it, so count back from the next one. */
    const bool back = stamp.tv_sec < 0;
    sleet_time time;
    if (__builtin_mul_overflow(stamp.tv_sec + back, SLEET_SECONDS(1), &time) ||
        __builtin_add_overflow(time, stamp.tv_nsec - SLEET_SECONDS(back), &time))
        return refuse(in, SLEET_ERR_RANGE);
    return give(in, sleet_timestamp(time), out);
}

static int on_array(reader *in, unsigned count, sleet_value *out) {
    if (!in->awaits_array) return refuse(in, SLEET_ERR_TYPE);
    in->awaits_array = false;
    if (count > in->capacity) return refuse(in, SLEET_ERR_LIMIT);
    return give(in, sleet_null(), out);
}

static int on_array_item(reader *in, const sleet_value *array, sleet_value item) {
    (void)array;
    in->out[in->count++] = item;
    return 0;
}

#define on_map(in, count, out) refuse(in, SLEET_ERR_TYPE)
#define on_map_item(in, map, key, value) refuse(in, SLEET_ERR_TYPE)

#define msgpack_unpack_struct(name) struct parser##name
#define msgpack_unpack_func(result, name) static inline result parser##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object sleet_value
#define msgpack_unpack_user reader
#include <msgpack/unpack_template.h>

/* Parses one object, and returns how many bytes it takes. */
static sleet_status parse(struct parser_context *parser, sleet_str bytes, size_t *used) {
    if (bytes.size == 0) return SLEET_ERR_MALFORMED;
    parser->user.refusal = SLEET_ERR_MALFORMED;
    parser_init(parser);
    *used = 0;
    return parser_execute(parser, bytes.data, bytes.size, used) > 0 ? SLEET_OK
                                                                    : parser->user.refusal;
}

sleet_status sleet_values_decode(sleet_str *bytes, sleet_value *out, size_t capacity,
                                 size_t *count) {
    struct parser_context parser;
    parser.user = (reader){.out = out, .capacity = capacity, .awaits_array = true};
    size_t used;
    const sleet_status status = parse(&parser, *bytes, &used);
    if (parser.user.awaits_array) return SLEET_ERR_MALFORMED;
    SLEET_TRY(status);
    *count = parser.user.count;
    *bytes = (sleet_str){bytes->data + used, bytes->size - used};
    return SLEET_OK;
}

sleet_status sleet_value_decode(sleet_str *bytes, sleet_value *out) {
    struct parser_context parser;
    parser.user = (reader){0};
    size_t used;
    SLEET_TRY(parse(&parser, *bytes, &used));
    *out = parser_data(&parser);
    *bytes = (sleet_str){bytes->data + used, bytes->size - used};
    return SLEET_OK;
}
