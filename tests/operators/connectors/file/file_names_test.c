/* What the spout takes from names: fields from its files' paths, and the metrics in its files. */
#include "operators/connectors/file/pattern.h"
#include "operators/connectors/file/stem.h"
#include "operators/formats/reading.h"

#include <sleet/json.h>
#include <sys/stat.h>

static void test_a_name_in_the_path_gives_its_field(void) {
    CHECK(mkdir(scratch_path("west"), 0700) == 0);
    scratch_file("west/007.dat", "ts,value\n1,5\n");
    scratch_file("west/n.1.dat", "value,device,ts\n6,ignored,2\n");
    scratch_file("west/.dat", "no,header\n");
    const reading *r = READ(.path = scratch_path("w*/{device}.{dat,txt}"), READINGS);
    CHECK_TEXT(r->rows.data, "\"007\" 1 5\n\"n.1\" 2 6\n");

    r = READ(.path = scratch_path("{site}/{unit}.dat"), .time = "ts");
    CHECK_TEXT(r->rows.data, "\"west\" 7 1 5\n\"west\" \"n.1\" 2 6\n");

    scratch_file("p1_2024.json", "{\"ts\":3,\"value\":7}\n");
    r = READ(.path = scratch_path("{device}_*.json"), READINGS, .format = &sleet_json_format);
    CHECK_TEXT(r->rows.data, "\"p1\" 3 7\n");
}

static void test_a_name_that_really_has_braces_is_read(void) {
    const char *path = scratch_file("{x}(1).csv", "device,ts,value\na,1,5\n");
    CHECK_INT(READ(.path = path, READINGS)->row_count, 1);
    CHECK_INT(READ(.path = scratch_path("\\{x\\}*.csv"), READINGS)->row_count, 1);
    CHECK_TEXT(READ(.path = scratch_path("\\{{device}\\}(?).csv"), READINGS)->rows.data,
               "\"x\" 1 5\n");
}

static void test_a_name_that_is_wrong_or_ambiguous_is_refused(void) {
    scratch_file("pump_1_2024.csv", "ts,value\n1,5\n");
    CHECK_CONTAINS(REFUSAL(.path = scratch_path("{devise}.csv"), READINGS),
                   "{devise} in `path` is none of the columns that are read, which are \"device\"");
    CHECK_CONTAINS(REFUSAL(.path = scratch_path("{device}_*.csv"), READINGS),
                   "{device} may be \"pump\" or \"pump_1\"");
    CHECK_CONTAINS(REFUSAL(.path = scratch_path("{device}_{device}_2024.csv"), READINGS),
                   "in `path`, field \"device\" is repeated");
    CHECK_TEXT(READ(.path = scratch_path("{device}_????.csv"), READINGS)->rows.data,
               "\"pump_1\" 1 5\n");
}

static void test_the_same_readings_under_another_name_are_another_devices(void) {
    const char *north = scratch_file("north.dat", "ts,value\n1,5\n");
    reading *r =
        reading_new(SPOUT(.path = scratch_path("{device}.dat"), READINGS), scratch_path("state"));
    CHECK_OK(reading_finish(r));
    reading_close(r);
    CHECK(rename(north, scratch_path("south.dat")) == 0);
    CHECK_OK(reading_finish(r));
    CHECK_TEXT(r->rows.data, "\"north\" 1 5\n\"south\" 1 5\n");
}

static void test_rotated_names_go_with_their_log_and_the_oldest_first(void) {
    const char *const paths[] = {"a.b/part-1",    "a.b/part-2",     "d.2024.csv.gz",
                                 "log.csv.10.gz", "log.csv.2",      "log.csv.1.zst",
                                 "log.csv",       "m.csv-20240131", "m.csv-20240201.gz",
                                 "p.mp3.1",       "syslog.1",       "x.20240301"};
    const char *const stems[] = {"a.b/part-1", "a.b/part-2", "d.2024.csv", "log.csv",
                                 "log.csv",    "log.csv",    "log.csv",    "m.csv",
                                 "m.csv",      "p.mp3",      "syslog",     "x.20240301"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        CHECK_TEXT(scratch_printf("%.*s", (int)path_stem(paths[i]).size, paths[i]), stems[i]);
        for (size_t j = 0; j < i; j++)
            CHECK(path_compare(paths[j], paths[i]) < 0 && path_compare(paths[i], paths[j]) > 0);
    }
}

/* Metrics */

static char found[4096];

static sleet_status note_metrics(sleet_context *ctx) {
    const sleet_fields *metrics = sleet_input_schema(ctx, 0)->metrics;
    snprintf(found, sizeof found, "long");
    if (metrics) sleet_fields_format(metrics, found, sizeof found);
    return SLEET_OK;
}

static sleet_status take_nothing(sleet_context *ctx, const sleet_tuple *in) {
    (void)ctx, (void)in;
    return SLEET_OK;
}

/* What the spout declares, or why it is refused. */
static const char *plan_metrics(const sleet_component *spout, sleet_buffer *findings) {
    static const sleet_operator noter = {
        .name = "noter", .declare = note_metrics, .process = take_nothing};
    const sleet_topology topology = {
        .components = SLEET_COMPONENTS(
            {.name = "in", .type = spout->type, .config = spout->config},
            {.name = "noter", .type = &noter, .inputs = SLEET_INPUTS({.from = "in"})})};
    const sleet_options options = {.findings = findings};
    const sleet_status status =
        sleet_topology_outline(&topology, &options, NULL, NULL, &test_error);
    return status == SLEET_OK ? found : test_error.message;
}

#define LONG_FILE \
    .fields = SLEET_FIELDS("device", "ts", "name", "value"), .time = "ts", .metric = "name"
#define METRICS(...) plan_metrics(SPOUT(__VA_ARGS__), NULL)

static void test_files_are_searched_for_their_metrics(void) {
    FILE *file = fopen(scratch_path("a.csv"), "w");
    CHECK(file);
    fputs("device,ts,name,value\nunit,,text,\n", file);
    for (int i = 0; i < 20000; i++) fprintf(file, "a,%d,%s,1\n", i, i % 3 ? "temp" : "hum");
    fputs("name,value,ts,device\n\"rare, late\",1,1,a\nbad,1,when,a", file);
    fclose(file);
    scratch_file("b.csv", "name;ts;device;value\nTemp;01/02/2024;a;1\nhum;13/02/2024;a;1");
    const char *path = scratch_path("*.csv");
    CHECK_TEXT(METRICS(.path = path, LONG_FILE), "\"Temp\", \"hum\", \"rare, late\", \"temp\"");
    CHECK_TEXT(METRICS(.path = path, LONG_FILE, .layout = SLEET_LAYOUT_LONG), "long");
    CHECK_TEXT(METRICS(.path = path, LONG_FILE, .follow = true), "long");
    CHECK_TEXT(METRICS(.path = path, LONG_FILE, .metrics = SLEET_FIELDS("z", "a")), "\"z\", \"a\"");
}

static void test_metrics_are_found_in_json_in_paths_and_in_headers(void) {
    const char *path = scratch_file("a.json", "{\"device\":1,\"ts\":1,\"name\":\"b\",\"value\":1}\n"
                                              "{\"device\":1,\"ts\":1,\"name\":7,\"value\":1}\n");
    CHECK_TEXT(METRICS(.path = path, LONG_FILE, .format = &sleet_json_format), "\"7\", \"b\"");
    scratch_file("wind.csv", "device,ts,value,gust\na,1,1,2\n");
    scratch_file("rain.csv", "device,ts,value\na,1,1\n");
    CHECK_TEXT(METRICS(.path = scratch_path("{name}.csv"), LONG_FILE), "\"rain\", \"wind\"");
    CHECK_TEXT(METRICS(.path = scratch_path("*.csv"), LONG_FILE, .values = SLEET_FIELDS("*")),
               "\"gust\", \"value\"");
}

static void test_too_many_metrics_are_refused(void) {
    const char *path = scratch_file("a.csv", "device,ts,name,value\n");
    for (int i = 0; i < SLEET_METRICS_MAX; i++)
        append_text("a.csv", scratch_printf("a,1,m%03d,1\n", i));
    CHECK_CONTAINS(METRICS(.path = path, LONG_FILE), "\"m199\"");
    append_text("a.csv", "a,1,more,1\n");
    CHECK_CONTAINS(METRICS(.path = path, LONG_FILE), "more than 200 names");
    CHECK_CONTAINS(test_error.message, "set `layout` to long");
}

static void test_files_that_name_no_metric_are_refused_with_the_cause(void) {
    const char *path = scratch_file("a.csv", "device,ts,name,value\n");
    CHECK_CONTAINS(METRICS(.path = path, LONG_FILE), "has no record that names a metric");
    append_text("a.csv", "a,noon,temp,1\n");
    CHECK_CONTAINS(METRICS(.path = path, LONG_FILE), ":2: ts \"noon\" is not a time");
}

static void test_the_plans_of_one_run_agree_though_the_file_grows(void) {
    const sleet_component *spout =
        SPOUT(.path = scratch_file("a.csv", "device,ts,name,value\na,1,first,1\n"), LONG_FILE);
    sleet_buffer findings = {0};
    plan_metrics(spout, &findings);
    append_text("a.csv", "a,2,second,1\n");
    const char *again = plan_metrics(spout, &findings);
    sleet_buffer_release(&findings);
    CHECK_TEXT(again, "\"first\"");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(test_a_name_in_the_path_gives_its_field),
        TEST(test_a_name_that_really_has_braces_is_read),
        TEST(test_a_name_that_is_wrong_or_ambiguous_is_refused),
        TEST(test_the_same_readings_under_another_name_are_another_devices),
        TEST(test_rotated_names_go_with_their_log_and_the_oldest_first),
        TEST(test_files_are_searched_for_their_metrics),
        TEST(test_metrics_are_found_in_json_in_paths_and_in_headers),
        TEST(test_too_many_metrics_are_refused),
        TEST(test_files_that_name_no_metric_are_refused_with_the_cause),
        TEST(test_the_plans_of_one_run_agree_though_the_file_grows),
    };
    return RUN_SUITE("file_names", cases, argc, argv);
}
