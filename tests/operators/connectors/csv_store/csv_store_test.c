/* A CSV file as a lookup table. */
#include "operators/batch_query/asking.h"
#include "support/process.h"

#include <sleet/batch_query.h>
#include <sleet/csv_store.h>
#include <stdio.h>
#include <unistd.h>

static const sleet_fields by_device = {(const char *const[]){"device"}, 1};

static sleet_lookup_config config_for(const char *text, sleet_csv_store_config settings) {
    settings.path = text ? scratch_file("devices.csv", text) : scratch_path("devices.csv");
    sleet_store *store = scratch_alloc(sizeof *store);
    *store = (sleet_store){&sleet_csv_store,
                           memcpy(scratch_alloc(sizeof settings), &settings, sizeof settings)};
    return (sleet_lookup_config){.store = store, .key = &by_device, .retry_for = SLEET_NO_TIME};
}

static sleet_lookup *lookup_in(const char *text, sleet_csv_store_config settings) {
    const sleet_lookup_config config = config_for(text, settings);
    return lookup_for_test(&config);
}
#define TABLE(text, ...) lookup_in(text, (sleet_csv_store_config){__VA_ARGS__})

static const char *columns_of(const sleet_lookup *lookup) {
    return sleet_fields_format(sleet_lookup_columns(lookup), scratch_alloc(200), 200);
}

static void every_ordinary_form_gives_the_same_rows(void) {
    static const char *const forms[] = {
        "device,site,depth\n007,\"north, top\",1234.5\nNA,east,\np 1,,-3\n",
        "\ufeffsite;Device;depth\r\nnorth, top;007;1.234,5\r\neast;NA;#N/A\r\n;;\r\n;p 1;-3",
        "Devices\n\ndevice\tsite\tdepth\n 007 \tnorth, top\t1234,5\nNA\teast\n"
        "device\tsite\tdepth\np 1\t\t-3\n",
        ("\"device\",\"site\",\"depth\"\n\"1\",\"007\",\"north, top\",1234.5\n"
         "\"2\",\"NA\",\"east\",NA\n\"3\",\"p 1\",\"\",-3\n"),
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        sleet_lookup *lookup = TABLE(forms[i], 0);
        CHECK_TEXT(columns_of(lookup), "\"site\", \"depth\"");
        CHECK_TEXT(
            ASK(lookup, sleet_text("007"), sleet_i64(7), sleet_text("NA"), sleet_text("p 1")),
            "'north, top',1234.5 missing 'east',null null,-3 ");
    }
}

static void a_column_is_text_unless_all_of_it_is_numbers(void) {
    sleet_lookup *lookup = TABLE("device,zip,room,country,gain,phone,firmware,size\n"
                                 "a,01067,12,NA,\"1,234\",+4930123456,1.10,NA\n"
                                 "b,80331,12b,DE,\"0,5\",110,1.9,+3\n",
                                 .text = SLEET_FIELDS("Firmware"));
    CHECK_TEXT(ASK(lookup, sleet_text("a"), sleet_text("b")),
               "'01067','12','NA',1.234,'+4930123456','1.10',null "
               "'80331','12b','DE',0.5,'110','1.9',3 ");
}

static void a_key_may_have_several_columns_and_rows(void) {
    sleet_lookup_config config =
        config_for("room,ch,id\nhall,1,9\nattic,2,9\nporch,1,9\n",
                   (sleet_csv_store_config){.key = SLEET_FIELDS("id", "ch")});
    config.key = SLEET_FIELDS("device", "channel");
    CHECK_TEXT(ask_keys(lookup_for_test(&config), 2,
                        SLEET_VALUES(sleet_i64(9), sleet_text("1"), sleet_text("9"), sleet_f64(2),
                                     sleet_i64(1), sleet_i64(9))),
               "'hall'|'porch' 'attic' missing ");
}

static void an_edit_is_seen_whether_in_place_or_by_rename(void) {
    sleet_lookup *lookup = TABLE("device,site\na,old\n", 0);
    CHECK_TEXT(ASK(lookup, sleet_text("a")), "'old' ");
    scratch_file("devices.csv", "device,site\na,new\n");
    CHECK_TEXT(ASK(lookup, sleet_text("a")), "'new' ");
    CHECK_INT(rename(scratch_file("next.csv", "floor;site;device\n1;far;b\n"),
                     scratch_path("devices.csv")),
              0);
    CHECK_TEXT(ASK(lookup, sleet_text("a"), sleet_text("b")), "missing 'far' ");
}

static void a_row_with_a_cell_too_many_fails_only_its_key(void) {
    sleet_lookup *lookup = TABLE("device,site,depth\na,north,top,1\nb,east,2\n", 0);
    const sleet_values keys[] = {SLEET_VALUES(sleet_text("a")), SLEET_VALUES(sleet_text("b"))};
    sleet_answer answers[2];
    CHECK_STATUS(sleet_lookup_run(lookup, keys, 2, answers, &test_error), SLEET_NACK);
    CHECK_CONTAINS(answers[0].failure, "devices.csv:2 has 4 cells, where the header has 3");
    CHECK_INT(answers[1].rows[1].i64, 2);
}

static const char *error_for(const char *text, sleet_status status) {
    const sleet_lookup_config config = config_for(text, (sleet_csv_store_config){0});
    return lookup_error(&config, sleet_text("a"), status);
}

static void mistakes_are_named(void) {
    CHECK_CONTAINS(error_for(NULL, SLEET_ERR_NOT_FOUND), "devices.csv: No such file");
    CHECK_CONTAINS(error_for("", SLEET_ERR_NOT_FOUND), "devices.csv has no header");
    CHECK_CONTAINS(error_for("id,site\n1,x\n", SLEET_ERR_NOT_FOUND),
                   "has no column \"device\"; the columns are \"id\", \"site\". Set the store's");
    CHECK_CONTAINS(error_for("device,a,a\n", SLEET_ERR_INVALID), "in the header");
    CHECK_CONTAINS(error_for("device,site\na,x\nb,\"y\n", SLEET_ERR_MALFORMED),
                   "devices.csv:3: a quote is not closed");
    static const char latin[] = "device,site\na,S\xfc"
                                "d\n";
    CHECK_CONTAINS(error_for(latin, SLEET_ERR_MALFORMED), "devices.csv:2: this is not UTF-8");
    CHECK_TEXT(ASK(TABLE(latin, .encoding = "windows-1252"), sleet_text("a")), "'Süd' ");
    CHECK_INT(truncate(scratch_path("devices.csv"), SLEET_CSV_STORE_BYTES_MAX + 1), 0);
    CHECK_CONTAINS(error_for(NULL, SLEET_ERR_LIMIT), "is past 64 MiB");
}

static void await_outage(sleet_harness *query, double down) {
    WAIT_UNTIL(sleet_harness_advance(query, SLEET_MILLIS(100), &test_error) == SLEET_OK &&
                   sleet_harness_gauge(query, "store_down") == down,
               SLEET_SECONDS(20));
}

static void a_running_job_waits_while_the_file_is_gone_empty_or_broken(void) {
    static const char *const troubles[] = {NULL, "", "device,site\n\"b,x\n"};
    const char *path = scratch_file("devices.csv", "device,site\n");
    sleet_harness *query = bolt_start(&(sleet_harness_config){
        .bolt = {SLEET_BATCH_QUERY(.key = &by_device, .store = SLEET_CSV(.path = path),
                                   .cache_bytes_max = SLEET_NO_CACHE, .delay = SLEET_NO_TIME)},
        .inputs = {&(const sleet_harness_input){.fields = &by_device}, 1},
        .options.log_level = SLEET_LOG_ERROR});
    PUSH(query, 0, sleet_text("a"));
    CHECK_OK(sleet_harness_await(query, NULL, 1, SLEET_SECONDS(20), &test_error));
    for (size_t i = 0; i < 3; i++) {
        CHECK_INT(unlink(path), 0);
        if (troubles[i]) scratch_file("devices.csv", troubles[i]);
        PUSH(query, 0, sleet_text("b"));
        await_outage(query, 1);
        scratch_file("devices.csv", scratch_printf("device,site\nb,%zu\n", i));
        await_outage(query, 0);
    }
    FINISH(query);
    CHECK_TAKE(query, "a,null\nb,0\nb,1\nb,2\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(every_ordinary_form_gives_the_same_rows),
        TEST(a_column_is_text_unless_all_of_it_is_numbers),
        TEST(a_key_may_have_several_columns_and_rows),
        TEST(an_edit_is_seen_whether_in_place_or_by_rename),
        TEST(a_row_with_a_cell_too_many_fails_only_its_key),
        TEST(mistakes_are_named),
        TEST(a_running_job_waits_while_the_file_is_gone_empty_or_broken),
    };
    return RUN_SUITE("csv_store", cases, argc, argv);
}
