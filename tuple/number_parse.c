#include <sleet/text.h>

#include "decimal.h"
#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    /* No midpoint between two doubles has more significant digits. */
    DECIDING_DIGITS_MAX = 768,
    SAFE_DIGITS_MAX = 19, /* these always fit in 64 bits */
};

/* Far past the doubles, however many digits stand before it. */
#define EXPONENT_CAP INT64_C(100000000000000000)

/* A number without its sign: the digits in `text`, as one integer, times ten to the `exponent`. */
typedef struct numeral {
    sleet_str text; /* a point may be among them */
    size_t digit_count;
    uint64_t digits; /* modulo 2^64 */
    int64_t exponent;
} numeral;

static inline const char *read_digits(const char *at, const char *end, uint64_t *number) {
    uint64_t sum = *number;
    for (; at < end && decimal_is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
    *number = sum;
    return at;
}

/* Reads eight digits at once, if there are that many: neighbours are joined in three rounds. */
static inline const char *read_eight_digits(const char *at, const char *end, uint64_t *number) {
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    uint64_t word;
    if (end - at < 8) return at;
    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ (each_byte * '0');
    if ((word | (word + each_byte * 6)) & (each_byte * 0xf0)) return at;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *number = (uint32_t)(word * 10000 + (word >> 32));
    return at + 8;
}

static inline const char *read_sign(const char *at, const char *end, bool *negative) {
    *negative = at < end && *at == '-';
    return at + (at < end && (*at == '-' || *at == '+'));
}

/* Adds an exponent such as e-7, which must reach to the end. */
static bool read_exponent(const char *at, const char *end, int64_t *exponent) {
    if (*at != 'e' && *at != 'E') return false;
    bool negative;
    at = read_sign(at + 1, end, &negative);
    if (at == end) return false;
    int64_t size = 0;
    for (; at < end; at++) {
        if (!decimal_is_digit(*at)) return false;
        if (size < EXPONENT_CAP) size = size * 10 + (*at - '0');
    }
    *exponent += negative ? -size : size;
    return true;
}

static bool fits_64_bits(sleet_str digits) {
    uint64_t sum = 0;
    for (size_t i = 0; i < digits.size; i++)
        if (__builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digits.data[i] - '0', &sum))
            return false;
    return true;
}

static inline sleet_status to_integer(numeral number, bool negative, sleet_value *out) {
    if (number.digit_count > SAFE_DIGITS_MAX && !fits_64_bits(number.text)) return SLEET_ERR_RANGE;
    if (negative) {
        if (number.digits > (uint64_t)INT64_MIN) return SLEET_ERR_RANGE;
        *out = sleet_i64((int64_t)-number.digits);
    } else {
        *out = number.digits <= INT64_MAX ? sleet_i64((int64_t)number.digits)
                                          : sleet_u64(number.digits);
    }
    return SLEET_OK;
}

/* The text that strtod is given has no point, so the locale cannot matter. Past the deciding
 * digits, one stands in for all the rest. */
__attribute__((noinline)) static double round_by_libc(sleet_str digits, int64_t exponent) {
    char text[DECIDING_DIGITS_MAX + SLEET_NUMBER_TEXT_MAX];
    size_t length = 0;
    bool more = false;
    for (size_t i = 0; i < digits.size; i++) {
        const char digit = digits.data[i];
        if (digit == '.' || (digit == '0' && length == 0)) continue;
        if (length < DECIDING_DIGITS_MAX) {
            text[length++] = digit;
        } else {
            more |= digit != '0';
            exponent++;
        }
    }
    text[length++] = more ? '1' : '0';
    text[length++] = 'e';
    *decimal_write_signed(text + length, exponent - 1) = '\0';
    return strtod(text, NULL);
}

/* Where the digits and the power of ten are both exact as doubles, one operation rounds right. */
static inline double to_double(numeral number) {
    if (FLT_EVAL_METHOD != 0 || number.digit_count > SAFE_DIGITS_MAX ||
        number.digits >> DBL_MANT_DIG || llabs(number.exponent) >= DECIMAL_POWER_MAX)
        return round_by_libc(number.text, number.exponent);
    const double digits = (double)(int64_t)number.digits;
    const double power = (double)(int64_t)decimal_power((unsigned)llabs(number.exponent));
    return number.exponent < 0 ? digits / power : digits * power;
}

sleet_status sleet_number_parse(sleet_str text, sleet_value *out) {
    if (text.size == 0) return SLEET_ERR_MALFORMED;
    const char *const end = text.data + text.size;
    bool negative;
    const char *const first = read_sign(text.data, end, &negative);

    numeral number = {.text.data = first};
    const char *at = read_eight_digits(first, end, &number.digits);
    at = read_digits(at, end, &number.digits);
    const bool is_integer = at == end;
    number.digit_count = (size_t)(at - first);
    if (at < end && *at == '.') {
        const char *const fraction = at + 1;
        at = read_digits(fraction, end, &number.digits);
        number.digit_count += (size_t)(at - fraction);
        number.exponent = fraction - at;
    }
    number.text.size = (size_t)(at - first);
    if (number.digit_count == 0) return SLEET_ERR_MALFORMED;
    if (is_integer) return to_integer(number, negative, out);
    if (at < end && !read_exponent(at, end, &number.exponent)) return SLEET_ERR_MALFORMED;

    const double size = to_double(number);
    if (isinf(size)) return SLEET_ERR_RANGE;
    *out = sleet_f64(negative ? -size : size);
    return SLEET_OK;
}
