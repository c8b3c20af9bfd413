/* JSON Lines, and the payloads of messages in JSON and msgpack. */
#include "message.h"

#include <sleet/json.h>

#define READ_JSON(text, ...) \
    READ(.path = scratch_file("a.jsonl", text), .format = &sleet_json_format, __VA_ARGS__)

static void test_json_lines_follow_the_rules_of_csv(void) {
    const reading *r =
        READ_JSON("\ufeff{\"device\":7,\"ts\":1,\"value\":9007199254740993}\r\n"
                  "\n"
                  "{\"Value\":\"12.5\",\"TS\":\"2\",\"device\":\"007\"},\n"
                  "{\"device\":1.10,\"ts\":3.25,\"value\":-9223372036854775808}\n"
                  "{\"device\":\"NaN \\\" NaN\",\"ts\":4,\"value\":NaN}\n"
                  "{\"device\":\"\\u00fc\",\"ts\":5,\"value\":\"open\",\"VALUE\":1}\n"
                  "[{\"device\":\"a\",\"ts\":6,\"value\":true},[\"b\",7,null]]\n"
                  "{\"device\":\"a\",\"ts\":8,\"value\":18446744073709551615}",
                  READINGS);
    CHECK_TEXT(r->rejects.data, "");
    CHECK_TEXT(r->rows.data, "\"7\" 1 9007199254740993\n"
                             "\"007\" 2 12.5\n"
                             "\"1.10\" 3.25 -9223372036854775808\n"
                             "\"NaN \\\" NaN\" 4 null\n"
                             "\"\u00fc\" 5 \"open\"\n"
                             "\"a\" 6 true\n\"b\" 7 null\n"
                             "\"a\" 8 18446744073709551615\n");
}

static void test_dotted_paths_reach_into_maps_and_arrays(void) {
    const reading *r =
        READ_JSON("{\"x\":{\"a\":9},\"s\":{\"t\":{\"c\":1},\"v\":[2,{\"w\":3}]},\"a\":4}\n"
                  "{\"s.t.c\":1.234}\n",
                  .fields = SLEET_FIELDS("s.t.c", "s.v.0", "s.v.1.w", "a"), .decimal = ',');
    CHECK_TEXT(r->rows.data, "1 2 3 4\n1.234 null null null\n");
}

static void test_the_date_may_be_a_member_of_its_own(void) {
    const reading *r = READ_JSON("{\"day\":20000101,\"ts\":\"0:01\",\"device\":1,\"value\":2}\n"
                                 "{\"ts\":\"0:02\",\"device\":1,\"value\":3}\n"
                                 "[1,\"0:03\",4,\"2000-01-01\"]\n",
                                 READINGS, .date_column = "day");
    CHECK_TEXT(r->rows.data, "\"1\" 946684860 2\n\"1\" 946684980 4\n");
    CHECK_CONTAINS(r->rejects.data, "2: \"day\" has no value");
}

static void test_other_kinds_of_line_are_set_aside(void) {
    const reading *r = READ_JSON("{\"event\":\"boot\"}\n"
                                 "{\"device\":\"a\",\"ts\":1,\"battery\":90}\n"
                                 "{\"device\":\"a\",\"value\":1}\n"
                                 "{\"device\":\"a\",\"ts\":1,\"value\":{\"c\":1}}\n"
                                 "{\"device\":\"a\",\"ts\":1,\"value\":1\n"
                                 "{\"device\":\"a\",\"ts\":1,\"value\":1} and more\n"
                                 "{\"device\":\"\xe9\",\"ts\":1,\"value\":1}\n"
                                 "\"open\n"
                                 "starting up\n"
                                 "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[\n"
                                 "{\"device\":\"a\",\"ts\":2,\"value\":1}\n",
                                 READINGS);
    CHECK_TEXT(r->rows.data, "\"a\" 2 1\n");
    static const char *const parts[] = {
        "1: the record has no \"device\": {\"event\":\"boot\"}\n",
        "2: the record has no \"value\"",
        "3: the record has no \"ts\"",
        "4: \"value\" holds several values",
        "5: not JSON: it is cut short",
        "6: not JSON",
        "7: device \"...\" is not UTF-8",
        "8: not JSON",
        "9: not JSON",
        "10: nested past 32 levels",
    };
    CHECK_INT(r->reject_count, sizeof parts / sizeof *parts);
    for (size_t i = 0; i < r->reject_count; i++) CHECK_CONTAINS(r->rejects.data, parts[i]);
}

/* It arrives at 100 s. With a device, as a topic would give it, it may also lack its time. */
static const reading *receive(const sleet_format *format, sleet_str bytes, const char *device) {
    const sleet_value given[3] = {sleet_text(device)};
    const sleet_payload payload = {bytes, "plant/a", SLEET_SECONDS(100), device != NULL,
                                   .given = given};
    return reading_run(&(sleet_component){
        SLEET_USE(message, message_config, READINGS, .format = format, .payload = payload)});
}
#define JSON(text, device) receive(&sleet_json_format, (sleet_str){text, sizeof(text) - 1}, device)
#define MSGPACK(text, device) \
    receive(&sleet_msgpack_format, (sleet_str){text, sizeof(text) - 1}, device)

static void test_a_reader_without_a_format_reads_msgpack(void) {
    CHECK_TEXT(receive(NULL, (sleet_str){"\x07", 1}, "a")->rows.data, "\"a\" 100 7\n");
}

static void test_a_reader_follows_the_direction_that_was_declared(void) {
    static const char text[] = "[[\"a\",30,1],[\"a\",20,2],[\"a\",25,3]]";
    const reading *r = reading_run(&(sleet_component){
        SLEET_USE(message, message_config, READINGS, .format = &sleet_json_format,
                  .payload = {.bytes = {text, sizeof text - 1}}, .descending = true)});
    CHECK_TEXT(r->rows.data, "\"a\" 30 1\n\"a\" 20 2\n\"a\" 25 3 late 5\n");
}

static void test_a_topic_and_the_arrival_complete_a_payload(void) {
    CHECK_TEXT(JSON("21.5", "07")->rows.data, "\"07\" 100 21.5\n");
    CHECK_TEXT(JSON("{\"device\":\"b\",\"value\":1}\0", "a")->rows.data, "\"a\" 100 1\n");
    CHECK_TEXT(JSON("{\n\"ts\": 5,\n\"value\": 1\n}\n", "a")->rows.data, "\"a\" 5 1\n");
    CHECK_TEXT(JSON("[5, 1]", "a")->rows.data, "\"a\" 5 1\n");
    CHECK_CONTAINS(JSON("21.5", NULL)->rejects.data, "has no \"device\"");
    CHECK_CONTAINS(JSON("{\"online\":true}", "a")->rejects.data, "has no \"value\"");
    /* That arrival is from a clock that was not set, so the future is told by the present one. */
    CHECK_TEXT(JSON("{\"ts\":401,\"value\":1}", "a")->rows.data, "\"a\" 401 1\n");
    CHECK_CONTAINS(JSON("{\"ts\":9000000000,\"value\":1}", "a")->rejects.data, "in the future");
    CHECK_CONTAINS(JSON("[5]", "a")->rejects.data, "fewer values");
    CHECK_CONTAINS(JSON("[5,1,2]", "a")->rejects.data, "more values");
    CHECK_CONTAINS(JSON("", "a")->rejects.data, "empty");
    CHECK_CONTAINS(JSON(" ", "a")->rejects.data, "blank");
    CHECK_TEXT(JSON("[]", "a")->rejects.data, "");
}

static void test_a_bare_payload_is_one_cell(void) {
    static const char *const cases[][2] = {{"-05.5", "-5.5"},
                                           {"1 013", "1013"},
                                           {"2024-01-02", "\"2024-01-02\""},
                                           {" +3.5\r\n", "3.5"},
                                           {"00.0", "0"},
                                           {"12,5", "12.5"},
                                           {"21 22", "\"21 22\""},
                                           {"1e3", "1000"},
                                           {"-", "null"},
                                           {"1true", "\"1true\""},
                                           {"truefalse", "\"truefalse\""},
                                           {"null 5", "\"null 5\""},
                                           {"NaN5", "\"NaN5\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const reading *r =
            receive(&sleet_json_format, (sleet_str){cases[i][0], strlen(cases[i][0])}, "a");
        CHECK_TEXT(r->rejects.data, "");
        CHECK_TEXT(r->rows.data, scratch_printf("\"a\" 100 %s\n", cases[i][1]));
    }
    CHECK_TEXT(READ_JSON("-05.5\n1 013\n", .fields = SLEET_FIELDS("value"))->rows.data,
               "-5.5\n1013\n");
}

static void test_only_objects_and_arrays_follow_one_another(void) {
    CHECK_TEXT(JSON("{\"ts\":1,\"value\":2}{\"ts\":3,\"value\":4}\n[5,6]", "a")->rows.data,
               "\"a\" 1 2\n\"a\" 3 4\n\"a\" 5 6\n");
    static const char *const split[] = {"\"a\"\"b\"",        "21\n22",
                                        "{\"value\":1}5",    "{\"value\":1} 2024-01-02",
                                        "true{\"value\":1}", "\"t\"[1,2]"};
    for (size_t i = 0; i < sizeof split / sizeof *split; i++) {
        const reading *r =
            receive(&sleet_json_format, (sleet_str){split[i], strlen(split[i])}, "a");
        CHECK_TEXT(r->rows.data, "");
        CHECK_INT(r->reject_count, 1);
        CHECK_CONTAINS(r->rejects.data, "not JSON: a plain value stands beside another");
    }
    CHECK_TEXT(READ_JSON("true 1\n{\"v\":2}\nfalse\n", .fields = SLEET_FIELDS("v"))->rows.data,
               "2\nfalse\n");
}

static void test_a_bad_record_in_an_array_spoils_no_other(void) {
    const reading *r = JSON("[{\"ts\":9,\"value\":1},{\"ts\":\"x\",\"value\":2},3,[8,4],{", "a");
    CHECK_TEXT(r->rows.data, "\"a\" 9 1\n\"a\" 8 4 late 1\n");
    CHECK_CONTAINS(r->rejects.data, "record 2: ts \"x\" is not a time: [{");
    CHECK_CONTAINS(r->rejects.data, "record 3: a plain value");
    CHECK_INT(r->reject_count, 3);
    CHECK_TEXT(r->source, "plant/a");
}

static void test_msgpack_gives_what_json_does(void) {
    /* {"device": 7, "ts": the timestamp 9, "x": {1: []}, "value": 1.5} */
    CHECK_TEXT(
        MSGPACK("\x84\xa6"
                "device\x07\xa2ts\xd6\xff\0\0\0\x09\xa1x\x81\x01\x90\xa5value\xca\x3f\xc0\0\0",
                NULL)
            ->rows.data,
        "\"7\" 9 1.5\n");
    /* [[1.5, "2"], {"value": nil}], with 16-bit and 32-bit lengths */
    CHECK_TEXT(MSGPACK("\xdc\0\x02\x92\xca\x3f\xc0\0\0\xa1"
                       "2\xdf\0\0\0\x01\xa5value\xc0",
                       "a")
                   ->rows.data,
               "\"a\" 1.5 2\n\"a\" 100 null\n");
    CHECK_TEXT(MSGPACK("\x2a", "a")->rows.data, "\"a\" 100 42\n");
    CHECK_CONTAINS(MSGPACK("\xdf\xff\xff\xff\xff", "a")->rejects.data, "not msgpack: it is cut");
    CHECK_CONTAINS(MSGPACK("\x81\x90\x01", "a")->rejects.data, "nested key");
    CHECK_CONTAINS(MSGPACK("21.5", "a")->rejects.data, "3 bytes follow");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_json_lines_follow_the_rules_of_csv),
        TEST(test_dotted_paths_reach_into_maps_and_arrays),
        TEST(test_the_date_may_be_a_member_of_its_own),
        TEST(test_other_kinds_of_line_are_set_aside),
        TEST(test_a_reader_without_a_format_reads_msgpack),
        TEST(test_a_reader_follows_the_direction_that_was_declared),
        TEST(test_a_topic_and_the_arrival_complete_a_payload),
        TEST(test_a_bare_payload_is_one_cell),
        TEST(test_only_objects_and_arrays_follow_one_another),
        TEST(test_a_bad_record_in_an_array_spoils_no_other),
        TEST(test_msgpack_gives_what_json_does),
    };
    return RUN_SUITE("records", cases, argc, argv);
}
