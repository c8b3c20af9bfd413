#include <sleet/text.h>

#include "decimal.h"
#include "doubles.h"
#include <float.h>

enum { SAFE_DIGITS_MAX = 19 }; /* so many always fit in 64 bits */

/* Appends the digits at `at` to `number`, modulo 2^64, and returns their end. */
static const char *read_digits(const char *at, const char *end, uint64_t *number) {
    uint64_t sum = *number;
    for (; at < end && decimal_is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
    *number = sum;
    return at;
}

static bool fits_64_bits(const char *at, const char *end) {
    if (end - at <= SAFE_DIGITS_MAX) return true;
    for (uint64_t sum = 0; at < end; at++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum))
            return false;
    return true;
}

static sleet_status to_integer(uint64_t size, bool negative, sleet_value *out) {
    if (negative && size > (uint64_t)INT64_MIN) return SLEET_ERR_RANGE;
    if (negative)
        *out = sleet_i64((int64_t)-size);
    else
        *out = size <= INT64_MAX ? sleet_i64((int64_t)size) : sleet_u64(size);
    return SLEET_OK;
}

/* Tells underflow from overflow in a well-formed number, by the place of its first digit that is
 * not zero. The two lie hundreds of places apart, so the count need not be exact. */
static bool is_tiny(const char *at, const char *end) {
    while (*at == '0') at++;
    double place = 0;
    for (; at < end && decimal_is_digit(*at); at++) place++;
    if (place == 0 && *at == '.')
        while (*++at == '0') place--;
    while (at < end && *at != 'e' && *at != 'E') at++;

    double exponent = 0, sign = 1;
    for (; at < end; at++) {
        if (*at == '-') sign = -1;
        if (decimal_is_digit(*at)) exponent = exponent * 10 + (*at - '0');
    }
    return place + sign * exponent < 0;
}

/* A decimal that is short enough has digits and a power of ten that are both exact as doubles, so
 * one division rounds it correctly (Clinger's fast path). */
static bool read_short_fraction(const char *point, const char *end, uint64_t whole, double *out) {
    static const double powers[DBL_DIG + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                               1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    if (FLT_EVAL_METHOD != 0 || *point != '.' || read_digits(point + 1, end, &whole) != end)
        return false;
    *out = (double)(int64_t)whole / powers[end - point - 1];
    return true;
}

sleet_status sleet_number_parse(sleet_str text, sleet_value *out) {
    if (text.size == 0) return SLEET_ERR_MALFORMED;
    const bool negative = text.data[0] == '-';
    const char *const first = text.data + (negative || text.data[0] == '+');
    const char *const end = text.data + text.size;
    const char *const lead = first + (first < end && *first == '.');
    if (lead == end || !decimal_is_digit(*lead)) return SLEET_ERR_MALFORMED;

    uint64_t whole = 0;
    const char *const point = read_digits(first, end, &whole);
    if (point == end)
        return fits_64_bits(first, end) ? to_integer(whole, negative, out) : SLEET_ERR_RANGE;

    double size = 0;
    if (end - first > DBL_DIG + 1 || !read_short_fraction(point, end, whole, &size)) {
        const sleet_status status = double_read(first, end, &size);
        if (status != SLEET_OK && (status != SLEET_ERR_RANGE || !is_tiny(first, end)))
            return status;
    }
    *out = sleet_f64(negative ? -size : size);
    return SLEET_OK;
}
