#include <sleet/value.h>

#include <math.h>

const char *sleet_type_name(sleet_type type) {
    switch (type) {
    case SLEET_NULL: return "null";
    case SLEET_BOOL: return "bool";
    case SLEET_I64: return "int64";
    case SLEET_U64: return "uint64";
    case SLEET_F64: return "double";
    case SLEET_TIME: return "time";
    case SLEET_STRING: return "string";
    case SLEET_BINARY: return "binary";
    }
    return "unknown type";
}

/* Getters */

static sleet_status expect(const sleet_value *value, sleet_type type) {
    if (!value) return SLEET_ERR_NOT_FOUND;
    return value->type == type ? SLEET_OK : SLEET_ERR_TYPE;
}

/* After success, i64 and u64 both hold the number, if their type can. */
static sleet_status expect_integer(const sleet_value *value, int64_t least, uint64_t most) {
    if (!value) return SLEET_ERR_NOT_FOUND;
    if (value->type != SLEET_I64 && value->type != SLEET_U64) return SLEET_ERR_TYPE;
    const bool negative = value->type == SLEET_I64 && value->i64 < 0;
    return (negative ? value->i64 >= least : value->u64 <= most) ? SLEET_OK : SLEET_ERR_RANGE;
}

sleet_status sleet_get_bool(const sleet_value *value, bool *out) {
    SLEET_TRY(expect(value, SLEET_BOOL));
    *out = value->u64 != 0;
    return SLEET_OK;
}

sleet_status sleet_get_i8(const sleet_value *value, int8_t *out) {
    SLEET_TRY(expect_integer(value, INT8_MIN, INT8_MAX));
    *out = (int8_t)value->i64;
    return SLEET_OK;
}

sleet_status sleet_get_i16(const sleet_value *value, int16_t *out) {
    SLEET_TRY(expect_integer(value, INT16_MIN, INT16_MAX));
    *out = (int16_t)value->i64;
    return SLEET_OK;
}

sleet_status sleet_get_i32(const sleet_value *value, int32_t *out) {
    SLEET_TRY(expect_integer(value, INT32_MIN, INT32_MAX));
    *out = (int32_t)value->i64;
    return SLEET_OK;
}

sleet_status sleet_get_i64(const sleet_value *value, int64_t *out) {
    SLEET_TRY(expect_integer(value, INT64_MIN, INT64_MAX));
    *out = value->i64;
    return SLEET_OK;
}

sleet_status sleet_get_u64(const sleet_value *value, uint64_t *out) {
    SLEET_TRY(expect_integer(value, 0, UINT64_MAX));
    *out = value->u64;
    return SLEET_OK;
}

sleet_status sleet_get_f64(const sleet_value *value, double *out) {
    if (!value) return SLEET_ERR_NOT_FOUND;
    switch (value->type) {
    case SLEET_F64: *out = value->f64; return SLEET_OK;
    case SLEET_I64: *out = (double)value->i64; return SLEET_OK;
    case SLEET_U64: *out = (double)value->u64; return SLEET_OK;
    default: return SLEET_ERR_TYPE;
    }
}

sleet_status sleet_get_f32(const sleet_value *value, float *out) {
    double wide;
    SLEET_TRY(sleet_get_f64(value, &wide));
    const float narrow = (float)wide;
    if (isinf(narrow) && !isinf(wide)) return SLEET_ERR_RANGE;
    *out = narrow;
    return SLEET_OK;
}

sleet_status sleet_get_time(const sleet_value *value, sleet_time *out) {
    SLEET_TRY(expect(value, SLEET_TIME));
    *out = value->time;
    return SLEET_OK;
}

static sleet_status get_data(const sleet_value *value, sleet_type type, sleet_str *out) {
    SLEET_TRY(expect(value, type));
    *out = (sleet_str){value->data, value->size};
    return SLEET_OK;
}

sleet_status sleet_get_string(const sleet_value *value, sleet_str *out) {
    return get_data(value, SLEET_STRING, out);
}

sleet_status sleet_get_binary(const sleet_value *value, sleet_str *out) {
    return get_data(value, SLEET_BINARY, out);
}

/* Order */

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static bool is_number(const sleet_value *value) {
    return value->type >= SLEET_I64 && value->type <= SLEET_F64;
}

static int compare_doubles(double a, double b) {
    return isunordered(a, b) ? ORDER(isnan(a) != 0, isnan(b) != 0) : ORDER(a, b);
}

/* Converting an integer to a double keeps its order, so that decides unless the two then tie. */
static int compare_integer_to_double(const sleet_value *integer, double number) {
    const bool is_signed = integer->type == SLEET_I64;
    const double rounded = is_signed ? (double)integer->i64 : (double)integer->u64;
    if (rounded != number) return compare_doubles(rounded, number);
    if (number == (is_signed ? 0x1p63 : 0x1p64)) return -1;
    return is_signed ? ORDER(integer->i64, (int64_t)number) : ORDER(integer->u64, (uint64_t)number);
}

static int compare_unlike_numbers(const sleet_value *a, const sleet_value *b) {
    if (b->type == SLEET_F64) return compare_integer_to_double(a, b->f64);
    if (a->type == SLEET_F64) return -compare_integer_to_double(b, a->f64);
    if (a->type == SLEET_I64 && a->i64 < 0) return -1;
    if (b->type == SLEET_I64 && b->i64 < 0) return 1;
    return ORDER(a->u64, b->u64);
}

static int compare_data(const sleet_value *a, const sleet_value *b) {
    const size_t shared = a->size < b->size ? a->size : b->size;
    const int order = shared ? memcmp(a->data, b->data, shared) : 0;
    return order ? ORDER(order, 0) : ORDER(a->size, b->size);
}

int sleet_value_compare(const sleet_value *a, const sleet_value *b) {
    if (a->type != b->type)
        return is_number(a) && is_number(b) ? compare_unlike_numbers(a, b)
                                            : ORDER(a->type, b->type);
    switch (a->type) {
    case SLEET_NULL: return 0;
    case SLEET_BOOL:
    case SLEET_U64: return ORDER(a->u64, b->u64);
    case SLEET_I64:
    case SLEET_TIME: return ORDER(a->i64, b->i64);
    case SLEET_F64: return compare_doubles(a->f64, b->f64);
    default: return compare_data(a, b);
    }
}

/* Equality */

static inline bool same_ends(const char *a, const char *b, size_t size, size_t width) {
    return memcmp(a, b, width) == 0 && memcmp(a + size - width, b + size - width, width) == 0;
}

/* The fast path of equality: most equal values have one type and the same bits, and most strings in
 * keys are short enough to compare as two words that overlap. After false they may still be
 * equal. */
static inline bool plainly_equal(const sleet_value *a, const sleet_value *b) {
    if (a->type != b->type || a->size != b->size) return false;
    if (a->size >= 8 && a->size <= 16) return same_ends(a->data, b->data, a->size, 8);
    if (a->size >= 4 && a->size < 8) return same_ends(a->data, b->data, a->size, 4);
    return a->u64 == b->u64;
}

bool sleet_value_equal(const sleet_value *a, const sleet_value *b) {
    return plainly_equal(a, b) || sleet_value_compare(a, b) == 0;
}

__attribute__((noinline)) static bool compare_equal(const sleet_value *a, const sleet_value *b,
                                                    size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!sleet_value_equal(&a[i], &b[i])) return false;
    return true;
}

/* The slow path is a tail call, so the loop has no registers to save. */
bool sleet_values_equal(sleet_values a, sleet_values b) {
    if (a.count != b.count) return false;
    for (size_t i = 0; i < a.count; i++)
        if (!plainly_equal(&a.items[i], &b.items[i]))
            return compare_equal(a.items + i, b.items + i, a.count - i);
    return true;
}

/* Copies */

size_t sleet_values_footprint(sleet_values values) {
    size_t bytes = values.count * sizeof *values.items;
    for (size_t i = 0; i < values.count; i++)
        if (__builtin_add_overflow(bytes, values.items[i].size, &bytes)) return SIZE_MAX;
    return bytes;
}

sleet_values sleet_values_copy_to(sleet_values values, sleet_value *room) {
    if (values.count == 0) return (sleet_values){room, 0};
    char *data = (char *)(room + values.count);
    for (size_t i = 0; i < values.count; i++) {
        sleet_value value = values.items[i];
        if (sleet_value_has_data(&value)) {
            if (value.size) memcpy(data, value.data, value.size);
            value.data = data;
            data += value.size;
        }
        room[i] = value;
    }
    return (sleet_values){room, values.count};
}
