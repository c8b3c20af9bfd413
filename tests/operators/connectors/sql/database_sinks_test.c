/* What ends up in the table, in each mode, and while the database is away. */
#include "databases.h"

#include "operators/batch_query/counting.h"

#define PATIENCE SLEET_SECONDS(30)
#define ID_AND_V SLEET_FIELDS("id", "v")

static sleet_harness_config sink_config(const database *db, const sleet_fields *fields,
                                        bool checkpoints, sleet_database_sink_config settings) {
    settings.url = db->address;
    if (!settings.table) settings.table = "t";
    sleet_harness_input *input = scratch_alloc(sizeof *input);
    *input = (sleet_harness_input){.fields = fields};
    return (sleet_harness_config){
        .bolt = {.type = db->sink,
                 .config = memcpy(scratch_alloc(sizeof settings), &settings, sizeof settings)},
        .inputs = {input, 1},
        .options = {.state = checkpoints ? scratch_path("state") : NULL,
                    .log_level = SLEET_LOG_ERROR}};
}

static sleet_harness *sink_on(const database *db, const sleet_fields *fields, bool checkpoints,
                              sleet_database_sink_config settings) {
    const sleet_harness_config config = sink_config(db, fields, checkpoints, settings);
    return bolt_start(&config);
}
#define PLAIN(db, fields, ...) sink_on(db, fields, false, (sleet_database_sink_config){__VA_ARGS__})
#define CHECKPOINTED(db, fields, ...) \
    sink_on(db, fields, true, (sleet_database_sink_config){__VA_ARGS__})

/* Lets the sink run, and then asks the database. */
static const char *after_a_step(sleet_harness *sink, const database *db, const char *query) {
    CHECK_OK(sleet_harness_advance(sink, 0, &test_error));
    return sql(db, query);
}
#define AWAIT_ROWS(sink, db, query, rows) \
    WAIT_UNTIL(strcmp(after_a_step(sink, db, query), rows) == 0, PATIENCE)

/* The message with which a sink fails, when it opens or when it writes a row. */
static const char *failure(sleet_harness_config config, sleet_status expected) {
    sleet_harness *sink = NULL;
    sleet_status status = sleet_harness_new(&config, &sink, &test_error);
    if (status == SLEET_OK)
        status = sleet_harness_push(sink, 0, SLEET_VALUES(sleet_i64(9), sleet_i64(9)), &test_error);
    if (status == SLEET_OK) status = sleet_harness_finish(sink, &test_error);
    sleet_harness_free(sink);
    const char *message = scratch_printf("%s", test_error.message);
    CHECK_STATUS(status, expected);
    return message;
}
#define FAILURE(db, checkpoints, status, ...) \
    failure(sink_config(db, ID_AND_V, checkpoints, (sleet_database_sink_config){__VA_ARGS__}), \
            status)

static void it_makes_the_table_and_text_stays_text(database *db) {
    sleet_harness *sink = PLAIN(db, SLEET_FIELDS("select", "a\"b"), .table = "x\"; drop");
    PUSH(sink, 0, sleet_text("007"), sleet_text("'); --\t\\N\r\n\\.\né"));
    PUSH(sink, 0, sleet_text("8"), sleet_text(""));
    PUSH(sink, 0, sleet_text("9"), sleet_null());
    FINISH(sink);
    CHECK_TEXT(
        sql(db, "select \"select\", coalesce(\"a\"\"b\", 'none') from \"x\"\"; drop\" order by 1"),
        "007|'); --\t\\N\r\n\\.\né\n8|\n9|none\n");
}

static void columns_may_begin_with_nulls_or_whole_numbers(database *db) {
    sleet_harness *sink =
        PLAIN(db, SLEET_FIELDS("id", "late", "real", "word", "large"), .batch_size = 1);
    PUSH(sink, 0, sleet_i64(1), sleet_null(), sleet_i64(20), sleet_text("7"), sleet_i64(INT64_MAX));
    PUSH(sink, 0, sleet_i64(2), sleet_i64(10), sleet_f64(20.5), sleet_text("007"), sleet_f64(0.25));
    PUSH(sink, 0, sleet_i64(3), sleet_i64(9), sleet_i64(21), sleet_f64(1.5), sleet_u64(UINT64_MAX));
    FINISH(sink);
    CHECK_TEXT(
        sql(db, "select * from t order by id"),
        "1||20|7|9223372036854775807\n2|10|20.5|007|0.25\n3|9|21|1.5|18446744073709551615\n");
    CHECK_TEXT(sql(db, "select max(late), sum(\"real\") from t"), "10|61.5\n");
    if (db->server.url)
        CHECK_TEXT(sql(db, "select pg_typeof(late), pg_typeof(\"real\"), pg_typeof(word), "
                           "pg_typeof(large) from t limit 1"),
                   "double precision|double precision|text|numeric\n");
}

static void times_bools_and_bytes_take_the_databases_form(database *db) {
    sleet_harness *sink = PLAIN(db, SLEET_FIELDS("ts", "on", "raw"), 0);
    PUSH(sink, 0, sleet_timestamp(SLEET_MILLIS(1250)), sleet_bool(false), sleet_binary("", 0));
    PUSH(sink, 0, sleet_timestamp(SLEET_SECONDS(1)), sleet_bool(true), sleet_binary("\0\\", 2));
    FINISH(sink);
    CHECK_TEXT(sql(db, "select ts, \"on\", length(raw) from t order by ts"),
               db->server.url ? "1970-01-01 00:00:01+00|t|2\n1970-01-01 00:00:01.25+00|f|0\n"
                              : "1970-01-01T00:00:01.000Z|1|2\n1970-01-01T00:00:01.250Z|0|0\n");

    sink = PLAIN(db, SLEET_FIELDS("ts"), .table = "u", .time_unit = SLEET_UNIT_MS);
    PUSH(sink, 0, sleet_timestamp(SLEET_MILLIS(1704067200250)));
    PUSH(sink, 0, sleet_timestamp(SLEET_MICROS(-1500)));
    FINISH(sink);
    CHECK_TEXT(sql(db, "select ts from u order by ts"), "-1.5\n1704067200250\n");
}

static void an_empty_job_leaves_an_empty_table(database *db) {
    FINISH(PLAIN(db, ID_AND_V, 0));
    FINISH(CHECKPOINTED(db, ID_AND_V, .table = "u"));
    CHECK_TEXT(sql(db, "select count(v) from t union all select count(v) from u"), "0\n0\n");
}

static void a_lone_row_leaves_on_the_timer(database *db) {
    sql(db, "create table t (id integer, v integer)");
    sleet_harness *sink = PLAIN(db, ID_AND_V, 0);
    PUSH(sink, 0, sleet_i64(1), sleet_i64(2));
    CHECK_OK(sleet_harness_advance(sink, SLEET_MILLIS(100), &test_error));
    AWAIT_ROWS(sink, db, "select * from t", "1|2\n");
}

static void refused_rows_are_set_aside_and_the_rest_go_in(database *db) {
    for (int checkpoints = 0; checkpoints < 2; checkpoints++) {
        sql(db, "drop table if exists t; create table t (extra text default 'x', \"V\" integer "
                "constraint positive check (\"V\" > 0), id integer primary key)");
        sleet_harness *sink =
            sink_on(db, ID_AND_V, checkpoints, (sleet_database_sink_config){.batch_size = 16});
        for (int64_t id = 1; id <= 100; id++)
            PUSH(sink, 0, sleet_i64(id), sleet_i64(id % 10 && id > 20 ? 1 : -id));
        PUSH(sink, 0, sleet_i64(21), sleet_i64(5));
        PUSH(sink, 0, sleet_text("seven"), sleet_i64(5));
        FINISH(sink);
        CHECK_TEXT(sql(db, "select count(*), sum(\"V\"), max(extra) from t"), "72|72|x\n");
        CHECK_INT(sleet_harness_counter(sink, "failed"), 30);
        const sleet_tuple *first = sleet_harness_tuple(sink, "failed", 0);
        const sleet_value *detail = sleet_tuple_named(first, "detail"),
                          *text = sleet_tuple_named(first, "text");
        CHECK_CONTAINS(scratch_printf("%.*s", (int)detail->size, detail->data), "positive");
        CHECK_TEXT(scratch_printf("%.*s", (int)text->size, text->data), "{\"id\":1,\"v\":-1}");
    }
}

static void rows_show_with_their_checkpoint_and_once(database *db) {
    sql(db, "create table t (id integer, v integer check (v > 0))");
    sleet_harness *sink = CHECKPOINTED(db, ID_AND_V, .batch_size = 1);
    for (int64_t id = 1; id <= 3; id++) {
        PUSH(sink, 0, sleet_i64(id), sleet_i64(1));
        CHECK_OK(sleet_harness_restart(sink, 0, &test_error));
        PUSH(sink, 0, sleet_i64(id), sleet_i64(1));
        PUSH(sink, 0, sleet_i64(id), sleet_i64(0));
        CHECK_TEXT(sql(db, scratch_printf("select * from t where id = %d", (int)id)), "");
        CHECK_OK(sleet_harness_checkpoint(sink, &test_error));
        if (id == 2) AWAIT_ROWS(sink, db, "select id from t order by id", "1\n2\n");
    }
    CHECK_OK(sleet_harness_restart(sink, 0, &test_error));
    FINISH(sink);
    CHECK_TEXT(sql(db, "select id from t order by id"), "1\n2\n3\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 3);
}

/* Leaves a complete checkpoint whose two rows are in the spool but not in the table. */
static void stop_before_the_commit(database *db) {
    const char *refuse = db->server.url
                             ? "alter table sleet_positions add constraint stuck check (spool = 0)"
                             : "create trigger stuck before update on sleet_positions when "
                               "new.spool > 0 begin select raise(abort, 'stuck'); end";
    sql(db, "create table t (id integer, v integer); create table sleet_positions (job text, sink "
            "text, spool bigint, primary key (job, sink))");
    sql(db, refuse);
    const sleet_harness_config config =
        sink_config(db, ID_AND_V, true, (sleet_database_sink_config){0});
    sleet_harness *sink;
    CHECK_OK(sleet_harness_new(&config, &sink, &test_error));
    PUSH(sink, 0, sleet_i64(1), sleet_text("5"));
    PUSH(sink, 0, sleet_i64(2), sleet_text("5"));
    sleet_status status = sleet_harness_checkpoint(sink, &test_error);
    if (status == SLEET_OK) status = sleet_harness_await(sink, "failed", 1, PATIENCE, &test_error);
    sleet_harness_free(sink);
    CHECK_STATUS(status, SLEET_ERR_INVALID);
    CHECK_TEXT(sql(db, "select count(*) from t"), "0\n");
    sql(db, db->server.url ? "alter table sleet_positions drop constraint stuck"
                           : "drop trigger stuck");
}

static void a_row_refused_after_its_checkpoint_is_kept_in_the_database(database *db) {
    stop_before_the_commit(db);
    sql(db, "create unique index one on t (v)");
    FINISH(CHECKPOINTED(db, ID_AND_V, 0));
    CHECK_TEXT(sql(db, "select * from t"), "1|5\n");
    CHECK_TEXT(sql(db, "select fields from sleet_refused where lower(reason) like '%unique%'"),
               "{\"id\":2,\"v\":\"5\"}\n");
}

static void a_database_that_was_replaced_is_noticed(database *db) {
    const sleet_harness_config config =
        sink_config(db, ID_AND_V, true, (sleet_database_sink_config){0});
    sleet_harness *sink;
    CHECK_OK(sleet_harness_new(&config, &sink, &test_error));
    for (int64_t id = 1; id <= 2; id++) {
        PUSH(sink, 0, sleet_i64(id), sleet_null());
        CHECK_OK(sleet_harness_checkpoint(sink, &test_error));
    }
    sleet_harness_free(sink);
    sql(db, "drop table t; drop table sleet_positions");
    CHECK_CONTAINS(failure(config, SLEET_ERR_STATE), "do not belong together");
}

static void two_sinks_share_a_database(database *db) {
    const sleet_topology topology = {
        .name = "two",
        .components = SLEET_COMPONENTS(
            {.name = "ids", COUNTING(.count = 1000, .pause = SLEET_MILLIS(20))},
            {.name = "a", .inputs = SLEET_INPUTS({.from = "ids"}), SINK(db, .table = NULL)},
            {.name = "b", .inputs = SLEET_INPUTS({.from = "ids"}), SINK(db, .table = NULL)})};
    const sleet_options options = {.state = scratch_path("state"),
                                   .checkpoint_every = SLEET_MILLIS(30),
                                   .log_level = SLEET_LOG_ERROR};
    CHECK_OK(sleet_job_finish(job_for_test(&topology, &options), &test_error));
    CHECK_TEXT(sql(db, "select count(*), sum(id) from a union all select count(*), sum(id) from b"),
               "1000|500500\n1000|500500\n");
}

static void two_sinks_follow_a_file_that_is_moved_in_mid_flow(void) {
    database *db = sqlite_database();
    const sleet_topology topology = {
        .name = "two",
        .components = SLEET_COMPONENTS(
            {.name = "ids", COUNTING(.count = 100000)},
            {.name = "a", .inputs = SLEET_INPUTS({.from = "ids"}), SINK(db, .table = NULL)},
            {.name = "b", .inputs = SLEET_INPUTS({.from = "ids"}), SINK(db, .table = NULL)})};
    sleet_job *job = job_for_test(
        &topology, &(sleet_options){.state = scratch_path("state"), .log_level = SLEET_LOG_ERROR});
    while (!job_count(job, "a", "received"))
        CHECK(sleet_job_step(job, SLEET_MILLIS(1), &test_error) <= SLEET_AGAIN);
    CHECK_OK(sleet_job_checkpoint(job, &test_error));
    static const char tables[] = "select count(*) from sqlite_master where name in ('a', 'b')";
    WAIT_UNTIL(strcmp(sql(db, tables), "2\n") == 0, PATIENCE); /* the commits are under way */
    CHECK(rename(db->address, scratch_path("old.db")) == 0);
    CHECK_OK(sleet_job_finish(job, &test_error));

    CHECK_TEXT(sql(db, scratch_printf("attach '%s' as old; pragma integrity_check;"
                                      "select count(*), count(distinct id) from (select id from a "
                                      "union all select id from old.a);"
                                      "select count(*), count(distinct id) from (select id from b "
                                      "union all select id from old.b)",
                                      scratch_path("old.db"))),
               "ok\n100000|100000\n100000|100000\n");
}

static void mistakes_are_named(database *db) {
    sql(db, "create table t (id integer, w integer)");
    const char *message = FAILURE(db, false, SLEET_ERR_INVALID, 0);
    CHECK_CONTAINS(message, "the table t has no column \"v\"");
    CHECK_CONTAINS(FAILURE(db, true, SLEET_ERR_LIMIT, .table = "u", .spool_bytes_max = 2),
                   "`spool_bytes_max`");
    CHECK_CONTAINS(FAILURE(db, false, SLEET_ERR_INVALID, .table = ""), "`table` is empty");
    CHECK_CONTAINS(FAILURE(db, false, SLEET_ERR_INVALID, .timeout = -1), "`timeout`");
    CHECK_CONTAINS(FAILURE(db, false, SLEET_ERR_INVALID, .time_unit = SLEET_UNIT_DAYS),
                   "`time_unit`");
    db->address = NULL;
    CHECK_CONTAINS(FAILURE(db, false, SLEET_ERR_INVALID, 0), "`path` (SQLite) or a `url`");
}

ON_BOTH(it_makes_the_table_and_text_stays_text)
ON_BOTH(columns_may_begin_with_nulls_or_whole_numbers)
ON_BOTH(times_bools_and_bytes_take_the_databases_form)
ON_BOTH(an_empty_job_leaves_an_empty_table)
ON_BOTH(a_lone_row_leaves_on_the_timer)
ON_BOTH(refused_rows_are_set_aside_and_the_rest_go_in)
ON_BOTH(rows_show_with_their_checkpoint_and_once)
ON_BOTH(a_row_refused_after_its_checkpoint_is_kept_in_the_database)
ON_BOTH(a_database_that_was_replaced_is_noticed)
ON_BOTH(two_sinks_share_a_database)
ON_BOTH(mistakes_are_named)

static void a_damaged_spool_is_refused(void) {
    database *db = sqlite_database();
    stop_before_the_commit(db);
    const process *damage = RUN(
        "sh", "-c", "printf X | dd conv=notrunc bs=1 seek=20 of=\"$(find \"$0\" -name spool-1)\"",
        scratch_path("state"));
    CHECK_EXIT(damage, 0);
    CHECK_CONTAINS(FAILURE(db, true, SLEET_ERR_STATE, 0), "spool-1 is damaged");
    CHECK_TEXT(sql(db, "select count(*) from t"), "0\n");
}

static void more_refusals_than_fit_in_memory_at_once_all_arrive(void) {
    database *db = sqlite_database();
    sql(db, "create table t (id check (id < 0), v)");
    sleet_harness *sink = CHECKPOINTED(db, ID_AND_V, 0);
    for (int64_t id = 0; id < 400; id++)
        PUSH(sink, 0, sleet_i64(id), sleet_text(scratch_printf("%10000d", 0)));
    FINISH(sink);
    CHECK_INT(sleet_harness_count(sink, "failed"), 400);
}

static void postgres_leaves_out_bad_text_and_what_a_view_keeps_narrow(void) {
    database *db = postgres_database();
    sql(db, "create schema iot");
    sleet_harness *sink = CHECKPOINTED(db, ID_AND_V, .table = "iot.t");
    PUSH(sink, 0, sleet_i64(1), sleet_text("fine"));
    PUSH(sink, 0, sleet_i64(2), sleet_text("\xff"));
    PUSH(sink, 0, sleet_i64(3), sleet_string("a\0b", 3));
    CHECK_OK(sleet_harness_checkpoint(sink, &test_error));
    AWAIT_ROWS(sink, db, "select spool from iot.sleet_positions", "1\n");
    sql(db, "create view ids as select id from iot.t");
    PUSH(sink, 0, sleet_i64(INT64_MAX), sleet_text("four"));
    PUSH(sink, 0, sleet_i64(5), sleet_null());
    FINISH(sink);
    CHECK_TEXT(sql(db, "select * from iot.t order by id"), "1|fine\n2|\n3|\n5|\n|four\n");
    CHECK_INT(sleet_harness_counter(sink, "failed"), 3);
}

static void the_job_waits_while_postgres_is_down_restarts_or_freezes(void) {
    database *db = postgres_database();
    sql(db, "create table t (id integer)");
    const sleet_topology topology = {
        .name = "waits",
        .components =
            SLEET_COMPONENTS({.name = "ids", COUNTING(.count = 10000, .pause = SLEET_MILLIS(20))},
                             {.name = "t",
                              .inputs = SLEET_INPUTS({.from = "ids"}),
                              SINK(db, .timeout = SLEET_MILLIS(200))})};
    server_stop(&db->server);
    sleet_job *job = job_for_test(&topology, &(sleet_options){.state = scratch_path("state"),
                                                              .checkpoint_every = SLEET_MILLIS(30),
                                                              .log_level = SLEET_LOG_ERROR});
    job_run_for(job, SLEET_MILLIS(200));
    for (int round = 0; round < 2; round++) {
        server_restart(&db->server);
        job_run_for(job, SLEET_MILLIS(300));
        server_freeze(&db->server);
        job_run_for(job, SLEET_MILLIS(400));
        server_thaw(&db->server);
    }
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_TEXT(sql(db, "select count(*), count(distinct id) from t"), "10000|10000\n");
    CHECK(job_count(job, "t", "retries") >= 3);
}

static void acks_wait_for_the_commit_and_input_for_the_database(void) {
    database *db = postgres_database();
    sql(db, "create table t (id integer check (id <> 7))");
    const sleet_topology topology = {
        .name = "acked",
        .acked = true,
        .ack_timeout = SLEET_SECONDS(1),
        .components = SLEET_COMPONENTS(
            {.name = "ids", COUNTING(.count = 5000)},
            {.name = "t", .inputs = SLEET_INPUTS({.from = "ids"}), SINK(db, .batch_size = 100)})};
    server_stop(&db->server);
    sleet_job *job = job_for_test(&topology, &(sleet_options){.log_level = SLEET_LOG_ERROR});
    job_run_for(job, SLEET_MILLIS(2200));
    CHECK_INT(job_count(job, "ids", "acks"), 0);
    CHECK(job_count(job, "t", "received") < 2000);
    server_restart(&db->server);
    CHECK_OK(sleet_job_finish(job, &test_error));
    CHECK_INT(job_count(job, "ids", "acks"), 5000);
    CHECK_INT(job_count(job, "ids", "replays"), 0);
    CHECK_INT(job_count(job, "t", "failed"), 1);
    CHECK_TEXT(sql(db, "select count(*), count(distinct id) from t"), "4999|4999\n");
}

static void a_frozen_server_holds_up_neither_giving_up_nor_closing(void) {
    database *db = postgres_database();
    server_freeze(&db->server);
    const char *message = FAILURE(db, false, SLEET_ERR_TIMEOUT, .timeout = SLEET_MILLIS(50),
                                  .retry_for = SLEET_MILLIS(50));
    CHECK_CONTAINS(message, "see `retry_for`");
    CHECK(!strstr(message, SERVER_PASSWORD));

    const sleet_harness_config config =
        sink_config(db, ID_AND_V, false, (sleet_database_sink_config){.timeout = SLEET_FOREVER});
    sleet_harness *sink;
    CHECK_OK(sleet_harness_new(&config, &sink, &test_error));
    sleet_harness_free(sink);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {
        TEST_BOTH(it_makes_the_table_and_text_stays_text),
        TEST_BOTH(columns_may_begin_with_nulls_or_whole_numbers),
        TEST_BOTH(times_bools_and_bytes_take_the_databases_form),
        TEST_BOTH(an_empty_job_leaves_an_empty_table),
        TEST_BOTH(a_lone_row_leaves_on_the_timer),
        TEST_BOTH(refused_rows_are_set_aside_and_the_rest_go_in),
        TEST_BOTH(rows_show_with_their_checkpoint_and_once),
        TEST_BOTH(a_row_refused_after_its_checkpoint_is_kept_in_the_database),
        TEST_BOTH(a_database_that_was_replaced_is_noticed),
        TEST_BOTH(two_sinks_share_a_database),
        TEST_BOTH(mistakes_are_named),
        TEST(two_sinks_follow_a_file_that_is_moved_in_mid_flow),
        TEST(a_damaged_spool_is_refused),
        TEST(more_refusals_than_fit_in_memory_at_once_all_arrive),
        TEST(postgres_leaves_out_bad_text_and_what_a_view_keeps_narrow),
        TEST(the_job_waits_while_postgres_is_down_restarts_or_freezes),
        TEST(acks_wait_for_the_commit_and_input_for_the_database),
        TEST(a_frozen_server_holds_up_neither_giving_up_nor_closing),
    };
    return RUN_SUITE("database_sinks", cases, argc, argv);
}
