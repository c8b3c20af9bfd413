/* CSV files as loggers and other programs write them. */
#include "operators/formats/reading.h"

#define FILE_OF(text) .path = scratch_file("a.csv", text)
#define TS_AND_V .fields = SLEET_FIELDS("ts", "v"), .time = "ts"

static void check_read(const reading *r, const char *rows, const char *rejects) {
    CHECK_TEXT(r->rejects.data, rejects);
    CHECK_TEXT(r->rows.data, rows);
}

static void without_a_header_the_columns_are_numbered(void) {
    static const char *const forms[] = {
        "p1,10,5.5\np2,11,6\n",       "\ufeffp1;10;5,5;1,5;2,5\r\np2;11;6\r\n",
        "\np1\t10\t5,5\np2\t11\t6\n", "p1,10,5.5\np2,11,6,more,cells\n",
        "\"p1\",10,5.5,\np2,11,6,\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        check_read(READ(FILE_OF(forms[i]), READINGS, .header = SLEET_HEADER_NONE,
                        .columns = SLEET_FIELDS("1", "2", "3")),
                   "\"p1\" 10 5.5\n\"p2\" 11 6\n", "");

    check_read(READ(FILE_OF("0,4\np1,10,5\np2,11\n"), READINGS, .header = SLEET_HEADER_NONE,
                    .columns = SLEET_FIELDS("1", "2", "3")),
               "\"p1\" 10 5\n",
               "1: it has too few cells: 0,4\n3: 2 cells, where the first row has 3: p2,11\n");
    CHECK_TEXT(READ(FILE_OF("a,1\n"), .header = SLEET_HEADER_NONE)->fields, "\"1\", \"2\"");
    CHECK_CONTAINS(REFUSAL(FILE_OF("p1,10,5\n"), READINGS), "set `header` to none");
    CHECK_CONTAINS(REFUSAL(FILE_OF("p1,10,5\n"), READINGS, .header = SLEET_HEADER_NONE),
                   "no column \"device\"; the columns are \"1\", \"2\", \"3\"");
}

static void a_space_as_the_delimiter_is_any_run_of_blanks(void) {
    static const char *const forms[] = {
        "ts wind  gust\n60  4.8 16.0\n",
        "  ts\twind \t gust \r\n\r\n   60   4.8\t16.0  \r\n",
        "# ts wind gust\n  60 4.8 16.0\n",
        "# ts wind gust\n1 60 4.8 16.0\n",
        "ts \"the site\"\twind gust\n60 \"a \"\"b\"\"\"\t4.8 16.0",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        check_read(READ(FILE_OF(forms[i]), .delimiter = ' ', .time = "ts",
                        .fields = SLEET_FIELDS("ts", "wind", "gust")),
                   "60 4.8 16\n", "");

    /* Nothing tells which cell is left out. */
    check_read(READ(FILE_OF("ts v gust\n60    16.0\n"), .delimiter = ' ', TS_AND_V), "",
               "2: 2 cells, where the header has 3: 60    16.0\n");
}

static void a_row_needs_only_the_wanted_cells(void) {
    check_read(READ(FILE_OF("ts;v;extra\n17;8.67\n18\n19;8.5"), TS_AND_V), "17 8.67\n19 8.5\n",
               "3: 1 cell, where the header has 3: 18\n");
    check_read(READ(FILE_OF("ts;v;a;b\n17;1;\"x;y\n18;2;x;y\"\n"), TS_AND_V), "18 2\n",
               "2: a quote is not closed, or text follows the closing quote: 17;1;\"x;y\n");
    check_read(READ(FILE_OF("ts;v;extra\n17;8.67;x\n18;8.25\n19;8."), TS_AND_V),
               "17 8.67\n18 8.25\n",
               "4: the input was cut off in the middle of this line: 19;8.\n");
}

static void row_names_are_passed_over_but_no_other_cell_too_many(void) {
    check_read(READ(FILE_OF("\"ts\",\"v\"\n\"140\",10,23.7\n\"141\",11,\n\"142\",12\n"), TS_AND_V),
               "10 23.7\n11 null\n", "4: 2 cells, where the first row has 3: \"142\",12\n");
    check_read(READ(FILE_OF("\"\",\"ts\",\"v\"\n\"1\",10,23.7\n"), TS_AND_V), "10 23.7\n", "");
    check_read(READ(FILE_OF("\"ts\",\"v\"\n10,23,7\n"), TS_AND_V), "",
               "2: 3 cells, where the header has 2: 10,23,7\n");
    check_read(READ(FILE_OF("\"ts\",\"v\"\n\"9\",\"1\"\n\"10\",23,7\n"), TS_AND_V), "9 1\n",
               "3: 3 cells, where the header has 2: \"10\",23,7\n");
}

#define HOBO(zone, serial) \
    "\"Plot Title: well\"\n\"#\",\"Date Time, GMT" zone "\",\"Temp, °F (LGR S/N: " serial \
    ", SEN S/N: " serial ")\",\"Stopped (LGR S/N: " serial ")\"\n"

static void the_zone_in_the_name_of_the_times_column_is_used(void) {
    scratch_file("a.csv", HOBO("-08:00", "11") "1,01/13/70 01:00:00 AM,50.5,\n");
    scratch_file("b.csv", HOBO("+05:30", "22") "1,01/14/70 05:30:00 AM,51.5,Logged\n");
    const sleet_fields *bare = SLEET_FIELDS("Date Time", "Temp, °F");
    check_read(READ(.path = scratch_path("?.csv"), TS_AND_V, .columns = bare),
               "1069200 50.5\n1123200 51.5\n", "");
    check_read(READ(.path = scratch_path("a.csv"), TS_AND_V, .columns = bare, .time_zone = "UTC"),
               "1040400 50.5\n", "");
    CHECK_CONTAINS(
        REFUSAL(.path = scratch_path("a.csv"), TS_AND_V,
                .columns = SLEET_FIELDS("Date Time, GMT-08:00", "Temp")),
        "no column \"Temp\"; the columns are \"#\", \"Date Time, GMT-08:00\", \"Temp, °F (LGR S/N: "
        "11, SEN S/N: 11)\", \"Stopped (LGR S/N: 11)\"");

    check_read(READ(FILE_OF("ts,v (UTC+1)\n1970-01-01 01:00,1\n"), TS_AND_V), "3600 1\n", "");
    check_read(READ(FILE_OF("ts (UTC+1),v\n1970-01-01 01:00,1\n1970-01-01 01:00Z,2\n"), TS_AND_V),
               "0 1\n3600 2\n", "");
    CHECK_CONTAINS(REFUSAL(FILE_OF("ts (EST),v\n"), TS_AND_V), "set `time_zone`");
    CHECK_CONTAINS(REFUSAL(FILE_OF("ts,v (LGR S/N: 1),v (LGR S/N: 2)\n"), TS_AND_V),
                   "no column \"v\"");
}

#define TOA5 \
    "\"TOA5\",\"mast\",\"CR1000\",\"1\",\"OS\",\"CPU:a.CR1\",\"2\",\"Minutes\"\r\n" \
    "\"TIMESTAMP\",\"RECORD\",\"AirT_Avg\"\r\n\"TS\",\"RN\",\"Deg C\"\r\n\"\",\"\",\"Avg\"\r\n"

static void toa5_has_four_lines_of_header(void) {
    const reading *r = READ(FILE_OF(TOA5 "\"1970-01-01 00:01:00\",0,\"NAN\"\r\n" TOA5
                                         "\"1970-01-01 00:02:00.5\",1,-2.5\r\n"),
                            .time = "TIMESTAMP");
    CHECK_TEXT(r->fields, "\"TIMESTAMP\", \"RECORD\", \"AirT_Avg\"");
    check_read(r, "60 0 null\n120.5 1 -2.5\n", "");
}

#define ANNOTATIONS \
    "#group,false,false,false,false,true\n#datatype,string,long,dateTime:RFC3339,double,string\n" \
    "#default,_result,,,,\n"

static void each_table_of_an_influxdb_export_has_its_own_header(void) {
    const reading *r =
        READ(FILE_OF(ANNOTATIONS ",result,table,_time,_value,device\n,,0,10,1.5,a\n\n" ANNOTATIONS
                                 ",result,table,_time,_value,host\n,,1,11,2.5,h\n\n" ANNOTATIONS
                                 ",result,table,device,_time,_value\n,,2,b,12,3.5\n\n"
                                 ",result,table,_value,device,_time\n,,3,4.5,c,13\n\n"),
             READINGS, .columns = SLEET_FIELDS("device", "time", "value"));
    check_read(r, "\"a\" 10 1.5\n\"b\" 12 3.5\n\"c\" 13 4.5\n",
               "10: the header of its table lacks a column that is wanted: "
               ",result,table,_time,_value,host\n"
               "11: the header of its table lacks a column that is wanted: ,,1,11,2.5,h\n");
}

static void a_time_may_have_a_format_or_several_columns(void) {
    const sleet_fields *parts = SLEET_FIELDS("YY", "MM", "DD", "hh", "mm");
    check_read(READ(FILE_OF("#YY  MM DD hh mm   v\n1970 01 02 00 05 1.5\n1970  1  2  3  0   2\n"),
                    .delimiter = ' ', TS_AND_V, .time_columns = parts),
               "86700 1.5\n97200 2\n", "");
    check_read(READ(FILE_OF("v,day,y\n1,32,70\n2,,70\n"), TS_AND_V, .time_format = "%y %j",
                    .time_columns = SLEET_FIELDS("y", "day")),
               "2678400 1\n", "3: \"day\" has no value: 2,,70\n");
    /* Both are counts of seconds too, and the second begins like the first. */
    check_read(
        READ(FILE_OF("ts,v\n1970010201,1\n1970010202,2\n"), TS_AND_V, .time_format = "%Y%m%d%H"),
        "90000 1\n93600 2\n", "");
    CHECK_CONTAINS(REFUSAL(FILE_OF("ts,v\n"), TS_AND_V, .time_format = "%d.%m."), "has no year");
}

#define LONG_ROWS .fields = SLEET_FIELDS("ts", "metric", "v"), .time = "ts", .metric = "metric"

static void each_cell_of_the_values_makes_a_tuple_unless_it_is_empty(void) {
    const char *path = scratch_file("a.csv", "a,ts,b\n1,10,\n\"1,234\",11,on\nNAN,12,4\n5,x,6\n"
                                             "ts,c,a,b\n13,7,8,9\n");
    static const char faults[] =
        "\"1,234\" is ambiguous: set `decimal` to point or comma: \"1,234\",11,on\n"
        "5: ts \"x\" is not a time: 5,x,6\n";
    check_read(
        READ(.path = path, LONG_ROWS, .values = SLEET_FIELDS("*"), .layout = SLEET_LAYOUT_LONG),
        "10 \"a\" 1\n11 \"b\" \"on\"\n12 \"b\" 4\n13 \"c\" 7\n13 \"a\" 8\n13 \"b\" 9\n",
        scratch_printf("3: a %s", faults));
    check_read(READ(.path = path, LONG_ROWS, .values = SLEET_FIELDS("b", "a"),
                    .metrics = SLEET_FIELDS("B", "A")),
               "10 \"A\" 1\n11 \"B\" \"on\"\n12 \"B\" 4\n13 \"B\" 9\n13 \"A\" 8\n",
               scratch_printf("3: A %s", faults));
    CHECK_CONTAINS(REFUSAL(.path = path, LONG_ROWS, .values = SLEET_FIELDS("d")),
                   "no column \"d\"");
}

static void a_metric_that_is_not_listed_is_set_aside(void) {
    const reading *r = READ(FILE_OF("ts,metric,v\n10,a,1\n10,ab,2\n10,,3\n10,b,4\n"), LONG_ROWS,
                            .metrics = SLEET_FIELDS("a", "b"));
    CHECK_TEXT(r->rows.data, "10 \"a\" 1\n10 \"b\" 4\n");
    CHECK_CONTAINS(r->rejects.data, "3: metric \"ab\" is not listed");
    CHECK_CONTAINS(r->rejects.data, "4: \"metric\" has no value");
}

/* Stops after each piece of a followed file, and goes on from the checkpoint. */
static void check_pieces(const sleet_component *spout, const char *const *pieces,
                         const char *rows) {
    remove_tree(scratch_path("state"));
    scratch_file("a.csv", "");
    reading *r = reading_new(spout, scratch_path("state"));
    for (size_t i = 0; pieces[i]; i++) {
        append_text("a.csv", pieces[i]);
        if (i) CHECK_OK(reading_open(r));
        reading_await(r, i + 1);
        reading_crash(r);
    }
    check_read(r, rows, "");
}
#define PIECES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void what_the_header_has_shown_outlasts_a_restart(void) {
    const char *path = scratch_file("a.csv", "");
    check_pieces(
        SPOUT(.path = path, .follow = true, TS_AND_V),
        PIECES("\"ts, GMT-01:00\",\"v\"\n\"1\",1970-01-01 00:00,5\n", "\"2\",1970-01-01 00:01,6\n"),
        "3600 5\n3660 6\n");
    check_pieces(SPOUT(.path = path, .follow = true, TS_AND_V, .header = SLEET_HEADER_NONE,
                       .columns = SLEET_FIELDS("2", "1")),
                 PIECES("5,5;10\n", "6,5;11\n"), "10 5.5\n11 6.5\n");
    check_pieces(SPOUT(.path = path, .follow = true, TS_AND_V,
                       .columns = SLEET_FIELDS("TIMESTAMP", "RECORD")),
                 PIECES("TIMESTAMP,RECORD\n10,1\nTIMESTAMP,RECORD\nTS,RN\n", ",Smp\n11,2\n"),
                 "10 1\n11 2\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(without_a_header_the_columns_are_numbered),
        TEST(a_space_as_the_delimiter_is_any_run_of_blanks),
        TEST(a_row_needs_only_the_wanted_cells),
        TEST(row_names_are_passed_over_but_no_other_cell_too_many),
        TEST(the_zone_in_the_name_of_the_times_column_is_used),
        TEST(toa5_has_four_lines_of_header),
        TEST(each_table_of_an_influxdb_export_has_its_own_header),
        TEST(a_time_may_have_a_format_or_several_columns),
        TEST(each_cell_of_the_values_makes_a_tuple_unless_it_is_empty),
        TEST(a_metric_that_is_not_listed_is_set_aside),
        TEST(what_the_header_has_shown_outlasts_a_restart),
    };
    return RUN_SUITE("file_loggers", cases, argc, argv);
}
