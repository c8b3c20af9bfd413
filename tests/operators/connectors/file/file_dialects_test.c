/* CSV files as people save them. */
#include "operators/formats/reading.h"

#include <jansson.h>
#include <stdlib.h>

static const char clean_rows[] = "\"007\" 10 1234.5\n\"NA\" 11 null\n\"p 1\" 12 -3\n";

static void test_every_ordinary_form_gives_the_rows_of_the_clean_file(void) {
    static const char *const forms[] = {
        "device,ts,value\n007,10,1234.5\nNA,11,\np 1,12,-3\n",
        "\ufeffdevice,ts,value\r\n007,10,1234.5\r\nNA,11,NaN\r\np 1,12,-3",
        "device,ts,value\r007,10,1234.5\rNA,11,n/a\rp 1,12,-3\r",
        "sep=;\ndevice;ts;value\n007;10;1.234,5\nNA;11;#N/A\np 1;12;-3\n;;\n;;\n",
        "device\tts\tvalue\n007\t10\t1234,5\nNA\t11\t\np 1\t12\t-3\n",
        "Plant 4, \"north\n\nExported:,today\ndevice|ts|value\n007|10|1234.5\nNA|11|-\np 1|12|-3\n",
        " Device , TS ,VALUE \n 007 , 10 , 1234.5\n\n  \nNA, 11, NULL\np 1, 12, -3\n\n",
        ("\"value\",\"note\nabout it\",\"ts\",\"device\"\n\"1,234.5\",\"a\nb\",\"10\",\"007\"\n"
         "\"\",\"\",\"11\",\"NA\"\n\"-3\",\"\xe9\",\"12\",\"p 1\"\n"),
        "device,ts,value,\n007,10,1234.5,\nNA,11,\np 1,12,-3,,,\n",
        "# device,ts,value\n007,10,1.2345E+3\nvalue,device,ts\n,NA,11\n-3,p 1,12\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const reading *r = READ(.path = scratch_file("a [1].csv", forms[i]), READINGS);
        CHECK_TEXT(r->rejects.data, "");
        CHECK_TEXT(r->rows.data, clean_rows);
    }
}

static void test_columns_are_picked_and_renamed(void) {
    const char *path = scratch_file("a.csv", "Time Stamp,p1,P1,Sensor ID\n5,1,open,07\n");
    const reading *r =
        READ(.path = path, READINGS, .columns = SLEET_FIELDS("sensor_id", "timestamp", "P1"));
    CHECK_TEXT(r->fields, "\"device\", \"ts\", \"value\"");
    CHECK_TEXT(r->rows.data, "\"07\" 5 \"open\"\n");
}

static void test_the_date_may_have_a_column_of_its_own(void) {
    const char *path = scratch_file("a.csv", scratch_printf("TS;value;device;Day\n"
                                                            "1:00 AM;1;a;02/01/1970\n"
                                                            "01:00:05,5;2;a;13/01/1970\n"
                                                            "190000;3;a;\n"
                                                            ";4;a;13/01/1970\n"
                                                            "noon;5;a;13/01/1970\n"
                                                            "1:00;6;a;%0200d\n",
                                                            0));
    const reading *r = READ(.path = path, READINGS, .date_column = "day", .time_zone = "+01:00");
    CHECK_TEXT(r->rows.data, "\"a\" 86400 1\n\"a\" 1036805.5 2\n");
    CHECK_CONTAINS(r->rejects.data, "4: \"day\" has no value");
    CHECK_CONTAINS(r->rejects.data, "5: \"ts\" has no value");
    CHECK_CONTAINS(r->rejects.data, "6: ts \"13/01/1970 noon\" is not a time");
    CHECK_CONTAINS(r->rejects.data, "...\" is too long");
}

static void test_the_header_gives_the_fields(void) {
    const char *path =
        scratch_file("a.csv", "Readings\n\n,Device,TS,litres,\n0,07,5,1,\n1,a,6,1.5,\n");
    const reading *r = READ(.path = path, .time = "ts");
    CHECK_TEXT(r->fields, "\"Device\", \"ts\", \"litres\"");
    CHECK_TEXT(r->rows.data, "7 5 1\n\"a\" 6 1.5\n");
    CHECK_TEXT(READ(.path = path)->fields, "\"Device\", \"TS\", \"litres\"");
    CHECK_TEXT(READ(.path = scratch_file("b.csv", "word\none\ntwo\n"))->rows.data,
               "\"one\"\n\"two\"\n");
}

static void test_a_bad_line_is_set_aside_and_the_rest_go_on(void) {
    const char *path = scratch_file("a.csv", "title\r\ndevice,ts,value\r\n"
                                             ",s,V\r\n"
                                             "\"a\r\nb\",1,2\r\n"
                                             "a,soon,2\r\n"
                                             "a,2\r\n"
                                             "a,3,12,5\r\n"
                                             "\"a,4,1\r\n"
                                             "a,5,1\r\n"
                                             "a\",6\r\n"
                                             "a,7,\"1\r\n"
                                             "a,8,1\r\n");
    const reading *r = READ(.path = path, READINGS);
    CHECK_TEXT(r->rows.data, "\"a\\r\\nb\" 1 2\n\"a\" 5 1\n\"a\" 8 1\n");
    CHECK_TEXT(r->rejects.data,
               "3: \"device\" has no value: ,s,V\n"
               "6: ts \"soon\" is not a time: a,soon,2\n"
               "7: 2 cells, where the header has 3: a,2\n"
               "8: 4 cells, where the header has 3: a,3,12,5\n"
               "9: a quote is not closed, or text follows the closing quote: \"a,4,1\n"
               "11: 2 cells, where the header has 3: a\",6\n"
               "12: a quote is not closed, or text follows the closing quote: a,7,\"1\n");
    CHECK_TEXT(r->source, path);
}

static void test_a_huge_line_and_an_unclosed_quote_swallow_nothing(void) {
    enum { HUGE_BYTES = 3 << 20, ROWS = 200000 };
    const char *path = append_text("a.csv", "device,ts,value\na,1,\"1\n");
    FILE *file = fopen(path, "a");
    CHECK(file);
    for (int i = 0; i < ROWS; i++) fputs("a,2,1\n", file);
    fprintf(file, "a,3,%0*d\r\nb,soon,4\n", HUGE_BYTES, 0);
    fclose(file);
    const reading *r = READ(.path = path, READINGS);
    CHECK_INT(r->row_count, ROWS);
    CHECK_INT(r->reject_count, 3);
    CHECK_CONTAINS(r->rejects.data, "2: a quote is not closed");
    CHECK_CONTAINS(r->rejects.data, "200003: longer than 1048576 bytes: raise `record_bytes_max`");
    CHECK_CONTAINS(r->rejects.data, "200004: ts \"soon\"");
    CHECK(r->rejects.size < 1000);
}

static void test_a_later_line_settles_an_ambiguous_one(void) {
    const char *path = append_text("a.csv", "device\tts\tvalue\na\t01/01/1970 0:00\t1,250\n");
    append_text("a.csv", "a\t02/01/1970 0:00\t2,5\n");
    CHECK_CONTAINS(READ(.path = path, READINGS)->rejects.data,
                   "3: ts \"02/01/1970 0:00\" is ambiguous: set `date_order`");
    CHECK_TEXT(READ(.path = path, READINGS, .date_order = SLEET_DATE_MDY)->rows.data,
               "\"a\" 0 1.25\n\"a\" 2678400 2.5\n");
    for (int i = 0; i < 2000; i++) append_text("a.csv", "a\t03/01/1970 0:00\t1\n");
    append_text("a.csv", "a\t13/01/1970 0:00\t1\n");
    const reading *r = READ(.path = path, READINGS);
    CHECK_INT(r->row_count, 2003);
    CHECK_CONTAINS(r->rows.data, "\"a\" 0 1.25\n\"a\" 86400 2.5\n");
}

static void test_another_encoding_is_read_only_with_the_option(void) {
    const char *latin = scratch_file("a.csv", "device,ts,value\nK\xfc"
                                              "che,1,2\n\x81,2,2\nb,3,2\n");
    CHECK_CONTAINS(READ(.path = latin, READINGS)->rejects.data,
                   "2: device \"K...\" is not UTF-8: for a file, set `encoding`");
    const reading *r = READ(.path = latin, READINGS, .encoding = "windows-1252");
    CHECK_TEXT(r->rows.data, "\"K\u00fcche\" 1 2\n\"b\" 3 2\n");
    CHECK_INT(r->reject_count, 1);

    static const char utf16[] = "\xff\xfev\0\n\0\x00\xd8\n\0\xfc\0\n\0";
    const char *wide = write_bytes("b.csv", "w", utf16, sizeof utf16 - 1);
    CHECK_CONTAINS(REFUSAL(.path = wide), "set `encoding` to UTF-16");
    r = READ(.path = wide, .encoding = "UTF-16");
    CHECK_TEXT(r->rows.data, "\"\u00fc\"\n");
    CHECK_INT(r->reject_count, 1);
}

static void test_a_time_in_the_future_is_malformed_and_moves_no_watermark(void) {
    const char *path = scratch_file("a.csv", "device,ts,value\na,2200-01-01,1\na,5,1\n");
    const reading *r = READ(.path = path, READINGS);
    CHECK_TEXT(r->rows.data, "\"a\" 5 1\n");
    CHECK_CONTAINS(r->rejects.data, "`max_future`");
    CHECK_INT(READ(.path = path, READINGS, .max_future = SLEET_FOREVER)->row_count, 2);
}

static const char *plan_refusal(const sleet_component *spout) {
    CHECK(sleet_topology_check(&reading_new(spout, NULL)->topology, &test_error) != SLEET_OK);
    return test_error.message;
}
#define CHECK_REFUSED(part, ...) CHECK_CONTAINS(plan_refusal(SPOUT(__VA_ARGS__)), part)

static void test_a_wrong_config_is_refused_when_the_job_is_planned(void) {
    const char *path = scratch_file("a.csv", "Plant 4\ndevice;ts;value\na;1;2\n");
    scratch_file("b.csv", "id,ts,value\n");
    CHECK_REFUSED("a.csv: no column \"time\"; the columns are \"device\", \"ts\", \"value\"",
                  .path = path, .time = "time");
    CHECK_REFUSED("b.csv: no column \"device\"; the columns are \"id\", \"ts\", \"value\"",
                  .path = scratch_path("*.csv"), READINGS);
    CHECK_REFUSED("c.csv: No such file", .path = scratch_path("c.csv"));
    CHECK_REFUSED("no file matches", .path = scratch_path("c*.csv"));
    CHECK_REFUSED("is a folder", .path = scratch_path("."));
    CHECK_REFUSED("`format`", .path = scratch_file("j", "{\"ts\":1}\n"), READINGS);
    CHECK_REFUSED("`delimiter`", .path = scratch_file("s", "device ts value\n"), READINGS);
    CHECK_REFUSED("in the header", .path = scratch_file("d", "a,a\n"));
    CHECK_REFUSED("is empty", .path = scratch_file("e", ""));
    CHECK_REFUSED("no column \"day\"", .path = path, READINGS, .date_column = "day");
    CHECK_REFUSED("date_column needs", .path = path, .date_column = "ts");
    CHECK_REFUSED("give a path", .time = "ts");
    CHECK_REFUSED("name the fields", .path = "-");
    CHECK_REFUSED("1 columns for 3 fields", .path = path, READINGS, .columns = SLEET_FIELDS("a"));
    CHECK_REFUSED("time: no field \"t\"", .path = path, .fields = SLEET_FIELDS("ts"), .time = "t");
    CHECK_REFUSED("no time zone \"Berlin\"", .path = path, .time_zone = "Berlin");
    CHECK_REFUSED("no encoding \"ansi\"", .path = "-", READINGS, .encoding = "ansi");
    CHECK_REFUSED("delimiter must", .path = path, .delimiter = '"');
    CHECK_REFUSED("decimal must", .path = path, .decimal = ';');
    CHECK_REFUSED("header must", .path = path, .header = (sleet_header)7);
}

static void test_a_key_with_nul_bytes_is_no_new_device(void) {
    static const char text[] = "device,ts,value\na,1,1\n\0\0\0a,2,2\na\0\0b,3,3\na,4,4\n";
    const reading *r = READ(.path = write_bytes("a.csv", "w", text, sizeof text - 1), READINGS);
    CHECK_TEXT(r->rows.data, "\"a\" 1 1\n\"a\" 4 4\n");
    CHECK_INT(r->reject_count, 2);
    CHECK_CONTAINS(r->rejects.data, "3: device \"\" holds NUL bytes");
}

static void release_json(void *json) {
    json_decref(json);
}

static void check_spectrum_case(const char *name) {
    json_t *rows =
        json_load_file(shared_data(scratch_printf("csv-spectrum/json/%s.json", name)), 0, NULL);
    CHECK(rows);
    test_defer(release_json, rows);
    const char *names[16], *expected = "", *key;
    sleet_fields fields = {names, 0};
    json_t *row, *cell;
    json_object_foreach(json_array_get(rows, 0), key, cell) names[fields.count++] = key;
    size_t index;
    json_array_foreach(rows, index, row) for (size_t i = 0; i < fields.count; i++) {
        char *text = json_dumps(json_object_get(row, names[i]), JSON_ENCODE_ANY);
        expected = scratch_printf("%s%s%c", expected, text, i + 1 < fields.count ? ' ' : '\n');
        free(text);
    }
    const char *path = shared_data(scratch_printf("csv-spectrum/csvs/%s.csv", name));
    CHECK_TEXT(READ(.path = path, .text = &fields)->rows.data, expected);
}

static void test_csv_spectrum(void) {
    static const char *const names[] = {"comma_in_quotes", "empty",         "empty_crlf",
                                        "escaped_quotes",  "json",          "utf8",
                                        "newlines",        "newlines_crlf", "quotes_and_newlines",
                                        "simple",          "simple_crlf"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) check_spectrum_case(names[i]);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_every_ordinary_form_gives_the_rows_of_the_clean_file),
        TEST(test_columns_are_picked_and_renamed),
        TEST(test_the_date_may_have_a_column_of_its_own),
        TEST(test_the_header_gives_the_fields),
        TEST(test_a_bad_line_is_set_aside_and_the_rest_go_on),
        TEST(test_a_huge_line_and_an_unclosed_quote_swallow_nothing),
        TEST(test_a_later_line_settles_an_ambiguous_one),
        TEST(test_another_encoding_is_read_only_with_the_option),
        TEST(test_a_time_in_the_future_is_malformed_and_moves_no_watermark),
        TEST(test_a_wrong_config_is_refused_when_the_job_is_planned),
        TEST(test_csv_spectrum),
        TEST(test_a_key_with_nul_bytes_is_no_new_device),
    };
    return RUN_SUITE("file_dialects", cases, argc, argv);
}
