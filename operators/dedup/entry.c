/* A value's tag holds its kind and the length of a number, which follows without its leading zero
 * bytes. For a string or a binary the number is its size, and its bytes come next. */
#include "entry.h"

#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are written as they lie");

/* The kinds are the types, with SLEET_I64 for negative integers and SLEET_U64 for the others. After
 * them come the decimals: whole hundredths, ten-thousandths and millionths. */
enum { KIND_DECIMAL = SLEET_BINARY + 1, KIND_SHIFT = 4, LENGTH_MASK = 15 };
static const double decimal_scales[] = {1e2, 1e4, 1e6};

static char *put_number(char *out, unsigned kind, uint64_t number) {
    const unsigned length = number ? 8 - (unsigned)__builtin_clzll(number) / 8 : 0;
    *out = (char)(kind << KIND_SHIFT | length);
    memcpy(out + 1, &number, sizeof number);
    return out + 1 + length;
}

static char *put_integer(char *out, int64_t number) {
    return number < 0 ? put_number(out, SLEET_I64, ~(uint64_t)number)
                      : put_number(out, SLEET_U64, (uint64_t)number);
}

/* Sensors mostly report a few decimals. Such a double is a small count of them, and it is written
 * so only if dividing gives that very double back, so no two doubles are written alike. */
static char *put_double(char *out, double number) {
    if (number >= -0x1p63 && number < 0x1p63 && (double)(int64_t)number == number)
        return put_integer(out, (int64_t)number);
    for (unsigned i = 0; fabs(number) < 1e9 && i < sizeof decimal_scales / sizeof(double); i++) {
        const double scaled = fabs(number) * decimal_scales[i];
        const int64_t count = (int64_t)(scaled + 0.5);
        if ((double)count / decimal_scales[i] == fabs(number))
            return put_number(out, KIND_DECIMAL + i, (uint64_t)count << 1 | (number < 0));
    }
    if (number >= 0x1p63 && number < 0x1p64) return put_number(out, SLEET_U64, (uint64_t)number);
    return put_number(out, SLEET_F64, isnan(number) ? 0 : sleet_f64(number).u64);
}

char *entry_put_value(char *out, sleet_value value) {
    if (value.type == SLEET_F64) return put_double(out, value.f64);
    if (value.type == SLEET_I64) return put_integer(out, value.i64);
    if (value.type == SLEET_NULL) return put_number(out, SLEET_NULL, 0);
    if (!sleet_value_has_data(&value)) return put_number(out, value.type, value.u64);
    out = put_number(out, value.type, value.size);
    return value.size ? mempcpy(out, value.data, value.size) : out;
}

dedup_entry entry_finish(char *start, char *end, uint64_t offset, sleet_duration window) {
    /* The milliseconds count for less than their fractions, so that the usual time is small. */
    const uint64_t milli = SLEET_MILLIS(1), millis_in_window = (uint64_t)window / milli + 1;
    const uint64_t time = offset / milli + offset % milli * millis_in_window;
    const dedup_entry zeros = {0, 0};
    memcpy(mempcpy(end, &time, sizeof time), &zeros, sizeof zeros);

    const size_t size = (size_t)(end - start) + (time ? 8 - (size_t)__builtin_clzll(time) / 8 : 0);
    if (size <= ENTRY_BYTES_MAX) return entry_load(start, ENTRY_BYTES_MAX);
    const XXH128_hash_t fingerprint = XXH3_128bits(start, size);
    return (dedup_entry){fingerprint.low64, fingerprint.high64};
}

dedup_entry entry_load(const char *bytes, size_t width) {
    dedup_entry entry = {0, 0};
    memcpy(&entry, bytes, width);
    return entry;
}

uint64_t entry_hash(dedup_entry entry) {
    const sleet_value low = sleet_u64(entry.low);
    return sleet_value_hash(&low, entry.high * UINT64_C(0xd6e8feb86659fd93));
}

bool entry_take_value(sleet_str *bytes, sleet_value *out) {
    if (!bytes->size) return false;
    const unsigned tag = (unsigned char)*bytes->data, length = tag & LENGTH_MASK;
    *out = (sleet_value){.type = (sleet_type)(tag >> KIND_SHIFT)};
    if (tag >> KIND_SHIFT >= KIND_DECIMAL || length > sizeof out->u64 || length >= bytes->size)
        return false;
    memcpy(&out->u64, bytes->data + 1, length);
    size_t size = 1 + length;
    if (out->type == SLEET_I64) out->u64 = ~out->u64;
    if (out->type == SLEET_F64 && !out->u64) out->f64 = NAN;
    if (sleet_value_has_data(out)) {
        if (out->u64 > bytes->size - size) return false;
        *out = (sleet_value){out->type, (uint32_t)out->u64, {.data = bytes->data + size}};
        size += out->size;
    }
    *bytes = (sleet_str){bytes->data + size, bytes->size - size};
    return true;
}
