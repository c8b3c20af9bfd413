#include <sleet/text.h>

#include "decimal.h"
#include "doubles.h"
#include <float.h>
#include <math.h>

/* Sizes outside this range are written with an exponent. Inside it, a double that is written
 * without a point is exactly that integer. */
#define PLAIN_MIN 1e-6
#define PLAIN_END 1e16

/* Whether `size` is digits / 1000, for digits below 2^31. Two decimals of at most DBL_DIG digits
 * never round to the same double, so without its trailing zeros this one is the shortest. */
static inline bool is_thousandths(double size, uint32_t *digits) {
    const double scaled = size * 1000 + 0.5;
    if (FLT_EVAL_METHOD != 0 || !(scaled < INT32_MAX)) return false;
    *digits = (uint32_t)scaled;
    return sleet_f64((double)*digits / 1000).u64 == sleet_f64(size).u64;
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

/* Writes digits / 1000 with no zeros at the end of the fraction. */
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

/* Shortens the exponent of text that ends in one: e+16 to e16, and e-07 to e-7. */
static char *trim_exponent(char *end) {
    char *sign = end;
    while (decimal_is_digit(*--sign)) continue;
    const char *digits = sign + 1 + (sign[1] == '0');
    char *at = sign + (*sign == '-');
    while (digits < end) *at++ = *digits++;
    return at;
}

__attribute__((noinline)) static char *write_any_double(char *at, double number) {
    if (isnan(number)) return stpcpy(at, "nan");
    if (isinf(number)) return stpcpy(at, number < 0 ? "-inf" : "inf");
    if (number == 0) return stpcpy(at, signbit(number) ? "-0.0" : "0"); /* -0 reads back as 0 */
    char *const end = at + SLEET_NUMBER_TEXT_MAX;
    if (fabs(number) >= PLAIN_MIN && fabs(number) < PLAIN_END)
        return double_write_fixed(at, end, number);
    return trim_exponent(double_write_scientific(at, end, number));
}

/* Most sensors give at most three decimals, which are written several times faster than the
 * library's search for the shortest digits. */
static inline char *write_double(char *at, double number) {
    uint32_t digits;
    if (!is_thousandths(fabs(number), &digits) || digits == 0) return write_any_double(at, number);
    *at = '-';
    return write_thousandths(at + (sleet_f64(number).u64 >> 63), digits);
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
