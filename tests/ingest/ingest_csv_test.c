/* Loggers' CSV files and the table of devices, through sleet-ingest's flags. */
#include "ingest.h"

#include <stdio.h>

#define PATIENCE SLEET_SECONDS(30)

/* The rows that these flags give for this file. A flag's value may have spaces. */
static const process *read_with(const char *text, const char *const *flags) {
    const char *argv[24] = {ingest_program, "--series", "v=in.csv", "--out", "-", "--strict"};
    for (size_t i = 0; flags[i]; i++) argv[6 + i] = flags[i];
    scratch_file("in.csv", text);
    return process_run(&(process_config){.argv = argv, .folder = scratch_path(".")});
}

static const char *rows_of(const char *text, const char *const *flags) {
    const process *job = read_with(text, flags);
    CHECK_EXIT(job, 0);
    return strchr(process_out(job), '\n') + 1;
}
#define ROWS(text, ...) rows_of(text, ARGS(__VA_ARGS__))
#define MESSAGES(text, ...) process_err(read_with(text, ARGS(__VA_ARGS__)))
#define ONE_DEVICE "--key", "none"

static void a_name_may_hold_a_comma_and_a_zone(void) {
    static const char hobo[] = "\"Date Time, GMT-08:00\",\"Temp, F\"\n03/15/24 02:00:00 PM,48.2\n";
    CHECK_TEXT(ROWS(hobo, ONE_DEVICE, "--time", "Date Time, GMT-08:00", "--value", "Temp, F"),
               "2024-03-15T22:00:00Z,48.2\n");
    CHECK_CONTAINS(MESSAGES(hobo, ONE_DEVICE, "--time", "Date Time", "--value", "Temp"),
                   "the columns are \"Date Time, GMT-08:00\", \"Temp, F\"");
}

static void a_file_may_have_no_header(void) {
    static const char row[] = "p1,2024-03-01T10:00:00Z,5\n";
    CHECK_TEXT(ROWS(row, "--header", "none", "--key", "1", "--time", "2", "--value", "3"),
               "p1,2024-03-01T10:00:00Z,5\n");
    CHECK_CONTAINS(MESSAGES(row, "--key", "1", "--time", "2", "--value", "3"), "--header");
}

static void columns_may_be_aligned_and_hold_a_part_of_the_time_each(void) {
    CHECK_TEXT(ROWS("ts wind  gust\n1710000060  4.8 16.0\n", ONE_DEVICE, "--delimiter", " ",
                    "--value", "wind,gust"),
               "2024-03-09T16:01:00Z,4.8,16\n");
    CHECK_TEXT(ROWS("year,month,day,hour,minute,value\n2024,3,5,7,0,1.5\n", ONE_DEVICE, "--time",
                    "year,month,day,hour,minute"),
               "2024-03-05T07:00:00Z,1.5\n");
}

static void digits_that_may_be_a_date_ask_for_a_format(void) {
    static const char hourly[] = "device,ts,value\ns1,2020081322,14.5\n";
    const char *messages = MESSAGES(hourly, "--key", "device");
    CHECK_CONTAINS(messages, "--time-format");
    CHECK(!strstr(messages, "--max-future"));
    CHECK_TEXT(ROWS(hourly, "--time-format", "%Y%m%d%H"), "s1,2020-08-13T22:00:00Z,14.5\n");
    CHECK_CONTAINS(MESSAGES("device,ts,value\ns1,20240230,1\n", "--key", "device"),
                   "--time-format");
}

static void rows_may_be_shorter_or_longer_than_the_header(void) {
    CHECK_TEXT(ROWS("Time;P1;Extra\n2019/04/30 00:00:17;8.67\n", ONE_DEVICE, "--time", "Time",
                    "--value", "P1"),
               "2019-04-30T00:00:17Z,8.67\n");
    CHECK_TEXT(ROWS("\"date\",\"T\"\n\"1\",\"2015-02-02 14:19:00\",23.7\n", ONE_DEVICE, "--time",
                    "date", "--value", "T"),
               "2015-02-02T14:19:00Z,23.7\n");
}

static void an_influxdb_export_has_a_column_for_each_field(void) {
    CHECK_TEXT(ROWS("#datatype,string,dateTime:RFC3339,double,string,string\n"
                    ",result,_time,_value,_field,sensor\n,,2024-03-01T10:00:00Z,21.5,temp,lab\n\n"
                    "#datatype,string,dateTime:RFC3339,long,string,string\n"
                    ",result,_time,_value,_field,sensor\n,,2024-03-01T10:00:00Z,412,co2,lab\n\n",
                    "--key", "sensor", "--time", "_time", "--metric", "_field", "--value",
                    "_value"),
               "lab,2024-03-01T10:00:00Z,412,21.5\n");
}

static void all_values_are_those_that_a_row_has(void) {
    CHECK_TEXT(ROWS("Time;P1;Extra\n1;8.67\n2;8.5;1\n", ONE_DEVICE, "--time", "Time", "--value",
                    "*", "--out-time", "s"),
               "1,,8.67\n2,1,8.5\n");
    CHECK_CONTAINS(MESSAGES("ts;P1;Extra\n1;8.5;1\n2;8.6", ONE_DEVICE, "--value", "*"),
                   "in.csv:3: the input was cut off");
}

static void all_values_of_one_name_are_kept(void) {
    const process *job = read_with("ts,T,Unit,RH,Unit,Unit_2\n1,20,C,55,pct,x\n",
                                   ARGS(ONE_DEVICE, "--value", "*", "--out-time", "s"));
    CHECK_EXIT(job, 0);
    CHECK_TEXT(process_out(job), "ts,RH,T,Unit,Unit_2,Unit_2_2\n1,55,20,C,pct,x\n");
}

/* The second table has two columns the other way round, and the third lacks one. */
static void a_replayed_row_goes_by_the_header_of_its_own_table(void) {
    enum { FILLER_ROWS = 3000 }; /* more than a block of the file */
    FILE *file = fopen(scratch_path("in.csv"), "w");
    CHECK(file);
    fputs("#datatype,x\n,ts,value,field,device\n,01/02/2024,1,co2,lab\n", file);
    for (int i = 0; i < FILLER_ROWS; i++)
        fprintf(file, ",%d,0,co2,\"a\nlaboratory\"\n", 1710000000 + i);
    fputs(
        "\n#datatype,x\n,ts,value,device,field\n,02/02/2024,x,lab,temp,1\n,03/02/2024,2,lab,temp\n"
        "\n#datatype,x\n,ts,value,site,field\n,04/02/2024,3,lab,hum\n",
        file);
    CHECK_INT(fclose(file), 0);
    const char *job = "--series v=in.csv --metric field --layout long --dedup off";
    CHECK_EXIT(ingest(scratch_printf("%s --out all.csv --rejects r.jsonl", job)), 0);

    /* Twice over, so that the replay has to go back too. */
    scratch_file("twice.jsonl", scratch_printf("%s%s", contents("r.jsonl"), contents("r.jsonl")));
    const process *replay =
        ingest(scratch_printf("%s --out - --replay twice.jsonl --date-order dmy", job));
    CHECK_EXIT(replay, 0);
#define MENDED "lab,2024-02-01T00:00:00Z,co2,1\nlab,2024-02-03T00:00:00Z,temp,2\n"
    CHECK_TEXT(process_out(replay), "device,ts,metric,value\n" MENDED MENDED);
    CHECK_CONTAINS(process_err(replay), "malformed 6,");
}

static void control_characters_do_not_reach_the_terminal(void) {
    scratch_file("devices.csv", "id\x1b[2J,site\xc2\x9b\n");
    const char *const messages[] = {
        MESSAGES("device,ts,\x1b[2Jva\xc2\x9blue\n", "--key", "device"),
        MESSAGES("device,ts,value\np1,\x1b[2J\xc2\x9b,1\n", "--key", "device"),
        process_out(read_with("device,ts,value\np1,\x1b[2J\xc2\x9b,1\n", ARGS("--check"))),
        MESSAGES("device,ts,value\np1,1,1\n", "--devices", "devices.csv"),
    };
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
        CHECK_CONTAINS(messages[i], "[2J");
        CHECK(!strchr(messages[i], '\x1b') && !strstr(messages[i], "\xc2\x9b"));
    }
}

/* The table of devices */

static void a_csv_file_is_the_table_of_devices_for_a_key_of_two_columns(void) {
    scratch_file("devices.csv", "channel;id;room\n1;09;hall\n2;09;attic\n1;9;shed\n");
    CHECK_TEXT(ROWS("id,channel,ts,value\n09,2,10,1\n9,1,11,2\n", "--key", "id,channel",
                    "--devices", "devices.csv", "--out-time", "s", "--workers", "1"),
               "09,2,10,1,attic\n9,1,11,2,shed\n");
}

static const char *ask(const char *database, const char *statements) {
    const process *shell =
        RUN("sqlite3", "-cmd", ".timeout 9000", scratch_path(database), statements);
    CHECK_EXIT(shell, 0);
    return process_out(shell);
}

static void add_reading(int time) {
    FILE *file = fopen(scratch_path("in.csv"), "a");
    CHECK(file && fprintf(file, "p1,%d,%d\n", time, time) > 0 && fclose(file) == 0);
}

#define JOB "--series v=in.csv --state state --out out.db --out-time s --devices "

static void check_upkeep(const char *devices, void (*add_floor)(void)) {
    const char *job = scratch_printf(JOB "%s", devices);
    scratch_file("in.csv", "device,ts,value\np1,1,1\n");
    const process *mistyped = ingest(scratch_printf(JOB "no-%s", devices));
    CHECK_EXIT(mistyped, 2);
    CHECK_CONTAINS(process_err(mistyped), "No such file");
    CHECK_EXIT(ingest(job), 0);

    add_floor();
    add_reading(2);
    CHECK_INT(rename(scratch_path(devices), scratch_path("away")), 0);
    process *restart = ingest_start(job, NULL);
    WAIT_UNTIL(strstr(process_err(restart), "waiting for the store"), PATIENCE);
    CHECK_INT(rename(scratch_path("away"), scratch_path(devices)), 0);
    process_wait(restart, PATIENCE);
    CHECK_EXIT(restart, 0);
    CHECK_TEXT(ask("out.db", "select * from readings order by ts"),
               "p1|1|1|north|\np1|2|2|north|3\n");
}

static void add_floor_to_csv(void) {
    scratch_file("devices.csv", "device,site,floor\np1,north,3\n");
}

static void add_floor_to_sqlite(void) {
    ask("devices.db", "alter table devices add floor default 3");
}

static void a_restart_waits_for_a_csv_table_and_takes_its_new_column(void) {
    scratch_file("devices.csv", "device,site\np1,north\n");
    check_upkeep("devices.csv", add_floor_to_csv);
}

static void a_restart_waits_for_a_sqlite_table_and_takes_its_new_column(void) {
    ask("devices.db",
        "create table devices (device, site); insert into devices values ('p1', 'north')");
    check_upkeep("devices.db", add_floor_to_sqlite);
}

/* The database still has the count of the old sink's commits under the same name. */
static void a_sink_that_starts_empty_skips_no_row(void) {
    scratch_file("in.csv", "device,ts,value\n");
    static const char *const tables[] = {"first", "second", "first"};
    for (int i = 0; i < 3; i++) {
        add_reading(i + 1);
        CHECK_EXIT(ingest(scratch_printf(
                       "--series v=in.csv --state state --out out.db --out-table %s", tables[i])),
                   0);
    }
    CHECK_TEXT(ask("out.db", "select v from first order by 1; select -v from second"),
               "1\n3\n-2\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_name_may_hold_a_comma_and_a_zone),
        TEST(a_file_may_have_no_header),
        TEST(columns_may_be_aligned_and_hold_a_part_of_the_time_each),
        TEST(digits_that_may_be_a_date_ask_for_a_format),
        TEST(rows_may_be_shorter_or_longer_than_the_header),
        TEST(an_influxdb_export_has_a_column_for_each_field),
        TEST(all_values_are_those_that_a_row_has),
        TEST(all_values_of_one_name_are_kept),
        TEST(a_replayed_row_goes_by_the_header_of_its_own_table),
        TEST(control_characters_do_not_reach_the_terminal),
        TEST(a_csv_file_is_the_table_of_devices_for_a_key_of_two_columns),
        TEST(a_restart_waits_for_a_csv_table_and_takes_its_new_column),
        TEST(a_restart_waits_for_a_sqlite_table_and_takes_its_new_column),
        TEST(a_sink_that_starts_empty_skips_no_row),
    };
    return RUN_SUITE("ingest_csv", cases, argc, argv);
}
