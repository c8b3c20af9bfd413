/* JSON that spans lines, or is too long to hold. */
#include "operators/formats/reading.h"

#include <sleet/json.h>

#define JSON_FILE(text) .path = scratch_file("a.json", text), .format = &sleet_json_format, READINGS

static const char two_rows[] = "\"a\" 1 2\n\"a\" 2 3\n";

static void test_any_layout_gives_the_same_records(void) {
    static const char *const texts[] = {
        "[\n  {\n    \"device\": \"a\",\n    \"ts\": 1,\n    \"value\": 2\n  },\n"
        "  {\n    \"device\": \"a\",\n    \"ts\": 2,\n    \"value\": 3\n  }\n]\n",
        "{\r\n\t\"device\" : \"a\",\r\n\t\"ts\": 1, \"value\": 2\r\n}\r\n\r\n"
        "{\r\n\"device\":\"a\",\r\n\"ts\":2,\r\n\"value\":\r\n3\r\n}",
        "\ufeff[{\"device\":\"a\",\"ts\":1,\"value\":2},\r{\"device\":\"a\",\"ts\":2,\"value\":3}]",
        "[\n[\n\"a\",\n1,\n2\n]\n,[\"a\",2,3],\n]",
        "[[\n{\"device\":\"a\",\"ts\":1,\"value\":2}],[],\n[{\"device\":\"a\",\"ts\":2,\"value\":3}"
        "]]",
        "[\n{\"device\":\"a\",\"ts\":1,\"value\":2},\n[\n{\"device\":\"a\",\"ts\":2,\"value\":3}\n",
        "{\"device\":\"a\",\"ts\":1,\"value\":2}{\"device\":\"a\",\"ts\":2,\"value\":3}\n[\n]\n",
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        const reading *r = READ(JSON_FILE(texts[i]));
        CHECK_TEXT(r->rejects.data, "");
        CHECK_TEXT(r->rows.data, two_rows);
    }
}

static void test_one_broken_record_is_one_reject(void) {
    static const char first[] = "{\"device\":\"a\",\"ts\":1,\"value\":2}";
    static const char last[] = "{\"device\":\"a\",\"ts\":2,\"value\":3}";
    static const char *const tall[] = {
        "{\n    \"device\": \"a\"\n    \"ts\": 5\n  }",
        "{\n    \"device\": \"a,\n    \"ts\": 5\n  }",
        "{\n    \"device\": \"a\",\n    \"x\": [\n      {\n        \"ts\" 5\n      }\n    ]\n  }",
        "{\n    \"device\": \"a\",\n    \"ts\": 5",
        "{\n    \"device\": \"a\",\n    \"x\": {\n      \"ts\": 5\n  }",
    };
    for (size_t i = 0; i < sizeof tall / sizeof *tall; i++) {
        for (int is_array = 0; is_array < 2; is_array++) {
            const reading *r = READ(JSON_FILE(
                scratch_printf(is_array ? "[\n  %s,\n  %s,\n  %s\n]\n" : "\n  %s\n  %s\n  %s\n",
                               first, tall[i], last)));
            CHECK_TEXT(r->rows.data, two_rows);
            CHECK_INT(r->reject_count, 1);
            CHECK_CONTAINS(r->rejects.data, "3: not JSON");
        }
    }
    static const char *const flat[] = {"{\"device\":\"a,\"ts\":5,\"value\":1}",
                                       "{\"device\":\"a\",\"ts\":5,\"value\":1",
                                       "{\"device\":\"a\" \"x\":[{\"ts\":5},{\"ts\":6}]}",
                                       "{\"device\":\"a\",\"ts\":5}}",
                                       "\"device\":\"a\",\"ts\":5}",
                                       "{\"device\":\"a\",\"x\":[1,2}",
                                       "{\"dev"};
    for (size_t i = 0; i < sizeof flat / sizeof *flat; i++) {
        const char *const texts[] = {scratch_printf("[%s,%s,%s]", first, flat[i], last),
                                     scratch_printf("[\n%s,\n%s,\n%s\n]", first, flat[i], last),
                                     scratch_printf("%s\n%s\n%s\n", first, flat[i], last)};
        for (size_t j = 0; j < 3; j++) {
            const reading *r = READ(JSON_FILE(texts[j]));
            CHECK_TEXT(scratch_printf("%s: %zu\n%s", texts[j], r->reject_count, r->rows.data),
                       scratch_printf("%s: 1\n%s", texts[j], two_rows));
        }
    }
}

/* `count` records with the times 1, 2, 3 and so on. */
static const char *write_many(const char *head, const char *between, const char *tail, size_t count,
                              const char **rows) {
    sleet_buffer text = {0}, expected = {0};
    sleet_status status = sleet_buffer_printf(&text, "%s", head);
    for (size_t i = 1; i <= count && status == SLEET_OK; i++) {
        status = sleet_buffer_printf(&text, "{%s\"ts\":%zu,\"note\":\"]}\\\"\",\"value\":%zu}%s",
                                     strchr(head, '{') ? "" : "\"device\":\"d\",", i, i % 7,
                                     i < count ? between : tail);
        if (status == SLEET_OK)
            status = sleet_buffer_printf(&expected, "\"d\" %zu %zu\n", i, i % 7);
    }
    CHECK_OK(status);
    const char *path = scratch_file("many.json", text.data);
    *rows = scratch_printf("%s", expected.data);
    sleet_buffer_release(&text);
    sleet_buffer_release(&expected);
    return path;
}

typedef struct long_document {
    const char *head, *between, *tail, *records;
} long_document;

static const long_document long_documents[] = {
    {"[", ",", "]", NULL},
    {"[\r\n  ", ",\r\n  ", "\r\n]\r\n", NULL},
    {"{\"device\":\"d\",\"r\":[", ",", "]}\n", "r"},
    {"{\n \"data\": {\n  \"r\": [\n   ", ",\n   ",
     "\n  ],\n  \"n\": [1]\n },\n \"device\": \"d\"\n}", "data.r"},
};

static void test_a_long_document_is_streamed_and_resumes_anywhere(void) {
    for (size_t i = 0; i < sizeof long_documents / sizeof *long_documents; i++) {
        const long_document *d = &long_documents[i];
        const char *rows, *path = write_many(d->head, d->between, d->tail, 6000, &rows);
        for (int is_one_pass = 0; is_one_pass < 2; is_one_pass++) {
            reading *r = reading_new(SPOUT(.path = path, .format = &sleet_json_format, READINGS,
                                           .records = d->records, .record_bytes_max = 300,
                                           .lateness = is_one_pass ? SLEET_NO_TIME : 0),
                                     scratch_path(scratch_printf("state-%zu-%d", i, is_one_pass)));
            for (size_t count = 1; count < 4000; count += 1500) {
                CHECK_OK(reading_open(r));
                reading_await(r, count);
                reading_crash(r);
            }
            CHECK_OK(reading_open(r));
            CHECK_OK(reading_finish(r));
            CHECK_TEXT(r->rejects.data, "");
            CHECK(strcmp(r->rows.data, rows) == 0);
        }
    }
}

static void test_a_broken_element_costs_its_document_no_other(void) {
    const reading *r =
        READ(JSON_FILE("{\n \"r\": [\n  {\"ts\":1,\"value\":2},\n  {\"ts\":5 \"value\":1},\n"
                       "  {\"ts\":2,\"value\":3}\n ],\n \"device\": \"a\"\n}\n"
                       "{\"device\":\"b\",\"r\":[{\"ts\":3,\"value\":4}]}\n"),
             .records = "r");
    CHECK_TEXT(r->rows.data, "\"a\" 1 2\n\"a\" 2 3\n\"b\" 3 4\n");
    CHECK_INT(r->reject_count, 1);
    CHECK_CONTAINS(r->rejects.data, "4: not JSON");
    CHECK_CONTAINS(r->rejects.data, "{\"device\":\"a\",\"r\":[{\"ts\":5 \"value\":1}]}");
}

static void test_a_broken_element_costs_a_long_document_no_other(void) {
    static const char *const heads[] = {"{\n \"r\": [\n  {\"ts\" 5},\n  ", "{\"r\":[{\"ts\":5 5},"};
    for (size_t i = 0; i < sizeof heads / sizeof *heads; i++) {
        const char *rows,
            *path = write_many(heads[i], i ? "," : ",\n  ", "],\"device\":\"d\"}", 50, &rows);
        const reading *r = READ(.path = path, .format = &sleet_json_format, READINGS,
                                .records = "r", .record_bytes_max = 300);
        CHECK_TEXT(r->rows.data, rows);
        CHECK_INT(r->reject_count, 1);
    }
}

static void test_a_document_that_breaks_off_lends_the_next_nothing(void) {
    static const char next[] =
        "{\"r\":[{\"ts\":7,\"value\":8}]}\n{\"device\":\"b\",\"r\":[[2,3]]}\n";
    const reading *r =
        READ(JSON_FILE(scratch_printf("{\n \"device\": \"a\",\n \"r\": [\n  [1,2],\n%s", next)),
             .records = "r");
    CHECK_TEXT(r->rows.data, "\"a\" 1 2\n\"b\" 2 3\n");
    CHECK_CONTAINS(r->rejects.data, "5: the record has no \"device\"");
    r = READ(JSON_FILE(scratch_printf("{\"device\":\"a\",\"r\":[[1,2],\n%s", next)),
             .records = "r");
    CHECK_TEXT(r->rows.data, "\"b\" 2 3\n");
    CHECK_INT(r->reject_count, 2);
}

static void test_a_record_past_the_limit_is_one_reject(void) {
    const char *big = scratch_printf("{\"device\":\"a\",\"x\":[{\"y\":\"}%0200d\"},{\"y\":2}]}", 0);
    const char *tall = scratch_printf("{\n\"x\":[\n{\"y\":\"%0200d\"},\n{\"y\":2}]\n}", 0);
    const char *const texts[] = {scratch_printf("[[\"a\",1,2],%s,[\"a\",2,3]]", big),
                                 scratch_printf("[\"a\",1,2]\n%s\n[\"a\",2,3]", big),
                                 scratch_printf("[\"a\",1,2]\n%s\n[\"a\",2,3]", tall)};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        const reading *r = READ(JSON_FILE(texts[i]), .record_bytes_max = 100);
        CHECK_TEXT(r->rows.data, two_rows);
        CHECK_INT(r->reject_count, 1);
        CHECK_CONTAINS(r->rejects.data, "longer than 100 bytes: raise `record_bytes_max`");
    }
}

static void test_a_line_of_empty_objects_is_one_reject(void) {
    enum { COUNT = 300000 };
    static char text[3 * COUNT + 3] = "[";
    for (size_t i = 0; i < COUNT; i++) memcpy(text + 1 + 3 * i, i + 1 < COUNT ? "{}," : "{}]", 4);
    const reading *r = READ(JSON_FILE(text));
    CHECK_INT(r->reject_count, 1);
    CHECK(r->rejects.size < sizeof text + 200);
}

static void test_an_indented_senml_pack_keeps_its_base(void) {
    const reading *r =
        READ(.path = scratch_file("a.json",
                                  "[\n {\"bn\":\"a/\",\"bt\":1e9,\"v\":2},\n {\"t\":1,\"v\":3}\n]"),
             .format = &sleet_senml_format, READINGS);
    CHECK_TEXT(r->rows.data, "\"a\" 1000000000 2\n\"a\" 1000000001 3\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_any_layout_gives_the_same_records),
        TEST(test_one_broken_record_is_one_reject),
        TEST(test_a_long_document_is_streamed_and_resumes_anywhere),
        TEST(test_a_broken_element_costs_its_document_no_other),
        TEST(test_a_broken_element_costs_a_long_document_no_other),
        TEST(test_a_document_that_breaks_off_lends_the_next_nothing),
        TEST(test_a_record_past_the_limit_is_one_reject),
        TEST(test_a_line_of_empty_objects_is_one_reject),
        TEST(test_an_indented_senml_pack_keeps_its_base),
    };
    return RUN_SUITE("file_documents", cases, argc, argv);
}
