#include "support/check.h"
#include "support/files.h"
#include "support/process.h"
#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <sleet/text.h>
#include <stdio.h>
#include <stdlib.h>

static sleet_status parse(const char *text, sleet_value *out) {
    return sleet_number_parse((sleet_str){text, strlen(text)}, out);
}

static void check_parses(const char *text, sleet_value expected) {
    sleet_value got = sleet_null();
    if (parse(text, &got) != SLEET_OK || got.type != expected.type || got.u64 != expected.u64)
        fail_test(__FILE__, __LINE__, "%s gave the %s with bits %" PRIx64 ", not %" PRIx64, text,
                  sleet_type_name(got.type), got.u64, expected.u64);
    check_passed();
}

static void check_prints(sleet_value number, const char *expected) {
    char text[SLEET_NUMBER_TEXT_MAX];
    const size_t length = sleet_number_format(&number, text);
    CHECK_TEXT(text, expected);
    CHECK_INT(length, strlen(expected));
}

static void numbers_parse_to_the_narrowest_type(void) {
    check_parses("0", sleet_i64(0));
    check_parses("-0", sleet_i64(0));
    check_parses("+007", sleet_i64(7));
    check_parses("1704067200123", sleet_i64(1704067200123));
    check_parses("-9223372036854775808", sleet_i64(INT64_MIN));
    check_parses("9223372036854775807", sleet_i64(INT64_MAX));
    check_parses("9223372036854775808", sleet_u64(UINT64_C(1) << 63));
    check_parses("0000018446744073709551615", sleet_u64(UINT64_MAX));
    check_parses("-12.34", sleet_f64(-12.34));
    check_parses("-0.0", sleet_f64(-0.0));
    check_parses("5.", sleet_f64(5));
    check_parses(".5", sleet_f64(0.5));
    check_parses("1E+3", sleet_f64(1000));
    check_parses("1e23", sleet_f64(1e23));
    check_parses("1.7976931348623157e308", sleet_f64(DBL_MAX));
    check_parses("1e-400", sleet_f64(0));
    check_parses("0e99999999999999999999999", sleet_f64(0));
}

static void all_else_is_refused(void) {
    static const char *const malformed[] = {"",          "-",           "+",
                                            ".",         "-.",          "e5",
                                            ".e5",       "1e",          "1e+",
                                            "1e1.5",     " 1",          "1 ",
                                            "1,5",       "--1",         "1..2",
                                            "nan",       "inf",         "0x10",
                                            "1234567:",  "/2345678",    "1_0",
                                            "1.f",       "1-2",         "1e5x",
                                            "1\xc2\xb5", "1234567\xfa", "99999999999999999999999x"};
    static const char *const too_large[] = {"18446744073709551616", "-9223372036854775809",
                                            "36893488147419103233", "1.8e308",
                                            "-1e99999999999999999999999"};
    sleet_value out = sleet_null();
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++)
        CHECK_STATUS(parse(malformed[i], &out), SLEET_ERR_MALFORMED);
    for (size_t i = 0; i < sizeof too_large / sizeof *too_large; i++)
        CHECK_STATUS(parse(too_large[i], &out), SLEET_ERR_RANGE);
    CHECK_STATUS(sleet_number_parse((sleet_str){"1\0", 2}, &out), SLEET_ERR_MALFORMED);
    CHECK_INT(out.type, SLEET_NULL);
}

static void digits_and_exponent_together_tell_underflow_from_overflow(void) {
    char text[1024];
    sleet_value number;
    check_parses("-1e-400", sleet_f64(-0.0));
    check_parses("3e-324", sleet_f64(5e-324));
    check_parses("1e-99999999999999999999999", sleet_f64(0));
    snprintf(text, sizeof text, "0.%0500de100", 1);
    check_parses(text, sleet_f64(0));
    snprintf(text, sizeof text, "%0500de-400", 1);
    check_parses(text, sleet_f64(0));
    snprintf(text, sizeof text, "1%0500de-100", 0);
    CHECK_INT(sleet_number_parse((sleet_str){text, strlen(text)}, &number), SLEET_ERR_RANGE);
    snprintf(text, sizeof text, "0.%0500de900", 1);
    CHECK_INT(sleet_number_parse((sleet_str){text, strlen(text)}, &number), SLEET_ERR_RANGE);
}

static void a_distant_digit_decides_a_tie(void) {
    check_parses(scratch_printf("9007199254740993.%02000d", 0), sleet_f64(0x1p53));
    check_parses(scratch_printf("9007199254740993.%02000d", 1), sleet_f64(0x1p53 + 2));
    check_parses(scratch_printf("0.%05000de5000", 125), sleet_f64(125));
    check_parses(scratch_printf("1%05000de-5000", 0), sleet_f64(1));
}

static char *write_random_digits(char *at, uint64_t count) {
    while (count--) *at++ = (char)('0' + random_below(10));
    *at = '\0';
    return at;
}

static void decimals_parse_as_libc_parses_them(void) {
    random_seed(5);
    for (int i = 0; i < 100000; i++) {
        char text[64] = "-";
        char *at = write_random_digits(text + random_below(2), 1 + random_below(i % 2 ? 4 : 22));
        at = write_random_digits(stpcpy(at, "."), random_below(i % 3 ? 5 : 22));
        const int reach = i % 5 ? 25 : 280;
        if (random_below(3) == 0)
            sprintf(at, "e%d", (int)random_below(2 * (uint64_t)reach) - reach);
        check_parses(text, sleet_f64(strtod(text, NULL)));
    }
}

/* Each length and each place of the point, and then a wrong character in each place. */
static void short_numbers_of_every_shape_parse(void) {
    random_seed(11);
    for (size_t size = 2; size <= 18; size++) {
        for (size_t point = 0; point <= size; point++) {
            char text[32];
            write_random_digits(text, size);
            if (point < size) text[point] = '.';
            check_parses(text, point < size ? sleet_f64(strtod(text, NULL))
                                            : sleet_i64(strtoll(text, NULL, 10)));
            for (size_t at = 0; at < size; at++) {
                for (const char *wrong = "/:,\x1e\xb5\xc9"; *wrong; wrong++) {
                    const char right = text[at];
                    text[at] = *wrong;
                    CHECK_STATUS(parse(text, &(sleet_value){0}), SLEET_ERR_MALFORMED);
                    text[at] = right;
                }
            }
        }
    }
}

static void integers_parse_and_print_as_in_libc(void) {
    random_seed(6);
    for (int i = 0; i < 50000; i++) {
        char text[32], expected[32];
        write_random_digits(text, 1 + random_below(21));
        errno = 0;
        const uint64_t number = strtoull(text, NULL, 10);
        if (errno) {
            CHECK_STATUS(parse(text, &(sleet_value){0}), SLEET_ERR_RANGE);
            continue;
        }
        check_parses(text, number > INT64_MAX ? sleet_u64(number) : sleet_i64((int64_t)number));
        sprintf(expected, "%" PRIu64, number);
        check_prints(sleet_u64(number), expected);
        sprintf(expected, "%" PRId64, (int64_t)-number);
        check_prints(sleet_i64((int64_t)-number), expected);
    }
    for (uint64_t power = 1; power <= UINT64_MAX / 10;) {
        power *= 10;
        check_prints(sleet_u64(power), scratch_printf("%" PRIu64, power));
        check_prints(sleet_u64(power - 1), scratch_printf("%" PRIu64, power - 1));
    }
    check_prints(sleet_i64(INT64_MIN), "-9223372036854775808");
}

static void doubles_print_in_their_shortest_form(void) {
    static const struct {
        double number;
        const char *text;
    } cases[] = {
        {0, "0"},
        {-0.0, "-0.0"},
        {300, "300"},
        {0.0001, "0.0001"},
        {-9999.9999, "-9999.9999"},
        {10000, "10000"},
        {1000.001, "1000.001"},
        {-12.34, "-12.34"},
        {47.3769012, "47.3769012"},
        {0.1 + 0.2, "0.30000000000000004"},
        {1e-6, "0.000001"},
        {-1.2345678901234567e-6, "-0.0000012345678901234567"},
        {1.5e-7, "1.5e-7"},
        {1704067200123.5, "1704067200123.5"},
        {9.5e15, "9500000000000000"},
        {1e16, "1e16"},
        {1e23, "1e23"},
        {0x1p-44, "5.684341886080802e-14"},
        {5e-324, "5e-324"},
        {-DBL_MIN, "-2.2250738585072014e-308"},
        {DBL_MAX, "1.7976931348623157e308"},
        {NAN, "nan"},
        {INFINITY, "inf"},
        {-INFINITY, "-inf"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        check_prints(sleet_f64(cases[i].number), cases[i].text);
    check_prints(sleet_text("1"), "");
}

static int significant_digits(const char *text) {
    int count = 0, with_zeros = 0;
    for (text += strspn(text, "-0."); *text && *text != 'e'; text++) {
        with_zeros += *text != '.';
        if (*text > '0') count = with_zeros;
    }
    return count;
}

static void check_shortest(double number) {
    const sleet_value value = sleet_f64(number);
    char text[SLEET_NUMBER_TEXT_MAX], shorter[64];
    sleet_number_format(&value, text);
    sleet_value again;
    CHECK(strtod(text, NULL) == number);
    CHECK(parse(text, &again) == SLEET_OK && sleet_value_equal(&again, &value));
    const int digits = significant_digits(text);
    if (digits < 2) return;
    snprintf(shorter, sizeof shorter, "%.*e", digits - 2, number);
    if (strtod(shorter, NULL) == number)
        fail_test(__FILE__, __LINE__, "%s is shorter than %s", shorter, text);
}

static void any_double_reads_back_and_no_shorter_text_does(void) {
    for (int exponent = -1074; exponent < 1024; exponent++) check_shortest(ldexp(1, exponent));
    random_seed(7);
    for (int i = 0; i < 10000; i++) {
        const sleet_value any = sleet_u64(random_next());
        if (isfinite(any.f64)) check_shortest(any.f64);
        const double decimal =
            (double)(random_next() >> (10 + random_below(54))) / pow(10, (double)random_below(13));
        check_shortest(decimal);
        check_shortest(nextafter(decimal, 1));
    }
}

static void restore_locale(void *unused) {
    (void)unused;
    setlocale(LC_NUMERIC, "C");
    unsetenv("LOCPATH");
}

static void a_locale_with_a_decimal_comma_changes_nothing(void) {
    CHECK_EXIT(RUN("localedef", "-i", "de_DE", "-f", "ISO-8859-1", scratch_path("comma")), 0);
    setenv("LOCPATH", scratch_path(""), 1);
    test_defer(restore_locale, NULL);
    CHECK(setlocale(LC_NUMERIC, "comma"));
    CHECK_TEXT(scratch_printf("%.1f", 0.5), "0,5");
    numbers_parse_to_the_narrowest_type();
    all_else_is_refused();
    doubles_print_in_their_shortest_form();
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(numbers_parse_to_the_narrowest_type),
        TEST(all_else_is_refused),
        TEST(digits_and_exponent_together_tell_underflow_from_overflow),
        TEST(a_distant_digit_decides_a_tie),
        TEST(decimals_parse_as_libc_parses_them),
        TEST(short_numbers_of_every_shape_parse),
        TEST(integers_parse_and_print_as_in_libc),
        TEST(doubles_print_in_their_shortest_form),
        TEST(any_double_reads_back_and_no_shorter_text_does),
        TEST(a_locale_with_a_decimal_comma_changes_nothing),
    };
    return RUN_SUITE("number", cases, argc, argv);
}
