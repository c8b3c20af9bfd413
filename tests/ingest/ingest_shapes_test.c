/* What identifies a reading: keys of several columns, metrics, layouts and series of several
 * sources. And the flags that show a job without running it: --check and --print-c. */
#include "ingest.h"

#define JOB "$SLEET_INGEST --out-time s "

/* Runs a script in the scratch folder, with $SLEET_INGEST and $SLEET set. */
static const process *shell(const char *script) {
    return process_run(&(process_config){
        .argv = ARGS("bash", "-ec", script),
        .env = ARGS(scratch_printf("SLEET_INGEST=%s", ingest_program), "SLEET=" BIN_DIR "/sleet"),
        .folder = scratch_path("."),
    });
}

static const char *printed(const char *script) {
    const process *run = shell(script);
    CHECK_EXIT(run, 0);
    return process_out(run);
}

static const char *rows(const char *flags) {
    printed(scratch_printf(JOB "%s --out out.csv", flags));
    return sorted_rows("out.csv");
}

static const char *refusal(const char *flags) {
    const process *run = shell(scratch_printf(JOB "%s --out out.csv", flags));
    CHECK_EXIT(run, 2);
    return process_err(run);
}

static void a_key_may_have_several_columns(void) {
    scratch_file("a.jsonl", "{\"id\":9,\"channel\":1,\"ts\":1,\"value\":5}\n"
                            "{\"id\":9,\"channel\":2,\"ts\":1,\"value\":6}\n");
    scratch_file("b.csv", "unit,port,ts,value\n9,2,1,7\n");
    scratch_file("devices.csv", "id,channel,room\n9,1,hall\n9,2,attic\n");
    for (int workers = 1; workers <= 3; workers += 2)
        CHECK_TEXT(rows(scratch_printf("--series a=a.jsonl --key id,channel --series b=b.csv --key "
                                       "unit,port --devices devices.csv --workers %d",
                                       workers)),
                   "id,channel,ts,a,b,room\n9,1,1,5,,hall\n9,2,1,6,7,attic\n");
    CHECK_CONTAINS(refusal("--series a=a.jsonl --key id,channel --series b=b.csv --key unit"),
                   "as many --key columns");
}

static void metrics_of_files_become_sorted_columns(void) {
    scratch_file("in.csv", "_time,_value,_field,sensor\n1,21,temp,b\n1.1,55,hum,b\n2,3,co2,c\n");
    const char *flags =
        "--series s=in.csv --key sensor --time _time --value _value --metric _field";
    CHECK_TEXT(rows(scratch_printf("%s --tolerance 200ms", flags)),
               "sensor,_time,co2,hum,temp\nb,1,,55,21\nc,2,3,,\n");
    CHECK_TEXT(rows(scratch_printf("%s --layout long", flags)),
               "sensor,_time,metric,value\nb,1,temp,21\nb,1.1,hum,55\nc,2,co2,3\n");
    CHECK_CONTAINS(refusal(scratch_printf("%s --layout long --fill previous", flags)), "--metrics");
}

static void a_pipe_is_long_unless_its_metrics_are_listed(void) {
    scratch_file("in.csv", "device,ts,what,value\nb,1,temp,21\nb,1,hum,55\nb,1,hum,55\n");
    CHECK_TEXT(rows("--series s=- --metric what < <(cat in.csv)"),
               "device,ts,metric,value\nb,1,hum,55\nb,1,temp,21\n");
    CHECK_TEXT(rows("--series s=- --metric what --metrics temp,hum < <(cat in.csv)"),
               "device,ts,hum,temp\nb,1,55,21\n");
    CHECK_CONTAINS(refusal("--series s=- --metric what --layout wide < <(cat in.csv)"),
                   "--metrics");
}

static void parts_of_a_path_give_the_key_and_the_metric(void) {
    printed("mkdir north south; echo $'ts,value\\n1,5' >north/temp.dat; "
            "echo $'ts,value\\n1,6' >north/hum.dat; echo $'ts,value\\n1,7' >south/temp.dat");
    CHECK_TEXT(rows("--series s='{device}/{what}.dat'"),
               "device,ts,hum,temp\nnorth,1,6,5\nsouth,1,,7\n");
    CHECK_CONTAINS(refusal("--series s='{site}/{what}.dat' --key none"), "{site} and {what}");
}

static void series_without_metrics_can_be_long(void) {
    scratch_file("a.csv", "device,ts,value,x,y\nd,1,5,6,\n");
    CHECK_TEXT(rows("--series a=a.csv --series b=a.csv --value x,value --layout long"),
               "device,ts,metric,value\nd,1,a,5\nd,1,b.value,5\nd,1,b.x,6\n");
    CHECK_TEXT(rows("--series a=a.csv --value '*' --layout long"),
               "device,ts,metric,value\nd,1,value,5\nd,1,x,6\n");
}

static void a_long_table_merges_by_metric_too(void) {
    scratch_file("a.csv", "device,ts,value\nd,1,5\n");
    scratch_file("b.csv", "device,ts,value\nd,1,6\n");
    for (int run = 0; run < 2; run++)
        printed(JOB "--series a=a.csv --series b=b.csv --layout long --out rows.db");
    CHECK_TEXT(printed("sqlite3 rows.db 'select metric, value + 0.0 from readings order by 1'"),
               "a|5.0\nb|6.0\n");
}

static void a_long_table_keeps_all_ties_on_request(void) {
    scratch_file("a.csv", "device,ts,m,value\nd,1,t,5\nd,1,t,6\n");
    printed(JOB "--series a=a.csv --metric m --layout long --ties all --out rows.db");
    CHECK_TEXT(printed("sqlite3 rows.db 'select value from readings order by 1'"), "5\n6\n");
}

static void long_series_keep_their_metrics_apart(void) {
    printed("(echo device,ts,m,value; seq -f 'd,%.0f,t,1' 3000 -1 1) >in.csv");
    scratch_file("out.jsonl", "{\"device\":\"d\",\"ts\":1,\"t\":7}\n");
    const char *const sorts[] = {"", "--sort-memory 64K", "--lateness forever"};
    for (size_t i = 0; i < sizeof sorts / sizeof *sorts; i++) {
        printed(scratch_printf("rm -f rows.db; " JOB "%s --series in=in.csv --metric m --series "
                               "out=out.jsonl --value '*' --layout long --out rows.db",
                               sorts[i]));
        CHECK_TEXT(printed("sqlite3 rows.db 'select metric, sum(value) from readings group by 1'"),
                   "in.t|3000\nout.t|7\n");
    }
}

static void one_series_may_have_several_sources(void) {
    scratch_file(
        "new.jsonl",
        "{\"device\":\"d\",\"ts\":2,\"value\":6}\n{\"device\":\"d\",\"ts\":3,\"value\":7}\n");
    scratch_file("old.csv", "id;when;v\nd;1;5,5\nd;2;6\n");
    const char *flags = "--series t=new.jsonl --series t=old.csv --key id --time when --value v";
    CHECK_TEXT(rows(scratch_printf("%s --summary summary.json", flags)),
               "device,ts,t\nd,1,5.5\nd,2,6\nd,3,7\n");
    CHECK_INT(summary("duplicates"), 1);
    CHECK_TEXT(rows(scratch_printf("%s --dedup off --workers 2", flags)),
               "device,ts,t\nd,1,5.5\nd,2,6\nd,3,7\n");
    CHECK_CONTAINS(refusal("--series t=new.jsonl --series t=new.jsonl"),
                   "twice with the same source");
}

static void a_whole_name_wins_over_a_list(void) {
    scratch_file("in.csv", "device,ts,\"Temp, F\",Temp,F,\"a,b\",a,b\nd,1,50,1,2,3,4,5\n");
    CHECK_TEXT(rows("--series t=in.csv --value 'Temp, F'"), "device,ts,t\nd,1,50\n");
    CHECK_TEXT(rows("--series t=in.csv --value a,b"), "device,ts,t\nd,1,3\n");
    CHECK_TEXT(rows("--series t=in.csv --value 'Temp, F,a'"),
               "device,ts,\"t.Temp, F\",t.a\nd,1,50,4\n");
    CHECK_TEXT(rows("--series t=in.csv --value 'b, Temp'"), "device,ts,t.b,t.Temp\nd,1,5,1\n");
    CHECK_TEXT(rows("--series t=- --value '\"Temp, F\",\"a,b\",a' < <(cat in.csv)"),
               "device,ts,\"t.Temp, F\",\"t.a,b\",t.a\nd,1,50,3,4\n");
}

static void a_file_without_a_header_has_its_columns_in_order(void) {
    scratch_file("p1.csv", "p1,1970-01-01T00:00:07Z,5\n");
    CHECK_TEXT(rows("--series t=p1.csv --header none"), "device,ts,t\np1,7,5\n");
    scratch_file("p2.dat", "7,5\n");
    CHECK_TEXT(rows("--series t='{device}.dat' --header none"), "device,ts,t\np2,7,5\n");
    CHECK_TEXT(rows("--series t=p2.dat --header none --key none --time 2"), "ts,t\n5,7\n");
}

static void check_shows_the_first_rows_and_writes_nothing(void) {
    printed("(echo device,ts,value; echo d,noon,0; seq -f 'd,%.0f,1' 9000 -1 1) >in.csv");
    const char *shown = printed(JOB "--series t=in.csv --out out.csv --state state --check");
    CHECK_CONTAINS(shown, "device,ts,t\nd,1,1\nd,2,1\nd,3,1\nd,4,1\nd,5,1\n\n");
    CHECK_CONTAINS(shown, "in.csv:2");
    CHECK_TEXT(printed("ls | grep -c 'out.csv\\|state' || true"), "0\n");
    CHECK_CONTAINS(printed(JOB "--series t=in.csv --check"), "d,5,1\n");
}

static void flags_may_come_from_a_file(void) {
    scratch_file("in.csv", "device,ts,\"Temp, F\"\nd,1,50\n");
    scratch_file("job.conf", "# the pond\n--series t=in.csv\n--value Temp, F\n");
    CHECK_TEXT(rows("--config job.conf --workers 2"), "device,ts,t\nd,1,50\n");
    scratch_file("job.conf", "--series t=in.csv\n--tolerance soon\n");
    CHECK_CONTAINS(refusal("--config job.conf"), "job.conf:2: --tolerance");
}

static void the_printed_program_gives_the_same_rows(void) {
    scratch_file("a\"?\?)\\.csv",
                 "id;day;at;x;y\n007;02/01/2024;10:00;1,5;-999\n007;02/01/2024;10:02;;3\n");
    scratch_file("b.jsonl",
                 "{\"device\":\"007\",\"r\":[{\"ts\":1704186000100,\"m\":\"p\",\"value\":4}]}\n");
    scratch_file("c.dat", "007  1704186060 8\n");
    scratch_file("devices.csv", "name,room\n007,=hall\n");
    const char *const jobs[] = {
        "--series a='a\"?\?)\\.csv' --key id --time day,at --date-order dmy --time-zone +01:00 "
        "--value x,y --missing -999 --decimal comma --delimiter ';' "
        "--series b=b.jsonl --records r --metric m --time-unit ms --repeat-within 1s "
        "--series c=c.dat --header none --delimiter space --tolerance 200ms --fill previous "
        "--max-gap 1h --mark-filled --devices devices.csv --devices-key name --raw --workers 2",
        "--series b=b.jsonl --records r --metric m --series c=c.dat --header none --delimiter "
        "space --series d=b.jsonl --records r --value '*' "
        "--layout long --dedup exact --dedup-window 2m --dedup-memory 4G --out-delimiter tab",
    };
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        const char *expected = rows(jobs[i]);
        CHECK_CONTAINS(expected, "1704186060");
        printed(scratch_printf(
            "rm out.csv; " JOB "%s --out out.csv --print-c >job.c; test ! -e out.csv;"
            "CFLAGS='-O0 -std=c11 -Wall -Wextra -Wpedantic -Werror' $SLEET run job.c",
            jobs[i]));
        CHECK_TEXT(sorted_rows("out.csv"), expected);
        CHECK_TEXT(printed("awk 'length > 100' job.c"), "");
    }
}

static void programs_for_servers_compile(void) {
    printed(
        JOB
        "--mqtt-user u --mqtt-version 3.1.1 --kafka-set a=b --series "
        "t='mqtt://localhost/p/{device}' "
        "--arrival-time --series k=kafka://localhost/k --kafka-key --idle-after 1m --fpp 1e-6 "
        "--devices redis://localhost --unknown-devices reject --out postgresql:///db "
        "--type t=text --on-conflict reject --out influx://localhost/db --out '%F.csv' --keep 7d "
        "--print-c >job.c; CFLAGS='-O0 -std=c11 -Wall -Wextra -Wpedantic -Werror' $SLEET build "
        "job.c");
    CHECK_CONTAINS(contents("job.c"),
                   "SLEET_SINK(\"%F.csv\", .time_unit = SLEET_UNIT_S, .keep = SLEET_HOURS(168))");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(a_key_may_have_several_columns),
        TEST(metrics_of_files_become_sorted_columns),
        TEST(a_pipe_is_long_unless_its_metrics_are_listed),
        TEST(parts_of_a_path_give_the_key_and_the_metric),
        TEST(series_without_metrics_can_be_long),
        TEST(a_long_table_merges_by_metric_too),
        TEST(a_long_table_keeps_all_ties_on_request),
        TEST(long_series_keep_their_metrics_apart),
        TEST(one_series_may_have_several_sources),
        TEST(a_whole_name_wins_over_a_list),
        TEST(a_file_without_a_header_has_its_columns_in_order),
        TEST(check_shows_the_first_rows_and_writes_nothing),
        TEST(flags_may_come_from_a_file),
        TEST(the_printed_program_gives_the_same_rows),
        TEST(programs_for_servers_compile),
    };
    return RUN_SUITE("ingest_shapes", cases, argc, argv);
}
