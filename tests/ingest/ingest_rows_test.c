/* What each flag of sleet-ingest does to the rows, the counts and the closing account. */
#include "ingest.h"

#include <signal.h>
#include <sleet/buffer.h>
#include <sqlite3.h>
#include <stdio.h>

#define HEADER "device,ts,value\n"
#define TWO "--series a=a.csv --series b=b.csv --out-time s "

static void write_two_series(void) {
    scratch_file("a.csv", HEADER "p1,10,1\np1,20,2\np1,40,4\n");
    scratch_file("b.csv", HEADER "p1,10,10\np1,21,20\np1,30,30\n");
}

static const char *rows_of(const char *arguments) {
    ingest_ok(arguments);
    return sorted_rows("out.csv");
}

static void join_and_tolerance(void) {
    write_two_series();
    CHECK_TEXT(rows_of(TWO "--join outer"),
               "device,ts,a,b\np1,10,1,10\np1,20,2,\np1,21,,20\np1,30,,30\np1,40,4,\n");
    CHECK_TEXT(rows_of(TWO "--join left"), "device,ts,a,b\np1,10,1,10\np1,20,2,\np1,40,4,\n");
    CHECK_TEXT(rows_of(TWO "--join inner --tolerance 1s"),
               "device,ts,a,b\np1,10,1,10\np1,20,2,20\n");
    CHECK_INT(summary("unmatched"), 2);
}

static void fill(void) {
    write_two_series();
    CHECK_TEXT(rows_of(TWO "--tolerance 1s --fill linear"),
               "device,ts,a,b\np1,10,1,10\np1,20,2,20\np1,30,3,30\np1,40,4,\n");
    CHECK_TEXT(rows_of(TWO "--fill previous --max-gap 5s --mark-filled"),
               "device,ts,a,b,a.filled,b.filled\np1,10,1,10,false,false\np1,20,2,,false,false\n"
               "p1,21,2,20,true,false\np1,30,,30,false,false\np1,40,4,,false,false\n");
}

static void reading_flags_apply_to_all_or_to_one(void) {
    scratch_file("a.csv", "id,at,t,h\n7,2024-01-02 04:00:00,1,2\n007,2024-01-02 04:00:00,5,-999\n");
    scratch_file("b.txt", "when|unit|value\n02/01/2024 03:00|7|3,5\n");
    scratch_file("c.log", "{\"id\": 7, \"at\": 1704164400000, \"value\": \"ok\"}\n");
    CHECK_TEXT(rows_of("--key id --time at --missing -999 "
                       "--series a=a.csv --value t,h --time-zone Europe/Berlin "
                       "--series b=b.txt --key unit --time when --date-order dmy --decimal comma "
                       "--series c=c.log --format json --time-unit ms"),
               "id,at,a.t,a.h,b,c\n007,2024-01-02T03:00:00Z,5,,,\n"
               "7,2024-01-02T03:00:00Z,1,2,3.5,ok\n");
}

static void a_missing_number_matches_in_any_spelling(void) {
    scratch_file("a.csv", "device;ts;value\n-999;1;-999\n-999;2;-999,00\n-999;3;-999,5\n");
    scratch_file("b.jsonl", "{\"device\": -999, \"ts\": 1, \"value\": -999}\n"
                            "{\"device\": -999, \"ts\": 2, \"value\": -9.99e2}\n"
                            "{\"device\": -999, \"ts\": 3, \"value\": \"-999.0\"}\n");
    CHECK_TEXT(rows_of("--missing off,-999 --series a=a.csv --series b=b.jsonl --out-time s --raw"),
               "device,ts,a,b\n-999,1,,\n-999,2,,\n-999,3,-999.5,\n");
}

static void encoding_and_spreadsheet_formulas(void) {
    scratch_file("a.csv", HEADER "S\xfc"
                                 "d,10,=1+1\n");
    CHECK_TEXT(rows_of("--series a=a.csv --encoding windows-1252 --out-time ms"),
               "device,ts,a\nSüd,10000,'=1+1\n");
    CHECK_TEXT(rows_of("--series a=a.csv --encoding latin1 --out-time=s --raw --out-delimiter ;"),
               "device;ts;a\nSüd;10;=1+1\n");
}

static void series_may_have_the_names_of_components(void) {
    write_two_series();
    CHECK_CONTAINS(rows_of("--series out=a.csv --series join=b.csv --rejects r.jsonl"),
                   "device,ts,out,join\n");
    CHECK_INT(summary("rows"), 5);
}

static void every_reading_is_accounted_for(void) {
    scratch_file("a.csv", HEADER "p1,100,1\np1,100,1\np1,101,2\np1,101,3\np1,soon,4\np1,88,5\n"
                                 "p1,102,6\n");
    scratch_file("b.csv", HEADER "p1,100,7\np1,101,8\n");
    const char *account =
        process_err(ingest_ok(TWO "--lateness 5s --join inner --rejects rejects.jsonl"));
    CHECK_CONTAINS(account, "read 9: used 4, duplicates 1, late 1, malformed 1, overwritten 1, "
                            "unmatched 1; rows 2, restarts 0\n");
    CHECK_INT(summary("used"), 4);
    CHECK_CONTAINS(account, "first: a.csv:6: ");
    CHECK_CONTAINS(account, "p1,soon,4");
    CHECK_CONTAINS(account, "--lateness 13s would keep them");
    CHECK_CONTAINS(account, "--join outer would keep them");
    CHECK_TEXT(contents("out.csv"), "device,ts,a,b\np1,100,1,7\np1,101,3,8\n");

    static const char *const reasons[] = {"duplicate", "late", "malformed", "overwritten",
                                          "unmatched"};
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++)
        CHECK_CONTAINS(contents("rejects.jsonl"), scratch_printf("{\"reason\":\"%s\"", reasons[i]));

    ingest_ok(TWO "--lateness 13s --dedup off");
    CHECK_INT(summary("late"), 0);
    CHECK_INT(summary("duplicates"), 0);
    CHECK_INT(summary("overwritten"), 2);
}

static void a_file_sorted_by_device(void) {
    enum { DEVICES = 20, READINGS = 500 };
    sleet_buffer text = {0};
    CHECK_OK(sleet_buffer_printf(&text, HEADER));
    for (int device = 0; device < DEVICES; device++)
        for (int i = 0; i < READINGS; i++)
            for (int copy = 0; copy <= (i % 100 == 0); copy++)
                CHECK_OK(sleet_buffer_printf(&text, "d%d,%d,%d\n", device, 1700000000 + 30 * i, i));
    scratch_file("a.csv", text.data);
    scratch_file("b.csv", text.data);
    sleet_buffer_release(&text);

    CHECK_CONTAINS(process_err(ingest_ok(TWO "--workers 2 --lateness 5s")), "--clock device");
    CHECK(summary("late") > 0);

    CHECK(!strstr(
        process_err(ingest_ok(TWO "--workers 2 --lateness 5s --clock device --dedup exact")),
        "late:"));
    CHECK_INT(summary("used"), 2 * DEVICES * READINGS);
    CHECK_INT(summary("duplicates"), 2 * DEVICES * READINGS / 100);
    CHECK_INT(summary("rows"), DEVICES * READINGS);
}

static void a_file_that_a_glob_matches_twice_is_read_once(void) {
    write_two_series();
    ingest_ok("--series all={a,[ab]}.csv");
    CHECK_INT(summary("read"), 6);
}

static void files_that_are_newest_first(void) {
    scratch_file("a.csv", HEADER "p1,300,3\np1,200,2\np1,100,1\n");
    CHECK_CONTAINS(process_err(ingest_ok("--series a=a.csv --lateness 5s")), "--descending suits");
    ingest_ok("--series a=a.csv --lateness forever --out-time s");
    CHECK_TEXT(contents("out.csv"), "device,ts,a\np1,100,1\np1,200,2\np1,300,3\n");
    ingest_ok("--series a=a.csv --descending --out-time s");
    CHECK_TEXT(contents("out.csv"), "device,ts,a\np1,300,3\np1,200,2\np1,100,1\n");
}

static void a_job_that_uses_no_reading_fails(void) {
    scratch_file("a.csv", HEADER "p1,03/04/2024 10:00,1\n");
    const process *job = ingest("--series a=a.csv --out out.csv --summary summary.json");
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "--date-order");
    CHECK_CONTAINS(process_err(job), "no reading could be used");
    CHECK_INT(summary("malformed"), 1);

    scratch_file("a.csv", HEADER);
    job = ingest("--series a=a.csv --out out.csv");
    CHECK_EXIT(job, 1);
    CHECK_CONTAINS(process_err(job), "the input has no readings");
    CHECK_TEXT(contents("out.csv"), "device,ts,a\n");
}

static void a_setting_in_a_message_gets_its_flag(void) {
    static const struct {
        const char *file, *said;
    } cases[] = {
        {HEADER "p1,03/04/2024 10:00,1\n", "set `date_order` (--date-order) to dmy"},
        {HEADER "p1,10:00:01,1\n", "set `date_column` (--time date,time)"},
        {HEADER "p1,1,\"1,234\"\n", "set `decimal` (--decimal) to point"},
        {HEADER "p\xff,1,1\n", "set `encoding` (--encoding), such as"},
        {HEADER "p1,2200-01-01,1\n",
         "check `time_zone` (--time-zone) and `time_unit` (--time-unit), "
         "or raise `max_future` (--max-future): p1,2200"},
        {HEADER "p1,1,0123456789012345678901234567890123456789\n",
         "raise `record_bytes_max` (--max-record-bytes)"},
        {"device ts value\n", "set `delimiter` (--delimiter)\n"},
        {"{\"ts\":1}\n", "set `format` (--format)\n"},
        {HEADER "`p`,`,1\n", ": `p`,`,1\n"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        scratch_file("a.csv", cases[i].file);
        CHECK_CONTAINS(process_err(ingest("--series a=a.csv --max-record-bytes 32 --out out.csv")),
                       cases[i].said);
    }
}

static void a_series_without_readings_is_named(void) {
    write_two_series();
    CHECK(!strstr(process_err(ingest_ok(TWO "--workers 1")), "no readings"));
    scratch_file("b.csv", "");
    CHECK_CONTAINS(process_err(ingest_ok(TWO "--workers 1")), "The series \"b\" has no readings.");
}

static void a_column_without_values_is_named(void) {
    scratch_file("a.jsonl", "{\"device\":1,\"ts\":1,\"temp\":null,\"humidity\":40}\n"
                            "{\"device\":1,\"ts\":2,\"temp\":20,\"humidity\":41}\n");
    static const char *const flags[] = {"--workers 2", "--key none", "--state s", "--state s"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        const char *said = process_err(
            ingest_ok(scratch_printf("%s --series a=a.jsonl --value temp,humidty", flags[i])));
        CHECK_CONTAINS(said, "The series \"a\" has no \"humidty\" in any reading");
        CHECK(!strstr(said, "\"temp\""));
    }
}

static void a_date_and_a_time_in_two_columns(void) {
    scratch_file("a.csv", "Date,Time,device,value\n1970-01-02,00:00:10,p1,1\n");
    scratch_file("b.csv", "device,\"Time, GMT\",value\np1,1970-01-02_00-00-10,2\n");
    const process *job = ingest("--series a=a.csv --out out.csv");
    CHECK_EXIT(job, 2);
    CHECK_CONTAINS(process_err(job), "--time date,time");
    CHECK_EXIT(ingest("--series a=a.csv --time date, --out out.csv"), 2);

    job = RUN(ingest_program, "--out", "-", "--series",
              scratch_printf("a=%s", scratch_path("a.csv")), "--time", "date,time", "--series",
              scratch_printf("b=%s", scratch_path("b.csv")), "--time", "Time, GMT");
    CHECK_TEXT(process_out(job), "device,time,a,b\np1,1970-01-02T00:00:10Z,1,2\n");
}

static int keep_first_cell(void *result, int count, char **cells, char **names) {
    (void)count, (void)names;
    *(const char **)result = scratch_printf("%s", cells[0]);
    return 0;
}

static const char *sql(const char *name, const char *statements) {
    sqlite3 *database;
    const char *result = NULL;
    CHECK_INT(sqlite3_open(scratch_path(name), &database), SQLITE_OK);
    const int status = sqlite3_exec(database, statements, keep_first_cell, &result, NULL);
    sqlite3_close(database);
    CHECK_INT(status, SQLITE_OK);
    return result;
}

static void devices_add_their_columns(void) {
    sql("d.db", "create table devices(device, site, model); create table units(id, hall);"
                "insert into devices values('p1', 'north', 'm1');"
                "insert into units values('p2', 'B')");
    scratch_file("a.csv", HEADER "p1,10,1\np2,10,2\n");
#define LOOKUP "--series a=a.csv --out-time s --devices d.db"
    CHECK_CONTAINS(process_err(ingest_ok(LOOKUP)), "1 of the rows have no details");
    CHECK_TEXT(sorted_rows("out.csv"), "device,ts,a,site,model\np1,10,1,north,m1\np2,10,2,,\n");
    CHECK_TEXT(rows_of(LOOKUP " --devices-columns model --unknown-devices reject"),
               "device,ts,a,model\np1,10,1,m1\n");
    CHECK_INT(summary("unknown_rows"), 1);
    CHECK_INT(summary("rows"), 1);
    CHECK_CONTAINS(process_err(ingest(LOOKUP " --devices-table units --out -")), "--devices-key");
    CHECK_TEXT(rows_of(LOOKUP " --devices-table units --devices-key id"),
               "device,ts,a,hall\np1,10,1,\np2,10,2,B\n");
}

static void rows_go_to_a_database(void) {
    write_two_series();
    CHECK_EXIT(ingest(TWO "--out rows.db"), 0);
    CHECK_TEXT(sql("rows.db", "select count(*) || ' ' || sum(ts) || ' ' || sum(b) from readings"),
               "5 121 60");

    sql("rows.db", "create table strict(device, ts, a not null, b)");
    const process *job = ingest(TWO "--out rows.db --out-table strict --summary summary.json");
    CHECK_CONTAINS(process_err(job), "2 of the rows failed");
    CHECK_INT(summary("rows"), 3);
    CHECK_INT(summary("failed_rows"), 2);
}

static void a_table_merges_its_rows_and_keeps_its_types(void) {
    scratch_file("a.csv", HEADER "p1,10,20.5\np1,20,ERR\np1,30,100.25\n");
#define INTO_TABLE "--series a=a.csv --out rows.db --summary summary.json"
    for (int run = 0; run < 2; run++) {
        CHECK_CONTAINS(process_err(ingest(INTO_TABLE)), "the rest of its row is written");
        CHECK_TEXT(sql("rows.db", "select count(*) || ' ' || avg(a) from readings"), "3 60.375");
        CHECK_INT(summary("rows"), 3);
        CHECK_INT(summary("failed_rows"), 1);
    }
    CHECK_EXIT(ingest(INTO_TABLE " --on-conflict reject --max-refusals 1"), 0);
    CHECK_INT(summary("rows"), 0);

    CHECK_EXIT(ingest(INTO_TABLE " --out-table words --type a=text"), 0);
    CHECK_TEXT(sql("rows.db", "select group_concat(quote(a)) from words"), "'20.5','ERR','100.25'");
    CHECK_CONTAINS(process_err(ingest(INTO_TABLE " --type a=word")), "COL=number");
}

static void a_devices_file_that_is_absent_at_a_restart_is_waited_for(void) {
    sql("d.db", "create table devices(device, site); insert into devices values('p1', 'north')");
    scratch_file("a.csv", HEADER "p1,10,1\n");
    CHECK_EXIT(ingest(LOOKUP " --state state --out out.csv"), 0);
    scratch_file("a.csv", HEADER "p1,10,1\np1,20,2\n");
    CHECK_INT(rename(scratch_path("d.db"), scratch_path("away.db")), 0);
    process *job = ingest_start(LOOKUP " --state state --out out.csv", NULL);
    WAIT_UNTIL(strstr(process_err(job), "waiting for the store: d.db: No such"), SLEET_SECONDS(30));
    CHECK_INT(rename(scratch_path("away.db"), scratch_path("d.db")), 0);
    WAIT_UNTIL(!process_running(job), SLEET_SECONDS(30));
    CHECK_EXIT(job, 0);
    CHECK_TEXT(contents("out.csv"), "device,ts,a,site\np1,10,1,north\np1,20,2,north\n");
}

static void rows_stream_from_standard_input_to_standard_output(void) {
    process *job = ingest_start("--series a=- --out - --out-format json --out-time s --workers 2",
                                &(process_config){.input_pipe = true});
    process_write(job, HEADER "p1,10,1\np1,20,2\n");
    WAIT_UNTIL(*process_out(job), SLEET_SECONDS(30));
    CHECK_TEXT(process_out(job), "{\"device\":\"p1\",\"ts\":10,\"a\":1}\n");

    process_signal(job, SIGINT);
    WAIT_UNTIL(!process_running(job), SLEET_SECONDS(30));
    CHECK_EXIT(job, 0);
    CHECK_CONTAINS(process_out(job), "{\"device\":\"p1\",\"ts\":20,\"a\":2}\n");
    CHECK_CONTAINS(process_err(job), "read 2: used 2,");
}

static void a_followed_file_is_flushed_when_it_falls_silent(void) {
    scratch_file("a.csv", HEADER "p1,10,1\n");
    process *job = ingest_start("--series a=a.csv --follow --idle-after 100ms --out -", NULL);
    WAIT_UNTIL(strstr(process_out(job), "p1,1970-01-01T00:00:10Z,1\n"), SLEET_SECONDS(30));
    process_signal(job, SIGTERM);
    CHECK_INT(process_wait(job, SLEET_SECONDS(30)), 0);
}

static void a_pipe_that_was_given_up_on_loses_nothing(void) {
    scratch_file("b.csv", HEADER "p1,100,2\n");
    process *job = ingest_start("--series a=- --series b=b.csv --idle-after 100ms --out -",
                                &(process_config){.input_pipe = true});
    WAIT_UNTIL(strstr(process_out(job), "p1,"), SLEET_SECONDS(30));
    process_write(job, HEADER "p1,10,1\n");
    CHECK_INT(process_wait(job, SLEET_SECONDS(30)), 0);
    CHECK_CONTAINS(process_out(job), "p1,1970-01-01T00:00:10Z,1,\n");
    CHECK_CONTAINS(process_err(job), "used 2,");
    CHECK(!strstr(process_err(job), "--lateness"));
}

static void a_closed_pipe_ends_the_job_plainly(void) {
    static const char script[] =
        "set -o pipefail; { echo ts,value; seq -f %.0f,1 200000; } > \"$1\"; "
        "\"$0\" --key none --series a=\"$1\" --out - | head -n 1";
    const process *job = RUN("bash", "-c", script, ingest_program, scratch_path("a.csv"));
    CHECK_EXIT(job, 1);
    CHECK_TEXT(process_out(job), "ts,a\n");
    CHECK_CONTAINS(process_err(job),
                   "cannot write standard output: its reader has closed the pipe");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(join_and_tolerance),
        TEST(fill),
        TEST(reading_flags_apply_to_all_or_to_one),
        TEST(a_missing_number_matches_in_any_spelling),
        TEST(encoding_and_spreadsheet_formulas),
        TEST(series_may_have_the_names_of_components),
        TEST(every_reading_is_accounted_for),
        TEST(a_file_sorted_by_device),
        TEST(a_file_that_a_glob_matches_twice_is_read_once),
        TEST(files_that_are_newest_first),
        TEST(a_job_that_uses_no_reading_fails),
        TEST(a_setting_in_a_message_gets_its_flag),
        TEST(a_series_without_readings_is_named),
        TEST(a_column_without_values_is_named),
        TEST(a_date_and_a_time_in_two_columns),
        TEST(devices_add_their_columns),
        TEST(rows_go_to_a_database),
        TEST(a_table_merges_its_rows_and_keeps_its_types),
        TEST(a_devices_file_that_is_absent_at_a_restart_is_waited_for),
        TEST(rows_stream_from_standard_input_to_standard_output),
        TEST(a_followed_file_is_flushed_when_it_falls_silent),
        TEST(a_pipe_that_was_given_up_on_loses_nothing),
        TEST(a_closed_pipe_ends_the_job_plainly),
    };
    return RUN_SUITE("ingest_rows", cases, argc, argv);
}
