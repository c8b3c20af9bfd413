/* sleet-ingest between real servers, and feeding another sleet-ingest. */
#include "ingest.h"
#include "support/servers.h"

#include <signal.h>
#include <string.h>

#define PATIENCE SLEET_MINUTES(1)

static void write_readings(void) {
    scratch_file("a.csv", "device,ts,value\np1,10,1.5\np2,10,2\n");
}

static void require_connector(const char *name) {
    if (!strstr(process_out(ingest("--version")), name)) skip_test("built without that connector");
}

static void postgres_gives_details_and_takes_rows(void) {
    static test_server server;
    require_connector("PostgreSQL");
    server_start_postgres(&server);
    server_ask(&server, "create table devices(device text, site text);"
                        "insert into devices values ('p1', 'north')");
    write_readings();
    const char *job = scratch_printf("--series a=a.csv --devices %s --out %s --out-time ms "
                                     "--state state --workers 2",
                                     server.url, server.url);
    for (int run = 0; run < 2; run++) CHECK_EXIT(ingest(job), 0);
    CHECK_CONTAINS(server_ask(&server, "select * from readings order by device"),
                   "p1|10000|1.5|north\np2|10000|2|");
    CHECK_CONTAINS(server_ask(&server, "select 'rows: ' || count(*) from readings"), "rows: 2");
    CHECK_EXIT(RUN("grep", "-r", SERVER_PASSWORD, scratch_path("state")), 1);

    const process *refused = ingest(scratch_printf("%s --devices-table nowhere", job));
    CHECK_EXIT(refused, 2);
    CHECK_CONTAINS(process_err(refused), "nowhere");
    CHECK(!strstr(process_err(refused), SERVER_PASSWORD));
}

static void every_output_gets_every_row(void) {
    static test_server server;
    require_connector("PostgreSQL");
    server_start_postgres(&server);
    server_ask(&server, "create table t(device text, ts bigint, a float8 check (a < 2))");
    write_readings();
    const process *job = ingest_ok(scratch_printf(
        "--series a=a.csv --out first.jsonl --out %s --out - --out rows.db --out-time s "
        "--out-table t --rejects rejects.jsonl --state state",
        server.url));

    static const char rows[] = "device,ts,a\np1,10,1.5\np2,10,2\n";
    CHECK_TEXT(contents("out.csv"), rows);
    CHECK_TEXT(process_out(job), rows);
    CHECK_TEXT(contents("first.jsonl"), "{\"device\":\"p1\",\"ts\":10,\"a\":1.5}\n"
                                        "{\"device\":\"p2\",\"ts\":10,\"a\":2}\n");
    CHECK_TEXT(process_out(RUN("sqlite3", scratch_path("rows.db"), "select * from t")),
               "p1|10|1.5\np2|10|2\n");

    /* A row that one output refuses still reaches the others. */
    CHECK_CONTAINS(server_ask(&server, "select string_agg(device, ',') || '.' from t"), "p1.");
    CHECK_INT(summary("rows"), 1);
    CHECK_INT(summary("failed_rows"), 1);
    CHECK_CONTAINS(process_err(job), "1 of the rows failed: --out postgresql://... refused them");
    CHECK_CONTAINS(contents("rejects.jsonl"), "\"out 2\"");
}

static void redis_gives_details(void) {
    static test_server server;
    require_connector("Redis");
    server_start_redis(&server);
    server_ask(&server, "hset devices:p1 site north");
    write_readings();
    ingest_ok(scratch_printf("--series a=a.csv --out-time s --devices %s", server.url));
    CHECK_TEXT(sorted_rows("out.csv"), "device,ts,a,site\np1,10,1.5,north\np2,10,2,\n");
}

static void two_series_cannot_share_a_client_id(void) {
    require_connector("MQTT");
    const char *url = scratch_printf("mqtt://127.0.0.1:%d", free_port());
    const process *job = ingest(scratch_printf(
        "--check --mqtt-client-id gateway --series t=%s/t --series h=%s/h --out out.csv", url,
        url));
    CHECK_EXIT(job, 2);
    CHECK_CONTAINS(process_err(job), "cannot share the MQTT client id \"gateway\"");
}

static void zeromq_carries_rows_to_another_job(void) {
    const char *url = scratch_printf("zmq+tcp://127.0.0.1:%d", free_port());
    process *receiver = ingest_start(
        scratch_printf("--series b=%s --out out.csv --out-time s --idle-after 100ms", url), NULL);
    write_readings();
    CHECK_EXIT(ingest(scratch_printf("--series a=a.csv --out %s", url)), 0);

    static const char rows[] = "device,ts,b\np1,10,1.5\np2,10,2\n";
    WAIT_UNTIL(file_size("out.csv") == strlen(rows), PATIENCE);
    process_signal(receiver, SIGTERM);
    CHECK_INT(process_wait(receiver, PATIENCE), 0);
    CHECK_TEXT(sorted_rows("out.csv"), rows);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST(postgres_gives_details_and_takes_rows),
        TEST(every_output_gets_every_row),
        TEST(redis_gives_details),
        TEST(two_series_cannot_share_a_client_id),
        TEST(zeromq_carries_rows_to_another_job),
    };
    return RUN_SUITE("ingest_connectors", cases, argc, argv);
}
