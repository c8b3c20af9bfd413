/* The long layout in a table, where one metric has numbers and another has text. */
#include "ingest.h"
#include "support/servers.h"

#define READ "--series v=in.jsonl --value * --layout long --out-time s --rejects rejects.jsonl "
#define SELECT "select metric, value, value_text from readings order by ts, metric"

static const char all_readings[] = "mode||eco\nstate||ON\nopen|1|\ntemp|20.5|\ntemp||ERR\n";

/* The first run has only text, which must not settle the type of `value`. */
static void write_in_two_runs(const char *out) {
    static const char *const runs[] = {
        "{\"device\":\"d\",\"ts\":1,\"state\":\"ON\",\"mode\":\"eco\"}\n",
        "{\"device\":\"d\",\"ts\":2,\"temp\":20.5,\"open\":true}\n"
        "{\"device\":\"d\",\"ts\":3,\"temp\":\"ERR\"}\n",
    };
    for (int i = 0; i < 2; i++) {
        scratch_file("in.jsonl", runs[i]);
        CHECK_EXIT(ingest(scratch_printf(READ "--strict --out %s%s", out, i ? " --state s" : "")),
                   0);
    }
}

static const char *ask(const char *statements) {
    const process *shell = RUN("sqlite3", scratch_path("rows.db"), statements);
    CHECK_EXIT(shell, 0);
    return process_out(shell);
}

static void sqlite_keeps_numbers_and_text(void) {
    write_in_two_runs("rows.db");
    CHECK_TEXT(ask(SELECT), all_readings);
    CHECK_TEXT(ask("select avg(value) from readings where metric = 'temp'"), "20.5\n");
}

static void postgres_keeps_numbers_and_text(void) {
    static test_server server;
    if (!strstr(process_out(ingest("--version")), "PostgreSQL"))
        skip_test("built without that connector");
    server_start_postgres(&server);
    write_in_two_runs(server.url);
    CHECK_CONTAINS(server_ask(&server, SELECT "; select 'end'"), all_readings);
    CHECK_CONTAINS(server_ask(&server, "select avg(value) from readings where metric = 'temp'"),
                   "20.5");
}

static void a_stated_type_gives_one_column(void) {
    scratch_file("in.jsonl", "{\"device\":\"d\",\"ts\":1,\"a\":\"ON\",\"b\":2}\n");
    CHECK_EXIT(ingest(READ "--strict --type value=text --out rows.db"), 0);
    CHECK_TEXT(ask("select * from readings order by metric"), "d|1|a|ON\nd|1|b|2\n");
}

static void a_refused_row_keeps_its_text_and_time_for_a_replay(void) {
    ask("create table readings (device, ts, metric check (metric <> 'a'), value, room, "
        "value_text)");
    scratch_file("in.jsonl", "{\"device\":\"d\",\"ts\":1,\"a\":\"ON\",\"b\":2}\n"
                             "{\"device\":\"d\",\"ts\":1710000000.1,\"a\":7}\n");
    scratch_file("devices.csv", "device,room\nd,hall\n");
    CHECK_EXIT(ingest(READ "--strict --devices devices.csv --out rows.db"), 3);
    CHECK_TEXT(ask("select * from readings; drop table readings"), "d|1|b|2|hall|\n");
    CHECK_EXIT(ingest(READ "--strict --devices devices.csv --out rows.db --replay rejects.jsonl"),
               0);
    CHECK_TEXT(ask("select * from readings order by ts"),
               "d|1|a||hall|ON\nd|1710000000.1|a|7|hall|\n");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(sqlite_keeps_numbers_and_text),
        TEST(postgres_keeps_numbers_and_text),
        TEST(a_stated_type_gives_one_column),
        TEST(a_refused_row_keeps_its_text_and_time_for_a_replay),
    };
    return RUN_SUITE("ingest_long", cases, argc, argv);
}
