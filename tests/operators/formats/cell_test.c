#include "operators/formats/cell.h"
#include "support/check.h"
#include "support/files.h"

#include <sleet/text.h>

static sleet_record_rules rules;
static dialect seen;

static void use(char decimal, unsigned shown) {
    rules = (sleet_record_rules){.decimal = decimal};
    seen = (dialect){.shown = shown};
}

/* A number, "null", "text", or the fault. */
static const char *parse(const char *text) {
    sleet_value cell = sleet_text(text);
    const char *fault = cell_parse(&cell, &rules, &seen);
    if (fault) return fault;
    if (cell.type == SLEET_NULL) return "null";
    if (cell.type == SLEET_STRING) return cell.data == text ? "text" : "other text";
    char digits[SLEET_NUMBER_TEXT_MAX];
    sleet_number_format(&cell, digits);
    return scratch_printf("%s%s", digits, cell.type == SLEET_F64 ? "f" : "");
}

static void test_each_cell_is_what_it_looks_like(void) {
    static const char *const cases[][2] = {
        {"7", "7"},
        {"+7", "7"},
        {"7.0", "7f"},
        {" -12.34 ", "-12.34f"},
        {"1.5E+3", "1500f"},
        {"18446744073709551615", "18446744073709551615"},
        {"18446744073709551616", "text"},
        {"-Infinity", "-inff"},
        {"12,5", "12.5f"},
        {"0,125", "0.125f"},
        {"1234,567", "1234.567f"},
        {"1,5E+3", "1500f"},
        {"\u221212,5", "-12.5f"},
        {"1,234.5", "1234.5f"},
        {"1.234,567", "1234.567f"},
        {"1\u00a0234,5", "1234.5f"},
        {"1'234'567", "1234567"},
        {"1,234,567", "1234567"},
        {"1.234", "1.234f"},
        {"(12.5)", "-12.5f"},
        {"12,5-", "-12.5f"},
        {"\uff11\uff0e\uff15", "1.5f"},
        {"(1)", "text"},
        {"open", "text"},
        {"none", "text"},
        {"e", "text"},
        {"1,2,3", "text"},
        {"12,34.5", "text"},
        {"1 2", "text"},
        {"1.2.3", "text"},
        {"192.168.100.200", "text"},
        {"0x10", "text"},
        {"", "null"},
        {"NaN", "null"},
        {"n/a", "null"},
        {"-", "null"},
        {"#DIV/0!", "null"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        use(0, 0);
        CHECK_TEXT(scratch_printf("%s: %s", cases[i][0], parse(cases[i][0])),
                   scratch_printf("%s: %s", cases[i][0], cases[i][1]));
    }
}

static void test_three_digits_after_a_mark_are_never_guessed_at(void) {
    use(0, 0);
    CHECK_CONTAINS(parse("1,234"), "`decimal`");
    CHECK_TEXT(parse("1.234"), "1.234f");
    CHECK_CONTAINS(parse("1,234"), "`decimal`");
    CHECK_TEXT(parse("2.5"), "2.5f");
    CHECK_TEXT(parse("1,234"), "1234");

    use(0, DIALECT_SEMICOLONS);
    CHECK_TEXT(parse("21,375"), "21.375f");
    CHECK_TEXT(parse("57.390"), "57.39f");
    CHECK_TEXT(parse("2,5"), "2.5f");
    CHECK_CONTAINS(parse("1.234"), "`decimal`");
    CHECK_TEXT(parse("1.234.567"), "1234567");
    CHECK_TEXT(parse("1 013,25"), "1013.25f");
    CHECK_CONTAINS(parse("1.001"), "`decimal`");
    CHECK_TEXT(parse("1.013,25"), "1013.25f");
    CHECK_TEXT(parse("1.001"), "1001");

    use(',', 0);
    CHECK_TEXT(parse("1.234"), "1234");
    CHECK_TEXT(parse("1,234"), "1.234f");
    CHECK_TEXT(parse("0.125"), "0.125f");
    use('.', DIALECT_SEMICOLONS);
    CHECK_TEXT(parse("1,234"), "1234");
}

static void test_a_listed_word_is_missing_even_if_it_is_a_number(void) {
    use(0, 0);
    rules.missing = SLEET_FIELDS("-999", "offline");
    CHECK_TEXT(parse("-999"), "null");
    CHECK_TEXT(parse("offline"), "null");
    CHECK_TEXT(parse("NA"), "null");
    CHECK_TEXT(parse("-998"), "-998");
}

/* Mostly digits; the rest are marks, the digits' neighbours, and any other byte. */
static sleet_str random_text(char text[24]) {
    static const char near[] = "...,,,/:-e";
    for (size_t i = 0; i < 24; i++) {
        text[i] = (char)('0' + random_below(10));
        if (!random_below(6)) text[i] = near[random_below(sizeof near - 1)];
        if (!random_below(40)) text[i] = (char)random_next();
    }
    if (!random_below(4)) text[0] = '-';
    return (sleet_str){text, 1 + random_below(random_below(2) ? 10 : 15)};
}

static void test_the_quick_cases_agree_with_the_general_one_in_every_dialect(void) {
    size_t points = 0, commas = 0;
    random_seed(1);
    for (int round = 0; round < 200000; round++) {
        const unsigned shown = (unsigned)random_below(UINT64_C(2) * DIALECT_POINT_GROUPS);
        use("\0\0.,"[random_below(4)], shown);
        char room[24];
        const sleet_str text = random_text(room);
        quick_numbers plan;
        cell_plan_quick(&rules, &seen, &plan);
        sleet_value quick, general = sleet_string(text.data, text.size);
        if (!cell_parse_short(text, &plan, &quick) && !cell_parse_long(text, &plan, &quick))
            continue;
        CHECK(!cell_parse(&general, &rules, &seen));
        CHECK_INT(quick.type, general.type);
        CHECK_INT(quick.u64, general.u64);
        CHECK_INT(seen.shown, shown);
        if (quick.type == SLEET_F64) ++*(plan.mark == '.' ? &points : &commas);
    }
    CHECK(points > 1000 && commas > 1000);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_each_cell_is_what_it_looks_like),
        TEST(test_three_digits_after_a_mark_are_never_guessed_at),
        TEST(test_a_listed_word_is_missing_even_if_it_is_a_number),
        TEST(test_the_quick_cases_agree_with_the_general_one_in_every_dialect),
    };
    return RUN_SUITE("cell", cases, argc, argv);
}
