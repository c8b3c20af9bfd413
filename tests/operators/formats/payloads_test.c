/* Metrics, nested records, and the formats of payloads. */
#include "message.h"

#include <sleet/json.h>

/* It arrives at 100 s, which a record without a time takes. */
static sleet_payload payload_of(const char *text) {
    return (sleet_payload){{text, strlen(text)}, "topic", SLEET_SECONDS(100), .stamp = true};
}

#define RECEIVE(format_, text, ...) \
    reading_run(MESSAGE(.format = &(format_), .payload = payload_of(text), __VA_ARGS__))
#define JSON(text, ...) RECEIVE(sleet_json_format, text, __VA_ARGS__)
#define REFUSED(...) reading_failure(reading_new(MESSAGE(__VA_ARGS__), NULL))

#define LONG \
    .fields = SLEET_FIELDS("device", "ts", "metric", "value"), .time = "ts", \
    .key = SLEET_FIELDS("device"), .metric = "metric"
#define VALUE .fields = SLEET_FIELDS("ts", "value"), .time = "ts"

static const char *repeated(const char *before, const char *part, size_t count, const char *after) {
    sleet_buffer text = {0};
    CHECK_OK(sleet_buffer_printf(&text, "%s", before));
    for (size_t i = 0; i < count; i++)
        if (sleet_buffer_append(&text, part, strlen(part)) != SLEET_OK) break;
    CHECK_OK(sleet_buffer_printf(&text, "%s", after));
    const char *kept = scratch_printf("%s", text.data);
    sleet_buffer_release(&text);
    return kept;
}

static void test_a_key_and_a_metric_are_required_text(void) {
    const reading *r = JSON("[{\"device\":7,\"ts\":1,\"metric\":1.50,\"value\":\"2\"},"
                            "{\"ts\":1,\"metric\":\"t\",\"value\":2},"
                            "{\"device\":\"a\",\"ts\":1,\"metric\":\"\",\"value\":2}]",
                            LONG);
    CHECK_TEXT(r->rows.data, "\"7\" 1 \"1.50\" 2\n");
    CHECK_CONTAINS(r->rejects.data, "record 2: the record has no \"device\"");
    CHECK_CONTAINS(r->rejects.data, "record 3: \"metric\" has no value");
}

static sleet_status describe_input(sleet_context *ctx) {
    const sleet_schema *schema = sleet_input_schema(ctx, 0);
    char key[64], metrics[64];
    return sleet_fail(ctx, SLEET_ERR_INVALID, "key %s; metrics %s",
                      schema->key ? sleet_fields_format(schema->key, key, sizeof key) : "NULL",
                      sleet_fields_format(schema->metrics, metrics, sizeof metrics));
}

static const char *schema_of(const sleet_component *spout) {
    static const sleet_operator probe = {
        .name = "probe", .declare = describe_input, .process = sleet_forward};
    reading *r = reading_new(spout, NULL);
    r->components[1].type = &probe;
    return reading_failure(r);
}

static void test_the_stream_has_the_key_and_the_metrics(void) {
    CHECK_CONTAINS(schema_of(MESSAGE(LONG, .metrics = SLEET_FIELDS("t", "h"))),
                   "key \"device\", \"metric\"; metrics \"t\", \"h\"");
    CHECK_CONTAINS(schema_of(MESSAGE(LONG, .values = SLEET_FIELDS("t"))), "metrics \"t\"");
    CHECK_CONTAINS(
        schema_of(MESSAGE(LONG, .values = SLEET_FIELDS("t"), .layout = SLEET_LAYOUT_LONG)),
        "metrics (none)");
    CHECK_CONTAINS(schema_of(MESSAGE(READINGS)), "key NULL");
    CHECK_CONTAINS(schema_of(MESSAGE(.fields = &reading_fields, .key = &reading_key)), "key NULL");
}

static void test_wrong_rules_are_refused(void) {
    CHECK_CONTAINS(REFUSED(LONG, .live = true, .layout = SLEET_LAYOUT_WIDE),
                   "list the names in `metrics`, or set `layout` to long");
    CHECK_CONTAINS(REFUSED(VALUE, .values = SLEET_FIELDS("*")), "`values` needs a `metric`");
    CHECK_CONTAINS(REFUSED(VALUE, .metric = "ts"), "cannot be both");
    CHECK_CONTAINS(REFUSED(VALUE, .key = SLEET_FIELDS("id")), "key: no field \"id\"");
    CHECK_CONTAINS(REFUSED(VALUE, .metric = "value", .values = SLEET_FIELDS("a")), "last field");
    CHECK_CONTAINS(REFUSED(LONG, .values = SLEET_FIELDS("a", "*")), "must stand alone");
    CHECK_CONTAINS(REFUSED(LONG, .values = SLEET_FIELDS("a", "b"), .metrics = SLEET_FIELDS("a")),
                   "1 `metrics` for 2 `values`");
    const char *names[SLEET_METRICS_MAX + 1];
    for (size_t i = 0; i <= SLEET_METRICS_MAX; i++) names[i] = scratch_printf("m%zu", i);
    CHECK_CONTAINS(REFUSED(LONG, .metrics = &(sleet_fields){names, SLEET_METRICS_MAX + 1}),
                   "at most 200");
    CHECK_TEXT(
        JSON("[\"a\",1,\"m199\",2]", LONG, .metrics = &(sleet_fields){names, 200})->rows.data,
        "\"a\" 1 \"m199\" 2\n");
}

static void test_an_unlisted_metric_is_set_aside_with_the_fix(void) {
    const reading *r =
        JSON("[[\"a\",1,\"t\",2],[\"a\",1,\"rssi\",3]]", LONG, .metrics = SLEET_FIELDS("t", "h"));
    CHECK_TEXT(r->rows.data, "\"a\" 1 \"t\" 2\n");
    CHECK_CONTAINS(r->rejects.data, "metric \"rssi\" is not listed: add it to `metrics`");
    CHECK_CONTAINS(r->rejects.data, "[\"a\",1,\"rssi\",3]");
}

static void test_each_value_makes_a_tuple(void) {
    static const char text[] =
        "{\"T\":1.5,\"device\":\"a\",\"e\":\"\",\"ts\":1,\"n\":null,\"x\":{\"h\":40,\"v\":[true]}}";
    CHECK_TEXT(JSON(text, LONG, .values = SLEET_FIELDS("*"))->rows.data,
               "\"a\" 1 \"T\" 1.5\n\"a\" 1 \"x.h\" 40\n\"a\" 1 \"x.v.0\" true\n");
    CHECK_TEXT(JSON(text, LONG, .values = SLEET_FIELDS("x.h", "none", "t"))->rows.data,
               "\"a\" 1 \"x.h\" 40\n\"a\" 1 \"t\" 1.5\n");
    CHECK_TEXT(JSON(text, LONG, .values = SLEET_FIELDS("none", "x.h"),
                    .metrics = SLEET_FIELDS("p", "humidity"))
                   ->rows.data,
               "\"a\" 1 \"humidity\" 40\n");
    CHECK_TEXT(JSON("[\"a\",1,2,3]", LONG, .values = SLEET_FIELDS("t", "h"))->rows.data,
               "\"a\" 1 \"t\" 2\n\"a\" 1 \"h\" 3\n");
    CHECK_CONTAINS(JSON(text, LONG, .values = SLEET_FIELDS("p"))->rejects.data, "has no \"p\"");
    CHECK_CONTAINS(JSON("{\"device\":\"a\"}", LONG, .values = SLEET_FIELDS("*"))->rejects.data,
                   "has no values");

    const reading *r = JSON(text, LONG, .values = SLEET_FIELDS("*"), .metrics = SLEET_FIELDS("T"));
    CHECK_TEXT(r->rows.data, "\"a\" 1 \"T\" 1.5\n");
    CHECK_INT(r->reject_count, 1);
    r = JSON("{\"device\":\"a\",\"ts\":\"x\",\"t\":1,\"h\":2}", LONG, .values = SLEET_FIELDS("*"));
    CHECK_INT(r->row_count, 0);
    CHECK_INT(r->reject_count, 1);
}

static void test_records_take_names_from_around_their_array(void) {
    static const char rows[] = "\"d\" 1 2\n\"d\" 2 3\n";
    static const char *const texts[] = {
        "{\"device\":\"d\",\"readings\":[{\"ts\":1,\"value\":2},{\"ts\":2,\"value\":3}]}",
        "{\"readings\":[{\"ts\":1,\"value\":2},{\"value\":3}],\"ts\":2,\"device\":\"d\"}",
        "{\"Readings\":[[1,2],[2,3]],\"device\":\"d\",\"ts\":9}",
        ("[{\"device\":\"d\",\"ts\":1,\"readings\":[2]},{\"device\":\"x\",\"readings\":[]},"
         "{\"device\":\"x\",\"readings\":{\"DEVICE\":\"d\",\"ts\":2,\"value\":3}}]"),
    };
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        const reading *r = JSON(texts[i], READINGS, .records = "readings");
        CHECK_TEXT(r->rejects.data, "");
        CHECK_TEXT(r->rows.data, rows);
    }
    CHECK_TEXT(JSON("{\"ts\":1,\"a\":[{\"b\":[{\"value\":2}],\"device\":\"d\"},"
                    "{\"b\":[{\"value\":3}],\"device\":\"e\"},{\"b\":[{\"value\":4}]}]}",
                    READINGS, .records = "a.b")
                   ->rows.data,
               "\"d\" 1 2\n\"e\" 1 3\n");
    CHECK_CONTAINS(JSON("{\"device\":\"d\"}", READINGS, .records = "readings")->rejects.data,
                   "no array \"readings\"");
    CHECK_CONTAINS(JSON(texts[0], READINGS)->rejects.data,
                   "no \"value\", but the elements of \"readings\" do");
    /* Its device may have been in the part that is missing. */
    const reading *r = JSON("{\"r\":[{\"value\":1}],\"ts", VALUE, .records = "r");
    CHECK_INT(r->row_count, 0);
    CHECK_INT(r->reject_count, 1);
}

static void test_arrival_times_keep_one_quantity_apart_and_different_ones_together(void) {
    CHECK_TEXT(JSON("[{\"value\":1},{\"value\":2}]", VALUE)->rows.data, "100 1\n100.000001 2\n");
    CHECK_TEXT(JSON("{\"device\":\"a\",\"r\":[{\"metric\":\"t\",\"value\":1},{\"metric\":\"h\","
                    "\"value\":2},{\"metric\":\"t\",\"value\":3}]}",
                    LONG, .records = "r")
                   ->rows.data,
               "\"a\" 100 \"t\" 1\n\"a\" 100 \"h\" 2\n\"a\" 100.000001 \"t\" 3\n");
}

static void test_one_bad_member_costs_no_other(void) {
    static const char *const cases[][2] = {
        {"nan", "null"},
        {"-nan", "null"},
        {"00.0", "0"},
        {"+3", "3"},
        {".5", "0.5"},
        {"", "null"},
        {"ovf", "\"ovf\""},
        {"1,", "1"},
        {"NaN", "null"},
        {"\"a\tb\"", "\"a\\tb\""},
        {"\"\\ud83d\\ude00\\/\\u20ac\"", "\"\xf0\x9f\x98\x80/\u20ac\""}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const reading *r = JSON(scratch_printf("{\"in\":18.6,\"out\":%s}", cases[i][0]),
                                .fields = SLEET_FIELDS("in", "out"));
        CHECK_TEXT(r->rejects.data, "");
        CHECK_TEXT(r->rows.data, scratch_printf("18.6 %s\n", cases[i][1]));
    }
    static const char *const faulty[] = {"\"C:\\dir\"", "\"\\ud83d\"", "\"\xe9\"", "{\"x\":1}"};
    for (size_t i = 0; i < sizeof faulty / sizeof *faulty; i++) {
        const char *text = scratch_printf("{\"out\":%s,\"in\":1}", faulty[i]);
        const reading *r = JSON(text, .fields = SLEET_FIELDS("in"));
        CHECK_TEXT(r->rows.data, "1\n");
        CHECK_INT(r->reject_count, 0);
        r = JSON(text, .fields = SLEET_FIELDS("in", "out"));
        CHECK_TEXT(r->rows.data, "1 null\n");
        CHECK_INT(r->reject_count, 1);
    }
}

static void test_broken_json_stays_malformed(void) {
    static const char *const texts[] = {"{\"value\":21,5}",
                                        "{\"value\":1 013}",
                                        "{value:1}",
                                        "{'value':1}",
                                        "{\"value\" 1}",
                                        "{\"value\":1",
                                        "{\"value\":1]",
                                        "value\":1}",
                                        "{\"value\":1}}",
                                        "\x01\x02",
                                        "{\"value\":1{\"value\":2}",
                                        "[21,5"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        const reading *r = JSON(texts[i], VALUE);
        CHECK_TEXT(r->rows.data, "");
        CHECK_INT(r->reject_count, 1);
        CHECK_CONTAINS(r->rejects.data, "not JSON");
    }
}

static void test_bad_records_are_never_a_flood_of_rejects(void) {
    const reading *r = JSON(repeated("[", "{},", 300000, "{}]"), VALUE);
    CHECK_INT(r->reject_count, 1);
    CHECK_CONTAINS(r->rejects.data, "300001 of its 300001 records are bad; record 1:");
    CHECK_INT(JSON(repeated("[", "{},", 100, "{\"value\":1}]"), VALUE)->reject_count, 100);
    r = JSON(repeated("[", "{},", 101, "{\"value\":1}]"), VALUE);
    CHECK_INT(r->reject_count, 1);
    CHECK_TEXT(r->rows.data, "100 1\n");
}

static void test_input_past_a_limit_is_refused(void) {
    CHECK_CONTAINS(JSON(repeated("", "{\"a\":", 33, "1"), VALUE)->rejects.data, "past 32 levels");
    CHECK_INT(JSON(repeated(repeated("{\"value\":1,\"a\":", "[", 31, ""), "]", 31, "}"), VALUE)
                  ->row_count,
              1);
    CHECK_CONTAINS(JSON(repeated("[", "0,", 1 << 20, "0]"), VALUE)->rejects.data,
                   "more than 1048576 values");
    const reading *r = JSON(repeated("{\"device\":\"a\",\"v\":[", "0,", 4096, "0]}"), LONG,
                            .values = SLEET_FIELDS("*"));
    CHECK_CONTAINS(r->rejects.data, "more than 4096 values");
    CHECK_INT(r->row_count, 0);
    r = JSON(repeated("{\"r\":[1,2],\"device\":\"", "x", 1025, "\"}"), READINGS, .records = "r");
    CHECK_CONTAINS(r->rejects.data, "\"device\" is longer than 1024 bytes");
}

static void test_a_bare_payload_is_a_cell_in_json_and_in_text(void) {
    static const char *const cases[][2] = {{"ON", "\"ON\""},
                                           {"Battery Mode\r\n", "\"Battery Mode\""},
                                           {"nan", "null"},
                                           {"+3.5", "3.5"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const char *row = scratch_printf("100 %s\n", cases[i][1]);
        CHECK_TEXT(JSON(cases[i][0], VALUE)->rows.data, row);
        CHECK_TEXT(RECEIVE(sleet_text_format, cases[i][0], VALUE)->rows.data, row);
    }
    CHECK_TEXT(RECEIVE(sleet_text_format, "[off]", VALUE)->rows.data, "100 \"[off]\"\n");
    CHECK_CONTAINS(RECEIVE(sleet_text_format, " \n", VALUE)->rejects.data, "blank");
}

#define SENML(text) RECEIVE(sleet_senml_format, text, LONG)

static void test_senml_resolves_its_base_fields(void) {
    CHECK_TEXT(SENML("[{\"bn\":\"d1/\",\"bt\":1710000000,\"n\":\"temp\",\"v\":20.5},"
                     "{\"n\":\"temp\",\"t\":60,\"v\":20.7}]")
                   ->rows.data,
               "\"d1\" 1710000000 \"temp\" 20.5\n\"d1\" 1710000060 \"temp\" 20.7\n");
    CHECK_TEXT(SENML("[{\"bn\":\"urn:x:\",\"bv\":10,\"bu\":\"Cel\"},{\"t\":-5.25,\"v\":1},"
                     "{\"u\":\"lat\",\"v\":0.5},{\"n\":\"door\",\"vb\":false},"
                     "{\"bn\":\"y\",\"bt\":1.700000000001e9,\"n\":\"mode\",\"vs\":\"eco\"}]")
                   ->rows.data,
               "\"urn:x\" 94.75 \"Cel\" 11\n\"urn:x\" 100 \"lat\" 10.5\n"
               "\"urn:x\" 100 \"door\" false\n\"y\" 1700000000.001 \"mode\" \"eco\"\n");
    CHECK_TEXT(RECEIVE(sleet_senml_format, "[{\"n\":\"e\",\"u\":\"J\",\"bs\":5,\"s\":2}]",
                       .fields = SLEET_FIELDS("device", "unit", "sum"))
                   ->rows.data,
               "\"e\" \"J\" 7\n");
}

static void test_a_bad_senml_record_costs_no_other(void) {
    const reading *r =
        SENML("[{\"bn\":\"d\",\"n\":\"a\",\"v\":1,\"x_\":1},{\"n\":\"b\",\"t\":\"x\","
              "\"v\":1},7,{\"n\":\"c\"},{\"n\":\"d\",\"v\":4},{\"bver\":26,\"v\":1}]");
    CHECK_TEXT(r->rows.data, "\"d\" 100 \"d\" 4\n");
    CHECK_INT(r->reject_count, 5);
    CHECK_CONTAINS(SENML("21.5")->rejects.data, "not SenML");
    CHECK_CONTAINS(READ(.path = scratch_file("a.json", "[{\"n\":\"a\",\"t\":-5,\"v\":1}]\n"),
                        .format = &sleet_senml_format, READINGS)
                       ->rejects.data,
                   "relative");
}

static void test_line_protocol_gives_tags_and_fields(void) {
    static const char text[] = "# a comment\n"
                               "air\\ q,device=a\\,b,site=007 t=20.5,n=7i,u=8u,on=t,say=\"a "
                               "\\\"b\\\", c\" 1710000000000000000\r\n"
                               "\n"
                               "air,device=c t=\n"
                               "air,device=c\n"
                               "air,device=c t=1 soon\n"
                               "air,device=c say=\"open 5\n"
                               "air,device=c t\\ 2=-1e3 1710000001\n";
    const reading *r = RECEIVE(sleet_influx_format, text, LONG, .values = SLEET_FIELDS("*"));
    CHECK_TEXT(r->rows.data, "\"a,b\" 1710000000 \"t\" 20.5\n\"a,b\" 1710000000 \"n\" 7\n"
                             "\"a,b\" 1710000000 \"u\" 8\n\"a,b\" 1710000000 \"on\" true\n"
                             "\"a,b\" 1710000000 \"say\" \"a \\\"b\\\", c\"\n"
                             "\"c\" 1710000001 \"t 2\" -1000\n");
    CHECK_INT(r->reject_count, 3);
    CHECK_CONTAINS(r->rejects.data, "record 3: not line protocol: it has no fields");

    r = READ(.path = scratch_file("a.lp", text), .format = &sleet_influx_format, .time = "ts",
             .fields = SLEET_FIELDS("measurement", "site", "ts", "t"), .key = SLEET_FIELDS("site"));
    CHECK_TEXT(r->rows.data, "\"air q\" \"007\" 1710000000 20.5\n");
    CHECK_CONTAINS(r->rejects.data, "6: not line protocol: what follows the fields");
}

/* Describes "name=value" from a buffer that it uses again, as a user's format might. */
static sleet_status parse_pair(void *state, sleet_str bytes, sleet_record_reader *reader,
                               sleet_error *err) {
    (void)err;
    char *room = state;
    const size_t split = strcspn(bytes.data, "=");
    SLEET_TRY(sleet_record_begin_map(reader));
    SLEET_TRY(sleet_record_key(reader, (sleet_str){memcpy(room, bytes.data, split), split}));
    const size_t size = bytes.size - split - 1;
    SLEET_TRY(
        sleet_record_number(reader, (sleet_str){memcpy(room, bytes.data + split + 1, size), size}));
    memset(room, 'x', bytes.size);
    return sleet_record_end(reader);
}

static void test_the_reader_copies_what_a_format_lends_it(void) {
    static const sleet_format pairs = {.name = "pairs", .state_size = 64, .parse = parse_pair};
    CHECK_TEXT(RECEIVE(pairs, "value=12.5", VALUE)->rows.data, "100 12.5\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_key_and_a_metric_are_required_text),
        TEST(test_the_stream_has_the_key_and_the_metrics),
        TEST(test_wrong_rules_are_refused),
        TEST(test_an_unlisted_metric_is_set_aside_with_the_fix),
        TEST(test_each_value_makes_a_tuple),
        TEST(test_records_take_names_from_around_their_array),
        TEST(test_arrival_times_keep_one_quantity_apart_and_different_ones_together),
        TEST(test_one_bad_member_costs_no_other),
        TEST(test_broken_json_stays_malformed),
        TEST(test_bad_records_are_never_a_flood_of_rejects),
        TEST(test_input_past_a_limit_is_refused),
        TEST(test_a_bare_payload_is_a_cell_in_json_and_in_text),
        TEST(test_senml_resolves_its_base_fields),
        TEST(test_a_bad_senml_record_costs_no_other),
        TEST(test_line_protocol_gives_tags_and_fields),
        TEST(test_the_reader_copies_what_a_format_lends_it),
    };
    return RUN_SUITE("payloads", cases, argc, argv);
}
