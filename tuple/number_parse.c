#include <sleet/text.h>

#include "decimal.h"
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

static const char *read_digits(const char *at, const char *end, uint64_t *number) {
    uint64_t sum = *number;
    for (; at < end && decimal_is_digit(*at); at++) sum = sum * 10 + (uint64_t)(*at - '0');
    *number = sum;
    return at;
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

static sleet_status to_integer(numeral number, bool negative, sleet_value *out) {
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
static double round_by_libc(sleet_str digits, int64_t exponent) {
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
static double to_double(numeral number) {
    if (FLT_EVAL_METHOD != 0 || number.digit_count > SAFE_DIGITS_MAX ||
        number.digits >> DBL_MANT_DIG || llabs(number.exponent) >= DECIMAL_POWER_MAX)
        return round_by_libc(number.text, number.exponent);
    const double digits = (double)(int64_t)number.digits;
    const double power = (double)(int64_t)decimal_power((unsigned)llabs(number.exponent));
    return number.exponent < 0 ? digits / power : digits * power;
}

__attribute__((noinline)) static sleet_status parse_any(const char *first, const char *end,
                                                        bool negative, sleet_value *out) {
    numeral number = {.text.data = first};
    const char *at = read_digits(first, end, &number.digits);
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

/* The fast paths take up to eight characters at once, so the number of digits costs no branch. */

/* Reads 1 to 8 characters and no byte beyond them. Digits become a digit word. */
static inline digit_word load_word(const char *at, size_t size) {
    uint64_t word;
    if (size >= 4) {
        uint32_t head, tail;
        memcpy(&head, at, 4);
        memcpy(&tail, at + size - 4, 4);
        word = le32toh(head) | (uint64_t)le32toh(tail) << 8 * (size - 4);
    } else {
        const unsigned char *bytes = (const unsigned char *)at;
        word = bytes[0] | (uint64_t)bytes[size / 2] << 8 * (size / 2) |
               (uint64_t)bytes[size - 1] << 8 * (size - 1);
    }
    return (word ^ EACH_BYTE('0')) << 8 * (8 - size);
}

/* Zero if all bytes are digits. Otherwise its lowest bit lies in the first that is not. */
static inline uint64_t non_digits(digit_word word) {
    return (word | (word + EACH_BYTE(6))) & EACH_BYTE(0xf0);
}

/* Joins neighbours in three rounds. */
static inline int64_t word_value(digit_word word) {
    word = (word * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return (int64_t)(word * (UINT64_C(10000) << 32 | 1) >> 32);
}

static inline int64_t with_sign(int64_t size, bool negative) {
    return (size ^ -(int64_t)negative) + negative;
}

/* Digits with at most one point, in 1 to 8 characters. */
static inline bool parse_short(const char *at, size_t size, bool negative, sleet_value *out) {
    digit_word word = load_word(at, size);
    if (!non_digits(word)) {
        *out = sleet_i64(with_sign(word_value(word), negative));
        return true;
    }
    static const double scales[2][8] = {{1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1},
                                        {-1e7, -1e6, -1e5, -1e4, -1e3, -1e2, -1e1, -1}};
    const unsigned point = (unsigned)__builtin_ctzll(non_digits(word)) / 8;
    const uint64_t unit = UINT64_C(1) << 8 * point;
    word ^= unit * ('.' ^ '0'); /* which leaves 0 in the place of a point */
    if (FLT_EVAL_METHOD != 0 || size == 1 || (word & unit * 0xff) | non_digits(word)) return false;
    word += (word & (unit - 1)) * 0xff; /* the digits before the point move into its place */
    *out = sleet_f64((double)word_value(word) / scales[negative][point]);
    return true;
}

/* 9 to 16 digits, as in an epoch time. */
static inline bool parse_long_integer(const char *at, size_t size, bool negative,
                                      sleet_value *out) {
    const digit_word high = load_word(at, 8) << 8 * (16 - size), low = load_word(at + size - 8, 8);
    if (non_digits(high) | non_digits(low)) return false;
    *out = sleet_i64(with_sign(word_value(high) * DIGIT_WORD_BASE + word_value(low), negative));
    return true;
}

sleet_status sleet_number_parse(sleet_str text, sleet_value *out) {
    if (text.size == 0) return SLEET_ERR_MALFORMED;
    const bool negative = text.data[0] == '-';
    const char *const first = text.data + negative, *const end = text.data + text.size;
    const size_t size = text.size - negative;
    if (size >= 1 && size <= 8 && parse_short(first, size, negative, out)) return SLEET_OK;
    if (size >= 9 && size <= 16 && parse_long_integer(first, size, negative, out)) return SLEET_OK;
    return parse_any(first + (text.data[0] == '+'), end, negative, out);
}
