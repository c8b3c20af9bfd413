/* UTF-8 and JSON, with jansson as the judge of both. */
#include "support/check.h"
#include "support/files.h"
#include "tuple/samples.h"
#include <jansson.h>
#include <math.h>
#include <sleet/text.h>

static size_t valid_prefix(const char *text) {
    return sleet_utf8_prefix((sleet_str){text, strlen(text)});
}

static void the_prefix_ends_before_the_first_fault(void) {
    static const char *const faults[] = {"\x80",
                                         "\xc0\xaf",
                                         "\xc3",
                                         "\xc3(",
                                         "\xe0\x9f\xbf",
                                         "\xed\xa0\x80",
                                         "\xf0\x8f\xbf\xbf",
                                         "\xf4\x90\x80\x80",
                                         "\xe2\x82",
                                         "\xf8\x88\x80\x80\x80",
                                         "\xff"};
    static const char valid[] = "\xc2\x80\xed\x9f\xbf\xee\x80\x80\xf4\x8f\xbf\xbf";
    CHECK_INT(sleet_utf8_prefix((sleet_str){0}), 0);
    for (int padding = 0; padding < 20; padding++) {
        const char *before = scratch_printf("%s%*s", valid, padding, "");
        CHECK_INT(valid_prefix(before), strlen(before));
        for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) {
            CHECK_INT(valid_prefix(scratch_printf("%s%s", before, faults[i])), strlen(before));
            CHECK_INT(valid_prefix(scratch_printf("%s%s and so on", before, faults[i])),
                      strlen(before));
        }
    }
}

static void utf8_is_what_jansson_takes_for_it(void) {
    static const char edges[] =
        "\x00\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5";
    enum { EDGES = sizeof edges - 1 };
    for (int i = 0; i < EDGES * EDGES * EDGES * EDGES; i++) {
        const char bytes[] = {edges[i % EDGES], edges[i / EDGES % EDGES],
                              edges[i / EDGES / EDGES % EDGES], edges[i / EDGES / EDGES / EDGES]};
        json_t *string = json_stringn(bytes, sizeof bytes);
        const bool valid = string != NULL;
        json_decref(string);
        CHECK_INT(sleet_utf8_prefix((sleet_str){bytes, sizeof bytes}) == sizeof bytes, valid);
    }
}

static const char *as_json(const sleet_fields *fields, const sleet_value *values) {
    sleet_buffer buffer = {0};
    CHECK_OK(sleet_values_to_json(fields, values, &buffer));
    const char *text = scratch_printf("%.*s", (int)buffer.size, buffer.data);
    sleet_buffer_release(&buffer);
    return text;
}

static void each_type_has_its_json(void) {
    const sleet_value values[] = {sleet_null(),
                                  sleet_bool(false),
                                  sleet_u64(UINT64_MAX),
                                  sleet_f64(-0.25),
                                  sleet_f64(NAN),
                                  sleet_timestamp(SLEET_MILLIS(1500)),
                                  sleet_binary("\0\xab", 2)};
    CHECK_TEXT(as_json(SLEET_FIELDS("a", "b", "c", "d", "e", "f", "g"), values),
               "{\"a\":null,\"b\":false,\"c\":18446744073709551615,\"d\":-0.25,\"e\":null,"
               "\"f\":\"1970-01-01T00:00:01.500Z\",\"g\":\"00ab\"}");
    CHECK_TEXT(as_json(NULL, NULL), "{}");
}

static void names_and_strings_are_escaped_and_repaired(void) {
    const sleet_value string = sleet_string("\0\x1f\n\\\xc3\xa9\xe2\x82!", 9);
    CHECK_TEXT(as_json(SLEET_FIELDS("\"\t"), &string),
               "{\"\\\"\\t\":\"\\u0000\\u001f\\n\\\\\xc3\xa9\xef\xbf\xbd\xef\xbf\xbd!\"}");
}

static void any_value_gives_json_that_jansson_reads(void) {
    random_seed(8);
    for (int i = 0; i < 10000; i++) {
        const sleet_value value = sample_value();
        json_t *object = json_loads(as_json(SLEET_FIELDS("v"), &value),
                                    JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        const json_t *member = json_object_get(object, "v");
        CHECK(member);
        double number;
        if (sleet_get_f64(&value, &number) == SLEET_OK && isfinite(number))
            CHECK(json_real_value(member) == number);
        sleet_str text;
        if (sleet_get_string(&value, &text) == SLEET_OK && sleet_utf8_prefix(text) == text.size) {
            const sleet_value read =
                sleet_string(json_string_value(member), json_string_length(member));
            CHECK(sleet_value_equal(&read, &value));
        }
        json_decref(object);
    }
}

/* Strings are searched eight bytes at a time. */
static void a_special_character_is_seen_at_any_place(void) {
    static const char *const cases[][2] = {
        {"\"", "\\\""},      {"\\", "\\\\"},
        {"\x1f", "\\u001f"}, {"\x7f", "\x7f"},
        {" ", " "},          {"é", "é"},
        {"😀", "😀"},          {"\xe2\x82", "\xef\xbf\xbd\xef\xbf\xbd"}};
    static const char plain[] = "#!]abcdefghijklmno";
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        for (int before = 0; before < (int)sizeof plain; before++)
            for (int after = 0; after < (int)sizeof plain; after++) {
                const sleet_value text = sleet_text(
                    scratch_printf("%.*s%s%.*s", before, plain, cases[i][0], after, plain));
                CHECK_TEXT(as_json(SLEET_FIELDS("v"), &text),
                           scratch_printf("{\"v\":\"%.*s%s%.*s\"}", before, plain, cases[i][1],
                                          after, plain));
            }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(the_prefix_ends_before_the_first_fault),
        TEST(utf8_is_what_jansson_takes_for_it),
        TEST(each_type_has_its_json),
        TEST(names_and_strings_are_escaped_and_repaired),
        TEST(a_special_character_is_seen_at_any_place),
        TEST(any_value_gives_json_that_jansson_reads),
    };
    return RUN_SUITE("text", cases, argc, argv);
}
