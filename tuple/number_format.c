/* Two decimals of at most DBL_DIG digits never round to the same normal double. So if one such
 * decimal reads back right, it is the only one, and without its trailing zeros the shortest. */
#include <sleet/text.h>

#include "decimal.h"
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Powers of ten outside this range are written with an exponent. Inside it, a double that is
 * written without a point is exactly that integer. */
enum { PLAIN_EXPONENT_MIN = -6, PLAIN_EXPONENT_MAX = 15 };

typedef struct decimal {
    uint64_t digits;
    int exponent;
} decimal;

/* Writes digits / 10^decimals with no zeros at the end of the fraction. */
static inline char *write_fixed(char *at, uint64_t digits, unsigned decimals) {
    const uint64_t unit = decimal_power(decimals);
    at = decimal_write(at, digits / unit);
    *at = '.';
    at = decimal_write_padded(at + 1, digits % unit, decimals);
    while (at[-1] == '0') at--;
    return at - (at[-1] == '.');
}

/* Whether `size` is digits / 10^decimals, for digits below `bound`. */
static inline bool is_fixed(double size, unsigned decimals, uint64_t bound, uint64_t *digits) {
    const double unit = (double)decimal_power(decimals), scaled = size * unit + 0.5;
    if (FLT_EVAL_METHOD != 0 || !(scaled < (double)bound)) return false;
    *digits = (uint64_t)(int64_t)scaled;
    return sleet_f64((double)(int64_t)*digits / unit).u64 == sleet_f64(size).u64;
}

/* Each number below 1000 as three digits, and then the length that it has as a fraction: with its
 * point, and without zeros at the end. */
#define TRIPLE(a, b, c) '0' + (a), '0' + (b), '0' + (c), (c) ? 4 : (b) ? 3 : (a) ? 2 : 0
#define TEN_TRIPLES(a, b) \
    TRIPLE(a, b, 0), TRIPLE(a, b, 1), TRIPLE(a, b, 2), TRIPLE(a, b, 3), TRIPLE(a, b, 4), \
        TRIPLE(a, b, 5), TRIPLE(a, b, 6), TRIPLE(a, b, 7), TRIPLE(a, b, 8), TRIPLE(a, b, 9)
#define HUNDRED_TRIPLES(a) \
    TEN_TRIPLES(a, 0), TEN_TRIPLES(a, 1), TEN_TRIPLES(a, 2), TEN_TRIPLES(a, 3), TEN_TRIPLES(a, 4), \
        TEN_TRIPLES(a, 5), TEN_TRIPLES(a, 6), TEN_TRIPLES(a, 7), TEN_TRIPLES(a, 8), \
        TEN_TRIPLES(a, 9)

static inline const char *decimal_triple(size_t number) {
    static const char triples[] = {HUNDRED_TRIPLES(0), HUNDRED_TRIPLES(1), HUNDRED_TRIPLES(2),
                                   HUNDRED_TRIPLES(3), HUNDRED_TRIPLES(4), HUNDRED_TRIPLES(5),
                                   HUNDRED_TRIPLES(6), HUNDRED_TRIPLES(7), HUNDRED_TRIPLES(8),
                                   HUNDRED_TRIPLES(9)};
    return &triples[4 * number];
}

/* As write_fixed with three decimals, but with no loop. */
static inline char *write_thousandths(char *at, uint32_t digits) {
    const uint32_t whole = digits / 1000, fraction = digits % 1000;
    if (whole < 1000) {
        const size_t zeros = (size_t)(whole < 100) + (whole < 10);
        memcpy(at, decimal_triple(whole) + zeros, 4);
        at += 3 - zeros;
    } else {
        at = decimal_write(at, whole);
    }
    *at = '.';
    memcpy(at + 1, decimal_triple(fraction), 4);
    return at + decimal_triple(fraction)[3];
}

/* Only the digits and the exponent are taken from libc's text: the point is the locale's. */
static decimal round_to_digits(double size, int count) {
    char text[2 * SLEET_NUMBER_TEXT_MAX];
    snprintf(text, sizeof text, "%.*e", count - 1, size);
    const char *const exponent = strrchr(text, 'e');
    decimal rounded = {.exponent = (int)strtol(exponent + 1, NULL, 10) - (count - 1)};
    for (const char *at = text; at < exponent; at++)
        if (decimal_is_digit(*at)) rounded.digits = rounded.digits * 10 + (uint64_t)(*at - '0');
    return rounded;
}

static char *write_exponent(char *at, int exponent) {
    *at = 'e';
    return decimal_write_signed(at + 1, exponent);
}

static bool reads_back(decimal number, double size) {
    char text[SLEET_NUMBER_TEXT_MAX];
    *write_exponent(decimal_write(text, number.digits), number.exponent) = '\0';
    return strtod(text, NULL) == size;
}

static decimal shortest_decimal(double size) {
    /* Above a power of two the doubles are twice as far apart as below it, so there the decimal
     * above may read back though the nearest does not. */
    int ignored;
    const bool lopsided = frexp(size, &ignored) == 0.5;
    for (int count = size < DBL_MIN ? 1 : DBL_DIG; count < DBL_DECIMAL_DIG; count++) {
        decimal number = round_to_digits(size, count);
        if (reads_back(number, size)) return number;
        number.digits++;
        if (lopsided && reads_back(number, size)) return number;
    }
    return round_to_digits(size, DBL_DECIMAL_DIG);
}

static char *write_by_libc(char *at, double size) {
    decimal number = shortest_decimal(size);
    for (; number.digits % 10 == 0; number.digits /= 10) number.exponent++;
    unsigned width = 1;
    while (number.digits >= decimal_power(width)) width++;
    const int leading = number.exponent + (int)width - 1;
    if (leading < PLAIN_EXPONENT_MIN || leading > PLAIN_EXPONENT_MAX)
        return write_exponent(write_fixed(at, number.digits, width - 1), leading);
    if (number.exponent >= 0)
        return decimal_write(at, number.digits * decimal_power((unsigned)number.exponent));
    if (leading >= 0) return write_fixed(at, number.digits, (unsigned)-number.exponent);
    return decimal_write_padded(stpcpy(at, "0."), number.digits, (unsigned)-number.exponent);
}

__attribute__((noinline)) static char *write_any_double(char *at, double number) {
    if (isnan(number)) return stpcpy(at, "nan");
    if (number == 0) return stpcpy(at, signbit(number) ? "-0.0" : "0"); /* -0 reads back as 0 */
    if (number < 0) *at++ = '-';
    const double size = fabs(number);
    uint64_t digits;
    if (is_fixed(size, 4, decimal_power(DBL_DIG), &digits)) return write_fixed(at, digits, 4);
    if (size >= 1e-6 && is_fixed(size, 10, decimal_power(DBL_DIG), &digits))
        return write_fixed(at, digits, 10);
    return isinf(size) ? stpcpy(at, "inf") : write_by_libc(at, size);
}

static inline char *write_double(char *at, double number) {
    uint64_t digits;
    if (!is_fixed(fabs(number), 3, INT32_MAX, &digits) || digits == 0)
        return write_any_double(at, number);
    *at = '-';
    return write_thousandths(at + (sleet_f64(number).u64 >> 63), (uint32_t)digits);
}

size_t sleet_number_format(const sleet_value *number, char text[SLEET_NUMBER_TEXT_MAX]) {
    char *end = text;
    switch (number->type) {
    case SLEET_F64: end = write_double(text, number->f64); break;
    case SLEET_I64: end = decimal_write_signed(text, number->i64); break;
    case SLEET_U64: end = decimal_write(text, number->u64); break;
    default: break;
    }
    *end = '\0';
    return (size_t)(end - text);
}
